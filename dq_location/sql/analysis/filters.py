"""What a WHERE, ON, HAVING, QUALIFY or LIMIT does to rows."""

from sqlglot import exp

from dq_location.model.values import replace
from dq_location.sql.analysis import functions
from dq_location.sql.analysis.names import Names
from dq_location.sql.analysis.notes import Notes, line_of
from dq_location.sql.analysis.nulls import not_null_if
from dq_location.sql.analysis.rows import NONE, NUMBERING, Rows, Value
from dq_location.sql.analysis.values import value_of
from dq_location.sql.terms import bare, conjuncts, unwrapped

LIMITS = frozenset({"limit", "offset", "sample"})
# The comparisons that only a first row meets, with the number on the left and on the right.
_FIRST = {(exp.EQ, "1"), (exp.LTE, "1"), (exp.LT, "2")}
_FIRST_MIRRORED = {(exp.EQ, "1"), (exp.GTE, "1"), (exp.GT, "2")}


def terms_of(condition: exp.Expr | None) -> list[exp.Expr]:
    """Without the `true` or `1 = 1` that generated SQL starts from."""
    return [term for term in conjuncts(condition) if not _is_true(term)]


def weigh(term: exp.Expr, names: Names) -> None:
    """Notes what a condition depends on, whether or not the rows that fail it are dropped."""
    value = value_of(term, names, Notes())
    first = _first_of(term, names) if value.ranked else None
    if first is None:
        names.rows.depend_on(value.counts)
        names.rows.ranks |= value.ranked
    elif first.numbers is None and first.definition:
        # Every row that ties for first place passes, however many there are.
        read = (names.bindings.values.get(id(it)) for it in first.definition.find_all(exp.Column))
        names.rows.depend_on(NONE.union(*(it.counts for it in read if it)))
    else:
        names.rows.depend_on(value.counts)
        names.rows.ranks |= all(it.constant or it.ranked for it in first.numbers or ())


def require(term: exp.Expr, names: Names) -> None:
    """Every row meets this condition, which has been weighed."""
    rows = names.rows
    rows.conditions += (term,)
    rows.never_null |= {names.find(it) for it in not_null_if(term) if isinstance(it, exp.Column)}
    listed = term.this if isinstance(term, exp.Exists) else term.args.get("query")
    if isinstance(listed, exp.Query):
        rows.requires += ((names.subquery(listed),),)


def keep_where(condition: exp.Expr | None, names: Names, notes: Notes) -> None:
    rows = names.rows
    for term in terms_of(condition):
        weigh(term, names)
        require(term, names)
        rows.lose_rows()
        add_numberings(names)
        first = _first_of(term, names)
        if first:
            _keep_first(rows, first, notes)
        # Deduplicating in QUALIFY leaves every key in place.
        rows.filters |= not (first and first.numbers and isinstance(condition, exp.Qualify))


def add_numberings(names: Names) -> None:
    """A row number and its partition are a key, until a join repeats rows."""
    for number in names.numberings:
        partition = (value for value in number.numbers or () if not value.constant)
        names.rows.keys += (((*dict.fromkeys(partition), number), NUMBERING),)
    names.numberings.clear()


def limited(rows: Rows, node: exp.Expr) -> Rows:
    """After the node's LIMIT, TOP, FETCH, OFFSET or sample."""
    if not any(map(node.args.get, LIMITS)):
        return rows
    rows = replace(rows, filters=True, ranks=True, select=None)
    rows.lose_rows()
    rows.depend_on(rows.reads)
    limit = node.args.get("limit")
    if isinstance(limit, exp.Limit) and limit.expression.is_int and limit.expression.name == "0":
        rows.conditions += (exp.false(),)
    return rows


def _keep_first(rows: Rows, number: Value, notes: Notes) -> None:
    numbered = (key for key, by in rows.keys if by == NUMBERING and key[-1] is number)
    rows.keys += tuple((key[:-1], "deduplication") for key in numbered)
    if window := number.definition:
        notes.windows[id(window)] = line_of(window)
        if number.numbers is not None:
            notes.picks.add(id(window))


def _first_of(term: exp.Expr, names: Names) -> Value | None:
    """The row number or rank that the term holds to 1, itself or through a column such as `is_latest`."""
    node = unwrapped(term)
    if isinstance(node, exp.Column):
        definition = names.find(node).definition
        return _first_of(definition, names) if definition else None
    if not isinstance(node, exp.EQ | exp.LT | exp.LTE | exp.GT | exp.GTE):
        return None
    for number, one, forms in ((node.left, node.right, _FIRST), (node.right, node.left, _FIRST_MIRRORED)):
        if one.is_int and (type(node), one.name) in forms:
            return _numbering(number, names)
    return None


def _numbering(node: exp.Expr, names: Names) -> Value | None:
    value = names.bindings.values.get(id(bare(node)))
    definition = value and value.definition
    if isinstance(definition, exp.Cast):
        return _numbering(definition, names)
    ranks = isinstance(definition, exp.Window) and isinstance(definition.this, functions.NUMBERINGS)
    return value if value and (ranks or value.numbers is not None) else None


def _is_true(term: exp.Expr) -> bool:
    if isinstance(term, exp.EQ):
        return isinstance(term.left, exp.Literal) and term.left == term.right
    return isinstance(term, exp.Boolean) and bool(term.this)
