"""One use of a generic test, with its arguments rendered."""

from collections.abc import Mapping

from msgspec import Struct


class Ref(Struct, frozen=True):
    """An argument that is a `ref()` or a `source()`."""

    dataset: str


class TestCall(Struct, frozen=True):
    # As written before the dot; for a bare name, the package that defines it, if that is known.
    package: str | None
    name: str
    # Plain values, lists, dictionaries and `Ref`s. Holds `column_name`, but not `model` or any setting.
    arguments: Mapping[str, object]
    # The id of the dataset that it guards.
    dataset: str
    # dbt's `where` setting, in `dialect`. It slices the guarded dataset only.
    where: str | None
    # A sqlglot dialect name.
    dialect: str
    # The version that `dbt deps` would install; None for the latest.
    version: str | None = None

    # Keeps pytest from collecting this class.
    __test__ = False
