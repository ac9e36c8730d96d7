"""The suites, checkpoints and validation definitions that a GX context keeps as files."""

import posixpath
import re
from collections.abc import Iterator

from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.gx.suite import Expectation, Request, Store, Suite
from dq_location.readers.tree import Tree, Unreadable
from dq_location.readers.yaml_nodes import Map, load

CONFIGURATION = "great_expectations.yml"
_SUITE_PATH = re.compile(r"(expectation|suite|(^|/)g[xe]/).*\.json$", re.IGNORECASE)
_SUITE_STORE = re.compile(r"(^|/)(gx|great_expectations)/expectations/")
_SUITE_TEXT = re.compile(
    rb'"expectation_suite_name"|"expect_\w+"|"expectations"\s*:\s*\[\s*\]|"unexpected_rows_'
)
_RUNNABLE_PATH = re.compile(r"(^|/)(checkpoints|validation_definitions)/.*\.(ya?ml|json)$")
_RUNNABLE_TEXT = re.compile(rb'expectation_suite_name|"validation_definitions"|"batch_definition"')
_OUTPUT = re.compile(r"(^|/)(uncommitted|validations|data_docs)/")
# An inferred connector names a table `schema.table`, and a file by its name.
_TABLE = re.compile(r"\w+\.(?!csv|json|parquet|xlsx?|tsv)\w+")
_SNIFFED_BYTES = 100_000


def read_stored(tree: Tree, problems: list[Problem]) -> Store:
    store = Store()
    tables: dict[str, str] = {}
    for path in tree.files:
        try:
            if posixpath.basename(path) == CONFIGURATION:
                tables |= dict(_tables(_document(tree, path)))
            elif _RUNNABLE_PATH.search(path) and _RUNNABLE_TEXT.search(tree.head(path, _SNIFFED_BYTES)):
                _add_runnable(_document(tree, path), store)
            elif _is_suite(tree, path):
                store.suites += _suites(_document(tree, path))
        except Unreadable as error:
            problems.append(error.problem)
    for requests in (store.suites, *store.checkpoints.values(), *store.definitions.values()):
        requests[:] = [replace(one, table=one.table or tables.get(one.asset or "")) for one in requests]
    return store


def _is_suite(tree: Tree, path: str) -> bool:
    """Raises `Unreadable`."""
    if not _SUITE_PATH.search(path) or _OUTPUT.search(path):
        return False
    content = tree.head(path, _SNIFFED_BYTES)
    if not content.strip() and _SUITE_STORE.search(path):
        raise Unreadable(Span(path), "this suite's file is empty")
    return bool(_SUITE_TEXT.search(content))


def _document(tree: Tree, path: str) -> Map:
    document = load(tree, path)
    return document if isinstance(document, Map) else Map(path)


def _stored_name(path: str) -> str:
    """A store finds an entry by its path, with dots for slashes."""
    inside = re.split(r"(?:^|/)(?:expectations|checkpoints|validation_definitions)/", path)
    file = inside[-1] if len(inside) > 1 else posixpath.basename(path)
    return posixpath.splitext(file)[0].replace("/", ".")


def _tables(configuration: Map) -> Iterator[tuple[str, str]]:
    sources = configuration.map("fluent_datasources")
    for source in map(sources.map, sources):
        assets = source.map("assets")
        for name in assets:
            if assets.map(name).get("type") == "table":
                yield str(name), str(assets.map(name).get("table_name") or name)


def _suites(document: Map) -> list[Request]:
    if not isinstance(document.get("expectations"), list):
        return []
    expectations = []
    for entry in document.seq("expectations").maps():
        key, given = "type" if "type" in entry else "expectation_type", entry.map("kwargs")
        if not isinstance(entry.get(key), str):
            raise Unreadable(entry.span(), "this expectation has no type")
        expectations.append(
            Expectation(entry[key], given, entry.span(key), {name: given.span(name) for name in given})
        )
    declared = document.get("name") or document.get("expectation_suite_name")
    name = _stored_name(document.file) if "expectations/" in document.file or not declared else str(declared)
    return [Request(suite=Suite(name, document.span("expectations"), tuple(expectations)))]


def _add_runnable(document: Map, store: Store) -> None:
    name = _stored_name(document.file)
    if "suite" in document:
        store.definitions[name] = [
            _request(document.map("suite"), "name", document.map("data").map("asset").get("name"))
        ]
    elif "validation_definitions" in document:
        named = document.seq("validation_definitions").maps()
        store.checkpoints[name] = [Request(definition=str(one.get("name"))) for one in named]
    else:
        store.checkpoints[name] = [*_validations(document), *_batches(document)]


def _validations(checkpoint: Map) -> Iterator[Request]:
    """Those of a 0.x checkpoint, whose own keys are the defaults of each."""
    for entry in checkpoint.seq("validations").maps() or ([] if "batches" in checkpoint else [checkpoint]):
        batch = {**checkpoint.map("batch_request"), **entry.map("batch_request")}
        holder = entry if entry.get("expectation_suite_name") else checkpoint
        request = _request(holder, "expectation_suite_name", batch.get("data_asset_name"))
        yield replace(request, table=request.asset) if _TABLE.fullmatch(request.asset or "") else request


def _batches(checkpoint: Map) -> Iterator[Request]:
    """What the oldest form of checkpoint validates."""
    for batch in checkpoint.seq("batches").maps():
        table = batch.map("batch_kwargs").get("table")
        for name in batch.seq("expectation_suite_names"):
            yield Request(suite=Suite(str(name), batch.span(), fetched=True), table=table and str(table))


def _request(holder: Map, key: str, asset: object) -> Request:
    suite = Suite(str(holder[key]), holder.span(key), fetched=True) if holder.get(key) else None
    return Request(suite=suite, asset=str(asset) if asset else None)
