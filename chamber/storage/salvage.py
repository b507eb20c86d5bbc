"""Reads the rows of a damaged SQLite file.

SQLite itself reaches a page through the ones above it, and gives up on a whole table for want of one. So the
pages are read one by one, by https://sqlite.org/fileformat2.html.
"""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from io import BytesIO
from pathlib import Path
from types import NoneType
from typing import Any, BinaryIO

from chamber.storage import schema

Value = int | float | str | bytes | None

_PAGE = 4096  # every store has been made with SQLite's default
_TABLE_LEAF = 13
_INTEGER_SIZES = (0, 1, 2, 3, 4, 6, 8)
_MOST_LOCAL, _LEAST_LOCAL = _PAGE - 35, (_PAGE - 12) * 32 // 255 - 23
_GARBLED = (IndexError, ValueError, struct.error)
_TYPES = {"INTEGER": int, "REAL": int | float | None, "TEXT": str, "BLOB": bytes}  # only a score may be null


def salvage(damaged: Path, new: Path) -> None:
    """Save the rows that can be read. A page does not name its table, so a row goes where its types fit."""
    with closing(sqlite3.connect(new)) as db, db:
        db.execute("PRAGMA auto_vacuum = FULL")
        db.execute("BEGIN")
        schema.create_tables(db)
        names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        tables = {name: _column_types(db, name) for (name,) in names}
        for rowid, row in readable_rows(damaged):
            for name, types in tables.items():
                if len(row) == len(types) and all(map(isinstance, row, types)):
                    key, *others = row
                    values = [rowid if key is None else key, *others]
                    db.execute(f"INSERT OR IGNORE INTO {name} VALUES ({', '.join('?' * len(row))})", values)


def _column_types(db: sqlite3.Connection, table: str) -> list[Any]:
    columns = db.execute("SELECT type, pk FROM pragma_table_info(?)", (table,))
    return [NoneType if is_rowid else _TYPES[kind] for kind, is_rowid in columns]


def readable_rows(path: Path) -> Iterator[tuple[int, list[Value]]]:
    """Yield the rowid and values of each row of any table. A column that is the rowid holds None.

    A store vacuums itself at each commit, so it has no free pages on which deleted rows could linger.
    """
    with ExitStack() as files:
        file, log = (
            files.enter_context(each.open("rb")) if each.exists() else BytesIO()
            for each in (path, Path(f"{path}-wal"))
        )
        pages = _Pages(file, log)
        for number in range(1, pages.count + 1):
            page, start = pages.read(number), 100 if number == 1 else 0
            if len(page) == _PAGE and page[start] == _TABLE_LEAF:
                for cell in range(min(_big_endian(page, start + 3, 2), _PAGE // 4)):
                    with suppress(*_GARBLED):
                        yield _parse_row(pages, page, _big_endian(page, start + 8 + 2 * cell, 2))


class _Pages:
    """Reads the file's pages, with the commits in its write-ahead log applied."""

    def __init__(self, file: BinaryIO, log: BinaryIO) -> None:
        self._file, self._log = file, log
        self._logged: dict[int, int] = {}
        self.count = file.seek(0, 2) // _PAGE
        salt, pending = log.read(32)[16:24], {}
        while len(frame := log.read(24)) == 24 and frame[8:16] == salt:
            pending[_big_endian(frame, 0, 4)] = log.tell()
            log.seek(_PAGE, 1)
            if count := _big_endian(frame, 4, 4):
                self._logged |= pending
                self.count, pending = min(count, self.count + len(self._logged)), {}

    def read(self, number: int) -> bytes:
        file = self._log if number in self._logged else self._file
        with suppress(OSError):  # a bad sector
            if 0 < number <= self.count:
                file.seek(self._logged.get(number, (number - 1) * _PAGE))
                return file.read(_PAGE)
        return b""


def _parse_row(pages: _Pages, page: bytes, place: int) -> tuple[int, list[Value]]:
    size, place = _varint(page, place)
    rowid, place = _varint(page, place)
    spilled = _LEAST_LOCAL + (size - _LEAST_LOCAL) % (_PAGE - 4)
    local = size if size <= _MOST_LOCAL else spilled if spilled <= _MOST_LOCAL else _LEAST_LOCAL
    parts, following = [page[place : place + local]], _big_endian(page, place + local, 4)
    for _ in range(min(-(-(size - local) // (_PAGE - 4)), pages.count)):
        if not (overflow := pages.read(following)):
            raise ValueError("the row's pages break off")
        parts.append(overflow[4:])
        following = _big_endian(overflow, 0, 4)
    return rowid, list(_parse_values(b"".join(parts)[:size]))


def _parse_values(record: bytes) -> Iterator[Value]:
    start, place = _varint(record, 0)
    header_end = start
    while place < header_end:
        kind, place = _varint(record, place)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else 0 if kind > 7 else _INTEGER_SIZES[kind]
        data, start = record[start : start + size], start + size
        if kind >= 12:
            yield data.decode() if kind % 2 else data
        elif kind == 7:
            yield struct.unpack(">d", data)[0]
        else:
            yield None if kind == 0 else kind - 8 if kind > 7 else int.from_bytes(data, signed=True)
    if start != len(record):
        raise ValueError("the row is not of the size that it states")


def _varint(data: bytes, place: int) -> tuple[int, int]:
    value = 0
    for end in range(place, place + 8):
        value = value << 7 | data[end] & 127
        if data[end] < 128:
            return value, end + 1
    raise ValueError("no row of ours is so large")


def _big_endian(data: bytes, place: int, size: int) -> int:
    return int.from_bytes(data[place : place + size])
