"""Finds the mistakes that show only when channels are compared, such as two that write to one register."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from chamber.config.chamber import ChamberConfig
from chamber.config.devices import (
    MODBUS_AREAS,
    ChannelSettings,
    DeviceSettings,
    LineSettings,
    ModbusChannel,
    ModbusSettings,
    MqttChannel,
    published_topic,
)
from chamber.config.links import Endpoint
from chamber.config.root import Config
from chamber.devices import payloads
from chamber.devices.network import canonical_host, look_up
from forecasting.errors import InputError

_LOOK_UP_TIMEOUT_S = 2.0


class Place(NamedTuple):
    """Names a register or topic that a channel uses."""

    key: str  # the channel's key that names it
    name: str
    role: Literal["value", "setting", "write"]  # a setting, such as the decimal places, serves many channels
    part: str = ""  # one value among the several that a topic carries


class ChannelUse(NamedTuple):
    chamber: str
    channel: str
    place: Place
    is_written: bool  # [chamber.control] writes this channel

    def __str__(self) -> str:
        return f"channels.{self.channel}.{self.place.key} of {self.chamber}"


def check_wiring(config: Config, path: Path | None = None) -> None:
    """Refuse a mistake, naming the file if it is given. Looking up host names can take two seconds."""
    for find in (_serial_port_conflicts, _unwritable_channels, _collisions):
        for mistake in find(config.chambers):
            raise InputError(f"{path}: {mistake}" if path else mistake)


def write_identity(chamber: ChamberConfig, channel: str) -> str:
    """Name the place that a channel is written to, such as "10.0.0.5:502 unit 1, holding register 9".

    Any two configurations that write there give the same text. Looking up a host name can take two seconds.
    """
    settings = chamber.channels[channel]
    device = chamber.devices[settings.device]
    host, *_ = _look_up_all({device.endpoint})[device.endpoint]
    place = next(each.name for each in _places(settings) if each.role == "write")
    return f"{device.identity(host)}, {place}"


def _serial_port_conflicts(chambers: Sequence[ChamberConfig]) -> Iterator[str]:
    first: dict[str, tuple[str, object]] = {}
    for chamber in chambers:
        for name, device in chamber.devices.items():
            if isinstance(device, LineSettings) and (endpoint := device.endpoint).is_serial:
                key = f"devices.{name} of {chamber.name}"
                line = endpoint.scheme, device.baud, device.parity, device.stop_bits
                other, its_line = first.setdefault(canonical_host(endpoint), (key, line))
                if line != its_line:
                    yield (
                        f"{other} and {key} are both on {endpoint.host}, but differ in baud, parity, "
                        "stop_bits or protocol. Make them the same."
                    )


def _unwritable_channels(chambers: Sequence[ChamberConfig]) -> Iterator[str]:
    for chamber in chambers:
        for name in chamber.written_channels:
            channel = chamber.channels[name]
            if objection := _why_not_writable(channel, chamber.devices[channel.device]):
                yield f"channels.{name} of {chamber.name}: [chamber.control] writes to it, but {objection}."


def _why_not_writable(channel: ChannelSettings, device: DeviceSettings) -> str:
    if isinstance(channel, MqttChannel):
        if channel.invert:
            return "it is inverted. Remove invert"
        return "" if channel.write_topic else "it has no write_topic. Give it one"
    if not (isinstance(channel, ModbusChannel) and isinstance(device, ModbusSettings)):
        return f'{device.endpoint.scheme}:// is read-only. Use mode = "advise", or Modbus for this channel'
    if channel.is_bit or channel.invert or channel.frost_point or channel.add_address is not None:
        return "it is a bit or a converted value. Give it a whole holding register"
    if channel.registers != "holding" and not channel.write_address:
        return "it is an input register. Give it a holding register, or a write_address"
    if channel.width == 2 and device.write_function == 6:
        return f"it is a {channel.type}, and function 6 takes one register. Use function 16"
    starts = {*channel.write_address, *([channel.address] if channel.registers == "holding" else [])}
    if channel.width == 2 and any(start + 1 in starts for start in starts):
        return f"a {channel.type} takes two registers, so its write_address overlaps its own. Mend it"
    return ""


def _collisions(chambers: Sequence[ChamberConfig]) -> Iterator[str]:
    if not any(chamber.is_controlled for chamber in chambers):
        return
    hosts = _look_up_all({device.endpoint for chamber in chambers for device in chamber.devices.values()})
    by_place: dict[str, list[ChannelUse]] = defaultdict(list)
    for chamber in chambers:
        for name, channel in chamber.channels.items():
            device, is_written = chamber.devices[channel.device], name in chamber.written_channels
            for host, place in product(hosts[device.endpoint], _places(channel)):
                if is_written or place.role != "write":
                    use = ChannelUse(chamber.name, name, place, is_written)
                    by_place[f"{place.name} on {device.identity(host)}"].append(use)
    for where, uses in by_place.items():
        for ours in (use for use in uses if use.is_written and use.place.role != "setting"):
            for other in (use for use in uses if _collide(ours, use)):
                is_another = (other.chamber, other.channel) != (ours.chamber, ours.channel)
                written = "both" if other.is_written and is_another else ours.channel
                yield (
                    f"{ours} and {other} both use {where}, and [chamber.control] writes to {written}. "
                    "Give each its own, or mend the device's url or unit."
                )


def _places(channel: ChannelSettings) -> Iterator[Place]:
    """Yield the registers or topics that a channel uses, if its protocol can write."""
    if isinstance(channel, MqttChannel):
        if channel.write_topic is not None:
            yield Place("write_topic", f"the topic {channel.write_topic}", "write")
        part = ".".join(payloads.steps(channel.json_path)) if channel.json_path else str(channel.field or "")
        yield Place("topic", f"the topic {published_topic(channel.topic)}", "value", part)
    elif isinstance(channel, ModbusChannel):
        area = MODBUS_AREAS[channel.registers]
        write_key = "write_address" if channel.write_address else "address"
        for word in range(channel.width):
            for address in channel.write_address or [channel.address]:
                yield Place(write_key, f"holding register {address + word}", "write")
            for key, address in channel.value_addresses().items():
                yield Place(key, f"{area} {address + word}", "value")
        for key, address in channel.setting_addresses().items():
            yield Place(key, f"{area} {address}", "setting")


def _collide(ours: ChannelUse, other: ChannelUse) -> bool:
    if ours.place.part and other.place.part and ours.place.part != other.place.part:
        return False
    if ours.channel != other.channel or other.place.role == "setting":
        return True
    # A set point is read where it is written, and a second chamber may watch it.
    return ours.chamber != other.chamber and other.is_written


def _look_up_all(endpoints: set[Endpoint]) -> dict[Endpoint, list[str]]:
    """Return each host's addresses and then its own name, which is all that is left if no answer comes."""
    hosts = {each: [canonical_host(each)] for each in endpoints}
    lookups = {look_up(canonical_host(each)): each for each in endpoints if not each.is_serial}
    for lookup in wait(lookups, _LOOK_UP_TIMEOUT_S).done:
        endpoint = lookups[lookup]
        found = {canonical_host(endpoint._replace(host=address)) for address in lookup.result()}
        # IPv4 comes first, as that is how the other configuration is likely to have it.
        hosts[endpoint] = [*sorted(found, key=lambda address: (":" in address, address)), *hosts[endpoint]]
    return hosts
