"""Checks calibration dates, sensors that stand still, control and the daemon itself."""

from chamber import channels as ch
from chamber.alarms.latch import GOOD, MARGINAL, Finding
from chamber.config.alarms import BacklogRule, DiskRule
from chamber.conformity.frozen import Stillness
from chamber.records import Health

_DUE_SOON_DAYS = 30
_STEADY_MARGIN = 5  # times the longest that a sensor has stood still before
_PLANNED_STOPS = ("", "paused", "event")


def steadiness(channel: str, stillness: Stillness) -> Finding:
    """Warn of a sensor that stands still for very long, but was never lively enough to be called stuck."""
    usual_rows = _STEADY_MARGIN * stillness.longest_rows
    # A good chamber holds its temperature within one digit for a whole day.
    is_usual = stillness.rows <= usual_rows or (
        channel == ch.TEMP and stillness.rows_seen and stillness.rows < 1440
    )
    return GOOD if is_usual or stillness.is_stuck else Finding("bad", details={"value": stillness.high})


def calibration(time: int, due: int) -> Finding:
    if time > due:
        return Finding("bad", details={"days": (time - due) // 86400}, aspects=("overdue",))
    days = -((time - due) // 86400)
    return Finding("bad", "soon", {"days": days}) if days <= _DUE_SOON_DAYS else GOOD


def control(mode: str, reason: str, channel: str) -> Finding:
    if reason in _PLANNED_STOPS:
        return GOOD
    return Finding("bad", reason, aspects=(mode,), remark=channel)


def daemon(health: Health, backlog: BacklogRule, disk: DiskRule) -> dict[tuple[str, str], Finding]:
    findings = {
        ("influx_backlog", ""): _backlog(health.influx_backlog_s, backlog),
        ("disk_low", ""): _disk(health.disk_free_mb, disk),
        ("store_failed", ""): _store(health),
    }
    for each in health.troubles:
        found = Finding("bad", each.reason, each.details, aspects=(each.reason,), remark=each.remark)
        findings[each.kind, each.subject] = found
    return findings


def _backlog(seconds: int | None, rule: BacklogRule) -> Finding:
    minutes = (seconds or 0) / 60
    if minutes <= rule.limit_minutes:
        return GOOD if minutes <= rule.limit_minutes * (1 - rule.hysteresis) else MARGINAL
    return Finding("bad", details={"minutes": minutes})


def _disk(free_mb: float, rule: DiskRule) -> Finding:
    if free_mb >= rule.free_mb * (1 + rule.hysteresis):
        return Finding("good", details={"free_mb": free_mb})
    return MARGINAL if free_mb >= rule.free_mb else Finding("bad", details={"free_mb": free_mb})


def _store(health: Health) -> Finding:
    if not health.store_error:
        return GOOD
    details = {"unstored": health.unstored_records, "lost": health.lost_records}
    aspects = ("losing",) if health.lost_records else ()
    return Finding("bad", details=details, aspects=aspects, remark=health.store_error)
