"""Reads the rows of one file into time stamps and numbers, counting whatever it cannot use."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasting.errors import InputError
from forecasting.tables.cells import read_cells, spread_sample
from forecasting.tables.layout import Layout, find_layout
from forecasting.tables.numbers import find_decimal_mark, parse_column
from forecasting.tables.options import TableOptions
from forecasting.tables.serials import serial_stamps
from forecasting.tables.source import Source
from forecasting.tables.stamps import CELL, Stamps, parse_stamps
from forecasting.tables.time_columns import TimeColumn, find_time_columns
from forecasting.tables.wording import counted, listed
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


def read_rows(source: Source, options: TableOptions, thousands: bool) -> Rows:
    layout = find_layout(source.text, "," if source.from_workbook else None)
    date, clock = find_time_columns(layout, options.time_column)
    times = [column for column in (date, clock) if column]
    if source.from_workbook and not options.decimal:
        decimal = "."
    elif options.decimal:
        decimal = "," if options.decimal == "comma" else "."
    else:
        decimal = find_decimal_mark(spread_sample(source.text, layout), layout.delimiter, thousands)
    notes: list[str] = []
    cells = read_cells(source.text, layout, decimal, [c.header for c in times if not c.serial], notes)
    stamps = _read_stamps(cells, date, clock, decimal)
    _refuse_changed_header(cells[~stamps.has_date], layout)
    # The zone may stand in the header of either column, or in a detail line above them.
    zone_lines = re.findall(r"(?:time ?zone|时区).*", layout.preamble, re.IGNORECASE)
    offset = stated_offset(" ".join([column.header for column in times] + zone_lines))
    if offset is not None:
        stamps.offset[np.isnan(stamps.offset)] = offset
    cells = cells.drop(columns=[name for c in times for name in (c.header, c.half_day) if name])
    columns = _read_numbers(cells, stamps, decimal, notes)
    written = [row[layout.headers.index(date.header)] for row in layout.sample]
    return Rows(stamps, date.header, written[0], columns, cells.index.to_numpy(), notes)


def _read_numbers(
    cells: pd.DataFrame, stamps: Stamps, decimal: str, notes: list[str]
) -> dict[str, NDArray[np.float64]]:
    columns, texts = {}, []
    for header in cells.columns:
        # Text in a row without a date is a footer or a repeated header, not a bad reading.
        column = cells[header].where(stamps.has_date) if cells[header].dtype.kind == "O" else cells[header]
        parsed = parse_column(column, decimal)
        columns[header], unread = parsed or (np.full(len(cells), np.nan), [])
        if not parsed:
            _refuse_stacked_series(column, stamps)
            texts.append(header)
        elif unread:
            notes.append(
                f"{header!r}: {counted(len(unread), 'cell')} with no number, such as {unread[0][:30]!r}, "
                "counted as missing."
            )
    if texts:
        notes.append(f"Ignored the text in {listed(texts)}.")
    return columns


def _refuse_stacked_series(labels: "pd.Series[str]", stamps: Stamps) -> None:
    """A row for each sensor or contract at each time would otherwise read as one wild series."""
    if not 1 < labels.nunique() <= len(labels) / 10:
        return
    rows = pd.DataFrame(stamps.date).assign(clock=stamps.milliseconds)
    told_apart = rows.duplicated().sum() - rows.assign(label=labels.to_numpy()).duplicated().sum()
    if told_apart > len(rows) / 3:
        raise InputError(
            f"it holds several series, one for each {labels.name!r} "
            f"({listed(labels.dropna().unique()[:5])}). Keep the rows of one, or give each its own column."
        )


def _refuse_changed_header(undated: pd.DataFrame, layout: Layout) -> None:
    """Files pasted together repeat their header, which is harmless only while it stays the same."""
    first = [name for name in layout.header_row if name]
    for line, *cells in undated.head(1000).itertuples():
        texts = (cell.decode(errors="ignore") if isinstance(cell, bytes) else cell for cell in cells)
        names = [" ".join(text.split()) for text in texts if isinstance(text, str) and text.strip()]
        if len(names) > 1 and len(set(names) & set(first)) > len(names) / 2 and names != first:
            raise InputError(
                f"the columns change at line {line}, to {listed(names)}. "
                "Split the file there, and give the parts as separate files."
            )


def _read_stamps(cells: pd.DataFrame, date: TimeColumn, clock: TimeColumn | None, decimal: str) -> Stamps:
    def numbers(column: TimeColumn) -> NDArray[np.float64]:
        parsed = parse_column(cells[column.header], decimal)
        return parsed[0] if parsed else np.full(len(cells), np.nan)

    def written(column: TimeColumn) -> Stamps:
        texts = cells[column.header].to_numpy()
        if column.half_day:
            halves = np.strings.encode(cells[column.half_day].fillna("").to_numpy(str))
            texts = np.strings.add(texts, halves).astype(CELL)
        return parse_stamps(texts)

    stamps = serial_stamps(numbers(date), date.serial) if date.serial else written(date)
    if clock is None or np.nansum(stamps.milliseconds):
        return stamps
    if clock.serial:
        stamps = Stamps(stamps.date, np.rint(numbers(clock) * 86_400) * 1000, stamps.offset)
    else:
        clocks = written(clock)
        stamps = Stamps(stamps.date, clocks.milliseconds, clocks.offset)
    stamps.date[~stamps.has_clock] = 0
    return stamps
