"""The whole audit as both shells want it: examined, waived, and set against the baseline."""

from datetime import date
from pathlib import Path

from dq_location.audit.fix_budget import with_patches
from dq_location.audit.pipeline import Options, examine, excerpts_of, read
from dq_location.config import SettingsError
from dq_location.model.audit import Audit, Debt
from dq_location.model.policy import Policy
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.tree import Tree, Unreadable
from dq_location.triage.baseline import BASELINE_FILE, baseline_text, read_baseline
from dq_location.triage.compare import against_debts, debts_of
from dq_location.triage.parts import about_what_is_new, cut_down
from dq_location.triage.waive import Outgrown, waive


def run_audit(root: Path, options: Options, *, today: date, use_baseline: bool = True) -> Audit:
    """Raises `SettingsError` if the baseline file is damaged."""
    tree = Tree(root, options.policy.exclude)
    audit = examine(tree, read(tree, options), options)
    return conclude(audit, tree, options, today, use_baseline=use_baseline)


def conclude(audit: Audit, tree: Tree, options: Options, today: date, *, use_baseline: bool = True) -> Audit:
    """The last steps alone, for a shell that reads and examines in steps of its own."""
    audit = waived(audit, options.policy, today)
    if use_baseline and BASELINE_FILE in tree:
        audit = about_what_is_new(_against_baseline(audit, tree))
    return with_patches(quoted(audit, tree), tree, options)


def _against_baseline(audit: Audit, tree: Tree) -> Audit:
    comparison = against_debts(audit, _known(tree), BASELINE_FILE)
    # A baseline holds what experiments found, so a static audit cannot tell that any of it is over.
    return replace(audit, comparison=replace(comparison, ended=()) if audit.evidence.static else comparison)


def waived(audit: Audit, policy: Policy, today: date, outgrown: Outgrown = lambda *_: False) -> Audit:
    repository = audit.evidence.repository
    findings, uses = waive(audit.findings, policy.waivers + repository.waivers, repository, today, outgrown)
    return replace(cut_down(audit, findings), waivers=uses)


def quoted(audit: Audit, tree: Tree) -> Audit:
    """Looks up the lines that findings have come to cite since they were made."""
    uncited = [it for it in audit.findings if any(place.span not in audit.excerpts for place in it.locations)]
    return replace(audit, excerpts={**audit.excerpts, **excerpts_of(tree, uncited)})


def baseline_of(audit: Audit, *, prune: bool = False) -> tuple[str, int]:
    """The text of a baseline file and how many subjects it holds. Pruning leaves out all that are new."""
    debts = debts_of(audit, known_only=prune)
    return baseline_text(debts), len(debts)


def _known(tree: Tree) -> list[Debt]:
    try:
        return read_baseline(tree.text(BASELINE_FILE))
    except Unreadable as error:
        raise SettingsError(error.problem.span, error.problem.message) from error
    except ValueError as error:
        raise SettingsError(
            Span(BASELINE_FILE), f"{error}; write it again with `dq-scan baseline`"
        ) from error
