"""Reads every channel once, for a person who is commissioning a chamber."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

from chamber import channels
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.devices.device import BadReadingError, Change, ChannelInspection
from chamber.devices.fleet import Fleet

_NEAR_TARGET_RH = (channels.RH, channels.RH_SETPOINT, channels.AMBIENT_RH)
_NEAR_TARGET_TEMP = (channels.TEMP, channels.TEMP_SETPOINT, channels.TEMP_TANK, channels.AMBIENT_TEMP)
_ORDERS, _SCALES = ("big", "little"), (1, 0.1, 0.01, 0.001)
# Each group mends one usual mistake. The likeliest mistake comes first.
_CORRECTIONS: list[list[Change]] = [
    [{"word_order": order} for order in _ORDERS],
    [{"type": "float32", "scale": 1}],
    [{"type": signed} for signed in ("int8", "int16", "int32")],
    [{"scale": scale} for scale in _SCALES],
    [{"type": "int32", "scale": scale} for scale in _SCALES],
    [{"byte_order": order} for order in _ORDERS],
    [{"byte_order": order, "word_order": words} for order in _ORDERS for words in _ORDERS],
]


async def survey(config: Config, chambers: Sequence[ChamberConfig]) -> dict[str, list[ChannelInspection]]:
    """Read each channel once, and return the results by chamber. Nothing is written to any device."""
    fleet = Fleet(config.model_copy(update={"chambers": tuple(chambers)}))
    await fleet.start()
    try:
        found = await asyncio.gather(*(_inspect(each, fleet) for each in chambers))
    finally:
        await fleet.stop()
    return dict(zip(fleet.devices, found, strict=True))


def readings(findings: Iterable[ChannelInspection]) -> dict[str, float]:
    """Return the values that the daemon would record, by channel."""
    return {each.channel: each.value for each in findings if each.value is not None and not each.problem}


async def _inspect(chamber: ChamberConfig, fleet: Fleet) -> list[ChannelInspection]:
    visits = await asyncio.gather(*(device.inspect() for device in fleet.devices[chamber.name].values()))
    found = {finding.channel: finding for visit in visits for finding in visit}
    for finding in found.values():
        _add_remarks(chamber, finding)
    return [found[name] for name in chamber.channels]


def _add_remarks(chamber: ChamberConfig, finding: ChannelInspection) -> None:
    name, value, usual = finding.channel, finding.value, None
    if chamber.target and name in (*_NEAR_TARGET_RH, *_NEAR_TARGET_TEMP):
        usual = chamber.target.rh if name in _NEAR_TARGET_RH else chamber.target.temp
    if value is None or not _is_likely(name, value):
        finding.hint = finding.hint or _suggestion(finding, usual)
    if value is None:
        return
    lowest, highest = chamber.channels[name].plausible(name)
    celsius = (value - 32) * 5 / 9
    if not lowest <= value <= highest:
        finding.problem = f"{value:g} is outside the valid range, {lowest:g} to {highest:g}"
    elif name in _NEAR_TARGET_TEMP and usual is not None and abs(celsius - usual) < 8 < value - usual:
        finding.hint = f"With fahrenheit = true it would read {celsius:.2f} °C."


def _is_likely(name: str, value: float) -> bool:
    """Return whether the value is usual. This is stricter than the valid range, as it only prompts a hint."""
    if name in channels.HUMIDITIES:
        return 1 <= value <= 105
    if name in channels.TEMPERATURES:
        return value == 0 or (-45 <= value <= 100 and abs(value) >= 1e-3)
    return value == 0 or 1e-4 <= abs(value) <= 1e6


def _suggestion(finding: ChannelInspection, usual: float | None) -> str:
    """Name the setting that gives a likely value, if one does. Of several, take the nearest to `usual`."""
    if finding.decode_with is None:
        return ""
    for group in _CORRECTIONS:
        likely = {}
        for change in group:
            # A change may not suit this channel, or may need addresses that were not read.
            with suppress(BadReadingError, ValueError, KeyError):
                if _is_likely(finding.channel, value := finding.decode_with(change)):
                    likely[value] = " and ".join(f"{key} = {json.dumps(new)}" for key, new in change.items())
        if likely:
            value = min(likely, key=lambda each: abs(each - (usual or 30)))
            reading = f"{value:g} {channels.unit(finding.channel)}".rstrip()
            return f"With {likely[value]} it would read {reading}."
    return ""
