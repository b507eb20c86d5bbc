"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, 1.2K, 45%, (3.2)."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasting.errors import InputError

_NUMBER = re.compile(
    r"(?P<sign>[-+(]?)\s?[$€£¥]?\s?(?P<digits>\d[\d.,' ]*?|[.,]\d+)(?P<exponent>[eE][-+]?\d+)?\s?"
    r"(?P<multiple>[KkMB万亿])?\s?(?:%\s?(?:RH|rh|rF)?|°\s?[CF]?|[$€£¥元])?\)?"
)
_MULTIPLES = {"K": 1e3, "k": 1e3, "M": 1e6, "B": 1e9, "万": 1e4, "亿": 1e8, None: 1.0}
_WRITTEN_WITH = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}([.' ])\d{3}(?:\1\d{3})*)(?:,\d*)?"),
}
_BLANK = re.compile(r"[-—–/.?*_]*|nan|n/?a|#n/a|null|none|nat", re.IGNORECASE)
_STATES = {"true": 1.0, "on": 1.0, "open": 1.0, "false": 0.0, "off": 0.0, "closed": 0.0}


def is_blank(cell: str) -> bool:
    return _BLANK.fullmatch(cell.strip()) is not None


def parse_number(cell: str, decimal: str = ".") -> float:
    """NaN if it is no number. `decimal` decides only where the cell itself could mean either."""
    match = _match(cell)
    marks = _possible_marks(match["digits"]) if match else []
    if not match or not marks:
        return math.nan
    mark = decimal if decimal in marks else marks[0]
    plain = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
    value = float(plain + (match["exponent"] or "")) * _MULTIPLES[match["multiple"]]
    return -value if match["sign"] in ("-", "(") else value


def find_decimal_mark(cells: Iterable[str], delimiter: str, thousands: bool) -> str:
    """The mark that most cells prove. `thousands` says whether 1,234 may well mean over a thousand."""
    proofs = {".": 0, ",": 0}
    doubtful = ""
    for cell in cells:
        if match := _match(cell):
            marks = _possible_marks(match["digits"])
            if len(marks) == 1:
                proofs[marks[0]] += 1
            elif marks and re.search("[.,]", match["digits"]):
                doubtful = cell
    if any(proofs.values()) or not doubtful:
        return max(proofs, key=proofs.__getitem__)
    seen = "," if "," in doubtful else "."
    if not thousands:
        return seen
    # Where the comma is the decimal mark, spreadsheets separate fields with semicolons or tabs.
    if delimiter == "," or (seen == "." and delimiter != ";"):
        return "."
    raise InputError(
        f"the {seen!r} in {doubtful!r} could mark decimals or thousands. Say which mark is the decimal one "
        "with --decimal point or --decimal comma."
    )


def parse_column(cells: "pd.Series[object]", decimal: str) -> tuple[NDArray[np.float64], list[str]] | None:  # type: ignore[type-var]
    """The values and the cells that could not be read, or None for a column of text."""
    if cells.dtype.kind in "fiub":
        values = cells.to_numpy(np.float64)
        return np.where(np.isinf(values), np.nan, values), []
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    numbers = np.array([parse_number(c, decimal) if isinstance(c, str) else c for c in distinct], np.float64)
    words = np.array([isinstance(c, str) and not is_blank(c) for c in distinct]) & np.isnan(numbers)
    numbers[np.isinf(numbers)] = np.nan
    count = np.isfinite(numbers).sum()
    if not count and words.any():
        # Only in a column without numbers: among readings, OPEN or OFF reports a broken sensor.
        numbers[words] = [_STATES.get(word.strip().lower(), np.nan) for word in distinct[words]]
        return None if np.isnan(numbers[words]).any() else (numbers[codes], [])
    values, unread = numbers[codes], words[codes]
    if count < words.sum() and np.isfinite(values).sum() < unread.sum():
        return None
    return values, list(cells[unread])


def _match(cell: str) -> re.Match[str] | None:
    if len(cell) > 64:
        return None
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")
    return _NUMBER.fullmatch(cell.strip())


def _possible_marks(digits: str) -> list[str]:
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(digits)]
