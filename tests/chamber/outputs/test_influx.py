import math
import threading
from contextlib import closing
from urllib.error import HTTPError

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from chamber.board import Board
from chamber.config.outputs import InfluxConfig
from chamber.config.standards import Target
from chamber.minutes import downsample, each_minute
from chamber.outputs import influx_points
from chamber.outputs.influx import InfluxForwarder
from chamber.outputs.influx_writer import InfluxWriter, OutageError
from chamber.outputs.trial import try_outputs
from chamber.records import (
    Advice,
    Alarm,
    Command,
    DoubtedSensor,
    Event,
    Forecast,
    Health,
    Prediction,
    Score,
    Second,
    WriteResult,
)
from chamber.series import Series
from chamber.storage import feed
from chamber.storage.recorder import record_now
from chamber.storage.runs import add_note, start_run, stop_run
from tests.chamber.outputs.running import configured, full_disk, running
from tests.http_peer import HttpPeer
from tests.influx_server import Influx, influx_behind_nginx, influxd_server, nginx_server
from tests.servers import wait_for

START = 1_700_000_040
CHANNELS = ("chamber_rh", "chamber_temp")
TOKEN = "s3cret-token"

pytestmark = pytest.mark.usefixtures("quick_retries")


def forwarder(folder, url, bucket="chamber", more=""):
    return InfluxForwarder(
        configured(folder, f'speed = 60\n[influxdb]\nurl = "{url}"\nbucket = "{bucket}"\n{more}'),
        Board(lambda: START),
    )


def forward(folder, url, bucket="chamber", more=""):
    """Forwards until nothing is left or it fails, as one life of the daemon would."""
    with closing(forwarder(folder, url, bucket, more)) as one:
        while one.step() == 0:
            pass
    return one


def add_minutes(store, count):
    """Whole numbers first, then fractions, with gaps: what has tripped other loggers."""
    times = (store.last_second() or START) + np.arange(1, 60 * count + 1)
    values = np.column_stack([45 + (times - START - 1) % 70 / 10, np.where(times % 7, 23.0, np.nan)])
    values[times % 50 == 0] = np.nan
    seconds = [Second(time, CHANNELS, row) for time, row in zip(times.tolist(), values.tolist(), strict=True)]
    record_now(store, "hall-a", [*seconds, *each_minute(downsample(Series(times, CHANNELS, values)))])


def assert_exact_copy(store, influx):
    seconds, minutes = store.seconds("hall-a"), store.minutes("hall-a")
    expected = [
        (time, *(None if math.isnan(value) else value for value in row))
        for time, row in zip(seconds.times.tolist(), seconds.values.tolist(), strict=True)
        if not all(map(math.isnan, row))
    ]
    assert [
        tuple(row.values()) for row in influx.query("SELECT chamber_rh, chamber_temp FROM second")
    ] == expected
    copied = influx.query("SELECT mean, min, max, count FROM minute WHERE channel = 'chamber_rh'")
    columns = [
        minutes.times,
        *(part[:, 0] for part in (minutes.mean, minutes.low, minutes.high, minutes.count)),
    ]
    assert [list(row.values()) for row in copied] == np.column_stack(columns).tolist()


def relay(influx):
    """An answer that passes each write on to the real server."""

    def answer(post):
        try:
            influx.post("/write", post.body)
        except HTTPError as error:
            return error.code, error.read().decode()
        return 204, ""

    return answer


@pytest.mark.parametrize("address", ["url", "plain_url"])
def test_a_backlog_of_several_batches_arrives_exactly(tmp_path, store, influx, address):
    add_minutes(store, 100)
    assert forward(tmp_path, getattr(influx, address), influx.bucket).backlog_s(START + 9999) == 0
    assert_exact_copy(store, influx)
    assert {row["fieldType"] for row in influx.query("SHOW FIELD KEYS")} == {"float"}
    assert feed.cursor(store, "influxdb.seconds") == 6000


