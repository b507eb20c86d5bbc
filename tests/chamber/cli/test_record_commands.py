"""export, import, train, models and backup, run as users run them."""

import csv
from datetime import UTC, datetime, timedelta
from math import nan

import pytest

from chamber.config.chamber import ForecastConfig
from chamber.records import Event, Second
from chamber.runtime.retraining import note_attempt, training_is_due
from chamber.storage.folder import daemon_lock
from chamber.storage.models import promote
from chamber.storage.recorder import record_now
from chamber.storage.store import Store
from tests.chamber.samples import steady_minutes, write_config
from tests.hil.rig import chamber

NAME = "hall-a"
CHANNELS = ("chamber_rh", "chamber_temp")


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path, 'timezone = "Europe/Berlin"', channels=CHANNELS)


@pytest.fixture
def store(tmp_path):
    with Store.create(tmp_path / "data") as store:
        yield store


def export(config, *options):
    return list(csv.reader(chamber("export", config, *options).stdout.splitlines()))


def write_log(path, start, values):
    rows = (f"{(start + timedelta(minutes=row)).isoformat()},{value}\n" for row, value in enumerate(values))
    path.write_text("time,Humidity\n" + "".join(rows))
    return path


def test_seconds_export_with_missing_values_empty_and_formulas_inert(config, store, tmp_path):
    record_now(store, NAME, [Second(1, CHANNELS, [45.12, nan]), Second(2, CHANNELS, [nan, -0.5])])
    record_now(store, NAME, [Event(1, "note", "=1+1")])
    chamber("export", config, "--chamber", NAME, "--every", "second", "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "time,chamber_rh,chamber_temp",
        "1970-01-01T01:00:01+01:00,45.12,",
        "1970-01-01T01:00:02+01:00,,-0.5",
    ]
    assert export(config, "--records", "events")[1][1:] == ["note", "'=1+1"]


def test_the_hour_that_daylight_saving_repeats_is_exported_once_under_each_offset(config, store):
    start = int(datetime(2026, 10, 23, tzinfo=UTC).timestamp())
    record_now(store, NAME, steady_minutes(4 * 1440, start))
    times = [row[0] for row in export(config)[1:]]
    assert [datetime.fromisoformat(time).timestamp() for time in times] == list(
        range(start + 60, start + 4 * 86400 + 1, 60)
    )
    assert {"2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00"} <= set(times)
    hour = export(config, "--from", "2026-10-24T08:00", "--to", "2026-10-24T08:59", "--statistics")
    assert len(hour) == 61
    assert hour[0][1:5] == ["chamber_rh", "chamber_rh_min", "chamber_rh_max", "chamber_rh_count"]
    assert hour[1][:5] == ["2026-10-24T08:00:00+02:00", "45.0", "45.0", "45.0", "1.0"]


def test_the_minute_that_a_stop_left_open_is_exported(config, store):
    record_now(store, NAME, [*steady_minutes(1), *(Second(t, CHANNELS, [t, nan]) for t in (60, 61, 64))])
    assert [row[1] for row in export(config)[1:]] == ["45.0", "62.5"]
    assert export(config, "--statistics")[-1][1:5] == ["62.5", "61.0", "64.0", "2.0"]
    with daemon_lock(store.data_dir):
        assert [row[1] for row in export(config)[1:]] == ["45.0"]


def test_an_export_to_a_full_disk_says_so(config, store):
    assert "the disk is full" in chamber("export", config, "--out", "/dev/full", status=2).stderr


@pytest.mark.parametrize("name", ["chamber.db", "chamber.db-wal"])
def test_export_will_not_overwrite_the_store(config, store, name):
    assert "overwrite" in chamber("export", config, "--out", store.data_dir / name, status=2).stderr


def test_export_refuses_a_span_that_runs_backwards(config, store):
    assert "Swap" in chamber("export", config, "--from", "2026-02-01", "--to", "2026-01-01", status=2).stderr


def test_an_import_overwrites_nothing_and_gives_a_model_on_day_one(config, tmp_path):
    start = datetime(2025, 3, 1, tzinfo=UTC)
    chamber("import", config, write_log(tmp_path / "a.csv", start, [40.0] * 10))
    assert "no model yet" in chamber("models", config).stdout
    longer = write_log(tmp_path / "b.csv", start, [45 + row % 37 / 20 for row in range(600)])
    assert "added 590 of 600" in chamber("import", config, longer).stdout
    assert [row[1] for row in export(config)[10:12]] == ["40.0", "45.5"]
    assert "Model 1 is now current" in chamber("train", config).stdout


def test_an_import_makes_training_due_however_recent_the_last(config, store, tmp_path):
    now = int(datetime.now(UTC).timestamp())
    note_attempt(store, NAME, now)
    chamber("import", config, write_log(tmp_path / "a.csv", datetime(2025, 3, 1, tzinfo=UTC), [45.0] * 600))
    assert training_is_due(store, NAME, ForecastConfig(), now)


def test_an_import_reads_times_in_the_zone_that_export_shows(config, tmp_path):
    (tmp_path / "log.csv").write_text("time,Humidity\n2025-07-01 08:00,45.1\n2025-07-01 08:01,45.2\n")
    chamber("import", config, tmp_path / "log.csv")
    assert export(config)[1][:2] == ["2025-07-01T08:00:00+02:00", "45.1"]


def test_an_import_keeps_a_spike_that_only_the_loggers_maximum_shows(config, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("time,RH avg,RH max\n2025-03-01T00:00Z,45.0,45.3\n2025-03-01T00:01Z,45.2,51.0\n")
    chamber("import", config, log)
    assert export(config, "--statistics")[2][1:4] == ["45.2", "45.2", "51.0"]


def test_a_log_from_the_future_is_refused(config, tmp_path):
    log = write_log(tmp_path / "log.csv", datetime.now(UTC), [45.0] * 120)
    assert "--timezone" in chamber("import", config, log, status=2).stderr


def test_models_roll_back_and_forward(config, store):
    def standings(*options):
        lines = chamber("models", config, *options).stdout.splitlines()
        return [line.split()[2] for line in lines[-2:]]

    for version in (1, 2):
        promote(store, NAME, version, f"{version}.npz", "", (0.1, 0.2))
    assert standings("--rollback") == ["current", "retired"]
    assert "no earlier model" in chamber("models", config, "--rollback", status=2).stderr
    assert standings("--use", 2) == ["retired", "current"]


def test_a_backup_overwrites_nothing(config, store, tmp_path):
    assert "not empty" in chamber("backup", config, tmp_path, status=2).stderr


def test_a_backup_is_read_without_writing_beside_it_and_can_be_recorded_in(config, store, tmp_path):
    record_now(store, NAME, steady_minutes(3))
    chamber("backup", config, tmp_path / "copy")
    with Store.open(tmp_path / "copy") as copy:
        assert copy.span(NAME) == (60, 180)
        assert {path.name for path in copy.data_dir.iterdir()} == {"chamber.db", "chamber.toml"}
    with Store.create(tmp_path / "copy") as restored:
        assert restored.db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
