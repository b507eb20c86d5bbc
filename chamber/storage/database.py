"""Opens the SQLite file, however it can be reached, and runs transactions on it."""

import gc
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from chamber.storage import schema
from chamber.storage.chain import BY_DAEMON, DAEMON, Chain
from chamber.storage.folder import MARKER_NAME, held_a_store, is_locked_by_another, refuse_network_share
from forecasting.errors import InputError

log = logging.getLogger(__name__)

FILE_NAME = "chamber.db"
FILE_NAMES = FILE_NAME, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm"  # with its log, and the log's index
MOST_LOG_BYTES = 200_000
_EARLIER_DAEMON = "a daemon of the earlier release is using it"


class DamageError(InputError):
    """The file is no longer a sound database."""


class MissingStoreError(DamageError):
    """The file has been deleted or emptied."""


def is_damage(error: BaseException | None) -> bool:
    """Say whether the file is damaged. SQLite's subclasses mean a full or locked file, or a bug."""
    return type(error) is sqlite3.DatabaseError


def is_store_trouble(error: BaseException | None) -> bool:
    return is_damage(error) or isinstance(error, sqlite3.OperationalError)


def connect(path: Path, options: str) -> sqlite3.Connection:
    """Open a connection, and raise unless the file can be read."""
    uri = f"{path.absolute().as_uri()}?{options}"
    db = sqlite3.connect(uri, uri=True, timeout=30, check_same_thread=False, isolation_level="IMMEDIATE")
    try:
        # Only `Database.checkpoint` makes checkpoints. A commit must outlive a power cut.
        # A large sort must not fail for want of room on the disk.
        db.executescript(f"""PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = FULL;
            PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF;
            PRAGMA journal_size_limit = {MOST_LOG_BYTES}""")
        schema.version_of(db)
    except sqlite3.Error:
        db.close()
        raise
    return db


def _stat(path: Path) -> os.stat_result:
    """Return the file's status. That of an absent file is all zeros."""
    try:
        return path.stat()
    except OSError:
        return os.stat_result([0] * 10)


