"""A fleet on a test bench, polled as fast as it will go."""

import asyncio
import functools
import time
from contextlib import asynccontextmanager

from chamber.config.root import Config
from chamber.devices.fleet import Fleet
from chamber.devices.survey import survey
from chamber.devices.wiring import check_wiring

PATIENT = 10  # a timeout that a healthy peer never reaches, however loaded the machine
AUTO = {"mode": "auto", "channel": "dew_tank_setpoint", "min": 4, "max": 20, "max_step": 16}


def asynchronous(test):
    @functools.wraps(test)
    def run(*arguments, **options):
        asyncio.run(test(*arguments, **options))

    return run


def configured(devices, channels, control=None, **top):
    """One chamber, "a". A channel belongs to the first device unless it says otherwise."""
    chamber = {
        "name": "a",
        "standard": "en717-1",
        "control": control,
        "devices": {name: {"timeout": PATIENT} | keys for name, keys in devices.items()},
        "channels": {name: {"device": next(iter(devices))} | keys for name, keys in channels.items()},
    }
    config = Config.model_validate({"chamber": [chamber], **top})
    check_wiring(config)
    return config


async def surveyed(devices, channels):
    config = configured(devices, channels)
    return (await survey(config, config.chambers))["a"]


class Bench:
    def __init__(self, fleet):
        self.fleet = fleet
        self.history = []  # the readings of every tick

    @property
    def errors(self):
        return {device: problem.detail for device, problem in self.fleet.link_errors("a").items()}

    @property
    def kinds(self):
        return {device: problem.kind for device, problem in self.fleet.link_errors("a").items()}

    async def tick(self):
        self.fleet.poll()
        await asyncio.sleep(0.004)
        self.history.append(self.fleet.take()["a"])
        return self.history[-1]

    async def round(self):
        """The readings of one whole round."""
        self.fleet.poll()
        await self.fleet.settled(60)
        return self.fleet.take()["a"]

    async def until(self, condition, between=lambda: None):
        """Ticks until `condition(readings)`, and returns those readings."""
        deadline = time.monotonic() + 60
        while not condition(readings := await self.tick()):
            assert time.monotonic() < deadline, f"gave up; the errors are {self.errors}"
            between()
        return readings

    def values(self, channel):
        return {readings[channel] for readings in self.history if channel in readings}


@asynccontextmanager
async def bench(*arguments, **options):
    fleet = Fleet(configured(*arguments, **options))
    await fleet.start()
    try:
        yield Bench(fleet)
    finally:
        await fleet.stop()
