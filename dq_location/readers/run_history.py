"""Reads a folder of dbt's `run_results.json` files, whatever each has been named."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec

from dq_location.model.trend import RecordedRun, Result

MAX_RESULTS_BYTES = 500_000_000


class _Metadata(msgspec.Struct):
    dbt_schema_version: str
    generated_at: datetime
    invocation_id: str | None = None


class _Result(msgspec.Struct):
    unique_id: str
    status: str
    failures: int | None = None


class _File(msgspec.Struct):
    metadata: _Metadata
    results: list[_Result]


def read_run_history(folder: Path) -> tuple[list[RecordedRun], list[str]]:
    """The runs, oldest first and each once, and a note on every file that could not be read."""
    files, notes = {}, []
    for path in sorted(folder.rglob("*.[jJ][sS][oO][nN]")):
        try:
            if file := _read(path):
                files[file.metadata.invocation_id or str(path)] = file
        except (OSError, ValueError, RecursionError) as error:
            notes.append(f"{path.relative_to(folder)} was not read: {error}")
    return [_run(file) for file in sorted(files.values(), key=_finished)], notes


def _read(path: Path) -> _File | None:
    """None for dbt's other artifacts, which are often kept in the same folder."""
    if not path.is_file():
        return None
    if path.stat().st_size > MAX_RESULTS_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_RESULTS_BYTES:,} bytes")
    text = path.read_text(encoding="utf-8-sig")
    if "/dbt/run-results/" not in text and "run_results" not in path.name.lower():
        return None
    return msgspec.json.decode(text, type=_File)


def _finished(file: _File) -> datetime:
    moment = file.metadata.generated_at
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _run(file: _File) -> RecordedRun:
    """A test that was skipped or broke says nothing about the data, and so does not end a streak."""
    results = {
        it.unique_id: Result(it.unique_id.split(".")[2], it.status == "warn", it.failures)
        for it in file.results
        if it.unique_id.startswith("test.")
        and it.unique_id.count(".") > 1
        and it.status in ("pass", "warn", "fail")
    }
    return RecordedRun(_finished(file).date(), results)
