"""The daemon as systemd and operators meet it."""

import os
import socket
from datetime import datetime

import numpy as np

from chamber.records import Event
from chamber.storage.store import Store
from tests.hil.rig import Daemon, chamber, chamber_table
from tests.simulator_process import simulator

NAME = "hall-a"


def test_it_tells_systemd_of_its_life_and_refuses_a_twin(tmp_path, monkeypatch):
    with simulator(tmp_path) as sim, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        address = f"chamber-test-{os.getpid()}"
        systemd.bind(f"\0{address}")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{address}")
        with Daemon(tmp_path, chamber_table(sim.url)) as daemon:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            assert "Another daemon" in chamber("run", daemon.config, status=2).stderr
        assert daemon.process.poll() == 0
        assert sim.writes() == 0
        events = daemon.records(Event)
        with daemon:
            while not (message := systemd.recv(99)).startswith(b"EXTEND_TIMEOUT_USEC="):
                assert message != b"READY=1", "a large store would get no time to migrate"
    assert [event.kind for event in events if event.kind != "gap"] == ["start", "stop"]
    assert "Traceback" not in daemon.log.read_text()


def test_status_shows_readings_before_the_first_minute_is_over(tmp_path):
    with simulator(tmp_path) as sim, Daemon(tmp_path, chamber_table(sim.url)) as daemon:
        daemon.run_for(2)
        assert "%RH" in chamber("status", daemon.config).stdout
        assert 40 < daemon.read(lambda store: store.status(NAME)).readings["chamber_rh"] < 50


def test_a_backup_taken_while_running_is_whole(tmp_path):
    with simulator(tmp_path, speed=300) as sim, Daemon(tmp_path, chamber_table(sim.url), 300) as daemon:
        daemon.run_for(600)
        chamber("backup", daemon.config, tmp_path / "copy")
        daemon.run_for(60)
    with Store.open(tmp_path / "copy") as copy:
        assert copy.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        seconds, last_minute = copy.seconds(NAME), copy.span(NAME)[1]
        assert copy.state(dict, NAME, "engine")["minute"] == last_minute > seconds.times[-1] - 60
    original = daemon.read(lambda store: store.seconds(NAME, until=seconds.times[-1]))
    np.testing.assert_array_equal(seconds.values, original.values)


def test_the_demo_names_the_chiller_and_warns_before_the_excursion():
    # No computer keeps up with this speed, so the demo must slow down rather than lose readings.
    lines = chamber("demo", "--minutes", 180, "--speed", 3600).stdout.splitlines()
    assert lines[0].startswith("Status page: http://127.0.0.1:")
    assert sum(line.endswith(" model") for line in lines) >= 20
    alarms = [line for line in lines if "ALARM" in line]
    stages = ("Check its chiller", "expected to rise", "above tolerance")
    named, warned, outside = (
        next(datetime.strptime(line[:5] + "Z", "%H:%M%z") for line in alarms if text in line)
        for text in stages
    )
    assert "dew-point tank" in alarms[0]
    assert not [line for line in alarms if "of its readings" in line]
    assert 15 * 60 <= (warned - named).seconds < 3 * 3600 and 600 <= (outside - warned).seconds < 3 * 3600
    assert "simulated data" in lines[-1]
    assert "no change" in lines[-1]
