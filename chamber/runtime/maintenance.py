"""Commits, packs and seals the store for a runtime, and repairs it if it is damaged or deleted."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from chamber.records import Event, Trouble
from chamber.storage.database import is_damage, is_store_trouble
from chamber.storage.folder import renew_lock
from chamber.storage.integrity import Defect, present_seal
from chamber.storage.packing import Packer, pack_seconds
from chamber.storage.recorder import Recorder
from chamber.storage.recovery import recover, restore_deleted
from chamber.storage.store import DAEMON, Store
from chamber.storage.trail import BY_DAEMON, last_entry
from chamber.wording import Wording
from chamber.wording.trail import describe_defect
from forecasting.errors import InputError

log = logging.getLogger(__name__)

SEAL_EVERY_S = 3600
ALARM_FOR_S = 3600  # how long the alarm stands for something that is over
RECOVERY_RETRY_S = 600


class StoreMaintenance:
    """Owns the recorder. A second thread may call only `recorder.add` and `note_defects`."""

    def __init__(self, store: Store, say: Wording, now: int, packing_s: float) -> None:
        """Set up the maintenance. `packing_s` is how long one `sync` may spend on packing."""
        self.recorder = Recorder(store)
        self._store, self._say, self._packing_s = store, say, packing_s
        store.follows_new_file = False  # it must hold on to a deleted file, to copy it
        self._packer = Packer(store)
        self._sealed_hour = now // SEAL_EVERY_S
        self._is_damaged = False
        self._next_recovery = 0.0
        self._disk_free_mb = 0.0
        self._incident: tuple[int, Trouble] | None = None
        self._note_recovery(now)

    @property
    def error(self) -> str:
        """Return why records are waiting in memory, or "" if they are not."""
        return self.recorder.error

    def disk_free_mb(self) -> float:
        data_dir = self._store.data_dir
        with suppress(OSError):
            folder = data_dir if data_dir.exists() else next(filter(Path.exists, data_dir.absolute().parents))
            self._disk_free_mb = shutil.disk_usage(folder).free // 10**6
        return self._disk_free_mb

    def troubles(self, now: int) -> tuple[Trouble, ...]:
        """Return recent damage or recovery. While nothing can be written, only `error` is reported."""
        since, trouble = self._incident or (0, None)
        return (trouble,) if trouble and abs(now - since) < ALARM_FOR_S and not self.error else ()

    def note_defects(self, problems: Sequence[Defect], now: int) -> None:
        """Raise an alarm for what an inspection has found, and plan a recovery if the file is damaged."""
        log.error("The record is damaged or altered: %s.", _listed(problems))
        self._incident = now, Trouble("store_failed", "altered", details={"count": len(problems)})
        self._is_damaged |= any(each.fault == "unreadable" for each in problems)

    @contextmanager
    def tolerating_errors(self) -> Iterator[None]:
        """Let polling go on after an error of the store, and note any damage. A bug is still raised."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not is_store_trouble(error):
                raise
            self._is_damaged |= is_damage(error)

    def sync(self, now: int) -> None:
        """Commit what waits, pack a little, and seal the record once an hour."""
        if self._flush(now):
            with self.tolerating_errors():
                self._packer.work(now, self._packing_s)
                if now // SEAL_EVERY_S != self._sealed_hour:
                    self._sealed_hour = now // SEAL_EVERY_S
                    self._seal(now)

    def finish(self, now: int) -> None:
        """Make the last commit, and log whatever is lost because it still waits in memory."""
        if self._store.write_error and not self._store.is_deleted_or_replaced:
            self._store.reopen()
        if self._flush(now) or self._flush(now):  # the second, in case the first found damage
            with self.tolerating_errors():
                pack_seconds(self._store)
                self._seal(now)
        if self.error:
            lost = self.recorder.unstored + self.recorder.lost
            log.error("%d records could not be stored and are lost: %s.", lost, self.error)

    def _flush(self, now: int) -> bool:
        was_storing = not self.error
        self._repair(now)
        if not self.recorder.flush() and was_storing:
            log.error("Cannot write the store (%s). Records wait in memory.", self.error)
        elif not self.error and not was_storing:
            log.info("The store can be written again. Records lost since the start: %d.", self.recorder.lost)
        self._is_damaged |= self.recorder.met_damage
        return not self.error

    def _seal(self, now: int) -> None:
        seal = self._say.worded(Event(now, "seal", figures={"seal": present_seal(self._store)}))
        log.info("%s", seal.message)
        self.recorder.add(DAEMON, [seal])
        self.recorder.flush()

    def _repair(self, now: int) -> None:
        store = self._store
        try:
            renew_lock(store.data_dir)
            if store.is_deleted_or_replaced and not self._is_damaged:
                restore_deleted(store)
                lost = "nothing" if store.survives_deletion else "its newest rows"
                log.error("%s was deleted or replaced. It has been restored, with %s lost.", store.path, lost)
            elif self._is_damaged and time.monotonic() >= self._next_recovery:
                self._next_recovery = time.monotonic() + RECOVERY_RETRY_S
                recover_and_log(store.data_dir)
            else:
                return
            self._is_damaged = False
            store.reopen()
            self._note_recovery(now)
        except (InputError, OSError, sqlite3.DatabaseError) as error:
            self._is_damaged |= is_damage(error)
            log.warning("The store could not be repaired yet: %s", error)

    def _note_recovery(self, now: int) -> None:
        """Note the store's last automatic recovery as a trouble.

        A recovery that no daemon has run since is news now, however long ago it was.
        """
        entry, start = (last_entry(self._store, DAEMON, action) for action in ("recovery", "daemon-start"))
        if entry and entry.by == BY_DAEMON:
            since = entry.time if start and start.number > entry.number else now
            self._incident = since, Trouble("store_failed", entry.data["cause"])


def recover_and_log(data_dir: Path) -> None:
    done = recover(data_dir, BY_DAEMON)
    message = "The store was damaged, and has been recovered. Lost: %s. The old file is in %s."
    log.error(message, _listed(done.lost) or "nothing", done.set_aside)


def _listed(problems: Sequence[Defect]) -> str:
    return "; ".join(describe_defect(Wording("en", None), each) for each in problems[:5])
