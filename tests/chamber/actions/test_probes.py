"""Calibrations, guard bands and probes in doubt."""

import json
import re
from zipfile import ZipFile

import numpy as np
import pytest

from chamber.config.load import load_config
from chamber.conformity.limits import Policy
from chamber.conformity.recording import recording_of_log
from chamber.conformity.second_opinion import with_second_opinions
from chamber.conformity.verdict import assess
from chamber.series import Series
from chamber.terms import limits_over_time, terms_in_force
from forecasting.errors import InputError
from tests.chamber.actions.scripted import NAME, REFERENCE, RH, START, TEMP, reasons, said, with_daemon
from tests.chamber.logs import judging


@with_daemon
def test_a_correction_is_applied_by_alarms_and_verdict_and_the_readings_stay_raw(lab):
    lab.run(1, chamber_rh=47.5)
    lab.calibrate(correction=1.0)
    lab.start()
    lab.run(12, chamber_rh=47.5)
    assert re.search(r"Humidity +48\.[45]\d %RH(.|\n)*in 20 min +48\.[45]\d %RH", lab.do("status"))
    report = lab.stop()
    assert (report["verdict"], report["amendments"]) == ("fail", [])
    assert report["channels"][RH]["statistics"]["mean"] == pytest.approx(48.5, abs=0.01)
    assert "corrected by +1 %RH, as certificate K-7 says" in said(report)
    assert len(lab.raised("out_of_tolerance")) == 1
    with lab.store() as store:
        assert store.minutes(NAME).mean[:, 0].max() < 47.6


def test_a_calibration_never_reaches_back_and_one_in_mid_test_shows_what_it_hides(lab):
    lab.start()
    lab.run(12, chamber_rh=48.5)
    lab.stop()
    lab.start(sample="Another")
    lab.calibrate(correction=-2)
    lab.run(12, chamber_rh=48.5)
    (amendment,) = lab.stop()["amendments"]
    assert (amendment["old"], amendment["new"], len(amendment["excursions"])) == (0, -2, 1)
    assert lab.report("--run", 1)["verdict"] == "fail"


@with_daemon
def test_an_overdue_sensor_is_flagged_and_alarmed(lab):
    lab.run(1)
    assert "It is overdue" in lab.calibrate(due="2025-12-31")
    lab.start()
    assert "calibrated only until 2025-12-31" in lab.warnings
    lab.run(12)
    report = lab.stop()
    assert (report["verdict"], report["calibrations"][0]["overdue"]) == ("pass", True)
    assert "calibration K-7 is overdue" in said(report)
    assert len(lab.raised("calibration_due")) == 1
    assert json.loads(lab.do("probe list", "--json"))[0]["serial"] == "S1"


@with_daemon
@pytest.mark.parametrize(("top", "verdict"), [("", "pass"), ("lab.guard_band = true", "fail")])
def test_a_guard_band_narrows_the_limits_by_the_uncertainty(lab, top, verdict):
    lab.configure(top=top)
    lab.run(1, chamber_rh=47.5)
    lab.calibrate(uncertainty=0.8)
    lab.run(1, chamber_rh=47.5)
    lab.start()
    lab.run(12, chamber_rh=47.5)
    report = lab.stop()
    assert (report["verdict"], len(lab.raised("out_of_tolerance"))) == (verdict, verdict == "fail")
    assert [each["limit"] for each in report["excursions"]] == [47.2] * (verdict == "fail")
    assert ("Temperature has no recorded uncertainty" in said(report)) == bool(top)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"channel": "air_flow"}, "no channel air_flow"),
        ({"correction": 40}, "from -10 to 10"),
        ({"correction": "nan"}, "from -10 to 10"),
        ({"uncertainty": -1}, "from 0 to 10"),
        ({"due": "31/12/2026"}, "not a date"),
        ({"due": "2025-01-01"}, "must be later"),
        ({"serial": "\x1b[2J"}, "control character"),
    ],
)
def test_a_calibration_is_checked(lab, given, message):
    with pytest.raises(InputError, match=message):
        lab.calibrate(**given)


