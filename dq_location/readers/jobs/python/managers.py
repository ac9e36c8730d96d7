"""What the repository's own context managers may do when a `with` block ends. Their code is not followed."""

import ast

from dq_location.readers.jobs.python.values import Function, Term, Value

# The name of the term for a call of a `@contextmanager`, whose arguments are the function and what it yields.
GENERATED = "context manager"


def bound_by(manager: Value) -> Value:
    """What `as` names."""
    return manager.given(at=1) if isinstance(manager, Term) and manager.name == GENERATED else manager


def may_swallow(manager: Term) -> bool:
    code = _closing(manager)
    if manager.name == GENERATED:
        handlers = (node for node in code if isinstance(node, ast.ExceptHandler))
        return any(not _fails(handler.body[-1]) for handler in handlers)
    returned = (ast.unparse(node.value) for node in code if isinstance(node, ast.Return) and node.value)
    return any(value not in ("False", "None") for value in returned)


def may_fail(manager: Term) -> bool:
    code = _closing(manager)
    handling = {inner for node in code if isinstance(node, ast.ExceptHandler) for inner in ast.walk(node)}
    return any(_fails(node) for node in code if node not in handling)


def _closing(manager: Term) -> list[ast.AST]:
    function = manager.given(at=0) if manager.name == GENERATED else None
    if manager.kind:
        function = manager.kind.member("__exit__") or manager.kind.member("__aexit__")
    return list(ast.walk(function.node)) if isinstance(function, Function) else []


def _fails(node: ast.AST) -> bool:
    exits = isinstance(node, ast.Expr) and ast.unparse(node).partition("(")[0].endswith("exit")
    return exits or isinstance(node, ast.Raise | ast.Assert)
