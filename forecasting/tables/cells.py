"""Splits a file's rows into cells with pandas' C parser, leaving out the rows that are broken."""

import io
import re
import warnings

import numpy as np
import pandas as pd

from forecasting.errors import InputError
from forecasting.tables.layout import Layout
from forecasting.tables.numbers import parse_number
from forecasting.tables.sample import split_lines
from forecasting.tables.stamps import CELL
from forecasting.tables.wording import counted


def read_cells(
    text: bytes, layout: Layout, decimal: str, written_times: list[str], notes: list[str]
) -> pd.DataFrame:
    """The rows that are whole and not blank, by line number. Columns of written times stay bytes."""
    end = len(text) - _cut_off_length(text, layout)
    if end < len(text):
        notes.append("Dropped the last row, which is cut off.")
    cells, skipped = _parse(memoryview(text)[layout.start : end], layout, decimal, written_times)
    lines = len(cells) + len(skipped)
    if b'"' in text and (swallowed := text.count(b"\n", layout.start, end - 1) + 1 - lines) > 0:
        notes.append(f"Counted {counted(swallowed, 'line')} inside quotation marks as text, not as rows.")
    elif cut := _cut_off_lines(text, end, layout, lines):
        notes.append(f"Dropped {counted(len(cut), 'row')} cut off within a number (first: line {cut[0]}).")
        cells = cells.drop(index=cut, errors="ignore")
    # Words after the last column are a remark. A number there means that the fields have slipped.
    beyond = cells.iloc[:, len(layout.headers) :].dropna(how="all")
    slipped = beyond.index[beyond.map(lambda cell: parse_number(str(cell))).notna().any(axis=1)]
    if too_long := sorted([*slipped, *skipped]):
        problem = f"{counted(len(too_long), 'row')} with more fields than headers (first: line {too_long[0]})"
        if len(too_long) > max(lines / 10, 3):
            raise InputError(f"there are {problem}. Put quotation marks round any number with a comma in it.")
        notes.append(f"Dropped {problem}.")
        cells = cells.drop(index=slipped)
    cells = cells.iloc[:, : len(layout.headers)].set_axis(layout.headers, axis=1)
    blank = np.ones(len(cells), np.bool_)
    for name in sorted(layout.headers, key=lambda name: name not in written_times):
        blank &= cells[name].to_numpy() == b"" if name in written_times else cells[name].isna().to_numpy()
        if not blank.any():
            return cells
    notes.append(f"Dropped {counted(int(blank.sum()), 'blank row')}.")
    return cells[~blank]


def spread_sample(text: bytes, layout: Layout) -> list[str]:
    """Cells from all through the file, as its start may hold only whole numbers."""
    step = max((len(text) - layout.start) // 8, 4000)
    rows = layout.sample[:50]
    for start in range(layout.start + step, len(text), step):
        lines = text[start : start + 2000].decode(errors="ignore").split("\n")
        rows += split_lines(lines[1:-1], layout.delimiter)
    return list(dict.fromkeys(cell for row in rows for cell in row))


def _cut_off_length(text: bytes, layout: Layout) -> int:
    """The bytes in a last line that a logger was still writing, where "45.2" may have got as far as "4"."""
    *before, last = text[max(layout.start, len(text) - 20_000) :].split(b"\n")
    others = split_lines([line.decode(errors="ignore") for line in before[1:] if line], layout.delimiter)
    if not re.search(rb"\d", last) or len(others) < 2:
        return 0
    cells = split_lines([last.decode(errors="ignore")], layout.delimiter)[0]
    short = len(cells) < np.median([len(row) for row in others])
    undone = len(others) >= 20 and re.fullmatch(r"-?\d+[.,]?", cells[-1]) is not None
    undone = undone and all(re.fullmatch(r"-?\d+[.,]\d+", row[-1]) for row in others)
    # A file that drops trailing zeros would write a whole number just so.
    undone = undone and any(row[-1].endswith("0") for row in others)
    return len(last) if short or undone or last.count(b'"') % 2 else 0


def _cut_off_lines(text: bytes, end: int, layout: Layout, lines: int) -> list[int]:
    """Rows that a power cut ended early: too few fields, and a last one shorter than any in its column."""
    delimiter, separators = layout.delimiter.encode(), len(layout.headers) - 1
    if text.count(delimiter, layout.start, end) == lines * separators:
        return []
    body = np.frombuffer(text, np.uint8)[layout.start : end]
    ends = np.flatnonzero(body == ord("\n"))
    counts = np.diff(np.searchsorted(np.flatnonzero(body == ord(delimiter)), ends), prepend=0)
    short = np.flatnonzero((counts > 0) & (counts < separators))
    if len(short) > max(lines / 20, 1):
        return []  # This logger leaves out empty fields.
    cut = []
    for row in short[short > 0].tolist():
        line = body[ends[row - 1] + 1 : ends[row]].tobytes().decode(errors="ignore")
        *before, last = split_lines([line], layout.delimiter)[0]
        column = [each[len(before)] for each in layout.sample if each[-1] and each[len(before)]]
        if re.search(r"\d", last) and len(last) < min(map(len, column), default=0):
            cut.append(row + layout.first_line + 1)
    return cut


def _parse(
    body: memoryview, layout: Layout, decimal: str, written_times: list[str]
) -> tuple[pd.DataFrame, list[int]]:
    """The cells by line number, and the lines that have far too many fields."""
    # Spare columns catch the fields of rows that are a little too long.
    places = range(max(len(layout.headers), layout.widest) + 1)
    header = layout.delimiter.join(map(str, places)).encode() + b"\n"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            cells = pd.read_csv(
                io.BytesIO(b"".join([header, body])),
                sep=layout.delimiter,
                decimal=decimal,
                dtype={str(layout.headers.index(name)): CELL for name in written_times},
                skipinitialspace=True,
                skip_blank_lines=False,
                on_bad_lines="warn",
                encoding_errors="replace",
            )
        except pd.errors.ParserError as error:
            raise InputError(
                f"the rows below line {layout.first_line} cannot be split into fields "
                f"({str(error).strip()}). Look for a quotation mark that is never closed."
            ) from error
    skipped = [int(line) - 2 for w in caught for line in re.findall(r"Skipping line (\d+)", str(w.message))]
    cells.index = pd.Index(np.delete(np.arange(len(cells) + len(skipped)), skipped) + layout.first_line + 1)
    return cells, [row + layout.first_line + 1 for row in skipped]
