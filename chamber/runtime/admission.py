"""Decides whether a configuration may record in a store, and makes the audit trail's entries for that."""

import logging
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Literal

from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.records import Event
from chamber.storage.recorder import AuditEntry
from chamber.storage.runs import list_runs
from chamber.storage.settings import changed_settings
from chamber.storage.store import DAEMON, Store
from chamber.storage.trail import BY_DAEMON, last_entry
from forecasting.errors import InputError

log = logging.getLogger(__name__)

ClockMode = Literal["live", "accelerated", "lockstep"]

_VERSION = version("chamber-companion")
# The trail's action for each kind of event that goes on it.
_ACTIONS = {"acknowledged": "acknowledge", "control": "control", "clock": "clock"}
_CHANGES_OF_CONTROL = ("pause", "resume", "pause-over", "override", "refused")


def check_may_record(store: Store, config: Config, mode: ClockMode) -> None:
    """Raise InputError if this would mix simulated with measured readings, or leave a test unwatched."""
    _refuse_mixing(store, mode)
    names = {chamber.name for chamber in config.chambers}
    for run in list_runs(store):
        if run.stopped is None and run.chamber not in names:
            raise InputError(
                f"Test {run.id} is running in {run.chamber!r}, but no chamber has that name now, so nothing "
                "would watch it. Put the name back. To rename or remove the chamber, first end the test "
                "with `chamber test stop`."
            )


def entries_at_start(
    store: Store, config: Config, chambers: Sequence[ChamberConfig], mode: ClockMode, now: int
) -> Iterator[tuple[str, AuditEntry]]:
    if mode != "live" and not store.is_simulated:
        yield DAEMON, AuditEntry(now, "simulation", BY_DAEMON, {"kind": mode})
    started = AuditEntry(now, "daemon-start", BY_DAEMON, {"mode": mode, "version": _VERSION})
    for name in (DAEMON, *(chamber.name for chamber in chambers)):
        yield name, started
    for name, data in changed_settings(store, config, chambers).items():
        yield name, AuditEntry(now, "configuration", BY_DAEMON, data)


def entries_of(event: Event) -> list[AuditEntry]:
    """Return the event's entry for the audit trail, if it belongs there."""
    if event.kind not in _ACTIONS or (event.kind == "control" and event.reason not in _CHANGES_OF_CONTROL):
        return []
    data = {"reason": event.reason, **event.figures}
    return [AuditEntry(event.time, _ACTIONS[event.kind], str(data.pop("by", BY_DAEMON)), data)]


def _refuse_mixing(store: Store, mode: ClockMode) -> None:
    """Keep simulated and measured readings apart. Imports and people's entries go with either."""
    mark = last_entry(store, DAEMON, "simulation")
    if mode == "live" and mark and mark.data.get("inferred"):
        # Format 1 let a daemon carry on after lockstep.
        log.warning("%s began in lockstep, so its reports say that it is simulated.", store.data_dir)
    elif mode == "live" and mark:
        raise InputError(
            f"{store.data_dir} holds a simulated record, from lockstep or from a run with `speed`. "
            "Give the real chamber a data_dir of its own."
        )
    elif mode != "live" and _is_measured(store, mode):
        what = "lockstep" if mode == "lockstep" else "a run with `speed`"
        raise InputError(
            f"{store.data_dir} holds measured readings, and {what} would add simulated ones. "
            "Use a copy of the configuration with a data_dir of its own."
        )


def _is_measured(store: Store, mode: ClockMode) -> bool:
    start, migration = (last_entry(store, DAEMON, action) for action in ("daemon-start", "migration"))
    if store.is_simulated:
        return start is not None and start.data.get("mode") == "live"
    if mode == "accelerated" and migration and not start:
        # Format 1 kept no other trace of accelerated time.
        return migration.data.get("recorded") == "live"
    return store.last_second() is not None
