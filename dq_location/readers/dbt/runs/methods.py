"""Which nodes each selection method matches, before any graph operator."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate, takewhile

from dq_location.model.job import UNKNOWN
from dq_location.readers.dbt.graph import TESTS, Node, Resource, is_older
from dq_location.readers.dbt.runs.spec import Criterion, Method, Rejected
from dq_location.readers.tree import Tree, join

DATASETS = (Resource.MODEL, Resource.SEED, Resource.SNAPSHOT)
# dbt also knows types that hold no data and no tests.
RESOURCE_TYPES = (*Resource, "analysis", "operation", "saved_query", "function", "macro", "doc", "group")

_CONFIGURABLE = (*DATASETS, Resource.TEST, Resource.SOURCE)
_DEFAULT_CONFIG: Mapping[Resource, Mapping[str, object]] = {
    Resource.MODEL: {"materialized": "view", "access": "protected"},
    Resource.SEED: {"materialized": "seed"},
    Resource.SNAPSHOT: {"materialized": "snapshot"},
    Resource.TEST: {"materialized": "test", "severity": "error", "error_if": "!= 0", "warn_if": "!= 0"},
}
_CHOICES: Mapping[Method, Collection[str]] = {
    Method.RESOURCE_TYPE: RESOURCE_TYPES,
    Method.TEST_TYPE: ("generic", "schema", "singular", "data", "unit"),
    Method.VERSION: ("latest", "prerelease", "old", "none"),
}
# Methods whose value is a dotted name, with the number of parts in its full form.
_DOTTED = {Method.SOURCE: 3} | dict.fromkeys(
    (Method.EXPOSURE, Method.METRIC, Method.SEMANTIC_MODEL, Method.SAVED_QUERY, Method.UNIT_TEST), 2
)
# Joins those parts; no name holds it, so a wildcard stays within its part.
DOT = "\0"


class Index:
    """Looks nodes up by each method's keys, enabled or not. Keys are worked out on first use."""

    def __init__(self, nodes: Mapping[str, Node], project: str, exists: Callable[[str], bool]) -> None:
        self.nodes = nodes
        self._project = project
        self._exists = exists
        self._keys: dict[tuple[Method, tuple[str, ...]], dict[str, list[str]]] = {}
        self._matches: dict[tuple[Method, tuple[str, ...], str], frozenset[str]] = {}

    def matches(self, criterion: Criterion) -> frozenset[str]:
        """Every node that it can match, whatever an earlier run or a run-time value turns out to be."""
        key = (criterion.method, criterion.keys, criterion.value)
        if key not in self._matches:
            self._matches[key] = frozenset(self._search(criterion))
        return self._matches[key]

    def keys(self, method: Method, config: tuple[str, ...] = ()) -> Mapping[str, Sequence[str]]:
        if (method, config) not in self._keys:
            found = defaultdict(list)
            for node in self.nodes.values():
                for key in _keys(node, method, config):
                    found[key].append(node.id)
            self._keys[method, config] = dict(found)
        return self._keys[method, config]

    def _search(self, criterion: Criterion) -> Iterable[str]:
        method, value = criterion.method, criterion.value.replace(UNKNOWN, "*")
        if method is Method.SOURCE_STATUS:
            return self.keys(Method.RESOURCE_TYPE).get(Resource.SOURCE, ())
        if method is Method.RESULT and value in ("error", "skipped"):
            # A test that finds bad rows ends as `fail`, so neither of these selects it again.
            return ()
        # A bare run-time value may hold a method of its own.
        if criterion.stateful or (method is Method.FQN and criterion.value.startswith(UNKNOWN)):
            return self.nodes
        if method is Method.FQN:
            return self._named(value)
        if method in _CHOICES and value not in _CHOICES[method] and not criterion.unknown:
            raise Rejected(f"`{value}` is not a value that {method}: takes")
        keys = self.keys(method, criterion.keys)
        if method is Method.PATH:
            return (node for path in self._paths(keys, value) for node in keys[path])
        pattern = self._pattern(criterion, value)
        literal = method in (Method.CONFIG, Method.ACCESS) and not criterion.unknown
        if literal or not _wild(pattern):
            return keys.get(pattern, ())
        return (node for key, nodes in keys.items() if fnmatchcase(key, pattern) for node in nodes)

    def _pattern(self, criterion: Criterion, value: str) -> str:
        if criterion.method is Method.PACKAGE and value == "this":
            return self._project
        if criterion.method is Method.CONFIG:
            return _config_key(value, criterion.keys)
        if criterion.method not in _DOTTED:
            return value
        parts, length = value.split("."), _DOTTED[criterion.method]
        if len(parts) > length:
            raise Rejected(f"`{criterion.raw}` has more than {length} parts")
        if criterion.method is Method.SOURCE and len(parts) == 1:
            parts.append("*")
        return DOT.join(["*"] * (length - len(parts)) + parts)

    def _paths(self, paths: Collection[str], glob: str) -> Iterable[str]:
        """dbt globs the project's own folder, so a package's node matches only where the paths coincide."""
        parts = posixpath.normpath(glob).split("/")
        if _wild(glob):
            found = [path for path in paths if _globbed(path.split("/"), parts)]
        else:
            found = [path for path in ["/".join(parts)] if path in paths]
        return filter(self._exists, found)

    def _named(self, selector: str) -> Iterable[str]:
        parts = selector.split(".")
        plain = list(takewhile(lambda part: not _wild(part), parts))
        candidates = [*self.keys(Method.FQN).get(plain[-1], ()), *self._versioned] if plain else self.nodes
        nodes = (node for node in map(self.nodes.__getitem__, candidates) if node.resource != Resource.SOURCE)
        if selector == "*":
            return (node.id for node in nodes)
        return (
            node.id
            for node in nodes
            if any(_has_name(node, fqn, parts, len(plain)) for fqn in (node.fqn, node.fqn[1:]))
        )

    @cached_property
    def _versioned(self) -> list[str]:
        return [node.id for node in self.nodes.values() if node.version is not None]


