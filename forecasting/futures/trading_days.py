"""Works out the market's calendar: the variance of each step between dates, and the coming dates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from forecasting.arrays import Flags, Floats
from forecasting.errors import InputError

# Variance that builds up while the market is shut, in trading days. Other markets go on trading.
WEEKEND_VARIANCE = 0.25
HOLIDAY_VARIANCE = 0.5  # for each weekday
_DAILY_STEP = 4  # days at most; prices with a longer usual step are not daily
_RECENT_STEPS = 21
_YEARS_SEARCHED, _YEARS_COMPARED = 5, 3
_LONGEST_HOLIDAY = 14  # days; a longer gap is missing data


def step_variances(dates: pd.DatetimeIndex) -> Floats:
    """Return the variance of the step into each date, where an ordinary one has 1."""
    days = dates.to_numpy("datetime64[D]")
    lengths = np.diff(days).astype(float)
    usual = pd.Series(lengths).rolling(_RECENT_STEPS, min_periods=1).median().to_numpy()
    holidays = np.busday_count(days[:-1] + 1, days[1:])
    daily = 1 + HOLIDAY_VARIANCE * holidays + np.where(lengths - 1 > holidays, WEEKEND_VARIANCE, 0)
    return np.append(1.0, np.where(usual <= _DAILY_STEP, daily, np.maximum(np.round(lengths / usual), 1)))


def upcoming(dates: pd.DatetimeIndex, count: int, closed: Sequence[pd.Timestamp] = ()) -> pd.DatetimeIndex:
    """Predict the dates of the next prices, from the spacing, weekdays and yearly holidays of past ones."""
    recent, last = dates[-3 * _RECENT_STEPS :], dates[-1]
    usual = round(float(np.median(np.diff(recent.to_numpy("datetime64[D]")).astype(float))))
    steps = range(1, count + 1)
    if usual <= _DAILY_STEP:
        return _trading_days(dates, count, closed)
    if usual >= 28:
        months = round(usual / 30.4)
        if np.median(recent.day) < 25:
            return pd.DatetimeIndex([last + pd.DateOffset(months=months * step) for step in steps])
        start = last.replace(day=1)
        return pd.DatetimeIndex([start + pd.offsets.BMonthEnd(months * step + 1) for step in steps])
    if usual % 7 == 0:  # the last week may be unfinished
        last += pd.Timedelta(days=int(np.bincount(recent.day_of_week).argmax()) - last.day_of_week)
    return pd.DatetimeIndex([last + pd.Timedelta(days=usual * step) for step in steps])


def _trading_days(dates: pd.DatetimeIndex, count: int, closed: Sequence[pd.Timestamp]) -> pd.DatetimeIndex:
    counts = np.bincount(dates[-3 * _RECENT_STEPS :].day_of_week, minlength=7)
    trades = counts > counts.max() / 4
    days = pd.date_range(dates[-1], periods=7 * count + len(closed) + 366)[1:]
    shut = days.isin(closed) | _month_and_day(days).isin(_yearly_holidays(dates, trades))
    return pd.DatetimeIndex(days[trades[days.day_of_week] & ~shut][:count])


def _yearly_holidays(dates: pd.DatetimeIndex, trades: Flags) -> pd.Index:
    """Return the dates with no price in the last two or three years that had them on a trading day."""
    days = pd.date_range(max(dates[0], dates[-1] - pd.DateOffset(years=_YEARS_SEARCHED)), dates[-1])
    following = dates.searchsorted(days)
    priced = days == dates[following]
    missing = ~priced & ((dates[following] - dates[following - 1]).days > _LONGEST_HOLIDAY)
    years = pd.Series(priced, _month_and_day(days))[trades[days.day_of_week] & ~missing]
    recent = years.groupby(level=0).tail(_YEARS_COMPARED).groupby(level=0)
    return recent.size().index[(recent.size() >= 2) & ~recent.any()]


def _month_and_day(days: pd.DatetimeIndex) -> pd.Index:
    """Number each day by its month and day, so that leap years make no difference."""
    return 100 * days.month + days.day


def closed_days(specs: Sequence[str]) -> list[pd.Timestamp]:
    """Read the --closed options, each of which is DATE or FIRST..LAST."""
    days: list[pd.Timestamp] = []
    for spec in specs:
        try:
            ends = pd.to_datetime(spec.split("..", 1), format="%Y-%m-%d")
        except ValueError:
            ends = pd.DatetimeIndex([pd.NaT])
        if ends.hasnans or not 0 <= (ends[-1] - ends[0]).days <= 366:
            raise InputError(
                f"--closed {spec}: write a date, or a span of up to a year, as in 2027-02-05..2027-02-12."
            )
        days += list(pd.date_range(ends[0], ends[-1]))
    return days
