"""Measurements as Markdown. Every ratio is between two processes of the same run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from benchmarks.process import Cost

# By the name of the command; one that was skipped or failed is left out.
Costs = Mapping[str, Cost]

_LABELS = {
    "parse": "`dbt parse`",
    "bouncer": "dbt-bouncer, after it",
    "static": "`audit --static`",
    "full": "`audit`",
    "base": "`audit --base`",
    "dagster": "Dagster run",
}
COMMANDS = tuple(_LABELS)


def ratios(repositories: Mapping[str, Costs]) -> str:
    return _table(
        ["Wall clock", "Target", *repositories],
        (
            [label, target, *(_compared(costs, *names, form=form) for costs in repositories.values())]
            for label, target, form, *names in [
                ("`audit --static` against `dbt parse`", "10x faster, none under 5x", "x", "static", "parse"),
                (
                    "`audit --static` against `dbt parse` and dbt-bouncer",
                    "",
                    "x",
                    "static",
                    "parse",
                    "bouncer",
                ),
                ("`audit` against `dbt parse`", "2x faster", "x", "full", "parse"),
                ("`audit --base` over `audit --static`", "at most 2x", "x", "static", "base"),
                ("Dagster run over `audit`", "at most 5 s more", "s", "full", "dagster"),
            ]
        ),
    )


def costs_of(repositories: Mapping[str, Costs]) -> str:
    return _table(
        ["Process", *repositories],
        (
            [label, *(costs.get(name, "-") for costs in repositories.values())]
            for name, label in _LABELS.items()
        ),
    )


def growth(pairs: Mapping[str, tuple[Cost, Cost]]) -> str:
    def rows() -> Iterator[list[str]]:
        for name, (small, large) in pairs.items():
            factors = (large.wall / small.wall, large.cpu / small.cpu, large.megabytes / small.megabytes)
            yield [name, *(f"{factor:.1f}x" for factor in factors)]

    return _table(["Ten times the (target: at most 12x)", "Wall clock", "CPU", "Memory"], rows())


def listing(costs: Costs) -> str:
    return _table(["Command", "Cost"], ([f"`dq-scan {name}`", cost] for name, cost in costs.items()))


def _compared(costs: Costs, reference: str, *others: str, form: str) -> str:
    if not costs.keys() >= {reference, *others}:
        return "-"
    ours, theirs = costs[reference].wall, sum(costs[name].wall for name in others)
    return f"{theirs / ours:.1f}x" if form == "x" else f"{theirs - ours:+.1f} s"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
