"""Tries each configured output once, for a person who is commissioning."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from chamber.config.outputs import InfluxConfig, MqttOutputConfig
from chamber.config.root import Config
from chamber.devices.broker import Broker, wait_until
from chamber.outputs.heartbeat import beat, heartbeat_url
from chamber.outputs.notices import PRODUCT, Notice, page_link
from chamber.records import Problem
from chamber.wording import Wording

_BROKER_TIMEOUT_S = 12.0  # just over paho's own wait, for each of two versions of MQTT


class OutputCheck(NamedTuple):
    output: str
    worked: bool
    outcome: str


def try_outputs(config: Config, send_message: bool) -> Iterator[OutputCheck]:
    if config.influxdb:
        yield _try_influx(config.influxdb)
    if config.mqtt:
        problem = asyncio.run(try_publishing(config.mqtt))
        outcome = problem.detail if problem else "the broker accepts messages"
        yield OutputCheck("MQTT output", not problem, outcome)
    if config.notify is None:
        return
    from chamber.outputs.destinations import destinations  # Apprise is slow to load

    say, link = Wording.of(config), page_link(config.web)
    notice = Notice(f"[{PRODUCT}] {say('notice-heading.trial')}", say("notice.trial"), "failure", link)
    for destination in destinations(config.notify):
        if send_message and destination.send(notice):
            yield OutputCheck(destination.name, True, "a test message was sent")
        elif (failure := destination.check()) or send_message:
            error = failure.detail if failure else "the message was not accepted; check the address and login"
            yield OutputCheck(destination.name, False, error)
        else:
            yield OutputCheck(destination.name, True, "the URL is well formed; --notify sends a test message")
    if config.notify.heartbeat is not None:
        url = heartbeat_url(config.notify.heartbeat)
        # Unasked, a beat would tell the watcher that a stopped daemon is alive.
        error = beat(url) if send_message else ""
        success = "it was called once" if send_message else "the URL is well formed; --notify calls it once"
        yield OutputCheck("notify.heartbeat", not error, error or success)


def _try_influx(config: InfluxConfig) -> OutputCheck:
    from chamber.outputs.influx_writer import InfluxWriter, OutageError

    with closing(InfluxWriter(config)) as writer:
        try:
            writer.check_database_exists()
            writer.check_writable()
        except OutageError as outage:
            return OutputCheck("InfluxDB", False, str(outage))
    return OutputCheck("InfluxDB", True, f"{config.bucket} accepts writes")


async def try_publishing(config: MqttOutputConfig) -> Problem | None:
    """Log in, and publish one empty message that is not retained."""
    broker = Broker(config)
    broker.start()
    await wait_until(lambda: broker.connected or broker.problem, _BROKER_TIMEOUT_S)
    problem = await broker.deliver(f"{config.prefix.rstrip('/')}/check", "", _BROKER_TIMEOUT_S)
    await broker.stop()
    return problem
