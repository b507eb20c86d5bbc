"""Grafana itself is not run. Its queries are, against a real InfluxDB that a simulated run has filled."""

import json
import re
from pathlib import Path

import pytest

from chamber import lockstep
from chamber.forecast.training import MIN_TRAINING_MINUTES
from chamber.storage.runs import add_event, add_note, start_run
from chamber.storage.store import Store
from simulators.events import SensorFault
from simulators.scenarios import make_plant
from tests.chamber.outputs.running import configured
from tests.chamber.samples import write_config
from tests.http_peer import HttpPeer

GRAFANA = Path(__file__).parents[2] / "deploy" / "grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(GRAFANA.glob("dashboards/*.json"))}
MINUTES = MIN_TRAINING_MINUTES + 90  # long enough for a model, and for its intervals to be scored
NOW = lockstep.FIRST_START + 60 * MINUTES
NAME = "30 m³ (A/B)"
OUTPUT = 'rh_output = { device = "plc", address = 20 }\n'
CONTROL = '[chamber.control]\nmode = "auto"\nchannel = "dew_tank_setpoint"\nmin = 4\nmax = 20\nmax_step = 16'
UNTUNED = '\n[chamber.forecast]\nsearch = "none"'


def queries(dashboard):
    yield from ((each["name"], each["query"]) for each in dashboard["templating"]["list"])
    yield from ((each["name"], each["target"]["query"]) for each in dashboard["annotations"]["list"])
    yield from ((panel["title"], each["query"]) for panel in dashboard["panels"] for each in panel["targets"])


def as_grafana_sends(query, dashboard, now=NOW):
    start, end = (dashboard["time"][side].replace("now", "now()") for side in ("from", "to"))
    query = query.replace("$timeFilter", f"time >= {start} AND time <= {end}")
    # Without the format, Grafana leaves a value that begins with a digit unescaped.
    escaped = re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", NAME)
    query = query.replace("${chamber:regex}", escaped).replace("$chamber", NAME)
    return query.replace("now()", f"{now}s").replace("$__interval", "1m")


class WithOutput:
    """A plant that shows its humidity loop's output too."""

    def __init__(self, plant):
        self.advance, self.write, self._read = plant.advance, plant.write, plant.read

    def read(self):
        return self._read() | {"rh_output": 40.0}


@pytest.fixture(scope="module")
def filled(tmp_path_factory, shared_influx):
    """One sensor fails and recovers; another fails for good; a third sticks."""
    folder, influx = tmp_path_factory.mktemp("run"), shared_influx.new_database()
    tables = f'[influxdb]\nurl = "{influx.url}"\nbucket = "{influx.bucket}"'
    target = configured(folder, tables).chambers[0].target
    with Store.create(folder / "data") as store:
        run = start_run(store, NAME, NOW - 7200, "MDF", "Li", "en717-1", target)
        add_note(store, run.id, NOW - 3600, "Door opened")
        add_event(store, NAME, NOW - 200 * 60, "loading", 600, 7200, "Li")
    last_hour = 60 * (MINUTES - 60)
    faults = [
        SensorFault(last_hour, "ambient_rh", "silent"),
        SensorFault(last_hour + 600, "ambient_rh", "healthy"),
        SensorFault(last_hour, "ambient_temp", "silent"),
        SensorFault(last_hour, "chamber_temp", "stuck"),
    ]
    plant = make_plant("loading", 1, onset_minutes=MINUTES - 180, events=faults)
    with HttpPeer() as hook:
        path = write_config(
            folder, f"notify.urls = [{hook.url()}]\n{tables}", name=NAME, extra=OUTPUT + CONTROL + UNTUNED
        )
        path.write_text(path.read_text().replace("dew_point = {", "dew_point = { limits = [0, 20],"))
        lockstep.run(path, {NAME: WithOutput(plant)}, MINUTES, lockstep.FIRST_START, outputs=True)
    return influx


def run_panel(influx, name, title, now=NOW, index=0):
    query = [query for its_title, query in queries(DASHBOARDS[name]) if its_title == title][index]
    return influx.query(as_grafana_sends(query, DASHBOARDS[name], now))


# One test, so that parallel workers do not each repeat the run.
def test_the_dashboards_show_a_simulated_run(filled):
    assert len(DASHBOARDS) == 3
    for name, dashboard in DASHBOARDS.items():
        for title, query in queries(dashboard):
            now = NOW - 3600 if title == "Advice" else NOW  # none is given once the sensor sticks
            rows = filled.query(as_grafana_sends(query, dashboard, now))
            assert rows, (name, title)
            empty = [column for column in rows[0] if all(row[column] is None for row in rows)]
            assert not empty, (name, title)

    for name, column in (("chamber", "forecast"), ("all-chambers", "mean")):
        forecasts = run_panel(filled, name, "Humidity", index=1)
        assert max(row["time"] for row in forecasts if row[column] is not None) == NOW + 20 * 60

        lost = [
            row["subject"] for row in run_panel(filled, name, "Open alarms") if row["kind"] == "sensor_lost"
        ]
        assert lost == ["ambient_temp"]

        assert [row["channel"] for row in run_panel(filled, name, "Readings in doubt")] == ["chamber_temp"]

        assert run_panel(filled, name, "Advice") == []

        for title in ("Humidity now", "Humidity forecast", "Advice"):
            assert run_panel(filled, name, title, now=NOW + 3600) == [], "old data must not look fresh"
            assert run_panel(filled, name, title, now=NOW - 86400) == [], "nor data of a clock that strayed"

    assert {row["channel"] for row in run_panel(filled, "chamber", "Other channels with limits")} == {
        "dew_point"
    }
    ends = {row["title"]: row["until"] / 1000 for row in run_panel(filled, "chamber", "Planned events")}
    assert ends == {"door": NOW - 176 * 60, "loading": NOW - 190 * 60}
    idle = run_panel(filled, "chamber", "chamber", now=NOW + 100 * 86400)
    assert [row["value"] for row in idle] == [NAME]


def test_grafana_would_run_every_annotation():
    """Its InfluxDB data source looks only in `target`, and shows the time as the title unless given one."""
    annotations = [each for dashboard in DASHBOARDS.values() for each in dashboard["annotations"]["list"]]
    assert len(annotations) == 5
    for target in (each["target"] for each in annotations):
        assert target["fromAnnotations"] and target["rawQuery"]
        assert f'"{target["textColumn"]}"' in target["query"] and '"title"' in target["query"]


def test_no_query_reads_more_files_than_influxdb_3_core_allows():
    """That is 432. It makes one for each ten minutes in which a measurement has points."""
    minutes_in = {"m": 1, "h": 60, "d": 1440}
    for dashboard in DASHBOARDS.values():
        for title, query in queries(dashboard):
            query = query.replace(
                "$timeFilter", f"time > {dashboard['time']['from'].replace('now-', 'now() - ')}"
            )
            bounds = re.findall(r"time > now\(\)(?: - (\d+)([mhd]))?", query)
            assert len(bounds) == query.count(" FROM "), title
            minutes_a_file = 1440 if '"roster"' in query else 10
            assert all(int(n or 0) * minutes_in[unit or "m"] / minutes_a_file < 432 for n, unit in bounds), (
                title
            )


def test_every_panel_uses_the_provisioned_data_source():
    provisioned = re.search(r"uid: (\S+)", (GRAFANA / "provisioning/datasources/chamber.yaml").read_text())[1]
    used = {panel["datasource"]["uid"] for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]}
    assert used == {provisioned}
