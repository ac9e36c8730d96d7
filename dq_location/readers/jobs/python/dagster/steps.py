"""What the function of an asset, a check or an op runs, and what becomes of a failure in it."""

from functools import partial

from dq_location.model.job import Invocation
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.dbt.runs.orchestrated import Orchestrated
from dq_location.readers.jobs.python.dagster.cli import project_folder
from dq_location.readers.jobs.python.dagster.components import BUILDS, REMOTE, build
from dq_location.readers.jobs.python.dagster.subsets import Subsets
from dq_location.readers.jobs.python.dagster.words import STEP
from dq_location.readers.jobs.python.decorators import call_wrapped, function_of
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import unread_arguments
from dq_location.readers.jobs.python.reactions import Entry, invocations_of
from dq_location.readers.jobs.python.sources import TOOLS
from dq_location.readers.jobs.python.values import Function, Term, Value, last_name, leaves, traced, truth
from dq_location.readers.jobs.scope import Scope

STEPS = frozenset({"dbt_assets", "asset", "multi_asset", "asset_check", "multi_asset_check", "op"})


def invocations_of_step(step: Term, reader: Interpreter, scope: Scope) -> list[Invocation]:
    if REMOTE.search(step.dotted) and (step.wrapped or step.name != "dbt_cloud_assets"):
        return [scope.opaque(step.span, "it starts work that is defined outside the repository")]
    if step.name in BUILDS:
        return build(step, project_folder(step.given("project", "project_dir", at=0)), scope)
    function = function_of(step)
    if step.name not in STEPS or not isinstance(function, Function):
        return []
    if not reader.sources.reaches(function.closure.file, TOOLS):
        return []
    scope = scope.unsure_of(unread_arguments(STEP, step))
    specs = [leaf for leaf in leaves(step.given("check_specs", "specs")) if isinstance(leaf, Term)]
    blocking = step.name == "dbt_assets" or {truth(one.given("blocking")) for one in (step, *specs)} != {
        False
    }
    lenient = None
    if (specs or "check" in step.name) and not blocking:
        lenient = Location(step.span, "an asset check without `blocking=True` leaves the run green")
    consumer = step.span if step.name in ("op", "asset") and not specs else None
    unchecked = Entry(
        step.span, lambda _: reader, partial(_run, step=step), consumer=consumer, lenient=lenient
    )
    found = invocations_of(
        replace(unchecked, rejects=_failed_check, readings={}) if blocking else unchecked, scope
    )
    if step.name == "dbt_assets" and any(isinstance(call, Orchestrated) for call in found):
        # A test that is no check yields an observation, which fails nothing.
        return list(map(_with_unchecked, found, invocations_of(unchecked, scope)))
    return found


def _run(reader: Interpreter, step: Term) -> Value:
    returned = call_wrapped(reader, step, [], {})
    reader.drain(returned)
    return returned


def _with_unchecked(call: Invocation, unchecked: Invocation) -> Invocation:
    if not isinstance(call, Orchestrated) or call.tolerated or not unchecked.tolerated:
        return call
    note = "with `raise_on_error=False` only a test that is an asset check can fail the run"
    hidden = replace(unchecked.tolerated, note=note), unchecked.doubt
    subsets = call.division if isinstance(call.division, Subsets) else Subsets()
    return replace(call, division=replace(subsets, unchecked=hidden))


def _failed_check(returned: Value) -> bool | None:
    terms = [term for leaf in leaves(returned) if isinstance(leaf, Term) for term in leaf.lineage()]
    terms += [
        leaf for term in terms for leaf in leaves(term.given("check_results")) if isinstance(leaf, Term)
    ]
    checks = [
        term
        for term in terms
        if term.name == "AssetCheckResult" and last_name(term.given("severity")) != "warn"
    ]
    if any(truth(check.given("passed", default=True)) is False for check in checks):
        return True
    return None if traced([check.given("passed") for check in checks]) else False
