"""A test as a lab runs it: load, sample, check the probe and stop. Settling is cut to 20 minutes."""

import csv
import time
from itertools import count
from zoneinfo import ZoneInfo

import pytest

from chamber.actions.context import ActionContext, Question
from chamber.actions.runs import StartRequest, add_note, start_test, stop_question, stop_test
from chamber.config.load import load_config
from chamber.storage.runs import START as RUN_START
from chamber.storage.runs import list_runs, planned_events, running
from chamber.storage.store import FOREVER, Store
from chamber.storage.trail import add_entry
from chamber.times import parse_time
from chamber.views.overview import summarise
from forecasting.errors import InputError
from tests.chamber.actions.scripted import NAME, RH, START, TEMP, reasons, said, with_daemon
from tests.ordinary import KINDS, OrdinaryTest

POLICY = "lab = { settling_minutes = 20, allowance_cap = 25 }"
OWN = f"""{POLICY}
[standards.own]
rh = 45
rh_tolerance = 3
longest_days = 1
emission_limit = 0.062
sampling = {{ per_day = 24, apart_hours = 0.05 }}
steady_state = {{ results = 3, within_percent = 5 }}
"""


@pytest.fixture(autouse=True)
def with_a_policy(lab):
    lab.configure(top=POLICY)


def sample(lab, value=None, minutes=4, **values):
    lab.do("test sample")
    lab.run(minutes, **values)
    lab.do("test sample", "--end")
    return lab.do("test result", "--value", value) if value else ""


def so_far(lab):
    with lab.store() as store:
        return summarise(store, load_config(lab.config), running(store, NAME))


@with_daemon
def test_a_doors_dip_and_then_the_boards_swing_are_recorded_and_not_judged(lab):
    lab.configure(top="lab.settling_minutes = 30")
    assert "must have settled by 2026-01-01T00:31:00" in lab.start("--loading")
    lab.run(3, chamber_rh=35, chamber_temp=21)
    lab.run(18)
    lab.run(8, chamber_rh=50)
    lab.run(16)
    report = lab.stop()
    assert (report["verdict"], report["qualifiers"], lab.raised("out_of_tolerance")) == (
        "pass",
        ["simulated"],
        [],
    )
    assert [(each["allowed"], each["event"]["kind"]) for each in report["excursions"]] == [
        (True, "loading")
    ] * 3


@with_daemon
def test_a_climate_that_has_not_settled_in_time_fails_and_raises_its_alarm_then(lab):
    lab.start("--loading")
    lab.run(21, chamber_rh=50)
    lab.run(16)
    assert lab.stop()["verdict"] == "fail"
    assert [alarm.time for alarm in lab.raised("out_of_tolerance")] == [START + 60 * 22]


@pytest.mark.parametrize(("minutes", "verdict"), [(0, "inconclusive"), (5, "inconclusive"), (15, "pass")])
def test_a_test_that_ends_while_it_may_settle_must_have_settled(lab, minutes, verdict):
    lab.configure(top="")
    lab.start("--loading")
    lab.run(12, chamber_rh=50)
    lab.run(minutes)
    assert lab.stop()["verdict"] == verdict


def test_the_specimen_and_the_profiles_air_are_judged_where_they_are_known(lab):
    lab.configure(air_change='unit = "1/h"')
    lab.config.write_text(lab.config.read_text().replace("standard =", "volume_m3 = 2\nstandard ="))
    lab.start("--standard", "reach", "--lot", "B7", "--area", 2.2, "--edges", "Tape")
    assert "The loading factor, 1.1 m²/m³, is outside" in lab.warnings
    lab.run(11, air_change=1.2)
    report = lab.stop()
    assert reasons(report, "air_change") == ("fail", ["excursions"])
    assert (report["specimen"]["lot"], report["specimen"]["loading"], report["not_assessed"]) == (
        "B7",
        1.1,
        [],
    )
    assert report["policy"]["planned_s"] == 28 * 86400
    lab.start("--standard", "gb50325")
    assert lab.stop()["not_assessed"][-2:] == ["air velocity", "loading factor"]


def test_gb18580_points_to_its_method(lab):
    with pytest.raises(InputError, match="Use gbt17657"):
        lab.start("--standard", "GB 18580-2025")


def test_the_start_message_names_each_limit(lab):
    lab.configure(door="limits = [0, 0]")
    assert "Humidity 42 to 48 %RH, Temperature 22.5 to 23.5 °C, Door 0." in lab.start()


