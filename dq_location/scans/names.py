"""What the names of datasets and columns suggest about keys."""

import re
from functools import lru_cache

KEY_NAME = re.compile(r"(?:^|_)(?:id|key|pk|sk|fk|uuid|guid|number|no|code|ref|hash)$")
# A column within whose values an id is unique.
SCOPE_NAME = re.compile(r"source_(?:relation|slug|system)|data_source|tenant(?:_id)?")
UNIQUENESS_TEST = re.compile(r"unique(?!_value)|duplicate|primary_key|grain")

_LAYER_PREFIX = re.compile(r"^(?:stg|int|base|dim|fct|fact|mart|mrt|d|f)_")
_LAYER_SUFFIX = re.compile(r"_(?:source|base|dim|fact|v\d+)$")


def words_of(dataset: str) -> list[str]:
    return [word for word in re.split(r"[._]", _LAYER_SUFFIX.sub("", dataset.lower())) if word]


@lru_cache(maxsize=4096)
def namesakes(dataset: str) -> tuple[str, ...]:
    """The names that the dataset's own id may have, the most telling first.

    >>> [name for name in namesakes("order_lines") if name.endswith("id")]
    ['order_line_id', 'order_lines_id', 'line_id', 'lines_id', 'id']
    """
    words = words_of(dataset)
    tails = ("_".join(words[start:]) for start in range(len(words)))
    nouns = dict.fromkeys(noun for tail in tails for noun in (singular(tail), tail))
    return (*(f"{noun}_{suffix}" for noun in nouns for suffix in ("id", "key")), "id")


def is_named_for(dataset: str, column: str) -> bool:
    """
    >>> is_named_for("dim_servers", "server_id"), is_named_for("dim_excluded_servers", "server_id")
    (True, False)
    """
    own_name = _LAYER_SUFFIX.sub("", re.split(r"__|\.", dataset.lower())[-1])
    ours, theirs = (singular(_LAYER_PREFIX.sub("", name)) for name in (own_name, column.rpartition("_")[0]))
    return ours == theirs and bool(KEY_NAME.search(column))


def is_plainly_named(dataset: str, column: str) -> bool:
    """Whether the column's name alone says that it is the dataset's own id."""
    return column in ("id", "key") or is_named_for(dataset, column)


def singular(noun: str) -> str:
    """
    >>> [singular(noun) for noun in ("orders", "companies", "addresses", "status")]
    ['order', 'company', 'address', 'status']
    """
    if noun.endswith("ies"):
        return f"{noun[:-3]}y"
    if noun.endswith("sses"):
        return noun[:-2]
    return noun if noun.endswith(("ss", "us")) else noun.removesuffix("s")
