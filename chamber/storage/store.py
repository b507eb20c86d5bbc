"""Reads the record, loose or packed. Spans are (after, until], in UTC epoch seconds."""

import json
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise
from math import inf
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from chamber.readings import MEMORY_S, Readings
from chamber.records import Health, Request, Status
from chamber.series import Floats, Integers, Minutes, Series
from chamber.storage import blocks
from chamber.storage.blocks import DAY_S, OF_STREAM, STATISTICS, UNREADABLE, Block, Numbers
from chamber.storage.chain import DAEMON, Content, Stream, is_sound, loose_rows, selection
from chamber.storage.database import FILE_NAME, Database
from chamber.storage.schema import KIND_NAMES, ROUTINE
from chamber.storage.ticks import read_ticks
from forecasting.arrays import Flags
from forecasting.errors import InputError
from forecasting.saving import dump, load

__all__ = ["DAEMON", "FILE_NAME", "FOREVER", "Store"]

log = logging.getLogger(__name__)


Value = TypeVar("Value")

FOREVER = 2**62
IN_SPAN = "chamber = ? AND time > ? AND time <= ?"

# Each divides a day, so that no row straddles two of the pieces in which a span is read.
_STEP_MINUTES = (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440)
_PIECE_S = 14 * DAY_S  # a year at once would take hundreds of megabytes


class Stray(NamedTuple):
    """The rows up to `last_id` that are stamped later than `after` were made under a wrong clock."""

    last_id: int
    after: int


class LeftOut(NamedTuple):
    """Withdrawn imports and the rows of a wrong clock are kept, but readers pass over them."""

    imports: tuple[int, ...]
    strays: tuple[Stray, ...]

    @classmethod
    def read(cls, db: sqlite3.Connection) -> "LeftOut":
        imports, strays = [], []
        query = """SELECT id, action, data FROM trail
            WHERE action = 'import-withdrawn' OR (action = 'clock' AND chamber = ?)"""
        for row_id, action, text in db.execute(query, (DAEMON,)):
            with suppress(KeyError, TypeError, ValueError):  # most of the clock's entries leave nothing out
                data = json.loads(text)
                if action == "clock":
                    strays.append(Stray(row_id, int(data["stray_after"])))
                else:
                    imports.append(int(data["import"]))
        return cls(tuple(imports), tuple(strays))

    def is_stray(self, time: str) -> str:
        """Return an SQL condition for the stray rows of a table whose time is in that column."""
        conditions = (f"(id <= {last_id} AND {time} > {after})" for last_id, after in self.strays)
        return f"({' OR '.join(conditions) or '0'})"

    def is_withdrawn(self) -> str:
        return f"origin IN ({', '.join(map(str, self.imports))})"

    def is_shown(self, time: str) -> str:
        """Return an SQL condition for the rows of `blocks` or `minutes` that readers see."""
        return f"NOT {self.is_stray(time)} AND NOT {self.is_withdrawn()}"


