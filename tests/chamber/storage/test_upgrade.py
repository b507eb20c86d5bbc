"""A data directory that the first release's daemon wrote, at 120 times real time, against its simulator.

It had two imports, a finished and an open test, an acknowledged alarm, control yielded to a person, and an
InfluxDB that stopped answering. Beside it are that release's own exports, and what it had yet to forward.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from chamber.cli.main import app
from chamber.config.load import load_config
from chamber.records import Alarm, Command
from chamber.runtime.admission import check_may_record
from chamber.runtime.core import Runtime
from chamber.storage import feed, schema
from chamber.storage.database import DamageError
from chamber.storage.folder import LOCK_NAME
from chamber.storage.integrity import verify
from chamber.storage.recovery import recover
from chamber.storage.runs import list_runs
from chamber.storage.store import Store
from chamber.storage.trail import entries
from forecasting.errors import InputError
from tests.chamber.storage.made import comparable, overwrite_page, root_page, sql

NAME = "hall-a"
STARTED = 1_798_886_517
EXPORTS = {
    "seconds": ["--every", "second"],
    "minutes": ["--statistics"],
    "events": ["--records", "events"],
    "forecasts": ["--records", "forecasts"],
}


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The clock stands where it did when the exports were made, before the last minute was over."""
    monkeypatch.setattr("chamber.storage.trail.clock", SimpleNamespace(time=lambda: STARTED + 60))
    shutil.unpack_archive(Path(__file__).with_name("released") / "daemon.zip", tmp_path)
    os.utime(tmp_path / "data" / "chamber.db", (STARTED + 20, STARTED + 20))
    return tmp_path


def assert_exports_are_as_they_were(lab):
    for name, options in EXPORTS.items():
        done = CliRunner().invoke(
            app, ["export", str(lab / "chamber.toml"), *options], catch_exceptions=False
        )
        assert done.stdout == (lab / f"{name}.csv").read_text(), name


def version(lab):
    return sql(lab / "data", "PRAGMA user_version")[0][0]


def test_it_migrates_whole_and_says_that_it_was_sealed_only_then(lab):
    assert_exports_are_as_they_were(lab)
    assert version(lab) == schema.VERSION
    with Store.open(lab / "data") as store:
        found = verify(store)
        assert found.ok and found.migrated >= store.last_second()
        runs = [
            (run.sample, run.stopped is None, [note.text for note in run.notes]) for run in list_runs(store)
        ]
        assert runs == [("first", False, []), ("板 7", True, ["Door opened"])]
        assert not store.is_simulated
    sql(lab / "data", "UPDATE records SET body = replace(body, 'below', 'within') WHERE kind = 'alarm'")
    with Store.open(lab / "data") as store:
        assert not verify(store).ok


def test_influxdb_gets_its_backlog_from_where_its_cursors_stood(lab):
    left = json.loads((lab / "feed.json").read_text())
    with Store.open(lab / "data") as store:
        for table in feed.TABLES:
            assert feed.cursor(store, f"influxdb.{table}") == left["cursors"][table] > 0
            rows = feed.read_after(store, table, left["cursors"][table], 10**6)
            sent = [[*row[:2], type(row[2]).__name__, getattr(row[2], "time", None)] for row in rows]
            assert sent == left["backlog"][table]


@pytest.mark.parametrize("trimmed_s", [0, 600])
def test_its_imported_minutes_are_found_out_even_where_the_seconds_have_gone(lab, trimmed_s):
    """The daemon started in the 43rd, so that one has measured seconds under it."""
    sql(lab / "data", "DELETE FROM seconds WHERE time < ?", STARTED + trimmed_s)
    with Store.open(lab / "data") as store:
        assert [each.data["minutes"] for each in entries(store, NAME, ["import"])] == [42]
        assert store.minutes(NAME).imported.tolist() == [True] * 42 + [False] * 23


def test_it_resumes_with_its_acknowledgement_and_with_control_yielded(lab):
    config = load_config(lab / "chamber.toml")
    with Store.create(config.data_dir) as store:
        check_may_record(store, config, "accelerated")
        with pytest.raises(InputError, match="measured"):
            check_may_record(store, config, "lockstep")
        end = store.last_second()
        runtime = Runtime(config, config.chambers, store, end, "accelerated")
        for runtime.now in range(end + 1, end + 300):
            runtime.step(
                NAME, {"chamber_rh": 45, "chamber_temp": 23, "dew_tank": 11, "dew_tank_setpoint": 11}, {}
            )
        runtime.finish()
        status = store.status(NAME)
        assert status.control_mode == "yielded" and store.records(Command, NAME, end) == []
        assert ("out_of_tolerance", "acknowledged") in [(each.kind, each.state) for each in status.alarms]
        assert "out_of_tolerance" not in [each.kind for each in store.records(Alarm, NAME, end)]
        assert verify(store).ok


