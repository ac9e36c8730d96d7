"""A mandatory foreign key can be NULL or orphaned, or a new member of an enum falls into ELSE."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from dq_location.facts.controls import Catch, could_catch
from dq_location.facts.flow import echoes
from dq_location.facts.index import Facts
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.finding import COUNT, Candidate, Status, Subject
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.remedy import AddTest
from dq_location.model.rule import AcceptedValues, Reference
from dq_location.model.shape import Branching, Origin
from dq_location.model.span import Location
from dq_location.scans.groups import Groups
from dq_location.scans.rule import Suspect, at_most, entry_of, listed, sql_line

# How many columns upstream of a CASE are looked at.
MAX_FOREBEARS = 30

_FREE_TEXT = re.compile(
    r"(?:^|_)(?:message|notes?|comments?|description|text|url|path|body|title|subject|value|email)$|^id$"
)
# Such as a procedure code or an account number, of which a CASE only ever names a few.
_CATALOGUE_CODE = re.compile(r"\d\d")
_TRUTH_VALUES = frozenset({"0", "1", "true", "false", "t", "f", "yes", "no", "y", "n", ""})
# These stand for a missing value, which is what an ELSE is for.
_NO_VALUE = frozenset({"", "none", "null", "unknown", "n/a"})
# An ELSE that gives one of these has no member in mind.
_CATCH_ALL = re.compile(r"-?[01](?:\.0*)?|true|false|.*\b(?:other|un\w+|none|null|n/a|default|invalid)\b.*|")
_PICKS = "the SQL may pick out a few values of {} and not list them all"


@dataclass(frozen=True, slots=True)
class _Enum:
    """Every CASE of one model on one column."""

    model: Dataset
    origin: Origin
    cases: tuple[Branching, ...]

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(value for case in self.cases for value in case.values))

    @property
    def members(self) -> set[str]:
        return set(map(_member, self.values))

    @property
    def mapping(self) -> Branching | None:
        """The fullest CASE that gives members different results, as a yes-or-no flag does not."""
        return max((c for c in self.cases if c.branches > 1), key=lambda c: len(c.values), default=None)


def untested_enum(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A CASE lists the members of a column whose values nothing tests.

    When the source gains a member, it falls into ELSE and is priced, labelled or totalled as something else.
    A CASE that seems to pick out a few values on purpose is only flagged.

    ```sql
    case plan when 'basic' then 10 when 'pro' then 50 else 0 end
    ```

    Fix: test the column's accepted values, so that a new member stops the run.
    """
    problem = f"a new value in any of {COUNT} columns falls through a CASE"
    return facts.once(Groups).habits(_untested_enums(facts, suspect), problem)


