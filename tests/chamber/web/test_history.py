"""A long record, through the API, the chart and the CSV."""

import csv
from datetime import datetime

import numpy as np
import pytest

from chamber.config.standards import find_standard
from chamber.records import Command, WriteResult
from chamber.series import Minutes
from chamber.storage.imports import add_history
from chamber.storage.runs import add_event, add_note, start_run
from chamber.storage.settings import CALIBRATION
from chamber.storage.trail import add_entry
from tests.chamber.views import lab
from tests.chamber.views.lab import NOW, START
from tests.chamber.web.operators import store_of

DAY = 86400
SPIKE, DIP, GAP = NOW - 14 * DAY - 3 * 3600, NOW - 20 * DAY + 420, (NOW - 9 * DAY, NOW - 8 * DAY)


def add_minutes(config, times):
    mean = np.full((len(times), 1), 45.0)
    low, high = mean - 0.1, mean + 0.1
    high[times == SPIKE], low[times == DIP] = 61.234567891, 30.01
    with store_of(config) as store:
        add_history(
            store,
            "hall-a",
            Minutes(times, ("chamber_rh",), mean, low, high, np.full(mean.shape, 60)),
            "log",
            NOW,
        )


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    config, times = lab.write_config(tmp_path_factory.mktemp("month")), np.arange(NOW - 21 * DAY, NOW + 1, 60)
    add_minutes(config, times[(times <= GAP[0]) | (times > GAP[1])])
    return config


def traces(figure, name, **having):
    return [each for each in figure["data"] if each["name"] == name and having.items() <= each.items()]


def line(figure, name):
    """The topmost panel's, by time."""
    trace = next(each for each in traces(figure, name) if "fill" not in each)
    return dict(zip(trace["x"], trace["y"], strict=True))


@pytest.mark.parametrize("hours", [21 * 24 + 1, 28 * 24, 366 * 24])
def test_thinning_keeps_each_extreme_each_reading_and_a_gap(month, serve, client, hours):
    url = serve(month, lab.board({"hall-a": lab.status()})).url
    minutes = client.get(url + f"api/chambers/hall-a?hours={hours}").json()["history"]["minutes"]
    rh = minutes["channels"]["chamber_rh"]
    assert (max(rh["max"]), min(rh["min"]), set(rh["mean"])) == (61.234567891, 30.01, {45.0})
    assert sum(rh["count"]) == 60 * (20 * 1440 + 1) and len(minutes["time"]) <= 1441
    assert minutes["time"] == sorted(set(minutes["time"]))

    figure = client.get(url + f"chart?hours={hours}").json()
    assert traces(figure, "Out of tolerance")[0]["y"] == [30.01, 61.234567891]
    assert {30.01, 61.234567891} <= set(traces(figure, "Measured", fill="toself")[0]["y"])
    (broken,) = (time for time, value in line(figure, "Measured").items() if value is None)
    assert GAP[0] < datetime.fromisoformat(broken + "Z").timestamp() < GAP[1]


def test_the_csv_has_every_minute_of_the_span_once(month, serve, client):
    url = serve(month, lab.board({})).url
    answer = client.get(url + "history.csv", params={"from": "2025-12-17T00:00", "to": "2025-12-19T12:00"})
    rows = list(csv.DictReader(answer.text.splitlines()))
    assert (len(rows), rows[0]["time"], rows[-1]["time"]) == (
        3600,
        "2025-12-17T00:01:00+00:00",
        "2025-12-19T12:00:00+00:00",
    )
    assert max(float(row["chamber_rh_max"]) for row in rows) == 61.234567891
    assert answer.headers["content-disposition"].endswith("hall-a_2025-12-17_0000_2025-12-19_1200.csv")


def test_a_span_that_makes_no_sense_is_refused(month, serve, client):
    url = serve(month, lab.board({})).url
    queries = (
        "hours=0",
        "hours=-1",
        "hours=8785",
        "hours=nan",
        "hours=1e99",
        "from=x",
        "from=2026-02-01&to=2026-01-01",
    )
    paths = "", "chart", "history.csv", "api/chambers/hall-a"
    assert {client.get(f"{url}{path}?{query}").status_code for path in paths for query in queries} == {400}


