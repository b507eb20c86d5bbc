"""Files in, a table of numbers by time out, with notes on all that was dropped or assumed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasting.errors import InputError
from forecasting.tables.dates import DAY, ambiguity, possible_orders, wall_times
from forecasting.tables.options import DateOrder, TableOptions
from forecasting.tables.rows import Rows, read_rows
from forecasting.tables.source import load
from forecasting.tables.stamps import Stamps
from forecasting.tables.wording import counted
from forecasting.tables.zones import to_utc


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    """Floats under the file's headers, oldest first. A time repeats only where its rows differ."""
    notes: tuple[str, ...]


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def noted(path: Path, notes: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{path.name}: {note}" for note in notes)


def read_table(
    paths: Path | Sequence[Path], options: TableOptions | None = None, zone: tzinfo | None = None
) -> Table:
    """One table from the files of one run. Times become UTC, given a zone; without, they stay as written."""
    return join(read_tables([paths] if isinstance(paths, Path) else paths, options or TableOptions(), zone))


def read_tables(
    paths: Sequence[Path], options: TableOptions, zone: tzinfo | None, *, thousands: bool = True
) -> list[Table]:
    """A table for each file. Without `thousands`, a doubtful 45,123 is taken to have three decimals."""
    files = []
    for path in paths:
        with naming(path):
            files.append(read_rows(load(path, options), options, thousands))
    tables = []
    for path, rows in zip(paths, files, strict=True):
        with naming(path):
            frame, notes = _index_by_time(rows, _date_order(rows, files, options.date_order), zone)
        tables.append(Table(frame, noted(path, notes)))
    return tables


def join(tables: Sequence[Table]) -> Table:
    """Stack tables, matching their columns by name."""
    if len(tables) == 1:
        return tables[0]
    frame, notes = _in_order(pd.concat([table.frame for table in tables], sort=False), "another file")
    return Table(frame, (*(note for table in tables for note in table.notes), *notes))


def _date_order(rows: Rows, files: list[Rows], chosen: DateOrder | None) -> DateOrder:
    orders = possible_orders(rows.stamps, chosen)
    if len(orders) > 1 and len(files) > 1:
        # One day's file cannot tell, but the run as a whole may.
        together = possible_orders(Stamps.joined([file.stamps for file in files]), None)
        orders = [order for order in orders if order in together] or orders
    if len(orders) > 1:
        raise ambiguity(rows.stamps, orders, rows.first_date)
    return orders[0]


def _index_by_time(rows: Rows, order: DateOrder, zone: tzinfo | None) -> tuple[pd.DataFrame, list[str]]:
    notes = list(rows.notes)
    wall = wall_times(rows.stamps, order)
    dated = np.isfinite(wall)
    if not dated.any():
        raise InputError(f"{rows.time_header!r} holds no real date, only such as {rows.first_date!r}.")
    if undated := int((~dated).sum()):
        problem = (
            f"{counted(undated, 'row')} with no readable time in {rows.time_header!r} "
            f"(first: line {rows.lines[dated.argmin()]})"
        )
        if undated > max(dated.sum(), 20):
            raise InputError(f"there are {problem}, most of the file. Write times such as 2024-01-31 14:30.")
        notes.append(f"Dropped {problem}.")
    steps = np.diff(wall[dated])
    # Oldest first, which also tells the two passes of a repeated hour apart.
    direction = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
    kept = slice(None) if dated.all() else dated
    times = wall[kept][::direction].astype(np.int64)
    _refuse_half_days(times, rows.time_header)
    if zone is not None:
        times = _as_utc(times, rows.stamps.offset[kept][::direction], zone, notes)
    index = pd.DatetimeIndex(times.view("datetime64[ms]"), tz="UTC" if zone else None)
    columns = {name: values[kept][::direction] for name, values in rows.columns.items()}
    frame, repeats = _in_order(pd.DataFrame(columns, index=index, copy=False), "an earlier one")
    return frame, notes + repeats


def _refuse_half_days(wall: NDArray[np.int64], header: str) -> None:
    """A 12-hour clock without AM and PM would fold each afternoon onto its morning."""
    hour = DAY // 24
    if (np.diff(wall) < -10 * hour).any() and np.all((wall % DAY >= hour) & (wall % DAY < 13 * hour)):
        raise InputError(
            f"the times in {header!r} go from 12 back to 1 o'clock with no AM or PM beside them. "
            "Export them with a 24-hour clock."
        )


def _as_utc(
    wall: NDArray[np.int64], offsets: NDArray[np.float64], zone: tzinfo, notes: list[str]
) -> NDArray[np.int64]:
    utc = wall - 1000 * np.nan_to_num(offsets).astype(np.int64)
    local = np.isnan(offsets)
    if local.any():
        utc[local], assumed = to_utc(wall[local], zone)
        notes += [f"Times without an offset were read in {zone} (see --timezone).", *assumed]
    return utc


def _in_order(frame: pd.DataFrame, original: str) -> tuple[pd.DataFrame, list[str]]:
    """Sort by time, and drop each row that says the same as another."""
    if not frame.index.is_monotonic_increasing:
        frame = frame.sort_index(kind="stable")
    if frame.index.is_unique:
        return frame, []
    shared = frame.index.duplicated(keep=False)
    repeated = np.zeros(len(frame), np.bool_)
    repeated[shared] = frame[shared].reset_index(names="\0time").duplicated()
    if not repeated.any():
        return frame, []
    return frame[~repeated], [f"Dropped {counted(int(repeated.sum()), 'row')} repeating {original}."]
