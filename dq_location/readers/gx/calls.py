"""Suites, checkpoints and validations as a Python program builds them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Span
from dq_location.readers.gx.suite import Expectation, Request, Store, Suite
from dq_location.readers.jobs.python.expressions import OPERATOR
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.values import (
    Class,
    Term,
    Value,
    items,
    known,
    leaves,
    options,
    surely,
    text,
)

_STORES = frozenset({"suites", "validation_definitions", "checkpoints"})
_CLASS = re.compile(r"Expect(?!ation)[A-Z]\w+|UnexpectedRowsExpectation")
_METHOD = re.compile(r"expect_(column|table|compound|multicolumn|select)_\w+")
_CHECKPOINT = re.compile(r"(Simple)?Checkpoint|add_(or_update_)?checkpoint|CheckpointConfig")
_NAMED_SUITE = re.compile(r"(get|add|add_or_update|create)_expectation_suite")
_ADDS = (
    "add_expectation",
    "add_expectations",
    "add_expectation_configuration",
    "add_expectation_configurations",
    "append_expectation",
)
_OPERATORS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">="}
# The positional parameters of the 0.x methods, by the first pattern that fits.
_POSITIONAL = {
    r"table_row_count_to_be": "min_value max_value",
    r"table_\w+_count_to_equal": "value",
    r"ordered_list|compound|multicolumn|select": "column_list",
    r"match_set": "column_set",
    r"pair": "column_A column_B",
    r"between": "column min_value max_value",
    r"_set$": "column value_set",
    r"regex_list": "column regex_list",
    r"regex": "column regex",
    r"of_type": "column type_",
    r"type_list": "column type_list",
    r"": "column value",
}


def gx_reply(reader: Interpreter, call: Term) -> Value:
    """A context's stores hand back the very object that was added. `NotImplemented` for any other call."""
    store = call.owner.name if call.owner else ""
    if store in _STORES and call.name in ("add", "add_or_update"):
        return next(iter([*(call.arguments or ()), *call.keywords.values()]), Term())
    if store in _STORES and call.name == "get":
        adds = [
            term
            for term in reader.trace
            if term.owner and term.owner.name == store and term.name.startswith("add")
        ]
        added = [
            leaf
            for term in adds
            for leaf in leaves([term.arguments, term.keywords])
            if isinstance(leaf, Term)
        ]
        return next((term for term in reversed(added) if _name(term) == _name(call)), call)
    if call.name == "get_asset":
        adds = [term for term in reader.trace if re.fullmatch(r"add_\w+_asset", term.name)]
        return next((term for term in reversed(adds) if _name(term) == _name(call)), call)
    return NotImplemented


def requests_of(call: Term) -> list[Request]:
    """What a call validates; nothing for a call that validates nothing."""
    owner = call.owner or Term()
    if _METHOD.fullmatch(call.name):
        suite = replace(
            _validator_suite(owner), expectations=tuple(_expectations(call, call.span)), fetched=False
        )
        return [_on(owner, suite)]
    if call.name == "run_checkpoint":
        return _validations(call) or [Request(checkpoint=_name(call))]
    if call.name == "run":
        stored = _runnable(owner)
        found = _validations(call) or stored if stored else []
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
    later = (
        call.owner.called("validate", "save_expectation_suite", "get_expectation_suite") if call.owner else []
    )
    return bool(_METHOD.fullmatch(call.name) and later)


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
        if _METHOD.fullmatch(term.name) and term.owner:
            validators[term.owner] = None
        elif _CHECKPOINT.fullmatch(term.name) or term.name == "ValidationDefinition":
            found = _runnable(term) or []
            (store.definitions if term.name == "ValidationDefinition" else store.checkpoints).setdefault(
                _name(term), found
            )
            store.suites += [request for request in found if request.suite]
        elif _is_suite(term) and not _is_validator(term.owner) and (suite := _suite(term, None)):
            store.suites.append(Request(suite=suite))
        elif term.name == "validate":
            store.suites += [request for request in requests_of(term) if request.suite]
    store.suites += [_on(validator, _validator_suite(validator)) for validator in validators]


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
    return bool(
        term and (term.name == "get_validator" or any(_METHOD.fullmatch(call.name) for call in term.calls))
    )


def _suite(value: Value, data: Value) -> Suite | None:
    if isinstance(value, str) and value.endswith(".json"):
        return Suite(posixpath.basename(value).removesuffix(".json"), Span(value), fetched=True)
    if not isinstance(value, Term):
        return None
    if _CLASS.fullmatch(value.name):
        return Suite(_stand_in_name(data, value.span), value.span, tuple(_expectations(value, value.span)))
    if not _is_suite(value):
        return None
    if value.owner and _is_validator(value.owner):
        return _validator_suite(value.owner)
    if inner := _suite(value.given("expectation_suite"), data):
        return inner
    sources = [(value.given("expectations", default=[]), value.span)]
    sources += [
        ([call.arguments, list(call.keywords.values())[:1]][not call.arguments], call.span)
        for call in value.called(*_ADDS)
    ]
    expectations = tuple(one for given, span in sources for one in _expectations(given, span))
    name = (
        _name(value)
        if value.arguments or value.keywords.keys() - {"expectations"}
        else _stand_in_name(data, value.span)
    )
    return Suite(name, value.span, expectations, fetched=value.name != "ExpectationSuite")


