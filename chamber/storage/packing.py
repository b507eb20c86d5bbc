"""Packs loose rows into blocks, trims old seconds, and sets aside the seconds that a wrong clock stamped."""

import json
import time
from typing import NamedTuple

from chamber.config.root import Config
from chamber.storage import blocks, feed
from chamber.storage.blocks import DAY_S, LONGEST_GAP_S, TICK_SECONDS
from chamber.storage.chain import GENESIS, OF_STREAM, Chain, Stream, is_sound, loose_rows
from chamber.storage.integrity import Defect, chain_defects, note_damage, row_link
from chamber.storage.runs import list_runs
from chamber.storage.schema import ROUTINE
from chamber.storage.store import DAEMON, FOREVER, Store
from chamber.storage.trail import BY_DAEMON, add_entry

# How many rows wait to be packed.
MOST_TICKS = 900
MOST_MINUTES = 120  # since the whole day so far is compressed again each time
MOST_RECORDS = 60
BATCH_BLOCKS = 500  # few, so that the recorder never waits long for its turn
_SLACK_S = 300  # a start leaves a gap of its own, and no clock is put right to the second


class StraySpan(NamedTuple):
    first: int
    last: int


class Packer:
    """A packer works a little at a time, so that it delays no commit."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due: list[Stream] = []
        self._checked_minute: int | None = None

    def work(self, now: int, seconds: float) -> None:
        """Pack what is due, until that much time has passed. It looks for more once a minute."""
        if not self._due and self._checked_minute != now // 60:
            self._due, self._checked_minute = _streams_due(self._store), now // 60
        if self._due:
            deadline = time.monotonic() + seconds
            with self._store.writing() as chain:
                while self._due:
                    _pack(self._store, chain, self._due.pop(0))
                    if time.monotonic() > deadline:
                        break


def pack_seconds(store: Store) -> None:
    """Pack all loose seconds, so that the next seal covers every one."""
    with store.writing() as chain:
        for (layout_id,) in chain.db.execute("SELECT DISTINCT roster FROM ticks").fetchall():
            _pack(store, chain, Stream("ticks", part=str(layout_id)))


def _streams_due(store: Store) -> list[Stream]:
    """Return the streams that have enough loose rows to fill a block."""
    newest = "(SELECT time FROM ticks ORDER BY id DESC LIMIT 1)"
    # Ticks come first. One chamber's other rows share pages, so they are best deleted together.
    query = f"""SELECT 'ticks', '' AS chamber, CAST(roster AS TEXT) FROM ticks
            GROUP BY roster HAVING min(time) <= {newest} - {MOST_TICKS - TICK_SECONDS}
        UNION ALL SELECT 'minutes', chamber, '' FROM minutes
            GROUP BY chamber HAVING count(*) >= {MOST_MINUTES}
        UNION ALL SELECT source, chamber, part FROM heads WHERE source = 'records' AND part IN {ROUTINE}
            AND (SELECT count(*) FROM records WHERE chamber = heads.chamber AND kind = part) >= {MOST_RECORDS}
        ORDER BY chamber"""
    return [Stream(*row) for row in store.db.execute(query)]


def _pack(store: Store, chain: Chain, stream: Stream) -> None:
    rows = loose_rows(chain.db, stream)
    if stream.source == "ticks":
        layouts = {str(layout_id): each for layout_id, each in blocks.layouts_in_use(chain.db).items()}
        layout, links = layouts.get(stream.part, {}), (row_link("ticks", row) for row in rows)
        problems = list(chain_defects(stream, links, GENESIS, chain.head(stream) or GENESIS))
        if problems := problems or ([Defect("unreadable", "ticks")] if rows and not layout else []):
            note_damage(store, BY_DAEMON, problems, store.last_second())
        for chamber, seconds in blocks.parse_ticks([row.content for row in rows], layout):
            blocks.add_seconds(chain, chamber, seconds)
        chain.remove(stream)
    # A row that has been altered stays where it is, for `verify` to find.
    elif sound := [row for row in rows if is_sound(stream.source, row)]:
        blocks.add_rows(chain.db, stream, sound)
        chain.db.executemany(
            f"DELETE FROM {stream.source} WHERE id = ?", [(row.content[0],) for row in sound]
        )


def trim_seconds(store: Store, config: Config, now: int | None = None) -> int:
    """Trim the seconds that are older than `keep_seconds_days`, and return how many were removed.

    A clock may be wrong, so a second's age is the time that has been recorded since. Only a caller whose
    clock cannot be wrong gives `now`.
    """
    if config.keep_seconds_days is None:
        return 0
    kept_s = config.keep_seconds_days * DAY_S
    forwarded = feed.cursor(store, "influxdb.seconds") if config.influxdb else FOREVER
    chambers = store.db.execute("SELECT chamber FROM heads WHERE source = 'seconds'").fetchall()
    removed = 0
    for (chamber,) in chambers:
        stream = Stream("seconds", chamber)
        old_until = _recorded_before(store, stream, kept_s) if now is None else now - kept_s
        while count := _trim_batch(store, stream, old_until, forwarded):
            removed += count
    return removed


def _recorded_before(store: Store, stream: Stream, seconds: float) -> float:
    """Return the latest time after which that many seconds are on record."""
    query = f"""SELECT last_time, count FROM blocks WHERE {OF_STREAM}
        AND NOT {store.exclusions.is_stray} ORDER BY last_time DESC"""
    for last_time, count in store.db.execute(query, stream):
        if seconds <= 0:
            return float(last_time)
        seconds -= count
    return -FOREVER


def _trim_batch(store: Store, stream: Stream, old_until: float, forwarded: int) -> int:
    """Trim some blocks. Tests are read within the transaction, so that none entered meanwhile is missed."""
    with store.writing() as chain:
        runs = [(run.started, run.stopped or FOREVER) for run in list_runs(store, stream.chamber)]
        query = f"""SELECT rowid, id, first_time, last_time, count FROM blocks
            WHERE {OF_STREAM} AND last_time <= ? AND last_id <= ? AND length(body)
            AND NOT {store.exclusions.is_stray} AND NOT EXISTS (SELECT 1 FROM json_each(?)
                WHERE last_time >= json_extract(value, '$[0]') AND first_time <= json_extract(value, '$[1]'))
            ORDER BY last_time LIMIT {BATCH_BLOCKS}"""
        rows = chain.db.execute(query, (*stream, old_until, forwarded, json.dumps(runs))).fetchall()
        if not rows:
            return 0
        rowids, ids, firsts, lasts, counts = zip(*rows, strict=True)
        chain.db.executemany("UPDATE blocks SET body = x'' WHERE rowid = ?", [(each,) for each in rowids])
        data = {"first": min(firsts), "last": max(lasts), "seconds": sum(counts), "blocks": ids}
        add_entry(store, stream.chamber, "trim", BY_DAEMON, data)
    return int(sum(counts))


def set_stray_span_aside(store: Store, now: int) -> StraySpan | None:
    """Mark all that is stamped later than `now`, if the record shows that it was the clock that jumped.

    So `now` must lie in a gap, with room before it for all that was recorded after the gap. A clock that is
    merely set back is then not believed, and setting it back cannot replace a bad span with a good one.
    """
    with store.writing() as chain:
        pack_seconds(store)
        shown = f"source = 'seconds' AND NOT {store.exclusions.is_stray}"
        query = f"SELECT max(last_time) FROM blocks WHERE {shown} AND first_time <= ?"
        (before,) = chain.db.execute(query, (now,)).fetchone()
        query = f"""SELECT chamber, min(first_time), max(last_time), sum(count) FROM blocks
            WHERE {shown} AND first_time > ? GROUP BY chamber"""
        if before is None or not (later := chain.db.execute(query, (now,)).fetchall()):
            return None
        chambers, firsts, lasts, counts = zip(*later, strict=True)
        stray = StraySpan(min(firsts), max(lasts))
        has_room = before <= now and before + max(counts) <= now + _SLACK_S
        if not has_room or stray.first - before <= LONGEST_GAP_S:
            return None
        data = {"reason": "returned", "stray_after": now, "since": before, **stray._asdict()}
        for chamber in (DAEMON, *chambers):
            add_entry(store, chamber, "clock", BY_DAEMON, data, before, time=now)
    return stray
