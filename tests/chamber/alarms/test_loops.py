"""The diagnosis of a cabinet that shows only its readings, set points and loop outputs."""

import copy
from functools import cache

import numpy as np
import pytest

from chamber.engine import Engine, State
from chamber.minutes import downsample, each_minute
from chamber.series import Series
from chamber.wording import Wording
from simulators import events
from simulators.cabinet import CHANNELS, OUTPUTS, Cabinet
from tests.control_rig import chamber_of
from tests.fault_cases import HOUR, START, play, record, without

LEARNT = 300
AT = 60 * LEARNT


@cache
def _healthy(seed):
    cabinet = Cabinet(seed)
    return cabinet, record(cabinet, LEARNT)[0]


def faults(script, minutes, lacking=(), seed=0):
    """The faults that follow, and the minute in which the true climate left its band."""
    cabinet, before = _healthy(seed)
    cabinet = copy.deepcopy(cabinet)
    cabinet.schedule(*script)
    after, truth = record(cabinet, minutes)
    channels = [name for name in CHANNELS if name not in lacking]
    engine = Engine(chamber_of(channels, None, period=1), Series.empty(), State())
    raised = play(engine, without(before + after, *lacking))
    outside = np.flatnonzero((np.abs(truth - [45, 23]) > [3, 0.5]).any(axis=1))
    found = [(minute - LEARNT, alarm) for minute, alarm in raised if alarm.kind == "fault"]
    return found, outside[0] + 1 if len(outside) else None


@pytest.mark.parametrize("percent_an_hour", [4, 12])
def test_a_failing_humidifier_is_named_an_hour_before_rh_leaves_its_band(percent_an_hour):
    minutes = 6000 // percent_an_hour
    ((minute, alarm),), left = faults([events.Humidifier(AT, 0, 60 * minutes)], minutes)
    assert alarm.subject == "rh_loop" and minute <= left - 60
    assert alarm.details["output"] > 1.4 * alarm.details["usual"]
    assert Wording("en", None).alarm(alarm).startswith("The humidifier is working at ")
    assert "加湿器" in Wording("zh", None).alarm(alarm)


@pytest.mark.parametrize(
    ("lacking", "words"), [((), "The chiller is working at"), (OUTPUTS, "lost its set point")]
)
def test_a_failing_chiller_is_the_temperature_loops_fault(lacking, words):
    found, _ = faults([events.Chiller(AT, 0, 3 * HOUR)], 200, lacking)
    assert found[0][1].subject == "temp_loop" and words in Wording("en", None).alarm(found[0][1])
    assert {alarm.subject for _, alarm in found} <= {"temp_loop", "rh_loop"}


@pytest.mark.parametrize("lacking", [(), ("door",), (*OUTPUTS, "door")])
def test_doors_and_new_set_points_are_no_fault(lacking):
    script = [
        events.Door(AT, 120),
        events.SetPoint(AT + 2 * HOUR, "rh_setpoint", 65),
        events.Door(AT + 4 * HOUR, 30),
        events.SetPoint(AT + 5 * HOUR, "temp_setpoint", 18),
    ]
    assert faults(script, 480, lacking)[0] == []


def test_a_fault_ends_when_the_humidifier_is_mended():
    cabinet, before = copy.deepcopy(_healthy(0))
    cabinet.schedule(events.Humidifier(AT, 0.3), events.Humidifier(AT + 2 * HOUR, 1))
    engine = Engine(chamber_of(CHANNELS, None, period=1), Series.empty(), State())
    play(engine, before + record(cabinet, 120)[0])
    assert list(engine.diagnosis.faults) == ["rh_loop"]
    play(engine, record(cabinet, 120)[0])
    assert engine.alarms.active == ()


def made_up(minutes, **columns):
    """The faults of a cabinet whose channels are given by the minute."""
    values = np.column_stack([np.broadcast_to(column, minutes) for column in columns.values()]).astype(float)
    series = Series(START + 60 * np.arange(minutes), tuple(columns), values)
    engine = Engine(chamber_of(tuple(columns), None, period=60), Series.empty(), State())
    raised = play(engine, each_minute(downsample(series)))
    return [(minute, alarm.reason) for minute, alarm in raised if alarm.kind == "fault"]


@pytest.mark.parametrize("shape", [np.positive, np.sign], ids=["sun", "lamps"])
def test_a_large_daily_swing_of_an_output_is_learnt_after_its_first_day(shape):
    output = 55 - 22 * shape(np.cos(2 * np.pi * np.arange(3 * 1440) / 1440))
    assert [minute // 1440 for minute, _ in made_up(3 * 1440, chamber_rh=45, rh_output=output)] == [0]


def test_an_output_that_creeps_up_over_days_is_not_learnt():
    output = np.linspace(30, 95, 4 * 1440)
    ((minute, reason),) = made_up(4 * 1440, chamber_rh=45, rh_output=output)
    assert reason == "rh_loop-raising" and output[minute] < 90


@pytest.mark.parametrize(("rh", "side"), [(30, "below"), (60, "above")])
def test_a_loop_that_never_reaches_its_set_point_has_lost_it(rh, side):
    ((minute, reason),) = made_up(240, chamber_rh=rh, rh_setpoint=45)
    assert reason == f"rh_loop-{side}" and minute < 150


def test_a_slow_chamber_on_its_way_to_its_set_point_has_not_lost_it():
    assert made_up(600, chamber_rh=45 + 25 * np.exp(-np.arange(600) / 100), rh_setpoint=45) == []


@pytest.mark.parametrize("fall", [1 / 3, 1], ids=["slowly", "quickly"])
def test_a_reading_that_runs_away_from_a_saturated_output_is_no_new_climate(fall):
    since = np.maximum(np.arange(400) - 300, 0)
    rh, output = 45 - np.minimum(fall * since, 20), np.minimum(40 + 6 * since, 100)
    assert [reason for _, reason in made_up(400, chamber_rh=rh, rh_output=output)] == ["rh_loop-raising"]


def test_a_climate_that_was_first_seen_without_humidity_can_be_returned_to():
    minute = np.arange(300)
    temp = np.where((minute > 60) & (minute < 120), 30, 23)
    rh = np.where(minute < 70, np.nan, 45)
    assert made_up(300, chamber_rh=rh, chamber_temp=temp, temp_setpoint=temp) == []


def test_a_small_move_of_the_temperature_does_not_end_a_humidifiers_fault():
    cabinet, before = copy.deepcopy(_healthy(0))
    cabinet.schedule(events.Humidifier(AT, 0.4), events.SetPoint(AT + 2 * HOUR, "temp_setpoint", 22))
    engine = Engine(chamber_of(CHANNELS, None, period=1), Series.empty(), State())
    play(engine, before + record(cabinet, 360)[0])
    assert engine.diagnosis.faults["rh_loop"].since < START + AT + 2 * HOUR


def test_a_programme_of_set_points_does_not_hide_a_failing_humidifier():
    steps = [events.SetPoint(AT + hour * HOUR, "temp_setpoint", 23 + hour % 2) for hour in range(1, 8)]
    found, _ = faults([events.Humidifier(AT, 0, 8 * HOUR), *steps], 440)
    assert found[0][1].reason == "rh_loop-raising"


def test_frequent_doors_do_not_hide_a_failed_humidifier_for_ever():
    doors = [events.Door(AT + 1200 * number, 10) for number in range(18)]
    found, _ = faults([events.Humidifier(AT, 0.2), *doors], 360)
    assert found[0][1].reason == "rh_loop-raising"