def _validator_suite(validator: Term) -> Suite:
    calls = [call for call in validator.calls if _METHOD.fullmatch(call.name)]
    span = calls[0].span if calls else validator.span
    own = tuple(one for call in calls for one in _expectations(call, call.span))
    if given := _suite(validator.given("expectation_suite"), validator):
        return replace(given, expectations=given.expectations + own)
    name = validator.given("expectation_suite_name", "create_expectation_suite_with_name")
    name = name or validator.attributes.get("expectation_suite_name")
    return Suite(
        _suite_name(name) if name else _stand_in_name(validator, span), span, own, fetched=bool(name)
    )


def _stand_in_name(data: Value, span: Span) -> str:
    """A name for expectations that belong to no named suite."""
    request = _on(data, None)
    return posixpath.splitext(posixpath.basename(request.table or request.asset or span.file))[0]


def _expectations(value: Value, span: Span) -> Iterator[Expectation]:
    for item in map(surely, value) if isinstance(value, list | tuple) else options(value):
        if isinstance(item, list | tuple):
            yield from _expectations([one for one in item if not isinstance(one, list | tuple)], span)
            continue
        term = Term("ExpectationConfiguration", keywords=item, span=span) if isinstance(item, dict) else item
        if isinstance(term, Term) and term.name == "ExpectationConfiguration":
            kind, given = text(term.given("expectation_type", "type", at=0)), term.given("kwargs", at=1)
            yield Expectation(
                kind, _plain(given if isinstance(given, dict) else {UNKNOWN: UNKNOWN}), term.span
            )
        elif isinstance(term, Term) and (_CLASS.fullmatch(term.name) or _METHOD.fullmatch(term.name)):
            kind = re.sub(r"(?<!^)(?=[A-Z])", "_", term.name).lower()
            names = next(names for pattern, names in _POSITIONAL.items() if re.search(pattern, kind)).split()
            ancestry = reversed(term.kind.ancestry()) if term.kind else ()
            presets = {
                k: v for one in ancestry if isinstance(one, Class) for k, v in one.members.items() if known(v)
            }
            given = (
                presets
                | dict(zip(names, term.arguments or (), strict=False))
                | term.keywords
                | term.attributes
            )
            yield Expectation(kind, _plain(given), term.span, term.lines)
        else:
            yield Expectation(UNKNOWN, {}, span)


def _plain(value: Value, depth: int = 0) -> Value:
    """The value as a stored suite would hold it."""
    if depth > 8:
        return UNKNOWN
    if isinstance(value, dict):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, Term):
        return _plain(_condition(value), depth + 1)
    return str(value) if isinstance(value, str) else value if known(value) else UNKNOWN


def _condition(term: Term) -> Value:
    """`Column("a") > 1` and its kin, and the constants that GX arguments are written with."""
    arguments = term.arguments or []
    if term.name == "Column":
        return {"name": term.given("name", at=0)}
    if term.package == OPERATOR and term.name in ("BitAnd", "BitOr"):
        return {"type": term.name.removeprefix("Bit").lower(), "conditions": arguments}
    if term.package == OPERATOR and term.name in _OPERATORS:
        return {
            "type": "comparison",
            "column": arguments[0],
            "operator": _OPERATORS[term.name],
            "parameter": arguments[1],
        }
    if term.name in ("is_in", "is_not_in"):
        return {
            "type": "comparison",
            "column": term.owner,
            "operator": term.name[3:].upper(),
            "parameter": term.given(at=0),
        }
    if term.name in ("is_null", "is_not_null"):
        return {"type": "nullity", "column": term.owner, "is_null": term.name == "is_null"}
    if (
        term.name in ("date", "datetime")
        and len(arguments) == 3
        and all(isinstance(part, int) for part in arguments)
    ):
        return "{:04}-{:02}-{:02}".format(*arguments)
    return term.name if term.name == "BOOLEAN_ONLY" else UNKNOWN


def _on(data: Value, suite: Suite | None) -> Request:
    """The request to validate the suite on whatever table the data was made from."""
    asset = table = None
    pending = [data]
    for value in pending:
        term = Term(keywords=value) if isinstance(value, dict) else value
        if not isinstance(term, Term) or len(pending) > 50:
            continue
        pending += [
            term.owner,
            term.given("batch_request"),
            term.given("batch_parameters", "dataframe", "df"),
        ]
        pending += term.arguments or () if re.search("Dataset$|from_pandas|read_dataframe", term.name) else ()
        if term.name in ("add_table_asset", "read_sql_table"):
            table = table or text(term.given("table_name", default=_name(term)))
        if selected := re.fullmatch(
            r"\s*select\s+\*\s+from\s+([\w.\"`]+)[\s;]*", text(term.given("query", "sql", at=0)), re.I
        ):
            table = table or selected[1]
        named = re.fullmatch(r"add_\w+_asset|get_asset|read_(csv|parquet|json)", term.name)
        asset = asset or term.given("data_asset_name") or (_name(term) if named else None)
    return Request(
        suite=suite,
        asset=asset if isinstance(asset, str) and known(asset) else None,
        table=table if known(table) else None,
    )
