import numpy as np
import pytest

from simulators.controller import holding_temperatures
from simulators.design import DAY, HOUR, ChamberDesign, RoomDesign
from simulators.events import Weather
from simulators.recording import record_in_chunks, record_minutes, record_seconds
from simulators.scenarios import SCENARIOS, default_onset, make_plant
from simulators.sensors import FAULT_CODE


def outside(run):
    """Of 23 ±0.5 °C and 45 ±3 %RH."""
    return (abs(run["chamber_rh"] - 45) > 3) | (abs(run["chamber_temp"] - 23) > 0.5)


def test_a_healthy_test_is_in_tolerance_every_second_for_28_days():
    for chunk in record_in_chunks(make_plant("test-28d", 11), SCENARIOS["test-28d"].hours * 60):
        assert not outside(chunk).any()
        assert not chunk["condensed"].any()


@pytest.mark.parametrize("mode", ["tanks", "climate"])
def test_every_healthy_chamber_is_in_tolerance_from_its_first_second(mode):
    for seed in range(20):
        assert not outside(record_seconds(make_plant("test-28d", seed, mode=mode), 2 * HOUR)).any()


@pytest.mark.parametrize(("room", "weather"), [((26, 18), (0, 2)), ((18, 2), (-1, -2))])
def test_the_leakiest_chamber_holds_tolerance_in_the_hardest_room(room, weather):
    design = ChamberDesign(0)
    design.room = RoomDesign(*room, daily_swing=2.5, warmest_at=0)
    design.efficiency, design.leakage = 0.93, 0.025 / HOUR
    design.generator_leak = design.wall_leak = 0.025
    plant = make_plant("test-28d", design=design, events=[Weather(0, *weather)])
    assert not outside(record_seconds(plant, DAY)).any()


@pytest.mark.parametrize(("rh", "temp"), [(35, 23), (50, 25), (65, 20)])
def test_a_chamber_starts_settled_at_any_climate(rh, temp):
    run = record_minutes(make_plant(seed=8, rh=rh, temp=temp), 240)
    assert abs(run["true_rh"] - rh).max() < 1.5
    assert abs(run["true_temp"] - temp).max() < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_start_up_takes_hours(seed):
    assert 90 < np.flatnonzero(outside(record_minutes(make_plant("start-up", seed), 12 * 60)))[-1] < 600


def test_steps_move_the_tanks_and_the_climate_follows():
    plant = make_plant("steps", 2)
    run = record_minutes(plant, 1440)
    assert np.ptp(run["rh_setpoint"][: default_onset("steps", 2) - 1]) == 0
    assert np.ptp(run["chamber_rh"]) > 8
    now = plant.read()
    dew_tank, _ = holding_temperatures(plant.design, now["rh_setpoint"], now["temp_setpoint"])
    assert now["dew_tank_setpoint"] == pytest.approx(dew_tank, abs=0.01)


def test_the_door_opens_now_and_then():
    door = record_seconds(make_plant("door", 2), DAY)["door"]
    assert 3 <= np.count_nonzero(np.diff(door) > 0) <= 24
    assert door.mean() < 0.05


def test_mixed_has_a_cold_start_steps_and_doors():
    run = record_minutes(make_plant("mixed", 2), 1440)
    assert run["chamber_temp"][0] < 20
    assert np.ptp(run["rh_setpoint"]) > 0
    assert run["door"].any()


@pytest.mark.parametrize("seed", range(3))
def test_loading_upsets_the_chamber_long_after_the_door_shuts(seed):
    loaded = record_minutes(make_plant("loading", seed, onset_minutes=10), 300)
    empty = record_minutes(make_plant("steady", seed), 300)
    assert loaded["door"][11] == 1
    assert abs(loaded["true_rh"][-1] - empty["true_rh"][-1]) > 1


@pytest.mark.parametrize("scenario", ["failing-chiller", "wet-specimen", "heat-wave"])
def test_a_slow_fault_leaves_tolerance_slowly(scenario):
    exits = set()
    for seed in range(5):
        run = record_minutes(make_plant(scenario, seed, onset_minutes=60), 16 * 60)
        exits.add(np.flatnonzero(outside(run))[0] - 60)
    assert min(exits) > 30
    assert len(exits) == 5


@pytest.mark.parametrize("scenario", ["failing-heater", "low-water", "leak"])
def test_a_worn_part_takes_a_healthy_chamber_out_of_tolerance(scenario):
    log = record_minutes(make_plant(scenario, 1, onset_minutes=600), 1440)
    outside = (abs(log["true_rh"] - 45) > 3) | (abs(log["true_temp"] - 23) > 0.5)
    assert not outside[:600].any() and outside[-1]


def test_a_probe_in_a_salt_cell_reads_the_cell_and_comes_back():
    log = record_minutes(make_plant("salt-cell", 1, onset_minutes=10), 70)
    assert abs(log["chamber_rh"][20:55] - 75.3).max() < 0.1
    assert abs(log["chamber_rh"][-1] - 45) < 1 and abs(log["true_rh"] - 45).max() < 1


def test_a_sensor_that_jumped_keeps_its_error():
    log = record_minutes(make_plant("sensor-jumped", 1, onset_minutes=10), 60)
    error = log["chamber_rh"] - log["true_rh"]
    assert abs(error[:9]).max() < 0.3 and abs(error[11:]).min() > 1.5 and error[11:].std() < 0.2


@pytest.mark.parametrize("volume", [1, 50])
def test_a_chamber_of_any_volume_holds_tolerance(volume):
    log = record_minutes(make_plant("steady", 2, volume=volume, loaded=True), 600)
    assert abs(log["true_rh"] - 45).max() < 2 and abs(log["true_temp"] - 23).max() < 0.4


def test_a_fault_changes_nothing_before_its_onset():
    onset = default_onset("failing-chiller", 1)
    assert onset != default_onset("failing-chiller", 2)
    failing, healthy = (
        record_minutes(make_plant(name, 1), onset) for name in ("failing-chiller", "test-28d")
    )
    np.testing.assert_equal(failing, healthy)


def after_a_sensor_fault(scenario):
    """The RH readings of the two hours after the fault, and those of a healthy twin."""
    faulty = record_seconds(make_plant(scenario, 4, onset_minutes=1), 2 * HOUR + 60)
    healthy = record_seconds(make_plant("test-28d", 4), 2 * HOUR + 60)
    np.testing.assert_array_equal(faulty["chamber_rh"][:59], healthy["chamber_rh"][:59])
    np.testing.assert_array_equal(faulty["true_rh"], healthy["true_rh"])
    return faulty["chamber_rh"][60:], healthy["chamber_rh"][60:]


def test_a_stuck_sensor_repeats_a_believable_value():
    faulty, healthy = after_a_sensor_fault("sensor-stuck")
    assert np.ptp(faulty) == 0
    assert faulty[0] == pytest.approx(healthy[0], abs=0.4)


def test_a_drifting_sensor_leaves_the_truth_steadily():
    error = np.subtract(*after_a_sensor_fault("sensor-drifting"))
    assert 0.6 <= abs(error[-1]) <= 3
    assert error[HOUR] == pytest.approx(error[-1] / 2, abs=0.03)


def test_a_fault_code_is_an_absurd_number():
    assert set(after_a_sensor_fault("sensor-fault-code")[0]) == {FAULT_CODE}


def test_a_silent_sensor_is_absent():
    assert np.isnan(after_a_sensor_fault("sensor-silent")[0]).all()
    assert "chamber_rh" not in make_plant("sensor-silent", onset_minutes=0).read()
