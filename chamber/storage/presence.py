"""The lock that gives a data directory to one daemon, and what others can learn from it."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from chamber.storage.store import Store
from forecasting.errors import InputError

LOCK_NAME = "daemon.lock"


@contextmanager
def sole_daemon(data_dir: Path) -> Iterator[None]:
    """The kernel frees the lock when its holder dies, so a crash leaves nothing to clean up."""
    data_dir.mkdir(parents=True, exist_ok=True)
    with (data_dir / LOCK_NAME).open("a") as lock:
        # A command that is only asking whether a daemon runs holds the lock for an instant.
        for _ in range(10):
            if _take(lock, fcntl.LOCK_EX):
                yield
                return
            time.sleep(0.05)
    raise InputError(f"Another daemon is using {data_dir}. Stop it, or give this one its own data_dir.")


def daemon_is_running(data_dir: Path) -> bool:
    if not (data_dir / LOCK_NAME).exists():
        return False
    with (data_dir / LOCK_NAME).open() as lock:
        return not _take(lock, fcntl.LOCK_SH)


def record_time(store: Store) -> int:
    """Now, as the record counts it: ahead of the clock under accelerated time or after a step back."""
    return max(int(time.time()), store.last_second() or 0)


def _take(lock: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
