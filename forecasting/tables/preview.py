"""Splits the first lines of a text at its delimiter, and tells times, numbers and words apart."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from forecasting.errors import InputError
from forecasting.tables.numbers import is_blank, parse_reading
from forecasting.tables.stamps import is_stamp

PREVIEW_LINES = 300
_PREVIEW_BYTES = 500_000

# In this order for ties: a comma may also be a decimal mark, and a space part of a time.
DELIMITERS = "\t;|, "
_DIGITS_AS_ONES = str.maketrans("0123456789", "1" * 10)

# Each row of the preview is summed up as a string, with one of these letters a cell.
STAMP, NUMBER, TEXT, BLANK = "SNT_"


@dataclass(frozen=True)
class Preview:
    """Holds the first lines of the text, split at one delimiter."""

    delimiter: str
    rows: list[list[str]]
    kinds: list[str]
    ends: list[int]  # the line on which each row ends, since a quoted cell may hold line breaks

    @cached_property
    def readings(self) -> list[int]:
        """List the rows with two numbers or times, or that begin with a time, as while a sensor is out."""
        rows = list(enumerate(self.kinds))
        found = [i for i, kind in rows if re.search(f"[{STAMP}{NUMBER}].*[{STAMP}{NUMBER}]|^{STAMP}.", kind)]
        return found or [i for i, kind in rows if STAMP in kind and len(kind) > 2 and self.delimiter != " "]


def table_likeness(text: bytes) -> tuple[bool, bool]:
    """Say whether a sheet has rows of readings, and whether they have a time and more than a row number."""
    preview = _split(first_texts(text), ",")
    kinds = [preview.kinds[i] for i in preview.readings]
    return bool(kinds), any(STAMP in kind and NUMBER in kind[1:] for kind in kinds)


def split_lines(lines: list[str], delimiter: str) -> list[list[str]]:
    return [row for row, _ in _rows_and_ends(lines, delimiter)]


def first_lines(text: bytes) -> list[bytes]:
    return list(islice(io.BytesIO(text[:_PREVIEW_BYTES]), PREVIEW_LINES))


def first_texts(text: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in first_lines(text)]


def _rows_and_ends(lines: list[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    # An unclosed quotation mark can make a cell too long for the csv module; the rows before it will do.
    with suppress(csv.Error):
        for row in reader:
            text = f"|{'|'.join(row)}|"
            tidy = text.isprintable() and "  " not in text and "| " not in text and " |" not in text
            yield row if tidy else [" ".join(cell.split()) for cell in row], reader.line_num


def _split(lines: list[str], delimiter: str) -> Preview:
    split = list(_rows_and_ends(lines, delimiter))
    rows, ends = [row for row, _ in split], [end for _, end in split]
    # Cells that differ only in their digits are of one kind, so only a few need a close look.
    shapes = ["\n".join(row).translate(_DIGITS_AS_ONES) for row in rows]
    kinds = {shape: "".join(map(_kind, shape.split("\n"))) for shape in set(shapes)}
    return Preview(delimiter, rows, [kinds[shape] for shape in shapes], ends)


@lru_cache(maxsize=4096)
def _kind(cell: str) -> str:
    if is_stamp(cell):
        return STAMP
    if is_blank(cell):
        return BLANK
    return TEXT if math.isnan(parse_reading(cell)) else NUMBER


def split_preview(data: bytes, delimiters: str) -> Preview:
    """Split at the delimiter that makes the most rows of readings."""

    def score(split: Preview) -> tuple[int, int]:
        return sum(STAMP in split.kinds[i] for i in split.readings), len(split.readings)

    lines = first_texts(data)
    text = "".join(lines)
    if not text.strip():
        raise InputError("the file is empty. Export it again.")
    splits = (_split(lines, mark) for mark in delimiters if mark != " " and mark in text)
    best = max(splits, key=score, default=Preview(",", [], [], []))
    # Spaces come last, as the date and clock time alone would make two columns of any log.
    if " " in delimiters and 2 * len(best.readings) <= len(lines):
        spaced = _split(lines, " ")
        if sum(NUMBER in spaced.kinds[i] for i in spaced.readings) > len(best.readings):
            best = spaced
    if not best.readings:
        raise InputError(
            f"there are no rows of readings, with a date and a number, in its first {PREVIEW_LINES} lines. "
            f"It begins {text.strip()[:60]!r}. Export the readings as CSV or .xlsx, with times such as "
            "2024-01-31 14:30."
        )
    return best