class Store(Database):
    """A row that cannot be read is passed over with a warning, so it shows as a gap."""

    def __init__(self, data_dir: Path, *, is_recording: bool = False) -> None:
        self.unreadable: set[str] = set()  # what has been passed over
        self._left_out: tuple[object, LeftOut] | None = None
        super().__init__(data_dir, is_recording=is_recording)

    @classmethod
    def create(cls, data_dir: Path) -> Self:
        """Open the store to record in it, making it first if there is none."""
        return cls(data_dir, is_recording=True)

    @classmethod
    def open(cls, data_dir: Path) -> Self:
        """Open the store that is there, and create nothing."""
        return cls(data_dir)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        """Readers take the trail's entries to be as they were written, so an altered one may trip them."""
        try:
            if (
                isinstance(error, UNREADABLE)
                and not isinstance(error, InputError)
                and self._trail_is_altered()
            ):
                raise InputError(f"{self.path}: the audit trail was altered. Run `chamber verify`.") from None
        finally:
            super().__exit__(kind, error, _)

    @property
    def is_simulated(self) -> bool:
        """Say whether lockstep or an accelerated daemon has recorded in this store."""
        return self.db.execute("SELECT 1 FROM trail WHERE action = 'simulation'").fetchone() is not None

    def trail_mark(self) -> tuple[bytes] | None:
        """Return a value that changes whenever the trail does, and so ends any cache of it."""
        mark: tuple[bytes] | None = self.db.execute(
            "SELECT digest FROM trail ORDER BY id DESC LIMIT 1"
        ).fetchone()
        return mark

    @property
    def left_out(self) -> LeftOut:
        newest = self.trail_mark()
        if self._left_out is None or self._left_out[0] != newest:
            self._left_out = newest, LeftOut.read(self.db)
        return self._left_out[1]

    def seconds(
        self, chamber: str, after: int | None = None, until: int | None = None, *, stray: bool = False
    ) -> Series:
        """Return the seconds of the span. With `stray`, return only those that a wrong clock stamped."""
        span = _span(after, until)
        with self.reading() as db:
            parts = self._packed_numbers(Stream("seconds", chamber), span, stray)
            parts += [] if stray else read_ticks(db, chamber, *span)
        times, channels, numbers, _ = _joined(parts, STATISTICS["seconds"])
        return Series(times, channels, numbers[0])

    def minutes(
        self, chamber: str, after: int | None = None, until: int | None = None, *, stray: bool = False
    ) -> Minutes:
        span = _span(after, until)
        with self.reading() as db:
            parts = self._packed_numbers(Stream("minutes", chamber), span, stray)
            query = f"""SELECT id, time, origin, channels, numbers FROM minutes
                WHERE {IN_SPAN} AND {self._chosen("time", stray)} ORDER BY time"""
            rows = db.execute(query, (chamber, *span)).fetchall()
        for _, alike in groupby(rows, lambda row: (*row[2:4], _size(row[4]))):
            parts += self.decoded(blocks.minute_numbers, [list(alike)], f"minutes of {chamber}")
        times, channels, (mean, low, high, count), imported = _joined(parts, STATISTICS["minutes"])
        return Minutes(times, channels, mean, low, high, np.fmax(count, 0).astype(np.int64), imported)

    def latest_minutes(self, chamber: str, count: int, until: int | None = None) -> Minutes:
        query = f"""SELECT first_time, count FROM blocks WHERE {OF_STREAM} AND last_time <= ?
            AND {self.left_out.is_shown("first_time")} ORDER BY last_time DESC"""
        after, found = FOREVER, 0
        for first, rows in self.db.execute(query, (*Stream("minutes", chamber), _span(None, until)[1])):
            after, found = min(after, first - 1), found + rows
            if found >= count:
                break
        minutes = self.minutes(chamber, after if found >= count else None, until)
        return minutes.rows(slice(max(len(minutes.times) - count, 0), None))

    def records(
        self, kind: type[Value], chamber: str, after: int | None = None, until: int | None = None
    ) -> list[Value]:
        """Return the stored records of one type.

        Forecasts are selected by when they were issued, and scores by their target.
        """
        name, (after, until) = KIND_NAMES[kind], _span(after, until)
        rows: list[Content] = []
        with self.reading() as db:
            shown = f"NOT {self.left_out.is_stray('time')}" if name in ROUTINE else "1"
            found = self._blocks(Stream("records", chamber, name), (after, until), False)
            for contents in self.decoded(Block.contents, found, f"{name} records of {chamber}"):
                rows += [row for row in contents if after < row[1] <= until]
            query = f"SELECT id, time, body FROM records WHERE kind = ? AND {IN_SPAN} AND {shown}"
            rows += db.execute(query, (name, chamber, after, until))
        bodies = (row[2] for row in sorted(rows, key=itemgetter(1, 0)))
        return list(self.decoded(lambda body: load(kind, body), bodies, f"{name} records of {chamber}"))

    def last_records(self, kind: type[Value], chamber: str, count: int, of_kind: str = "") -> list[Value]:
        """Return the last records of a kind that is never packed. `of_kind` picks among them."""
        name = KIND_NAMES[kind]
        assert name not in ROUTINE
        query = """SELECT body FROM records WHERE chamber = ?1 AND kind = ?2
            AND (?3 = '' OR json_valid(body) AND json_extract(body, '$.kind') = ?3)
            ORDER BY time DESC, id DESC LIMIT ?4"""
        rows = self.db.execute(query, (chamber, name, of_kind, min(count, FOREVER))).fetchall()
        return list(self.decoded(lambda row: load(kind, row[0]), rows[::-1], f"{name} records of {chamber}"))

    def latest(self, kind: type[Value], chamber: str) -> Value | None:
        stream = Stream("records", chamber, KIND_NAMES[kind])
        with self.reading():
            time = self._edge(stream, "DESC")
            found = [] if time is None else self.records(kind, chamber, time - 1, time)
        return found[-1] if found else None

    def span(self, chamber: str) -> tuple[int, int] | None:
        """Return the times of the first and the last minute."""
        with self.reading():
            first, last = (self._edge(Stream("minutes", chamber), order) for order in ("ASC", "DESC"))
        return None if first is None or last is None else (first, last)

    def last_second(self) -> int | None:
        """Return the time of the newest second of any chamber."""
        with self.reading() as db:
            loose = db.execute("SELECT time FROM ticks ORDER BY id DESC LIMIT 1").fetchall()
            query = f"""SELECT last_time FROM blocks WHERE source = 'seconds'
                AND NOT {self.left_out.is_stray("first_time")} ORDER BY last_id DESC LIMIT 1"""
            times = [time for (time,) in (*loose, *db.execute(query)) if isinstance(time, int)]
        return max(times, default=None)

    def channels(self, chamber: str, after: int | None = None, until: int | None = None) -> tuple[str, ...]:
        """Return every channel that the chamber had in the span."""
        span, left_out = _span(after, until), self.left_out
        query = f"""SELECT channels, first_time AS time FROM blocks
            WHERE {OF_STREAM} AND {blocks.overlapping(*span)} AND {left_out.is_shown("first_time")}
            UNION ALL SELECT channels, time FROM minutes WHERE {IN_SPAN} AND {left_out.is_shown("time")}
            ORDER BY time"""
        rows = self.db.execute(query, (*Stream("minutes", chamber), chamber, *span))
        texts = dict.fromkeys(text for text, _ in rows)
        return _union(self.decoded(blocks.channels_of, texts, f"minutes of {chamber}"))

    def status(self, chamber: str) -> Status | None:
        status = self.state(Status, chamber, "status")
        if status is None:
            return None
        # The status is saved once a minute; the seconds since then bring it up to date.
        recent = self.seconds(chamber, status.time - MEMORY_S, status.time + 60)
        readings = Readings(dict.fromkeys(recent.channels, (-inf, inf)))
        is_whole = not np.isnan(recent.values[-1:]).any()  # so the last second says it all
        readings.replay(
            Series(recent.times[-1:], recent.channels, recent.values[-1:]) if is_whole else recent
        )
        return replace(status, time=int(recent.times.max(initial=status.time)), readings=readings.fresh())

    def health(self) -> Health | None:
        return self.latest(Health, DAEMON)

    def state(self, kind: type[Value], chamber: str, name: str) -> Value | None:
        query = "SELECT body FROM state WHERE chamber = ? AND name = ?"
        bodies = [body for (body,) in self.db.execute(query, (chamber, name))]
        return next(self.decoded(lambda body: load(kind, body), bodies, f"state {name} of {chamber}"), None)

    def state_tree(self, chamber: str, name: str) -> dict[str, Any]:
        """Return a saved data class as plain JSON values, for a reader that can use a part of it."""
        return self.state(dict[str, Any], chamber, name) or {}

    def chambers_with_state(self, name: str) -> list[str]:
        return [
            chamber for (chamber,) in self.db.execute("SELECT chamber FROM state WHERE name = ?", (name,))
        ]

    def save_state(self, chamber: str, name: str, value: object) -> None:
        with self.writing() as chain:
            chain.put(Stream("state", chamber, name), dump(value))

    def drop_state(self, chamber: str, name: str) -> None:
        with self.writing() as chain:
            chain.remove(Stream("state", chamber, name))

    def request(self, chamber: str, request: Request) -> None:
        with self.writing() as chain:
            chain.append(Stream("requests", chamber), dump(request))

    def requests(self, after: int) -> list[tuple[int, str, Request]]:
        """Return the id, chamber and content of each request with an id above `after`."""
        rows = self.db.execute("SELECT id, chamber, body FROM requests WHERE id > ? ORDER BY id", (after,))
        return list(self.decoded(lambda row: (row[0], row[1], load(Request, row[2])), rows, "requests"))

    def pending_requests(self, chamber: str) -> list[Request]:
        """Return the chamber's requests that the daemon has not yet carried out."""
        last = self.state(int, DAEMON, "last_request") or 0
        return [request for _, name, request in self.requests(last) if name == chamber]

    def decoded(self, decode: Callable[..., Value], sources: Iterable[object], what: str) -> Iterator[Value]:
        """Pass over each source that has been damaged or altered beyond reading."""
        for source in sources:
            try:
                yield decode(source)
            except UNREADABLE:
                if what not in self.unreadable:
                    log.warning("%s: unreadable %s left out. Run `chamber verify`.", self.path, what)
                self.unreadable.add(what)

    def _trail_is_altered(self) -> bool:
        streams = [Stream("trail", name) for (name,) in self.db.execute("SELECT DISTINCT chamber FROM trail")]
        return not all(is_sound("trail", row) for stream in streams for row in loose_rows(self.db, stream))

    def _chosen(self, time: str, stray: bool) -> str:
        return self.left_out.is_stray(time) if stray else self.left_out.is_shown(time)

    def _blocks(self, stream: Stream, span: tuple[int, int], stray: bool) -> Iterator[Block]:
        chosen = f"{blocks.overlapping(*span)} AND {self._chosen('first_time', stray)} AND length(body)"
        return blocks.select(self.db, f"{OF_STREAM} AND {chosen}", stream)

    def _packed_numbers(self, stream: Stream, span: tuple[int, int], stray: bool) -> list[Numbers]:
        what = f"{stream.source} of {stream.chamber}"
        parts = self.decoded(Block.numbers, self._blocks(stream, span, stray), what)
        return [part.within(*span) for part in parts]

    def _edge(self, stream: Stream, order: str) -> int | None:
        """Return the time of the first or the last minute or record."""
        column, pick = ("first_time", min) if order == "ASC" else ("last_time", max)
        left_out = self.left_out
        # Blocks that overlap lie within a day, so the one that begins first is among that day's.
        packed = f"""SELECT {column}, last_time FROM blocks
            WHERE {OF_STREAM} AND {left_out.is_shown("first_time")} ORDER BY last_time {order}"""
        days = groupby(self.db.execute(packed, stream), lambda row: _day(row[1]))
        times = [time for time, _ in next(days, (0, ()))[1]]
        where, keys = selection(stream)
        shown = (
            left_out.is_shown("time") if stream.source == "minutes" else f"NOT {left_out.is_stray('time')}"
        )
        loose = self.db.execute(f"SELECT time {where} AND {shown} ORDER BY time {order} LIMIT 1", keys)
        times += [time for (time,) in loose]
        return pick((time for time in times if isinstance(time, int)), default=None)


