"""Runs one connection or serial line, which carries one request at a time and never repeats one."""

import asyncio
import errno
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import NamedTuple

from chamber.config.devices import LineSettings, PolledSettings
from chamber.devices.device import DeviceError, MalformedReplyError, UnreachableError
from chamber.devices.network import diagnose, look_up, reset_on_close
from chamber.records import Problem

_MAX_BYTES = 4096  # many times the longest reply of any protocol here
_MAY_BE_BUSY = "a device that takes only one client does this while busy with another"


class UnitSettings(NamedTuple):
    """Holds what a link must know of one device on it. Durations are in seconds."""

    id: int | None
    timeout: float
    pause: float = 0.0
    late_reply: float | None = None  # None if each reply names its request
    is_anonymous: bool = False  # its replies do not even name their unit


class Link(ABC):
    """A link is one connection or serial line. Its users hold `lock` around every request.

    Where a reply does not name its request, one that comes after its timeout would pass for the answer to the
    next. A unit that missed an answer is therefore desynced: it is left alone for `late_reply` seconds,
    then asked once with the answer thrown away, then left for one more timeout in case that answer was the
    late one. The rest of the bus goes on meanwhile, except for units that could take the reply for their own.
    """

    def __init__(self, settings: PolledSettings) -> None:
        self.lock = asyncio.Lock()
        self.anonymous: list[UnitSettings] = []
        self.desynced: set[int | None] = set()
        self._cooldown_until: dict[int | None, float] = {}
        self._endpoint = settings.endpoint
        self._lookup: Future[list[str]] | None = None

    @abstractmethod
    async def close(self) -> None:
        """Close the link. The next request opens it again."""

    async def connect(self, attempt: Callable[[str, int], Awaitable[None]], timeout: float) -> None:
        """Try each of the host's addresses. A look-up that outlasts the timeout serves the next call."""
        host, port = self._endpoint.host, self._endpoint.port
        self._lookup = self._lookup or look_up(host)
        failure: OSError = socket.gaierror()
        try:
            async with asyncio.timeout(timeout):
                addresses, self._lookup = await asyncio.wrap_future(self._lookup), None
                for address in addresses:
                    try:
                        return await attempt(address, port)
                    except OSError as error:
                        failure = error
        except TimeoutError as error:
            failure = error
        kind, reason = diagnose(failure)
        hint = f"; check the port, though {_MAY_BE_BUSY}" if isinstance(failure, ConnectionError) else ""
        raise UnreachableError(kind, f"cannot connect to {host}:{port}: {reason}{hint}")

    def cooldown_left(self, unit: UnitSettings) -> float:
        """Return the seconds until the unit may be asked anything."""
        return max(0.0, self._cooldown_until.get(unit.id, 0.0) - time.monotonic())

    def mark_desynced(self, unit: UnitSettings) -> None:
        for each in (unit, *self.anonymous):
            if each.late_reply is not None:
                self.desynced.add(each.id)
                self._cooldown_until[each.id] = time.monotonic() + max(each.late_reply, unit.late_reply or 0)

    def mark_synced(self, unit: UnitSettings) -> None:
        """Note that the unit is in sync again. Call this once an answer has been thrown away."""
        self.desynced.discard(unit.id)
        self._cooldown_until[unit.id] = time.monotonic() + unit.timeout

    def malformed(self, unit: UnitSettings, detail: str) -> MalformedReplyError:
        self.mark_desynced(unit)
        return MalformedReplyError("garbled", detail)


