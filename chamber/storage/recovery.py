"""Backs up the store's file, and replaces it with a sound one if it is damaged or deleted.

A backup may be made while the daemon writes. To replace the file, the caller must hold the daemon's lock.
"""

import shutil
import sqlite3
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np
import tomlkit

from chamber.minutes import downsample, each_minute
from chamber.storage.blocks import DAY_S
from chamber.storage.chain import (
    GENESIS,
    REPLACED,
    Chain,
    Stream,
    all_heads,
    digest_of,
    head_of,
    replaced_rows,
    root_is_whole,
)
from chamber.storage.database import FILE_NAME, FILE_NAMES, DamageError, MissingStoreError, is_damage
from chamber.storage.folder import MODELS_FOLDER
from chamber.storage.integrity import Defect, Verification, links_of, note_damage, streams_in, verify
from chamber.storage.packing import pack_seconds
from chamber.storage.recorder import record_now
from chamber.storage.salvage import salvage
from chamber.storage.settings import without_secrets
from chamber.storage.store import DAEMON, Store
from chamber.storage.trail import BY_DAEMON, add_entry, record_time
from forecasting.errors import InputError

CONFIG_NAME = "chamber.toml"  # in a backup
_TEMP_DIR = "recovering"
_ID_MARGIN = 10**7  # beyond any id that was lost with the counters, and that a cursor may have passed


class Backup(NamedTuple):
    verification: Verification
    variables: list[str]  # that stand, in the copy of the configuration, for URLs that may hold a secret


class Recovery(NamedTuple):
    lost: tuple[Defect, ...]
    rebuilt_minutes: int
    set_aside: Path | None  # the folder that now holds the damaged file


