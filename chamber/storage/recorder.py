"""Writes records in batches, and holds them in memory while the store cannot be written."""

import sqlite3
import struct
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain as concatenated
from typing import Any, NamedTuple

import numpy as np

from chamber.records import Health, Minute, Record, Second
from chamber.storage.blocks import DOUBLE, TICK_CHAMBERS, TICK_SECONDS, cached_json, parse_layout
from chamber.storage.chain import Chain, Stream
from chamber.storage.database import is_damage, is_store_trouble
from chamber.storage.schema import KIND_NAMES, time_of
from chamber.storage.store import Store
from chamber.storage.trail import add_entry
from forecasting.errors import InputError
from forecasting.saving import dump

# Rows held per table during an outage: about 14 hours of seconds, or 35 days of one chamber's minutes.
MOST_HELD = 50_000


class AuditEntry(NamedTuple):
    """An audit entry waits here to be added to the audit trail."""

    time: int
    action: str
    by: str
    data: dict[str, Any]


class SavedState(NamedTuple):
    """A saved state is a piece of working state, as JSON. It replaces the last one of the same name."""

    name: str
    body: str


class TickRow(NamedTuple):
    time: int  # of its last second
    seconds: int
    layout: str
    numbers: bytes  # by second, then by chamber, then by channel


Recordable = Record | Health | AuditEntry | SavedState


class Recorder:
    """A recorder commits each call's records together. One thread may add while another calls `flush`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._added: deque[Mapping[str, Sequence[Recordable]]] = deque()
        self._clear()
        self.error = ""
        self.met_damage = False
        self.unstored = 0  # rows that wait in memory
        self.lost = 0  # rows that were dropped from it, since the daemon started

    def add(self, chamber: str, records: Sequence[Recordable], **states: object) -> None:
        self.add_all(
            {chamber: [*records, *(SavedState(name, dump(value)) for name, value in states.items())]}
        )

    def add_all(self, records: Mapping[str, Sequence[Recordable]]) -> None:
        """Add the records of several chambers."""
        self._added.append(records)

    def flush(self) -> bool:
        """Commit everything added so far, and say whether that worked."""
        self._encode([self._added.popleft() for _ in range(len(self._added))])
        try:
            if self._ticks or any(self._rows.values()) or self._entries or self._states or self.error:
                with self._store.writing() as chain:
                    self._commit(chain)
        except sqlite3.DatabaseError as error:
            if not is_store_trouble(error):
                raise
            self.error, self.met_damage = str(error), is_damage(error)
            self._drop_oldest()
        else:
            self.error, self.met_damage = "", False
            self._clear()
        seconds = sum(row.seconds * len(parse_layout(row.layout)) for row in self._ticks)
        self.unstored = seconds + sum(map(len, self._rows.values())) + len(self._entries)
        return not self.error

    def _clear(self) -> None:
        self._ticks: deque[TickRow] = deque()
        self._rows: dict[str, list[tuple[Stream, tuple[Any, ...]]]] = {"minutes": [], "records": []}
        self._entries: list[tuple[str, AuditEntry]] = []
        self._states: dict[Stream, str] = {}

    def _encode(self, added: list[Mapping[str, Sequence[Recordable]]]) -> None:
        seconds = defaultdict(list)
        for chamber, records in concatenated.from_iterable(each.items() for each in added):
            for record in records:
                if isinstance(record, Second):
                    seconds[chamber].append(record)
                elif isinstance(record, Minute):
                    numbers = np.concatenate(
                        (record.mean, record.low, record.high, record.count), dtype=DOUBLE
                    )
                    row = int(record.time), 0, cached_json(record.channels), numbers.tobytes()
                    self._rows["minutes"].append((Stream("minutes", chamber), row))
                elif isinstance(record, AuditEntry):
                    self._entries.append((chamber, record))
                elif isinstance(record, SavedState):
                    self._states[Stream("state", chamber, record.name)] = record.body
                else:
                    stream = Stream("records", chamber, KIND_NAMES[type(record)])
                    self._rows["records"].append((stream, (int(time_of(record)), dump(record))))
        self._ticks += _tick_rows(seconds)

    def _commit(self, chain: Chain) -> None:
        streams = {}
        for layout in dict.fromkeys(row.layout for row in self._ticks):
            known = chain.db.execute("SELECT id FROM rosters WHERE members = ?", (layout,)).fetchone()
            layout_id = known[0] if known else chain.append(Stream("rosters"), layout)
            streams[layout] = Stream("ticks", part=str(layout_id))
        for time, seconds, layout, numbers in self._ticks:
            chain.last_tick += seconds * len(parse_layout(layout))
            chain.insert(streams[layout], (chain.last_tick, time, numbers))
        for stream, row in concatenated(*self._rows.values()):
            chain.append(stream, *row)
        for chamber, entry in self._entries:
            add_entry(self._store, chamber, entry.action, entry.by, entry.data, time=entry.time)
        for stream, body in self._states.items():
            chain.put(stream, body)

    def _drop_oldest(self) -> None:
        held = sum(row.seconds for row in self._ticks)
        while held > MOST_HELD:
            row = self._ticks.popleft()
            held -= row.seconds
            self.lost += row.seconds * len(parse_layout(row.layout))
        for rows in self._rows.values():
            self.lost += len(rows[:-MOST_HELD])
            del rows[:-MOST_HELD]


def _tick_rows(seconds: Mapping[str, Sequence[Second]]) -> Iterator[TickRow]:
    """Make rows from each chamber's seconds. Chambers that have the same run of seconds share a row."""
    runs = defaultdict(list)
    for chamber, own in seconds.items():
        for place, run in enumerate(_consecutive_runs(own)):
            runs[run[-1].time, place, len(run)].append((chamber, run))
    for (time, _, count), alike in sorted(runs.items()):
        for first in range(0, len(alike), TICK_CHAMBERS):
            members, values = alike[first : first + TICK_CHAMBERS], list[float]()
            for second in concatenated.from_iterable(zip(*[run for _, run in members], strict=True)):
                values += second.values
            layout = cached_json(tuple([(chamber, run[0].channels) for chamber, run in members]))
            yield TickRow(time, count, layout, struct.pack(f"<{len(values)}d", *values))


def _consecutive_runs(seconds: Sequence[Second]) -> list[list[Second]]:
    """Cut one chamber's seconds at each gap, at each change of channels, and where a row is full."""
    runs: list[list[Second]] = []
    for last, second in zip([None, *seconds], seconds, strict=False):
        is_next = last and second.time == last.time + 1 and second.channels == last.channels
        if is_next and len(runs[-1]) < TICK_SECONDS:
            runs[-1].append(second)
        else:
            runs.append([second])
    return runs


def record_now(store: Store, chamber: str, records: Sequence[Recordable]) -> None:
    """Store the records at once, or raise. A command can tell its user, and need not wait for the disk."""
    recorder = Recorder(store)
    recorder.add(chamber, records)
    if not recorder.flush():
        remedy = "Run `chamber recover`" if recorder.met_damage else "Check its free space and permissions"
        raise InputError(f"{store.data_dir}: {recorder.error}. {remedy}.")
