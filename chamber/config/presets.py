"""Fills in a chamber's table from the known devices in presets.toml."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from chamber.config.links import PORTS, SERIAL

MODBUS = ["modbus-tcp", "modbus-rtu-tcp", "modbus-rtu"]
Raw = dict[str, Any]


@cache
def presets() -> dict[str, Raw]:
    tables = tomllib.loads(files("chamber.config").joinpath("presets.toml").read_text(encoding="utf-8"))
    return {name: {"links": MODBUS, "channels": {}, "points": {}} | table for name, table in tables.items()}


def expand_presets(chamber: Raw) -> Raw:
    """Return the chamber's table with each `preset` and `point` written out. What the user wrote wins."""
    devices, channels = chamber.get("devices", {}), chamber.get("channels", {})
    if not (_holds_tables(devices) and _holds_tables(channels)):
        return chamber  # the schema has better words for this
    chosen = {name: _preset_of(name, device) for name, device in devices.items() if "preset" in device}
    channels = channels | _offered_channels(chosen, channels)
    return chamber | {
        "devices": devices | {name: preset["device"] | devices[name] for name, preset in chosen.items()},
        "channels": {name: _with_point(name, channel, chosen) for name, channel in channels.items()},
    }


def _holds_tables(table: object) -> bool:
    return isinstance(table, dict) and all(isinstance(entry, dict) for entry in table.values())


def _preset_of(name: str, device: Raw) -> Raw:
    """Return the device's preset, with the part that is particular to its kind of link folded in."""
    preset = presets().get(str(device["preset"]))
    if preset is None:
        raise ValueError(f"device {name}: no preset {device['preset']!r}; choose from {', '.join(presets())}")
    scheme = str(device.get("url")).partition("://")[0]
    if scheme not in preset["links"]:
        links = " or ".join(f"{link}://" for link in preset["links"])
        raise ValueError(f"device {name}: the {preset['title']} is reached by {links}")
    if preset.get("needs_unit") and "unit" not in device:
        raise ValueError(f"device {name}: give the unit id that is set on the {preset['title']}, as unit")
    overrides = {} if scheme == "modbus-tcp" else preset.get("rtu_points", {})
    return preset | {
        "device": preset.get("device", {}) | (preset.get("serial", {}) if PORTS[scheme] == SERIAL else {}),
        "points": {point: keys | overrides.get(point, {}) for point, keys in preset["points"].items()},
    }


def _offered_channels(chosen: dict[str, Raw], written: dict[str, Raw]) -> dict[str, Raw]:
    """Return the presets' usual channels, except for devices whose points the user has picked."""
    offered: dict[str, Raw] = {}
    for device, preset in chosen.items():
        if any(channel.get("device") == device and "point" in channel for channel in written.values()):
            continue
        for name, point in preset["channels"].items():
            if name in offered:
                raise ValueError(
                    f"both {offered[name]['device']} and {device} offer {name}: choose one, "
                    f'as in {name} = {{ device = "{device}", point = "{point}" }}'
                )
            if name not in written:
                offered[name] = {"device": device, "point": point}
    return offered


def _with_point(name: str, channel: Raw, chosen: dict[str, Raw]) -> Raw:
    if "point" not in channel:
        return channel
    preset = chosen.get(str(channel.get("device")))
    if preset is None:
        raise ValueError(f"channel {name} names a point, so its device needs a preset")
    point = preset["points"].get(str(channel["point"]))
    if point is None:
        points = ", ".join(preset["points"])
        offer = f"the points {points}" if points else "no fixed map: give an address"
        raise ValueError(f"channel {name}: the {preset['title']} has {offer}")
    return {**point, **{key: value for key, value in channel.items() if key != "point"}}
