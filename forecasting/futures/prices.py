"""A price file as analysts download it, read into closes by date."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from forecasting.errors import InputError
from forecasting.tables.headers import (
    find_header,
    is_label,
    listed,
    no_such_column,
    squashed,
    without_brackets,
)
from forecasting.tables.options import TableOptions
from forecasting.tables.reader import Table, naming, read_table
from forecasting.tables.rows import counted

# Best first. Investing.com calls the close "Price".
_CLOSE_NAMES = (
    (
        "close",
        "closeprice",
        "closingprice",
        "closelast",
        "收盘",
        "收盘价",
        "今收盘",
        "schluss",
        "schlusskurs",
    ),
    ("price", "last", "lastprice", "pxlast", "价格", "最新价", "zuletzt"),
    ("adjclose", "settle", "settlement", "settleprice", "settlementprice", "结算价", "今结算"),
)


@dataclass(frozen=True)
class Prices:
    close: "pd.Series[float]"
    """By date, oldest first, with no gaps in its values. Its name is the file's header."""
    others: pd.DataFrame
    """The file's other numbers on the same dates."""
    notes: tuple[str, ...]


def read_prices(path: Path, target: str | None = None, options: TableOptions | None = None) -> Prices:
    table = read_dated(path, options)
    with naming(path):
        header = _find_target(table.frame, target)
        close = table.frame[header]
        notes = list(table.notes)
        # Vendors write 0 for a day without trades. A negative price, as of oil in April 2020, is real.
        for unusable, reason in ((close.isna(), "no"), (close == 0, "a zero")):
            if unusable.any():
                notes.append(
                    f"{path.name}: Left out {counted(int(unusable.sum()), 'row')} with {reason} {header!r} "
                    f"(first: {unusable.idxmax():%Y-%m-%d})."
                )
        frame = table.frame[close.notna() & (close != 0)]
        if frame.empty:
            raise InputError(f"{header!r} holds only zeros. Name the column of prices with --target.")
    return Prices(frame[header], frame.drop(columns=header), tuple(notes))


def read_dated(path: Path, options: TableOptions | None = None) -> Table:
    """Every column that holds numbers, with one row a date. A date is the one written, in any zone."""
    table = read_table(path, options)
    frame = table.frame.dropna(axis=1, how="all")
    measured = [name for name in frame.columns if not is_label(name, frame[name].to_numpy())]
    frame = frame[measured or frame.columns]
    notes = list(table.notes)
    if frame.columns.empty:
        raise InputError(f"{path}: no column holds numbers. Download the file again.")
    if not frame.index.is_unique:
        _refuse_conflicts(frame, path)
    dates = pd.DatetimeIndex(frame.index).normalize().as_unit("us").rename("date")
    frame = frame.set_axis(dates)
    if not dates.is_unique:
        frame = frame.groupby(level=0).last()
        notes.append(
            f"{path.name}: Took each date's last values, leaving out {counted(len(dates) - len(frame), 'row')}."
        )
    return Table(frame, tuple(notes))


def _refuse_conflicts(frame: pd.DataFrame, path: Path) -> None:
    conflicts = frame.groupby(level=0).nunique().gt(1).any(axis=1)
    if conflicts.any():
        raise InputError(
            f"{path}: rows disagree on {counted(int(conflicts.sum()), 'date')}, first "
            f"{conflicts.idxmax():%Y-%m-%d}. Keep one contract in the file, with one row a date."
        )


def _find_target(frame: pd.DataFrame, wanted: str | None) -> str:
    headers = list(frame.columns)
    if wanted is not None:
        header = find_header(wanted, headers)
        if header is None:
            raise no_such_column(wanted, headers, "--target")
        return header
    plain = {header: squashed(without_brackets(header.split(" #")[0])) for header in headers}
    groups = [[header for header in headers if plain[header] in names] for names in _CLOSE_NAMES]
    groups.append([header for header in headers if "close" in plain[header] or "收盘" in plain[header]])
    candidates = next(filter(None, groups), headers)
    if len(candidates) > 1:
        raise InputError(
            f"the price to forecast could be any of {listed(candidates)}. "
            f'Name one, as in --target "{candidates[0]}".'
        )
    return candidates[0]
