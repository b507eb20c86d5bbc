"""Reading the past, and only the past, out of a series of minutes that may have holes."""

from dataclasses import dataclass

import numpy as np

from chamber.series import Floats, Integers, Series

LONG_GAP_MINUTES = 30


def lookup(series: Series, times: Integers) -> Floats:
    """The rows at `times`, which may have any shape; NaN where there is none."""
    rows = np.minimum(np.searchsorted(series.times, times), len(series.times) - 1)
    values = series.values[rows]
    values[series.times[rows] != times] = np.nan
    return values


def select(series: Series, channels: tuple[str, ...]) -> Series:
    """The series with exactly these channels; one that it lacks is all NaN."""
    if channels == series.channels:
        return series
    values = np.full((len(series.times), len(channels)), np.nan)
    for column, channel in enumerate(channels):
        if channel in series.channels:
            values[:, column] = series.column(channel)
    return Series(series.times, channels, values)


def rows_of(series: Series, rows: slice) -> Series:
    return Series(series.times[rows], series.channels, series.values[rows])


@dataclass(frozen=True)
class Windows:
    """For each of several issue times, each channel's last minutes, oldest first.

    A channel's window is complete, or all NaN if the channel is lost.
    """

    times: Integers
    channels: tuple[str, ...]
    values: Floats  # [issue time, channel, minute]

    def column(self, channel: str) -> Floats:
        if channel in self.channels:
            return self.values[:, self.channels.index(channel)]
        return np.full_like(self.values[:, 0], np.nan)


def windows(series: Series, times: Integers, length: int, long_gap: int = LONG_GAP_MINUTES) -> Windows:
    values = lookup(series, times[:, None] + 60 * np.arange(1 - length, 1)).transpose(0, 2, 1).copy()
    holed = np.isnan(values).any(axis=2)
    if holed.any():
        values[holed] = _bridge(values[holed], long_gap)
    return Windows(times, series.channels, values)


def _bridge(values: Floats, long_gap: int) -> Floats:
    """Interpolate over short gaps. What lies before a long one is replaced by the first value after it."""
    length = values.shape[1]
    minutes = np.arange(length)
    known = ~np.isnan(values)
    before = np.maximum.accumulate(np.where(known, minutes, -1), axis=1)
    after = np.minimum.accumulate(np.where(known, minutes, length)[:, ::-1], axis=1)[:, ::-1]
    cut_off = (after - before > long_gap) | (before < 0)
    last_cut = np.where(cut_off, after, 0).max(axis=1, keepdims=True)
    after = np.where(after == length, before, after)
    before, after = (np.maximum(ends, np.minimum(last_cut, length - 1)) for ends in (before, after))
    rows = np.arange(len(values))[:, None]
    earlier, later = values[rows, before], values[rows, after]
    return np.asarray(earlier + (later - earlier) * (minutes - before) / np.maximum(after - before, 1))
