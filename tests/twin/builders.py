"""Twins of a few models, each given as its SQL."""

from dq_location.model.dataset import DatasetKind
from dq_location.model.evidence import Evidence
from dq_location.model.repository import Repository
from dq_location.model.values import replace
from dq_location.sql.analysis import shape_of
from dq_location.twin.assemble import build_twin
from tests.oracles.builders import model


def twin_of(dialect="duckdb", *, seeds=(), **queries):
    """`{orders}` in a query is the dataset `orders`, which is a source unless it is given."""
    models = {name: model(name, sql, dialect) for name, sql in queries.items()}
    sources = {name: source(name) for it in models.values() for name in it.parents}
    sources |= {name: source(name, rows) for name, rows in dict(seeds).items()}
    shapes = {name: shape_of(it) for name, it in models.items()}
    return build_twin(Evidence(Repository(datasets=sources | models), shapes, {}, {}, {}))


def source(name, rows=None):
    return replace(model(name, rows=rows), kind=DatasetKind.SOURCE)


def remarks(twin):
    """Why faults cannot be followed through a model, for those where they cannot."""
    return {name: remark for name in twin.design.models if (remark := twin.remark(name))}
