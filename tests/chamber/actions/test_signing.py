"""Issuing, revising, approving and packing a report, and checking its bundle."""

import hashlib
import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from zipfile import ZipFile

import pytest

from chamber.actions.reports import issue_report
from chamber.config.load import load_config
from chamber.conformity.excursions import Excursion
from chamber.conformity.incidents import find_incidents
from chamber.conformity.verdict import Assessment, ChannelResult
from chamber.records import Alarm
from chamber.views.report_bundle import verify_bundle
from chamber.views.report_issued import issued_reports
from chamber.views.report_store import report_on_test
from forecasting.errors import InputError
from tests.chamber.actions.scripted import with_daemon
from tests.chamber.logs import judging

PASSWORD = "correct horse"
RELEASED = Path(__file__).with_name("bundle-0.2.0.zip")


@pytest.fixture
def typing(monkeypatch):
    def type_(text=PASSWORD):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{text}\n".encode())))

    return type_


@pytest.fixture
def failed(lab):
    lab.start()
    lab.run(6)
    lab.run(1, chamber_rh=52)
    lab.run(6)
    lab.stop()
    return lab


@pytest.fixture
def approve(lab, typing):
    for name, options in ("Wang", ["--approver"]), ("Li", []):
        typing()
        lab.do("user add", name, *options)

    def approve_(number, *decisions, by="wang", password=PASSWORD):
        typing(password)
        return lab.do("approve", number, "--by", by, *(f"--decision={each}" for each in decisions))

    return approve_


def files_of(path):
    with ZipFile(path) as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def repacked(files, with_new_sums=False):
    if with_new_sums:
        own = {name: content for name, content in files.items() if name != "SHA256SUMS"}
        sums = (f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in own.items())
        files = files | {"SHA256SUMS": "".join(sums).encode()}
    with ZipFile("changed.zip", "w") as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    return Path("changed.zip")


def verify(*arguments):
    return judging.CHAMBER.main(["verify", *map(str, arguments)], standalone_mode=False) or 0


def test_an_issued_report_is_kept_as_it_was_and_a_second_is_a_revision(failed):
    assert "Preview, not issued" in failed.page("--preview")
    first = failed.page()
    failed.do("test note", "A late note", "--run", 1)
    second = failed.page()
    assert "Preview" not in first and "Supersedes" not in first and "A late note" in second
    assert '<dt>Supersedes report</dt><dd class="typed">1-1<' in second
    assert failed.page("--issued", "1-1") == first
    older, newer = failed.do("report", "--list").splitlines()
    assert "superseded by report 1-2" in older and newer.startswith("Report 1-2")


def test_a_number_is_never_given_twice(failed):
    config, together = load_config(failed.config), Barrier(3)

    def issue(_):
        with failed.store() as store:
            report = report_on_test(store, config, 1)
            together.wait()
            issued, _ = issue_report(store, "Li", report, "en")
            return issued.heading

    with ThreadPoolExecutor(3) as pool:
        headings = sorted((each.number, each.supersedes) for each in pool.map(issue, range(3)))
    assert headings == [("1-1", ""), ("1-2", "1-1"), ("1-3", "1-2")]
    failed.page("--number", "1-5")
    assert ">1-6<" in failed.page()
    with pytest.raises(InputError, match="issued already"):
        failed.page("--number", " 1-5")


def test_a_page_that_cannot_be_written_uses_up_no_number(failed):
    with pytest.raises(InputError, match="cannot be written"):
        failed.do("report", "--out", "missing/report.html")
    assert failed.do("report", "--list") == "None.\n"


def test_an_edited_copy_is_not_handed_out(failed):
    failed.page()
    with sqlite3.connect(failed.folder / "data" / "chamber.db") as db:
        db.execute("UPDATE state SET body = replace(body, 'Fail', 'Pass') WHERE name LIKE 'report-%'")
    db.close()
    with pytest.raises(InputError, match="damaged or lost"):
        failed.page("--issued", "1-1")
    assert verify(failed.config) == 1


def test_only_an_approver_who_signs_in_and_decides_on_each_deviation_approves(failed, approve):
    failed.page("--authoriser", "Wang")
    assert "has not been approved" in failed.do("report", "--list")
    for arguments, keywords, message in [
        (["1-1", "Repeat"], {"password": "a wrong one"}, "password is wrong"),
        (["1-1", "Repeat"], {"by": "Li"}, "not allowed to approve"),
        (["1-1"], {}, "has 1 deviation"),
        (["1-1", " "], {}, "has 1 deviation"),
        (["9-9", "Repeat"], {}, "no report 9-9"),
    ]:
        with pytest.raises(InputError, match=message):
            approve(*arguments, **keywords)
    assert "Its verdict is: Fail. Wang approved it" in approve("1-1", "Repeat <the> test")
    with pytest.raises(InputError, match="approved report 1-1 already"):
        approve("1-1", "Accept")
    failed.do("bundle")
    cover = files_of("test-1-bundle.zip")["README.html"].decode()
    assert "Repeat &lt;the&gt; test" in cover and "chamber verify BUNDLE.zip" in cover
    assert verify_bundle(Path("test-1-bundle.zip")).report["by"] == "Wang"


