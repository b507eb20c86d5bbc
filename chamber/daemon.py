"""The daemon: a tick each second takes the devices' readings to the engines, and their commands back."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress

from chamber.board import Board
from chamber.config.root import Config
from chamber.devices.errors import DeviceError
from chamber.devices.fleet import Fleet
from chamber.outputs.systemd import notify
from chamber.records import Command, WriteResult
from chamber.runtime.jobs import Jobs
from chamber.runtime.station import Station
from chamber.runtime.timeline import Timeline
from chamber.storage.presence import sole_daemon
from chamber.storage.store import Store
from chamber.views.server import WebServer

log = logging.getLogger(__name__)

# Each try encodes and rolls back everything held in memory, so a full disk is not tried every second.
STORE_RETRY_S = 10


async def serve(
    config: Config, stop: asyncio.Event, on_ready: Callable[[Board, str], None] | None = None
) -> None:
    """Runs until `stop` is set, which SIGTERM and SIGINT do. `on_ready` gets the board and the page's URL."""
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop_signal, stop.set)
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_daemon(config.data_dir))
        store = stack.enter_context(Store.create(config.data_dir))
        fleet = Fleet(config)
        stack.push_async_callback(fleet.stop)
        await fleet.start()
        timeline = Timeline(time.monotonic(), time.time(), store.last_second(), config.speed)
        station = Station(config, config.chambers, store, timeline.now)
        station.post()
        web = WebServer(config, station.board)
        jobs = Jobs(config, station.board.now, station.report)
        stack.enter_context(station.outputs)
        for service in (web, jobs):
            service.start()
            stack.callback(service.stop)
        log.info("Status page: %s", web.url)
        notify("READY=1")
        if on_ready:
            on_ready(station.board, web.url)
        await PollLoop(station, fleet, timeline, config.speed).run(stop)


class PollLoop:
    def __init__(self, station: Station, fleet: Fleet, timeline: Timeline, speed: float) -> None:
        self._station = station
        self._fleet = fleet
        self._timeline = timeline
        self._is_accelerated = speed != 1
        self._tasks = asyncio.TaskGroup()  # a bug in any of them stops the process
        self._syncing = asyncio.Lock()
        self._next_sync = 0.0

    async def run(self, stop: asyncio.Event) -> None:
        self._timeline.skip_to(time.monotonic())
        self._station.now = self._timeline.now
        async with self._tasks:
            ticking = self._tasks.create_task(self._tick_forever())
            await stop.wait()
            notify("STOPPING=1")
            ticking.cancel()
        await asyncio.gather(
            *(self._carry_out(name, self._station.stop(name)) for name in self._station.engines)
        )
        self._station.finish()

    async def _tick_forever(self) -> None:
        while True:
            self._fleet.poll()
            if self._is_accelerated:
                # A tick may be shorter than a read, and would then find nothing.
                await self._fleet.settled(timeout=1.0)
            await asyncio.sleep(self._timeline.deadline - time.monotonic())
            self._tick()
            notify("WATCHDOG=1")

    def _tick(self) -> None:
        station = self._station
        for event in self._timeline.tick(time.monotonic(), time.time()):
            for name in station.engines:
                station.report(name, event)
        if self._timeline.now == station.now:
            return
        station.now = self._timeline.now
        readings = self._fleet.take()
        for name, engine in station.engines.items():
            if commands := station.step(name, readings.get(name, {}), self._fleet.link_errors(name)):
                self._start(self._carry_out(name, commands))
            if heartbeat := engine.steering.heartbeat(station.now):
                self._start(self._beat(name, *heartbeat))
        station.post(self._timeline.missed)
        if not self._syncing.locked() and time.monotonic() >= self._next_sync:
            self._start(self._sync())

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.create_task(work)

    async def _sync(self) -> None:
        async with self._syncing:
            self._station.apply(await asyncio.to_thread(self._station.sync))
            self._next_sync = 0.0 if self._station.is_storing else time.monotonic() + STORE_RETRY_S

    async def _carry_out(self, chamber: str, commands: list[Command]) -> None:
        for command in commands:
            await self._sync()
            self._station.confirm(chamber, await self._write(chamber, command))

    async def _write(self, chamber: str, command: Command) -> WriteResult:
        # Every move is on record before it is made. Only the safe holding value is worth more than that.
        if not self._station.is_storing and command.reason == "control":
            return WriteResult(self._station.now, command, None, "not sent, as it could not be recorded")
        try:
            read_back = await self._fleet.write(chamber, command.channel, command.value)
        except DeviceError as error:
            return WriteResult(self._station.now, command, None, str(error))
        return WriteResult(self._station.now, command, read_back)

    async def _beat(self, chamber: str, channel: str, value: float) -> None:
        # A lost beat is for the PLC's watchdog to judge; the link alarm tells people.
        with suppress(DeviceError):
            await self._fleet.write(chamber, channel, value)
