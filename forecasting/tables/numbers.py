"""Reads numbers as people write them: 1,234.5, 1.234,5, 1 234,5, 1.2K, 45%, (3.2), 3.2-, 53.1*, >100."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forecasting.arrays import Floats
from forecasting.errors import InputError
from forecasting.tables.headers import UNIT

_NUMBER = re.compile(
    r"(?P<sign>[-+(]?)\s?[$€£¥]?\s?(?P<digits>\d[\d.,' ]*?|[.,]\d+)(?<![.,](?=.))"
    r"(?P<exponent>[eE][-+]?\d+)?\s?"
    rf"(?P<multiple>[KkMB万亿])??(?P<minus>-?)\s?(?:{UNIT}|[$€£¥元])?(?P<last>[-)]?)"
)
_MULTIPLES = {"K": 1e3, "k": 1e3, "M": 1e6, "B": 1e9, "万": 1e4, "亿": 1e8, None: 1.0}
_WRITTEN_WITH = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}([.' ])\d{3}(?:\1\d{3})*)(?:,\d*)?"),
}
DIGITS_AS_ONES = str.maketrans("23456789", "1" * 8)
_BLANK = re.compile(r"[-—–/.?*_]*|nan|n/?a|#n/a|null|none|nat", re.IGNORECASE)
_STATES = {
    1.0: "true on open opened yes vrai ouvert ouverte oui marche verdadero abierto abierta si sí encendido "
    "wahr offen auf geöffnet ja ein an 开 开启 打开 开门 是",
    0.0: "false off closed close shut no faux fermé fermée non arrêt falso cerrado cerrada apagado "
    "falsch geschlossen zu nein aus 关 关闭 关门 否",
}
_STATE = {word: state for state, words in _STATES.items() for word in words.split()}

# A logger writes one of these beside a reading that is in alarm.
FLAG = (
    r"(?:[*!?#^~†↑↓▲▼⚠]++|[(\[]?(?<![A-Za-z])(?i:alarm[ae]?|alerte?a?|alm?|high|low|hi|lo|hh|ll|[hla]|ok|haute?|bas(?:se)?"
    r"|alt[oa]|baj[oa]|hoch|tief|niedrig|偏?[高低]|报警|超[上下]?限|超标)[)\]]?)"
)
# Before a whole number, a word or a # makes a code of it, as in "AL 2".
_FLAGGED = re.compile(
    rf"(?:[*!~↑↓▲▼⚠\[]+|{FLAG}(?=.*\d[.,]\d))?\s?(?:[<>]=?|[≤≥])?\s?(?P<number>.*?\d.*?)(?<![.,])(?:\s?{FLAG}|[+\]])*"
)
# A cell with one of these words reports that there was no reading.
_NO_READING = re.compile(
    r"(?i)err|fault|fail|bad|invalid|missing|unavail|unknown|undef|empty|open|short|br[eo]a?k|burn|disc|lost"
    r"|time[d _]*out|\boff|\bno[ _-]?[a-z]{4}|\bnot\b|^n\W?[cd]\W?$|nan|nil|logged|#[a-z]{3}"
    r"|fehl|st[öo]e?r|bruch|ung[üu]|kein|d[ée]f[ae]|panne|rupture|fall[oa]|sin dato"
    r"|start|stop|idle|standby|pause|wait|错|故障|断|无|异常|离线|失败"
)
_BEYOND_RANGE = re.compile(r"(?i)[<>≤≥]|range|over|under|high|low|limit|alarm|satur|plage|gamme|rango|超|溢")
_ERROR_CODE = re.compile(
    r"(?i)\b(?:e|er+(?:or|eur)?|f|fault|fehler|d[ée]faut|fallo|code|al|ch|错误|故障)[\W_]{0,2}\d+\b(?![.,]\d)"
    r"|\b0x\w+|-?1\.#\w+|#DIV/0"
)


class ParsedColumn(NamedTuple):
    values: Floats
    unread: Sequence[str] = ()  # the cells that have no number
    flagged: Sequence[str] = ()  # the cells whose number had a mark beside it
    unknown_size: Sequence[int] = ()  # the lines whose true reading may be of any size


def is_blank(cell: str) -> bool:
    return _BLANK.fullmatch(cell.strip()) is not None


def parse_number(cell: str, decimal: str = ".") -> float:
    """Read a number, or give NaN. `decimal` decides only where the cell itself could mean either."""
    match = _match_number(cell)
    marks = _possible_marks(match["digits"]) if match else []
    if not match or not marks:
        return math.nan
    mark = decimal if decimal in marks else marks[0]
    plain = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
    value = float(plain + (match["exponent"] or "")) * _MULTIPLES[match["multiple"]]
    return -value if match["sign"] in ("-", "(") or "-" in (match["minus"], match["last"]) else value


def parse_reading(cell: str, decimal: str = ".") -> float:
    """Read a number, even if a logger has marked it, as in 53.1*, or gives it as a bound, as in >100."""
    value = parse_number(cell, decimal)
    match = _FLAGGED.fullmatch(_normalised(cell)) if math.isnan(value) and len(cell) <= 64 else None
    return parse_number(match["number"], decimal) if match else value


def find_decimal_mark(cells: Sequence[str], delimiter: str, thousands: bool) -> str:
    """Find the mark that most cells prove. `thousands` says whether 1,234 may be over a thousand."""
    proofs = {".": 0, ",": 0}
    doubtful = ""
    # Cells that differ only in their digits prove the same, so each shape needs one look.
    shapes = "\n".join(cells).translate(DIGITS_AS_ONES).split("\n")
    counts = Counter(shapes)
    for shape, cell in dict(zip(shapes, cells, strict=False)).items():
        if match := _match_number(cell):
            marks = _possible_marks(match["digits"])
            if len(marks) == 1:
                proofs[marks[0]] += counts[shape]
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


def parse_column(cells: "pd.Series[Any]", decimal: str) -> ParsedColumn | None:
    """Read a column of numbers, or give None for a column of text."""
    if cells.dtype.kind in "fiub" and not np.isinf(values := cells.to_numpy(np.float64)).any():
        return ParsedColumn(values)
    codes, different = pd.factorize(cells.to_numpy(object), use_na_sentinel=False)
    numbers = np.array([parse_number(c, decimal) if isinstance(c, str) else c for c in different], np.float64)
    unparsed = ~np.isfinite(numbers)
    different[unparsed] = [str(cell) for cell in different[unparsed]]
    numbers[unparsed] = np.nan
    unparsed[unparsed] = [not is_blank(cell) for cell in different[unparsed]]
    # Among readings, OPEN or OFF reports a broken sensor.
    if np.isin(numbers[np.isfinite(numbers)], (0, 1)).all():
        numbers[unparsed] = [_STATE.get(_normalised(word).lower(), np.nan) for word in different[unparsed]]
        unparsed &= np.isnan(numbers)
    numbers[unparsed] = [parse_reading(cell, decimal) for cell in different[unparsed]]
    numbers[np.isinf(numbers)] = np.nan
    words = unparsed & np.isnan(numbers)
    values, unread = numbers[codes], words[codes]
    # Words that come only late do not undo a column of numbers, or they would change what was learnt early.
    early = np.isfinite(values[:100]).sum() > unread[:100].sum()
    if not early and np.isfinite(numbers).sum() < words.sum() and np.isfinite(values).sum() < unread.sum():
        return None
    unknown = np.zeros(len(different), np.bool_)
    unknown[words] = [not _reports_no_reading(cell) for cell in different[words]]
    unknown[unparsed] |= np.array(
        [bool(_BEYOND_RANGE.search(_normalised(cell))) for cell in different[unparsed]], np.bool_
    )
    flagged = list(different[codes[(unparsed & ~words)[codes]]])
    return ParsedColumn(values, list(different[codes[unread]]), flagged, list(cells.index[unknown[codes]]))


def _reports_no_reading(cell: str) -> bool:
    """Return whether the cell is an error word or code. Any other text may be a damaged reading."""
    rest = _ERROR_CODE.sub("error", _normalised(cell)[:200])
    return bool(_NO_READING.search(rest)) and not re.search(r"\d\W?\d|\d[^\W\d]", rest)


def _normalised(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell.replace("˚", "°")).replace("−", "-").replace("’", "'")
    return cell.strip()


def _match_number(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(_normalised(cell)) if len(cell) <= 64 else None


def _possible_marks(digits: str) -> list[str]:
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(digits)]
