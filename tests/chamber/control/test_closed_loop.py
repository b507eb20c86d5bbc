"""Control and its safeguards, on models of chambers."""

import copy
from functools import cache

import numpy as np
import pytest

from chamber.config.chamber import ControlConfig
from chamber.control.interlock import NEAR_HOLDING
from chamber.records import Command, Event
from chamber.wording import Wording
from simulators.events import Door, SensorFault, SetPoint
from simulators.plant import CHANNELS as EVERY_CHANNEL
from simulators.scenarios import make_plant
from tests import control_rivals as rivals
from tests.control_rig import AUTO, CHANNELS, HIGH, LOW, SETPOINT, Rig, run_law
from tests.second_plant import OtherChamber


class Misread:
    """A plant whose readings pass through `change`."""

    def __init__(self, plant):
        self.plant, self.change = plant, lambda readings: readings
        self.advance, self.write, self.truth = plant.advance, plant.write, plant.truth

    def read(self):
        return self.change(self.plant.read())


def written(rig):
    return [record.value for record in rig.records if isinstance(record, Command)]


def messages(rig):
    return [
        Wording("en", None).event(each)
        for each in rig.records
        if isinstance(each, Event) and each.kind == "control"
    ]


@cache
def _settled_rig(seed, config):
    rig = Rig(Misread(make_plant("steady", seed)), config)
    rig.run(45, 90)
    rig.records.clear()
    return rig


def settled_rig(seed=3, config=AUTO):
    return copy.deepcopy(_settled_rig(seed, config))


@pytest.mark.parametrize("lag", [0.5, 1, 2])
@pytest.mark.parametrize(
    "build",
    [lambda lag: make_plant("steady", 5, lag_scale=lag, rh=62), lambda lag: OtherChamber(10, lag, rh=62)],
    ids=["simulator", "second plant"],
)
def test_with_no_history_a_move_is_nearly_as_fast_as_the_tank_allows(build, lag):
    plant = build(lag)
    limit = rivals.time_at_the_limit(plant, 45, int(300 * lag))
    trace = Rig(plant).run(45, limit + int(100 * lag))
    assert trace.settled(45) <= 1.1 * limit
    assert trace.overshoot(45) <= 0.5


def test_a_steady_chamber_is_held_closely_with_few_writes():
    trace = settled_rig().run(45, 480)
    assert trace.rms(45) <= 0.2
    assert trace.writes <= 20


def test_hours_at_rest_teach_the_model_nothing_false():
    rig = settled_rig(seed=21)
    before = rig.engine.observer.moisture.constants
    rig.run(45, 300)
    assert rig.engine.observer.moisture.constants == pytest.approx(before, rel=0.01)


@pytest.mark.parametrize(("seed", "lag"), [(1, 0.5), (3, 1)])
def test_the_large_flows_of_a_cold_start_do_not_unsettle_it(seed, lag):
    trace = Rig(make_plant("start-up", seed, lag_scale=lag)).run(45, int(240 * lag))
    assert trace.settled(45) < 90 * lag and max(trace.condensed) == 0


@pytest.mark.parametrize("jacket", [(), ("temp_tank",)], ids=["air only", "with the jacket's tank"])
def test_a_cold_start_is_nearly_as_fast_as_the_chamber_allows(jacket):
    plant = OtherChamber(91006, cold=True)
    soonest = rivals.soonest_recovery(plant, 45, 130)
    assert Rig(plant, channels=CHANNELS + jacket).run(45, 200).settled(45) <= 1.15 * soonest


def test_boards_that_keep_drying_the_air_do_not_pull_it_out_of_the_band_again():
    rig = Rig(OtherChamber(91005, volume=50), channels=(*CHANNELS, "door"))
    rig.run(45, 119)
    rig.plant.schedule(Door(0, 30))
    rig.plant.load(28)
    assert rig.run(45, 200).settled(45) < 60


