from typing import TYPE_CHECKING, Annotated

import typer

from chamber.cli.options import ConfigPath

if TYPE_CHECKING:
    from chamber.config.chamber import ChamberConfig
    from chamber.devices.device import ChannelInspection


def command(
    config: ConfigPath,
    chamber: Annotated[str | None, typer.Option(metavar="NAME", help="Only this chamber.")] = None,
    notify: Annotated[bool, typer.Option("--notify", help="Send each destination a test message.")] = False,
) -> None:
    """Read each channel once, and try the outputs.

    Shows the raw words beside the decoded value, and suggests a setting when a value is absurd. It writes to
    no device, and exits with 1 if anything fails.

    Example: chamber check chamber.toml
    """
    import asyncio

    from chamber.config.load import load_config
    from chamber.devices.survey import readings, survey
    from chamber.devices.wiring import check_wiring
    from chamber.outputs.trial import try_outputs
    from chamber.runtime.setpoints import wiring_complaint

    settings = load_config(config)
    check_wiring(settings, config)
    chambers = settings.chambers if chamber is None else [settings.chamber(chamber)]
    failed = False
    for name, findings in asyncio.run(survey(settings, chambers)).items():
        failed |= not show_findings(settings.chamber(name), findings)
        if complaint := wiring_complaint(settings.chamber(name), readings(findings)):
            print(f"Control is wired unsafely: {complaint}\n")
            failed = True
    for trial in try_outputs(settings, notify):
        print(f"{trial.output}: {'' if trial.worked else 'FAILED: '}{trial.outcome}")
        failed |= not trial.worked
    if failed:
        raise typer.Exit(1)
    print("Every channel has a reading. Compare them with the chamber's own display.")


def show_findings(chamber: "ChamberConfig", findings: "list[ChannelInspection]") -> bool:
    """Print what was read, and return whether every channel has a reading."""
    from rich.console import Console
    from rich.table import Table

    from chamber.channels import unit
    from chamber.config.presets import presets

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
