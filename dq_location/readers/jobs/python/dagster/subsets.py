"""Which of a dbt command's tests Dagster's schedules, sensors and automation conditions run.

dagster-dbt makes an asset of each model, seed and snapshot, and a check of each data test on one asset. A run
of all of them keeps the command's own selection. Any other names its assets one by one, so it runs no test of
a source or an ephemeral model; and if it leaves a check out, it runs no test that is not a check.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct

from dq_location.model.job import Invocation, Run, Trigger
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.dbt.graph import Node, Resource
from dq_location.readers.dbt.runs.methods import DATASETS
from dq_location.readers.dbt.runs.orchestrated import Nodes, split_off, with_tests
from dq_location.readers.jobs.python.dagster.selection import (
    STATES,
    ByDbt,
    ByGroup,
    ByKey,
    ByMaterialization,
    ByPrefix,
    Leaf,
    Possible,
    Relatives,
    Selected,
    Selection,
    perhaps,
    possible,
    surely,
)

_BY_HAND = frozenset({Trigger.MANUAL})


class Launcher(Struct, frozen=True):
    """A schedule, a sensor or an automation condition, with what it selects of one step."""

    selection: Selection
    place: Location
    # A word in it that is not understood.
    unread: Location | None = None

    @property
    def doubt(self) -> Location:
        why = f"the files do not show whether {self.place.note} at {self.place.span} runs it"
        return self.unread or Location(self.place.span, why)


class Subsets(Struct, frozen=True):
    # The selection of `@dbt_assets`.
    assets: ByDbt = ByDbt(())
    launchers: tuple[Launcher, ...] = ()
    # The command selects further nodes itself, whatever the run has selected.
    widened: bool = False
    checks: bool = True
    source_checks: bool = False
    # What hides the failure of a test that is no check, and any reason to doubt that.
    unchecked: tuple[Location | None, Location | None] = (None, None)

    def parts(self, run: Run, builds: frozenset[str], nodes: Nodes) -> Iterator[Run]:
        step, call = _Step(self, nodes), run.invocation
        launches = [(launcher, step.launched(launcher.selection)) for launcher in self.launchers]
        certain = _union(surely(states, Selected.CHECK) for _, states in launches)
        tested = _union(perhaps(states, Selected.CHECK) for _, states in launches)
        tested |= run.tests if self.widened and launches else frozenset()
        built = _union(perhaps(states, Selected.ASSET) for _, states in launches)
        if not (built | tested) & (run.builds | run.tests):
            yield from self._by_failure(replace(run, job=replace(run.job, triggers=_BY_HAND)), step)
            return
        # Whichever run builds an asset also tests it, unless some run may build it untested.
        kept, chain = run.tests & tested, call.chain
        for launcher, states in launches:
            dropped, place = (run.tests - certain) & states[Selected.ASSET], launcher.place
            if doubtful := dropped & kept:
                unsure = replace(call, unread=(*call.unread, launcher.doubt))
                yield from self._by_failure(split_off(run, doubtful, unsure), step)
                kept -= doubtful
            if dropped - tested and chain is call.chain:
                chain = (Location(place.span, f"{place.note} does not run them on new data"), *chain)
        scheduled = replace(with_tests(run, kept), builds=run.builds & (built | step.inlined(built)))
        yield from self._by_failure(replace(scheduled, invocation=replace(call, chain=chain)), step)

    def _by_failure(self, run: Run, step: "_Step") -> Iterator[Run]:
        tolerated, doubt = self.unchecked
        hidden = run.tests - step.checks if tolerated else frozenset()
        call: Invocation = replace(run.invocation, tolerated=tolerated, doubt=doubt)
        yield with_tests(run, run.tests - hidden)
        yield split_off(run, hidden, call)


class _Step:
    """The assets and checks that dagster-dbt makes of one `@dbt_assets`."""

    def __init__(self, subsets: Subsets, nodes: Nodes) -> None:
        self._nodes = nodes
        chosen = nodes.among(nodes.selected(subsets.assets.select, subsets.assets.exclude))
        self._assets = {
            node.id: node for node in chosen if node.resource in DATASETS and _kind(node) != "ephemeral"
        }
        self.checks: set[str] = set()
        # The assets with any of which each unit comes along.
        self._anchors = {id: {id} for id in self._assets}
        for id, test in nodes.graph.tests.items():
            node, read = nodes.graph.nodes.get(id), set(nodes.read_by(id))
            own = _checked_dataset(node, test.dataset) if node and subsets.checks else None
            if own in self._assets:
                self.checks.add(id)
                read = {own}
            elif own and subsets.source_checks and nodes.graph.nodes[own].resource is Resource.SOURCE:
                self.checks.add(id)
                read = nodes.selector.downstream({own}, 1)
            self._anchors[id] = read & self._assets.keys()
        self._units = frozenset(self._anchors)
        self._loose = frozenset(id for id, anchors in self._anchors.items() if not anchors)

    def inlined(self, built: frozenset[str]) -> set[str]:
        """The ephemeral models that these assets hold."""
        above = self._nodes.among(self._nodes.selector.upstream(built & self._assets.keys()))
        return {node.id for node in above if _kind(node) == "ephemeral"}

    def launched(self, selection: Selection) -> Possible:
        """As `possible`, where a test's check stands for whether dbt runs it."""
        states = possible(selection, self._units, self._leaf)
        least, most = surely(states, Selected.ASSET), perhaps(states, Selected.ASSET)
        automated = isinstance(selection, ByMaterialization)
        may_drop = states[Selected.ASSET] & self.checks
        drops = may_drop - perhaps(states, Selected.CHECK) - states[Selected.NEITHER]
        assets = self._assets.keys()
        others = self._units - self.checks - self._loose
        built = assets | {id for id in others if id not in self._nodes.graph.nodes}
        answer = {state: states[state] & self.checks for state in STATES}
        answer[Selected.NEITHER] |= others - least
        if automated:
            answer = {state: states[state] - self._loose for state in STATES}
        else:
            answer[Selected.BOTH] |= most & (built if drops else others)
            answer[Selected.ASSET] |= most & (others - built) if may_drop else frozenset()
        if most and assets <= most and self.checks <= perhaps(states, Selected.CHECK):
            answer[Selected.BOTH] |= self._loose
        if most and (automated or may_drop or not assets <= least):
            answer[Selected.ASSET] |= self._loose
        return answer

    def _leaf(self, leaf: Leaf) -> Possible:
        everything = set(self._assets)
        match leaf:
            case ByDbt(select, exclude):
                return self._by_dbt(
                    *(self._nodes.selected(select, exclude, most=way) for way in (False, True))
                )
            case ByKey(parts, translated):
                named = {id for id, node in self._assets.items() if _key(node)[-1:] == parts[-1:]}
                # A longer key may as well be that of the source of the same name.
                sure = len(parts) == 1 or parts[-1] not in self._source_names
                return self._between(named if sure else set(), named or (everything if translated else set()))
            case ByPrefix(parts):
                named = {id for id, node in self._assets.items() if _key(node)[: len(parts)] == parts}
                return self._between(named, named)
            case ByGroup(name):
                named = {id for id, node in self._assets.items() if _group(node) == name}
                return self._between(named, named)
            case ByMaterialization(states):
                kinds = {id: states.get(_kind(node), states["table"]) for id, node in self._assets.items()}
                return {
                    state: self._with_tests({id for id in kinds if state in kinds[id]}) for state in STATES
                }
            case Relatives(start, upstream, depth, include_self):
                inner = possible(start, self._units, self._leaf)
                walk = self._nodes.selector.upstream if upstream else self._nodes.selector.downstream
                reached = walk(surely(inner, Selected.ASSET) & everything, depth)
                # Assets that are not dbt's may lead to any other.
                return self._between(
                    reached - (set() if include_self else perhaps(inner, Selected.ASSET)), everything
                )

    def _by_dbt(self, least: frozenset[str], most: frozenset[str]) -> Possible:
        """Here a check is selected by itself, and not with its asset."""
        answer = dict(self._between(set(least), set(most)))
        lost = (answer[Selected.BOTH] & self.checks) - most
        alone = (answer[Selected.NEITHER] & self.checks & least) - answer[Selected.BOTH]
        answer[Selected.BOTH] -= lost
        answer[Selected.NEITHER] -= alone
        return answer | {Selected.ASSET: lost, Selected.CHECK: alone}

    def _between(self, least: set[str], most: set[str]) -> Possible:
        states = {
            Selected.BOTH: self._with_tests(most),
            Selected.NEITHER: self._units - self._with_tests(least),
        }
        return {state: states.get(state, frozenset()) for state in STATES}

    def _with_tests(self, assets: set[str]) -> frozenset[str]:
        return frozenset(
            id for id, anchors in self._anchors.items() if assets and not anchors.isdisjoint(assets)
        )

    @cached_property
    def _source_names(self) -> set[str]:
        return {node.name for node in self._nodes.graph.nodes.values() if node.resource is Resource.SOURCE}


def _union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset[str]().union(*sets)


def _kind(node: Node) -> str:
    return str(node.config.get("materialized", "view")) if node.resource is Resource.MODEL else node.resource


def _meta(node: Node) -> Mapping[str, object]:
    meta = node.config.get("meta")
    own = meta.get("dagster") if isinstance(meta, Mapping) else None
    return own if isinstance(own, Mapping) else {}


def _key(node: Node) -> tuple[str, ...]:
    stated = _meta(node).get("asset_key") or [node.config.get("schema"), node.name]
    return tuple(map(str, filter(None, stated if isinstance(stated, list) else [stated])))


def _group(node: Node) -> str:
    return str(_meta(node).get("group") or node.config.get("group") or "default")


def _checked_dataset(test: Node, attached: str | None) -> str | None:
    """A singular test that reads several datasets is a check only if its `meta` names one."""
    if test.resource is not Resource.TEST:
        return None
    if len(set(test.parents)) == 1:
        return test.parents[0]
    return attached if attached in test.parents and (test.test_name or _meta(test).get("ref")) else None
