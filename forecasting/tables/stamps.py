"""Splits written dates and times into their numbers, a whole column at once.

A column has few shapes once every digit is written as 0, such as "0000-00-00 00:00". One regular
expression finds where the fields lie in each shape, and array arithmetic reads them from all its rows.
That copes with formats that change within a file, and is many times faster than parsing row by row.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Wide enough for any date and time, and a whole number of 64-bit words.
CELL = np.dtype("S48")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?:星期|周)."
_HALF_DAY = r"[ap]\.?\s?m\.?|上午|下午|dop\.|odp\.|vorm\.|nachm\."
_AFTERNOON = ("p", "下", "odp", "nachm")
_DATES = (
    r"(?P<first>0000|00?)\s?(?:[-/.]|年)\s?(?P<middle>00?)\s?(?:[-/.]|月)\s?(?P<last>0000|00?)(?!0)\s?日?",
    rf"(?P<day>00?)(?:st|nd|rd|th)?[-/. ]*(?P<name>{_MONTH})[-/, ]*(?P<year>0000|00)(?!0)",
    rf"(?P<name>{_MONTH})[-/ ]*(?P<day>00?)(?:st|nd|rd|th)?[-/, ]+(?P<year>0000|00)(?!0)",
    rf"(?P<year>0000)[-/ ](?P<name>{_MONTH})[-/ ](?P<day>00?)(?!0)",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)(?=[T _]0)",
    r"(?P<year>0000)(?:[-/]|年)(?P<month>00?)月?$",
    rf"(?P<name>{_MONTH})[- ](?P<year>0000)$",
    "",
)
_CLOCKS = (
    rf"(?P<half>{_HALF_DAY})?\s*(?P<hour>00?)(?::|时)(?P<minute>00?)分?"
    r"(?::?(?P<second>00?)(?:[.,:](?P<fraction>0{1,9}))?秒?)?",
    r"(?<=[T _])(?P<hour>00)[-.]?(?P<minute>00)[-.]?(?P<second>00)(?:\.(?P<fraction>0{1,9}))?",
)
_ZONE = (
    r"(?P<utc>Z|UTC|GMT)?\s?(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?"
    r"(?:\[[\w/]+\]|[A-Z]{2,3}T)?"
)
_PATTERNS = [
    re.compile(
        rf"['\s]*(?:(?:{_WEEKDAY}),?\s+)?{date}[,\s]*(?:{_WEEKDAY})?"
        rf"(?:[-T_\s]*{clock}\s*(?P<half_after>{_HALF_DAY})?\s*{_ZONE})?\s*",
        re.IGNORECASE,
    )
    for date in _DATES
    for clock in _CLOCKS
]
_PATTERNS.append(
    re.compile(rf"{_CLOCKS[0]}\s*(?P<half_after>{_HALF_DAY})?[,\s]+{_DATES[0]}\s*", re.IGNORECASE)
)


@dataclass(frozen=True)
class Stamps:
    """A row per cell. The date is kept as written, since only the whole file can tell its order."""

    date: NDArray[np.int32]
    """Three numbers, all 0 where there is no date."""
    milliseconds: NDArray[np.float64]
    """Since midnight. NaN where there is no clock time."""
    offset: NDArray[np.float64]
    """Seconds ahead of UTC. NaN where none is written."""

    @classmethod
    def blank(cls, rows: int) -> Self:
        return cls(np.zeros((rows, 3), np.int32), np.full(rows, np.nan), np.full(rows, np.nan))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def has_date(self) -> NDArray[np.bool_]:
        return np.asarray(self.date[:, 1] > 0)

    @property
    def has_clock(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.milliseconds)


def as_cells(texts: Sequence[str]) -> NDArray[np.bytes_]:
    return np.array([text.encode() for text in texts], CELL)


def parse_stamps(cells: NDArray[np.bytes_]) -> Stamps:
    """Read UTF-8 cells of type CELL. One that is no date or time gets neither."""
    stamps = Stamps.blank(len(cells))
    # Blocks that fit the processor's cache make the column-wise arithmetic several times faster.
    for start in range(0, len(cells), 16_384):
        block = np.ascontiguousarray(cells[start : start + 16_384], CELL)
        characters = block.view(np.uint8).reshape(len(block), -1)
        digits = characters - np.uint8(ord("0"))
        digits *= digits < 10
        for shape, rows in _rows_by_shape(characters - digits):
            if match := _match(shape):
                _read_fields(match, digits[rows], stamps, start + rows)
    return stamps


def _rows_by_shape(shapes: NDArray[np.uint8]) -> list[tuple[bytes, NDArray[np.intp]]]:
    words = shapes.view(np.uint64)
    texts = shapes.view(CELL).ravel()
    if (words[1:] == words[:-1]).all():
        return [(texts[0], np.arange(len(texts)))]
    codes, distinct = pd.factorize(texts.astype(object))
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return list(zip(distinct, groups, strict=True))


def _match(shape: bytes) -> re.Match[str] | None:
    if b"0" not in shape:
        return None
    text = shape.decode(errors="replace")
    return next(filter(None, (pattern.fullmatch(text) for pattern in _PATTERNS)), None)


def _read_fields(
    match: re.Match[str], digits: NDArray[np.uint8], stamps: Stamps, rows: NDArray[np.intp]
) -> None:
    found = {name: text for name, text in match.groupdict().items() if text}

    def number(name: str, default: int = 0) -> NDArray[np.int32]:
        if name not in found:
            return np.full(len(rows), default, np.int32)
        start = len(match.string[: match.start(name)].encode())
        value = np.zeros(len(rows), np.int32)
        for place in range(start, start + len(found[name])):
            value = value * 10 + digits[:, place]
        return value

    if "first" in found:
        stamps.date[rows] = np.stack([number("first"), number("middle"), number("last")], axis=1)
    elif "year" in found:
        named = _MONTHS.index(found["name"][:3].lower()) + 1 if "name" in found else 0
        stamps.date[rows] = np.stack([full_year(number("year")), number("month", named), number("day", 1)], 1)
    if "hour" not in found:
        return
    hour, minute, second = number("hour"), number("minute"), number("second")
    if half := found.get("half") or found.get("half_after"):
        hour = np.where(hour > 12, hour, hour % 12 + 12 * half.lower().startswith(_AFTERNOON))
    seconds = hour * 3600 + minute * 60 + second
    fraction = number("fraction") / 10 ** len(found.get("fraction", ""))
    valid = (seconds <= 86_400) & (minute < 60) & (second <= 60)
    stamps.milliseconds[rows] = np.where(valid, np.rint((seconds + fraction) * 1000), np.nan)
    stamps.date[rows[~valid]] = 0
    if "utc" in found or "sign" in found:
        ahead = number("zone_hour") * 3600 + number("zone_minute") * 60
        stamps.offset[rows] = -ahead if found.get("sign") == "-" else ahead


def full_year(year: NDArray[np.int32]) -> NDArray[np.int32]:
    """Two digits stand for 1969 to 2068, as in POSIX."""
    return np.where(year >= 100, year, year + np.where(year < 69, 2000, 1900)).astype(np.int32)
