"""Narrows an audit, and so its gate, to the part that one team or one pipeline answers for."""

from collections.abc import Collection
from datetime import date

from msgspec import Struct

from dq_location.audit.fix_budget import with_patches
from dq_location.audit.pipeline import Options, examine, read
from dq_location.audit.run import conclude, quoted
from dq_location.model.audit import Audit, WaiverState
from dq_location.model.finding import DefectClass, Finding, Subject
from dq_location.model.repository import Repository
from dq_location.model.values import replace
from dq_location.readers.dbt.runs.datasets import selected_datasets
from dq_location.readers.tree import Tree
from dq_location.triage.parts import about_what_is_new, cut_down
from dq_location.triage.waive import files_of, named, within


class EmptyFilter(Exception):
    """A filter that matches nothing would pass the gate for a typing mistake."""


class Filters(Struct, frozen=True):
    """A subject must pass every kind of filter that is given, by any one of its values."""

    classes: tuple[DefectClass, ...] = ()
    paths: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    selectors: tuple[str, ...] = ()

    def __str__(self) -> str:
        kinds = {"class": self.classes, "path": self.paths, "owner": self.owners, "selector": self.selectors}
        return "; ".join(f"{kind} {', '.join(values)}" for kind, values in kinds.items() if values)


def narrowed_audit(
    tree: Tree, options: Options, filters: Filters, today: date, *, use_baseline: bool
) -> Audit:
    """Owners and selectors limit the experiments too. Raises `EmptyFilter` and `SettingsError`."""
    repository = read(tree, options)
    chosen = _chosen(filters, repository, tree)
    audit = _audit_of(chosen, tree, repository, options, today, use_baseline=use_baseline)
    return with_patches(narrow(audit, filters, tree), tree, options)


def explaining_audit(topic: str, tree: Tree, options: Options, today: date) -> Audit:
    """Of the datasets with that name or id; if there are none, of everything."""
    repository = read(tree, options)
    datasets = repository.datasets.values()
    chosen = frozenset(it.id for it in datasets if topic.lower() in (it.name.lower(), it.id.lower())) or None
    audit = _audit_of(chosen, tree, repository, options, today, use_baseline=False)
    return with_patches(_cut(audit, Filters(), chosen, tree) if chosen else audit, tree, options)


def _audit_of(
    chosen: frozenset[str] | None,
    tree: Tree,
    repository: Repository,
    options: Options,
    today: date,
    *,
    use_baseline: bool,
) -> Audit:
    """Without patches. Only its findings about the `chosen` datasets have had their experiments."""
    only = None if options.static else chosen
    audit = examine(tree, repository, options, only=only, in_full=only is not None)
    audit = conclude(audit, tree, replace(options, patches=False), today, use_baseline=use_baseline)
    if only is None:
        return audit
    # That a debt or a waiver has no finding any more cannot be told without the other experiments.
    waivers = tuple(use for use in audit.waivers if use.state is not WaiverState.UNUSED)
    comparison = audit.comparison and replace(audit.comparison, ended=())
    return replace(audit, waivers=waivers, comparison=comparison)


def narrow(audit: Audit, filters: Filters, tree: Tree) -> Audit:
    chosen = _chosen(filters, audit.evidence.repository, tree)
    return _cut(audit, filters, chosen, tree) if str(filters) else audit


def _chosen(filters: Filters, repository: Repository, tree: Tree) -> frozenset[str] | None:
    """The datasets that owners and selectors pick, or None if neither is given. Raises `EmptyFilter`."""
    for pattern in filters.paths:
        if not any(within(file, pattern) for file in tree.files):
            raise EmptyFilter(f"no file matches --path {pattern}; paths are relative to the audited folder")
    picked = [found for found in (_owned(filters, repository), _selected(filters, repository)) if found]
    return frozenset(set.intersection(*picked)) if picked else None


def _cut(audit: Audit, filters: Filters, chosen: Collection[str] | None, tree: Tree) -> Audit:
    repository = audit.evidence.repository

    def passes(finding: Finding, subject: Subject) -> bool:
        files = files_of(finding, subject, repository)
        in_path = not filters.paths or any(
            within(file, pattern) for pattern in filters.paths for file in files
        )
        return in_path and (chosen is None or subject.dataset in chosen)

    findings = tuple(
        replace(finding, subjects=subjects)
        for finding in audit.findings
        if (not filters.classes or {finding.defect, *finding.also} & {*filters.classes})
        and (subjects := tuple(subject for subject in finding.subjects if passes(finding, subject)))
    )
    comparison = audit.comparison
    if comparison:
        new = {it.id: {*audit.new_subjects(it)} for it in findings}
        kept = {it.id: tuple(subject for subject in it.subjects if subject in new[it.id]) for it in findings}
        comparison = replace(
            comparison, introduced={name: subjects for name, subjects in kept.items() if subjects}
        )
    narrowed = replace(cut_down(audit, findings), comparison=comparison, narrowed_to=str(filters))
    return quoted(about_what_is_new(narrowed), tree)


def _owned(filters: Filters, repository: Repository) -> set[str]:
    owned = set()
    for pattern in filters.owners:
        own = {dataset.id for dataset in repository.datasets.values() if named(dataset.owner, pattern)}
        if not own:
            known = sorted({dataset.owner for dataset in repository.datasets.values() if dataset.owner})
            raise EmptyFilter(
                f"no dataset is owned by {pattern}; the owners are: {', '.join(known) or 'none'}"
            )
        owned |= own
    return owned


def _selected(filters: Filters, repository: Repository) -> set[str]:
    selected: set[str] = set()
    for selector in filters.selectors:
        try:
            own = selected_datasets(repository, selector)
        except ValueError as error:
            raise EmptyFilter(f"--select {selector}: {error}") from error
        if not own:
            raise EmptyFilter(f"--select {selector} matches no dataset")
        selected |= own
    return selected
