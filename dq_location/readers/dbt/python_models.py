"""What a Python model tells dbt, read from its syntax tree. Its code never runs."""

import ast

from dq_location.model.span import Span
from dq_location.readers.python_syntax import parse_python
from dq_location.readers.tree import Unreadable


def as_template(text: str, path: str) -> str:
    """Its literal `dbt.ref`, `dbt.source` and `dbt.config` calls as Jinja, each on the line it came from.

    >>> as_template("def model(dbt, session):\\n    return dbt.ref('orders')", "a.py")
    "\\n{{ ref('orders') }}"
    """
    try:
        tree = parse_python(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        raise Unreadable(Span(path, line), "the model is not valid Python") from error
    lines = [""] * (text.count("\n") + 1)
    for node in ast.walk(tree):
        match node:
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id="dbt"), attr="ref" | "source" | "config" as name)
            ) if _literal(node):
                arguments = ", ".join(ast.unparse(part) for part in (*node.args, *node.keywords))
                lines[min(node.lineno, len(lines)) - 1] += f"{{{{ {name}({arguments}) }}}}"
    return "\n".join(lines)


def _literal(call: ast.Call) -> bool:
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    plain = ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Load
    return all(isinstance(node, plain) for value in values for node in ast.walk(value))
