"""Ways to get a pass for a test that failed."""

import sqlite3

import pytest

from chamber.times import iso
from forecasting.errors import InputError
from tests.chamber.actions.scripted import REFERENCE, RH, START, TEMP, Exactly, reasons, said, with_daemon


@with_daemon
def test_a_sound_test_passes_with_nothing_beside_the_verdict(lab):
    lab.start()
    lab.run(12)
    report = lab.stop()
    assert (report["verdict"], report["amendments"], report["verified"]) == ("pass", [], True)
    assert (report["in_tolerance"], report["qualifiers"]) == (1, ["simulated"])
    assert "PASS (simulated)  hall-a: EN 717-1 (2004), over 12 min" in lab.printed
    lab.run(1)
    assert lab.alarms() == []


def test_a_frozen_sensor_counts_as_missing_from_the_freeze_on(lab):
    lab.start()
    lab.run(12)
    lab.run(20, chamber_rh=Exactly(45.0))
    lab.run(8)
    report = lab.stop()
    (gap,) = report["gaps"]
    assert reasons(report) == ("inconclusive", ["gaps", "low-coverage"])
    assert (gap["start"], gap["duration_s"], gap["cause"]) == ("2026-01-01T00:13:00+00:00", 1200, "frozen")
    assert (
        lab.report("--from", lab.ago(40), "--allow-gap", 999, "--min-coverage", 1)["verdict"]
        == "inconclusive"
    )


@with_daemon
@pytest.mark.parametrize("alarms", ["", "[chamber.alarms.fault]\nenabled = false"])
def test_so_does_one_that_froze_days_before_the_test(lab, alarms):
    lab.configure(extra=alarms)
    lab.run(10)
    lab.run(20, chamber_rh=Exactly(45.0))
    lab.run(2, after=3 * 1440, chamber_rh=Exactly(45.0))
    lab.start()
    lab.run(12, chamber_rh=Exactly(45.0))
    report = lab.stop()
    assert (report["verdict"], report["channels"][RH]["coverage"]) == ("inconclusive", 0)


def test_a_freeze_that_is_found_only_after_the_stop_counts_too(lab):
    lab.start()
    lab.run(12)
    lab.run(8, chamber_rh=Exactly(45.0))
    assert lab.stop()["verdict"] == "pass"
    lab.run(12, chamber_rh=Exactly(45.0))
    assert lab.report()["verdict"] == "inconclusive"


def test_a_sensor_that_never_flickered_passes_with_a_remark(lab):
    lab.run(1, chamber_rh=Exactly(45.0))
    lab.start()
    lab.run(20, chamber_rh=Exactly(45.0))
    report = lab.stop()
    assert report["verdict"] == "pass"
    assert "Humidity read exactly alike" in report["remarks"][0]


def typed(lab, first, last, rh=45.0):
    rows = (f"{iso(time)},{rh + time % 7 / 20},{23 + time % 7 / 50}" for time in range(first, last + 1, 60))
    (lab.folder / "typed.csv").write_text("\n".join(["time,chamber_rh,chamber_temp", *rows]))
    lab.do("import", "typed.csv")


def test_an_import_fills_no_gap_unless_the_report_accepts_it_and_says_so(lab):
    lab.start()
    lab.run(10)
    lab.run(10, after=90)
    typed(lab, START + 720, START + 6060)
    report = lab.stop()
    assert (report["verdict"], {gap["cause"] for gap in report["gaps"]}) == ("inconclusive", {"imported"})
    assert [(each["kind"], each["subject"]) for each in report["amendments"]] == [("import", "typed.csv")]
    assert lab.report("--from", lab.ago(105))["verdict"] == "inconclusive"
    assert (
        lab.report("--from", lab.ago(105), "--allow-gap", 90, "--min-coverage", 1)["verdict"]
        == "inconclusive"
    )
    accepted = lab.report("--accept-imports")
    assert (accepted["verdict"], accepted["as_started"]) == ("pass", "inconclusive")
    assert "are accepted for 1 h 30 min" in said(accepted)


