"""Shows changed tables to the tests that read them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from dq_location.model.data_test import DataTest
from dq_location.model.rule import HasColumns, HasType, NotNull, Recency, Reference, RowCount, Unique
from dq_location.model.table import Table
from dq_location.twin.probe import Probe
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import Tables, project, times, unrenamed
from dq_location.twin.world import ROW_RULES

_Inputs = tuple[Table, ...]


@dataclass
class Hearing:
    """Test ids, by what each made of a change."""

    caught: list[str] = field(default_factory=list)
    # It saw the change, and only warned, tolerated it or is disabled.
    noticed: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    # Its SQL raised an error that the warehouse would raise too.
    broken: list[str] = field(default_factory=list)
    # It might have objected, and could not be asked; with the reason.
    unheard: dict[str, str] = field(default_factory=dict)

    def add(self, other: "Hearing", without: str | None = None) -> None:
        self.caught += [test for test in other.caught if test != without]
        self.noticed += other.noticed
        self.passed += other.passed
        self.broken += other.broken
        self.unheard |= other.unheard


@dataclass(eq=False)
class Panel:
    """The tests that read the same tables."""

    datasets: tuple[str, ...]
    probes: list[Probe] = field(default_factory=list)
    unrunnable: list[DataTest] = field(default_factory=list)

    @property
    def tests(self) -> list[DataTest]:
        return [*(probe.test for probe in self.probes), *self.unrunnable]


def panels_of(tests: Iterable[DataTest], probes: Mapping[str, Probe]) -> dict[str, list[Panel]]:
    """For each dataset, those that read it."""
    panels: dict[tuple[str, ...], Panel] = {}
    for test in tests:
        probe = probes.get(test.id)
        datasets = probe.program.datasets if probe else test.reads
        panel = panels.setdefault(datasets, Panel(datasets))
        if probe:
            panel.probes.append(probe)
        else:
            panel.unrunnable.append(test)
    by_dataset: dict[str, list[Panel]] = {}
    for panel in panels.values():
        for name in dict.fromkeys(panel.datasets):
            by_dataset.setdefault(name, []).append(panel)
    return by_dataset


class Sitting:
    """A panel that knows the clean tables. `absent` says which tests cannot judge a fault, and why."""

    def __init__(self, panel: Panel, clean: Tables, absent: Mapping[str, str]) -> None:
        self._panel, self._clean, self._absent = panel, clean, absent
        self._usual = [probe.inputs(clean) for probe in panel.probes]

    def hear(self, tables: Tables, breaks: Callable[[Exception], bool], *, by_clock: bool) -> Hearing:
        """With `by_clock`, only the tests that read the clock are asked."""
        hearing = Hearing()
        for probe, usual in zip(self._panel.probes, self._usual, strict=True):
            if by_clock and not probe.program.reads_clock:
                continue
            test, inputs = probe.test, probe.inputs(tables)
            if by_clock and not any(map(times, inputs)) and _can_fail(test):
                hearing.unheard[test.id] = "it takes the time from a column that holds no date"
            elif inputs == usual:
                hearing.passed += [] if test.id in self._absent else [test.id]
            # What a test makes of empty tables does not depend on the rows that they had.
            elif test.id in self._absent and any(table.rows for table in inputs):
                self._excuse(hearing, test, usual, inputs)
            else:
                _ask(hearing, probe, inputs, breaks)
        for test in self._panel.unrunnable:
            if not by_clock or not test.rules or any(isinstance(rule, Recency) for rule in test.rules):
                self._excuse(hearing, test, _seen_by(test, self._clean), _seen_by(test, tables))
        return hearing

    def _excuse(self, hearing: Hearing, test: DataTest, before: _Inputs, after: _Inputs) -> None:
        if _can_fail(test) and before != after and _may_object(test, before, after):
            hearing.unheard[test.id] = self._absent[test.id]


def _ask(hearing: Hearing, probe: Probe, inputs: _Inputs, breaks: Callable[[Exception], bool]) -> None:
    test = probe.test
    try:
        fails, sees = probe.verdict(inputs)
        (hearing.caught if fails else hearing.noticed if sees else hearing.passed).append(test.id)
    except SqlFailed as error:
        if test.enabled and breaks(error):
            hearing.broken.append(test.id)
        elif _can_fail(test):
            hearing.unheard[test.id] = f"its SQL failed on the planted data: {error}"


def _can_fail(test: DataTest) -> bool:
    settings = test.settings
    return (
        test.enabled
        and not test.advisory
        and (settings.severity.value == "error" or settings.warnings_fail.value)
    )


def _seen_by(test: DataTest, tables: Tables) -> _Inputs:
    """What a test reads whose SQL is not known: the columns of its rule, if it has one, or else all."""
    first, *others = (tables[name] for name in test.reads)
    return project(first, unrenamed(test.columns)) if test.rules and test.columns else first, *others


def _may_object(test: DataTest, before: _Inputs, after: _Inputs) -> bool:
    """False where its rule cannot be broken by the change, such as NOT NULL by a repeated row."""
    if not test.rules or any(old.columns != new.columns for old, new in zip(before, after, strict=True)):
        return True
    old, new = Counter(before[0].rows), Counter(after[0].rows)
    gained = new.keys() - old.keys()
    for rule in test.rules:
        if isinstance(rule, NotNull):
            matters = (
                any(None in row for row in gained) or sum(new[it] - old[it] for it in new if None in it) > 0
            )
        elif isinstance(rule, ROW_RULES):
            matters = bool(gained)
        elif isinstance(rule, Reference):
            matters = bool(gained) or not set(before[-1].rows) <= set(after[-1].rows)
        elif isinstance(rule, Unique):
            matters = any(count > max(old[row], len(row) == len(rule.columns)) for row, count in new.items())
        elif isinstance(rule, RowCount):
            matters = old.total() != new.total()
        else:
            matters = not isinstance(rule, HasColumns | HasType)
        if matters:
            return True
    return False
