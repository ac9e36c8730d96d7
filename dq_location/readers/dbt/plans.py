"""Lists everything in a project that has to be read."""

from collections.abc import Iterator, Sequence
from functools import partial

from dq_location.readers.dbt.config import layer_of
from dq_location.readers.dbt.consumers import READS, read_consumer
from dq_location.readers.dbt.datasets import read_dataset
from dq_location.readers.dbt.declarations import Declarations
from dq_location.readers.dbt.entries import TEST_KEYS, Entry
from dq_location.readers.dbt.generic_tests import read_generic_test
from dq_location.readers.dbt.graph import Resource
from dq_location.readers.dbt.index import Definition
from dq_location.readers.dbt.project import Paths
from dq_location.readers.dbt.reading import Plan
from dq_location.readers.dbt.singular_tests import read_singular_test, singular_files
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.unit_tests import models_under_test, read_unit_test


def plans_of(renderer: Renderer, documents: Sequence[Entry], *, static: bool) -> Iterator[Plan]:
    index = renderer.index
    for definition in index.definitions:
        slow = definition.resource is Resource.MODEL or (definition.resource is Resource.SEED and not static)
        yield Plan(partial(read_dataset, definition, static=static), definition.span.file, slow)
    for declaration in Declarations(index, renderer.warehouse).all():
        slow = "." in declaration.name and not static
        yield Plan(partial(read_generic_test, declaration, static=static), declaration.span.file, slow)
    for package in index.project.packages.values():
        own = [document for document in documents if document.package is package]
        described = {
            str(fields.get("name")): layer_of(fields)
            for document in own
            for key in TEST_KEYS
            for fields in ([] if document.discard else document.fields.seq(key).maps())
        }
        for file, discard in singular_files(package):
            read = partial(read_singular_test, package, file, discard, described.get(file.stem, {}))
            yield Plan(read, file.path, slow=True)
        fixtures = {
            file.stem + suffix: file.path
            for suffix in (".csv", ".sql")
            for file in package.files(Paths.TESTS, suffix)
        }
        for document in own:
            for entry in document.children("unit_tests"):
                for model in models_under_test(entry, index):
                    path = model.span.file if isinstance(model, Definition) else entry.fields.file
                    yield Plan(
                        partial(read_unit_test, entry, model, fixtures, static=static), path, not static
                    )
            for resource in READS:
                for entry in document.children(f"{resource}s"):
                    if not entry.discard:
                        yield Plan(partial(read_consumer, resource, entry), entry.fields.file)
