"""A price, and beside each one what was known of its factors on that date."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from forecasting.arrays import Floats
from forecasting.errors import InputError
from forecasting.futures.models import Period
from forecasting.futures.prices import read_prices
from forecasting.tables.headers import find_header
from forecasting.tables.options import TableOptions
from forecasting.tables.wording import listed

_CALENDAR = {Period.WEEK: "W", Period.MONTH: "M"}
_STALE_SPACINGS = 5


@dataclass(frozen=True)
class Market:
    source: Path
    close: "pd.Series[float]"
    factors: pd.DataFrame  # on the same dates: the latest value known, NaN before the first
    named: list[str]  # the factors that the user asked for; the rest are the file's other columns
    notes: list[str]

    @property
    def prices(self) -> Floats:
        return np.asarray(self.close, dtype=np.float64)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.close.index)

    def day(self, row: int) -> str:
        return self.dates[row].date().isoformat()

    def rows_before(self, date: datetime) -> int:
        return int(self.dates.searchsorted(date))

    def head(self, rows: int) -> "Market":
        return replace(self, close=self.close.iloc[:rows], factors=self.factors.iloc[:rows])


@dataclass(frozen=True)
class FactorSource:
    file: Path | None  # None for the price file itself
    column: str | None  # None for a file's close
    lag: int  # the days from a value's date until it is known

    @classmethod
    def parse(cls, spec: str) -> "FactorSource":
        """COLUMN, FILE or FILE:COLUMN, then perhaps @DAYS."""
        lagged = re.fullmatch(r"(.+)@(\d{1,4})", spec)
        source, lag = (lagged[1], int(lagged[2])) if lagged else (spec, 0)
        if Path(source).is_file():
            return cls(Path(source), None, lag)
        file, _, column = source.rpartition(":")
        return cls(Path(file), column, lag) if Path(file).is_file() else cls(None, source, lag)


def load_market(
    path: Path,
    *,
    target: str | None = None,
    factors: Sequence[str] = (),
    start: datetime | None = None,
    end: datetime | None = None,
    every: Period = Period.ROW,
    reading: TableOptions | None = None,
) -> Market:
    reading = reading or TableOptions()
    prices = read_prices(path, target, reading)
    notes = list(prices.notes)
    close = prices.close.loc[start:end]
    if close.empty:
        first, last = (f"{day:%Y-%m-%d}" for day in prices.close.index[[0, -1]])
        raise InputError(
            f"{path}: no price lies between --from and --to. Its dates run from {first} to {last}."
        )
    if every in _CALENDAR:
        close = close[~pd.DatetimeIndex(close.index).to_period(_CALENDAR[every]).duplicated(keep="last")]
        last = close.index[-1]
        if (last + pd.offsets.BDay()).to_period(_CALENDAR[every]) == last.to_period(_CALENDAR[every]):
            notes.append(f"The last {every} may be unfinished: its price is that of {last:%Y-%m-%d}.")

    columns = {str(name): column.dropna() for name, column in prices.others.items()}
    named: list[str] = []
    for spec in factors:
        name, values = _read_factor(spec, path, prices.others, reading, notes)
        if name in named:
            raise InputError(
                f"--factor {spec}: the factor {name!r} is given twice. Leave one out, or rename a file."
            )
        notes += _check_overlap(spec, values, close.index)
        named.append(name)
        columns[name] = values
    known = {name: values.reindex(close.index, method="ffill") for name, values in columns.items()}
    return Market(path, close, pd.DataFrame(known, index=close.index, dtype=float), named, notes)


def _read_factor(
    spec: str, path: Path, own: pd.DataFrame, reading: TableOptions, notes: list[str]
) -> tuple[str, "pd.Series[float]"]:
    """The factor's name, and its values by the date on which each became known."""
    source = FactorSource.parse(spec)
    if source.file:
        try:
            # The sheet and the date column's name are particular to the price file.
            general = replace(reading, sheet=None, time_column=None)
            other = read_prices(source.file, source.column, general, as_factor=True)
        except InputError as error:
            remedy = (
                str(error).replace('--target "', f'--factor "{source.file}:').replace("--target", "--factor")
            )
            raise InputError(remedy) from None
        notes += other.notes
        name, values = f"{source.file.stem}:{other.close.name}", other.close
    elif header := find_header(source.column or "", list(own.columns)):
        name, values = header, own[header]
    else:
        raise InputError(
            f"--factor {spec}: this is neither a file nor another column of {path}, which has "
            f"{listed(list(own.columns)) or 'none'}. Write COLUMN, FILE or FILE:COLUMN, with @DAYS for a lag."
        )
    return name, values.dropna().shift(source.lag, freq="D")


def _check_overlap(spec: str, values: "pd.Series[float]", dates: pd.Index) -> list[str]:
    if values.empty or values.index[0] > dates[-1] or values.index[-1] < dates[0]:
        raise InputError(
            f"--factor {spec}: it has no value between {dates[0]:%Y-%m-%d} and {dates[-1]:%Y-%m-%d}, "
            "the dates of the prices. Give a factor that covers them."
        )
    if dates[-1] - values.index[-1] > _STALE_SPACINGS * values.index.to_series().diff().median():
        return [f"--factor {spec} ends on {values.index[-1]:%Y-%m-%d}; its last value stands in after that."]
    return []
