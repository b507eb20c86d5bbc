"""Keeps a connection to an MQTT broker, reconnects it, and says why it is down."""

import asyncio
import socket
import ssl
import threading
import time
import uuid
from collections.abc import Callable
from typing import cast

from paho.mqtt.client import MQTT_ERR_SUCCESS, Client, MQTTMessageInfo, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from chamber.config.links import BrokerLogin
from chamber.devices.network import diagnose, reset_on_close
from chamber.records import Problem
from forecasting.errors import InputError

_KEEPALIVE_S = 5  # a cut cable shows within twice this
_FIRST_RETRY_S, _MAX_RETRY_S = 1.0, 4.0
_STOP_TIMEOUT_S = 2.0
_MAX_IN_FLIGHT = 10  # some brokers hang up on more
_EXPIRY_S = 2  # a broker keeps a message this long for a reader that is away


class Broker:
    """Connects with MQTT 5, in which a broker says when it denies a message, or else with 3.1.1.

    Each connection has a new client, because paho would send the last one's messages again.
    """

    client: Client

    def __init__(self, login: BrokerLogin, status_topic: str = "") -> None:
        self.connected = False
        self.problem: Problem | None = None  # None while connected, and until the first attempt has failed
        self._endpoint = endpoint = login.endpoint
        self._name = f"the broker at {endpoint.host}:{endpoint.port}"
        self._status_topic = status_topic  # it gets "offline" when the connection ends
        self._credentials = login.username, login.password.reveal() if login.password else None
        self._tls = _tls_context(login) if endpoint.scheme == "mqtts" else None
        self._login_result: ReasonCode | None = None
        self._abandoned: Client | None = None
        self._unconfirmed: dict[str, MQTTMessageInfo] = {}  # the latest message, by topic
        self._refusals: dict[int, ReasonCode] = {}  # by message id
        self._denials: dict[str, Problem] = {}  # by topic
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="MQTT", daemon=True)

    def start(self) -> None:
        self._thread.start()

    async def stop(self) -> None:
        if self.connected and self._status_topic:  # the broker sends the will only when a connection breaks
            last = self.publish(self._status_topic, "offline", retain=True, confirm=True)
            await wait_until(lambda: _is_answered(last) or self.problem, _STOP_TIMEOUT_S)
        self._stopping.set()
        if self.connected:
            self.client.disconnect()
            await wait_until(lambda: not self._thread.is_alive(), _STOP_TIMEOUT_S)

    def on_login(self) -> None:
        """A subclass may subscribe here. This runs in the connection's own thread, after each login."""

    def publish(self, topic: str, payload: str, *, retain: bool, confirm: bool) -> MQTTMessageInfo:
        """Publish a message. With `confirm`, an MQTT 5 broker answers, and soon drops it unless retained."""
        client, qos, properties = self.client, 0, None
        if confirm and client.protocol == MQTTv5:
            qos, properties = 1, Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            if not retain:
                properties.MessageExpiryInterval = _EXPIRY_S
        message = client.publish(topic, payload, qos, retain, properties)
        if confirm:
            self._unconfirmed[topic] = message
        return message

    async def deliver(self, topic: str, payload: str, timeout: float) -> Problem | None:
        """Publish once, and return why the broker did not accept it. It cannot then arrive later."""
        if self.connected:
            client, message = self.client, self.publish(topic, payload, retain=False, confirm=True)
            await wait_until(lambda: _is_answered(message) or self.problem, timeout)
            if _is_answered(message):
                return self.denials().get(topic)
            self._abandoned = client  # which resets the connection, with whatever it has queued
        return self.problem or Problem("timeout", "the broker does not answer")

    def denials(self) -> dict[str, Problem]:
        """Return the topics on which the last confirmed message was denied. Call it where you publish."""
        for topic, message in list(self._unconfirmed.items()):
            if _is_answered(message):
                del self._unconfirmed[topic]
                self._denials.pop(topic, None)
                if code := self._refusals.pop(message.mid, None):
                    reason = f"the broker does not let this user publish to {topic} ({str(code).lower()})"
                    self._denials[topic] = Problem("denied", reason)
        return self._denials

    def _keep_connected(self) -> None:
        wait = _FIRST_RETRY_S
        while not self._stopping.is_set():
            problem = self._connect_and_serve(MQTTv5)
            # Older brokers turn MQTT 5 away in various ways, and some just hang up.
            if problem.kind in ("denied", "disconnected") and not (self.connected or self._stopping.is_set()):
                problem = self._connect_and_serve(MQTTv311)
            if self.connected:
                wait = _FIRST_RETRY_S
            self.connected, self.problem = False, problem
            self._stopping.wait(wait)
            wait = min(2 * wait, _MAX_RETRY_S)

    def _connect_and_serve(self, version: MQTTProtocolVersion) -> Problem:
        """Run one connection until it ends, and return the reason."""
        self.client = client = self._new_client(version)
        self._login_result = None
        try:
            client.connect(self._endpoint.host, self._endpoint.port, _KEEPALIVE_S)
        except OSError as error:
            kind, reason = diagnose(error)
            return Problem(kind, f"cannot connect to {self._name}: {reason}")
        began = time.monotonic()
        try:
            while client.loop(0.25) == MQTT_ERR_SUCCESS and client is not self._abandoned:
                if self._stopping.is_set():
                    client.disconnect()
        except Exception as error:  # paho raises all manner of things at a packet that is not MQTT
            return Problem("disconnected", f"{self._name} sent something that makes no sense ({error!r})")
        finally:
            if (connection := client.socket()) is not None:
                self._on_socket_close(client, None, connection)
                connection.close()
        if self.connected:
            return Problem("disconnected", f"lost the connection to {self._name}")
        if self._login_result is not None:
            refusal = f"refused the login ({str(self._login_result).lower()})"
            return Problem("denied", f"{self._name} {refusal}; check username and password")
        if time.monotonic() - began >= _KEEPALIVE_S - 1:
            return Problem("timeout", f"{self._name} does not answer")
        remedy = "check whether it wants mqtts:// or a client certificate"
        return Problem("disconnected", f"{self._name} hung up; {remedy}")

    def _new_client(self, version: MQTTProtocolVersion) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, f"chamber{uuid.uuid4().hex[:16]}", protocol=version)
        client.max_inflight_messages_set(_MAX_IN_FLIGHT)
        # With this set, other threads only queue their packets, and ours alone uses the socket.
        client.on_socket_register_write = lambda *_: None
        client.on_connect = self._on_connect
        client.on_publish = self._on_publish
        client.on_socket_close = self._on_socket_close
        client.username_pw_set(*self._credentials)
        if self._tls:
            client.tls_set_context(self._tls)
        if self._status_topic:
            client.will_set(self._status_topic, "offline", qos=1, retain=True)
        return client

    def _on_connect(self, _client: Client, _: object, __: object, code: ReasonCode, ___: object) -> None:
        self._login_result = code
        if not code.is_failure:
            self.on_login()
            self.problem, self.connected = None, True

    def _on_publish(self, _client: Client, _: object, mid: int, code: ReasonCode, __: object) -> None:
        if code.is_failure:
            self._refusals[mid] = code
        else:
            self._refusals.pop(mid, None)  # ids come round again

    def _on_socket_close(self, _client: Client, _: object, connection: object) -> None:
        if not self._stopping.is_set():
            reset_on_close(cast(socket.socket, connection))


def _is_answered(message: MQTTMessageInfo) -> bool:
    """Return whether the broker has answered. If no answer was asked for, it is enough that it was sent."""
    return message.rc == MQTT_ERR_SUCCESS and message.is_published()


async def wait_until(condition: Callable[[], object], timeout: float) -> None:
    """Wait for something that the broker's thread brings about, or until the time is up."""
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.01)


def _tls_context(login: BrokerLogin) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=login.ca_file)
        if login.cert_file is not None:
            # With no password given, OpenSSL would prompt for one on the terminal.
            context.load_cert_chain(login.cert_file, login.key_file, password="")
    except OSError as error:
        files = ", ".join(str(path) for path in (login.ca_file, login.cert_file, login.key_file) if path)
        raise InputError(
            f"Cannot load {files}: {diagnose(error).detail}. Give PEM files, and a key with no passphrase."
        ) from None
    return context
