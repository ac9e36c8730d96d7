"""Who would be hurt if a dataset were wrong."""

import re
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum

from dq_location.model.dataset import ConsumerKind, Dataset, DatasetKind, Layer
from dq_location.model.repository import Repository
from dq_location.model.span import Location

# A few models that happen to be named like marts do not say what a large project is for.
MIN_MARKED_SHARE = 0.1

_BUILT = (DatasetKind.MODEL, DatasetKind.SNAPSHOT)
_ON_THE_WAY = (Layer.STAGING, Layer.INTERMEDIATE)
_RETIRED_TAG = re.compile(
    r"stale|archived?|retired|inactive|unused|disabled|(?:prod\w*_)?excluded?(?:_(?:from_)?prod\w*)?",
    re.IGNORECASE,
)
_SAYS_DEPRECATED = re.compile(
    r"(?:^\W*|[(\[]|\bthis (?:model|table|view) (?:is|has been) (?:now )?)deprecated\b", re.IGNORECASE
)
_SHELF = re.compile(r"(?:^|/)[\d_.]*(?:archived?|archives|deprecated|attic|backups?)(?:/|$)", re.IGNORECASE)
_SENSITIVE = re.compile(
    r"(?<![a-z])(?:payment|payout|payroll|invoice|billing|revenue|refund|ledger|settlement|tax|price|amount"
    r"|fee|cost|usd|eur|gbp|cent|regulatory|compliance)s?(?![a-z])"
)


class Standing(IntEnum):
    """The most exposed first."""

    PUBLISHED = 0
    MART = 1
    FEEDS = 2
    STAGING = 3
    UNUSED = 4
    SCRATCH = 5


@dataclass(frozen=True, slots=True)
class Use:
    standing: Standing
    # The exposure, mart or leaf that it is or feeds.
    consumer: Location | None = None
    # It is, or only feeds, staging with no money and no extract in it.
    minor: bool = False
    # Why it may not be read after all.
    doubt: str = ""

    @property
    def consumed(self) -> bool:
        return self.standing < Standing.UNUSED

    @property
    def final(self) -> bool:
        """Whether people or programs read the dataset itself."""
        return self.standing <= Standing.MART


def uses_of(repository: Repository) -> dict[str, Use]:
    live = {d.id: d for d in repository.datasets.values() if d.enabled and not _scratch(d, repository)}
    ends = _marked(repository, live)
    leaves = _leaves(repository, live, _upstream(ends, live))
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
            uses[name] = Use(Standing.UNUSED if name in live else Standing.SCRATCH)
            continue
        weighty = name in (feeds_serious if dataset.kind is DatasetKind.SOURCE else serious)
        inner = Standing.STAGING if dataset.layer is Layer.STAGING else Standing.FEEDS
        minor = not (weighty or name in published or name in extracted)
        standing = ends[name].standing if name in ends else inner
        doubt = "" if name in published else _out_of_use(dataset, name in loose_ends)
        uses[name] = Use(standing, reached[name].consumer, minor, doubt)
    return uses


def _out_of_use(dataset: Dataset, loose_end: bool) -> str:
    if dataset.kind in _BUILT and (tag := next(filter(_RETIRED_TAG.fullmatch, dataset.tags), None)):
        return f"{dataset.name} is tagged {tag}, and may no longer be built"
    return f"no model reads {dataset.name}, and it is named as a step on the way" if loose_end else ""


def holds_fixtures(project: str) -> bool:
    """A package's `integration_tests` project does, and nobody reads them."""
    return "integration_test" in project


def _scratch(dataset: Dataset, repository: Repository) -> bool:
    fixture = dataset.kind in _BUILT and holds_fixtures(dataset.project)
    retired = not repository.children(dataset.id) and _SAYS_DEPRECATED.search(dataset.description[:200])
    retired = retired or _SHELF.search(dataset.project)
    return fixture or bool(retired) or dataset.layer is Layer.SCRATCH or "deprecated" in dataset.tags


def _marked(repository: Repository, live: dict[str, Dataset]) -> dict[str, Use]:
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
        elif dataset.layer is Layer.MART and dataset.kind in _BUILT:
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
    leaves += [
        dataset
        for dataset in live.values()
        if (dataset.kind is DatasetKind.TABLE or (dataset.framework, dataset.project) not in models)
        and not holds_fixtures(dataset.project)
        and any(test.dataset == dataset.id for test in repository.tests_reading(dataset.id))
    ]
    return {
        leaf.id: Use(Standing.MART, Location(leaf.span, f"{leaf.name}, the end of its lineage"))
        for leaf in leaves
        if leaf.id not in reached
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
    return bool(_SENSITIVE.search(" ".join(words).lower()))
