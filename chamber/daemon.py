"""Starts the daemon's devices, store, outputs, page and jobs, and polls until it is stopped."""

import asyncio
import gc
import logging
import signal
import sqlite3
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

from chamber.board import Board
from chamber.config.root import Config
from chamber.devices.fleet import Fleet
from chamber.outputs.systemd import notify
from chamber.runtime.admission import ClockMode, check_may_record
from chamber.runtime.core import Runtime
from chamber.runtime.jobs import Jobs
from chamber.runtime.maintenance import recover_and_log
from chamber.runtime.poll_loop import PollLoop
from chamber.runtime.resuming import return_to_true_time, stored_state
from chamber.runtime.setpoints import first_readings, setpoint_locks, wiring_error
from chamber.runtime.timeline import Timeline
from chamber.storage.database import FILE_NAME, DamageError
from chamber.storage.folder import daemon_lock, refuse_network_share
from chamber.storage.store import Store
from chamber.web.server import WebServer
from forecasting.errors import InputError

log = logging.getLogger(__name__)

FIRST_READINGS_S = 3
START_USEC_PER_BYTE = 2
# A poll of many chambers makes thousands of short-lived objects, which Python's default would keep scanning.
COLLECT_AFTER_OBJECTS = 30_000

OnReady = Callable[[Board, str], None]  # gets the board and the page's URL


async def serve(
    config: Config, stop: asyncio.Event, on_ready: OnReady | None = None, *, may_slow: bool = False
) -> None:
    """Run until `stop` is set, which SIGTERM and SIGINT do. `may_slow` is as for `Timeline`."""
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop_signal, stop.set)
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    refuse_network_share(config.data_dir)
    with suppress(OSError):
        # A migration or a recovery reads the whole store, and a timeout would make it begin again.
        notify(f"EXTEND_TIMEOUT_USEC={(config.data_dir / FILE_NAME).stat().st_size * START_USEC_PER_BYTE}")
    with daemon_lock(config.data_dir):
        try:
            await _record(config, stop, on_ready, may_slow)
        except DamageError:
            recover_and_log(config.data_dir)
            await _record(config, stop, on_ready, may_slow)


async def _record(config: Config, stop: asyncio.Event, on_ready: OnReady | None, may_slow: bool) -> None:
    """Run the poll loop. Only start-up raises DamageError; later, the runtime mends the store as it goes."""
    mode: ClockMode = "live" if config.speed == 1 else "accelerated"
    async with AsyncExitStack() as stack:
        store = stack.enter_context(Store.create(config.data_dir))
        check_may_record(store, config, mode)
        fleet = Fleet(config)
        stack.push_async_callback(fleet.stop)
        await fleet.start()
        stack.enter_context(setpoint_locks(config.chambers))
        await _check_new_wiring(config, store, fleet)
        returned = None
        with suppress(sqlite3.OperationalError):  # the poll loop tries again
            returned = return_to_true_time(store, int(time.time())) if mode == "live" else None
        timeline = Timeline(time.monotonic(), time.time(), store.last_second(), config.speed, may_slow)
        runtime = Runtime(config, config.chambers, store, timeline.now, mode)
        if returned:
            runtime.record_clock_event(returned)
        runtime.check_health()
        runtime.publish_statuses()
        web = WebServer(config, runtime.board)
        jobs = Jobs(config, runtime.board.now, runtime.record_event)
        stack.enter_context(runtime.outputs)
        web.start()
        stack.callback(web.stop)
        jobs.start(runtime.maintenance.note_defects)
        stack.callback(jobs.stop)
        log.info("Status page: %s", web.url)
        notify("READY=1")
        if on_ready:
            on_ready(runtime.board, web.url)
        await PollLoop(runtime, fleet, timeline, config.speed).run(stop)


async def _check_new_wiring(config: Config, store: Store, fleet: Fleet) -> None:
    """Check the wiring if it is new.

    Wiring that has worked before never keeps the daemon from watching. The interlock still refuses it.
    """
    new = []
    for chamber in config.chambers:
        saved = stored_state(store, chamber.name).control if chamber.is_controlled else None
        if chamber.is_controlled and not (saved and saved.has_steered(chamber)):
            new.append(chamber)
    for name, readings in (await first_readings(fleet, new, FIRST_READINGS_S)).items():
        if complaint := wiring_error(config.chamber(name), readings):
            raise InputError(complaint)
