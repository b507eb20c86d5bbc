"""Writes every row through a hash chain, so that any later change shows.

Each chamber has a chain for each kind of row. A row's digest is the SHA-256 of the digest before it and its
own content, so it stays the same when the row is packed. A writer only ever goes on from the stored head and
never works one out afresh, so no later write can make an altered row look sound.
"""

import json
import sqlite3
import struct
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, reduce
from hashlib import sha256
from operator import xor
from typing import Any, NamedTuple

GENESIS = bytes(32)
DAEMON = ""  # stands for the chamber in rows about the daemon itself
BY_DAEMON = "daemon"  # the author of what no person did

OF_STREAM = "source = ? AND chamber = ? AND part = ?"

Content = Sequence[Any]
# Reading a row may raise any of these, since a value of any type may have been put in any column.
UNREADABLE = (
    zlib.error,
    struct.error,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    MemoryError,
)


class Stream(NamedTuple):
    """A stream names the rows that make up one chain."""

    source: str
    chamber: str = DAEMON
    part: str = ""


class TableColumns(NamedTuple):
    """Names the columns that hold a stream's chamber and part, and those that its digest covers."""

    chamber: str
    part: str
    content: tuple[str, ...]

    def keys(self, stream: Stream) -> dict[str, str]:
        pairs = (self.chamber, stream.chamber), (self.part, stream.part)
        return {column: value for column, value in pairs if column}


APPENDED = {
    "ticks": TableColumns("", "roster", ("id", "time", "numbers")),
    "rosters": TableColumns("", "", ("id", "members")),
    "minutes": TableColumns("chamber", "", ("id", "time", "origin", "channels", "numbers")),
    "records": TableColumns("chamber", "kind", ("id", "time", "body")),
    "trail": TableColumns("chamber", "", ("id", "time", "number", "action", "author", "effective", "data")),
    "requests": TableColumns("chamber", "", ("id", "body")),
}
REPLACED = {
    "state": TableColumns("chamber", "name", ("body",)),
    "models": TableColumns(
        "chamber", "version", ("trained", "file", "standing", "message", "rmse", "no_change_rmse")
    ),
}
COLUMNS = APPENDED | REPLACED
# Ticks are sealed once they are packed as seconds, and what is replaced is no part of the record.
SEALED = ("seconds", "rosters", "minutes", "records", "trail", "requests")
_LAST_IDS = "SELECT " + ", ".join(f"(SELECT max(id) FROM {table})" for table in APPENDED)
_SET_HEAD = """INSERT INTO heads (source, chamber, part, digest) VALUES (?, ?, ?, ?)
    ON CONFLICT (chamber, source, part) DO UPDATE SET digest = excluded.digest"""


class Row(NamedTuple):
    content: Content
    previous: bytes
    digest: bytes


# The tables with many or long rows have an encoding that is quick to make. The others use JSON.
_ENCODINGS: dict[str, Callable[..., bytes]] = {
    "minutes": lambda row_id, time, origin, channels, numbers: (
        struct.pack("<3q", row_id, time, origin) + channels.encode() + numbers
    ),
    "records": lambda row_id, time, body: struct.pack("<2q", row_id, time) + body.encode(),
    "ticks": lambda row_id, time, numbers: struct.pack("<2q", row_id, time) + numbers,
    "state": str.encode,
}


def digest_of(source: str, previous: bytes, *contents: Content) -> bytes:
    """Return the digest of the last of these rows, which follow one another in their chain."""
    encode = _ENCODINGS.get(source, _as_json)
    for content in contents:
        previous = sha256(previous + encode(*content)).digest()
    return previous


def _as_json(*content: object) -> bytes:
    return json.dumps(content).encode()


def is_sound(source: str, row: Row) -> bool:
    try:
        return digest_of(source, row.previous, row.content) == row.digest
    except UNREADABLE:
        return False


@cache
def _selection(stream: Stream) -> tuple[str, tuple[str, ...]]:
    """Return the FROM and WHERE of a stream's rows in its own table, and their parameters."""
    keys = COLUMNS[stream.source].keys(stream)
    condition = " AND ".join(f"{column} = ?" for column in keys) or "1"
    return f"FROM {stream.source} WHERE {condition}", tuple(keys.values())


def loose_rows(db: sqlite3.Connection, stream: Stream, condition: str = "1") -> list[Row]:
    """Return the stream's rows that are not yet packed, oldest first."""
    where, keys = _selection(stream)
    columns = ", ".join(APPENDED[stream.source].content)
    rows = db.execute(f"SELECT {columns}, previous, digest {where} AND {condition} ORDER BY id", keys)
    return [Row(content, previous, digest) for *content, previous, digest in rows]


def replaced_rows(db: sqlite3.Connection, stream: Stream) -> list[Content]:
    """Return the content of a piece of state or of a model's row. A sound store has one such row at most."""
    where, keys = _selection(stream)
    return db.execute(f"SELECT {', '.join(REPLACED[stream.source].content)} {where}", keys).fetchall()


def head_of(db: sqlite3.Connection, stream: Stream) -> bytes | None:
    row = db.execute(f"SELECT CAST(digest AS BLOB) FROM heads WHERE {OF_STREAM}", stream).fetchone()
    return row[0] if row else None


def _root_term(*head: object) -> int:
    """Return what one head, or the pair of counters, adds to the root's total by exclusive or."""
    if head[-1] is None:
        return 0
    texts = (each.hex() if isinstance(each, bytes) else str(each) for each in head)
    return int.from_bytes(sha256("\0".join(texts).encode()).digest())


