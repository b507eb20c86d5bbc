"""Finds the table in a text: its delimiter, its header and the line where its rows begin."""

import csv
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from forecasting.errors import InputError
from forecasting.tables.headers import distinct, names_time
from forecasting.tables.numbers import is_blank, parse_number
from forecasting.tables.stamps import as_cells, parse_stamps
from forecasting.tables.wording import listed

SAMPLE_LINES = 300
_SAMPLE_BYTES = 500_000

# In this order for ties: a comma may also be a decimal mark, and a space part of a time.
_DELIMITERS = "\t;|, "
_DIGITS_AS_ONES = str.maketrans("0123456789", "1" * 10)
_UNIT = re.compile(r"[(\[].*[)\]]|%.{0,4}|°.?|(deg\.? ?)?[cf]|ppm|[ymdhs]{2,4}[-/.: ].*", re.IGNORECASE)

# Each row of the sample is summed up as a string, with one of these letters a cell.
STAMP, NUMBER, TEXT, BLANK = "SNT_"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    headers: list[str]
    """One for each column, all different."""
    header_row: list[str]
    """As the file has it."""
    preamble: str
    """The text above the header."""
    first_line: int
    """Lines before the first row."""
    start: int
    """Bytes before the first row."""
    sample: list[list[str]]
    """The first rows, each as wide as the headers."""
    widest: int
    """The most fields in any of those rows."""


@dataclass(frozen=True)
class _Split:
    """The first lines of the text, split at one delimiter."""

    delimiter: str
    rows: list[list[str]]
    kinds: list[str]
    ends: list[int]
    """The line on which each row ends; a quoted cell may hold line breaks."""

    @property
    def readings(self) -> list[int]:
        """The rows with two numbers or times, or that begin with a time, as while a sensor is out."""
        return [
            i
            for i, kind in enumerate(self.kinds)
            if kind.count(STAMP) + kind.count(NUMBER) >= 2 or (len(kind) > 1 and kind[0] == STAMP)
        ]


def holds_table(text: bytes) -> bool:
    return bool(_split(_first_lines(text), ",").readings)


def find_layout(text: bytes, delimiters: str | None = None) -> Layout:
    lines = _first_lines(text)
    if not any(line.strip() for line in lines):
        raise InputError("the file is empty. Export it again.")
    split = _best_split(lines, delimiters or _DELIMITERS)
    first = _first_reading(split)
    dated = STAMP in split.kinds[first]
    readings = [i for i in split.readings if i >= first and (STAMP in split.kinds[i] or not dated)]
    width = Counter(len(split.rows[i]) for i in readings).most_common(1)[0][0]
    above = [i for i in range(first) if TEXT in split.kinds[i] and STAMP not in split.kinds[i]][-4:]
    header, names = _find_header(split, above, width, first)
    body = first if header is None else header + 1
    while (
        body < first and TEXT in split.kinds[body] and not re.search(f"[{STAMP}{NUMBER}]", split.kinds[body])
    ):
        names = _with_subheader(names, split.rows[body])
        body += 1
    headers = _fit_to_rows(names, split, first, width)
    first_line = split.ends[body - 1] if body else 0
    return Layout(
        split.delimiter,
        headers,
        header_row=[] if header is None else split.rows[header],
        preamble="".join(lines[: split.ends[header - 1] if header else 0]),
        first_line=first_line,
        start=sum(map(len, text[:_SAMPLE_BYTES].splitlines(keepends=True)[:first_line])),
        sample=[(split.rows[i] + [""] * len(headers))[: len(headers)] for i in readings],
        widest=max(len(row) for row in split.rows[body:]),
    )


def split_lines(lines: list[str], delimiter: str) -> list[list[str]]:
    return _rows_and_ends(lines, delimiter)[0]


def _first_lines(text: bytes) -> list[str]:
    return [
        line.decode(errors="replace")
        for line in text[:_SAMPLE_BYTES].splitlines(keepends=True)[:SAMPLE_LINES]
    ]


