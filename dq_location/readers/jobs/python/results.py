"""What the result objects of dbt, GX, Soda, SQLMesh and `subprocess` say about a pass and a failure."""

from dq_location.model.values import replace
from dq_location.readers.jobs.python.operators import Status
from dq_location.readers.jobs.python.values import Level, Result, Value

_TRUE_UNLESS_FAILED = frozenset({"success", "is_ok", "is_successful", "is_success", "wasSuccessful"})
_TRUE_IF_FAILED = frozenset({"is_failed", "has_failures", "has_check_fails", "is_failure"})
_FAILURE_COUNTS = frozenset({"number_of_checks_failed", "unsuccessful_expectations", "unexpected_count"})
# A test that finds bad rows is not an error of the tool.
_ERRORS = {"exception": None, "has_errors": False, "has_error_logs": False, "raised_exception": False}


def reading(result: Result, name: str) -> Value:
    """An attribute, a key or a method's answer."""
    failed = result.level is Level.FAIL
    if name in _TRUE_UNLESS_FAILED:
        return not failed
    if name in _TRUE_IF_FAILED:
        return failed
    if name in _FAILURE_COUNTS:
        return int(failed)
    match name:
        case "returncode" | "exit_code" | "return_code" | "wait" | "poll":
            return result.exit_code * failed
        case "status":
            return Status("fail" if failed else "pass")
        case "is_passed":
            return result.level is Level.PASS
        case "is_warned" | "has_check_warns":
            return result.level is Level.WARN
        case "has_checks_warn_or_fail" | "has_check_warns_or_fails":
            return result.level is not Level.PASS
        case "get_checks_fail":
            return [replace(result, whole=False)] * failed
    return _ERRORS.get(name, replace(result, whole=False))


def raises(result: Result, method: str) -> str | None:
    """The exception with which a method reports the result."""
    if method == "assert_no_checks_warn_or_fail" and result.level is not Level.PASS:
        return "AssertionError"
    if result.level is not Level.FAIL:
        return None
    names = {
        "check_returncode": "CalledProcessError",
        "assert_no_checks_fail": "AssertionError",
        "assert_ok": "SodaException",
    }
    return names.get(method)
