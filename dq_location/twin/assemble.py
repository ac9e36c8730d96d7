"""Makes the twin of a repository: designs it, builds it, and gives up the rows that its tests object to."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial

from dq_location.machine import crash_reason
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Dataset
from dq_location.model.evidence import Evidence
from dq_location.model.repository import Repository
from dq_location.model.values import replace
from dq_location.sql.parse import Untranslatable
from dq_location.twin.answers import answered
from dq_location.twin.build import Built, build
from dq_location.twin.computed_keys import computed_keys
from dq_location.twin.design import Design, Model, compiled_models, design_of, known_columns
from dq_location.twin.model_sql import Known
from dq_location.twin.panel import panels_of
from dq_location.twin.probe import Probe, prepare
from dq_location.twin.spoilers import spoilers
from dq_location.twin.stand_ins import StandIns
from dq_location.twin.tables import Tables
from dq_location.twin.twin import FAILS_WHEN_CLEAN, Twin, objection
from dq_location.workers import threaded

# How often stand-in rows take over the keys that models compute.
_ROUNDS = 2


def build_twin(evidence: Evidence, only: Collection[str] | None = None) -> Twin:
    """With `only`, just enough of it to follow a fault in any of those datasets."""
    repository, shapes = evidence.repository, evidence.shapes
    datasets = _needed(repository, only)
    known = known_columns(datasets, shapes)
    tests = _data_tests(evidence, datasets)
    probes, unrunnable = _probes(tests.values(), known)
    models = compiled_models(datasets, known)

    def designed(models: Mapping[str, Model]) -> Design:
        return design_of(datasets, models, known, shapes, probes.values(), tests.values())

    draft = cache(partial(designed, models))
    changed = answered(repository, models, known, draft)
    design = designed(models | changed) if changed else draft()
    design, built = _with_computed_keys(design)
    absent = _objections(probes.values(), built.tables)
    if given_up := spoilers(
        design, built, [probes[test] for test, why in absent.items() if why is FAILS_WHEN_CLEAN]
    ):
        built = build(design, StandIns(design.plan, given_up), earlier=built)
        absent = _objections(probes.values(), built.tables)
    panels = panels_of(tests.values(), probes)
    return Twin(
        design, known, built.tables, built.recipes, built.bridges, tests, probes, absent | unrunnable, panels
    )


def _with_computed_keys(design: Design) -> tuple[Design, Built]:
    """Each round lets rows through some more joins, behind which other keys may be computed."""
    built = build(design, stand_ins := StandIns(design.plan))
    for _ in range(_ROUNDS):
        if not (learned := computed_keys(design, built, stand_ins)).keys() - design.plan.computed.keys():
            break
        better = replace(design, plan=replace(design.plan, computed={**design.plan.computed, **learned}))
        rebuilt = build(better, stand_ins := StandIns(better.plan), earlier=built)
        if len(rebuilt.bridges) > len(built.bridges):
            break
        design, built = better, rebuilt
    return design, built


def with_tests(twin: Twin, evidence: Evidence) -> Twin:
    """The same rows under the tests of a repository whose models are the same."""
    tests = _data_tests(evidence, twin.level)
    changed = [test for test in tests.values() if twin.tests.get(test.id) != test]
    probes, unrunnable = _probes(changed, twin.known)
    unrunnable |= {
        test: "it reads a table that the twin lacks"
        for test, probe in probes.items()
        if not twin.level.keys() >= set(probe.program.datasets)
    }
    probes = {test: probe for test, probe in probes.items() if test not in unrunnable}
    kept = tests.keys() - {test.id for test in changed}
    absent = {test: why for test, why in twin.absent.items() if test in kept} | _objections(
        probes.values(), twin.tables
    )
    probes |= {test: probe for test, probe in twin.probes.items() if test in kept}
    return replace(
        twin, tests=tests, probes=probes, absent=absent | unrunnable, panels=panels_of(tests.values(), probes)
    )


def _needed(repository: Repository, only: Collection[str] | None) -> Mapping[str, Dataset]:
    if only is None:
        return repository.datasets
    reached = {*only, *repository.descendants(only)}
    reached |= {
        name for dataset in reached for test in repository.tests_reading(dataset) for name in test.reads
    }
    reached |= repository.ancestors(reached)
    return {name: dataset for name, dataset in repository.datasets.items() if name in reached}


def _data_tests(evidence: Evidence, datasets: Collection[str]) -> dict[str, DataTest]:
    tests = (execution.test for execution in evidence.executions.values())
    return {
        it.id: it for it in tests if it.kind is not Kind.UNIT and all(name in datasets for name in it.reads)
    }


def _probes(tests: Iterable[DataTest], known: Mapping[str, Known]) -> tuple[dict[str, Probe], dict[str, str]]:
    """Those whose SQL can be run, and why the others' cannot."""
    probes, reasons = {}, {}
    for test in tests:
        try:
            probes[test.id] = prepare(test, lambda dataset: known.get(dataset, Known()).columns)
        except Untranslatable as error:
            reasons[test.id] = str(error)
        except Exception as error:
            reasons[test.id] = crash_reason(error)
    return probes, reasons


def _objections(probes: Iterable[Probe], tables: Tables) -> dict[str, str]:
    listed = list(probes)
    reasons = threaded(lambda probe: objection(probe, tables), listed)
    return {probe.test.id: reason for probe, reason in zip(listed, reasons, strict=True) if reason}
