"""Writes the files that a new installation starts from."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from string import Template

from chamber.config.links import PORTS, SERIAL
from chamber.config.presets import MODBUS, Raw, presets
from forecasting.errors import InputError

SIMULATOR = "simulator"
SIMULATOR_ADDRESS = "127.0.0.1:5020"

_PACKAGE = Path(__file__).parent.parent
_SIMULATOR_REGISTERS = (
    "chamber_rh chamber_temp temp_tank dew_tank dew_point ambient_temp ambient_rh "
    "rh_setpoint temp_setpoint dew_tank_setpoint temp_tank_setpoint door"
)


def choices() -> dict[str, Raw]:
    """Return what a file can start from: the presets that can give chamber_rh, and devices that have none."""
    known = {name: each for name, each in presets().items() if "ambient_rh" not in each["channels"]}
    return known | {
        "modbus": {"title": "Any other Modbus device", "links": MODBUS},
        "mqtt": {"title": "Sensors that publish to an MQTT broker", "links": ["mqtt", "mqtts"]},
        SIMULATOR: {"title": "`chamber-sim serve`, for a rehearsal", "links": MODBUS},
    }


def find_choice(name: str) -> Raw:
    if name not in choices():
        problem = "measures the room; add it to the file afterwards" if name in presets() else "is no preset"
        raise InputError(f"{name!r} {problem}. Choose from {', '.join(choices())}.")
    return choices()[name]


def needs_channels(preset: str) -> bool:
    """Return whether the user must say where humidity and temperature are."""
    return preset != SIMULATOR and not find_choice(preset).get("channels")


def url_for(preset: str, address: str) -> str:
    """Return the URL that a host, HOST:PORT or serial port stands for. A URL stands for itself."""
    choice, address = find_choice(preset), address.strip()
    port = f":{choice['port']}" if "port" in choice and not set(address) & {":", "/"} else ""
    for scheme in choice["links"]:
        if address.startswith(f"{scheme}://"):
            return address
        if "://" not in address and (PORTS[scheme] == SERIAL) == address.startswith("/"):
            return f"{scheme}://{address}{port}"
    links = " or ".join(f"{link}://" for link in choice["links"])
    raise InputError(f"That address does not suit {preset}, which is reached by {links}.")


@dataclass
class Answers:
    """Holds what `chamber init` has been told. A value of None leaves its key out of the file."""

    preset: str = SIMULATOR
    address: str = SIMULATOR_ADDRESS
    name: str = "hall-a"
    standard: str = "en717-1"
    unit: int | None = None
    baud: int | None = None
    parity: str | None = None
    rh: str | None = None  # a register, S7 address or topic
    temp: str | None = None
    type: str | None = None
    scale: float | None = None


def starter_text(answers: Answers, existing: str | None = None) -> str:
    """Return a new file's text, or the `existing` text with one more chamber after it."""
    preset = answers.preset if answers.preset in presets() else None
    link = {"url": url_for(answers.preset, answers.address), "preset": preset}
    settings = link | {"unit": answers.unit, "baud": answers.baud, "parity": answers.parity}
    device = "broker" if answers.preset == "mqtt" else "plc"
    lines = [
        f"{name:<18} = {{ {', '.join(_pairs({'device': device} | keys))} }}"
        for name, keys in _channels(answers).items()
    ]
    if not lines:
        lines = [f"# The preset gives {', '.join(find_choice(answers.preset)['channels'])}."]
    template = Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")
    head, heading, table = template.partition("\n[[chamber]]")
    table = Template(table).substitute(
        name=_toml(answers.name),
        standard=_toml(answers.standard),
        device=device,
        settings="\n".join(_pairs(settings)),
        channels="\n".join(lines),
    )
    return (head if existing is None else existing) + heading + table


def _channels(answers: Answers) -> dict[str, Raw]:
    if not needs_channels(answers.preset):
        if any(given is not None for given in (answers.rh, answers.temp, answers.type, answers.scale)):
            raise InputError(f"{answers.preset} has its own map. Leave out --rh, --temp, --type and --scale.")
        names = _SIMULATOR_REGISTERS.split() if answers.preset == SIMULATOR else []
        return {name: {"address": at, "type": "int16", "scale": 0.01} for at, name in enumerate(names)}
    if not answers.rh:
        raise InputError(f"{answers.preset} has no fixed map. Say where the humidity is, with --rh.")
    key = "topic" if answers.preset == "mqtt" else "address"
    decoding = {"type": answers.type, "scale": answers.scale}
    return {
        name: {key: _register(at) if answers.preset == "modbus" else at} | decoding
        for name, at in (("chamber_rh", answers.rh), ("chamber_temp", answers.temp))
        if at
    }


def _register(text: str) -> int:
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        raise InputError(f"{text!r} is not a register. Give its number as on the wire, from 0.") from None


def _pairs(keys: Raw) -> list[str]:
    return [f"{key} = {_toml(value)}" for key, value in keys.items() if value is not None]


def _toml(value: object) -> str:
    """Write a string or a number as JSON, which for these is TOML too."""
    return json.dumps(value, ensure_ascii=False)


def copy_deployment(folder: Path) -> None:
    """Copy deploy/, unless that would overwrite any file."""
    # A wheel has deploy/ inside the package; a checkout has it alongside.
    source = next(path for path in (_PACKAGE / "deploy", _PACKAGE.parent / "deploy") if path.is_dir())
    copies = {folder / each.relative_to(source): each for each in source.rglob("*") if each.is_file()}
    for copy in copies:
        refuse_existing(copy, "remove it first")
    # The containers run as other users. None of these files holds a secret.
    umask = os.umask(0o022)
    try:
        for copy, original in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(original.read_bytes())
    finally:
        os.umask(umask)


def refuse_existing(path: Path, remedy: str) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists and was left alone. Name another path, or {remedy}.")
