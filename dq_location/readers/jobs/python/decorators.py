"""Functions that a library has decorated."""

from dq_location.model.values import replace
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.values import Term, Value

_AIRFLOW_TASKS = frozenset({"task", "setup", "teardown"})


def is_airflow_task(decorated: Term) -> bool:
    return decorated.package == "airflow" and not _AIRFLOW_TASKS.isdisjoint(decorated.dotted.split("."))


def call_wrapped(
    reader: Interpreter, decorated: Term, arguments: list[Value], keywords: dict[str, Value]
) -> Value:
    outer = reader.contexts
    # Each call of a DAG or a task group makes a new one.
    made = replace(decorated, calls=[])
    reader.contexts = (*outer, made)
    try:
        value = reader.call(decorated.wrapped, arguments, keywords, {})
    finally:
        reader.contexts = outer
    return made if decorated.name == "task_group" and value is None else value


def layers_of(decorated: Term) -> list[Term]:
    layers = [decorated]
    while isinstance(layers[-1].wrapped, Term) and layers[-1].wrapped.wrapped:
        layers.append(layers[-1].wrapped)
    return layers


def function_of(decorated: Term) -> Value:
    return layers_of(decorated)[-1].wrapped
