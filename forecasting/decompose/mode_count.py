"""Choosing K, the number of VMD modes, by the residual ratio."""

import numpy as np

from forecasting import metrics
from forecasting.arrays import Floats
from forecasting.decompose.vmd import vmd

FEWEST_MODES = 5  # with fewer, cycles share a mode with noise; attention discards any that are spare
MOST_MODES = 10
ACCEPTABLE = 3.0  # percent
MARKED_FALL = 0.1  # of the ratio that one mode leaves


def residual_ratios(prices: Floats) -> list[float]:
    """The mean of |f - Σu| / |f| in percent, for K = 1, 2, ..."""
    counts = range(1, MOST_MODES + 1)
    return [metrics.mape(prices, vmd(prices[None], count)[0].sum(axis=0)) for count in counts]


def choose_mode_count(ratios: list[float]) -> int:
    """The least K whose ratio is under 3% and after which no mode lowers it markedly."""
    falls = -np.diff(ratios)
    for count in range(FEWEST_MODES, len(ratios)):
        if ratios[count - 1] < ACCEPTABLE and falls[count - 1 :].max() < MARKED_FALL * ratios[0]:
            return count
    return len(ratios)
