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

from chamber.minutes import thinned
from chamber.readings import MEMORY_S, Readings
from chamber.records import Health, Request, Status
from chamber.series import Floats, Integers, Minutes, Series
from chamber.storage import blocks
from chamber.storage.blocks import DAY_S, FOREVER, LOOSE, STATISTICS, ReadingRows, overlapping, select_all
from chamber.storage.chain import DAEMON, UNREADABLE, Stream, is_sound, loose_rows
from chamber.storage.database import FILE_NAME, Database
from chamber.storage.schema import KIND_NAMES, ROUTINE
from forecasting.arrays import Flags
from forecasting.errors import InputError
from forecasting.saving import dump, load

__all__ = ["DAEMON", "FILE_NAME", "FOREVER", "Store"]

log = logging.getLogger(__name__)

Value = TypeVar("Value")

# Each divides a day, so that no thinned row straddles two of the pieces in which a span is read.
_STEP_MINUTES = (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440)
_PIECE_S = 14 * DAY_S  # a year at once would take hundreds of megabytes


class Exclusions(NamedTuple):
    """Withdrawn imports and the rows of a wrong clock are kept, but readers pass over them.

    Each `is_` field is an SQL condition on blocks, or on loose rows under the same column names.
    """

    imports: tuple[int, ...]
    has_strays: bool
    is_withdrawn: str
    is_stray: str

    @classmethod
    def read(cls, store: Database) -> "Exclusions":
        imports, strays = [], []
        query = """SELECT id, action, data FROM trail
            WHERE action = 'import-withdrawn' OR (action = 'clock' AND chamber = '')"""
        for row_id, action, text in store.db.execute(query):
            with suppress(KeyError, TypeError, ValueError):  # most of the clock's entries leave nothing out
                if action == "clock":
                    strays.append(f"id <= {row_id} AND first_time > {int(json.loads(text)['stray_after'])}")
                else:
                    imports.append(int(json.loads(text)["import"]))
        is_withdrawn = f"origin IN ({', '.join(map(str, imports))})"
        return cls(tuple(imports), bool(strays), is_withdrawn, f"({' OR '.join(strays) or 0})")

    @property
    def is_shown(self) -> str:
        return f"NOT {self.is_stray} AND NOT {self.is_withdrawn}"


