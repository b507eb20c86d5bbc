"""Finds the table in a text: its header, the line where its rows begin, and its columns of times."""

import io
import re
from itertools import islice
from statistics import mode
from typing import NamedTuple

import numpy as np

from forecasting.errors import InputError
from forecasting.tables.dates import serial_kind
from forecasting.tables.headers import UNIT, distinct, is_time_header, require_header, standard_unit
from forecasting.tables.numbers import is_blank, parse_number
from forecasting.tables.options import DecimalMark
from forecasting.tables.preview import BLANK, NUMBER, STAMP, TEXT, Preview, best_preview
from forecasting.tables.source import FileText
from forecasting.tables.stamps import HALF_DAY, is_stamp, parse_stamps
from forecasting.tables.wording import Note, listed, note

_HALF_DAY = re.compile(HALF_DAY, re.IGNORECASE)
_UNIT = re.compile(rf"[(\[].*[)\]]|%.{{0,4}}|°.?|(?!rh$){UNIT}|[ymdhs]{{2,4}}[-/.: ].*", re.IGNORECASE)


class Layout:
    """Finds where the table lies in a text, and what its columns are called."""

    def __init__(self, source: FileText, decimal_option: DecimalMark | None, notes: list[Note]) -> None:
        text, decimal = source.text, {"comma": ",", "point": ".", None: source.decimal}[decimal_option]
        preview = best_preview(text, source.delimiters)
        if decimal == preview.delimiter == "," and (joined := _with_decimal_points(text, preview)) != text:
            text, decimal, preview = joined, ".", best_preview(joined, source.delimiters)
        self.text, self.decimal = text, decimal  # The mark is None if the cells must tell it.
        self.delimiter, first = preview.delimiter, _first_reading(preview)
        dated = STAMP in preview.kinds[first]
        readings = [i for i in preview.readings if i >= first and (STAMP in preview.kinds[i] or not dated)]
        width = mode(len(preview.rows[i]) for i in readings)
        header, names = _find_header(preview, width, first)
        body = first if header is None else header + 1
        while body < first and set(preview.kinds[body]) <= {BLANK, TEXT}:
            names = _with_subheader(names, preview.rows[body])
            body += 1
        for row in preview.rows[body:first]:  # The units may come below a row of serial numbers.
            if any(map(standard_unit, row[1:])) and not any(map(standard_unit, " ".join(names).split())):
                names = _with_subheader(names, row)
        self.headers = headers = _fit_to_rows(names, preview, first, width)
        if skipped := sum(1 for kind in preview.kinds[:body] if {STAMP, NUMBER} <= set(kind)):
            notes.append(note("above-header", count=skipped))
        # These are the names as written, and then the other rows above the readings.
        self.header_rows = [] if header is None else [preview.rows[header], *preview.rows[:first]]
        self.preamble = "".join(preview.lines[: preview.ends[header - 1] if header else 0])
        above = list(islice(io.BytesIO(self.text), preview.ends[body - 1] if body else 0))
        self.lines_above, self.start = len(above) - source.added_lines, sum(map(len, above))
        # These are the first rows, each as wide as the headers, and the kinds of cell in each column.
        self.sample = [(preview.rows[i] + [""] * len(headers))[: len(headers)] for i in readings]
        kinds = {preview.kinds[i] for i in readings}
        self.kinds = [{kind[place : place + 1] for kind in kinds} for place in range(len(headers))]


def _with_decimal_points(text: bytes, preview: Preview) -> bytes:
    """Join "49,612" into one number in each comma-separated row that has too many fields.

    A row stays as it is if a whole number would be left over, since that could be paired in another way.
    """
    above = preview.kinds[: _first_reading(preview)]
    commas = next((len(kind) - 1 for kind in reversed(above) if kind.count(TEXT) > 1), None)

    def joined(line: bytes) -> bytes:
        new = re.sub(rb"(?<=,)( *[-+]?\d+),(\d+)(?= ?[^\d\s,]* *(?:,|\r?$))(?![-/.:])", rb"\1.\2", line)
        return new if new.count(b",") == commas and not re.search(rb", *[-+]?\d+ *(?:,|\r?$)", new) else line

    return b"\n".join(map(joined, text.split(b"\n")))