def test_every_kind_of_record_arrives_with_forecasts_at_their_target_time(tmp_path, store, influx):
    later, command = START + 1200, Command(START, "dew_tank_setpoint", 11, 10.4, "control")
    run = start_run(store, "hall-a", START + 60, 'MDF "E1"', "李", None, Target(rh=50, rh_tolerance=2))
    add_note(store, run.id, START + 70, "door, opened=1\\")
    stop_run(store, "hall-a", START + 120)
    add_minutes(store, 3)
    records = [
        Forecast(START, later, "model", 3, Prediction(46, 45, 47, 45.5, (46,))),
        Score(START, later, "model", 46, 45, 47, 45.5, 46.25),
        Event(START, "gap", "one"),
        Event(START, "gap", "two in the same second"),
        Alarm(START, "disk_low", "", "active", START, "Low.", details={"free_mb": 310}),
        Advice(START, "dew_tank_setpoint", 11, None, "raise", "Raise it.", later, None),
        command,
        WriteResult(START, command, None, "no answer"),
    ]
    record_now(store, "hall-a", records)
    record_now(store, "", [Health(START, START, 2, 900.0, None, 0, 0)])
    forward(tmp_path, influx.url, influx.bucket)

    def found(fields, measurement):
        return [tuple(row.values()) for row in influx.query(f"SELECT {fields} FROM {measurement}")]

    assert found("rh, rh_lower, rh_no_change, issued, basis", "forecast") == [
        (later, 46, 45, 45.5, START, "model")
    ]
    assert found("abs_error, no_change_abs_error, covered", "score") == [(later, 0.25, 0.75, 1)]
    assert found("message", "event") == [(START, "one"), (START, "two in the same second")]
    assert found("kind, state, open, free_mb", "alarm") == [(START, "disk_low", "active", 1, 310)]
    assert found("channel, value, message", "advice") == [(START, "dew_tank_setpoint", 11, "Raise it.")]
    assert found("value, previous", "command") == [(START, 11, 10.4)]
    assert found("value, error", '"write"') == [(START, 11, "no answer")]
    assert found("missed_ticks", "health") == [(START, 2)]
    assert found("sample, operator, stopped", "run") == [(START + 60, 'MDF "E1"', "李", START + 120)]
    assert found("text", "note") == [(START + 70, "door, opened=1\\")]
    assert [limit for _, limit in found("high_limit", "minute WHERE channel = 'chamber_rh'")] == [48, 52, 48]


awkward = st.text(" ,=\"\\#'湿a1", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(awkward, awkward, awkward)
@example("a,b=c d", "air flow", 'x" y=1 0\nsecond,chamber=forged v=1')
@example("C:\\", "a\\ b\\", "\\")
def test_names_and_notes_stay_text(influx, tag, key, note):
    measurement = f"m{abs(hash((tag, key, note)))}"
    line = influx_points.line(influx_points.series(measurement, chamber=tag), {key: 20, "note": note}, 0, 1)
    influx.post("/write", f"{line}\n{measurement} after=1 2")
    first, second = influx.query(f"SELECT * FROM {measurement}")
    restored = {name.replace("⧵", "\\"): value for name, value in first.items()}
    assert (restored[key], restored["note"]) == (20, note.replace("\n", " "))
    assert restored["chamber"].replace("⧵", "\\") == tag
    assert second["after"] == 1


def test_nothing_is_lost_when_the_server_is_killed_and_the_daemon_restarts(tmp_path, store):
    with influx_behind_nginx(tmp_path) as influx:
        add_minutes(store, 2)
        forward(tmp_path, influx.url, influx.bucket)
        influx.server.kill()
        add_minutes(store, 2)
        assert "connection refused" in forward(tmp_path, influx.plain_url, influx.bucket).error
        with running(forwarder(tmp_path, influx.url, influx.bucket)) as restarted:
            wait_for(lambda: "502" in restarted.error, "the outage")
            assert restarted.backlog_s(START + 1000) > 800
            influx.server.start()
            wait_for(lambda: restarted.backlog_s(START + 1000) == 0, "the backlog to drain")
            add_minutes(store, 1)  # left for the last attempt, at the stop
        assert_exact_copy(store, influx)


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (401, f"bad token {TOKEN}", "not authorised"),
        (403, "", "not authorised"),
        (404, "bucket not found", "that the bucket chamber exists"),
        (429, "", "HTTP 429"),
        (500, f"echo {TOKEN}", "HTTP 500"),
        (400, "plain HTTP sent to an HTTPS port", "every write is refused"),
        (200, "<html>Please log in</html>", "does not answer like InfluxDB"),
        (302, "", "does not answer like InfluxDB"),
    ],
)
def test_a_server_that_takes_nothing_costs_no_row(tmp_path, store, influx, caplog, status, body, words):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    add_minutes(store, 2)
    with HttpPeer(lambda _: (status, body)) as peer:
        settings = tmp_path, f"http://{peer.address}", "chamber", 'org = "my lab"\ntoken = { file = "token" }'
        assert words in forward(*settings).error
        peer.answer = relay(influx)
        forward(*settings)
    assert_exact_copy(store, influx)
    assert peer.posts[0].path == "/api/v2/write?org=my+lab&bucket=chamber&precision=ns"
    assert peer.posts[0].headers["Authorization"] == f"Token {TOKEN}"
    assert words in caplog.text
    assert TOKEN not in caplog.text + str(store.records(Event, ""))


