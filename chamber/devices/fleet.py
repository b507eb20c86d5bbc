"""Every device of every chamber, as the daemon sees them."""

import asyncio
import math
from pathlib import Path

from chamber.config.chamber import ChamberConfig
from chamber.config.devices import DeviceConfig
from chamber.config.links import SERIAL, BrokerLogin
from chamber.config.root import Config
from chamber.devices import simulator_proof
from chamber.devices.bus import Bus
from chamber.devices.errors import DeviceError
from chamber.devices.modbus import ModbusDevice
from chamber.devices.modbus_link import ModbusLink
from chamber.devices.mqtt import MqttDevice
from chamber.devices.subscriptions import Subscriptions
from forecasting.errors import InputError

__all__ = ["Device", "DeviceError", "Fleet"]

Device = ModbusDevice | MqttDevice


class Fleet:
    """Use it from one event loop. Only `write`, and `start` under accelerated time, wait for a device."""

    def __init__(self, config: Config) -> None:
        self._speed = config.speed
        self._chambers = {chamber.name: chamber for chamber in config.chambers}
        self._buses: dict[object, Bus] = {}
        self._brokers: dict[object, Subscriptions] = {}
        self.devices = {chamber.name: self._wire(chamber) for chamber in config.chambers}

    async def start(self) -> None:
        """A device that is absent is no obstacle, except under accelerated time."""
        if self._speed == 1:
            self._start_brokers()
            return
        try:
            await self._start_on_simulators()
        except InputError:
            await self.stop()
            raise

    async def stop(self) -> None:
        await asyncio.gather(
            *(bus.stop() for bus in self._buses.values()),
            *(asyncio.to_thread(subscriptions.broker.stop) for subscriptions in self._brokers.values()),
        )

    def poll(self) -> None:
        """Begin this second's reads."""
        for bus in self._buses.values():
            bus.poll()
        for subscriptions in self._brokers.values():
            subscriptions.unmute_due()

    async def settled(self, timeout: float) -> None:
        """Wait for the reads that `poll` began, except on links where nothing answers."""
        rounds = [bus.round for bus in self._buses.values() if bus.round is not None and bus.answering]
        if rounds:
            await asyncio.wait(rounds, timeout=timeout)

    def take(self) -> dict[str, dict[str, float]]:
        """The readings that have arrived since the last call, by chamber and channel."""
        taken: dict[str, dict[str, float]] = {}
        for chamber, devices in self.devices.items():
            readings = taken[chamber] = {}
            for device in devices.values():
                readings |= device.take()
        return taken

    def link_errors(self, chamber: str) -> dict[str, str]:
        """The devices that are failing now, and why."""
        return {name: error for name, device in self.devices[chamber].items() if (error := device.error)}

    async def write(self, chamber: str, channel: str, value: float) -> float:
        """Write once, and return what the device then shows. Raises DeviceError."""
        config = self._chambers[chamber]
        if config.control is None or channel not in config.control.written_channels():
            raise DeviceError(f'{channel} is read-only: no [chamber.control] with mode = "auto" names it')
        if not math.isfinite(value):
            raise DeviceError(f"{value} cannot be written to {channel}")
        return await self.devices[chamber][config.channels[channel].device].write(channel, value)

    def _wire(self, chamber: ChamberConfig) -> dict[str, Device]:
        _check_writable(chamber)
        devices: dict[str, Device] = {}
        for name, config in chamber.devices.items():
            channels = {key: channel for key, channel in chamber.channels.items() if channel.device == name}
            if not channels:
                continue
            if config.is_mqtt:
                devices[name] = MqttDevice(config, channels, self._subscriptions(config), self._speed)
            else:
                bus = self._bus(config)
                devices[name] = device = ModbusDevice(config, channels, bus.link)
                bus.answering.append(device)
        return devices

    def _bus(self, config: DeviceConfig) -> Bus:
        scheme, host, port = config.endpoint
        # Over Modbus TCP each unit has a connection of its own, and so can hang without delaying another.
        unit = config.unit if scheme == "modbus-tcp" and not config.share_connection else None
        key = Path(host).resolve() if scheme == SERIAL else (scheme, host, port, unit)
        if key not in self._buses:
            self._buses[key] = Bus(ModbusLink(config))
        elif _line_settings(config) != _line_settings(self._buses[key].answering[0].config):
            raise InputError(
                f"The devices on {host} differ in baud, parity or stop_bits. Make them the same."
            )
        return self._buses[key]

    def _subscriptions(self, config: DeviceConfig) -> Subscriptions:
        key = tuple(getattr(config, field) for field in BrokerLogin.model_fields)
        if key not in self._brokers:
            self._brokers[key] = Subscriptions(config, self._speed)
        return self._brokers[key]

    def _start_brokers(self) -> None:
        for subscriptions in self._brokers.values():
            subscriptions.broker.start()

    async def _start_on_simulators(self) -> None:
        named = {
            f"{name} of {chamber}": device
            for chamber, devices in self.devices.items()
            for name, device in devices.items()
        }
        self._refuse_speed({name: simulator_proof.objection_on_paper(one) for name, one in named.items()})
        for subscriptions in self._brokers.values():
            subscriptions.add([simulator_proof.STATE_TOPIC])
        self._start_brokers()
        objections = await asyncio.gather(*map(simulator_proof.objection_on_the_wire, named.values()))
        self._refuse_speed(dict(zip(named, objections, strict=True)))

    def _refuse_speed(self, objections: dict[str, str]) -> None:
        for name, objection in objections.items():
            if objection:
                raise InputError(
                    f"speed = {self._speed:g} is only for the simulator on this computer, but the device "
                    f"{name} {objection}. Remove speed, or use `chamber-sim serve`."
                )


def _line_settings(config: DeviceConfig) -> tuple[int, str, int]:
    return config.baud, config.parity, config.stop_bits


def _check_writable(chamber: ChamberConfig) -> None:
    for name in chamber.control.written_channels() if chamber.control else ():
        where = f"[chamber.control] of {chamber.name} writes to {name}"
        channel = chamber.channels[name]
        if not channel.writable:
            raise InputError(f"{where}. Give that channel a holding register, write_address or write_topic.")
        if channel.width == 2 and chamber.devices[channel.device].write_function == 6:
            raise InputError(
                f"{where}, a {channel.type}, but function 6 takes one register. Use function 16."
            )
