"""Lays out readings and records in the file, first as loose rows and then packed into blocks.

Loose seconds are rows of the table `ticks`. One row holds all that a commit brings for up to 48 chambers, so
that it dirties few pages. That is one second in live running, and up to a minute when catching up.

A block holds a quarter of an hour of one chamber's seconds, an hour of its records, or a day of its minutes.
A block of minutes or records stands in its chain for the rows inside it. A block of seconds is itself a link,
made from the digest of its body, so that the chain holds when the body is trimmed.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chamber.series import Floats, Integers
from chamber.storage import codec
from chamber.storage.chain import OF_STREAM, UNREADABLE, Chain, Content, Row, Stream

DAY_S = 86400
FOREVER = 2**62
DOUBLE = np.dtype("<f8")
# What the daemon recorded is cut at a longer gap, so that a span under a wrong clock has its own blocks.
LONGEST_GAP_S = 3600
BLOCK_SECONDS = 3600  # at most
TICK_CHAMBERS = 48  # one second of that many chambers, with nine channels each, fills a page
TICK_SECONDS = 60
TRIMMED = b""
STATISTICS = {"seconds": 1, "minutes": 4}

# These show the loose rows under the column names of `blocks`, so that one condition selects from both.
# A tick has no place in the chain of seconds yet, and only the end of its span is known exactly.
LOOSE = {
    "seconds": f"""(SELECT roster, numbers, {FOREVER} AS id, 0 AS origin,
        id - {TICK_CHAMBERS * TICK_SECONDS} AS first_id, id AS last_id,
        time - {TICK_SECONDS} AS first_time, time AS last_time FROM ticks)""",
    "minutes": """(SELECT *, 'minutes' AS source, '' AS part, 1 AS count,
        id AS first_id, id AS last_id, time AS first_time, time AS last_time FROM minutes)""",
    "records": """(SELECT *, 'records' AS source, kind AS part, 0 AS origin,
        id AS first_id, id AS last_id, time AS first_time, time AS last_time FROM records)""",
}

RowLayout = dict[str, tuple[str, ...]]  # the chambers in a row of `ticks`, each with its channels


class ReadingRows(NamedTuple):
    """Holds seconds or minutes of one chamber, under one set of channels."""

    ids: Integers
    times: Integers
    channels: tuple[str, ...]
    values: Floats  # by statistic and channel, and then by row
    origin: int = 0

    def rows(self, chosen: slice | np.ndarray) -> "ReadingRows":
        return self._replace(ids=self.ids[chosen], times=self.times[chosen], values=self.values[:, chosen])

    def columns(self) -> Integers:
        """Return the table that the body of a block holds."""
        return np.vstack([self.ids, self.times, self.values.view(np.int64)])


class Extent(NamedTuple):
    """An extent says which rows a block holds."""

    id: int  # the block's place in its chain
    first_id: int
    last_id: int
    first_time: int
    last_time: int
    rows: int

    @classmethod
    def of(cls, ids: Sequence[int] | Integers, times: Sequence[int] | Integers) -> "Extent":
        return cls(int(ids[-1]), int(ids[0]), int(ids[-1]), int(times[0]), int(times[-1]), len(ids))


class Block(NamedTuple):
    """A block packs rows of one stream. It never spans midnight in UTC, and its times never fall."""

    stream: Stream
    extent: Extent
    origin: int
    channels: str
    body_digest: bytes
    previous: bytes
    digest: bytes
    checksum: bytes
    body: bytes

    @classmethod
    def of(cls, stream: Stream, extent: Extent, origin: int, channels: str, body: bytes) -> "Block":
        """Make a block that is not linked yet."""
        return cls(stream, extent, origin, channels, sha256(body).digest(), b"", b"", b"", body)

    @property
    def label(self) -> Content:
        """Return all that the block says about its body."""
        return (*self.stream, *self.extent, self.origin, self.channels, self.body_digest.hex())

    def linked(self, previous: bytes, digest: bytes) -> "Block":
        checksum = sha256(previous + digest + json.dumps(self.label).encode()).digest()
        return self._replace(previous=previous, digest=digest, checksum=checksum)

    def is_sound(self) -> bool:
        """Say whether the block is as it was written. Trimming does not count as a change."""
        try:
            is_trimmed = self.stream.source == "seconds" and self.body == TRIMMED
            has_its_body = is_trimmed or sha256(self.body).digest() == self.body_digest
            return has_its_body and self == self.linked(self.previous, self.digest)
        except UNREADABLE:
            return False

    def numbers(self) -> ReadingRows:
        channels = parse_channels(self.channels)
        columns = codec.expand(
            self.body, 2 + STATISTICS[self.stream.source] * len(channels), self.extent.rows
        )
        return ReadingRows(columns[0], columns[1], channels, columns[2:].view(np.float64), self.origin)

    def contents(self) -> list[Content]:
        """Return the minutes or records as they stood in their own table."""
        if self.stream.source == "records":
            lines = (line.split(" ", 2) for line in zlib.decompress(self.body).decode().split("\n"))
            return [(int(row_id), int(time), body) for row_id, time, body in lines]
        return minute_contents(self.numbers())


_COLUMNS = """source, chamber, part, id, first_id, last_id, first_time, last_time, count,
    origin, channels, body_digest, previous, digest, checksum, body"""


def select(db: sqlite3.Connection, condition: str, values: Sequence[object] = ()) -> Iterator[Block]:
    for row in db.execute(f"SELECT {_COLUMNS} FROM blocks WHERE {condition}", values):
        source, chamber, part, *extent, origin, channels, body_digest, previous, digest, checksum, body = row
        stream = Stream(source, chamber, part)
        yield Block(stream, Extent(*extent), origin, channels, body_digest, previous, digest, checksum, body)


def select_all(
    db: sqlite3.Connection, stream: Stream, columns: str, condition: str, order: str = ""
) -> sqlite3.Cursor:
    """Select from a stream's blocks and from its loose minutes or records alike."""
    tables = ["blocks"] if stream.source == "seconds" else ["blocks", LOOSE[stream.source]]
    query = " UNION ALL ".join(
        f"SELECT {columns} FROM {each} WHERE {OF_STREAM} AND {condition}" for each in tables
    )
    return db.execute(f"{query} ORDER BY {order}" if order else query, [*stream] * len(tables))


