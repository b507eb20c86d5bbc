"""The page's forms, as far as the store. test_with_the_daemon.py follows them to the end."""

import hashlib
import re

import pytest

from chamber.board import Board
from chamber.storage.runs import add_note, list_runs
from chamber.storage.trail import add_entry, entries
from chamber.storage.users import add_user
from chamber.views.overview import summarise
from tests.chamber.actions.scripted import Lab
from tests.chamber.views import lab
from tests.chamber.web.operators import PASSWORD, sign_in, store_of, try_sign_in, with_operator
from tests.servers import wait_for

CERTIFICATE = {
    "channel": "chamber_rh",
    "serial": "S1",
    "certificate": "K-7",
    "date": "2025-06-01",
    "due": "2099-01-01",
}


@pytest.fixture
def signed_in(tmp_path, serve, client):
    config = with_operator(tmp_path)
    url = serve(config, lab.board({"hall-a": lab.status()})).url
    sign_in(client, url)
    with store_of(config) as store:
        yield url, store


def test_a_test_takes_its_terms_from_the_form_and_only_an_issued_report_enters_the_trail(signed_in, client):
    url, store = signed_in
    terms = {
        "standard": "gbt17657",
        "rh_tolerance": "2",
        "days": "0.5",
        "loading": "on",
        "lot": "7",
        "area": "1.5",
    }
    client.post(url + "do/start", data={"sample": " MDF ", "low.door": "0", "high.door": "0", **terms})
    (run,) = list_runs(store)
    assert (run.sample, run.operator, run.target.bands()["chamber_rh"]) == ("MDF", "Li", (48, 52))
    plan = run.plan
    assert (plan.planned_s, plan.settling_s, plan.limits) == (43200, 14400, {"door": (0, 0)})
    assert (plan.specimen.lot, plan.specimen.area_m2) == ("7", 1.5)
    assert plan.title.endswith("(limits changed)")
    assert "Day 1 of 1" in client.get(url).text
    stopped = client.post(url + "do/stop", data={"run": "1"}).json()
    assert ("Inconclusive" in stopped["message"], stopped["tone"]) == (True, "inconclusive")

    assert "Preview, not issued" in client.get(url + "report?run=1").text
    client.post(url + "do/report", data={"run": "1", "authoriser": "Wang Fang"})
    issued = client.get(url + "report?number=1-1")
    (entry,) = entries(store, actions=["report"])
    assert (entry.by, entry.data["authoriser"]) == ("Li", "Wang Fang")
    assert entry.data["sha256"] == hashlib.sha256(issued.content).hexdigest()
    assert "not allowed to approve" in client.post(url + "do/approve", data={"number": "1-1"}).text
    client.post(url + "do/report", data={"run": "1"})
    assert "It has been superseded by report 1-2" in client.get(url + "?view=tests").text


def test_a_question_left_open_does_not_stop_the_next_test(signed_in, client):
    url, store = signed_in
    for action, fields in ("start", {"sample": "A"}), ("stop", {"run": "1"}), ("start", {"sample": "B"}):
        assert client.post(url + f"do/{action}", data=fields).status_code == 200
    assert client.post(url + "do/stop", data={"run": "1"}).text == "That test has been stopped already."
    assert list_runs(store)[-1].stopped is None


def test_bad_input_is_refused_in_words_and_enters_nothing(signed_in, client):
    url, store = signed_in
    refusals = [
        ("start", {"sample": " "}, "The sample is empty"),
        ("start", {"sample": "A", "days": "nan"}, "give a number"),
        ("start", {"sample": "A", "days": "-1"}, "planned length"),
        ("start", {"sample": "A", "rh": "450"}, "up to 100 %RH"),
        ("start", {"sample": "A", "temp": "2300"}, "-90 to 200"),
        ("start", {"sample": "A", "low.door": "1"}, "Door: give both limits"),
        ("start", {"sample": "A", "standard": "none"}, "no standard"),
        ("start", {"sample": "A", "at": "2199-01-01T08:00"}, "2199-01-01 08:00 is in the future"),
        ("start?lang=zh", {"sample": "A", "at": "yesterday"}, "发生时间：请输入"),
        ("note", {"note": "Seen"}, "no test running"),
        ("event", {"event": "door", "minutes": "1.5"}, "whole number"),
        ("event", {"event": "door"}, "from 1 to 720"),
        ("pause", {}, "only advises"),
        ("acknowledge", {"kind": "fault"}, "has cleared"),
        ("calibrate", CERTIFICATE | {"uncertainty": "1"}, "either one correction"),
        ("calibrate", CERTIFICATE | {"uncertainty": "1", "point.0": "33"}, "either one correction"),
        ("end-sampling", {}, "No sampling is under way"),
        ("result", {"value": "0,1"}, "give a number"),
        ("withdraw", {}, "The reason is empty"),
        ("check", {"channel": "chamber_rh", "reference": "45"}, "no present reading"),
        ("take-out", {"minutes": "61"}, "from 1 to 60"),
        ("idle", {"hours": "1e9", "reason": "Baking"}, "a minute to 366 days"),
        ("end-idle", {}, "not out of service"),
        ("calibrate", CERTIFICATE | {"uncertainty": "1", "correction": "40"}, "from -10 to 10"),
        ("report", {"run": "7"}, "no test run 7"),
    ]
    for action, fields, complaint in refusals:
        answer = client.post(url + f"do/{action}", data=fields)
        assert (answer.status_code, complaint in answer.text) == (400, True), (action, answer.text)
    assert [each.action for each in entries(store)] == ["user", "sign-in"]


