"""Regular expressions for SodaCL's named formats, written from the descriptions in its documentation."""

import re

from dq_location.readers.soda.thresholds import Unsupported

_DAY, _MONTH, _YEAR = "(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])", "[0-9]{4}"
_CLOCKS = {"12h": "(0?[0-9]|1[0-2]):[0-5][0-9]", "24h": "([01]?[0-9]|2[0-3]):[0-5][0-9]"}
_IPV4 = r"[0-9]{1,3}(\.[0-9]{1,3}){3}"
_FIXED = {
    "credit card number": "[0-9]{16}|[0-9]{4}([ -][0-9]{4}){3}|[0-9]{5}( [0-9]{5}){3}",
    "date eu": f"{_DAY}[-./]{_MONTH}[-./]{_YEAR}",
    "date us": f"{_MONTH}[-./]{_DAY}[-./]{_YEAR}",
    "date inverse": f"{_YEAR}[-./]{_MONTH}[-./]{_DAY}",
    "date iso 8601": f"{_YEAR}-{_MONTH}-{_DAY}([T ]{_CLOCKS['24h']}(:[0-9.]+)?(Z|[-+][0-9:]+)?)?",
    "email": r"[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}",
    "ip address": _IPV4,
    "ipv4 address": _IPV4,
    "ipv6 address": "[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}",
    "phone number": r"(\+[0-9]{1,2} )?([0-9]{3}[ -])?[0-9]{3}[ -][0-9A-Z]{4}",
    "uuid": "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    **{f"time {hours} nosec": clock for hours, clock in _CLOCKS.items()},
    **{f"{w} {hours}": f"{c}:[0-5][0-9]" for hours, c in _CLOCKS.items() for w in ("time", "timestamp")},
}
_NUMERIC = re.compile("(?:(negative|positive) )?(integer|decimal|percentage|money)(?: (comma|point))?")
_SIGNS = {None: "[-+]?", "negative": "-", "positive": r"\+?"}
_MARKS = {None: "[.,]", "comma": ",", "point": r"\."}


def format_regex(name: str) -> str:
    """
    >>> format_regex("negative integer")
    '^(-[0-9]+)$'
    """
    name = " ".join(name.lower().split())
    if name in _FIXED:
        return f"^({_FIXED[name]})$"
    match = _NUMERIC.fullmatch(name)
    if not match:
        raise Unsupported(f"the format `{name}` is not known")
    sign, kind, mark = match.groups()
    decimal = f"[0-9]+({_MARKS[mark]}[0-9]+)?"
    bodies = {"integer": "[0-9]+", "percentage": f"{decimal} ?%", "money": f"[$€£¥]?{decimal}( ?[A-Z]{{3}})?"}
    return f"^({_SIGNS[sign]}{bodies.get(kind, decimal)})$"
