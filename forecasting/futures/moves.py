"""Measures a market's volatility and each step's move, with the gaps at rolls set apart.

At a roll, a spliced series moves on to the next contract, and its price jumps without a market move.
"""

import math

import numpy as np
import pandas as pd

from forecasting.arrays import Floats, Integers
from forecasting.futures.trading_days import step_variances

MAX_Z = 5.0  # standard deviations: one crash must not rule what is learnt, nor the months after it
MIN_VALUES = 5  # values that give a spread
MIN_SPREAD = 1e-12
_VOLATILITY_MEMORY = 40
_PRIOR_ROWS = 3  # rows without a roll that each stage starts out with

BAR_COLUMNS = ("open", "high", "low", "close", "volume", "interest", "contract")
# How the rows of a week or a month make one step.
AGGREGATION = {"square": "sum", "roll_square": "sum", "rolls": "sum", "named": "last", "stage": "last"}
_RANGE_HALF_LIFE = 250  # rows


def volatility(values: Floats) -> Floats:
    """Return the recent root mean square of the changes. Returns would fail on prices of zero or less."""
    return capped_rms(np.diff(values, prepend=np.nan) ** 2)


def capped_rms(squares: Floats) -> Floats:
    """Return the root of an exponential mean of the squares, in which each outlier is capped."""
    variances = np.zeros(len(squares))
    variance, seen = 0.0, 0
    for row, square in enumerate(squares.tolist()):
        if not math.isnan(square):
            seen += 1
            capped = min(square, MAX_Z**2 * variance) if variance and seen > MIN_VALUES else square
            variance += (capped - variance) / min(seen, _VOLATILITY_MEMORY)
        variances[row] = variance
    return np.maximum(np.sqrt(variances), MIN_SPREAD)


def find_rolls(bars: pd.DataFrame, jumps: "pd.Series[float]") -> pd.DataFrame:
    """Work out `rolls` (0 or 1), `named` and `stage` for each row, from that row and earlier ones only.

    `jumps` are the opening gaps in usual moves. `named` is true once the file's contract column has shown
    a roll, after which nothing is inferred. `stage` is from 0 to 3, rising as the next roll draws near.
    """
    volume, interest = (bars[part].where(bars[part] > 0) for part in ("volume", "interest"))
    turnover = (volume / volume.rolling(60, min_periods=5).median()).ffill()
    has_interest = interest.notna().cummax()
    inferred = _rolls_by_interest(interest.ffill(), jumps).where(has_interest, _rolls_by_volume(turnover))
    switched = bars["contract"].diff() > 0
    named = switched.cummax()
    rolls = switched.where(named, inferred)

    contract = rolls.cumsum()
    peak = interest.groupby(contract).rolling(20, min_periods=1).max().to_numpy()
    drained = np.digitize((interest / peak).ffill().fillna(1), [0.8, 0.6, 0.45])
    dried_up = np.digitize(turnover.fillna(1), [0.25, 0.05, 0.005])
    age = contract.groupby(contract).cumcount() + 1
    aged = np.digitize((age / age.shift().where(rolls).ffill()).fillna(0), [0.5, 0.75, 0.95])
    stage = np.select([has_interest, named], [drained, aged], dried_up)
    return pd.DataFrame({"rolls": rolls.astype(int), "named": named, "stage": stage})


def _rolls_by_interest(interest: "pd.Series[float]", jumps: "pd.Series[float]") -> "pd.Series[bool]":
    """Find rolls from open interest, which drains from the old contract and returns in the new one."""
    rise = interest / interest.shift()
    left = (interest / interest.rolling(10, min_periods=2).max()).shift()
    return ((rise > 1.3) & (left < 0.9)) | ((rise > 1) & (left < 0.85) & (jumps.abs() > 2))


def _rolls_by_volume(turnover: "pd.Series[float]") -> "pd.Series[bool]":
    """Find rolls from volume, which dries up as a contract nears its expiry and then returns to normal."""
    return (turnover.shift() < 0.25) & (turnover > 4 * turnover.shift()) & (turnover > 0.5)


def rolls_ahead(steps: pd.DataFrame, horizon: int) -> Floats:
    """Count the rolls in the `horizon` steps after each row. The count is NaN where the prices end sooner."""
    return np.asarray(steps["rolls"].rolling(horizon).sum().shift(-horizon))


def expected_rolls(steps: pd.DataFrame, horizon: int) -> Floats:
    """Estimate the rolls after each row, as the number that has followed the same stage so far.

    Where the file names the contract of the price to be forecast, that is part of the question, like its
    date, and the count is known.
    """
    ahead = rolls_ahead(steps, horizon)
    stages: Integers = steps["stage"].to_numpy()
    expected = np.zeros(len(steps))
    for stage in np.unique(stages):
        here = stages == stage
        answered = pd.DataFrame({"rolls": np.where(here, ahead, 0), "rows": here}, dtype=float).shift(horizon)
        rolls, rows = answered.fillna(0).cumsum().to_numpy().T
        expected[here] = (rolls / (rows + _PRIOR_ROWS))[here]
    return np.where(steps["named"].shift(-horizon, fill_value=False), ahead, expected)


def measure_steps(bars: pd.DataFrame) -> pd.DataFrame:
    """Measure the step into each row.

    `square` estimates the market's squared move, and `roll_square` is the squared gap between two
    contracts. The other columns are those of `find_rolls`.
    `bars` has a close in every row, and whichever of BAR_COLUMNS the file has.
    """
    bars = bars.reindex(columns=BAR_COLUMNS).astype(float)
    close, before = bars["close"], bars["close"].shift()
    # Vendors write 0 for a missing price, and a close outside its range means a bar that is not its own.
    high, low = (bars[part].where(bars[part] != 0) for part in ("high", "low"))
    is_valid = close.between(low, high)
    opening = bars["open"].where(bars["open"].between(low, high) & is_valid)
    gap = opening - before

    usual = pd.Series(volatility(close.to_numpy()), bars.index).shift()
    rolls = find_rolls(bars, gap / usual / np.sqrt(step_variances(pd.DatetimeIndex(bars.index))))
    rolled = rolls["rolls"] > 0

    # Garman and Klass (1980): half the squared range, less (2 ln 2 - 1) of the squared open-to-close.
    def session(start: "pd.Series[float]") -> "pd.Series[float]":
        extent = high.clip(lower=start) - low.clip(upper=start)
        return (0.5 * extent**2 - (2 * math.log(2) - 1) * (close - start) ** 2).where(is_valid)

    from_open = session(opening) + gap.mask(rolled, 0) ** 2
    from_last_close = session(before).fillna((close - before) ** 2).mask(rolled)
    roll_square = (gap.fillna(close - before) ** 2).where(rolled, 0)
    square = from_open.fillna(from_last_close)

    # Few trades leave a range too narrow, and stray ones too wide. Over the years it must match the closes.
    by_closes, by_ranges = (
        (each.mask(rolled) / usual**2).clip(upper=MAX_Z**2).ewm(halflife=_RANGE_HALF_LIFE).mean()
        for each in ((close - before) ** 2, square)
    )
    match = (by_closes / by_ranges).clip(0.25, 4).fillna(1)
    return rolls.assign(square=square * match, roll_square=roll_square)