def test_a_test_cannot_be_made_up_from_imports(lab):
    lab.run(1, after=60)
    typed(lab, START + 60, START + 1800)
    lab.start("--at", iso(START))
    assert lab.stop("--at", iso(START + 1800))["verdict"] == "inconclusive"
    assert lab.report("--from", iso(START), "--to", iso(START + 1800))["verdict"] == "inconclusive"


def test_an_import_that_is_not_accepted_still_shows_its_excursions(lab):
    lab.start()
    lab.run(6)
    lab.run(6, after=2)
    typed(lab, START + 480, START + 540, rh=60)
    assert lab.stop()["verdict"] == "fail"


@pytest.mark.parametrize(
    ("keys", "key", "old", "new"),
    [
        ("offset = -0.2", "offset", 0, -0.2),
        ("scale = 1.001", "scale", 1, 1.001),
        ("address = 40", "address", 0, 40),
    ],
)
def test_a_changed_setting_is_an_amendment(lab, keys, key, old, new):
    lab.start()
    lab.run(6)
    lab.configure(chamber_rh=keys)
    lab.run(6)
    report = lab.stop()
    (amendment,) = report["amendments"]
    assert [amendment[name] for name in ("subject", "old", "new")] == [f"channels.{RH}.{key}", old, new]
    assert report["verdict"] == "pass"
    assert "amended" in lab.printed
    lab.configure(chamber_rh="offset = 3")
    lab.run(1)
    assert len(lab.report()["amendments"]) == 1


@pytest.mark.parametrize("keys", ["offset = -6", "scale = 0.88"])
def test_a_changed_conversion_cannot_hide_an_excursion(lab, keys):
    lab.start()
    lab.run(6)
    lab.configure(chamber_rh=keys)
    lab.run(6)  # which, as the daemon now converts it, is a true 51 %RH
    lab.stop()
    lab.check(45)
    assert reasons(lab.report()) == ("inconclusive", ["in-doubt"])


@with_daemon
def test_a_valid_range_cannot_turn_excursions_into_missing_readings(lab):
    lab.configure(chamber_rh="valid_range = [42, 48]")
    lab.start()
    assert "valid_range" in lab.warnings
    lab.run(12, chamber_rh=lambda second: 55 if second % 60 == 30 else 45)
    report = lab.stop()
    assert (report["verdict"], report["reasons"]) == ("inconclusive", ["valid-range"])


def test_a_back_dated_stop_shows_who_cut_off_what(lab):
    lab.start()
    lab.run(12)
    lab.run(5, chamber_rh=60)
    report = lab.stop("--at", lab.ago(5), "--by", "Wang")
    (amendment,) = report["amendments"]
    assert (amendment["by"], amendment["time"]) == ("Wang", "2026-01-01T00:18:00+00:00")
    assert [each["duration_s"] for each in amendment["excursions"]] == [300]
    assert "amended" in report["qualifiers"]
    assert "The time left out" in lab.printed


def test_so_does_a_back_dated_start_and_a_late_note(lab):
    lab.run(5, chamber_rh=60)
    lab.run(12)
    lab.start("--at", lab.ago(12))
    lab.do("test note", "On time")
    lab.do("test note", "Earlier", "--at", lab.ago(3))
    lab.stop()
    lab.run(1)
    lab.do("test note", "Afterwards", "--run", 1)
    start, *notes = lab.report()["amendments"]
    assert (start["kind"], start["by"], len(start["excursions"])) == ("run-start", "Li", 1)
    assert [each["subject"] for each in notes] == ["Earlier", "Afterwards"]


def test_runs_may_not_overlap_and_starting_afresh_shows(lab):
    lab.start()
    lab.run(3, chamber_rh=60)
    lab.run(3)
    lab.stop()
    with pytest.raises(InputError, match="may not overlap"):
        lab.start("--at", lab.ago(2))
    lab.start(sample=" mdf")
    lab.run(12)
    assert "shortly before, in test 1" in said(lab.stop())


def test_short_excursions_cannot_add_up_to_most_of_a_test(lab):
    lab.configure(top="lab.allow_excursion_minutes = 10")
    lab.start()
    lab.run(30, chamber_rh=lambda second: 70 if second % 600 < 540 and second % 600 else 45)
    lab.stop()
    for options in [], ["--from", lab.ago(30), "--allowance-cap", 25]:
        report = lab.report(*options)
        assert reasons(report) == ("fail", ["excursions", "excursions-over-cap"])
    assert "add up to 2% of the span, which is 36 s" in lab.page()
    with pytest.raises(InputError, match="--allowance-cap"):
        lab.report("--allow-excursion", 10, "--allowance-cap", 100)


