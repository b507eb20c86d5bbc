"""Reports as a lab issues them, and what else an operator sees."""

import hashlib
import json
import re
from zipfile import ZipFile

import pytest

from chamber.actions.context import ActionContext
from chamber.actions.reports import issue_report
from chamber.actions.runs import StartRequest, start_test
from chamber.config.load import load_config
from chamber.storage.integrity import verify
from chamber.storage.runs import running
from chamber.storage.trail import entries
from chamber.views.overview import summarise
from chamber.views.report_store import report_on_test
from forecasting.errors import InputError
from tests.chamber.actions.scripted import NAME, RH, START, with_daemon
from tests.chamber.logs import judging

LAB = '[lab]\nname = "Holz Lab"\naddress = "1 Mill Road"'


def spoilt(lab, *options):
    lab.start("--customer", "Acme", *options)
    lab.run(5)
    lab.run(2, chamber_rh=52)
    lab.do("alarms", "--acknowledge", "all", "--by", "Wang", "--comment", "Valve stuck")
    lab.do("test note", "Valve freed")
    lab.run(1, chamber_rh=52)
    lab.run(1)
    lab.run(1, chamber_rh=49)
    lab.run(4)
    return lab.stop()


@with_daemon
def test_an_incident_is_one_row_with_its_alarms_acknowledgement_and_notes(lab):
    (incident,) = spoilt(lab)["incidents"]
    assert (incident["verdict"], incident["excursions"], incident["notes"]) == ("fail", 2, ["Valve freed"])
    assert "out_of_tolerance" in [alarm["kind"] for alarm in incident["alarms"]]
    assert {(each["by"], each["comment"]) for each in incident["acknowledgements"]} == {
        ("Wang", "Valve stuck")
    }
    assert "Comment: Valve stuck" in lab.do("alarms", "--history")


def test_an_issued_report_is_headed_numbered_sealed_and_entered(lab):
    lab.configure(top=LAB)
    spoilt(lab)
    report = lab.report()
    page = lab.page("--author", "Zhao", "--authoriser", "Qian")
    for text in "Holz Lab", "1 Mill Road", "Acme", ">1-1<", "Zhao", "Qian", report["version"], report["seal"]:
        assert text in page
    assert lab.report()["heading"]["number"] == "1-2"
    with lab.store() as store:
        (entry,) = entries(store, NAME, ["report"])
        assert verify(store, report["seal"]).ok
    assert (entry.data["verdict"], entry.data["sha256"]) == (
        "fail",
        hashlib.sha256(page.encode()).hexdigest(),
    )


def test_a_report_needs_no_write(lab):
    spoilt(lab)
    config = load_config(lab.config)
    with lab.store() as store:
        store.db.execute("PRAGMA query_only = ON")
        report, html = issue_report(store, "Li", report_on_test(store, config, 1), "en")
    assert (report.heading.number, report.heading.is_preview, "Fail" in html) == ("", True, True)


