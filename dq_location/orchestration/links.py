"""Addresses of source lines."""

import posixpath
import re
from collections.abc import Callable
from urllib.parse import quote

from dq_location.model.span import Span
from dq_location.orchestration.addresses import without_credentials
from dq_location.orchestration.checkout import Checkout
from dq_location.orchestration.settings import Watched

# Gives an empty text where no address is known.
Linker = Callable[[Span], str]

_REMOTE = re.compile(
    r"(?:(?P<web>https?://[\w.:-]+)/|ssh://(?P<ssh>[\w.-]+)(?::\d+)?/|\w+@(?P<scp>[\w.-]+):/?)"
    r"(?P<path>[\w./~-]+?)(?:\.git)?/?"
)
_LINE_BY_HOST = {
    "github": "blob/{commit}/{file}#L{line}",
    "gitlab": "-/blob/{commit}/{file}#L{line}",
    "bitbucket.org": "src/{commit}/{file}#lines-{line}",
}


def linker(watched: Watched, checkout: Checkout) -> Linker:
    """
    >>> from pathlib import Path
    >>> shop = Watched("shop", "git@github.com:acme/shop.git", folder="dbt")
    >>> linker(shop, Checkout(Path(), "1a2b"))(Span("models/my orders.sql", 7))
    'https://github.com/acme/shop/blob/1a2b/dbt/models/my%20orders.sql#L7'
    """
    template = (watched.link or _implied(watched.source)).replace("{commit}", checkout.commit)

    def link(span: Span) -> str:
        file = quote(posixpath.normpath(f"{watched.folder}/{span.file}"), errors="replace")
        return template.replace("{line}", str(span.line)).replace("{file}", file)

    return link


def _implied(source: str) -> str:
    remote = _REMOTE.fullmatch(without_credentials(source))
    if not remote:
        return ""
    site = remote["web"] or f"https://{remote['ssh'] or remote['scp']}"
    return next(
        (f"{site}/{remote['path']}/{line}" for host, line in _LINE_BY_HOST.items() if host in site), ""
    )
