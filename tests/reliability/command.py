"""The installed `dq-scan`, run as a process of its own."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

from tests.shop import Outcome

DQ_SCAN = Path(sys.executable).with_name("dq-scan")
MAX_ADDRESS_SPACE = 3 << 30
# CPU time, unlike the clock, does not depend on what else the machine is doing.
MAX_CPU_SECONDS = 60


def _cap():
    resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE, MAX_ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def capped(*arguments, cwd=None, **variables):
    """Under caps of memory and time, which kill it. No input may end in a traceback."""
    done = subprocess.run(
        [DQ_SCAN, *arguments],
        cwd=cwd,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        preexec_fn=_cap,
    )
    assert done.returncode >= 0
    assert "Traceback" not in done.stderr
    assert "internal error" not in done.stdout + done.stderr
    return done


def capped_audit(root, *options, **variables):
    done = capped("audit", root, "--format", "json", *options, **variables)
    return Outcome(done.returncode, json.loads(done.stdout))


def problems(result):
    """By file, what was said about it."""
    return {problem["file"]: problem for problem in reversed(result.report["problems"])}


def verdicts(result, dataset):
    return [test["verdict"] for test in result.report["tests"] if test["dataset"] == dataset]
