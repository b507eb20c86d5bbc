"""The SQLite file, however it can be reached, and its transactions."""

import gc
import logging
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from chamber.storage import schema
from chamber.storage.chain import BY_DAEMON, DAEMON, Chain
from forecasting.errors import InputError

log = logging.getLogger(__name__)

FILE_NAME = "chamber.db"
LOG_SUFFIXES = ("-wal", "-shm")
MOST_LOG_BYTES = 200_000
MARKER_NAME = "chamber.db.created"  # an empty file, which shows that the folder has held a store
_EARLIER_DAEMON = "a daemon of the earlier release is using it"
MOUNTS = Path("/proc/self/mounts")
_REMOTE = re.compile(
    r"nfs\d?|cifs|smb.*|ncpfs|afs|coda|9p|ceph|lustre|gpfs|beegfs|vboxsf|davfs|"
    r"fuse\.(sshfs|glusterfs|ceph.*|rclone|s3fs|gcsfuse|gvfsd-fuse|vmhgfs-fuse)"
)
if TYPE_CHECKING:
    from filelock import BaseFileLock

LOCK_NAME = "daemon.lock"

_claims: dict[Path, "BaseFileLock"] = {}  # those of this process


class DamageError(InputError):
    """The file is no longer a sound database."""


class MissingStoreError(DamageError):
    """The file has been deleted or emptied."""


def held_a_store(data_dir: Path) -> bool:
    """Say whether a store was ever made here. Before 0.3.0 only the trained models showed that."""
    return (data_dir / MARKER_NAME).exists() or (data_dir / "models").exists()


def is_damage(error: BaseException | None) -> bool:
    """Say whether the file is damaged. SQLite's subclasses mean a full or locked file, or a bug."""
    return type(error) is sqlite3.DatabaseError


def is_store_trouble(error: BaseException | None) -> bool:
    return is_damage(error) or isinstance(error, sqlite3.OperationalError)


def connect(path: Path, options: str) -> sqlite3.Connection:
    """Open a connection, and raise unless the file can be read."""
    db = sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}",
        uri=True,
        timeout=30,
        check_same_thread=False,
        isolation_level="IMMEDIATE",
    )
    try:
        # Only `Database.checkpoint` makes checkpoints. A commit must outlive a power cut.
        for setting in ("wal_autocheckpoint = 0", "synchronous = FULL", "secure_delete = OFF"):
            db.execute(f"PRAGMA {setting}")
        db.execute(f"PRAGMA journal_size_limit = {MOST_LOG_BYTES}")
        schema.version_of(db)
    except sqlite3.Error:
        db.close()
        raise
    return db


def inodes(path: Path) -> tuple[int, ...]:
    """Return the inodes of the file and its two logs, with 0 for one that is absent."""
    found = []
    for suffix in ("", *LOG_SUFFIXES):
        try:
            found.append(os.stat(f"{path}{suffix}").st_ino)  # noqa: PTH116
        except OSError:
            found.append(0)
    return tuple(found)


