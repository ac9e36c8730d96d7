"""Applies the artifacts to one project, and notes what each gave and what in it is out of date."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import compress

from dq_location.model.data_test import DataTest, RunStatus
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.repository import Problem
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.model.wording import counted
from dq_location.readers.dbt.artifacts.columns import with_columns
from dq_location.readers.dbt.artifacts.folders import Artifacts, not_used
from dq_location.readers.dbt.artifacts.gaps import Closer, has_gap
from dq_location.readers.dbt.artifacts.ids import id_of
from dq_location.readers.dbt.artifacts.matching import Match
from dq_location.readers.dbt.artifacts.results import Record, with_last_run
from dq_location.readers.dbt.project import Project
from dq_location.readers.dbt.reading import Reading
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.warehouse import Warehouse
from dq_location.workers import spread

MAX_FILES_NAMED = 3


class ProjectArtifacts:
    """Its methods are called in the order in which they stand. With no artifacts, each changes nothing."""

    def __init__(self, artifacts: Artifacts, project: Project, outdated: frozenset[str]) -> None:
        own = [name for name, package in project.packages.items() if not package.foreign]
        self._artifacts = artifacts.about(project.root.name, own)
        self._matches: list[Match] = []
        self._readings: Sequence[Reading] = ()
        self.outdated = outdated
        self.used: list[Location] = []
        self.problems: list[Problem] = []

    def warehouse(self, guessed: Warehouse, target: str) -> Warehouse:
        """A manifest names the adapter. Only a profile's production target overrules it."""
        manifests, certain = [], target in guessed.targets
        for manifest in self._artifacts.manifests:
            adapter = manifest.content.metadata.adapter_type or guessed.adapter
            if certain and adapter != guessed.adapter:
                why = f"it was written for {adapter}, and the target {target} is on {guessed.adapter}"
                self.problems.append(not_used(manifest.span, why))
            else:
                manifests.append(manifest)
                guessed, certain = replace(guessed, adapter=adapter), True
        self._artifacts = replace(self._artifacts, manifests=manifests)
        return guessed

    def compiled(self, readings: Sequence[Reading], renderer: Renderer, *, static: bool) -> Sequence[Reading]:
        self._readings = readings
        self._matches = [Match(it, readings, renderer, self.outdated) for it in self._artifacts.manifests]
        self.outdated = self.outdated.union(*(match.changed for match in self._matches))
        closed: dict[str, Reading] = {}
        if not self._matches:
            return readings
        gaps = list(compress(readings, spread(partial(has_gap, static=static), readings, per_worker=400)))
        absent = [it.id for reading in readings for it in reading.trace.missing if it.home]
        for match in self._matches:
            closer = Closer(match, renderer.warehouse.dialect, absent)
            wanted = [it for it in gaps if it.node.id not in closed]
            wanted = [] if self._is_of_a_sample(match) else wanted
            found = list(filter(None, spread(closer.closed, wanted, per_worker=50)))
            closed |= {reading.node.id: reading for reading in found}
            models = sum(bool(reading.dataset) for reading in found)
            note = f"SQL for {counted(models, 'model')} and {counted(len(found) - models, 'test')}"
            self.used.append(Location(match.span, f"{note}, of {len(wanted):,} that the files leave open"))
            self._note_stale(match.span, match.changed)
        return [closed.get(reading.node.id, reading) for reading in readings]

    def typed(self, datasets: Mapping[str, Dataset]) -> dict[str, Dataset]:
        typed: dict[str, Dataset] = {}
        for catalog in self._artifacts.catalogs:
            tables, stale, before = catalog.content.nodes | catalog.content.sources, [], len(typed)
            for node in (it.node for it in self._readings if it.dataset and it.node.enabled):
                if node.id not in typed and (table := tables.get(id_of(node))):
                    if self._is_as_built(datasets[node.id], table.metadata.name):
                        typed[node.id] = with_columns(datasets[node.id], table)
                    else:
                        stale.append(node.id)
            note = f"the columns of {counted(len(typed) - before, 'table')}"
            self.used.append(Location(catalog.span, note))
            self._note_stale(catalog.span, stale)
        return {**datasets, **typed}

    def recorded(self, tests: Mapping[str, DataTest]) -> dict[str, DataTest]:
        tests = dict(tests)
        for results in self._artifacts.results:
            statuses, stale = Counter[RunStatus](), []
            record = Record(results, self._matches)
            for test, last_run, seconds in record.tests_of([it.node for it in self._readings]):
                if last_run is None:
                    stale.append(test)
                elif test in tests:
                    tests[test] = with_last_run(tests[test], last_run, seconds)
                    statuses[last_run.status] += 1
            tally = ", ".join(f"{statuses[it]:,} {it}" for it in RunStatus if statuses[it])
            note = f"the results of {counted(statuses.total(), 'test')}{tally and f' ({tally})'}"
            self.used.append(Location(results.span, note))
            self._note_stale(results.span, stale)
        return tests

    def _is_of_a_sample(self, match: Match) -> bool:
        """`--sample` puts a window of time on every table, and only the results record it."""
        run = match.manifest.metadata.invocation_id
        results = (it.content for it in self._artifacts.results)
        return any(it.args.get("sample") for it in results if it.metadata.invocation_id == run)

    def _is_as_built(self, dataset: Dataset, table: str) -> bool:
        """A source's columns hang on no file. A model's hang on its SQL and on all that it reads."""
        if dataset.kind is DatasetKind.SOURCE:
            names = (it.nodes[dataset.id].identifier for it in self._matches if dataset.id in it.nodes)
            return table.lower() in (dataset.table, *(name.lower() for name in names if name))
        return any(dataset.id in it.nodes and dataset.id not in it.affected for it in self._matches)

    def _note_stale(self, span: Span, nodes: Iterable[str]) -> None:
        if stale := set(nodes):
            files = sorted({it.node.path for it in self._readings if it.node.id in stale})
            more = f" and {len(files) - MAX_FILES_NAMED:,} more" if len(files) > MAX_FILES_NAMED else ""
            why = "may have changed since" if self._matches else "no manifest vouches for"
            message = f"not used for {counted(len(stale), 'node')} that {why}"
            message += f" ({', '.join(files[:MAX_FILES_NAMED])}{more})" if files else ""
            self.problems.append(Problem(span, message, blocks=False, classes=()))
