"""Keeps the audit trail of who did what, and when. It is only ever added to, and a hash chain covers it."""

import json
import time as clock
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from chamber.storage.chain import BY_DAEMON as BY_DAEMON
from chamber.storage.store import FOREVER, Store

# A clock that is less far behind the record is left to catch up, and nothing is set aside or moved.
LEAST_STRAY_S = 7200


@dataclass(frozen=True)
class Entry:
    number: int  # 1, 2, 3 and so on through the whole store
    time: int  # when it was really entered, by the record's clock
    chamber: str  # empty if it concerns the daemon or the store as a whole
    action: str
    by: str
    effective: int  # the time that it claims to be about
    data: dict[str, Any]


def record_time(store: Store) -> int:
    """Return the clock's time, or the record's last second if that is later or is simulated."""
    last = store.last_second() or 0
    return last if last and store.is_simulated else max(int(clock.time()), last)


def add_entry(
    store: Store,
    chamber: str,
    action: str,
    by: str,
    data: Mapping[str, Any],
    effective: int | None = None,
    *,
    time: int | None = None,
) -> Entry:
    """Add an entry, within the caller's `store.writing()` if any. Only the daemon gives `time`."""
    with store.writing() as chain:
        time = record_time(store) if time is None else int(time)
        effective = time if effective is None else int(effective)
        number = chain.add_entry(chamber, action, by, data, time, effective)
    return Entry(number, time, chamber, action, by, effective, json.loads(json.dumps(data)))


def entries(
    store: Store, chamber: str | None = None, actions: Collection[str] = (), after: int = -FOREVER
) -> list[Entry]:
    """Return entries in the order in which they were entered. `after` selects by `time`."""
    of_chamber = "? IS NULL" if chamber is None else "chamber = ?"
    of_actions = f"action IN ({', '.join('?' * len(actions))})" if actions else "1"
    found = _select(
        store, f"time > ? AND {of_chamber} AND {of_actions} ORDER BY id", after, chamber, *actions
    )
    return [each for each in found if each.time > after]


def latest_entries(store: Store, chambers: Collection[str], count: int, skip: int = 0) -> list[Entry]:
    """Return one page of those chambers' entries, with the newest first."""
    of_chambers = f"chamber IN ({', '.join('?' * len(chambers))})"
    return _select(store, f"{of_chambers} ORDER BY id DESC LIMIT ? OFFSET ?", *chambers, count, skip)


def last_entry(store: Store, chamber: str, action: str) -> Entry | None:
    found = _select(store, "chamber = ? AND action = ? ORDER BY id DESC LIMIT 1", chamber, action)
    return found[0] if found else None


def _select(store: Store, condition: str, *values: object) -> list[Entry]:
    query = f"SELECT number, time, chamber, action, author, effective, data FROM trail WHERE {condition}"
    found = list(store.decode_each(_entry, store.db.execute(query, values).fetchall(), "trail entries"))
    if not found:
        return []
    corrections = store.cached(_clock_corrections)
    if max(each.time for each in found) > clock.time() + LEAST_STRAY_S:
        corrections = [*corrections, (FOREVER, record_time(store))]
    return [_at_true_time(each, corrections) for each in found] if corrections else found


def _clock_corrections(store: Store) -> list[tuple[int, int]]:
    """Return the number and time of each entry that is stamped far earlier than the entry before it."""
    query = """SELECT CAST(number AS INTEGER), CAST(time AS INTEGER)
        FROM (SELECT number, time, lag(time) OVER (ORDER BY id) AS earlier FROM trail)
        WHERE earlier > time + ?"""
    return store.db.execute(query, (LEAST_STRAY_S,)).fetchall()


def _at_true_time(entry: Entry, corrections: list[tuple[int, int]]) -> Entry:
    """Date an entry that was made under a clock far ahead by when that clock was put right.

    No reading from in between is in the record, so this hides nothing from a verdict.
    """
    true_time = min((time for number, time in corrections if number > entry.number), default=entry.time)
    if entry.time <= true_time + LEAST_STRAY_S:
        return entry
    is_stray = entry.effective > true_time + LEAST_STRAY_S
    return replace(entry, time=true_time, effective=true_time if is_stray else entry.effective)


def _entry(row: tuple[Any, ...]) -> Entry:
    number, time, chamber, action, by, effective, data = row
    return Entry(int(number), int(time), chamber, action, by, int(effective), dict(json.loads(data)))
