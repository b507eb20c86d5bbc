"""One Modbus connection or serial line, carrying one request at a time and never repeating a write."""

import asyncio
import errno
import logging
import time
from contextlib import suppress

from pymodbus import FramerType
from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient, ModbusBaseClient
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
from chamber.devices.errors import RefusalError, SilenceError, UnreachableError, plain_reason
from chamber.devices.registers import Span

# pymodbus would log each failure, every second. They are reported once, as the device's error.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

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
_BUSY = "a device that takes only one client does this while busy with another"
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
        self._config = config
        self._endpoint = config.endpoint
        self._is_rtu = self._endpoint.scheme != "modbus-tcp"
        self._client: ModbusBaseClient | None = None
        self._silences = 0
        # RTU tells frames apart by 3.5 characters of silence, of 11 bits each.
        self._frame_gap = max(38.5 / config.baud, 0.00175) if self._endpoint.scheme == SERIAL else 0.0
        self._last_exchange = 0.0
        self._last_pause = 0.0
        self._out_of_step: set[int] = set()
        self._resting_until: dict[int, float] = {}

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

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
            client = await self._connect(device.timeout)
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
            cause = "the serial port went away" if self._frame_gap else f"the device hung up; {_BUSY}"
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

    async def _connect(self, timeout: float) -> ModbusBaseClient:
        self.close()
        self._silences = 0
        client = self._new_client()
        try:
            # client.connect() makes this same call, but keeps the reason for a failure to itself.
            async with asyncio.timeout(timeout):
                client.ctx.transport, _ = await client.ctx.call_create()
        except Exception as error:  # a serial driver's refusal of a setting has no narrower type
            raise UnreachableError(self._why_unreachable(error)) from None
        self._client = client
        return client

    def _new_client(self) -> ModbusBaseClient:
        config, (scheme, host, port) = self._config, self._endpoint
        if scheme == SERIAL:
            return AsyncModbusSerialClient(
                host,
                baudrate=config.baud,
                parity=config.parity,
                stopbits=config.stop_bits,
                retries=0,
                reconnect_delay=0,
            )
        framer = FramerType.RTU if self._is_rtu else FramerType.SOCKET
        return AsyncModbusTcpClient(host, port=port, framer=framer, retries=0, reconnect_delay=0)

    def _why_unreachable(self, error: Exception) -> str:
        scheme, host, port = self._endpoint
        if scheme != SERIAL:
            hint = f"; check the port, though {_BUSY}" if isinstance(error, ConnectionError) else ""
            return f"cannot connect to {host}:{port}: {plain_reason(error)}{hint}"
        if not isinstance(error, OSError):
            return f"{host} does not accept these settings of baud, parity and stop_bits"
        if error.errno in (errno.EAGAIN, errno.EBUSY):
            return f"{host} is in use by another program, perhaps the running daemon"
        hint = "; add the user to the group dialout" if error.errno == errno.EACCES else ""
        return f"cannot open {host}: {plain_reason(error)}{hint}"