def test_a_test_shorter_than_planned_is_inconclusive(lab):
    lab.start("--planned", "28d")
    lab.run(12)
    report = lab.stop()
    assert (report["verdict"], report["reasons"]) == ("inconclusive", ["too-short"])
    assert lab.report("--planned", "10min")["verdict"] == "inconclusive"
    assert "test duration" not in report["not_assessed"]


def test_coverage_counts_readings_by_the_period_that_applied_then(lab):
    once_a_minute = {
        name: lambda s, usual=usual: None if s % 60 else usual for name, usual in ((RH, 45), (TEMP, 23))
    }
    lab.start()
    lab.run(12, **once_a_minute)
    assert reasons(lab.stop()) == ("inconclusive", ["low-coverage"])
    lab.configure(device="period = 60")
    lab.start()
    lab.run(12, **once_a_minute)
    assert lab.stop()["verdict"] == "pass"
    assert "a reading only every 1 min" in lab.page()
    assert lab.report("--run", 1)["channels"][RH]["coverage"] == pytest.approx(1 / 60, abs=1e-6)
    assert "only 1.66% of the readings" in said(lab.report("--run", 1))


def test_a_slow_sensor_has_gaps_only_where_it_misses_a_reading(lab):
    lab.configure(device="period = 150")

    def every_150_s(usual, but=None):
        return lambda second: usual if second % 150 == 0 and second != but else None

    lab.start()
    lab.run(30, chamber_rh=every_150_s(45), chamber_temp=every_150_s(23, but=900))
    channels = lab.stop()["channels"]
    assert [(channels[name]["verdict"], channels[name]["gaps"]) for name in (RH, TEMP)] == [
        ("pass", 0),
        ("inconclusive", 1),
    ]


@with_daemon
def test_a_limit_that_no_channel_measures_neither_passes_nor_shows_green(lab):
    lab.configure(chamber_temp=None)
    lab.start()
    assert "no channel chamber_temp" in lab.warnings
    lab.run(12)
    assert "Not measured  (22.5 to 23.5 °C)" in lab.do("status")
    report = lab.stop()
    assert (report["verdict"], report["gaps"][0]["cause"]) == ("inconclusive", "not-measured")


@with_daemon
def test_a_run_keeps_its_channels_limits_and_its_cap(lab):
    lab.configure(air_change='unit = "1/h", limits = [0.95, 1.05]', top="lab.allow_excursion_minutes = 2")
    lab.start()
    lab.run(6)
    lab.configure(
        air_change='unit = "1/h", limits = [0, 9]',
        top="lab = { allowance_cap = 25, allow_excursion_minutes = 2 }",
    )
    lab.run(2, air_change=0.8)
    lab.run(6)
    report = lab.stop()
    assert reasons(report, "air_change") == ("fail", ["excursions", "excursions-over-cap"])
    assert "Air change went outside 0.95 to 1.05 1/h" in said(report)
    assert "air change rate" not in report["not_assessed"]
    assert [alarm.subject for alarm in lab.raised("out_of_tolerance")] == ["air_change"]


@pytest.mark.parametrize(
    "options",
    [
        ["--rh-tolerance", 9],
        ["--standard", "iso16000-9", "--rh-tolerance", 6],
        ["--run", 1, "--from", "2026-01-01T00:03"],
    ],
)
def test_a_report_on_easier_terms_says_that_the_test_failed(lab, options):
    lab.start()
    lab.run(1, chamber_rh=50)
    lab.run(14, chamber_rh=47)
    lab.stop()
    report = lab.report(*options)
    assert (report["verdict"], report["as_started"]) == ("pass", "fail")
    assert "not on the test's own terms" in lab.do("report", *options).splitlines()[0]
    for looser in ["--allow-events"], ["--allow-excursion", 1], ["--allow-gap", 11], ["--allowance-cap", 3]:
        with pytest.raises(InputError, match=f"{looser[0]} cannot widen"):
            lab.report(*looser)
    assert "not the report of test 1" in said(lab.report("--from", "2026-01-01T00:03"))


