"""Reads the rows of one file into time stamps and cells, and accounts for whatever it cannot use."""

import io
import math
import re
import warnings
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from forecasting.arrays import Flags, Floats
from forecasting.errors import InputError
from forecasting.tables.dates import serial_stamps, stated_offset
from forecasting.tables.headers import is_time_header
from forecasting.tables.layout import Layout, TimeColumn, find_time_columns
from forecasting.tables.numbers import find_decimal_mark, is_blank, parse_column, parse_number, parse_reading
from forecasting.tables.options import TableOptions
from forecasting.tables.preview import BLANK, NUMBER, TEXT, Preview
from forecasting.tables.source import load_text
from forecasting.tables.stamps import STAMP_DTYPE, Stamps, is_stamp, parse_stamps
from forecasting.tables.wording import Note, counted, listed, note

_SPARE_COLUMN = ""  # the name of a spare column, since no header is empty


class RawTable:
    """Reads the rows of one file, in its own order. Each frame is by line number."""

    def __init__(self, data: bytes, options: TableOptions, thousands: bool) -> None:
        self.notes: list[Note] = []
        # These are the numbers in the rows that were dropped, by what is wrong with those rows.
        self.omitted: dict[str, pd.DataFrame] = {}
        layout = Layout(load_text(data, options, self.notes), options.decimal, self.notes)
        date, clock = find_time_columns(layout, options.time_column, self.notes)
        timed = [column for column in (date, clock) if column]
        self.time_header, self.first_date = date.header, layout.sample[0][layout.headers.index(date.header)]
        self.decimal = layout.decimal or _find_decimal_mark(layout, thousands)
        cells = self._intact_rows(layout, [each.header for each in timed if not each.serial])
        self.stamps = _read_stamps(cells, date, clock, self.decimal)
        captions, broken = _classify_undated_rows(cells, ~self.stamps.has_date, timed, layout)
        if broken:
            self.omitted["is a broken row"] = cells.loc[broken].isna().map({True: np.inf, False: np.nan}.get)
        # The zone may stand in the header of either column, or in a detail line above them.
        zone_lines = re.findall(r"(?:time ?zone|zeitzone|fuseau|zona horaria|时区).*", layout.preamble, re.I)
        offset = stated_offset(" ".join([column.header for column in timed] + zone_lines), self.notes)
        self.stamps.offset[np.isnan(self.stamps.offset)] = offset
        for name in {name for each in timed for name in (each.header, each.half_day) if name}:
            del cells[name]
        self.cells = cells.drop(index=captions).reindex(cells.index) if captions else cells
        # `read_files` sets these times on the file's own clock, once it knows the order of day and month.
        self.wall: pd.Series[float]

    def _intact_rows(self, layout: Layout, written_times: list[str]) -> pd.DataFrame:
        """Return the rows that are neither damaged nor blank. Columns of written times stay bytes."""
        text, notes = layout.text, self.notes
        end = len(text) - _cut_off_length(layout)
        cells = _parse(layout, end, self.decimal, written_times)
        beyond, lines = cells.pop(_SPARE_COLUMN), len(cells)
        cut: dict[int, list[str]] = {}
        if b'"' in text and (swallowed := text.count(b"\n", layout.start, end - 1) + 1 - lines) > 0:
            _refuse_quoted_rows(layout)
            notes.append(note("quoted-lines", count=swallowed))
        elif cells[layout.headers[-1]].hasnans:
            cut, merged = _damaged_short_rows(layout, end, lines)
            if merged:
                self.omitted["has lost a delimiter"] = pd.DataFrame(math.inf, merged, layout.headers)
        if cut:
            notes.append(note("cut-rows", count=len(cut), line=min(cut)))
            cells = cells.drop(index=list(cut))
        if end < len(text):
            notes.append(note("cut-last-row"))
            cut[layout.lines_above + lines + 1] = _split([text[end:]], layout)[0]
        if cut:
            self.omitted["is cut off"] = _numbers_in_cut_rows(cut, layout, self.decimal)
        if overlong := _lines_with_extra_field(cells, beyond, layout):
            if len(overlong) > max(lines / 10, 3):
                raise InputError(
                    f"there are {counted(len(overlong), 'row')} with more fields than headers (first: line "
                    f"{overlong[0]}). Put quotation marks round any number with a comma in it."
                )
            notes.append(note("extra-fields", count=len(overlong), line=overlong[0]))
            self.omitted["has more fields than headers"] = pd.DataFrame(math.inf, overlong, layout.headers)
            cells = cells.drop(index=overlong)
        if beside := beyond.count() - len(overlong):
            notes.append(note("beyond-columns", count=int(beside)))
        blank = np.ones(len(cells), np.bool_)
        for name in sorted(layout.headers, key=lambda name: name in written_times):
            blank &= cells[name].to_numpy() == b"" if name in written_times else cells[name].isna().to_numpy()
            if not blank.any():
                return cells
        notes.append(note("blank-rows", count=int(blank.sum())))
        return cells[~blank]


