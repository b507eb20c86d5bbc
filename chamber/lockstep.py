"""Runs the daemon's own code against models of chambers, repeatably and as fast as they allow."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Protocol

from threadpoolctl import ThreadpoolController

from chamber.actions.risks import RiskWatch
from chamber.config.load import load_config
from chamber.config.root import Config
from chamber.records import Command, Problem, WriteResult
from chamber.runtime.admission import check_may_record
from chamber.runtime.core import Runtime
from chamber.runtime.retraining import note_attempt, retrain, training_is_due
from chamber.storage.folder import daemon_lock
from chamber.storage.packing import trim_seconds
from chamber.storage.runs import list_runs
from chamber.storage.store import Store
from chamber.storage.trail import entries
from chamber.wording import Wording
from forecasting.errors import InputError

# 2026-01-01T00:00Z. Fixed, so that runs repeat.
FIRST_START = 1_767_225_600
SLOW_JOBS_S = 600
_THREADS = ThreadpoolController()
_UNRELATED_TO_TESTS = ("import", "import-withdrawn", "model", "migration", "user", "damage", "recovery")


class PlantLike(Protocol):
    """A plant stands in for one chamber's devices. `read` and `write` may raise OSError, like a dead link."""

    def advance(self, seconds: float, /) -> object: ...
    def read(self) -> Mapping[str, float]: ...
    def write(self, channel: str, value: float, /) -> object: ...


def run(
    config: Path | str,
    plants: Mapping[str, PlantLike],
    minutes: float,
    start: int | None = None,
    *,
    outputs: bool = False,
) -> None:
    """Run the named chambers for `minutes`, and then stop as the daemon would.

    Time goes on from the end of the store's record, or from `start` (epoch seconds) if that is later.
    InfluxDB, MQTT and people hear of it only with `outputs`.
    """
    settings = load_config(config)
    if unknown := sorted(plants.keys() - {chamber.name for chamber in settings.chambers}):
        raise InputError(f"{config} has no chamber {unknown[0]!r}. Key each plant by its chamber's name.")
    no_outputs = settings.model_copy(update=dict.fromkeys(("influxdb", "mqtt", "notify")))
    chambers = [settings.chamber(name) for name in plants]
    with daemon_lock(settings.data_dir), Store.create(settings.data_dir) as store:
        check_may_record(store, settings, "lockstep")
        now = _first_time(store, plants, start)
        runtime = Runtime(settings if outputs else no_outputs, chambers, store, now, "lockstep")
        # The matrices are so small that further BLAS threads would only spin.
        with runtime.outputs, _THREADS.limit(limits=1), Store.open(settings.data_dir) as jobs_store:
            _LockstepLoop(settings, runtime, plants, jobs_store).run(round(minutes * 60), outputs)


def _first_time(store: Store, names: Iterable[str], start: int | None) -> int:
    """Return the time at which the run begins.

    A test that was started on a store with no time of its own yet is simulated from its start.
    """
    if start is None and store.last_second() is None:
        entered = [each.time for each in entries(store) if each.action not in _UNRELATED_TO_TESTS]
        start = max([run.started for run in list_runs(store) if run.stopped is None] or entered, default=None)
    ends = [last for _, last in filter(None, map(store.span, names))]
    return int(
        max((time for time in (store.last_second(), start, *ends) if time is not None), default=FIRST_START)
    )


class _LockstepLoop:
    """Does the work of the daemon's poll loop and scheduler, in step with simulated time."""

    def __init__(
        self, config: Config, runtime: Runtime, plants: Mapping[str, PlantLike], store: Store
    ) -> None:
        """Set up the loop. `store` is the slow jobs' own connection, as in the daemon."""
        self._config, self._runtime, self._plants, self._store = config, runtime, plants, store
        self._watches = {name: RiskWatch(config, config.chamber(name)) for name in plants}

    def run(self, seconds: int, has_outputs: bool) -> None:
        runtime = self._runtime
        try:
            self._run_slow_jobs()
            for _ in range(seconds):
                runtime.now += 1
                self._tick()
                if runtime.now % 60 == 0:
                    runtime.check_health()
                    if has_outputs:
                        runtime.publish_statuses()
                        runtime.outputs.settle()
                    if runtime.now % SLOW_JOBS_S == 0:
                        self._run_slow_jobs()
        finally:
            for name, commands in runtime.stop().items():
                self._send_commands(name, commands)
            runtime.finish()
        self._raise_if_not_stored()

    def _tick(self) -> None:
        commands = []
        for name, plant in self._plants.items():
            plant.advance(1)
            try:
                readings, link_errors = plant.read(), {}
            except OSError as error:
                problem = Problem("unreachable", str(error))
                readings, link_errors = {}, dict.fromkeys(self._config.chamber(name).devices, problem)
            if made := self._runtime.step(name, readings, link_errors):
                commands.append((name, made))
        for name, made in commands:
            self._send_commands(name, made)
        for name, channel, value in self._runtime.heartbeats():
            with suppress(OSError):
                self._plants[name].write(channel, value)

    def _send_commands(self, name: str, commands: Sequence[Command]) -> None:
        plant = self._plants[name]
        for command in commands:
            self._sync()
            try:
                plant.write(command.channel, command.value)
                found = plant.read().get(command.channel)
            except OSError as failure:
                read_back, error = None, str(failure)
            else:
                read_back = None if found is None or not isfinite(found) else float(found)
                error = "the set point could not be read back" if read_back is None else ""
            self._runtime.confirm(name, WriteResult(self._runtime.now, command, read_back, error))

    def _run_slow_jobs(self) -> None:
        config, store, now = self._config, self._store, self._runtime.now
        self._sync()
        self._raise_if_not_stored()
        trim_seconds(store, config, now)
        for name, watch in self._watches.items():
            watch.step(store, now)
            chamber = config.chamber(name)
            if training_is_due(store, name, chamber.forecast, now):
                note_attempt(store, name, now)
                retrain(store, chamber, now, Wording.of(config))
        self._sync()

    def _sync(self) -> None:
        self._runtime.queue_records()
        self._runtime.apply(self._runtime.sync())

    def _raise_if_not_stored(self) -> None:
        """Raise InputError if the store cannot be written.

        The daemon would wait and raise an alarm, but here the record is the only result.
        """
        if error := self._runtime.maintenance.error:
            raise InputError(f"{self._config.data_dir}: {error}. Check its free space and permissions.")
