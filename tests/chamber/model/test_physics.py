from dataclasses import replace

import numpy as np
import psychrolib
import pytest

from chamber.model.balance import Balance
from chamber.model.history import windows
from chamber.model.kinds import fitted_moisture
from chamber.model.physics import Physics
from chamber.model.psychrometrics import dew_point, relative_humidity, saturation_pressure, vapour_pressure
from simulators.design import draw_design
from tests.chamber.model.logs import series, stepped_model

BARE = Balance(storage_ratio=0, source_minutes=0.05, dead_minutes=0, gain=1)


@pytest.mark.parametrize("temp", [1.0, 10.0, 23.0, 35.0, 55.0])
def test_psychrometrics_agree_with_ashrae(temp):
    psychrolib.SetUnitSystem(psychrolib.SI)
    assert saturation_pressure(temp) == pytest.approx(psychrolib.GetSatVapPres(temp), rel=0.004)
    assert dew_point(saturation_pressure(temp)) == pytest.approx(temp)


def test_the_dew_point_of_the_standard_climate():
    assert dew_point(vapour_pressure(45.0, 23.0)) == pytest.approx(10.42, abs=0.01)
    assert relative_humidity(saturation_pressure(10.42), 23.0) == pytest.approx(45, abs=0.02)


def test_a_bare_chamber_follows_its_air_change_after_the_dead_time():
    to_tank, _ = replace(BARE, dead_minutes=5).step_responses(65)
    assert to_tank[:5] == pytest.approx(0)
    assert to_tank[-1] == pytest.approx(1 - np.exp(-1), abs=0.002)


def test_storage_slows_the_air_but_does_not_change_where_it_ends():
    bare, buffered = (replace(BARE, storage_ratio=ratio).step_responses(3000)[0] for ratio in (0, 2))
    assert buffered[59] < 0.8 * bare[59]
    assert buffered[-1] == pytest.approx(1, abs=1e-4)


def test_a_tank_moves_no_faster_than_its_rates():
    path = Balance(warming_rate=0.5, cooling_rate=0.25).tank_path(
        np.array(10.0), np.array([11, 11, 11, 0, 0.0])
    )
    assert path.tolist() == [10.5, 11, 11, 10.75, 10.5]


def course(log, plans=None, moisture=BARE):
    return Physics(20, moisture).course(windows(log, log.times[-1:], 120, 20), plans or {})


def test_a_steady_chamber_stays_steady_whatever_its_sensors_offsets():
    steady = np.ones(130)
    log = series(
        chamber_rh=45 * steady, chamber_temp=23 * steady, dew_tank=14 * steady, temp_tank=20 * steady
    )
    assert course(log).rh == pytest.approx(0, abs=1e-9)


def test_the_recovery_from_an_open_door_is_foreseen():
    rh = 45 - 8 * np.r_[np.zeros(120), np.exp(-np.arange(25) / 60)]
    assert course(series(chamber_rh=rh[:125])).rh[0] == pytest.approx(rh[125:] - rh[124], abs=0.01)


def test_a_plan_moves_the_forecast_its_way():
    steady = np.ones(130)
    log = series(chamber_rh=45 * steady, dew_tank=10 * steady, dew_tank_setpoint=10 * steady)
    drier, held, damper = (
        course(log, {"dew_tank_setpoint": np.full((1, 20), to)}).rh[0, -1] for to in (4.0, 10, 18)
    )
    assert drier < -1 and damper > 1 and held == pytest.approx(0)


def test_the_fitted_balance_is_near_the_simulated_chambers_constants():
    fitted, true = fitted_moisture(stepped_model()), draw_design(3)
    assert fitted.air_minutes == pytest.approx(1 / true.air_change / 60, rel=0.25)
    assert fitted.source_minutes + fitted.dead_minutes == pytest.approx(
        (true.generator_lag + true.dead_time) / 60, rel=0.25
    )


def test_a_glitch_in_a_tanks_reading_is_ignored():
    tank = np.full(130, 10.0)
    tank[[100, 129]] = 85
    assert course(series(chamber_rh=np.full(130, 45), dew_tank=tank)).rh == pytest.approx(0, abs=1e-9)


def test_a_tank_that_has_left_its_set_point_is_not_expected_back():
    tank = 10 + np.maximum(np.arange(130) - 70, 0) * 0.03
    unbidden = {"chamber_rh": np.full(130, 45), "dew_tank": tank}
    failed = course(series(**unbidden, dew_tank_setpoint=np.full(130, 10)))
    assert failed.rh == pytest.approx(course(series(**unbidden)).rh)