def test_a_guard_band_that_leaves_no_room_is_refused(lab):
    lab.run(1)
    lab.calibrate(channel=TEMP, uncertainty=0.6)
    with pytest.raises(InputError, match="chamber_temp leave no room"):
        lab.start("--guard-band")


def test_terms_follow_the_trail_and_the_past_keeps_its_limits(lab):
    lab.run(2)
    config = load_config(lab.config)
    with lab.store() as store:
        assert terms_in_force(store, config.chambers)[NAME].run is None
        lab.calibrate(correction=-0.5, uncertainty=1)
        lab.start("--standard", "iso12460-1", "--guard-band", "--allow-events", "--planned", "3d")
        lab.event("loading", 10)
        terms = terms_in_force(store, config.chambers)[NAME]
        assert (terms.limits[RH].raw, terms.due[RH]) == ((48.5, 52.5), START + 365 * 86400)
        assert (terms.run.policy.planned_s, terms.run.policy.allow_events, terms.events[0].kind) == (
            259_200,
            True,
            "loading",
        )
    lab.run(2)
    lab.stop()
    lab.run(2)
    lab.configure(chamber_rh="limits = [44, 46]")
    lab.run(2)
    with lab.store() as store:
        stretches = limits_over_time(store, load_config(lab.config), NAME, START, lab.now)
    assert [
        (each.after - START, each.until - START, each.limits[RH].band, each.run) for each in stretches
    ] == [
        (0, 120, (42, 48), None),
        (120, 240, (48, 52), 1),
        (240, 360, (42, 48), None),
        (360, 480, (44, 46), None),
    ]


def test_a_correction_is_shown_as_it_was_entered(lab):
    lab.run(1)
    printed = lab.calibrate(-0.015, 0.004, channel=TEMP)
    lab.start()
    lab.run(12)
    assert "corrected by -0.015 °C" in said(lab.stop())
    assert all("-0.015 °C" in text and "0.004 °C" in text for text in (printed, lab.page()))


def certify(lab, *options, serial="S1"):
    dates = "--date", "2025-06-01", "--due", "2026-12-31", "--uncertainty", 0.5
    return lab.do(
        "probe calibrate", "--channel", RH, "--serial", serial, "--certificate", "K", *dates, *options
    )


@with_daemon
@pytest.mark.parametrize(("reading", "verdict"), [(46.2, "pass"), (46.6, "fail")])
def test_alarms_and_verdict_interpolate_between_a_certificates_points_alike(lab, reading, verdict):
    lab.run(1)
    assert "+2 %RH at 50 %RH" in certify(lab, "--point", "50=2", "--point", "40=0")
    lab.start()
    lab.run(12, chamber_rh=reading)
    report = lab.stop()
    assert report["channels"][RH]["statistics"]["mean"] == pytest.approx(40 + (reading - 40) / 0.8, abs=0.01)
    assert (report["verdict"], len(lab.raised("out_of_tolerance"))) == (verdict, verdict == "fail")
    assert "0 %RH at 40 %RH, +2 %RH at 50 %RH" in said(report)


@pytest.mark.parametrize(
    "options",
    [[], ["--point", "50=2", "--correction", 1], ["--point", "50=2", "--point", "50=1"], ["--point", "5"]],
)
def test_a_certificate_has_one_correction_or_sound_points(lab, options):
    with pytest.raises(InputError, match="--point"):
        certify(lab, *options)


@with_daemon
def test_a_spare_probes_certificate_and_an_older_one_change_no_reading(lab):
    lab.run(1)
    lab.calibrate(0.5, date="2025-12-01")
    lab.calibrate(4, date="2025-01-01", serial=" s1")
    lab.start()
    lab.run(6)
    certify(lab, "--correction", 4, "--spare", serial="S2")
    lab.run(6)
    report = lab.stop()
    assert report["channels"][RH]["statistics"]["mean"] == pytest.approx(45.5, abs=0.01)
    assert (report["verdict"], lab.raised("out_of_tolerance")) == ("pass", [])
    assert [each["correction"] for each in report["calibrations"]] == [0.5]


def test_a_certificate_that_is_entered_late_speaks_from_its_own_date(lab):
    lab.start()
    lab.run(12)
    assert lab.stop()["verdict"] == "pass"
    assert "changed from Pass to Fail" in lab.calibrate(5)


