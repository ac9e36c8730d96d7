"""Hides the failure of each gating test command in the repositories of a folder, and counts those reported.

python benchmarks/recall_jobs.py ~/repositories
"""

from collections import Counter
from pathlib import Path
from random import Random

import click

from dq_location.audit.pipeline import Options, examine, read
from dq_location.model.audit import Audit
from dq_location.model.data_test import Kind
from dq_location.model.finding import DefectClass
from dq_location.model.proof import Outcome
from dq_location.model.span import Span
from dq_location.readers.tree import Tree

ENDINGS = (" || true", " || echo failed", " || exit 0")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=0)
@click.option("--skip", multiple=True, help="The name of a repository to leave out.")
def main(folder: Path, seed: int, skip: tuple[str, ...]) -> None:
    outcomes: Counter[str] = Counter()
    for root in sorted(path for path in folder.iterdir() if path.is_dir() and path.name not in skip):
        tree, random = Tree(root), Random(f"{seed} {root.name}")
        weakened = []
        for span in gating_commands(tree):
            if text := with_ending(tree.text(span.file), span.line, random.choice(ENDINGS)):
                tree = tree.patched({span.file: text})
                weakened.append(span)
        findings = jobs_audited(tree).findings if weakened else ()
        for span in weakened:
            citing = (f for f in findings if span in {place.span for place in f.locations})
            statuses = sorted(f.status.value for f in citing if f.defect is DefectClass.NEVER_RUNS)
            outcome = next(iter(statuses), "missed")
            outcomes[outcome] += 1
            if outcome != "confirmed":
                click.echo(f"{root.name} {span}: {outcome}")
    click.echo(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))


def jobs_audited(tree: Tree) -> Audit:
    return examine(tree, read(tree, Options(static=True)), Options(), only=frozenset())


def gating_commands(tree: Tree) -> list[Span]:
    """Those written in shell."""
    evidence = jobs_audited(tree).evidence
    tests = {test.id for test in evidence.repository.tests.values() if test.kind is not Kind.CONSTRAINT}
    caught = (run for run, proof in evidence.failures.items() if proof.outcome is Outcome.CAUGHT)
    gating = (run for run in caught if not tests.isdisjoint(run.tests))
    spans = {run.invocation.span for run in gating if run.invocation.skeletons and not run.uncertain}
    return sorted(span for span in spans if not span.file.endswith(".py"))


def with_ending(text: str, line: int, ending: str) -> str | None:
    """None where the command is inside YAML quotes, which an ending would break, or has an `||` already."""
    lines, last = text.split("\n"), line - 1
    if lines[last].partition("run:")[2].strip().startswith(("'", '"')):
        return None
    while lines[last].endswith("\\"):
        last += 1
    if "||" in lines[last]:
        return None
    command, mark, comment = lines[last].partition(" #")
    lines[last] = command + ending + mark + comment
    return "\n".join(lines)


if __name__ == "__main__":
    main()
