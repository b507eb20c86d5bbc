"""Guards the data folder: it must be on a local disk, and only one daemon may use it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from forecasting.errors import InputError

if TYPE_CHECKING:
    from filelock import BaseFileLock

MARKER_NAME = "chamber.db.created"  # an empty file, which shows that the folder has held a store
LOCK_NAME = "daemon.lock"
MODELS_FOLDER = "models"
MOUNTS = Path("/proc/self/mounts")
_NETWORK_FILE_SYSTEM = re.compile(
    r"nfs\d?|cifs|smb.*|ncpfs|afs|coda|9p|ceph|lustre|gpfs|beegfs|vboxsf|davfs|"
    r"fuse\.(sshfs|glusterfs|ceph.*|rclone|s3fs|gcsfuse|gvfsd-fuse|vmhgfs-fuse)"
)

_locks: dict[Path, "BaseFileLock"] = {}  # those of this process


def held_a_store(data_dir: Path) -> bool:
    """Say whether a store was ever made here. Before 0.3.0 only the trained models showed that."""
    return (data_dir / MARKER_NAME).exists() or (data_dir / MODELS_FOLDER).exists()


def refuse_network_share(data_dir: Path) -> None:
    folder, kinds = data_dir.resolve(), {}
    with suppress(OSError):  # only Linux lists them there
        for line in MOUNTS.read_text(errors="surrogateescape").splitlines():
            _, point, kind, *_ = line.split(" ")
            kinds[re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), point)] = kind
    kind = next((kinds[each] for each in map(str, (folder, *folder.parents)) if each in kinds), "")
    if _NETWORK_FILE_SYSTEM.fullmatch(kind) or folder.drive.startswith("\\\\"):
        raise InputError(
            f"data_dir {data_dir} is on a network share ({kind or 'SMB'}), where SQLite's write-ahead log "
            "does not work and the record could be corrupted. Put data_dir on a local disk; `chamber backup` "
            "can copy to a share."
        )


@contextmanager
def daemon_lock(data_dir: Path) -> Iterator[None]:
    """Hold the lock that keeps a second daemon out.

    The kernel frees the lock when its holder dies, so a crash leaves nothing to clean up.
    """
    from filelock import FileLock

    if data_dir in _locks:
        raise _lock_refusal(data_dir)
    lock = _locks[data_dir] = FileLock(data_dir / LOCK_NAME, thread_local=False)
    try:
        renew_lock(data_dir)
        yield
    finally:
        lock.release(force=True)
        del _locks[data_dir]


def renew_lock(data_dir: Path) -> None:
    """Take the lock if the disk did not allow that before, or if its file has been deleted since."""
    lock = _locks.get(data_dir)
    if lock is None or (lock.is_locked and os.access(lock.lock_file, os.F_OK)):
        return
    lock.release(force=True)
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        # A command that is only asking whether a daemon runs holds the lock for an instant.
        lock.acquire(timeout=0.5)
    except OSError as error:
        # Where nothing can be written the daemon must still start, to raise the alarm.
        if isinstance(error, TimeoutError) or daemon_is_running(data_dir):
            raise _lock_refusal(data_dir) from None


def daemon_is_running(data_dir: Path) -> bool:
    """Test the daemon's lock without writing, which filelock cannot do. Without `fcntl` no daemon runs."""
    with suppress(ImportError, OSError), (data_dir / LOCK_NAME).open() as lock:
        import fcntl

        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def is_locked_by_another(data_dir: Path) -> bool:
    return data_dir not in _locks and daemon_is_running(data_dir)


def _lock_refusal(data_dir: Path) -> InputError:
    return InputError(f"Another daemon is using {data_dir}. Stop it, or give this one its own data_dir.")