@with_daemon
def test_a_certificate_is_announced_30_days_before_it_is_due_and_again_when_it_is_overdue(lab):
    lab.run(1)
    lab.calibrate(due="2026-02-01")
    for days, count in (0, 0), (3, 1), (10, 1), (20, 2):
        lab.run(2, after=1440 * days)
        assert len(lab.raised("calibration_due")) == count
    assert "is due in 29 days" in lab.raised("calibration_due")[0].message


@pytest.mark.parametrize(
    ("channel", "correction", "reading", "verdict"),
    [(REFERENCE, 4.5, 45, "inconclusive"), (RH, -1.8, 46.8, "pass")],
)
def test_a_probe_and_its_reference_are_compared_with_their_corrections(
    lab, channel, correction, reading, verdict
):
    lab.configure(chamber_rh_reference="")
    lab.run(1)
    lab.calibrate(correction, channel=channel)
    lab.start()
    lab.run(20, chamber_rh=reading)
    report = lab.stop()
    assert (report["verdict"], len(report["doubts"])) == (verdict, verdict != "pass")


@with_daemon
@pytest.mark.parametrize("setting", ["delay_minutes = 60", "enabled = false"])
def test_no_setting_of_an_alarm_enters_the_verdict(lab, setting):
    lab.configure(chamber_rh_reference="", extra=f"[chamber.alarms]\nfault.{setting}")
    lab.start()
    lab.run(20, **{REFERENCE: 52})
    assert reasons(lab.stop()) == ("inconclusive", ["in-doubt"])


@with_daemon
@pytest.mark.parametrize(
    ("reading", "reference", "verdict"),
    [(45, 46.5, "pass"), (45, 47.5, "pass"), (45, 49, "fail"), (47, 48.5, "fail")],
)
def test_a_test_is_judged_with_the_error_that_a_check_finds(lab, reading, reference, verdict):
    lab.start()
    lab.run(12, chamber_rh=reading)
    assert ("it agrees" in lab.check(reference)) == (reference == 46.5)
    lab.run(2, chamber_rh=reading)
    assert [each.reason for each in lab.raised("test_at_risk")] == ["probe-error"] * (reference != 46.5)
    assert lab.stop()["verdict"] == verdict


def test_no_check_turns_an_excursion_into_a_pass(lab):
    lab.start()
    lab.run(12, chamber_rh=49)
    lab.check(45)
    assert lab.stop()["verdict"] == "fail"


def test_a_mistyped_check_can_be_replaced_and_the_report_shows_that(lab):
    lab.start()
    lab.run(12)
    lab.check(54)
    lab.run(2)
    lab.check(45, "--replace")
    report = lab.stop()
    assert (report["verdict"], [(each["old"], each["new"]) for each in report["amendments"]]) == (
        "pass",
        [(54, 45)],
    )
    assert len(json.loads(lab.do("probe list", "--checks", "--json"))) == 1


@pytest.mark.parametrize(
    ("arguments", "channel", "message"),
    [
        ([4.5], RH, "very far from 4.5"),
        (["nan"], RH, "from 0.01 to 105"),
        ([45], "air_flow", "no channel air_flow"),
        ([0], "door", "not a sensor"),
        ([23], TEMP, "no present reading"),
        ([45, "--replace"], RH, "no check from the last hour"),
    ],
)
def test_a_check_that_cannot_be_right_is_refused(lab, arguments, channel, message):
    lab.configure(door="")
    lab.run(1, chamber_temp=None)
    with pytest.raises(InputError, match=message):
        lab.check(*arguments, channel=channel)
    assert "too high" in lab.check(4.5, "--confirm")


@with_daemon
def test_people_are_told_when_an_import_changes_a_stopped_tests_verdict(lab):
    lab.start()
    lab.run(6)
    lab.run(6, after=2)
    lab.run(200)
    assert lab.stop()["verdict"] == "pass"
    lab.run(1, after=300)
    rows = (f"2026-01-01T00:0{minute}:00Z,60,23" for minute in (8, 9))
    (lab.folder / "late.csv").write_text("\n".join(["time,chamber_rh,chamber_temp", *rows]))
    lab.do("import", "late.csv")
    lab.run(1), lab.run(1)
    assert [each.reason for each in lab.raised("test_at_risk")] == ["now-fail"]


