"""All that is known before any claim is made."""

from collections.abc import Mapping

from msgspec import Struct

from dq_location.model.job import Execution, Run
from dq_location.model.proof import Proof, Trial
from dq_location.model.repository import Repository
from dq_location.model.shape import Shape


class Evidence(Struct, frozen=True):
    repository: Repository
    # By dataset id, for every dataset that has SQL.
    shapes: Mapping[str, Shape]
    # What becomes of each run's failure: caught means that the job stops.
    failures: Mapping[Run, Proof]
    # By test id, for every test. In a static audit each trial is unproven.
    executions: Mapping[str, Execution]
    trials: Mapping[str, Trial]
    static: bool = False