def existing_in(tree: Tree, project: str) -> Callable[[str], bool]:
    return lambda path: join(project, path) in tree or bool(tree.under(join(project, path)))


def _wild(pattern: str) -> bool:
    return any(character in pattern for character in "*?[]")


def _has_name(node: Node, fqn: Sequence[str], parts: list[str], plain: int) -> bool:
    """`plain` parts come before the first wildcard, which may match any number of segments."""
    selector, versioned = ".".join(parts), node.version is not None and len(fqn) > 1
    leaf = fqn[-2] if versioned else fqn[-1]
    if leaf == selector or (versioned and "_".join(fqn[-2:]) == "_".join(parts[-2:])):
        return True
    segments = ".".join(fqn).split(".")
    if len(segments) < len(parts) or segments[:plain] != parts[:plain]:
        return False
    return (
        plain == len(parts)
        or fnmatchcase(".".join(segments[plain:]), ".".join(parts[plain:]))
        or (len(parts) == 1 and fnmatchcase(leaf, selector))
    )


def _globbed(path: Sequence[str], glob: Sequence[str]) -> bool:
    reached = {0}
    for part in glob:
        if part == "**" and reached:
            reached = set(range(min(reached), len(path) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(path) and fnmatchcase(path[at], part)}
    return len(path) in reached


def _keys(node: Node, method: Method, config: tuple[str, ...]) -> Iterable[str]:
    match method:
        case Method.FQN:
            return () if node.resource is Resource.SOURCE else ".".join(node.fqn).split(".")
        case Method.TAG:
            return node.tags
        case Method.PATH:
            folders = accumulate(node.path.split("/"), "{}/{}".format)
            return (*folders, node.yaml_path) if node.yaml_path else folders
        case Method.FILE:
            return posixpath.basename(node.path), posixpath.splitext(posixpath.basename(node.path))[0]
        case Method.PACKAGE:
            return (node.package,)
        case Method.RESOURCE_TYPE:
            return (node.resource,)
        case Method.CONFIG:
            return _config(node, config)
        case Method.GROUP:
            return _config(node, ("group",)) if node.resource is not Resource.SOURCE else ()
        case Method.ACCESS | Method.VERSION if node.resource is Resource.MODEL:
            return _config(node, ("access",)) if method is Method.ACCESS else (_age(node),)
        case Method.TEST_NAME | Method.TEST_TYPE if node.resource in TESTS:
            return _test_keys(node, method)
        case _ if method in _DOTTED and method.value == node.resource.value:
            source = node.fqn[-2:-1] if method is Method.SOURCE else ()
            return (DOT.join((node.package, *source, node.name)),)
    return ()


def _test_keys(node: Node, method: Method) -> tuple[str, ...]:
    if node.resource is Resource.UNIT_TEST:
        return (node.name if method is Method.TEST_NAME else "unit",)
    if method is Method.TEST_NAME:
        return (node.test_name,) if node.test_name else ()
    return ("data", "generic", "schema") if node.test_name else ("data", "singular")


def _config(node: Node, keys: tuple[str, ...]) -> list[str]:
    if node.resource not in _CONFIGURABLE:
        return []
    if keys == ("tags",) and node.resource not in TESTS:
        # Tags add up over the levels of configuration, where other settings replace each other.
        return list(node.tags)
    value: object = {"enabled": node.enabled, **_DEFAULT_CONFIG.get(node.resource, {}), **node.config}
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    values = value if isinstance(value, list | tuple) else [value]
    # A selector's value is text, so it never equals a number.
    return [_config_key(str(item), keys) for item in values if isinstance(item, str | bool)]


def _config_key(value: str, keys: tuple[str, ...]) -> str:
    return value.lower() if keys == ("severity",) or value.lower() in ("true", "false") else value


def _age(node: Node) -> str:
    if node.version is None:
        return "none"
    own, latest = node.version, node.latest_version or node.version
    return "latest" if own == latest else "old" if is_older(own, latest) else "prerelease"