def test_a_loose_profile_cannot_go_by_a_standards_name(lab):
    lab.configure(top='standards.en717-1 = { title = "EN 717-1 (2004)", rh = 45, rh_tolerance = 30 }')
    lab.start()
    lab.configure(top="")
    lab.run(12, chamber_rh=60)
    assert lab.stop()["standard"] == "EN 717-1 (2004) (limits changed)"


@pytest.mark.parametrize(
    "edit",
    [
        """UPDATE trail SET data = replace(data, '"rh_tolerance": 3.0', '"rh_tolerance": 30.0')""",
        "UPDATE trail SET effective = effective + 120, time = time + 120 WHERE action = 'run-start'",
    ],
)
def test_an_edited_record_cannot_pass(lab, edit):
    lab.start()
    lab.run(2, chamber_rh=48.2)
    lab.run(12, chamber_rh=47.8)
    assert lab.stop()["verdict"] == "fail"
    with sqlite3.connect(lab.folder / "data" / "chamber.db") as db:
        db.execute(edit)
    db.close()
    report = lab.report()
    assert (report["verdict"], report["verified"], report["reasons"]) == (
        "inconclusive",
        False,
        ["unverified"],
    )
    assert "does not verify" in lab.page()


@with_daemon
def test_a_verdict_other_than_a_pass_is_announced(lab):
    lab.start("--planned", "1d")
    lab.run(12)
    lab.stop()
    lab.run(1)
    (alarm,) = lab.raised("test_at_risk")
    assert alarm.message.startswith("Test 1 has ended, and is inconclusive")


@with_daemon
def test_a_probe_that_disagrees_with_its_reference_cannot_pass_until_it_is_checked(lab):
    lab.configure(chamber_rh_reference="")
    lab.start()
    lab.run(5)
    lab.run(40, **{REFERENCE: lambda second: min(45 + second / 120, 51)})
    report = lab.stop()
    assert reasons(report) == ("inconclusive", ["in-doubt"])
    assert [alarm.reason for alarm in lab.raised("fault")] == ["reference"]
    lab.run(1, **{REFERENCE: 51})
    lab.check(45.2, "--comment", "The reference was wet", "--by", "Wang")
    report = lab.report()
    assert (report["verdict"], report["doubts"][0]["confirmed_by"]) == ("pass", "Wang")
    assert "The reference was wet" in said(report)
    assert "When the test was stopped, its verdict was: Inconclusive" in said(report)


@with_daemon
@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([("offset", -1), ("offset", -2)], "inconclusive"),
        ([("S1", -1), ("S1", -2)], "inconclusive"),
        ([("offset", -1), ("S1", -1)], "inconclusive"),
        ([("S1", -1)], "pass"),
        ([("S2", -2)], "pass"),  # another probe, with its own certificate
    ],
)
def test_small_changes_of_offset_and_correction_add_up_and_are_announced(lab, steps, verdict):
    lab.run(1)
    lab.calibrate()
    lab.start()
    lab.run(6)
    corrected = 0
    for what, value in steps:
        if what == "offset":
            lab.configure(chamber_rh=f"offset = {value}")
        else:
            lab.calibrate(correction=(corrected := value), serial=what)
        lab.run(2, chamber_rh=45 - corrected)
    lab.run(4, chamber_rh=46.5 - corrected)
    for _ in range(2):
        lab.run(1, chamber_rh=45 - corrected)
    told = [alarm.message[:18] for alarm in lab.raised("test_at_risk")]
    assert (lab.stop()["verdict"], told) == (verdict, ["Test 1 cannot pass"] * (verdict != "pass"))


@with_daemon
def test_a_long_period_hides_no_time_for_which_the_daemon_was_off(lab):
    lab.configure(device="period = 3600")
    lab.start()
    lab.run(6)
    lab.run(6, after=90)
    report = lab.stop()
    assert [each["duration_s"] for each in report["gaps"]] == [5400, 5400]
    assert report["verdict"] == "inconclusive" and "only every 1 h" in said(report)