def test_a_load_that_fades_is_not_answered_with_an_overshoot_by_a_slow_tank():
    rig = Rig(
        make_plant("loading", 95009, lag_scale=2, onset_minutes=120, volume=50), channels=(*CHANNELS, "door")
    )
    rh = rig.run(45, 420).rh
    assert min(rh) < 41 and max(rh) < 46.5


def test_a_chamber_far_quicker_than_assumed_is_not_rocked_at_rest():
    rig = Rig(make_plant("steady", 81001, lag_scale=0.5, volume=1))
    assert np.abs(np.subtract(rig.run(45, 500).rh, 45)).max() < 0.8


def test_a_miscalibrated_tank_leaves_no_offset():
    plant = Misread(OtherChamber(2))
    plant.change = lambda readings: readings | {"dew_tank": readings["dew_tank"] + 1.5}
    rig = Rig(plant)
    rig.run(52, 300)
    # Long enough to average out this plant's wandering supply.
    assert abs(np.mean(rig.run(52, 600).rh) - 52) < 0.1
    assert not any(getattr(each, "kind", "") == "fault" for each in rig.records)


def test_loading_is_undone_far_sooner_than_by_a_fixed_set_point():
    rig = Rig(make_plant("loading", 1, onset_minutes=60), channels=(*CHANNELS, "door"))
    rig.run(45, 59)
    fixed = run_law(copy.deepcopy(rig.plant), rivals.fixed(rig.interlock.holding), 700)
    assert 3 * rig.run(45, 400).settled(45) <= fixed.settled(45)


def test_a_cold_start_toward_a_humid_target_condenses_nothing():
    rig = Rig(make_plant("start-up", 2), channels=EVERY_CHANNEL)
    closest = np.inf
    for minute in range(300):
        trace, truth = rig.run(72, 1), rig.plant.truth()
        if minute > 30:  # until then the tank is coming from where it stood
            closest = min(closest, truth.coldest_surface - truth.supply_dew_point)
    assert closest > 0
    assert abs(trace.rh[0] - 72) < 1


def test_the_holding_value_comes_down_with_the_temperature_even_with_no_rh_reading():
    rig = settled_rig()
    rig.plant.plant.schedule(SensorFault(0, "chamber_rh", "silent"), SetPoint(0, "temp_tank_setpoint", 9))
    rig.run(45, 240)
    assert rig.plant.read()[SETPOINT] < rig.plant.truth().temp - 1


@pytest.mark.parametrize("lost", ["chamber_rh", "chamber_temp", "dew_tank"])
def test_a_sensor_lost_in_mid_move_brings_the_holding_value_until_it_is_back(lost):
    rig = settled_rig()
    rig.run(58, 10)
    assert written(rig)[-1] == HIGH
    rig.plant.change = lambda readings: {name: value for name, value in readings.items() if name != lost}
    rig.run(58, 2)
    assert rig.interlock.mode == "holding" and lost in messages(rig)[0]
    assert abs(rig.run(58, 400).rh[-1] - 58) < 1.5
    rig.plant.change = lambda readings: readings
    rig.run(58, 2)
    assert rig.interlock.mode == "auto"


@pytest.mark.parametrize("reading", [20.0, 41.0, 44.6, 45.5, 70.0])
@pytest.mark.parametrize("flicker", [0, 0.03])
def test_a_stuck_sensor_never_takes_the_chamber_out_of_its_band(reading, flicker):
    rig, noise = settled_rig(), np.random.default_rng(0)
    rig.plant.change = lambda readings: readings | {"chamber_rh": reading + flicker * noise.normal()}
    trace = rig.run(45, 420)
    assert all(LOW + 1 < value < HIGH - 1 for value in written(rig))
    assert any(getattr(each, "kind", "") == "fault" for each in rig.records) and "holding" in messages(rig)[0]
    # A reading that still flickers is not stuck to look at, so it is held for having jumped or drifted.
    assert flicker or "stuck" in messages(rig)[0]
    assert np.abs(np.subtract(trace.rh, 45)).max() < 3
    assert rig.interlock.mode == "holding" and "Control is back." not in messages(rig)


