"""Who may read and who may act."""

import subprocess

import pytest
from starlette.requests import Request
from typer.testing import CliRunner

from chamber.cli.main import app
from chamber.config.load import load_config
from chamber.config.root import WebConfig
from chamber.storage.integrity import verify
from chamber.storage.runs import list_runs
from chamber.storage.trail import entries
from chamber.storage.users import Users, read_users, remove_user, set_password
from chamber.web import connection
from chamber.web.access import LONGEST_WAIT_S, Sessions, Throttle
from chamber.web.forms import MOST_BYTES
from chamber.web.server import WebServer
from forecasting.errors import InputError
from tests.chamber.views import lab
from tests.chamber.web.operators import PASSWORD, sign_in, store_of, try_sign_in, with_operator
from tests.servers import require

SAMPLE = {"sample": "MDF"}


def user(command, config, *words, typed=""):
    return CliRunner().invoke(app, ["user", command, str(config), *words], input=typed.encode())


def test_with_no_users_it_is_read_only_and_says_how_to_add_one_who_can_then_sign_in(tmp_path, serve, client):
    config = lab.write_config(tmp_path)
    url = serve(config, lab.board({"hall-a": lab.status()})).url
    text = client.get(url).text
    assert "chamber user add" in text and 'data-open="acknowledge"' not in text and "password" not in text
    assert client.post(url + "do/start", data=SAMPLE).status_code == 403

    assert user("add", config, "Li", "--by", "Wang", typed=f"{PASSWORD}\r\n").exit_code == 0
    assert try_sign_in(client, url, " li ").text == "Signed in as Li."
    assert user("list", config).stdout == "Li\n"
    assert not any(b"correct horse" in file.read_bytes() for file in (tmp_path / "data").iterdir())
    with store_of(config) as store:
        assert read_users(store).hashes["Li"].startswith("$argon2id$")
        (entry,) = entries(store, actions=["user"])
        assert (entry.by, entry.data, verify(store).ok) == ("Wang", {"name": "Li", "change": "added"}, True)


@pytest.mark.parametrize(
    ("command", "name", "typed", "complaint"),
    [
        ("add", "LI", PASSWORD, "already"),
        ("add", "Daemon", PASSWORD, "program itself"),
        ("add", "a\nb", PASSWORD, "printable"),
        ("add", "Wang", "short", "8 to 1024"),
        ("add", "Wang", "", "8 to 1024"),
        ("password", "Wang", PASSWORD, "no user"),
        ("remove", "Wang", "", "no user"),
    ],
)
def test_a_bad_name_or_password_changes_nothing(tmp_path, command, name, typed, complaint):
    config = with_operator(tmp_path)
    error = user(command, config, name, typed=typed).exception
    assert isinstance(error, InputError) and complaint in str(error)
    assert user("list", config).stdout == "Li\n"


def test_an_action_needs_the_cookie_the_token_and_the_pages_own_origin(tmp_path, serve, client):
    config = with_operator(tmp_path)
    url = serve(config, lab.board({})).url

    def start(**headers):
        return client.post(url + "do/start", data=SAMPLE, headers=headers).status_code

    assert start() == 401
    assert try_sign_in(client, url, Origin="http://other.invalid").status_code == 403
    cookie = try_sign_in(client, url).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert start() == 403
    sign_in(client, url)
    refused = {"X-Chamber-Token": "guess"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}
    assert [start(**each) for each in refused] == [403] * 3
    assert client.get(url + "do/start?sample=MDF").status_code == 405
    with store_of(config) as store:
        assert list_runs(store) == []
    assert start(Origin=url.rstrip("/")) == 200


@pytest.mark.parametrize("ending", ["sign-out", "password", "removal"])
def test_what_ends_a_sign_in(tmp_path, serve, client, ending):
    config = with_operator(tmp_path, "sign_in_to_read = true")
    url = serve(config, lab.board({})).url
    sign_in(client, url)
    cookies = dict(client.cookies)
    with store_of(config) as store:
        {
            "sign-out": lambda: client.post(url + "sign-out"),
            "password": lambda: set_password(store, "Li", PASSWORD, "root"),
            "removal": lambda: remove_user(store, "Li", "root"),
        }[ending]()
    client.cookies = cookies
    assert client.get(url + "api/chambers").status_code == 401


def test_a_sign_in_expires():
    sessions, users = Sessions(60), Users({"Li": "hash"})
    cookie = sessions.begin("Li", users, 1000)
    assert sessions.find(cookie, users, 1059).name == "Li"
    assert sessions.find(cookie, users, 1060) is None