def _day(time: object) -> int | None:
    return time // blocks.DAY_S if isinstance(time, int) else None


def _size(numbers: object) -> int:
    return len(numbers) if isinstance(numbers, bytes) else 0


def _span(after: int | None, until: int | None) -> tuple[int, int]:
    return -FOREVER if after is None else int(after), FOREVER if until is None else int(until)


def _union(layouts: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for channels in layouts for name in channels))


def _joined(parts: list[Numbers], statistics: int) -> tuple[Integers, tuple[str, ...], Floats, Flags]:
    """Return the times, the channels, the numbers by statistic, row and channel, and the imported rows.

    Rows stored under different sets of channels come back under all of them. Of two rows for one time, a
    measured one stands before an imported one, and otherwise the first that was stored.
    """
    parts = sorted((part for part in parts if len(part.times)), key=lambda part: part.times[0])
    channels = _union(dict.fromkeys(part.channels for part in parts))
    times = np.concatenate([np.empty(0, np.int64), *(part.times for part in parts)])
    imported = np.repeat([part.origin != 0 for part in parts], [len(part.times) for part in parts]).astype(
        bool
    )
    numbers, start = np.empty((statistics, len(channels), len(times))), 0
    for part in parts:
        place = numbers[:, :, start : start + len(part.times)]
        values, start = part.values.reshape(statistics, len(part.channels), -1), start + len(part.times)
        if part.channels == channels:
            place[:] = values
        else:
            place[:] = np.nan
            place[:, [channels.index(name) for name in part.channels]] = values
    if (times[1:] <= times[:-1]).any():
        order = np.lexsort((np.concatenate([part.ids for part in parts]), imported, times))
        order = order[np.unique(times[order], return_index=True)[1]]
        times, imported, numbers = times[order], imported[order], numbers[:, :, order]
    return times, channels, numbers.swapaxes(1, 2), imported


