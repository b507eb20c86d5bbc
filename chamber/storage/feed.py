"""Reads the store's rows in commit order, loose or packed, and keeps the cursor of each copy."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from chamber.records import Health, Minute, Record, Second
from chamber.storage.schema import KINDS
from chamber.storage.store import DAEMON, Store

TABLES = ("seconds", "minutes", "records")
# Many chambers' blocks interleave, so all are unpacked together, for this many ids at a time.
WINDOW_IDS = 50_000


class FeedRow(NamedTuple):
    id: int
    chamber: str
    content: Record | Health


# By store and table: an id, and every row above it up to the last that is listed.
_windows: WeakKeyDictionary[Store, dict[str, tuple[int, list[FeedRow]]]] = WeakKeyDictionary()


def read_after(store: Store, table: str, cursor: int, limit: int) -> list[FeedRow]:
    """Return the next rows. Fewer than `limit` means the end."""
    windows, found = _windows.setdefault(store, {}), list[FeedRow]()
    while len(found) < limit:
        after, window = windows.get(table, (0, []))
        if not (window and after <= cursor < window[-1].id):
            _, window = windows[table] = cursor, _next_window(store, table, cursor)
        start = bisect_right(window, cursor, key=lambda row: row.id)
        if not (rows := window[start : start + limit - len(found)]):
            break
        found += rows
        cursor = rows[-1].id
    return found


def cursor(store: Store, name: str) -> int:
    return store.state(int, DAEMON, f"cursor.{name}") or 0


def move_cursor(store: Store, name: str, row_id: int) -> None:
    store.save_state(DAEMON, f"cursor.{name}", row_id)


def _next_window(store: Store, table: str, after: int) -> list[FeedRow]:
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


def _rows(store: Store, table: str, after: int, until: int) -> Iterator[FeedRow]:
    condition = f"last_id > {after} AND first_id <= {until} AND NOT {store.exclusions.is_withdrawn}"
    if table == "records":
        for chamber, kind, row_id, _, body in store.select_records(condition):
            if after < row_id <= until and kind in KINDS:
                records: list[Record | Health] = store.parse_records(KINDS[kind], chamber, [body])
                yield from (FeedRow(row_id, chamber, record) for record in records)
        return
    for chamber, whole in store.select_readings(table, condition):
        part = whole.rows((whole.ids > after) & (whole.ids <= until))
        for row_id, time, values in zip(part.ids.tolist(), part.times.tolist(), part.values.T, strict=True):
            if table == "seconds":
                yield FeedRow(row_id, chamber, Second(time, part.channels, values.tolist()))
            else:
                mean, low, high, count = values.reshape(4, -1)
                minute = Minute(time, part.channels, mean, low, high, count.astype(int))
                yield FeedRow(row_id, chamber, minute)
