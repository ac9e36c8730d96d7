"""Git and alert addresses, which may hold secrets."""

import os
import re
from urllib.parse import unquote

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIALS = re.compile(r"(?<=://)[^\s'\"]+@")
# Git's own rule: a colon before any slash.
_REMOTE = re.compile(r"[^/]+:")
# Hiding anything shorter would garble messages and protect nothing.
_SHORTEST_SECRET = 6


class Unset(Exception):
    pass


def is_remote(source: str) -> bool:
    """
    >>> [is_remote(it) for it in ("git@example.com:a/b.git", "https://example.com/a", "../a:b", "a")]
    [True, True, False, False]
    """
    return bool(_REMOTE.match(source))


def expanded(address: str) -> str:
    for name in _VARIABLE.findall(address):
        if not os.environ.get(name):
            raise Unset(f"the environment variable {name} is not set")
    return _VARIABLE.sub(lambda match: os.environ[match[1]], address)


def without_credentials(text: str) -> str:
    """
    >>> without_credentials("cannot reach 'https://ci:p@ss@example.com/a.git'")
    "cannot reach 'https://example.com/a.git'"
    """
    return _CREDENTIALS.sub("", text)


def redacted(text: str, address: str) -> str:
    """The text without anything that the address keeps in a variable or before its host."""
    secrets = [os.environ.get(name, "") for name in _VARIABLE.findall(address)]
    for credentials in _CREDENTIALS.findall(" ".join([address, *secrets])):
        secrets += credentials[:-1].split(":", 1)
    text = without_credentials(text)
    for secret in sorted({*secrets, *map(unquote, secrets)}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text
