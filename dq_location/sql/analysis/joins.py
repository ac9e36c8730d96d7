"""What a join does to the rows before it."""

from collections import defaultdict

from msgspec import Struct
from sqlglot import exp

from dq_location.model.shape import Join
from dq_location.model.values import replace
from dq_location.sql.analysis.filters import require, terms_of, weigh
from dq_location.sql.analysis.names import Names
from dq_location.sql.analysis.notes import Notes, line_of
from dq_location.sql.analysis.rows import NONE, Copier, Rows, Value
from dq_location.sql.terms import bare, unwrapped

_CLAUSES = frozenset({"this", "on", "using", "side", "kind", "method", "hint", "global_", "directed"})
_KINDS = {
    "": ("", "INNER", "CROSS", "SEMI", "ANTI"),
    "LEFT": ("", "OUTER", "SEMI", "ANTI"),
    "RIGHT": ("", "OUTER"),
    "FULL": ("", "OUTER"),
}
# An earlier source's value, and the joined source's.
Pairs = list[tuple[Value, Value]]


class Partner(Struct, frozen=True):
    """A joined source, and what holds of the rows that found a match in it."""

    original: Rows
    copy: Rows
    terms: list[exp.Expr]
    pairs: Pairs

    def is_never_missing(self, rows: Rows) -> bool:
        tables = {star.table for star in self.copy.stars}
        return any(it.table in tables or it in self.copy.columns.values() for it in rows.never_null)

    def match_every_row(self, names: Names) -> None:
        rows = names.rows
        rows.needs |= self.original.needs
        rows.requires += ((self.original,),)
        rows.never_null = rows.never_null.union(self.copy.never_null, *self.pairs)
        for term in self.terms:
            require(term, names)


def is_known(join: exp.Join) -> bool:
    # Which columns a NATURAL join merges cannot be seen.
    method = not join.method or (join.method == "NATURAL" and join.side in ("", "LEFT"))
    plain = join.kind in _KINDS.get(join.side, ())
    return method and plain and all(name in _CLAUSES for name, given in join.args.items() if given)


def apply_join(join: exp.Join, original: Rows, names: Names, notes: Notes) -> Partner:
    rows, side = names.rows, join.side
    tests_only = join.kind in ("SEMI", "ANTI")
    inner = not side and not tests_only
    if side in ("RIGHT", "FULL"):
        _make_optional(names)
    joined = Copier(optional=side in ("LEFT", "FULL")).rows(original)
    alias = join.this.alias_or_name.lower() or f"#{len(names.sources)}"
    earlier = list(names.sources.values())
    shared = {it.name.lower(): names.input(it.name.lower()) for it in join.args.get("using") or ()}
    names.sources[alias] = joined
    terms = terms_of(join.args.get("on"))
    pairs = [(ours, names.among([joined], name)) for name, ours in shared.items()]
    pairs += _equated(terms, alias, names)
    rows.repeats |= NONE if tests_only else joined.repeats
    rows.absorb(joined)
    rows.depend_on(NONE.union(*(value.counts for pair in pairs for value in pair)))
    if join.method:
        rows.depend_on(
            NONE.union(*(it.counts for rows in (*earlier, joined) for it in rows.columns.values()))
        )
    for term in terms:
        weigh(term, names)
    _note(join, joined, pairs[: len(shared)], terms, names, notes)
    partner = Partner(original, joined, terms, pairs)
    if inner or join.kind == "SEMI":
        partner.match_every_row(names)
    if tests_only:
        del names.sources[alias]
        rows.filters = True
        rows.lose_rows()
        return partner
    for (name, ours), (_, theirs) in zip(shared.items(), pairs, strict=False):
        either = Value(name, counts=ours.counts | theirs.counts, ranked=ours.ranked or theirs.ranked)
        names.shared[name] = {"RIGHT": theirs, "FULL": either}.get(side, ours)
    matched = {theirs for _, theirs in pairs}
    if side in ("RIGHT", "FULL") or not any(matched.issuperset(key) for key, _ in joined.keys):
        rows.multiply()
    if inner:
        names.bindings.matches += [(source, joined, pairs) for source in earlier]
        _match(rows, joined, every_pair=not (terms or shared or join.method))
    elif side != "LEFT":
        _keep_joined(rows, partner, both=side == "FULL")
    return partner


def _match(rows: Rows, joined: Rows, *, every_pair: bool) -> None:
    """An inner join keeps a row only if it pairs it with each of the other side's, and there is one."""
    ours, theirs = every_pair and joined.never_empty, every_pair and rows.never_empty
    rows.keeps = (rows.keeps if ours else NONE) | (joined.keeps if theirs else NONE)
    rows.never_empty = ours and theirs
    rows.filters |= not ours


def _keep_joined(rows: Rows, partner: Partner, *, both: bool) -> None:
    joined = partner.copy
    rows.drivers = tuple(dict.fromkeys(rows.drivers + joined.drivers))
    rows.never_null = joined.never_null
    if both:
        rows.keeps |= joined.keeps
        rows.needs &= joined.needs
    else:
        rows.keeps, rows.needs, rows.never_empty = joined.keeps, joined.needs, joined.never_empty
        rows.requires, rows.filters = ((partner.original,),), True


def _make_optional(names: Names) -> None:
    copier = Copier(optional=True)
    names.sources = {alias: replace(copier.rows(rows), select=None) for alias, rows in names.sources.items()}
    names.shared = {name: copier.value(value) for name, value in names.shared.items()}
    names.rows.conditions, names.rows.requires = (), ()


def _equated(terms: list[exp.Expr], alias: str, names: Names) -> Pairs:
    """The joined source's columns that are each held to one value for an earlier row."""
    pairs = []
    for term in (term for term in terms if isinstance(term, exp.EQ)):
        left, right = unwrapped(term.left), unwrapped(term.right)
        for ours, theirs in ((left, right), (right, left)):
            if isinstance(theirs, exp.Column) and names.owner(theirs) == alias:
                owners = {names.owner(column) for column in ours.find_all(exp.Column)}
                if owners.isdisjoint((alias, None)) and not isinstance(ours, exp.Any | exp.All):
                    found = names.find(ours) if isinstance(ours, exp.Column) else Value()
                    pairs.append((found, names.find(theirs)))
    return pairs


def _note(
    join: exp.Join, joined: Rows, using: Pairs, terms: list[exp.Expr], names: Names, notes: Notes
) -> None:
    """The parents' columns that the author matches up, through casts too."""
    alias, pairs = next(reversed(names.sources)), list(using)
    for term in (term for term in terms if isinstance(term, exp.EQ)):
        sides = [side for side in (bare(term.left), bare(term.right)) if isinstance(side, exp.Column)]
        sides.sort(key=lambda side: names.owner(side) == alias)
        if [names.owner(side) == alias for side in sides] == [False, True]:
            pairs.append((names.find(sides[0]), names.find(sides[1])))
    whole = bool(joined.repeats) and not joined.filters and not joined.multiplies
    lookup = whole and len(terms) <= len(pairs) == 1
    inner = not join.side and join.kind != "ANTI" and not joined.filters
    between: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for ours, theirs in pairs:
        if len(ours.origins) == len(theirs.origins) == 1:
            (left, left_column), (right, right_column) = ours.origins[0], theirs.origins[0]
            between[left, right].append((left_column, right_column))
    for (left, right), columns in between.items():
        left_columns, right_columns = zip(*columns, strict=True)
        notes.joins.append(Join(left, left_columns, right, right_columns, inner, line_of(join), lookup))
