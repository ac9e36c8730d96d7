"""How a later step of a GitHub Actions job acts on the failure of an earlier one, or stands in for it."""

import re
from collections.abc import Iterator, Sequence

from dq_location.readers.jobs.scope import TEST_COMMAND
from dq_location.readers.jobs.steps import NOTIFIES
from dq_location.readers.yaml_nodes import Map

_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_COMPARISON = re.compile(r"(?P<name>(?:env|steps|vars)\.[\w.-]+) *(?P<operator>[=!]=) *'(?P<value>\w*)'")
_WHATEVER_HAPPENED = re.compile(r"\$\{\{|\}\}|(always|! *cancelled)\(\) *&&")
_ENDS_RED = re.compile(r"(^|[;&] *)exit [1-9]\d*\s*\Z", re.MULTILINE)
_WRITE = re.compile(
    r"""echo (["']?)(?P<name>\w+)=(?P<value>\w+|\$\?|\$\w+|\$\{[\w\[\]]+\})\1"""
    r""" *>> *"?\$\{?GITHUB_(?P<channel>ENV|OUTPUT)\}?"?"""
)


def may_fail(step: Map) -> bool:
    if "run" in step:
        return bool(re.search(r"\b(exit|false|test)\b|\[|\.(sh|py)\b", _QUOTED.sub("", str(step["run"]))))
    return "setFailed" in str(step) or not NOTIFIES.search(f"{step.get('uses')} {step.get('name')}")


def is_rethrown(step: Map, later: Sequence[Map]) -> bool:
    """Whether one of the later steps fails the job whenever this one has failed."""
    return any(
        guard["name"] == f"steps.{step.get('id')}.outcome"
        and (guard["operator"], guard["value"]) in (("==", "failure"), ("!=", "success"))
        for guard in _guards(later)
    )


def is_announced(step: Map, later: Sequence[Map]) -> bool:
    """Whether one of the later steps tells someone when this one has failed."""
    failed = (
        (f"steps.{step.get('id')}.outcome", "failure", True),
        (f"steps.{step.get('id')}.outcome", "success", False),
    )
    reacting = (it for it in later if "if" in it and _comparison(it) in failed)
    return any(NOTIFIES.search(f"{it.get('uses')} {it.get('name')} {it.get('run')}") for it in reacting)


def is_tested_otherwise(step: Map, steps: Sequence[Map]) -> bool:
    """Whether another step runs tests on the opposite condition, so that one of the two always does."""
    own = _comparison(step)
    others = (_comparison(other) for other in steps if TEST_COMMAND.search(str(other.get("run"))))
    return own is not None and (*own[:2], not own[2]) in others


def _comparison(step: Map) -> tuple[str, str, bool] | None:
    """The name and the value that its `if` compares, and whether they must be equal."""
    found = _COMPARISON.fullmatch(_WHATEVER_HAPPENED.sub("", str(step.get("if"))).strip())
    if found is None:
        return None
    # What a step sets to 'false', it otherwise sets to 'true'.
    flipped = found["value"] == "false" and found["name"].startswith("steps.")
    return found["name"], "true" if flipped else found["value"], (found["operator"] == "==") != flipped


def with_later_exits(script: str, step: Map, later: Sequence[Map]) -> str:
    """The script as if it failed at once where it writes a value on which a later step fails the job."""

    def respelled(write: re.Match[str]) -> str:
        holder = "env" if write["channel"] == "ENV" else f"steps.{step.get('id')}.outputs"
        guards = (guard for guard in _guards(later) if guard["name"] == f"{holder}.{write['name']}")
        if (guard := next(guards, None)) is None or _is_rewritten(write, script, later):
            return write[0]
        fails = f'[ "{write["value"]}" {guard["operator"]} "{guard["value"]}" ]'
        return f"if {fails}; then exit 1; else {write[0]}; fi"

    return _WRITE.sub(respelled, script)


def _is_rewritten(write: re.Match[str], script: str, later: Sequence[Map]) -> bool:
    """Whether a line after it, outside the `else` of its own branch, may set the same name."""
    rest = re.sub(r"(?s)\A[;\s]*else\b.*?\bfi\b", "", script[write.end() :])
    scripts = [rest, *(str(step.get("run")) for step in later if write["channel"] == "ENV")]
    return any(other["name"] == write["name"] for text in scripts for other in _WRITE.finditer(text))


def _guards(steps: Sequence[Map]) -> Iterator[re.Match[str]]:
    """The comparisons that are each enough to start a step which always fails."""
    for step in steps:
        if "if" not in step or step.get("continue-on-error"):
            continue
        sets_failed = re.match(r"\s*core\.setFailed", str(step.map("with").get("script")))
        condition = _WHATEVER_HAPPENED.sub("", str(step["if"]))
        if (sets_failed or _ENDS_RED.search(str(step.get("run")))) and "&&" not in condition:
            yield from filter(
                None, (_COMPARISON.fullmatch(part.strip("() \n")) for part in condition.split("||"))
            )
