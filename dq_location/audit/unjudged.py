"""Blocks the classes in which a fault of the machine may have left a claim unjudged."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec

from dq_location.machine import MachineFault, watching
from dq_location.model.audit import Audit, Coverage, State
from dq_location.model.values import replace

Arguments = ParamSpec("Arguments")


def minding_the_machine(examine: Callable[Arguments, Audit]) -> Callable[Arguments, Audit]:
    @wraps(examine)
    def watched(*arguments: Arguments.args, **options: Arguments.kwargs) -> Audit:
        with watching() as faults:
            return blocked_by(faults, examine(*arguments, **options))

    return watched


def blocked_by(faults: Iterable[MachineFault], audit: Audit) -> Audit:
    coverage = dict(audit.coverage)
    for fault in sorted(faults):
        entry = Coverage(State.BLOCKED, _place(fault, audit) + fault.reason, by_machine=True)
        coverage |= {defect: entry for defect in fault.classes if not coverage[defect].by_machine}
    return replace(audit, coverage=coverage)


def _place(fault: MachineFault, audit: Audit) -> str:
    """Of the first test or dataset whose experiment met the fault."""
    repository, trials = audit.evidence.repository, audit.evidence.trials
    tried = [(test.span, trials[test.id].proofs) for test in repository.tests.values()]
    known = (it for it in audit.faults if it.dataset in repository.datasets)
    tried += [(repository.datasets[it.dataset].span, audit.faults[it]) for it in known]
    return next(
        (f"{span}: " for span, proofs in tried if any(fault.reason in it.reason for it in proofs)), ""
    )
