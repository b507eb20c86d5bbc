"""Estimates how far a price may move, and calibrates that on past errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from forecasting.arrays import Floats
from forecasting.backtest import answers
from forecasting.futures.market import Market
from forecasting.futures.moves import MIN_SPREAD, MIN_VALUES, capped_rms, expected_rolls
from forecasting.futures.trading_days import step_variances

# The variance is a mix of three means of past squared moves. The first two each have a half-life, a share
# in the next step, and the steps over which that share fades to 1/e. The long-run mean has the rest.
_SHORT_RUN = ((1.5, 0.35, 8), (10, 0.45, 50))
_LONG_RUN, _PRICE_LEVEL = 250, 20  # half-lives
_LARGEST_MOVE = 4  # usual ones: a bad tick must not widen a year's intervals
_MIN_PRICE_LEVEL = 25  # usual moves
_PRIOR_ROLL_GAP = 3  # usual moves: the gap to expect before the file has shown one

MEMORY = 500  # errors
_T_DEGREES = 6  # the degrees of freedom of the Student's t that errors over the scale roughly follow
_PRIOR_COUNT = 25  # independent errors
_QUANTILE_ERROR = 0.75  # the relative standard error of a 90% quantile, times the root of their number

LEVELS = (50, 80, 90, 95, 98)  # whose ends are always among the quantiles


@dataclass(frozen=True)
class MoveScale:
    """Holds the standard deviation of the move over the horizon after each row, from that row's past."""

    usual: Floats  # allowing for a roll as far as one is likely
    across_roll: Floats


def move_scale(market: Market, horizon: int) -> MoveScale:
    steps, rows = market.steps, len(market.steps)
    lengths = step_variances(pd.DatetimeIndex(market.dates.append(market.upcoming(horizon))))
    squares = steps["square"] / lengths[:rows]
    recent = pd.Series(capped_rms(squares.to_numpy()), squares.index).shift()
    settled = (recent > MIN_SPREAD) & (np.arange(rows) > MIN_VALUES)
    squares = squares.clip(upper=(_LARGEST_MOVE * recent.where(settled)) ** 2)
    # Over years moves keep in proportion to the price, but not within a crash, nor near zero, which a
    # spread or a back-adjusted series may pass through.
    level = market.close.abs().ewm(halflife=_PRICE_LEVEL).mean().clip(lower=_MIN_PRICE_LEVEL * recent) ** 2
    long_run = (squares / level).ewm(halflife=_LONG_RUN).mean() * level
    variance, elapsed = long_run.copy(), lengths.cumsum()
    for life, share, fading in _SHORT_RUN:
        weight = share * np.exp(-np.arange(horizon) / fading).mean()
        variance += weight * (squares.ewm(halflife=life).mean() - long_run)
    variance *= elapsed[horizon : horizon + rows] - elapsed[:rows] - _settlement_discount(market)

    gaps = (steps["roll_square"] / long_run.shift().where(settled)).fillna(0).cumsum()
    roll = (gaps + _PRIOR_ROLL_GAP**2) / (steps["rolls"].where(settled, 0).cumsum() + 1) * long_run
    rolls = expected_rolls(steps, horizon)
    usual, across = (np.asarray(np.sqrt(variance + count * roll)) for count in (rolls, np.maximum(rolls, 1)))
    return MoveScale(np.maximum(usual, MIN_SPREAD), np.maximum(across, MIN_SPREAD))


def _settlement_discount(market: Market) -> Floats:
    """Estimate the share of the last step's variance that a settlement price, as an average, lacks.

    Calibration would narrow the interval to suit, but with it the part for a roll, whose gap is met in full.
    """
    close = pd.Series(market.latest(market.bar.get("close")), market.dates)
    own, closes = (
        ((price - close.shift()).abs().mask(market.steps["rolls"] > 0)).ewm(halflife=_LONG_RUN).mean()
        for price in (market.close, close)
    )
    return np.asarray(1 - ((own / closes) ** 2).clip(0.25, 1).fillna(1))


def interval_multiple(errors: Floats, scale: Floats, horizon: int, level: float) -> Floats:
    """For each row, find the multiple of the scale that held `level` percent of the errors then known.

    `errors` are by the row of issue. Their quantile is the conformal one, but overlapping errors repeat each
    other: 500 at 20 days are worth 25. So it leans toward Student's t, by no more than its standard error.
    """
    share = level / 100
    known = pd.Series(np.abs(errors) / scale).shift(horizon).rolling(MEMORY, min_periods=1)
    seen = known.quantile(share, interpolation="higher").to_numpy()
    weight = np.maximum(known.count().to_numpy() / horizon * min((1 - share) / 0.1, 1), 0.1)
    prior = stdtrit(_T_DEGREES, (1 + share) / 2) * (1 - 2 / _T_DEGREES) ** 0.5
    blend = (weight * seen + _PRIOR_COUNT * prior) / (weight + _PRIOR_COUNT)
    # A handful of errors can all be small by chance, so they never narrow an interval by much.
    margin = np.exp(_QUANTILE_ERROR / np.sqrt(weight))
    ceiling = np.where(weight < _PRIOR_COUNT / 2, np.inf, seen * margin)
    return np.asarray(np.nan_to_num(blend.clip(seen / margin, ceiling), nan=prior))


def latest_multiples(
    market: Market, predicted: Floats, scale: Floats, horizon: int, level: float
) -> dict[float, float]:
    """Find the last row's multiple at each level. Each is calibrated alone, so they are then put in order."""
    errors, levels = answers(market.prices, horizon) - predicted, sorted({*LEVELS, level})
    known = slice(-MEMORY - horizon, None)
    found = np.array([interval_multiple(errors[known], scale[known], horizon, each)[-1] for each in levels])
    at = levels.index(level)
    found[at:] = np.maximum.accumulate(found[at:])
    found[at::-1] = np.minimum.accumulate(found[at::-1])
    return dict(zip(levels, found.tolist(), strict=True))
