"""What one expression makes of the columns that it reads."""

from sqlglot import exp

from dq_location.model.values import replace
from dq_location.sql.analysis import functions
from dq_location.sql.analysis.hashes import encoded_by
from dq_location.sql.analysis.members import branchings
from dq_location.sql.analysis.names import Names
from dq_location.sql.analysis.notes import Notes, line_of
from dq_location.sql.analysis.rows import NONE, NUMBERING, Value
from dq_location.sql.clock import is_clock
from dq_location.sql.terms import bare, is_sequence, results_of, unwrapped

_CONSTANTS = (exp.Literal, exp.Boolean, exp.Null)
_QUERIES = {exp.Select, exp.Subquery, exp.Union, exp.Intersect, exp.Except}
_WHOLE = frozenset({*_QUERIES, exp.Column, exp.Window, *_CONSTANTS, exp.DataType})
# By exact type, since this is asked of every node of every model.
_TELLING = frozenset({*_QUERIES, exp.Column, exp.Window, exp.Case, *functions.TELLING})


def value_of(expression: exp.Expr, names: Names, notes: Notes) -> Value:
    node = unwrapped(expression)
    if isinstance(node, exp.Column) and not is_clock(node):
        return (
            Value(expression.alias.lower(), invented="a sequence") if is_sequence(node) else names.find(node)
        )
    label = expression.alias.lower()
    if isinstance(node, exp.Cast):
        return _cast(node, label, names, notes)
    results = [bare(result) for result in results_of(node)]
    value = Value(
        label,
        definition=node,
        constant=isinstance(node, _CONSTANTS),
        optional=isinstance(node, exp.Nullif) or exp.Null in map(type, results),
        closed=all(isinstance(result, _CONSTANTS) for result in results),
    )
    if value.constant:
        return value
    inputs, composes = _read(node, value, names, notes)
    if isinstance(node, exp.Window):
        _window(node, value, names, notes)
    elif composes and not isinstance(node, exp.Case):
        value.parts = tuple(dict.fromkeys(part for read in inputs for part in read.parts or (read,)))
        value.encodes = encoded_by(node, names)
    value.invented = _invention(node, value, inputs, composes=composes)
    return value


def term_value(node: exp.Expr, names: Names) -> Value:
    """An item of GROUP BY or PARTITION BY, which may repeat an expression of the select list."""
    node = unwrapped(node)
    value = value_of(node, names, Notes())
    repeated = value.definition is node and names.written(node)
    return repeated or value


def _cast(node: exp.Cast, label: str, names: Names, notes: Notes) -> Value:
    """Another value, since a cast can merge values or give NULL, but one that is described alike."""
    inner = value_of(node.this, names, notes)
    encodes = inner.encodes if functions.is_cast_to_text(node) else ()
    known = inner.definition is not None or isinstance(unwrapped(node.this), exp.Column)
    definition = node if known else None
    return replace(
        inner, label=label or inner.label, table=None, cast=True, definition=definition, encodes=encodes
    )


def _read(node: exp.Expr, value: Value, names: Names, notes: Notes) -> tuple[list[Value], bool]:
    """Notes on the value what its parts do. Gives the columns that it reads, and whether it joins them up."""
    inputs: dict[Value, None] = {}
    windows = []
    composes = clock = False
    for part in _parts(node):
        if is_clock(part):
            clock = True
        elif isinstance(part, exp.Column):
            inputs[names.find(part)] = None
        elif isinstance(part, exp.Window):
            windows += [] if part is node else [value_of(part, names, notes)]
        elif isinstance(part, exp.Query):
            rows = names.subquery(part)
            value.counts = value.counts.union(rows.counts, *(it.counts for it in rows.columns.values()))
            value.ranked |= rows.ranks or any(it.ranked for it in rows.columns.values())
            names.rows.reads |= rows.reads
        elif isinstance(part, exp.Case):
            value.computed = True
            notes.case_lines.append(line_of(part))
            notes.branchings += branchings(part, names)
        else:
            composes |= isinstance(part, functions.CONCATENATIONS) or functions.is_hash(part)
            _call(part, value, names)
    value.stamped = (clock or bool(inputs)) and not windows and all(read.stamped for read in inputs)
    for read in (*inputs, *windows):
        value.computed |= read.computed
        value.measure |= read.measure
        value.ranked |= read.ranked
        value.counts |= read.counts
    return [*inputs, *windows], composes


def _parts(node: exp.Expr) -> list[exp.Expr]:
    """Its columns, windows, subqueries and the functions that matter, without what the first three hold."""
    parts, pending = [], [node]
    while pending:
        part = pending.pop()
        kind = type(part)
        if kind in _TELLING:
            parts.append(part)
        if kind not in _WHOLE or (part is node and kind is exp.Window):
            pending += part.iter_expressions(reverse=True)
    return parts


def _call(function: exp.Expr, value: Value, names: Names) -> None:
    names.calls.append(function)
    if functions.is_aggregate(function):
        value.measure |= functions.is_measure(function)
        value.counts |= NONE if isinstance(function, functions.IGNORE_REPEATS) else names.rows.reads
    elif functions.is_volatile(function) or functions.returns_rows(function):
        value.definition = None


def _window(node: exp.Window, value: Value, names: Names, notes: Notes) -> None:
    names.bindings.values[id(node)] = value
    notes.windows[id(node)] = line_of(node)
    value.computed = True
    value.ranked |= isinstance(node.this, functions.RANKS)
    if not isinstance(node.this, functions.IGNORE_REPEATS) or node.args.get("spec") or node.alias:
        value.counts |= names.rows.reads
    # A named window has its partition elsewhere.
    if isinstance(node.this, exp.RowNumber) and not node.alias:
        value.numbers = tuple(term_value(by, names) for by in node.args.get("partition_by") or ())
        names.numberings.append(value)


def _invention(node: exp.Expr, value: Value, inputs: list[Value], *, composes: bool) -> str:
    """The function that makes the value differ on every row, if one does."""
    if value.numbers == ():
        return NUMBERING
    if not inputs and functions.is_volatile(node):
        return f"{functions.name_of(node)}()"
    if not (composes or isinstance(node, exp.Add)) or isinstance(node, exp.Case | exp.Window):
        return ""
    for part in node.find_all(exp.Func):
        if isinstance(part, exp.RowNumber) and composes:
            return NUMBERING
        if functions.is_volatile(part) and not part.find(exp.Column):
            return f"{functions.name_of(part)}()"
    # A hash of a partition's columns and the number within it is as unique as a plain row number.
    numbered = any(read.numbers is not None and set(read.numbers) <= set(inputs) for read in inputs)
    return next((read.invented for read in inputs if read.invented), NUMBERING if numbered else "")
