"""Schedules the daemon's slow jobs, which APScheduler runs away from the poll loop."""

import logging
import signal
import sqlite3
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from chamber.actions.risks import RiskWatch
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.records import Event, Figure
from chamber.runtime.retraining import note_attempt, request_training, start_worker, training_is_due
from chamber.storage.database import FILE_NAME, DamageError
from chamber.storage.integrity import Defect, verify
from chamber.storage.packing import trim_seconds
from chamber.storage.store import DAEMON, Store
from forecasting.errors import InputError

log = logging.getLogger(__name__)

TRAINING_TIMEOUT_S = 900.0
INSPECTION_CHECK_S = 5  # how often it asks whether an inspection is due
_REST_PER_WORK = 5000  # so inspections take a fiftieth of a percent of a core, however large the store
_LEAST_REST_S, _MOST_REST_S = 60, 86400
_FIRST_REST_S_PER_BYTE = 4e-6  # a start has work enough, so a large store waits some minutes
_REPORTED_KEY = "problems_told"  # the state that lists the defects for which an alarm has been raised


class Jobs:
    """The jobs train models, watch running tests, trim old seconds and inspect the store."""

    def __init__(self, config: Config, now: Callable[[], int], report: Callable[[str, Event], None]) -> None:
        self._config = config
        self._now = now
        self._report = report
        self._watches = [RiskWatch(config, chamber) for chamber in config.chambers]
        self._inspection_due = 0.0
        self._reported: set[str] = set()
        self._worker: subprocess.Popen[str] | None = None
        self._stopping = threading.Event()
        self._starting_worker = threading.Lock()
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(3)},
            job_defaults={"misfire_grace_time": None},
        )

    def start(self, on_defects: Callable[[list[Defect], int], None]) -> None:
        """Start the jobs. `on_defects` is given any damage to the store, and when it was found."""
        # It would warn each time that a training outlasts the interval, which is normal.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        for job, interval_s in ((self.train_those_due, 60), (self.watch_tests, 600), (self.trim, 3600)):
            seconds = max(1, interval_s / self._config.speed)
            self._scheduler.add_job(
                self._with_store, "interval", [job], seconds=seconds, next_run_time=datetime.now(UTC)
            )
        with suppress(OSError):
            size = (self._config.data_dir / FILE_NAME).stat().st_size
            self._inspection_due = time.monotonic() + min(size * _FIRST_REST_S_PER_BYTE, 3600)
        self._scheduler.add_job(self._inspect, "interval", [on_defects], seconds=INSPECTION_CHECK_S)
        self._scheduler.start()

    def stop(self) -> None:
        with self._starting_worker:
            self._stopping.set()
            if self._worker is not None:
                self._worker.kill()
        self._scheduler.shutdown()

    def train_those_due(self, store: Store) -> None:
        for chamber in self._config.chambers:
            if training_is_due(store, chamber.name, chamber.forecast, self._now()):
                self._train(store, chamber)

    def watch_tests(self, store: Store) -> None:
        for watch in self._watches:
            watch.step(store, self._now())

    def trim(self, store: Store) -> None:
        trim_seconds(store, self._config)

    def _inspect(self, on_defects: Callable[[list[Defect], int], None]) -> None:
        """Verify the store if that is due, since damage to old pages shows only when they are read."""
        if time.monotonic() < self._inspection_due or not (self._config.data_dir / FILE_NAME).exists():
            return
        began, new = time.thread_time(), []
        try:
            with Store.open(self._config.data_dir) as store:
                store.interrupt_when(self._stopping.is_set)
                new = self._not_yet_reported(store, verify(store, is_quick=True).problems)
        except DamageError as error:
            new = [Defect("unreadable", "file", detail=str(error))]
        except InputError:  # the daemon is stopping, or the store is out of reach, as the recorder will say
            pass
        rest = _REST_PER_WORK * (time.thread_time() - began)
        self._inspection_due = time.monotonic() + min(max(rest, _LEAST_REST_S), _MOST_REST_S)
        if new:
            on_defects(new, self._now())

    def _not_yet_reported(self, store: Store, defects: tuple[Defect, ...]) -> list[Defect]:
        with suppress(sqlite3.DatabaseError):
            self._reported.update(store.state(list[str], DAEMON, _REPORTED_KEY) or ())
        if new := [each for each in defects if str(each) not in self._reported]:
            self._reported.update(map(str, new))
            with suppress(sqlite3.DatabaseError):
                store.save_state(DAEMON, _REPORTED_KEY, list(map(str, defects)))
        return new

    def _with_store(self, job: Callable[[Store], None]) -> None:
        try:
            with Store.open(self._config.data_dir) as store:
                job(store)
        except InputError as error:
            log.warning("A background job could not use the store and will try again: %s", error)

    def _train(self, store: Store, chamber: ChamberConfig) -> None:
        with self._starting_worker:
            if self._stopping.is_set():
                return
            note_attempt(store, chamber.name, self._now())
            worker = self._worker = start_worker(store.data_dir, chamber, self._now(), self._config.language)
        try:
            outcome, errors = worker.communicate(timeout=TRAINING_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            worker.kill()
            worker.communicate()
            self._report_failure(chamber, "timeout", seconds=TRAINING_TIMEOUT_S)
            return
        if worker.returncode == 0:
            log.info("%s: %s", chamber.name, outcome.strip())
        elif self._stopping.is_set() or worker.returncode == -signal.SIGINT:  # Ctrl-C reaches it first
            request_training(store, chamber.name)
        elif errors.strip():
            self._report_failure(chamber, "error", error=errors.strip().splitlines()[-1])
        else:
            self._report_failure(chamber, "status", status=worker.returncode)

    def _report_failure(self, chamber: ChamberConfig, reason: str, **figures: Figure) -> None:
        self._report(chamber.name, Event(self._now(), "training-failed", reason=reason, figures=figures))
