"""The baseline file: the subjects that were already reported when a team took up the gate."""

import json
from collections.abc import Iterable

import msgspec

from dq_location.model.audit import Debt
from dq_location.model.finding import DefectClass, Severity, Status
from dq_location.triage.compare import in_order

BASELINE_FILE = "dq-scan-baseline.json"
_VERSION = 1


class _Entry(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    project: str = "."
    dataset: str = ""
    defect: DefectClass = msgspec.field(name="class")
    rule: str
    column: str = ""
    test: str = ""
    status: Status = Status.CONFIRMED
    severity: Severity | None = None
    inert: bool | None = None
    tolerates: int | None = None


class _Header(msgspec.Struct):
    version: int


class _Baseline(_Header):
    known: list[_Entry]


def baseline_text(debts: Iterable[Debt]) -> str:
    """Sorted, with one subject on each line and no line numbers, so that a diff shows only real changes."""
    entries = (_Entry(**msgspec.structs.asdict(debt)) for debt in in_order(debts))
    lines = ",\n".join(f"    {json.dumps(msgspec.to_builtins(it), ensure_ascii=False)}" for it in entries)
    return f'{{\n  "version": {_VERSION},\n  "known": [\n{lines}\n  ]\n}}\n'


def read_baseline(text: str) -> list[Debt]:
    """Raises ValueError."""
    try:
        document = json.loads(text)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    version = msgspec.convert(document, _Header).version
    if version != _VERSION:
        raise ValueError(f"it is of version {version}, and this dq-scan reads version {_VERSION}")
    return [Debt(**msgspec.structs.asdict(entry)) for entry in msgspec.convert(document, _Baseline).known]
