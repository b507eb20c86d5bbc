"""Measures forecast errors. Each function takes the truth first, and gives NaN where it is undefined."""

import numpy as np

from forecasting.arrays import Floats


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else np.nan


def mae(actual: Floats, predicted: Floats) -> float:
    return _mean(np.abs(actual - predicted))


def rmse(actual: Floats, predicted: Floats) -> float:
    return float(np.sqrt(_mean((actual - predicted) ** 2)))


def r_squared(actual: Floats, predicted: Floats) -> float:
    if not len(actual) or actual.min() == actual.max():
        return np.nan
    return 1 - _mean((actual - predicted) ** 2) / float(actual.var())


def mape(actual: Floats, predicted: Floats) -> float:
    """Return the mean absolute error in percent, over the rows whose truth is not zero."""
    defined = actual != 0
    return 100 * _mean(np.abs((actual - predicted)[defined] / actual[defined]))


def coverage(actual: Floats, lower: Floats, upper: Floats) -> float:
    """Return the share of intervals that held the truth, among the rows that have one."""
    held = (lower <= actual) & (actual <= upper)
    return _mean(held[~np.isnan(lower)].astype(float))


def winkler(actual: Floats, lower: Floats, upper: Floats, level: float = 90) -> float:
    """Return the mean width, plus each miss's distance times 2 over the share of misses that is allowed."""
    missed = np.maximum(np.maximum(lower - actual, actual - upper), 0)
    return _mean(upper - lower + 200 / (100 - level) * missed)
