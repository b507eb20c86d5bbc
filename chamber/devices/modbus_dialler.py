"""Opens a Modbus connection or serial port, or says why it cannot."""

import asyncio
import errno
import logging
import socket
from contextlib import suppress

from pymodbus import FramerType
from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient, ModbusBaseClient
from pymodbus.exceptions import ModbusException

from chamber.config.devices import DeviceConfig
from chamber.config.links import SERIAL
from chamber.devices.errors import UnreachableError, plain_reason
from chamber.devices.resolver import Resolver

# pymodbus would log each failure, every second. They are reported once, as the device's error.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

MAY_BE_BUSY = "a device that takes only one client does this while busy with another"


class Dialler:
    """Its clients neither reconnect nor retry: by default pymodbus would send a write four times."""

    def __init__(self, config: DeviceConfig) -> None:
        self._config = config
        self._scheme, self._host, self._port = config.endpoint
        self._resolver = Resolver(self._host)

    async def connect(self, timeout: float) -> ModbusBaseClient:
        if self._scheme == SERIAL:
            return await self._open_port()
        try:
            async with asyncio.timeout(timeout):
                return await self._call()
        except OSError as error:
            hint = f"; check the port, though {MAY_BE_BUSY}" if isinstance(error, ConnectionError) else ""
            reason = f"cannot connect to {self._host}:{self._port}: {plain_reason(error)}{hint}"
            raise UnreachableError(reason) from None

    async def _call(self) -> ModbusBaseClient:
        addresses = await self._resolver.addresses()
        if not addresses:
            raise socket.gaierror
        for address in addresses[:-1]:
            with suppress(OSError):
                return await _opened(self._tcp_client(address))
        return await _opened(self._tcp_client(addresses[-1]))

    def _tcp_client(self, address: str) -> ModbusBaseClient:
        framer = FramerType.SOCKET if self._scheme == "modbus-tcp" else FramerType.RTU
        return AsyncModbusTcpClient(address, port=self._port, framer=framer, retries=0, reconnect_delay=0)

    async def _open_port(self) -> ModbusBaseClient:
        config, path = self._config, self._host
        client = AsyncModbusSerialClient(
            path,
            baudrate=config.baud,
            parity=config.parity,
            stopbits=config.stop_bits,
            retries=0,
            reconnect_delay=0,
        )
        try:
            return await _opened(client)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.EBUSY):
                raise UnreachableError(f"{path} is in use by another program, perhaps the daemon") from None
            hint = "; add the user to the group dialout" if error.errno == errno.EACCES else ""
            raise UnreachableError(f"cannot open {path}: {plain_reason(error)}{hint}") from None
        except Exception:  # a serial driver's refusal of a setting has no narrower type
            raise UnreachableError(f"{path} does not accept this baud, parity and stop_bits") from None


async def _opened(client: ModbusBaseClient) -> ModbusBaseClient:
    _drop_malformed_replies(client)
    # client.connect() makes this same call, but keeps the reason for a failure to itself.
    client.ctx.transport, _ = await client.ctx.call_create()
    return client


def _drop_malformed_replies(client: ModbusBaseClient) -> None:
    """Like line noise, they then count as no answer. pymodbus would have asyncio log a traceback for each."""
    receive = client.ctx.data_received

    def receive_or_drop(data: bytes) -> None:
        try:
            receive(data)
        except ModbusException:
            client.ctx.recv_buffer = b""

    client.ctx.data_received = receive_or_drop  # type: ignore[method-assign]
