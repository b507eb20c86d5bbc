"""Planned events. The cap is raised, so that the tests can be short."""

import pytest

from chamber.config.load import load_config
from chamber.storage.runs import planned_events, running
from chamber.views.overview import summarise
from forecasting.errors import InputError
from tests.chamber.actions.scripted import NAME, RH, START, reasons, said, with_daemon

ALLOWED = ("--allow-events",)


@pytest.fixture(autouse=True)
def with_a_high_cap(lab):
    lab.configure(top="lab.allowance_cap = 25")


def disturb(lab, minutes=3, **values):
    lab.run(minutes, **{"chamber_rh": 52, "chamber_temp": 22} | values)


@with_daemon
@pytest.mark.parametrize(("options", "verdict", "alarms"), [((), "fail", 1), (ALLOWED, "pass", 0)])
def test_an_event_is_listed_but_excuses_only_a_test_that_allows_it(lab, options, verdict, alarms):
    lab.start(*options)
    lab.run(5)
    lab.event("door", 2)
    assert ("fails it all the same" in lab.warnings) == (verdict == "fail")
    disturb(lab)
    lab.run(10)
    report = lab.stop()
    assert (report["verdict"], report["amendments"]) == (verdict, [])
    assert [(each["event"]["kind"], each["event"]["author"]) for each in report["excursions"]] == [
        ("door", "Li")
    ] * 2
    assert [(each["cause"], each["excursions"]) for each in report["incidents"]] == [("door", 2)]
    assert len(lab.raised("out_of_tolerance")) == alarms


def test_a_door_channel_declares_its_own_openings(lab):
    lab.configure(door="")
    lab.start(*ALLOWED)
    lab.run(5)
    disturb(lab, door=lambda second: second < 100)
    lab.run(10)
    report = lab.stop()
    assert (report["verdict"], report["events"][0]["author"]) == ("pass", "")
    with lab.store() as store:
        (opening,) = planned_events(store, NAME, START, lab.now)
        assert (opening.start, opening.end) == (START + 360, START + 480)
        assert planned_events(store, NAME, opening.recovered_by, opening.recovered_by + 60) == []


def test_a_test_may_start_while_the_chamber_recovers_from_its_loading(lab):
    lab.run(10, chamber_rh=55)
    lab.event("loading", 2)
    disturb(lab, 8)
    lab.start(*ALLOWED)
    disturb(lab)
    lab.run(12)
    assert lab.stop()["verdict"] == "pass"


@with_daemon
def test_a_climate_that_does_not_recover_in_time_fails(lab):
    lab.configure(top="lab.allowance_cap = 25\nlab.settling_minutes = 15")
    lab.start(*ALLOWED)
    lab.run(10)
    lab.event("loading", 1)
    disturb(lab, 17)
    lab.run(10)
    report = lab.stop()
    assert (report["verdict"], report["excursions"][0]["event"]) == ("fail", None)
    assert [alarm.time for alarm in lab.raised("out_of_tolerance")] == [START + 60 * 28]


@pytest.mark.parametrize(
    ("minutes", "outcome"), [(2, ("pass", [])), (5, ("inconclusive", ["not-recovered"]))]
)
def test_a_test_may_end_in_an_event_but_not_in_the_recovery_from_one(lab, minutes, outcome):
    lab.start(*ALLOWED)
    lab.run(16)
    lab.event("door", 1)
    disturb(lab, minutes)
    assert reasons(lab.stop()) == outcome


def test_events_cannot_excuse_more_than_the_cap(lab):
    lab.configure(top="")
    lab.start("--allow-events")
    lab.event("loading", 720)
    disturb(lab)
    lab.run(12)
    assert reasons(lab.stop()) == ("fail", ["excursions", "excursions-over-cap"])


def test_an_event_excuses_nothing_that_began_before_it_unless_it_is_back_dated_and_listed(lab):
    lab.start(*ALLOWED)
    lab.run(12)
    disturb(lab, 2)
    lab.event("door", 5)
    disturb(lab, 1)
    lab.run(5)
    assert lab.stop()["verdict"] == "fail"
    lab.event("door", 5, "--at", lab.ago(8))
    report = lab.report()
    assert [(each["kind"], each["by"]) for each in report["amendments"]] == [("event", "Li")]
    assert (report["verdict"], "amended" in report["qualifiers"]) == ("pass", True)
    assert "When the test was stopped, its verdict was: Fail" in said(report)
    assert {each["channel"] for each in report["amendments"][0]["excursions"]} == {RH, "chamber_temp"}


def test_sampling_windows_have_their_own_figures_and_no_allowance(lab):
    lab.start(*ALLOWED)
    lab.event("sampling", 5)
    lab.run(10, chamber_rh=45.4)
    lab.event("sampling", 4)
    lab.run(1, chamber_rh=49)
    lab.run(9)
    report = lab.stop()
    windows = [(each["verdict"], each["channels"][RH]["statistics"]["mean"]) for each in report["sampling"]]
    assert windows == [("pass", pytest.approx(45.4, abs=0.01)), ("fail", pytest.approx(46, abs=0.01))]
    assert (report["verdict"], report["reasons"]) == ("fail", ["spoilt-sampling"])
    assert "during sampling 2" in said(report)


@with_daemon
def test_an_event_needs_no_test_and_then_keeps_the_alarm_quiet(lab):
    lab.run(2)
    lab.event("door", 5)
    disturb(lab)
    assert lab.alarms() == []


@pytest.mark.parametrize("options", [(0,), (721,), (5, "--at", "2030-01-01")])
def test_an_event_has_bounds(lab, options):
    lab.run(1)
    with pytest.raises(InputError, match=r"must be from|future"):
        lab.event("door", *options)


def test_a_long_event_is_no_cover_for_a_climate_that_never_came_back(lab):
    lab.start("--allow-events")
    assert "Give --planned" in lab.warnings
    lab.run(100)
    lab.event("door", 720)
    lab.run(32, chamber_rh=70)
    assert reasons(lab.stop()) == ("inconclusive", ["not-recovered"])


def test_a_loading_does_not_fail_a_test_so_far_that_has_no_planned_length(lab):
    lab.configure(top="")
    lab.start("--allow-events")
    lab.event("loading", 2)
    lab.run(5, chamber_rh=52)
    lab.run(7)
    with lab.store() as store:
        assert summarise(store, load_config(lab.config), running(store, NAME)).verdict == "pass"