def test_failed_sign_ins_are_slowed_and_do_not_tell_which_names_exist(tmp_path, serve, client, monkeypatch):
    monkeypatch.setattr("chamber.web.access.monotonic", lambda: 0.0)
    url = serve(with_operator(tmp_path), lab.board({})).url
    answers = [try_sign_in(client, url, name, "guess") for name in ("Li", "Wang", "Li")]
    assert {(each.status_code, each.text) for each in answers} == {
        (401, "The name or the password is wrong.")
    }
    held = try_sign_in(client, url)
    assert (held.status_code, held.headers["retry-after"]) == (429, "2")
    monkeypatch.setattr("chamber.web.access.monotonic", lambda: 2.0)
    assert try_sign_in(client, url).status_code == 200


def test_the_wait_doubles_up_to_a_limit_and_only_for_those_who_failed():
    throttle, waits = Throttle(), []
    for _ in range(12):
        throttle.add_failure(["Li"], 0)
        waits.append(throttle.wait_s(["Li", "here"], 0))
    assert (waits[:5], waits[-1], throttle.wait_s(["Wang"], 0)) == ([0, 0, 2, 4, 8], LONGEST_WAIT_S, 0)


@pytest.mark.parametrize(
    ("web", "headers", "is_private"),
    [
        ("", {}, True),
        ("", {"X-Forwarded-For": "192.0.2.7", "X-Forwarded-Proto": "https"}, False),
        ('public_name = "lab.example"', {"Host": "lab.example"}, False),
        ('proxy = "127.0.0.1"', {"X-Forwarded-For": "192.0.2.7"}, False),
        ('proxy = "127.0.0.1"', {"X-Forwarded-Proto": "https, http"}, False),
        ('proxy = "192.0.2.1"', {"X-Forwarded-Proto": "https"}, False),
        (
            'proxy = "127.0.0.1"\npublic_name = "lab.example"',
            {"Host": "lab.example", "X-Forwarded-Proto": "https"},
            True,
        ),
    ],
)
def test_no_password_is_asked_for_or_taken_in_clear(tmp_path, serve, client, web, headers, is_private):
    url = serve(with_operator(tmp_path, web), lab.board({})).url
    assert ('type="password"' in client.get(url, headers=headers).text) == is_private
    assert try_sign_in(client, url, **headers).status_code == (200 if is_private else 403)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_another_computer_needs_tls_whatever_host_it_names(scheme):
    scope = {
        "type": "http",
        "scheme": scheme,
        "client": ("192.0.2.7", 5),
        "headers": [(b"host", b"localhost")],
    }
    assert connection.is_private(Request(scope), WebConfig()) == (scheme == "https")


def test_over_tls_any_browser_signs_in_and_a_bad_key_stops_start_up(tmp_path, serve, client):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout key -out crt"
    subprocess.run(
        [require("openssl", "openssl"), *make.split()], cwd=tmp_path, check=True, capture_output=True
    )
    config = with_operator(tmp_path, 'certificate = "crt"\nkey = "key"\npublic_name = "lab.example"')
    url = serve(config, lab.board({})).url
    assert url.startswith("https://")
    assert "Secure" in try_sign_in(client, url, Host="lab.example").headers["set-cookie"]
    (tmp_path / "key").write_text("not a key")
    with pytest.raises(InputError, match="PEM certificate and its own key"):
        WebServer(load_config(config), lab.board({})).start()


def test_reading_can_need_a_sign_in_too(tmp_path, serve, client):
    config = with_operator(tmp_path, "sign_in_to_read = true")
    url = serve(config, lab.board({"hall-a": lab.status()})).url
    paths = (
        "",
        "?chamber=other",
        "api/chambers",
        "api/chambers/hall-a",
        "chart",
        "history.csv",
        "report?run=1",
    )
    for answer in (client.get(url + path) for path in paths):
        assert answer.status_code == 401 and "hall-a" not in answer.text and "47.1" not in answer.text
    health = client.get(url + "health").json()
    assert (health["ok"], health["health"]) == (True, None)
    sign_in(client, url)
    assert "47.10" in client.get(url).text


def test_a_request_has_a_size_limit_that_the_longest_note_fits(tmp_path, serve, client):
    url = serve(with_operator(tmp_path), lab.board({})).url
    sign_in(client, url)
    client.post(url + "do/start", data=SAMPLE)
    assert client.post(url + "do/note", data={"note": "𠀀" * 4000}).status_code == 200
    too_much = b"note=" + b"x" * MOST_BYTES
    for body in too_much, iter([too_much]):
        answer = client.post(url + "do/note", content=body)
        assert (answer.status_code, answer.text) == (413, "A request may hold 64 kB at most.")
    assert client.post(url + "do/note", content=b"note=%ff").status_code == 400
