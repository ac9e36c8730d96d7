"""What SQLMesh's built-in audits assert. The tests hold each against SQLMesh itself."""

from collections.abc import Callable, Mapping

from msgspec import Struct
from sqlglot import exp

from dq_location.model import rule as rules
from dq_location.model.query import Query, relation
from dq_location.model.rule import Bounds, Rule
from dq_location.readers.named_tables import row_condition
from dq_location.readers.sqlmesh.syntax import Piece
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.rules import failing_rows, sliced
from dq_location.sql.text import identifier

_HEX = "[0-9a-fA-F]"
_UUID = f"^{_HEX}{{8}}-{_HEX}{{4}}-[1-5]{_HEX}{{3}}-[89abAB]{_HEX}{{3}}-{_HEX}{{12}}$"
_URL = r"^(http|https|ftp)://[^\s/$.?#].\S*$"
_EMAIL = r"^[A-Za-z0-9_.+-]+@[A-Za-z0-9-]+\.[A-Za-z0-9.-]+$"
_HTTP_METHODS = ("CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE")
STATISTICAL = frozenset({"z_score", "mean_in_range", "stddev_in_range", "kl_divergence", "chi_square"})


class Arguments(Struct, frozen=True):
    """An audit's arguments, with macros expanded. Anything missing or odd raises `Untranslatable`."""

    given: Mapping[str, Piece]
    dialect: str
    # The columns that were asked for, and the expressions that were given in place of one.
    named: list[str] = []
    computed: dict[str, str] = {}

    def members(self, key: str) -> list[exp.Expr]:
        return [parse(item.text, self.dialect) for item in self._required(key).items()]

    def sql(self, key: str) -> str:
        return row_condition(self._required(key).text, self.dialect)

    def optional(self, key: str) -> str | None:
        return self.sql(key) if key in self.given and self.given[key].word != "null" else None

    def each(self, key: str) -> list[str]:
        return [row_condition(item.text, self.dialect) for item in self._required(key).items()]

    def columns(self, key: str = "columns") -> tuple[str, ...]:
        names = []
        for member, sql in zip(self.members(key), self.each(key), strict=True):
            if isinstance(member, exp.Column):
                names.append(member.name.lower())
                self.named.append(names[-1])
            else:
                names.append(self.computed.setdefault(sql, f"dq_computed_{len(self.computed)}"))
        if not names:
            raise Untranslatable(f"its argument `{key}` is empty")
        return tuple(names)

    def column(self, key: str = "column") -> str:
        return self.columns(key)[0]

    def quoted(self, key: str = "column") -> str:
        return identifier(self.column(key))

    def bounds(self) -> Bounds:
        strict = "inclusive" in self.given and not self.given["inclusive"].is_true
        return Bounds(self.optional("min_v"), self.optional("max_v"), strict, strict)

    def _required(self, key: str) -> Piece:
        if key not in self.given:
            raise Untranslatable(f"it lacks the argument `{key}`")
        return self.given[key]


class Assertion(Struct, frozen=True):
    rules: tuple[Rule, ...] = ()
    # What is really checked, where that differs from the promise: a rule, or SQL with `{rows}` as its table.
    checked: Rule | str | None = None
    tolerated_share: float = 0.0

    def query(self, arguments: Arguments, dataset: str, where: str | None) -> Query:
        if isinstance(self.checked, str):
            text = self.checked.replace("{rows}", f"{sliced(where)} as checked")
        else:
            text = failing_rows(self.checked or self.rules, dataset, where=where).text
        if arguments.computed:
            extra = ", ".join(f"{sql} as {name}" for sql, name in arguments.computed.items())
            text = text.replace(relation(0), f"(select *, {extra} from {relation(0)})")
        return Query(text, "duckdb", (dataset,))


def _that(*asserted: Rule) -> Assertion:
    return Assertion(asserted)


def _values(a: Arguments, *, negated: bool) -> Assertion:
    members, column = a.members("is_in"), a.column()
    plain = [member for member in members if isinstance(member, exp.Literal | exp.Boolean | exp.Neg)]
    values = tuple(member.name if member.is_string else member.sql().lower() for member in plain)
    promise = rules.AcceptedValues(column, values, negated, any(member.is_string for member in plain))
    if len(plain) == len(members):
        return _that(promise)
    # One NULL in the list makes NOT IN pass everything.
    listed = rules.RowRule(
        f"{identifier(column)} {'not in' if negated else 'in'} ({', '.join(a.each('is_in'))})"
    )
    only_nulls = all(isinstance(member, exp.Null) for member in members if member not in plain)
    return Assertion((promise,) if only_nulls else (listed,), listed)


def _regexes(a: Arguments, *, negated: bool) -> Assertion:
    patterns = [member.name for member in a.members("patterns")]
    either = patterns[0] if len(patterns) == 1 else "|".join(f"(?:{pattern})" for pattern in patterns)
    return _that(rules.Pattern(a.column(), either, negated))


