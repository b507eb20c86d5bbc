"""Asks the questions of `chamber init`, tries the answers, and shows what the devices said."""

import asyncio
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Table

from chamber.channels import unit
from chamber.config import starter
from chamber.config.chamber import ChamberConfig
from chamber.config.links import PORTS, SERIAL
from chamber.config.load import parse_config
from chamber.config.presets import presets
from chamber.config.root import Config
from chamber.config.standards import built_in
from chamber.config.starter import Answers
from chamber.devices.device import ChannelInspection
from chamber.devices.survey import survey
from chamber.devices.wiring import check_wiring
from forecasting.errors import InputError

_ADDRESS_KINDS = {
    "modbus": "holding register, counted from 0",
    "mqtt": "topic",
    "s7": "address, such as DB1.DBD0 or VW100",
}
_prompt = partial(typer.prompt, err=True)  # its answer has the type of the default


def interview(answers: Answers, path: Path, existing: str | None) -> bool | None:
    """Return whether the trial worked. The simulator is not tried unless its address is given.

    `existing` is the text of the file that the chamber is added to.
    """

    def configure(given: Answers) -> Config:
        return parse_config(starter.starter_text(given, existing), path)

    if answers.preset and answers.address:
        return _try_new_chamber(configure(answers), path)
    if not sys.stdin.isatty():
        starter.find_choice(answers.preset or starter.SIMULATOR)
        if answers.address or answers.preset not in ("", starter.SIMULATOR):
            raise InputError("Give both --preset and --address, or run this in a terminal to be asked.")
        answers.preset, answers.address = starter.SIMULATOR, starter.SIMULATOR_ADDRESS
        check_wiring(configure(answers), path)
        return None
    if existing is not None:
        check_wiring(parse_config(existing, path), path)  # no answer could mend a mistake in it
    _ask_about_the_chamber(answers, configure)
    while True:
        try:
            _ask_about_the_device(answers)
            if _try_new_chamber(configure(answers), path):
                return True
            if not typer.confirm("Change the answers and try again?", default=True, err=True):
                return False
        except InputError as error:
            print(error, file=sys.stderr)


def show_findings(chamber: ChamberConfig, findings: list[ChannelInspection]) -> bool:
    """Print what was read, and return whether every channel has a reading."""
    table = Table("Channel", "Device", "Source", "Raw", "Value", box=None, padding=(0, 0, 0, 2))
    remarks: dict[str, list[str]] = {}
    for finding in findings:
        name, channel = finding.channel, chamber.channels[finding.channel]
        value = "missing" if finding.problem else f"{finding.value:.10g} {channel.unit or unit(name)}"
        raw = "".join(letter for letter in finding.raw if letter.isprintable())
        table.add_row(name, channel.device, finding.source, raw, value)
        if remark := f"{finding.problem and f'{finding.problem}. '}{finding.hint}".strip():
            remarks.setdefault(remark, []).append(name)
    print(chamber.name)
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)
    for remark, names in remarks.items():
        print(f"  {', '.join(names)}: {remark}")
    for name, device in chamber.devices.items():
        if preset := presets().get(getattr(device, "preset", "")):
            print(f"  {name}: the {preset['title']} preset was not tried on hardware. {preset['note']}")
    print()
    return not any(finding.problem for finding in findings)


def _try_new_chamber(config: Config, path: Path) -> bool:
    check_wiring(config, path)
    chamber = config.chambers[-1]  # a new chamber is appended
    return show_findings(chamber, asyncio.run(survey(config, [chamber]))[chamber.name])


def _ask_about_the_chamber(answers: Answers, configure: Callable[[Answers], object]) -> None:
    # While only the name and the standard are known, the simulator stands in for the device.
    answers.name = name = _ask("The chamber's name", answers.name, lambda it: configure(Answers(name=it)))
    print(f"Standards: {', '.join(built_in())}", file=sys.stderr)
    answers.standard = _ask(
        "Standard", answers.standard, lambda it: configure(Answers(name=name, standard=it))
    )
    for preset, choice in starter.choices().items():
        print(f"  {preset:<16}{choice['title']}", file=sys.stderr)


def _ask_about_the_device(answers: Answers) -> None:
    answers.preset = preset = _ask("Preset", answers.preset, starter.find_choice)
    usual = starter.SIMULATOR_ADDRESS if preset == starter.SIMULATOR else ""
    question = "Address (a host, HOST:PORT or serial port)"
    answers.address = _ask(question, answers.address or usual, lambda it: starter.url_for(preset, it))
    choice, scheme = starter.find_choice(preset), starter.url_for(preset, answers.address).partition("://")[0]
    factory = {"unit": 1, "baud": 9600, "parity": "N"} | choice.get("device", {}) | choice.get("serial", {})
    if choice.get("needs_unit"):
        answers.unit = _prompt("The unit id that is set on it", answers.unit, type=int)
    elif scheme.startswith("modbus"):
        answers.unit = _prompt("Unit id", factory["unit"] if answers.unit is None else answers.unit)
    elif scheme == "espec-serial":
        answers.unit = _prompt("Its address on an RS-485 bus (0 on RS-232)", answers.unit or 0) or None
    else:
        answers.unit = _prompt("The chamber's id", answers.unit or 1) if scheme == "weiss" else None
    if PORTS[scheme] == SERIAL:
        answers.baud = _prompt("Baud", answers.baud or factory["baud"])
        answers.parity = _ask("Parity (N, E or O)", answers.parity or factory["parity"]).upper()
    else:
        answers.baud = answers.parity = None
    if starter.needs_channels(preset):
        _ask_about_the_channels(answers, _ADDRESS_KINDS[preset.partition("-")[0]])
    else:
        answers.rh = answers.temp = answers.type = answers.scale = None


def _ask_about_the_channels(answers: Answers, address_kind: str) -> None:
    answers.rh = _ask(f"Humidity's {address_kind}", answers.rh)
    temp = _ask(f"Temperature's {address_kind} (- for none)", answers.temp)
    answers.temp = None if temp == "-" else temp
    if answers.preset == "modbus":
        answers.type = _ask("Their type (int16, uint16, int32, uint32 or float32)", answers.type or "int16")
    else:
        answers.type = None  # an S7 address has its own
    answers.scale = _prompt("Their scale (0.1 if 45 %RH is sent as 450)", answers.scale or 1.0)


def _ask(question: str, default: str | None, validate: Callable[[str], object] = str) -> str:
    while True:
        answer = str(_prompt(question, default or None)).strip()
        try:
            validate(answer)
        except InputError as error:
            print(error, file=sys.stderr)
        else:
            return answer
