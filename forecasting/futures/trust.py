"""Shrinking a forecast change toward none, as far as the model's record warrants."""

import numpy as np

from forecasting.arrays import Floats

MEMORY = 500  # forecasts: skill that has faded must stop counting
# The t statistic up to which a record counts as luck. It is 2√2 and not 2, because in a cross-validated
# record each row helps to forecast the others, which doubles the variance of t.
DOUBT = 2.8


def trust(outputs: Floats, outcomes: Floats) -> float:
    """The weight, from 0 to 1, to give the next output, judged by those for rows not trained on.

    It is the least-squares slope of outcomes on outputs, times 1 - (DOUBT / t)² where that is positive.
    """
    outputs, outcomes = outputs[-MEMORY:], outcomes[-MEMORY:]
    agreement = float(np.sum(outputs * outcomes))
    if agreement <= 0:
        return 0.0
    slope = agreement / float(np.sum(outputs**2))
    inverse_t_squared = float(np.sum((outputs * (outcomes - slope * outputs)) ** 2)) / agreement**2
    return min(slope, 1.0) * max(1 - DOUBT**2 * inverse_t_squared, 0.0)