def _rows_and_ends(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    # An unclosed quotation mark can make a cell too long for the csv module; the rows before it will do.
    with suppress(csv.Error):
        for row in reader:
            rows.append([" ".join(cell.split()) for cell in row])
            ends.append(reader.line_num)
    return rows, ends


def _split(lines: list[str], delimiter: str) -> _Split:
    rows, ends = _rows_and_ends(lines, delimiter)
    # Cells that differ only in their digits are of one kind, so only a few need a close look.
    shapes = [[cell.translate(_DIGITS_AS_ONES) for cell in row] for row in rows]
    distinct_shapes = list({shape for row in shapes for shape in row})
    stamps = parse_stamps(as_cells(distinct_shapes))
    kind = dict(
        zip(distinct_shapes, map(_kind, distinct_shapes, stamps.has_date | stamps.has_clock), strict=True)
    )
    return _Split(delimiter, rows, ["".join(map(kind.__getitem__, row)) for row in shapes], ends)


def _kind(cell: str, is_stamp: bool) -> str:
    if is_stamp:
        return STAMP
    if is_blank(cell):
        return BLANK
    return TEXT if np.isnan(parse_number(cell)) else NUMBER


def _best_split(lines: list[str], delimiters: str) -> _Split:
    def score(split: _Split) -> tuple[int, int]:
        return sum(STAMP in split.kinds[i] for i in split.readings), len(split.readings)

    text = "".join(lines)
    splits = [_split(lines, mark) for mark in delimiters if mark != " " and mark in text]
    # Spaces come last, as the date and clock time alone would make two columns of any log.
    if " " in delimiters and not any(2 * len(split.readings) > len(lines) for split in splits):
        spaced = _split(lines, " ")
        if (
            sum(NUMBER in spaced.kinds[i] for i in spaced.readings)
            > max(map(score, splits), default=(0, 0))[1]
        ):
            splits = [spaced]
    best = max(splits, key=score, default=None)
    if best is None or not best.readings:
        raise InputError(
            f"there are no rows of readings, with a date and a number, in its first {SAMPLE_LINES} lines. "
            "It begins "
            f"{text.strip()[:60]!r}. Export the readings as CSV or .xlsx, with times such as "
            "2024-01-31 14:30."
        )
    return best


def _first_reading(split: _Split) -> int:
    """Where the rows of the commonest kind begin, below any details such as "Started,2024-01-31"."""
    readings = [i for i in split.readings if STAMP in split.kinds[i]] or split.readings
    usual = Counter(split.kinds[i] for i in readings[len(readings) // 2 :]).most_common(1)[0][0]
    place = usual.find(STAMP)
    timed = [place >= 0 and kind.find(STAMP) == place for kind in split.kinds]
    # Earlier rows may differ from the usual, by a missing value or a word; a run of them is readings too.
    alike = [timed[i] and kind[0] == usual[0] for i, kind in enumerate(split.kinds)]
    first = next(i for i, kind in enumerate(split.kinds) if kind == usual or sum(alike[i : i + 2]) == 2)
    while first and timed[first - 1]:
        first -= 1
    return first


def _find_header(split: _Split, above: list[int], width: int, first: int) -> tuple[int | None, list[str]]:
    """The row that best names the columns, among the last few above the readings."""
    filled = width - split.kinds[first].count(BLANK)
    best: tuple[tuple[bool, int], int | None, list[str]] = ((False, 0), None, [])
    for index in above:
        names = split.rows[index]
        if len(names) == 1:
            # Some programs separate the names with tabs or spaces and the values with commas.
            names = names[0].split() if len(names[0].split()) == width else []
        count = len({name for name in names if name and not _UNIT.fullmatch(name)})
        if 2 * sum(map(bool, names)) < filled or not count:
            continue
        rank = (any(map(names_time, names)) and count > 1, count)
        if rank >= best[0]:
            best = (rank, index, names)
    return best[1:]


def _with_subheader(names: list[str], below: list[str]) -> list[str]:
    """Add a row of units or sub-names. A name spans the blank cells to its right, as when merged."""
    names = names + [""] * (len(below) - len(names))
    below = below + [""] * (len(names) - len(below))
    spans = [next(filter(None, names[place::-1]), "") for place in range(len(names))]
    return [
        name if is_blank(extra) else f"{span} ({extra.strip('()[]')})"
        for name, span, extra in zip(names, spans, below, strict=True)
    ]


def _fit_to_rows(names: list[str], split: _Split, first: int, width: int) -> list[str]:
    row, kind = split.rows[first], split.kinds[first]
    used = Counter(len(split.kinds[i].rstrip(BLANK)) for i in split.readings).most_common(1)[0][0]
    if names and used > len(names):
        # R and pandas may write the first column, of row numbers or of times, without a header.
        one_short = used == len(names) + 1 and STAMP in kind
        if one_short and kind[0] != STAMP and names_time(names[kind.index(STAMP) - 1]):
            names = ["row", *names]
        elif one_short and kind[0] == STAMP and not names_time(names[0]) and "." in "".join(row[1:]):
            names = ["time", *names]
        else:
            raise InputError(
                f"line {split.ends[first]} has {used} fields under {len(names)} headers ({listed(names)}). "
                "If commas both separate fields and mark decimals, export it again with semicolons; "
                "otherwise give every column a header."
            )
    names = names + [""] * (width - len(names))
    for place, cell in enumerate(row[: len(names)]):
        if unicodedata.normalize("NFKC", cell).endswith("°F"):
            names[place] += " (°F)"
    return distinct(name or f"column {place + 1}" for place, name in enumerate(names))