def _untested_enums(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    enums = list(_enums(facts))
    named: dict[Origin, set[str]] = defaultdict(set)
    # One list for each column, or two models' patches would reject each other's values.
    spelled: dict[Origin, dict[str, None]] = defaultdict(dict)
    for enum in enums:
        named[_root(enum, facts)] |= enum.members
        spelled[_root(enum, facts)] |= dict.fromkeys(enum.values)
    for enum in enums:
        model, (parent, column) = enum.model, enum.origin
        # Several one-value CASEs are a pivot, which loses a new member just as a mapping does.
        pivot = len({frozenset(case.values) for case in enum.cases}) > 1
        if len(enum.values) < 2 or not (enum.mapping or pivot) or parent not in facts.datasets:
            continue
        case, name = enum.mapping or enum.cases[0], f"{facts.name(parent)}.{column}"
        candidate = replace(
            suspect(
                Subject(model.id, column),
                model.id,
                f"A new value of {name} falls through the CASE in {model.name} and no test fails",
                sql_line(model, case.line, f"knows only {listed(enum.values)}"),
                entry_of(facts.datasets[parent], f"the values of {column} are not tested"),
            ),
            headline=f"A new value in any of {COUNT} columns falls through a CASE in {model.name}",
            violation=Fault(FaultKind.NEW_MEMBER, model.id, (column,), parent),
            advice="Test the accepted values of the column that the CASE reads.",
            remedies=(AddTest(parent, AcceptedValues(column, tuple(spelled[_root(enum, facts)]))),),
        )
        if reason := _why_harmless(enum, case, facts):
            yield at_most(Status.REFUTED, candidate, reason)
        elif _FREE_TEXT.search(column) or enum.members <= _TRUTH_VALUES:
            yield at_most(Status.HARDENING, candidate, f"{column} looks like free text, an id or a flag")
        elif not enum.mapping or _are_catalogue_codes(enum.values):
            status = Status.FLAGGED if facts.use(model.id).final else Status.HARDENING
            yield at_most(status, candidate, _PICKS.format(column))
        elif _picks_a_few(enum, case, named[_root(enum, facts)]):
            yield at_most(Status.FLAGGED, candidate, _PICKS.format(column))
        elif doubt := _may_be_limited_upstream(enum, facts) or _may_be_caught_later(model, case, facts):
            yield at_most(Status.FLAGGED, candidate, doubt)
        else:
            yield candidate


def enum_differs_from_case(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A column's accepted values include members that a CASE on it does not know.

    The test was updated and the model was not, so the member passes and falls into ELSE.

    ```sql
    case plan when 'basic' then 10 when 'pro' then 50 else 0 end  -- accepted: basic, pro, team
    ```

    Fix: give each accepted member a branch.
    """
    for enum in _enums(facts):
        case, guard = enum.mapping, _guard(enum, facts)
        if case is None or case.keeps_unknown or guard is None:
            continue
        accepted = [
            value for rule in guard.rules if isinstance(rule, AcceptedValues) for value in rule.values
        ]
        reaching = _limit(enum, facts) or accepted
        missing = [v for v in accepted if v in reaching and _member(v) not in enum.members | _NO_VALUE]
        if not missing:
            continue
        model, column = enum.model, enum.origin[1]
        candidate = replace(
            suspect(
                Subject(model.id, column),
                f"{model.id} {column}",
                f"The CASE on {column} in {model.name} has no branch for {listed(missing)}",
                sql_line(model, case.line, f"knows only {listed(case.values)}"),
                Location(guard.span, f"also accepts {listed(missing)}"),
            ),
            advice=f"Give {listed(missing)} a branch, or stop accepting it.",
            violation=Fault(FaultKind.NEW_MEMBER, model.id, (column,), enum.origin[0], value=missing[0]),
        )
        fallback = (case.fallback or "").lower()
        if fallback and len(missing) == 1 and _stands_for(fallback, missing[0].lower()):
            yield at_most(Status.REFUTED, candidate, f"its ELSE is the branch for {missing[0]}")
        elif _forgets(case, missing):
            yield candidate
        else:
            yield at_most(Status.FLAGGED, candidate, f"its ELSE may be meant for {listed(missing)}")


def _enums(facts: Facts) -> Iterator[_Enum]:
    for model in facts.own(DatasetKind.MODEL):
        cases = defaultdict(list)
        for case in facts.shape(model.id).branchings:
            # Otherwise the name is an alias within the same SELECT, or a field of a nested value.
            if facts.shape(case.origin[0]).may_have(case.origin[1]):
                cases[case.origin].append(case)
        yield from (_Enum(model, origin, tuple(found)) for origin, found in cases.items())


def _member(value: str) -> str:
    """
    >>> [_member(value) for value in ("Paid", "1.00", "9.90", "10")]
    ['paid', '1', '9.9', '10']
    """
    return value.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", value) else value.lower()


def _root(enum: _Enum, facts: Facts) -> Origin:
    *_, root = facts.lineage(enum.origin)
    return root


def _why_harmless(enum: _Enum, case: Branching, facts: Facts) -> str:
    column = enum.origin[1]
    if guard := _guard(enum, facts) or _guard_downstream(enum, facts):
        return f"{facts.cited(guard)} limits the values"
    if any(name in facts.shape(owner).closed for owner, name in facts.lineage(enum.origin)):
        return f"the SQL behind {facts.name(enum.origin[0])}.{column} can only give fixed values"
    if _limit(enum, facts):
        return f"a filter lets only listed values of {column} reach it"
    return "its ELSE hands on a new value unchanged" if case.keeps_unknown else ""


def _are_catalogue_codes(values: tuple[str, ...]) -> bool:
    return 2 * sum(bool(_CATALOGUE_CODE.search(value)) for value in values) > len(values)


def _picks_a_few(enum: _Enum, case: Branching, named_anywhere: set[str]) -> bool:
    """Whether the CASE seems to leave existing members to its ELSE on purpose."""
    overrides = case.gives_constants and case.computes_otherwise
    has_else = case.fallback is not None or case.computes_otherwise
    # An ELSE may stand for one member.
    left_out = len(named_anywhere - enum.members - _NO_VALUE) > (1 if has_else else 0)
    # The model's other CASEs then know most of the members, and only one each.
    aside = 2 * len(case.values) < len(enum.values)
    return overrides or left_out or aside or (len(enum.members) < 3 and not has_else)


def _forgets(case: Branching, missing: list[str]) -> bool:
    """Whether members that have no branch get a result that cannot have been meant for them."""
    if case.fallback is None:
        return case.gives_constants and not case.computes_otherwise
    fallback = case.fallback.lower()
    # "Other" is a fair name for several members together.
    return bool(_CATCH_ALL.fullmatch(fallback)) and (len(missing) == 1 or "other" not in fallback)


def _may_be_limited_upstream(enum: _Enum, facts: Facts) -> str:
    """Looks past the unions and expressions at which a column stops being a plain copy."""
    # The list grows as it is read.
    places = [_root(enum, facts)]
    for dataset, column in islice(places, MAX_FOREBEARS):
        shape, model = facts.shape(dataset), facts.datasets.get(dataset)
        if test := _test_of_members([(dataset, column)], facts):
            return f"{facts.cited(test)} may limit the values"
        if model and model.query and (shape.unreadable or column in (*shape.computed, *shape.closed)):
            return f"{model.name} computes {column}, and may only give the values that the CASE knows"
        parents = model.parents if model else ()
        earlier = shape.origins(column) or [(p, column) for p in parents if column in facts.columns(p)]
        places += [place for place in earlier if place not in places]
    return ""


def _may_be_caught_later(model: Dataset, case: Branching, facts: Facts) -> str:
    """The experiment runs the model's own tests. Those further down may reject what the ELSE gives."""
    if case.result not in facts.shape(model.id).columns:
        return ""
    kind = FaultKind.UNKNOWN_VALUE if case.fallback else FaultKind.NULL
    for echo in echoes(Fault(kind, model.id, (case.result,)), facts, partly=True):
        for test in facts.strict(echo.dataset):
            expected = any(isinstance(r, AcceptedValues) and case.fallback in r.values for r in test.rules)
            if could_catch(test, echo, facts) is Catch.YES and not expected:
                return f"{facts.cited(test)} may catch what its ELSE gives"
    return ""


def _limit(enum: _Enum, facts: Facts) -> tuple[str, ...]:
    """The values that a WHERE lets through on the column's way to the CASE; empty where none does."""
    readers = pairwise([(enum.model.id, ""), *facts.lineage(enum.origin)])
    return next(filter(None, (facts.shape(model).limited.get(read) for (model, _), read in readers)), ())


def _guard(enum: _Enum, facts: Facts) -> DataTest | None:
    """The nearest test of the column's members: on the model's own copy, or anywhere upstream."""
    copy = facts.shape(enum.model.id).name_of(enum.origin)
    return _test_of_members((*([(enum.model.id, copy)] if copy else ()), *facts.lineage(enum.origin)), facts)


def _guard_downstream(enum: _Enum, facts: Facts) -> DataTest | None:
    """A test on any other model that carries every row of the column."""
    parent, column = enum.origin
    copies = echoes(Fault(FaultKind.UNKNOWN_VALUE, parent, (column,)), facts)
    return _test_of_members(((copy.dataset, copy.columns[0]) for copy in copies), facts)


def _test_of_members(columns: Iterable[Origin], facts: Facts) -> DataTest | None:
    for dataset, column in columns:
        for test in facts.strict(dataset):
            for rule in test.rules if test.dataset == dataset else ():
                if isinstance(rule, AcceptedValues) and rule.column == column and not rule.negated:
                    return test
                if isinstance(rule, Reference) and rule.columns == (column,):
                    return test
    return None


def _stands_for(fallback: str, member: str) -> bool:
    """
    >>> _stands_for("female", "f"), _stands_for("other", "refunded")
    (True, False)
    """
    return fallback.startswith(member) or member.startswith(fallback) or member in fallback.split()
