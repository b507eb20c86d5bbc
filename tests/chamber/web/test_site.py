import re
import socket
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import pytest

import chamber.web
from chamber.config.load import load_config
from chamber.config.standards import find_standard
from chamber.conformity.limits import Terms, limits_of
from chamber.records import Alarm, Delivery, Problem
from chamber.storage.runs import start_run
from chamber.storage.store import Store
from chamber.web.server import WebServer
from chamber.wording import Wording
from chamber.wording.figures import catalogue
from forecasting.errors import InputError
from tests.chamber.views import lab
from tests.chamber.views.lab import NOW, START


def test_the_api_gives_every_chamber_with_iso_times(tmp_path, serve, client):
    config = lab.write_config(tmp_path, names=("hall-a", "new"))
    answer = client.get(serve(config, lab.board({"hall-a": lab.status()})).url + "api/chambers").json()
    known, new = answer["chambers"]
    assert answer["time"] == "2026-01-01T03:00:00+00:00"
    assert known["limits"] == {"chamber_rh": [42, 48], "chamber_temp": [22.5, 23.5]}
    assert known["forecast"]["target"] == "2026-01-01T03:20:00+00:00"
    assert known["alarms"][0]["expected"] == "2026-01-01T03:18:00+00:00"
    assert (new["condition"], new["readings"], new.keys()) == ("stale", None, known.keys())


def test_one_chamber_comes_with_only_the_history_asked_for(tmp_path, serve, client):
    config = lab.write_config(tmp_path, names=(lab.HOSTILE,))
    lab.record(config, lab.steady_minutes() + lab.scores(), lab.HOSTILE)
    url = serve(config, lab.board({lab.HOSTILE: lab.status()})).url + "api/chambers/"
    history = client.get(url + quote(lab.HOSTILE, safe="") + "?hours=1").json()["history"]
    assert history["minutes"]["time"][0] == "2026-01-01T02:01:00+00:00"
    assert history["minutes"]["channels"]["chamber_rh"]["max"] == [45.1] * 60
    assert len(history["scores"]) == 60
    assert client.get(url + "other").status_code == 404
    assert client.get(url + quote(lab.HOSTILE, safe="") + "?hours=9000").status_code == 400


@pytest.mark.parametrize(
    ("status", "top", "condition"),
    [
        (lab.status(alarms=()), "", "ok"),
        (lab.status(rh=48.0, alarms=()), "", "ok"),
        (lab.status(), "", "warning"),
        (lab.status(rh=48.01), "", "outside"),
        (lab.status(rh=None, alarms=()), "", "no-reading"),
        (lab.status(time=NOW - 60, alarms=()), "", "stale"),
        (lab.status(time=NOW - 60, alarms=()), "speed = 600", "ok"),
    ],
)
def test_conditions(tmp_path, serve, client, status, top, condition):
    url = serve(lab.write_config(tmp_path, top=top), lab.board({"hall-a": status})).url
    answer = client.get(url + "api/chambers/hall-a").json()
    assert answer["condition"] == condition
    assert (answer["stable_since"] is None) == (condition in ("outside", "no-reading"))
    assert f'class="pill {condition}"' in client.get(url).text


def test_neither_a_limit_without_a_channel_nor_a_probe_in_doubt_shows_green(tmp_path, serve, client):
    config = lab.write_config(tmp_path, names=("hall-a", "hall-b"))
    config.write_text(config.read_text().replace("chamber_temp =", "wall_temp =", 1))
    doubted = lab.status(alarms=(Alarm(NOW, "fault", "chamber_rh", "acknowledged", START, "In doubt."),))
    url = serve(config, lab.board({"hall-a": lab.status(alarms=()), "hall-b": doubted})).url
    chambers = client.get(url + "api/chambers").json()["chambers"]
    assert [(each["condition"], each["unmeasured"]) for each in chambers] == [
        ("unmeasured", ["chamber_temp"]),
        ("alarm", []),
    ]
    assert "Partly measured" in client.get(url).text


def test_a_running_test_sets_the_limits(tmp_path, serve, client):
    config = lab.write_config(tmp_path)
    with Store.create(load_config(config).data_dir) as store:
        start_run(store, "hall-a", START, "MDF", "Li", "gbt17657", find_standard("gbt17657"))
    url = serve(config, lab.board({"hall-a": lab.status(rh=45.0)})).url
    answer = client.get(url + "api/chambers/hall-a").json()
    assert (answer["limits"]["chamber_rh"], answer["condition"]) == ([47, 53], "outside")


