from math import exp

import numpy as np
import psychrolib
import pytest

from simulators.design import HOUR, MINUTE, STEP, ChamberDesign
from simulators.events import Door, Load, Weather
from simulators.moist_air import AIR_DENSITY, humidity_ratio
from simulators.recording import record_minutes
from simulators.scenarios import make_plant

psychrolib.SetUnitSystem(psychrolib.SI)


def all_water(physics):
    boards = physics.specimen.surface + physics.specimen.core
    return physics.airborne + physics.in_walls + physics.condensed + boards


def ideal_design():
    """No leaks, no walls that store water, a perfect generator and tight thermostats."""
    design = ChamberDesign(0)
    design.efficiency, design.air_change = 1.0, 1 / HOUR
    design.leakage = design.generator_leak = design.wall_transfer = 0.0
    design.dew_tank.band = design.temp_tank.band = 0.02
    return design


def test_a_sealed_chamber_keeps_its_water_through_fog_and_back():
    design = ChamberDesign(1)
    design.air_change, design.leakage = 1e-15, 0.0
    plant = make_plant(design=design, rh=80, temp=30)
    plant.schedule(Load(0, rh=95, temp=35))
    before = all_water(plant.physics)
    plant.write("temp_tank_setpoint", 8)
    plant.advance(5 * HOUR)
    assert plant.truth().condensed > 0.02
    assert all_water(plant.physics) == pytest.approx(before, abs=1e-9)
    plant.write("temp_tank_setpoint", 30)
    plant.advance(5 * HOUR)
    assert all_water(plant.physics) == pytest.approx(before, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_water_gained_is_what_came_in_less_what_went_out(seed):
    plant = make_plant(seed=seed, loaded=True, events=[Door(HOUR, 300)])
    design, physics, room = plant.design, plant.physics, plant.room
    dry_air = design.volume * AIR_DENSITY
    duct = [humidity_ratio(physics.supply_vapour)] * round(design.dead_time / STEP)
    before, net = all_water(physics), 0.0
    plant.write("dew_tank_setpoint", 28)
    for _ in range(8 * HOUR // STEP):
        inside = humidity_ratio(physics.vapour)
        exchange = design.door_exchange if plant.door_open else design.leakage
        plant.advance(STEP)
        duct.append(humidity_ratio(physics.supply_vapour))
        supplied = design.air_change * room.flow * (duct.pop(0) - inside)
        net += STEP * dry_air * (supplied + exchange * (humidity_ratio(room.vapour) - inside))
    assert net > 0.5
    assert all_water(physics) - before == pytest.approx(net, rel=1e-3)


@pytest.mark.parametrize(("temp", "rh"), [(23, 45), (25, 50), (20, 65)])
def test_an_ideal_chamber_settles_where_psychrometry_says(temp, rh):
    plant = make_plant(design=ideal_design(), temp=temp, rh=55)
    plant.write("dew_tank_setpoint", psychrolib.GetTDewPointFromRelHum(temp, rh / 100))
    assert record_minutes(plant, 12 * 60)["true_rh"][-120:].mean() == pytest.approx(rh, abs=0.4)


def test_an_ideal_chamber_forgets_at_the_rate_of_its_air_change():
    plant, undisturbed = make_plant(design=ideal_design()), make_plant(design=ideal_design())
    plant.physics.airborne += 0.05
    for each in (plant, undisturbed):
        each.advance(HOUR)
    assert plant.physics.airborne - undisturbed.physics.airborne == pytest.approx(0.05 * exp(-1), rel=0.05)


def test_nothing_reaches_the_chamber_before_the_dead_time():
    plant, undisturbed = make_plant(seed=2), make_plant(seed=2)
    plant.write("dew_tank_setpoint", 18)
    for each in (plant, undisturbed):
        each.advance(plant.design.dead_time - STEP)
    assert plant.truth().rh == undisturbed.truth().rh
    for each in (plant, undisturbed):
        each.advance(20 * MINUTE)
    assert plant.truth().rh > undisturbed.truth().rh + 0.1


def test_a_tank_is_limited_in_rate_and_then_cycles():
    plant = make_plant(seed=3)
    design = plant.design.dew_tank
    plant.write("dew_tank_setpoint", 4)
    tank = record_minutes(plant, 12 * 60)["dew_tank"]
    assert np.diff(tank).min() > -design.cooling * MINUTE
    cycling = tank[-300:]
    assert cycling.mean() == pytest.approx(4, abs=0.3)
    assert np.ptp(cycling) == pytest.approx(2 * design.band, rel=0.3)
    assert np.count_nonzero(np.diff(cycling > cycling.mean())) >= 10


def minutes_to_reach(rh, **options):
    plant = make_plant(seed=4, **options)
    plant.write("rh_setpoint", 60)
    return np.flatnonzero(record_minutes(plant, 15 * 60)["true_rh"] > rh)[0]


@pytest.mark.parametrize("scale", [0.5, 2])
def test_the_lag_scale_stretches_the_response(scale):
    assert minutes_to_reach(54, lag_scale=scale) == pytest.approx(scale * minutes_to_reach(54), rel=0.1)


def test_boards_slow_the_response():
    assert minutes_to_reach(54, loaded=True) > 1.5 * minutes_to_reach(54)


def test_water_condenses_only_on_a_surface_below_the_dew_point_and_dries_again():
    plant = make_plant(seed=5, events=[Weather(0, warmer=-6, damper=-6)])
    plant.write("dew_tank_setpoint", 30)
    while (truth := plant.truth()).dew_point < truth.coldest_surface:
        assert truth.condensed == 0
        plant.advance(STEP)
    assert truth.rh < 99
    wet = record_minutes(plant, 6 * 60)
    assert wet["condensed"][-1] > 0.1
    assert wet["true_rh"].max() <= 100 + 1e-9
    plant.write("dew_tank_setpoint", 8)
    plant.advance(24 * HOUR)
    assert plant.truth().condensed == 0


def test_an_open_door_lets_the_room_in():
    plant = make_plant(seed=6, rh=70, events=[Door(0, HOUR)])
    inside = plant.physics.vapour
    plant.advance(HOUR - 1)
    assert plant.read()["door"] == 1
    assert abs(plant.physics.vapour - plant.room.vapour) < 0.25 * abs(inside - plant.room.vapour)
    plant.advance(1)
    assert plant.read()["door"] == 0


def test_the_room_has_a_daily_cycle():
    plant = make_plant(seed=7)
    spectrum = np.fft.rfft(record_minutes(plant, 4 * 1440)["ambient_temp"], norm="forward")
    assert 2 * abs(spectrum[4]) == pytest.approx(plant.design.room.daily_swing, rel=0.25)
