"""V564: the detail changes behind an aggregate that is not rebuilt."""

from collections.abc import Callable
from dataclasses import replace

from dq_location.model.proof import Fault, Oracle, Proof
from dq_location.model.rule import Reconciles
from dq_location.model.table import Table
from dq_location.oracles.bench import Bench, Case
from dq_location.oracles.cells import as_number
from dq_location.oracles.faults.jury import Jury
from dq_location.oracles.tables import cells_of, type_of, with_cells, with_rows
from dq_location.oracles.violation import Violation, strange_cells
from dq_location.sql.families import NUMERIC, family_of

_DRIFT = 1000


def drift(fault: Fault, bench: Bench) -> tuple[Proof, ...]:
    repository = bench.repository
    detail = fault.other or ""
    # A reconciliation may read the detail at any stage of its life.
    details = {detail} | repository.ancestors([fault.dataset]) | repository.descendants([detail])
    details -= {fault.dataset} | repository.descendants([fault.dataset])
    name = repository.datasets[detail].name if detail in repository.datasets else "the detail"
    ways: dict[str, Callable[[Case, str], Table]] = {
        f"an amount changed by {_DRIFT:,} in a row of {name}": _changed,
        f"a late row in {name}, in a group that the aggregate lacks": _added,
        f"a row deleted from {name}": _removed,
    }
    proofs: list[Proof] = []
    for planted, change in ways.items():
        jury = Jury(Oracle.DRIFT, (Reconciles,), planted)
        for case in jury.convene(bench, fault.dataset):
            read = [d for d in case.probe.program.datasets if d in details and case.clean[d].rows]
            compares = all(isinstance(rule, Reconciles) for rule in case.test.rules)
            changed = {dataset: change(case, dataset) for dataset in read[:1] if compares}
            jury.hear([case.probe], case.clean, Violation(Oracle.DRIFT, planted, changed))
        jury.absent = [(test, why) for test, why in jury.absent if details.intersection(test.reads)]
        proofs += jury.proofs()
    return tuple(proofs)


def _changed(case: Case, dataset: str) -> Table:
    table, program = case.clean[dataset], case.probe.program
    keys = {column for pair in program.equal for owner, column in pair if owner == dataset}
    amounts = [
        c for c in program.columns(dataset) if c not in keys and family_of(type_of(table, c)) in NUMERIC
    ]
    cells = cells_of(table, table.rows[0], amounts)
    moved = {column: str((as_number(cell or "0") or 0) + _DRIFT) for column, cell in cells.items()}
    return replace(table, rows=(with_cells(table, table.rows[0], moved), *table.rows[1:]))


def _added(case: Case, dataset: str) -> Table:
    table, program = case.clean[dataset], case.probe.program
    keys = [column for pair in program.equal for owner, column in pair if owner == dataset]
    return with_rows(
        table, with_cells(table, case.world.spare[dataset], strange_cells(case.world, dataset, keys))
    )


def _removed(case: Case, dataset: str) -> Table:
    return replace(case.clean[dataset], rows=case.clean[dataset].rows[1:])