def step_for(span_s: int, most_rows: int) -> int:
    return 60 * next((each for each in _STEP_MINUTES if span_s <= 60 * each * most_rows), _STEP_MINUTES[-1])


def thinned_minutes(
    store: Store, chamber: str, after: int, until: int, step_s: int, cuts: Sequence[int] = ()
) -> Minutes:
    """Return one row for each step that has minutes, under its last time. No row spans any of `cuts`."""
    edges = [after, *range(after - after % DAY_S + _PIECE_S, until, _PIECE_S), until]
    sorted_cuts = np.sort(np.array(cuts, np.int64))
    pieces = [_thinned(store.minutes(chamber, *span), step_s, sorted_cuts) for span in pairwise(edges)]
    channels = tuple(dict.fromkeys(name for piece in pieces for name in piece.channels))
    pieces = [piece.select(channels) for piece in pieces]
    times, mean, low, high, count, imported = (
        np.concatenate([getattr(piece, name) for piece in pieces])
        for name in ("times", "mean", "low", "high", "count", "imported")
    )
    return Minutes(times, channels, mean, low, high, count, imported)


def last_of_each_step(
    store: Store, kind: type[Value], chamber: str, after: int, until: int, step_s: int
) -> list[tuple[Value, int]]:
    """Return each step's last record and its number of records. The kind must be one that is never packed."""
    query = f"""SELECT body, count FROM records JOIN (
        SELECT max(id) AS id, count(*) AS count FROM records WHERE kind = ? AND {IN_SPAN} GROUP BY time / ?
    ) USING (id) ORDER BY time"""
    rows = store.db.execute(query, (KIND_NAMES[kind], chamber, after, until, step_s))
    return list(store.decoded(lambda row: (load(kind, row[0]), row[1]), rows, f"records of {chamber}"))


def _thinned(minutes: Minutes, step_s: int, cuts: Integers) -> Minutes:
    times = minutes.times
    if step_s == 60 or not len(times):
        return minutes
    groups = (times - 1) // step_s + cuts.searchsorted(times)
    firsts = np.flatnonzero(np.diff(groups, prepend=groups[0] - 1))
    count = np.add.reduceat(minutes.count, firsts)
    total = np.add.reduceat(np.where(minutes.count > 0, minutes.mean, 0) * minutes.count, firsts)
    return Minutes(
        times[np.append(firsts[1:], len(times)) - 1],
        minutes.channels,
        total / np.where(count > 0, count, np.nan),
        np.fmin.reduceat(minutes.low, firsts),
        np.fmax.reduceat(minutes.high, firsts),
        count,
        np.logical_or.reduceat(minutes.imported, firsts),
    )
