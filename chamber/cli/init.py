from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[
        Path | None, typer.Argument(metavar="CONFIG", help="The file to write [default: chamber.toml].")
    ] = None,
    deploy: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Copy the systemd unit, Grafana and compose files here instead."),
    ] = None,
) -> None:
    """Write a commented configuration.

    As it stands it reads `chamber-sim serve`. No file is ever overwritten.

    Example: chamber init chamber.toml
    """
    from chamber.config.starter import copy_deployment, write_starter

    if deploy is not None:
        copy_deployment(deploy)
        print(f"Wrote {deploy}: the systemd unit, its configuration, Grafana's files and compose.yaml.")
    if config is not None or deploy is None:
        config = config or Path("chamber.toml")
        write_starter(config)
        print(f"Wrote {config}. Edit it, or start `chamber-sim serve`; then run: chamber check {config}")
