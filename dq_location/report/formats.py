"""Turns an audit into any of the report formats."""

from importlib import import_module

from dq_location.model.audit import Audit
from dq_location.report.view import Format, View

__all__ = ["Format", "View", "render"]


def render(audit: Audit, form: Format, view: View | None = None) -> str:
    # Each format is a module of its own name, loaded only when it is asked for.
    report: str = import_module(f"dq_location.report.{form}").render(audit, view or View())
    return report
