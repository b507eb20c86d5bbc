"""Reads a device that publishes to an MQTT broker, and publishes its set points."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from chamber.config.devices import SIMULATOR_TOPICS, MqttChannel, MqttSettings, published_topic
from chamber.config.root import Config
from chamber.devices import payloads
from chamber.devices.broker import Broker, wait_until
from chamber.devices.decoding import Scaling
from chamber.devices.device import (
    STALE_AFTER_S,
    BadReadingError,
    ChannelInspection,
    Device,
    DeviceError,
    combined,
)
from chamber.records import Problem

MAX_PAYLOAD_BYTES = 64 * 1024
MAX_MESSAGES_PER_SECOND = 500  # on one topic
_MUTE_S = 10.0
_MISSED_MESSAGES = 2.5  # a slow sensor is overdue after this many of its intervals


class ReceivedMessage(NamedTuple):
    payload: bytes
    document: object  # the payload, parsed
    retained: bool  # kept by the broker from before we subscribed
    arrived: float  # monotonic


@dataclass
class TopicState:
    subscription: str  # the topic's name, with any $share/GROUP/ in front
    readers: list[Callable[[ReceivedMessage], None]] = field(default_factory=list)
    problem: Problem | None = None
    is_muted: bool = False
    window_start: float = 0.0
    window_count: int = 0


class Subscriber(Broker):
    """Hands each topic's messages to its readers, within limits on size and rate.

    Readers run in the broker's thread, so that the tick has only to collect what they found.
    """

    def __init__(self, settings: MqttSettings, speed: float) -> None:
        super().__init__(settings)
        self._topics: dict[str, TopicState] = {}  # by the name that messages carry
        self._rate_limit = MAX_MESSAGES_PER_SECOND * speed
        self._subscribing: dict[int | None, TopicState] = {}  # by the id of the request to subscribe

    def add(self, subscription: str, reader: Callable[[ReceivedMessage], None]) -> TopicState:
        """Add a subscription. Call this before `start`."""
        name = published_topic(subscription)
        topic = self._topics.setdefault(name, TopicState(subscription))
        if subscription == name:
            topic.subscription = name  # this brings every message, so it serves a share's reader too
        topic.readers.append(reader)
        return topic

    def on_login(self) -> None:
        self.client.on_message, self.client.on_subscribe = self._on_message, self._on_suback
        requests = ((self.client.subscribe(topic.subscription), topic) for topic in self._topics.values())
        self._subscribing = {request_id: topic for (_, request_id), topic in requests}

    def _on_suback(self, _client: Client, _: object, mid: int, codes: list[ReasonCode], __: object) -> None:
        topic = self._subscribing.pop(mid, None)
        if topic is not None and codes[0].is_failure:
            reason = f"the broker does not let this user read {topic.subscription} ({str(codes[0]).lower()})"
            topic.problem = Problem("denied", reason)

    def _on_message(self, _client: Client, _: object, message: MQTTMessage) -> None:
        topic, now = self._topics.get(message.topic), time.monotonic()
        if topic is None or topic.is_muted:
            return
        if now - topic.window_start >= 1:
            topic.window_start, topic.window_count = now, 0
        topic.window_count += 1
        if len(message.payload) > MAX_PAYLOAD_BYTES:
            self._mute(topic, f"a payload of more than {MAX_PAYLOAD_BYTES // 1024} KiB")
        elif topic.window_count > self._rate_limit:
            self._mute(topic, f"more than {MAX_MESSAGES_PER_SECOND} messages a second")
        else:
            payload, topic.problem = bytes(message.payload), None
            parsed = ReceivedMessage(payload, payloads.parse(payload), message.retain, now)
            for read in topic.readers:
                read(parsed)

    def _mute(self, topic: TopicState, excess: str) -> None:
        def unmute() -> None:
            topic.is_muted = False
            self.client.subscribe(name)

        name, topic.is_muted = topic.subscription, True
        topic.problem = Problem("bad_value", f"{name} carried {excess}, so it is ignored for {_MUTE_S:g} s")
        self.client.unsubscribe(name)
        threading.Timer(_MUTE_S, unmute).start()  # a daemon thread, as this one is


class Sample(NamedTuple):
    value: float
    arrived: float  # monotonic


class Reader:
    """Reads one channel from every message on its topic, as some senders send each key by itself."""

    def __init__(self, channel: MqttChannel, max_age: float, config: Config) -> None:
        self.channel = channel
        self.latest: Sample | None = None
        self.payload: bytes | None = None  # from the last message for this channel, or else from any
        self.error: Problem | None = None  # what was wrong with the last message for this channel
        self.absence: Problem | None = None  # set while the messages are for other channels
        self.scaling = Scaling(channel)
        self._max_age, self._config = max_age, config
        self._heard_at = time.monotonic()
        self._has_heard = False
        self._interval = 0.0
        self._taken: Sample | None = None
        self._last_timestamp: float | None = None

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - self._heard_at > max(self._max_age, _MISSED_MESSAGES * self._interval)

    def take(self) -> float | None:
        latest, taken = self.latest, self._taken
        self._taken = latest
        if latest is None or latest is taken or time.monotonic() - latest.arrived >= STALE_AFTER_S:
            return None
        return latest.value

    def read(self, message: ReceivedMessage) -> None:
        channel, found = self.channel, message.document
        try:
            if channel.json_path:
                found = payloads.follow(found, channel.json_path)
            elif channel.field:
                found = payloads.field(message.payload, channel.field, channel.separator or ",")
        except BadReadingError as error:
            self.absence, self.payload = error.problem, self.payload or message.payload
            return
        self._interval = message.arrived - self._heard_at if self._has_heard else 0.0
        self._heard_at, self._has_heard = message.arrived, True
        self.absence, self.payload = None, message.payload
        try:
            self._check_age(message)
            raw = payloads.number(found)
        except BadReadingError as error:
            self.error = error.problem
            return
        self.error = None
        with suppress(BadReadingError):  # the sensor's fault, not the link's
            self.latest = Sample(self.scaling.checked_value(raw), message.arrived)

    def _check_age(self, message: ReceivedMessage) -> None:
        if self.channel.time_path is None:
            if message.retained:
                raise BadReadingError("only a retained message has come, and its age is unknown", "no_data")
            return
        now, written = time.time(), payloads.follow(message.document, self.channel.time_path)
        stamp = payloads.epoch_seconds(written, self._config.timezone, now)
        # Under accelerated time the sender's clock is not ours.
        if self._config.speed == 1 and not abs(now - stamp) <= self._max_age:
            side = "old" if now > stamp else "in the future"
            raise BadReadingError(
                f"the message is {abs(now - stamp):.0f} s {side}; check both clocks, timezone, or max_age",
                "no_data",
            )
        if stamp == self._last_timestamp:
            raise BadReadingError("the message repeats the time of the one before", "no_data")
        self._last_timestamp = stamp


class MqttDevice(Device):
    def __init__(
        self, settings: MqttSettings, channels: Mapping[str, MqttChannel], broker: Subscriber, config: Config
    ) -> None:
        self._settings, self._broker = settings, broker
        self._readers = {name: Reader(each, settings.max_age, config) for name, each in channels.items()}
        self._topics = {name: broker.add(one.channel.topic, one.read) for name, one in self._readers.items()}
        self._write_topics = {each.write_topic for each in channels.values()}
        self._has_heard_the_simulator = False
        if config.speed != 1:
            broker.add(f"{SIMULATOR_TOPICS}state", self._on_simulator_message)

    def problem(self) -> Problem | None:
        if not self._broker.connected:
            return self._broker.problem
        problems = [each for topic, each in self._broker.denials().items() if topic in self._write_topics]
        for name, reader in self._readers.items():
            own = reader.error or (reader.absence if reader.absence and reader.is_overdue else None)
            if of_topic := self._topics[name].problem:
                problems.append(of_topic)
            elif own:
                problems.append(Problem(own.kind, f"{name}: {own.detail}"))
        if not problems and all(reader.is_overdue for reader in self._readers.values()):
            return Problem("no_data", "the broker is there, but nothing is being published on its topics")
        return combined(problems)

    def take(self) -> dict[str, float]:
        return {name: value for name, one in self._readers.items() if (value := one.take()) is not None}

    async def inspect(self) -> list[ChannelInspection]:
        timeout, readers = self._settings.max_age, self._readers
        await wait_until(lambda: self._broker.problem or all(one.latest for one in readers.values()), timeout)
        return [self._inspection(name, reader) for name, reader in readers.items()]

    async def is_simulator(self) -> bool:
        if self._has_heard_the_simulator:
            return True
        raise DeviceError(*self._broker.problem or Problem("no_data", f"{SIMULATOR_TOPICS}state is silent"))

    async def write(self, channel: str, value: float) -> float:
        """Publish once, then wait for the channel's own topic to show the result."""
        broker, reader, timeout = self._broker, self._readers[channel], self._settings.max_age
        await wait_until(lambda: broker.connected or broker.problem, timeout)
        before, topic = reader.latest, str(reader.channel.write_topic)
        payload = f"{reader.scaling.raw(value):.12g}"
        if problem := await broker.deliver(topic, payload, self._settings.timeout):
            raise DeviceError(*problem)

        def answered() -> bool:
            now = reader.latest
            if now is None or now is before:
                return False
            return abs(now.value - value) < 1e-9 or (before is not None and now.value != before.value)

        await wait_until(answered, timeout)
        if reader.latest is None or reader.latest is before:
            raise DeviceError("no_data", f"{reader.channel.topic} showed no value within {timeout:g} s")
        return reader.latest.value

    def _inspection(self, name: str, reader: Reader) -> ChannelInspection:
        raw = " ".join((reader.payload or b"")[:40].decode(errors="replace").split())
        found = ChannelInspection(name, reader.channel.topic, raw)
        if reader.latest:
            found.value = reader.latest.value
        elif problem := self._broker.problem or self._topics[name].problem or reader.error or reader.absence:
            found.problem = problem.detail
        elif reader.payload is None:
            found.problem = f"nothing was published within {self._settings.max_age:g} s"
        else:
            found.problem = "the sensor reports a fault"
        return found

    def _on_simulator_message(self, message: ReceivedMessage) -> None:
        self._has_heard_the_simulator |= not message.retained
