"""Copies the store to InfluxDB, from cursors that move only when the server has answered."""

import logging
import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from chamber.config.root import Config
from chamber.config.target import Target
from chamber.outputs import influx_points
from chamber.outputs.influx_writer import InfluxWriter, OutageError
from chamber.outputs.worker import Worker
from chamber.records import Event, Health, Minute, Record, Second
from chamber.storage import feed
from chamber.storage.recorder import Recorder
from chamber.storage.runs import TestRun, list_runs
from chamber.storage.store import DAEMON, FOREVER, Store

log = logging.getLogger(__name__)

_INTERVAL_S = 2.0
_BATCH_LINES = 5000
# About a millisecond of work. While this thread computes, the poll loop waits up to 5 ms for the
# interpreter at each of its hundreds of socket calls, so a backlog is encoded in slices with rests between.
_SLICE_ROWS = {"seconds": 100, "minutes": 10, "records": 20}
_REJECTIONS_TOLD_EVERY_S = 3600.0


class Stretch(NamedTuple):
    """The rows of a table with ids in (after, until]."""

    table: str
    after: int
    until: int


class Batch(NamedTuple):
    rows: Stretch
    lines: list[str]
    first_second: int | None


class InfluxForwarder(Worker):
    """A rejected row blocks nothing: its batch is set aside, and offered again at each start."""

    def __init__(self, config: Config) -> None:
        super().__init__("InfluxDB")
        assert config.influxdb is not None
        self._writer = InfluxWriter(config.influxdb)
        self._interval = max(_INTERVAL_S / config.speed, 0.2)
        self._targets = {chamber.name: chamber.target for chamber in config.chambers}
        self._store = Store.create(config.data_dir)
        self._oldest_unsent: int | None = None
        self._next_telling = 0.0
        self._runs: dict[str, list[TestRun]] = {}
        self._runs_forwarded: tuple[int, ...] = (0, 0, 0)
        self._destination = f"{config.influxdb.url} {config.influxdb.org} {config.influxdb.bucket}"
        self._cursors = dict.fromkeys(feed.TABLES, 0)
        self._to_retry: list[Stretch] = []
        self._set_aside: list[Stretch] = []
        # Another server or bucket has none of the record yet.
        if self._store.state(str, DAEMON, "influxdb.destination") == self._destination:
            self._cursors = {table: feed.cursor(self._store, f"influxdb.{table}") for table in feed.TABLES}
            self._to_retry = self._store.state(list[Stretch], DAEMON, "influxdb.rejected") or []
        self._saved: dict[str, object] = {}
        self._save()

    def backlog_s(self, now: int) -> int:
        """The age of the oldest second that the server has yet to take."""
        oldest = self._oldest_unsent
        return 0 if oldest is None else max(0, now - oldest)

    def step(self) -> float:
        try:
            has_more = self._forward()
        except OutageError as outage:
            if not self.error:
                self._record(f"Forwarding has stopped, and the data is kept: {outage}")
            return self.failed(str(outage))
        finally:
            self._save()
        self.succeeded()
        return 0.0 if has_more else self._interval

    def close(self) -> None:
        self._writer.close()
        self._store.db.close()

    def _forward(self) -> bool:
        """Send a batch of each table. True if more is waiting."""
        has_more = False
        run_lines, runs_mark = self._changed_runs()
        for table, cursor in self._cursors.items():
            batch = self._encode(Stretch(table, cursor, FOREVER))
            is_full = len(batch.lines) >= _BATCH_LINES
            if table == "seconds":
                self._oldest_unsent = batch.first_second
            self._send(batch)
            self._cursors[table] = batch.rows.until
            has_more |= is_full
        if not has_more:
            self._oldest_unsent = None
        if objection := self._writer.write(run_lines):
            self._tell_of_rejection(objection)
        self._runs_forwarded = runs_mark
        if self._to_retry:
            self._retry_rejected()
        return has_more or bool(self._to_retry)

    def _retry_rejected(self) -> None:
        stretch = self._to_retry[0]
        batch = self._encode(stretch)
        self._send(batch)
        is_done = batch.rows.until in (stretch.after, stretch.until)
        self._to_retry[:1] = [] if is_done else [stretch._replace(after=batch.rows.until)]

    def _send(self, batch: Batch) -> None:
        if not (objection := self._writer.write(batch.lines)):
            return
        rows = batch.rows
        for earlier in self._set_aside:
            if (earlier.table, earlier.until) == (rows.table, rows.after):
                self._set_aside.remove(earlier)
                rows = rows._replace(after=earlier.after)
                break
        self._set_aside.append(rows)
        self._tell_of_rejection(objection)

    def _encode(self, rows: Stretch) -> Batch:
        """The first batch of these rows."""
        lines: list[str] = []
        last, first_second, size = rows.after, None, _SLICE_ROWS[rows.table]
        while len(lines) < _BATCH_LINES:
            began = time.thread_time()
            found = [
                row for row in feed.read_after(self._store, rows.table, last, size) if row[0] <= rows.until
            ]
            for last, chamber, record in found:
                lines += filter(None, self._lines(last, chamber, record))
                if first_second is None and isinstance(record, Second):
                    first_second = record.time
            if len(found) < size:
                break
            time.sleep(time.thread_time() - began)
        return Batch(rows._replace(until=last), lines, first_second)

    def _lines(self, row_id: int, chamber: str, record: Record | Health) -> Iterable[str]:
        if isinstance(record, Second):
            return (influx_points.second_line(chamber, record),)
        if isinstance(record, Minute):
            return influx_points.minute_lines(chamber, record, self._target(chamber, record.time))
        return (influx_points.record_line(row_id, chamber, record),)

    def _target(self, chamber: str, moment: int) -> Target | None:
        for run in self._runs.get(chamber, ()):
            if run.started < moment <= (run.stopped or FOREVER):
                return run.target
        return self._targets.get(chamber)

    def _changed_runs(self) -> tuple[list[str], tuple[int, ...]]:
        """Runs are few and change after they are made, so all are sent again whenever one changes."""
        query = "SELECT count(*), count(stopped), (SELECT count(*) FROM notes) FROM runs"
        mark = self._store.db.execute(query).fetchone()
        if mark == self._runs_forwarded:
            return [], mark
        runs = list_runs(self._store)
        self._runs = {}
        for run in runs:
            self._runs.setdefault(run.chamber, []).append(run)
        return [line for run in runs for line in influx_points.run_lines(run)], mark

    def _tell_of_rejection(self, objection: str) -> None:
        if time.monotonic() >= self._next_telling:
            self._next_telling = time.monotonic() + _REJECTIONS_TOLD_EVERY_S
            message = f"Rows were rejected, and will be offered again at the next start: {objection}"
            log.warning("%s: %s", self.name, message)
            self._record(message)

    def _record(self, message: str) -> None:
        recorder = Recorder(self._store)
        recorder.add(DAEMON, [Event(self._store.last_second() or int(time.time()), "influxdb", message)])
        recorder.flush()

    def _save(self) -> None:
        # In this order, a crash between any two can only make rows go twice. So can a full disk.
        with suppress(sqlite3.OperationalError):
            self._save_changed("rejected", self._to_retry + self._set_aside)
            for table, cursor in self._cursors.items():
                if self._saved.get(table) != cursor:
                    feed.move_cursor(self._store, f"influxdb.{table}", cursor)
                    self._saved[table] = cursor
            self._save_changed("destination", self._destination)

    def _save_changed(self, name: str, value: object) -> None:
        if self._saved.get(name) != value:
            self._store.save_state(DAEMON, f"influxdb.{name}", value)
            self._saved[name] = value
