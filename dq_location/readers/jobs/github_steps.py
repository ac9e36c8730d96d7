"""The steps of a GitHub Actions job: scripts, composite actions, and the published actions that run tests."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from dq_location.model.job import UNKNOWN, Invocation
from dq_location.model.values import replace
from dq_location.readers.jobs.conditions import Decision, decide
from dq_location.readers.jobs.expressions import WHOLE_EXPRESSION, evaluate, interpolated, member, truth
from dq_location.readers.jobs.github_actions import published_action
from dq_location.readers.jobs.github_reactions import (
    is_announced,
    is_rethrown,
    is_tested_otherwise,
    may_fail,
    with_later_exits,
)
from dq_location.readers.jobs.overlay import overlaid
from dq_location.readers.jobs.record import RESULT
from dq_location.readers.jobs.scope import MAX_DEPTH, ROOT, Scope, Shell, shell_flags, unread_shell_options
from dq_location.readers.jobs.steps import ERREXIT, PIPEFAIL, as_text, document, start_of, windows_script
from dq_location.readers.tree import join
from dq_location.readers.vocabulary import Vocabulary, unread_word
from dq_location.readers.yaml_nodes import Map, Seq

_ENV, _OUTPUT = "/github/env", "/github/output"
_SETS_VARIABLE = re.compile(r"echo \W?(\w+)=.*GITHUB_ENV")
STEP = Vocabulary(
    "key of a GitHub Actions step",
    modelled="id if run uses with shell working-directory env continue-on-error parallel",
    harmless="name timeout-minutes",
)
ACTION = Vocabulary(
    "key of an action", modelled="inputs outputs runs", harmless="name description author branding"
)
ACTION_RUNS = Vocabulary("key of a composite action", modelled="using steps")
# What each event brings along. A label or a comment is something that a person may never add.
_OCCASIONAL = re.compile(
    r"github\.(?!.*(labels?|comment|body|message|title)\b)|(runner|matrix|strategy)\.|hashfiles$"
    r"|(steps|needs)\.[^.]+\.(outcome|conclusion|result)$",
    re.IGNORECASE,
)
# PowerShell ends with the status of its last program, as bash does without `-e`.
_WINDOWS = ("pwsh", "powershell", "cmd")
_SHELLS = {"": ERREXIT, "sh": ERREXIT, "bash": PIPEFAIL, **dict.fromkeys(_WINDOWS, Shell())}


class Contexts(Struct, frozen=True):
    """What `${{ }}` can name. Any context that is not here is only known at run time."""

    known: Mapping[str, Any]

    def adding(self, **contexts: Any) -> "Contexts":
        return Contexts({**self.known, **contexts})

    def lookup(self, scope: Scope, path: str) -> Any:
        context, _, rest = path.partition(".")
        if context.lower() == "env":
            return member({**scope.environment, UNKNOWN: UNKNOWN}, rest)
        return member(self.known.get(context.lower(), UNKNOWN), rest)

    def text(self, written: object, scope: Scope) -> str:
        return interpolated(written, partial(self.lookup, scope))

    def value(self, written: Any, scope: Scope) -> Any:
        if not isinstance(written, str):
            return written
        whole = WHOLE_EXPRESSION.fullmatch(written)
        return evaluate(whole[1].strip(), partial(self.lookup, scope)) if whole else self.text(written, scope)

    def condition(self, holder: Map, scope: Scope) -> Decision:
        written = as_text(holder.get("if", True))
        whole = WHOLE_EXPRESSION.fullmatch(written)
        if "${{" in written and not whole:
            # With any text around it, an expression is only part of a string, and a string is true.
            return Decision(True)
        return decide(
            (whole[1] if whole else written).strip() or "true", partial(self.lookup, scope), _OCCASIONAL
        )

    def filled(self, variables: Map, scope: Scope) -> dict[str, str]:
        return {str(name): self.text(value, scope) for name, value in variables.items()}

    def tolerance(self, holder: Map, scope: Scope) -> Scope:
        value = self.value(holder.get("continue-on-error"), scope)
        if truth(value) is False or value == "false":
            return scope
        span = holder.span("continue-on-error")
        scope = scope.tolerating(span, "`continue-on-error` keeps the run green")
        return scope if truth(value) else scope.doubting(span, "its value is only known at run time")


def inputs_of(declaring: Map, given: Mapping[str, Any]) -> dict[str, Any]:
    declared = declaring.map("inputs")
    defaults = {
        name: declared.map(name).get("default", UNKNOWN if declared.map(name).get("required") else "")
        for name in declared
    }
    return {name: UNKNOWN if "${{" in str(value) else value for name, value in defaults.items()} | dict(given)


def follow_steps(
    holder: Map, contexts: Contexts, scope: Scope, defaults: Mapping[str, Any]
) -> Iterator[list[Invocation]]:
    channels, steps = scope.job.channels, _in_order(holder.seq("steps"))
    if _ENV not in scope.environment.values():
        channels[_ENV] = {}
        scope = scope.exporting({"GITHUB_ENV": _ENV, "GITHUB_OUTPUT": _OUTPUT})
    # A variable that a step may set is empty until one does.
    for name in set(_SETS_VARIABLE.findall("\n".join(str(step.get("run")) for step in steps))):
        channels[_ENV].setdefault(name, scope.environment.get(name, ""))
    for place, step in enumerate(steps):
        inner = scope.exporting(channels[_ENV])
        inner = inner.exporting(contexts.filled(step.map("env"), inner))
        decision = contexts.condition(step, inner)
        taken, inner = decision.holds, inner.checked(STEP, step)
        if decision.switches and not is_tested_otherwise(step, steps):
            inner = inner.unsure_of(decision.unread(step.span("if")))
        if RESULT in _mentioned(step, contexts, inner) and may_fail(step):
            scope.job.observe(step.span(), "this step looks at the result")
        before, outputs = dict(channels[_ENV]), dict[str, str]()
        channels[_OUTPUT] = outputs
        if taken is not False:
            later = steps[place + 1 :]
            if not is_rethrown(step, later):
                inner = contexts.tolerance(step, inner)
            calls = _step(step, later, contexts, inner, defaults)
            yield [replace(call, reported=True) for call in calls] if is_announced(step, later) else calls
            # Had a step that must pass failed, the job would be red already.
            ending = (
                "success" if taken and not step.get("continue-on-error") else RESULT if calls else UNKNOWN
            )
            result = {"outputs": outputs | {UNKNOWN: UNKNOWN}, "outcome": ending, "conclusion": UNKNOWN}
            contexts.known["steps"][str(step.get("id"))] = result
        if taken is None:
            changed = (name for name, value in channels[_ENV].items() if before.get(name) != value)
            channels[_ENV] |= dict.fromkeys(changed, UNKNOWN)


def _in_order(steps: Seq) -> list[Map]:
    """A `parallel` group waits for its steps, and fails if one does."""
    groups = ((step, _in_order(step.seq("parallel"))) for step in steps.maps())
    return [one for step, inner in groups for one in [overlaid(step, part) for part in inner] or [step]]


def _mentioned(step: Map, contexts: Contexts, scope: Scope) -> str:
    names = re.findall(r"\b(?:steps|env)\.[\w.-]+", str(step))
    return "".join(as_text(contexts.lookup(scope, name)) for name in names)


def _step(
    step: Map, later: Sequence[Map], contexts: Contexts, scope: Scope, defaults: Mapping[str, Any]
) -> list[Invocation]:
    if "uses" in step:
        given = contexts.filled(step.map("with"), scope)
        local = str(step["uses"]).startswith("./")
        return _local_action(step, given, contexts, scope) if local else published_action(step, given, scope)
    if "run" not in step:
        return []
    settings = {**defaults, **step}
    scope = scope.cd(contexts.text(settings.get("working-directory", "."), scope))
    script, span = contexts.text(step["run"], scope), start_of(step, "run")
    program, *options = contexts.text(settings.get("shell"), scope).split() or [""]
    if re.search(r"LASTEXITCODE|errorlevel|PSNativeCommand", script, re.IGNORECASE):
        scope = scope.doubting(span, "this shell's way of checking a status is not read")
    if program.startswith("python"):
        return scope.command(["python", "-c", script], span)
    program = posixpath.basename(program)
    if program not in (*_SHELLS, "zsh"):
        scope = scope.unsure_of([unread_word(program, step.span("shell"), "shell")])
    elif program not in _WINDOWS:
        scope = scope.unsure_of(
            unread_shell_options((word for word in options if word != "{0}"), step.span("shell"))
        )
    shell = Shell(shell_flags(options)[0]) if options else _SHELLS.get(program, ERREXIT)
    script = windows_script(script) if program in _WINDOWS else script
    return scope.shell(with_later_exits(script, step, later), span, shell)


def _local_action(step: Map, given: Mapping[str, str], contexts: Contexts, scope: Scope) -> list[Invocation]:
    folder, span = join(".", str(step["uses"])), step.span("uses")
    files = [file for name in ("action.yml", "action.yaml") if (file := join(folder, name)) in scope.tree]
    if not files or scope.depth >= MAX_DEPTH:
        return [scope.opaque(span, f"the action {folder} was not found")]
    action, outputs = document(scope, files[0]), scope.job.channels[_OUTPUT]
    github = {**contexts.known["github"], "action_path": f"{ROOT}/{folder}"}
    inner = contexts.adding(inputs=inputs_of(action, given), steps={}, github=github)
    scope = scope.via(span, f"uses {folder}").exporting({"GITHUB_ACTION_PATH": github["action_path"]})
    scope = scope.checked(ACTION, action).checked(ACTION_RUNS, action.map("runs"))
    calls = [call for reached in follow_steps(action.map("runs"), inner, scope, {}) for call in reached]
    declared = action.map("outputs")
    outputs |= {name: inner.text(declared.map(name).get("value", UNKNOWN), scope) for name in declared}
    return calls
