import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulators.controller import LIMITS
from simulators.design import HOUR, ChamberDesign
from simulators.events import Door, SensorFault, SetPoint
from simulators.plant import CHANNELS
from simulators.recording import record_minutes, record_seconds
from simulators.scenarios import make_plant


def eventful():
    events = [
        Door(33, 100),
        SetPoint(200, "rh_setpoint", 60),
        SensorFault(90, "dew_point", "silent"),
        SensorFault(150, "ambient_rh", "fault-code"),
        SensorFault(400, "ambient_rh", "healthy"),
    ]
    return make_plant("start-up", 3, mode="climate", events=events)


@settings(max_examples=25)
@given(st.lists(st.integers(0, 3000), max_size=12))
def test_a_run_is_the_same_however_it_is_chunked_and_read(tenths):
    chunked, whole = eventful(), eventful()
    for chunk in tenths:
        chunked.advance(chunk / 10)
        chunked.read()
    whole.advance(sum(tenths) / 10)
    assert (chunked.read(), chunked.truth()) == (whole.read(), whole.truth())


def test_a_copy_has_the_same_future():
    plant = make_plant("mixed", 1)
    fork = copy.deepcopy(plant)
    np.testing.assert_equal(record_minutes(plant, 400), record_minutes(fork, 400))


def test_seeds_give_different_chambers():
    assert len({ChamberDesign(seed).dead_time for seed in range(20)}) == 20


@pytest.mark.parametrize("first", [0, 7])
def test_a_recording_holds_what_reading_each_second_gives(first):
    recorded, polled = eventful(), eventful()
    for each in (recorded, polled):
        each.advance(first)
    rows = []
    for _ in range(2003):
        polled.advance(1)
        rows.append(polled.read())
    seconds = record_seconds(recorded, 2003)
    assert recorded.seconds == seconds["time"][-1] == first + 2003
    for channel in CHANNELS:
        np.testing.assert_array_equal(seconds[channel], [row.get(channel, np.nan) for row in rows])


def test_minute_means_leave_out_faults():
    minutes, seconds = record_minutes(eventful(), 10), record_seconds(eventful(), 600)
    assert minutes["time"][:2].tolist() == [60, 120]
    assert minutes["chamber_rh"][1] == pytest.approx(seconds["chamber_rh"][60:120].mean())
    assert minutes["ambient_rh"][2] == pytest.approx(seconds["ambient_rh"][120:149].mean())
    assert np.isnan(minutes["ambient_rh"][3:6]).all()
    assert np.isnan(minutes["dew_point"][2:]).all()


def test_readings_are_noisy_quantised_and_late():
    run = record_seconds(make_plant(seed=6, rh=70, events=[Door(HOUR, 300)]), 2 * HOUR)
    error = run["chamber_rh"] - run["true_rh"]
    assert 0.03 < error[:HOUR].std() < 0.25
    assert abs(error[:HOUR].mean()) < 0.1
    assert error[HOUR + 60] > 0.5  # the probe is behind the falling RH
    np.testing.assert_array_equal(run["chamber_rh"], run["chamber_rh"].round(2))
    np.testing.assert_array_equal(run["ambient_rh"], run["ambient_rh"].round(1))


@pytest.mark.parametrize("channel", LIMITS)
def test_a_set_point_reads_back(channel):
    plant = make_plant()
    plant.write(channel, 19.25)
    plant.advance(120)
    assert plant.read()[channel] == 19.25


@pytest.mark.parametrize(
    ("channel", "value"), [("chamber_rh", 50), ("dew_tank_setpoint", -5), ("rh_setpoint", float("nan"))]
)
def test_a_bad_write_is_refused_and_changes_nothing(channel, value):
    plant = make_plant()
    before = plant.read()
    with pytest.raises(ValueError, match=channel):
        plant.write(channel, value)
    assert plant.read() == before


def test_time_does_not_run_backward():
    with pytest.raises(ValueError, match="back in time"):
        make_plant().advance(-1)


@pytest.mark.parametrize("seed", range(3))
def test_climate_mode_reaches_its_set_points_whatever_is_written_to_the_tanks(seed):
    plant = make_plant(seed=seed, mode="climate")
    plant.write("rh_setpoint", 55)
    plant.write("temp_setpoint", 25)
    plant.write("dew_tank_setpoint", 4)
    run = record_minutes(plant, 16 * 60)
    assert run["true_rh"][-180:].mean() == pytest.approx(55, abs=0.5)
    assert run["true_temp"][-180:].mean() == pytest.approx(25, abs=0.1)


def test_climate_mode_holds_the_tank_when_its_sensor_dies():
    plant = make_plant(mode="climate", events=[SensorFault(0, "chamber_rh", "fault-code")])
    assert np.ptp(record_minutes(plant, 120)["dew_tank_setpoint"]) < 1e-9


def test_a_mistaken_event_is_refused_when_it_is_written_not_when_it_falls_due():
    with pytest.raises(ValueError, match="no sensor"):
        SensorFault(HOUR, "door", "stuck")
    with pytest.raises(ValueError, match="no fault"):
        SensorFault(HOUR, "chamber_rh", "frozen")
    with pytest.raises(ValueError, match="from 10 to 95"):
        SetPoint(HOUR, "rh_setpoint", 100)