def test_health_fails_when_polling_stalls_or_the_store_cannot_be_written(tmp_path, serve, client):
    board = lab.board({"hall-a": lab.status(rh=60.0)})
    url = serve(lab.write_config(tmp_path), board).url + "health"
    assert client.get(url).status_code == 200
    board.statuses = {"hall-a": lab.status(time=NOW - 60)}
    board.health = lab.board({}, store_error="disk full").health
    answer = client.get(url)
    assert (answer.status_code, answer.json()["problems"]) == (503, ["stalled", "store"])


def test_the_page_outlives_its_store_and_needs_no_target(tmp_path, serve, client):
    config = lab.write_config(tmp_path, limits="")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "chamber.db").write_text("not a database, whatever else it may be")
    text = client.get(serve(config, lab.board({"hall-a": lab.status()}, store_error="disk full")).url).text
    assert all(part in text for part in ("47.10", "disk full", "cannot be read", "No limits set"))


def test_a_hundred_chambers_put_the_urgent_first(tmp_path, serve, client):
    names = [f"c{number:02}" for number in range(100)]
    statuses = dict.fromkeys(names, lab.status(alarms=())) | {"c77": lab.status(rh=50.0)}
    text = client.get(serve(lab.write_config(tmp_path, names), lab.board(statuses)).url).text
    assert text.count('<a class="card') == 100
    assert text.index("c77") < text.index("c00")


def test_the_browsers_language_is_the_default(tmp_path, serve, client):
    url = serve(lab.write_config(tmp_path), lab.board({})).url
    chinese = {"Accept-Language": "fr,zh-CN;q=0.9,en;q=0.8"}
    assert "尚无任何记录" in client.get(url, headers=chinese).text
    assert "Nothing has been recorded" in client.get(url + "?lang=en", headers=chinese).text


def test_it_is_read_only_on_loopback_and_answers_only_to_its_own_name(tmp_path, serve, client):
    url = serve(lab.write_config(tmp_path), lab.board({})).url
    assert url.startswith("http://127.0.0.1:")
    assert client.post(url + "api/chambers").status_code == 405
    assert client.get(url, headers={"Host": "localhost:8750"}).status_code == 200
    assert client.get(url, headers={"Host": "other.invalid"}).status_code == 400