def test_the_audit_trail_is_in_sentences_with_sign_ins(signed_in, client):
    url, store = signed_in
    client.post(url + "do/calibrate", data=CERTIFICATE | {"correction": "-0.015", "uncertainty": "0.004"})
    assert all(each in client.get(url + "?view=sensors").text for each in ("-0.015 %RH", "0.004 %RH"))
    client.post(url + "sign-out")
    for name in "a password in the wrong box", "li":
        assert try_sign_in(client, url, name, "wrong").status_code == 401
    wait_for(lambda: entries(store, actions=["sign-in-failed"]), "the failed sign-in")
    add_entry(store, "hall-a", "of-a-later-release", "Li", {"x": "<b>"})
    assert re.findall('typed whole">(.*?)<', client.get(url + "?view=trail").text) == [
        "of-a-later-release {&#34;x&#34;: &#34;&lt;b&gt;&#34;}",
        "Someone gave a wrong password for Li.",
        "Li signed out.",
        "Li recorded certificate K-7 for sensor S1 (Humidity), with a correction of -0.015 %RH and an "
        "uncertainty of 0.004 %RH.",
        "Li signed in.",
        "root added the user Li.",
    ]
    assert "Li 已登录。" in client.get(url + "?view=trail&lang=zh").text


def test_a_test_lists_a_declared_door_once_and_nothing_of_the_test_before(tmp_path, serve, client):
    chamber = Lab(tmp_path, top="web.port = 0", door="")
    chamber.start(sample="First")
    chamber.event("sampling", 60)
    chamber.run(2)
    chamber.do("test stop")
    chamber.start(sample="Second")
    chamber.run(1)
    chamber.event("door", 2)
    chamber.run(2, door=1)
    chamber.run(2)
    url = serve(chamber.config, Board(lambda: chamber.now)).url
    text = client.get(url).text
    assert re.findall('</time><span class="typed">(.*?)<', text) == ["Door opening, 2 min — Li"]
    assert 'id="sampling-1"' not in text
    assert client.get(url + "chart").text.count("Door opening") == 1


def test_the_page_asks_before_a_stop_while_the_probe_is_away(tmp_path, serve, client):
    chamber = Lab(tmp_path, top="web.port = 0")
    chamber.start()
    chamber.run(11)
    chamber.event("calibration", 30)
    chamber.run(2)
    with chamber.store() as store:
        add_user(store, "Li", PASSWORD, "root")
    url = serve(chamber.config, Board(lambda: chamber.now)).url
    sign_in(client, url)
    asked = client.post(url + "do/stop", data={"run": "1"})
    assert (asked.status_code, "cannot pass if you stop it now" in asked.text) == (409, True)
    assert client.post(url + "do/stop", data={"run": "1", "confirmed": "on"}).json()["tone"] == "inconclusive"


def test_a_stopped_test_is_judged_again_only_after_an_entry_that_bears_on_it(
    tmp_path, serve, client, monkeypatch
):
    chamber = Lab(tmp_path, top="web.port = 0")
    chamber.start(sample="First")
    chamber.run(15)
    chamber.do("test stop")
    chamber.start(sample="Second")
    url, judged = serve(chamber.config, Board(lambda: chamber.now)).url + "?view=tests&run=1", []

    def counting(store, config, run, language):
        judged.append(run.id)
        return summarise(store, config, run, language)

    monkeypatch.setattr("chamber.web.summaries.summarise", counting)
    with chamber.store() as store:
        for number in range(60):
            add_note(store, 2, None, f"Note {number}", "Li")
            if number % 20 == 19:
                assert client.get(url).status_code == 200
        assert judged.count(1) == 1
        add_note(store, 1, None, "An afterthought", "Li")
    assert "An afterthought" in client.get(url).text
    chamber.do("probe check", "--channel", "chamber_rh", "--reference", 49)
    assert "3.99 %RH too low" in client.get(url).text