def test_a_write_that_is_stored_but_answered_too_late_is_not_doubled(tmp_path, store, influx):
    add_minutes(store, 2)
    gave_up = threading.Event()
    with HttpPeer(lambda post: (relay(influx)(post), gave_up.wait(60))[0]) as peer:
        assert "no answer in time" in forward(tmp_path, f"http://{peer.address}", more="timeout = 0.2").error
        gave_up.set()
        forward(tmp_path, f"http://{peer.address}")
    assert_exact_copy(store, influx)


def test_batches_are_halved_for_a_server_that_finds_them_too_large(tmp_path, store, influx):
    add_minutes(store, 2)
    with HttpPeer(lambda post: (413, "") if len(post.body) > 3000 else relay(influx)(post)) as peer:
        assert forward(tmp_path, f"http://{peer.address}").rejection() is None
    assert_exact_copy(store, influx)


def test_batches_shrink_for_a_server_too_slow_for_large_ones(tmp_path, store, influx):
    add_minutes(store, 20)
    with (
        HttpPeer(lambda post: (504, "") if post.body.count("\n") > 400 else relay(influx)(post)) as peer,
        running(forwarder(tmp_path, f"http://{peer.address}")),
    ):
        wait_for(lambda: feed.cursor(store, "influxdb.seconds") == 1200, "the backlog to drain")
    assert_exact_copy(store, influx)


def test_the_backlog_grows_while_any_table_is_stuck(tmp_path, store):
    with (
        HttpPeer(lambda post: (500 if post.body.startswith("minute") else 204, "")) as peer,
        closing(forwarder(tmp_path, f"http://{peer.address}")) as one,
    ):
        for _ in range(3):
            add_minutes(store, 1)
            one.step()
        assert one.backlog_s(START + 180) == 179


def test_a_rejected_batch_raises_an_alarm_blocks_no_other_and_is_offered_again_at_the_next_start(
    tmp_path, store, influx
):
    add_minutes(store, 2)
    with HttpPeer(
        lambda post: (400, "no") if f" {START + 33}000" in post.body else relay(influx)(post)
    ) as peer:
        assert forward(tmp_path, f"http://{peer.address}").rejection().remark == "HTTP 400: no"
        add_minutes(store, 1)
        forward(tmp_path, f"http://{peer.address}")
        copied = {row["time"] for row in influx.query("SELECT chamber_rh FROM second")}
        assert copied == {time for time in range(START + 121, START + 181) if time % 50}
        forward(tmp_path, f"http://{peer.address}")  # still rejected, and still not forgotten
        peer.answer = relay(influx)
        forward(tmp_path, f"http://{peer.address}")
        assert_exact_copy(store, influx)
        peer.posts.clear()
        forward(tmp_path, f"http://{peer.address}")
        assert peer.posts == []