class Receiver(asyncio.BufferedProtocol):
    """Collects the bytes of one open connection. A serial port calls `data_received` itself."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        # Left to itself, asyncio allocates 256 KiB for each reply, which costs as much as the network does.
        self._buffer = bytearray(512)
        self.received = b""  # since the last request
        self.is_open = True
        self.has_timed_out = False
        self.changed: asyncio.Future[None] | None = None  # done when one of those three changes

    def get_buffer(self, sizehint: int) -> bytearray:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.data_received(self._buffer[:nbytes])

    def data_received(self, data: bytes | bytearray) -> None:
        self.received += data
        if len(self.received) > _MAX_BYTES:
            self.close()
        self._signal_change()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        self._signal_change()

    def time_out(self) -> None:
        self.has_timed_out = True
        self._signal_change()

    def close(self) -> None:
        self.is_open = False
        self.transport.abort()

    def _signal_change(self) -> None:
        if self.changed is not None and not self.changed.done():
            self.changed.set_result(None)


class StreamLink(Link):
    """Sends requests over a socket or a serial port, and picks each reply out of the bytes that come."""

    # A peer that lost power leaves a connection that looks open for many minutes.
    timeouts_before_reconnect = 2

    def __init__(self, settings: PolledSettings) -> None:
        super().__init__(settings)
        self._line = settings if isinstance(settings, LineSettings) and self._endpoint.is_serial else None
        self._stream: Receiver | None = None
        self._timeouts = 0
        # RTU tells frames apart by 3.5 characters of silence, of 11 bits each.
        self._frame_gap = max(38.5 / self._line.baud, 0.00175) if self._line else 0.0
        self._last_exchange = 0.0
        self._last_pause = 0.0

    @abstractmethod
    def find_reply(self, unit: UnitSettings, request: bytes, received: bytes) -> bytes | None:
        """Return the reply, once the whole of it has been received."""

    def explain(self, unit: UnitSettings, request: bytes, received: bytes) -> Problem | None:
        """Describe what came in place of a reply, if anything did."""
        if not (others := received.replace(request, b"").strip(b"\0")):
            return None
        start = others[:4].hex(" ")
        remedy = "baud, parity, stop_bits and the wiring" if self._line else "the port and the kind of URL"
        return Problem("garbled", f"bytes came, beginning {start}, but no reply; check {remedy}")

    async def close(self) -> None:
        stream, self._stream, self._timeouts = self._stream, None, 0
        if stream is not None:
            stream.close()
            await asyncio.sleep(0)  # asyncio closes the socket on its next turn

    async def exchange(self, unit: UnitSettings, request: bytes) -> bytes:
        stream = self._stream if self._stream and self._stream.is_open else await self._open_stream(unit)
        # A device that needs a pause needs it after its own turn and after its neighbours'.
        if pause := max(self._frame_gap, self._last_pause, unit.pause):
            await asyncio.sleep(self._last_exchange + pause - time.monotonic())
        loop, reply = asyncio.get_running_loop(), None
        stream.received, stream.has_timed_out = b"", False
        timer = loop.call_later(unit.timeout, stream.time_out)
        try:
            if stream.is_open:
                stream.transport.write(request)
            while reply is None and stream.is_open and not stream.has_timed_out:
                stream.changed = loop.create_future()
                await stream.changed
                reply = self.find_reply(unit, request, stream.received)
        finally:
            timer.cancel()
            self._last_exchange, self._last_pause = time.monotonic(), unit.pause
            if reply is None:
                self.mark_desynced(unit)
        if reply is None:
            problem = self.explain(unit, request, stream.received) or self._no_reply(unit, stream)
            self._timeouts += 1
            if self._timeouts >= self.timeouts_before_reconnect:
                await self.close()
            raise DeviceError(*problem)
        self._timeouts = 0
        return reply

    async def exchange_write(self, unit: UnitSettings, request: bytes) -> bytes:
        """Send a write. Unless it is answered, none of it stays queued, even if this process is killed."""
        stream = await self._open_stream(unit)
        connection = None if self._line else stream.transport.get_extra_info("socket")
        reset_on_close(connection)
        try:
            reply = await self.exchange(unit, request)
        except BaseException:
            await self.close()
            raise
        reset_on_close(connection, False)
        return reply

    async def _open_stream(self, unit: UnitSettings) -> Receiver:
        if self._stream is None or not self._stream.is_open:
            await self.close()
            if self._line:
                self._stream = _open_port(self._line)
            else:
                await self.connect(self._open_socket, unit.timeout)
        assert self._stream is not None
        return self._stream

    async def _open_socket(self, address: str, port: int) -> None:
        transport, self._stream = await asyncio.get_running_loop().create_connection(Receiver, address, port)
        self._stream.transport = transport

    def _no_reply(self, unit: UnitSettings, stream: Receiver) -> Problem:
        if stream.is_open:
            who = "" if unit.id is None else f" from unit {unit.id}"
            return Problem("timeout", f"no answer{who} within {unit.timeout:g} s")
        cause = "the serial port went away" if self._line else f"the device hung up; {_MAY_BE_BUSY}"
        return Problem("disconnected", cause)


def _open_port(line: LineSettings) -> Receiver:
    from pymodbus.transport.serialtransport import SerialTransport

    path, loop, stream = line.endpoint.host, asyncio.get_running_loop(), Receiver()
    try:
        stream.transport = SerialTransport(loop, stream, path, line.baud, 8, line.parity, line.stop_bits, 0)
    except OSError as error:
        hint = "; add the user to the group dialout" if error.errno == errno.EACCES else ""
        reason = f"cannot open {path}: {diagnose(error).detail}{hint}"
        if error.errno in (errno.EAGAIN, errno.EBUSY):
            reason = f"{path} is in use by another program, perhaps the daemon"
    except Exception:  # a serial driver's refusal of a setting has no narrower type
        reason = f"{path} does not accept this baud, parity and stop_bits"
    else:
        stream.transport.setup()
        return stream
    raise UnreachableError("serial_port", reason)
