"""Findings about sensors, links, control and the daemon itself."""

from collections.abc import Collection, Mapping

from chamber.config.alarms import BacklogRule, DiskRule
from chamber.core.alarms.latch import GOOD, MARGINAL, UNKNOWN, Finding
from chamber.records import Health

STOPPED_MODES = {
    "holding": "it cannot trust its inputs, and holds a steady set point until it can",
    "yielded": "someone changed the set point. `chamber control resume` hands control back",
    "fault": "the controller did not take a write. `chamber control resume` tries again",
}


def link(device: str, error: str | None, channels: Collection[str], silent: set[str]) -> Finding:
    """An error may concern a single register, and a broker stays connected when its publisher dies."""
    if not silent.issuperset(channels) or (error is None and len(channels) < 2):
        return GOOD
    reason = "none of its channels gives a reading" if error is None else error.rstrip(".")
    return Finding("bad", f"The link to {device} is lost: {reason}.")


def sensor(channel: str, silent: bool, device_error: str | None) -> Finding:
    if not silent:
        return GOOD
    cause = f" Its device reports: {device_error.rstrip('.')}." if device_error else ""
    return Finding("bad", f"{channel} gives no valid reading.{cause}")


def steadiness(channel: str, lowest: float, highest: float, before: float | None) -> Finding:
    if not lowest == highest == before:
        return GOOD
    message = (
        f"{channel} has read exactly {lowest:g} for a long time. The readings are kept; check the sensor."
    )
    return Finding("bad", message, {"value": lowest})


def control(mode: str) -> Finding:
    if mode not in STOPPED_MODES:
        return GOOD
    return Finding("bad", f"Automatic control has stopped: {STOPPED_MODES[mode]}.", aspects=(mode,))


def daemon(health: Health | None, backlog: BacklogRule, disk: DiskRule) -> Mapping[str, Finding]:
    if health is None:
        return dict.fromkeys(("influx_backlog", "disk_low", "store_failed"), UNKNOWN)
    return {
        "influx_backlog": _backlog((health.influx_backlog_s or 0) / 60, backlog),
        "disk_low": _disk(health.disk_free_mb, disk),
        "store_failed": _store(health),
    }


def _backlog(minutes: float, rule: BacklogRule) -> Finding:
    if minutes <= rule.limit_minutes:
        return GOOD if minutes <= rule.limit_minutes * (1 - rule.hysteresis) else MARGINAL
    message = f"InfluxDB is {minutes:.0f} minutes behind. The data is kept and will be sent."
    return Finding("bad", message, {"minutes": minutes})


def _disk(free_mb: float, rule: DiskRule) -> Finding:
    if free_mb >= rule.free_mb:
        return GOOD if free_mb >= rule.free_mb * (1 + rule.hysteresis) else MARGINAL
    return Finding("bad", f"Only {free_mb:.0f} MB of disk space is left.", {"free_mb": free_mb})


def _store(health: Health) -> Finding:
    if not health.store_error:
        return GOOD
    unstored, lost = health.unstored_records, health.lost_records
    message = (
        f"The record cannot be written: {health.store_error.rstrip('.')}. "
        f"{unstored} records wait in memory and {lost} are lost."
    )
    return Finding("bad", message, {"unstored": unstored, "lost": lost}, aspects=("losing",) if lost else ())
