"""The real engine, store and outputs together, on the record's clock."""

import json

import numpy as np

from chamber import lockstep
from chamber.actions.context import ActionContext
from chamber.actions.events import declare_event
from chamber.actions.probes import Certificate, record_calibration
from chamber.actions.requests import acknowledge
from chamber.actions.runs import StartRequest, start_test, stop_test
from chamber.config.load import load_config
from chamber.outputs.deliveries import deliveries
from chamber.records import Alarm
from chamber.storage.integrity import verify
from chamber.storage.store import Store
from tests.chamber.samples import write_config
from tests.mqtt_peer import MqttPeer
from tests.servers import wait_for

SAMPLE = "MDF {16 mm} 板"
AIR_CHANGE = (
    'air_change = { device = "plc", address = 20, type = "int16", unit = "1/h", limits = [0.95, 1.05] }'
)


class Plant:
    def __init__(self):
        self.values = {"chamber_rh": 45.0, "chamber_temp": 23.0, "air_change": 1.0}
        self.door, self._noise = 0, np.random.default_rng(0)

    def advance(self, seconds):
        pass

    def read(self):
        noisy = {name: value + self._noise.uniform(-0.01, 0.01) for name, value in self.values.items()}
        return noisy | {"door": self.door}


class Bench:
    def __init__(self, folder, tables):
        channels = ["chamber_rh", "chamber_temp", "door"]
        self.path = write_config(folder, f'timezone = "UTC"\n{tables}', channels=channels, extra=AIR_CHANGE)
        self.config, self.plant = load_config(self.path), Plant()

    def run(self, minutes):
        lockstep.run(self.path, {"hall-a": self.plant}, minutes, outputs=True)

    def act(self, action, *arguments, **options):
        with Store.open(self.config.data_dir) as store:
            return action(
                ActionContext(store, self.config, self.config.chambers[0], "Li"), *arguments, **options
            )


def test_an_excursion_is_recalled_escalated_acknowledged_cleared_and_summed_up(tmp_path, hook):
    bench = Bench(
        tmp_path,
        f'[notify]\nurls = [{hook.url()}]\nescalate_to = [{hook.url("/head")}]\nsummary_at = "01:40"\n'
        f'heartbeat = "http://{hook.address}/beat"\nheartbeat_minutes = 10',
    )
    bench.run(5)
    bench.act(start_test, StartRequest(SAMPLE))
    bench.plant.values["air_change"] = 1.2
    bench.run(20)
    bench.run(50)
    bench.act(acknowledge, comment="Damper reset")
    bench.plant.values["air_change"] = 1.0
    bench.run(30)
    bench.act(stop_test)
    bench.run(1)

    def sequence(path):
        return [(each["title"], each["message"].partition("Time: ")[2][11:16]) for each in hook.notices(path)]

    excursion = "[hall-a] {}: out_of_tolerance (air_change)".format
    assert sequence("/") == [
        (excursion("Alarm"), "00:06"),
        (excursion("Reminder"), "01:06"),
        (excursion("Acknowledged"), "01:15"),
        (excursion("Cleared"), "01:20"),
        ("[Chamber Companion] Daily summary", ""),
        ("[hall-a] Alarm: test_at_risk", "01:45"),
    ]
    assert sequence("/head") == [(excursion("Escalated"), "00:36"), *sequence("/")[2:4]]
    assert sum(post.path == "/beat" for post in hook.posts) == 1 + 2 + 5 + 3
    messages = [each["message"] for each in hook.notices()]
    assert all(each.startswith("SIMULATED") and f"Sample: {SAMPLE}" in each for each in messages)
    _, _, acknowledged, cleared, summary, _ = messages
    assert "by Li" in acknowledged and "Damper reset" in acknowledged
    assert "Recording began at 2026-01-01T00:00:00+00:00." in summary
    assert "It is 1.00 1/h now" in cleared
    assert "0.9900 to 1.210. Minutes with no reading: 0. Minutes outside 0.95 to 1.05 1/h: 70." in summary
    with Store.open(bench.config.data_dir) as store:
        assert verify(store, summary.partition("Seal of the record: ")[2].split()[0]).ok
        first = store.records(Alarm, "hall-a")[0]
        sent = deliveries(store, "hall-a")[first.kind, first.subject, first.since]
    assert [each.purpose for each in sent] == ["change", "escalation", "reminder", *["change"] * 4]
    assert {each.outcome for each in sent} == {"delivered"}


def test_limits_events_and_seals_reach_mqtt_and_influxdb_marked_as_simulated(tmp_path, mosquitto, influx):
    with MqttPeer(mosquitto) as peer:
        bench = Bench(
            tmp_path,
            f'mqtt.url = "{peer.url}"\ninfluxdb = {{ url = "{influx.url}", bucket = "{influx.bucket}" }}',
        )
        bench.run(2)
        bench.act(record_calibration, Certificate("chamber_rh", "1", "2", "2025-12-01", "2026-12-01", 0.5, 1))
        bench.act(declare_event, "sampling", 10)
        bench.plant.door = 1
        bench.run(3)
        bench.plant.door = 0
        bench.run(2)

    def retained(topic):
        with MqttPeer(mosquitto) as late:
            return json.loads(wait_for(lambda: late.heard(f"chamber/{topic}"), topic)[-1].payload)

    limits = retained("hall-a/limits")
    assert limits["air_change"] == {"low": 0.95, "high": 1.05, "correction": 0}
    assert limits["chamber_rh"] == {"low": 42, "high": 48, "correction": 0.5}
    assert [(each["kind"], each["by"], each["end"][11:16]) for each in retained("hall-a/events")] == [
        ("sampling", "Li", "00:12"),
        ("door", "", "00:05"),
    ]
    assert retained("simulated") is True

    def column(query):
        return [list(row.values())[-1] for row in influx.query(query)]

    assert column("SELECT high_limit FROM minute WHERE channel = 'air_change'") == [1.05] * 7
    assert column("SELECT high_limit FROM minute WHERE channel = 'chamber_rh'") == [48] * 2 + [47.5] * 5
    assert sorted(column("SELECT message FROM planned")) == [
        "Door opening, 3 min.",
        "Sampling, 10 min, declared by Li.",
    ]
    assert set(column("SELECT source FROM status")) == {"simulated"}
    seals = column("SELECT seal FROM event")
    assert len(seals) == 3 and seals[-1] == retained("seal")["seal"]
    with Store.open(bench.config.data_dir) as store:
        assert all(verify(store, seal).ok for seal in seals)


def test_the_daily_summary_leaves_out_a_probe_that_is_in_a_salt_cell(tmp_path, hook):
    bench = Bench(tmp_path, f'[notify]\nurls = [{hook.url()}]\nsummary_at = "00:25"')
    bench.run(5)
    bench.act(declare_event, "calibration", 10)
    bench.plant.values["chamber_rh"] = 75.3
    bench.run(10)
    bench.plant.values["chamber_rh"] = 45.0
    bench.run(26)
    [summary] = [each["message"] for each in hook.notices()]
    [humidity] = [line for line in summary.splitlines() if line.startswith("Humidity")]
    assert "to 45.01. Minutes with no reading: 15. Minutes outside 42 to 48 %RH: 0." in humidity
