"""What may notice a stopped or empty feed, and is beyond the experiments on that dataset."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

from dq_location.facts.controls import (
    Catch,
    could_catch,
    is_about_more_than_keys,
    is_about_time,
    is_about_volume,
)
from dq_location.facts.flow import echoes
from dq_location.facts.index import Facts
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind, Layer
from dq_location.model.finding import Candidate, Status
from dq_location.model.job import Runs
from dq_location.model.proof import Fault, FaultKind
from dq_location.scans.bare_names import read_by_name
from dq_location.scans.feeds import under_integration_tests
from dq_location.scans.rule import at_most
from dq_location.scans.runners import production_of

_WATCHES_LOADS = re.compile(r"fresh|recen|volume|^anomaly|^change$")
_RENEWED = re.compile(r"_(?:new|v[2-9])$", re.IGNORECASE)
_NAMED_LIKE_A_MODEL = re.compile(r"^(?:stg|int|fct|dim)_")


class Watchers:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._production = facts.once(production_of)
        self._rehearsed = facts.once(under_integration_tests)

    def weigh(self, candidate: Candidate, fault: Fault) -> Candidate:
        if twin := self._twin_guard(fault):
            why = f"{self._facts.cited(twin)} checks the same table in another project"
            return at_most(Status.REFUTED, candidate, why)
        doubt = next(self._doubts(fault), "") if candidate.ceiling is Status.CONFIRMED else ""
        return at_most(Status.FLAGGED, candidate, doubt) if doubt else candidate

    def _twin_guard(self, fault: Fault) -> DataTest | None:
        facts = self._facts
        for twin in facts.namesakes(fault.dataset):
            for test in facts.strict(twin):
                idle = facts.evidence.executions[test.id].runs in (Runs.NEVER, Runs.IGNORED)
                if not idle and could_catch(test, replace(fault, dataset=twin), facts) is Catch.YES:
                    return test
        return None

    def _doubts(self, fault: Fault) -> Iterator[str]:
        reached = chain([fault], echoes(fault, self._facts)) if self._untried else ()
        yield from (self._untried[echo.dataset] for echo in reached if echo.dataset in self._untried)
        yield from self._through_a_report(fault)
        dataset, run = self._facts.datasets[fault.dataset], self._production.of_dataset(fault.dataset)
        # A sensor sees that a file or a partition is there, not that it holds rows.
        if fault.kind is FaultKind.STALE and run and (sensor := run.job.sensor):
            yield f"{sensor.note} in the job {run.job.name} ({sensor.span}) may notice it"
        if fault.dataset in self._rehearsed:
            yield "it belongs to a package, whose users may have no such rows, and integration tests read it"
        if model := self._model_behind(dataset):
            yield f"it may be the model {model.name} ({model.span}), which is judged in its own project"
        if dataset.kind is DatasetKind.SOURCE and (model := self._switched_off.get(dataset.table)):
            yield f"it may be what the disabled model {model.name} ({model.span}) left behind"
        if dataset.kind is DatasetKind.SOURCE and (snapshot := self._snapshots.get(dataset.table)):
            yield f"it may be what the snapshot {snapshot.name} ({snapshot.span}) writes upon a change"
        if successor := self._successor(dataset):
            yield f"{successor.name} ({successor.span}) may have taken its place"

    def _through_a_report(self, fault: Fault) -> Iterator[str]:
        """A model of one row may give the feed's age or size as a value, for a test to judge."""
        for report, judge, watched in self._reports:
            if fault.dataset in watched and _measures(report, fault):
                yield f"{self._facts.cited(judge)} may notice it in {report.name}"

    @cached_property
    def _reports(self) -> list[tuple[Dataset, DataTest, set[str]]]:
        """Each with its first test of more than keys, and the datasets behind it."""
        facts = self._facts
        return [
            (model, judge, facts.repository.ancestors([model.id]))
            for model in facts.own(DatasetKind.MODEL)
            if _is_a_report(model, facts)
            if (judge := next(filter(is_about_more_than_keys, facts.strict(model.id)), None))
        ]

    def _successor(self, source: Dataset) -> Dataset | None:
        """Such as `logs_v2` beside `logs`, or `logs_eu_new` beside `de_logs`."""
        if source.kind is not DatasetKind.SOURCE or _RENEWED.search(source.name):
            return None
        home, _, table = source.name.rpartition(".")
        starts = f"{source.name}_", f"{home}.{table.rpartition('_')[2]}_"
        return next((other for other in self._renewed if other.name.startswith(starts)), None)

    def _model_behind(self, source: Dataset) -> Dataset | None:
        """One project of a repository reads another's model by declaring it as a source."""
        if source.kind is not DatasetKind.SOURCE:
            return None
        name = source.table if _NAMED_LIKE_A_MODEL.match(source.table) else source.name.replace(".", "_")
        model = self._models.get(name.lower())
        return model if model and model.project != source.project else None

    @cached_property
    def _untried(self) -> dict[str | None, str]:
        """For each dataset, why a test of its loads that no experiment heard may count."""
        doubts: dict[str | None, str] = dict(self._facts.once(read_by_name).items())
        for test in self._facts.tests:
            if test.advisory and _WATCHES_LOADS.search(test.name):
                # A monitor that only warns is still heard, so its severity does not matter.
                if self._facts.evidence.executions[test.id].runs is not Runs.NEVER:
                    doubts[test.dataset] = f"the statistical monitor {self._facts.cited(test)} may notice it"
            elif self._may_be_on_elsewhere(test) and _is_about_loads(test):
                doubts[test.dataset] = f"a production job elsewhere may switch on {self._facts.cited(test)}"
        return doubts

    def _may_be_on_elsewhere(self, test: DataTest) -> bool:
        dropped = test.discard and not test.discard.by_variable
        return not (test.enabled or dropped or self._production.of_test(test))

    @cached_property
    def _switched_off(self) -> dict[str, Dataset]:
        """By table name. Many projects turn `schema__table` into a schema and a table."""
        models = (it for it in self._facts.datasets.values() if it.kind is DatasetKind.MODEL)
        # A staging model is named after the source that it reads, and does not write it.
        writers = (it for it in models if not it.enabled and it.layer is not Layer.STAGING)
        return {model.table.rpartition("__")[2]: model for model in writers}

    @cached_property
    def _snapshots(self) -> dict[str, Dataset]:
        """By table name, without those that are named after the source that they read."""
        datasets = self._facts.datasets
        snapshots = self._facts.own(DatasetKind.SNAPSHOT)
        return {it.table: it for it in snapshots if all(datasets[p].table != it.table for p in it.parents)}

    @cached_property
    def _renewed(self) -> list[Dataset]:
        return [source for source in self._facts.own(DatasetKind.SOURCE) if _RENEWED.search(source.name)]

    @cached_property
    def _models(self) -> dict[str, Dataset]:
        return {model.name.lower(): model for model in self._facts.own(DatasetKind.MODEL)}


def _is_a_report(model: Dataset, facts: Facts) -> bool:
    """Its rows are totals of whole tables, which are there even if the tables are empty."""
    shape = facts.shape(model.id)
    return bool(shape.drivers) and not shape.needs and not shape.repeats


def _measures(report: Dataset, fault: Fault) -> bool:
    text = report.query.text.lower() if report.query else ""
    return bool(re.search(r"\bmax\s*\(" if fault.kind is FaultKind.STALE else r"\bcount\s*\(", text))


def _is_about_loads(test: DataTest) -> bool:
    """By its name too: a job that switches it on may also pass it the time to compare with."""
    return is_about_time(test) or is_about_volume(test) or bool(_WATCHES_LOADS.search(test.name))
