"""The forms of SQL that tests of several packages share."""

from dq_location.model.rule import AcceptedValues, Bounds, NotNull, Range, RowRule, Rule, Statistic
from dq_location.readers.dbt.packages.arguments import MODEL, Arguments, column_of, listed, required
from dq_location.readers.dbt.packages.known_test import Check
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import outside


def rows_where(bad: str, rule: Rule | None = None) -> Check:
    """Returns each row that meets the condition, so a NULL passes."""
    return Check(f"select * from {MODEL} where {bad}", (rule or RowRule(f"not ({bad})"),))


def every_row(condition: str, rule: Rule | None = None) -> Check:
    return rows_where(f"not ({condition})", rule or RowRule(condition))


def not_null(given: Arguments, column_name: object) -> Check:
    name = column_of(column_name)
    return rows_where(f"{given.column(column_name)} is null", NotNull(name) if name else None)


def side_by_side(ours: str, theirs: str, groups: object) -> str:
    """Two `totals`, with their groups paired."""
    same = " and ".join(f"ours.key_{n} = theirs.key_{n}" for n in range(len(listed(groups)))) or "true"
    return f"({ours}) as ours full join ({theirs}) as theirs on {same}"


def totals(given: Arguments, aggregate: str, groups: object, rows: str) -> str:
    keys = "".join(f"{key} as key_{n}, " for n, key in enumerate(given.columns(groups)))
    return f"select {keys}{aggregate} as total from {rows}{given.grouping(groups)}"


def in_range(given: Arguments, column: object, bounds: Bounds) -> Check:
    name = column_of(column)
    return rows_where(outside(given.column(column), bounds), Range(name, bounds) if name else None)


def statistic(given: Arguments, aggregate: str, bounds: Bounds, groups: object) -> Check:
    """Returns each group whose aggregate is out of bounds. An empty table has no groups, so it passes."""
    observed = f"select {aggregate} as observed from {MODEL}{given.grouping(groups)}"
    sql = f"select observed from ({observed}) as totals where {outside('observed', bounds)}"
    return Check(sql, () if groups else (Statistic(aggregate, bounds),))


def repeats(key: list[str], among: str = "true") -> str:
    """Returns each key that occurs twice. NULLs group as equal."""
    columns = ", ".join(key)
    return f"select {columns} from {MODEL} where {among} group by {columns} having count(*) > 1"


def value_rules(
    given: Arguments, column: object, values: object, quoted: object, *, negated: bool = False
) -> tuple[Rule, ...]:
    name = column_of(column)
    texts = tuple(given.string(value) if quoted else str(value).strip("'") for value in required(values))
    bare = not quoted and not any(str(value).startswith("'") for value in required(values))
    return (AcceptedValues(name, texts, negated, quoted=not bare),) if name else ()


def limits(given: Arguments, low: object, high: object, strict: object = False) -> Bounds:
    """Bounds of which dbt_expectations demands at least one."""
    if low is None and high is None:
        raise Untranslatable("the test needs a min_value or a max_value")
    return given.bounds(low, high, strict)
