"""Rules on what became of each guard: nothing lost, a loss, or a loss with a doubt."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from dq_location.model.change import Guard, Retrial
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.finding import Subject
from dq_location.model.proof import Outcome, Proof, Verdict, Weakness
from dq_location.model.rule import Recency, RowCount, Rule, Statistic
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.sql.analysis.emptiness import returns_no_row
from dq_location.triage.compare import DELETED, LEFT_BEHIND, NO_LONGER_RUN, WEAKENED
from dq_location.triage.gate.change import Change, in_words, places_read
from dq_location.triage.gate.declared import COUNTING, SLICE, Cause, can_block, implies, looser_setting
from dq_location.triage.gate.doubts import Doubts
from dq_location.triage.gate.guards import Gates

# Their trials plant a fault far past the limit, which a wider limit catches too.
_TABLE_LIMITS = (Recency, RowCount, Statistic)
_REWRITTEN = "it was rewritten, and also catches rows that it passed"
_WIDENED = "a wider rule may be the right one"


class Loss(Struct, frozen=True):
    rule: str
    subject: Subject
    # The test's id in the base, the test in words, and what happened to it.
    earlier: str
    test: str
    what: str
    location: Location
    # Losses with the same rule, cause and doubt become one finding. It holds no line number.
    cause: str
    doubt: str = ""
    proofs: tuple[Proof, ...] = ()


def losses_of(change: Change, retrials: Iterable[tuple[Guard, Retrial]]) -> list[Loss]:
    judge, left = _Judge(change), list(_left_behind(change))
    broken = {loss.earlier for loss in left}
    ruled = (judge.loss(guard, retrial) for guard, retrial in retrials if guard.test.id not in broken)
    losses = [*left, *filter(None, ruled)]
    # One edit to a macro is one rewrite, though the trials of only some of its tests may show that.
    rewritten = {it.cause for it in losses if it.doubt == _REWRITTEN}
    return [replace(it, doubt=it.doubt or _REWRITTEN) if it.cause in rewritten else it for it in losses]


def _left_behind(change: Change) -> Iterator[Loss]:
    """Tests that name a column which the change took away. The warehouse will reject their SQL."""
    after = change.after
    for earlier, name in change.links.tests.items():
        test = after.executions[name].test
        lost = [
            (dataset, column)
            for dataset in test.reads
            for column in sorted(change.lost_columns(change.earlier_datasets.get(dataset, "")))
        ]
        if not lost or not test.enabled or test.package or test.kind in (Kind.UNIT, Kind.CONSTRAINT):
            continue
        read = places_read(test, after)
        for dataset, column in [place for place in lost if place in read][:1]:
            table = after.repository.datasets[dataset]
            renamed = change.links.column(change.earlier_datasets[dataset], column)
            what = f"{table.name} no longer has the column {column}"
            what += f", which is now {renamed}" if renamed != column else ""
            words, place = in_words(test, after.repository), Location(test.span, what)
            yield Loss(LEFT_BEHIND, _subject(test), earlier, words, what, place, f"{dataset} {column}")


class _Judge:
    def __init__(self, change: Change) -> None:
        self._change, self._gates = change, Gates(change.after)
        self._doubts = Doubts(change, self._gates)
        self._before, self._after = change.before.repository, change.after.repository

    def loss(self, guard: Guard, retrial: Retrial) -> Loss | None:
        new, proof = guard.successor, retrial.proof
        others = [it for it in guard.heirs if new is None or it.id != new.id]
        if proof.outcome is not Outcome.SURVIVED and self._taken_over(guard.test, others, proof):
            return None
        if new is None:
            loss = self._deleted(guard)
        elif can_block(new) and new not in guard.heirs:
            loss = self._no_longer_run(guard, new)
        elif cause := self._cause(guard.test, new, retrial):
            origin, words = cause.origin or new.span, in_words(new, self._after)
            place, key = Location(origin, cause.what), f"{origin.file} {cause.what}"
            loss = Loss(WEAKENED, _subject(new), guard.test.id, words, cause.what, place, key, cause.doubt)
        else:
            return None
        doubt = loss.doubt or next(self._doubts.about(guard, retrial), "")
        if doubt and loss.rule == DELETED:
            loss = replace(loss, cause=guard.test.name)
        return replace(loss, doubt=doubt, proofs=() if proof.outcome is Outcome.CAUGHT else (proof,))

    def _taken_over(self, old: DataTest, others: Sequence[DataTest], proof: Proof) -> bool:
        """Whether other tests were seen to do its work, or are declared to."""
        wanted, dataset = self._change.rules_now(old), self._change.links.dataset(old.dataset or "")
        if any(it.id in proof.caught_by for it in others):
            limits = [rule for rule in wanted if isinstance(rule, _TABLE_LIMITS)]
            alike = [rule for it in others for rule in it.rules if type(rule) in map(type, limits)]
            return not alike or _keeps(alike, limits)
        strict = [it for it in others if it.dataset == dataset and not looser_setting(old, it)]
        if any(self._change.is_same_test(old, it) and it.query for it in strict):
            return True
        return bool(wanted) and _keeps([rule for it in strict for rule in it.rules], wanted)

    def _deleted(self, guard: Guard) -> Loss:
        old, change = guard.test, self._change
        dataset, words = change.dataset_now(old.dataset), in_words(old, self._before)
        columns = change.columns_now(old)
        subject = Subject(dataset.id if dataset else old.dataset, columns[0] if len(columns) == 1 else None)
        home: Span = old.span
        if dataset:
            declared = (column.span for column in dataset.columns if column.name in columns and column.span)
            home = next(declared, dataset.properties or dataset.span)
        place = Location(home, f"{words} was at {old.span}")
        return Loss(DELETED, subject, old.id, words, "", place, subject.dataset or old.id)

    def _no_longer_run(self, guard: Guard, new: DataTest) -> Loss:
        run, doubt = guard.run, ""
        if guard.trigger is None:
            doubt = "the files do not show that it did before"
        elif unsure := self._gates.perhaps(new.id, guard.trigger):
            doubt = f"the job {unsure.job.name} may still do so: {unsure.uncertain or 'it is unclear'}"
        what, span = "no job stops for a failure", new.span
        if run:
            what = f"the job {run.job.name} no longer stops for a failure"
            same = (
                it
                for it in self._after.runs
                if (it.job.system, it.job.name) == (run.job.system, run.job.name)
            )
            span = next(same, run).invocation.span
        words, place = in_words(new, self._after), Location(span, "it used to gate them")
        return Loss(NO_LONGER_RUN, _subject(new), guard.test.id, words, what, place, what, doubt)

    def _cause(self, old: DataTest, new: DataTest, retrial: Retrial) -> Cause | None:
        """Why a test that still runs lets more through; None if it does not."""
        change, outcome = self._change, retrial.proof.outcome
        then, now = change.before.trials[old.id], change.after.trials[new.id]
        setting, written = looser_setting(old, new), new.definition or new.span
        edited = not change.is_same_sql(old.query, new.query)
        stubbed = (
            edited
            and new.query
            and returns_no_row(new.query)
            and not (old.query and returns_no_row(old.query))
        )
        if can_block(new) and (stubbed or (now.verdict is Verdict.INERT and outcome is not Outcome.CAUGHT)):
            return replace(setting, doubt="") if setting else Cause("it can no longer fail", written)
        if setting and setting.doubt in (SLICE, COUNTING) and outcome is Outcome.SURVIVED:
            rolling = Weakness.ROLLING_SLICE in {*now.weaknesses} - {*then.weaknesses}
            return replace(setting, doubt="") if rolling or setting.doubt == COUNTING else setting
        if setting and not (setting.doubt == SLICE and retrial.searched):
            return setting
        lapsed = [rule for rule in change.rules_now(old) if not _keeps(new.rules, [rule])]
        if outcome is Outcome.SURVIVED:
            if self._by_arguments(old, new):
                return Cause("its rule was widened", new.span, _WIDENED)
            doubt = _REWRITTEN if retrial.rewritten else ""
            return Cause("its SQL no longer catches what it caught", written, doubt)
        if any(outcome is Outcome.NOT_RUN or isinstance(rule, _TABLE_LIMITS) for rule in lapsed):
            return Cause("its rule was widened", new.span, _WIDENED)
        # Where neither side can be tried, rules that still hold are all that can be asked for.
        if outcome is Outcome.NOT_RUN and edited and (not old.rules or then.verdict is not Verdict.UNPROVEN):
            return Cause("its SQL changed", written, f"the two were not compared: {retrial.proof.reason}")
        return None

    def _by_arguments(self, old: DataTest, new: DataTest) -> bool:
        """Whether the declaration changed, and not the SQL behind it."""
        if new.kind is Kind.SINGULAR:
            return False
        if new.definition is None:
            return True
        is_edited = self._change.is_edited
        return not is_edited(new.definition.file) and (is_edited(new.span.file) or old.span != new.span)


def _keeps(rules: Sequence[Rule], wanted: Iterable[Rule]) -> bool:
    return all(any(implies(rule, it) for rule in rules) for it in wanted)


def _subject(test: DataTest) -> Subject:
    return Subject(test.dataset, test.columns[0] if len(test.columns) == 1 else None, test.id)
