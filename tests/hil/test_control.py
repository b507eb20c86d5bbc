"""The daemon controlling the simulator, each in a process of its own, over real Modbus."""

import pytest

from chamber.records import Command, Event, WriteResult
from tests.hil.rig import Daemon, chamber, chamber_table
from tests.servers import wait_for
from tests.simulator_process import simulator

SPEED = 300
SETPOINT = "dew_tank_setpoint"
CONTROL = """alive = { device = "plc", address = 12, type = "uint16" }
[chamber.control]
mode = "%s"
channel = "dew_tank_setpoint"
min = 4.0
max = 20.0
max_step = 16.0
heartbeat = "alive"
heartbeat_seconds = 30
"""
STEADY = pytest.approx(15, abs=1)  # the dew point of the target below


def daemon_for(folder, sim, mode="auto", speed=SPEED):
    table = chamber_table(sim.url, extra=CONTROL % mode)
    target = "target = { temp = 23.0, temp_tolerance = 0.5, rh = 60.0, rh_tolerance = 3.0 }"
    return Daemon(folder, table.replace('standard = "en717-1"', target), speed)


def wait_for_mode(daemon, mode):
    daemon.wait_for(
        lambda store: (now := store.status("hall-a")) and now.control_mode == mode, f"mode {mode}"
    )


def wait_for_boost(sim):
    wait_for(lambda: sim.read()[SETPOINT] >= 19, "the tank to be sent to its limit")


def test_control_brings_the_chamber_to_its_target_and_leaves_it_steady(tmp_path):
    with simulator(tmp_path, scenario="steady", seed=3, speed=SPEED) as sim:
        with daemon_for(tmp_path, sim) as daemon:
            wait_for_boost(sim)
            beat = sim.heartbeat()
            wait_for(lambda: sim.heartbeat() != beat, "a heartbeat")
            wait_for(lambda: sim.read()["chamber_rh"] > 59, "the target", timeout=180)
            daemon.run_for(900)
            assert sim.read()["chamber_rh"] == pytest.approx(60, abs=1.5)
        assert sim.read()[SETPOINT] == STEADY
        results = daemon.records(WriteResult)
        assert len(results) == len(daemon.records(Command)) == sim.writes()
        assert all(result.read_back == pytest.approx(result.command.value) for result in results)


def test_a_persons_change_is_respected_across_a_restart_until_resumed(tmp_path):
    with (
        simulator(tmp_path, scenario="steady", seed=3, speed=SPEED) as sim,
        daemon_for(tmp_path, sim) as daemon,
    ):
        wait_for_boost(sim)
        sim.write(SETPOINT, 9.0)
        wait_for_mode(daemon, "yielded")
        writes = sim.writes()
        daemon.kill()
        chamber("control", "hold", daemon.config)
        daemon.start()
        daemon.run_for(300)
        assert (sim.read()[SETPOINT], sim.writes()) == (9.0, writes)
        assert "from 20 to 9" in chamber("control", "status", daemon.config).stdout

        chamber("control", "resume", daemon.config, "--by", "Li")
        wait_for_boost(sim)
        assert any("resumed by Li" in event.message for event in daemon.records(Event))


def test_a_lost_sensor_and_a_kill_in_mid_move_each_end_at_the_holding_value(tmp_path):
    # Slower, so that the move is still under way however long the commands take to start.
    with (
        simulator(tmp_path, scenario="steady", seed=3, speed=60) as sim,
        daemon_for(tmp_path, sim, speed=60) as daemon,
    ):
        wait_for_boost(sim)
        sim.fail("chamber_rh", "fault-code")
        wait_for_mode(daemon, "holding")
        wait_for(lambda: sim.read()[SETPOINT] == STEADY, "the holding value")
        sim.fail("chamber_rh", "healthy")
        wait_for_boost(sim)
        assert "Another daemon" in chamber("control", "hold", daemon.config, status=2).stderr

        daemon.kill()
        assert sim.read()[SETPOINT] >= 19
        assert "(stop), read back" in chamber("control", "hold", daemon.config).stdout
        assert sim.read()[SETPOINT] == STEADY
        daemon.start()
        wait_for_boost(sim)

        daemon.stop()
        assert sim.read()[SETPOINT] == STEADY
        assert "nothing to write" in chamber("control", "hold", daemon.config).stdout
        assert not any("yielded" in event.message for event in daemon.records(Event))


def test_advise_mode_writes_nothing(tmp_path):
    with simulator(tmp_path, scenario="steady", seed=3, speed=SPEED) as sim:
        with daemon_for(tmp_path, sim, mode="advise") as daemon:
            daemon.wait_for(lambda store: (now := store.status("hall-a")) and now.advice, "advice")
            daemon.run_for(180)
        chamber("control", "hold", daemon.config)
        assert (sim.writes(), sim.heartbeat()) == (0, 0)
        assert "Set the dew-point tank to" in chamber("control", "status", daemon.config).stdout
        assert "only advises" in chamber("control", "resume", daemon.config, status=2).stderr
