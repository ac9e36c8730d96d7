"""Lists the missing and the dead links of a column. It requests each one over the network."""

from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote

from msgspec import Struct

from dq_location.expect.database import Database
from dq_location.expect.profile import group_sizes

MAX_URLS = 10_000
SECONDS_PER_URL = 10
CONCURRENT_REQUESTS = 8

_KEPT_IN_A_URL = "%/:=&?~#+!$,;'@()*[]"


class Links(Struct, frozen=True):
    table: str
    column: str
    # Rows with no link.
    missing: int
    checked: int
    # Each link with what went wrong.
    dead: tuple[tuple[str, str], ...]
    complete: bool


def check_links(database: Database, table: str, column: str) -> Links:
    sizes = group_sizes(database, table, column, MAX_URLS + 1)
    urls = [url for url, _ in sizes if url and url.strip()][:MAX_URLS]
    missing = sum(size for url, size in sizes if not url or not url.strip())
    with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
        dead = tuple((url, why) for url, why in zip(urls, pool.map(_trouble, urls), strict=True) if why)
    return Links(table, column, missing, len(urls), dead, complete=len(sizes) <= MAX_URLS)


def _trouble(url: str) -> str:
    url = url.strip()
    if not url.lower().startswith(("http://", "https://")):
        return "not an http or https link"
    # Only these handlers, so that a redirect cannot lead to a file or to another protocol.
    opener = request.OpenerDirector()
    for handler in (
        request.ProxyHandler(),
        request.HTTPHandler(),
        request.HTTPSHandler(),
        request.HTTPRedirectHandler(),
        request.HTTPDefaultErrorHandler(),
        request.HTTPErrorProcessor(),
        request.UnknownHandler(),
    ):
        opener.add_handler(handler)
    try:
        # GET, since many servers refuse HEAD. The body is never read.
        asked = request.Request(quote(url, _KEPT_IN_A_URL), headers={"User-Agent": "data-test-scan"})
        opener.open(asked, timeout=SECONDS_PER_URL).close()
    except HTTPError as error:
        error.close()
        return f"HTTP {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        return str(error.reason if isinstance(error, URLError) else error) or type(error).__name__
    return ""
