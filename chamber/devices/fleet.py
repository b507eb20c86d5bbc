"""Gives the daemon one object for all the devices of all the chambers."""

import asyncio
import ipaddress
import math
import time
from collections.abc import Hashable
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from chamber.config.chamber import ChamberConfig
from chamber.config.devices import SIMULATOR_TOPICS, MqttChannel, MqttSettings, published_topic
from chamber.config.links import BrokerLogin
from chamber.config.root import Config
from chamber.devices.device import Device, DeviceError
from chamber.devices.mqtt import MqttDevice, Subscriber
from chamber.devices.network import canonical_host, is_address
from chamber.devices.polled import Bus, PolledDevice
from chamber.devices.wiring import check_wiring
from chamber.records import Problem
from forecasting.errors import InputError

__all__ = ["DeviceError", "Fleet"]

# Each driver is imported on first use, so that no lab pays for a protocol that it does not have.
_POLLED_DRIVERS = {
    "modbus": "chamber.devices.modbus:ModbusDevice",
    "s7": "chamber.devices.s7:S7Device",
    "weiss": "chamber.devices.text:WeissDevice",
    "espec": "chamber.devices.text:EspecDevice",
}
_SIMULATOR_TIMEOUT_S = 5.0


class Fleet:
    """Owns every device, in one event loop. Only `write`, and `start` at speed, wait for a device."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._chambers = {chamber.name: chamber for chamber in config.chambers}
        self._buses: dict[Hashable, Bus] = {}
        self._brokers: dict[Hashable, Subscriber] = {}
        self.devices = {chamber.name: self._make_devices(chamber) for chamber in config.chambers}

    async def start(self) -> None:
        """Open the connections. A device that is absent is no obstacle, except under accelerated time."""
        # Against a real chamber, accelerated time would falsify both the record and control.
        if self._config.speed != 1:
            self._refuse_unless_configured_for_simulator()
        await asyncio.to_thread(check_wiring, self._config)
        for broker in self._brokers.values():
            broker.start()
        if self._config.speed != 1:
            await self._refuse_unless_simulator_answers()

    async def stop(self) -> None:
        connections: list[Bus | Subscriber] = [*self._buses.values(), *self._brokers.values()]
        await asyncio.gather(*(each.stop() for each in connections))

    def poll(self) -> None:
        """Begin this second's reads."""
        for bus in self._buses.values():
            bus.poll()

    async def settled(self, timeout: float) -> None:
        """Wait for the reads that `poll` began, except on links where nothing answers."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for bus in self._buses.values():
                    await bus.settled()

    def take(self) -> dict[str, dict[str, float]]:
        """Return the readings that have arrived since the last call, by chamber and channel."""
        taken: dict[str, dict[str, float]] = {}
        for chamber, devices in self.devices.items():
            readings = taken[chamber] = {}
            for device in devices.values():
                readings |= device.take()
        return taken

    def link_errors(self, chamber: str) -> dict[str, Problem]:
        """Return the devices that are failing now, and why."""
        return {name: problem for name, each in self.devices[chamber].items() if (problem := each.problem())}

    async def write(self, chamber: str, channel: str, value: float) -> float:
        """Write once, and return what the device then shows. Raises DeviceError."""
        config = self._chambers[chamber]
        if channel not in config.written_channels:
            reason = 'no [chamber.control] with mode = "auto" names it'
            raise DeviceError("denied", f"{channel} is read-only: {reason}")
        if not math.isfinite(value):
            raise DeviceError("bad_value", f"{value} cannot be written to {channel}")
        return await self.devices[chamber][config.channels[channel].device].write(channel, value)

    def _make_devices(self, chamber: ChamberConfig) -> dict[str, Device]:
        devices: dict[str, Device] = {}
        for name, settings in chamber.devices.items():
            channels: dict[str, Any] = {
                key: one for key, one in chamber.channels.items() if one.device == name
            }
            if channels and isinstance(settings, MqttSettings):
                login = tuple(getattr(settings, key) for key in BrokerLogin.model_fields)
                if login not in self._brokers:
                    self._brokers[login] = Subscriber(settings, self._config.speed)
                devices[name] = MqttDevice(settings, channels, self._brokers[login], self._config)
            elif channels:
                address = settings.endpoint._replace(host=canonical_host(settings.endpoint))
                device: PolledDevice = resolve_name(_POLLED_DRIVERS[address.protocol])(settings, channels)
                self._buses.setdefault((address, device.bus_key), Bus(device.link)).join(device)
                devices[name] = device
        return devices

    def _refuse_unless_configured_for_simulator(self) -> None:
        """Refuse, without contacting it, any device that cannot be the simulator."""
        for name, chamber in self._chambers.items():
            for channel in chamber.channels.values():
                host = canonical_host(chamber.devices[channel.device].endpoint)
                is_loopback = is_address(host) and ipaddress.ip_address(host).is_loopback
                if not (is_loopback or host.startswith("/dev/pts/")):
                    raise self._refusal(name, channel.device, "is not on loopback or a pseudo-terminal")
                # A broker on loopback may well carry a real chamber too.
                for topic in (channel.topic, channel.write_topic) if isinstance(channel, MqttChannel) else ():
                    if topic and not published_topic(topic).startswith(SIMULATOR_TOPICS):
                        reason = f"uses the topic {topic}, which is not under {SIMULATOR_TOPICS}"
                        raise self._refusal(name, channel.device, reason)

    async def _refuse_unless_simulator_answers(self) -> None:
        for chamber, devices in self.devices.items():
            for name, device in devices.items():
                if reason := await _why_not_the_simulator(device):
                    await self.stop()
                    raise self._refusal(chamber, name, reason)

    def _refusal(self, chamber: str, device: str, reason: str) -> InputError:
        return InputError(
            f"speed = {self._config.speed:g} is only for the simulator on this computer, but the device "
            f"{device} of {chamber} {reason}. Remove speed, or use `chamber-sim serve`."
        )


async def _why_not_the_simulator(device: Device) -> str:
    deadline = time.monotonic() + _SIMULATOR_TIMEOUT_S
    while True:
        try:
            return "" if await device.is_simulator() else "does not identify itself as the simulator"
        except DeviceError as error:
            if time.monotonic() >= deadline:
                return f"shows no simulator: {error}"
        await asyncio.sleep(0.05)  # it may be starting alongside us
