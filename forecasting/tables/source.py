"""Turns a text file, a workbook or a zipped file into UTF-8 lines."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from pathlib import Path

import charset_normalizer

from forecasting.errors import InputError
from forecasting.tables.labelled import is_labelled, labelled_rows
from forecasting.tables.options import TableOptions
from forecasting.tables.preview import DELIMITERS, NUMBER, PREVIEW_LINES, STAMP, Preview, first_lines
from forecasting.tables.wording import Note, listed, note

MAX_BYTES = 1_000_000_000

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "gb2312", "cp1252"]
# A "°" passes for Chinese: in UTF-8 as GB 2312, and in Latin-1 as GB 18030, which extends that.
_PREFERENCE: dict[tuple[str, ...], int] = {("utf_8",): -1, ("gb18030",): 1}
_SAMPLE_BYTES = 32_768


@dataclass(frozen=True)
class FileText:
    text: bytes  # Large files stay as they were read, since each copy takes time and memory.
    delimiters: str = DELIMITERS  # those that it may have
    decimal: str | None = None
    added_lines: int = 0  # at the top, which a line number in a message must not count


def read_limited(path: Path) -> bytes:
    _check_size(path.stat().st_size)
    with path.open("rb") as file:
        return file.read() if path.is_file() else file.read(MAX_BYTES + 1)  # A pipe states no size.


def load_text(data: bytes, options: TableOptions, notes: list[Note]) -> FileText:
    """Load a file by its content, since panels write text named .xls, and zips under any name."""
    _check_size(len(data))
    if not data.startswith(b"PK\x03\x04"):
        return _from_text(data, options)
    try:
        return _unzip(data, options, notes)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Damage surfaces as almost any error, from zipfile, zlib, XML or openpyxl.
        cause = str(error) or "it ends too soon"
        raise InputError(f"the workbook or zip is damaged or locked ({cause}). Save it again.") from error


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"it holds {size / 1e6:,.0f} MB, over the limit of {MAX_BYTES / 1e6:,.0f} MB a file. "
            "Export a shorter span, or minutes instead of seconds."
        )


def _from_text(data: bytes, options: TableOptions) -> FileText:
    if b"\x1b" in data:  # A capture from a terminal has colour codes.
        data = re.sub(rb"\x1b\[[\d;]*m", b"", data)
    try:
        if (encoding := codecs.lookup(options.encoding or _encoding_of(data)).name) not in ("ascii", "utf-8"):
            data = data.decode(encoding, errors="replace").encode()
    except LookupError:
        raise InputError(f"--encoding {options.encoding} is unknown. Try utf-8, gbk or cp1252.") from None
    # Fixed-width exports pad with NULs, DOS programs end a file with Ctrl-Z, and old Macs end a line with CR.
    data = data.replace(b"\0", b"").removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    data = re.sub(rb"\r(?!\n)", b"\n", data) if b"\r" in data else data
    return FileText(_as_csv(labelled_rows(data)), added_lines=1) if is_labelled(data) else FileText(data)


def _encoding_of(data: bytes) -> str:
    # The sample ends between characters: at a line end, after an even number of bytes.
    end = data.find(b"\n", _SAMPLE_BYTES)
    matches = charset_normalizer.from_bytes(
        data if end < 0 else data[: end + end % 2], cp_isolation=_ENCODINGS
    )
    if not matches:
        raise InputError(
            "this is not a text file in a usual encoding, nor an .xlsx workbook. Export it as CSV from its "
            "program (save an old .xls as .xlsx), or name its encoding with --encoding."
        )
    return min(matches, key=lambda match: _PREFERENCE.get(tuple(match.could_be_from_charset), 0)).encoding


def _unzip(data: bytes, options: TableOptions, notes: list[Note]) -> FileText:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX")]
        _check_size(sum(member.file_size for member in members))
        if any(member.filename.startswith("xl/workbook.xml") for member in members):
            with warnings.catch_warnings():
                # openpyxl warns of styles and extensions, which have no bearing on the values.
                warnings.simplefilter("ignore")
                return FileText(_sheet_as_csv(data, options.sheet, notes), delimiters=",", decimal=".")
        if len(members) != 1:
            raise InputError(
                f"it is a zip of {len(members)} files, not an .xlsx workbook. Unpack it, or save it as CSV."
            )
        return _from_text(archive.read(members[0]), options)


def _sheet_as_csv(data: bytes, wanted: str | None, notes: list[Note]) -> bytes:
    import openpyxl  # Slow to load, and most files are text.

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        # Some programs state a wrong extent, which would cut the table short.
        sheet.reset_dimensions()
    if wanted is None:
        scores = {name: _table_score(sheet.values) for name, sheet in sheets.items()}
        wanted = max(scores, key=scores.__getitem__)
        best = [name for name in scores if scores[name] == scores[wanted]]
        if scores[wanted] and len(best) > 1:
            raise InputError(f"the sheets {listed(best)} all hold tables. Pick one with --sheet.")
        if sum(1 for score in scores.values() if score > 0) > 1:
            notes.append(note("sheet", name=wanted))
    if wanted not in sheets:
        raise InputError(f"there is no sheet {wanted!r}. Give --sheet one of {listed(sheets)}.")
    return _as_csv(sheets[wanted].values)


def _table_score(rows: Iterable[Iterable[object]]) -> int:
    """Score a sheet: 0 without rows of readings, 2 if they have a time and more than a row number, else 1."""
    preview = Preview(first_lines(_as_csv(islice(rows, PREVIEW_LINES))), ",")
    kinds = [preview.kinds[i] for i in preview.readings]
    return max((2 if STAMP in kind and NUMBER in kind[1:] else 1 for kind in kinds), default=0)


def _as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    return " ".join(value.split()) if isinstance(value, str) else value
