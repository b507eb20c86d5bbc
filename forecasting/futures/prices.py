"""Gets prices from a downloaded file, a DataFrame or a simulation, and tells what each column holds."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecasting.errors import InputError
from forecasting.tables.headers import folded, is_label, plain_name, require_header
from forecasting.tables.options import TableOptions
from forecasting.tables.reader import Table, naming_file, read_table
from forecasting.tables.wording import counted, listed

_WORDS = {
    "interest": "openinterest openint oi hold position 持仓量 持仓 空盘量",
    "volume": "volume vol 成交量 交易量 volumen",
    "open": "open openprice openingprice 开盘价 开盘 今开盘 eröffnung eröffn ouv ouverture apertura",
    "high": "high highprice highest 最高价 最高 高 hoch plushaut máximo",
    "low": "low lowprice lowest 最低价 最低 低 tief plusbas mínimo",
    "settle": "settle settlement settleprice settlementprice settprice 结算价 结算 今结算 动态结算价 "
    "abrechnungspreis",
    "close": "close closeprice closingprice closelast 收盘 收盘价 今收盘 schluss schlusskurs clôture cierre",
    "last": "price last lastprice 价格 最新价 zuletzt dernier último",
    "contract": "contract contractcode contractmonth deliverymonth symbol ticker tscode mappingtscode "
    "contractid contractname contractsymbol code dominant instrument instrumentid security expiry expirydate "
    "expiration expirationdate maturity delivery frontmonth kontrakt contrat contrato "
    "代码 合约 合约代码 合约名称 主力合约 主力合约代码 交割月 交割月份",
}
_PART_OF = {word: part for part, words in _WORDS.items() for word in words.split()}
_LONGEST_FIRST = sorted(_PART_OF, key=len, reverse=True)  # or open interest would be an open
# These name the price to forecast, best first. Investing.com calls the close "Price".
CLOSE_NAMES = [
    _WORDS["close"].split(),
    [*_WORDS["last"].split(), "pxlast"],
    ["adjclose", *_WORDS["settle"].split()],
]
PRICE_PARTS = ("open", "high", "low", "settle", "close", "last")

# What may stand before "contract" in a header without naming another market.
_ANY_MARKET = ("", "main", "dominant", "front", "active", "current")


class HeaderParts(NamedTuple):
    market: str  # the rest of the name: "cbotcorn" in cbot_corn_high, and "" in High
    part: str | None


def _plain_header(header: str) -> str:
    return plain_name(header.split(" #")[0])


def split_header(header: str) -> HeaderParts:
    """Tell from a header which market a column is of, and which part of a bar it holds."""
    plain = _plain_header(header)
    for word in _LONGEST_FIRST:
        if plain.endswith(word):
            return HeaderParts(plain.removesuffix(word), _PART_OF[word])
    for word in _LONGEST_FIRST:
        # At the start only as a word of its own: High_CL, but not oil or holdings.
        if re.match(rf"{word}[\W_]", header.casefold()):
            return HeaderParts(plain.removeprefix(word), _PART_OF[word])
    return HeaderParts(plain, None)


def bar_headers(target: str, headers: Iterable[str]) -> dict[str, str]:
    """Find the headers of the target's own bar, by part. There are none if the target is not a price."""
    market, own = split_header(target)
    if own and own not in PRICE_PARTS:
        return {}
    parts: dict[str, list[str]] = {}
    for header in headers:
        if header != target and (found := split_header(header)).market == market and found.part:
            parts.setdefault(found.part, []).append(header)
    # Close (WTI) goes with High (WTI), not with High (Brent). In a file of one market, brackets hold units.
    several = own in parts or any(len(names) > 1 for names in parts.values())
    bar = {}
    for part, names in parts.items():
        alike = [name for name in names if not several or _qualifiers(name) == _qualifiers(target)]
        if len(alike) == 1:
            bar[part] = alike[0]
    bar[own or "last"] = target
    if "last" in bar and "close" not in bar:
        bar["close"] = bar.pop("last")
    return bar


def same_market(one: str, other: str) -> bool:
    """Say whether two columns share a market. A derived column such as cbot_corn_ret_1d counts too."""
    first, second = sorted((split_header(one).market, split_header(other).market), key=len)
    return bool(first) and second.startswith(first)


def _qualifiers(header: str) -> list[str]:
    return re.findall(r"[(\[].*|#\d+$", unicodedata.normalize("NFKC", header))


class Prices(NamedTuple):
    close: "pd.Series[float]"  # by date, oldest first and with no gaps, under the file's header
    others: pd.DataFrame  # also on dates without a price, since a weekly factor may be dated Sunday
    notes: tuple[str, ...]
    source: Path
    contracts: "pd.Series[int] | None"  # a number for each price's contract, where a column names it


def read_prices(
    path: Path | str,
    target: str | None = None,
    options: TableOptions | None = None,
    as_factor: bool = False,
    content: bytes = b"",
) -> Prices:
    """Read a price file. A factor may be rain or a spread, so it keeps its zeros unless it is a close."""
    table = read_table(Path(path), options, content=content)
    with naming_file(Path(path)):
        return _prices_of(Path(path), table, target, as_factor)


def read_frame(data: "pd.DataFrame | pd.Series[float]", name: str, target: str | None = None) -> Prices:
    """Read a frame as if it had been saved in a file called `name`."""
    frame = data.to_frame(data.name or "close") if isinstance(data, pd.Series) else data
    numbers_rows = frame.index.dtype.kind == "i" and frame.index.name is None
    return read_prices(name, target, content=frame.to_csv(index=not numbers_rows).encode())


