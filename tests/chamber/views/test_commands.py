"""`chamber report`, `test` and `status`."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pytest

from chamber import lockstep
from chamber.config.load import load_config
from chamber.records import Command, Second, WriteResult
from chamber.storage.folder import daemon_lock
from chamber.storage.packing import trim_seconds
from chamber.storage.store import Store
from chamber.times import iso
from forecasting.errors import InputError
from tests.chamber.logs.judging import CHAMBER
from tests.chamber.views import lab
from tests.chamber.views.lab import NOW, START
from tests.hil.rig import chamber as process


def chamber(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
        status = CHAMBER.main([str(argument) for argument in arguments], standalone_mode=False)
    assert not status, errors.getvalue()
    return SimpleNamespace(stdout=out.getvalue(), stderr=errors.getvalue())


def report(*arguments):
    return json.loads(chamber("report", *arguments, "--json").stdout)


def write_log(changes=None, header="time,chamber_rh,chamber_temp", cells="45.0,23.0", name="log.csv"):
    """An hour of minutes. `changes` replaces the cells of some, and None drops the row."""
    rows = dict.fromkeys(range(60), cells) | (changes or {})
    lines = [f"{iso(START + 60 * row)},{text}" for row, text in rows.items() if text is not None]
    Path(name).write_text("\n".join([header, *lines]) + "\n")
    return name


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def config(tmp_path):
    return lab.write_config(tmp_path)


def run_test(config, *options, start=START, stop=NOW):
    chamber("test", "start", config, "--sample", "MDF", "--operator", "Li", "--at", iso(start), *options)
    if stop:
        chamber("test", "stop", config, "--at", iso(stop))


def test_json_alone_goes_to_stdout_and_a_fail_is_no_error():
    done = process(
        "report", write_log({30: "48.5,23.0"}), "--standard", "en717-1", "--json", "--timezone=UTC"
    )
    answer = json.loads(done.stdout)
    assert answer["verdict"] == "fail"
    assert [(e["start"], e["extreme"]) for e in answer["excursions"]] == [("2026-01-01T00:30:00+00:00", 48.5)]
    assert not list(Path().glob("*.html"))


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "pass"),
        ({5: "48.0,22.5", 6: "42.0,23.5"}, "pass"),
        ({-0.8: ",", 59.8: ","}, "pass"),  # a logger's events
        ({59: "45.0,23.6"}, "fail"),
        ({7.001: "55.0,23.0"}, "fail"),  # in the same second as a good row
        ({30: None}, "inconclusive"),
        ({30: ",23.0"}, "inconclusive"),
        ({0: ",", 1: ","}, "inconclusive"),
        ({58: ",", 59: ","}, "inconclusive"),
        ({30: "-327.68,23.0"}, "inconclusive"),
        (dict.fromkeys(range(60), ",23.0"), "inconclusive"),
        (dict.fromkeys(range(60), "45.0,"), "inconclusive"),
        (dict.fromkeys(range(3, 60)), "inconclusive"),
        ({30: None, 40: "41.0,23.0"}, "fail"),
    ],
)
def test_verdicts_on_logs(changes, verdict):
    assert report(write_log(changes), "--standard", "en717-1")["verdict"] == verdict


@pytest.mark.parametrize(
    ("header", "usual", "odd", "extremes"),
    [
        ("chamber_rh,chamber_temp,chamber_rh_min,chamber_rh_max", "45,23,44,46", "45,23,41,52", [41, 52]),
        ("RH_Avg,Temp,RH_Max", "45,23,46", "45,23,52", [52]),
        ("Humidity (%RH),Temp,Max humidity", "45,23,46", "45,23,52", [52]),
        ("湿度平均值,温度,湿度最小值", "45,23,44", "45,23,41", [41]),
        ("RH,Temp (°F),Temp max", "45,73.4,73.5", "45,73.4,77", [25]),
        ("RH,Temp,RH max", "45,23,46", "45,23,32767", []),
        ("RH,Temp,RH min,RH max", "45,23,30,60", "45,23,30,60", []),  # alarm limits
        ("RH,Temp,Room RH max", "45,23,60", "45,23,61", []),
        ("RH,Temp (°C),Temp (°C/min)", "45,23,0", "45,23,0.1", []),
    ],
)
def test_a_log_of_means_is_judged_on_its_extremes(header, usual, odd, extremes):
    answer = report(write_log({30: odd}, f"time,{header}", usual), "--standard", "en717-1")
    assert [excursion["extreme"] for excursion in answer["excursions"]] == extremes
    # Extremes that never change may be alarm limits, so beyond the limits they only rule out a pass.
    otherwise = "inconclusive" if usual == odd == "45,23,30,60" else "pass"
    assert answer["verdict"] == ("fail" if extremes else otherwise)


def test_a_log_without_temperature_passes_only_limits_without_temperature():
    log = write_log(header="time,RH", cells="45.0")
    answer = report(log, "--standard", "en717-1")
    assert answer["verdict"] == "inconclusive"
    assert {"chamber_temp", "air change rate"} <= set(answer["not_assessed"])
    assert report(log, "--rh", 45, "--rh-tolerance", 3)["verdict"] == "pass"


def test_a_page_that_cannot_be_written_names_the_remedy():
    Path("log-report.html").mkdir()
    with pytest.raises(InputError, match=r"log-report\.html cannot be written.*--out"):
        chamber("report", write_log(), "--standard", "en717-1")


def test_whatever_eased_a_pass_is_printed():
    log = write_log({10: "52.0,23.0", 20: "48.5,23.0", 30: None})
    eased = ["--rh-tolerance", 4, "--allow-excursion", 2, "--allow-gap", 5, "--to", iso(START + 3000)]
    eased += ["--allowance-cap", 2.5]
    assert chamber("report", log, "--standard", "en717-1", *eased).stdout.startswith("PASS")
    page = Path("log-report.html").read_text()
    for text in [
        "EN 717-1 (2004) (limits changed)",
        "41 to 49 %RH",
        "excursion of up to 2 min",
        "gap of up to 5 min",
    ]:
        assert text in page
    assert "Only the span that was asked for" in page
    assert "52.00 %RH" in page


def test_a_log_can_be_judged_by_the_labs_own_profile(tmp_path):
    config = lab.write_config(tmp_path, top="standards.dry = { rh = 30, rh_tolerance = 2 }")
    assert report(write_log(), "--standard", "dry", "--config", config)["excursions"][0]["limit"] == 32


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ([], "--standard"),
        (["--standard", "nonesuch"], "en717-1"),
        (["--standard", "en717-1", "--rh-tolerance", 0], "--rh-tolerance"),
        (["--rh", 45, "--rh-tolerance", 3, "--temp", 23], "--temp-tolerance"),
        (["--standard", "en717-1", "--from", "2030-01-01"], "no rows"),
        (["--standard", "en717-1", "--from", "2026-01-02", "--to", "2026-01-01"], "--from"),
        (["--standard", "en717-1", "--out", "log.csv"], ".html"),
        (["--standard", "en717-1", "--run", 1], "configuration"),
    ],
)
def test_bad_options_name_the_remedy(options, remedy):
    with pytest.raises(InputError, match=remedy):
        report(write_log(), *options)


def test_a_run_is_reported_with_its_notes_alarms_and_writes(config):
    sent, lost = (Command(START + late, "dew_tank_setpoint", 9.5, 10.5, "control") for late in (600, 900))
    spike = lab.minute(START + 3600, highest_rh=51.0)
    lab.record(
        config, [spike, *lab.steady_minutes(), sent, WriteResult(sent.time, sent, 9.5), lost, lab.WARNING]
    )
    run_test(config, stop=None)
    chamber("test", "note", config, "Door opened", "--at", "2026-01-01T00:59:30")
    chamber("test", "stop", config, "--at", iso(NOW))

    answer = report(config)
    assert (answer["verdict"], answer["standard"], answer["run"]["operator"]) == (
        "fail",
        "EN 717-1 (2004)",
        "Li",
    )
    assert answer["excursions"][0]["start"] == "2026-01-01T00:59:00+00:00"
    assert answer["notes"] == [{"time": "2026-01-01T00:59:30+00:00", "text": "Door opened"}]
    assert [write["read_back"] for write in answer["writes"]] == [9.5, None]
    assert [alarm["kind"] for alarm in answer["alarms"]] == ["forecast_excursion"]
    chamber("report", config, "--lang", "zh")
    assert "未确认" in Path("test-1-report.html").read_text()
    assert "Notes: 1." in chamber("test", "list", config).stdout


class PlantWithASpike:
    seconds = 0

    def advance(self, seconds):
        self.seconds += seconds

    def read(self):
        return {"chamber_rh": 48.2 if self.seconds == 500 else 45.0, "chamber_temp": 23.0}


def test_a_spike_of_one_second_fails_a_span_before_and_after_its_seconds_are_trimmed(config, tmp_path):
    lockstep.run(config, {"hall-a": PlantWithASpike()}, minutes=20)
    with Store.open(tmp_path / "data") as store:
        before = report(config)
        trimming = load_config(config).model_copy(update={"keep_seconds_days": 35})
        assert trim_seconds(store, trimming, store.last_second() + 100 * 86400) > 1000
    assert [excursion["extreme"] for excursion in before["excursions"]] == [48.2]
    assert report(config) | {"made": None, "seal": None} == before | {"made": None, "seal": None}


def test_a_door_opened_just_before_or_after_a_run_does_not_fail_it(config):
    doors = [lab.minute(time, highest_rh=60.0) for time in (START + 60, NOW)]
    lab.record(config, doors + lab.steady_minutes())
    run_test(config, start=START + 30, stop=NOW - 30)
    assert report(config)["verdict"] == "pass"


def test_a_run_cannot_pass_while_it_is_open_or_if_the_daemon_missed_part_of_it(config):
    lab.record(config, lab.steady_minutes())
    run_test(config, stop=NOW + 60)
    run_test(config, start=NOW + 600, stop=NOW + 6000)
    run_test(config, start=NOW + 9000, stop=NOW + 9000)
    run_test(config, start=NOW + 9000, stop=None)
    assert [report(config, "--run", run)["verdict"] for run in (1, 2, 3)] == ["inconclusive"] * 3
    assert chamber("report", config, "--run", 3).stdout.startswith("INCONCLUSIVE")
    lab.record(config, lab.steady_minutes(NOW + 9060, NOW + 12_000))
    answer = report(config, "--run", 4, "--to", iso(NOW + 12_000))
    assert (answer["verdict"], answer["gaps"]) == ("inconclusive", [])


def test_a_run_keeps_the_limits_that_it_began_with(tmp_path):
    config = lab.write_config(tmp_path, top="standards.own = { rh = 45, rh_tolerance = 1 }")
    lab.record(config, lab.steady_minutes())
    run_test(config, "--standard", "own")
    lab.write_config(tmp_path, top="standards.own = { rh = 60, rh_tolerance = 1 }")
    assert report(config)["channels"]["chamber_rh"]["limits"] == [44, 46]
    assert json.loads(chamber("test", "list", config, "--json").stdout)[0]["target"]["rh"] == 45


def test_without_a_run_the_whole_record_is_judged(config):
    lab.record(config, lab.steady_minutes())
    answer = report(config)
    assert (answer["verdict"], answer["run"], answer["end"]) == ("pass", None, "2026-01-01T03:00:00+00:00")


def test_slips_with_test_runs_are_explained(config):
    assert "nothing is being recorded" in chamber("test", "start", config, "--sample", "MDF").stderr
    for arguments, message in [
        (["start", config, "--sample", "again"], "already"),
        (["stop", config, "--at", "2020-01-01"], "before the test began"),
        (["stop", config, "--at", "2199-01-01"], "future"),
        (["note", config, " "], "empty"),
        (["note", config, "caf\udce9"], "UTF-8"),
        (["note", config, "Door", "--run", 9], "no test run 9"),
    ]:
        with pytest.raises(InputError, match=message):
            chamber("test", *arguments)


def test_status_shows_what_was_last_recorded_and_that_the_daemon_is_not_running(tmp_path):
    config = lab.write_config(tmp_path, names=("other", lab.HOSTILE))
    second = Second(NOW, ("chamber_rh", "chamber_temp"), [47.1, 23.0])
    lab.record(config, [second], lab.HOSTILE, status=lab.status(basis="warming-up"))
    text = chamber("status", config, "--chamber", lab.HOSTILE).stdout
    for part in [
        "not running",
        f"{lab.HOSTILE}  Stale",
        "47.10 %RH  (42 to 48 %RH)",
        "48.25 %RH · 90% interval 47.90 to 48.60 · No-change forecast: warming up",
        "0.254 for no change",
        "Stable since 2026-01-01T00:00:00+00:00",
        lab.WARNING.message,
        "expected at 2026-01-01T03:18:00+00:00",
        "Set the dew-point tank",
        "nothing is written",
    ]:
        assert part in text
    assert "\nother " not in text


def test_status_knows_whether_the_daemon_runs_and_creates_nothing(config, tmp_path):
    assert json.loads(chamber("status", config, "--json").stdout)["running"] is False
    assert not (tmp_path / "data").exists()
    with daemon_lock(tmp_path / "data"):
        assert "The daemon is running" in chamber("status", config).stdout


def test_a_pass_on_fewer_readings_than_usual_is_marked():
    rows = [f"{iso(START + 10 * row)},{45 if row % 3 < 2 else ''},23" for row in range(200)]
    Path("thin.csv").write_text("\n".join(["time,rh,temp", *rows]))
    printed = chamber("report", "thin.csv", "--standard", "en717-1", "--min-coverage", 50).stdout
    assert printed.startswith("PASS (with allowances)")
