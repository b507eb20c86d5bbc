from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def command(
    config: Annotated[
        Path | None, typer.Argument(metavar="CONFIG", help="The file to write [default: chamber.toml].")
    ] = None,
    add: Annotated[bool, Option("--add", help="Add a chamber to the file, which must exist.")] = False,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="The controller's preset, or modbus, mqtt or simulator.")
    ] = None,
    address: Annotated[
        str | None, Option(metavar="HOST", help="A host, HOST:PORT, serial port or URL.")
    ] = None,
    name: Annotated[str, Option(help="The chamber's name.")] = "hall-a",
    standard: Annotated[str, Option(help="The standard whose limits apply.")] = "en717-1",
    unit: Annotated[int | None, Option(help="The unit id, if not the usual one.")] = None,
    baud: Annotated[int | None, Option(help="For a serial port, if not the usual speed.")] = None,
    parity: Annotated[
        str | None, Option(metavar="N|E|O", help="For a serial port, if not the usual parity.")
    ] = None,
    rh: Annotated[
        str | None,
        Option(metavar="WHERE", help="With no fixed map: humidity's register, S7 address or topic."),
    ] = None,
    temp: Annotated[str | None, Option(metavar="WHERE", help="The same for temperature.")] = None,
    type: Annotated[str | None, Option(metavar="NAME", help="Their type, such as float32.")] = None,
    scale: Annotated[float | None, Option(help="Their scale, such as 0.1.")] = None,
    deploy: Annotated[
        Path | None,
        Option(metavar="DIR", help="Copy the systemd unit, Grafana and compose files here instead."),
    ] = None,
) -> None:
    """Ask for the controller and its address, try them, and write a short configuration.

    With --preset and --address nothing is asked. With neither, and no terminal to ask on, the file is for
    `chamber-sim serve`. It writes to no device, and overwrites no file. If the trial fails, the file is
    written for you to mend, and the exit status is 1. For a second chamber, give --add and --name.

    Example: chamber init chamber.toml --preset weiss --address 192.168.1.20
    """
    from chamber.cli.interview import interview
    from chamber.config import starter
    from chamber.config.load import read_config

    if deploy is not None:
        starter.copy_deployment(deploy)
        print(f"Wrote {deploy}: the systemd unit, its configuration, Grafana's files and compose.yaml.")
        if config is None and preset is None:
            return
    path = config or Path("chamber.toml")
    if not add:
        starter.refuse_existing(path, "give --add to add a chamber to it")
    answers = starter.Answers(
        preset or "", address or "", name, standard, unit, baud, parity, rh, temp, type, scale
    )
    worked = interview(answers, path, read_config(path) if add else None)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Appending leaves a file's text, owner and mode as they are.
    with path.open("ab" if add else "xb") as file:
        file.write(starter.starter_text(answers, existing="" if add else None).encode())
    if worked:
        print(f"Wrote {path}. Compare the readings with the chamber's own display; then: chamber run {path}")
    elif worked is None:
        print(f"Wrote {path}. Edit it, or start `chamber-sim serve`; then run: chamber check {path}")
    else:
        print(f"Wrote {path}, but the trial failed. Mend it; then run: chamber check {path}")
        raise typer.Exit(1)
