"""Copies the store to InfluxDB, from cursors that move only when the server has answered."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from chamber.board import Board
from chamber.channels import DOOR
from chamber.config.outputs import InfluxConfig
from chamber.config.root import Config
from chamber.outputs import influx_points
from chamber.outputs.influx_writer import InfluxWriter, OutageError
from chamber.outputs.worker import Worker
from chamber.records import Health, Minute, Record, Second, Trouble
from chamber.storage import feed
from chamber.storage.runs import declared_events, list_runs, planned_events
from chamber.storage.store import DAEMON, FOREVER, Store
from chamber.terms import LimitsSpan, limits_over_time
from chamber.wording import Wording

log = logging.getLogger(__name__)

_INTERVAL_S = 2.0
_MAX_LINES, _MIN_LINES = 5000, 100
# While this thread computes, the poll loop waits up to 5 ms for the interpreter at each of its socket calls.
# A backlog is therefore encoded in slices of about a millisecond, with rests between them.
_SLICE_ROWS = {"seconds": 100, "minutes": 10, "records": 20}
_REJECTION_SHOWN_S = 900


class RowRange(NamedTuple):
    """A range holds the rows of a table with ids in (after, until]."""

    table: str
    after: int
    until: int


class ForwardingState:
    """Keeps in the store how much of the record the server has."""

    def __init__(self, store: Store, config: InfluxConfig) -> None:
        self.cursors = dict.fromkeys(feed.TABLES, 0)
        self.to_retry: list[RowRange] = []  # rejected before this start
        self._rejected: list[RowRange] = []  # rejected since this start
        self.standing: list[str] = []  # the series of alarms and doubts that it holds as open
        self._store = store
        self._destination = f"{config.url} {config.org} {config.bucket}"
        # Another server or bucket has none of the record yet.
        if store.state(str, DAEMON, "influxdb.destination") == self._destination:
            self.cursors = {table: feed.cursor(store, f"influxdb.{table}") for table in feed.TABLES}
            self.to_retry = store.state(list[RowRange], DAEMON, "influxdb.rejected") or []
            self.standing = store.state(list[str], DAEMON, "influxdb.standing") or []
        self.save()

    def reject(self, rows: RowRange) -> None:
        for index, earlier in enumerate(self._rejected):
            if (earlier.table, earlier.until) == (rows.table, rows.after):
                self._rejected[index] = earlier._replace(until=rows.until)
                return
        self._rejected.append(rows)

    def save(self) -> None:
        """Save the state. If that fails, the only harm is that a restart sends some rows twice."""
        with suppress(sqlite3.OperationalError), self._store.writing():
            for table, cursor in self.cursors.items():
                feed.move_cursor(self._store, f"influxdb.{table}", cursor)
            self._store.save_state(DAEMON, "influxdb.rejected", self.to_retry + self._rejected)
            self._store.save_state(DAEMON, "influxdb.standing", self.standing)
            self._store.save_state(DAEMON, "influxdb.destination", self._destination)


class InfluxForwarder(Worker):
    """Sends the record in batches. A rejected batch raises an alarm, and is sent again at each start."""

    def __init__(self, config: Config, board: Board) -> None:
        assert config.influxdb is not None
        # The devices connect first, undisturbed by a backlog.
        super().__init__("InfluxDB", board.now, config.speed, first_wait_s=_INTERVAL_S)
        self._config, self._board, self._say = config, board, Wording.of(config)
        self._writer = InfluxWriter(config.influxdb)
        self._store = Store.create(config.data_dir)
        self._state = ForwardingState(self._store, config.influxdb)
        self._oldest_unsent: int | None = None
        self._batch_lines = _MAX_LINES
        self._rejection_text = ""
        self._rejected_at: int | None = None
        self._limits: dict[str, list[LimitsSpan]] = {}  # by chamber
        self._sent_trail_version: object = None
        self._sent_entries: set[str] = set()
        self._sent_status: object = None
        self._sent_roster: int | None = None

    def backlog_s(self, now: int) -> int:
        """Return the age of the oldest second that the server has yet to take."""
        # A thread that has crashed or hangs may not have got as far as finding that second.
        oldest = self._oldest_unsent or self.failing_since
        return 0 if oldest is None else max(0, now - oldest)

    def rejection(self) -> Trouble | None:
        if not self.is_recent(self._rejected_at, _REJECTION_SHOWN_S):
            return None
        return Trouble("output_failed", "rejected", self.name, self._rejection_text)

    def step(self) -> float:
        try:
            has_more = self._forward()
        except OutageError as outage:
            # A slow server may manage a smaller batch in time.
            self._batch_lines = max(self._batch_lines // 4, _MIN_LINES)
            return self.failed(str(outage))
        finally:
            self._state.save()
        self._batch_lines = min(self._batch_lines * 5 // 4, _MAX_LINES)
        self.succeeded()
        return 0.0 if has_more else self.real_seconds(_INTERVAL_S)

    def close(self) -> None:
        self._writer.close()
        self._store.close()

    def _forward(self) -> bool:
        """Send a batch of each table, and return whether more is waiting."""
        has_more, trail = False, self._store.trail_version()
        if trail != self._sent_trail_version:
            self._limits = {}
        if not (self.error and self._oldest_unsent):  # while any table is stuck, the backlog grows
            unsent = feed.read_after(self._store, "seconds", self._state.cursors["seconds"], 1)
            self._oldest_unsent = next((each.time for _, _, each in unsent if isinstance(each, Second)), None)
        for table, cursor in self._state.cursors.items():
            batch, lines = self._first_batch(RowRange(table, cursor, FOREVER))
            if not self._send(lines):
                self._state.reject(batch)
            self._state.cursors[table] = batch.until
            has_more |= len(lines) >= self._batch_lines
        if not has_more:
            self._oldest_unsent = None
        if trail != self._sent_trail_version:
            # Entries are few and can be edited, so each start sends them all, and later those that differ.
            entries = set(self._entry_lines())
            self._send(sorted(entries - self._sent_entries))
            self._sent_trail_version, self._sent_entries = trail, entries
        self._send_status()
        if self._state.to_retry:
            self._retry_rejected()
        return has_more or bool(self._state.to_retry)

    def _send(self, lines: list[str]) -> bool:
        """Send the lines, and return whether the server accepted them all."""
        if rejection := self._writer.write(lines):
            if not self.rejection():
                log.warning("%s: rows were rejected: %s", self.name, rejection)
            self._rejection_text, self._rejected_at = rejection, self.now()
        return not rejection

    def _retry_rejected(self) -> None:
        """Offer a batch that was rejected before this start. A second rejection raises no new alarm."""
        rows, *others = self._state.to_retry
        batch, lines = self._first_batch(rows)
        if self._writer.write(lines):
            self._state.reject(batch)
        is_done = batch.until in (rows.after, rows.until)
        self._state.to_retry = others if is_done else [rows._replace(after=batch.until), *others]

    def _send_status(self) -> None:
        """Send the open alarms each minute and at each change, so that no dashboard must search far back."""
        if not (statuses := self._board.statuses):
            return
        now, standing = max(each.time for each in statuses.values()), influx_points.open_points(statuses)
        version = now // 60, {key: fields.get("state") for key, fields in standing.items()}
        if version != self._sent_status:
            points = {key: {"open": 0} for key in self._state.standing} | standing
            lines = [influx_points.line(key, fields, now) for key, fields in points.items()]
            for chamber, status in statuses.items():
                lines.append(influx_points.status_line(chamber, status, now, self._board.is_simulated))
            if (midnight := now - now % 86_400) != self._sent_roster:
                lines += [influx_points.roster_line(chamber, midnight) for chamber in statuses]
            self._send(lines)
            self._sent_status, self._sent_roster, self._state.standing = version, midnight, list(standing)

    def _first_batch(self, rows: RowRange) -> tuple[RowRange, list[str]]:
        """Return as many of these rows as make one batch, and their lines."""
        lines: list[str] = []
        last, size = rows.after, _SLICE_ROWS[rows.table]
        while len(lines) < self._batch_lines:
            began = time.thread_time()
            read = feed.read_after(self._store, rows.table, last, size)
            found = [(row_id, chamber, record) for row_id, chamber, record in read if row_id <= rows.until]
            for last, chamber, record in found:
                lines += filter(None, self._record_lines(last, chamber, record))
            if len(found) < size:
                break
            time.sleep(time.thread_time() - began)
        return rows._replace(until=last), lines

    def _record_lines(self, row_id: int, chamber: str, record: Record | Health) -> Iterator[str]:
        if isinstance(record, Second):
            yield influx_points.second_line(chamber, record)
        elif isinstance(record, Minute):
            if chamber not in self._limits:
                self._limits[chamber] = limits_over_time(self._store, self._config, chamber, 0, FOREVER)
            in_force = (each.limits for each in reversed(self._limits[chamber]) if each.after < record.time)
            yield from influx_points.minute_lines(chamber, record, next(in_force, {}))
            if DOOR in record.channels and record.value(DOOR):
                for event in planned_events(self._store, chamber, record.time - 60, record.time):
                    if event.id is None and event.covers(record.time):  # the door's contact declared it
                        yield influx_points.planned_line(self._say, chamber, event)
        else:
            yield influx_points.record_line(row_id, chamber, record)

    def _entry_lines(self) -> Iterator[str]:
        """Yield what people have entered: runs, notes and planned events."""
        for run in list_runs(self._store):
            yield from influx_points.run_lines(run)
        for chamber in self._config.chambers:
            for event in declared_events(self._store, chamber.name, 0, FOREVER):
                yield influx_points.planned_line(self._say, chamber.name, event)
