import numpy as np
import psychrolib
import pytest

from chamber.physics.balance import Constants
from chamber.physics.observer import Observer
from chamber.physics.priors import PRIORS, ChamberSize
from chamber.physics.psychrometrics import dew_point, relative_humidity, saturation_pressure, vapour_pressure
from chamber.physics.tank import Tank
from chamber.physics.warm_up import temps_toward
from chamber.records import Minute
from forecasting.saving import dump, load
from simulators.design import ChamberDesign
from simulators.scenarios import make_plant
from tests.chamber.forecast.logs import observing, recorded, series, stepped_day

BARE = Constants(60, 1e-9, 60, 0.01, 0, 1)
STEADY = np.ones(130)


@pytest.mark.parametrize("temp", [1.0, 10.0, 23.0, 35.0, 55.0])
def test_psychrometrics_agree_with_ashrae(temp):
    psychrolib.SetUnitSystem(psychrolib.SI)
    assert saturation_pressure(temp) == pytest.approx(psychrolib.GetSatVapPres(temp), rel=0.004)
    assert dew_point(saturation_pressure(temp)) == pytest.approx(temp)


def test_the_dew_point_of_the_standard_climate():
    assert dew_point(vapour_pressure(45.0, 23.0)) == pytest.approx(10.42, abs=0.01)
    assert relative_humidity(saturation_pressure(10.42), 23.0) == pytest.approx(45, abs=0.02)


def step_response(constants, minutes):
    return np.linalg.matrix_power(constants.transition(), minutes)[0, -1]


def test_a_bare_chamber_follows_its_air_change():
    assert step_response(BARE, 60) == pytest.approx(1 - np.exp(-1), abs=0.004)


def test_storage_slows_the_air_but_does_not_change_where_it_ends():
    buffered = BARE._replace(storage_ratio=2)
    assert step_response(buffered, 60) < 0.8 * step_response(BARE, 60)
    assert step_response(buffered, 3000) == pytest.approx(1, abs=1e-4)


def test_a_tank_with_no_sensor_cools_and_warms_at_the_prior_for_each():
    tank = Tank.of(ChamberSize())
    tank.place(10.0)
    assert (tank.rate(False), tank.rate(True)) == (0.15, 0.2)
    assert [tank.path(setpoint, np.array([10.0]))[0] for setpoint in (0, 20)] == pytest.approx([8.5, 12])


def test_priors_follow_the_volume_and_the_air_change():
    small, large = (Observer.of(["chamber_rh"], size) for size in (ChamberSize(1, 0.5), ChamberSize()))
    assert small.moisture.constants.air_minutes == pytest.approx(120)
    assert small.moisture.constants.storage_ratio > 1.5 * large.moisture.constants.storage_ratio
    assert small.dew_tank.rate(False) > 1.5 * large.dew_tank.rate(False)
    assert all(prior.unit and prior.source for prior in PRIORS.values())


def change(log, plan=None):
    response = observing(log).response(20)
    return (response.unaided() if plan is None else response.following(plan)) - log.column("chamber_rh")[-1]


def test_a_steady_chamber_stays_steady_whatever_its_sensors_offsets():
    log = series(
        chamber_rh=45 * STEADY, chamber_temp=23 * STEADY, dew_tank=12 * STEADY, temp_tank=22.5 * STEADY
    )
    assert change(log) == pytest.approx(0, abs=0.05)


def test_the_recovery_from_an_open_door_is_foreseen():
    rh = 45 - 8 * np.r_[np.zeros(120), np.exp(-np.arange(25) / 60)]
    assert change(series(chamber_rh=rh[:125])) == pytest.approx(rh[125:] - rh[124], rel=0.4)


def test_a_plan_moves_the_path_its_way():
    log = series(chamber_rh=45 * STEADY, dew_tank=10 * STEADY, dew_tank_setpoint=10 * STEADY)
    drier, held, damper = (change(log, np.full(20, to))[-1] for to in (4.0, 10.0, 18.0))
    assert drier < -1 and damper > 1 and held == pytest.approx(0, abs=0.02)


def test_it_learns_the_simulated_chambers_constants():
    learnt, true = observing(stepped_day()).moisture.constants, ChamberDesign(3)
    assert learnt.air_minutes == pytest.approx(1 / true.air_change / 60, rel=0.25)
    lag = (true.generator_lag + true.dead_time) / 60
    assert learnt.source_minutes + learnt.dead_minutes == pytest.approx(lag, rel=0.25)


def test_it_foresees_a_cold_chambers_warming():
    log = recorded(make_plant("start-up", 1), 90)
    first = series(**{name: log.column(name)[:30] for name in log.channels})
    assert observing(first).temps_ahead(60)[-1] == pytest.approx(log.column("chamber_temp")[-1], abs=0.7)


@pytest.mark.parametrize("lag", [15, 30, 60])
def test_a_warm_up_is_foreseen_from_the_air_alone(lag):
    time = np.arange(3.0 * lag) / lag
    temps = 23 - 10 * (1 + time) * np.exp(-time)
    assert temps_toward(23, temps[:lag][-40:].tolist(), 2 * lag) == pytest.approx(temps[lag:], abs=0.3)


def test_a_chamber_that_stays_cold_is_not_expected_to_reach_its_goal():
    observer = observing(series(chamber_rh=45 * STEADY, chamber_temp=18 * STEADY))
    assert observer.temps_ahead(300, goal=23) == pytest.approx(18, abs=0.1)


def test_a_glitch_in_a_tanks_reading_is_ignored():
    tank = np.full(130, 10.0)
    tank[[100, 129]] = 85
    assert change(series(chamber_rh=45 * STEADY, dew_tank=tank)) == pytest.approx(0, abs=0.02)


def test_a_tank_that_has_left_its_set_point_is_not_expected_back():
    tank = 10 + np.maximum(np.arange(130) - 70, 0) * 0.03
    observer = observing(series(chamber_rh=45 * STEADY, dew_tank=tank, dew_tank_setpoint=10 * STEADY))
    assert observer.dew_tank.expected(np.array([20.0]))[0] == pytest.approx(tank[-1] + 0.6, abs=0.1)


def test_it_is_the_same_after_being_saved():
    observer = observing(recorded(make_plant("start-up", 1), 60))
    np.testing.assert_array_equal(
        load(Observer, dump(observer)).response().unaided(), observer.response().unaided()
    )


@pytest.mark.parametrize(("faulty", "offset"), [((), 0.5), (("dew_tank",), 0.0)])
def test_a_faulty_tank_does_not_learn_its_offset(faulty, offset):
    means = np.array([45.0, 10.5, 10.0])
    channels = "chamber_rh", "dew_tank", "dew_tank_setpoint"
    observer = Observer.of(channels, ChamberSize())
    for number in range(1, 200):
        observer.update(Minute(60 * number, channels, means, means, means, np.full(3, 60)), faulty=faulty)
    assert observer.dew_tank.offset == pytest.approx(offset, abs=0.03)