def test_a_taken_port_is_an_input_error(tmp_path):
    config = lab.write_config(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config.write_text(config.read_text().replace("port = 0", f"port = {taken.getsockname()[1]}"))
        with pytest.raises(InputError, match=r"\[web\]"):
            WebServer(load_config(config), lab.board({})).start()


def test_an_alarm_on_a_silent_sensor_does_not_pass_old_figures_for_new(tmp_path, serve, client):
    board = lab.board({"hall-a": lab.status(), "hall-b": lab.status(time=NOW + 1800, rh=None)})
    url = serve(lab.write_config(tmp_path, names=("hall-a", "hall-b")), board).url
    assert "ago:" not in client.get(url + "?chamber=hall-a").text
    for query in ("", "?chamber=hall-b"):
        assert f"30 min ago: {lab.WARNING.message}" in client.get(url + query).text
    assert "30 分钟前：预计" in client.get(url + "?chamber=hall-b&lang=zh").text


def test_a_cut_link_gives_its_reason_at_once_in_either_language(tmp_path, serve, client):
    cut = replace(lab.status(alarms=()), link_errors={"plc": Problem("refused", "port 5020")})
    url = serve(lab.write_config(tmp_path), lab.board({"hall-a": cut})).url
    assert "The link to plc is failing. Nothing answers on that port. (port 5020)" in client.get(url).text
    assert Wording("zh", None)("problem.refused") in client.get(url + "?lang=zh").text


def test_advice_never_calls_the_chamber_ready_while_a_reading_is_outside(tmp_path, serve, client):
    warm = replace(lab.status(alarms=()), readings={"chamber_rh": 45.0, "chamber_temp": 24.0})
    board = lab.board({"hall-a": lab.status()})
    url = serve(lab.write_config(tmp_path), board).url
    assert "In tolerance now" in client.get(url).text
    board.statuses = {"hall-a": warm}
    text = client.get(url).text
    assert "Set the dew-point tank to 9.5 °C" in text
    assert "In tolerance now" not in text and "Stable for" not in text


def test_the_running_tests_limits_outlive_the_store(tmp_path, serve, client):
    board, standard = lab.board({"hall-a": lab.status(rh=45.0, alarms=())}), find_standard("gbt17657")
    board.terms = {"hall-a": Terms(standard, limits_of(standard))}
    assert 'class="pill outside"' in client.get(serve(lab.write_config(tmp_path), board).url).text


@pytest.mark.parametrize(
    ("subject", "consequences", "lit"),
    [
        ("dew_tank", ("temp_tank", "moisture"), ["dew_tank", "temp_tank"]),
        ("generator", (), ["generator"]),
        ("dew_point", (), ["generator"]),
        ("moisture", (), ["chamber"]),
        ("chamber_temp", (), ["chamber"]),
    ],
)
def test_a_fault_lights_its_part(tmp_path, serve, client, subject, consequences, lit):
    fault = Alarm(NOW, "fault", subject, "active", START, "A fault.", consequences=consequences)
    url = serve(lab.write_config(tmp_path), lab.board({"hall-a": lab.status(alarms=(fault,))})).url
    assert re.findall(r'id="part-(\w+)" class="part faulty', client.get(url).text) == lit


def test_a_chamber_without_tanks_shows_its_loops_and_their_outputs(tmp_path, serve, client):
    config = lab.write_config(tmp_path)
    config.write_text(config.read_text().replace("dew_tank =", "rh_output ="))
    status = lab.status(alarms=(Alarm(NOW, "fault", "rh_loop", "active", START, "A fault."),))
    status.readings["rh_output"] = 85.0
    lab.record(config, [])
    url = serve(config, lab.board({"hall-a": status})).url
    text = client.get(url).text
    assert re.findall(r'id="part-(\w+)" class="part faulty', text) == ["rh_loop"]
    assert "85.00 %" in text and "part-dew_tank" not in text
    assert "Loop outputs (%)" in client.get(url + "chart").text


def test_the_diagnosis_says_when_it_cannot_tell(tmp_path, serve, client):
    board = lab.board({"hall-a": lab.status(alarms=())})
    url = serve(lab.write_config(tmp_path), board).url
    assert "No fault has been diagnosed" in client.get(url).text
    for status in lab.status(rh=None, alarms=()), lab.status(time=NOW - 60, alarms=()):
        board.statuses = {"hall-a": status}
        text = client.get(url).text
        assert "cannot tell" in text and "No fault has been diagnosed" not in text


def test_the_alarm_history_tells_an_excursion_whole_with_who_answered_and_who_was_told(
    tmp_path, serve, client
):
    details = {"value": 48.1, "low": 42.0, "high": 48.0, "extreme": 48.1}
    raised = Alarm(START, "out_of_tolerance", "chamber_rh", "active", START, "", None, details, "spike-above")
    answered = replace(raised, time=START + 120, state="acknowledged", by="Li", comment="Door was ajar")
    cleared = replace(raised, time=START + 7200, state="cleared", details=details | {"extreme": 54.0})
    sent = Delivery(START, 1, START, "mail", "change", "failing", raised.kind, raised.subject, START)
    deliveries = [sent, replace(sent, time=START + 60, outcome="delivered")]
    deliveries.append(replace(sent, number=2, destination="pager", outcome="dropped", error="no route"))
    config = lab.write_config(tmp_path)
    lab.record(config, [raised, *deliveries, answered, cleared])
    url = serve(config, lab.board({"hall-a": lab.status(alarms=())})).url
    text = " ".join(re.sub("<.*?>", "", client.get(url + "?view=alarms").text).split())
    assert "2026-01-01 00:00 Cleared after 2 h Humidity out of tolerance cleared" in text
    assert "Humidity was outside 42 to 48 %RH, and reached 54.00 %RH. Li 01-01 00:02 Door was ajar" in text
    assert (
        "delivered 01-01 00:00 · Notice · mail never delivered 01-01 00:00 · Notice · pager (no route)"
        in text
    )
    assert "not delivered yet" not in text


def test_every_text_that_the_page_names_is_in_the_catalogue():
    sources = [
        path for kind in ("py", "html") for path in Path(chamber.web.__file__).parent.rglob(f"*.{kind}")
    ]
    tables = {key.partition(".")[0] for key in catalogue("en")}
    named = {
        key for path in sources for key in re.findall(r"""["']([a-z-]+\.[a-z_-]+)["']""", path.read_text())
    }
    keys = {key for key in named if key.partition(".")[0] in tables and not key.endswith((".html", ".csv"))}
    assert len(keys) > 100
    assert keys - catalogue("en").keys() == set()
