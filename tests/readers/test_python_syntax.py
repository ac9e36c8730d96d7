import ast

import pytest

from dq_location.readers.python_syntax import for_older_python


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ('f"{a["b"]} {{"', """f"{a['b']} {{" """.strip()),
        ('f"{"\\n".join(a)}!"', 'f"{unknown}!"'),
        ("""f"'{a.replace("'", "''")}'" """, """f"'{unknown}'" """),
        ('f"{a(\n)}"', 'f"{unknown}\\\n"'),
        ("try: pass\nexcept A, b.C: pass", "try: pass\nexcept (A, b.C): pass"),
    ],
)
def test_is_respelled(newer, older):
    assert for_older_python(newer) == older
    ast.parse(older)


def test_older_code_is_left_alone():
    code = """a = "{" + f'{b["}"]:>{c}}' + r"\\"" + rf"\\{d}"  # it's\n"""
    assert for_older_python(code) == code
