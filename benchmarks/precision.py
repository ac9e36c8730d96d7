"""Draws findings from JSON REPORTS, to be checked against their repositories (docs/accuracy.md)."""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import click

Finding = dict[str, Any]


@click.command(help=__doc__)
@click.argument("reports", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--confirmed", default=100, show_default=True)
@click.option("--flagged", default=50, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(reports: tuple[Path, ...], confirmed: int, flagged: int, seed: int) -> None:
    chance = random.Random(seed)
    findings = [
        finding | {"repository": report.stem}
        for report in sorted(reports)
        for finding in json.loads(report.read_bytes())["findings"]
    ]
    for status, count in (("confirmed", confirmed), ("flagged", flagged)):
        for finding in islice(in_turns([it for it in findings if it["status"] == status], chance), count):
            subject = chance.choice(finding["subjects"]) if finding["subjects"] else None
            told = {key: finding[key] for key in ("repository", "id", "class", "rule", "status", "title")}
            click.echo(json.dumps(told | {"subject": subject}))


def in_turns(findings: Sequence[Finding], chance: random.Random) -> Iterator[Finding]:
    """Each class of each repository takes a turn, so that the largest repository is not the whole draw."""
    strata = defaultdict(list)
    for finding in chance.sample(findings, len(findings)):
        strata[finding["repository"], finding["class"]].append(finding)
    turns = zip_longest(*chance.sample(list(strata.values()), len(strata)))
    return filter(None, chain.from_iterable(turns))


if __name__ == "__main__":
    main()