def overlapping(after: int, until: int) -> str:
    """Return the SQL condition for rows in (after, until], in a form that uses the index."""
    return f"last_time BETWEEN {after + 1:d} AND {until + DAY_S:d} AND first_time <= {until:d}"


cached_json = lru_cache(maxsize=256)(json.dumps)  # of channels, or of a layout


@lru_cache(maxsize=256)
def parse_channels(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


@lru_cache(maxsize=256)
def parse_layout(text: str) -> RowLayout:
    try:
        return {chamber: tuple(channels) for chamber, channels in json.loads(text)}
    except (TypeError, ValueError):  # it was altered, as `chamber verify` will say
        return {}


def layouts_in_use(db: sqlite3.Connection) -> dict[int, RowLayout]:
    """Return each layout that has rows in `ticks`, by its id."""
    query = "SELECT id, members FROM rosters WHERE EXISTS (SELECT 1 FROM ticks WHERE roster = rosters.id)"
    return {layout_id: parse_layout(text) for layout_id, text in db.execute(query)}


def loose_seconds(db: sqlite3.Connection, condition: str, chamber: str) -> Iterator[tuple[str, ReadingRows]]:
    """Yield the seconds in the rows that meet the condition, for one chamber or, with no name, for each."""
    query = f"SELECT last_id, last_time, numbers FROM {LOOSE['seconds']} WHERE roster = ? AND {condition}"
    for layout_id, layout in layouts_in_use(db).items():
        if not chamber or chamber in layout:
            rows = db.execute(f"{query} ORDER BY last_time", (layout_id,)).fetchall()
            yield from ((name, part) for name, part in parse_ticks(rows, layout) if chamber in ("", name))


def parse_ticks(contents: Sequence[Content], layout: RowLayout) -> Iterator[tuple[str, ReadingRows]]:
    """Yield each chamber's seconds from rows of one layout. A row of another shape is left out.

    Each second of each chamber has an id. A row carries the last of its ids, and the last of its times.
    """
    width = sum(map(len, layout.values()))
    rows = [
        (row_id, time, len(numbers) // (8 * width), numbers)
        for row_id, time, numbers in contents
        if width and isinstance(time, int) and isinstance(numbers, bytes) and len(numbers) % (8 * width) == 0
    ]
    if not rows:
        return
    last_ids, last_times, counts, packed = zip(*rows, strict=True)
    values, column = np.frombuffer(b"".join(packed), DOUBLE).reshape(-1, width).T, 0
    before_last = np.repeat(np.cumsum(counts) - 1, counts) - np.arange(sum(counts))
    ids = np.repeat(last_ids, counts) - (before_last + 1) * len(layout)
    times = np.repeat(last_times, counts) - before_last
    for place, (chamber, channels) in enumerate(layout.items(), 1):
        yield chamber, ReadingRows(ids + place, times, channels, values[column : column + len(channels)])
        column += len(channels)


def parse_minutes(contents: Sequence[Content]) -> ReadingRows:
    """Turn rows of minutes into arrays. The rows must share their origin and channels."""
    ids, times, origins, texts, packed = zip(*contents, strict=True)
    channels = parse_channels(texts[0])
    values = np.frombuffer(b"".join(packed), DOUBLE).reshape(len(ids), 4 * len(channels)).T
    return ReadingRows(np.array(ids, np.int64), np.array(times, np.int64), channels, values, origins[0])


def minute_contents(minutes: ReadingRows) -> list[Content]:
    packed, size = minutes.values.T.astype(DOUBLE, copy=False).tobytes(), 8 * len(minutes.values)
    channels, places = cached_json(minutes.channels), range(0, len(packed), size)
    return [
        (row_id, time, minutes.origin, channels, packed[place : place + size])
        for row_id, time, place in zip(minutes.ids.tolist(), minutes.times.tolist(), places, strict=True)
    ]


def add_seconds(chain: Chain, chamber: str, seconds: ReadingRows) -> None:
    stream, times = Stream("seconds", chamber), seconds.times
    breaks = np.flatnonzero(_is_break(times[:-1], times[1:], 0)) + 1
    for start, end in pairwise([0, *breaks.tolist(), len(times)]):
        for first in range(start, end, BLOCK_SECONDS):
            piece = seconds.rows(slice(first, min(first + BLOCK_SECONDS, end)))
            extent = Extent.of(piece.ids, piece.times)._replace(id=chain.next_id())
            block = Block.of(stream, extent, 0, cached_json(piece.channels), codec.compress(piece.columns()))
            link = chain.link(stream, block.label)
            _insert(chain.db, block.linked(link.previous, link.digest))


def add_rows(db: sqlite3.Connection, stream: Stream, rows: Sequence[Row]) -> None:
    """Pack minutes or records that are linked already."""
    starts = [place for place in range(1, len(rows)) if not _follows(rows[place - 1], rows[place])]
    for start, end in pairwise([0, *starts, len(rows)]):
        contents, previous = [row.content for row in rows[start:end]], rows[start].previous
        if stream.source == "minutes":
            block, previous = _minutes_block(db, stream, parse_minutes(contents), previous)
        else:
            ids, times, _ = zip(*contents, strict=True)
            text = "\n".join([f"{row_id} {time} {body}" for row_id, time, body in contents])
            block = Block.of(stream, Extent.of(ids, times), 0, "", zlib.compress(text.encode()))
        _insert(db, block.linked(previous, rows[end - 1].digest))


def _minutes_block(
    db: sqlite3.Connection, stream: Stream, new: ReadingRows, previous: bytes
) -> tuple[Block, bytes]:
    """Return the block and the digest before it. It takes in the day's block so far, if that is sound."""
    columns, channels, time = new.columns(), cached_json(new.channels), int(new.times[0])
    condition = (
        f"{OF_STREAM} AND {overlapping(time - DAY_S, time)} AND digest = ? AND origin = ? AND channels = ?"
    )
    keys = *stream, previous, new.origin, channels
    earlier = next(select(db, condition, keys), None)
    if earlier and earlier.is_sound() and not _is_break(earlier.extent.last_time, time, new.origin):
        db.execute(f"DELETE FROM blocks WHERE {condition}", keys)
        columns, previous = np.hstack([earlier.numbers().columns(), columns]), earlier.previous
    ids, times, *_ = columns
    return Block.of(stream, Extent.of(ids, times), new.origin, channels, codec.compress(columns)), previous


def _follows(earlier: Row, later: Row) -> bool:
    """Say whether two rows can be neighbours in a block."""
    # Between its time and its last column a minute has its origin and its channels, and a record nothing.
    (_, before, *kind_before, _), (_, after, *kind, _) = earlier.content, later.content
    origin = kind[0] if kind else 0
    return later.previous == earlier.digest and kind_before == kind and not _is_break(before, after, origin)


def _is_break(before: int | Integers, after: int | Integers, origin: int) -> bool | np.ndarray:
    is_gap = (after - before > LONGEST_GAP_S) & (origin == 0)
    return (after < before) | (after // DAY_S != before // DAY_S) | is_gap


def _insert(db: sqlite3.Connection, block: Block) -> None:
    stream, extent, *rest = block
    row = *stream, *extent, *rest
    db.execute(f"INSERT INTO blocks ({_COLUMNS}) VALUES ({', '.join('?' * len(row))})", row)
