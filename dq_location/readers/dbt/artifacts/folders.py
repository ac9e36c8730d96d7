"""Opens the folders of artifacts, and tells which project each file is about."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import md5
from itertools import product
from pathlib import Path
from typing import Generic

from msgspec import Struct

from dq_location.model.policy import ArtifactFolder
from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.readers.dbt.artifacts.formats import (
    BadArtifact,
    Catalog,
    Kind,
    Manifest,
    Results,
    content_of,
    decoded,
)
from dq_location.readers.tree import folder_of, join

FILES = ("manifest.json", "catalog.json", "run_results.json", "sources.json")


class Opened(Struct, Generic[Kind], frozen=True):
    span: Span
    content: Kind


class Artifacts(Struct, frozen=True):
    """Where two files speak of one node, the earlier wins."""

    manifests: Sequence[Opened[Manifest]] = ()
    catalogs: Sequence[Opened[Catalog]] = ()
    results: Sequence[Opened[Results]] = ()
    problems: list[Problem] = []

    def about(self, project: str, packages: Collection[str]) -> "Artifacts":
        """Those of one project. `packages` are its own, since strangers install the same others."""
        manifests = [it for it in self.manifests if _is_of(it.content, project)]
        # Several projects may include one local package. A manifest beside a file tells whose the file is.
        others = {folder_of(it.span.file) for it in self.manifests}
        others -= {folder_of(it.span.file) for it in manifests}

        def is_ours(file: Opened[Catalog] | Opened[Results]) -> bool:
            return _names_any(
                _ids(file.content), [project] if folder_of(file.span.file) in others else packages
            )

        return Artifacts(manifests, list(filter(is_ours, self.catalogs)), list(filter(is_ours, self.results)))

    def foreign_to(self, projects: Collection[str], packages: Collection[str]) -> Iterator[Problem]:
        for manifest in self.manifests:
            if not any(_is_of(manifest.content, project) for project in projects):
                name = manifest.content.metadata.project_name or "another project"
                yield not_used(manifest.span, f"it is of {name}, and no such dbt project is here")
        others: list[Opened[Catalog] | Opened[Results]] = [*self.catalogs, *self.results]
        for other in others:
            if not _names_any(_ids(other.content), packages):
                yield not_used(other.span, "it names no node of a dbt project that is here")


def open_artifacts(folders: Sequence[ArtifactFolder]) -> Artifacts:
    problems = [
        not_used(Span(folder.name), f"it holds none of {', '.join(FILES)}")
        for folder in folders
        if not any(holds(folder, name) for name in FILES)
    ]

    def opened(kind: type[Kind], *names: str) -> Iterator[Opened[Kind]]:
        for folder, name in product(folders, names):
            span = Span(join(folder.name, name))
            try:
                if holds(folder, name):
                    yield Opened(span, read_artifact(folder, name, kind))
            except BadArtifact as error:
                problems.append(not_used(span, str(error)))

    return Artifacts(
        list(opened(Manifest, Manifest.FILE)),
        list(opened(Catalog, Catalog.FILE)),
        list(opened(Results, Results.FILE, "sources.json")),
        problems,
    )


def holds(folder: ArtifactFolder, name: str) -> bool:
    return os.path.isfile(folder.path / name)  # noqa: PTH113 - `Path.is_file` raises where access is denied


def read_artifact(folder: ArtifactFolder, name: str, kind: type[Kind]) -> Kind:
    """Raises `BadArtifact`."""
    path = Path(os.path.realpath(folder.path / name))
    if folder.within and not path.is_relative_to(folder.within.resolve()):
        raise BadArtifact("it lies outside the repository")
    return decoded(content_of(path), kind)


def not_used(span: Span, why: str) -> Problem:
    """No class depends on an artifact, so none is left out for want of it."""
    return Problem(span, f"not used: {why}", blocks=False, classes=())


def _is_of(manifest: Manifest, project: str) -> bool:
    digest = md5(project.encode(errors="replace"), usedforsecurity=False).hexdigest()
    return manifest.metadata.project_name == project or manifest.metadata.project_id == digest


def _ids(artifact: Catalog | Results) -> Iterable[str]:
    if isinstance(artifact, Catalog):
        return (*artifact.nodes, *artifact.sources)
    return (result.unique_id for result in artifact.results)


def _names_any(ids: Iterable[str], packages: Collection[str]) -> bool:
    return any(id.partition(".")[2].partition(".")[0] in packages for id in ids)
