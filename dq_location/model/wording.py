"""Phrases that more than one stage writes."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """
    >>> counted(1, "test"), counted(3865, "test"), counted(0, "class", "classes")
    ('1 test', '3,865 tests', '0 classes')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
