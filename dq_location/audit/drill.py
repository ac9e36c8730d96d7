"""Follows every incident that a table or a column can have, to its very end."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from dq_location.audit.laboratories import laboratory_of
from dq_location.audit.pipeline import Options, evidence_of
from dq_location.facts.scored import LOADED, feeding_increments, table_incidents
from dq_location.model.dataset import Dataset
from dq_location.model.incident import COLUMN_KINDS, Course, Incident, IncidentKind
from dq_location.model.repository import Repository
from dq_location.model.values import replace
from dq_location.readers.tree import Tree
from dq_location.twin.incidents import column_incidents, key_column
from dq_location.twin.twin import Twin


class NothingToDrill(ValueError):
    """The name is that of no dataset or column, or the fault cannot happen to it."""


def kind_named(name: str) -> IncidentKind:
    """
    >>> kind_named("null-key").name
    'NULL_KEY'
    """
    spelled = name.lower().replace("-", " ").replace("_", " ")
    if kind := next((it for it in IncidentKind if it.lower() == spelled), None):
        return kind
    raise NothingToDrill(f"{spelled} is none of: {', '.join(IncidentKind)}")


def drill(
    tree: Tree,
    repository: Repository,
    options: Options,
    target: str | None,
    kinds: Sequence[IncidentKind] = (),
) -> dict[Incident, Course]:
    """`target` is a dataset or `dataset.column`; None stands for every source and seed that a model reads."""
    datasets, column = _named(target, repository)
    scope = [dataset.id for dataset in datasets] if target else None
    laboratory = laboratory_of(evidence_of(repository, {}), tree, options.progress, only=scope)
    twin, feeding = laboratory.twin, feeding_increments(repository)
    wanted = [
        incident
        for dataset in datasets
        for incident in (
            _of_column(dataset, column, kinds, twin) if column else _of_table(dataset, feeding, twin)
        )
        if not kinds or incident.kind in kinds
    ]
    if not wanted:
        what = " or ".join(kinds) or "incident"
        raise NothingToDrill(f"no {what} can happen to {target or 'a source or seed that a model reads'}")
    options.progress("Following faults", 0, 1)
    return laboratory.drill(wanted)


def _named(target: str | None, repository: Repository) -> tuple[list[Dataset], str | None]:
    enabled = [dataset for dataset in repository.datasets.values() if dataset.enabled]
    if target is None:
        return [it for it in enabled if it.kind in LOADED and repository.children(it.id)], None
    wanted = target.lower()
    table, _, column = wanted.rpartition(".")
    for name, own in ((wanted, None), (table, column)):
        exact = [it for it in enabled if name in (it.name.lower(), it.id.lower())]
        if found := exact or [it for it in enabled if it.name.lower().endswith(f".{name}")]:
            return found, own
    names = [dataset.name.lower() for dataset in enabled]
    close = get_close_matches(wanted, names, n=1) or get_close_matches(table, names, n=1)
    raise NothingToDrill(f"no dataset is named {target}" + "".join(f"; did you mean {it}?" for it in close))


def _of_table(dataset: Dataset, feeding: set[str], twin: Twin) -> Iterator[Incident]:
    for incident in table_incidents(dataset, feeding):
        keyed = incident.kind is IncidentKind.NULL_KEY
        yield replace(incident, column=key_column(dataset.id, twin)) if keyed else incident
    yield from column_incidents(dataset.id, twin)


def _of_column(
    dataset: Dataset, column: str, kinds: Sequence[IncidentKind], twin: Twin
) -> Iterator[Incident]:
    columns = twin.tables[dataset.id].columns
    if column not in columns:
        hint = "".join(f"; did you mean {it}?" for it in get_close_matches(column, columns, n=1))
        raise NothingToDrill(
            f"nothing in the repository shows {dataset.name} to have a column {column}{hint}"
        )
    # A fault that is asked for by name is tried even where it seems unlikely.
    named = [kind for kind in kinds if kind in (*COLUMN_KINDS, IncidentKind.NULL_KEY)]
    if named or column == key_column(dataset.id, twin):
        yield from (Incident(kind, dataset.id, column) for kind in named or [IncidentKind.NULL_KEY])
    if not named:
        yield from (incident for incident in column_incidents(dataset.id, twin) if incident.column == column)
