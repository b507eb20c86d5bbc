"""Reads the rows of one file into time stamps and numbers, counting whatever it cannot use."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasting.errors import InputError
from forecasting.tables.layout import Layout, find_layout, split_lines
from forecasting.tables.numbers import find_decimal_mark, parse_column
from forecasting.tables.options import TableOptions
from forecasting.tables.serials import serial_stamps
from forecasting.tables.source import Source
from forecasting.tables.stamps import CELL, Stamps, parse_stamps
from forecasting.tables.time_columns import TimeColumn, find_time_columns
from forecasting.tables.zones import stated_offset


@dataclass(frozen=True)
class Rows:
    """A file's rows in its own order, before its dates are interpreted."""

    stamps: Stamps
    time_header: str
    first_date: str
    """As written, for messages."""
    columns: dict[str, NDArray[np.float64]]
    lines: NDArray[np.int64]
    notes: list[str]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def read_rows(source: Source, options: TableOptions, thousands: bool) -> Rows:
    layout = find_layout(source.text, "," if source.from_workbook else None)
    date, clock = find_time_columns(layout, options.time_column)
    times = [column for column in (date, clock) if column]
    if source.from_workbook and not options.decimal:
        decimal = "."
    elif options.decimal:
        decimal = "," if options.decimal == "comma" else "."
    else:
        decimal = find_decimal_mark(_spread_sample(source.text, layout), layout.delimiter, thousands)
    notes: list[str] = []
    end = len(source.text) - _cut_off_length(source.text, layout)
    if end < len(source.text):
        notes.append("Dropped the last row, which is cut off.")
    cells = _read_cells(source.text, end, layout, decimal, [c.header for c in times if not c.serial], notes)
    stamps = _read_stamps(cells, date, clock, decimal)
    # The zone may stand in the header of either column, or in a detail line above them.
    zone_lines = re.findall(r"(?:time ?zone|时区).*", layout.preamble, re.IGNORECASE)
    offset = stated_offset(" ".join([column.header for column in times] + zone_lines))
    if offset is not None:
        stamps.offset[np.isnan(stamps.offset)] = offset
    columns = {}
    for header in layout.headers:
        if header in (column.header for column in times):
            continue
        # Text in a row without a date is a footer or a repeated header, not a bad reading.
        column = cells[header] if cells[header].dtype.kind != "O" else cells[header].where(stamps.has_date)
        if parsed := parse_column(column, decimal):
            columns[header], unread = parsed
            if unread:
                notes.append(
                    f"{header!r}: {counted(len(unread), 'cell')} with no number, such as "
                    f"{unread[0][:30]!r}, counted as missing."
                )
    written = [row[layout.headers.index(date.header)] for row in layout.sample]
    return Rows(stamps, date.header, written[0], columns, cells.index.to_numpy(), notes)


def _spread_sample(text: bytes, layout: Layout) -> Iterator[str]:
    """Cells from all through the file, as its start may hold only whole numbers."""
    step = max((len(text) - layout.start) // 8, 4000)
    rows = list(layout.sample[:100])
    for start in range(layout.start + step, len(text), step):
        rows += split_lines(
            text[start : start + 2000].decode(errors="ignore").split("\n")[1:-1], layout.delimiter
        )
    return iter({cell: None for row in rows for cell in row})


def _cut_off_length(text: bytes, layout: Layout) -> int:
    """The bytes in a last line that a logger was still writing, where "45.2" may have got as far as "4"."""
    *before, last = text[max(layout.start, len(text) - 20_000) :].split(b"\n")
    others = split_lines([line.decode(errors="ignore") for line in before[1:] if line], layout.delimiter)
    if not re.search(rb"\d", last) or len(others) < 2:
        return 0
    cells = split_lines([last.decode(errors="ignore")], layout.delimiter)[0]
    short = len(cells) < min(map(len, others))
    undone = len(others) >= 20 and re.fullmatch(r"-?\d+[.,]?", cells[-1]) is not None
    undone = undone and all(re.fullmatch(r"-?\d+[.,]\d+", row[-1]) for row in others)
    # A file that drops trailing zeros would write a whole number just so.
    undone = undone and any(row[-1].endswith("0") for row in others)
    return len(last) if short or undone or last.count(b'"') % 2 else 0


def _read_cells(
    text: bytes, end: int, layout: Layout, decimal: str, written: list[str], notes: list[str]
) -> pd.DataFrame:
    """The rows that are not blank and fit the header, indexed by line number."""
    width = len(layout.headers)
    # Spare columns catch the fields of rows that are too long.
    places = range(max(width, layout.widest) + 1)
    header = layout.delimiter.join(map(str, places)).encode() + b"\n"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            cells = pd.read_csv(
                io.BytesIO(b"".join([header, memoryview(text)[layout.start : end]])),
                sep=layout.delimiter,
                decimal=decimal,
                dtype={str(layout.headers.index(name)): CELL for name in written},
                skipinitialspace=True,
                skip_blank_lines=False,
                on_bad_lines="warn",
            )
        except pd.errors.ParserError as error:
            raise InputError(
                f"the rows below line {layout.first_line} cannot be split into fields ({str(error).strip()}). "
                "Look for a quotation mark that is never closed."
            ) from error
    skipped = [int(line) - 2 for w in caught for line in re.findall(r"Skipping line (\d+)", str(w.message))]
    total = len(cells) + len(skipped)
    cells.index = pd.Index(np.delete(np.arange(total), skipped) + layout.first_line + 1)
    if b'"' in text and (swallowed := text.count(b"\n", layout.start, end - 1) + 1 - total) > 0:
        notes.append(f"{counted(swallowed, 'line')} inside quotation marks counted as text, not as rows.")
    too_long = cells.iloc[:, width:].notna().any(axis=1).to_numpy()
    lines = [*cells.index[too_long], *(line + layout.first_line + 1 for line in skipped)]
    if lines:
        notes.append(
            f"Dropped {counted(len(lines), 'row')} with more fields than headers (first: line {min(lines)})."
        )
    cells = cells.iloc[:, :width].set_axis(layout.headers, axis=1)
    blank = np.ones(len(cells), np.bool_)
    for name in sorted(layout.headers, key=lambda name: name not in written):
        if blank.any():
            blank &= cells[name].to_numpy() == b"" if name in written else cells[name].isna().to_numpy()
    if blank.any():
        notes.append(f"Dropped {counted(int(blank.sum()), 'blank row')}.")
    keep = ~(too_long | blank)
    return cells if keep.all() else cells[keep]


def _read_stamps(cells: pd.DataFrame, date: TimeColumn, clock: TimeColumn | None, decimal: str) -> Stamps:
    def numbers(column: TimeColumn) -> NDArray[np.float64]:
        parsed = parse_column(cells[column.header], decimal)
        return parsed[0] if parsed else np.full(len(cells), np.nan)

    if date.serial:
        stamps = serial_stamps(numbers(date), date.serial)
    else:
        stamps = parse_stamps(cells[date.header].to_numpy())
    if clock is None or np.nansum(stamps.milliseconds):
        return stamps
    if clock.serial:
        stamps = Stamps(stamps.date, np.rint(numbers(clock) * 86_400) * 1000, stamps.offset)
    else:
        clocks = parse_stamps(cells[clock.header].to_numpy())
        stamps = Stamps(stamps.date, clocks.milliseconds, clocks.offset)
    stamps.date[~stamps.has_clock] = 0
    return stamps
