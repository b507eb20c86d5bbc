"""Splits the first lines of a text at its delimiter, and tells times, numbers and words apart."""

import csv
import io
import math
import re
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice

from forecasting.errors import InputError
from forecasting.tables.numbers import DIGITS_AS_ONES, is_blank, parse_reading
from forecasting.tables.stamps import is_stamp

PREVIEW_LINES = 300
_PREVIEW_BYTES = 500_000

# An earlier one wins a tie, since a comma may also be a decimal mark, and a space part of a time.
DELIMITERS = "\t;|, "

# Each row of the preview is summed up as a string, with one of these letters a cell.
STAMP, NUMBER, TEXT, BLANK = "SNT_"


class Preview:
    """Splits some lines into rows at one delimiter."""

    def __init__(self, lines: list[str], delimiter: str) -> None:
        self.lines, self.delimiter = lines, delimiter
        self.rows: list[list[str]] = []
        self.ends: list[int] = []  # the line on which each row ends, since a quoted cell may hold line breaks
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        # An unclosed quotation mark can make a cell too long for the csv module; the rows before it will do.
        with suppress(csv.Error):
            for row in reader:
                self.rows.append([" ".join(cell.split()) for cell in row])
                self.ends.append(reader.line_num)

    @cached_property
    def kinds(self) -> list[str]:
        # Cells that differ only in their digits are of one kind, so only a few need a close look.
        shapes = ("\n".join(row).translate(DIGITS_AS_ONES).split("\n") for row in self.rows)
        return ["".join(map(_kind, cells)) for cells in shapes]

    @cached_property
    def readings(self) -> list[int]:
        """List the rows with two numbers or times, or that begin with a time, as while a sensor is out."""
        rows = list(enumerate(self.kinds))
        found = [i for i, kind in rows if re.search(f"[{STAMP}{NUMBER}].*[{STAMP}{NUMBER}]|^{STAMP}.", kind)]
        return found or [i for i, kind in rows if STAMP in kind and len(kind) > 2 and self.delimiter != " "]


def first_lines(text: bytes) -> list[str]:
    return [
        line.decode(errors="replace") for line in islice(io.BytesIO(text[:_PREVIEW_BYTES]), PREVIEW_LINES)
    ]


@lru_cache(maxsize=4096)
def _kind(cell: str) -> str:
    if is_stamp(cell):
        return STAMP
    if is_blank(cell):
        return BLANK
    return TEXT if math.isnan(parse_reading(cell)) else NUMBER


def best_preview(data: bytes, delimiters: str) -> Preview:
    """Split at the delimiter that makes the most rows of readings."""

    def score(split: Preview) -> tuple[int, int]:
        return sum(STAMP in split.kinds[i] for i in split.readings), len(split.readings)

    lines = first_lines(data)
    text = "".join(lines)
    if not text.strip():
        raise InputError("the file is empty. Export it again.")
    splits = (Preview(lines, mark) for mark in delimiters if mark != " " and mark in text)
    best = max(splits, key=score, default=Preview([], ","))
    # Spaces come last, as the date and clock time alone would make two columns of any log.
    if " " in delimiters and 2 * len(best.readings) <= len(lines):
        spaced = Preview(lines, " ")
        if sum(NUMBER in spaced.kinds[i] for i in spaced.readings) > len(best.readings):
            best = spaced
    if not best.readings:
        raise InputError(
            f"there are no rows of readings, with a date and a number, in its first {PREVIEW_LINES} lines. "
            f"It begins {text.strip()[:60]!r}. Export the readings as CSV or .xlsx, with times such as "
            "2024-01-31 14:30."
        )
    return best
