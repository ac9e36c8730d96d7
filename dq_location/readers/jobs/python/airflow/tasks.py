"""The tasks that a DAG file makes, each with every argument that applies to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.python.airflow.words import DAG, GROUP, OTHERS_DEFAULTS
from dq_location.readers.jobs.python.decorators import function_of, is_airflow_task, layers_of
from dq_location.readers.jobs.python.keywords import as_arguments, unread_arguments
from dq_location.readers.jobs.python.values import (
    Class,
    Function,
    Term,
    Value,
    either,
    items,
    last_name,
    leaves,
    surely,
    text,
    truth,
)
from dq_location.readers.vocabulary import Vocabulary

COSMOS = ("DbtDag", "DbtTaskGroup")
_DAGS = frozenset({"DAG", "dag", "DbtDag"})
_GROUPS = ("TaskGroup", "task_group")


@dataclass(eq=False)
class Task:
    # What the DAG's code holds, the operator as it is written, and the defaults that it is handed.
    handle: Term
    written: Term
    defaults: Term
    dag: Term
    # Outermost first.
    groups: list[Term]
    upstream: list["Task"] = field(default_factory=list)
    downstream: list["Task"] = field(default_factory=list)
    # Something that could not be told comes before it, or after it.
    loose_start: bool = False
    loose_end: bool = False
    # With every argument that applies to it.
    operator: Term = field(init=False)

    def __post_init__(self) -> None:
        written = self.written
        passed = written.given("operator_args") if written.name in COSMOS else None
        given = _merged([self.defaults, written, as_arguments(passed, written.line_of("operator_args"))])
        keywords = given.keywords | written.attributes | self.handle.attributes
        self.operator = replace(written, keywords=keywords, lines=given.lines)

    @property
    def name(self) -> str:
        function = self.operator.given("python_callable")
        fallback = function.name if isinstance(function, Function) else self.operator.name
        return text(self.operator.given("task_id", "group_id", "dag_id", default=fallback))

    @property
    def teardown(self) -> Term | None:
        """The call or decorator that makes it one."""
        decorators = layers_of(self.handle.owner) if self.handle.owner else []
        marks = [*self.handle.called("as_teardown"), *(one for one in decorators if one.name == "teardown")]
        return next(iter(marks), self.operator if self.operator.given("is_teardown") is True else None)

    @property
    def counts(self) -> bool:
        """Whether its state can decide that of the run."""
        marks = [self.teardown, self.operator] if self.teardown else []
        return not marks or any(truth(mark.given("on_failure_fail_dagrun")) is True for mark in marks)

    @property
    def rule(self) -> str:
        if self.teardown:
            return "all_done_setup_success"
        return last_name(self.operator.given("trigger_rule", default="all_success"))

    def unread(self, words: Vocabulary) -> Iterator[Location]:
        """The arguments of its DAG, its groups and its defaults that are not understood."""
        if self.dag.name != "DbtDag":
            yield from unread_arguments(DAG, self.dag)
        yield from unread_arguments(GROUP, *self.groups)
        taken = _own_parameters(self.handle.kind)
        handed = {
            name: value
            for name, value in self.defaults.keywords.items()
            if name not in OTHERS_DEFAULTS and name not in taken
        }
        yield from unread_arguments(words, replace(self.defaults, keywords=handed))


def tasks_in(trace: Sequence[Term]) -> dict[Term, Task]:
    dags = [term for term in trace if term.name in _DAGS and not term.wrapped]
    tasks = {}
    for term in trace:
        if (operator := _operator(term)) is None:
            continue
        groups = _groups(operator.given("task_group", "parent_group"), term.within)
        stated = [one.given("dag") for one in (operator, *groups)]
        around = leaves([stated, *reversed(term.within), term, *dags[-1:]])
        if dag := next((one for one in around if isinstance(one, Term) and one.name in _DAGS), None):
            levels = [dag, *groups, operator]
            defaults = [
                as_arguments(one.given("default_args"), one.line_of("default_args")) for one in levels
            ]
            tasks[term] = Task(term, operator, _merged(defaults), dag, groups)
    return tasks


def _groups(stated: Value, within: Sequence[Term]) -> list[Term]:
    """A group that is given as an argument takes the place of the `with` blocks."""
    if not isinstance(stated, Term) or stated.name not in _GROUPS:
        stated = next((term for term in reversed(within) if term.name in _GROUPS), None)
        within = within[: within.index(stated)] if stated else ()
    else:
        within = stated.within
    return [*_groups(stated.given("parent_group"), within), stated] if stated else []


def _merged(levels: Sequence[Term]) -> Term:
    keywords = {name: value for level in levels for name, value in level.keywords.items()}
    lines = {name: level.line_of(name) for level in levels for name in level.keywords}
    return Term(keywords=keywords, lines=lines)


def _own_parameters(kind: Class | None) -> set[str]:
    """What the repository's own operator class takes, and the reader therefore follows."""
    initializers = (
        [one.members.get("__init__") for one in kind.ancestry() if isinstance(one, Class)] if kind else []
    )
    functions = [function_of(one) if isinstance(one, Term) else one for one in initializers]
    return {parameter.arg for one in functions if isinstance(one, Function) for parameter in one.parameters}


def _operator(term: Term) -> Term | None:
    owner = term.owner or Term()
    # A class that extends none of a library's is no operator, whatever its fields are called.
    own = term.kind and not any(isinstance(base, Term) for base in term.kind.ancestry())
    if term.arguments is None or term.wrapped or own:
        return None
    if owner.wrapped and term.name in ("", "expand") and is_airflow_task(owner):
        given = _mapped(term.keywords) if term.name == "expand" else term.keywords
        call = {"python_callable": function_of(owner), "op_args": term.arguments, "op_kwargs": given}
        decorators = [one for one in layers_of(owner) if one.package == "airflow"]
        kind = next((one for one in decorators if one.name not in ("setup", "teardown")), owner)
        stated = _merged(decorators[::-1])
        return replace(kind, keywords=stated.keywords | call, lines=stated.lines, wrapped=None)
    if term.name == "partial" and owner.name.endswith("Operator"):
        mapped = {key: value for call in term.called("expand") for key, value in call.keywords.items()}
        return replace(term, name=owner.name, keywords=term.keywords | _mapped(mapped))
    if "task_id" in term.keywords or term.name.endswith(("Operator", *COSMOS)):
        return term
    return None


def _mapped(keywords: dict[str, Value]) -> dict[str, Value]:
    """Each task of an `expand` is given one item of each list."""
    return {key: either(map(surely, items(values))) for key, values in keywords.items()}
