"""Many rows at once, as arrays. Times are UTC epoch seconds, ascending; a missing value is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Series:
    """Readings with a row per time and a column per channel."""

    times: Integers
    channels: tuple[str, ...]
    values: Floats

    def column(self, channel: str) -> Floats:
        return self.values[:, self.channels.index(channel)]

    def select(self, channels: Sequence[str]) -> "Series":
        """Exactly these channels, in this order; one that is not here is all missing."""
        values = np.full((len(self.times), len(channels)), np.nan)
        for index, channel in enumerate(channels):
            if channel in self.channels:
                values[:, index] = self.column(channel)
        return Series(self.times, tuple(channels), values)


@dataclass(frozen=True)
class Minutes:
    """Minute statistics with a row per time and a column per channel."""

    times: Integers
    channels: tuple[str, ...]
    mean: Floats
    low: Floats
    high: Floats
    count: Integers

    def means(self) -> Series:
        return Series(self.times, self.channels, self.mean)
