"""After a crash, does what the daemon does on a clean stop: returns each set point to its holding value."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.core.steering import Steering
from chamber.devices.fleet import DeviceError, Fleet
from chamber.records import Command, Event, Record, WriteResult
from chamber.storage.presence import record_time
from chamber.storage.recorder import Recorder
from chamber.storage.store import Store

READ_SECONDS = 10  # to wait for the set point, which shows whether a person has taken over
POLL_SECONDS = 0.25


def stored_steering(store: Store, chamber: ChamberConfig) -> Steering:
    """As the daemon last left it."""
    engine = store.state(dict, chamber.name, "engine") or {}
    return Steering(tuple(chamber.channels), chamber.control, engine.get("steering"))


async def hold(config: Config, chambers: Sequence[ChamberConfig], store: Store) -> dict[str, list[Record]]:
    """What was done to each chamber. The caller holds the daemon's lock."""
    steerings = {chamber.name: stored_steering(store, chamber) for chamber in chambers}
    # Nothing is sped up here, and only the chambers concerned are contacted.
    fleet = Fleet(config.model_copy(update={"chambers": tuple(chambers), "speed": 1}))
    try:
        await fleet.start()
        readings = await _read_setpoints(fleet, {name: each.channel for name, each in steerings.items()})
        done = await asyncio.gather(
            *(_hold_one(fleet, store, name, each, readings[name]) for name, each in steerings.items())
        )
    finally:
        await fleet.stop()
    return dict(zip(steerings, done, strict=True))


async def _read_setpoints(fleet: Fleet, channels: dict[str, str]) -> dict[str, dict[str, float]]:
    readings: dict[str, dict[str, float]] = {name: {} for name in channels}
    with suppress(TimeoutError):
        async with asyncio.timeout(READ_SECONDS):
            while any(channel not in readings[name] for name, channel in channels.items()):
                fleet.poll()
                await asyncio.sleep(POLL_SECONDS)
                for name, taken in fleet.take().items():
                    readings[name] |= taken
    return readings


async def _hold_one(
    fleet: Fleet, store: Store, name: str, steering: Steering, readings: dict[str, float]
) -> list[Record]:
    now, recorder = record_time(store), Recorder(store)

    def keep(records: Sequence[Record]) -> None:
        # A store that cannot be written must not stand in the way of the holding value.
        engine = (store.state(dict, name, "engine") or {}) | {"steering": steering.state()}
        status = store.status(name)
        shown = {"status": replace(status, control_mode=steering.mode)} if status else {}
        recorder.add(name, records, engine=engine, **shown)
        recorder.flush()

    done: list[Record] = [*steering.stop(now, readings)]
    keep(done[:])
    for command in [record for record in done if isinstance(record, Command)]:
        try:
            result = WriteResult(now, command, await fleet.write(name, command.channel, command.value))
        except DeviceError as error:
            result = WriteResult(now, command, None, str(error))
        outcome: list[WriteResult | Event] = [result, *steering.confirm(result)]
        keep(outcome)
        done += outcome
    return done
