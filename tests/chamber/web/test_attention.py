"""What stays in sight until a person has dealt with it, and two people who act at once."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from chamber.actions.context import ActionContext
from chamber.actions.requests import acknowledge, pause_control, resume_control
from chamber.cli.main import app
from chamber.config.load import load_config
from chamber.config.standards import find_standard
from chamber.records import Alarm
from chamber.storage.runs import start_run, stop_run
from chamber.storage.trail import add_entry, entries
from forecasting.errors import InputError
from tests.chamber.views import lab
from tests.chamber.views.lab import NOW, START
from tests.chamber.web.operators import sign_in, store_of, with_operator

HEALTHY = lab.status(rh=45.0, alarms=())
FIGURES = {"value": 48.1, "low": 42.0, "high": 48.0}
EXCURSION = Alarm(START, "out_of_tolerance", "chamber_rh", "active", START, "", None, FIGURES, "above")
CONTROL = """dew_tank_setpoint = { device = "plc", address = 9, type = "int16" }
[chamber.control]
mode = "auto"
channel = "dew_tank_setpoint"
min = 4.0
max = 20.0
max_step = 16.0
"""


def act(config, by, action, *arguments):
    settings = load_config(config)
    with store_of(config) as store:
        return action(ActionContext(store, settings, settings.chambers[0], by), *arguments)


def condition(client, url):
    return client.get(url + "api/chambers").json()["chambers"][0]["condition"]


def status_text(config):
    return CliRunner().invoke(app, ["status", str(config)]).stdout


def test_of_several_who_acknowledge_at_once_one_succeeds_and_the_rest_are_told(tmp_path, serve, client):
    config = with_operator(tmp_path)
    lab.record(config, [], status=lab.status())
    with ThreadPoolExecutor() as people:
        done = list(people.map(lambda by: act(config, by, acknowledge), ("Wang", "Ana", "Bo")))
    ((first,),) = filter(None, done)
    url = serve(config, lab.board({"hall-a": lab.status()})).url
    sign_in(client, url)
    answer = client.post(url + "do/acknowledge", data={"kind": first.kind, "subject": first.subject})
    told = f"{first.by} has acknowledged this already: Humidity near its limit."
    assert (answer.status_code, answer.text) == (400, told)
    assert told in CliRunner().invoke(app, ["alarms", str(config), "--acknowledge", "all"]).stderr


@pytest.mark.parametrize("is_taken_in", [False, True])
def test_nobody_cuts_another_persons_pause_short_unawares(tmp_path, is_taken_in):
    config = lab.write_config(tmp_path)
    config.write_text(config.read_text() + CONTROL)
    if is_taken_in:
        lab.record(config, [], status=replace(HEALTHY, control_mode="paused"))
        with store_of(config) as store:
            add_entry(store, "hall-a", "control", "Li", {"reason": "pause"}, time=START)
        assert "Li paused control at 2026-01-01T00:00:00+00:00, until someone resumes" in status_text(config)
    else:
        act(config, "Li", pause_control)
    assert "Li has paused control already" in act(config, "Wang", pause_control)
    with pytest.raises(InputError, match="Li has paused control in hall-a until someone resumes it"):
        act(config, "Wang", pause_control, 5)
    act(config, "Wang", resume_control)
    assert "pauses" in act(config, "Wang", pause_control, 5)
    assert "pauses" in act(config, "Li", pause_control, 10)


def test_paused_control_is_in_sight_with_who_and_since_when(tmp_path, serve, client):
    config = lab.write_config(tmp_path, names=("hall-a", "hall-b"))
    with store_of(config) as store:
        add_entry(store, "hall-a", "control", "Li", {"reason": "pause"}, time=START)
    url = serve(config, lab.board({"hall-a": replace(HEALTHY, control_mode="paused")})).url
    assert condition(client, url) == "attention"
    for query in "", "?chamber=hall-a":
        assert "Li paused control at 2026-01-01 00:00, until someone" in client.get(url + query).text


def test_an_excursion_that_nobody_saw_stays_in_sight_until_it_is_acknowledged(tmp_path, serve, client):
    config = with_operator(tmp_path)
    lab.record(config, [EXCURSION, replace(EXCURSION, time=START + 600, state="cleared")], status=HEALTHY)
    url = serve(config, lab.board({"hall-a": HEALTHY})).url
    assert condition(client, url) == "attention"
    assert all("nobody has acknowledged it" in text for text in (client.get(url).text, status_text(config)))
    sign_in(client, url)
    client.post(url + "do/acknowledge", data={"kind": "out_of_tolerance", "comment": "The door was ajar"})
    assert condition(client, url) == "ok"
    with store_of(config) as store:
        (entry,) = entries(store, actions=["acknowledge"])
    assert (entry.by, entry.data["comment"]) == ("Li", "The door was ajar")


def test_a_failed_test_is_red_until_it_is_stopped_and_then_only_news(tmp_path, serve, client):
    config, board = lab.write_config(tmp_path, names=("hall-a", "hall-b")), lab.board({"hall-a": HEALTHY})
    minutes = lab.steady_minutes()
    minutes[100] = lab.minute(minutes[100].time, highest_rh=52.0)
    lab.record(config, minutes, status=HEALTHY)
    url = serve(config, board).url
    with store_of(config) as store:
        start_run(store, "hall-a", START, "MDF", "Li", None, find_standard("en717-1"))
        assert condition(client, url) == "test-failed"
        assert "Test 1 has failed." in client.get(url).text and "Fail" in status_text(config)
        stop_run(store, "hall-a", NOW)
    verdict = Alarm(NOW, "test_at_risk", "", "active", NOW, "It failed.", details={"run": 1})
    for alarm, expected in (verdict, "attention"), (replace(verdict, state="acknowledged"), "ok"):
        board.statuses = {"hall-a": replace(HEALTHY, alarms=(alarm,))}
        assert condition(client, url) == expected


def test_a_test_that_the_page_has_not_yet_judged_is_not_green(tmp_path, serve, client, monkeypatch):
    monkeypatch.setattr("chamber.web.pages.JUDGING_S", 0)
    config = lab.write_config(tmp_path, names=("hall-a", "hall-b"))
    for name in "hall-a", "hall-b":
        lab.record(config, lab.steady_minutes(), name)
        with store_of(config) as store:
            start_run(store, name, START, "MDF", "Li", None, find_standard("en717-1"))
    url = serve(config, lab.board({"hall-a": HEALTHY, "hall-b": HEALTHY})).url
    assert 'card unjudged" id="card-hall-b' in client.get(url).text
    assert None not in [
        each["verdict_so_far"] for each in client.get(url + "api/chambers").json()["chambers"]
    ]
    assert "unjudged" not in client.get(url).text
