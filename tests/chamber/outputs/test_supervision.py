"""No output fails in silence, even through a bug of its own."""

import threading
from contextlib import contextmanager

import pytest

from chamber.outputs import worker
from chamber.outputs.destinations import Destination
from chamber.outputs.influx import InfluxForwarder
from chamber.outputs.notifier import Notifier
from tests.mqtt_peer import MqttPeer
from tests.servers import wait_for


@contextmanager
def broken(monkeypatch, owner, method, error):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(owner, method, fail)
        yield


@pytest.mark.parametrize(
    ("owner", "method", "name"),
    [(Destination, "send", "notify.urls[1] (JSON)"), (Notifier, "step", "Notifications")],
)
def test_a_thread_that_fails_is_reported_and_the_alarm_still_arrives(
    lab, hook, monkeypatch, owner, method, name
):
    with lab.daemon(f"notify.urls = [{hook.url()}]"):
        with broken(monkeypatch, owner, method, KeyError):
            lab.raise_()
        assert wait_for(lab.troubles, "the report") == {name: "crashed"}
        lab.wait(1)
        assert [notice["title"] for notice in hook.notices()] == [
            "[hall-a] Alarm: out_of_tolerance (chamber_rh)"
        ]
        lab.wait(2)
        assert lab.troubles() == {}


def test_an_alarm_goes_out_bare_if_its_message_cannot_be_written(lab, hook, monkeypatch):
    with lab.daemon(f"notify.urls = [{hook.url()}]"), broken(monkeypatch, Notifier, "_sample", KeyError):
        lab.raise_()
        assert lab.troubles() == {"Notifications": "crashed"}
    assert [notice["message"] for notice in hook.notices()] == ["out_of_tolerance at 0"]


def test_the_backlog_grows_while_the_forwarder_keeps_crashing(lab, hook, monkeypatch):
    with lab.daemon(f'influxdb.url = "http://{hook.address}"'):
        with broken(monkeypatch, InfluxForwarder, "_forward", KeyError):
            for _ in range(3):
                lab.wait(10, 10)
                wait_for(lambda: lab.troubles() == {"InfluxDB": "crashed"}, "the report")
            assert lab.outputs.influx_backlog_s(lab.now) == 1200
        wait_for(lambda: (lab.wait(1), lab.troubles() == {})[1], "its recovery")
        assert lab.outputs.influx_backlog_s(lab.now) == 0


def test_a_thread_that_hangs_is_reported(lab, hook, monkeypatch):
    release = threading.Event()
    with lab.daemon(f'influxdb.url = "http://{hook.address}"'), monkeypatch.context() as patch:
        patch.setattr(worker, "_STUCK_S", 0.05)
        patch.setattr(InfluxForwarder, "_forward", lambda _: not release.wait(60))
        lab.outputs._influx.wake()
        wait_for(lambda: lab.troubles() == {"InfluxDB": "stuck"}, "the report")
        assert lab.outputs.influx_backlog_s(lab.now + 1000) == 1000
        release.set()


def test_a_lost_broker_is_reported(lab, mosquitto, quick_retries):
    with MqttPeer(mosquitto) as peer, lab.daemon(f'mqtt.url = "{peer.url}"'):
        wait_for(lambda: peer.heard("chamber/hall-a/alarms"), "the connection")
        assert lab.troubles() == {}
        mosquitto.kill()
        wait_for(lambda: (lab.wait(1), lab.troubles() == {"MQTT output": "mqtt"})[1], "the report")
