"""A mandatory foreign key can be NULL or orphaned, or a new member of an enum falls into ELSE."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec import Struct

from dq_location.facts import hints
from dq_location.facts.index import Facts
from dq_location.model.claim import COUNT, Claim
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.finding import Subject
from dq_location.model.ground import Ground, Point, declared, derived, hint
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.remedy import AddTest
from dq_location.model.rule import AcceptedValues, Reference
from dq_location.model.shape import Branching, Origin
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.scans.groups import Groups
from dq_location.scans.rule import Propose, entry_of, listed, sql_line


class _Enum(Struct, frozen=True):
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


def untested_enum(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A CASE lists the members of a column whose values nothing tests.

    When the source gains a member, it falls into ELSE and is priced, labelled or totalled as something else.
    A CASE that seems to pick out a few values on purpose is only flagged.

    ```sql
    case plan when 'basic' then 10 when 'pro' then 50 else 0 end
    ```

    Fix: test the column's accepted values, so that a new member stops the run.
    """
    problem = f"a new value in any of {COUNT} columns falls through a CASE"
    return facts.once(Groups).by_area(_untested_enums(facts, propose), problem)


def _untested_enums(facts: Facts, propose: Propose) -> Iterator[Claim]:
    enums = list(_enums(facts))
    named: dict[Origin, set[str]] = defaultdict(set)
    # One list for each column, or two models' patches would reject each other's values.
    spelled: dict[Origin, dict[str, None]] = defaultdict(dict)
    for shape in facts.evidence.shapes.values():
        for origin, values in shape.limited.items():
            *_, root = facts.lineage(origin)
            named[root] |= set(map(_member, values))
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
        root = _root(enum, facts)
        # A list that lacks a value which the project itself computes or names would break its build.
        whole = root[0] not in facts.evidence.shapes and named[root] <= {*map(_member, spelled[root])}
        accepted = AcceptedValues(column, tuple(spelled[root]), quoted=case.quoted)
        yield propose(
            Subject(model.id, column),
            model.id,
            f"A new value of {name} falls through the CASE in {model.name} and no test fails",
            sql_line(model, case.line, f"knows only {listed(enum.values)}"),
            entry_of(facts.datasets[parent], f"the values of {column} are not tested"),
            headline=f"A new value in any of {COUNT} columns falls through a CASE in {model.name}",
            violation=Fault(FaultKind.NEW_MEMBER, model.id, (column,), parent),
            advice="Test the accepted values of the column that the CASE reads.",
            remedies=(AddTest(parent, accepted),) if whole else (),
            grounds=[*_limits(enum, case, facts), *_doubts(enum, case, named[root], facts)],
        )


def enum_differs_from_case(facts: Facts, propose: Propose) -> Iterator[Claim]:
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
        reaching, mapped = set(_limit(enum, facts) or accepted), enum.members | hints.NO_VALUE
        missing = [v for v in accepted if v in reaching and _member(v) not in mapped]
        if not missing:
            continue
        model, column = enum.model, enum.origin[1]
        fallback, meant = (case.fallback or "").lower(), f"its ELSE may be meant for {listed(missing)}"
        stands_for_it = fallback and len(missing) == 1 and _stands_for(fallback, missing[0].lower())
        points = (
            [Point.GUESS, Point.HARMLESS]
            if stands_for_it
            else []
            if _forgets(case, missing)
            else [Point.GUESS]
        )
        yield propose(
            Subject(model.id, column),
            f"{model.id} {column}",
            f"The CASE on {column} in {model.name} has no branch for {listed(missing)}",
            sql_line(model, case.line, f"knows only {listed(case.values)}"),
            Location(guard.span, f"also accepts {listed(missing)}"),
            advice=f"Give {listed(missing)} a branch, or stop accepting it.",
            violation=Fault(FaultKind.NEW_MEMBER, model.id, (column,), enum.origin[0], value=missing[0]),
            misled=True,
            grounds=(hint(point, meant) for point in points),
        )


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


def _limits(enum: _Enum, case: Branching, facts: Facts) -> Iterator[Ground]:
    column = enum.origin[1]
    if guard := _guard(enum, facts):
        yield declared(
            Point.CONTROLLED, f"{facts.cited(guard)} limits the values", Location(guard.span, "the control")
        )
    if any(name in facts.shape(owner).closed for owner, name in facts.lineage(enum.origin)):
        yield derived(
            Point.NO_DEFECT,
            f"the SQL behind {facts.name(enum.origin[0])}.{column} can only give fixed values",
        )
    if _limit(enum, facts):
        yield derived(Point.NO_DEFECT, f"a filter lets only listed values of {column} reach it")
    if case.keeps_unknown:
        yield derived(Point.NO_DEFECT, "its ELSE hands on a new value unchanged")


def _doubts(enum: _Enum, case: Branching, known: set[str], facts: Facts) -> Iterator[Ground]:
    """Why the CASE may leave members to its ELSE on purpose. `known` are those that any SQL names."""
    column = enum.origin[1]
    picks = hint(Point.GUESS, f"the SQL may pick out a few values of {column} and not list them all")
    if unmapped := sorted(known - enum.members - hints.NO_VALUE):
        yield derived(Point.GUESS, f"the CASE already leaves out {listed(unmapped)}, which other SQL names")
    if hints.FREE_TEXT.search(column) or enum.members <= hints.TRUTH_VALUES:
        yield from (picks, hint(Point.HARMLESS, f"{column} looks like free text, an id or a flag"))
    if not enum.mapping or 2 * sum(bool(hints.CATALOGUE_CODE.search(it)) for it in enum.values) > len(
        enum.values
    ):
        yield picks
        yield from () if facts.use(enum.model.id).final else [replace(picks, point=Point.HARMLESS)]
    overrides = case.gives_constants and case.computes_otherwise
    has_else = case.fallback is not None or case.computes_otherwise
    # The model's other CASEs then know most of the members, and only one each.
    aside = 2 * len(case.values) < len(enum.values)
    if overrides or aside or (len(enum.members) < 3 and not has_else):
        yield picks
    owner, name = _root(enum, facts)
    if owner in facts.evidence.shapes:
        yield derived(
            Point.UNSETTLED,
            f"{facts.name(owner)} computes {name}, and may only give the values that the CASE knows",
        )


def _forgets(case: Branching, missing: list[str]) -> bool:
    """Whether members that have no branch get a result that cannot have been meant for them."""
    if case.fallback is None:
        return case.gives_constants and not case.computes_otherwise
    fallback = case.fallback.lower()
    # "Other" is a fair name for several members together.
    return bool(hints.CATCH_ALL.fullmatch(fallback)) and (len(missing) == 1 or "other" not in fallback)


def _limit(enum: _Enum, facts: Facts) -> tuple[str, ...]:
    """The values that a WHERE lets through on the column's way to the CASE; empty where none does."""
    readers = pairwise([(enum.model.id, ""), *facts.lineage(enum.origin)])
    return next(filter(None, (facts.shape(model).limited.get(read) for (model, _), read in readers)), ())


def _guard(enum: _Enum, facts: Facts) -> DataTest | None:
    """The nearest test of the column's members: on the model's own copy, or anywhere upstream."""
    copy = facts.shape(enum.model.id).name_of(enum.origin)
    return _test_of_members((*([(enum.model.id, copy)] if copy else ()), *facts.lineage(enum.origin)), facts)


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
