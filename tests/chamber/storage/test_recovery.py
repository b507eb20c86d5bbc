import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from chamber import lockstep
from chamber.cli.main import app
from chamber.records import Alarm
from chamber.storage.integrity import verify
from chamber.storage.recovery import is_worth_recovering, recover
from chamber.storage.salvage import readable_rows
from chamber.storage.store import Store
from simulators.scenarios import make_plant
from tests.chamber.samples import write_config
from tests.chamber.storage.made import NAMES, PAGE, START, overwrite_page, record, root_page, sql

END = START + 70 * 60
LATER = int(time.time()) // 60 * 60 + 86400  # than any recovery


def contents(data):
    with Store.open(data) as store:
        return [vars(read(name)) for name in NAMES for read in (store.seconds, store.minutes)]


def test_carving_gives_the_rows_that_sqlite_does_with_its_log_and_without_deleted_ones(tmp_path):
    rows = [
        (size, -(7 ** (size % 23)), size / 3, "é" * (size % 9), bytes([size % 256]) * size, None)
        for size in range(0, 14000, 61)
    ]
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.executescript(
            """PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = OFF; PRAGMA journal_mode = WAL;
            CREATE TABLE t (a, b, c, d, e, f)"""
        )
        with db:
            db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", rows)
        db.execute("PRAGMA wal_checkpoint")
        with db:
            db.execute("DELETE FROM t WHERE a BETWEEN 500 AND 3000")
        expected = db.execute("SELECT * FROM t").fetchall()
        assert [
            tuple(row)
            for _, row in sorted(each for each in readable_rows(tmp_path / "a.db") if len(each[1]) == 6)
        ] == expected


@pytest.mark.parametrize("page", [1, "blocks", "ticks", "blocks_by_time", "heads"])
def test_a_page_that_only_leads_to_others_costs_no_reading(data, original, page):
    with Store.open(data) as store:
        seal = verify(store).seal
    overwrite_page(data, page if page == 1 else root_page(data, page))
    damaged = (data / "chamber.db").read_bytes()
    assert is_worth_recovering(data)
    done = recover(data, "Li")
    assert done.lost == ()
    assert (done.set_aside / "chamber.db").read_bytes() == damaged
    np.testing.assert_equal(contents(data), contents(original))
    with Store.open(data) as store:
        assert verify(store, seal).ok


def test_whichever_page_is_lost_the_rest_is_saved_and_a_loss_is_never_hidden(original, tmp_path):
    whole = contents(original)
    for page in range(1, (original / "chamber.db").stat().st_size // PAGE + 1, 2):
        data = shutil.copytree(original, tmp_path / str(page))
        overwrite_page(data, page, b"\0" if page % 4 == 1 else b"\xa5")
        done, found = recover(data, "Li"), contents(data)
        assert not is_worth_recovering(data)
        missing = [len(one["times"]) - len(other["times"]) for one, other in zip(whole, found, strict=True)]
        assert max(missing[::2]) <= 1800 and max(missing[1::2]) <= 10, page
        with Store.create(data) as store:
            record(store, LATER, 1)
            is_whole = not any(missing) and len(store.records(Alarm, "hall-a", until=END)) == 3
            assert verify(store).ok == (not done.lost) and (is_whole or done.lost), page
            assert verify(store, chamber="hall-a", after=LATER, until=LATER + 60).ok, page


def test_lost_minutes_are_made_again_from_their_seconds_but_still_told_of(data, original):
    sql(data, "UPDATE blocks SET body = zeroblob(99) WHERE source = 'minutes' AND chamber = 'hall-b'")
    assert recover(data, "Li").rebuilt_minutes == 60
    np.testing.assert_equal(contents(data), contents(original))
    with Store.open(data) as store:
        assert not verify(store, chamber="hall-b", after=START, until=END).ok


def test_recovery_is_no_way_to_hide_a_deleted_alarm(data):
    sql(data, "DELETE FROM records WHERE kind = 'alarm'")
    sql(data, "DELETE FROM heads WHERE part = 'alarm'")
    recover(data, "Li")
    with Store.open(data) as store:
        assert not verify(store, chamber="hall-a", after=START, until=END).ok


@pytest.mark.parametrize(
    "lose", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["deleted", "emptied"]
)
def test_a_store_lost_while_the_daemon_is_down_raises_an_alarm_and_never_verifies(tmp_path, lose):
    def files():
        return {each.name: each.stat().st_size for each in (tmp_path / "data").iterdir()}

    def chamber(command):
        return CliRunner().invoke(app, [command, str(config)])

    config, plants = write_config(tmp_path), {"hall-a": make_plant("steady", 1)}
    lockstep.run(config, plants, 3)
    with Store.open(tmp_path / "data") as store:
        assert store.records(Alarm, "hall-a") == []
    lose(tmp_path / "data" / "chamber.db")
    before = files()
    assert chamber("verify").exit_code == 1 and "deleted or emptied" in chamber("verify").stdout
    assert all(chamber(command).exit_code for command in ("status", "export", "alarms", "trail", "recover"))
    assert files() == before

    lockstep.run(config, plants, 3)
    with Store.open(tmp_path / "data") as store:
        (alarm,) = store.records(Alarm, "hall-a")
    assert (alarm.kind, alarm.reason) == ("store_failed", "missing") and "restore a backup" in alarm.message
    assert chamber("verify").exit_code == 1 and "the database file" in chamber("verify").stdout
