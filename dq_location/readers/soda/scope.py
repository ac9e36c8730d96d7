"""What a Soda file's checks are read against: the catalog, the data source's dialect and the variables."""

import re
from collections.abc import Mapping

from msgspec import Struct

from dq_location.model.dataset import Framework
from dq_location.model.query import Query
from dq_location.model.repository import Problem
from dq_location.model.span import Setting, Span
from dq_location.readers.context import Context
from dq_location.readers.named_tables import numbered, row_condition
from dq_location.readers.soda.thresholds import Unsupported

_NAME = r"\$\{ *(?:var\.|env\.|soda\.)?(\w+) *\}"
_VARIABLE = re.compile(_NAME)
_MOMENT = re.compile(rf"(?:\b(date|timestamp|datetime) +)?'{_NAME}'", re.IGNORECASE)
_TIME_WORDS = frozenset({"date", "day", "ds", "dt", "time", "timestamp", "today", "ts", "yesterday"})


class Scope(Struct, frozen=True):
    context: Context
    path: str
    dialect: str
    variables: Mapping[str, str] = {}
    problems: list[Problem] = []

    def dataset(self, name: object, span: Span) -> str:
        if not isinstance(name, str) or not name.strip():
            raise Unsupported("it names no dataset")
        # The data source, database and schema are often variables; only the table must be known.
        parts = re.split(r"[./]", _VARIABLE.sub(lambda found: self.variables.get(found[1], "$"), name))
        if "$" in parts[-1]:
            raise Unsupported(f"the dataset `{name}` is only known at run time")
        known = parts[-1:] if len(parts) > 1 and "$" in parts[-2] else parts[-2:]
        written = ".".join(part.strip('"`[] ') for part in known)
        return self.context.catalog.resolve(written, Framework.SODA, span)

    def filled(self, text: object) -> str:
        """The text with its variables replaced."""
        filled = self._known(str(text))
        if unknown := _VARIABLE.search(filled):
            raise Unsupported(f"the variable {unknown[1]} is only known at run time")
        return filled

    def filter(self, text: object, origin: Span) -> Setting[str]:
        """A date that the caller supplies is taken to move with the clock, and marked as a guess."""
        written = self._known(str(text)).strip()
        known = all(name == "NOW" for name in _VARIABLE.findall(written))
        return Setting(_MOMENT.sub(_moment, written), origin, known=known)

    def expression(self, text: object) -> str:
        return row_condition(self._sql(text), self.dialect)

    def query(self, text: object, span: Span, dataset: str | None) -> Query:
        guarded = (dataset,) if dataset else ()
        return numbered(self._sql(text), self.dialect, lambda name: self.dataset(name, span), guarded)

    def not_followed(self, span: Span, reason: object, dataset: str | None = None) -> None:
        message = f"a Soda check was not followed: {reason}"
        self.problems.append(Problem(span, message, blocks=False, datasets=(dataset,) if dataset else ()))

    def _sql(self, text: object) -> str:
        return self.filled(_MOMENT.sub(lambda m: _moment(m) if m[2] == "NOW" else m[0], str(text)))

    def _known(self, text: str) -> str:
        return _VARIABLE.sub(lambda found: self.variables.get(found[1], found[0]), text)


def column_name(written: object) -> str:
    name = str(written).strip().strip('"`[]').lower()
    if written is None or not name or "${" in name:
        raise Unsupported("its column is not known")
    return name


def _moment(found: re.Match[str]) -> str:
    type_name, variable = found.groups()
    if variable == "NOW":
        return "current_date" if (type_name or "").lower() == "date" else "current_timestamp"
    words = set(variable.lower().split("_"))
    if not type_name and words.isdisjoint(_TIME_WORDS):
        return found[0]
    return "(current_date + interval '1' day)" if words & {"end", "to", "until"} else "current_date"
