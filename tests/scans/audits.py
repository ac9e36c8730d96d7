"""Small dbt repositories, and what a real audit says about them.

report = audited(write_repo(project({"marts/orders": ORDERS}, schema="models: ...")))
assert report.only("untested-grain").status == "confirmed"
"""

from dataclasses import dataclass
from textwrap import dedent

from dq_location.audit.pipeline import Options, audit
from dq_location.model.audit import Audit, State

SCHEMA = "models/schema.yml"
WORKFLOW = ".github/workflows/nightly.yml"
# It declares `source('raw', ...)` for these tables.
SOURCES = "models/sources.yml"
RAW_TABLES = ("orders", "customers", "payments", "events")


def project(models, schema="", *, settings="", adapter="duckdb", job="dbt build", files=None):
    """The files of a project. `models` is {"marts/orders": SQL}; `settings` starts on line 3 of its file."""
    tables = ", ".join(f"{{name: {table}}}" for table in RAW_TABLES)
    return {
        "dbt_project.yml": "name: shop\nprofile: shop\n" + dedent(settings).lstrip("\n"),
        "profiles.yml": f"shop:\n  target: prod\n  outputs:\n    prod: {{type: {adapter}}}\n",
        SOURCES: f"sources:\n  - name: raw\n    tables: [{tables}]\n",
        **{f"models/{path}.sql": sql for path, sql in models.items()},
        **({SCHEMA: schema} if schema else {}),
        **({WORKFLOW: nightly(job)} if job else {}),
        **(files or {}),
    }


def nightly(*commands):
    """A scheduled workflow whose first command is on line 7."""
    head = (
        "on:\n  schedule: [{cron: '0 3 * * *'}]\njobs:\n  nightly:\n    runs-on: ubuntu-latest\n    steps:\n"
    )
    return head + "".join(f"      - run: {command}\n" for command in commands)


@dataclass(frozen=True)
class Report:
    audit: Audit

    def of(self, what, dataset=None):
        """The findings, of every status, of a rule ("nullable-key") or a class ("DQ-1")."""
        return [
            finding
            for finding in self.audit.findings
            if what in (finding.rule, finding.defect) and dataset in (None, *self.datasets(finding))
        ]

    def shown(self, what, dataset=None):
        """Those that are confirmed or flagged."""
        return [finding for finding in self.of(what, dataset) if finding.shown]

    def only(self, what, dataset=None):
        found = self.of(what, dataset)
        assert len(found) == 1, [(it.rule, it.status, it.title) for it in self.audit.findings]
        return found[0]

    def datasets(self, finding):
        """The names of its subjects."""
        known = self.audit.evidence.repository.datasets
        return {known[subject.dataset].name for subject in finding.subjects if subject.dataset in known}


def audited(root, **options):
    """Fails if a class was blocked, so that a crash or a typing slip never reads as "no finding"."""
    result = audit(root, Options(**options))
    assert not [entry.detail for entry in result.coverage.values() if entry.state is State.BLOCKED]
    return Report(result)


def cited(finding):
    """Its places as "file:line", the primary one first."""
    return [str(location.span) for location in finding.locations]


def survived(finding):
    """The oracles whose executed experiment let a violation through."""
    return {
        proof.oracle
        for proof in finding.proofs
        if proof.outcome == "survived" and proof.basis != "static_inference"
    }
