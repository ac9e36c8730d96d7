"""Follows a project's own way of turning a test's rows into a verdict."""

from enum import Enum, auto
from functools import lru_cache

from sqlglot import exp

from dq_location.model.data_test import DataTest
from dq_location.model.repository import Problem
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.dbt.templates.macros import Macro
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.templates.sandbox import attempt
from dq_location.readers.dbt.templates.scope import Subject
from dq_location.sql.parse import Untranslatable, parse

_MACRO = "get_test_sql"
_ROWS = "select * from dq_rows"
_ARGUMENTS = (_ROWS, "dq_failures", "> dq_warn", "> dq_error")


class _Answer(Enum):
    """What the macro makes of `should_warn` or `should_error`."""

    AS_DBT = auto()
    NEVER = auto()
    OTHER = auto()


def as_judged(test: DataTest, subject: Subject, renderer: Renderer) -> DataTest:
    if span := renderer.library.test_materialization:
        return _not_followed(test, "`test` materialization", span, renderer)
    macro = renderer.library.override(_MACRO)
    if not macro or not macro.span:
        return test
    warns, fails = _answers_of(macro, subject, renderer)
    if fails is _Answer.AS_DBT and warns is _Answer.AS_DBT:
        return test
    if fails is _Answer.NEVER and warns is _Answer.AS_DBT:
        severity = Setting("warn", macro.span, note=f"the project's {_MACRO} never reports an error")
        return replace(test, settings=replace(test.settings, severity=severity))
    if fails is _Answer.NEVER and warns is _Answer.NEVER:
        count = Setting("0 * count(*)", macro.span, note=f"the project's {_MACRO} passes every test")
        unset = Setting("!= 0")
        return replace(test, settings=replace(test.settings, fail_calc=count, error_if=unset, warn_if=unset))
    return _not_followed(test, _MACRO, macro.span, renderer)


def _not_followed(test: DataTest, what: str, span: Span, renderer: Renderer) -> DataTest:
    reason = f"the project's own {what} decides whether a test fails, in a way that could not be followed"
    renderer.trace.problems.append(Problem(span, reason, blocks=False))
    return replace(test, query=None, unreadable=reason)


def _answers_of(macro: Macro, subject: Subject, renderer: Renderer) -> tuple[_Answer, _Answer]:
    tags = list(subject.config.tags()) if subject.config else []
    subject = replace(subject, facts={**subject.facts, "tags": tags})
    rendered = renderer.call(lambda scope: attempt(scope.bound(macro), *_ARGUMENTS, limit=None), subject)
    query = rendered.query(renderer.warehouse.dialect)
    return _answers_in(query.text, query.dialect) if query and not query.gaps else (_Answer.OTHER,) * 2


@lru_cache(maxsize=64)
def _answers_in(text: str, dialect: str) -> tuple[_Answer, _Answer]:
    try:
        tree = parse(text, dialect)
    except Untranslatable:
        return _Answer.OTHER, _Answer.OTHER
    if not isinstance(tree, exp.Select):
        return _Answer.OTHER, _Answer.OTHER
    columns = {column.alias_or_name.lower(): column.unalias() for column in tree.selects}
    whole = _reads_every_row(tree)
    return _answer(columns.get("should_warn"), "dq_warn", whole), _answer(
        columns.get("should_error"), "dq_error", whole
    )


def _reads_every_row(tree: exp.Select) -> bool:
    inner = [select for select in tree.find_all(exp.Select) if select is not tree]
    passes_on = all(select.is_star and len(select.selects) == 1 for select in inner)
    clauses = {name for select in (tree, *inner) for name, clause in select.args.items() if clause}
    reads_rows = any(table.name.lower() == "dq_rows" for table in tree.find_all(exp.Table))
    return reads_rows and passes_on and clauses <= {"expressions", "from_", "with_"}


def _answer(column: exp.Expr | None, threshold: str, whole: bool) -> _Answer:
    condition = column.unnest() if column else None
    # Warehouses without booleans spell it `case when ... then 'true' else 'false' end`.
    if (
        isinstance(condition, exp.Case)
        and len(branches := condition.args["ifs"]) == 1
        and _is(branches[0].args["true"], "true", "1")
        and _is(condition.args.get("default"), "false", "0")
    ):
        condition = branches[0].this.unnest()
    if _is(condition, "false", "0"):
        return _Answer.NEVER
    sides = (
        [side.unnest() for side in (condition.left, condition.right)] if isinstance(condition, exp.GT) else []
    )
    usual = [side.sql().lower() for side in sides] == ["dq_failures", threshold]
    return _Answer.AS_DBT if usual and whole else _Answer.OTHER


def _is(value: exp.Expr | None, *words: str) -> bool:
    return isinstance(value, exp.Boolean | exp.Literal) and str(value.this).lower() in words
