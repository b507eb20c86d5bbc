"""What a lab does to a running daemon by accident."""

import os
import random
import re
import resource
import shutil
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from chamber import lockstep
from chamber.minutes import downsample
from chamber.records import Alarm, Event, Forecast
from chamber.storage.folder import daemon_is_running
from chamber.storage.integrity import verify
from chamber.storage.store import Store
from chamber.storage.trail import entries
from simulators.scenarios import make_plant
from tests.chamber.storage.made import overwrite_page, root_page, sql
from tests.forked import obey_permissions
from tests.hil.rig import Daemon, SmallDisk, chamber, chamber_table, read_only
from tests.http_peer import HttpPeer
from tests.servers import require, wait_for
from tests.simulator_process import simulator

NAME = "hall-a"
# A busy machine misses ticks, and the alarm for a patchy link would then speak for its sensors.
SENSORS_ONLY = "[chamber.alarms]\nlink_lost.enabled = false\n"


def assert_minutes_match_seconds(store):
    assert verify(store).problems == ()
    minutes = store.minutes(NAME)
    expected = downsample(store.seconds(NAME, until=minutes.times[-1]))
    # Only the open minute is not stored yet. A busy machine may have missed every tick of the one before.
    assert all(store.seconds(NAME, minutes.times[-1]).times > store.last_second() // 60 * 60)
    np.testing.assert_array_equal(minutes.times, expected.times)
    np.testing.assert_array_equal(minutes.count, expected.count)
    np.testing.assert_array_equal(minutes.mean, expected.mean)


def test_kill_9_at_random_moments_loses_and_doubles_nothing(tmp_path):
    """KILLS=100 makes it a campaign."""
    moments = random.Random(0)
    with simulator(tmp_path, speed=120) as sim:
        daemon = Daemon(tmp_path, chamber_table(sim.url), 120)
        for _ in range(int(os.environ.get("KILLS", 4))):
            daemon.start()
            time.sleep(moments.uniform(0, 1.5))
            seen = daemon.read(Store.last_second) or 0
            daemon.kill()
            assert (daemon.read(Store.last_second) or 0) >= seen
        with daemon:
            daemon.run_for(120)
    daemon.read(assert_minutes_match_seconds)
    issued = [forecast.issued for forecast in daemon.records(Forecast)]
    assert len(issued) == len(set(issued)) > 0


def test_kill_9_loses_at_most_the_last_second(tmp_path):
    with simulator(tmp_path) as sim:
        daemon = Daemon(tmp_path, chamber_table(sim.url))
        daemon.start()
        daemon.run_for(2)
        last_tick = datetime.fromisoformat(daemon.get("health")["time"]).timestamp()
        daemon.kill()
    assert daemon.read(Store.last_second) >= last_tick - 1


def test_polling_resumes_after_a_power_cycle_and_the_gap_stays_a_gap(tmp_path):
    def link_alarms(store):
        return [alarm.state for alarm in store.records(Alarm, NAME) if alarm.subject == "plc"]

    with simulator(tmp_path, speed=120) as sim, Daemon(tmp_path, chamber_table(sim.url), 120) as daemon:
        daemon.run_for(90)
        sim.kill()
        daemon.wait_for(link_alarms, "the link alarm")
        daemon.run_for(70)
        sim.start()
        daemon.wait_for(lambda store: link_alarms(store) == ["active", "cleared"], "the link to return")
    rh = [row["chamber_rh"] for row in daemon.export("--every", "minute")]
    assert "" in rh[1:-1]
    assert all(40 < float(value) < 50 for value in [rh[-1], *filter(None, rh)])


class FakeClock:
    """The wall clock of a daemon that is started through `launcher`."""

    def __init__(self, folder):
        require("faketime", "faketime")
        self._offset = folder / "offset"
        library = next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"))
        settings = (
            f"FAKETIME_TIMESTAMP_FILE={self._offset}",
            "FAKETIME_NO_CACHE=1",
            "NO_FAKE_STAT=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "FAKETIME_FORCE_MONOTONIC_FIX=0",  # otherwise a thread that waits for the GIL spins
        )
        self.launcher = ["env", f"LD_PRELOAD={library}", *settings]
        self.step_to(0)

    def step_to(self, seconds):
        self._offset.with_name("next").write_text(f"{seconds:+}")
        self._offset.with_name("next").replace(self._offset)


def test_a_clock_stepped_both_ways_is_logged_and_overwrites_nothing(tmp_path):
    clock = FakeClock(tmp_path)
    step_to, launcher = clock.step_to, clock.launcher
    with simulator(tmp_path) as sim, Daemon(tmp_path, chamber_table(sim.url), launcher=launcher) as daemon:
        daemon.run_for(1)
        step_to(3600)
        daemon.run_for(1800)
        before = daemon.read(lambda store: store.seconds(NAME))
        step_to(0)
        daemon.run_for(3)
    after = daemon.read(lambda store: store.seconds(NAME))
    np.testing.assert_array_equal(after.values[: len(before.times)], before.values)
    assert len(after.times) > len(before.times)
    forward, back = (event.message for event in daemon.records(Event) if event.kind == "clock")
    assert "stepped forward" in forward
    assert "behind the record" in back


@pytest.mark.parametrize("restarts", [False, True])
def test_after_a_clock_a_year_ahead_the_record_returns_to_true_time_with_nothing_deleted(tmp_path, restarts):
    clock, year = FakeClock(tmp_path), 365 * 86400

    def step_to(offset):
        if restarts:
            daemon.stop()
        clock.step_to(offset)
        if restarts:
            daemon.start()
        daemon.wait_for(
            lambda store: abs(store.last_second() - time.time() - offset) < 30, "the record to follow"
        )
        daemon.run_for(1)

    with simulator(tmp_path) as sim:
        tables = f"keep_seconds_days = 1\n{chamber_table(sim.url)}"
        with Daemon(tmp_path, tables, launcher=clock.launcher) as daemon:
            daemon.run_for(1)
            before = daemon.read(lambda store: store.seconds(NAME).times.tolist())
            step_to(year)
            ahead = daemon.read(lambda store: store.seconds(NAME, before[-1] + 3600).times.tolist())
            step_to(0)
            assert daemon.get("health")["problems"] == ["clock_wrong"]
    with Store.open(daemon.data_dir) as store:
        shown, stray = (store.seconds(NAME, stray=each).times.tolist() for each in (False, True))
        assert shown[: len(before)] == before and shown[-1] <= time.time()
        assert stray[: len(ahead)] == ahead
        assert (store.span(NAME) or (0, 0))[1] <= time.time()
        assert entries(store, NAME, ["clock"])[-1].data["first"] == ahead[0]
        assert verify(store).ok
    assert len(daemon.export("--every", "second", "--stray")) == len(stray)


def told(peer, words):
    return wait_for(lambda: [each for each in peer.notices() if words in each["message"]], f"news of {words}")


def notifying_daemon(folder, sim, peer, **options):
    tables = f'notify.urls = ["json://{peer.address}"]\n{chamber_table(sim.url)}'
    return Daemon(folder, tables, 300, **options)


def test_a_store_deleted_under_the_daemon_is_put_back_whole_and_people_are_told(tmp_path):
    with (
        simulator(tmp_path, speed=300) as sim,
        HttpPeer() as peer,
        notifying_daemon(tmp_path, sim, peer) as daemon,
    ):
        for delete in (
            lambda: (daemon.data_dir / "chamber.db").unlink(),
            lambda: (daemon.data_dir / "chamber.db-wal").unlink(),
            lambda: daemon.data_dir.rename(tmp_path / "gone"),
        ):
            daemon.run_for(60)
            count = daemon.log.read_text().count("has been restored, with nothing lost")
            delete()
            wait_for(lambda: daemon.log.read_text().count("restored, with nothing lost") > count, "a rescue")  # noqa: B023
        told(peer, "was deleted or replaced")
        assert daemon_is_running(daemon.data_dir)
        health = daemon.get("health")["health"]
    until = datetime.fromisoformat(health["time"]).timestamp()
    times = daemon.read(lambda store: store.seconds(NAME, until=until)).times
    assert times[-1] - times[0] + 1 - len(times) <= health["missed_ticks"]
    daemon.read(assert_minutes_match_seconds)


@pytest.mark.parametrize("page", ["state", "blocks_by_id", "the first seconds"])
def test_with_a_corrupt_page_polling_goes_on_and_people_are_told(tmp_path, page):
    with simulator(tmp_path, speed=300) as sim, HttpPeer() as peer:
        daemon = notifying_daemon(tmp_path, sim, peer)
        lockstep.run(daemon.config, {NAME: make_plant("steady", 1)}, 50, int(time.time()))
        whole = daemon.read(lambda store: store.minutes(NAME))
        leaves = "SELECT min(pageno) FROM dbstat WHERE name = 'blocks' AND pagetype = 'leaf'"
        number = sql(daemon.data_dir, leaves)[0][0] if " " in page else root_page(daemon.data_dir, page)
        overwrite_page(daemon.data_dir, number)
        assert "NOT intact" in chamber("backup", daemon.config, tmp_path / "copy", status=1).stdout
        with daemon:
            told(peer, "damaged")
            wait_for(lambda: "has been recovered" in daemon.log.read_text(), "the recovery")
            daemon.run_for(120)
    with Store.open(daemon.data_dir) as store:
        np.testing.assert_array_equal(store.minutes(NAME, until=whole.times[-1]).mean, whole.mean)
        assert verify(store).ok == (" " not in page)


@pytest.mark.parametrize("is_new", [False, True])
def test_it_starts_where_it_cannot_write_and_loses_nothing_once_it_can(tmp_path, is_new):
    with simulator(tmp_path, speed=300) as sim, HttpPeer() as peer:
        daemon = notifying_daemon(tmp_path, sim, peer, prepare=obey_permissions)
        daemon.data_dir.mkdir()
        if not is_new:
            daemon.start()
            daemon.run_for(70)
            daemon.kill()
        with read_only(daemon.data_dir):
            daemon.start()
            told(peer, "cannot be written")
            unstored_at = datetime.fromisoformat(daemon.get("health")["time"]).timestamp()
        wait_for(lambda: "can be written again" in daemon.log.read_text(), "the store")
        assert daemon.stop() == 0
    assert len(daemon.read(lambda store: store.seconds(NAME, unstored_at - 10, unstored_at)).times)
    daemon.read(assert_minutes_match_seconds)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_on_a_full_disk_it_reports_starts_and_alarms_and_records_once_there_is_room(tmp_path, is_deleted):
    """Someone may make that room by deleting the record."""

    def logged(words):
        wait_for(lambda: words in daemon.log.read_text(), words)

    def exported():
        return chamber("export", daemon.config, "--every", "second", prepare=disk.enter).stdout

    with simulator(tmp_path, speed=300) as sim, HttpPeer() as peer, SmallDisk(tmp_path / "disk") as disk:
        daemon = notifying_daemon(tmp_path, sim, peer, prepare=disk.enter)
        daemon.config.write_text(f'data_dir = "disk/data"\n{daemon.config.read_text()}')
        with daemon:
            logged("Warming up")
        disk.fill()
        before = exported()
        assert '"verdict"' in chamber("report", daemon.config, "--json", prepare=disk.enter).stdout
        disk.fill()  # a reader that closes the store may have removed its log
        with daemon:
            told(peer, "cannot be written")
            if is_deleted:
                shutil.rmtree(disk.path / "data")
            disk.make_room()
            logged("can be written again")
            if is_deleted:
                told(peer, "was deleted or replaced")
        after = exported()
        assert after.startswith(before) and after.count("\n") > before.count("\n") > 1
        chamber("verify", daemon.config, prepare=disk.enter)


def test_a_backup_alone_restores_the_daemon_and_holds_no_secret(tmp_path, monkeypatch):
    backup = tmp_path / "backup"
    with simulator(tmp_path, speed=300) as sim, HttpPeer() as peer:
        url = f"json://li:hunter2@{peer.address}"
        tables = f'notify.urls = ["{url}"]  # hunter2\n{chamber_table(sim.url, extra=SENSORS_ONLY)}'
        with Daemon(tmp_path, tables, 300) as daemon:
            daemon.run_for(120)
            done = chamber("backup", daemon.config, backup)
        assert not any(b"hunter2" in file.read_bytes() for file in backup.iterdir())
        shutil.rmtree(daemon.data_dir)
        daemon.config.unlink()
        daemon.data_dir, daemon.command[-1] = backup, str(backup / "chamber.toml")
        assert "CHAMBER_URL_1" in done.stderr
        monkeypatch.setenv("CHAMBER_URL_1", url)
        with daemon:
            sim.fail("ambient_rh", "fault-code")
            told(peer, "gives no valid reading")
    chamber("verify", backup / "chamber.toml", "--seal", done.stdout.split()[-1])
    (settings,) = daemon.read(lambda store: entries(store, NAME, ["configuration"]))
    assert settings.data["changes"] == []
    daemon.read(assert_minutes_match_seconds)


def test_with_a_full_disk_alarms_go_on_and_the_record_catches_up(tmp_path):
    def limit_files_to(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def alarms_on_the_page():
        return {(each["kind"], each["subject"]) for each in daemon.get(f"api/chambers/{NAME}")["alarms"]}

    with (
        simulator(tmp_path, speed=300) as sim,
        Daemon(tmp_path, chamber_table(sim.url, extra=SENSORS_ONLY), 300) as daemon,
    ):
        daemon.run_for(120)
        limit_files_to(32_000)
        wait_for(lambda: daemon.get("health")["health"]["store_error"], "the store to fail")
        stored_until = daemon.read(Store.last_second)
        sim.fail("chamber_rh", "silent")
        wait_for(
            lambda: {("store_failed", ""), ("sensor_lost", "chamber_rh")} <= alarms_on_the_page(), "alarms"
        )
        assert daemon.read(Store.last_second) == stored_until
        limit_files_to(resource.RLIM_INFINITY)
        daemon.run_for(300)
        limit_files_to(32_000)
    said = r"Cannot write the store.*can be written again.*\d+ records could not be stored and are lost"
    assert re.search(said, daemon.log.read_text(), re.DOTALL)
    assert {"store_failed", "sensor_lost"} <= {alarm.kind for alarm in daemon.records(Alarm)}
    assert np.diff(daemon.read(lambda store: store.minutes(NAME, stored_until)).times).min() == 60
    daemon.read(assert_minutes_match_seconds)
