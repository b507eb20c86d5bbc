"""Joins every chamber's engine to the store, in a runtime that the daemon or lockstep drives."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from zlib import crc32

from chamber.board import Board
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.forecast.svr import SvrModel
from chamber.records import (
    Alarm,
    Command,
    Event,
    Figure,
    Health,
    Minute,
    Problem,
    Record,
    Status,
    Trouble,
    WriteResult,
)
from chamber.runtime.admission import ClockMode, entries_at_start, entries_of
from chamber.runtime.inbox import Inbox, LearntModel, Updates
from chamber.runtime.maintenance import StoreMaintenance
from chamber.runtime.outputs import Outputs
from chamber.runtime.resuming import resume, return_to_true_time, saved_parts
from chamber.runtime.retraining import LEARNT_MODEL_KEY
from chamber.storage.recorder import AuditEntry, Recordable, SavedState
from chamber.storage.store import DAEMON, Store
from chamber.storage.trail import BY_DAEMON
from chamber.wording import Wording
from forecasting.saving import dump

log = logging.getLogger(__name__)

LEARNT_EVERY_MINUTES = 30  # a crash costs a model at most this much of its learning
PACKING_S = 0.03  # of each sync, so that the next second's commit is not kept waiting
LEAST_CLOCK_ERROR_S = 60  # a smaller step leaves no minute empty
CLOCK_ALARM_S = 600  # how long the alarm stands after a step


class Runtime:
    """A runtime holds the engines of all chambers.

    What they record waits for `queue_records`, and the next `sync` commits it. `sync` may run in a thread.
    """

    def __init__(
        self, config: Config, chambers: Sequence[ChamberConfig], store: Store, now: int, mode: ClockMode
    ) -> None:
        self.now = now
        self.board = Board(lambda: self.now, is_simulated=mode != "live" or store.is_simulated)
        self.outputs = Outputs(config, self.board)
        self._say = Wording.of(config)
        self.maintenance = StoreMaintenance(store, self._say, now, inf if mode == "lockstep" else PACKING_S)
        self._store, self._chambers, self._recorder = store, chambers, self.maintenance.recorder
        self._clock_step: Event | None = None
        self._health = Health(now, now, 0, self.maintenance.disk_free_mb(), None, 0, 0)
        self._wordings = {chamber.name: Wording.of(config, chamber) for chamber in chambers}
        self._statuses: dict[str, Status] = {}  # in words; one is dropped when its engine records something
        self._link_errors: dict[str, Mapping[str, Problem]] = {}
        self._model_files: dict[str, str] = {}
        self._pending: dict[str, list[Recordable]] = defaultdict(list)
        self._with_heartbeat = [each.name for each in chambers if each.control and each.control.heartbeat]
        self._unsaved: set[str] = set()  # the chambers whose state has changed since it was saved
        for name, entry in entries_at_start(store, config, chambers, mode, now):
            self._recorder.add(name, [entry])
        for chamber in chambers:
            self.record_event(chamber.name, Event(now, "start"))
        self._resume()

    def step(
        self, chamber: str, raw: Mapping[str, float], link_errors: Mapping[str, Problem]
    ) -> Sequence[Command]:
        """Feed one chamber the readings of the second `now`."""
        records = self.engines[chamber].step(self.now, raw, link_errors, self.board.health)
        self._link_errors[chamber] = link_errors
        if len(records) == 1:  # just the second itself, which is the usual case
            self._pending[chamber] += records
            return ()
        # Chambers take turns, since a model is large.
        has_turn = (self.now // 60 + crc32(chamber.encode())) % LEARNT_EVERY_MINUTES == 0
        if has_turn and isinstance(records[1], Minute):
            self._save_learnt_model(chamber)
        return self._record(chamber, records)

    def heartbeats(self) -> Iterator[tuple[str, str, float]]:
        """Yield the chamber, channel and value of each heartbeat that is due."""
        for name in self._with_heartbeat:
            if beat := self.engines[name].controller.interlock.heartbeat(self.now):
                yield name, *beat

    def confirm(self, chamber: str, result: WriteResult) -> None:
        """Record what became of a command, and tell the interlock."""
        self._record(chamber, [result, *self.engines[chamber].controller.interlock.confirm(result)])

    def stop(self) -> dict[str, list[Command]]:
        """Record the stop, and return what must be written so that each chamber can be left alone."""
        commands = {}
        for name, engine in self.engines.items():
            self._save_learnt_model(name)
            commands[name] = self._record(name, [*engine.stop(self.now), Event(self.now, "stop")])
        self.queue_records()
        return commands

    def save_states(self) -> None:
        """Serialise the state of each engine that has changed."""
        while self._unsaved:
            name = self._unsaved.pop()
            status = SavedState("status", dump(self._current_status(name)))
            self._pending[name] += [*saved_parts(self.engines[name].state()), status]

    def queue_records(self) -> None:
        """Give the recorder what has been recorded, together with the states that it has led to."""
        self.save_states()
        self._recorder.add_all(self._pending)
        self._pending = defaultdict(list)

    def record_event(self, chamber: str, event: Event) -> None:
        """Record and log an event. Any thread may call this."""
        event = self._wordings[chamber].worded(event)
        log.info("%s: %s", chamber, event.message)
        self._recorder.add(chamber, [event])

    def record_clock_event(self, event: Event) -> None:
        """Record a missed tick or a step of the clock for every chamber."""
        if event.reason in ("forward", "returned") and float(event.figures["seconds"]) >= LEAST_CLOCK_ERROR_S:
            self._clock_step = event
        event = self._say.worded(event)
        log.info("%s", event.message)
        # A return is on the trail already, as the mark of its stray span.
        entries = [] if event.reason == "returned" else entries_of(event)
        for name in self.engines:
            self._recorder.add(name, [event, *entries])

    def return_to(self, now: int) -> bool:
        """Move the record's clock back to an earlier time, if the record shows that it is the true one."""
        self.queue_records()
        self.maintenance.sync(self.now)
        event = None
        with self.maintenance.tolerating_errors():
            event = None if self.maintenance.error else return_to_true_time(self._store, now)
        if event:
            self.now, self._health = now, replace(self._health, started=min(self._health.started, now))
            self._resume()
            self.record_clock_event(event)
        return event is not None

    def check_health(self, missed_ticks: int = 0, ahead_s: int = 0) -> None:
        """Put the daemon's health on the board, and record it once a minute.

        `ahead_s` is how far the record is ahead of the computer's clock.
        """
        previous, troubles = self.board.health, [*self.maintenance.troubles(self.now)]
        if ahead_s >= LEAST_CLOCK_ERROR_S:
            troubles.append(Trouble("clock_wrong", "behind", details={"seconds": ahead_s}))
        elif (step := self._clock_step) and self.now - step.time < CLOCK_ALARM_S:
            seconds = float(step.figures["seconds"])
            troubles.append(Trouble("clock_wrong", step.reason, details={"seconds": seconds}))
        troubles += self._health.troubles
        self.board.health = replace(
            self._health, time=self.now, missed_ticks=missed_ticks, troubles=tuple(troubles)
        )
        if previous is None or previous.time // 60 != self.now // 60:
            self._recorder.add(DAEMON, [self.board.health])

    def publish_statuses(self) -> None:
        """Put each chamber's status on the board, for the page and the outputs."""
        self.board.statuses = {name: self._current_status(name) for name in self.engines}
        self.outputs.tick()

    def sync(self) -> Updates | None:
        """Commit what has been recorded, and collect what others have left; pass that to `apply`."""
        self.maintenance.sync(self.now)
        self._health = replace(
            self._health,
            disk_free_mb=self.maintenance.disk_free_mb(),
            influx_backlog_s=self.outputs.influx_backlog_s(self.now),
            unstored_records=self._recorder.unstored,
            lost_records=self._recorder.lost,
            store_error=self._recorder.error,
            troubles=self.outputs.troubles(),
        )
        with self.maintenance.tolerating_errors():
            return self._inbox.collect()
        return None

    def finish(self) -> None:
        self.queue_records()
        for name in (DAEMON, *self.engines):
            self._recorder.add(name, [AuditEntry(self.now, "daemon-stop", BY_DAEMON, {})])
        self.maintenance.finish(self.now)

    def apply(self, updates: Updates | None) -> None:
        """Give the engines the terms, models and requests that `sync` has collected."""
        if updates is None:
            return
        self.board.terms = updates.terms
        for name, engine in self.engines.items():
            engine.terms = updates.terms[name]
        for damaged, error in updates.damaged_models:
            figures: dict[str, Figure] = {"version": damaged.version, "error": error}
            self.record_event(
                damaged.chamber, Event(self.now, "model-damaged", reason="set-aside", figures=figures)
            )
        for current, model in updates.models:
            forecaster = self.engines[current.chamber].forecaster
            forecaster.adopt(model, current.version)
            if forecaster.model is model:  # it declines one that was trained for another horizon
                self._model_files[current.chamber] = current.file
        for number, name, request in updates.requests:
            if name in self.engines:
                self._record(name, self.engines[name].handle(self.now, request))
            # A request counts as carried out in the same commit as the status that shows it.
            self._pending[DAEMON].append(SavedState("last_request", dump(number)))

    def _resume(self) -> None:
        store, self._statuses = self._store, {}
        with store.reading():
            self.engines = {each.name: resume(store, each, len(self._chambers)) for each in self._chambers}
            for name, engine in self.engines.items():
                # Some seconds are in no minute yet. If the state was lost, the stored minutes show which.
                _, last_stored = store.span(name) or (None, None)
                closed = engine.reopen_minute(store.seconds(name, engine.last_minute or last_stored))
                self._recorder.add(name, closed, status=self._current_status(name))
        self._inbox = Inbox(store, self._chambers)
        self.apply(self._inbox.collect())

    def _current_status(self, chamber: str) -> Status:
        engine, errors = self.engines[chamber], dict(self._link_errors.get(chamber, {}))
        if chamber not in self._statuses:
            self._statuses[chamber] = self._wordings[chamber].worded(engine.status(self.now))
        return replace(self._statuses[chamber], time=self.now, readings=engine.fresh(), link_errors=errors)

    def _save_learnt_model(self, chamber: str) -> None:
        if isinstance(model := self.engines[chamber].forecaster.model, SvrModel):
            learnt = LearntModel(self._model_files[chamber], model)
            self._pending[chamber].append(SavedState(LEARNT_MODEL_KEY, dump(learnt)))

    def _record(self, chamber: str, records: Sequence[Record]) -> list[Command]:
        records = list(map(self._wordings[chamber].worded, records))
        self.board.openings[chamber] = tuple(self.engines[chamber].alarms.planned.openings)
        self._pending[chamber] += records
        self._statuses.pop(chamber, None)
        self._unsaved.add(chamber)
        for record in records:
            if isinstance(record, Alarm):
                state = "came true" if record.came_true else record.state
                log.warning("%s: alarm %s: %s", chamber, state, record.message)
                self.outputs.offer(chamber, record)
            elif isinstance(record, Event):
                log.info("%s: %s", chamber, record.message)
                self._pending[chamber] += entries_of(record)
        return [record for record in records if isinstance(record, Command)]
