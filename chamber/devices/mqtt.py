"""A device that publishes its readings to an MQTT broker, and may take set points from it."""

import asyncio
import time
from collections.abc import Callable, Mapping

from chamber.config.devices import ChannelConfig, DeviceConfig
from chamber.devices import payloads
from chamber.devices.broker import CONNECT_WAIT_S
from chamber.devices.decoding import reject_faults, scaling
from chamber.devices.errors import STALE_AFTER_S, BadReadingError, DeviceError
from chamber.devices.subscriptions import Message, Subscriptions, Topic


async def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    """Wait on the event loop for something that paho's thread brings about."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(0.01)
    return True


class TopicChannel:
    def __init__(self, config: ChannelConfig, topic: Topic, max_age: float | None) -> None:
        self.config = config
        self.topic = topic
        self.scaling = scaling(config.scale, config.offset, 0, config.fahrenheit is True)
        self.problem = ""  # what was wrong with the last message
        self.last: float | None = None
        self._fault_codes = frozenset(config.fault_codes)
        self._max_age = max_age
        self._seen: Message | None = None
        self._stamp: float | None = None

    def take(self) -> float | None:
        """The value of a message that has not been taken before."""
        message = self.topic.latest
        if message is None or message is self._seen:
            return None
        self._seen = message
        if time.monotonic() - message.arrived >= STALE_AFTER_S:
            return None
        try:
            raw = self._raw(message)
        except BadReadingError as error:
            self.problem = str(error)
            return None
        self.problem = ""
        try:
            self.last = self.scaling.value(reject_faults(raw, self._fault_codes))
        except BadReadingError:
            return None  # the sensor's fault, not the link's
        return self.last

    def skip(self) -> None:
        self._seen = self.topic.latest

    def _raw(self, message: Message) -> float:
        config = self.config
        document = payloads.parse(message.payload)
        if config.time_path is not None:
            self._check_time(payloads.epoch_seconds(payloads.follow(document, config.time_path)))
        elif message.retained:
            raise BadReadingError("only a retained message has come, and its age is unknown")
        return payloads.number(payloads.follow(document, config.json_path) if config.json_path else document)

    def _check_time(self, stamp: float) -> None:
        age = time.time() - stamp
        if self._max_age is not None and not abs(age) <= self._max_age:
            side = "old" if age > 0 else "in the future"
            raise BadReadingError(f"the message is {abs(age):.0f} s {side}; check both clocks, or max_age")
        if stamp == self._stamp:
            raise BadReadingError("the message repeats the time of the one before")
        self._stamp = stamp


class MqttDevice:
    def __init__(
        self,
        config: DeviceConfig,
        channels: Mapping[str, ChannelConfig],
        subscriptions: Subscriptions,
        speed: float,
    ) -> None:
        self.config = config
        self.subscriptions = subscriptions
        subscriptions.add(str(channel.topic) for channel in channels.values())
        # Under accelerated time the sender's clock is not ours.
        max_age = config.max_age if speed == 1 else None
        self.channels = {
            name: TopicChannel(channel, subscriptions.topics[str(channel.topic)], max_age)
            for name, channel in channels.items()
        }

    @property
    def error(self) -> str:
        problems = (
            channel.topic.problem or f"{name}: {channel.problem}"
            for name, channel in self.channels.items()
            if channel.topic.problem or channel.problem
        )
        return self.subscriptions.broker.error or "; ".join(dict.fromkeys(problems))

    def take(self) -> dict[str, float]:
        return {
            name: value for name, channel in self.channels.items() if (value := channel.take()) is not None
        }

    async def write(self, name: str, value: float) -> float:
        """Publish once, then wait for the channel's own topic to show the result."""
        channel, broker = self.channels[name], self.subscriptions.broker
        await wait_until(lambda: broker.connected or broker.error, CONNECT_WAIT_S)
        if not broker.connected:
            raise DeviceError(broker.error or "the broker does not answer")
        # The ticks go on taking the channel's messages meanwhile, so the read-back has a reader of its own.
        reader = TopicChannel(channel.config, channel.topic, None)
        reader.skip()
        before = channel.last
        # QoS 0 and not retained: nothing may deliver this set point later, when it is no longer wanted.
        broker.client.publish(str(channel.config.write_topic), f"{channel.scaling.raw(value):.12g}")

        def answered() -> bool:
            found = reader.take()
            return found is not None and (abs(found - value) < 1e-9 or before not in (None, found))

        await wait_until(answered, self.config.max_age)
        if reader.last is None:
            raise DeviceError(f"{channel.config.topic} showed no value within {self.config.max_age:g} s")
        return reader.last