@with_daemon
def test_a_bundle_holds_the_report_its_data_and_trail_but_no_other_customers_sample(lab):
    lab.start(sample="A rival's board")
    lab.stop()
    spoilt(lab)
    lab.do("bundle")
    with ZipFile("test-2-bundle.zip") as bundle:
        files = {name: bundle.read(name) for name in bundle.namelist()}
    sums = dict(line.split()[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert sums == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert [files[name].count(b"\n") for name in ("minutes.csv", "seconds.csv")] == [15, 841]
    actions = {entry["action"] for entry in json.loads(files["trail.json"])}
    assert actions >= {"configuration", "run-start", "note", "acknowledge", "run-stop", "report"}
    assert json.loads(files["report.json"])["heading"]["number"] == "2-1"
    assert not any(b"rival" in content for content in files.values())


def test_a_logs_bundle_holds_the_log_as_it_is(lab):
    log = judging.write(lab.folder, "time,temp,rh", *judging.rows())
    judging.CHAMBER.main(["bundle", str(log), "--standard", "en717-1"], standalone_mode=False)
    with ZipFile("log-bundle.zip") as bundle:
        assert bundle.read("logs/1-log.csv") == log.read_bytes()


def english_in(text):
    text = re.sub(r"(?s)<style>.*</style>|<code.*</code>|<[^>]*>|`[^`]*`|--[a-z-]+|&\w+;", " ", text)
    names = {
        "Chamber",
        "Companion",
        "hall",
        "Acme",
        "Wang",
        "Valve",
        "stuck",
        "freed",
        "root",
        "chamber",
        "verify",
        "temp",
    }
    return set(re.findall(r"\b[A-Za-z][a-z]{3,}\b", text)) - names


@with_daemon
def test_the_language_key_makes_everything_chinese(lab):
    lab.configure(top='language = "zh"')
    lab.run(1)
    printed = lab.calibrate(0.1, due="2025-12-31") + lab.event("sampling", 2) + lab.start("--planned", "1d")
    lab.run(2, chamber_rh=52)
    printed += lab.do("status") + lab.do("alarms") + lab.do("test stop", "--at", lab.ago(1), "--by", "Li")
    spoilt(lab, "--allow-events", "--guard-band")
    printed += lab.printed + lab.do("test list") + lab.do("alarms", "--history")
    assert english_in(printed + lab.page("--by", "Li") + lab.page("--run", 1, "--by", "Li")) <= {"fault"}
    with pytest.raises(InputError, match="没有正在进行的试验"):
        lab.stop()


def test_a_logs_remarks_are_chinese_too(lab):
    changes = {3: "", 5: "{time:%F %T},73.4,ERR", 7: "{time:%F %T},73.4,HI", 9: "{time:%F %T},73.4,45*"}
    log = judging.write(
        lab.folder, "时间,温度(°F),湿度", *judging.rows("{time:%F %T},73.4,{rh}", changes=changes)
    )
    options = "--standard en717-1 --lang zh --timezone UTC --by Li".split()  # noqa: SIM905
    judging.CHAMBER.main(["report", str(log), *options], standalone_mode=False)
    page = (lab.folder / "log-report.html").read_text(encoding="utf-8")
    assert (english_in(page), "已由 °F 换算为 °C" in page) == (set(), True)


@with_daemon
def test_the_verdict_so_far(lab):
    config = load_config(lab.config)

    def so_far():
        with lab.store() as store:
            run = running(store, NAME)
            return run and summarise(store, config, run)

    lab.run(1)
    assert so_far() is None
    lab.start("--allow-events", "--planned", "5h")
    assert so_far().verdict == "pass"
    lab.run(4)
    lab.event("door", 1)
    lab.run(1, chamber_rh=52)
    progress = so_far()
    assert (progress.verdict, progress.elapsed_s, progress.in_tolerance) == ("pass", 300, 0.8)
    assert (progress.allowance.excursions_s, progress.allowance.cap_s) == (60, 360)
    assert re.search(
        r"Test 1 +MDF · 5 min of 5 h\nSo far +Nothing has spoilt it.*\nAllowance used +1 min of 6 min",
        lab.do("status"),
    )
    lab.run(1, after=2)
    assert (so_far().verdict, "Humidity has data missing" in " ".join(so_far().findings)) == (
        "inconclusive",
        True,
    )


@with_daemon
@pytest.mark.parametrize(
    ("by", "order", "message"),
    [
        (" ", StartRequest("MDF"), "Your name is empty"),
        ("Li", StartRequest("x" * 201), "more than 200"),
        ("Li", StartRequest("MDF\nPASS"), "control character"),
        ("Li", StartRequest("MDF", standard="none"), "no standard"),
        ("Li", StartRequest("MDF", planned_s=0), "planned length"),
        ("Li", StartRequest("MDF", area_m2=float("nan")), "The area"),
        ("Li", StartRequest("MDF", limits={"air_sped": (0, 1)}), "no channel air_sped"),
        ("Li", StartRequest("MDF", limits={RH: (60, 70)}), "no room"),
    ],
)
def test_an_action_checks_its_own_input_and_enters_nothing_if_that_is_bad(lab, by, order, message):
    lab.run(1 / 60)
    config = load_config(lab.config)
    with lab.store() as store:
        before = entries(store)
        with pytest.raises(InputError, match=message):
            start_test(ActionContext(store, config, config.chamber(NAME), by), order, START)
        assert entries(store) == before


def test_a_channel_never_measured_takes_no_note_from_the_incident_that_it_is_about(lab):
    lab.configure(chamber_temp=None)
    lab.start()
    lab.run(2)
    lab.do("test note", "Opening the door")
    lab.run(2)
    lab.run(2, chamber_rh=50)
    notes = [(each["verdict"], each["notes"]) for each in lab.stop()["incidents"]]
    assert notes == [("inconclusive", []), ("fail", ["Opening the door"])]