@with_daemon
@pytest.mark.parametrize(("before_s", "off_s"), [(0, 150), (2, 115), (40, 61), (30, 600), (30, 601)])
def test_a_gap_is_measured_from_the_readings_and_a_short_one_does_no_harm(lab, before_s, off_s):
    lab.start()
    lab.run(3 + before_s / 60)
    lab.run(9 if off_s < 600 else 31, after=off_s / 60)
    report = lab.stop()
    assert [(gap["duration_s"], gap["allowed"]) for gap in report["gaps"]] == [(off_s, off_s <= 600)] * 2
    assert report["verdict"] == ("pass" if off_s <= 600 else "inconclusive")


def test_the_policy_is_fixed_at_the_start_and_printed(lab):
    lab.configure(top="lab = { allow_gap_minutes = 1, allowance_cap = 25 }")
    lab.start()
    lab.run(5)
    lab.configure(top=POLICY)
    lab.run(45, after=2)
    assert reasons(lab.stop()) == ("inconclusive", ["gaps"])
    assert "a gap of up to 1 min" in lab.page()


def test_a_gap_beside_an_excursion_or_at_the_end_is_not_allowed(lab):
    lab.start("--allow-events")
    lab.run(20)
    lab.event("door", 1)
    lab.run(1, chamber_rh=52)
    lab.run(20, after=1)
    lab.run(1, chamber_temp=None)
    allowed = [(gap["channel"], gap["allowed"]) for gap in lab.stop()["gaps"]]
    assert allowed == [(RH, False), (TEMP, True), (TEMP, False)]


@with_daemon
def test_a_sampling_excuses_and_silences_nothing(lab):
    lab.start("--allow-events")
    lab.run(10)
    lab.event("sampling", 5)
    lab.run(2, chamber_rh=56)
    lab.run(5)
    lab.do("test withdraw", "--reason", "Too damp")
    sample(lab)
    report = lab.stop()
    assert (report["verdict"], report["excursions"][0]["event"]) == ("fail", None)
    assert [alarm.time for alarm in lab.raised("out_of_tolerance")] == [START + 60 * 12]


@with_daemon
@pytest.mark.parametrize("trouble", [{"chamber_rh": 56}, {"after": 2}])
def test_what_is_allowed_elsewhere_spoils_a_sampling_until_it_is_withdrawn_and_taken_again(lab, trouble):
    lab.start("--loading")
    lab.run(2)
    lab.do("test sample")
    lab.run(2, **trouble)
    lab.do("test sample", "--end")
    lab.do("test result", "--value", 0.03)
    assert len(lab.raised("out_of_tolerance")) == ("chamber_rh" in trouble)
    assert so_far(lab).verdict == "inconclusive"
    assert so_far(lab).emission.results == ()
    lab.do("test withdraw", "--reason", "=Too early")
    lab.run(15)
    sample(lab, 0.05)
    report = lab.stop()
    assert (report["verdict"], report["emission"]["results"]) == ("pass", [0.05])
    assert "=Too early" in lab.page()
    first, second = csv.DictReader(lab.do("test samplings").splitlines())
    assert (first["withdrawn"], second["mg_per_m3"], second["climate"]) == ("'=Too early", "0.05", "pass")
    assert float(second[RH]) == pytest.approx(45, abs=0.02)
    lab.run(1)
    lab.do("test withdraw", "--reason", "Lost in the post")
    report = lab.report()
    assert (report["reasons"], report["amendments"][0]["kind"]) == (["no-sampling"], "sampling-withdrawal")


def test_a_test_may_stop_once_its_rule_is_met_and_the_limit_has_no_say_in_the_verdict(lab):
    lab.configure(top=OWN)
    lab.start("--standard", "own")
    for value in 0.09, 0.07:
        sample(lab, value)
    assert "The steady state is not reached" in sample(lab, 0.069)
    with pytest.raises(InputError, match="do not meet"):
        lab.stop("--steady-state")
    sample(lab)
    report = lab.stop()
    assert (report["reasons"], report["emission"]["value"]) == (["too-short"], None)
    assert "ABOVE the limit value of 0.062" in lab.do("test result", "--value", 0.068)
    report = lab.report()
    assert (report["verdict"], report["amendments"]) == ("pass", [])
    assert report["emission"].items() >= {"steady": True, "value": 0.069, "within_limit": False}.items()
    lab.do("test result", "--value", 0.05, "--sampling", 2)
    assert "from 0.07 to 0.05" in said(lab.report())
    assert "尚未达到稳定状态" in lab.page("--lang", "zh")


