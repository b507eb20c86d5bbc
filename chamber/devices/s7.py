"""Reads a Siemens S7-200 SMART, S7-1200 or S7-1500 through python-snap7."""

import asyncio
import logging
import re
from collections.abc import Mapping
from typing import Any

from snap7 import Area, AsyncClient
from snap7.error import S7ConnectionError, S7Error, S7TimeoutError

from chamber.config.devices import S7_TYPES, S7Channel, S7Settings
from chamber.devices.decoding import Codec
from chamber.devices.device import DeviceError, RefusalError, UnreachableError
from chamber.devices.link import Link, UnitSettings
from chamber.devices.polled import AddressRange, Decoder, PolledDevice, Replies

# snap7 would log each failure, every second. They are reported once, as the device's problem.
logging.getLogger("snap7").setLevel(logging.CRITICAL)

_CONNECTION_TYPES = {"pg": 1, "op": 2, "basic": 3}
_NOT_PERMITTED = 0x8104
# This matches the header, the read of one item, a return code other than success, a type and a length.
_REFUSED_ITEM = re.compile(rb"(.{12}\x04\x01[^\xff].)..", re.DOTALL)
_MAX_GAP = 32  # bytes; reading memory has no side effects


class S7Decoder(Decoder):
    def __init__(self, channel: S7Channel) -> None:
        super().__init__(channel)
        area, byte, size, self._bit = channel.operand
        self.where, self.span = channel.address, AddressRange(f"{area} byte", byte, size)
        self._codec = Codec(channel, channel.type or S7_TYPES[size][0])

    def value(self, replies: Replies) -> float:
        data = replies[self.span]
        raw = self._codec.measurement(data) if self._bit is None else data[0] >> self._bit & 1
        return self.scaling.value(raw)


class S7Link(Link):
    """Drops the connection at any failure but a refusal, so that no reply outlives its request."""

    def __init__(self, settings: S7Settings) -> None:
        super().__init__(settings)
        self._settings = settings
        self._client = AsyncClient()
        self._client.set_connection_type(_CONNECTION_TYPES[settings.connection_type])
        protocol: Any = self._client.protocol
        parse = protocol.parse_response
        protocol.parse_response = lambda pdu: parse(_without_stray_length(pdu))

    async def close(self) -> None:
        await self._client.disconnect()

    async def read(self, span: AddressRange, timeout: float) -> bytes:
        area, block = Area[span.area[:2]], int(span.area[2:].removesuffix(" byte") or 0)
        try:
            if not self._client.get_connected():
                await self.connect(self._open, timeout)
            async with asyncio.timeout(timeout):
                return bytes(await self._client.read_area(area, block, span.address, span.size))
        except Exception as error:  # snap7 lets struct.error and others through when a reply is malformed
            failure = error if isinstance(error, DeviceError) else _failure(error, span, timeout)
            if not isinstance(failure, RefusalError):
                await self.close()
            raise failure from None

    async def _open(self, address: str, port: int) -> None:
        await self.close()
        try:
            await self._client.connect(address, self._settings.rack, self._settings.slot, port)
        except S7Error as error:
            cause = error.__context__
            if isinstance(cause, OSError) and not isinstance(cause, ConnectionResetError):
                raise cause from None
            raise UnreachableError(
                "disconnected",
                f"{address}:{port} did not accept an S7 connection; check rack, slot and connection_type, "
                "and that the CPU has a connection to spare",
            ) from None


def _failure(error: Exception, span: AddressRange, timeout: float) -> DeviceError:
    if isinstance(error, TimeoutError | S7TimeoutError):
        return DeviceError("timeout", f"no answer within {timeout:g} s")
    if isinstance(error, S7ConnectionError):
        return DeviceError("disconnected", "the PLC hung up")
    code = getattr(error, "error_code", None)
    if code == _NOT_PERMITTED:
        remedy = "allow it under Protection & Security"
        return DeviceError("denied", f"the CPU does not permit PUT/GET access; {remedy}")
    # snap7 gives an item's own error in words only.
    if code or "Read operation failed" in str(error):
        reason = str(error).removeprefix("Read operation failed: ")
        return RefusalError(f"{span}: the PLC refuses: {reason}", of_address=True)
    return DeviceError("garbled", f"the PLC's reply makes no sense: {error}")


def _without_stray_length(pdu: bytes) -> bytes:
    """Clear the length in a refused item such as 05 00 00 04, which snap7 would take for a cut-off reply."""
    refused = _REFUSED_ITEM.fullmatch(pdu)
    return refused[1] + bytes(2) if refused else pdu


class S7Device(PolledDevice):
    link: S7Link
    signature = AddressRange("DB900 byte", 0, 10)
    longest_read = 200  # fits the smallest PDU, so no value is torn between two requests
    address_hint = "On an S7-1200 or 1500, turn off the block's optimized access and download it again."

    def __init__(self, settings: S7Settings, channels: Mapping[str, S7Channel]) -> None:
        self.link, self.bus_key = S7Link(settings), (settings.rack, settings.slot)
        decoders = {name: S7Decoder(channel) for name, channel in channels.items()}
        super().__init__(settings, decoders, UnitSettings(None, settings.timeout), _MAX_GAP)

    async def fetch(self, span: AddressRange) -> bytes:
        return await self.link.read(span, self.unit.timeout)
