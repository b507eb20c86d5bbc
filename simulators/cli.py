"""Defines the chamber-sim command. Each command imports what it needs, so that --help is quick."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

if TYPE_CHECKING:
    from simulators.plant import Chamber

PASSWORD_VARIABLE = "CHAMBER_SIM_MQTT_PASSWORD"

app = typer.Typer(
    help="A simulated dew-point chamber.\n\nExample: chamber-sim serve --scenario steps --speed 60",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

ScenarioOption = Annotated[
    str, Option(help="What happens to the chamber; `chamber-sim scenarios` lists them.")
]
Seed = Annotated[int, Option(min=0, help="Picks the chamber, its weather and its noise.")]
Onset = Annotated[
    int | None,
    Option(min=0, help="The minute at which the scenario's events begin. By default, from the seed."),
]
ModeOption = Annotated[
    Literal["tanks", "climate"],
    Option(help="Whether its controller follows tank set points, or RH and temperature set points."),
]
LagScale = Annotated[float, Option(help="Stretches every lag of the chamber; from 0.25 to 4.")]
RhOption = Annotated[float, Option(help="The first RH set point, in %RH.")]
TempOption = Annotated[float, Option(help="The first temperature set point, in °C.")]
Skip = Annotated[int, Option(min=0, help="Begin this many minutes into the scenario.")]


@app.callback(invoke_without_command=True)
def show_version(asked: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"chamber-sim {version('chamber-companion')}")
        raise typer.Exit


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has seen enough, and Typer ends quietly
    except (ValueError, OSError) as error:
        typer.echo(f"chamber-sim: {error}", err=True)
        raise typer.Exit(2) from None


def make_chamber(
    scenario: str, seed: int, onset: int | None, mode: ModeOption, lag_scale: float, rh: float, temp: float
) -> "Chamber":
    from simulators.scenarios import find_scenario, make_cabinet, make_plant

    if find_scenario(scenario).is_cabinet:
        return make_cabinet(scenario, seed, onset_minutes=onset, rh=rh, temp=temp)
    return make_plant(scenario, seed, onset_minutes=onset, mode=mode, lag_scale=lag_scale, rh=rh, temp=temp)


def parse_start(text: str) -> datetime:
    with suppress(ValueError):
        if (start := datetime.fromisoformat(text)).tzinfo:
            return start
    raise ValueError(f"--start needs a time with its offset, such as 2026-03-01T08:00+08:00, not {text!r}")


@app.command()
def serve(
    scenario: ScenarioOption = "steady",
    seed: Seed = 0,
    speed: Annotated[float, Option(help="Simulated seconds in each real second.")] = 1.0,
    skip: Skip = 0,
    onset: Onset = None,
    mode: ModeOption = "tanks",
    lag_scale: LagScale = 1.0,
    rh: RhOption = 45.0,
    temp: TempOption = 23.0,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="For Modbus TCP; 0 picks a free one.")] = 5020,
    rtu_tcp_port: Annotated[int | None, Option(min=0, max=65535, help="Also serve RTU over TCP.")] = None,
    serial: Annotated[str | None, Option(metavar="TTY", help="Also serve Modbus RTU, 8N1.")] = None,
    baud: Annotated[int, Option(min=50, max=4_000_000, help="For the serial ports.")] = 9600,
    unit: Annotated[int, Option(min=1, max=247, help="The unit id, or the chamber's id.")] = 1,
    mqtt: Annotated[str | None, Option(metavar="HOST:PORT", help="Also publish to this broker.")] = None,
    mqtt_prefix: Annotated[str, Option(help="The first part of every topic.")] = "chamber-sim",
    mqtt_user: Annotated[str | None, Option(help=f"Its password goes in ${PASSWORD_VARIABLE}.")] = None,
    s7_port: Annotated[int | None, Option(min=0, max=65535, help="Also serve as a Siemens S7.")] = None,
    weiss_port: Annotated[int | None, Option(min=0, max=65535, help="Also serve Weiss SimServ.")] = None,
    espec_port: Annotated[int | None, Option(min=0, max=65535, help="Also serve as an ESPEC.")] = None,
    espec_serial: Annotated[str | None, Option(metavar="TTY", help="Also serve as an ESPEC, 8N1.")] = None,
) -> None:
    """Serve a chamber on Modbus, and any other protocols, until stopped.

    Holding register 0 is RH and 1 is temperature, in hundredths.

    Example: chamber-sim serve --scenario failing-chiller --onset 60 --speed 60
    """
    import asyncio

    from simulators import modbus, text
    from simulators.mqtt import on_broker
    from simulators.serving import Server

    async def serve_until_stopped(plant: "Chamber") -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with Server(plant, speed, host, unit) as server:
            if mqtt:
                await on_broker(server, mqtt, mqtt_prefix, mqtt_user, os.environ.get(PASSWORD_VARIABLE))
            if rtu_tcp_port is not None:
                await modbus.on_tcp(server, rtu_tcp_port, rtu=True)
            if serial:
                await modbus.on_serial(server, serial, baud)
            if s7_port is not None:
                from simulators import s7  # snap7 is slow to load

                s7.on_tcp(server, s7_port)
            if weiss_port is not None:
                await text.on_tcp(server, text.WEISS, weiss_port)
            if espec_port is not None:
                await text.on_tcp(server, text.ESPEC, espec_port)
            if espec_serial:
                text.on_serial(server, text.ESPEC, espec_serial, baud)
            # Last, so that whoever finds this port open can use every interface.
            await modbus.on_tcp(server, port)
            *others, main_interface = server.interfaces
            typer.echo("\n".join([main_interface, *others]))
            await stop.wait()

    logging.basicConfig(format="chamber-sim: %(message)s")
    with refusing_bad_input():
        plant = make_chamber(scenario, seed, onset, mode, lag_scale, rh, temp)
        plant.advance(skip * 60)
        asyncio.run(serve_until_stopped(plant))


@app.command()
def log(
    scenario: ScenarioOption = "steady",
    seed: Seed = 0,
    minutes: Annotated[int | None, Option(min=1, help="By default, to the scenario's end.")] = None,
    every: Annotated[Literal["second", "minute"], Option(help="Readings, or minute means.")] = "minute",
    out: Annotated[Path | None, Option(help="The CSV file. By default, standard output.")] = None,
    start: Annotated[str, Option(help="The time at which the scenario starts.")] = "2026-01-01T00:00+00:00",
    truth: Annotated[bool, Option("--truth", help="Add true RH, temperature and condensed water.")] = False,
    skip: Skip = 0,
    onset: Onset = None,
    mode: ModeOption = "tanks",
    lag_scale: LagScale = 1.0,
    rh: RhOption = 45.0,
    temp: TempOption = 23.0,
) -> None:
    """Write a scenario as CSV: the time, and a column for each channel.

    Example: chamber-sim log --scenario mixed --seed 7 --out mixed.csv
    """
    from simulators.recording import write_log
    from simulators.scenarios import find_scenario

    with refusing_bad_input():
        origin = parse_start(start)
        plant = make_chamber(scenario, seed, onset, mode, lag_scale, rh, temp)
        minutes = minutes or find_scenario(scenario).hours * 60 - skip
        if minutes <= 0:
            raise ValueError(f"--skip {skip} passes the end of {scenario}; say how long with --minutes")
        plant.advance(skip * 60)
        with out.open("w", encoding="utf-8") if out else nullcontext(sys.stdout) as file:
            write_log(plant, minutes, origin, file, seconds=every == "second", truth=truth)


@app.command()
def scenarios() -> None:
    """List the scenarios, and how long each takes to play out.

    Example: chamber-sim scenarios
    """
    from simulators.scenarios import SCENARIOS

    for name, scenario in SCENARIOS.items():
        typer.echo(f"{name:<20}{scenario.hours:>4} h  {scenario.summary}")


def main() -> None:
    app()
