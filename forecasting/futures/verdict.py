"""Whether forecasts beat no change, by the Diebold-Mariano test, and that in plain words."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtr

from forecasting.backtest import Backtest

SIGNIFICANCE = 0.05
FEWEST_FORECASTS = 8


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["better", "worse", "no-skill", "too-few"]
    text: str
    statistic: float = math.nan  # negative where the model's squared errors are the smaller
    p_value: float = math.nan  # two-sided


def diebold_mariano(scored: Backtest) -> tuple[float, float]:
    """For squared errors one step ahead, with Harvey, Leybourne and Newbold's small-sample correction."""
    losses = (scored.actual - scored.predicted) ** 2 - (scored.actual - scored.no_change) ** 2
    if not losses.any():
        return 0.0, 1.0
    with np.errstate(divide="ignore"):
        statistic = float(losses.mean() / losses.std(ddof=1) * len(losses) ** 0.5)
    return statistic, float(2 * stdtr(len(losses) - 1, -abs(statistic)))


def judge(scored: Backtest, *, looks_ahead: bool) -> Verdict:
    count = len(scored.rows)
    if count < FEWEST_FORECASTS:
        return Verdict("too-few", f"Too few forecasts ({count}) to compare with no change.")
    statistic, p_value = diebold_mariano(scored)
    if np.array_equal(scored.predicted, scored.no_change):
        text = "No skill shown: every forecast is the last price."
        return Verdict("no-skill", text, statistic, p_value)
    if p_value >= SIGNIFICANCE:
        text = "No skill shown: the difference from no change could be chance. Plan on the last price."
        return Verdict("no-skill", text, statistic, p_value)
    if statistic > 0:
        return Verdict("worse", "Worse than no change. Plan on the last price.", statistic, p_value)
    text = "Better than no change, by more than chance would explain."
    if looks_ahead:
        text = "Smaller errors than no change, but with look-ahead, which can do that on random walks too."
    return Verdict("better", text, statistic, p_value)
