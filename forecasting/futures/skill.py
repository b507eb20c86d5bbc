"""Tests for skill: which baseline is the one to beat, whether a model beat it, and how far to trust it."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import ndtr, stdtr, stdtrit

from forecasting.arrays import Floats
from forecasting.backtest import Backtest
from forecasting.futures.market import Market

_BASELINE_ROWS = 1500  # the latest prices, on which the baseline is chosen
SIGNIFICANCE = 0.05
_FEWEST_FORECASTS, _FEWEST_DEGREES = 8, 3

MEMORY = 500  # forecasts: skill that has faded must stop counting
# The t statistic up to which a record counts as luck. It is 2√2 and not 2, because in a cross-validated
# record each row helps to forecast the others, which doubles the variance of t.
LUCK_T = 2.8


class MeanTest(NamedTuple):
    statistic: float
    p_value: float  # two-sided


def degrees_of_freedom(count: int, horizon: int) -> int:
    """Count the independent estimates of spread that `count` overlapping values give."""
    return max(count - 1, 0) // (2 * horizon - 1)


def long_run_variance(values: Floats, horizon: int) -> float:
    """Estimate the variance of the values' mean, times their count, from their slowest cosine components.

    This is the equal-weighted cosine estimator. A mean over its root follows Student's t with
    `degrees_of_freedom`, so it needs no small-sample correction. One step ahead it is the ordinary variance.
    """
    return float(np.mean(dct(values, norm="ortho")[1 : 1 + degrees_of_freedom(len(values), horizon)] ** 2))


def mean_test(values: Floats, horizon: int = 1) -> MeanTest:
    """Test whether values that overlap by a horizon have a mean of zero."""
    if not values.any():
        return MeanTest(0.0, 1.0)
    error = math.sqrt(long_run_variance(values, horizon) / len(values))
    statistic = float(values.mean()) / error if error else math.copysign(math.inf, values.mean())
    return MeanTest(statistic, float(2 * stdtr(degrees_of_freedom(len(values), horizon), -abs(statistic))))


def choose_baseline(past: Market) -> str | None:
    """Choose the column whose latest value best predicts the price, or None for the price's own.

    A settlement price averages the day, so the day's close is later news. The close therefore stands unless
    another column has done better by more than chance. They are compared one step ahead.
    """
    close = past.bar.get("close")
    default = close if close in past.quotes else None

    def losses(header: str | None) -> Floats:
        return np.asarray((past.prices[1:] - past.latest(header)[:-1])[-_BASELINE_ROWS:] ** 2)

    best = min([None, *past.quotes.columns], key=lambda header: losses(header).mean())
    return best if mean_test(losses(best) - losses(default)).p_value < SIGNIFICANCE else default


@dataclass(frozen=True)
class SkillVerdict:
    outcome: Literal["better", "worse", "no-skill", "too-few"]
    text: str
    statistic: float = math.nan  # negative where the model's squared errors are the smaller
    p_value: float = math.nan  # two-sided


def judge(
    scored: Backtest, baseline: Floats, name: str, horizon: int = 1, looks_ahead: bool = False
) -> SkillVerdict:
    """Compare the forecasts with those of the baseline, called `name`, by the Diebold-Mariano test."""
    count = len(scored.rows)
    if count < _FEWEST_FORECASTS or degrees_of_freedom(count, horizon) < _FEWEST_DEGREES:
        needed = max(_FEWEST_FORECASTS, _FEWEST_DEGREES * (2 * horizon - 1) + 1)
        return SkillVerdict(
            "too-few", f"Too few forecasts to compare with {name}: {count}, of {needed} needed."
        )
    test = mean_test((scored.actual - scored.predicted) ** 2 - (scored.actual - baseline) ** 2, horizon)
    if np.array_equal(scored.predicted, baseline):
        return SkillVerdict("no-skill", f"No skill shown: every forecast is the same as {name}.", *test)
    if test.p_value >= SIGNIFICANCE:
        return SkillVerdict("no-skill", f"No skill shown: the difference from {name} could be chance.", *test)
    if test.statistic > 0:
        return SkillVerdict("worse", f"Worse than {name}.", *test)
    if looks_ahead:
        text = f"Smaller errors than {name}, but with look-ahead, which can do that on random walks too."
        return SkillVerdict("better", text, *test)
    return SkillVerdict("better", f"Better than {name}, by more than chance would explain.", *test)


def trust(outputs: Floats, outcomes: Floats, horizon: int = 1) -> float:
    """Return the weight, from 0 to 1, to give the next output, judged by those for rows not trained on.

    It is the least-squares slope of outcomes on outputs, times 1 - (LUCK_T / t)² where that is positive.
    """
    outputs, outcomes = outputs[-MEMORY:], outcomes[-MEMORY:]
    agreement, count = float(np.sum(outputs * outcomes)), len(outputs)
    degrees = degrees_of_freedom(count, horizon)
    if agreement <= 0 or not degrees:
        return 0.0
    slope = agreement / float(np.sum(outputs**2))
    variance = (count - 1) * long_run_variance(outputs * (outcomes - slope * outputs), horizon)
    # Overlap leaves fewer degrees of freedom, and then luck reaches a larger t.
    threshold = LUCK_T * stdtrit(degrees, ndtr(LUCK_T)) / stdtrit(count - 1, ndtr(LUCK_T))
    return min(slope, 1.0) * max(1 - float(threshold) ** 2 * variance / agreement**2, 0.0)
