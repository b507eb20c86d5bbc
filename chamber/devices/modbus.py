"""Reads registers, bits and coils over Modbus TCP and RTU, and writes with a read-back.

pymodbus builds the frames. Its client is not used: it cannot tell an echo from a reply, hides why a reply
was dropped, and costs more CPU.
"""

import asyncio
import struct
from collections.abc import Iterator, Mapping
from functools import cache

from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU

from chamber.config.devices import MODBUS_AREAS, Flag, ModbusChannel, ModbusSettings, Order
from chamber.devices.decoding import Codec, Scaling, frost_to_dew_point
from chamber.devices.device import BadReadingError, DeviceError, RefusalError
from chamber.devices.link import StreamLink, UnitSettings
from chamber.devices.polled import AddressRange, Decoder, PolledDevice, Replies
from chamber.records import Problem

_READ_FUNCTIONS = {"coil": 1, "discrete input": 2, "holding register": 3, "input register": 4}
_EXCEPTIONS = {
    1: "the device does not support this function",
    2: "the device has no such address",
    3: "the device does not accept this value or length",
    4: "the device has failed or is not ready",
    5: "the device has put off or denied the request",
    6: "the device is busy",
    10: "the gateway has no path to this unit",
    11: "the unit does not answer the gateway",
}
_BAD_ADDRESS_OR_LENGTH = (2, 3)
_GATEWAY_EXCEPTIONS = (10, 11)
_DECODER = DecodePDU(is_server=False)
_TCP, _RTU = FramerSocket(_DECODER), FramerRTU(_DECODER)

_MAX_DECIMALS = 6
# A PLC shows a new value only after its next scan, and a controller puts it in force later still.
_READ_BACK_DELAYS_S = (0.0, 0.05, 0.25)
_IN_FORCE_DELAYS_S = (*_READ_BACK_DELAYS_S, 0.7, 1.0)


