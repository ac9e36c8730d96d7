"""Suites, checkpoints and validations as a Python program builds them."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.gx.suite import Request, Store, Suite
from dq_location.readers.gx.written import CLASS, METHOD, expectations_in
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.values import (
    Term,
    Value,
    items,
    known,
    leaves,
    options,
    text,
)
from dq_location.readers.yaml_nodes import Map

_STORES = frozenset({"suites", "validation_definitions", "checkpoints"})
_CHECKPOINT = re.compile(r"(Simple)?Checkpoint|add_(or_update_)?checkpoint|CheckpointConfig")
_NAMED_SUITE = re.compile(r"(get|add|add_or_update|create)_expectation_suite")
_ADDS_ASSET = re.compile(r"add_\w+_asset")
_NAMES_ASSET = re.compile(r"add_\w+_asset|get_asset|read_(csv|parquet|json)")
# What 0.x wraps data in, which can be handed its suite.
_OLD_DATASET = re.compile(r"Dataset$|^(from_pandas|get_batch|read_[a-z]+)$")
_WHOLE_TABLE = re.compile(r"\s*select\s+\*\s+from\s+([\w.\"`]+)[\s;]*", re.IGNORECASE)
_USES = ("validate", "save_expectation_suite", "get_expectation_suite")
_DOMAIN = ("column", "column_A", "column_B", "column_list", "row_condition")
_MAX_STEPS_TO_DATA = 50
_ADDS = (
    "add_expectation",
    "add_expectations",
    "add_expectation_configuration",
    "add_expectation_configurations",
    "append_expectation",
)


def gx_reply(reader: Interpreter, call: Term) -> Value:
    """A context's stores hand back the very object that was added. `NotImplemented` for any other call."""
    store = call.owner.name if call.owner else ""
    if store in _STORES and call.name in ("add", "add_or_update"):
        return _added(call)
    if store in _STORES and call.name == "get":
        adds = (t for t in reader.trace if t.owner and t.owner.name == store and t.name.startswith("add"))
        return _latest_namesake(call, leaves([[term.arguments, term.keywords] for term in adds]))
    if call.name == "ExpectationSuite":
        call.attributes["expectations"] = reader.new_list([])
        _join(reader, call, call.given("expectations", at=1, default=[]))
    if call.name in _ADDS and call.owner and call.owner.name == "ExpectationSuite":
        _join(reader, call.owner, _added(call))
    if call.name == "get_asset":
        return _latest_namesake(call, (term for term in reader.trace if _ADDS_ASSET.fullmatch(term.name)))
    return NotImplemented


def _latest_namesake(call: Term, earlier: Iterable[Value]) -> Term:
    namesakes = [term for term in earlier if isinstance(term, Term) and _name(term) == _name(call)]
    return namesakes[-1] if namesakes else call


def _added(call: Term) -> Value:
    return next(iter([*(call.arguments or ()), *call.keywords.values()]), Term())


def _join(reader: Interpreter, suite: Term, added: Value) -> None:
    """Keeps `suite.expectations` a list that the program can read, and marks each member with its suite."""
    members = items(added) if isinstance(added, list | tuple) else [] if added is None else [added]
    if isinstance(listed := suite.attributes.get("expectations"), list):
        listed += reader.added(listed, members)
    for member in leaves(members):
        if isinstance(member, Term):
            member.within = (suite,)


def requests_of(call: Term) -> list[Request]:
    """What a call validates; nothing for a call that validates nothing."""
    owner = call.owner or Term()
    if METHOD.fullmatch(call.name):
        return [_alone(call, owner)]
    if call.name == "run_checkpoint":
        return _validations(call) or [Request(checkpoint=_name(call))]
    if call.name == "run":
        stored = _runnable(owner)
        found = (_validations(call) or stored) if stored else []
        return found or ([Request()] if stored is not None or "batch_parameters" in call.keywords else [])
    if call.name == "validate":
        given = call.given("expect", "expectation_suite", at=0)
        suites = [one for option in options(given) if (one := _suite(option, owner))]
        if given is None and _is_validator(owner):
            suites = [_validator_suite(owner)]
        return [_on(owner, suite) for suite in suites] or [Request()] * (call.package == "great_expectations")
    return [Request()] if call.name == "run_validation_operator" else []


def is_repeated(call: Term) -> bool:
    """Whether this is an `expect_` call whose validator keeps the expectation for a later validation."""
    kept = METHOD.fullmatch(call.name) and call.owner and call.owner.called(*_USES)
    return bool(kept) and not is_replaced(call)


