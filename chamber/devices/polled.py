"""Polls the devices that must be asked for their readings, and shares a link among them."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Hashable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, ClassVar, NamedTuple

from chamber.config.devices import PolledSettings
from chamber.devices.decoding import Scaling
from chamber.devices.device import (
    STALE_AFTER_S,
    BadReadingError,
    Change,
    ChannelInspection,
    Device,
    DeviceError,
    FaultCodeError,
    MalformedReplyError,
    RefusalError,
    UnreachableError,
    combined,
)
from chamber.devices.link import Link, UnitSettings
from chamber.records import Problem

# After waiting in vain for a dead device, leave the link to the others for a whole round.
_RETRY_AFTER_S = 1.0
# The wait is longer where each timeout desyncs the other devices for some seconds.
_RETRY_BESIDE_ANONYMOUS_S = 30.0


class AddressRange(NamedTuple):
    """A range of addresses is read in one request. A text command is an area with one address."""

    area: str
    address: int = 0
    size: int = 1

    def __str__(self) -> str:
        if self.size == 1:
            return f"{self.area} {self.address}"
        return f"{self.area}s {self.address}-{self.address + self.size - 1}"


Replies = Mapping[AddressRange, bytes]


def plan_blocks(
    spans: Iterable[AddressRange], max_gap: int, longest: int
) -> dict[AddressRange, list[AddressRange]]:
    """Join neighbouring spans into requests. No more than `max_gap` unlisted addresses in a row are read."""
    blocks: dict[AddressRange, list[AddressRange]] = {}
    for span in sorted(set(spans)):
        last = next(reversed(blocks), None)
        if last and span.area == last.area and span.address <= last.address + last.size + max_gap:
            joined = last._replace(size=max(last.size, span.address + span.size - last.address))
            if joined.size <= longest:
                blocks[joined] = [*blocks.pop(last), span]
                continue
        blocks[span] = [span]
    return blocks


class Decoder(ABC):
    """Knows where one channel of a polled device is, and decodes it."""

    where: str  # names the address for a person
    span: AddressRange
    other_spans: tuple[AddressRange, ...] = ()  # the value depends on these too

    def __init__(self, channel: Any) -> None:
        self.channel, self.scaling = channel, Scaling(channel)

    @abstractmethod
    def value(self, replies: Replies) -> float:
        """Decode the reading. Raises BadReadingError if there is none, and KeyError for a span not read."""

    def show(self, replies: Replies) -> str:
        """Return the raw data, for a person."""
        return replies[self.span].hex(" ", -2).upper()

    def value_with(self, replies: Replies, change: Change) -> float:
        """Decode the reading as other keys would. Raises ValueError if they do not suit the channel."""
        changed = self.channel.model_validate(self.channel.model_dump(exclude_unset=True) | change)
        return type(self)(changed).value(replies)


class PolledDevice(Device):
    """Polls and inspects for any protocol. A driver supplies `fetch`, and a `Decoder` for each channel."""

    link: Link  # on joining a bus, it is exchanged for the one that the bus has
    signature: ClassVar[AddressRange]  # where the simulator has its name
    longest_read: ClassVar[int] = 1  # addresses in one request
    address_hint: ClassVar[str] = ""  # for a person whose address was refused
    bus_key: Hashable = None  # devices at one address share a link, unless they differ in this

    def __init__(
        self, settings: PolledSettings, decoders: Mapping[str, Decoder], unit: UnitSettings, max_gap: int = 0
    ) -> None:
        self.unit = unit
        self.failure: Problem | None = None  # why the last poll failed, wholly or in part
        self.is_dead = False  # the last poll failed wholly
        self._decoders = decoders
        self._closes_after_poll = settings.close_after_poll
        self._spans = [span for decoder in decoders.values() for span in (decoder.span, *decoder.other_spans)]
        self._blocks = plan_blocks(self._spans, max_gap, self.longest_read)
        self._replies: dict[AddressRange, bytes] = {}  # what the last poll read
        self._refusals: dict[AddressRange, RefusalError] = {}  # what the device refused then
        self._fresh_until = 0.0

    @abstractmethod
    async def fetch(self, span: AddressRange) -> bytes:
        """Ask once, and return the same number of bytes for each address. Raises DeviceError."""

    def problem(self) -> Problem | None:
        return self.failure

    def take(self) -> dict[str, float]:
        readings: dict[str, float] = {}
        if time.monotonic() < self._fresh_until:
            self._fresh_until, replies = 0.0, self._replies
            for name, decoder in self._decoders.items():
                try:
                    readings[name] = decoder.value(replies)
                except (BadReadingError, KeyError):
                    continue
        return readings

    async def poll(self) -> None:
        """Read every channel, unless the turn must be spent on resyncing. Raises DeviceError."""
        async with self.link.lock:
            try:
                if await self._resync():
                    await self._read_blocks()
            finally:
                if self._closes_after_poll:
                    await self.link.close()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """Hold the link, once the unit is in sync. Other units use it during any wait for that."""
        while True:
            await asyncio.sleep(self.link.cooldown_left(self.unit))
            async with self.link.lock:
                try:
                    if await self._resync():
                        yield
                        return
                finally:
                    if self._closes_after_poll:
                        await self.link.close()

    async def inspect(self) -> list[ChannelInspection]:
        decoders = self._decoders.items()
        try:
            async with self.transaction():
                await self._read_blocks()
        except DeviceError as error:
            return [ChannelInspection(name, decoder.where, problem=str(error)) for name, decoder in decoders]
        return [self._inspection(name, decoder) for name, decoder in decoders]

    async def is_simulator(self) -> bool:
        with suppress(RefusalError):
            async with self.transaction():
                return await self.fetch(self.signature) == b"CHAMBERSIM"
        return False

    async def _resync(self) -> bool:
        """Return True if the unit is in sync. Otherwise take the next step towards that."""
        if self.link.cooldown_left(self.unit):
            return False
        if self.unit.id not in self.link.desynced:
            return True
        with suppress(RefusalError, MalformedReplyError):  # an answer all the same
            await self.fetch(self._spans[0])
        self.link.mark_synced(self.unit)
        return False

    async def _read_blocks(self) -> None:
        replies: dict[AddressRange, bytes] = {}
        refusals: dict[AddressRange, RefusalError] = {}
        waiting = list(self._blocks.items())
        for block, spans in waiting:
            try:
                found = await self.fetch(block)
            except RefusalError as refusal:
                if refusal.of_address and len(spans) > 1:
                    # One wrong address must not cost its neighbours, so from now on each is read alone.
                    singles = {span: [span] for span in spans}
                    del self._blocks[block]
                    self._blocks |= singles
                    waiting += singles.items()
                else:
                    refusals |= dict.fromkeys(spans, refusal.with_traceback(None))
                continue
            width, first = len(found) // block.size, block.address
            for span in spans:
                start = (span.address - first) * width
                replies[span] = found[start : start + span.size * width]
        self._replies, self._refusals, self.is_dead = replies, refusals, False
        self._fresh_until = time.monotonic() + STALE_AFTER_S
        self.failure = combined(each.problem for each in refusals.values()) if refusals else None

    def _inspection(self, name: str, decoder: Decoder) -> ChannelInspection:
        for span in (decoder.span, *decoder.other_spans):
            if refusal := self._refusals.get(span):
                hint = self.address_hint if refusal.of_address else ""
                return ChannelInspection(name, decoder.where, problem=str(refusal), hint=hint)
        found = ChannelInspection(name, decoder.where, decoder.show(self._replies))
        found.decode_with = partial(decoder.value_with, self._replies)
        try:
            found.value = decoder.value(self._replies)
        except BadReadingError as error:
            found.problem = str(error)
            if isinstance(error, FaultCodeError):  # another type would only disguise it
                found.decode_with = None
        return found


class Bus:
    """Polls the devices on one link in rounds: first those that answer, then the dead for one timeout."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._devices: list[PolledDevice] = []  # a device that fails goes to the end
        self._retry_at = 0.0
        self._round: asyncio.Task[None] | None = None
        self._is_due = False

    def join(self, device: PolledDevice) -> None:
        device.link = self._link
        self._devices.append(device)
        if device.unit.is_anonymous:
            self._link.anonymous.append(device.unit)

    def poll(self) -> None:
        """Begin a round, or, if one is under way, another as soon as it ends."""
        self._is_due = True
        if self._round is None or self._round.done():
            if self._round is not None:
                self._round.result()  # a bug must stop the daemon, not just this bus
            self._round = asyncio.create_task(self._run_rounds())

    async def settled(self) -> None:
        """Wait for the round, unless nothing on the link answers."""
        if self._round and not self._round.done() and not all(each.is_dead for each in self._devices):
            await asyncio.wait([self._round])

    async def stop(self) -> None:
        if self._round is not None:
            self._round.cancel()
            await asyncio.wait([self._round])
            self._round = None
        await self._link.close()

    async def _run_rounds(self) -> None:
        while self._is_due:
            self._is_due = False
            dead = [each for each in self._devices if each.is_dead and time.monotonic() >= self._retry_at]
            for device in self._devices.copy():
                if not device.is_dead:
                    await self._poll_device(device)
            for device in dead:
                if not await self._poll_device(device):
                    break

    async def _poll_device(self, device: PolledDevice) -> bool:
        """Poll one device. Return False if that failed, and so used up this round's spare time."""
        try:
            await device.poll()
        except DeviceError as error:
            affects_all = isinstance(error, UnreachableError)
            if device.is_dead and not affects_all:
                self._retry_at = time.monotonic() + self._retry_delay(device.unit.timeout)
            for other in self._devices.copy():
                if affects_all or other.unit.id == device.unit.id:
                    other.failure, other.is_dead = error.problem, True
                    self._devices.remove(other)
                    self._devices.append(other)
            return False
        return True

    def _retry_delay(self, timeout: float) -> float:
        """Return how long to leave dead devices alone. Each wait for one may cost the others readings."""
        answering = [each.unit for each in self._devices if not each.is_dead]
        if any(unit.is_anonymous and unit.late_reply is not None for unit in answering):
            return _RETRY_BESIDE_ANONYMOUS_S
        return 10 * timeout if timeout >= 1 and answering else _RETRY_AFTER_S
