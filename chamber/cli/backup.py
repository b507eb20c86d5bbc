import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from chamber.cli.context import open_store
from chamber.cli.options import ConfigPath
from chamber.cli.verify import print_problems


def command(config: ConfigPath, folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Copy the store, the models and the configuration, even while the daemon runs, and verify the copy.

    Exits 1 if the copy does not verify. To restore, run the chamber.toml in it, or point data_dir at it.

    Example: chamber backup chamber.toml backups/2026-03-01
    """
    from chamber.storage.backup import CONFIG_NAME, back_up

    with open_store(config) as (store, settings):
        found, variables = back_up(store, config, folder)
    if variables:
        print(
            f"A URL may hold a secret, so {folder / CONFIG_NAME} reads those of {config} from the "
            f"environment, in their order: {', '.join(variables)}.",
            file=sys.stderr,
        )
    if not found.ok:
        print(f"Copied to {folder}, but the copy is NOT intact. Keep your earlier backups.")
        print_problems(found.problems, settings)
        print(
            "`chamber verify` says whether the store itself is, and `chamber recover` mends a damaged file."
        )
        raise Exit(1)
    print(f"Backed up to {folder}, and verified. Seal: {found.seal}")
