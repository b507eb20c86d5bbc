"""Completes and tries the answers to `chamber init`. An earlier answer is offered as the default."""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from chamber.cli.check import show_findings
from chamber.config import starter
from chamber.config.links import SERIAL
from chamber.config.load import parse_config
from chamber.config.root import Config
from chamber.config.standards import built_in
from chamber.devices.settings import PORTS
from chamber.devices.survey import survey
from forecasting.errors import InputError

_PLACES = {
    "modbus": "holding register, counted from 0",
    "mqtt": "topic",
    "s7": "address, such as DB1.DBD0 or VW100",
}


@dataclass
class Interview:
    answers: starter.Answers
    path: Path
    existing: str | None  # the text of the file that the chamber is added to

    def run(self) -> bool | None:
        """Return whether the trial worked. The simulator is not tried unless its address is given."""
        answers = self.answers
        if answers.preset and answers.address:
            return self._try()
        if sys.stdin.isatty():
            return self._ask_until_it_works()
        starter.find_choice(answers.preset or starter.SIMULATOR)
        if answers.address or answers.preset not in ("", starter.SIMULATOR):
            raise InputError("Give both --preset and --address, or run this in a terminal to be asked.")
        answers.preset, answers.address = starter.SIMULATOR, starter.SIMULATOR_ADDRESS
        self._config(answers)
        return None

    def _ask_until_it_works(self) -> bool:
        answers = self.answers
        if self.existing is not None:
            parse_config(self.existing, self.path)  # no answer could mend a mistake in it
        answers.name = _ask(
            "The chamber's name", answers.name, lambda it: self._config(starter.Answers(name=it))
        )
        print(f"Standards: {', '.join(built_in())}", file=sys.stderr)
        answers.standard = _ask(
            "Standard",
            answers.standard,
            lambda it: self._config(starter.Answers(name=answers.name, standard=it)),
        )
        for name, choice in starter.choices().items():
            print(f"  {name:<16}{choice['title']}", file=sys.stderr)
        while True:
            try:
                _ask_about_the_device(answers)
                if self._try():
                    return True
            except InputError as error:
                print(error, file=sys.stderr)
                continue
            if not typer.confirm("Change the answers and try again?", default=True, err=True):
                return False

    def _try(self) -> bool:
        config = self._config(self.answers)
        chamber = config.chamber(self.answers.name)
        findings = asyncio.run(survey(config.model_copy(update={"chambers": (chamber,)})))[chamber.name]
        show_findings(chamber, findings)
        return not any(finding.problem for finding in findings)

    def _config(self, answers: starter.Answers) -> Config:
        # While only the name and the standard are known, the simulator stands in for the device.
        text = starter.starter_text(answers, self.existing)
        return parse_config(text, self.path, for_devices=answers is self.answers)


def _ask_about_the_device(answers: starter.Answers) -> None:
    answers.preset = preset = _ask("Preset", answers.preset, starter.find_choice)
    usual = starter.SIMULATOR_ADDRESS if preset == starter.SIMULATOR else ""
    answers.address = _ask(
        "Address (a host, HOST:PORT or serial port)",
        answers.address or usual,
        lambda it: starter.url_for(preset, it),
    )
    choice, scheme = starter.find_choice(preset), starter.url_for(preset, answers.address).partition("://")[0]
    factory = {"unit": 1, "baud": 9600, "parity": "N"} | choice.get("device", {}) | choice.get("serial", {})
    if choice.get("needs_unit"):
        answers.unit = typer.prompt("The unit id that is set on it", answers.unit, type=int, err=True)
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
        _ask_about_the_channels(answers, _PLACES[preset.partition("-")[0]])
    else:
        answers.rh = answers.temp = answers.type = answers.scale = None


def _ask_about_the_channels(answers: starter.Answers, place: str) -> None:
    answers.rh = _ask(f"Humidity's {place}", answers.rh)
    temp = _ask(f"Temperature's {place} (- for none)", answers.temp)
    answers.temp = None if temp == "-" else temp
    if answers.preset == "modbus":
        answers.type = _ask("Their type (int16, uint16, int32, uint32 or float32)", answers.type or "int16")
    else:
        answers.type = None  # an S7 address has its own
    answers.scale = _prompt("Their scale (0.1 if 45 %RH is sent as 450)", answers.scale or 1.0)


def _ask(question: str, default: str | None, judge: Callable[[str], object] = str) -> str:
    while True:
        answer = str(_prompt(question, default or None)).strip()
        try:
            judge(answer)
        except InputError as error:
            print(error, file=sys.stderr)
        else:
            return answer


def _prompt(question: str, default: object) -> Any:
    """Ask, and return an answer of the default's type."""
    return typer.prompt(question, default, err=True)
