"""A Modbus device: its channels read in blocks, and written with a read-back."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager

from chamber.config.devices import ChannelConfig, DeviceConfig
from chamber.devices.errors import STALE_AFTER_S, BadReadingError, RefusalError
from chamber.devices.modbus_link import ModbusLink
from chamber.devices.registers import RegisterChannel, Span, plan_blocks

_BAD_ADDRESS_OR_LENGTH = (2, 3)
# A PLC shows a new value only after its next scan.
_READ_BACK_DELAYS_S = (0.0, 0.05, 0.25)


class ModbusDevice:
    def __init__(self, config: DeviceConfig, channels: Mapping[str, ChannelConfig], link: ModbusLink) -> None:
        self.config = config
        self.link = link
        self.channels = {name: RegisterChannel(own, config.word_order) for name, own in channels.items()}
        self.error = ""  # why the last poll failed, wholly or in part
        self.words: dict[Span, list[int]] = {}  # what the last poll read
        self.refusals: dict[Span, str] = {}  # and what it was refused
        spans = [span for channel in self.channels.values() for span in (channel.span, *channel.settings)]
        self._blocks = plan_blocks(spans, config.max_gap)
        self._first_span = spans[0]
        self._readings: dict[str, float] = {}
        self._read_at = 0.0

    def take(self) -> dict[str, float]:
        readings, self._readings = self._readings, {}
        return readings if time.monotonic() - self._read_at < STALE_AFTER_S else {}

    async def poll(self) -> bool:
        """Read every channel, or raise DeviceError. False if the turn went on getting back in step."""
        async with self.link.lock:
            try:
                if not await self._ready():
                    return False
                await self._read_blocks()
            finally:
                if self.config.close_after_poll:
                    self.link.close()
            self._readings, self._read_at = self._decode(), time.monotonic()
        self.error = "; ".join(dict.fromkeys(self.refusals.values()))
        return True

    async def read(self, spans: Iterable[Span]) -> dict[Span, list[int]]:
        async with self._turn():
            return {span: await self.link.read(self.config, span) for span in spans}

    async def write(self, name: str, value: float) -> float:
        channel = self.channels[name]
        span = channel.write_span
        async with self._turn():
            settings = {setting: await self.link.read(self.config, setting) for setting in channel.settings}
            scaling = channel.scaling(settings)
            wanted = channel.codec.words(scaling.raw(value))
            await self.link.write(self.config, span, wanted)
        for delay in _READ_BACK_DELAYS_S:
            await asyncio.sleep(delay)
            found = (await self.read([span]))[span]
            if found == wanted:
                break
        # A reading from before the write would look like a person turning the set point back.
        self._readings.pop(name, None)
        return scaling.value(channel.codec.measurement(found))

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Have the link, with the unit in step. Other units use it during any wait for that."""
        while True:
            await asyncio.sleep(self.link.rest_left(self.config.unit))
            async with self.link.lock:
                try:
                    if await self._ready():
                        yield
                        return
                finally:
                    if self.config.close_after_poll:
                        self.link.close()

    async def _ready(self) -> bool:
        if self.link.rest_left(self.config.unit):
            return False
        if self.link.in_step(self.config.unit):
            return True
        await self.link.regain_step(self.config, self._first_span)
        return False

    async def _read_blocks(self) -> None:
        words: dict[Span, list[int]] = {}
        refusals: dict[Span, str] = {}
        waiting = list(self._blocks.items())
        for block, spans in waiting:
            try:
                found = await self.link.read(self.config, block)
            except RefusalError as refusal:
                if refusal.code in _BAD_ADDRESS_OR_LENGTH and len(spans) > 1:
                    # One wrong address must not cost its neighbours, so from now on each is read alone.
                    singles = {span: [span] for span in spans}
                    del self._blocks[block]
                    self._blocks |= singles
                    waiting += singles.items()
                else:
                    refusals |= dict.fromkeys(spans, str(refusal))
                continue
            for span in spans:
                start = span.address - block.address
                words[span] = found[start : start + span.size]
        self.words, self.refusals = words, refusals

    def _decode(self) -> dict[str, float]:
        readings = {}
        for name, channel in self.channels.items():
            try:
                readings[name] = channel.value(self.words)
            except (BadReadingError, KeyError):
                continue
        return readings
