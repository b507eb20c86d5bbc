"""Reads files into tables of numbers by time, with notes on all that was dropped or assumed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
import pandas as pd

from forecasting.arrays import Floats, Integers
from forecasting.errors import InputError
from forecasting.tables.dates import DAY_MS, choose_order, local_to_utc, wall_times
from forecasting.tables.headers import headers_with_units
from forecasting.tables.numbers import is_blank, parse_column
from forecasting.tables.options import TableOptions
from forecasting.tables.rows import RawTable
from forecasting.tables.source import read_limited
from forecasting.tables.wording import Note, counted, listed, note

# These are the numbers that a file holds and its table lacks, by header, by cause and by line.
# A number that could be of any size is infinite.
Omitted = dict[str, dict[str, "pd.Series[float]"]]
DAMAGED_CELL = "has a mark, words or damage in a reading"
_SUNDAY_TO_THURSDAY = {6, 0, 1, 2, 3}  # Monday is 0


@dataclass(frozen=True)
class Table:
    # It holds floats under the file's headers, oldest first. A time repeats only if its rows differ.
    frame: pd.DataFrame
    notes: list[Note]
    lines: Integers  # the line of each row in its file
    cells: pd.DataFrame  # as written, by line
    omitted: Omitted


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Put the file's name before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_table(
    path: Path, options: TableOptions | None = None, zone: tzinfo | None = None, content: bytes = b""
) -> Table:
    """Read one file, or `content` under its name. With a zone, times become UTC, or else stay as written."""
    (rows,) = read_files([path], options or TableOptions(), content=content)
    with naming_file(path):
        return as_table(rows, rows.cells, zone)


def read_files(
    paths: Sequence[Path], options: TableOptions, *, thousands: bool = True, content: bytes = b""
) -> list[RawTable]:
    """Read the rows of each file. Without `thousands`, a doubtful 45,123 has three decimals."""
    files = []
    for path in paths:
        with naming_file(path):
            files.append(RawTable(content or read_limited(path), options, thousands))
    all_stamps = [rows.stamps for rows in files]
    for path, rows in zip(paths, files, strict=True):
        with naming_file(path):
            order = choose_order(rows.stamps, all_stamps, options.date_order, rows.first_date)
        rows.wall = pd.Series(wall_times(rows.stamps, order), rows.cells.index, copy=False)
    return files


def join_frames(frames: Sequence[pd.DataFrame], notes: list[Note]) -> pd.DataFrame:
    """Join the rows of several files, matching their columns by name."""
    if len(frames) == 1:
        return frames[0]
    frame = pd.concat(sorted(frames, key=lambda each: each.index[0]), sort=False)
    return frame.iloc[_sorted_distinct_rows(frame, "overlap", notes)]


def as_table(rows: RawTable, cells: pd.DataFrame, zone: tzinfo | None) -> Table:
    """Make a table from the cells of a file, or from some of their rows and columns."""
    notes, omitted = list(rows.notes), Omitted()
    frame = _read_numbers(rows, cells, notes, omitted)
    places = rows.cells.index.get_indexer(cells.index) if len(cells) < len(rows.cells) else slice(None)
    wall, offsets = rows.wall.to_numpy()[places], rows.stamps.offset[places]
    if (undated := np.isnan(wall)).any():
        count, line = int(undated.sum()), frame.index[undated][0]
        if undated.all() or count > max(len(frame) / 2, 20):
            raise InputError(
                f"{rows.time_header!r} has no readable time in {count:,} of {counted(len(frame), 'row')} "
                f"(first: line {line}). Write times such as 2024-01-31 14:30."
            )
        notes.append(note("undated-rows", count=count, header=rows.time_header, line=line))
        for name, numbers in frame[undated].items():
            omitted[str(name)]["has no readable time"] = numbers
        frame, wall, offsets = frame[~undated], wall[~undated], offsets[~undated]
    # Put the oldest first, which also tells the two passes of a repeated hour apart.
    if np.count_nonzero(wall[1:] < wall[:-1]) > np.count_nonzero(wall[1:] > wall[:-1]):
        frame, wall, offsets = frame[::-1], wall[::-1], offsets[::-1]
    clock, lines = wall.astype(np.int64), frame.index.to_numpy()
    _refuse_half_days(clock, rows.time_header)
    if zone is None:
        clock = _as_trading_days(clock, offsets, notes)
    else:  # An offset in the file beats the zone.
        clock -= 1000 * np.nan_to_num(offsets).astype(np.int64)
        if (local := np.isnan(offsets)).any():
            clock[local] = local_to_utc(clock[local], zone, notes)
    frame.index = pd.DatetimeIndex(clock.view("datetime64[ms]"), tz="UTC" if zone else None, copy=False)
    ordered = _sorted_distinct_rows(frame, "repeats", notes)
    return Table(frame.iloc[ordered], notes, lines[ordered], cells, omitted)


def _read_numbers(rows: RawTable, cells: pd.DataFrame, notes: list[Note], omitted: Omitted) -> pd.DataFrame:
    written = {
        header: [cell for cell in cells[header].unique() if isinstance(cell, str) and not is_blank(cell)]
        for header, dtype in zip(cells.columns, cells.dtypes, strict=True)
        if dtype.kind == "O"
    }
    columns, texts = {}, []
    for header, name in headers_with_units(list(cells.columns), written).items():
        column = parse_column(cells[header], rows.decimal)
        columns[name] = column.values if column else np.full(len(cells), np.nan)
        omitted[name] = {
            why: lost.get(header, pd.Series(np.inf, lost.index)) for why, lost in rows.omitted.items()
        }
        if not column:
            texts.append(header)
            continue
        for kind, odd in (("unread-cells", column.unread), ("marked-cells", column.flagged)):
            if odd:
                notes.append(note(kind, header=name, count=len(odd), example=odd[0][:30]))
        if column.unknown_size:
            omitted[name][DAMAGED_CELL] = pd.Series(np.inf, list(column.unknown_size))
    if texts:
        notes.append(note("text-columns", headers=listed(texts)))
    return pd.DataFrame(columns, index=cells.index, copy=False)


def _refuse_half_days(wall: Integers, header: str) -> None:
    """Refuse a 12-hour clock without AM and PM, which would fold each afternoon onto its morning."""
    hour = DAY_MS // 24
    back = (wall[:-1] - wall[1:])[wall[1:] < wall[:-1]]
    folds = np.abs(back - 12 * hour) < 2 * hour
    if folds.any() and np.all((wall % DAY_MS >= hour) & (wall % DAY_MS < 13 * hour)):
        raise InputError(
            f"the times in {header!r} go from 12 back to 1 o'clock with no AM or PM beside them. "
            "Export them with a 24-hour clock."
        )


def _as_trading_days(wall: Integers, offsets: Floats, notes: list[Note]) -> Integers:
    """Move daily times to the next day if their weeks run from Sunday to Thursday.

    That happens when midnight east of Greenwich is written in UTC.
    """
    weekdays = set(np.unique((wall // DAY_MS + 3) % 7).tolist())  # 1970 began on a Thursday
    daily = len(np.unique(wall % DAY_MS)) <= 2 and bool((wall % DAY_MS >= DAY_MS / 2).all())
    if not (daily and (offsets == 0).all() and weekdays == _SUNDAY_TO_THURSDAY):
        return wall
    notes.append(note("next-day"))
    return (wall // DAY_MS + 1) * DAY_MS


def _sorted_distinct_rows(frame: pd.DataFrame, repeat_note: str, notes: list[Note]) -> slice | Integers:
    """Order the rows by time, and leave out each that says the same as another."""
    times = frame.index.to_numpy("datetime64[ms]").view(np.int64)
    if (times[1:] > times[:-1]).all():
        return slice(None)
    shared = frame.index.duplicated(keep=False)
    repeated = np.zeros(len(frame), np.bool_)
    repeated[shared] = frame[shared].reset_index(names="\0time").duplicated()
    if repeated.any():
        notes.append(note(repeat_note, count=int(repeated.sum())))
    rows = np.flatnonzero(~repeated)
    # Two instruments' rows pasted together look just so.
    if early := np.count_nonzero(times[rows] < np.maximum.accumulate(times[rows])):
        notes.append(note("sorted", count=int(early)))
    return rows[np.argsort(times[rows], kind="stable")]