@pytest.mark.parametrize(("options", "verdict"), [((), "inconclusive"), (("--steady-state",), "pass")])
def test_without_a_rule_the_lab_may_state_the_steady_state_and_is_named(lab, options, verdict):
    lab.start("--standard", "reach")
    sample(lab, 0.05, minutes=11)
    report = lab.stop("--by", "Wang", *options)
    assert (report["verdict"], report["emission"]["within_limit"]) == (verdict, True if options else None)
    assert ("Wang stated that the steady state was reached" in lab.page()) == bool(options)


@with_daemon
def test_a_missed_sampling_brings_a_reminder_which_the_sampling_ends(lab):
    lab.configure(top=OWN.replace("0.05 }", "1 }"))
    lab.start("--standard", "own")
    assert so_far(lab).next_sampling.due == START + 60
    lab.run(62)
    assert len(lab.raised("sampling_due")) == 1
    sample(lab, minutes=2)
    assert [each.state for each in lab.alarms() if each.kind == "sampling_due"] == ["active", "cleared"]


def test_slips_with_samplings_are_explained(lab):
    lab.start()

    def refused(message, command, *options):
        with pytest.raises(InputError, match=message):
            lab.do(f"test {command}", *options)

    refused("no samplings", "result", "--value", 0.05)
    refused("No sampling is under way", "sample", "--end")
    sample(lab, minutes=1)
    lab.do("test sample")
    refused("still under way", "sample")
    refused("sampling 1 has no result yet", "result", "--value", 0.05)
    refused("no sampling 3", "result", "--value", 0.05, "--sampling", 3)
    for value in -1, 62, "nan":
        refused("from 0 to 20", "result", "--value", value)
    refused("empty", "withdraw", "--reason", " ")
    refused("needs the probes", "event", "--kind", "calibration", "--minutes", 5)
    lab.do("test withdraw", "--reason", "Leak")
    refused("withdrawn", "result", "--value", 0.05)


def test_a_sampling_ends_with_its_test_and_a_declared_door_is_listed_once(lab):
    lab.configure(door="")
    lab.start()
    lab.event("sampling", 60)
    lab.run(2)
    assert len(lab.stop()["sampling"]) == 1
    lab.start()
    lab.event("door", 2)
    lab.run(3, door=lambda second: 20 < second < 150)
    report = lab.stop()
    assert (report["sampling"], [(each["kind"], each["author"]) for each in report["events"]]) == (
        [],
        [("door", "Li")],
    )
    with lab.store() as store:
        assert [each.kind for each in planned_events(store, NAME, START + 180, FOREVER)] == ["door"]


@with_daemon
@pytest.mark.parametrize("away", [75.3, None])
def test_a_probe_under_calibration_is_left_out_and_listed(lab, away):
    lab.configure(top="")
    lab.start()
    lab.run(6)
    lab.event("calibration", 10)
    lab.run(10, chamber_rh=away)
    assert so_far(lab).verdict == "pass"
    lab.run(11)
    report = lab.stop()
    result = report["channels"][RH]
    assert (report["verdict"], report["qualifiers"]) == ("pass", ["simulated"])
    assert (report["gaps"], result["coverage"]) == ([], 1)
    assert result["statistics"]["max"] < 45.1
    assert [each["duration_s"] for each in result["under_calibration"]] == [900]
    assert lab.alarms() == []


@pytest.mark.parametrize(
    ("during", "after", "outcome"),
    [
        ({"chamber_temp": 25}, {}, ("fail", [])),
        ({}, {"chamber_rh": 75}, ("fail", ["excursions", "gaps"])),
        ({}, None, ("inconclusive", ["not-recovered"])),
    ],
)
def test_a_calibration_hides_nothing(lab, during, after, outcome):
    lab.start()
    lab.run(11)
    lab.event("calibration", 1)
    lab.run(6, **during | {"chamber_rh": 75})
    if after is not None:
        lab.run(2, **after)
    assert reasons(lab.stop()) == outcome


