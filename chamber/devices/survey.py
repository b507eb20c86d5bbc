"""Reads every channel once, for a person who is commissioning a chamber."""

import asyncio
from dataclasses import dataclass, replace

from chamber.channels import AMBIENT_RH, AMBIENT_TEMP, RH, RH_SETPOINT, TEMP, TEMP_SETPOINT, TEMP_TANK
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.devices.errors import BadReadingError, DeviceError
from chamber.devices.fleet import Device, Fleet
from chamber.devices.modbus import ModbusDevice
from chamber.devices.mqtt import MqttDevice, wait_until
from chamber.devices.suggestions import is_likely, suggest

_NEAR_THE_TARGET = {
    **dict.fromkeys((RH, RH_SETPOINT, AMBIENT_RH), "rh"),
    **dict.fromkeys((TEMP, TEMP_SETPOINT, TEMP_TANK, AMBIENT_TEMP), "temp"),
}


@dataclass(frozen=True)
class Finding:
    channel: str
    source: str
    raw: str = ""
    value: float | None = None
    problem: str = ""  # why the daemon would record nothing
    hint: str = ""


async def survey(config: Config) -> dict[str, list[Finding]]:
    """The findings by chamber. Nothing is written to any device."""
    fleet = Fleet(config)
    await fleet.start()
    try:
        found = await asyncio.gather(*(_chamber(each, fleet.devices[each.name]) for each in config.chambers))
    finally:
        await fleet.stop()
    return {chamber.name: findings for chamber, findings in zip(config.chambers, found, strict=True)}


async def _chamber(chamber: ChamberConfig, devices: dict[str, Device]) -> list[Finding]:
    visits = (
        _modbus(chamber, device) if isinstance(device, ModbusDevice) else _mqtt(device)
        for device in devices.values()
    )
    found = {finding.channel: finding for visit in await asyncio.gather(*visits) for finding in visit}
    return [_judged(chamber, found[name]) for name in chamber.channels]


async def _modbus(chamber: ChamberConfig, device: ModbusDevice) -> list[Finding]:
    try:
        while not await device.poll():
            await asyncio.sleep(device.link.rest_left(device.config.unit))
    except DeviceError as error:
        return [Finding(name, str(one.span), problem=str(error)) for name, one in device.channels.items()]
    return [_register(chamber, device, name) for name in device.channels]


def _register(chamber: ChamberConfig, device: ModbusDevice, name: str) -> Finding:
    channel = device.channels[name]
    finding = Finding(name, str(channel.span))
    for span in (channel.span, *channel.settings):
        if span in device.refusals:
            hint = "Addresses count from 0, as on the wire: a manual's 40001 is holding register 0."
            return replace(finding, problem=device.refusals[span], hint=hint)
    finding = replace(finding, raw=" ".join(f"{word:04X}" for word in device.words[channel.span]))
    try:
        value = channel.value(device.words)
    except BadReadingError as error:
        finding = replace(finding, problem=str(error))
        if channel.config.type != "float32":
            return finding  # a fault code, which another scale would only disguise
    else:
        finding = replace(finding, value=value)
        if is_likely(name, value):
            return finding
    hint = suggest(name, channel.config, device.config.word_order, device.words, _usual(chamber, name))
    return replace(finding, hint=hint)


async def _mqtt(device: MqttDevice) -> list[Finding]:
    broker, patience = device.subscriptions.broker, device.config.max_age
    readings: dict[str, float] = {}

    def has_heard_all() -> bool:
        readings.update(device.take())
        return bool(broker.error) or len(readings) == len(device.channels)

    await wait_until(has_heard_all, patience)
    findings = []
    for name, channel in device.channels.items():
        message = channel.topic.latest
        raw = " ".join(message.payload[:40].decode(errors="replace").split()) if message else ""
        silence = "the sensor reports a fault" if message else f"nothing was published within {patience:g} s"
        problem = broker.error or channel.topic.problem or channel.problem or silence
        value = readings.get(name)
        findings.append(
            Finding(name, str(channel.config.topic), raw, value, problem if value is None else "")
        )
    return findings


def _judged(chamber: ChamberConfig, finding: Finding) -> Finding:
    name, value = finding.channel, finding.value
    if value is None:
        return finding
    lowest, highest = chamber.channels[name].plausible(name)
    if not lowest <= value <= highest:
        return replace(finding, problem=f"{value:g} is outside the valid range, {lowest:g} to {highest:g}")
    usual, celsius = _usual(chamber, name), (value - 32) * 5 / 9
    if (
        _NEAR_THE_TARGET.get(name) == "temp"
        and usual is not None
        and abs(celsius - usual) < 8 < value - usual
    ):
        return replace(finding, hint=f"With fahrenheit = true it would read {celsius:.2f} °C.")
    return finding


def _usual(chamber: ChamberConfig, name: str) -> float | None:
    if chamber.target is None or name not in _NEAR_THE_TARGET:
        return None
    return chamber.target.rh if _NEAR_THE_TARGET[name] == "rh" else chamber.target.temp