def back_up(store: Store, config: Path, destination: Path) -> Backup:
    """Copy the store, the models and the configuration.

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
        with closing(sqlite3.connect(partial)) as copy:
            # Neither a network share nor an archive allows a log beside the file.
            copy.execute("PRAGMA locking_mode = EXCLUSIVE")
            store.db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        # The models come second, since a model's file is written before its row.
        for model in (store.data_dir / MODELS_FOLDER).glob("*"):
            (destination / MODELS_FOLDER).mkdir(exist_ok=True)
            with suppress(FileNotFoundError):  # it has just been pruned
                shutil.copyfile(model, destination / MODELS_FOLDER / model.name)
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


def is_worth_recovering(data_dir: Path) -> bool:
    """Say whether the store has a defect that no earlier recovery has noted."""
    try:
        with Store.open(data_dir) as store:
            return bool(verify(store).new_problems)
    except MissingStoreError:
        raise
    except DamageError:
        return True


def recover(data_dir: Path, by: str) -> Recovery:
    """Rebuild a damaged store.

    What is lost goes on the trail, so the new store never verifies as if nothing had happened.
    """
    with _temp_dir(data_dir) as new:
        salvage(data_dir / FILE_NAME, new)
        with Store.create(new.parent) as store:
            lost = _repair_chains(store)
            if lost:
                lost = note_damage(store, by, lost, record_time(store))
            pack_seconds(store)
            rebuilt = _rebuild_minutes(store, lost)
            add_entry(store, DAEMON, "recovery", by, {"cause": "damaged", "rebuilt_minutes": rebuilt})
        return Recovery(tuple(lost), rebuilt, _put_in_place(new, data_dir))


def restore_deleted(store: Store) -> None:
    """Write a deleted file back from the connection that still has it open."""
    with _temp_dir(store.data_dir) as new:
        with closing(sqlite3.connect(new)) as copy:
            store.db.backup(copy)
        with Store.create(new.parent) as rescued:
            if not store.survives_deletion:
                lost = Defect("cut", "file", first=rescued.last_second())
                note_damage(rescued, BY_DAEMON, [lost], record_time(rescued))
            cause = "deleted" if store.survives_deletion else "damaged"
            add_entry(rescued, DAEMON, "recovery", BY_DAEMON, {"cause": cause})
        _put_in_place(new, store.data_dir)


@contextmanager
def _temp_dir(data_dir: Path) -> Iterator[Path]:
    folder = data_dir / _TEMP_DIR
    shutil.rmtree(folder, ignore_errors=True)  # a kill may have left one
    folder.mkdir(parents=True)
    try:
        yield folder / FILE_NAME
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _put_in_place(new: Path, data_dir: Path) -> Path | None:
    """Move the new file in, and the old one aside. A log must never stay beside another file."""
    path, folder = data_dir / FILE_NAME, None
    if path.exists():
        folder = Path(mkdtemp(prefix=f"set-aside-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-", dir=data_dir))
    for file in filter(Path.exists, (data_dir / name for name in FILE_NAMES)):
        if folder:
            file.rename(folder / file.name)
        else:
            file.unlink()
    new.rename(path)
    return folder


def _repair_chains(store: Store) -> list[Defect]:
    """Give each chain a head that fits its last link, and return what is lost."""
    # Lost heads are restored first. If the root then agrees with them, no later link was lost.
    with store.db as db:
        for stream in streams_in(db):
            if head_of(db, stream) is None and (digest := _last_digest(store, stream)):
                db.execute("INSERT OR REPLACE INTO heads VALUES (?, ?, ?, ?)", (*stream, digest))
        lost = [] if root_is_whole(db) else [Defect("unreadable", "heads")]
        if lost:
            _rebuild_root(db)
    with store.writing() as chain:
        # Working state is no part of the record. What is left of it is of use only if it is sound.
        for stream in streams_in(db):
            if stream.source in REPLACED and _last_digest(store, stream) != head_of(db, stream):
                chain.remove(stream)
    lost += verify(store).new_problems
    with store.writing() as chain:
        # Otherwise the next row of a chain that was cut would seem to follow a lost one.
        for stream in (each.stream for each in lost if each.fault == "cut"):
            chain.set_head(stream, _last_digest(store, stream))
    return lost


def _last_digest(store: Store, stream: Stream) -> bytes | None:
    if stream.source in REPLACED:
        return next((digest_of(stream.source, GENESIS, row) for row in replaced_rows(store.db, stream)), None)
    return [None, *(link.digest for link in links_of(store, stream))][-1]


def _rebuild_root(db: sqlite3.Connection) -> None:
    heads, old = all_heads(db), Chain(db)
    query = "SELECT max(id), max(CASE source WHEN 'seconds' THEN last_id END) FROM blocks"
    last_id, last_tick = db.execute(query).fetchone()
    db.execute("DELETE FROM heads")
    db.execute("DELETE FROM root")
    chain = Chain(db)
    chain.last_id = max(old.last_id, last_id or 0) + _ID_MARGIN
    chain.last_tick = max(old.last_tick, last_tick or 0) + _ID_MARGIN
    for stream, digest in heads:
        chain.set_head(stream, digest)
    chain.save()


def _rebuild_minutes(store: Store, lost: Sequence[Defect]) -> int:
    """Make lost minutes again from their seconds, where those are sound, and return how many."""
    rebuilt = 0
    for chamber in {each.chamber for each in lost if each.source == "minutes"}:
        own = [each for each in lost if each.chamber in (chamber, DAEMON)]
        doubted = [
            each for each in own if each.source in ("seconds", "ticks") and each.fault in ("edited", "added")
        ]
        query = """SELECT DISTINCT first_time / ?1 * ?1 FROM blocks
            WHERE source = 'seconds' AND chamber = ?2 AND length(body)"""
        for (day,) in store.db.execute(query, (DAY_S, chamber)).fetchall():
            span = day - 60, day + DAY_S
            if not any(each.source == "minutes" and each.overlaps(*span) for each in own):
                continue
            minutes, stored = downsample(store.seconds(chamber, *span)), store.minutes(chamber, *span)
            is_missing = ~np.isin(minutes.times, stored.times) & (minutes.times <= (store.last_second() or 0))
            new = [
                minute
                for minute in each_minute(minutes.rows(is_missing))
                if not any(each.overlaps(minute.time - 60, minute.time) for each in doubted)
            ]
            record_now(store, chamber, new)
            rebuilt += len(new)
    return rebuilt
