"""Defines the store's tables and the names under which records are kept, and migrates from format 1."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np

from chamber import records
from chamber.alarms.latch import degrees
from chamber.storage import blocks
from chamber.storage.blocks import DOUBLE, ReadingRows
from chamber.storage.chain import BY_DAEMON, DAEMON, REPLACED, Chain, Content, Stream

# Format 3 has the tables of format 2. A row of `ticks` may hold several seconds, and an engine's saved state
# has two parts.
VERSION = 3

# These names are part of the stored format.
KIND_NAMES: dict[type, str] = {
    records.Forecast: "forecast",
    records.Score: "score",
    records.Event: "event",
    records.Alarm: "alarm",
    records.Advice: "advice",
    records.Command: "command",
    records.WriteResult: "write",
    records.Health: "health",
    records.Delivery: "delivery",
}
KINDS = {name: kind for kind, name in KIND_NAMES.items()}
# These come every minute, and are packed. The others stay as plain rows.
ROUTINE = ("forecast", "score", "advice", "health")

# `id` follows commit order. Ticks have a sequence of their own, and all other tables share one.
# `previous` and `digest` link a row into its chain: see chain.py.
TABLES = """
    -- The seconds not yet packed: see blocks.py. A roster lists a row's chambers and their channels.
    CREATE TABLE ticks (
        id INTEGER PRIMARY KEY, time INTEGER NOT NULL, roster INTEGER NOT NULL, numbers BLOB NOT NULL,
        previous BLOB NOT NULL, digest BLOB NOT NULL
    );
    CREATE INDEX ticks_by_time ON ticks (roster, time);
    CREATE TABLE rosters (
        id INTEGER PRIMARY KEY, members TEXT NOT NULL, previous BLOB NOT NULL, digest BLOB NOT NULL
    );

    -- The minutes not yet packed. `origin` is 0, or the trail's number for the import that brought the row.
    CREATE TABLE minutes (
        id INTEGER PRIMARY KEY, chamber TEXT NOT NULL, time INTEGER NOT NULL, origin INTEGER NOT NULL,
        channels TEXT NOT NULL, numbers BLOB NOT NULL, previous BLOB NOT NULL, digest BLOB NOT NULL
    );
    CREATE INDEX minutes_by_time ON minutes (chamber, time);

    -- Alarms, events, commands and writes for good, and the routine kinds until they are packed.
    CREATE TABLE records (
        id INTEGER PRIMARY KEY, chamber TEXT NOT NULL, time INTEGER NOT NULL, kind TEXT NOT NULL,
        body TEXT NOT NULL, previous BLOB NOT NULL, digest BLOB NOT NULL
    );
    CREATE INDEX records_by_time ON records (chamber, kind, time);

    -- Packed seconds, minutes and routine records: see blocks.py. The body is last, so the rest reads fast.
    CREATE TABLE blocks (
        source TEXT NOT NULL, chamber TEXT NOT NULL, part TEXT NOT NULL, id INTEGER NOT NULL,
        first_id INTEGER NOT NULL, last_id INTEGER NOT NULL,
        first_time INTEGER NOT NULL, last_time INTEGER NOT NULL, count INTEGER NOT NULL,
        origin INTEGER NOT NULL, channels TEXT NOT NULL, body_digest BLOB NOT NULL,
        previous BLOB NOT NULL, digest BLOB NOT NULL, checksum BLOB NOT NULL, body BLOB NOT NULL
    );
    CREATE INDEX blocks_by_time ON blocks (chamber, source, part, last_time, first_time, id);
    CREATE INDEX blocks_by_id ON blocks (source, last_id, first_id);

    CREATE TABLE trail (
        id INTEGER PRIMARY KEY, number INTEGER NOT NULL, time INTEGER NOT NULL, chamber TEXT NOT NULL,
        action TEXT NOT NULL, author TEXT NOT NULL, effective INTEGER NOT NULL, data TEXT NOT NULL,
        previous BLOB NOT NULL, digest BLOB NOT NULL
    );
    CREATE INDEX trail_by_action ON trail (action, chamber);
    CREATE INDEX trail_by_chamber ON trail (chamber);

    CREATE TABLE requests (
        id INTEGER PRIMARY KEY, chamber TEXT NOT NULL, body TEXT NOT NULL,
        previous BLOB NOT NULL, digest BLOB NOT NULL
    );

    -- Rows that are replaced rather than added to. Each is a chain of one link.
    CREATE TABLE state (
        chamber TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (chamber, name)
    );
    CREATE TABLE models (
        chamber TEXT NOT NULL, version INTEGER NOT NULL, trained INTEGER NOT NULL, file TEXT NOT NULL,
        standing TEXT NOT NULL, message TEXT NOT NULL, rmse REAL, no_change_rmse REAL,
        UNIQUE (chamber, version)
    );
    CREATE UNIQUE INDEX current_models ON models (chamber) WHERE standing = 'current';

    -- The last digest of each chain, and one row that answers for all of those.
    CREATE TABLE heads (
        source TEXT NOT NULL, chamber TEXT NOT NULL, part TEXT NOT NULL, digest BLOB NOT NULL,
        UNIQUE (chamber, source, part)
    );
    CREATE TABLE root (last_id INTEGER NOT NULL, last_tick INTEGER NOT NULL, total BLOB NOT NULL)