class Database:
    """A database is one connection to the file, for one thread at a time.

    A file that cannot be written is still opened: `write_error` says why, and each write raises that. One
    that is opened to record in is tried again from time to time.
    """

    def __init__(self, data_dir: Path, *, is_recording: bool = False) -> None:
        self.data_dir, self.path = data_dir, data_dir / FILE_NAME
        self.write_error = ""
        self.follows_new_file = True  # whether it moves on by itself to a file that takes this one's place
        self.is_unmigrated = False  # it reads a migrated copy of an older file, which stays as it was
        self.survives_deletion = True  # whether it could still read every row if the file were deleted
        self._is_recording = is_recording
        self._files = [data_dir / name for name in FILE_NAMES]
        self._log = data_dir / f"{FILE_NAME}-wal"
        self._db = sqlite3.connect("", check_same_thread=False)
        self._inodes: dict[Path, int] = {}  # of the files that `_db` has open
        self._is_placeholder = False  # whether `_db` just keeps an unwritable file readable if it is deleted
        self._reading: sqlite3.Connection | None = None
        self._chain: Chain | None = None
        self._mtime_when_opened: float | None = None  # the file's mtime, if it is being read with no lock
        self._next_try = 0.0
        if is_recording:
            refuse_network_share(data_dir)
        elif not self.path.exists() and not held_a_store(data_dir):
            raise InputError(f"{data_dir} holds no record yet. Use `chamber run` or `chamber import` first.")
        elif not _stat(self.path).st_size:
            raise self._missing_error()
        try:
            self.reopen()
        except (sqlite3.Error, OSError, InputError) as error:
            self.close()
            raise (error if isinstance(error, InputError) else self._unusable_error(error)) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        with closing(self):
            if explanation := self.error_for_user(error):
                raise explanation from None

    def error_for_user(self, error: BaseException | None) -> InputError | None:
        """Return what to tell the user when the work on the store has ended, with this error or with none."""
        if not self._is_recording and self._mtime_when_opened not in (None, _stat(self.path).st_mtime):
            return InputError(
                f"{self.path} changed while it was read, so the result may be wrong. Try again."
            )
        return self._unusable_error(error) if is_store_trouble(error) else None

    @property
    def db(self) -> sqlite3.Connection:
        if self._reading or self._db.in_transaction:
            return self._reading or self._db
        if not self.write_error:
            if self.follows_new_file and _stat(self.path).st_ino not in (0, self._inodes.get(self.path)):
                self.reopen()
        elif self._is_recording and (self.follows_new_file or not self.is_deleted_or_replaced):
            if time.monotonic() >= self._next_try:
                self.reopen()
            # A lasting reader that shared the log would keep this whole process from ever writing it.
            return self._read_only_connection() if self._is_placeholder else self._db
        return self._db

    @property
    def is_deleted_or_replaced(self) -> bool:
        """Say whether a file that this connection has open has been deleted, moved or replaced."""
        return any(inode not in (0, _stat(file).st_ino) for file, inode in self._inodes.items())

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Open a read transaction, so that all that is read inside comes from one moment."""
        if (db := self.db).in_transaction:
            yield db
            return
        db.execute("BEGIN")
        self._reading = db
        try:
            yield db
        finally:
            self._reading = None
            db.rollback()

    @contextmanager
    def writing(self) -> Iterator[Chain]:
        """Begin a transaction, or join the caller's. Nobody else can write until it ends."""
        assert not self._reading, "what is written inside `reading` would be rolled back"
        if self._chain is not None:
            yield self._chain
            return
        db = self.db
        if self.write_error:
            raise sqlite3.OperationalError(self.write_error)
        with db:
            db.execute("BEGIN IMMEDIATE")
            if self.is_deleted_or_replaced:
                raise sqlite3.OperationalError("the file has been deleted or replaced")
            self._chain = Chain(db)
            try:
                yield self._chain
                self._chain.save()
            finally:
                self._chain = None
        if _stat(self._log).st_size > MOST_LOG_BYTES:
            with suppress(sqlite3.DatabaseError):  # the commit stands, whatever becomes of this
                self.checkpoint()

    def checkpoint(self) -> None:
        """Checkpoint the log with writers kept out, as SQLite before 3.51.3 could corrupt the file."""
        with closing(connect(self.path, "mode=rw")) as other, self._db as db:
            db.execute("BEGIN IMMEDIATE")
            other.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def interrupt_when(self, is_stopping: Callable[[], bool]) -> None:
        """Make a long query fail as soon as the function returns true."""
        self.db.set_progress_handler(is_stopping, 10_000)

    def data_version(self) -> int:
        """Return a number that changes whenever another connection has committed."""
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])

    def close(self) -> None:
        self._db.close()

    def reopen(self) -> None:
        began, was_unwritable = time.monotonic(), bool(self.write_error)
        if was_unwritable:
            gc.collect()  # only that closes a reader that was let go, and one that is open bars writing
        else:
            self._disconnect()
        try:
            db = self._open_to_write()
        except (sqlite3.DatabaseError, OSError) as error:
            self.write_error = getattr(error, "strerror", None) or str(error)
            self._next_try = time.monotonic() + max(1, 20 * (time.monotonic() - began))
            is_busy = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY
            if (is_damage(error) or is_busy) and not was_unwritable:
                raise
            if not was_unwritable or (self.is_deleted_or_replaced and self.path.exists()):
                self._disconnect()
                self._open_to_read()
        else:
            self._disconnect()
            self._db, self.write_error = db, ""
            self._inodes = {file: _stat(file).st_ino for file in self._files}

    def _disconnect(self) -> None:
        """Close the file. Until another is open, each query fails for want of its table."""
        self.close()
        self._db, self._inodes = sqlite3.connect("", check_same_thread=False), {}
        self._mtime_when_opened = None
        self._is_placeholder, self.is_unmigrated, self.survives_deletion = False, False, True

    def _open_to_write(self) -> sqlite3.Connection:
        if self._is_recording:
            self.data_dir.mkdir(parents=True, exist_ok=True)
        # SQLite would quietly open it read-only, for good, and leave logs that the daemon cannot write.
        if not all(os.access(each, os.W_OK) for each in (self.data_dir, *self._files) if each.exists()):
            raise sqlite3.OperationalError("it is read-only")
        db = connect(self.path, "mode=rwc" if self._is_recording else "mode=rw")
        try:
            self._prepare(db)
        except Exception:
            db.close()
            raise
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        version = self._known_version(db)
        if 0 < version < schema.VERSION and is_locked_by_another(self.data_dir):
            raise sqlite3.OperationalError(_EARLIER_DAEMON)
        if version == 0:
            db.execute("PRAGMA auto_vacuum = FULL")
        if self._is_recording:
            db.execute("PRAGMA journal_mode = WAL")
        if version < schema.VERSION or self.write_error:  # which also shows that it can be written again
            self._create_or_migrate(db)
        (gives_space_back,) = db.execute("PRAGMA auto_vacuum").fetchone()
        if not gives_space_back and (self._is_recording or version < schema.VERSION):
            with suppress(sqlite3.OperationalError):  # for want of room; the next start tries again
                db.executescript("PRAGMA auto_vacuum = FULL; VACUUM")
        schema.version_of(db)  # which opens the logs
        if self._is_recording:
            with suppress(OSError):
                (self.data_dir / MARKER_NAME).touch(exist_ok=False)

    def _create_or_migrate(self, db: sqlite3.Connection) -> None:
        """Create or migrate the tables in one transaction. Another process may safely do the same."""
        with db:
            db.execute("BEGIN IMMEDIATE")
            if (version := schema.version_of(db)) == 0:
                schema.create_tables(db)
                chain, now = Chain(db), int(time.time())
                # A store that replaces a lost one says so on its trail, and never verifies as whole.
                if held_a_store(self.data_dir):
                    log.error("%s was deleted or emptied. A new record begins.", self.path)
                    lost = {"fault": "missing", "source": "file", "chamber": "", "first": None, "last": now}
                    chain.add_entry(DAEMON, "damage", BY_DAEMON, {"problems": [lost]}, now, now)
                    chain.add_entry(DAEMON, "recovery", BY_DAEMON, {"cause": "missing"}, now, now)
                chain.save()
            elif version == 1:
                if not self.write_error:
                    log.warning(
                        "Migrating %s to format %d. A large one takes minutes.", self.path, schema.VERSION
                    )
                files = _stat(self.path), _stat(self._log)
                schema.upgrade(db, last_written=max(file.st_mtime for file in files if file.st_size))
            db.execute(f"PRAGMA user_version = {schema.VERSION}")

    def _open_to_read(self) -> None:
        """Open a file that cannot be written. If there is no file, an empty store stands in for it."""
        self._inodes = {self.path: _stat(self.path).st_ino}
        db = self._db = self._read_only_connection() if self.path.exists() else sqlite3.connect("")
        if self._known_version(db) < 2:
            self._db, self.is_unmigrated = sqlite3.connect("", check_same_thread=False), self.path.exists()
            with closing(db):
                db.backup(self._db)
            self._create_or_migrate(self._db)
        elif self._is_recording:
            db.close()
            self._db = connect(self.path, "mode=ro&immutable=1")
            self._is_placeholder, self.survives_deletion = True, not _stat(self._log).st_size
        self._db.execute("PRAGMA query_only = ON")

    def _read_only_connection(self) -> sqlite3.Connection:
        """Return a connection that writes nothing, either to the file or beside it."""
        if all(map(Path.exists, self._files)):
            with suppress(sqlite3.OperationalError):
                return connect(self.path, "mode=ro&readonly_shm=1")
        if _stat(self._log).st_size or _stat(Path(f"{self.path}-journal")).st_size:
            raise sqlite3.OperationalError("its log cannot be played back here")
        self._mtime_when_opened = _stat(self.path).st_mtime
        return connect(self.path, "mode=ro&immutable=1")

    def _known_version(self, db: sqlite3.Connection) -> int:
        if (version := schema.version_of(db)) > schema.VERSION:
            raise InputError(f"{self.path} is in format {version}, from a newer release. Upgrade to open it.")
        if version == 0 and not self._is_recording:
            raise self._missing_error()
        return version

    def _missing_error(self) -> MissingStoreError:
        return MissingStoreError(
            f"{self.path} has been deleted or emptied. "
            "Restore a backup, or let `chamber run` begin a new record."
        )

    def _unusable_error(self, error: BaseException | None) -> InputError:
        if is_damage(error):
            return DamageError(f"{self.path}: {error}. Run `chamber recover`, or restore a backup.")
        if str(error) == _EARLIER_DAEMON:
            return InputError(f"{self.path}: {error}. Restart the daemon first.")
        return InputError(f"{self.path}: {error}. Check the folder's permissions and free space.")