@with_daemon
def test_a_sampling_cuts_a_calibration_short(lab):
    lab.start()
    lab.run(11)
    lab.event("calibration", 30)
    lab.run(2, chamber_rh=75)
    sample(lab, chamber_rh=75)
    assert lab.stop()["verdict"] == "fail"
    assert lab.raised("out_of_tolerance")[0].time == START + 60 * 15


@with_daemon
def test_a_calibration_may_follow_a_sampling_within_the_same_minute(lab):
    lab.start()
    sample(lab, minutes=11.2)
    lab.event("calibration", 1)
    lab.run(1, chamber_rh=75)
    lab.run(8)
    assert lab.stop()["verdict"] == "pass"


def test_a_calibration_is_of_one_probe_for_an_hour_and_is_declared_beforehand(lab):
    lab.run(2)
    lab.event("calibration", 20)
    lab.run(1)
    for options, message in [
        ((61,), "from 1 to 60"),
        ((60,), "at most an hour"),
        ((5, "--at", lab.ago(2)), "before the probe is taken away"),
        ((5, "--channel", TEMP), "one probe at a time"),
        ((5, "--channel", "door"), "no channel"),
    ]:
        with pytest.raises(InputError, match=message):
            lab.event("calibration", *options)
    assert "Humidity is left out" in lab.event("calibration", 59)


@with_daemon
def test_an_idle_chamber_is_recorded_in_silence_until_its_time_is_up(lab):
    lab.run(2)
    lab.do("idle", "--for", "30min", "--reason", "Baking out")
    lab.run(30, chamber_rh=lambda second: 45 + second / 35, chamber_temp=lambda second: 23 + second / 60)
    assert lab.alarms() == []
    lab.run(1, chamber_rh=96, chamber_temp=53)
    assert lab.raised("out_of_tolerance")
    assert lab.report()["channels"][TEMP]["statistics"]["max"] > 52


def test_idle_and_a_test_exclude_each_other(lab):
    lab.run(1)
    lab.do("idle", "--for", "8h", "--reason", "Cleaning")
    lab.start()
    with pytest.raises(InputError, match="running"):
        lab.do("idle", "--for", "8h", "--reason", "Cleaning")
    lab.stop()
    for options, message in (["--end"], "not out of service"), ([], "either"), (["--for", "1h"], "empty"):
        with pytest.raises(InputError, match=message):
            lab.do("idle", *options)


def test_a_note_outside_its_test_is_refused_or_asked_about(lab):
    lab.start()
    lab.run(2)
    with pytest.raises(InputError, match="before the test began"):
        lab.do("test note", "Early", "--at", lab.ago(3))
    lab.stop()
    lab.run(1)
    config = load_config(lab.config)
    with lab.store() as store, pytest.raises(Question, match="amended"):
        add_note(ActionContext(store, config, config.chamber(NAME), "Li"), "Late", run_id=1)
    assert lab.report()["amendments"] == []


@pytest.mark.parametrize("started_ahead", [False, True])
def test_a_test_can_start_after_a_clock_that_was_a_year_ahead(lab, monkeypatch, started_ahead):
    config, now = load_config(lab.config), time.time()
    with Store.create(config.data_dir) as store:
        context = ActionContext(store, config, config.chamber(NAME), "Li")
        monkeypatch.setattr(time, "time", lambda: now + (365 * 86400 if started_ahead else -60))
        start_test(context, StartRequest("MDF"))
        monkeypatch.setattr(time, "time", lambda: now + 365 * 86400)
        stop_test(context)
        monkeypatch.setattr(time, "time", lambda: now)
        start_test(context, StartRequest("Next"))
        assert context.open_test().started == int(now)
        assert started_ahead or list_runs(store)[0].stopped == int(now)


@pytest.mark.parametrize("text", ["2026-10-25T02:30", "2026-03-29T02:30"])
def test_a_time_at_which_the_clocks_change_needs_its_offset(text):
    with pytest.raises(InputError, match=r"Give its offset: .*\+0\d:00 or .*\+0\d:00"):
        parse_time(text, ZoneInfo("Europe/Berlin"), "--at")


