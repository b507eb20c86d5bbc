from pathlib import Path
from typing import Annotated

from typer import Argument

from chamber.cli.options import ConfigPath


def command(config: ConfigPath, folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Copy the store and the models, even while the daemon runs.

    To restore, point data_dir at the copy.

    Example: chamber backup chamber.toml backups/2026-03-01
    """
    from chamber.config.load import load_config
    from chamber.storage.backup import back_up
    from chamber.storage.store import Store

    with Store.open(load_config(config).data_dir) as store:
        back_up(store, folder)
    print(f"Backed up to {folder}.")
