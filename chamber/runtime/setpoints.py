"""Checks and writes set points, and returns them to their holding values after a crash."""

import asyncio
import hashlib
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from chamber import channels as ch
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.control.controller import Controller
from chamber.control.interlock import COARSEST_ROUNDING
from chamber.control.wiring import miswiring
from chamber.devices.fleet import DeviceError, Fleet
from chamber.devices.wiring import write_identity
from chamber.records import Command, Record, WriteResult
from chamber.runtime.resuming import ENGINE, saved_parts, stored_state
from chamber.storage.recorder import Recorder
from chamber.storage.store import Store
from chamber.storage.trail import record_time
from chamber.wording import Wording
from forecasting.errors import InputError

_POLL_S = 0.1
READ_SECONDS = 10  # to wait for the set point, which shows whether a person has taken over


def wiring_error(chamber: ChamberConfig, readings: Mapping[str, float]) -> str:
    """Return a message if control is on and the readings contradict the configuration, or else ""."""
    wrong = chamber.control and chamber.is_controlled and miswiring(chamber.control, chamber.target, readings)
    if not wrong:
        return ""
    why = Wording("en", None).why_stopped(wrong.reason, wrong.channel)
    found = f"reads {wrong.value:g}, where about {wrong.expected:.1f} is expected"
    return f"channels.{wrong.channel} of {chamber.name} {found}: {why}"


async def first_readings(
    fleet: Fleet, chambers: Iterable[ChamberConfig], seconds: float
) -> dict[str, dict[str, float]]:
    """Wait up to that long for the readings that control depends on."""
    wanted = {ch.RH, ch.TEMP, ch.DEW_TANK}
    needed = {
        each.name: each.channels.keys() & {*wanted, each.control and each.control.channel}
        for each in chambers
    }
    readings: dict[str, dict[str, float]] = {name: {} for name in needed}
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while any(channels - readings[name].keys() for name, channels in needed.items()):
                fleet.poll()
                await asyncio.sleep(_POLL_S)
                taken = fleet.take()
                readings = {name: each | taken[name] for name, each in readings.items()}
    return readings


@contextmanager
def setpoint_locks(chambers: Iterable[ChamberConfig]) -> Iterator[None]:
    """Refuse a set point that another daemon on this computer steers, whatever its user or data_dir."""
    with ExitStack() as locks:
        for chamber in chambers:
            if chamber.control and chamber.is_controlled:
                place = write_identity(chamber, chamber.control.channel)
                # A name in Linux's abstract socket space is no file, and is freed when its holder dies.
                lock = locks.enter_context(socket.socket(socket.AF_UNIX))
                try:
                    lock.bind(f"\0chamber-companion {hashlib.sha256(place.encode()).hexdigest()}")
                except OSError:
                    raise InputError(
                        f"Another daemon is steering channels.{chamber.control.channel} of {chamber.name} "
                        f'({place}). Stop it, or set mode = "advise" here.'
                    ) from None
        yield


class HoldResult(NamedTuple):
    records: list[Record]
    unreached: float | None  # the holding value, if the set point may have been left elsewhere


async def send(fleet: Fleet, chamber: str, command: Command, now: Callable[[], int]) -> WriteResult:
    try:
        read_back = await fleet.write(chamber, command.channel, command.value)
    except DeviceError as error:
        return WriteResult(now(), command, None, str(error))
    return WriteResult(now(), command, read_back)


def left_in_mid_move(store: Store, config: Config) -> dict[str, Controller]:
    """Return the controllers that left a move unfinished, and that the configuration no longer reaches."""
    chambers = {chamber.name: chamber for chamber in config.chambers}
    saved = {name: stored_state(store, name).control for name in store.chambers_with_state(ENGINE)}
    return {
        name: controller
        for name, controller in saved.items()
        if controller
        and controller.interlock.is_off_holding
        and not (name in chambers and controller.fits(chambers[name]))
    }


async def hold(config: Config, chambers: Sequence[ChamberConfig], store: Store) -> dict[str, HoldResult]:
    """Write each holding value, and return what was done. The caller holds the daemon's lock."""
    # Nothing is sped up here, and only the chambers concerned are contacted.
    fleet = Fleet(config.model_copy(update={"chambers": tuple(chambers), "speed": 1}))
    try:
        with setpoint_locks(chambers):
            await fleet.start()
            readings = await first_readings(fleet, chambers, READ_SECONDS)
            work = (
                _hold_one(fleet, store, each, readings[each.name], Wording.of(config)) for each in chambers
            )
            done = await asyncio.gather(*work)
    finally:
        await fleet.stop()
    return {chamber.name: held for chamber, held in zip(chambers, done, strict=True)}


async def _hold_one(
    fleet: Fleet, store: Store, chamber: ChamberConfig, readings: dict[str, float], say: Wording
) -> HoldResult:
    name, now, recorder = chamber.name, record_time(store), Recorder(store)
    state = stored_state(store, name)
    controller = state.control = Controller.resumed(chamber, state.control)
    interlock, done = controller.interlock, list[Record]()

    def record_all(records: Sequence[Record]) -> None:
        # A store that cannot be written must not stand in the way of the holding value.
        worded = list(map(say.worded, records))
        recorder.add(name, [*worded, *saved_parts(state)])
        if status := store.status(name):
            recorder.add(
                name, [], status=replace(status, control_mode=interlock.mode, control_reason=interlock.reason)
            )
        recorder.flush()
        done.extend(worded)

    record_all(controller.stop(now, readings))
    is_held = not interlock.is_off_holding
    for command in [record for record in done if isinstance(record, Command)]:
        result = await send(fleet, name, command, lambda: now)
        record_all([result, *interlock.confirm(result)])
        is_held = (
            result.read_back is not None
            and abs(result.read_back - (interlock.holding or 0)) <= COARSEST_ROUNDING
        )
    return HoldResult(done, None if is_held else interlock.holding)
