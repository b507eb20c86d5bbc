"""Takes the devices' readings to the engines each second, and the engines' commands back."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from math import floor
from typing import NamedTuple

from chamber.devices.fleet import DeviceError, Fleet
from chamber.outputs.systemd import notify
from chamber.records import Command, Problem, WriteResult
from chamber.runtime.core import Runtime
from chamber.runtime.setpoints import send
from chamber.runtime.timeline import Timeline
from chamber.storage.trail import LEAST_STRAY_S

LONGEST_TURN_S = 0.05
POLLING_TURN_S = 0.02
# Each try encodes and rolls back everything held in memory, so a full disk is tried ever less often.
REST_PER_TRY, STORE_RETRY_S = 20, 10
SYNC_REST_S = 0.05  # an accelerated daemon would otherwise spend half of its time on commits
RETURN_RETRY_S = 60


class PollResults(NamedTuple):
    """A poll's results are the devices' readings and errors in one second, by chamber."""

    time: int
    readings: dict[str, dict[str, float]]
    link_errors: dict[str, dict[str, Problem]]


class PollLoop:
    """One task polls on the deadlines, and another steps the engines, so slow engines delay no poll."""

    def __init__(self, runtime: Runtime, fleet: Fleet, timeline: Timeline, speed: float) -> None:
        self._runtime = runtime
        self._fleet = fleet
        self._timeline = timeline
        self._is_accelerated = speed != 1
        self._tasks = asyncio.TaskGroup()  # a bug in any of them stops the process
        self._ticks: asyncio.Queue[PollResults | None] = asyncio.Queue()  # None ends it
        self._syncing = asyncio.Lock()
        self._next_sync = self._next_return = 0.0

    async def run(self, stop: asyncio.Event) -> None:
        self._timeline.skip_to(time.monotonic())
        self._runtime.now = self._timeline.now
        async with self._tasks:
            ticking = self._tasks.create_task(self._tick_forever())
            self._tasks.create_task(self._step_through_ticks())
            await stop.wait()
            notify("STOPPING=1")
            ticking.cancel()
            self._ticks.put_nowait(None)
        await asyncio.gather(
            *(self._send_commands(name, made) for name, made in self._runtime.stop().items())
        )
        self._runtime.finish()

    async def _tick_forever(self) -> None:
        while True:
            self._fleet.poll()
            if self._is_accelerated:
                # A tick may be shorter than a read, or than the engines' work on the last one.
                await self._fleet.settled(timeout=1.0)
                await self._ticks.join()
            await asyncio.sleep(self._timeline.deadline - time.monotonic())
            self._tick()
            notify("WATCHDOG=1")

    def _tick(self) -> None:
        names, previous = self._runtime.engines, self._timeline.now
        for event in self._timeline.tick(time.monotonic(), time.time()):
            self._runtime.record_clock_event(event)
        if self._timeline.now != previous:
            link_errors = {name: self._fleet.link_errors(name) for name in names}
            self._ticks.put_nowait(PollResults(self._timeline.now, self._fleet.take(), link_errors))

    async def _step_through_ticks(self) -> None:
        while tick := await self._ticks.get():
            await self._step(tick)
            if self._timeline.ahead >= LEAST_STRAY_S and time.monotonic() >= self._next_return:
                await self._return_to_true_time()
            self._runtime.check_health(self._timeline.missed, self._timeline.ahead)
            self._runtime.publish_statuses()
            if not self._syncing.locked() and time.monotonic() >= self._next_sync:
                self._tasks.create_task(self._sync())
            self._ticks.task_done()

    async def _step(self, tick: PollResults) -> None:
        """Step the chambers, and let polling run in between, since a minute's end can be seconds of work."""
        self._runtime.now, turn_began = tick.time, time.monotonic()
        commands = {}
        for name in self._runtime.engines:
            if time.monotonic() - turn_began > LONGEST_TURN_S:
                await asyncio.sleep(POLLING_TURN_S)
                turn_began = time.monotonic()
            if made := self._runtime.step(name, tick.readings[name], tick.link_errors[name]):
                commands[name] = made
            self._runtime.save_states()
        # A command is sent only after it has been committed.
        self._runtime.queue_records()
        for beat in self._runtime.heartbeats():
            self._tasks.create_task(self._write_heartbeat(*beat))
        for name, made in commands.items():
            self._tasks.create_task(self._send_commands(name, made))

    async def _return_to_true_time(self) -> None:
        """Go back to the clock's time if the record allows it, while no sync runs and no tick waits."""
        async with self._syncing:
            if self._ticks.empty():
                monotonic, wall = time.monotonic(), time.time()
                self._next_return = monotonic + RETURN_RETRY_S
                if self._runtime.return_to(floor(wall)):
                    self._timeline.return_to(monotonic, wall)

    async def _sync(self) -> None:
        async with self._syncing:
            began = time.monotonic()
            self._runtime.apply(await asyncio.to_thread(self._runtime.sync))
            rest = min(max(REST_PER_TRY * (time.monotonic() - began), 1), STORE_RETRY_S)
            self._next_sync = time.monotonic() + (rest if self._runtime.maintenance.error else SYNC_REST_S)

    async def _send_commands(self, chamber: str, commands: Sequence[Command]) -> None:
        for command in commands:
            await self._sync()
            # Every move is on record before it is made. Only the safe holding value is worth more than that.
            if self._runtime.maintenance.error and command.reason == "control":
                result = WriteResult(
                    self._runtime.now, command, None, "not sent, as it could not be recorded", sent=False
                )
            else:
                result = await send(self._fleet, chamber, command, self._runtime.board.now)
            self._runtime.confirm(chamber, result)

    async def _write_heartbeat(self, chamber: str, channel: str, value: float) -> None:
        # A lost beat is for the PLC's watchdog to judge; the link alarm tells people.
        with suppress(DeviceError):
            await self._fleet.write(chamber, channel, value)
