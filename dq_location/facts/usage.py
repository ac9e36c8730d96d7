"""Who would be hurt if a dataset were wrong."""

from collections import defaultdict
from enum import IntEnum

from msgspec import Struct

from dq_location.facts import hints
from dq_location.model.dataset import ConsumerKind, Dataset, DatasetKind, Layer
from dq_location.model.repository import Repository
from dq_location.model.span import Location

# A few models that happen to be named like marts do not say what a large project is for.
MIN_MARKED_SHARE = 0.1

_BUILT = (DatasetKind.MODEL, DatasetKind.SNAPSHOT)
_ON_THE_WAY = (Layer.STAGING, Layer.INTERMEDIATE)


class Standing(IntEnum):
    """The most exposed first."""

    PUBLISHED = 0
    MART = 1
    FEEDS = 2
    STAGING = 3
    UNUSED = 4
    SCRATCH = 5


class Use(Struct, frozen=True):
    standing: Standing
    # The exposure, mart or leaf that it is or feeds.
    consumer: Location | None = None
    # It is, or only feeds, staging with no money and no extract in it.
    minor: bool = False
    # Why it may not be read after all.
    doubt: str = ""
    # No model is known to read or to build it.
    unlinked: bool = False

    @property
    def consumed(self) -> bool:
        return self.standing < Standing.UNUSED

    @property
    def final(self) -> bool:
        """Whether people or programs read the dataset itself."""
        return self.standing <= Standing.MART


def uses_of(repository: Repository) -> dict[str, Use]:
    """Scratch and deprecated models count only if something that counts reads them."""
    live = {d.id: d for d in repository.datasets.values() if d.enabled}
    scratch = {name for name, dataset in live.items() if _looks_scratch(dataset)}
    ends = _marked(repository, live, scratch)
    in_use = {name: dataset for name, dataset in live.items() if name not in scratch}
    leaves = _leaves(repository, in_use, _upstream(ends, live))
    ends |= leaves
    finished = {live[name].project for name in ends if live[name].layer not in _ON_THE_WAY}
    loose_ends = {it for it in leaves if live[it].layer in _ON_THE_WAY and live[it].project in finished}
    reached = _upstream(ends, live)
    exports = [c.datasets for c in repository.consumers if c.kind is ConsumerKind.EXPORT]
    exported = {dataset for datasets in exports for dataset in datasets}
    serious = {
        name: use
        for name, use in reached.items()
        if live[name].kind is not DatasetKind.SOURCE
        and (live[name].layer is not Layer.STAGING or _sensitive(live[name]))
    }
    published = {name: use for name, use in ends.items() if use.standing is Standing.PUBLISHED}
    feeds_serious = _upstream(serious | published, live)
    extracted = exported | repository.ancestors(exported)
    uses = {}
    for name, dataset in repository.datasets.items():
        if name not in reached:
            uses[name] = Use(Standing.UNUSED if name in in_use else Standing.SCRATCH)
            continue
        weighty = name in (feeds_serious if dataset.kind is DatasetKind.SOURCE else serious)
        inner = Standing.STAGING if dataset.layer is Layer.STAGING else Standing.FEEDS
        minor = not (weighty or name in published or name in extracted)
        standing = ends[name].standing if name in ends else inner
        doubt = "" if name in published else _out_of_use(dataset, name in loose_ends)
        uses[name] = Use(standing, reached[name].consumer, minor, doubt, reached[name].unlinked)
    return uses


def _out_of_use(dataset: Dataset, loose_end: bool) -> str:
    if dataset.kind in _BUILT and (tag := hints.retiring_tag(dataset)):
        return f"{dataset.name} is tagged {tag}, and may no longer be built"
    return f"no model reads {dataset.name}, and it is named as a step on the way" if loose_end else ""


def _looks_scratch(dataset: Dataset) -> bool:
    fixture = dataset.kind in _BUILT and hints.holds_fixtures(dataset.project)
    return fixture or dataset.layer is Layer.SCRATCH or hints.looks_deprecated(dataset)


def _marked(repository: Repository, live: dict[str, Dataset], scratch: set[str]) -> dict[str, Use]:
    ends = {}
    for consumer in repository.consumers:
        for name in consumer.datasets:
            if name in live and name not in ends:
                reader = Location(consumer.span or live[name].span, f"read by {consumer.name}")
                ends[name] = Use(Standing.PUBLISHED, reader)
    for name, dataset in live.items():
        if name in ends or dataset.package:
            continue
        if dataset.contracted or dataset.public:
            note = f"{dataset.name} {'has a contract' if dataset.contracted else 'is public'}"
            ends[name] = Use(Standing.PUBLISHED, Location(dataset.properties or dataset.span, note))
        elif dataset.layer is Layer.MART and dataset.kind in _BUILT and name not in scratch:
            ends[name] = Use(Standing.MART, Location(dataset.span, f"the mart {dataset.name}"))
    return ends


def _leaves(repository: Repository, live: dict[str, Dataset], reached: dict[str, Use]) -> dict[str, Use]:
    models = defaultdict(list)
    for dataset in live.values():
        if dataset.kind in _BUILT and not dataset.package:
            models[dataset.framework, dataset.project].append(dataset)
    leaves = [
        model
        for project in models.values()
        if sum(model.id in reached for model in project) < MIN_MARKED_SHARE * len(project)
        for model in project
        if not any(child in live for child in repository.children(model.id))
    ]
    # With no lineage to follow, that someone checks a dataset is the evidence that it is read.
    unlinked = [
        dataset
        for dataset in live.values()
        if (dataset.kind is DatasetKind.TABLE or (dataset.framework, dataset.project) not in models)
        and not hints.holds_fixtures(dataset.project)
        and any(test.dataset == dataset.id for test in repository.tests_reading(dataset.id))
    ]
    return {
        it.id: Use(Standing.MART, Location(it.span, f"{it.name}, the end of its lineage"), unlinked=alone)
        for datasets, alone in ((leaves, False), (unlinked, True))
        for it in datasets
        if it.id not in reached
    }


def _upstream(ends: dict[str, Use], live: dict[str, Dataset]) -> dict[str, Use]:
    """The ends, and all that feeds them, each with the most exposed end that it feeds."""
    reached = dict(ends)
    for end, use in sorted(ends.items(), key=lambda item: item[1].standing):
        pending = [end]
        while pending:
            for parent in live[pending.pop()].parents:
                if parent in live and parent not in reached:
                    reached[parent] = use
                    pending.append(parent)
    return reached


def _sensitive(dataset: Dataset) -> bool:
    words = [dataset.name, *dataset.tags, *(column.name for column in dataset.columns)]
    return bool(hints.MONEY.search(" ".join(words).lower()))
