"""Times written as plain numbers: spreadsheet serial days, Unix time, and 20240131 or 20240131235900."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasting.tables.dates import DAY
from forecasting.tables.stamps import Stamps

_SERIAL_OF_1970 = 25_569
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


def serial_kind(numbers: NDArray[np.float64]) -> str | None:
    """The kind of time that most of the numbers could be."""
    for kind, (low, high) in _RANGES.items():
        if 2 * np.sum((numbers >= low) & (numbers < high)) > max(np.isfinite(numbers).sum(), 1):
            return kind
    return None


def serial_stamps(numbers: NDArray[np.float64], kind: str) -> Stamps:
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
    days, stamps.milliseconds[valid] = np.divmod(milliseconds, DAY)
    dates = pd.DatetimeIndex(days.astype(np.int64).astype("datetime64[D]"))
    stamps.date[valid] = np.stack([dates.year, dates.month, dates.day], axis=1)
    return stamps
