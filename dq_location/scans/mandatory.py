"""What the repository shows about whether a foreign key may be NULL."""

import re

from dq_location.facts.index import Facts
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.rule import NotNull, Reference
from dq_location.model.span import Location
from dq_location.scans.keys import known_grain
from dq_location.scans.rule import column_entry, entry_of, sql_line

_NEVER_MISSING = re.compile(
    r"\b(?:never|not|non|cannot|can't)[ _-](?:ever |be |left )*"
    r"(?:null(?:able)?|empty|blank|missing|optional)\b"
)
_SAYS_OPTIONAL = re.compile(
    r"\b(?:optional|nullable|nulls?|blank|empty|missing|only|if any|if there|not (?:always|every|required)"
    r"|(?:if|when|where) (?:applicable|available|present|known))\b"
)
_SAYS_MANDATORY = re.compile(r"\b(?:required|mandatory|always|every|must|exactly one)\b")
_OPTIONAL_NAME = re.compile(
    r"(?:^|_)(?:parent|manager|referr\w+|previous|prev|next|prior|original|coupon|promo\w*|discount"
    r"|\w+ed_by|assign\w+|secondary|alternate)(?:_|$)"
)


def description_of(dataset: Dataset, column: str) -> str:
    return next((entry.description.lower() for entry in dataset.columns if entry.name == column), "")


def described_as_optional(dataset: Dataset, column: str) -> bool:
    return _says_optional(description_of(dataset, column))


def described_as_mandatory(dataset: Dataset, column: str) -> Location | None:
    text = description_of(dataset, column)
    if _says_optional(text):
        return None
    if _NEVER_MISSING.search(text) or _SAYS_MANDATORY.search(text):
        return column_entry(dataset, column, "described as mandatory")
    noun = re.escape(re.sub(r"_(?:id|key|fk|code)$", "", column).replace("_", " "))
    rule = rf"\b(?:every|each) [\w ]+? (?:has|have|belongs? to|by) (?:exactly )?(?:an?|one) {noun}\b"
    phrase = re.search(rule, dataset.description.lower())
    return entry_of(dataset, f'described as "{phrase[0]}"') if phrase else None


def why_optional(dataset: Dataset, column: str, test: DataTest, facts: Facts) -> str:
    """`test` is the column's relationship test."""
    if any(entry.optional for entry in dataset.columns if entry.name == column):
        return "the settings say so"
    if described_as_optional(dataset, column):
        return "its description says so"
    if described_as_mandatory(dataset, column):
        return ""
    if f"{column} is not null" in (test.settings.where.value or "").lower():
        return "its test leaves NULLs out on purpose"
    if any(name in facts.shape(owner).optional for owner, name in facts.lineage((dataset.id, column))):
        return "an outer join or a condition in the SQL leaves it NULL"
    return "its name says so" if _OPTIONAL_NAME.search(column) else ""


def why_mandatory(dataset: Dataset, column: str, test: DataTest, facts: Facts) -> Location | None:
    if described := described_as_mandatory(dataset, column):
        return described
    for owner, name in facts.lineage((dataset.id, column)):
        for other in facts.guarding(owner):
            if NotNull(name) in other.rules:
                return Location(other.span, f"{facts.name(owner)}.{name} is declared not null")
    grain = known_grain(dataset, facts)
    if grain and grain.declared and column in grain.columns:
        return grain.source
    parents = {rule.parent for rule in test.rules if isinstance(rule, Reference)}
    for child in facts.repository.children(dataset.id):
        for join in facts.shape(child).joins:
            drives = join.inner and join.left == dataset.id and column in join.left_columns
            joined_in = join.left in parents and join.right == dataset.id and column in join.right_columns
            if drives or (joined_in and join.inner):
                return sql_line(facts.datasets[child], join.line, "this inner join drops a row with no key")
    return None


def _says_optional(text: str) -> bool:
    """
    >>> _says_optional("null for guests"), _says_optional("must never be left empty")
    (True, False)
    """
    return bool(_SAYS_OPTIONAL.search(_NEVER_MISSING.sub("", text)))