def test_a_test_of_the_last_release_keeps_its_terms(lab):
    lab.run(1)
    target = {"rh": 45, "rh_tolerance": 3}
    plan = {"title": "Old", "allow_events": True, "cap": 0.25}
    with lab.store() as store:
        run = {"run": 1, "sample": "MDF", "operator": "Li", "standard": None, "target": target, "plan": plan}
        add_entry(store, NAME, RUN_START, "Li", run)
        add_entry(store, NAME, "event", "Li", {"kind": "sampling", "seconds": 120, "recovery_s": 7200})
    lab.run(3, chamber_rh=52)
    lab.run(20)
    lab.run(5, after=1)
    assert reasons(lab.stop()) == ("inconclusive", ["gaps"])
    assert lab.report("--allow-gap", 1)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("kind", "volume"), [("3 hours", 1), ("3 hours", 30), ("20 hours", 30), ("3 days", 1)]
)
def test_an_ordinary_test_passes_under_the_defaults(tmp_path, kind, volume):
    report = OrdinaryTest(tmp_path, KINDS[kind], volume, seed=volume).run()
    assert report.assessment.verdict == "pass"
    assert len(report.emission.results) == len(KINDS[kind].sampling_minutes)
    assert report.assessment.gaps and report.assessment.channels[RH].under_calibration


def test_a_probe_in_doubt_during_a_sampling_is_not_excused_by_the_settling_time(lab):
    lab.configure(top="", chamber_rh_reference="")
    lab.start("--loading")
    lab.run(26)
    sample(lab, minutes=20, chamber_rh_reference=52)
    lab.run(2)
    assert reasons(lab.stop()) == ("inconclusive", ["in-doubt"])


@pytest.mark.parametrize(("kind", "minutes"), [("loading", 1), ("door", 720), ("loading", 720)])
def test_declaring_an_event_does_not_silence_the_reference_probe(lab, kind, minutes):
    lab.configure(top="", chamber_rh_reference="")
    lab.start()
    lab.event(kind, minutes)
    lab.run(60, chamber_rh_reference=52)
    lab.run(2)
    assert reasons(lab.stop()) == ("inconclusive", ["in-doubt"])


@pytest.mark.parametrize("minutes", range(5))
def test_a_slow_sensor_owes_no_reading_at_the_very_start_of_a_test_or_a_sampling(lab, minutes):
    def every_five_minutes(value):
        return lambda _: value if next(seconds[value]) % 300 == 30 else None

    seconds = {45: count(), 23: count()}
    slow = {RH: every_five_minutes(45), TEMP: every_five_minutes(23)}
    lab.configure(device="period = 300")
    lab.run(5 + minutes, **slow)
    lab.start()
    lab.run(25, **slow)
    sample(lab, minutes=30, **slow)
    report = lab.stop()
    assert (report["verdict"], report["gaps"], report["sampling"][0]["verdict"]) == ("pass", [], "pass")


def test_a_tests_own_export_passes_the_profile_that_judges_its_air(lab):
    lab.configure(air_change='unit = "1/h"')
    lab.run(12)
    lab.do("export", "--every", "minute", "--statistics", "--out", "log.csv")
    lab.config = lab.folder / "log.csv"
    report = lab.report("--standard", "reach")
    assert (report["verdict"], list(report["channels"])) == ("pass", [RH, TEMP, "air_change"])


def test_a_stop_is_questioned_until_the_probe_is_back_from_its_calibration(lab):
    def question():
        config = load_config(lab.config)
        with lab.store() as store:
            return stop_question(ActionContext(store, config, config.chamber(NAME), "Li"))

    lab.start()
    lab.run(11)
    lab.event("calibration", 5)
    lab.run(7)
    assert "Test 1 cannot pass if you stop it now" in question()
    lab.run(5)
    assert (question(), lab.stop()["verdict"]) == (None, "pass")


def test_a_sampling_that_lies_wholly_in_a_gap_is_spoilt_and_its_result_does_not_count(lab):
    lab.start()
    lab.run(15)
    lab.run(15, after=6)
    lab.do("test sample", "--minutes", 4, "--at", lab.ago(20))
    lab.do("test result", "--value", 0.05)
    report = lab.stop()
    assert (report["reasons"], report["emission"]["results"]) == (["spoilt-sampling"], [])


def test_a_door_that_opens_every_few_minutes_does_not_silence_the_reference_probe(lab):
    lab.configure(top="", chamber_rh_reference="", door="")
    lab.start()
    lab.run(70, chamber_rh_reference=52, door=lambda second: second % 480 < 5)
    lab.run(2)
    assert reasons(lab.stop()) == ("inconclusive", ["in-doubt"])
