"""A price file as analysts download it, read into closes by date."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from forecasting.errors import InputError
from forecasting.tables.headers import (
    find_header,
    is_label,
    no_such_column,
    squashed,
    without_brackets,
)
from forecasting.tables.options import TableOptions
from forecasting.tables.reader import naming, noted, read_table
from forecasting.tables.wording import counted, listed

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
    """The file's other numbers, also on dates without a price: a weekly factor may be dated Sunday."""
    notes: tuple[str, ...]


def read_prices(
    path: Path, target: str | None = None, options: TableOptions | None = None, *, as_factor: bool = False
) -> Prices:
    """A factor may be rain or a spread, so its zeros are kept unless it is named like a close."""
    table = read_table(path, options)
    notes: list[str] = []
    with naming(path):
        header = _find_target(table.frame, target)
        others = [name for name in _measured(table.frame) if name != header]
        frame = _by_date(table.frame[[header, *others]], header, notes)
        close = frame[header]
        # Vendors write 0 for a day without trades. A negative price, as of oil in April 2020, is real.
        untraded = (close == 0) & (not as_factor or _is_close(header))
        for unusable, reason in ((close.isna(), "no"), (untraded, "a zero")):
            if unusable.any():
                notes.append(
                    f"Left out {counted(int(unusable.sum()), 'row')} with {reason} {header!r} "
                    f"(first: {unusable.idxmax():%Y-%m-%d})."
                )
        frame = frame[~untraded]
        if frame[header].isna().all():
            raise InputError(f"{header!r} holds no prices. Name the column that does with --target.")
    return Prices(frame[header].dropna(), frame[others], (*table.notes, *noted(path, notes)))


def _measured(frame: pd.DataFrame) -> list[str]:
    filled = [name for name in frame.columns if frame[name].notna().any()]
    if not filled:
        raise InputError("no column holds numbers beside the dates. Download the file again.")
    return [name for name in filled if not is_label(name, frame[name].to_numpy())] or filled


def _by_date(frame: pd.DataFrame, close: str, notes: list[str]) -> pd.DataFrame:
    """One row for each date as it is written, whatever its zone."""
    if not frame.index.is_unique:
        conflicts = frame[close].groupby(level=0).nunique() > 1
        if conflicts.any():
            raise InputError(
                f"rows disagree on {counted(int(conflicts.sum()), 'date')}, first "
                f"{conflicts.idxmax():%Y-%m-%d}. Keep one contract in the file, with one row a date."
            )
    dates = pd.DatetimeIndex(frame.index).normalize().as_unit("us").rename("date")
    frame = frame.set_axis(dates)
    if dates.is_unique:
        return frame
    left_out = counted(len(dates) - dates.nunique(), "earlier row")
    notes.append(f"Took each date's last values, leaving out {left_out}.")
    return frame.groupby(level=0).last()


def _plain(header: str) -> str:
    return squashed(without_brackets(header.split(" #")[0]))


def _is_close(header: str) -> bool:
    plain = _plain(header)
    return "close" in plain or "收盘" in plain or any(plain in names for names in _CLOSE_NAMES)


def _find_target(frame: pd.DataFrame, wanted: str | None) -> str:
    headers = list(frame.columns)
    if wanted is not None:
        header = find_header(wanted, headers)
        if header is None:
            raise no_such_column(wanted, headers, "--target")
        return header
    groups = [[header for header in headers if _plain(header) in names] for names in _CLOSE_NAMES]
    measured = _measured(frame)
    groups.append([header for header in measured if _is_close(header)])
    candidates = next(filter(None, groups), measured)
    if len(candidates) > 1:
        raise InputError(
            f"the price to forecast could be any of {listed(candidates)}. "
            f'Name one, as in --target "{candidates[0]}".'
        )
    return candidates[0]
