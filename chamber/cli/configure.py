"""Defines the commands that write a configuration and try it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from chamber.cli.context import named_or_all, read_settings
from chamber.cli.options import ConfigPath, OnlyChamber


def init(
    config: Annotated[
        Path | None, Argument(metavar="CONFIG", help="The file to write [default: chamber.toml].")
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
        raise Exit(1)


def check(
    config: ConfigPath,
    chamber: OnlyChamber = None,
    notify: Annotated[bool, Option("--notify", help="Send each destination a test message.")] = False,
) -> None:
    """Read each channel once, and try the outputs.

    Shows the raw words beside the decoded value, and suggests a setting when a value is absurd. It writes to
    no device, and exits with 1 if anything fails.

    Example: chamber check chamber.toml
    """
    import asyncio

    from chamber.cli.interview import show_findings
    from chamber.devices.survey import readings, survey
    from chamber.devices.wiring import check_wiring
    from chamber.outputs.trial import try_outputs
    from chamber.runtime.setpoints import wiring_error

    settings, _ = read_settings(config)
    check_wiring(settings, config)
    is_sound = True
    for name, findings in asyncio.run(survey(settings, named_or_all(settings, chamber))).items():
        is_sound &= show_findings(settings.chamber(name), findings)
        if complaint := wiring_error(settings.chamber(name), readings(findings)):
            print(f"Control is wired unsafely: {complaint}\n")
            is_sound = False
    for trial in try_outputs(settings, notify):
        print(f"{trial.output}: {'' if trial.worked else 'FAILED: '}{trial.outcome}")
        is_sound &= trial.worked
    if not is_sound:
        raise Exit(1)
    print("Every channel has a reading. Compare them with the chamber's own display.")