def _split(lines: Iterable[bytes], layout: Layout) -> list[list[str]]:
    return Preview([line.decode(errors="ignore") for line in lines], layout.delimiter).rows


def _find_decimal_mark(layout: Layout, thousands: bool) -> str:
    """Find the decimal mark from cells all through the file, as its start may hold only whole numbers."""
    text, rows = layout.text, layout.sample[:50]
    step = max((len(text) - layout.start) // 8, 4000)
    for start in range(layout.start + step, len(text), step):
        rows += _split(text[start : start + 2000].split(b"\n")[1:-1], layout)
    return find_decimal_mark(list(dict.fromkeys(chain.from_iterable(rows))), layout.delimiter, thousands)


def _numbers_in_cut_rows(cut: dict[int, list[str]], layout: Layout, decimal: str) -> pd.DataFrame:
    """Read the numbers in rows that are cut off. A lone digit says nothing, but "52" is at least 52."""
    numbers = {
        line: [parse_reading(cell, decimal) for cell in (row if len(row[-1]) > 1 else row[:-1])]
        for line, row in cut.items()
        if row[0][:1].isdigit() or any(map(is_stamp, row))
    }
    rows = [dict(zip(layout.headers, row, strict=False)) for row in numbers.values()]
    return pd.DataFrame(rows, index=list(numbers), columns=layout.headers, dtype=float)


def _lines_with_extra_field(cells: pd.DataFrame, beyond: "pd.Series[Any]", layout: Layout) -> list[int]:
    """Find rows with a field too many among their numbers, but not those with a note after them."""
    if not beyond.count() or NUMBER not in layout.kinds[-1]:
        return []
    # A note starts after a cell that is usually empty, or with a word after the last number.
    last = cells.iloc[:, -1].reindex(beyond.dropna().index)
    last = last.fillna(0) if 2 * cells.iloc[:, -1].count() > len(cells) else last.dropna()
    for place, (kinds, following) in enumerate(pairwise(layout.kinds)):
        if place and kinds <= {BLANK, ""} and following - {BLANK, ""} == {TEXT}:
            # The header has notes beside it too, after a column that a slip would have filled.
            last = last[cells.iloc[:, place].reindex(last.index).notna()]
    return [
        int(line)
        for line, cell, extra in zip(last.index, map(str, last), map(str, beyond[last.index]), strict=True)
        if cell.strip()
        and extra.strip()
        and (is_stamp(extra) or math.isfinite(parse_number(extra)) or math.isnan(parse_reading(cell)))
    ]


def _refuse_quoted_rows(layout: Layout) -> None:
    """Refuse a stray quotation mark, which would make one cell of all the rows up to the next."""
    text, mark = layout.text, re.escape(layout.delimiter.encode())
    for quoted in re.compile(rb'(?<![^\n %b])"(?:[^"]++|"")*+"' % mark).finditer(text, layout.start):
        if re.search(rb"\n.*\d\s*%b\s*[-+]?\d" % mark, quoted[0]):
            line = text.count(b"\n", 0, quoted.start()) + 1
            raise InputError(
                f"a quotation mark on line {line} is not closed there, and hides the rows below it. Close it."
            )


def _cut_off_length(layout: Layout) -> int:
    """Count the bytes of a last line that was still being written, where "45.2" may stop at "4"."""
    *before, last = layout.text[max(layout.start, len(layout.text) - 20_000) :].split(b"\n")
    if not re.search(rb"\d", last):
        return 0
    *others, cells = _split([*filter(bytes.strip, before[1:]), last], layout) or [[]]
    if len(others) < 2:
        return 0
    # Notes beside the other rows do not make this one short.
    short = len(cells) < min(np.median([len(row) for row in others]), len(layout.headers))
    is_whole = len(others) >= 20 and re.fullmatch(r"-?\d+[.,]?", cells[-1]) is not None
    have_decimals = all(re.fullmatch(r"-?\d+[.,]\d+", row[-1]) for row in others)
    # A file that drops trailing zeros would write a whole number just so.
    keeps_zeros = any(row[-1].endswith("0") for row in others)
    return len(last) if short or (is_whole and have_decimals and keeps_zeros) or last.count(b'"') % 2 else 0


def _damaged_short_rows(layout: Layout, end: int, lines: int) -> tuple[dict[int, list[str]], list[int]]:
    """Among rows with too few fields, find those that are cut off and those with two cells in one."""
    text, delimiter, separators = layout.text, layout.delimiter.encode(), len(layout.headers) - 1
    whole = [[len(cell) for cell in row] for row in layout.sample if row[-1]]
    lacking = lines * separators - text.count(delimiter, layout.start, end)
    if not whole or not lacking or lacking > 0.9 * lines + separators:
        return {}, []
    rows = enumerate(text[layout.start : end].split(b"\n"), layout.lines_above + 1)
    short = {n: row for n, row in rows if 0 < row.count(delimiter) < separators}
    if len(short) > max(lines / 20, 1):
        return {}, []  # This logger leaves out empty fields.
    shortest, longest = np.min(whole, axis=0), np.max(whole, axis=0)
    cut, merged = {}, []
    for line, row in zip(short, _split(short.values(), layout), strict=False):
        # Readings with no time before them are the end of a broken row, not the start of a cut one.
        is_tail = re.fullmatch(r"-?\d+[.,]\d+", row[-1]) and not any(map(is_stamp, row))
        if len(row[-1]) < shortest[len(row) - 1] and re.search(r"\d", row[-1]) and not is_tail:
            cut[line] = row
        elif any(sum(map(str.isdigit, cell)) > most for cell, most in zip(row, longest, strict=False)):
            merged.append(line)
    return cut, merged


def _parse(layout: Layout, end: int, decimal: str, written_times: list[str]) -> pd.DataFrame:
    """Parse the cells by line number. A spare column takes the first field beyond the headers."""
    names = [*layout.headers, _SPARE_COLUMN]
    text, mark = layout.text, layout.delimiter.encode()
    header = mark.join(b"%d" % place for place in range(len(names))) + b"\n"
    # Skipping spaces slows the parser by half, so it is left to the files that pad their fields.
    padded = mark == b" " or mark + b" " in text[layout.start : layout.start + 50_000]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Words among numbers are expected.
        try:
            cells = pd.read_csv(
                io.BytesIO(header + memoryview(text)[layout.start : end]),
                sep=layout.delimiter,
                decimal=decimal,
                header=0,
                names=names,
                dtype=dict.fromkeys(written_times, STAMP_DTYPE),
                usecols=range(len(names)),  # which also lets a row have any number of fields
                index_col=False,
                skipinitialspace=padded,
                skip_blank_lines=False,
                encoding_errors="replace",
            )
        except pd.errors.ParserError as error:
            raise InputError(
                f"the rows below line {layout.lines_above} cannot be split into fields "
                f"({str(error).strip()}). Look for a quotation mark that is never closed."
            ) from error
    cells.index += layout.lines_above + 1
    return cells


def _classify_undated_rows(
    cells: pd.DataFrame, undated: Flags, times: list[TimeColumn], layout: Layout
) -> tuple[list[int], list[int]]:
    """Find the lines of the captions, such as repeated headers and totals, and those of the broken rows."""
    captions, broken = [], []
    places = [layout.headers.index(column.header) for column in times]
    first, last = undated.argmin(), len(undated) - undated[::-1].argmin()
    rows = np.flatnonzero(undated)
    for row, (line, *values) in zip(rows, cells.iloc[rows].itertuples() if len(rows) else (), strict=True):
        texts = [_as_text(cell) for cell in values]
        time = " ".join(texts[place] for place in places).strip() or " ".join(texts)
        # "NaT", "Invalid date" and "Mar 16 09:0" are times gone wrong, with true readings beside them.
        if re.match(r"(?i)(?!err|inv|.*\d:\d|.*\d{9})[#_]?[^\W\d_]", time) and not is_blank(time):
            if row < last:
                _refuse_changed_header(list(filter(None, texts)), line, layout)
            if not first < row < last or sum(np.isfinite(parse_reading(text)) for text in texts) < 2:
                captions.append(line)
                continue
        # A remark has words, and a power cut leaves only the start of what the row before began with.
        whole, before = " ".join(texts).strip(), _as_text(cells.iat[int(row) - 1, 0])
        is_cut_off = whole == texts[0] and len(whole) < len(before) and before.startswith(whole[:5])
        is_remark = re.search(r"[^\W\d_]{4}|[\u4e00-\u9fff]{2}", whole)
        if first - 1 <= row <= last and re.search(r"\d", whole) and not (is_cut_off or is_remark):
            broken.append(line)
    return captions, broken


def _as_text(cell: object) -> str:
    text = cell.decode(errors="ignore") if isinstance(cell, bytes) else str(cell)
    return "" if text == "nan" else " ".join(text.split())


def _refuse_changed_header(names: list[str], line: int, layout: Layout) -> None:
    """Refuse a repeated header that differs from the first, as when unlike files are pasted together."""
    known = [list(filter(None, row)) for row in layout.header_rows]
    if not known or len(names) < 2 or names in known:
        return
    alike = len(set(names) & set(known[0])) > len(names) / 2
    worded = not any(re.match(r"[-+]?\d", name) for name in names)
    if alike or (worded and len(names) >= len(known[0]) - 1 and any(map(is_time_header, names[:2]))):
        raise InputError(
            f"the columns change at line {line}, to {listed(names)}. "
            "Split the file there, and give the parts as separate files."
        )


def _read_stamps(cells: pd.DataFrame, date: TimeColumn, clock: TimeColumn | None, decimal: str) -> Stamps:
    def numbers(column: TimeColumn) -> Floats:
        parsed = parse_column(cells[column.header], decimal)
        return parsed.values if parsed else np.full(len(cells), np.nan)

    def written(column: TimeColumn) -> Stamps:
        texts = cells[column.header].to_numpy()
        if column.half_day:
            halves = np.strings.encode(cells[column.half_day].fillna("").to_numpy(str))
            texts = np.strings.add(texts, halves).astype(STAMP_DTYPE)
        return parse_stamps(texts)

    stamps = serial_stamps(numbers(date), date.serial) if date.serial else written(date)
    if clock is None or np.nansum(stamps.milliseconds):
        return stamps
    if clock.serial:
        stamps.milliseconds[:] = np.rint(numbers(clock) * 86_400) * 1000
    else:
        stamps = written(clock)._replace(date=stamps.date)
    stamps.date[~stamps.has_clock] = 0
    return stamps
