"""The steps of a GitHub Actions job: scripts, composite actions, and the published actions that run tests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.readers.jobs.containers import build_image
from dq_location.readers.jobs.expressions import WHOLE_EXPRESSION, evaluate, interpolated, member, truth
from dq_location.readers.jobs.github_reactions import is_rethrown, may_fail, with_later_exits
from dq_location.readers.jobs.record import RESULT
from dq_location.readers.jobs.scope import MAX_DEPTH, ROOT, Scope, Shell, shell_flags
from dq_location.readers.jobs.steps import ERREXIT, PIPEFAIL, as_text, document, start_of
from dq_location.readers.tree import join
from dq_location.readers.yaml_nodes import Map

_ENV, _OUTPUT = "/github/env", "/github/output"
_SETS_VARIABLE = re.compile(r"echo \W?(\w+)=.*GITHUB_ENV")
_COMMAND_INPUT = re.compile(r"(dbt[_-])?(command|cmd|run|script|args)s?|inlineScript", re.IGNORECASE)
_FOLDER_INPUT = re.compile(r"(dbt[_-])?(project|working)[_-](dir|folder|directory|path)")
_RUNS_NO_TESTS = re.compile(r"setup|install|checkpoint|docs|lint|cache|profile|coverage|bouncer|score")
# PowerShell ends with the status of its last program, as bash does without `-e`.
_SHELLS = {
    "": ERREXIT,
    "sh": ERREXIT,
    "bash": PIPEFAIL,
    "pwsh": Shell(),
    "powershell": Shell(),
    "cmd": Shell(),
}


@dataclass(frozen=True)
class Contexts:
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

    def condition(self, written: Any, scope: Scope) -> bool | None:
        bare = isinstance(written, str) and "${{" not in written
        return truth(self.value(f"${{{{{written}}}}}" if bare else written, scope))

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
    channels, steps = scope.job.channels, holder.seq("steps").maps()
    if _ENV not in scope.environment.values():
        channels[_ENV] = {}
        scope = scope.exporting({"GITHUB_ENV": _ENV, "GITHUB_OUTPUT": _OUTPUT})
    # A variable that a step may set is empty until one does.
    for name in set(_SETS_VARIABLE.findall("\n".join(str(step.get("run")) for step in steps))):
        channels[_ENV].setdefault(name, scope.environment.get(name, ""))
    for place, step in enumerate(steps):
        inner = scope.exporting(channels[_ENV])
        inner = inner.exporting(contexts.filled(step.map("env"), inner))
        taken = contexts.condition(step.get("if", True), inner)
        if RESULT in _mentioned(step, contexts, inner) and may_fail(step):
            scope.job.observe(step.span(), "this step looks at the result")
        before, outputs = dict(channels[_ENV]), dict[str, str]()
        channels[_OUTPUT] = outputs
        if taken is not False:
            later = steps[place + 1 :]
            if not is_rethrown(step, later):
                inner = contexts.tolerance(step, inner)
            yield (calls := _step(step, later, contexts, inner, defaults))
            ending = RESULT if calls else UNKNOWN
            result = {"outputs": outputs | {UNKNOWN: UNKNOWN}, "outcome": ending, "conclusion": UNKNOWN}
            contexts.known["steps"][str(step.get("id"))] = result
        if taken is None:
            changed = (name for name, value in channels[_ENV].items() if before.get(name) != value)
            channels[_ENV] |= dict.fromkeys(changed, UNKNOWN)


def _mentioned(step: Map, contexts: Contexts, scope: Scope) -> str:
    names = re.findall(r"\b(?:steps|env)\.[\w.-]+", str(step))
    return "".join(as_text(contexts.lookup(scope, name)) for name in names)


def _step(
    step: Map, later: Sequence[Map], contexts: Contexts, scope: Scope, defaults: Mapping[str, Any]
) -> list[Invocation]:
    if "run" not in step:
        return _action(step, contexts, scope) if "uses" in step else []
    settings = {**defaults, **step}
    scope = scope.cd(contexts.text(settings.get("working-directory", "."), scope))
    script, span = contexts.text(step["run"], scope), start_of(step, "run")
    program, *options = contexts.text(settings.get("shell"), scope).split() or [""]
    if re.search(r"LASTEXITCODE|errorlevel|PSNativeCommand", script, re.IGNORECASE):
        scope = scope.doubting(span, "this shell's way of checking a status is not read")
    if program.startswith("python"):
        return scope.command(["python", "-c", script], span)
    shell = Shell(shell_flags(options)[0]) if options else _SHELLS.get(program, ERREXIT)
    return scope.shell(with_later_exits(script, step, later), span, shell)


def _action(step: Map, contexts: Contexts, scope: Scope) -> list[Invocation]:
    uses, span = str(step["uses"]).partition("@")[0], step.span("uses")
    given = contexts.filled(step.map("with"), scope)
    if uses.startswith("./"):
        return _local_action(step, given, contexts, scope)
    name = uses.lower()
    if name == "docker/build-push-action":
        file = scope.find(given.get("file") or join(given.get("context", "."), "Dockerfile"))
        return build_image(file, re.split(r"[,\s]+", given.get("tags", "")), span, scope)
    if name.startswith("sodadata/"):
        checks = given.get("checks", UNKNOWN).split()
        return [scope.invocation(Tool.SODA, ("scan", *checks), span)]
    if "great_expectations_action" in name:
        # It reports a failed checkpoint in an output, and succeeds.
        scope = scope.tolerating(span, "this action does not fail")
        scope = scope.doubting(span, "a later step may read its output")
        checkpoints = given.get("CHECKPOINTS", UNKNOWN).split(",")
        return [scope.invocation(Tool.GX, ("checkpoint", "run", one.strip()), span) for one in checkpoints]
    folder = next((value for key, value in given.items() if _FOLDER_INPUT.fullmatch(key)), ".")
    inner = replace(scope, directory=None) if "ssh" in name else scope.cd(folder)
    commands = [key for key in given if _COMMAND_INPUT.fullmatch(key) and "github-script" not in name]
    calls = []
    for key in commands:
        verb_first = "dbt" in name and re.match(r"\s*(build|test|run|source)\b", given[key])
        script = f"dbt {given[key]}" if verb_first else given[key]
        calls += inner.shell(script, start_of(step.map("with"), key), ERREXIT)
    if "dbt" in name and not calls and (not commands or "cloud" in name) and not _RUNS_NO_TESTS.search(name):
        return [scope.opaque(span, f"the action {uses} runs dbt in a way that these files do not show")]
    return calls


def _local_action(step: Map, given: Mapping[str, str], contexts: Contexts, scope: Scope) -> list[Invocation]:
    folder, span = join(".", str(step["uses"])), step.span("uses")
    files = [file for name in ("action.yml", "action.yaml") if (file := join(folder, name)) in scope.tree]
    if not files or scope.depth >= MAX_DEPTH:
        return [scope.opaque(span, f"the action {folder} was not found")]
    action, outputs = document(scope, files[0]), scope.job.channels[_OUTPUT]
    github = {**contexts.known["github"], "action_path": f"{ROOT}/{folder}"}
    inner = contexts.adding(inputs=inputs_of(action, given), steps={}, github=github)
    scope = scope.via(span, f"uses {folder}").exporting({"GITHUB_ACTION_PATH": github["action_path"]})
    calls = [call for reached in follow_steps(action.map("runs"), inner, scope, {}) for call in reached]
    declared = action.map("outputs")
    outputs |= {name: inner.text(declared.map(name).get("value", UNKNOWN), scope) for name in declared}
    return calls