class Store(Database):
    """A store reads the record. It skips an unreadable row with a warning, so that row shows as a gap."""

    def __init__(self, data_dir: Path, *, is_recording: bool = False) -> None:
        self.unreadable: set[str] = set()  # what has been passed over
        self._cache: dict[object, tuple[object, Any]] = {}
        super().__init__(data_dir, is_recording=is_recording)

    @classmethod
    def create(cls, data_dir: Path) -> Self:
        """Open the store to record in it, making it first if there is none."""
        return cls(data_dir, is_recording=True)

    @classmethod
    def open(cls, data_dir: Path) -> Self:
        """Open the store that is there, and create nothing."""
        return cls(data_dir)

    def error_for_user(self, error: BaseException | None) -> InputError | None:
        """Blame an altered audit trail for a reader's error, if the trail is in fact altered."""
        if isinstance(error, UNREADABLE) and not isinstance(error, InputError):
            names = self.db.execute("SELECT DISTINCT chamber FROM trail").fetchall()
            rows = (row for (name,) in names for row in loose_rows(self.db, Stream("trail", name)))
            if not all(is_sound("trail", row) for row in rows):
                return InputError(f"{self.path}: the audit trail was altered. Run `chamber verify`.")
        return super().error_for_user(error)

    @property
    def is_simulated(self) -> bool:
        """Say whether lockstep or an accelerated daemon has recorded in this store."""
        return self.db.execute("SELECT 1 FROM trail WHERE action = 'simulation'").fetchone() is not None

    def trail_version(self) -> object:
        """Return a value that changes whenever the trail does, and so ends any cache of it."""
        return self.db.execute("SELECT digest FROM trail ORDER BY id DESC LIMIT 1").fetchone()

    def cached(self, read: Callable[..., Value], *arguments: object) -> Value:
        """Return `read(store, *arguments)`, which reads the trail. It is kept until the trail grows."""
        inputs = self.trail_version(), arguments
        if read not in self._cache or self._cache[read][0] != inputs:
            self._cache[read] = inputs, read(self, *arguments)
        value: Value = self._cache[read][1]
        return value

    @property
    def exclusions(self) -> Exclusions:
        return self.cached(Exclusions.read)

    def seconds(
        self, chamber: str, after: int | None = None, until: int | None = None, *, stray: bool = False
    ) -> Series:
        """Return the seconds of the span. With `stray`, return only those that a wrong clock stamped."""
        times, channels, (values,), _ = self._joined("seconds", chamber, _span(after, until), stray)
        return Series(times, channels, values)

    def minutes(self, chamber: str, after: int | None = None, until: int | None = None) -> Minutes:
        span = _span(after, until)
        times, channels, (mean, low, high, count), imported = self._joined("minutes", chamber, span, False)
        return Minutes(times, channels, mean, low, high, np.fmax(count, 0).astype(np.int64), imported)

    def latest_minutes(self, chamber: str, count: int, until: int | None = None) -> Minutes:
        after, found = FOREVER, 0
        for first, _, rows in self._newest(Stream("minutes", chamber), "first_time, last_time, count", until):
            after, found = min(after, first - 1), found + rows
            if found >= count:
                break
        minutes = self.minutes(chamber, after if found >= count else None, until)
        return minutes.rows(slice(max(len(minutes.times) - count, 0), None))

    def span(self, chamber: str) -> tuple[int, int] | None:
        """Return the times of the first and the last minute."""
        stream = Stream("minutes", chamber)
        with self.reading() as db:
            if not (last := self._newest(stream, "last_time").fetchone()):
                return None
            # Blocks may overlap, but the first to begin ends within a day of the first to end.
            shown = f"{self.exclusions.is_shown} AND typeof(last_time) = 'integer'"
            (first_end,) = select_all(db, stream, "last_time", shown, "last_time LIMIT 1").fetchone()
            starts = select_all(db, stream, "min(first_time)", f"{shown} AND last_time < {first_end + DAY_S}")
            return min([first_end, *(time for (time,) in starts if isinstance(time, int))]), last[0]

    def last_second(self) -> int | None:
        """Return the time of the newest second of any chamber."""
        with self.reading() as db:
            loose = db.execute("SELECT time FROM ticks ORDER BY id DESC LIMIT 1").fetchall()
            query = f"""SELECT last_time FROM blocks WHERE source = 'seconds'
                AND NOT {self.exclusions.is_stray} ORDER BY last_id DESC LIMIT 1"""
            times = [time for (time,) in (*loose, *db.execute(query)) if isinstance(time, int)]
        return max(times, default=None)

    def channels(self, chamber: str, after: int | None = None, until: int | None = None) -> tuple[str, ...]:
        """Return every channel that the chamber had in the span."""
        chosen = f"{overlapping(*_span(after, until))} AND {self.exclusions.is_shown}"
        rows = select_all(self.db, Stream("minutes", chamber), "channels, first_time", chosen, "first_time")
        texts = dict.fromkeys(text for text, _ in rows)
        return _union(self.decode_each(blocks.parse_channels, texts, f"minutes of {chamber}"))

    def records(
        self, kind: type[Value], chamber: str, after: int | None = None, until: int | None = None
    ) -> list[Value]:
        """Return the stored records of one type.

        Forecasts are selected by when they were issued, and scores by their target.
        """
        name, (after, until) = KIND_NAMES[kind], _span(after, until)
        with self.reading():
            shown = self.exclusions.is_shown if name in ROUTINE else "1"
            rows = self.select_records(
                f"chamber = ? AND part = ? AND {overlapping(after, until)} AND {shown}", chamber, name
            )
            chosen = [(time, row_id, body) for _, _, row_id, time, body in rows if after < time <= until]
        return self.parse_records(kind, chamber, [body for _, _, body in sorted(chosen)])

    def last_records(self, kind: type[Value], chamber: str, count: int, of_kind: str = "") -> list[Value]:
        """Return the last records of a kind that is never packed. `of_kind` picks among them."""
        query = f"""SELECT body FROM {LOOSE["records"]} WHERE chamber = ?1 AND kind = ?2
            AND NOT {self.exclusions.is_stray}
            AND (?3 = '' OR json_valid(body) AND json_extract(body, '$.kind') = ?3)
            ORDER BY time DESC, id DESC LIMIT ?4"""
        rows = self.db.execute(query, (chamber, KIND_NAMES[kind], of_kind, min(count, FOREVER)))
        return self.parse_records(kind, chamber, [body for (body,) in rows][::-1])

    def latest(self, kind: type[Value], chamber: str) -> Value | None:
        with self.reading():
            newest = self._newest(Stream("records", chamber, KIND_NAMES[kind]), "last_time").fetchone()
            found = self.records(kind, chamber, newest[0] - 1, newest[0]) if newest else []
        return found[-1] if found else None

    def status(self, chamber: str) -> Status | None:
        status = self.state(Status, chamber, "status")
        if status is None:
            return None
        # The status is saved once a minute; the seconds since then bring it up to date.
        recent = self.seconds(chamber, status.time - MEMORY_S, status.time + 60)
        readings = Readings(dict.fromkeys(recent.channels, (-inf, inf)))
        readings.replay(recent)
        return replace(status, time=int(recent.times.max(initial=status.time)), readings=readings.fresh())

    def health(self) -> Health | None:
        return self.latest(Health, DAEMON)

    def state(self, kind: type[Value], chamber: str, name: str) -> Value | None:
        query = "SELECT body FROM state WHERE chamber = ? AND name = ?"
        bodies = [body for (body,) in self.db.execute(query, (chamber, name))]
        return next(
            self.decode_each(lambda body: load(kind, body), bodies, f"state {name} of {chamber}"), None
        )

    def chambers_with_state(self, name: str) -> list[str]:
        rows = self.db.execute("SELECT chamber FROM state WHERE name = ?", (name,))
        return [chamber for (chamber,) in rows]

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
        return list(self.decode_each(lambda row: (row[0], row[1], load(Request, row[2])), rows, "requests"))

    def pending_requests(self, chamber: str) -> list[Request]:
        """Return the chamber's requests that the daemon has not yet carried out."""
        last = self.state(int, DAEMON, "last_request") or 0
        return [request for _, name, request in self.requests(last) if name == chamber]

    def decode_each(
        self, decode: Callable[..., Value], sources: Iterable[object], what: str
    ) -> Iterator[Value]:
        """Decode each source, and skip any that has been damaged or altered beyond reading."""
        for source in sources:
            try:
                yield decode(source)
            except UNREADABLE:
                if what not in self.unreadable:
                    log.warning("%s: unreadable %s left out. Run `chamber verify`.", self.path, what)
                self.unreadable.add(what)

    def select_readings(
        self, source: str, condition: str, chamber: str = ""
    ) -> Iterator[tuple[str, ReadingRows]]:
        """Yield the seconds or minutes that meet the condition, with their chamber. No chamber means all."""
        own = "chamber = ?1 AND part = ''" if chamber else "?1 = ''"
        what = f"{source} of {chamber or 'a chamber'}"
        packed = blocks.select(
            self.db, f"source = '{source}' AND {own} AND {condition} AND length(body)", [chamber]
        )
        yield from self.decode_each(lambda block: (block.stream.chamber, block.numbers()), packed, what)
        if source == "seconds":
            yield from blocks.loose_seconds(self.db, condition, chamber)
            return
        query = f"""SELECT chamber, origin, channels, length(numbers), id, time, origin, channels, numbers
            FROM {LOOSE[source]} WHERE {own} AND {condition} ORDER BY time"""
        for (name, *_), rows in groupby(self.db.execute(query, [chamber]), itemgetter(0, 1, 2, 3)):
            contents = [content for _, _, _, _, *content in rows]
            yield from ((name, part) for part in self.decode_each(blocks.parse_minutes, [contents], what))

    def select_records(self, condition: str, *values: object) -> Iterator[tuple[str, str, int, int, str]]:
        """Yield the chamber, kind, id, time and body of each record whose block or row is selected."""
        for block in blocks.select(self.db, f"source = 'records' AND {condition}", values):
            _, chamber, kind = block.stream
            for contents in self.decode_each(blocks.Block.contents, [block], f"{kind} records of {chamber}"):
                yield from ((chamber, kind, row_id, time, body) for row_id, time, body in contents)
        query = f"SELECT chamber, kind, id, time, body FROM {LOOSE['records']} WHERE {condition}"
        yield from self.db.execute(query, values)

    def parse_records(self, kind: type[Value], chamber: str, bodies: list[str]) -> list[Value]:
        what = f"{KIND_NAMES[kind]} records of {chamber}"
        return list(self.decode_each(lambda body: load(kind, body), bodies, what))

    def _newest(self, stream: Stream, columns: str, until: int | None = None) -> sqlite3.Cursor:
        """Select from the blocks and loose rows that readers see, with the newest first."""
        condition = f"last_time <= {FOREVER if until is None else int(until)} AND {self.exclusions.is_shown}"
        return select_all(self.db, stream, columns, condition, "last_time DESC")

    def _joined(
        self, source: str, chamber: str, span: tuple[int, int], stray: bool
    ) -> tuple[Integers, tuple[str, ...], Floats, Flags]:
        """Return the times, the channels, the numbers by statistic, row and channel, and the imported rows.

        Rows stored under different sets of channels come back under all of them. Of two rows for one time, a
        measured one stands before an imported one, and otherwise the first that was stored.
        """
        with self.reading():
            chosen = self.exclusions.is_stray if stray else self.exclusions.is_shown
            found = self.select_readings(source, f"{overlapping(*span)} AND {chosen}", chamber)
            parts = [part.rows(slice(*part.times.searchsorted(span, "right"))) for _, part in found]
        parts = sorted((part for part in parts if len(part.times)), key=lambda part: part.times[0])
        channels = _union(dict.fromkeys(part.channels for part in parts))
        sizes = [len(part.times) for part in parts]
        times = np.concatenate([np.empty(0, np.int64), *(part.times for part in parts)])
        imported = np.array([part.origin != 0 for part in parts], bool).repeat(sizes)
        numbers = np.full((STATISTICS[source], len(channels), len(times)), np.nan)
        for part, (start, end) in zip(parts, pairwise(np.cumsum([0, *sizes])), strict=True):
            columns = [channels.index(name) for name in part.channels]
            numbers[:, columns, start:end] = part.values.reshape(len(numbers), len(columns), end - start)
        if (times[1:] <= times[:-1]).any():
            order = np.lexsort((np.concatenate([part.ids for part in parts]), imported, times))
            order = order[np.unique(times[order], return_index=True)[1]]
            times, imported, numbers = times[order], imported[order], numbers[:, :, order]
        return times, channels, numbers.swapaxes(1, 2), imported


