"""A node's settings, inherited through layers that each remember their lines."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.dbt.project import Package
from dq_location.readers.yaml_nodes import Map

# Values may still hold Jinja, which is rendered only if they are asked for.
Layer = Mapping[str, Setting[Any]]
Render = Callable[[Setting[Any]], Setting[Any]]

_UNSET: Setting[Any] = Setting(None)


def written(entry: Map, key: str, alias: Span | None = None) -> Setting[Any]:
    return Setting(entry.get(key), entry.span(key), entry.alias(key) or alias)


def layer_of(entry: Map, *promoted: str) -> Layer:
    """An entry's `config:`, over the keys that older projects write beside it."""
    config = entry.map("config")
    beside = {key: written(entry, key) for key in promoted if key in entry}
    return beside | {str(key): written(config, key, entry.alias("config")) for key in config}


def listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


class Trees:
    """The settings that dbt_project.yml hands down by resource type and folder."""

    def __init__(self) -> None:
        self._layers: dict[int, Layer] = {}

    def layers(self, package: Package, section: str, fqn: Sequence[str]) -> list[Layer]:
        settings = package.settings
        key = "tests" if section == "data_tests" and section not in settings else section
        level, alias = settings.get(key), settings.alias(key)
        found = []
        for name in (*fqn, None):
            if not isinstance(level, Map):
                break
            if id(level) not in self._layers or alias:
                layer = {
                    str(key).removeprefix("+").strip(): written(level, key, alias)
                    for key, value in level.items()
                    if str(key).startswith("+") or not isinstance(value, Map)
                }
                found.append(layer if alias else self._layers.setdefault(id(level), layer))
            else:
                found.append(self._layers[id(level)])
            alias = level.alias(name) or alias
            level = level.get(name)
        return found


class Config(Struct, frozen=True):
    render: Render
    # Weakest first.
    inherited: Sequence[Layer] = ()
    # These beat a `config()` call: a generic test's YAML, and the root project's word on a package.
    overriding: Sequence[Layer] = ()

    def called(self, layer: Layer) -> "Config":
        """With what `config()` calls in the node's SQL have set."""
        return replace(self, inherited=(*self.inherited, layer)) if layer else self

    def without(self, key: str) -> "Config":
        return replace(self, overriding=(*self.overriding, {key: _UNSET}))

    def setting(self, key: str) -> Setting[Any]:
        for layers in (self.overriding, self.inherited):
            for layer in reversed(layers):
                if key in layer:
                    return self.render(layer[key])
        return _UNSET

    def value(self, key: str) -> Any:
        return self.setting(key).value

    def flag(self, key: str, default: Setting[bool]) -> Setting[bool]:
        setting = self.setting(key)
        if setting.origin is None or isinstance(setting.value, bool):
            return default if setting.value is None else setting
        word = str(setting.value).strip().lower()
        if word in ("true", "false", "1", "0"):
            return replace(setting, value=word in ("true", "1"))
        return replace(setting, value=default.value, known=setting.value is None)

    def each(self, key: str) -> list[Setting[Any]]:
        """The key's value in every layer that has one, as written, weakest first."""
        return [layer[key] for layer in (*self.inherited, *self.overriding) if key in layer]

    def tags(self, more: Iterable[object] = ()) -> tuple[str, ...]:
        found = [tag for setting in self.each("tags") for tag in listed(self.render(setting).value)]
        return tuple(dict.fromkeys(map(str, (*found, *more))))

    def merged(self, key: str) -> dict[Any, Any]:
        """For `meta` and the like, which layers add to."""
        values = (self.render(setting).value for setting in self.each(key))
        return {name: item for value in values if isinstance(value, dict) for name, item in value.items()}

    def summary(self, *rendered: str) -> dict[str, object]:
        """Every value as written, but for the keys that are worth rendering."""
        layers = (*self.inherited, *self.overriding)
        values = {key: setting.value for layer in layers for key, setting in layer.items()}
        return values | {key: self.value(key) for key in rendered if key in values}
