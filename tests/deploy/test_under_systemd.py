"""The shipped unit, sandbox and all, with only its waits shortened and its log sent to a file."""

import pytest

from chamber.records import Event, WriteResult
from chamber.storage.store import Store
from tests.deploy.booted import SOURCE, booted
from tests.servers import wait_for

SHORTER_WAITS = """[Service]
WatchdogSec=3
TimeoutAbortSec=0.2
RestartSec=0.2
StandardOutput=append:/opt/test/service
StandardError=inherit
ExecStopPost=/bin/sh -c 'echo ended by $$SERVICE_RESULT'
"""
SIMULATOR = """[Service]
ExecStart=/opt/chamber/bin/chamber-sim serve --scenario steady --seed 3 --speed 60
StandardOutput=append:/opt/test/simulator
"""
CONTROL = """dew_tank_setpoint = { device = "plc", address = 9, type = "int16", scale = 0.01 }
[chamber.control]
mode = "auto"
channel = "dew_tank_setpoint"
min = 4.0
max = 20.0
max_step = 16.0
"""
TARGET = "target = { temp = 23.0, temp_tolerance = 0.5, rh = 60.0, rh_tolerance = 3.0 }"


def test_it_starts_and_after_a_hang_is_killed_made_safe_and_restarted(tmp_path):
    example = (SOURCE / "deploy/chamber.toml").read_text().replace('standard = "en717-1"', TARGET)
    etc = {
        "chamber/chamber.toml": f"speed = 60\n{example}{CONTROL}",
        "units/chamber.service.d/test.conf": SHORTER_WAITS,
        "units/simulator.service": SIMULATOR,
    }

    def records(kind):
        with Store.open(tmp_path / "data") as store:
            return store.records(kind, "hall-a")

    def lives():
        return [event.kind for event in records(Event) if event.kind in ("start", "stop")]

    with booted(tmp_path, etc) as machine:
        machine.run("systemctl", "start", "simulator")
        machine.run("systemctl", "start", "chamber")
        assert machine.show("ActiveState") == "active", machine.log()
        first = machine.show("MainPID")
        status = machine.run("cat", f"/proc/{first}/status").split()
        assert [status[status.index(key) + 1] for key in ("Uid:", "Seccomp:")] == ["64123", "2"]
        wait_for(lambda: any(each.read_back >= 19 for each in records(WriteResult)), "a move")
        assert machine.show("NRestarts") == "0", machine.log()

        machine.run("kill", "-STOP", first)
        wait_for(lambda: "ended by" in machine.log(), "its end")  # asking systemd starts a process each time
        wait_for(lambda: machine.show("MainPID") not in ("0", first), "the restart")
        wait_for(lambda: machine.show("ActiveState") == "active", "it to be ready")
        assert "ended by watchdog" in machine.log()
        (held,) = (each for each in records(WriteResult) if each.command.reason == "stop")
        assert held.read_back == pytest.approx(15, abs=1)
        assert "(stop), read back" in machine.log(), "only ExecStopPost prints that"

        machine.run("systemctl", "stop", "chamber")
        assert (machine.show("Result"), machine.show("ActiveState")) == ("success", "inactive")
        assert lives() == ["start", "start", "stop"]
        assert "Traceback" not in machine.log()
