"""What to do about the tests as a whole: the few to add, and those that add nothing."""

from msgspec import Struct

from dq_location.model.incident import Incident
from dq_location.model.remedy import Fix


class Escape(Struct, frozen=True):
    """An incident, in one of the rows in which it was tried, that no test catches today."""

    incident: Incident
    number: int
    # The ids of the consumers that it changes.
    consumers: tuple[str, ...] = ()


class Addition(Struct, frozen=True):
    """A test to add, or to make strict."""

    # An id.
    dataset: str
    columns: tuple[str, ...]
    # As the user would say it: `unique`, `has_rows`.
    test: str
    # The incidents that no addition before it stops, and the ids of the consumers that they change.
    stops: tuple[Incident, ...]
    consumers: tuple[str, ...]
    # Its diff applies after those of the additions before it.
    fix: Fix


class Surplus(Struct, frozen=True):
    """A test that cannot fail unless another one fails too, in the same job. Tests are named by id."""

    test: str
    covered_by: tuple[str, ...]
    reason: str
    # What it took in the warehouse, where the user's artifacts say.
    seconds: float | None = None


class Plan(Struct, frozen=True):
    # The most useful first, and the slowest first.
    add: tuple[Addition, ...] = ()
    drop: tuple[Surplus, ...] = ()
    # Of the scored incidents, how many reach a consumer today, and how many could not be followed.
    getting_through: int = 0
    not_run: int = 0

    @property
    def stopped(self) -> int:
        return sum(len(addition.stops) for addition in self.add)