"""
_REBUILT = ("seconds", "minutes", "records", "requests", "state", "models")
_CHUNK_ROWS = 200_000
_REASONS = {"holding": "no-reading", "yielded": "yielded", "fault": "refused"}  # by the control mode


def time_of(record: records.Record | records.Health) -> int:
    """Return when the record was made. Spans select records by this time."""
    if isinstance(record, records.Forecast):
        return record.issued
    return record.target if isinstance(record, records.Score) else record.time


def version_of(db: sqlite3.Connection) -> int:
    """Return the format, or 0 for an empty file. A store rebuilt from an SQL dump is known by a table."""
    if version := db.execute("PRAGMA user_version").fetchone()[0]:
        return int(version)
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    return VERSION if "heads" in tables else 1 if "layouts" in tables else 0


def create_tables(db: sqlite3.Connection) -> None:
    """Create the tables one by one, since `executescript` would end the caller's transaction."""
    for statement in TABLES.split(";\n"):
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {VERSION}")


def upgrade(db: sqlite3.Connection, last_written: float) -> None:
    """Migrate from format 1, within the caller's transaction. Rows keep their ids, so cursors hold.

    `last_written` is when the file was last changed.
    """
    (last_second,) = db.execute("SELECT max(time) FROM seconds").fetchone()
    recorded = _how_it_was_recorded(db, last_second, last_written)
    now = last_second if recorded == "lockstep" else max(int(time.time()), last_second or 0)
    _upgrade_engine_states(db)
    for index in ("minutes_by_time", "records_by_time", "current_models"):
        db.execute(f"DROP INDEX IF EXISTS {index}")
    for table in _REBUILT:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    create_tables(db)
    chain = Chain(db)
    chain.last_tick = _last_id(db, "seconds")
    chain.last_id = max(_last_id(db, table) for table in ("minutes", "records", "requests"))
    if recorded == "lockstep":
        chain.add_entry(DAEMON, "simulation", BY_DAEMON, {"kind": recorded, "inferred": True}, now, now)
    layouts = {
        number: tuple(json.loads(text)) for number, text in db.execute("SELECT id, channels FROM layouts")
    }
    _move_seconds(chain, layouts)
    _move_rows(chain, _old_rows(db, layouts, _enter_imports(chain, now)))
    for table, shape in REPLACED.items():
        query = f"SELECT chamber, {shape.part}, {', '.join(shape.content)} FROM old_{table}"
        for chamber, part, *content in db.execute(query):
            chain.put(Stream(table, chamber, str(part)), *content)
    _move_runs(chain, now)
    migration = {"from": 1, "to": VERSION, "recorded": recorded}
    chain.add_entry(DAEMON, "migration", BY_DAEMON, migration, now, now)
    chain.save()
    for table in (*(f"old_{name}" for name in _REBUILT), "layouts", "notes", "runs"):
        db.execute(f"DROP TABLE {table}")


