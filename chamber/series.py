"""Holds many rows as arrays. Times are UTC epoch seconds, ascending; a missing value is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from forecasting.arrays import Flags, Floats, Integers

__all__ = ["Floats", "Integers", "Minutes", "Series"]


@dataclass(frozen=True)
class Series:
    """A series holds readings, with a row per time and a column per channel."""

    times: Integers
    channels: tuple[str, ...]
    values: Floats

    @classmethod
    def empty(cls) -> "Series":
        return cls(np.empty(0, np.int64), (), np.empty((0, 0)))

    def column(self, channel: str) -> Floats:
        return self.values[:, self.channels.index(channel)]

    def select(self, channels: Sequence[str]) -> "Series":
        """Return exactly these channels, in this order. One that is not here has only missing values."""
        values = np.full((len(self.times), len(channels)), np.nan)
        for index, channel in enumerate(channels):
            if channel in self.channels:
                values[:, index] = self.column(channel)
        return Series(self.times, tuple(channels), values)


@dataclass(frozen=True)
class Minutes:
    """Holds the statistics of many minutes, with a row per time and a column per channel."""

    times: Integers
    channels: tuple[str, ...]
    mean: Floats
    low: Floats
    high: Floats
    count: Integers
    imported: Flags = field(default_factory=lambda: np.zeros(0, bool))  # by row; left out, none is

    def __post_init__(self) -> None:
        if not len(self.imported):
            object.__setattr__(self, "imported", np.zeros(len(self.times), bool))

    def select(self, channels: Sequence[str]) -> "Minutes":
        """Return exactly these channels, in this order. One that is not here has only missing values."""
        statistics = self.mean, self.low, self.high, self.count.astype(float)
        mean, low, high, count = (
            Series(self.times, self.channels, each).select(channels).values for each in statistics
        )
        polls = np.nan_to_num(count).astype(np.int64)
        return Minutes(self.times, tuple(channels), mean, low, high, polls, self.imported)

    def rows(self, rows: slice | Flags) -> "Minutes":
        statistics = self.mean[rows], self.low[rows], self.high[rows], self.count[rows]
        return Minutes(self.times[rows], self.channels, *statistics, self.imported[rows])

    def means(self) -> Series:
        return Series(self.times, self.channels, self.mean)