class Database:
    """This is one connection to the file, for one thread at a time.

    A file that cannot be written is still opened: `write_error` says why, and each write raises that. One
    that is opened to record in is tried again from time to time.
    """

    def __init__(self, data_dir: Path, *, is_recording: bool = False) -> None:
        self.data_dir, self.path = data_dir, data_dir / FILE_NAME
        self.write_error = ""
        self.follows = True  # whether it moves on by itself to a file that takes this one's place
        self.is_unmigrated = False  # it reads a migrated copy of an older file, which stays as it was
        self.holds_all = True  # whether it could still read every row if the file were deleted
        self._is_recording = is_recording
        self._db: sqlite3.Connection | None = None
        self._hold: sqlite3.Connection | None = None  # keeps an unwritable file readable if it is deleted
        self._chain: Chain | None = None
        self._scratch: TemporaryDirectory[str] | None = None
        self._inodes: tuple[int, ...] = ()
        self._unguarded_since: int | None = None  # the file's mtime, if it is being read with no lock
        self._next_try = 0.0
        self._is_reading = False
        if is_recording:
            refuse_network_share(data_dir)
        elif not self.path.exists() and not held_a_store(data_dir):
            raise InputError(f"{data_dir} holds no record yet. Use `chamber run` or `chamber import` first.")
        elif not self.path.exists() or not self.path.stat().st_size:
            raise self._missing()
        try:
            self.reopen()
        except (sqlite3.Error, OSError) as error:
            self.close()
            raise self._unusable(error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        since = self._unguarded_since
        self.close()
        if since is not None and not self._is_recording and since != self.path.stat().st_mtime_ns:
            raise InputError(f"{self.path} changed while it was read, so the result may be wrong. Try again.")
        if is_store_trouble(error):
            raise self._unusable(error) from None

    @property
    def db(self) -> sqlite3.Connection:
        if self._db is not None and self._db.in_transaction:
            return self._db
        if self._hold is not None and not self.follows and self.is_displaced:
            return self._db or self._hold
        if self.write_error and self._is_recording:
            if time.monotonic() >= self._next_try:
                self.reopen()
        elif self.follows and self._inodes and inodes(self.path)[0] not in (0, self._inodes[0]):
            self.reopen()
        return self._db or self._reader()

    @property
    def is_displaced(self) -> bool:
        """Say whether a file that this connection has open has been deleted, moved or replaced."""
        now = inodes(self.path)
        return any(held not in (0, found) for held, found in zip(self._inodes, now, strict=False))

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Open a read transaction, so that all that is read inside comes from one moment."""
        db, held = self.db, self._db
        if db.in_transaction:
            yield db
            return
        db.execute("BEGIN")
        self._db, self._is_reading = db, True
        try:
            yield db
        finally:
            self._db, self._is_reading = held, False
            db.rollback()

    @contextmanager
    def writing(self) -> Iterator[Chain]:
        """Begin a transaction, or join the caller's. Nobody else can write until it ends."""
        assert not self._is_reading, "what is written inside `reading` would be rolled back"
        if self._chain is not None:
            yield self._chain
            return
        db = self.db
        if self.write_error:
            raise sqlite3.OperationalError(self.write_error)
        with db:
            db.execute("BEGIN IMMEDIATE")
            if self.is_displaced:
                raise sqlite3.OperationalError("the file has been deleted or replaced")
            self._chain = Chain(db)
            try:
                yield self._chain
                self._chain.save()
            finally:
                self._chain = None
        with suppress(OSError, sqlite3.OperationalError):  # the commit stands, whatever becomes of this
            if os.stat(f"{self.path}-wal").st_size > MOST_LOG_BYTES:  # noqa: PTH116
                self.checkpoint()

    def checkpoint(self) -> None:
        """Before SQLite 3.51.3 a commit during a checkpoint can corrupt the file, so writers are kept out."""
        db = self.db
        with closing(connect(self.path, "mode=rw")) as other, db:
            db.execute("BEGIN IMMEDIATE")
            other.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def interrupt_when(self, is_stopping: Callable[[], bool]) -> None:
        """Make a long query fail as soon as the function returns true."""
        self.db.set_progress_handler(is_stopping, 100_000)

    def data_version(self) -> int:
        """Return a number that changes whenever another connection has committed."""
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])

    def close(self) -> None:
        for db in filter(None, (self._db, self._hold)):
            db.close()
        if self._scratch is not None:
            self._scratch.cleanup()

    def reopen(self) -> None:
        began, was_unwritable, stand_in = time.monotonic(), bool(self.write_error), None
        if was_unwritable:
            stand_in = self._db
            # Only the collector closes a reader that was let go, and one that is open bars writing.
            gc.collect()
        else:
            self.close()
        self._db, self._inodes, self.write_error = None, (), ""
        self._let_go()
        try:
            self._open_to_write(was_unwritable)
        except (sqlite3.DatabaseError, OSError) as error:
            if self._db is not None:
                self._db.close()
            is_busy = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY
            if (is_damage(error) or is_busy) and not was_unwritable:
                self._db = None
                raise
            self._db, self._inodes = stand_in, ()
            self.write_error = getattr(error, "strerror", None) or str(error)
            if not was_unwritable:
                self._open_to_read()
            self._take_hold()
            self._next_try = time.monotonic() + max(1, 20 * (time.monotonic() - began))
        else:
            self.is_unmigrated, self._unguarded_since = False, None

    def _take_hold(self) -> None:
        wal = Path(f"{self.path}-wal")
        with suppress(OSError, sqlite3.DatabaseError):
            if self._is_recording:
                self._hold, self._inodes = connect(self.path, "mode=ro&immutable=1"), inodes(self.path)[:1]
                self.holds_all = self._db is not None or not (wal.exists() and wal.stat().st_size)

    def _let_go(self) -> None:
        if self._hold is not None:
            self._hold.close()
        self._hold, self.holds_all = None, True

    def _open_to_write(self, was_unwritable: bool) -> None:
        if self._is_recording:
            self.data_dir.mkdir(parents=True, exist_ok=True)
        # SQLite would quietly open it read-only, for good, and leave logs that the daemon cannot write.
        files = self.data_dir, self.path, *(Path(f"{self.path}{suffix}") for suffix in LOG_SUFFIXES)
        if not all(os.access(each, os.W_OK) for each in files if each.exists()):
            raise sqlite3.OperationalError("it is read-only")
        db = self._db = connect(self.path, "mode=rwc" if self._is_recording else "mode=rw")
        version = self._known_version(db)
        if 0 < version < schema.VERSION and daemon_is_elsewhere(self.data_dir):
            raise sqlite3.OperationalError(_EARLIER_DAEMON)
        if version == 0:
            db.execute("PRAGMA auto_vacuum = FULL")
        if self._is_recording:
            db.execute("PRAGMA journal_mode = WAL")
        if version < schema.VERSION or was_unwritable:
            self._bring_up_to_date(db)
        if (self._is_recording or version < schema.VERSION) and not _gives_space_back(db):
            with suppress(sqlite3.OperationalError):  # for want of room; the next start tries again
                db.execute("PRAGMA auto_vacuum = FULL")
                db.execute("VACUUM")
        schema.version_of(db)  # which opens the logs
        if self._is_recording and not (self.data_dir / MARKER_NAME).exists():
            with suppress(OSError):
                (self.data_dir / MARKER_NAME).touch()
        self._inodes = inodes(self.path)

    def _bring_up_to_date(self, db: sqlite3.Connection) -> None:
        """Create or migrate the tables in one transaction. Another process may safely do the same."""
        with db:
            db.execute("BEGIN IMMEDIATE")
            version = schema.version_of(db)
            if version == 0:
                self._create_tables(db)
            elif version == 1:
                self._upgrade(db)
            db.execute(f"PRAGMA user_version = {schema.VERSION}")

    def _create_tables(self, db: sqlite3.Connection) -> None:
        """Create the tables.

        A store that takes the place of a lost one says so on its trail, and never verifies as whole.
        """
        schema.create_tables(db)
        chain, now = Chain(db), int(time.time())
        if held_a_store(self.data_dir):
            log.error("%s was deleted or emptied. A new record begins.", self.path)
            lost = {"fault": "missing", "source": "file", "chamber": "", "first": None, "last": now}
            chain.add_entry(DAEMON, "damage", BY_DAEMON, {"problems": [lost]}, now, now)
            chain.add_entry(DAEMON, "recovery", BY_DAEMON, {"cause": "missing"}, now, now)
        chain.save()

    def _upgrade(self, db: sqlite3.Connection) -> None:
        from chamber.storage.upgrade import upgrade

        if not self.is_unmigrated:
            log.warning("Migrating %s to format %d. A large one takes minutes.", self.path, schema.VERSION)
        files = (file.stat() for file in (self.path, Path(f"{self.path}-wal")) if file.exists())
        upgrade(db, last_written=max(file.st_mtime for file in files if file.st_size))

    def _open_to_read(self) -> None:
        """Open a file that cannot be written. If there is no file, an empty store stands in for it."""
        db = self._reader() if self.path.exists() else None
        if db is not None and self._known_version(db) > 1:
            # A connection that shares its log read-only would keep this whole process from ever writing it.
            self._db = db if self._scratch or not self._is_recording else None
            return
        copy = self._db = sqlite3.connect("", check_same_thread=False)
        if db is not None:
            with closing(db):
                db.backup(copy)
            self.is_unmigrated = True
        self._bring_up_to_date(copy)
        copy.execute("PRAGMA query_only = ON")

    def _reader(self) -> sqlite3.Connection:
        """Return a connection that writes nothing, either to the file or beside it."""
        logs = [Path(f"{self.path}{suffix}") for suffix in ("-wal", "-journal")]
        if all(inodes(self.path)):
            with suppress(sqlite3.OperationalError):
                return connect(self.path, "mode=ro&readonly_shm=1")
        if not any(each.exists() and each.stat().st_size for each in logs):
            self._unguarded_since = self.path.stat().st_mtime_ns
            return connect(self.path, "mode=ro&immutable=1")
        # The log that a crash left can only be played back in a copy.
        self._scratch = TemporaryDirectory(prefix="chamber-")
        for file in filter(Path.exists, (self.path, *logs)):
            shutil.copyfile(file, Path(self._scratch.name, file.name))
        self._db = connect(Path(self._scratch.name, FILE_NAME), "mode=rw")
        self._db.execute("PRAGMA query_only = ON")
        return self._db

    def _known_version(self, db: sqlite3.Connection) -> int:
        if (version := schema.version_of(db)) > schema.VERSION:
            db.close()
            raise InputError(f"{self.path} is in format {version}, from a newer release. Upgrade to open it.")
        if version == 0 and not self._is_recording:
            db.close()
            raise self._missing()
        return version

    def _missing(self) -> MissingStoreError:
        return MissingStoreError(
            f"{self.path} has been deleted or emptied. "
            "Restore a backup, or let `chamber run` begin a new record."
        )

    def _unusable(self, error: BaseException | None) -> InputError:
        if is_damage(error):
            return DamageError(f"{self.path}: {error}. Run `chamber recover`, or restore a backup.")
        if str(error) == _EARLIER_DAEMON:
            return InputError(f"{self.path}: {error}. Restart the daemon first.")
        return InputError(f"{self.path}: {error}. Check the folder's permissions and free space.")


