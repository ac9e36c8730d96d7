"""V554."""

from collections.abc import Mapping, Sequence

from dq_location.model.job import Run
from dq_location.model.proof import Oracle, Proof, not_run


def job_failures(runs: Sequence[Run], *, static: bool) -> Mapping[Run, Proof]:
    return {run: not_run(Oracle.JOB, "not read") for run in runs}
