"""Every chamber's engine, joined to the store. The daemon and lockstep each drive one."""

import logging
import shutil
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from chamber.board import Board
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.core.engine import Engine
from chamber.core.outlook import HISTORY_MINUTES
from chamber.records import Alarm, Command, Event, Health, Record, WriteResult
from chamber.runtime.inbox import Inbox, News
from chamber.runtime.outputs import Outputs
from chamber.storage.recorder import Recorder
from chamber.storage.store import DAEMON, Store

log = logging.getLogger(__name__)


class Station:
    """Only `sync` and `finish` touch the disk after start-up, and `sync` alone may run in another thread."""

    def __init__(self, config: Config, chambers: Iterable[ChamberConfig], store: Store, now: int) -> None:
        self.now = now
        self.board = Board(lambda: self.now)
        self.outputs = Outputs(config, self.board)
        self._store = store
        self._recorder = Recorder(store)
        self._inbox = Inbox(store)
        self._health = Health(now, now, 0, self._disk_free_mb(), None, 0, 0)
        self._targets = {chamber.name: chamber.target for chamber in chambers}
        self.engines = {name: self._resume(config.chamber(name)) for name in self._targets}
        self.apply(self._inbox.collect())

    def step(self, chamber: str, raw: Mapping[str, float], link_errors: Mapping[str, str]) -> list[Command]:
        """Feeds one chamber the readings of the second `now`."""
        records = self.engines[chamber].step(self.now, raw, link_errors, self.board.health)
        if len(records) == 1:
            self._recorder.add(chamber, records)
            return []
        return self._record(chamber, records)

    def confirm(self, chamber: str, result: WriteResult) -> None:
        self._record(chamber, [result, *self.engines[chamber].steering.confirm(result)])

    def stop(self, chamber: str) -> list[Command]:
        """What must be written so that the chamber can be left alone."""
        stopped = Event(self.now, "stop", "Recording stopped.")
        return self._record(chamber, [*self.engines[chamber].stop(self.now), stopped])

    def report(self, chamber: str, event: Event) -> None:
        """Safe from any thread."""
        log.info("%s: %s", chamber, event.message)
        self._recorder.add(chamber, [event])

    def post(self, missed_ticks: int = 0) -> None:
        """Brings the board up to date, and once a minute records the daemon's health."""
        self.board.statuses = {name: engine.status(self.now) for name, engine in self.engines.items()}
        previous = self.board.health
        self.board.health = replace(self._health, time=self.now, missed_ticks=missed_ticks)
        if previous is None or previous.time // 60 != self.now // 60:
            self._recorder.add(DAEMON, [self.board.health])

    @property
    def is_storing(self) -> bool:
        return not self._recorder.error

    def sync(self) -> News | None:
        """Commits what has been recorded, and collects what others have left; pass that to `apply`."""
        was_storing = self.is_storing
        if not self._recorder.flush() and was_storing:
            log.error("Cannot write the store (%s). Records wait in memory.", self._recorder.error)
        elif self.is_storing and not was_storing:
            log.info("The store can be written again.")
        self._health = replace(
            self._health,
            disk_free_mb=self._disk_free_mb(),
            influx_backlog_s=self.outputs.influx_backlog_s(self.now),
            unstored_records=self._recorder.unstored,
            lost_records=self._recorder.lost,
            store_error=self._recorder.error,
        )
        try:
            return self._inbox.collect()
        except sqlite3.OperationalError:
            return None

    def finish(self) -> None:
        """The last commit, after which nothing can wait in memory."""
        if not self._recorder.flush():
            lost = self._recorder.unstored + self._recorder.lost
            log.error("%d records could not be stored and are lost: %s.", lost, self._recorder.error)

    def apply(self, news: News | None) -> None:
        if news is None:
            return
        for name, engine in self.engines.items():
            engine.target = news.run_targets.get(name, self._targets[name])
        for name, message in news.damaged_models:
            self.report(name, Event(self.now, "model-damaged", message))
        for name, version, model in news.models:
            if name in self.engines:
                self.engines[name].outlook.adopt(model, version)
        for number, name, request in news.requests:
            if name in self.engines:
                self._record(name, self.engines[name].handle(self.now, request))
            self._recorder.add(DAEMON, [], last_request=number)

    def _resume(self, chamber: ChamberConfig) -> Engine:
        name, store = chamber.name, self._store
        history = store.latest_minutes(name, HISTORY_MINUTES).means()
        engine = Engine(chamber, history, store.state(dict, name, "engine") or {})
        closed = engine.reopen_minute(store.seconds(name, after=engine.last_minute))
        self._recorder.add(name, closed, status=engine.status(self.now))
        self.report(name, Event(self.now, "start", "Recording started."))
        return engine

    def _record(self, chamber: str, records: Sequence[Record]) -> list[Command]:
        engine = self.engines[chamber]
        self._recorder.add(chamber, records, engine=engine.state(), status=engine.status(self.now))
        for record in records:
            if isinstance(record, Alarm):
                state = "came true" if record.came_true else record.state
                log.warning("%s: alarm %s: %s", chamber, state, record.message)
                self.outputs.offer(chamber, record)
            elif isinstance(record, Event):
                log.info("%s: %s", chamber, record.message)
        return [record for record in records if isinstance(record, Command)]

    def _disk_free_mb(self) -> float:
        return shutil.disk_usage(self._store.data_dir).free / 1e6