def is_replaced(call: Term) -> bool:
    """A validator keeps one expectation of each type for each column and row condition: the last."""
    calls = call.owner.calls if call.owner and METHOD.fullmatch(call.name) else []
    for later in calls[calls.index(call) + 1 :] if call in calls else ():
        if later.name in _USES:
            return False
        if later.name == call.name and later.arm is call.arm and _replaces(later, call):
            return True
    return False


def _replaces(later: Term, earlier: Term) -> bool:
    given = [next(expectations_in(call, call.span)).arguments for call in (later, earlier)]
    domains = [[arguments.get(name) for name in _DOMAIN] for arguments in given]
    return domains[0] == domains[1] and known(domains) and known(list(given[0])) and given[0] != given[1]


def _alone(call: Term, validator: Term) -> Request:
    """An `expect_` call validates its own expectation at once."""
    # The suite takes it in through the validator, unless a later call replaces it.
    own = tuple(replace(one, in_suite=False) for one in expectations_in(call, call.span))
    return _on(validator, replace(_validator_suite(validator), expectations=own, fetched=False))


def requests_of_operator(operator: Term) -> list[Request]:
    """What an operator of either generation of the Airflow provider validates."""
    configured = operator.given("configure_checkpoint", "checkpoint_config")
    if isinstance(configured, Term):
        return _runnable(configured) or [Request()]
    if name := operator.given("checkpoint_name"):
        overrides = operator.given("checkpoint_kwargs")
        given = (
            _validations(Term(keywords=overrides, span=operator.span)) if isinstance(overrides, dict) else []
        )
        return given or [Request(checkpoint=text(name))]
    data = operator.given("configure_batch_definition", default=operator)
    suite = _suite(operator.given("expect", "configure_expectations"), data)
    return [_on(data, suite)] if suite else _validations(operator) or [Request()]


def record(trace: Sequence[Term], store: Store) -> None:
    """Adds all that a program builds to the store, whether or not the program goes on to run it."""
    validators: dict[Term, None] = {}
    for term in trace:
        if METHOD.fullmatch(term.name) and term.owner:
            validators[term.owner] = None
        elif _CHECKPOINT.fullmatch(term.name) or term.name == "ValidationDefinition":
            found = _runnable(term) or []
            shelf = store.definitions if term.name == "ValidationDefinition" else store.checkpoints
            shelf.setdefault(_name(term), found)
            store.suites += [request for request in found if request.suite]
        elif _is_suite(term) and not _is_validator(term.owner) and (suite := _suite(term, None)):
            store.suites.append(Request(suite=suite))
        elif term.name == "validate":
            store.suites += [request for request in requests_of(term) if request.suite]
    for validator in validators:
        store.suites.append(_on(validator, _validator_suite(validator)))
        store.suites += [_alone(call, validator) for call in validator.calls if is_replaced(call)]


def _name(term: Term) -> str:
    return text(
        term.given("name", "expectation_suite_name", "checkpoint_name", "asset_name", at=0, default=UNKNOWN)
    )


def _fetches(term: Term, store: str) -> bool:
    return term.name == "get" and term.owner is not None and term.owner.name == store


def _runnable(term: Value) -> list[Request] | None:
    """None for anything but a checkpoint or a validation definition."""
    if not isinstance(term, Term):
        return None
    if _fetches(term, "checkpoints") or term.name == "get_checkpoint":
        return [Request(checkpoint=_name(term))]
    if _fetches(term, "validation_definitions"):
        return [Request(definition=_name(term))]
    if term.name == "ValidationDefinition":
        return [_on(term.given("data"), _suite(term.given("suite"), None))]
    if not _CHECKPOINT.fullmatch(term.name) or (term.package != "great_expectations" and not term.keywords):
        return None
    if isinstance(inner := term.given("checkpoint"), Term):
        return _runnable(inner)
    definitions = leaves(term.given("validation_definitions", default=[]))
    return (
        [one for item in definitions for one in _runnable(item) or [Request()]]
        or _validations(term)
        or [Request()]
    )


def _validations(call: Term) -> list[Request]:
    """The validations that 0.x arguments spell out."""
    found = []
    for entry in items(call.given("validations", default=[{}])):
        merged = replace(call, keywords=call.keywords | entry) if isinstance(entry, dict) else None
        validator = merged and merged.given("validator")
        if isinstance(validator, Term):
            found.append(_on(validator, _validator_suite(validator)))
        elif merged and (name := merged.given("expectation_suite_name")):
            found.append(_on(merged, Suite(_suite_name(name), call.span, fetched=True)))
        elif merged is None:
            found.append(Request())
    return found


