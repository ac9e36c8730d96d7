"""Runs real dbt on projects that the tests wrote themselves."""

import os
import subprocess
import sys
from pathlib import Path


def run_dbt(project, *arguments, environment=None):
    """The project folder must hold its own profiles.yml."""
    return subprocess.run(
        [Path(sys.executable).with_name("dbt"), *arguments],
        cwd=project,
        env={"PATH": os.environ["PATH"], "HOME": str(project), "DO_NOT_TRACK": "1", **(environment or {})},
        capture_output=True,
        text=True,
        check=False,
    )
