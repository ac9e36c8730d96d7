"""Whether a job or a step runs, when its condition needs more than the files hold.

A condition on the event or on what changed lets it run on some occasions. One on a switch that is set
outside the repository, such as `vars.RUN_TESTS`, may never hold, and is a word that was not understood.
"""

import ast
import re
from collections.abc import Iterable

from msgspec import Struct

from dq_location.model.span import Location, Span
from dq_location.readers.jobs.expressions import Lookup, parsed, truth, value_of

# The words of a name, such as a step's output, that tells whether there is anything new to work on.
_NEWS = re.compile(r"(?i:(?<!ex)chang|modif|diff|filter|paths|updated|(?<![a-z])new)|(?<=[a-z])New")
_SETTING = re.compile(r"(vars|secrets)\.", re.IGNORECASE)


class Decision(Struct, frozen=True):
    # None when run time decides.
    holds: bool | None
    # The names that may keep it false on every run.
    switches: tuple[str, ...] = ()

    def __invert__(self) -> "Decision":
        return Decision(None if self.holds is None else not self.holds, self.switches)

    def unread(self, span: Span) -> tuple[Location, ...]:
        return tuple(switch(name, span) for name in self.switches[:1])


def switch(name: str, span: Span) -> Location:
    return Location(span, f"`{name}` at {span} decides whether it runs, and only run time knows its value")


def tells_of_news(name: str) -> bool:
    return bool(_NEWS.search(name)) and not _SETTING.match(name)


def _asks_for_work(condition: ast.expr, name: str) -> bool:
    """Whether it compares a list or a count that the job has worked out with an empty one."""
    match condition:
        case ast.Compare(_, _, [ast.Constant(0 | "0" | "[]")]):
            return name.startswith("env.") or ".outputs." in name
        case ast.Compare(_, _, [ast.Constant("")]):
            return ".outputs." in name
    return False


def all_of(decisions: Iterable[Decision]) -> Decision:
    parts = [decision for decision in decisions if decision.holds is not True]
    if any(part.holds is False for part in parts):
        return Decision(False)
    return Decision(None if parts else True, tuple(name for part in parts for name in part.switches))


def any_of(decisions: Iterable[Decision]) -> Decision:
    parts = list(decisions)
    if any(part.holds is None and not part.switches for part in parts) and not any(p.holds for p in parts):
        return Decision(None)
    return ~all_of(~part for part in parts)


def decide(expression: str, lookup: Lookup, occasional: re.Pattern[str]) -> Decision:
    """`occasional` matches the names whose value comes with each event.

    >>> decide("event.draft == false && vars.TEST == 'on'", lambda name: "…", re.compile("event"))
    Decision(holds=None, switches=('vars.TEST',))
    """

    def leaf(node: ast.expr) -> Decision:
        asked: dict[str, object] = {}
        if (holds := truth(value_of(node, lambda name: asked.setdefault(name, lookup(name))))) is not None:
            return Decision(holds)
        # With every name known, it is a function or an operator that was not understood.
        names = [name for name, value in asked.items() if truth(str(value)) is None] or [_called(node)]
        names = [name for name in names if not _asks_for_work(node, name)]
        return Decision(None, tuple(n for n in names if not occasional.match(n) and not tells_of_news(n)))

    def whole(node: ast.expr) -> Decision:
        match node:
            case ast.BoolOp(ast.And(), parts) | ast.Call(ast.Name("call"), [ast.Constant("and"), *parts]):
                return all_of(map(whole, parts))
            case ast.BoolOp(ast.Or(), parts) | ast.Call(ast.Name("call"), [ast.Constant("or"), *parts]):
                return any_of(map(whole, parts))
            case ast.UnaryOp(ast.Invert(), part) | ast.Call(ast.Name("call"), [ast.Constant("not"), part]):
                return ~whole(part)
        return leaf(node)

    def _called(node: ast.expr) -> str:
        return next(iter(re.findall(r"call\('(\w+)'", ast.unparse(node))), " ".join(expression.split()))

    try:
        return whole(parsed(expression))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Decision(None, (" ".join(expression.split()),))
