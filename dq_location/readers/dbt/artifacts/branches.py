"""An incremental model is compiled for one kind of run, and the manifest does not say which."""

from difflib import SequenceMatcher

from sqlglot import Dialect, Token, TokenType
from sqlglot.errors import TokenError

from dq_location.model.dataset import Dataset
from dq_location.model.query import GAP, RELATION, Query
from dq_location.model.values import replace

_ONE_RUN_ONLY = "the manifest holds the SQL of one run only"
_MAX_TOKENS = 20_000

Words = tuple[str, ...]


def both_runs(dataset: Dataset, compiled: Query) -> tuple[Query, Query] | None:
    """The SQL of a full build and of a later run, or None if the full build's cannot be told.

    `compiled` numbers its tables as the dataset's own later run does.
    """
    full, later = dataset.query, dataset.increment.value
    unknown = later or replace(compiled, gaps=(_ONE_RUN_ONLY,))
    added = _added(full, later) if full and later else []
    tokens = _tokens(compiled)
    places = [_places(words, _words(tokens, compiled)) for words in added]
    if added and all(len(found) == 1 for found in places):
        text = compiled.text
        for start, end in sorted((found[0] for found in places), reverse=True):
            text = text[: tokens[start].start] + text[tokens[end - 1].end + 1 :]
        first = _renumbered(replace(compiled, text=text))
        return None if dataset.id in first.datasets else (first, compiled)
    if reads(compiled, dataset.id):
        return (full, compiled) if full and not full.gaps else None
    return None if any(places) else (_renumbered(compiled), unknown)


def reads(query: Query, dataset: str) -> bool:
    return any(query.datasets[int(number)] == dataset for number in RELATION.findall(query.text))


def _renumbered(query: Query) -> Query:
    """Without the tables that its text does not read."""
    numbers = {old: new for new, old in enumerate(dict.fromkeys(RELATION.findall(query.text)))}
    text = RELATION.sub(lambda name: name[0].removesuffix(name[1]) + str(numbers[name[1]]), query.text)
    return replace(query, text=text, datasets=tuple(query.datasets[int(old)] for old in numbers))


def _added(full: Query, later: Query) -> list[Words]:
    """The stretches that our rendering of a later run adds; none if it differs in any other way."""
    before, after = (_words(_tokens(query), query) for query in (full, later))
    changes = [it for it in SequenceMatcher(None, before, after, False).get_opcodes() if it[0] != "equal"]
    added = [after[start:end] for *_, start, end in changes]
    plain = all(kind == "insert" for kind, *_ in changes) and not any(GAP in words for words in added)
    return added if plain else []


def _places(words: Words, within: Words) -> list[tuple[int, int]]:
    spans = ((at, at + len(words)) for at, word in enumerate(within) if word == words[0])
    return [(start, end) for start, end in spans if within[start:end] == words]


def _words(tokens: list[Token], query: Query) -> Words:
    return tuple(
        query.datasets[int(name[1])] if (name := RELATION.fullmatch(it.text)) else it.text for it in tokens
    )


def _tokens(query: Query) -> list[Token]:
    """A table's alias is part of its token, since only the compiled SQL is given one for its old name."""
    try:
        tokens = Dialect.get_or_raise(query.dialect).tokenize(query.text)
    except TokenError:
        return []
    kept: list[Token] = []
    rest = iter(tokens if len(tokens) <= _MAX_TOKENS else ())
    for token in rest:
        if token.token_type is TokenType.ALIAS and kept and RELATION.fullmatch(kept[-1].text):
            kept[-1].end = next(rest, token).end
        else:
            kept.append(token)
    return kept