def seal_of(last_id: int, heads: Iterable[tuple[Stream, bytes]]) -> str:
    """Return the seal, a text that fixes every sealed chain as it stood after the row `last_id`."""
    sealed = sorted((*map(str, stream), head.hex()) for stream, head in heads if stream.source in SEALED)
    digits = sha256(json.dumps([last_id, sealed]).encode()).hexdigest()
    return "-".join([str(last_id), *(digits[start : start + 8] for start in range(0, 32, 8))])


def all_heads(db: sqlite3.Connection) -> list[tuple[Stream, bytes]]:
    rows = db.execute("SELECT source, chamber, part, CAST(digest AS BLOB) FROM heads")
    return [(Stream(*stream), digest) for *stream, digest in rows]


def root_is_whole(db: sqlite3.Connection) -> bool:
    """Say whether the heads still add up to the root's total."""
    heads, roots = all_heads(db), db.execute("SELECT last_id, last_tick, total FROM root").fetchall()
    if len(roots) != 1 or len(dict(heads)) != len(heads):
        return False
    ((*counters, stored_total),) = roots
    total = reduce(xor, (_root_term(*stream, head) for stream, head in heads), _root_term(*counters))
    return bool(total.to_bytes(32) == stored_total)


class Chain:
    """A chain writes rows within one transaction, which must end with `save`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._stored: dict[Stream, bytes | None] = {}
        self._heads: dict[Stream, bytes | None] = {}
        self._root = db.execute("SELECT last_id, last_tick, CAST(total AS BLOB) FROM root").fetchone()
        # The tables are asked too, so that a row that someone has added cannot stop the recording.
        last_id, last_tick, _ = self._root or (0, 0, b"")
        ids = dict(zip(APPENDED, db.execute(_LAST_IDS).fetchone(), strict=True))
        self.last_tick = _largest(last_tick, ids.pop("ticks"))
        self.last_id = _largest(last_id, *ids.values())

    def next_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def head(self, stream: Stream) -> bytes | None:
        if stream not in self._heads:
            self._heads[stream] = self._stored[stream] = head_of(self.db, stream)
        return self._heads[stream]

    def set_head(self, stream: Stream, digest: bytes | None) -> None:
        self.head(stream)
        self._heads[stream] = digest

    def link(self, stream: Stream, content: Content) -> Row:
        """Move the head on. The caller stores the row, loose or in a block."""
        previous = self.head(stream) or GENESIS
        digest = self._heads[stream] = digest_of(stream.source, previous, content)
        return Row(content, previous, digest)

    def insert(self, stream: Stream, content: Content) -> None:
        """Link a row and store it loose. `content` begins with the row's id."""
        _, previous, digest = self.link(stream, content)
        _, keys = _selection(stream)
        self.db.execute(_insertion(stream.source), (*keys, *content, previous, digest))

    def append(self, stream: Stream, *content: object) -> int:
        self.insert(stream, (self.next_id(), *content))
        return self.last_id

    def add_entry(
        self, chamber: str, action: str, by: str, data: Mapping[str, Any], time: int, effective: int
    ) -> int:
        """Add to the audit trail, and return the entry's number."""
        query = "SELECT CAST(number AS INTEGER) FROM trail ORDER BY id DESC LIMIT 1"
        (last,) = self.db.execute(query).fetchone() or (0,)
        number, text = last + 1, json.dumps(data, ensure_ascii=False, allow_nan=False)
        self.append(Stream("trail", chamber), time, number, action, _storable(by), effective, _storable(text))
        return number

    def put(self, stream: Stream, *content: object) -> None:
        """Store a row of state or of the model register, in the place of the one that is there."""
        self.set_head(stream, digest_of(stream.source, GENESIS, content))
        self.db.execute(_insertion(stream.source), (stream.chamber, stream.part, *content))

    def remove(self, stream: Stream) -> None:
        where, keys = _selection(stream)
        self.db.execute(f"DELETE {where}", keys)
        self.set_head(stream, None)

    def save(self) -> None:
        counters = self.last_id, self.last_tick
        total = _root_term(*counters)
        if self._root:
            *old_counters, old_total = self._root
            total ^= _root_term(*old_counters) ^ int.from_bytes(old_total[:32])
        for stream, head in self._heads.items():
            total ^= _root_term(*stream, self._stored[stream]) ^ _root_term(*stream, head)
            if head is None:
                self.db.execute(f"DELETE FROM heads WHERE {OF_STREAM}", stream)
            else:
                self.db.execute(_SET_HEAD, (*stream, head))
        update = "UPDATE root SET last_id = ?, last_tick = ?, total = ?"
        insert = "INSERT INTO root (last_id, last_tick, total) VALUES (?, ?, ?)"
        self.db.execute(update if self._root else insert, (*counters, total.to_bytes(32)))


def _storable(text: str) -> str:
    """Escape any bytes that are not UTF-8, which a file's or a user's name may hold."""
    return text.encode(errors="backslashreplace").decode()


def _largest(*numbers: object) -> int:
    return max((number for number in numbers if isinstance(number, int)), default=0)


@cache
def _insertion(table: str) -> str:
    shape = COLUMNS[table]
    verb, links = ("INSERT", ("previous", "digest")) if table in APPENDED else ("REPLACE", ())
    columns = [*shape.keys(Stream(table)), *shape.content, *links]
    return f"{verb} INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
