"""Ways in which a spoilt test used to go untold, or was told too often."""

import numpy as np
import pytest

from chamber.conformity.events import PlannedEvent
from chamber.conformity.limits import OpenRun, Policy
from chamber.engine import Engine, State
from chamber.records import Alarm, Second
from chamber.series import Series
from chamber.wording import Wording
from forecasting.saving import dump, load
from tests.chamber.alarms.bench import SAY, START, Bench, changes
from tests.control_rig import chamber_of

RH, TEMP = "chamber_rh", "chamber_temp"
RAISED = [("out_of_tolerance", RH, "active")]
OPEN = (1.0, 1.0, 1.0)


def acknowledged(**options):
    bench = Bench(**options)
    bench.run(10, chamber_rh=48.5)
    bench.acknowledge(by="Li", comment="On my way")
    return bench


def test_an_acknowledged_excursion_is_announced_again_each_time_it_doubles():
    bench = acknowledged()
    again = bench.play(RH, [48.5 + step / 2 for step in range(84)])
    assert [round(alarm.details["mean"]) for alarm in again] == [51, 54, 60, 72]


@pytest.mark.parametrize("lull", [1, 4, 30])
def test_a_new_excursion_is_announced_although_the_last_was_acknowledged(lull):
    bench = acknowledged()
    bench.run(lull, chamber_rh=47.9)
    assert changes(bench.run(3, chamber_rh=48.5)) == RAISED


def test_a_new_test_hears_of_an_acknowledged_alarm():
    bench = acknowledged()
    bench.test = OpenRun(1, bench.time)
    assert changes(bench.run(30, chamber_rh=48.5)) == RAISED


def test_an_acknowledgement_names_who_and_the_all_clear_gives_the_present_value():
    bench = Bench()
    bench.run(3, chamber_rh=52)
    alarm, event = bench.acknowledge(by="Li", comment="On my way")
    assert all("Li" in text and "On my way" in text for text in (SAY.acknowledgement(alarm), event.message))
    (cleared,) = bench.run(6, chamber_rh=45.3)
    assert "45.30 %RH" in cleared.message and "52" not in cleared.message


def test_a_long_excursion_keeps_its_start_and_extreme_as_it_nears_its_end():
    bench = Bench()
    bench.run(30, chamber_rh=55)
    bench.run(chamber_rh=(47.9, 47.7, 48.1))
    (alarm,) = bench.active
    assert alarm.since == START + 60 and "55.01" in alarm.message and "part of a minute" not in alarm.message


def test_a_link_that_flaps_for_two_hours_is_one_standing_alarm():
    bench, records = Bench(devices={RH: "plc", TEMP: "plc"}), []
    for _ in range(20):
        records += bench.run(3, chamber_rh=None, chamber_temp=None) + bench.run(3)
    assert [alarm.state for alarm in records + bench.run(60)] == ["active", "cleared", "active", "cleared"]


def test_any_channel_with_limits_is_alarmed_in_its_own_unit():
    bench = Bench((RH, "air_change"), limits={"air_change": [0.95, 1.05]})
    (alarm,) = bench.run(5, air_change=0.8)
    assert "0.79 1/h, band 0.95 to 1.05" in Wording("en", None, {"air_change": "1/h"}).alarm(alarm)


def test_a_test_with_a_limit_that_nothing_measures_is_at_risk_from_its_start():
    bench = Bench((RH,))
    assert bench.run(5) == []
    bench.test = OpenRun(1, bench.time)
    assert changes(bench.run(90)) == [("test_at_risk", TEMP, "active")]


def open_the_door(bench, recovers_in=20):
    spoilt = {RH: 38.0, TEMP: 22.0}
    return (
        bench.run(2, door=OPEN, **spoilt)
        + bench.run(3, **spoilt)
        + bench.run(recovers_in, chamber_rh=41.0)
        + bench.run(30)
    )


def test_a_door_opening_is_one_incident():
    raised, cleared = open_the_door(Bench((RH, TEMP, "door")))
    assert (raised.subject, raised.consequences, raised.cause, cleared.state) == (
        RH,
        (TEMP,),
        "door",
        "cleared",
    )


