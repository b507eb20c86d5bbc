"""Simulator, daemon, mosquitto and InfluxDB, each a process of its own."""

import json

import numpy as np
import pytest
from paho.mqtt import subscribe

from chamber.records import Forecast
from chamber.storage.store import Store
from tests.hil.rig import Daemon, chamber_table
from tests.influx_server import influx_behind_nginx
from tests.servers import wait_for
from tests.simulator_process import simulator

NAME = "hall-a"
SPEED = 200


def tables(sim, broker, influx):
    """The chamber comes over Modbus and the room over MQTT."""
    mqtt = f"mqtt://127.0.0.1:{broker.port}"
    room = (
        'ambient_temp = { device = "room", topic = "chamber-sim/ambient_temp" }\n'
        'ambient_rh = { device = "room", topic = "chamber-sim/state", json_path = "ambient_rh" }\n'
        f'[chamber.devices.room]\nurl = "{mqtt}"\n'
    )
    outputs = f'[influxdb]\nurl = "{influx.url}"\nbucket = "{influx.bucket}"\n[mqtt]\nurl = "{mqtt}"\n'
    return outputs + chamber_table(sim.url, channels=("chamber_rh", "chamber_temp", "dew_tank"), extra=room)


def retained(broker, topic):
    return subscribe.simple(f"chamber/{topic}", hostname="127.0.0.1", port=broker.port).payload.decode()


def assert_influx_holds_exactly_the_store(influx, daemon):
    minutes, seconds = daemon.read(lambda store: (store.minutes(NAME).means(), store.seconds(NAME)))
    for channel in minutes.channels:
        queries = (
            (minutes, f"SELECT mean AS value FROM minute WHERE channel = '{channel}'"),
            (seconds, f"SELECT {channel} AS value FROM second"),
        )
        for series, query in queries:
            pairs = zip(series.times.tolist(), series.column(channel).tolist(), strict=True)
            stored = {time: value for time, value in pairs if not np.isnan(value)}
            assert stored
            assert {row["time"]: row["value"] for row in influx.query(query)} == stored
    forecasts = {each.target: each.rh.predicted for each in daemon.records(Forecast)}
    assert {row["time"]: row["rh"] for row in influx.query("SELECT rh FROM forecast")} == forecasts


def room_is_heard_after(time):
    return lambda store: np.isfinite(store.seconds(NAME, time).select(["ambient_rh"]).values).any()


def test_minutes_and_forecasts_reach_influxdb_and_mqtt(tmp_path, mosquitto, influx):
    with (
        simulator(tmp_path, speed=SPEED, mqtt=f"127.0.0.1:{mosquitto.port}") as sim,
        Daemon(tmp_path, tables(sim, mosquitto, influx), SPEED) as daemon,
    ):
        wait_for(lambda: influx.query("SELECT actual FROM score"), "a scored forecast", timeout=120)
        assert json.loads(retained(mosquitto, f"{NAME}/forecast"))["rh"]["predicted"] == pytest.approx(
            45, abs=3
        )
    assert_influx_holds_exactly_the_store(influx, daemon)


def test_nothing_is_lost_when_influxdb_the_broker_and_the_daemon_all_go_down(tmp_path, mosquitto):
    with (
        influx_behind_nginx(tmp_path) as influx,
        simulator(tmp_path, speed=SPEED, mqtt=f"127.0.0.1:{mosquitto.port}") as sim,
        Daemon(tmp_path, tables(sim, mosquitto, influx), SPEED) as daemon,
    ):
        wait_for(lambda: influx.query("SELECT mean FROM minute"), "a first minute")
        influx.server.kill()
        mosquitto.kill()
        daemon.run_for(240)
        broker_back = daemon.read(Store.last_second)
        mosquitto.start()
        daemon.wait_for(room_is_heard_after(broker_back), "the subscriptions to return")
        daemon.kill()
        daemon.start()
        daemon.run_for(120)
        influx.server.start()
        influx_back = daemon.read(Store.last_second)
        wait_for(lambda: influx.query(f"SELECT mean FROM minute WHERE time > {influx_back}s"), "the backlog")
        daemon.stop()
        assert_influx_holds_exactly_the_store(influx, daemon)
