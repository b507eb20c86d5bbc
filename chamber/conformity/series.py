"""Holds one channel's readings over time, with the extremes that a mean would hide."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from chamber.series import Floats, Integers, Minutes, Series
from forecasting.arrays import Flags


def extreme_columns(channel: str) -> tuple[str, str]:
    """Name the columns in which a log of means keeps each row's lowest and highest reading."""
    return f"{channel}_min", f"{channel}_max"


@dataclass(frozen=True)
class ChannelSeries:
    """A series holds the points of one channel that have a reading. Each stands for `count` readings."""

    times: Integers
    low: Floats
    mean: Floats
    high: Floats
    count: Integers

    @classmethod
    def of(cls, times: ArrayLike, values: ArrayLike) -> Self:
        """Make a series of single readings, of which any may be NaN or None."""
        floats = np.asarray(values, dtype=np.float64)
        present = np.isfinite(floats)
        kept = floats[present]
        return cls(np.asarray(times, dtype=np.int64)[present], kept, kept, kept, np.ones(kept.size, np.int64))

    @classmethod
    def of_series(cls, series: Series, channel: str) -> Self:
        """Take a channel from a log. A row with an extreme but no mean is kept, with a count of 0."""
        if channel not in series.channels:
            return cls.of([], [])
        extremes = [series.column(name) for name in extreme_columns(channel) if name in series.channels]
        low = high = mean = series.column(channel)
        if not extremes:
            return cls.of(series.times, mean)
        for extreme in extremes:
            low, high = np.fmin(low, extreme), np.fmax(high, extreme)
        has_mean = np.isfinite(mean)
        mean = np.where(has_mean, mean, (low + high) / 2)
        return cls(series.times, low, mean, high, np.where(has_mean, 1, 0)).rows(np.isfinite(low))

    @classmethod
    def of_minutes(cls, minutes: Minutes, channel: str) -> Self:
        if channel not in minutes.channels:
            return cls.of([], [])
        column = minutes.channels.index(channel)
        low, mean, high = minutes.low[:, column], minutes.mean[:, column], minutes.high[:, column]
        count = minutes.count[:, column]
        return cls(minutes.times, low, mean, high, count).rows(count > 0)

    def shifted(self, seconds: int) -> Self:
        return replace(self, times=self.times + seconds)

    def plus(self, amount: Floats | float) -> Self:
        return replace(self, low=self.low + amount, mean=self.mean + amount, high=self.high + amount)

    def rows(self, rows: slice | Flags) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    def without(self, times: Sequence[int]) -> Self:
        return self.rows(~np.isin(self.times, times)) if times else self

    def between(self, start: int, end: int) -> slice:
        """Return the rows of [start, end)."""
        return slice(*self.times.searchsorted((start, end)))

    def at(self, times: Integers) -> Floats:
        """Return the means at exactly these times, with NaN where there is no reading."""
        if not self.times.size:
            return np.full(times.size, np.nan)
        rows = self.times.searchsorted(times).clip(max=self.times.size - 1)
        return np.where(self.times[rows] == times, self.mean[rows], np.nan)
