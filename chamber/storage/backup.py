"""A consistent copy of a data directory, taken while the daemon goes on writing."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from chamber.storage.models import models_dir
from chamber.storage.store import FILE_NAME, Store
from forecasting.errors import InputError


def back_up(store: Store, destination: Path) -> None:
    """The copy is itself a data directory. Its store gets its name last, so half a backup opens as none."""
    destination.mkdir(parents=True, exist_ok=True)
    if any(destination.iterdir()):
        raise InputError(f"{destination} is not empty. Name a new folder, so that nothing is overwritten.")
    partial = destination / f"{FILE_NAME}.partial"
    try:
        with closing(sqlite3.connect(partial)) as copy:
            store.db.backup(copy)
            # In WAL mode even a reader must write beside the file, which an archive may not allow.
            copy.execute("PRAGMA journal_mode = DELETE")
        # A model's file is written before its row and never changes, so each one named in the copy is there.
        if models_dir(store.data_dir).exists():
            shutil.copytree(models_dir(store.data_dir), models_dir(destination))
    except (sqlite3.Error, OSError) as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"{destination}: {error}. Check its free space, and back up again.") from None
    partial.rename(destination / FILE_NAME)
