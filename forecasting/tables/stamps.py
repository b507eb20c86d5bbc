"""Splits written dates and times into their numbers, a whole column at once.

A column has few shapes once every digit is written as 0, such as "0000-00-00 00:00". One rule
finds where the fields lie in each shape, and array arithmetic reads them from all its rows.
That copes with formats that change within a file, and is many times faster than parsing row by row.
"""

import re
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

# The words in dates and times, in English, French, Spanish, German and Chinese.
_MONTHS = (
    "jan(?:uary?|v|vier)?|j[äa]n(?:ner)?|ene(?:ro)?",
    "feb(?:r|ruary?|rero)?|f[ée]v(?:r|rier)?",
    "mar(?:ch|s|zo?)?|m(?:ä|ae)rz?|mrz",
    "apr(?:il)?|a[vb]r(?:il)?",
    "ma(?:yo?|i)",
    "jun(?:e|io?)?|juin",
    "jul(?:y|io?)?|juil(?:l|let)?",
    "aug(?:ust)?|ao[ûu]t?|ago(?:sto)?",
    "sept?(?:i?emb(?:er|re))?",
    "o[ck]t(?:ober|[ou]bre)?",
    "nov(?:i?emb(?:er|re))?",
    "d[eéi][cz](?:i?emb(?:er|re))?",
)
WEEKDAY = (
    r"(?:mon|tue|wed|thu|fri|sat|sun|lun|mar|mer|jeu|ven|sam|dim|mi[ée]|jue|vie|s[áa]b|dom"
    r"|die|mit|don|fre|son)[a-z]{0,7}|mo|di|mi|do|fr|sa|so|(?:星期|周)."
)
# These words may stand around a date and a clock time, and between them.
JOINER = r"at|on|[àa]|a las?|um|den|del?|le|of|the|st|nd|rd|th|er|uhr|hrs?|h|t|[年月日]"
# A search for points and a replacement by commas, to mend the decimals, also turns "a. m." into "a, m,".
MORNING = r"a[.,]?\s?m[.,]?|vorm[.,]?|dop\.|上午|凌晨|早上|午前|오전"
AFTERNOON = r"p[.,]?\s?m[.,]?|nachm[.,]?|odp\.|下午|中午|晚上|午後|오후"
HALF_DAY = f"{MORNING}|{AFTERNOON}"

STAMP_DTYPE = np.dtype(
    "S48"
)  # This is wide enough for any date and time, and a whole number of 64-bit words.
FieldPlaces = dict[str, tuple[int, str]]  # where each part of a date or time starts, and its text
_DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)

MONTH = re.compile("|".join(f"({names})" for names in _MONTHS), re.IGNORECASE)
_FILLER = re.compile(f"{WEEKDAY}|{JOINER}", re.IGNORECASE)
_AFTER_CLOCK = (
    rf"(?:\s*(?P<half_after>{HALF_DAY})(?![a-z]))?\s*(?P<utc>Z|UTC|GMT)?\s?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?(?![-/.0]))?"
    r"(?:\[[\w/]+\]|(?-i:[A-Z]{2,3}T|MES?Z)\b|(?<=[-+]0000)\s?\(.*)?"
)
CLOCK = re.compile(
    rf"(?:(?<![a-z])(?P<half>{HALF_DAY})\s*)?(?<!0)(?P<hour>00?)(?:[:：时時点]| ?h ?(?=00))"
    r"(?P<minute>00?)(?:分|min)?"
    rf"(?:[:：]?(?P<second>00?)(?:[.,:](?P<fraction>0{{1,9}})(?!0|[-/.]\w+[-/.]))?(?:秒|s\b)?)?(?!0){_AFTER_CLOCK}",
    re.IGNORECASE,
)
_PACKED_CLOCK = re.compile(
    r"(?<=[0日][T _])(?P<hour>00|0(?=\.))[-.]?(?P<minute>00)"
    r"(?:[-.]?(?P<second>00)(?:\.(?P<fraction>0{1,9}))?|(?<=\.00))"
    rf"{_AFTER_CLOCK}$",
    re.IGNORECASE,
)


class Stamps(NamedTuple):
    """Holds the date and time of each cell. Dates stay as written, as only the file can tell their order."""

    date: NDArray[np.int32]  # three numbers, all 0 where there is no date
    milliseconds: NDArray[np.float64]  # since midnight; NaN where there is no clock time
    offset: NDArray[np.float64]  # seconds ahead of UTC; NaN where none is written

    @classmethod
    def blank(cls, rows: int) -> Self:
        return cls(np.zeros((3, rows), np.int32).T, np.full(rows, np.nan), np.full(rows, np.nan))

    @property
    def has_date(self) -> NDArray[np.bool_]:
        return np.asarray(self.date[:, 1] > 0)

    @property
    def has_clock(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.milliseconds)


def is_stamp(cell: str) -> bool:
    """Return whether the cell is written like a date or a clock time."""
    return bool(_find_fields(shape_of(cell).encode()[: STAMP_DTYPE.itemsize]))


def shape_of(text: str) -> str:
    """Write every digit as 0."""
    return text.translate(_DIGITS_AS_ZEROS)