def test_the_past_keeps_its_limits_and_its_correction_and_what_happened_is_marked(tmp_path, serve, client):
    config, began = lab.write_config(tmp_path), NOW - 1800
    commands = [Command(START + 600 + second, "dew_tank_setpoint", 9.5, 10, "control") for second in range(3)]
    lab.record(
        config,
        [*lab.steady_minutes(), lab.WARNING, *(WriteResult(each.time, each, 9.5) for each in commands)],
    )
    with store_of(config) as store:
        run = start_run(store, "hall-a", began, "MDF", "Li", "gbt17657", find_standard("gbt17657"))
        add_note(store, run.id, began + 300, "<b>Seen</b>", "Li")
        add_event(store, "hall-a", START + 3600, "sampling", 600, 600, "Li")
        certificate = dict.fromkeys(("serial", "certificate", "date", "due"), "x") | {"channel": "chamber_rh"}
        certificate |= {"date": "2025-06-01", "correction": 3.0, "uncertainty": 1, "overdue_from": 2 * NOW}
        add_entry(store, "hall-a", CALIBRATION, "Li", certificate, NOW - 600)
    url = serve(config, lab.board({"hall-a": lab.status()})).url

    figure = client.get(url + "chart?hours=3").json()
    upper, measured = line(figure, "Limits"), line(figure, "Measured")
    assert (upper["2026-01-01T02:30:00"], upper["2026-01-01T02:30:01"]) == (48, 53)
    assert (measured["2026-01-01T02:50:00"], measured["2026-01-01T02:51:00"]) == (45, 48)
    outside = traces(figure, "Out of tolerance")[0]["x"]
    assert (outside[0], outside[-1]) == ("2026-01-01T02:31:00", "2026-01-01T02:50:00")
    assert line(figure, "Forecast")["2026-01-01T03:20:00"] == 51.25
    assert "<span>51.25</span>" in client.get(url).text
    marks = {
        name: traces(figure, name, mode="markers")[0]["text"]
        for name in ("Alarms", "Events", "Notes", "Writes")
    }
    assert marks["Alarms"] == ["01-01 03:00 Humidity near its limit"]
    assert marks["Events"][1:3] == ["01-01 01:00 Sampling, 10 min — Li", "01-01 02:30 Test 1 started: MDF"]
    assert marks["Notes"] == ["01-01 02:35 &lt;b&gt;Seen&lt;/b&gt; — Li"]
    assert marks["Writes"][0].endswith("9.50 °C<br>and 2 more")

    limits = client.get(url + "api/chambers/hall-a?hours=3").json()["history"]["limits"]
    assert [(each["test"], each["limits"]["chamber_rh"]) for each in limits[:2]] == [
        (None, [42, 48]),
        (1, [47, 53]),
    ]


def readout(figure):
    """What the topmost panel says under the pointer, as lines."""
    return [text.split("<br>") for text in traces(figure, "")[0]["text"]]


@pytest.mark.parametrize(
    ("change", "span", "times"),
    [
        (1_743_296_400, "from=2025-03-30T01:00&to=2025-03-30T04:00", ["01:50", "03:00", "03:10"]),
        (
            1_761_440_400,
            "from=2025-10-26T01:30&to=2025-10-26T03:30",
            ["02:50+02:00", "02:00+01:00", "02:10+01:00"],
        ),
    ],
)
def test_a_slow_logger_is_one_forward_line_in_the_labs_time_when_the_clocks_change(
    tmp_path, serve, client, change, span, times
):
    config = lab.write_config(tmp_path)
    config.write_text(config.read_text().replace('"UTC"', '"Europe/Berlin"'))
    add_minutes(config, change + 600 * np.arange(-1, 2))
    figure = client.get(serve(config, lab.board({})).url + f"chart?{span}").json()
    x = list(line(figure, "Measured"))
    assert np.diff(np.array(x, "datetime64[m]")).astype(int).tolist() == [10, 10]
    assert [lines[0][11:] for lines in readout(figure) if lines[1] != "No reading"] == times
    axis = figure["layout"]["xaxis"]
    assert axis["ticktext"][axis["tickvals"].index(x[1])][:5] == times[1][:5]
