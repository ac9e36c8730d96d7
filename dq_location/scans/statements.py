"""What descriptions and comments say in so many words. Each reading errs towards saying nothing."""

import re

from msgspec import Struct

_ONE_ROW_PER = re.compile(
    r"\b(?:(?:one|1|a|a single) (?:row|record|entry|line) (?:per|for each|for every)"
    r"|(?:each|every) (?:row|record)(?: in this \w+)? (?:is|represents)(?: exactly)? (?:an?|one)"
    r"|(?:grain|granularity)(?: of this \w+)?(?: is|:)(?! (?:one|1|a) (?:row|record))|unique (?:on|by|per))"
    r" \(?((?:[^.;:()\n]|\((?=per |and ))+)"
)
# Earlier in the sentence, these deny the phrase or say it of another table.
_NOT_THIS_GRAIN = re.compile(
    r"\b(?:not|no longer|than|least|instead of|unlike)\b[\w ]{0,20}$"
    r"|\b(?:source|upstream|input|which)\b[\w ]{0,30}\b(?:has|have|holds?|contains?|is) $"
)
_AND = re.compile(r",? \(?(?:and per|per|and|for each|x) |\s*[,/+&]\s*")
_CLAUSE = re.compile(
    r",? (?:who|that|which|with|from|containing|including|showing|-|\N{EM DASH}) .*"
    r"|, (?:keyed|built|used|read) .*"
)
# In a clause, these add to the grain: "a teacher who attends in a given year".
_DISTRIBUTES = re.compile(r"\b(?:per|each|every|given|particular|specific|(?:in|for|on|at|by|within) an?)\b")
_GOES_ON = re.compile(r"(?:\([^()]*)?\),? (?:per|and per|for each|x) ")
_ADMITS_REPEATS = re.compile(
    r"\b(?:may|can|might|will) (?:contain|have|hold|include|be) (?:\w+ )?(?:duplicate|repeated)"
    r"|duplicates are (?:expected|possible|allowed|kept)|(?:not|n't) (?:yet )?(?:been )?(?:de-?dup|unique)"
    r"|(?:multiple|several|many|more than one) (?:rows?|records?) (?:per|for)"
)
_SENTENCE_END = re.compile(r"[.;]\s|\n| - ")
# A line break that neither ends a paragraph nor starts an item or a heading.
_SOFT_BREAK = re.compile(r"(?<!\n)\n *(?=[a-z])")

_BARE_PRIMARY_KEY = re.compile(
    r"(?:the )?primary key(?: (?:for|of) (?:this|the) (?:table|model))?\s*(?:\.|$)", re.IGNORECASE
)
_KEY_OF_ROWS = re.compile(
    r"(?:\w+,? ){0,2}primary key"
    r"|[^.]{0,20}\bunique\w* id\w* (?:for |of )?(?:an?|each|this|the) (?:row|record)\b"
)
_KEY_OF_A_THING = re.compile(r"[^.]{0,50}\bunique(?:ly)? (?:id|key)")
_PART_OF_A_KEY = re.compile(r"\b(?:part of|composite|compound|together|within|combined with|foreign key)\b")

_NEVER_MISSING = re.compile(
    r"(?<!first )\b(?:never|not|non|cannot|can't)[ _-](?:ever |be |left )*"
    r"(?:null(?:able)?|empty|blank|missing|optional)\b"
)
_OPTIONAL = re.compile(
    r"\b(?:optional|nullable|nulls?|blank|empty|if any|not (?:always|every|required)"
    r"|(?:if|when|where) (?:applicable|available|present|known))\b"
)
# "Must exist in customers" is about orphans, and says nothing of NULLs.
_MANDATORY = re.compile(
    r"\b(?:required|mandatory|always|every|exactly one|must(?! (?:exist|match|be valid|\w+ valid)))\b"
)
_CONDITION = re.compile(r"\b(?:if|when|unless|except|once|until|for (?!(?:every|each|all) \w+\W*$))")
_NOTE_TO_SELF = re.compile(r"\b(?:todo|fixme|should be|options?|default|or error)\b")
_REASON = re.compile(
    r"\b(?:because|since|so that|due to|until|known|expected|intention|deliberate|on purpose|advisory"
    r"|temporar|for now|allow|tolera|accept|legitima|legacy|flaky|informational|upstream"
    r"|costs?\b|expensive|only warn|warn\w* (?:only|instead|rather)|soft|non-?blocking|even if|regardless"
    r"|(?:not|never|\w+n't) (?:\w+ ){0,3}(?:block|fail|stop|break)"
    r"|(?:can|may|might) (?:\w+ )?(?:be|have|contain|arrive|lag|repeat|send))|https?://"
)


