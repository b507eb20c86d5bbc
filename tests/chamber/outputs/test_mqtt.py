import asyncio
import json
import signal

import pytest

from chamber.board import Board
from chamber.config.outputs import MqttOutputConfig
from chamber.outputs import mqtt
from chamber.outputs.mqtt import MqttPublisher
from chamber.outputs.trial import try_publishing
from chamber.records import Advice, Alarm, DoubtedSensor, Forecast, Prediction, Status
from tests.chamber.outputs.running import configured, running
from tests.hil.rig import Daemon, chamber_table
from tests.modbus_peer import Peer
from tests.mqtt_peer import MqttPeer, restricted_broker
from tests.servers import wait_for

pytestmark = pytest.mark.usefixtures("quick_retries")

NOW = 1_800_000_000
STATUS = Status(
    NOW,
    {"chamber_rh": 45.12, "target": 3.0},
    Forecast(NOW, NOW + 1200, "model", 1, Prediction(46.0, None, float("nan"), 45.1, (46.0,))),
    None,
    (Alarm(NOW, "sensor_lost", "dew_tank", "active", NOW - 60, "Lost."),),
    NOW - 3600,
    None,
    Advice(NOW, "dew_tank_setpoint", 10.5, 10.4, "raise", "Raise it.", NOW + 600, None),
    "advise",
    (DoubtedSensor("chamber_rh", NOW - 600, "drift", 1.5),),
)


def publisher(folder, broker, name="hall-a"):
    tables = f'timezone = "UTC"\n[mqtt]\nurl = "mqtt://127.0.0.1:{broker.port}"\nprefix = "lab"'
    return MqttPublisher(configured(folder, tables), Board(lambda: NOW, {name: STATUS}))


def latest(peer, topic):
    return wait_for(lambda: peer.heard(topic), topic)[-1].payload


def test_state_forecast_alarms_and_advice_are_published_with_iso_times(tmp_path, mosquitto):
    with MqttPeer(mosquitto) as peer, running(publisher(tmp_path, mosquitto, "厅 a/b+#")):
        state, forecast, alarms, doubts, advice = (
            json.loads(latest(peer, f"lab/厅 a%2Fb%2B%23/{part}"))
            for part in ("state", "forecast", "alarms", "doubts", "advice")
        )
    assert (state["time"], state["readings"]) == ("2027-01-15T08:00:00+00:00", STATUS.readings)
    assert (forecast["target"], forecast["rh"]["upper"]) == ("2027-01-15T08:20:00+00:00", None)
    assert [(each["kind"], each["since"]) for each in alarms] == [
        ("sensor_lost", "2027-01-15T07:59:00+00:00")
    ]
    assert doubts == [
        {"channel": "chamber_rh", "since": "2027-01-15T07:50:00+00:00", "reason": "drift", "error": 1.5}
    ]
    assert (advice["value"], advice["ready_with"]) == (10.5, "2027-01-15T08:10:00+00:00")


def test_a_restarted_broker_is_told_again_and_a_clean_stop_leaves_no_readings_behind(tmp_path, mosquitto):
    with running(publisher(tmp_path, mosquitto)):
        for _ in range(2):
            mosquitto.stop()
            mosquitto.start()
            with MqttPeer(mosquitto) as peer:
                assert latest(peer, "lab/hall-a/advice")
                assert latest(peer, "lab/status") == b"online"
    with MqttPeer(mosquitto) as peer:
        wait_for(lambda: latest(peer, "lab/status") == b"offline", "the goodbye")
        assert latest(peer, "lab/hall-a/forecast")
    assert peer.heard("lab/hall-a/state") == []


def test_a_denied_topic_is_named_until_the_brokers_rules_are_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "_PERMISSION_RECHECK_S", 0.1)
    rules = "topic readwrite lab/#\ntopic deny lab/hall-a/alarms\ntopic deny lab/hall-a/state"
    with restricted_broker(tmp_path, rules) as broker, running(publisher(tmp_path, broker)) as output:
        for topic in ("lab/hall-a/alarms", "lab/hall-a/state"):
            wait_for(lambda topic=topic: f"not let this user publish to {topic}" in output.error, topic)
            (tmp_path / "rules").write_text(rules := rules.replace(f"topic deny {topic}", ""))
            broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not output.error, "the all-clear")
        with MqttPeer(broker) as peer:
            assert latest(peer, "lab/hall-a/alarms")


def test_a_trial_finds_out_whether_publishing_is_allowed(tmp_path):
    def trial(prefix):
        return asyncio.run(
            try_publishing(MqttOutputConfig(url=f"mqtt://127.0.0.1:{broker.port}", prefix=prefix))
        )

    with restricted_broker(tmp_path, "topic write lab/a/#") as broker:
        assert trial("lab/a") is None
        assert trial("lab").kind == "denied"
    assert trial("lab").kind == "refused"


def test_the_will_tells_of_a_daemon_that_is_killed(tmp_path, mosquitto):
    with MqttPeer(mosquitto) as peer, Peer({1: {0: 4512}}) as device:
        tables = f'[mqtt]\nurl = "{peer.url}"\n{chamber_table(device.url, channels=["chamber_rh"])}'
        with Daemon(tmp_path, tables) as daemon:
            wait_for(lambda: b"45.12" in latest(peer, "chamber/hall-a/state"), "a reading")
            daemon.kill()
            wait_for(lambda: latest(peer, "chamber/status") == b"offline", "the will")
