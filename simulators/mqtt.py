"""Serves the chamber as a client of an MQTT broker."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from simulators.serving import LivePlant, Server

log = logging.getLogger(__name__)

CONNECT_TIMEOUT = 30


def parse_broker(text: str) -> tuple[str, int]:
    with suppress(ValueError):
        address = urlsplit(f"//{text.removeprefix('mqtt://')}")
        if address.hostname and not (address.path or address.username):
            return address.hostname, address.port or 1883
    raise ValueError("--mqtt needs HOST or HOST:PORT, such as 127.0.0.1:1883")


def write_setpoint(live: LivePlant, message: MQTTMessage) -> None:
    # A retained command was meant for an earlier run.
    if not message.retain:
        try:
            live.write(message.topic.split("/")[-2], float(message.payload))
        except ValueError as error:
            log.warning("ignored a message on %s: %s", message.topic, error)


async def on_broker(
    server: Server, address: str, prefix: str, user: str | None, password: str | None
) -> None:
    """Return once set points can be written. If the broker restarts later, the client reconnects."""
    if not prefix or {"+", "#"} & set(prefix):
        raise ValueError(f"the MQTT prefix must be a topic without + or #, not {prefix!r}")
    host, port = parse_broker(address)
    # Only the event loop may touch the plant, and paho calls back in a thread of its own.
    in_loop: Callable[..., Any] = asyncio.get_running_loop().call_soon_threadsafe
    answers: asyncio.Queue[ReasonCode] = asyncio.Queue()
    published = None

    def connected(client: Client, _data: object, _flags: object, reason: ReasonCode, _more: object) -> None:
        if reason.is_failure:
            in_loop(answers.put_nowait, reason)
        else:
            client.subscribe(f"{prefix}/+/set", qos=1)

    def publish() -> None:
        nonlocal published
        plant = server.live.now()
        if plant.seconds != published:
            published, readings = plant.seconds, plant.read()
            for channel, value in readings.items():
                client.publish(f"{prefix}/{channel}", value)
            client.publish(f"{prefix}/state", json.dumps({"seconds": published, **readings}))

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = connected
    client.on_subscribe = lambda _client, _data, _id, reasons, _more: in_loop(answers.put_nowait, reasons[0])
    client.on_message = lambda _client, _data, message: in_loop(write_setpoint, server.live, message)
    client.username_pw_set(user, password)
    client.reconnect_delay_set(1, 5)
    where = f"the MQTT broker at {host}:{port}"
    try:
        client.connect(host, port)
        client.loop_start()
        server.callback(client.loop_stop)
        server.callback(client.disconnect)
        answer = await asyncio.wait_for(answers.get(), CONNECT_TIMEOUT)
    except OSError as error:
        reason = str(error) or "no answer"
        raise OSError(f"cannot reach {where} ({reason}); start it, or check the address") from None
    if answer.is_failure:
        raise OSError(f"{where} refused ({answer}); check the user and password")
    server.repeat(publish)
    server.interfaces.append(f"MQTT through {host}:{port}, under {prefix}/")
