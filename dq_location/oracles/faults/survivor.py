"""Shows what got past one test to the other tests of its dataset."""

from dq_location.model.proof import Fault, Oracle, Outcome, Proof, not_run
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench
from dq_location.oracles.faults.proofs import proofs_of
from dq_location.twin.follow import Change, Trail


def survivor_of_test(fault: Fault, bench: Bench) -> tuple[Proof, ...]:
    """The rows are those of the test's trial. They may not be the twin's, so no model is built from them."""
    proofs = bench.evidence.trials[fault.test or ""].proofs
    survivor = next((p for p in proofs if p.outcome is Outcome.SURVIVED and p.experiment and not p.gap), None)
    if survivor is None or survivor.experiment is None:
        return (not_run(Oracle.ROW, "no violation is known that gets past the test"),)
    experiment, tests = survivor.experiment, bench.twin.tests
    follower = bench.follower.rebased(experiment.clean, within=())
    trail = Trail(Change(survivor.planted, experiment.planted))
    follower.follow([trail], within=())
    # A test of other columns is not missed, and one that objects to any new row does not count.
    columns = tests[fault.test or ""].columns
    hearing = trail.hearing
    hearing.unheard = {test: why for test, why in hearing.unheard.items() if tests[test].columns == columns}
    if survivor.planted.startswith("a row"):
        hearing.caught = [test for test in hearing.caught if not _counts_rows(test, bench)]
    return tuple(replace(proof, course=None) for proof in proofs_of(survivor.oracle, [trail], follower))


def _counts_rows(test: str, bench: Bench) -> bool:
    probe = bench.twin.probes[test]
    return not probe.program.uses
