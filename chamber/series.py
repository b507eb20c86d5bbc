"""Many rows at once, as arrays. Times are UTC epoch seconds, ascending; a missing value is NaN."""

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
