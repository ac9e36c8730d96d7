"""Each oracle in words."""

from msgspec import Struct

from dq_location.model.finding import DefectClass
from dq_location.model.proof import Oracle

_CORE = (Oracle.ROW, Oracle.JOB, Oracle.STALE, Oracle.EMPTY, Oracle.DRIFT)


class Description(Struct, frozen=True):
    title: str
    experiment: str
    # What it means when the fault gets through.
    survivor: str


ORACLES = {
    Oracle.ROW: Description(
        "a violating row",
        "Adds one bad row to a scratch copy of the table and runs its tests.",
        "A repeated key, a NULL, an orphan or a wild value can sit in the table with every test green.",
    ),
    Oracle.JOB: Description(
        "a failing command",
        "Runs the job's control flow in bash, with the test command made to fail and all others to succeed.",
        "The tests can go red and the job still ends green.",
    ),
    Oracle.STALE: Description(
        "a stale source",
        "Makes the newest row older than the threshold and evaluates freshness.",
        "The feed can stop without any run failing.",
    ),
    Oracle.EMPTY: Description(
        "an empty load",
        "Removes every row, or for an incremental model the latest batch, and runs the tests.",
        "Most tests look for bad rows, and an empty table has none.",
    ),
    Oracle.INPUT: Description(
        "a bad row upstream",
        "Plants the row in the model's input, builds the model again and runs its tests.",
        "The model hides the fault from its own tests, for instance behind a key that it numbers itself.",
    ),
    Oracle.THRESHOLD: Description(
        "the size of a threshold",
        "Adds bad rows until the test fails.",
        "That many bad rows pass. A threshold that counts distinct values lets any number of rows pass.",
    ),
    Oracle.SLICE: Description(
        "a row outside the slice",
        "Plants the bad row where the test's filter or interval does not look, and tries an empty slice.",
        "Rows outside the slice are never checked.",
    ),
    Oracle.NEW_MEMBER: Description(
        "a new member of an enum",
        "Gives a column a value that the model's CASE does not name, and builds the model.",
        "The new value falls into ELSE and changes the output with no test failing.",
    ),
    Oracle.PARTIAL_LOAD: Description(
        "a partial load",
        "Drops nine rows in ten and runs the tests.",
        "Only a test of volume against a recent baseline would notice. This alone never fails the gate.",
    ),
    Oracle.LOGIC: Description(
        "a wrong model",
        "Makes one small change to the model's SQL and runs its data tests and unit tests.",
        "A mistake of that kind would reach production.",
    ),
    Oracle.FIX: Description(
        "the proposed fix",
        "Patches a scratch copy, where clean rows must still pass and the same violation must fail.",
        "The patch does not close the finding.",
    ),
    Oracle.DRIFT: Description(
        "drift behind an aggregate",
        "Changes, adds and removes a detail row, leaves the aggregate as it is, and runs the reconciliation.",
        "The totals can part from their detail unnoticed.",
    ),
}


def oracle_article(oracle: Oracle) -> str:
    described = ORACLES[oracle]
    classes = (
        ", ".join(defect for defect in DefectClass if oracle in defect.oracles) or "the class that it fixes"
    )
    origin = (
        "It is one of the five core oracles." if oracle in _CORE else "Its definition is this product's own."
    )
    return (
        f"# {oracle} {described.title}\n\n{described.experiment}\n\n"
        f"**If the fault survives:** {described.survivor}\n\n"
        "An experiment starts from rows on which the tests pass. Without such rows, or after an error "
        "or a timeout, it is NOT-RUN, which is neither a catch nor a pass.\n\n"
        f"It serves {classes}. {origin}"
    )
