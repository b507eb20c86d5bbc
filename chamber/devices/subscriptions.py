"""The latest message on each topic of one broker, within limits on size and rate."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from chamber.config.links import BrokerLogin
from chamber.devices.broker import Broker

MAX_PAYLOAD_BYTES = 64 * 1024
MAX_MESSAGES_PER_SECOND = 500  # on one topic
_MUTE_S = 10.0


class Message(NamedTuple):
    payload: bytes
    retained: bool  # kept by the broker from before we subscribed
    arrived: float  # monotonic


@dataclass
class Topic:
    latest: Message | None = None
    problem: str = ""
    muted_until: float | None = None
    window_start: float = 0.0
    window_count: int = 0


class Subscriptions:
    """paho's thread only files each message. Parsing waits for the tick, so it happens once a second."""

    def __init__(self, login: BrokerLogin, speed: float) -> None:
        self.topics: dict[str, Topic] = {}
        self.broker = Broker(login, self._subscribe_to_all)
        self.broker.client.on_message = self._file
        self.broker.client.on_subscribe = self._granted
        self._rate_limit = MAX_MESSAGES_PER_SECOND * speed
        self._asked: dict[int | None, str] = {}

    def add(self, names: Iterable[str]) -> None:
        """Call this before the broker is started."""
        for name in names:
            self.topics.setdefault(name, Topic())

    def unmute_due(self) -> None:
        now = time.monotonic()
        for name, topic in self.topics.items():
            if topic.muted_until is not None and now >= topic.muted_until:
                topic.muted_until = None
                self.broker.client.subscribe(name)

    def _subscribe_to_all(self) -> None:
        self._asked = {self.broker.client.subscribe(name)[1]: name for name in self.topics}

    def _granted(self, _client: Client, _: object, mid: int, codes: list[ReasonCode], __: object) -> None:
        name = self._asked.pop(mid, None)
        if name is not None and any(code.is_failure for code in codes):
            self.topics[name].problem = f"the broker does not let this user read {name}"

    def _file(self, _client: Client, _: object, message: MQTTMessage) -> None:
        try:
            topic = self.topics[message.topic]
        except (KeyError, UnicodeDecodeError):
            return  # an exception here would end paho's thread for good
        if topic.muted_until is not None:
            return
        now = time.monotonic()
        if now - topic.window_start >= 1:
            topic.window_start, topic.window_count = now, 0
        topic.window_count += 1
        if len(message.payload) > MAX_PAYLOAD_BYTES:
            self._mute(message.topic, f"a payload of more than {MAX_PAYLOAD_BYTES // 1024} KiB")
        elif topic.window_count > self._rate_limit:
            self._mute(message.topic, f"more than {MAX_MESSAGES_PER_SECOND} messages a second")
        else:
            topic.latest, topic.problem = Message(bytes(message.payload), message.retain, now), ""

    def _mute(self, name: str, excess: str) -> None:
        topic = self.topics[name]
        topic.problem = f"{name} carried {excess}, so it is ignored for {_MUTE_S:g} s"
        topic.muted_until = time.monotonic() + _MUTE_S
        self.broker.client.unsubscribe(name)
