"""Tries each configured output once, for a person who is commissioning."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from chamber.config.outputs import InfluxConfig, MqttOutputConfig, NotifyConfig
from chamber.config.root import Config
from chamber.devices.broker import CONNECT_WAIT_S, Broker


class Trial(NamedTuple):
    output: str
    worked: bool
    outcome: str


def try_outputs(config: Config, send_message: bool) -> Iterator[Trial]:
    if config.influxdb:
        yield _influx(config.influxdb)
    if config.mqtt:
        yield _mqtt(config.mqtt)
    if config.notify:
        yield from _notifications(config.notify, send_message)


def _influx(config: InfluxConfig) -> Trial:
    from chamber.outputs.influx_writer import InfluxWriter, OutageError

    with closing(InfluxWriter(config)) as writer:
        try:
            writer.prove_writable()
        except OutageError as outage:
            return Trial("InfluxDB", False, str(outage))
    return Trial("InfluxDB", True, f"{config.bucket} accepts writes")


def _mqtt(config: MqttOutputConfig) -> Trial:
    connected = threading.Event()
    broker = Broker(config, connected.set)
    broker.start()
    deadline = time.monotonic() + CONNECT_WAIT_S
    while not connected.wait(0.02) and not broker.error and time.monotonic() < deadline:
        pass
    outcome = "the broker accepts the login" if connected.is_set() else broker.error or "no answer"
    broker.stop()
    return Trial("MQTT output", connected.is_set(), outcome)


def _notifications(config: NotifyConfig, send_message: bool) -> Iterator[Trial]:
    from chamber.outputs.destinations import Notice, destinations

    for destination in destinations(config):
        if not send_message:
            yield Trial(destination.name, True, "the URL is well formed; --notify sends a test message")
        elif destination.send(Notice("[Chamber Companion] Test", "Alarms will arrive like this.")):
            yield Trial(destination.name, True, "a test message was sent")
        else:
            yield Trial(destination.name, False, "the message was not accepted; check the address and login")