def _how_it_was_recorded(db: sqlite3.Connection, last_second: int | None, last_written: float) -> str:
    """Work out how an old store was recorded.

    The daemon noted its health in the second that it started, which lockstep never did.

    An accelerated daemon leaves a record that ends after its file was last written. So does a wrong clock.
    """
    if last_second is None:
        return "nothing"
    query = """SELECT 1 FROM records
        WHERE kind = 'health' AND json_valid(body) AND time = json_extract(body, '$.started')"""
    if not db.execute(query).fetchone():
        return "lockstep"
    return "ahead of the clock" if last_second > last_written + 5 else "live"


def _enter_imports(chain: Chain, now: int) -> dict[int, int]:
    """Enter each chamber's imports as one, and return that entry's number by the id of each minute.

    Format 1 did not mark them, so they are the minutes with no second under them, in a chamber that had an
    import. Where the seconds were trimmed, the daemon's health shows when it measured.
    """
    query = """SELECT chamber, time, id FROM old_minutes AS m WHERE chamber IN (
            SELECT chamber FROM old_records
            WHERE kind = 'event' AND json_valid(body) AND json_extract(body, '$.kind') = 'import')
        AND NOT EXISTS (
            SELECT 1 FROM old_seconds WHERE chamber = m.chamber AND time > m.time - 60 AND time <= m.time)
        AND NOT (m.time < coalesce((SELECT min(time) FROM old_seconds), m.time + 1) AND m.time IN (
            SELECT (time + 59) / 60 * 60 FROM old_records WHERE chamber = '' AND kind = 'health'))
        ORDER BY chamber, time"""
    origins: dict[int, int] = {}
    for chamber, own in groupby(chain.db.execute(query).fetchall(), itemgetter(0)):
        _, times, ids = zip(*own, strict=True)
        data = {"first": times[0], "last": times[-1], "minutes": len(ids), "source": "0.1.0"}
        origins |= dict.fromkeys(ids, chain.add_entry(chamber, "import", "", data, now, times[0]))
    return origins


def _last_id(db: sqlite3.Connection, table: str) -> int:
    return int(db.execute(f"SELECT coalesce(max(id), 0) FROM old_{table}").fetchone()[0])


def _chunks(rows: Iterator[Any]) -> Iterable[list[Any]]:
    return iter(lambda: list(islice(rows, _CHUNK_ROWS)), [])


def _move_seconds(chain: Chain, layouts: dict[int, tuple[str, ...]]) -> None:
    for chunk in _chunks(
        chain.db.execute("SELECT chamber, layout, id, time, numbers FROM old_seconds ORDER BY id")
    ):
        for (chamber, layout), rows in groupby(sorted(chunk, key=itemgetter(0)), itemgetter(0, 1)):
            _, _, ids, times, packed = zip(*rows, strict=True)
            values = np.frombuffer(b"".join(packed), DOUBLE).reshape(len(ids), -1).T
            seconds = ReadingRows(np.array(ids), np.array(times), layouts[layout], values)
            blocks.add_seconds(chain, chamber, seconds)