def step_for(span_s: int, most_rows: int) -> int:
    """Return the shortest step, in seconds, at which a chart of the span has no more than that many rows."""
    return 60 * next((each for each in _STEP_MINUTES if span_s <= 60 * each * most_rows), _STEP_MINUTES[-1])


def thinned_minutes(
    store: Store, chamber: str, after: int, until: int, step_s: int, cuts: Sequence[int] = ()
) -> Minutes:
    """Return one row for each step that has minutes, under its last time. No row spans any of `cuts`."""
    edges = [after, *range(after - after % DAY_S + _PIECE_S, until, _PIECE_S), until]
    pieces = [thinned(store.minutes(chamber, *span), step_s, cuts) for span in pairwise(edges)]
    channels = _union(piece.channels for piece in pieces)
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
    query = """SELECT body, count FROM records JOIN (
        SELECT max(id) AS id, count(*) AS count FROM records
        WHERE kind = ? AND chamber = ? AND time > ? AND time <= ? GROUP BY time / ?
    ) USING (id) ORDER BY time"""
    rows = store.db.execute(query, (KIND_NAMES[kind], chamber, after, until, step_s))
    return list(store.decode_each(lambda row: (load(kind, row[0]), row[1]), rows, f"records of {chamber}"))


def _span(after: int | None, until: int | None) -> tuple[int, int]:
    return -FOREVER if after is None else int(after), FOREVER if until is None else int(until)


def _union(layouts: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for channels in layouts for name in channels))


def try_store(data_dir: Path, work: Callable[[Store], Value]) -> Value | None:
    """Do the work on the store. Return None if the store cannot be used, for a caller that must go on."""
    try:
        with Store.open(data_dir) as store:
            return work(store)
    except (InputError, sqlite3.DatabaseError):
        return None