def test_a_field_of_the_wrong_type_on_the_real_server_holds_up_nothing_else(tmp_path, store, influx):
    influx.post("/write", f"second chamber_temp=20i {START}000000000")
    add_minutes(store, 2)
    assert "field type conflict" in forward(tmp_path, influx.url, influx.bucket).rejection().remark
    assert len(influx.query("SELECT mean FROM minute")) == 4


def test_a_missing_database_is_explained_and_a_new_one_gets_the_whole_record(tmp_path, store, influx):
    add_minutes(store, 2)
    forward(tmp_path, influx.plain_url, influx.bucket)
    other = Influx(influx.server, influx.url, f"{influx.bucket}_2")
    error = forward(tmp_path, other.plain_url, other.bucket).error
    other.query(error.partition("influx -execute ")[2].strip("'"))
    forward(tmp_path, other.plain_url, other.bucket)
    assert_exact_copy(store, other)


def test_forwarding_goes_on_when_the_cursor_cannot_be_saved(tmp_path, store, influx, monkeypatch):
    add_minutes(store, 100)
    with full_disk(monkeypatch):
        forward(tmp_path, influx.url, influx.bucket)
    assert_exact_copy(store, influx)


def test_influxdb_1_takes_a_user_and_any_password_as_the_token_on_both_paths(tmp_path, monkeypatch):
    password = "pass: wörd 1"
    with influxd_server(tmp_path, auth=True) as server, nginx_server(tmp_path, server.port) as proxy:
        influx = Influx(server, f"http://127.0.0.1:{proxy.port}", "chamber")
        influx.query(f"CREATE USER lab WITH PASSWORD '{password}' WITH ALL PRIVILEGES")
        influx.query("CREATE DATABASE chamber", u="lab", p=password)
        for url in (influx.plain_url, influx.url):
            config = InfluxConfig(url=url, token={"env": "TOKEN"})
            monkeypatch.setenv("TOKEN", "lab:wrong")
            with pytest.raises(OutageError, match="not authorised"):
                InfluxWriter(config).check_writable()
            monkeypatch.setenv("TOKEN", f"lab:{password}")
            InfluxWriter(config).check_writable()
        assert influx.query("SELECT ok FROM probe", u="lab", p=password)


@pytest.mark.parametrize(
    ("bucket", "exists"), [("chamber", True), ("chamber/autogen", True), ("chambre", False)]
)
def test_check_does_not_let_influxdb_3_create_a_mistyped_database(tmp_path, bucket, exists):
    listed = 200, '[{"iox::database":"_internal"},{"iox::database":"chamber"}]'
    with HttpPeer(
        lambda post: listed if "/v3/configure/database?format=json" in post.path else (204, "")
    ) as peer:
        config = configured(tmp_path, f'[influxdb]\nurl = "http://{peer.address}"\nbucket = "{bucket}"')
        (trial,) = try_outputs(config, False)
    assert trial.worked == exists == any(post.body for post in peer.posts)
    assert exists or "no database chambre, only _internal, chamber" in trial.outcome


def test_alarms_and_doubts_are_restated_while_they_stand_and_closed_after_a_restart(lab, influx):
    def latest(measurement):
        query = f"SELECT last(open) FROM {measurement} WHERE time > {lab.now}s - 2d AND time <= {lab.now}s"
        return [row["last"] for row in influx.query(query)]

    tables = f'[influxdb]\nurl = "{influx.url}"\nbucket = "{influx.bucket}"'
    with lab.daemon(tables):
        lab.doubts = (DoubtedSensor("chamber_rh", lab.now, "drift", 1.5),)
        lab.raise_("fault", "moisture")
        lab.wait(5 * 1440, 720)
        assert latest("standing") == latest("doubt") == [1]
    lab.doubts = ()
    lab.change("cleared", "fault")
    lab.now += 60
    with lab.daemon(tables):
        assert latest("standing") == latest("doubt") == [0]
    assert len(influx.query("SELECT listed FROM roster")) == 6