def _old_rows(
    db: sqlite3.Connection, layouts: dict[int, tuple[str, ...]], origins: dict[int, int]
) -> Iterator[tuple[Stream, Content]]:
    """Yield each record, request and minute as the present format has it."""
    for chamber, kind, *content in db.execute(
        "SELECT chamber, kind, id, time, body FROM old_records ORDER BY id"
    ):
        yield Stream("records", chamber, kind), content
    for chamber, *content in db.execute("SELECT chamber, id, body FROM old_requests ORDER BY id"):
        yield Stream("requests", chamber), content
    query = "SELECT chamber, layout, id, time, numbers FROM old_minutes ORDER BY id"
    for chamber, layout, row_id, stamp, numbers in db.execute(query):
        channels = blocks.cached_json(layouts[layout])
        yield Stream("minutes", chamber), (row_id, stamp, origins.get(row_id, 0), channels, numbers)


def _move_rows(chain: Chain, rows: Iterator[tuple[Stream, Content]]) -> None:
    for chunk in _chunks(rows):
        packed = defaultdict(list)
        for stream, content in chunk:
            if stream.source == "minutes" or stream.part in ROUTINE:
                packed[stream].append(chain.link(stream, content))
            else:
                chain.insert(stream, content)
        for stream, linked in packed.items():
            blocks.add_rows(chain.db, stream, linked)


def _move_runs(chain: Chain, now: int) -> None:
    """Move old runs to the trail. Their times of entry are unknown, so mark them as not back-dated."""
    for row in chain.db.execute("SELECT * FROM runs ORDER BY id").fetchall():
        number, chamber, started, stopped, sample, operator, standard, target = row
        run = {"run": number, "migrated": True}
        begun = {"sample": sample, "operator": operator, "standard": standard, "target": json.loads(target)}
        chain.add_entry(chamber, "run-start", operator, run | begun | {"plan": {}}, now, started)
        notes = chain.db.execute("SELECT time, text FROM notes WHERE run = ? ORDER BY rowid", (number,))
        for noted, text in notes.fetchall():
            chain.add_entry(chamber, "note", "", run | {"text": text}, now, noted)
        if stopped is not None:
            chain.add_entry(chamber, "run-stop", "", run, now, stopped)


def _upgrade_engine_states(db: sqlite3.Connection) -> None:
    """Carry over the alarms, acknowledgements and control mode. The daemon learns the rest again."""
    for chamber, body in db.execute("SELECT chamber, body FROM state WHERE name = 'engine'").fetchall():
        try:
            old = json.loads(body)
        except ValueError:  # it was damaged, so the engine starts afresh
            old = {}
        new = {"minute": old.get("minute")}
        if alarms := old.get("alarms"):
            # Otherwise the test in progress would seem new, and what was acknowledged would be raised again.
            query = "SELECT max(id) FROM runs WHERE chamber = ? AND stopped IS NULL"
            (run,) = db.execute(query, (chamber,)).fetchone()
            new["alarms"] = {
                "run": run,
                "latches": [_upgraded_latch(each) for each in alarms.get("latches", ())],
            }
        if steering := old.get("steering"):
            new["control"] = _upgraded_control(steering)
        query = "UPDATE state SET body = ? WHERE chamber = ? AND name = 'engine'"
        db.execute(query, (json.dumps(new), chamber))


def _upgraded_latch(old: dict[str, Any]) -> dict[str, Any]:
    """Add the newer aspects to an old alarm's latch, so that they do not announce the alarm again."""
    told = list(old["told"])
    if old["current"] and old["kind"] in ("sensor_lost", "link_lost"):
        told.append("silent")
    elif old["current"] and old["kind"] == "out_of_tolerance":
        details = old["current"]["details"]
        told += degrees(abs(details["value"] - details["limit"]), (details["high"] - details["low"]) / 2)
    return old | {"told": told, "showing": told}


def _upgraded_control(steering: dict[str, Any]) -> dict[str, Any]:
    interlock = steering["interlock"]
    channel, mode = interlock["channel"], interlock["mode"]
    # The configuration was not stored. The daemon puts the present one in its place.
    interlock |= {"config": {"channel": channel}, "reason": _REASONS.get(mode, ""), "subject": "chamber_rh"}
    return {"channel": channel, "interlock": interlock}
