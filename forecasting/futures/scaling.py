"""Puts prices and factors on one scale, each row from its own past only."""

import math
from typing import Literal

import numpy as np
import pandas as pd

from forecasting.arrays import Floats

ScalingForm = Literal["change", "level"]

LIMIT = 5.0  # in standard deviations: one crash must not rule what is learnt, nor the months after it
_VOLATILITY_MEMORY = 40
_LEVEL_MEMORY = 250
FEWEST = 5  # values that give a spread
NO_SPREAD = 1e-12


def volatility(values: Floats) -> Floats:
    """Return the recent root mean square of the changes. Returns would fail on prices of zero or less."""
    return recent_root_mean(np.diff(values, prepend=np.nan) ** 2)


def recent_root_mean(squares: Floats) -> Floats:
    """Return the root of an exponential mean of the squares, in which each outlier is capped."""
    variances = np.zeros(len(squares))
    variance, seen = 0.0, 0
    for row, square in enumerate(squares.tolist()):
        if not math.isnan(square):
            seen += 1
            capped = min(square, LIMIT**2 * variance) if variance and seen > FEWEST else square
            variance += (capped - variance) / min(seen, _VOLATILITY_MEMORY)
        variances[row] = variance
    return np.maximum(np.sqrt(variances), NO_SPREAD)


def standardise(values: Floats, form: ScalingForm) -> Floats:
    """Scale a series' change, or its distance from its recent mean, by its spread. What is unknown is 0."""
    if form == "change":
        scaled = np.diff(values, prepend=np.nan) / volatility(values)
    else:
        recent = pd.Series(values).rolling(_LEVEL_MEMORY, min_periods=FEWEST)
        scaled = ((values - recent.mean()) / recent.std().where(lambda spread: spread > 0)).to_numpy()
    return np.asarray(np.nan_to_num(scaled).clip(-LIMIT, LIMIT))


def trailing(values: Floats, length: int) -> Floats:
    """Give each row the last `length` rows, oldest first, along a new last axis. The first row pads."""
    padded = np.concatenate([np.repeat(values[:1], length - 1, axis=0), values])
    return np.lib.stride_tricks.sliding_window_view(padded, length, axis=0)
