"""One Modbus connection or serial line, carrying one request at a time and never repeating a write."""

import asyncio
import time
from contextlib import suppress

from pymodbus.client import ModbusBaseClient
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPDU
from pymodbus.pdu.register_message import (
    ReadHoldingRegistersRequest,
    ReadInputRegistersRequest,
    WriteMultipleRegistersRequest,
    WriteSingleRegisterRequest,
)

from chamber.config.devices import DeviceConfig
from chamber.config.links import SERIAL
from chamber.devices.errors import RefusalError, SilenceError
from chamber.devices.modbus_dialler import MAY_BE_BUSY, Dialler
from chamber.devices.registers import Span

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
_GATEWAY_EXCEPTIONS = (10, 11)
# A peer that lost power leaves a connection that looks open for many minutes.
_SILENCES_BEFORE_RECONNECT = 2


def _read_request(device: DeviceConfig, span: Span) -> ModbusPDU:
    kind = ReadHoldingRegistersRequest if span.kind == "holding" else ReadInputRegistersRequest
    return kind(address=span.address, count=span.size, dev_id=device.unit)


class ModbusLink:
    """Hold `lock` around every call.

    RTU frames carry no transaction number, so a reply that comes after its timeout would pass for the answer
    to the unit's next request. A unit that missed an answer is therefore out of step: it is left alone for
    `late_reply` seconds, then asked once with the answer thrown away, then left for one more timeout in case
    that answer was the late one. Frames name their unit, so the rest of the bus goes on meanwhile.
    """

    def __init__(self, config: DeviceConfig) -> None:
        self.lock = asyncio.Lock()
        self._dialler = Dialler(config)
        self._is_rtu = config.endpoint.scheme != "modbus-tcp"
        self._client: ModbusBaseClient | None = None
        self._silences = 0
        # RTU tells frames apart by 3.5 characters of silence, of 11 bits each.
        self._frame_gap = max(38.5 / config.baud, 0.00175) if config.endpoint.scheme == SERIAL else 0.0
        self._last_exchange = 0.0
        self._last_pause = 0.0
        self._out_of_step: set[int] = set()
        self._resting_until: dict[int, float] = {}

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client, self._silences = None, 0

    def rest_left(self, unit: int) -> float:
        """Seconds until the unit may be asked anything."""
        return max(0.0, self._resting_until.get(unit, 0.0) - time.monotonic())

    def in_step(self, unit: int) -> bool:
        return unit not in self._out_of_step

    async def regain_step(self, device: DeviceConfig, span: Span) -> None:
        with suppress(RefusalError):  # an answer all the same
            await self._exchange(device, _read_request(device, span), span)
        self._out_of_step.discard(device.unit)
        self._resting_until[device.unit] = time.monotonic() + device.timeout

    async def read(self, device: DeviceConfig, span: Span) -> list[int]:
        words = (await self._exchange(device, _read_request(device, span), span)).registers
        if len(words) != span.size:
            raise self._lose_step(device, f"asked for {span}, but {len(words)} registers came back")
        return list(words)

    async def write(self, device: DeviceConfig, span: Span, words: list[int]) -> None:
        function = device.write_function or (6 if len(words) == 1 else 16)
        kind = WriteSingleRegisterRequest if function == 6 else WriteMultipleRegistersRequest
        await self._exchange(device, kind(address=span.address, registers=words, dev_id=device.unit), span)

    async def _exchange(self, device: DeviceConfig, request: ModbusPDU, span: Span) -> ModbusPDU:
        client = self._client
        if client is None or not client.connected:
            self.close()
            client = self._client = await self._dialler.connect(device.timeout)
        # A device that needs a pause needs it after its own turn and after its neighbours'.
        if pause := max(self._frame_gap, self._last_pause, device.pause):
            await asyncio.sleep(self._last_exchange + pause - time.monotonic())
        client.ctx.comm_params.timeout_connect = device.timeout  # despite its name, also the reply timeout
        try:
            reply = await client.execute(False, request)
        except ModbusException:
            raise self._silence(device, client) from None
        finally:
            self._last_exchange, self._last_pause = time.monotonic(), device.pause
        self._silences = 0
        if reply.isError():
            code = reply.exception_code
            message = f"{span}: {_EXCEPTIONS.get(code, 'refused')} (Modbus exception {code})"
            raise SilenceError(message) if code in _GATEWAY_EXCEPTIONS else RefusalError(message, code)
        return reply  # type: ignore[no-any-return]

    def _silence(self, device: DeviceConfig, client: ModbusBaseClient) -> SilenceError:
        if not client.connected:
            cause = "the serial port went away" if self._frame_gap else f"the device hung up; {MAY_BE_BUSY}"
            return self._lose_step(device, cause)
        self._silences += 1
        if self._silences >= _SILENCES_BEFORE_RECONNECT:
            self.close()
        return self._lose_step(device, f"no answer from unit {device.unit} within {device.timeout:g} s")

    def _lose_step(self, device: DeviceConfig, message: str) -> SilenceError:
        if self._is_rtu:
            self._out_of_step.add(device.unit)
            self._resting_until[device.unit] = time.monotonic() + device.late_reply
        return SilenceError(message)