def judged_log(lab, log, *options):
    judging.CHAMBER.main(
        ["bundle", str(log), "--standard", "en717-1", "--out", "log.zip", *options], standalone_mode=False
    )
    with ZipFile("log.zip") as bundle:
        return json.loads(bundle.read("report.json"))


def test_a_tests_own_export_fails_on_the_same_spike(lab):
    lab.configure(air_change="limits = [0.95, 1.05]")
    lab.start()
    lab.run(12, air_change=lambda second: 1.5 if second == 200 else 1)
    assert lab.stop()["verdict"] == "fail"
    lab.do("export", "--every", "minute", "--statistics", "--out", "export.csv")
    report = judged_log(lab, "export.csv", "--limit", "air_change=0.95:1.05")
    assert (report["verdict"], [each["extreme"] > 1.4 for each in report["excursions"]]) == ("fail", [True])


def test_a_constant_maximum_beyond_the_limit_is_no_plain_pass(lab):
    log = judging.write(lab.folder, "time,temp,RH,RH max", *(f"{row},55.3" for row in judging.rows()))
    report = judged_log(lab, log)
    assert report["verdict"] != "pass" and "55.3" in said(report)


@pytest.mark.parametrize(("reference", "outcome"), [(45, "witnessed"), (np.nan, "may-hide")])
def test_a_reference_probe_that_agrees_lifts_the_doubt_that_the_supply_raises(reference, outcome):
    times, noise = START + 60 * np.arange(720), np.random.default_rng(0).normal(0, 0.05, (720, 5))
    dew_point = np.repeat([10.4, 8.4], 360)
    values = np.column_stack([np.tile([45, 23, reference], (720, 1)), dew_point, dew_point]) + noise
    log, bands = Series(times, (RH, TEMP, REFERENCE, "dew_point", "dew_tank"), values), {RH: (42, 48)}
    assessment = assess(with_second_opinions(recording_of_log(log, bands), bands), bands, Policy())
    assert [(each.reason, each.outcome) for each in assessment.doubts] == [("drift", outcome)]


def test_a_supply_that_stops_and_starts_is_no_witness():
    times, noise = START + 60 * np.arange(1440), np.random.default_rng(0).normal(0, 0.05, (1440, 4))
    dew_point = np.repeat([16, 10.5, 16], 480)
    values = np.column_stack([np.full(1440, 45), np.full(1440, 23), dew_point, dew_point]) + noise
    log, bands = Series(times, (RH, TEMP, "dew_point", "dew_tank"), values), {RH: (42, 48)}
    for start, supply, doubts in (START, "", 0), (START + 8 * 3600, "dew_point", 1):
        opinion = with_second_opinions(recording_of_log(log, bands, start), bands).opinions[RH]
        assert (opinion.supply, len(opinion.doubts)) == (supply, doubts)


@pytest.mark.parametrize(
    ("date", "correction", "verdict"),
    [("2025-07-01", 0.1, "fail"), ("2025-07-01", -5, "pass"), ("2026-01-01", 0.1, "pass")],
)
def test_a_certificate_from_before_a_check_ends_its_error_only_by_correcting_it(
    lab, date, correction, verdict
):
    lab.run(2)
    lab.calibrate()
    lab.run(2)
    lab.check(40)
    lab.run(2)
    lab.calibrate(correction, date=date)
    lab.start()
    lab.run(12, chamber_rh=45 - correction)
    assert lab.stop()["verdict"] == verdict
    with lab.store() as store:
        terms = terms_in_force(store, load_config(lab.config).chambers)[NAME]
    assert (RH in terms.unchecked) == (verdict == "fail")


def test_an_old_first_certificate_does_not_end_the_error_that_a_check_found(lab):
    lab.run(2)
    lab.check(40)
    lab.run(2)
    lab.calibrate(0.1, date="2025-07-01")
    lab.start()
    lab.run(12)
    assert lab.stop()["verdict"] == "fail"
