"""The diagnosis, on simulated chambers."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from chamber.alarms.diagnosis import SCALES
from chamber.alarms.ewma import ChangeDetector
from chamber.conformity.events import PlannedEvent
from chamber.conformity.frozen import frozen_spans
from chamber.conformity.probes import ProbeCheck
from chamber.conformity.series import ChannelSeries
from chamber.engine import Engine, State
from chamber.minutes import downsample, each_minute
from chamber.physics.residuals import Residual
from chamber.records import Request
from chamber.series import Series
from chamber.wording import Wording
from forecasting.saving import dump, load
from simulators import events
from tests.control_rig import chamber_of
from tests.fault_cases import CHANNELS, HOUR, Case, play, record, without

SIMULATOR, SECOND = Case("simulator", 2), Case("second plant", 1)
LEARNT = 420
AT = 60 * LEARNT + 5


def new_engine(channels=CHANNELS):
    return Engine(chamber_of(channels, None, period=1), Series.empty(), State())


@cache
def _healthy(case, own_loop):
    plant, engine = case.build(own_loop), new_engine()
    assert play(engine, record(plant, LEARNT)[0]) == []
    return plant, engine


def watched(script, minutes, case=SIMULATOR, own_loop=False):
    """The alarms that follow, the minute in which the true climate left its band, and the engine."""
    plant, engine = copy.deepcopy(_healthy(case, own_loop))
    plant.schedule(*script)
    recorded, truth = record(plant, minutes)
    outside = np.flatnonzero((np.abs(truth - [45, 23]) > [3, 0.5]).any(axis=1))
    return play(engine, recorded), outside[0] + 1 if len(outside) else None, engine


def faults(raised):
    return [(minute, alarm) for minute, alarm in raised if alarm.kind == "fault"]


@pytest.mark.parametrize(
    ("case", "event", "subject", "minutes"),
    [
        (SIMULATOR, events.Chiller(AT, 0), "dew_tank", 120),
        (SECOND, events.Chiller(AT, 0, tanks=("dew_tank",)), "dew_tank", 300),
        (SIMULATOR, events.Chiller(AT, 0, tanks=("temp_tank",)), "temp_tank", 180),
        (SECOND, events.Heater(AT, 0), "temp_tank", 200),
        (SECOND, events.Generator(AT, 0.3, HOUR), "generator", 120),
        (SECOND, events.Load(AT, 62), "moisture", 90),
        (SECOND, events.Leak(AT, 0.5), "moisture", 60),
    ],
)
def test_the_failing_part_is_named_once_and_before_the_climate_leaves_its_band(case, event, subject, minutes):
    raised, left, _ = watched([event], minutes, case)
    assert {alarm.subject for _, alarm in faults(raised)} == {subject}
    assert faults(raised)[0][0] <= left - 10
    assert all(alarm.cause == subject for _, alarm in raised if alarm.kind == "out_of_tolerance")


def test_a_fault_gives_its_evidence_its_remedy_and_about_how_long_is_left():
    raised, left, engine = watched([events.Chiller(AT, 0)], 240)
    minute, alarm = raised[0]
    assert alarm.details["minutes"] == pytest.approx(left - minute, rel=0.5)
    english, chinese = (Wording(language, None).alarm(alarm) for language in ("en", "zh"))
    assert english.startswith("The dew-point tank is 0.") and "above its set point and rising" in english
    assert "Check its chiller. Humidity should leave tolerance in about" in english
    assert "露点水箱比设定值高" in chinese and "制冷机" in chinese
    (standing,) = (each for each in engine.alarms.active if each.kind == "fault")
    assert standing.consequences == ("temp_tank",)  # it shares the chiller


def test_a_drift_that_the_chambers_own_loop_hides_is_seen_and_puts_the_probe_in_doubt():
    drift = events.SensorFault(AT, "chamber_rh", "drifting", -1.0)
    raised, left, engine = watched([drift], 360, own_loop=True)
    ((minute, alarm), *_) = raised
    assert (alarm.kind, alarm.subject) == ("fault", "moisture") and minute < left - 60
    (doubt,) = engine.status(0).doubts
    assert (doubt.channel, doubt.reason) == ("chamber_rh", "drift") and doubt.error < -3


def test_a_slow_drift_is_not_learnt_as_normal():
    raised, left, _ = watched([events.SensorFault(AT, "chamber_rh", "drifting", 0.12)], 1700, own_loop=True)
    assert faults(raised)[0][1].subject == "moisture" and faults(raised)[0][0] < left - 60


@pytest.mark.parametrize("channel", ["chamber_rh", "chamber_temp", "dew_tank", "dew_point"])
def test_a_sensor_that_freezes_is_named_within_twenty_minutes_and_doubted_from_the_start(channel):
    raised, _, engine = watched([events.SensorFault(AT, channel, "stuck")], 60)
    ((minute, alarm),) = raised
    assert (alarm.subject, alarm.reason) == (channel, "stuck") and minute <= 20
    assert engine.status(0).doubts[0].since == pytest.approx(alarm.time - 60 * minute, abs=60)


@pytest.mark.parametrize(("channel", "by"), [("chamber_rh", 2), ("chamber_rh", -8), ("chamber_temp", 0.8)])
def test_a_sensor_that_jumps_is_named_until_it_jumps_back(channel, by):
    script = [events.SensorJump(AT, channel, by), events.SensorJump(AT + HOUR, channel, -by)]
    raised, _, engine = watched(script, 120)
    ((minute, alarm),) = faults(raised)
    assert (alarm.subject, alarm.reason) == (channel, "jumped") and minute <= 6
    assert alarm.details["error"] == pytest.approx(by, rel=0.2) and not engine.status(0).doubts


@pytest.mark.parametrize("case", [SIMULATOR, SECOND])
def test_moves_doors_and_a_loading_are_no_fault(case):
    script = [
        events.Door(AT, 150),
        events.SetPoint(AT + 2 * HOUR, "rh_setpoint", 60),
        events.Door(AT + 8 * HOUR, 300),
        events.Load(AT + 8 * HOUR, 75),
    ]
    assert faults(watched(script, 780, case)[0]) == []


@pytest.mark.parametrize("case", [SIMULATOR, SECOND])
def test_a_cold_start_is_no_fault(case):
    assert faults(play(new_engine(), record(case.build(cold=True), 480)[0])) == []


@pytest.mark.parametrize(
    ("event", "named"), [(events.Door(7200, 180), []), (events.SensorJump(7200, "chamber_rh", 5), ["jumped"])]
)
def test_with_no_contact_on_the_door_an_opening_is_told_from_a_jump(event, named):
    minutes = without(record(SIMULATOR.build(script=[event]), 240)[0], "door")
    raised = play(new_engine(minutes[0].channels), minutes)
    assert [alarm.reason for _, alarm in faults(raised)] == named
    assert sum(alarm.kind == "out_of_tolerance" for _, alarm in raised) == 1


def probes(minutes, **columns):
    times = 1_800_000_000 + np.arange(1, 60 * minutes + 1)
    values = np.column_stack([np.broadcast_to(column, times.shape) for column in columns.values()])
    recorded = each_minute(downsample(Series(times, tuple(columns), values)))
    return play(new_engine(tuple(columns)), recorded)


@pytest.mark.parametrize(("above", "named"), [(0.3, []), (0.6, ["temp_tank"])])
def test_a_thermostat_that_first_switches_after_hours_is_no_fault(above, named):
    seconds, noise = np.arange(36_000), np.random.default_rng(0).normal(0, 0.03, (2, 36_000))
    water = np.where(seconds < 30_000, 22.9, 23 + above) + noise[0]
    raised = probes(600, chamber_rh=45 + noise[1], temp_tank=water, temp_tank_setpoint=23.0)
    assert [alarm.subject for _, alarm in faults(raised)] == named


def test_a_coarse_sensor_that_stands_still_is_not_stuck():
    true = 45.2 + 0.3 * np.sin(np.arange(36_000) / 2500) + np.random.default_rng(0).normal(0, 0.01, 36_000)
    assert faults(probes(600, chamber_rh=np.round(true * 2) / 2)) == []


@pytest.mark.parametrize(("noise", "is_stuck"), [(0.005, False), (0.1, True)])
def test_a_sensor_is_stuck_only_if_it_has_moved_by_more_than_one_digit(noise, is_stuck):
    seconds = np.arange(18_000)
    readings = (45.05 + np.random.default_rng(0).normal(0, noise, seconds.size)).round(1)
    readings[12_000:] = 45.1
    assert len(faults(probes(300, chamber_rh=readings))) == is_stuck
    minutes = downsample(Series(1 + seconds, ("chamber_rh",), readings[:, None]))
    assert len(frozen_spans(ChannelSeries.of_minutes(minutes, "chamber_rh"))) == is_stuck


def test_a_coarse_sensor_is_stuck_when_its_supply_has_moved_without_it():
    minutes = record(SIMULATOR.build(script=[events.SetPoint(4 * HOUR, "rh_setpoint", 55)]), 420)[0]
    for minute in minutes:
        minute.mean[0] = minute.low[0] = minute.high[0] = 45.0
    ((_, alarm),) = faults(play(new_engine(), minutes))
    assert (alarm.subject, alarm.reason) == ("chamber_rh", "stuck")


@pytest.mark.parametrize("shown", [("rh_setpoint", "temp_setpoint"), ("dew_tank_setpoint",), ("dew_point",)])
def test_with_no_supply_that_explains_the_air_a_sudden_change_accuses_no_sensor(shown):
    seconds, noise = np.arange(28_800), np.random.default_rng(0).normal(0, 0.03, (3, 28_800))
    others = {"rh_setpoint": 45, "temp_setpoint": 23, "dew_tank_setpoint": 10.4, "dew_point": 2 + noise[2]}
    rh, temp = 45 - 2.5 * (seconds > 20_000) + noise[0], 23 - 0.4 * (seconds > 14_000) + noise[1]
    raised = probes(480, chamber_rh=rh, chamber_temp=temp, **{name: others[name] for name in shown})
    assert {alarm.subject for _, alarm in faults(raised)} <= {"rh_loop", "temp_loop"}


@pytest.mark.parametrize(("apart", "named"), [(1.0, []), (2.6, [("chamber_rh", "reference")])])
def test_a_probe_that_disagrees_with_its_reference_is_a_fault(apart, named):
    noise = np.random.default_rng(0).normal(0, 0.05, (2, 2400))
    raised = probes(40, chamber_rh=45 + noise[0], chamber_rh_reference=45 + apart + noise[1])
    assert [(alarm.subject, alarm.reason) for _, alarm in raised] == named


@pytest.mark.parametrize("cover", ["checks", "a long sampling", "a long loading", "doors", "a stuck contact"])
def test_a_drift_cannot_be_covered_up(cover):
    plant, engine = copy.deepcopy(_healthy(SECOND, False))
    plant.schedule(events.SensorFault(AT, "chamber_rh", "drifting", -1.0))
    now, raised = engine.observer.time, []
    if cover.startswith("a long"):
        engine.terms = replace(engine.terms, events=(PlannedEvent(cover[7:], now, now + 43_200, 0, "Li"),))
    if cover == "doors":
        plant.schedule(*(events.Door(AT + hour * HOUR, 10) for hour in range(0, 12, 3)))
    for _ in range(20):
        minutes = record(plant, 30)[0]
        for minute in minutes if cover == "a stuck contact" else ():
            minute.mean[-1] = minute.low[-1] = minute.high[-1] = 1
        raised += play(engine, minutes)
        if cover == "checks" and not raised:
            check(engine, "chamber_rh")
    assert "moisture" in [alarm.subject for _, alarm in faults(raised)]


def check(engine, channel, agrees=True):
    made = ProbeCheck(channel, engine.observer.time, 0.0 if agrees else 5.0, agrees)
    engine.terms = replace(engine.terms, checks={channel: made})


def test_a_door_that_reads_open_for_half_an_hour_is_a_fault_until_it_reads_shut():
    raised = probes(100, chamber_rh=45.0, door=(np.arange(6000) < 3000) * 1.0)
    assert [(minute, alarm.subject, alarm.reason) for minute, alarm in raised] == [(30, "door", "open")]
    assert "wired inverted" in Wording("en", None).alarm(raised[0][1])


def test_a_leak_is_never_called_a_door_against_the_contact():
    raised, _, _ = watched([events.Leak(AT, 4)], 30, SECOND)
    assert [alarm.subject for _, alarm in faults(raised)] == ["moisture"]
    assert "out_of_tolerance" in [alarm.kind for _, alarm in raised]
    assert "door" not in [alarm.cause for _, alarm in raised]


@pytest.mark.parametrize("stopped_minutes", [0, 3])
def test_a_tanks_alarm_gives_the_measured_difference(stopped_minutes):
    plant, engine = copy.deepcopy(_healthy(SIMULATOR, False))
    plant.schedule(events.Chiller(AT, 0))
    play(engine, record(plant, 180)[0])
    plant.advance(60 * stopped_minutes)
    engine = restarted(engine)
    play(engine, minutes := record(plant, 2)[0])
    (alarm,) = (each for each in engine.alarms.active if each.subject == "dew_tank")
    difference = minutes[-1].value("dew_tank") - minutes[-1].value("dew_tank_setpoint")
    assert difference > 3 and alarm.details["size"] == pytest.approx(difference)


def test_a_probe_that_drifts_while_a_tanks_fault_stands_is_a_fault_of_its_own():
    script = (
        events.SensorJump(AT, "temp_tank", 1),
        events.SensorFault(AT + 2 * HOUR, "chamber_rh", "drifting"),
    )
    raised, _, engine = watched(script, 240, own_loop=True)
    assert [alarm.subject for _, alarm in faults(raised)][:2] == ["temp_tank", "moisture"]
    assert [doubt.reason for doubt in engine.status(0).doubts] == ["drift"]


def test_a_door_that_dries_the_chamber_is_no_probe_in_a_salt_cell():
    plant = Case("second plant", 62001).build(script=[events.SetPoint(0, "rh_setpoint", 65)])
    engine = new_engine(CHANNELS)
    plant.schedule(events.Door(5 * HOUR + 25, 139))
    assert faults(play(engine, record(plant, 320)[0])) == []


def test_a_repaired_chiller_ends_its_fault_and_the_advice_follows():
    plant, engine = copy.deepcopy(_healthy(SIMULATOR, False))
    plant.schedule(events.Chiller(AT, 0), events.Chiller(AT + 4 * HOUR, 1))
    assert len(faults(play(engine, record(plant, 330)[0], forecasts=True))) == 1
    status = engine.status(0)
    assert not engine.diagnosis.faults and status.advice.reason != "stalled" and status.advice.ready_with
    assert faults(play(engine, record(plant, 300)[0])) == []


def restarted(engine, channels=CHANNELS, volume=None):
    return Engine(
        chamber_of(channels, None, volume, period=1), Series.empty(), load(State, dump(engine.state()))
    )


@pytest.mark.parametrize("event", [events.Leak(AT, 0.2), events.SensorJump(AT, "chamber_rh", 6)])
def test_only_a_check_of_that_probe_ends_the_doubt(event):
    plant, engine = copy.deepcopy(_healthy(SECOND, False))
    plant.schedule(event)
    play(engine, record(plant, 90)[0])
    (doubt,) = engine.status(0).doubts
    engine = restarted(engine, volume=12)
    engine.catch_up(record(plant, 30)[0])
    engine.handle(0, Request("resume", by="Li"))
    for channel, agrees in ("chamber_temp", True), ("chamber_rh", False):
        check(engine, channel, agrees)
        play(engine, record(plant, 90)[0])
        assert [(each.channel, each.since) for each in engine.status(0).doubts] == [
            (doubt.channel, doubt.since)
        ]
    check(engine, "chamber_rh")
    assert faults(play(engine, record(plant, 240)[0])) == [] and not engine.status(0).doubts


def test_a_check_ends_a_reference_fault_after_the_reference_is_removed():
    noise = np.random.default_rng(0).normal(0, 0.05, (4800, 2))
    series = Series(
        1_800_000_000 + np.arange(1, 4801), ("chamber_rh", "chamber_rh_reference"), noise + np.array([45, 50])
    )
    minutes, engine = each_minute(downsample(series)), new_engine(series.channels)
    play(engine, minutes[:30])
    engine, minutes = restarted(engine, ("chamber_rh",)), without(minutes, "chamber_rh_reference")
    play(engine, minutes[30:70])
    assert [alarm.reason for alarm in engine.alarms.active] == ["reference"]
    check(engine, "chamber_rh")
    play(engine, minutes[70:])
    assert engine.alarms.active == ()


def test_a_supply_that_fits_the_air_only_by_chance_is_no_witness():
    seconds, noise = np.arange(32_400), np.random.default_rng(0).normal(0, 0.03, (3, 32_400))
    dew_point = np.select([seconds < 14_400, seconds < 25_200], [16.0, 10.4], 4.0) + noise[2]
    assert (
        faults(probes(540, chamber_rh=45 + noise[0], chamber_temp=23 + noise[1], dew_point=dew_point)) == []
    )


def test_a_load_that_has_partly_faded_between_two_reviews_is_still_excused():
    detector, scale = ChangeDetector.at(0.0), SCALES["moisture"]
    for level in -22.0, -6.0:
        detector.level = level
        detector.accept(2 * abs(level - detector.baseline))
        assert detector.unexplained(level) == 0
    assert not any(detector.update(Residual(-6.0), 1, scale) for _ in range(1440))


def test_a_load_that_has_faded_no_longer_excuses_a_drift():
    detector, scale = ChangeDetector.at(0.0), SCALES["moisture"]
    detector.level = 4.0
    detector.accept()
    assert not any(detector.update(Residual(0.0), 1, scale) for _ in range(10 * 1440))
    assert any(detector.update(Residual(drift), 1, scale) for drift in np.linspace(0, 3, 1440))


def test_a_generator_with_a_small_error_of_gain_is_no_fault_in_a_far_climate():
    tank, trailing = (np.interp(np.arange(1800) - lag, [300, 600], [10, 40]) for lag in (0, 6))
    columns = np.column_stack([tank, 10 + 0.95 * (trailing - 10), np.full(1800, 45)])
    series = Series(60 * np.arange(1, 1801), ("dew_tank", "dew_point", "chamber_rh"), columns)
    raised = play(new_engine(series.channels), each_minute(downsample(series)))
    assert "generator" not in [alarm.subject for _, alarm in faults(raised)]


def test_a_dew_point_that_eases_by_less_than_half_a_kelvin_in_three_hours_is_no_fault():
    detector, scale = ChangeDetector(), SCALES["generator"]
    residuals = np.interp(np.arange(600), [80, 260], [0.4, -0.08])
    assert not any(detector.update(Residual(each), 1, scale) for each in residuals)


@pytest.mark.parametrize(("held_at_the_end", "spans"), [(0, 1), (300, 0)])
def test_a_still_start_is_judged_by_what_the_sensor_did_afterwards(held_at_the_end, spans):
    lively = 45 + np.random.default_rng(0).normal(0, 0.3, 600).round(1)
    readings = np.r_[np.full(300, 44.05), lively, np.full(held_at_the_end, 46.05)]
    assert len(frozen_spans(ChannelSeries.of(60 * np.arange(readings.size), readings))) == spans


@pytest.mark.parametrize("time_constant", [5, 15, 40])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_display_that_comes_to_rest_after_a_warm_up_is_not_stuck(time_constant, noise):
    minutes = np.arange(4320)
    true = 23 - 12 * np.exp(-minutes / time_constant) + np.random.default_rng(0).normal(0, noise, 4320)
    assert frozen_spans(ChannelSeries.of(60 * minutes, true.round(1))) == []


@pytest.mark.parametrize("pause", [10, 120])
@pytest.mark.parametrize("digit", [-0.1, 0.1])
@pytest.mark.parametrize("is_noisy", [True, False], ids=["noisy", "cycling"])
def test_a_probe_that_pauses_and_moves_one_digit_before_it_sticks_is_stuck(is_noisy, digit, pause):
    swing = np.random.default_rng(0).normal(0, 0.3, 600) if is_noisy else 2 * np.sin(np.arange(600) / 6)
    past = (45 + swing).round(1)
    readings = np.r_[past, np.full(pause, past[-1]), np.full(1440, past[-1] + digit)]
    spans = frozen_spans(ChannelSeries.of(60 * np.arange(readings.size), readings))
    assert spans[-1:] == [(60 * (600 + pause), 60 * (readings.size - 1))]


def test_a_display_that_stops_in_the_middle_of_a_warm_up_is_stuck():
    minutes = np.arange(4320)
    true = 23 - 20 * np.exp(-np.minimum(minutes, 45) / 40)
    assert len(frozen_spans(ChannelSeries.of(60 * minutes, true.round(1)))) == 1


@pytest.mark.parametrize("seed", range(2))
def test_a_noisy_probe_on_a_healthy_chamber_is_no_fault(seed):
    minutes, random = record(SIMULATOR.build(), 300)[0], np.random.default_rng(seed)
    for minute in minutes:
        minute.mean[0] = minute.low[0] = minute.high[0] = minute.mean[0] + random.normal(0, 0.5)
    assert faults(play(new_engine(), minutes)) == []
