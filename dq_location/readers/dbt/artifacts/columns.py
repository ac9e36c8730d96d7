"""Gives a dataset the columns and types that it has in the warehouse."""

from dq_location.model.dataset import Column, Dataset
from dq_location.model.values import replace
from dq_location.readers.dbt.artifacts.formats import CatalogTable
from dq_location.sql.families import Family, family_of


def with_columns(dataset: Dataset, table: CatalogTable) -> Dataset:
    """A described column that the catalog lacks is kept, since it may have been added since."""
    columns = {column.name: column for column in dataset.columns}
    stored = sorted(table.columns.values(), key=lambda column: column.index)
    # BigQuery also lists the fields of an array's elements, which are no columns.
    arrays = tuple(f"{it.name.lower()}." for it in stored if family_of(it.type) is Family.LIST)
    for column in stored:
        if not (name := column.name.lower()).startswith(arrays):
            columns[name] = replace(columns.get(name, Column(name)), type=column.type)
    return replace(dataset, columns=tuple(columns.values()))
