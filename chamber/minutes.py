"""Downsamples seconds to minutes. The minute labelled t covers (t - 60 s, t]."""

from collections.abc import Sequence
from struct import pack
from typing import TypeVar

import numpy as np

from chamber.records import Minute, Second
from chamber.series import Floats, Integers, Minutes, Series

Times = TypeVar("Times", int, Integers)

_ONE_GROUP = np.zeros(1, np.int64)


def minute_label(time: Times) -> Times:
    return time + -time % 60


def downsample(series: Series) -> Minutes:
    """Return the statistics of each minute that has a row."""
    labels = minute_label(series.times)
    starts = np.flatnonzero(np.diff(labels, prepend=labels[:1] - 1))
    return Minutes(labels[starts], series.channels, *_statistics(series.values, starts))


def _statistics(values: Floats, starts: Integers) -> tuple[Floats, Floats, Floats, Integers]:
    """Return the mean, minimum, maximum and count of each group of rows, given where each group starts."""
    present = ~np.isnan(values)
    count = np.add.reduceat(present, starts, dtype=np.int64)
    total = np.add.reduceat(np.where(present, values, 0.0), starts)
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    # Clipping undoes rounding in the sum, and leaves NaN where there was no reading.
    return np.minimum(np.maximum(total / np.maximum(count, 1), low), high), low, high, count


def thinned(minutes: Minutes, step_s: int, cuts: Sequence[int]) -> Minutes:
    """Merge the minutes of each step into one row, with no extreme lost. No row spans any of `cuts`."""
    times = minutes.times
    if step_s == 60 or not len(times):
        return minutes
    groups = (times - 1) // step_s + np.sort(cuts).searchsorted(times)
    starts = np.flatnonzero(np.diff(groups, prepend=groups[0] - 1))
    count = np.add.reduceat(minutes.count, starts)
    total = np.add.reduceat(np.where(minutes.count > 0, minutes.mean, 0) * minutes.count, starts)
    low, high = np.fmin.reduceat(minutes.low, starts), np.fmax.reduceat(minutes.high, starts)
    mean = total / np.where(count > 0, count, np.nan)
    imported = np.logical_or.reduceat(minutes.imported, starts)
    return Minutes(np.maximum.reduceat(times, starts), minutes.channels, mean, low, high, count, imported)


def each_minute(minutes: Minutes) -> list[Minute]:
    rows = zip(minutes.times.tolist(), minutes.mean, minutes.low, minutes.high, minutes.count, strict=True)
    return [Minute(time, minutes.channels, *statistics) for time, *statistics in rows]


class OpenMinute:
    """An open minute collects seconds, and returns their statistics as soon as the minute is over."""

    def __init__(self) -> None:
        self._seconds: list[Second] = []
        self._label = 0

    def add(self, second: Second) -> list[Minute]:
        # After a gap, one second can end both the minute left open and its own.
        closed = self._close() if self._seconds and second.time > self._label else []
        if not self._seconds:
            self._label = minute_label(second.time)
        self._seconds.append(second)
        return closed + self._close() if second.time == self._label else closed

    def _close(self) -> list[Minute]:
        seconds, self._seconds = self._seconds, []
        channels, flat = seconds[0].channels, list[float]()
        for second in seconds:
            flat += second.values
        # `pack` converts Python's floats several times faster than NumPy does.
        values = np.frombuffer(pack(f"{len(flat)}d", *flat)).reshape(len(seconds), len(channels))
        (mean,), (low,), (high,), (count,) = _statistics(values, _ONE_GROUP)
        return [Minute(self._label, channels, mean, low, high, count)]