def _prices_of(source: Path, table: Table, target: str | None, as_factor: bool) -> Prices:
    contracts = [] if as_factor else _contract_columns(table.frame, target)
    names = table.cells.reindex(table.lines, columns=contracts).set_axis(table.frame.index)
    # That the reader found no numbers in those columns is no news.
    different = dict.fromkeys(map(str, table.notes))
    notes = [each for each in different if not any(repr(header) in each for header in contracts)]
    numbers = table.frame.drop(columns=contracts)
    header = _find_target(numbers, target)
    others = [name for name in _measured_columns(numbers) if name != header]
    frame = _one_row_a_date(numbers[[header, *others]], header, notes)
    # Vendors write 0 for a day without trades. A negative price, as of oil in April 2020, is real.
    untraded = (frame[header] == 0) & (not as_factor or is_close(header))
    for unusable, reason in ((frame[header].isna(), "no"), (untraded, "a zero")):
        if unusable.any():
            rows = counted(int(unusable.sum()), "row")
            notes.append(f"Left out {rows} with {reason} {header!r} (first: {unusable.idxmax():%Y-%m-%d}).")
    close = frame[header][~untraded].dropna()
    if close.empty:
        raise InputError(f"{header!r} holds no prices. Name the column that does with --target.")
    with_source = tuple(f"{source.name}: {each}" for each in notes)
    return Prices(close, frame[others][~untraded], with_source, source, _contract_numbers(names, close))


def _contract_columns(frame: pd.DataFrame, target: str | None) -> list[str]:
    def is_price(values: pd.Series) -> bool:
        """Tell prices under a header such as 主力合约 from contract numbers, which seldom change."""
        return bool((values.dropna().iloc[:100].diff().abs() > 0).mean() > 0.25)

    headers = [name for name in frame.columns if split_header(name).part == "contract" and name != target]
    return [header for header in headers if not is_price(frame[header])]


def _contract_numbers(names: pd.DataFrame, close: "pd.Series[float]") -> "pd.Series[int] | None":
    market = split_header(str(close.name)).market
    own = [header for header in names.columns if split_header(header).market in (market, *_ANY_MARKET)]
    if not own:
        return None
    plain = names[own].map(lambda name: folded(str(name)) or None, na_action="ignore")
    by_date = plain.groupby(pd.DatetimeIndex(names.index).normalize()).last()
    # A blank is the contract above it. Of a symbol and a month, a change in either is a new contract.
    known = by_date.ffill().reindex(close.index, method="ffill")
    return (known.ne(known.shift()) & known.shift().notna()).any(axis=1).astype(int).cumsum()


def _measured_columns(frame: pd.DataFrame) -> list[str]:
    filled = [name for name in frame.columns if frame[name].notna().any()]
    if not filled:
        raise InputError("no column holds numbers beside the dates. Download the file again.")
    return [name for name in filled if not is_label(name, frame[name].to_numpy())] or filled


def _one_row_a_date(frame: pd.DataFrame, close: str, notes: list[str]) -> pd.DataFrame:
    """Keep one row for each date as it is written, whatever its zone."""
    if not frame.index.is_unique:
        conflicts = frame[close].groupby(level=0).nunique() > 1
        if conflicts.any():
            raise InputError(
                f"rows disagree on {counted(int(conflicts.sum()), 'date')}, first "
                f"{conflicts.idxmax():%Y-%m-%d}. Keep one contract in the file, with one row a date, "
                "or give each series its own column."
            )
    dates = pd.DatetimeIndex(frame.index).normalize().as_unit("us").rename("date")
    frame = frame.set_axis(dates)
    if dates.is_unique:
        return frame
    left_out = counted(len(dates) - dates.nunique(), "earlier row")
    notes.append(f"Took each date's last values, leaving out {left_out}.")
    return frame.groupby(level=0).last()


def is_close(header: str) -> bool:
    plain = _plain_header(header)
    return "close" in plain or "收盘" in plain or any(plain in names for names in CLOSE_NAMES)


def _find_target(frame: pd.DataFrame, wanted: str | None) -> str:
    headers = list(frame.columns)
    if wanted is not None:
        return require_header(wanted, headers, "--target")
    groups = [[header for header in headers if _plain_header(header) in names] for names in CLOSE_NAMES]
    measured = _measured_columns(frame)
    groups.append([header for header in measured if is_close(header)])
    candidates = next(filter(None, groups), measured)
    if len(candidates) > 1:
        raise InputError(
            f"the price to forecast could be any of {listed(candidates)}. "
            f'Name one, as in --target "{candidates[0]}".'
        )
    return candidates[0]


def simulate(rows: int = 500, *, cycles: float = 0.0, lead: float = 0.0, seed: int = 0) -> pd.DataFrame:
    """Make a random walk in steps of about 10, by business day, with columns close, freight and volume.

    `cycles` is the amplitude of a 20-day cycle, to which a 7-day one of half that is added. `lead` is the
    correlation between a day's change in freight and the next day's step. Volume is noise.
    """
    random = np.random.default_rng(seed)
    own, freight = random.normal(size=(2, rows + 1))
    steps = 10 * (lead * freight[:-1] + (1 - lead**2) ** 0.5 * own[1:])
    turns = 2 * np.pi * np.arange(rows)
    swing = cycles * (np.sin(turns / 20) + 0.5 * np.sin(turns / 7))
    columns = {
        "close": 3000 + steps.cumsum() + swing,
        "freight": 800 + 4 * freight[1:].cumsum(),
        "volume": random.lognormal(11, 0.3, rows).round(),
    }
    return pd.DataFrame(columns, index=pd.bdate_range("2021-01-04", periods=rows, name="date")).round(2)