def test_a_sensor_stuck_from_the_first_reading_never_drives_the_tank_to_a_limit():
    rig = Rig(make_plant("steady", 3, events=[SensorFault(0, "chamber_rh", "stuck")]))
    trace = rig.run(55, 360)
    assert max(written(rig)) < HIGH - 1
    assert rig.interlock.mode == "holding"
    assert abs(trace.rh[-1] - 55) < 1.5


def test_a_sensor_that_sticks_in_mid_move_is_caught_in_minutes():
    rig = settled_rig()
    rig.run(60, 25)
    rig.plant.plant.schedule(SensorFault(0, "chamber_rh", "stuck"))
    rig.run(60, 10)
    assert rig.interlock.mode == "holding"
    assert rig.run(60, 300).overshoot(60) < 1


@pytest.mark.parametrize("minutes", [3, 6])
def test_a_sensor_that_sticks_just_after_a_start_does_not_leave_the_tank_at_its_limit(minutes):
    rig = Rig(make_plant("steady", 3, rh=35))
    rig.run(50, minutes)
    assert written(rig)[-1] == HIGH
    rig.plant.schedule(SensorFault(0, "chamber_rh", "stuck"))
    rig.run(50, 3)
    assert written(rig)[-1] < HIGH - 1
    rig.run(50, 25)
    assert rig.interlock.mode == "holding"
    assert rig.run(50, 120).overshoot(50) < 1


def test_a_sensor_that_sticks_as_the_target_changes_never_drives_the_tank_to_a_limit():
    rig = settled_rig()
    last = rig.plant.read()["chamber_rh"]
    rig.plant.change = lambda readings: readings | {"chamber_rh": round(last, 1)}
    rig.run(55, 60)
    assert max(written(rig)) < HIGH - 1 and rig.interlock.mode == "holding"


def test_a_stuck_tank_sensor_brings_the_holding_value():
    rig = settled_rig()
    rig.plant.plant.schedule(SensorFault(0, "dew_tank", "stuck"))
    trace = rig.run(55, 360)
    assert rig.interlock.mode == "holding" and "dew_tank" in messages(rig)[-1]
    assert trace.overshoot(55) < 1 and abs(trace.rh[-1] - 55) < 1


def test_a_reading_that_keeps_jumping_does_not_prolong_a_boost():
    rig = settled_rig()
    rig.run(60, 10)
    assert written(rig)[-1] == HIGH
    for error in [3, -3] * 5:
        rig.plant.change = lambda readings, by=error: readings | {"chamber_rh": readings["chamber_rh"] + by}
        rig.run(60, 1)
    assert written(rig)[-1] == pytest.approx(rig.interlock.holding, abs=1)


@pytest.mark.parametrize(
    ("channel", "reading"), [("chamber_temp", 85), ("chamber_temp", 0), ("dew_tank", 85), ("chamber_rh", 100)]
)
def test_a_wrong_first_minute_does_not_take_a_settled_chamber_off_its_target(channel, reading):
    rig = Rig(Misread(make_plant("steady", 2)))
    rig.plant.change = lambda readings: readings | {channel: reading}
    rig.run(45, 1)
    rig.plant.change = lambda readings: readings
    assert np.abs(np.subtract(rig.run(45, 90).rh, 45)).max() < 1


@pytest.mark.parametrize("seed", [3, 4])
def test_the_holding_value_after_a_cold_start_holds_the_target(seed):
    rig = Rig(make_plant("start-up", seed))
    rig.run(45, 280)
    assert abs(run_law(rig.plant, rivals.fixed(rig.interlock.holding), 400).rh[-1] - 45) < 1