class StatedGrain(Struct, frozen=True):
    phrase: str
    # What one row stands for, such as ("customer", "day").
    things: tuple[str, ...]
    # "Each row is an order" need not mean that an order has only one row.
    loose: bool


def stated_grain(description: str) -> StatedGrain | None:
    """
    >>> stated_grain("One row per customer\\nper day, with totals.").things
    ('customer', 'day')
    >>> stated_grain("Rolls the source up to one row per order (per store).").things
    ('order', 'store')
    >>> stated_grain("One row per host (by name) per month.")
    >>> stated_grain("A row for every teacher who attends in a school year.")
    >>> stated_grain("There can be more than one row per order.")
    >>> stated_grain("One row per person with a visit in each month.")
    """
    text = re.sub(r"[`*]", "", _SOFT_BREAK.sub(" ", description).lower())
    phrase = _ONE_ROW_PER.search(text)
    if phrase is None or _NOT_THIS_GRAIN.search(_SENTENCE_END.split(text[: phrase.start()])[-1]):
        return None
    clause = _CLAUSE.search(phrase[1])
    if (clause and _DISTRIBUTES.search(clause[0])) or _GOES_ON.match(text, phrase.end()):
        return None
    things = _AND.split(_CLAUSE.sub("", phrase[1].strip()))
    return StatedGrain(phrase[0], tuple(filter(None, things)), phrase[0].startswith(("each", "every")))


def admits_repeats(description: str) -> bool:
    """
    >>> admits_repeats("Events that haven't yet been deduplicated."), admits_repeats("Deduplicated events.")
    (True, False)
    """
    return bool(_ADMITS_REPEATS.search(description.lower()))


def admits_null(description: str, column: str) -> bool:
    """
    >>> [admits_null(it, "promo") for it in ("Most sales have a NULL promo.", "It never has a NULL promo.")]
    [True, False]
    """
    name = re.escape(column)
    said = re.compile(
        rf"^(?!.*\b(?:never|not|cannot)\b).*\b(?:a null {name}|{name} (?:is|can be|may be) null)\b"
    )
    return any(map(said.search, _SENTENCE_END.split(description.lower().replace("`", ""))))


def is_just_primary_key(description: str) -> bool:
    return bool(_BARE_PRIMARY_KEY.match(description))


# The functions below take a column's description in lower case.


def identifies_rows(text: str) -> bool:
    """
    >>> [identifies_rows(text) for text in ("int, primary key of a fee", "part of the primary key")]
    [True, False]
    """
    return bool(_KEY_OF_ROWS.match(text)) and not _PART_OF_A_KEY.search(text)


def identifies_a_thing(text: str) -> bool:
    """Such as "unique id of the order", which is as true in a table of the order's lines."""
    return bool(_KEY_OF_A_THING.match(text)) and not _PART_OF_A_KEY.search(text)


def says_optional(text: str) -> bool:
    """
    >>> says_optional("null for guests"), says_optional("must never be left empty")
    (True, False)
    """
    return bool(_OPTIONAL.search(_NEVER_MISSING.sub("", text)))


def says_mandatory(text: str) -> bool:
    """
    >>> says_mandatory("the buyer. required for every order."), says_mandatory("required for gift orders")
    (True, False)
    """
    claims = (s for s in _SENTENCE_END.split(text) if _NEVER_MISSING.search(s) or _MANDATORY.search(s))
    return any(not _CONDITION.search(claim) for claim in claims) and not says_optional(text)


def gives_a_reason(comment: str, *, on_its_line: bool = False) -> bool:
    """A sentence on a setting's own line is about that setting. One above it may only be a heading.

    >>> [gives_a_reason(it) for it in ("Feeds can repeat a row", "Run the tests", "severity: warn")]
    [True, False, False]
    >>> [gives_a_reason(it, on_its_line=True) for it in ("the vendor resends orders", "TODO: make it error")]
    [True, False]
    """
    text, words = comment.lower(), len(comment.split())
    sentence = on_its_line and words > 3 and not _NOTE_TO_SELF.search(text)
    return sentence or (words > 2 and bool(_REASON.search(text)))
