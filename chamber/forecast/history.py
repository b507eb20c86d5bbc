"""Reading the past, and only the past, out of a series of minutes that may have holes."""

from functools import cache

import numpy as np

from chamber.channels import DEW_TANK_SETPOINT, DOOR, RH, TEMP
from chamber.records import Minute
from chamber.series import Floats, Integers, Series
from forecasting.arrays import Flags

LONG_GAP_MINUTES = 30
AFTERMATH_MINUTES = 60
_SETPOINT_MOVED = 0.7  # K


def or_else(values: Floats, substitute: Floats | float) -> Floats:
    return np.where(np.isnan(values), substitute, values)


def lookup(series: Series, times: Integers) -> Floats:
    """Return the rows at `times`, which may have any shape, or NaN where there is none."""
    rows = np.minimum(np.searchsorted(series.times, times), len(series.times) - 1)
    values = series.values[rows]
    values[series.times[rows] != times] = np.nan
    return values


def changes_after(series: Series, times: Integers, horizon: int, channels: tuple[str, ...]) -> Floats:
    """Return each channel's change over the `horizon` minutes after each time, or NaN if an end is absent."""
    changes = lookup(series, times + 60 * horizon) - lookup(series, times)
    return Series(times, series.channels, changes).select(channels).values


def example_times(history: Series, horizon: int) -> Integers:
    """Return the times at which RH is known, as it is one horizon later."""
    return history.times[~np.isnan(changes_after(history, history.times, horizon, (RH,))[:, 0])]


def working_channels(history: Series, times: Integers) -> tuple[str, ...]:
    """Return RH, and then the other channels that had readings at more than a few of the times."""
    known = (~np.isnan(lookup(history, times))).mean(axis=0)
    others = (name for name, share in zip(history.channels, known, strict=True) if share > 0.02)
    return RH, *(name for name in others if name not in (RH, DOOR))


def door_opened(history: Series, times: Integers, before: int, after: int) -> Flags:
    """Tell whether a door was open, or an event under way, within so many minutes of each time."""
    if DOOR not in history.channels:
        return np.zeros(times.shape, dtype=bool)
    opened = history.times[np.abs(history.column(DOOR)) > 0]
    return opened.searchsorted(times + 60 * after, "right") > opened.searchsorted(times - 60 * before)


def targets(history: Series, times: Integers, horizon: int, aftermath: int = 0) -> Floats:
    """Return the changes in RH and temperature that followed each time, or NaN if a person stepped in.

    Times up to `aftermath` minutes after a door or an event are left out too.
    """
    changes = changes_after(history, times, horizon, (RH, TEMP, DEW_TANK_SETPOINT))
    was_reset = np.abs(changes[:, 2]) > _SETPOINT_MOVED
    changes[was_reset | door_opened(history, times, aftermath, horizon)] = np.nan
    return changes[:, :2]


def rows_of(series: Series, rows: slice) -> Series:
    return Series(series.times[rows], series.channels, series.values[rows])


def latest_readings(
    history: Series, times: Integers, channels: tuple[str, ...], max_age_minutes: int = LONG_GAP_MINUTES
) -> Floats:
    """Return each channel's latest reading at the times, which may have any shape; NaN if it is too old."""
    max_age = 60 * max_age_minutes
    start, stop = history.times.searchsorted([times.min() - max_age, times.max() + 1])
    # An empty row in front stands for the times that have no row before them.
    row_times = np.concatenate([[0], history.times[start:stop]])
    values = np.full((len(row_times), len(channels)), np.nan)
    present, columns = _columns(history.channels, channels)
    values[1:, present] = history.values[start:stop, columns]
    read_at, missing = row_times[:, None], np.isnan(values)
    if missing[1:].any():
        last_read = np.maximum.accumulate(np.where(missing, 0, np.arange(len(values))[:, None]))
        values, read_at = np.take_along_axis(values, last_read, 0), row_times[last_read]
    rows = row_times.searchsorted(times, "right") - 1
    return np.where(times[..., None] - read_at.take(rows, 0) > max_age, np.nan, values.take(rows, 0))


@cache
def _columns(available: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[Flags, Integers]:
    """Tell which of the wanted channels are available, and give their columns."""
    columns = [available.index(name) for name in wanted if name in available]
    return np.isin(wanted, available), np.array(columns, dtype=np.int64)


def with_minute(history: Series, minute: Minute, disturbed: bool, length: int) -> Series:
    """Return the last `length` rows, ending with this minute. The door also stands open if `disturbed`."""
    row = np.full((1, len(history.channels)), np.nan)
    row[0, : len(minute.mean)] = minute.mean
    row[0, history.channels.index(DOOR)] = disturbed or bool(minute.value(DOOR))
    stop = history.times.searchsorted(minute.time)  # imported history can reach beyond the present
    kept = slice(max(stop + 1 - length, 0), stop)
    times = np.concatenate([history.times[kept], [minute.time]])
    return Series(times, history.channels, np.concatenate([history.values[kept], row]))
