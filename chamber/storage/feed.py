"""The store's rows in commit order, loose or packed, and the cursors with which copies keep their place."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from chamber.records import Health, Minute, Record, Second
from chamber.storage.blocks import ReadingRows
from chamber.storage.schema import KINDS
from chamber.storage.store import DAEMON, Store
from forecasting.saving import load

TABLES = ("seconds", "minutes", "records")
# Many chambers' blocks interleave, so all are unpacked together, for this many ids at a time.
WINDOW_IDS = 50_000


class UnreadRow(NamedTuple):
    id: int
    chamber: str
    read: Callable[[], Record | Health]


# By store and table: an id, and every row above it up to the last that is listed.
_windows: WeakKeyDictionary[Store, dict[str, tuple[int, list[UnreadRow]]]] = WeakKeyDictionary()


def read_after(store: Store, table: str, cursor: int, limit: int) -> list[tuple[int, str, Record | Health]]:
    """Return the id, chamber and content of the next rows. Fewer than `limit` means the end."""
    windows, found = _windows.setdefault(store, {}), list[tuple[int, str, Record | Health]]()
    while len(found) < limit:
        after, window = windows.get(table, (0, []))
        if not (window and after <= cursor < window[-1].id):
            _, window = windows[table] = cursor, _next_window(store, table, cursor)
        start = bisect_right(window, cursor, key=lambda row: row.id)
        if not (rows := window[start : start + limit - len(found)]):
            break
        found += store.decode_each(lambda row: (row.id, row.chamber, row.read()), rows, table)
        cursor = rows[-1].id
    return found


def cursor(store: Store, name: str) -> int:
    return store.state(int, DAEMON, f"cursor.{name}") or 0


def move_cursor(store: Store, name: str, row_id: int) -> None:
    store.save_state(DAEMON, f"cursor.{name}", row_id)


def _next_window(store: Store, table: str, after: int) -> list[UnreadRow]:
    """Return the next rows after that id. The list is empty only at the end of the table."""
    query = f"""SELECT min(first) FROM (
        SELECT min(first_id) AS first FROM blocks WHERE source = '{table}' AND last_id > ?1
        UNION ALL SELECT min(id) FROM {"ticks" if table == "seconds" else table} WHERE id > ?1)"""
    with store.reading() as db:
        while isinstance(first := db.execute(query, (after,)).fetchone()[0], int):
            until = max(first, after) + WINDOW_IDS
            if rows := sorted(_rows(store, table, after, until), key=lambda row: row.id):
                return rows
            after = until
    return []


def _rows(store: Store, table: str, after: int, until: int) -> Iterator[UnreadRow]:
    condition = f"last_id > {after} AND first_id <= {until} AND NOT {store.exclusions.is_withdrawn}"
    if table == "records":
        for chamber, kind, row_id, _, body in store.select_records(condition):
            if after < row_id <= until:
                yield UnreadRow(row_id, chamber, partial(_record, kind, body))
        return
    read = _second if table == "seconds" else _minute
    for chamber, part in store.select_readings(table, condition):
        for place in np.flatnonzero((part.ids > after) & (part.ids <= until)).tolist():
            yield UnreadRow(part.ids.item(place), chamber, partial(read, part, place))


def _record(kind: str, body: str) -> Record | Health:
    record: Record | Health = load(KINDS[kind], body)
    return record


def _second(part: ReadingRows, place: int) -> Second:
    return Second(part.times.item(place), part.channels, part.values[:, place].tolist())


def _minute(part: ReadingRows, place: int) -> Minute:
    mean, low, high, count = part.values[:, place].reshape(4, -1)
    return Minute(part.times.item(place), part.channels, mean, low, high, count.astype(np.int64))