def test_a_superseded_or_outdated_report_cannot_be_approved(lab, approve):
    lab.start()
    lab.run(12)
    lab.stop()
    lab.page(), lab.page()
    with pytest.raises(InputError, match="Approve report 1-2"):
        approve("1-1")
    lab.check(40)
    with pytest.raises(InputError, match="verdict has changed"):
        approve("1-2")
    lab.do("bundle")
    assert "Issue a revision" in lab.warnings
    lab.do("user approver", "Wang", "--withdraw")
    lab.page()
    with pytest.raises(InputError, match="not allowed"):
        approve("1-3", "Repeat")


def test_a_bundle_has_the_issued_report_and_issues_no_other(failed):
    page = failed.page()
    failed.do("test note", "A late note", "--run", 1)
    fingerprint = failed.do("bundle").split()[-1]
    files = files_of("test-1-bundle.zip")
    with failed.store() as store:
        assert (files["report.html"].decode(), len(issued_reports(store))) == (page, 1)
    seal = json.loads(files["report.json"])["seal"]
    (failed.folder / "data").rename(failed.folder / "elsewhere")
    assert [verify("test-1-bundle.zip", "--seal", each) for each in (seal, fingerprint, "1-2")] == [0, 0, 1]


@with_daemon
def test_any_change_to_a_bundle_is_found(failed):
    failed.do("bundle")
    files = files_of("test-1-bundle.zip")
    assert verify(repacked(files)) == 0
    for name in files:
        edited = files | {name: files[name].replace(b"1", b"2", 1)}
        without = {each: content for each, content in files.items() if each != name}
        assert verify(repacked(edited)) == verify(repacked(without)) == 1, name
        if name not in ("SHA256SUMS", "trail.json"):
            assert verify(repacked(edited, with_new_sums=True)) == 1, name
            assert verify(repacked(without, with_new_sums=True)) == 1, name
    assert verify_bundle(repacked(files | {"extra.txt": b""})).problems == [("added", "extra.txt")]
    Path("cut.zip").write_bytes(Path("test-1-bundle.zip").read_bytes()[:5000])
    assert verify("cut.zip") == 1
    with pytest.raises(InputError, match="not a report's bundle"):
        verify(repacked({"holiday.jpg": b""}))


def test_a_logs_bundle_is_checked_against_its_report(lab):
    log = judging.write(lab.folder, "time,temp,rh", *judging.rows())
    judging.CHAMBER.main(["bundle", str(log), "--standard", "en717-1"], standalone_mode=False)
    files = files_of("log-bundle.zip")
    assert (verify("log-bundle.zip"), verify(repacked(files | {"logs/1-log.csv": b""}, True))) == (0, 1)


def test_a_bundle_of_the_last_release_verifies(lab):
    files = files_of(RELEASED)
    assert verify(RELEASED, "--seal", json.loads(files["report.json"])["seal"]) == 0
    assert verify(repacked(files | {"report.html": b"Pass"}, with_new_sums=True)) == 1


def test_an_incident_has_the_tank_alarm_that_was_acknowledged_an_hour_before():

    excursion = Excursion("chamber_rh", "high", 9000, 9600, 600, 48, 50)
    assessment = Assessment(
        0, 20000, {"chamber_rh": ChannelResult("fail", [], (42, 48), None, 1, [excursion])}
    )
    alarms = [
        Alarm(1000, "fault", "generator", "active", 1000),
        Alarm(2000, "fault", "generator", "cleared", 1000),
        Alarm(5000, "fault", "dew_tank", "active", 4800),
        Alarm(5300, "fault", "dew_tank", "acknowledged", 4800, by="Li", comment="Called the fitter"),
        Alarm(9060, "out_of_tolerance", "chamber_rh", "active", 9060),
    ]
    (incident,) = find_incidents(assessment, [], alarms, [])
    assert [each.subject for each in incident.alarms] == ["dew_tank", "chamber_rh"]
    assert ([each.by for each in incident.acknowledgements], incident.cause) == (["Li"], "dew_tank")
