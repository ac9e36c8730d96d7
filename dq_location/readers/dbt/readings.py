"""Follows a project's plans on every core, or takes their readings from the cache.

A node depends on its own file and on what the whole project shares. So an edit to a model's SQL has that
model read again, and an edit to a macro, a seed, a test or any YAML has every node read again.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from dq_location import cache
from dq_location.readers.dbt.entries import Entry
from dq_location.readers.dbt.graph import Resource
from dq_location.readers.dbt.project import Paths
from dq_location.readers.dbt.reading import Plan, Reading, follow
from dq_location.readers.dbt.templates.limits import CutShort
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.tree import join
from dq_location.workers import spread

_PLANS_A_BATCH = 50
_PLANS_WORTH_A_WORKER = 400


class _Batch(NamedTuple):
    """Some of the plans of one file."""

    slow: bool
    file: str
    number: int


def readings_of(
    plans: Sequence[Plan], renderer: Renderer, documents: Sequence[Entry], *, static: bool
) -> list[Reading]:
    """In the order of the plans."""
    tree = renderer.index.project.root.tree
    shared = _shared(renderer, documents) if cache.is_open() else None

    batches, workers = _batches(plans), max(len(plans) // _PLANS_WORTH_A_WORKER, 1)

    cut_short = CutShort.count

    def lasting(_: object) -> bool:
        return CutShort.count == cut_short

    def read(batch: _Batch) -> list[Reading]:
        def followed() -> list[Reading]:
            return [follow(plans[place], renderer) for place in batches[batch]]

        if shared is None:
            return followed()
        return cache.remembered(
            ("readings", shared, static, batch, tree.digest(batch.file)), followed, lasting
        )

    # Workers start at the back, so the slow plans go there.
    order = sorted(batches)
    results = spread(read, order, per_worker=max(len(batches) // workers, 1))
    done = dict(zip(chain(*map(batches.__getitem__, order)), chain(*results), strict=True))
    return [done[place] for place in range(len(plans))]


def _batches(plans: Sequence[Plan]) -> dict[_Batch, list[int]]:
    """With the places of their plans."""
    batches, counts = defaultdict(list), Counter[tuple[bool, str]]()
    for place, plan in enumerate(plans):
        batches[_Batch(plan.slow, plan.file, counts[plan.slow, plan.file] // _PLANS_A_BATCH)].append(place)
        counts[plan.slow, plan.file] += 1
    return batches


def _shared(renderer: Renderer, documents: Sequence[Entry]) -> bytes:
    """A digest of all that the renderer was made from, and of each file that any node may have it read."""
    index, library, warehouse = renderer.index, renderer.library, renderer.warehouse
    project = index.project
    files = {it.fields.file for it in documents} | {it.file for it in warehouse.targets.values()}
    files |= {it.file for it in renderer.defaults.variables.values()}
    files |= {it.span.file for it in index.definitions if it.resource is not Resource.MODEL}
    files |= {join(folder, ".gitignore") for folder in (".", project.root.folder)}
    files |= {library.test_materialization.file} if library.test_materialization else set()
    for package in project.packages.values():
        files |= {package.settings.file, join(package.folder, ".dbtignore")}
        # Any of these may be a unit test's fixture.
        files |= {it.path for it in package.files(Paths.TESTS, ".csv", ".sql")}
    inputs = (
        [(file, project.root.tree.digest(file)) for file in sorted(files)],
        [(it.id, it.span) for it in index.definitions],
        [(it.key, it.folder, it.installed_in) for it in project.packages.values()],
        (project.pins, project.upstream, index.incomplete, library.packages),
        (warehouse.adapter, renderer.default_target, renderer.defaults.environment),
    )
    return hashlib.sha256(ascii(inputs).encode()).digest()
