"""What the HTML page shows, already counted and worded. Datasets and consumers are named by position."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from dq_location import __version__
from dq_location.model.audit import Audit
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Consumer, Dataset, DatasetKind
from dq_location.model.finding import Finding
from dq_location.model.incident import COLUMN_KINDS, Course, Incident, IncidentKind
from dq_location.model.job import Runs
from dq_location.model.plan import Plan
from dq_location.model.proof import Outcome, Verdict
from dq_location.model.repository import Repository
from dq_location.model.secrets import masked
from dq_location.model.values import replace
from dq_location.report import entries, summary
from dq_location.report.courses import FATE_LABELS, harm_entry, harm_grid
from dq_location.report.digest import answers, first_steps
from dq_location.report.impact import incident_impact, subject_datasets, survivor_of, telling_first
from dq_location.report.plan import plan_entry, plan_sentence, stops_sentence
from dq_location.report.score import WORST_FIRST, protection_of
from dq_location.report.view import LISTED_BY_DEFAULT, View, urgency

# The JSON report has them all.
MAX_LOCATIONS = 8
MAX_HARMS = 3
MAX_MARKS = 4
MAX_CELLS = 5

Data = dict[str, Any]


def page_data(audit: Audit, view: View) -> Data:
    repository, page = audit.evidence.repository, _Page(audit)
    heading, first = first_steps(audit, view)
    steps = {finding.id: number for number, finding in enumerate(first, 1)}
    findings = sorted(audit.findings, key=lambda it: (steps.get(it.id, len(steps) + 1), urgency(it, audit)))
    return {
        "name": audit.name,
        "version": __version__,
        "path": view.path,
        "gate": audit.gate,
        "verdict": summary.gate_sentence(audit),
        "notes": summary.scope_notes(audit),
        "answers": answers(audit),
        "firstHeading": heading,
        "compared": audit.comparison is not None,
        "onlyNew": audit.comparison is not None and not view.everything,
        "statuses": sorted(view.statuses or LISTED_BY_DEFAULT),
        "words": {"statuses": summary.STATUS_MEANINGS, "fates": FATE_LABELS, "settle": entries.SETTLE},
        "unscored": summary.why_unscored(audit),
        "faults": [kind for kind in IncidentKind if kind not in COLUMN_KINDS],
        "classes": [
            {"id": it, "label": it.label, "state": entry.state, "sentence": summary.class_sentence(it, audit)}
            for it, entry in audit.coverage.items()
        ],
        "facts": {"Funnel": summary.funnel_sentence(audit), "Experiments": summary.mutant_sentence(audit)},
        "tables": summary.inventory(audit),
        "lists": summary.remarks(audit) | {"Projects": list(map(summary.lane_sentence, repository.lanes))},
        "findings": [page.finding(finding) | {"step": steps.get(finding.id)} for finding in findings],
        "nodes": [*map(page.dataset, page.datasets), *map(page.consumer, repository.consumers)],
        "plan": audit.plan and _plan(audit.plan, repository),
    }


class _Page:
    def __init__(self, audit: Audit) -> None:
        self._audit, self._repository = audit, audit.evidence.repository
        self.datasets = list(_drawn(self._repository))
        self._positions = {dataset.id: position for position, dataset in enumerate(self.datasets)}
        self._protection = protection_of(audit)
        self._tests: dict[str | None, list[DataTest]] = defaultdict(list)
        for test in summary.listed_tests(audit):
            self._tests[test.dataset].append(test)
        # By dataset id, the incidents that were seen to change it, each with that harm alone.
        self._harming: dict[str, list[tuple[Incident, Course]]] = defaultdict(list)
        for incident, course in audit.incidents.items():
            for harm in course.harm:
                self._harming[harm.consumer].append((incident, replace(course, harm=(harm,))))

    def finding(self, finding: Finding) -> Data:
        entry, proof = entries.finding_entry(finding, self._audit), survivor_of(finding)
        return {
            "id": entry.id,
            "rule": entry.rule,
            "classes": (entry.defect, *entry.also),
            "status": entry.status,
            "severity": entry.severity,
            "new": entry.new,
            "failsGate": entry.fails_gate,
            "title": entry.title,
            "impact": entry.impact,
            "reason": entry.reason and (entries.reason_label(entry).capitalize(), entry.reason),
            "ruling": entry.ruling,
            "fix": entry.fix,
            "patch": _patch(entry.patch, entry.cautions) | {"whole": finding.fix.whole}
            if entry.patch
            else None,
            "settle": entry.settle,
            "under": entry.under,
            "locations": entry.locations[:MAX_LOCATIONS],
            "locationCount": len(entry.locations),
            "subjects": entries.subject_names(entry),
            "nodes": self._placed(subject_datasets(finding, self._repository)),
            "job": entries.job_sentence(entry.job),
            "proofs": [
                {"text": entries.proof_sentence(it), "rows": it.rows and entries.row_grid(it.rows)}
                for it in entries.telling_proofs(entry)
            ],
            "course": self._course(proof.course) if proof and proof.course and proof.course.harm else None,
        }

    def dataset(self, dataset: Dataset) -> Data:
        score, table = self._protection.by_dataset.get(dataset.id), self._audit.twin.get(dataset.id)
        measured = not summary.why_unscored(self._audit)
        courses = self._protection.courses.get(dataset.id, {}) if measured else {}
        return {
            "id": dataset.id,
            "name": dataset.name,
            "kind": dataset.kind,
            "layer": dataset.layer,
            "owner": dataset.owner,
            "project": dataset.project,
            "place": str(dataset.span),
            "parents": self._placed(dataset.parents),
            "figure": score.figure if score and measured else "not measured",
            "twin": table.reason if table else "",
            "incidents": {
                kind: self._incident(Incident(kind, dataset.id), it) for kind, it in courses.items()
            },
            "tests": list(map(self._test, self._tests[dataset.id])),
        }

    def consumer(self, consumer: Consumer) -> Data:
        harming = [it for dataset in consumer.datasets for it in self._harming[dataset]]
        # Of equally bad ones, that which travels furthest has passed the most tests.
        weakest = min(
            harming, key=lambda it: (WORST_FIRST.index(it[1].fate), -len(it[1].harm[0].path)), default=None
        )
        return {
            "id": f"{consumer.kind}:{consumer.name}:{consumer.span.file if consumer.span else ''}",
            "name": consumer.name,
            "kind": consumer.kind,
            "consumer": True,
            "place": str(consumer.span or ""),
            "parents": self._placed(consumer.datasets),
            "incidents": {},
            "weakest": weakest and self._incident(*weakest),
        }

    def _incident(self, incident: Incident, course: Course) -> Data:
        told = self._course(course) | {"sentence": incident_impact(incident, course, self._repository)}
        return told | {"path": told["path"] or self._placed([incident.dataset])}

    def _course(self, course: Course) -> Data:
        harms = [
            {
                "path": self._placed(harm.path),
                "change": " ".join(filter(None, (harm.column, harm.change))),
                "rows": [] if index else harm_grid(harm_entry(harm, self._repository), MAX_CELLS),
            }
            for index, harm in enumerate(telling_first(course.harm, self._repository)[:MAX_HARMS])
        ]
        return {
            "fate": course.fate,
            "planted": course.planted,
            "reason": course.reason,
            "path": self._placed(course.path),
            "harms": harms,
            "failing": self._marks((*course.caught_by, *course.broken)),
            "lenient": self._marks(course.noticed_by),
        }

    def _marks(self, elements: tuple[str, ...]) -> list[Data]:
        """Tests, or models whose SQL raised an error, each with the datasets beside which it may be drawn."""
        marks = []
        for name in elements[:MAX_MARKS]:
            if test := self._repository.tests.get(name):
                marks.append(
                    {"nodes": self._placed(test.reads), "name": _named(test), "place": str(test.span)}
                )
            else:
                marks.append({"nodes": self._placed([name]), "name": "its SQL", "place": ""})
        return marks

    def _test(self, test: DataTest) -> Data:
        trial, execution = self._audit.evidence.trials[test.id], self._audit.evidence.executions[test.id]
        wanted = Outcome.NOT_RUN if trial.verdict is Verdict.UNPROVEN else Outcome.SURVIVED
        proof = next((it for it in trial.proofs if it.outcome is wanted), next(iter(trial.proofs), None))
        experiment = proof.experiment if proof and proof.outcome is Outcome.SURVIVED else None
        rows = entries.planted_rows(experiment, test.columns, self._audit) if experiment else None
        return {
            "name": _named(test),
            "place": str(test.span),
            "verdict": (trial.verdict, summary.VERDICTS[trial.verdict]),
            "runs": (execution.runs, summary.RUNS[execution.runs]),
            "why": [
                *([entries.proof_sentence(entries.proof_entry(proof))] if proof else []),
                *([execution.reason] if execution.reason and execution.runs is not Runs.GATING else []),
            ],
            "rows": rows and entries.row_grid(rows),
        }

    def _placed(self, datasets: Iterable[str]) -> list[int]:
        return [self._positions[name] for name in datasets if name in self._positions]


def _drawn(repository: Repository) -> Iterator[Dataset]:
    """Some projects declare tens of thousands of sources that nothing reads or tests."""
    consumed = {name for consumer in repository.consumers for name in consumer.datasets}
    for name, dataset in repository.datasets.items():
        used = dataset.kind is not DatasetKind.SOURCE or repository.children(name) or name in consumed
        if dataset.enabled and (used or repository.tests_reading(name)):
            yield dataset


def _named(test: DataTest) -> str:
    return f"{test.name} ({', '.join(test.columns)})" if test.columns else test.name


def _patch(diff: str, cautions: Iterable[str]) -> Data:
    """The page holds no secret, so a patch that touches one is not the one to apply."""
    return {"diff": diff, "exact": masked(diff) == diff, "cautions": list(cautions)}


def _plan(plan: Plan, repository: Repository) -> Data:
    entry = plan_entry(plan, repository)
    add = [
        {
            "summary": it.summary,
            "stops": it.stops,
            "incidents": stops_sentence(it),
            "consumers": it.consumers,
            "patch": _patch(it.patch, it.cautions),
        }
        for it in entry.add
    ]
    return {"sentence": plan_sentence(plan), "add": add, "drop": summary.surplus_grid(plan, repository)}
