"""Puts beside each price what was known on its date: its bar, and its factors after their lags."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from forecasting.arrays import Floats
from forecasting.errors import InputError
from forecasting.futures import trading_days
from forecasting.futures.moves import AGGREGATION, measure_steps
from forecasting.futures.options import CommonOptions
from forecasting.futures.prices import PRICE_PARTS, Prices, bar_headers, read_prices, same_market
from forecasting.tables.headers import find_header
from forecasting.tables.options import TableOptions
from forecasting.tables.wording import counted, listed

# A file, or what gives the prices of a target column.
PriceSource = Path | Callable[[str | None], Prices]

_STALE_SPACINGS = 5


@dataclass(frozen=True)
class Market:
    """Holds one contract's prices, and all that was known on their dates."""

    source: Path
    close: "pd.Series[float]"  # the price to forecast, whichever column that is
    factors: pd.DataFrame  # on the same dates: the latest value known, NaN before the first
    named: list[str]  # the factors that the user asked for; the rest are the file's other columns
    notes: list[str]
    quotes: pd.DataFrame  # the file's other columns that have no lag, NaN where a date has no value
    bar: dict[str, str]  # the headers of the price's own bar among those, by part
    steps: pd.DataFrame  # see moves.measure_steps
    closed: list[pd.Timestamp]  # coming days on which the user says that the market is shut

    @property
    def prices(self) -> Floats:
        return np.asarray(self.close, dtype=np.float64)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.close.index)

    @property
    def period(self) -> str:
        """Name the usual step between prices."""
        days = float(self.dates.to_series().diff().dt.days.iloc[-60:].median())
        if days < 2:
            return "day" if (self.dates[-60:].day_of_week == 5).any() else "trading day"
        return "week" if 6 <= days <= 8 else "month" if 27 <= days <= 33 else "period"

    def latest(self, header: str | None) -> Floats:
        """Return that column on each date, or the price itself where the column has no value."""
        if header not in self.quotes:
            return self.prices
        return np.asarray(self.quotes[header].fillna(self.close), dtype=np.float64)

    def day(self, row: int) -> str:
        return self.dates[row].date().isoformat()

    def rows_before(self, date: datetime | str) -> int:
        return int(self.dates.searchsorted(pd.Timestamp(date)))

    def upcoming(self, count: int) -> pd.DatetimeIndex:
        return trading_days.upcoming(self.dates, count, self.closed)

    def head(self, rows: int) -> "Market":
        factors, quotes, steps = (frame.iloc[:rows] for frame in (self.factors, self.quotes, self.steps))
        return replace(self, close=self.close.iloc[:rows], factors=factors, quotes=quotes, steps=steps)


def load_market(source: PriceSource, target: str | None, options: CommonOptions) -> Market:
    prices = read_prices(source, target, options) if isinstance(source, Path) else source(target)
    notes = list(prices.notes)
    close = rows = prices.close.loc[options.start : options.end]
    if rows.empty:
        first, last = (f"{day:%Y-%m-%d}" for day in prices.close.index[[0, -1]])
        raise InputError(
            f"{prices.source}: no price lies between --from and --to. Its dates run from {first} to {last}."
        )
    if options.every in ("week", "month"):
        close = _last_of_each_period(rows, options.every, notes)

    named = [_read_factor(spec, prices, options, notes) for spec in options.factor or ()]
    factors, unlagged = _known_values(prices, named, close.index, notes)
    quotes = prices.others[unlagged].reindex(rows.index).replace(0, np.nan)
    bar = bar_headers(str(close.name), unlagged)
    bars = pd.DataFrame({part: quotes.get(header, rows) for part, header in bar.items()}, rows.index)
    steps = measure_steps(bars.assign(close=bars.get("close", rows).fillna(rows), contract=prices.contracts))
    if close is not rows:
        steps = steps.groupby(close.index.searchsorted(rows.index)).agg(AGGREGATION).set_axis(close.index)
        steps.loc[close.index[0], "square"] = np.nan  # the prices may start late in that period
    names, closed = [factor.name for factor in named], trading_days.closed_days(options.closed or ())
    return Market(prices.source, close, factors, names, notes, quotes.loc[close.index], bar, steps, closed)


def _last_of_each_period(rows: "pd.Series[float]", period: str, notes: list[str]) -> "pd.Series[float]":
    calendar, last = {"week": "W", "month": "M"}[period], rows.index[-1]
    if (last + pd.offsets.BDay()).to_period(calendar) == last.to_period(calendar):
        notes.append(f"The last {period} may be unfinished: its price is that of {last:%Y-%m-%d}.")
    return rows[~pd.DatetimeIndex(rows.index).to_period(calendar).duplicated(keep="last")]


