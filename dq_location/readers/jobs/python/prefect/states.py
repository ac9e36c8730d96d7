"""Prefect's futures and states, which hold a failure until something asks for the result.

A flow fails if it raises, or if it returns a failed state or future. A task that has failed is not enough.
"""

from collections.abc import Callable
from functools import partial

from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.python.decorators import call_wrapped
from dq_location.readers.jobs.python.flow import Jump
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.operators import Status
from dq_location.readers.jobs.python.statements import REPORTING
from dq_location.readers.jobs.python.values import (
    ITEMS,
    Term,
    Value,
    each,
    items,
    leaves,
    options,
    surely,
    truth,
)

_STATE = "State"
_VALUE, _ERROR = "state value", "state error"
_OWN_KEYWORDS = ("return_state", "wait_for")


def state_of(value: Value = None, error: Value = None) -> Term:
    """It stands for a future too."""
    if isinstance(value, Term) and _is_state(value):
        return value
    name = "Failed" if error else "Completed"
    state = Term(_STATE, Term("prefect"), attributes={_VALUE: value, _ERROR: error, "name": name})
    state.attributes |= {"state": state, "type": Status(name.lower())}
    return state


def has_failed(returned: Value) -> bool | None:
    """Whether a flow that returns this ends as failed."""
    answers = {
        any(map(_error_of, map(surely, option) if isinstance(option, list | tuple) else [option]))
        for option in options(returned)
    }
    return answers.pop() if len(answers) == 1 else None


def run_task(reader: Interpreter, call: Term, work: Callable[[], Value]) -> Value:
    """What the caller of a task or flow gets, by the way in which it was called."""
    held = call.name in ("submit", "map") or truth(call.given("return_state")) is not False
    if any(map(_error_of, leaves([call.arguments, call.keywords]))):
        # It is never started.
        return state_of(error=Term("UnfinishedRun")) if held else None
    if not held:
        return work()
    since = len(reader.exits)
    ends = [replace(end, value=each(end.value, state_of)) for end in reader.attempt(work)]
    raised = reader.take(since, Jump.RAISE)
    where = Location(call.span, "the failure stays in this future or state, and nothing raises or returns it")
    reader.caught += [(path, where) for path in raised if path.committed]
    return reader.merge(ends + [replace(path, value=state_of(error=path.value)) for path in raised])


def prefect_reply(reader: Interpreter, call: Term) -> Value:
    """`NotImplemented` for a call that has nothing to do with Prefect's tasks and states."""
    owner = call.owner or Term()
    if _is_state(owner):
        return _method(reader, owner, call)
    if owner.wrapped and call.name in ("", "submit", "map") and owner.package == "prefect":
        return _map(reader, call, owner) if call.name == "map" else _run(reader, call, owner)
    if call.package == "prefect" and call.name in ("Failed", "Crashed"):
        return state_of(error=Term("FailedRun"))
    if call.package == "prefect" and call.name in ("wait", "as_completed"):
        done = items(call.given("futures", at=0))
        return (
            Term(attributes={"done": done, "not_done": [], ITEMS: [done, []]})
            if call.name == "wait"
            else done
        )
    handed = reader.committed and any(map(_error_of, leaves([call.arguments, call.keywords])))
    if handed and not REPORTING.search(call.dotted) and not call.package.startswith("prefect_"):
        reader.escapes.append(call.span)
    return NotImplemented


def prefect_attribute(reader: Interpreter, attribute: Term) -> None:
    """A program that takes a failed state for dbt's result stops here."""
    if _error_of(attribute.owner) and attribute.name in ("success", "exception"):
        reader.throw("AttributeError")


def _run(reader: Interpreter, call: Term, task: Term) -> Value:
    arguments = list(map(_resolved, call.arguments or ()))
    keywords = {name: _resolved(value) for name, value in call.keywords.items() if name not in _OWN_KEYWORDS}

    def work() -> Value:
        value = call_wrapped(reader, task, arguments, keywords)
        # A flow raises the failed state that it returns, where a task hands it on.
        return each(value, partial(_result, reader)) if task.name == "flow" else value

    return run_task(reader, call, work)


def _map(reader: Interpreter, call: Term, task: Term) -> Term:
    mapped = [value for name, value in call.keywords.items() if name not in _OWN_KEYWORDS]
    lengths = [len(value) for value in (*(call.arguments or ()), *mapped) if isinstance(value, list | tuple)]
    futures = []
    for index in range(min(lengths, default=1)):
        arguments = [_item(value, index) for value in call.arguments or ()]
        keywords = {
            name: value if name in _OWN_KEYWORDS else _item(value, index)
            for name, value in call.keywords.items()
        }
        futures.append(_run(reader, replace(call, arguments=arguments, keywords=keywords), task))
    error = next(filter(None, map(_error_of, leaves(futures))), None)
    together = state_of(list(map(_resolved, futures)), error)
    together.attributes[ITEMS] = futures
    return together


def _item(value: Value, index: int) -> Value:
    if isinstance(value, list | tuple):
        return surely(value[index])
    return value.given(at=0) if isinstance(value, Term) and value.name == "unmapped" else value


def _method(reader: Interpreter, state: Term, call: Term) -> Value:
    failed = bool(_error_of(state))
    if call.name in ("result", "aresult", "wait_for_completion"):
        raising = call.given("raise_on_failure", default=True)
        return reader.decide(raising, partial(_result, reader, state), Term)
    answers = {"is_failed": failed, "is_completed": not failed, "is_final": True, "get_state": state}
    return answers.get(call.name, False if call.name.startswith("is_") else Term())


def _result(reader: Interpreter, value: Value) -> Value:
    if error := _error_of(value):
        reader.leave(Jump.RAISE, error)
    return _resolved(value)


def _resolved(value: Value) -> Value:
    return each(value, lambda one: one.attributes[_VALUE] if _is_state(one) else one)


def _is_state(value: Value) -> bool:
    return isinstance(value, Term) and _ERROR in value.attributes


def _error_of(value: Value) -> Value:
    return value.attributes[_ERROR] if _is_state(value) else None