def _likes(a: Arguments, prefix: str) -> Assertion:
    column = a.quoted()
    return _that(rules.RowRule(f"{prefix}({' or '.join(f'{column} like {p}' for p in a.each('patterns'))})"))


def _proportion(a: Arguments) -> Assertion:
    try:
        share = float(a.sql("threshold"))
    except ValueError as error:
        raise Untranslatable("its threshold is not a number") from error
    enough = rules.Statistic(
        f"count({a.quoted()}) - count(*) * {a.sql('threshold')}", Bounds("0", None, True)
    )
    return Assertion((rules.NotNull(a.column()),), enough, max(round(1 - share, 12), 0.0))


def _at_least_one(a: Arguments) -> Assertion:
    # SQLMesh groups the rows, so an empty table has no count to find too low.
    return _that(rules.Statistic(f"case when count(*) > 0 then count({a.quoted()}) end", Bounds("1")))


def _sequential(a: Arguments) -> Assertion:
    column, step = a.quoted(), a.optional("interval") or "1"
    return Assertion(
        (), f"select * from {{rows}} qualify {column} <> lag({column}) over (order by {column}) + {step}"
    )


def _exclusive(a: Arguments) -> Assertion:
    if "partition_clause" in a.given:
        raise Untranslatable("`partition_clause` is not followed")
    low, high = a.quoted("lower_bound_column"), a.quoted("upper_bound_column")
    order = f"over (order by {low}, {high})"
    apart = f"coalesce({high} <= lead({low}) {order}, row_number() {order} = count(*) over ())"
    return Assertion((), f"select * from {{rows}} qualify ({low} <= {high} and {apart}) is not true")


def _z_score(a: Arguments) -> Assertion:
    column = a.quoted()
    score = f"({column} - avg({column}) over ()) / nullif(stddev({column}) over (), 0)"
    return Assertion((), f"select * from {{rows}} qualify abs({score}) > {a.sql('threshold')}")


def _range(a: Arguments) -> Assertion:
    bounds = a.bounds()
    if bounds.low is None and bounds.high is None:
        raise Untranslatable("it has neither bound, so SQLMesh fails it on every row")
    return _that(rules.Range(a.column(), bounds))


def _unproved(a: Arguments) -> Assertion:
    raise Untranslatable("this statistical audit has no equivalent SQL here")


BUILT_IN: Mapping[str, Callable[[Arguments], Assertion]] = {
    "not_null": lambda a: _that(*map(rules.NotNull, a.columns())),
    "unique_values": lambda a: _that(*(rules.Unique((c,), nulls_equal=True) for c in a.columns())),
    "unique_combination_of_columns": lambda a: _that(rules.Unique(a.columns(), nulls_equal=True)),
    "accepted_values": lambda a: _values(a, negated=False),
    "not_accepted_values": lambda a: _values(a, negated=True),
    "number_of_rows": lambda a: _that(rules.RowCount(Bounds(a.sql("threshold"), strict_low=True))),
    "forall": lambda a: _that(*map(rules.RowRule, a.each("criteria"))),
    "accepted_range": _range,
    "at_least_one": _at_least_one,
    "not_constant": lambda a: _that(rules.Statistic(f"count(distinct {a.quoted()})", Bounds("2"))),
    "not_empty_string": lambda a: _that(rules.Length(a.column(), Bounds("1"))),
    "not_null_proportion": _proportion,
    "sequential_values": _sequential,
    "mutually_exclusive_ranges": _exclusive,
    "valid_uuid": lambda a: _that(rules.Pattern(a.column(), _UUID)),
    "valid_url": lambda a: _that(rules.Pattern(a.column(), _URL)),
    "valid_email": lambda a: _that(rules.Pattern(a.column(), _EMAIL)),
    "valid_http_method": lambda a: _that(rules.AcceptedValues(a.column(), _HTTP_METHODS)),
    "match_regex_pattern_list": lambda a: _regexes(a, negated=False),
    "not_match_regex_pattern_list": lambda a: _regexes(a, negated=True),
    "match_like_pattern_list": lambda a: _likes(a, ""),
    "not_match_like_pattern_list": lambda a: _likes(a, "not "),
    "string_length_between": lambda a: _that(rules.Length(a.column(), a.bounds())),
    "string_length_equal": lambda a: _that(rules.Length(a.column(), Bounds(a.sql("v"), a.sql("v")))),
    "mean_in_range": lambda a: _that(rules.Statistic(f"avg({a.quoted()})", a.bounds())),
    "stddev_in_range": lambda a: _that(rules.Statistic(f"stddev({a.quoted()})", a.bounds())),
    "z_score": _z_score,
    "kl_divergence": _unproved,
    "chi_square": _unproved,
}
