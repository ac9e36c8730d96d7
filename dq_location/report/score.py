"""The protection score: the share of the incidents that can do harm which would stop a job."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from dq_location.model.audit import Audit
from dq_location.model.dataset import Dataset, Layer
from dq_location.model.incident import Course, Fate, IncidentKind
from dq_location.model.wording import counted
from dq_location.report.plain import percent

NO_OWNER = "(no owner)"
WORST_FIRST = (Fate.SURVIVED, Fate.PARTLY, Fate.UNGATED, Fate.NOT_RUN, Fate.STOPPED, Fate.ABSORBED)


class Score(Struct, frozen=True):
    stopped: int = 0
    ungated: int = 0
    # Also those that get through in only some rows.
    survived: int = 0
    not_run: int = 0

    @property
    def planted(self) -> int:
        """Incidents that were not run stay in the denominator."""
        return self.stopped + self.ungated + self.survived + self.not_run

    @property
    def share(self) -> float | None:
        return self.stopped / self.planted if self.planted else None

    @property
    def measured(self) -> bool:
        return self.planted > self.not_run

    @property
    def caught_share(self) -> float | None:
        """What `share` would be if a job stopped for every test."""
        return (self.stopped + self.ungated) / self.planted if self.planted else None

    @property
    def lacks_a_job(self) -> bool:
        """Whether `share` is 0 only because no job is known to stop for the tests."""
        return self.ungated > 0 and not self.stopped

    @property
    def figure(self) -> str:
        """
        >>> [it.figure for it in (Score(3, survived=1), Score(ungated=1, survived=1), Score(not_run=4))]
        ['75%', '50% if a job runs the tests', 'not measured']
        """
        if not self.measured:
            return "not measured" if self.planted else "n/a"
        if self.lacks_a_job:
            return f"{percent(self.caught_share)} if a job runs the tests"
        return percent(self.share) if self.stopped else "none caught"

    @property
    def sentence(self) -> str:
        if not self.planted:
            return "No score: no fault in a model or source reaches a consumer."
        faults = counted(self.planted, "fault")
        if not self.measured:
            return f"Not measured: {faults} not run."
        clauses = [
            counted(self.survived, "reaches a consumer uncaught", "reach a consumer uncaught"),
            self.stopped and counted(self.stopped, "stops a job", "stop a job"),
            self.ungated
            and counted(self.ungated, "fails", "fail") + " a test that no job is known to stop for",
            self.not_run and f"{self.not_run:,} not run",
        ]
        told = "; ".join(clause for clause in clauses if isinstance(clause, str))
        # Faults that were not run count against it, and in a large project they are most.
        bound = "at least " if 10 * self.not_run > self.planted else ""
        score = f" Protection: {bound}{self.figure}." if self.caught_share else ""
        return f"Of {faults} planted in a scratch copy, {told}.{score}"


class Protection(Struct, frozen=True):
    total: Score
    by_layer: Mapping[str, Score]
    by_owner: Mapping[str, Score]
    # The next two are by dataset id.
    by_dataset: Mapping[str, Score]
    courses: Mapping[str, Mapping[IncidentKind, Course]]

    def fates(self, dataset: str) -> dict[IncidentKind, Fate]:
        return {kind: course.fate for kind, course in self.courses.get(dataset, {}).items()}


def protection_of(audit: Audit) -> Protection:
    courses: dict[str, dict[IncidentKind, Course]] = defaultdict(dict)
    for incident, course in audit.incidents.items():
        courses[incident.dataset][incident.kind] = course

    def by(key: Callable[[Dataset], str]) -> dict[str, Score]:
        groups: dict[str, list[Course]] = defaultdict(list)
        for name, own in courses.items():
            groups[key(audit.evidence.repository.datasets[name])] += own.values()
        return {name: _tally(groups[name]) for name in sorted(groups)}

    layers = by(lambda dataset: dataset.layer)
    return Protection(
        total=_tally(audit.incidents.values()),
        by_layer={layer.value: layers[layer] for layer in Layer if layer in layers},
        by_owner=by(lambda dataset: dataset.owner or NO_OWNER),
        by_dataset=by(lambda dataset: dataset.id),
        courses=dict(courses),
    )


def _tally(courses: Iterable[Course]) -> Score:
    """An incident that changes no consumer is left out, whether or not a test catches it."""
    fates = Counter(course.fate for course in courses if course.harmful is not False)
    survived = fates[Fate.SURVIVED] + fates[Fate.PARTLY]
    return Score(fates[Fate.STOPPED], fates[Fate.UNGATED], survived, fates[Fate.NOT_RUN])