def _suite_name(value: Value) -> str:
    if isinstance(value, Term) and value.owner and value.name in ("name", "expectation_suite_name"):
        return _name(value.owner)
    return text(value)


def _is_suite(term: Term) -> bool:
    return (
        term.name == "ExpectationSuite" or _fetches(term, "suites") or bool(_NAMED_SUITE.fullmatch(term.name))
    )


def _is_validator(term: Term | None) -> bool:
    if term and _OLD_DATASET.search(term.name) and term.given("expectation_suite", "expectation_suite_name"):
        return True
    return bool(
        term and (term.name == "get_validator" or any(METHOD.fullmatch(call.name) for call in term.calls))
    )


def _suite(value: Value, data: Value) -> Suite | None:
    if isinstance(value, str) and value.endswith(".json"):
        return Suite(posixpath.basename(value).removesuffix(".json"), Span(value), fetched=True)
    if isinstance(value, Map) and "expectations" in value:
        return _suite(value.file, data)
    if not isinstance(value, Term):
        return None
    if CLASS.fullmatch(value.name):
        homes = [_name(suite) for suite in value.within if suite.name == "ExpectationSuite"]
        return Suite(
            homes[0] if homes else _stand_in_name(data, value.span),
            value.span,
            tuple(expectations_in(value, value.span)),
            unnamed=not homes,
        )
    if not _is_suite(value):
        return None
    if value.owner and _is_validator(value.owner):
        return _validator_suite(value.owner)
    if inner := _suite(value.given("expectation_suite"), data):
        return inner
    sources = [(value.attributes.get("expectations", value.given("expectations", default=[])), value.span)]
    if value.name != "ExpectationSuite":
        sources += [(_added(call), call.span) for call in value.called(*_ADDS)]
    expectations = tuple(one for given, span in sources for one in expectations_in(given, span))
    named = value.arguments or value.keywords.keys() - {"expectations"}
    name = _name(value) if named else _stand_in_name(data, value.span)
    return Suite(name, value.span, expectations, fetched=value.name != "ExpectationSuite", unnamed=not named)


def _validator_suite(validator: Term) -> Suite:
    calls = [call for call in validator.calls if METHOD.fullmatch(call.name)]
    span = calls[0].span if calls else validator.span
    own = tuple(one for call in calls if not is_replaced(call) for one in expectations_in(call, call.span))
    # A script that writes a stored suite may name it only by assignment, or by the file that it saves.
    homes = [
        validator.given("expectation_suite"),
        *map(validator.attributes.get, ("expectation_suite", "_expectation_suite")),
        *(call.given("filepath", at=0) for call in validator.called("save_expectation_suite")),
    ]
    foreign = (home for home in homes if not (isinstance(home, Term) and _is_validator(home.owner)))
    if given := next(filter(None, (_suite(home, validator) for home in foreign)), None):
        return replace(given, expectations=given.expectations + own)
    name = validator.given("expectation_suite_name", "create_expectation_suite_with_name")
    name = name or validator.attributes.get("expectation_suite_name")
    if name:
        return Suite(_suite_name(name), span, own, fetched=True)
    return Suite(_stand_in_name(validator, span), span, own, unnamed=True)


def _stand_in_name(data: Value, span: Span) -> str:
    """A name for expectations that belong to no named suite."""
    request = _on(data, None)
    return posixpath.splitext(posixpath.basename(request.table or request.asset or span.file))[0]


def _on(data: Value, suite: Suite | None) -> Request:
    """The request to validate the suite on whatever table the data was made from."""
    asset = table = None
    pending = [data]
    for value in pending:
        term = Term(keywords=value) if isinstance(value, dict) else value
        if not isinstance(term, Term) or len(pending) > _MAX_STEPS_TO_DATA:
            continue
        pending += [
            term.owner,
            term.given("batch_request"),
            term.given("batch_parameters", "dataframe", "df"),
        ]
        pending += term.arguments or () if re.search("Dataset$|from_pandas|read_dataframe", term.name) else ()
        if term.name in ("add_table_asset", "read_sql_table"):
            table = table or text(term.given("table_name", default=_name(term)))
        if selected := _WHOLE_TABLE.fullmatch(text(term.given("query", "sql", at=0))):
            table = table or selected[1]
        named = _NAMES_ASSET.fullmatch(term.name)
        asset = asset or term.given("data_asset_name") or (_name(term) if named else None)
    return Request(
        suite=suite,
        asset=asset if isinstance(asset, str) and known(asset) else None,
        table=table if known(table) else None,
    )
