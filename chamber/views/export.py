"""Writes the record as CSV, a day at a time, so that memory does not grow with the span."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import tzinfo
from typing import Literal, TextIO

import numpy as np
from pydantic_core import to_json

from chamber.config.chamber import ChamberConfig
from chamber.minutes import downsample
from chamber.records import Event, Score
from chamber.series import Integers, Minutes, Series
from chamber.storage.blocks import DAY_S
from chamber.storage.folder import daemon_is_running
from chamber.storage.store import FOREVER, Store
from chamber.storage.trail import record_time
from chamber.times import iso

_PIECE_ROWS = 4096  # as text, they still fit the processor's cache
_SUFFIXES = ("", "_min", "_max", "_count")
_TIME_FIELDS = ("time", "issued", "target")

RowKind = Literal["second", "minute", "statistics"]
TimeBounds = tuple[int | None, int | None]


def columns_of(store: Store, chamber: ChamberConfig, span: TimeBounds) -> list[str]:
    """Return the configured channels, and then any others that were recorded in the span."""
    return list(dict.fromkeys([*chamber.channels, *store.channels(chamber.name, *span)]))


def export_readings(
    out: TextIO,
    store: Store,
    chamber: str,
    channels: Sequence[str],
    span: TimeBounds,
    zone: tzinfo | None,
    rows: RowKind,
) -> int:
    """Write the seconds, the minutes' means, or all the minutes' statistics. Return the number of rows."""
    if rows == "second":
        days = (store.seconds(chamber, *day) for day in _days(store, chamber, span))
    elif rows == "minute":
        days = (each.means() for each in _minutes(store, chamber, span))
    else:
        days = (_statistics(each) for each in _minutes(store, chamber, span))
        channels = [name + suffix for name in channels for suffix in _SUFFIXES]
    return write_series(out, channels, days, zone)


def _statistics(minutes: Minutes) -> Series:
    names = tuple(name + suffix for suffix in _SUFFIXES for name in minutes.channels)
    return Series(minutes.times, names, np.hstack([minutes.mean, minutes.low, minutes.high, minutes.count]))


def export_records(
    out: TextIO, store: Store, chamber: str, kind: type[Score | Event], span: TimeBounds, zone: tzinfo | None
) -> int:
    names = [field.name for field in fields(kind) if field.name not in ("reason", "figures")]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(names)
    count = 0
    for day in _days(store, chamber, span):
        for record in store.records(kind, chamber, *day):
            cells = ((name, getattr(record, name)) for name in names)
            writer.writerow(iso(cell, zone) if key in _TIME_FIELDS else escaped(cell) for key, cell in cells)
            count += 1
    return count


def _minutes(store: Store, chamber: str, span: TimeBounds) -> Iterator[Minutes]:
    """Yield the minutes by day, and then any minute that a stop left open and that is now over."""
    yield from (store.minutes(chamber, *day) for day in _days(store, chamber, span))
    if not daemon_is_running(store.data_dir):
        after, until = span
        _, last_stored = store.span(chamber) or (0, 0)
        start, end = max(last_stored, after or 0), min(record_time(store), until or FOREVER)
        yield downsample(store.seconds(chamber, start - start % 60, end - end % 60))


def _days(store: Store, chamber: str, span: TimeBounds) -> Iterator[TimeBounds]:
    """Cut the span where blocks end. The first and last pieces stay open, for what is outside minutes."""
    after, until = span
    first, last = store.span(chamber) or (0, 0)
    cuts = range(
        (max(first, after or first) + 1) // DAY_S * DAY_S + DAY_S - 1, min(last, until or last), DAY_S
    )
    return zip([after, *cuts], [*cuts, until], strict=True)


def write_series(out: TextIO, columns: Sequence[str], days: Iterable[Series], zone: tzinfo | None) -> int:
    csv.writer(out, lineterminator="\n").writerow(["time", *map(escaped, columns)])
    count = 0
    for day in days:
        values = day.select(columns).values
        for start in range(0, len(day.times), _PIECE_ROWS):
            piece = slice(start, start + _PIECE_ROWS)
            # A JSON encoder prints floats several times faster than the csv module does.
            text = to_json(values[piece].round(10).tolist()).decode()
            rows = text[2:-2].replace("NaN", "").split("],[")
            out.write("".join(map("{},{}\n".format, _stamps(day.times[piece], zone), rows)))
            count += len(rows)
    return count


def _stamps(times: Integers, zone: tzinfo | None) -> list[str]:
    """Format the times. Offsets change only on a quarter hour, so one look-up serves each."""
    quarters, which = np.unique(times // 900 * 900, return_inverse=True)
    samples = [iso(quarter, zone) for quarter in quarters.tolist()]
    shifts = np.array([sample[:19] for sample in samples], "datetime64[s]") - quarters
    offsets = np.array([sample[19:] for sample in samples])
    stamps: list[str] = np.strings.add(np.datetime_as_string(shifts[which] + times), offsets[which]).tolist()
    return stamps


def escaped(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