def parse_stamps(cells: NDArray[np.bytes_]) -> Stamps:
    """Read UTF-8 cells. One that is no date or time gets neither."""
    stamps = Stamps.blank(len(cells))
    # Blocks that fit the processor's cache make the column-wise arithmetic several times faster.
    for start in range(0, len(cells), 8192):
        block = np.ascontiguousarray(cells[start : start + 8192], STAMP_DTYPE)
        characters = block.view(np.uint8).reshape(len(block), -1)
        digits = characters - np.uint8(ord("0"))
        digits *= (digits < 10).view(np.uint8)
        words = (characters - digits).view(np.uint64)
        shapes = words.view(STAMP_DTYPE).ravel()
        # Neighbours mostly share their shape, so only the first row of each run needs a look.
        changes = np.flatnonzero(words[1:] != words[:-1]) // words.shape[1] + 1
        different = {bytes(shapes[0]), *shapes[changes].tolist()}
        for shape in filter(_find_fields, different):
            rows = shapes == shape if len(different) > 1 else slice(None)
            found, places = _read_fields(_find_fields(shape), digits[rows]), slice(start, start + len(block))
            stamps.date[places][rows], stamps.milliseconds[places][rows], stamps.offset[places][rows] = found
    return stamps


@lru_cache(maxsize=4096)
def _find_fields(shape: bytes) -> FieldPlaces:
    """Find each field, counting in bytes. There are none if the shape is no date or time."""
    text = shape.decode(errors="replace")
    if "0" not in text or re.fullmatch(r"[-+ ]*0*[.,]?0*", text):
        return {}
    clock = CLOCK.search(text) or _PACKED_CLOCK.search(text)
    # With the clock time blanked out, the date may stand before, after or around it.
    rest = text[: clock.start()] + " " * len(clock[0]) + text[clock.end() :] if clock else text
    date = _date_fields(rest, has_clock=bool(clock))
    if date is None:
        return {}
    if clock:
        date |= {name: (clock.start(name), field) for name, field in clock.groupdict().items() if field}
    return {name: (len(text[:start].encode()), field) for name, (start, field) in date.items()}


def _date_fields(text: str, has_clock: bool) -> FieldPlaces | None:
    """Apply the one rule for a date: it is three numbers, or a month's name with one or two.

    Any marks, weekdays and joining words may stand around it. A clock time needs no date, which then has
    no fields. None means that the text holds something else.
    """
    numbers = [(token.start(), token[0]) for token in re.finditer("0+", text)]
    words = {token.start(): token[0] for token in re.finditer(r"[年月日]|[^\W\d_]+", text)}
    # "mar." is also a Tuesday, so the month is the last such word, and only where numbers do not give it.
    month = [(at, word) for at, word in words.items() if MONTH.fullmatch(word) and len(numbers) < 3][-1:]
    if not all((at, word) in month or _FILLER.fullmatch(word) for at, word in words.items()):
        return None
    widths = [len(digits) for _, digits in numbers]
    between = re.sub(r"[0\s]", "", text[text.find("0") : text.rfind("0")])
    match widths:
        case [] if has_clock and not month:
            names = []
        case [1 | 2, 2 | 4] if month:
            names = ["day", "year"]
        case [4, 1 | 2] if month:
            names = ["year", "day"]
        case [4] if month and not has_clock:
            names = ["year"]
        case [4, 1 | 2] if between in ("-", "/", "年") and not has_clock:
            names = ["year", "month"]
        case [8] if has_clock:
            start = text.index("0")
            return {"year": (start, "0000"), "month": (start + 4, "00"), "day": (start + 6, "00")}
        # Commas or spaces may also part three readings, so with them the year must be written in full.
        case [1 | 2 | 4, 1 | 2, 1 | 2 | 4] if re.fullmatch(r"[-/._\\年月]{2}", between) or (
            between in (",,", "") and 4 in widths
        ):
            names = ["first", "middle", "last"]
        case _:
            return None
    return dict(zip(names, numbers, strict=True)) | ({"name": month[0]} if month else {})


def _read_fields(found: FieldPlaces, digits: NDArray[np.uint8]) -> Stamps:
    """Read the digits of rows that share a shape."""
    words = {name: text for name, (_, text) in found.items()}

    def number(name: str, default: int = 0) -> NDArray[np.int32]:
        if name not in found:
            return np.full(len(digits), default, np.int32)
        start, text = found[name]
        value = digits[:, start].astype(np.int32)
        for place in range(start + 1, start + len(text)):
            value *= 10
            value += digits[:, place]
        return value

    if "year" in found:
        named = MONTH.fullmatch(words.get("name", ""))
        month = number("month", (named and named.lastindex) or 0)
        date = np.array([full_year(number("year")), month, number("day", 1)])
    else:
        date = np.array([number("first"), number("middle"), number("last")])
    hour, minute, second = number("hour"), number("minute"), number("second")
    if half := words.get("half") or words.get("half_after"):
        # 中午 runs from about 11 to 13 o'clock.
        afternoon = (hour != 11) if half == "中午" else bool(re.fullmatch(AFTERNOON, half, re.IGNORECASE))
        hour = np.where(hour > 12, hour, hour % 12 + np.where(afternoon, 12, 0))
    seconds = hour * 3600 + minute * 60 + second
    milliseconds = seconds * (1000.0 if "hour" in found else np.nan)
    if "fraction" in found:
        milliseconds += np.rint(number("fraction") * (1000 / 10 ** len(words["fraction"])))
    if (invalid := (seconds > 86_400) | (minute > 59) | (second > 60)).any():
        date[:, invalid], milliseconds[invalid] = 0, np.nan
    direction = {"+": 1.0, "-": -1.0}[words.get("sign", "+")] if found.keys() & {"utc", "sign"} else np.nan
    return Stamps(date.T, milliseconds, direction * (number("zone_hour") * 3600 + number("zone_minute") * 60))


def full_year(year: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return the year in full. Two digits stand for 1969 to 2068, as in POSIX."""
    return np.where(year >= 100, year, year + np.where(year < 69, 2000, 1900)).astype(np.int32)