@dataclass(frozen=True)
class _NamedFactor:
    name: str
    file: Path | None  # None for the price file, however it was given
    values: "pd.Series[float]"  # named by their header
    lag: int | None  # the days from a value's date until it is known; None if not stated


def parse_factor(spec: str) -> tuple[Path | None, str | None, int | None]:
    """Split COLUMN, FILE or FILE:COLUMN, which @DAYS may follow, into the file, the column and the lag."""
    lagged = re.fullmatch(r"(.+)@(\d{1,4})", spec)
    source, lag = (lagged[1], int(lagged[2])) if lagged else (spec, None)
    if Path(source).is_file():
        return Path(source), None, lag
    file, _, column = source.rpartition(":")
    return (Path(file), column, lag) if Path(file).is_file() else (None, source, lag)


def _read_factor(spec: str, prices: Prices, reading: TableOptions, notes: list[str]) -> _NamedFactor:
    file, column, lag = parse_factor(spec)
    if file:
        try:
            # The sheet and the date column's name are particular to the price file.
            other = read_prices(file, column, replace(reading, sheet=None, time_column=None), as_factor=True)
        except InputError as error:
            remedy = str(error).replace('--target "', f'--factor "{file}:').replace("--target", "--factor")
            raise InputError(remedy) from None
        notes += other.notes
        place = None if file.resolve() == prices.source.resolve() else file.resolve()
        return _NamedFactor(f"{file.stem}:{other.close.name}", place, other.close, lag)
    if header := find_header(column or "", list(prices.others.columns)):
        return _NamedFactor(header, None, prices.others[header], lag)
    raise InputError(
        f"--factor {spec}: this is neither a file nor another column of {prices.source}, which has "
        f"{listed(prices.others.columns) or 'none'}. Write COLUMN, FILE or FILE:COLUMN, with @DAYS for a lag."
    )


def _known_values(
    prices: Prices, named: Sequence[_NamedFactor], dates: pd.Index, notes: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Tabulate the latest values known on each date, and list the price file's columns that have no lag."""
    target = str(prices.close.name)
    bar = bar_headers(target, prices.others.columns)
    lags = {header: _implied_lag(header, None, named, bar, target) for header in prices.others.columns}
    # A spread or a ratio can give away what a lag hides, and no name shows what a column was made from.
    longest = max((factor.lag or 0 for factor in named), default=0)
    asked = {factor.values.name for factor in named if factor.file is None}
    if waiting := [header for header in lags if longest and header not in {*asked, *bar.values()}]:
        lags.update(dict.fromkeys(waiting, longest))
        notes.append(
            f"{counted(len(waiting), 'other column')} of {prices.source.name}, such as {waiting[0]!r}, wait "
            f"{counted(longest, 'day')} too, lest one give away a lagged factor. Name with --factor any that "
            "is known on its date."
        )
    known = {header: prices.others[header].dropna().shift(lag, freq="D") for header, lag in lags.items()}
    for factor in named:
        if [each.name for each in named].count(factor.name) > 1:
            raise InputError(f"--factor: {factor.name!r} is given twice. Leave one out, or rename a file.")
        implied = _implied_lag(str(factor.values.name), factor.file, named, bar, target)
        lag = implied if factor.lag is None else factor.lag
        known[factor.name] = factor.values.dropna().shift(lag, freq="D")
        days = known[factor.name].index.to_series()
        if dates[-1] - days.max() > _STALE_SPACINGS * days.diff().median():
            notes.append(f"{factor.name} ends on {days.max():%Y-%m-%d}; its last value stands in after that.")
    latest = {name: values.reindex(dates, method="ffill") for name, values in known.items()}
    return pd.DataFrame(latest, dates, dtype=float), [header for header, lag in lags.items() if not lag]


def _implied_lag(
    header: str, file: Path | None, named: Sequence[_NamedFactor], bar: dict[str, str], target: str
) -> int:
    """Find the longest lag stated for this column or another of its market. Another file is one market."""
    # The target is known on its date, whatever lag a copy of it has.
    own_prices = {bar[part] for part in PRICE_PARTS if part in bar} - {target}

    def reveals(lagged: str) -> bool:
        if file or lagged == header:
            return True
        if header in bar.values():  # a late count of open interest does not hide the day's prices
            return lagged in own_prices
        return same_market(header, lagged) and lagged not in bar.values()

    return max((f.lag or 0 for f in named if f.file == file and reveals(str(f.values.name))), default=0)