def test_single_wild_readings_cause_no_writes():
    calm, wild = settled_rig(), settled_rig()
    wild.plant.change = lambda readings: (
        readings | ({} if wild.plant.plant.seconds % 900 != 30 else {"chamber_rh": 99.0})
    )
    assert wild.run(45, 120).writes <= calm.run(45, 120).writes + 1


@pytest.mark.parametrize("step", [0.1, 0.5, 1.0])
def test_a_coarse_sensor_that_repeats_itself_is_no_fault(step):
    plant = Misread(make_plant("steady", 3))
    plant.change = lambda readings: readings | {"chamber_rh": round(plant.truth().rh / step) * step}
    rig = Rig(plant)
    rig.run(45, 120)
    assert rig.run(53, 300).settled(53) < 120
    assert not messages(rig)


def test_an_open_door_is_ridden_out():
    rig = settled_rig()
    rig.plant.plant.schedule(Door(0, 180))
    fixed = run_law(copy.deepcopy(rig.plant.plant), rivals.fixed(rig.interlock.holding), 300)
    soonest = rivals.soonest_recovery(rig.plant.plant, 45, 120)
    settled = rig.run(45, 180).settled(45)
    # With no contact on the door, control first waits some minutes to see that the probe has not jumped.
    assert settled <= soonest + 10 and 2 * settled < fixed.settled(45)
    assert not messages(rig)


@pytest.mark.parametrize("max_step", [0.3, 2.0])
def test_with_a_small_step_it_still_arrives_and_can_always_stop_at_the_holding_value(max_step):
    rig = settled_rig(config=AUTO.model_copy(update={"max_step": max_step}))
    rig.run(55, 30)
    stopped = copy.deepcopy(rig.engine).stop(rig.now + 1)
    if stopped:
        assert abs(stopped[0].value - rig.interlock.holding) < 0.15
    else:  # a quarter of a kelvin is 0.75 %RH, which is not worth a write on the way out
        assert abs(written(rig)[-1] - rig.interlock.holding) < NEAR_HOLDING
    assert abs(rig.run(55, 300).rh[-1] - 55) < 0.4


def test_a_restart_in_mid_move_changes_little():
    rig = Rig(make_plant("steady", 3))
    rig.run(60, 20)
    unbroken = copy.deepcopy(rig).run(60, 100)
    rig.restart()
    assert np.abs(np.subtract(rig.run(60, 100).rh, unbroken.rh)).max() < 0.3


def test_it_works_without_a_sensor_in_the_tank():
    trace = Rig(make_plant("steady", 3), channels=("chamber_rh", "chamber_temp", SETPOINT)).run(55, 360)
    assert trace.settled(55) < 150 and abs(np.mean(trace.rh[-60:]) - 55) < 0.25


def test_the_forecast_knows_of_the_move_being_made():
    steered, advised = (Rig(make_plant("steady", 3), config, model="physics") for config in (AUTO, None))
    for rig in steered, advised:
        rig.run(45, 30)
        rig.run(60, 1)
    ahead, unaided = (rig.engine.status(rig.now).forecast.rh for rig in (steered, advised))
    assert ahead.predicted - ahead.no_change > unaided.predicted - unaided.no_change + 0.2


def test_an_rh_set_point_is_trimmed_by_the_offset_of_the_chambers_own_loop():
    plant = Misread(make_plant("steady", 3, mode="climate"))
    plant.change = lambda readings: readings | {"chamber_rh": readings["chamber_rh"] + 2}
    config = ControlConfig(mode="auto", channel="rh_setpoint", min=30, max=70, max_step=10)
    rig = Rig(plant, config, ("chamber_rh", "chamber_temp", "rh_setpoint"))
    rig.run(50, 900)
    assert abs(np.mean(rig.run(50, 120).rh) + 2 - 50) < 0.3
    assert len(written(rig)) <= 5
