"""Phrases that more than one stage writes."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """
    >>> counted(1, "test"), counted(3865, "test"), counted(0, "class", "classes")
    ('1 test', '3,865 tests', '0 classes')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def internal_error(error: Exception, place: str = "") -> str:
    """
    >>> internal_error(KeyError("id"), "a job reader")
    "internal error in a job reader: KeyError: 'id'"
    """
    return f"internal error{place and f' in {place}'}: {type(error).__name__}: {error}"