@pytest.mark.parametrize(
    ("kind", "subject", "readings"),
    [("sensor_lost", "chamber_rh", {"chamber_temp": 23, "dew_tank": 11}), ("link_lost", "plc", {})],
)
def test_a_silence_that_was_acknowledged_is_not_raised_again(lab, kind, subject, readings):
    ((body,),) = sql(lab / "data", "SELECT body FROM state WHERE name = 'engine'")
    state, named = json.loads(body), {"kind": kind, "subject": subject}
    latch = state["alarms"]["latches"][0]
    latch |= named | {"told": []} | {key: latch[key] | named for key in ("announced", "current")}
    sql(lab / "data", "UPDATE state SET body = ? WHERE name = 'engine'", json.dumps(state))
    sql(lab / "data", "DELETE FROM seconds WHERE time > ?", state["minute"])
    config = load_config(lab / "chamber.toml")
    with Store.create(config.data_dir) as store:
        end = store.last_second()
        runtime = Runtime(config, config.chambers, store, end, "accelerated")
        for runtime.now in range(end + 1, end + 600):
            runtime.step(NAME, readings, {})
        runtime.finish()
        assert (kind, "acknowledged") in [(each.kind, each.state) for each in store.status(NAME).alarms]
        assert (kind, subject) not in [(each.kind, each.subject) for each in store.records(Alarm, NAME, end)]


def test_one_that_ran_in_real_time_takes_no_simulated_readings(lab):
    os.utime(lab / "data" / "chamber.db", (STARTED + 3600, STARTED + 3600))
    with Store.create(lab / "data") as store, pytest.raises(InputError, match="measured"):
        check_may_record(store, load_config(lab / "chamber.toml"), "accelerated")


KILLED = """
import os, pathlib, shutil, sqlite3, sys
from chamber.storage.store import Store

def connect(*arguments, real=sqlite3.connect, **options):
    db = real(*arguments, **options)
    db.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the disk
    db.set_trace_callback(lambda _: next(left, None) is None and os.kill(os.getpid(), 9))
    return db

sqlite3.connect = connect
for statements in range(1, 10_000, 11):
    folder, left = shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{statements}"), iter(range(statements))
    if not os.fork():
        Store.create(pathlib.Path(folder)).close()
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def test_a_kill_at_any_point_leaves_a_store_that_migrates_whole(lab):
    subprocess.run([sys.executable, "-c", KILLED, lab / "data"], check=True)
    with Store.open(lab / "data") as store:
        expected = [comparable(feed.read_after(store, table, 0, 10**6)) for table in feed.TABLES]
    folders = list(lab.glob("data-*"))
    assert {sql(folder, "PRAGMA user_version")[0][0] for folder in folders} == {1, schema.VERSION}
    for folder in folders:
        with Store.create(folder) as store:
            assert [comparable(feed.read_after(store, table, 0, 10**6)) for table in feed.TABLES] == expected
            assert verify(store).ok and len(entries(store, actions=["migration"])) == 1


def test_it_is_only_read_while_the_old_daemon_still_has_it(lab):
    holding = f"import fcntl; fcntl.flock(lock := open('{LOCK_NAME}'), fcntl.LOCK_EX); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", holding], cwd=lab / "data", **pipes) as old:
        old.stdout.readline()
        assert_exports_are_as_they_were(lab)
        assert "earlier release" in CliRunner().invoke(app, ["verify", str(lab / "chamber.toml")]).stdout
        with pytest.raises(InputError, match="earlier release"), Store.open(lab / "data") as store:
            assert verify(store).seal == ""
            store.save_state(NAME, "any", 1)
        old.kill()
    assert version(lab) == 1


def test_a_damaged_one_is_kept_aside_and_its_loss_is_told(lab):
    overwrite_page(lab / "data", root_page(lab / "data", "seconds"))
    damaged = (lab / "data" / "chamber.db").read_bytes()
    with pytest.raises(DamageError, match="chamber recover"):
        Store.open(lab / "data")
    done = recover(lab / "data", "Li")
    assert done.lost and (done.set_aside / "chamber.db").read_bytes() == damaged
