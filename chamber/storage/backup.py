"""A consistent copy of a data directory and its configuration, taken while the daemon goes on writing."""

import shutil
import sqlite3
import tomllib
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import tomlkit

from chamber.storage.database import FILE_NAME, MODELS_FOLDER, is_damage
from chamber.storage.integrity import Verification, verify
from chamber.storage.settings import without_secrets
from chamber.storage.store import Store
from forecasting.errors import InputError

CONFIG_NAME = "chamber.toml"


class Backup(NamedTuple):
    verification: Verification
    variables: list[str]  # that stand, in the copy of the configuration, for URLs that may hold a secret


def back_up(store: Store, config: Path, destination: Path) -> Backup:
    """Copy the store.

    The copy is itself a data directory. Its store gets its name last, so half a backup opens as none.
    """
    destination.mkdir(parents=True, exist_ok=True)
    if any(destination.iterdir()):
        raise InputError(f"{destination} is not empty. Name a new folder, so that nothing is overwritten.")
    partial, variables = destination / f"{FILE_NAME}.partial", list[str]()

    def variable(_: str) -> dict[str, str]:
        variables.append(f"CHAMBER_URL_{len(variables) + 1}")
        return {"env": variables[-1]}

    try:
        # Before and after, since a model's file is written before its row and pruned after it.
        _copy_models(store.data_dir, destination)
        with closing(sqlite3.connect(partial)) as copy:
            # Neither a network share nor an archive allows a log beside the file.
            copy.execute("PRAGMA locking_mode = EXCLUSIVE")
            store.db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        _copy_models(store.data_dir, destination)
        table = tomllib.loads(config.read_text(encoding="utf-8-sig")) | {"data_dir": "."}
        # The file is written afresh, since a comment in it may hold a password.
        text = tomlkit.dumps(without_secrets(table, variable))
        (destination / CONFIG_NAME).write_text(text, encoding="utf-8")
    except (sqlite3.Error, OSError) as error:
        for made in destination.iterdir():
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        if is_damage(error):
            raise
        raise InputError(f"{destination}: {error}. Check its free space, and back up again.") from None
    partial.rename(destination / FILE_NAME)
    with Store.open(destination) as copied:
        return Backup(verify(copied), variables)


def _copy_models(data_dir: Path, destination: Path) -> None:
    for file in (data_dir / MODELS_FOLDER).glob("*"):
        copy = destination / MODELS_FOLDER / file.name
        if file.suffix != ".partial" and not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(file, copy)
