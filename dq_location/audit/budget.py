"""Logic mutants cost a thousand times what a planted row does, so an audit bounds them."""

from collections import Counter
from collections.abc import Container, Sequence

from dq_location.model.finding import Candidate
from dq_location.model.proof import Fault, FaultKind, Oracle, Proof, not_run

MUTATED_MODELS = 20


def beyond_budget(
    faults: Sequence[Fault], candidates: Sequence[Candidate], asked_for: Container[str]
) -> dict[Fault, tuple[Proof, ...]]:
    """The logic faults that are not planted. Groups take turns, so that each has its share of proofs."""
    seen: Counter[str] = Counter()
    turn = {}
    for candidate in candidates:
        for fault in (fault for fault in candidate.faults if fault.kind is FaultKind.LOGIC):
            turn[fault] = seen[candidate.cause]
            seen[candidate.cause] += 1
    unasked = [fault for fault in faults if fault in turn and fault.dataset not in asked_for]
    reason = f"an audit mutates at most {MUTATED_MODELS} models; `dq-scan mutate --select` tries any other"
    spared = sorted(unasked, key=turn.__getitem__)[MUTATED_MODELS:]
    return dict.fromkeys(spared, (not_run(Oracle.LOGIC, reason),))
