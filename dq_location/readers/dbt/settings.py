"""The settings that turn a test's rows into a verdict."""

from dq_location.model.data_test import Settings
from dq_location.model.repository import Problem
from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.readers.dbt.config import Config
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.templates.unknown import reason_of, without_marks

_DEFAULTS = Settings()


def enabled_of(config: Config, renderer: Renderer) -> Setting[bool]:
    if not config.each("enabled"):
        return _DEFAULTS.enabled
    with renderer.tracing() as trace:
        enabled = config.flag("enabled", _DEFAULTS.enabled)
    trace.switches = trace.consulted
    renderer.trace.add(trace)
    return enabled


def settings_of(config: Config, renderer: Renderer) -> Settings:
    severity = _text(config, "severity", _DEFAULTS.severity)
    if severity.value != "error":
        severity = replace(severity, value=severity.value.lower())
    if severity.value not in ("error", "warn"):
        if severity.known and severity.origin:
            renderer.trace.problems.append(
                Problem(severity.origin, "severity must be `warn` or `error`", blocks=True)
            )
        severity = replace(severity, value="error", known=False)
    limit, where = config.setting("limit"), config.setting("where")
    if limit.value is not None:
        digits = str(limit.value).strip()
        number = int(digits) if digits.isdecimal() and len(digits) < 19 else None
        limit = replace(limit, value=number, known=limit.known and number is not None)
    if where.value is not None:
        where = replace(where, value=without_marks(str(where.value)).strip() or None)
    return Settings(
        enabled_of(config, renderer),
        severity,
        _text(config, "error_if", _DEFAULTS.error_if),
        _text(config, "warn_if", _DEFAULTS.warn_if),
        limit,
        _text(config, "fail_calc", _DEFAULTS.fail_calc),
        where=where,
    )


def summary_of(config: Config, settings: Settings) -> dict[str, object]:
    """A data test's config, as selectors see it."""
    return {**config.summary(), "materialized": "test", "severity": settings.severity.value}


def _text(config: Config, key: str, default: Setting[str]) -> Setting[str]:
    setting = config.setting(key)
    if setting.value is None:
        return default
    text = default.value if reason_of(setting.value) else str(setting.value).strip()
    return setting if text == setting.value else replace(setting, value=text)
