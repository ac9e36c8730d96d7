from contextlib import suppress

from dbt.graph.selector_spec import RAW_SELECTOR_PATTERN
from hypothesis import given, settings
from hypothesis import strategies as st

from dq_location.model.job import UNKNOWN
from dq_location.readers.dbt.graph import Node, Resource
from dq_location.readers.dbt.runs.command import parse_command
from dq_location.readers.dbt.runs.methods import Index
from dq_location.readers.dbt.runs.selection import Selector
from dq_location.readers.dbt.runs.spec import Method, Rejected, criteria, from_arguments, from_definition

FUZZ = settings(max_examples=500, derandomize=True, deadline=None, database=None)
PIECES = st.sampled_from([*"@+12:.*[]/aé\\", "**", "..", UNKNOWN, *(f"{method}:" for method in Method)])
TEXT = st.lists(PIECES, min_size=1, max_size=6).map("".join)
KEYS = st.sampled_from(
    ["union", "intersection", "exclude", "method", "value", "parents", "parents_depth", "tag"]
)
DEFINITIONS = st.recursive(
    TEXT | st.sampled_from([None, True, 1, "selector", "tag"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
# A cycle, which no walk may hang on.
NODES = {
    "a": Node("a", Resource.MODEL, "a", ("p", "a"), "models/a.sql", parents=("b",)),
    "b": Node("b", Resource.MODEL, "b", ("p", "b"), "models/b.sql", parents=("a",)),
}


def select(spec):
    return Selector(Index(NODES, "p", lambda path: True)).select(spec)


@FUZZ
@given(TEXT)
def test_a_criterion_is_split_as_dbt_splits_it(text):
    theirs = RAW_SELECTOR_PATTERN.match(text)
    with suppress(Rejected):
        [ours] = criteria(from_arguments([text], []))
        assert (ours.value, ours.childrens_parents) == (theirs["value"], bool(theirs["childrens_parents"]))
        for way in ("parents", "children"):
            depth = theirs[f"{way}_depth"]
            assert getattr(ours, way) == (0 if depth is None else int(depth) if depth else None)


@FUZZ
@given(
    st.lists(TEXT | st.sampled_from(["-s", "--exclude", "-", "--", "", ",", "source", "test"]), max_size=5)
)
def test_any_command_selects_or_is_rejected(arguments):
    command = parse_command(["build", *arguments], {})
    with suppress(Rejected):
        assert select(from_arguments(command.select, command.words("--exclude"))) <= NODES.keys()


@FUZZ
@given(DEFINITIONS)
def test_any_definition_selects_or_is_rejected(definition):
    with suppress(Rejected):
        assert select(from_definition(definition, {})) <= NODES.keys()
