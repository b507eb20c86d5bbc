"""Writes each kind of record in InfluxDB's line protocol. The dashboards in deploy/ depend on these names.

Text stays text, and every number is a float, so that no field ever changes its type.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import lru_cache
from math import isfinite
from typing import Any

from chamber.config.alarms import WARNINGS
from chamber.conformity.events import PlannedEvent
from chamber.conformity.limits import Limit
from chamber.records import (
    Advice,
    Alarm,
    Event,
    Forecast,
    Health,
    Minute,
    Score,
    Second,
    Status,
    WriteResult,
)
from chamber.storage.runs import TestRun
from chamber.wording import Wording

Fields = Mapping[str, object]

_SEPARATORS = re.compile(r"[, =]")
# In a name, no escape keeps a backslash from swallowing the separator after it, so a look-alike stands in.
_SWALLOWING_BACKSLASHES = re.compile(r'\\+(?=[, ="]|$)')
_CONTROLS = re.compile(r"[\x00-\x1f]")


def second_line(chamber: str, second: Second) -> str:
    # Nearly every line is one of these, so the names are escaped once rather than each time.
    start, keys = _second_layout(chamber, second.channels)
    fields = ",".join(
        [f"{key}{value!r}" for key, value in zip(keys, second.values, strict=True) if isfinite(value)]
    )
    return f"{start} {fields} {second.time}000000000" if fields else ""


@lru_cache(maxsize=4096)
def _second_layout(chamber: str, channels: tuple[str, ...]) -> tuple[str, list[str]]:
    return series("second", chamber=chamber), [f"{_escaped(channel)}=" for channel in channels]


def minute_lines(chamber: str, minute: Minute, limits: Mapping[str, Limit]) -> Iterator[str]:
    columns = (column.tolist() for column in (minute.mean, minute.low, minute.high, minute.count))
    for channel, mean, low, high, count in zip(minute.channels, *columns, strict=True):
        fields = {"mean": mean, "min": low, "max": high, "count": count}
        if channel in limits:
            fields["low_limit"], fields["high_limit"] = limits[channel].raw
        yield line(series("minute", chamber=chamber, channel=channel), fields, minute.time)


def record_line(row_id: int, chamber: str, record: Any) -> str:
    """Return the line for any record but a second or a minute. A forecast is dated by its target time."""
    measurement, fields = type(record).__name__.lower(), asdict(record)
    if isinstance(record, Forecast):
        for quantity in "rh", "temp":
            parts = fields.pop(quantity) or {}
            fields |= {f"{quantity}_{name}": parts.get(name) for name in ("lower", "upper", "no_change")}
            fields[quantity] = parts.get("predicted")
    elif isinstance(record, Score):  # InfluxQL cannot take the mean of an expression
        fields["abs_error"] = abs(record.predicted - record.actual)
        fields["no_change_abs_error"] = abs(record.no_change - record.actual)
        if record.lower is not None and record.upper is not None:
            fields["covered"] = record.lower <= record.actual <= record.upper
    elif isinstance(record, WriteResult):
        measurement = "write"
        fields |= {"channel": record.command.channel, "value": record.command.value}
    elif isinstance(record, Alarm):
        fields |= record.details
        fields |= {"open": record.state != "cleared", "consequences": ", ".join(record.consequences)}
    elif isinstance(record, Event):
        fields["seal"] = record.figures.get("seal")
    tags = {tag: fields.pop(tag) for tag in ("kind", "subject", "channel") if tag in fields}
    time = fields.pop("target" if isinstance(record, Forecast | Score) else "time")
    nanoseconds = 0 if isinstance(record, Forecast | Score | Advice | Health) else row_id % 1_000_000
    return line(series(measurement, chamber=chamber, **tags), fields, time, nanoseconds)


def run_lines(run: TestRun) -> Iterator[str]:
    fields = {
        "run": run.id,
        "sample": run.sample,
        "operator": run.operator,
        "standard": run.standard,
        "stopped": run.stopped,
    }
    yield line(series("run", chamber=run.chamber), fields, run.started, run.id)
    for index, note in enumerate(run.notes):
        fields = {"run": run.id, "text": note.text}
        yield line(series("note", chamber=run.chamber), fields, note.time, index)


def planned_line(say: Wording, chamber: str, event: PlannedEvent) -> str:
    key = "planned-point.declared" if event.author else "planned-point.sensed"
    kind, duration = say.term("event-kind", event.kind), say.minutes(event.end - event.start)
    message = say(key, by=event.author, kind=kind, duration=duration)
    fields = {"ends": event.end, "recovered_by": event.recovered_by, "message": message}
    return line(series("planned", chamber=chamber, kind=event.kind), fields, event.start, event.id or 0)


def open_points(statuses: Mapping[str, Status]) -> dict[str, Fields]:
    """Return the fields of each standing alarm and doubt, by its series."""
    points: dict[str, Fields] = {}
    for chamber, status in statuses.items():
        for alarm in status.alarms:
            key = series("standing", chamber=chamber, kind=alarm.kind, subject=alarm.subject)
            points[key] = {"open": 1, "state": alarm.state, "since": alarm.since, "message": alarm.message}
        for doubt in status.doubts:
            key = series("doubt", chamber=chamber, channel=doubt.channel)
            points[key] = {"open": 1, "reason": doubt.reason, "since": doubt.since, "error": doubt.error}
    return points


def status_line(chamber: str, status: Status, now: int, is_simulated: bool) -> str:
    kinds = Counter(alarm.kind for alarm in status.alarms)
    warnings = sum(kinds[each] for each in WARNINGS)
    fields = {
        "alarms": len(status.alarms) - warnings,
        "warnings": warnings,
        "faults": kinds["fault"],
        "doubts": len(status.doubts),
        "control_mode": status.control_mode,
        "source": "simulated" if is_simulated else "measured",
    }
    return line(series("status", chamber=chamber), fields, now)


def roster_line(chamber: str, midnight: int) -> str:
    """List a chamber once a day, since InfluxDB 3 Core reads at most 432 files, each of ten minutes."""
    return line(series("roster", chamber=chamber), {"listed": 1}, midnight)


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    """Escape a tag's value or a field's key."""
    text = _SWALLOWING_BACKSLASHES.sub(lambda run: "⧵" * len(run.group()), _CONTROLS.sub(" ", text))
    return _SEPARATORS.sub(r"\\\g<0>", text)


def series(measurement: str, **tags: str) -> str:
    """Return the part of a line before its fields. Empty tags, which InfluxDB refuses, are left out."""
    return ",".join([measurement, *(f"{tag}={_escaped(text)}" for tag, text in sorted(tags.items()) if text)])


def line(series_key: str, fields: Fields, time: int, nanoseconds: int = 0) -> str:
    """Return a line with the fields that are text or finite numbers. With no such field, it is empty.

    Points of one series and time would merge, so those that can share a second differ in `nanoseconds`.
    """
    pairs = [
        f"{_escaped(key)}={_quoted(value) if isinstance(value, str) else float(value)}"
        for key, value in fields.items()
        if isinstance(value, str) or (isinstance(value, int | float) and isfinite(value))
    ]
    return f"{series_key} {','.join(pairs)} {time * 10**9 + nanoseconds}" if pairs else ""


def _quoted(text: str) -> str:
    return '"' + _CONTROLS.sub(" ", text).replace("\\", "\\\\").replace('"', '\\"') + '"'
