import pytest
import yaml

from dq_location.model.span import Span
from dq_location.readers.tree import Unreadable
from dq_location.readers.yaml_nodes import load_all

SHARED = """\
defaults: &defaults
  severity: warn
  limit: 1
test:
  <<: *defaults
  limit: 2
list:
  - first
  - *defaults
sql: |
  select 1
"""


@pytest.mark.parametrize(
    "text",
    [
        SHARED,
        "[on, 'on', No, ~, null, '', 010, 1_000, 0x1F, 1e3, 1.5, .inf, 12:30, 2024-01-01, -3, né]",
        '{"json": [1, true, null, "a\\n"]}',
        "a:\n---\n- b\n",
        "",
    ],
)
def test_values_are_those_that_pyyaml_gives(text):
    assert load_all(text, "a.yml") == list(yaml.safe_load_all(text))


def test_an_entry_knows_where_it_was_written_and_where_it_was_brought_in():
    (document,) = load_all(SHARED, "a.yml")
    test, items = document.map("test"), document.seq("list")
    assert (test.span("severity"), test.alias("severity")) == (Span("a.yml", 2), Span("a.yml", 5))
    assert (test.span("limit"), test.alias("limit")) == (Span("a.yml", 6), None)
    assert (items.span(0).line, items.span(1).line, items.alias(1).line) == (8, 1, 9)
    assert document["sql"].line == 11


def test_a_repeated_key_keeps_what_it_replaced():
    (document,) = load_all("tests: [a]\nname: x\ntests: [b]", "a.yml")
    assert (document["tests"], document.repeated) == (["b"], (("tests", 1, ["a"]),))


def test_a_tag_builds_no_object():
    assert load_all("!!python/object/apply:os.getcwd []", "a.yml") == [[]]


EXPLOSION = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\nb: c: d", 2, "invalid YAML"),
        ("a: \x00", 1, "invalid YAML"),
        ("a:\n  b: {{ var }}", 2, "quote a value"),
        ("a: &a [*a]", 1, "no finished anchor"),
        ("a:\n  <<: 1", 2, "only mappings"),
        ("[" * 200 + "]" * 200, 1, "nested deeper"),
        (EXPLOSION, 8, "aliases expand"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_refused_at_its_line(text, line, cause):
    with pytest.raises(Unreadable, match=cause) as refusal:
        load_all(text, "a.yml")
    assert refusal.value.problem.span == Span("a.yml", line)
