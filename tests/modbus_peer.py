"""A scripted Modbus device that can misbehave. It frames by hand, so it shares no mistake with pymodbus."""

import os
import select
import socket
import struct
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from tests.servers import free_port


class Request(NamedTuple):
    unit: int
    function: int
    address: int
    size: int
    time: float


def with_crc(frame):
    crc = 0xFFFF
    for byte in frame:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ 0xA001 if crc & 1 else crc >> 1
    return frame + struct.pack("<H", crc)


def send_apart(client, pieces):
    for number, piece in enumerate(pieces):
        time.sleep(0.001 if number else 0)
        os.write(client, piece)


class Peer:
    """`units` maps a unit to its registers, by address. A unit that is not there stays silent.

    `script(request)` may return "ignore", "late" (held until `release`), "mute" (acted on, but not answered),
    "deny" (answered, but not acted on), "short", "overstated", "garbled", or a Modbus exception code.
    `distort(request, reply)`, both as bytes, gives the pieces that are sent in the reply's place.
    A coil or discrete input is a register that holds 0 or 1.
    """

    def __init__(self, units, scheme="modbus-tcp", terminals=None, one_client=False):
        self.units, self.scheme, self.terminals, self.one_client = units, scheme, terminals, one_client
        self.port = free_port()
        self.script = lambda request: None
        self.distort = lambda request, reply: [reply]
        self.requests, self.held, self.clients = [], [], []
        self.connections = self.resets = 0

    @property
    def url(self):
        return (
            f"modbus-rtu://{self.terminals[0]}"
            if self.terminals
            else f"{self.scheme}://127.0.0.1:{self.port}"
        )

    def start(self):
        self._stop_heard, self._stop_told = socket.socketpair()
        if self.terminals:
            self._listener, self.clients = None, [os.open(self.terminals[1], os.O_RDWR | os.O_NOCTTY)]
        else:
            self._listener = socket.create_server(("127.0.0.1", self.port))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def stop(self, *_):
        self._stop_told.close()
        self._thread.join()
        self._stop_heard.close()
        while self.clients:
            os.close(self.clients.pop())
        if self._listener:
            self._listener.close()

    __enter__, __exit__ = start, stop

    def release(self):
        while self.held:
            with suppress(OSError):
                os.write(*self.held.pop(0))

    def writes(self):
        return [request for request in self.requests if request.function in (6, 16)]

    def _serve(self):
        while True:
            ready = select.select([self._stop_heard, *self.clients, *filter(None, [self._listener])], [], [])[
                0
            ]
            for source in ready:
                if source is self._stop_heard:
                    return
                if source is self._listener:
                    self._accept()
                else:
                    self._receive(source)

    def _accept(self):
        client = self._listener.accept()[0]
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connections += 1
        if self.one_client and self.clients:
            client.close()
        else:
            self.clients.append(client.detach())

    def _receive(self, client):
        try:
            if received := os.read(client, 4096):
                for header, frame in self._frames(received):
                    self._answer(client, header, frame)
                return
        except ConnectionError:
            self.resets += 1
        self.clients.remove(client)
        os.close(client)

    def _frames(self, received):
        is_tcp = self.url.startswith("modbus-tcp")
        while received:
            header, received = (received[:4], received[6:]) if is_tcp else (None, received)
            length = 7 + received[6] if received[1] == 16 else 6
            yield header, received[:length]
            received = received[length if is_tcp else length + 2 :]

    def _answer(self, client, header, frame):
        unit, function, address, size = struct.unpack(">BBHH", frame[:6])
        request = Request(unit, function, address, 1 if function == 6 else size, time.monotonic())
        self.requests.append(request)
        action = self.script(request)
        if action == "ignore" or unit not in self.units:
            return
        asked, reply = (
            with_crc(each) if header is None else header + struct.pack(">H", len(each)) + each
            for each in (frame, self._execute(request, frame, action))
        )
        pieces = self.distort(asked, reply[:-3] + b"\xff\xff\xff" if action == "garbled" else reply)
        if action == "late":
            self.held.append((client, b"".join(pieces)))
        elif action != "mute":
            send_apart(client, pieces)

    def _execute(self, request, frame, action):
        registers, addresses = (
            self.units[request.unit],
            range(request.address, request.address + request.size),
        )
        if isinstance(action, int) or not all(address in registers for address in addresses):
            return bytes([request.unit, request.function | 0x80, action if isinstance(action, int) else 2])
        if request.function in (1, 2):
            size = (request.size + 7) // 8
            bits = sum(registers[address] << place for place, address in enumerate(addresses))
            return frame[:2] + bytes([size]) + bits.to_bytes(size, "little")
        if request.function in (3, 4):
            words = [registers[address] for address in addresses][: -1 if action == "short" else None]
            size = 200 if action == "overstated" else 2 * len(words)
            return frame[:2] + struct.pack(f">B{len(words)}H", size, *words)
        if action != "deny":
            words = struct.unpack(f">{request.size}H", frame[4 if request.function == 6 else 7 :])
            registers.update(zip(addresses, words, strict=True))
        return frame[:6]