def _first_reading(preview: Preview) -> int:
    """Find where the rows of the commonest kind begin, below details such as "Started,2024-01-31"."""
    readings = [i for i in preview.readings if STAMP in preview.kinds[i]] or preview.readings
    usual = mode(preview.kinds[i] for i in readings[len(readings) // 2 :])
    place = usual.find(STAMP)
    timed = [place >= 0 and kind.find(STAMP) == place for kind in preview.kinds]
    # Earlier rows may differ from the usual, by a missing value or a word; a run of them is readings too.
    alike = [timed[i] and kind[0] == usual[0] for i, kind in enumerate(preview.kinds)]
    first = next(
        i for i, kind in enumerate(preview.kinds) if kind == usual or alike[i : i + 2] == [True, True]
    )
    while first and timed[first - 1]:
        first -= 1
    return first


def _find_header(preview: Preview, width: int, first: int) -> tuple[int | None, list[str]]:
    """Return the row that best names the columns, among the last few above the readings, and its names."""
    # Notes beside the first rows have no names above them.
    shortest = min(len(preview.rows[i]) for i in preview.readings if i >= first)
    filled = min(width - preview.kinds[first].count(BLANK), shortest)
    by_rank: dict[tuple[bool, int], tuple[int | None, list[str]]] = {(False, 0): (None, [])}
    above = [i for i, kind in enumerate(preview.kinds[:first]) if TEXT in kind and STAMP not in kind]
    for index in above[-4:]:
        names = preview.rows[index]
        if len(names) == 1:
            # Some programs separate the names with tabs or spaces and the values with commas.
            names = names[0].split() if len(names[0].split()) == width else []
        count = len({name for name in names if name and not _UNIT.fullmatch(name)})
        if count and 2 * (len(names) - names.count("")) >= filled:
            by_rank[any(map(is_time_header, names)) and count > 1, count] = index, names
    header, names = by_rank[max(by_rank)]
    if header is not None and preview.delimiter == " " and len(names) != width:
        # In aligned columns, a name may have single spaces in it.
        spaced = re.split(r"\s{2,}", preview.lines[header].strip())
        names = spaced if width - 2 <= len(spaced) <= width else names
    if header and all(standard_unit(cell) is not None for cell in preview.rows[header - 1] if cell):
        names = _with_subheader(names, preview.rows[header - 1])
    return header, names


def _with_subheader(names: list[str], below: list[str]) -> list[str]:
    """Add a row of units or sub-names. A name spans the blank cells to its right, as when merged."""
    names = names + [""] * (len(below) - len(names))
    below = below + [""] * (len(names) - len(below))
    spans = [next(filter(None, names[place::-1]), "") for place in range(len(names))]
    # Alone in brackets, a C or an F would not be taken for a unit.
    below = [standard_unit(extra) or extra if len(extra.strip("()[]")) == 1 else extra for extra in below]
    return [
        name if is_blank(extra) else f"{span} ({extra.strip('()[]')})".lstrip()
        for name, span, extra in zip(names, spans, below, strict=True)
    ]


def _fit_to_rows(names: list[str], preview: Preview, first: int, width: int) -> list[str]:
    """Give each column of the readings a header of its own, where the file has too few names."""
    row, kind = preview.rows[first], preview.kinds[first]
    kinds = [preview.kinds[i] for i in preview.readings]
    used = mode(len(each.rstrip(BLANK)) for each in kinds)
    # One header, such as "date/time", may stand over a date, a clock time and perhaps an AM or PM.
    place, spare = kind.find(STAMP * 2), width - len(names)
    parts = 2 if any(map(_HALF_DAY.fullmatch, row)) else 1
    timed = [column for column, name in enumerate(names) if is_time_header(name)]
    if timed == [place] and spare == parts and kind[-1] != BLANK:
        names = [*names[: place + 1], *["clock time"] * spare, *names[place + 1 :]]
    named = max((place + 1 for place, name in enumerate(names) if name), default=0)
    if names and (used > named or width > len(names)) and _first_name_is_missing(names, row, kind):
        names = ["time" if kind[0] == STAMP else "row", *names[:named]]
    # Notes beside the table begin with a word, or after an empty column. Decimals cut off by a comma do not.
    edges = (each[len(names) - 1 : len(names) + 1] for each in kinds)
    if names and used > len(names) and mode(edges) in (NUMBER * 2, STAMP + NUMBER, TEXT + NUMBER):
        raise InputError(
            f"line {preview.ends[first]} has {used} fields under {len(names)} headers ({listed(names)}). "
            "If commas both separate fields and mark decimals, add --decimal comma; "
            "otherwise give every column a header."
        )
    names = names + [""] * (width - len(names))
    return distinct(name or f"column {place + 1}" for place, name in enumerate(names))


def _first_name_is_missing(names: list[str], row: list[str], kind: str) -> bool:
    """Return whether the first column has no header, as when R or pandas writes row numbers or times."""
    timed = [place for place, name in enumerate(names) if is_time_header(name)]
    if kind[0] == STAMP:
        # A spare field could also be the decimals after a comma.
        return bool(names[0]) and not timed and len(row) > len(names) and "." in "".join(row[1:])
    serials = (place for place, cell in enumerate(row) if serial_kind(np.full(2, parse_number(cell))))
    place = kind.index(STAMP) if STAMP in kind else next(serials, 0)
    return place - 1 in timed and place not in timed


class TimeColumn(NamedTuple):
    header: str
    serial: str | None = None  # the kind of number that it holds, or None for written dates and times
    half_day: str | None = None  # the header of a column that adds AM or PM


def find_time_columns(
    layout: Layout, wanted: str | None, notes: list[Note]
) -> tuple[TimeColumn, TimeColumn | None]:
    """Return the column of dates, and that of clock times if they are apart."""
    cells = dict(zip(layout.headers, zip(*layout.sample, strict=True), strict=True))
    timed = [header for header, kinds in zip(layout.headers, layout.kinds, strict=True) if STAMP in kinds]
    stamps = {header: parse_stamps(np.strings.encode(cells[header])) for header in timed}
    clocks = [header for header, each in stamps.items() if (each.has_clock & ~each.has_date).mean() > 0.5]
    half_day = next((name for name, column in cells.items() if all(map(_HALF_DAY.fullmatch, column))), None)
    headers = layout.headers
    if wanted is not None:
        header = require_header(wanted, headers, "--time-column")
        clocks, headers = ([header], headers) if header in clocks else (clocks, [header])

    def preference(header: str) -> tuple[int, bool, bool]:
        """Rank the columns. A time that changes from row to row beats an export time or an expiry date."""
        has_offset = bool(np.isfinite(stamps[header].offset).any()) or "utc" in header.lower()
        return len(set(filter(is_stamp, cells[header]))), has_offset, is_time_header(header)

    if written := [header for header in headers if header in timed and stamps[header].has_date.mean() > 0.5]:
        date = TimeColumn(max(written, key=preference))
        if len(written) > 1:
            notes.append(note("time-column", headers=listed(written), header=date.header))
        if np.nansum(stamps[date.header].milliseconds):
            return TimeColumn(date.header, half_day=half_day), None
    else:
        date = _serial_column({header: cells[header] for header in headers})
    if clocks:
        return date, TimeColumn(max(clocks, key=preference), half_day=half_day)
    for header in layout.headers:
        if header != date.header and is_time_header(header):
            numbers = np.array([parse_number(cell) for cell in cells[header]])
            if np.all((numbers >= 0) & (numbers < 1)):
                return date, TimeColumn(header, "fraction of a day")
    return date, None


def _serial_column(cells: dict[str, tuple[str, ...]]) -> TimeColumn:
    """Find a column whose numbers are times, such as spreadsheet days or Unix time."""
    for header in sorted(cells, key=lambda name: not is_time_header(name)):
        numbers = np.array([parse_number(cell) for cell in cells[header]])
        steps = np.diff(numbers[np.isfinite(numbers)])
        steady = len(steps) > 1 and max(np.mean(steps > 0), np.mean(steps < 0)) > 0.95
        kind = serial_kind(numbers)
        # A row number or a price is easily as large as a serial day, so those need a name or a fraction.
        likely = steady and (kind != "serial" or bool(np.all(np.abs(steps) < 1)))
        if kind and (is_time_header(header) or len(cells) == 1 or likely):
            return TimeColumn(header, kind)
    raise InputError(
        f"none of the columns {listed(cells)} holds dates; the first row has "
        f"{listed(column[0] for column in cells.values())}. Name the column with --time-column, "
        "or write times such as 2024-01-31 14:30. Elapsed time or a time of day alone is not enough."
    )
