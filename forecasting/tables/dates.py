"""Turns the numbers in dates into times: the order of day and month, serial numbers, and time zones."""

import re
from collections.abc import Sequence
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import tzlocal
from numpy.typing import NDArray

from forecasting.arrays import Flags, Floats, Integers
from forecasting.errors import InputError
from forecasting.tables.options import DateOrder
from forecasting.tables.stamps import Stamps, full_year
from forecasting.tables.wording import Note, note

DAY_MS = 86_400_000
_ORDERS: tuple[DateOrder, ...] = ("ymd", "dmy", "mdy")

_SERIAL_OF_1970 = 25_569
# A time may be a spreadsheet day, digits run together as in 20240131, or Unix time.
# The ranges do not overlap, so the size of a number tells its kind.
_RANGES = {
    "serial": (18_264, 73_051),  # 1950 to 2100
    "date": (1950_01_01, 2100_01_01),
    "date and minute": (1950_01_01_0000, 2100_01_01_0000),
    "date and second": (1950_01_01_000000, 2100_01_01_000000),
    "s": (3e8, 4e9),  # 1979 to 2096
    "ms": (3e11, 4e12),
    "us": (3e14, 4e15),
    "ns": (3e17, 4e18),
}
_PER_MILLISECOND = {"s": 1e-3, "ms": 1.0, "us": 1e3, "ns": 1e6}

