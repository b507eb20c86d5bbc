"""Tampering that knows nothing of the chains is found, and nothing that the product does is taken for it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from chamber.config.root import Config
from chamber.minutes import downsample
from chamber.records import Alarm, Score
from chamber.storage import blocks, chain, feed
from chamber.storage.imports import add_history, withdraw
from chamber.storage.integrity import verify
from chamber.storage.packing import pack_seconds, trim_seconds
from chamber.storage.store import Store
from chamber.storage.trail import entries
from forecasting.errors import InputError
from tests.chamber.storage.made import START, make_store, readings, record, sql

END = START + 70 * 60
TABLES = (*chain.COLUMNS, "blocks", "heads", "root")


def checked(data, *arguments, **options):
    with Store.open(data) as store:
        return verify(store, *arguments, **options)


def said(data, **options):
    return [
        (each.fault, each.source, each.chamber, each.first, each.last)
        for each in checked(data, **options).problems
    ]


def changed(value):
    if isinstance(value, bytes):
        return value[:-1] + bytes([value[-1] ^ 1])
    return value + "x" if isinstance(value, str) else value + 1000


def tamperings(db, table):
    """For the first, a middle and the last row: each column edited, the row deleted, and a copy added."""
    columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
    rows = db.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid").fetchall()
    for rowid, *row in {rows[0], rows[len(rows) // 2], rows[-1]}:
        for column, value in zip(columns, row, strict=True):
            yield f"UPDATE OR REPLACE {table} SET {column} = ? WHERE rowid = ?", (changed(value), rowid)
        yield f"UPDATE {table} SET {columns[-1]} = ? WHERE rowid = ?", ("another type", rowid)
        yield f"DELETE FROM {table} WHERE rowid = ?", (rowid,)
        copy = [None if table in chain.APPENDED else changed(row[0]), *row[1:]]
        yield f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", copy
    yield f"DELETE FROM {table}", ()
    yield f"DROP TABLE {table}", ()


@pytest.mark.parametrize("table", TABLES)
def test_any_edited_added_or_deleted_row_is_found_and_the_record_can_still_be_read(data, table):
    with Store.open(data) as store:
        assert verify(store).ok
        for statement, values in list(tamperings(store.db, table)):
            store.db.execute("BEGIN")
            store.db.execute(statement, values)
            assert not verify(store).ok, (statement, values)
            if not statement.startswith("DROP"):
                store.seconds("hall-a"), store.minutes("hall-b"), store.span("hall-a"), entries(store)
                store.records(Score, "hall-b"), store.health(), store.last_second(), store.channels("hall-a")
            store.db.rollback()


def test_no_table_with_rows_lies_outside_the_chains(data):
    names = [name for (name,) in sql(data, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert {name for name in names if sql(data, f"SELECT 1 FROM {name} LIMIT 1")} == set(TABLES)


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        (
            f"UPDATE minutes SET numbers = zeroblob(64) WHERE chamber = 'hall-b' AND time = {END - 120}",
            ("edited", "minutes", "hall-b", END - 120, END - 120),
        ),
        (
            f"DELETE FROM records WHERE kind = 'alarm' AND chamber = 'hall-a' AND time = {START + 2400}",
            ("missing", "records", "hall-a", START + 1200, START + 3600),
        ),
        (f"DELETE FROM ticks WHERE time > {END - 60}", ("cut", "ticks", "", END - 60, None)),
        (
            f"UPDATE blocks SET body = x'' WHERE chamber = 'hall-a' AND first_time = {START + 901}",
            ("edited", "seconds", "hall-a", START + 901, START + 1800),
        ),
    ],
    ids=["a minute", "an alarm", "the newest seconds", "seconds passed off as trimmed"],
)
def test_it_says_where_and_recording_on_does_not_hide_it(data, statement, problem):
    sql(data, statement)
    assert said(data) == [problem]
    with Store.create(data) as store:
        record(store, END, 65)
        pack_seconds(store)
    assert [each[1:4] for each in said(data)] == [problem[1:4]]


@pytest.mark.parametrize("table", [table for table in TABLES if table != "state"])
def test_the_recording_goes_on_after_a_last_row_is_deleted_and_it_still_shows(data, table):
    sql(data, f"DELETE FROM {table} WHERE rowid = (SELECT max(rowid) FROM {table})")
    with Store.create(data) as store:
        record(store, END, 2)
        pack_seconds(store)
        assert store.last_second() == END + 120
        assert not verify(store).ok


def test_a_chain_deleted_with_its_head_is_missed(data):
    sql(data, "DELETE FROM records WHERE kind = 'alarm'")
    sql(data, "DELETE FROM heads WHERE part = 'alarm'")
    assert not checked(data, chamber="hall-a").ok


def test_it_judges_the_content_and_not_the_schema(data, tmp_path):
    seal = checked(data).seal
    for statement in (
        "DROP INDEX blocks_by_time",
        "ALTER TABLE records ADD remark",
        "CREATE TABLE own (x)",
        "VACUUM",
    ):
        sql(data, statement)
    with (
        closing(sqlite3.connect(data / "chamber.db")) as old,
        closing(sqlite3.connect(tmp_path / "chamber.db")) as new,
    ):
        new.executescript("\n".join(old.iterdump()))
    assert checked(data, seal).ok
    assert checked(tmp_path, seal).ok


def test_a_seal_holds_through_all_that_the_product_does_later(data):
    seals = [checked(data).seal]
    with Store.create(data) as store:
        for entry in (
            lambda: record(store, END, 55),
            lambda: add_history(store, "hall-a", downsample(readings(START - 9000, START)), "b.csv", END),
            lambda: withdraw(store, 1, "Li"),
            lambda: trim_seconds(store, Config.model_construct(keep_seconds_days=1), END + 86400),
        ):
            assert entry() != 0
            seals.append(verify(store).seal)
        assert len(set(seals)) == 5
        assert all(verify(store, seal).ok for seal in seals)
        assert verify(store, f" {seals[0].upper().replace('-', '–')}.\n").ok


def test_only_a_seal_shows_a_record_that_was_rewritten_or_rolled_back(data, original, tmp_path):
    with Store.create(data) as store:
        record(store, END, 1)
    other = shutil.copytree(original, tmp_path / "other")
    seal = checked(data).seal
    assert [each.fault for each in checked(other, seal).problems] == ["seal-ahead"]
    with Store.create(other) as store:
        record(store, END, 2, seed=7)
    assert checked(other).ok
    assert [each.fault for each in checked(other, seal).problems] == ["seal"]
    with pytest.raises(InputError, match="not a seal"):
        checked(other, seal[:-1])


@pytest.mark.parametrize(
    "change", [{"first_time": END}, {"origin": 1}, {"channels": '["chamber_temp", "chamber_rh"]'}]
)
def test_a_block_cannot_be_relabelled_even_with_a_new_checksum(data, change):
    with Store.open(data) as store, store.db:
        (block,) = blocks.select(store.db, "source = 'minutes' AND chamber = 'hall-b'", ())
        ((column, value),) = change.items()
        query = f"UPDATE blocks SET {column} = ?, checksum = ? WHERE digest = ?"
        forged = (
            block._replace(extent=block.extent._replace(**change))
            if column in block.extent._fields
            else block._replace(**change)
        )
        store.db.execute(query, (value, forged.linked(block.previous, block.digest).checksum, block.digest))
    assert not checked(data).ok
    assert not checked(data, chamber="hall-b", after=START, until=END).ok


def test_a_report_checks_its_own_chamber_and_span_and_the_links_at_their_edges(tmp_path):
    make_store(tmp_path, 130)
    own = {"chamber": "hall-a", "after": START + 3600, "until": START + 5000}
    sql(tmp_path, "UPDATE records SET body = '' WHERE chamber = 'hall-b'")
    sql(tmp_path, f"DELETE FROM blocks WHERE source = 'seconds' AND first_time = {START + 1}")
    assert checked(tmp_path, **own).ok
    assert checked(tmp_path, **own).seal == checked(tmp_path).seal
    sql(tmp_path, f"DELETE FROM blocks WHERE source = 'seconds' AND first_time = {START + 3601}")
    sql(tmp_path, f"UPDATE records SET time = 0 WHERE kind = 'alarm' AND time = {START + 4800}")
    assert {each[:2] for each in said(tmp_path, **own)} == {("missing", "seconds"), ("edited", "records")}


def test_an_unreadable_row_is_passed_over_with_a_warning(data, caplog):
    sql(data, f"UPDATE records SET body = 'x' WHERE kind = 'alarm' AND time = {START + 1200}")
    with Store.open(data) as store:
        assert len(store.records(Alarm, "hall-a")) == 2
        assert (
            len(feed.read_after(store, "records", 0, 10**6)) == 3 * 70 + 10
        )  # scores, health, and 12 others less two
    assert "chamber verify" in caplog.text
