"""Forms of SQL that keep a test from returning a row. Each is a lead for an experiment, not a verdict."""

from msgspec import Struct
from sqlglot import exp

from dq_location.sql.origins import Origins, Slot
from dq_location.sql.quotients import Quotients, quotients


class BlindSpots(Struct, frozen=True):
    # The columns of `NOT IN (subquery)`, which one NULL turns off.
    not_in: tuple[Slot, ...] = ()
    quotients: Quotients = Quotients()


def blind_spots(tree: exp.Expr, origins: Origins) -> BlindSpots:
    return BlindSpots(
        not_in=tuple(slot for node in tree.find_all(exp.In) for slot in _nullable_list(node, origins)),
        quotients=quotients(tree, origins),
    )


def _nullable_list(node: exp.In, origins: Origins) -> list[Slot]:
    query = node.args.get("query")
    if not isinstance(node.parent, exp.Not) or query is None or not query.selects:
        return []
    listed = query.selects[0].unalias()
    traced = origins.of(listed) if isinstance(listed, exp.Column) else []
    return [origin for origin in traced if isinstance(origin, Slot)]