_OFFSET = r"\s?(?P<sign>[-+−])\s?(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?"
# These abbreviations have one usual meaning, in hours ahead of UTC. CST, IST and BST have several.
_ABBREVIATIONS = {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "JST": 9}
_ABBREVIATIONS |= {"CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2}
_QUARTER_HOUR_MS = 900_000


def wall_times(stamps: Stamps, order: DateOrder) -> Floats:
    """Return milliseconds since 1970 on the file's own clock, or NaN where there is no such date."""
    dates, starts = _date_runs(stamps)
    times = np.repeat(_epoch_days(dates, order) * DAY_MS, np.diff(starts, append=len(stamps.date)))
    times += np.fmax(stamps.milliseconds, 0)
    return times


def choose_order(
    stamps: Stamps, files: Sequence[Stamps], chosen: DateOrder | None, example: str
) -> DateOrder:
    """Find the order of day and month in one file. If its own dates fit several, all `files` decide."""
    orders = _possible_orders(stamps, chosen)
    if len(orders) > 1 and len(files) > 1:
        together = _possible_orders(Stamps(*map(np.concatenate, zip(*files, strict=True))), None)
        orders = [order for order in orders if order in together] or orders
    if len(orders) == 1:
        return orders[0]
    meanings = " or ".join(
        f"--date-order {order} for {np.datetime64(int(day), 'D')}"
        for order in orders
        if np.isfinite(day := _epoch_days(stamps.date[stamps.has_date][:1], order)[0])
    )
    raise InputError(f"dates such as {example!r} could be day first or month first. Give {meanings}.")


def _possible_orders(stamps: Stamps, chosen: DateOrder | None) -> list[DateOrder]:
    """List the orders that fit the dates and give different results. Several mean that they are ambiguous."""
    dates, starts = _date_runs(stamps)
    days = {order: _epoch_days(dates, order) for order in _ORDERS}
    valid = {order: np.isfinite(days[order]) for order in _ORDERS}
    best = chosen or max(_ORDERS, key=lambda order: valid[order].sum())
    # With a two-digit year, nearly any slip of the pen is some date in the year-first order.
    if len(misfits := dates[(valid["dmy"] | valid["mdy"] | (valid["ymd"] & bool(chosen))) & ~valid[best]]):
        example = "/".join(f"{part:02}" for part in misfits[0])
        if chosen:
            raise InputError(f"the date {example} does not fit --date-order {best}. Correct the option.")
        raise InputError(
            f"most dates are in {best} order but {example} is not, so day first and month first are mixed. "
            "Export the file again, without passing it through a spreadsheet."
        )
    fitting = {days[order].tobytes(): order for order in _ORDERS if valid[order].sum() == valid[best].sum()}
    orders = list(fitting.values())
    if chosen or len(orders) == 1:
        return [chosen] if chosen else orders
    # Read wrongly, consecutive days leap by months or years.
    leaps = {order: np.abs(np.diff(days[order][valid[order]])) for order in orders}
    # The leap from a clock that was never set is there in any order.
    unset = np.min(list(leaps.values()), axis=0) > 365
    distance = {order: leaps[order][~unset].sum() for order in orders}
    smooth, rival, *_ = sorted(orders, key=distance.__getitem__)
    if distance[rival] > 5 * distance[smooth] and _is_consecutive(stamps, smooth, days[smooth], starts):
        return [smooth]
    return orders


def _date_runs(stamps: Stamps) -> tuple[NDArray[np.int32], Integers]:
    """Find each run of equal dates and its first row. A log has few days, however many rows it has."""
    changes = np.ones(len(stamps.date), np.bool_)
    changes[1:] = np.logical_or.reduce([part[1:] != part[:-1] for part in stamps.date.T])
    starts = np.flatnonzero(changes)
    return stamps.date[starts], starts


def _epoch_days(dates: NDArray[np.int32], order: DateOrder) -> Floats:
    year_first = dates[:, 0] >= 100
    year, month, day = (
        np.where(year_first, dates[:, place], dates[:, order.index(part)]) for place, part in enumerate("ymd")
    )
    year = full_year(year)
    months = ((year.astype(np.int64) - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(valid & (year >= 1800) & (year < 2200), days.astype(np.int64), np.nan)


def _is_consecutive(stamps: Stamps, order: DateOrder, days: Floats, starts: Integers) -> bool:
    """Return whether the days are truly consecutive, rather than the same day of consecutive months."""
    if len(np.unique(days[np.isfinite(days)])) > 12:
        return True
    over_midnight = np.abs(np.diff(wall_times(stamps, order)))[starts[1:] - 1]
    return bool((over_midnight < DAY_MS / 2).any())


def serial_kind(numbers: Floats) -> str | None:
    """Return the kind of time that most of the numbers could be."""
    for kind, (low, high) in _RANGES.items():
        if 2 * np.sum((numbers >= low) & (numbers < high)) > max(np.isfinite(numbers).sum(), 1):
            return kind
    return None


def serial_stamps(numbers: Floats, kind: str) -> Stamps:
    """Turn numbers of a kind that `serial_kind` has found into dates and times."""
    low, high = _RANGES[kind]
    valid = (numbers >= low) & (numbers < high)
    numbers = numbers[valid]
    stamps = Stamps.blank(len(valid))
    if kind.startswith("date"):
        padding = {"date": 1_000_000, "date and minute": 100, "date and second": 1}[kind]
        date, clock = np.divmod(numbers.astype(np.int64) * padding, 1_000_000)
        stamps.date[valid] = np.stack([date // 10_000, date // 100 % 100, date % 100], axis=1)
        stamps.milliseconds[valid] = 1000 * (clock // 10_000 * 3600 + clock // 100 % 100 * 60 + clock % 100)
        return stamps
    if kind == "serial":
        milliseconds = np.rint((numbers - _SERIAL_OF_1970) * 86_400) * 1000
    else:
        milliseconds = np.rint(numbers / _PER_MILLISECOND[kind])
        stamps.offset[valid] = 0
    days, stamps.milliseconds[valid] = np.divmod(milliseconds, DAY_MS)
    dates = pd.DatetimeIndex(days.astype(np.int64).astype("datetime64[D]"))
    stamps.date[valid] = np.stack([dates.year, dates.month, dates.day], axis=1)
    return stamps


def find_zone(name: str | None) -> tzinfo:
    """Find a zone by its IANA name or an offset such as UTC+8. None is this computer's zone."""
    if name is None or name == "local":
        try:
            return tzlocal.get_localzone()
        except (LookupError, ValueError) as error:
            raise InputError(f"This computer's time zone is unclear ({error}). Give --timezone.") from error
    if match := re.fullmatch(rf"(?:UTC|GMT|Z|(?=[-+]))(?:{_OFFSET})?", name, re.IGNORECASE):
        return timezone(timedelta(seconds=_seconds_ahead(match)))
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise InputError(
            f"--timezone {name} is not a time zone. Give a name such as Asia/Shanghai, or UTC+8."
        ) from None


def stated_offset(text: str, notes: list[Note]) -> float:
    """Find the seconds ahead of UTC in a header such as "Time, GMT-04:00" or "Time (CDT)", or give NaN."""
    if match := re.search(rf"(?<![a-z])(?:UTC|GMT)(?![a-z]| ?\d)(?:{_OFFSET})?", text, re.IGNORECASE):
        return _seconds_ahead(match)
    names = set(re.findall(r"\b(?:[A-Z]{1,2}[SDE]T|MES?Z)\b", text)) - {"TEST", "LAST", "SET"}
    if len(names) == 1 and names <= _ABBREVIATIONS.keys():
        return 3600 * _ABBREVIATIONS[names.pop()]
    if names:
        notes.append(note("zone-not-used", name="/".join(sorted(names))))
    return np.nan


def _seconds_ahead(match: re.Match[str]) -> int:
    seconds = int(match["hours"] or 0) * 3600 + int(match["minutes"] or 0) * 60
    return seconds if match["sign"] == "+" else -seconds


def local_to_utc(wall: Integers, zone: tzinfo, notes: list[Note]) -> Integers:
    """Turn milliseconds on the zone's clock, in the order that they were recorded, into UTC."""
    notes.append(note("zone", zone=str(zone)))
    # The two offsets differ only for a time that a change of the clocks skips or repeats.
    quarter_of_row, quarters = pd.factorize(wall // _QUARTER_HOUR_MS * _QUARTER_HOUR_MS)
    before, after = (_zone_offsets(quarters, zone, earlier)[quarter_of_row] for earlier in (True, False))
    utc = wall - before
    changing = np.flatnonzero(before != after)
    dates = wall[changing] // DAY_MS
    for date in np.unique(dates):
        rows = changing[dates == date]
        day = np.datetime64(int(date), "D")
        if before[rows[0]] > after[rows[0]]:
            again = rows[_second_pass(wall, rows)]
            utc[again] = wall[again] - after[again]
            if not len(again) and rows[0] > 0 and rows[-1] + 1 < len(wall):
                notes.append(note("repeated-hour", zone=str(zone), day=day))
        elif rows[-1] + 1 < len(wall) and utc[rows[-1] + 1] <= utc[rows[-1]]:
            fixed = timezone(timedelta(milliseconds=int(before[0])))
            notes.append(note("skipped-hour", zone=str(zone), day=day, offset=fixed))
            return np.asarray(wall - before[0])
    return np.asarray(utc)


def _zone_offsets(wall: Integers, zone: tzinfo, earlier: bool) -> Integers:
    times = pd.DatetimeIndex(wall.view("datetime64[ms]"))
    local = times.tz_localize(
        zone, np.full(len(wall), earlier), "shift_backward" if earlier else "shift_forward"
    )
    return (local.tz_localize(None) - local.tz_convert(None)).to_numpy("timedelta64[ms]").view(np.int64)


def _second_pass(wall: Integers, rows: Integers) -> Flags:
    """Flag the rows of a repeated hour that were recorded after the clocks went back."""
    steps = np.diff(wall[rows], prepend=wall[rows[0]] - _QUARTER_HOUR_MS * 4)
    if steps.min() < -_QUARTER_HOUR_MS / 3:
        return np.arange(len(rows)) >= steps.argmin()
    # Hourly rows, or rows sorted by the clock, come in pairs.
    paired = steps < np.median(np.diff(wall)) / 2 if len(wall) > 1 else steps < 0
    if 2.5 * paired.sum() >= len(rows):
        return np.asarray(paired)
    # A file that starts within the hour and runs on out of it has only the second pass.
    return np.full(len(rows), rows[0] == 0 and rows[-1] + 1 < len(wall))