class ModbusLink(StreamLink):
    """Picks each reply out from among echoes, noise and replies that are not ours."""

    def __init__(self, settings: ModbusSettings) -> None:
        super().__init__(settings)
        self.echoes: bool | None = None  # some two-wire adapters echo; None until a read has shown it
        self._framer = _TCP if settings.is_tcp else _RTU
        self._function = 0  # of the latest request
        # The two bytes differ, so that the first request reveals a gateway that mangles the id.
        self._transaction = 0x1234
        self._unanswered = -1  # the last transaction to time out

    def request(self, unit: UnitSettings, function: int, address: int, rest: bytes) -> bytes:
        self._function, self._transaction = function, self._framer.next_transaction_id(self._transaction)
        pdu = struct.pack(">BH", function, address) + rest
        return self._framer.encode(pdu, unit.id or 0, self._transaction)

    def find_reply(self, unit: UnitSettings, request: bytes, received: bytes) -> bytes | None:
        function = self._function
        # The reply to function 6 is a copy of the request, so only experience tells it from an echo.
        echoed = request in received and (function != 6 or self.echoes is True)
        if echoed:
            received = received.partition(request)[2]
        elif self.echoes is not False and function != 6 and request.startswith(received.lstrip(b"\0")):
            return None  # the first part of an echo can have a valid CRC
        for sender, transaction, pdu in self._frames(received):
            is_ours = transaction == self._transaction or unit.late_reply is not None
            if is_ours and pdu[0] & 0x7F == function and (sender == unit.id or unit.is_anonymous):
                if function != 6:
                    self.echoes = echoed
                return pdu
        return None

    def explain(self, unit: UnitSettings, request: bytes, received: bytes) -> Problem | None:
        late, self._unanswered = self._unanswered, self._transaction
        is_numbered = unit.late_reply is None
        frames = list(self._frames(received.replace(request, b"", 1)))
        for sender, transaction, _ in frames:
            is_late = transaction == late if is_numbered else sender in self.desynced - {unit.id}
            keys = {}
            if transaction != self._transaction and is_numbered:
                keys["ignore_transaction_id"] = "with another transaction id"
            if sender != unit.id and not unit.is_anonymous:
                keys["ignore_unit_id"] = f"as unit {sender}"
            if keys and not is_late:
                how, remedy = " and ".join(keys.values()), " and ".join(f"{key} = true" for key in keys)
                return Problem(
                    "mismatch", f"unit {unit.id} was answered {how}; if it always is, set {remedy}"
                )
        return None if frames else super().explain(unit, request, received)

    def _frames(self, received: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Yield each frame's unit, transaction and content."""
        if self._framer is _TCP:
            while received:
                used, unit, transaction, pdu = _TCP.decode(received)
                if len(pdu) < 2:
                    return
                yield unit, transaction, pdu
                received = received[used:]
        # Nothing marks the start of an RTU frame, so each byte that could be it is tried.
        for start in range(len(received) - 4):
            if received[start + 1] & 0x7F == self._function:
                size = _DECODER.calculateRtuFrameSize(received[start:])
                frame = received[start : start + size]
                if len(frame) == size and _RTU.check_CRC(frame[:-2], int.from_bytes(frame[-2:])):
                    yield frame[0], 0, frame[1:-2]


def _raise_if_exception(span: AddressRange, pdu: bytes) -> None:
    function, code = pdu[0], pdu[1]
    if function & 0x80:
        message = f"{span}: {_EXCEPTIONS.get(code, 'refused')} (Modbus exception {code})"
        if code in _GATEWAY_EXCEPTIONS:
            raise DeviceError("timeout", message)
        raise RefusalError(message, of_address=code in _BAD_ADDRESS_OR_LENGTH)


class ModbusDecoder(Decoder):
    channel: ModbusChannel

    def __init__(self, channel: ModbusChannel) -> None:
        super().__init__(channel)
        area = MODBUS_AREAS[channel.registers]
        values = {key: AddressRange(area, at, channel.width) for key, at in channel.value_addresses().items()}
        self.settings = [AddressRange(area, address) for address in channel.setting_addresses().values()]
        self.span = values.pop("address")
        self.other_spans = (*values.values(), *self.settings)
        self._added, self._alternate = values.get("add_address"), values.get("alternate_address")
        self.where = str(self.span) + ("" if channel.bit is None else f", bit {channel.bit}")
        self.codec = Codec(channel, channel.type, channel.word_order or "big", channel.byte_order)
        self._raw = self._bit if channel.is_bit else self.codec.measurement
        self._scalings = cache(lambda decimals, fahrenheit: Scaling(channel, decimals, fahrenheit))

    def value(self, replies: Replies) -> float:
        raw = self._raw(replies[self.span_in_force(replies) if self._alternate else self.span])
        if self._added:
            raw += self._raw(replies[self._added])
        value = (self.reported_scaling(replies) if self.settings else self.scaling).value(raw)
        return frost_to_dew_point(value) if self.channel.frost_point else value

    def span_in_force(self, replies: Replies) -> AddressRange:
        if self._alternate and self._is_set(self.channel.alternate_when, replies):
            return self._alternate
        return self.span

    def reported_scaling(self, replies: Replies) -> Scaling:
        """Return the scaling with the decimal places and the unit that the device reports."""
        channel = self.channel
        if channel.valid_when and not self._is_set(channel.valid_when, replies):
            raise BadReadingError(f"register {channel.valid_when.address} marks the reading as not valid")
        decimals = 0 if channel.decimals_address is None else self._word(channel.decimals_address, replies)
        if decimals > _MAX_DECIMALS:
            raise BadReadingError(f"register {channel.decimals_address} claims {decimals} decimal places")
        return self._scalings(decimals, self._is_set(channel.fahrenheit, replies))

    def show(self, replies: Replies) -> str:
        spans = filter(None, (self.span_in_force(replies), self._added))
        return " + ".join(replies[span].hex(" ", -2).upper() for span in spans)

    def _is_set(self, flag: Flag | bool | None, replies: Replies) -> bool:
        return isinstance(flag, Flag) and flag.matches(self._word(flag.address, replies))

    def _word(self, address: int, replies: Replies) -> int:
        return int.from_bytes(replies[AddressRange(self.span.area, address)])

    def _bit(self, data: bytes) -> float:
        return int.from_bytes(data, self.channel.byte_order) >> (self.channel.bit or 0) & 1


@cache
def _shared_decoder(channel: ModbusChannel, word_order: Order) -> ModbusDecoder:
    """Return the channel's decoder. Chambers of one model share theirs, which saves memory and time."""
    return ModbusDecoder(channel.model_copy(update={"word_order": channel.word_order or word_order}))


class ModbusDevice(PolledDevice):
    link: ModbusLink
    signature = AddressRange("holding register", 900, 5)
    longest_read = 125
    address_hint = "Addresses count from 0, as on the wire: a manual's 40001 is holding register 0."

    def __init__(self, settings: ModbusSettings, channels: Mapping[str, ModbusChannel]) -> None:
        self.link = ModbusLink(settings)
        # Over Modbus TCP each unit has a connection of its own, and so can hang without delaying another.
        self.bus_key = settings.unit if settings.is_tcp and not settings.share_connection else None
        self._write_function = settings.write_function
        self._registers = {
            name: _shared_decoder(each, settings.word_order) for name, each in channels.items()
        }
        late_reply = None if settings.is_tcp and not settings.ignore_transaction_id else settings.late_reply
        # Unit 0 means whichever device is at that address.
        is_anonymous = settings.ignore_unit_id or settings.unit == 0
        unit = UnitSettings(settings.unit, settings.timeout, settings.pause, late_reply, is_anonymous)
        super().__init__(settings, self._registers, unit, settings.max_gap)

    async def fetch(self, span: AddressRange) -> bytes:
        """Return two bytes for each register, or one for each coil."""
        function = _READ_FUNCTIONS[span.area]
        request = self.link.request(self.unit, function, span.address, span.size.to_bytes(2))
        pdu = await self.link.exchange(self.unit, request)
        _raise_if_exception(span, pdu)
        data, is_bits = pdu[2:], function in (1, 2)
        if not pdu[1] == len(data) == ((span.size + 7) // 8 if is_bits else 2 * span.size):
            raise self.link.malformed(self.unit, f"asked for {span}, but {len(data)} bytes came back")
        return bytes(data[n // 8] >> n % 8 & 1 for n in range(span.size)) if is_bits else data

    async def write(self, channel: str, value: float) -> float:
        register = self._registers[channel]
        addresses = register.channel.write_address or [register.span.address]
        spans = [AddressRange("holding register", address, register.span.size) for address in addresses]
        async with self.transaction():
            settings = {span: await self.fetch(span) for span in register.settings}
            scaling = register.reported_scaling(settings)
            wanted = register.codec.encode(scaling.raw(value))
            if self.link.echoes is None:
                await self.fetch(register.span)
            # A reading from before the write would look like a person turning the set point back.
            self._replies.pop(register.span, None)
            for span in spans:
                await self._write_registers(span, wanted)
        # Only the set point in force shows whether the write counted. A running profile ignores it.
        shown = register.span_in_force(settings)
        for delay in _READ_BACK_DELAYS_S if shown in spans else _IN_FORCE_DELAYS_S:
            await asyncio.sleep(delay)
            async with self.transaction():
                found = await self.fetch(shown)
            if found == wanted:
                break
        self._replies.pop(register.span, None)
        return scaling.value(register.codec.measurement(found))

    async def _write_registers(self, span: AddressRange, data: bytes) -> None:
        function = self._write_function or (6 if span.size == 1 else 16)
        lengths = b"" if function == 6 else struct.pack(">HB", span.size, len(data))
        request = self.link.request(self.unit, function, span.address, lengths + data)
        _raise_if_exception(span, await self.link.exchange_write(self.unit, request))