@pytest.mark.parametrize(
    ("allowed", "recovers_in", "alarms"), [(True, 20, 0), (True, 200, 1), (False, 20, 1), (None, 20, 0)]
)
def test_a_declared_event_raises_an_alarm_only_if_it_spoils_the_test(allowed, recovers_in, alarms):
    bench = Bench((RH, TEMP, "door"))
    bench.test = None if allowed is None else OpenRun(1, START, Policy(allow_events=allowed))
    bench.events = (PlannedEvent("door", START, START + 300, 3600, "Li"),)
    assert sum(alarm.state == "active" for alarm in open_the_door(bench, recovers_in)) == alarms


def test_an_excursion_that_outlasts_its_event_keeps_its_start_and_extreme():
    bench = Bench()
    bench.events = (PlannedEvent("loading", START, START + 300, 600, "Li"),)
    assert bench.run(5, chamber_rh=58.0) == []
    (alarm,) = bench.run(15, chamber_rh=49.0)
    assert alarm.since == START + 60 and alarm.details["extreme"] >= 58


class Daemon:
    """An engine that is polled each second, and can be stopped for a while."""

    def __init__(self):
        self.now, self.seconds = START, []
        self.engine = Engine(chamber_of((RH,), None, period=1), Series.empty(), State())

    def run(self, seconds, rh=lambda second: 45.0):
        records = []
        for second in range(seconds):
            self.now += 1
            value = rh(second)
            records += self.engine.step(
                self.now, {} if value is None else {RH: value + second % 7 / 100}, {}, None
            )
        self.seconds += [each for each in records if isinstance(each, Second)]
        return [SAY.worded(each) for each in records if isinstance(each, Alarm)]

    def restart(self, after):
        state = load(State, dump(self.engine.state()))
        self.engine = Engine(chamber_of((RH,), None, period=1), Series.empty(), state)
        left = [each for each in self.seconds if each.time > state.minute]
        times, _, values = zip(*left, strict=True)
        self.engine.reopen_minute(Series(np.array(times), (RH,), np.array(values)))
        self.now += after


def test_a_minute_that_comes_twice_after_a_corrected_clock_is_judged_again():
    bench = Bench()
    bench.run(3)
    bench.time -= 60
    assert bench.run(1) == [] and len(bench.run(1, chamber_rh=50.0)) == 1


def test_readings_that_drop_out_for_two_minutes_in_seven_raise_an_alarm():
    alarms = Daemon().run(3600, lambda second: None if 30 <= second % 420 < 150 else 45.0)
    assert (alarms[0].kind, alarms[0].time - START) == ("sensor_lost", 120) and len(alarms) <= 3


@pytest.mark.parametrize(("answers", "alarms"), [(1, 1), (54, 1), (59, 0)])
def test_too_many_failed_polls_raise_an_alarm_although_no_minute_is_empty(answers, alarms):
    raised = Daemon().run(1800, lambda second: 45.0 if second % 60 < answers else None)
    assert [alarm.reason for alarm in raised] == ["patchy"] * alarms


@pytest.mark.parametrize(("off", "told"), [(6 * 3600, ["5 h 59 min"]), (100, ["1 min"]), (20, [])])
def test_an_alarm_says_how_long_the_daemon_was_off(off, told):
    daemon = Daemon()
    daemon.run(630)
    daemon.restart(after=off)
    downtimes = [alarm.message for alarm in daemon.run(200) if alarm.kind == "downtime"]
    assert len(downtimes) == len(told) and all(
        text in each for text, each in zip(told, downtimes, strict=True)
    )


@pytest.mark.parametrize("off", [5, 3600])
def test_an_excursion_in_the_part_minute_before_a_restart_is_announced(off):
    daemon = Daemon()
    assert daemon.run(630, lambda second: 49.0 if second == 620 else 45.0) == []
    daemon.restart(after=off)
    assert RAISED[0] in changes(daemon.run(60))


def test_a_link_that_returns_during_a_test_is_said_to_be_back():
    bench, silent = Bench(devices={RH: "plc", TEMP: "plc"}), {RH: None, TEMP: None}
    bench.test = OpenRun(1, bench.time)
    bench.run(10)
    bench.run(4, links={"plc": "timed out"}, **silent)
    bench.run(polls=20)
    assert not any("does not answer" in alarm.message for alarm in bench.active)
    bench.run()
    assert [alarm.message[:24] for alarm in bench.active] == ["The link to plc is back."]
    assert [(alarm.state, alarm.message) for alarm in bench.run()] == [
        ("cleared", "The link to plc is back.")
    ]
