"""Separates the series in one log: those of several instruments, and those of a log in long form.

Merged, the rows of two instruments would fill each other's gaps, and a temperature would count as a humidity.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from chamber import channels
from chamber.logs import vocabulary
from chamber.logs.naming import guess_channel, is_instrument_header
from forecasting.arrays import Flags
from forecasting.errors import InputError
from forecasting.tables.headers import find_header, folded, is_row_counter, require_header, standard_unit
from forecasting.tables.numbers import is_blank, parse_column
from forecasting.tables.rows import RawTable
from forecasting.tables.wording import listed, note

_MAX_SERIES = 500


class SeriesSplitter:
    """Selects the rows that --only asks for, and refuses a mix. One splitter sees all the files of a run."""

    def __init__(self, only: Sequence[str], readings: Collection[str]) -> None:
        self._readings = readings
        self._wanted: dict[str, list[str]] = {}
        self._seen: dict[tuple[str, str], dict[str, None]] = {}
        for each in only:
            header, _, name = (part.strip() for part in each.partition("="))
            if not header or not name:
                raise InputError(f"--only {each} is not HEADER=VALUE. Write it as probe=A.")
            self._wanted.setdefault(header, []).append(name)

    def split(self, file: RawTable) -> list[pd.DataFrame]:
        """Return the cells of each table in the file, and add to its notes."""
        cells, times, chosen = file.cells, file.wall, []
        for wanted, names in self._wanted.items():
            header = require_header(wanted, list(cells.columns), "--only")
            kept = _rows_named(cells[header], names)
            file.notes.append(note("only", header=header, names=listed(names), count=int((~kept).sum())))
            cells = cells[kept]
            chosen.append(header)
        readings = list(filter(None, (find_header(each, list(cells.columns)) for each in self._readings)))
        value, keys = _long_form(cells)
        # With a single series, the user may name the column of values itself.
        if not keys or (value in readings and all(cells[key].nunique() == 1 for key in keys)):
            self._refuse_mix(cells, times, skipped=[*chosen, *readings])
            return [cells.drop(columns=chosen) if chosen else cells]
        file.notes.append(note("long-form", header=value, names=listed(keys)))
        cells = cells[times.loc[cells.index].notna() | cells[value].notna()]
        groups = cells.groupby([_names(cells[key]).fillna("") for key in keys], sort=False)
        if groups.ngroups > _MAX_SERIES:
            raise InputError(f"it holds over {_MAX_SERIES} series. Export only those of the chamber.")
        parts = []
        for labels, rows in groups:
            units = [f"({label})" for label in labels if standard_unit(str(label)) is not None]
            words = [str(label) for label in labels if label and standard_unit(str(label)) is None]
            name = " ".join([*(words or [value]), *units])
            self._refuse_mix(rows, times, [*chosen, *keys, value], name)
            parts.append(rows[value].to_frame(name))
        return parts

    def _refuse_mix(
        self, cells: pd.DataFrame, times: "pd.Series[float]", skipped: list[str], series: str = ""
    ) -> None:
        kinds = {str(header): dtype.kind for header, dtype in cells.dtypes.items() if header not in skipped}
        # Columns of text come first, since a name tells the user more than a number.
        for header in sorted(kinds, key=lambda header: kinds[header] != "O"):
            names: dict[str, None] = {}
            if is_instrument_header(header) and _holds_names(cells[header]):
                names = self._seen.setdefault((series, header), {})
            elif kinds[header] not in "Oi" or not _separates_series(header, cells[header], times):
                continue
            names.update(dict.fromkeys(_names(cells[header]).dropna().unique()))
            if len(names) > 1:
                choice = f"{header}={next(iter(names))}"
                choice = choice if re.fullmatch(r"[\w=.-]+", choice) else f'"{choice}"'
                raise InputError(
                    f"it holds several series, one for each {header!r} ({listed(list(names)[:12])}). "
                    f"Pick one, as in --only {choice}"
                )


def _long_form(cells: pd.DataFrame) -> tuple[str, list[str]]:
    """Find the one column of values, and the columns that say what each is. A wide table has none."""
    values = [header for header in cells.columns if re.fullmatch(vocabulary.VALUE, folded(header))]
    humidities = (cells[header] for header in cells.columns if guess_channel(header) == channels.RH)
    if len(values) != 1 or any(2 * column.count() > cells[values[0]].count() for column in humidities):
        return "", []
    keys = []
    for header in cells.columns.drop(values):
        labels = [label for label in cells[header].unique()[:_MAX_SERIES] if isinstance(label, str)]
        is_named_so = len(labels) > 1 and re.fullmatch(vocabulary.QUANTITY, folded(header))
        if is_named_so or any(standard_unit(label) or guess_channel(label) for label in labels):
            keys.append(header)
    return values[0], keys


def _name(cell: object) -> str:
    """Spell 7, 7.0 and "007" alike, since a column of numbers has lost how they were written."""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).split())
    return str(int(match[1])) if (match := re.fullmatch(r"(\d{1,30})(?:\.0+)?", text)) else text


def _names(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.map({cell: _name(cell) for cell in column.dropna().unique() if not is_blank(str(cell))})


def _rows_named(column: "pd.Series[Any]", wanted: Sequence[str]) -> Flags:
    names = _names(column)
    present = list(names.dropna().unique())
    if not any(_name(name) in present for name in wanted):
        raise InputError(
            f"no row has {listed(wanted)} in {column.name!r}. Give --only one of {listed(present[:12])}."
        )
    return names.isin(map(_name, wanted)).to_numpy()


def _holds_names(column: "pd.Series[Any]") -> bool:
    """Return whether most rows have a name or a whole number, and not a reading, a row number or an event."""
    if column.count() <= len(column) / 2 or column.nunique() > max(len(column) / 2, 1):
        return False
    if column.dtype.kind in "if":
        values = column.dropna().to_numpy(np.float64)
        # A row number starts again with each session, but not as often as a scan of channels does.
        counter = is_row_counter(values) and column.nunique() > len(column) / 5
        return bool((values % 1 == 0).all()) and not counter
    return not any(re.fullmatch(r"[-+]?\d+[.,]\d+", str(cell).strip()) for cell in column.unique())


def _separates_series(header: str, column: "pd.Series[Any]", times: "pd.Series[float]") -> bool:
    """Return whether a column tells series apart, whatever its header. A number must show it in two ways."""
    if column.dtype.kind == "O":
        has_names = 1 < column.nunique() <= len(column) / 4 and not parse_column(column, ".")
        return has_names and (_explains_repeated_times(column, times) or _names_interleave(column, times))
    first = column.iloc[:100]
    few = 1 < first.nunique() <= len(first) / 4 and not re.match(r"(?i)ms|milli|sec|毫?秒", header)
    return few and _explains_repeated_times(first, times) and _names_interleave(column, times)


def _explains_repeated_times(names: "pd.Series[Any]", times: "pd.Series[float]") -> bool:
    rows = pd.DataFrame({"time": times.loc[names.index], "name": names})
    return bool(rows["time"].duplicated().sum() - rows.duplicated().sum() > len(rows) / 3)


def _names_interleave(column: "pd.Series[Any]", times: "pd.Series[float]") -> bool:
    """Return whether the two commonest names each keep a steady pace of their own, over the same time."""
    commonest = column.value_counts().index[:2]
    first, second = (np.sort(times.loc[column.index[column == name]].dropna()) for name in commonest)
    # A mode comes in blocks, and a status such as "alarm" leaves holes among the other rows.
    places = np.unique(np.searchsorted(first, second))
    if min(len(first), len(second)) < 3 or len(places) <= 0.8 * len(second):
        return False
    return all(np.mean(np.diff(own) < 1.5 * np.median(np.diff(own))) > 0.95 for own in (first, second))