def _gives_space_back(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA auto_vacuum").fetchone()[0])


def refuse_network_share(data_dir: Path) -> None:
    if kind := _remote_file_system(data_dir.resolve()):
        raise InputError(
            f"data_dir {data_dir} is on a network share ({kind}), where SQLite's write-ahead log does not "
            "work and the record could be corrupted. Put data_dir on a local disk; `chamber backup` can "
            "copy to a share."
        )


def _remote_file_system(folder: Path) -> str:
    if folder.drive.startswith("\\\\"):
        return "SMB"
    kinds = {}
    with suppress(OSError):  # only Linux lists them there
        for line in MOUNTS.read_text(errors="surrogateescape").splitlines():
            _, point, kind, *_ = line.split(" ")
            kinds[Path(re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), point))] = kind
    kind = next((kinds[each] for each in (folder, *folder.parents) if each in kinds), "")
    return kind if _REMOTE.fullmatch(kind) else ""


@contextmanager
def sole_daemon(data_dir: Path) -> Iterator[None]:
    """Hold the lock that keeps a second daemon out.

    The kernel frees the lock when its holder dies, so a crash leaves nothing to clean up.
    """
    from filelock import FileLock

    if data_dir.resolve() in _claims:
        raise _taken(data_dir)
    lock = _claims[data_dir.resolve()] = FileLock(data_dir / LOCK_NAME, thread_local=False)
    try:
        renew_claim(data_dir)
        yield
    finally:
        lock.release(force=True)
        del _claims[data_dir.resolve()]


def renew_claim(data_dir: Path) -> None:
    """Take the lock if the disk did not allow that before, or if its file has been deleted since."""
    from filelock import Timeout

    lock = _claims.get(data_dir.resolve())
    if lock is None or (lock.is_locked and (data_dir / LOCK_NAME).exists()):
        return
    lock.release(force=True)
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        # A command that is only asking whether a daemon runs holds the lock for an instant.
        lock.acquire(timeout=0.5)
    except Timeout:
        raise _taken(data_dir) from None
    except OSError:
        # Where nothing can be written the daemon must still start, to raise the alarm.
        if daemon_is_running(data_dir):
            raise _taken(data_dir) from None


def daemon_is_running(data_dir: Path) -> bool:
    """Ask without writing, which filelock cannot. Where there is no `fcntl` there is no daemon either."""
    with suppress(ImportError, OSError), (data_dir / LOCK_NAME).open() as lock:
        import fcntl

        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def daemon_is_elsewhere(data_dir: Path) -> bool:
    """Say whether another process has the lock."""
    return data_dir.resolve() not in _claims and daemon_is_running(data_dir)


def _taken(data_dir: Path) -> InputError:
    return InputError(f"Another daemon is using {data_dir}. Stop it, or give this one its own data_dir.")
