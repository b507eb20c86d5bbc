"""Serves the chamber as a Weiss or an ESPEC controller, in lines of text. Neither takes writes."""

import asyncio
import re
from typing import cast

from pymodbus.transport.serialtransport import SerialTransport

from simulators.controller import LIMITS
from simulators.registers import SIGNATURE_TEXT
from simulators.serving import LivePlant, Server

LONGEST_LINE = 256
WEISS, ESPEC = "Weiss SimServ", "ESPEC"

SEPARATOR = "¶"
UNKNOWN_COMMAND, WRONG_PARAMETERS, UNREADABLE = "-5", "-6", "-8"
# For each command, the channels that its argument counts from 1.
NUMBERED = {
    "11004": ("chamber_temp", "chamber_rh"),
    "11002": ("temp_setpoint", "rh_setpoint"),
    "12002": ("temp_tank", "dew_tank", "dew_point", "ambient_temp", "ambient_rh"),
    "15002": ("door",),
}
STATUS, INFORMATION = "10012", "99997"
RUNNING, ALARM = 3, 8
TANK_SETPOINTS = {"temp_output": "temp_tank_setpoint", "rh_output": "dew_tank_setpoint"}


def answer_as_weiss(live: LivePlant, chamber_id: int, request: str) -> str:
    command, *arguments = request.split(SEPARATOR)
    if command not in (*NUMBERED, STATUS, INFORMATION):
        return UNKNOWN_COMMAND
    if arguments[:1] != [str(chamber_id)]:
        return WRONG_PARAMETERS
    if command == INFORMATION:
        return f"1{SEPARATOR}{SIGNATURE_TEXT.decode()}"
    readings = live.readings()
    if command == STATUS:
        return f"1{SEPARATOR}{RUNNING + ALARM if live.dead_sensors() else RUNNING}"
    channels = {str(number): name for number, name in enumerate(NUMBERED[command], 1)}
    if (channel := channels.get(SEPARATOR.join(arguments[1:]))) is None:
        return WRONG_PARAMETERS
    if channel not in readings:
        return UNREADABLE
    return f"1{SEPARATOR}{readings[channel]:.{0 if channel == 'door' else 4}f}"


def answer_as_espec(live: LivePlant, address: int, request: str) -> str | None:
    """Answer one command. On a bus it begins with an address, and the other chambers keep silent."""
    first, _, rest = request.replace(" ", "").upper().partition(",")
    if first.isdecimal() and int(first) != address:
        return None
    readings = live.readings()

    def field(channel: str, decimals: int) -> str:
        return f"{readings[channel]:.{decimals}f}" if channel in readings else ""

    temp, rh = field("chamber_temp", 1), field("chamber_rh", 0)
    replies = {
        "MON?": f"{temp},{rh},CONSTANT,{live.dead_sensors()}",
        # The last two fields are the upper and lower alarm limits.
        "TEMP?": f"{temp},{field('temp_setpoint', 1)},55.0,0.0",
        "HUMI?": f"{rh},{field('rh_setpoint', 0)},100,0",
        "%?": f"2,{_heater(readings, 'temp_output')},{_heater(readings, 'rh_output')}",
        "ROM?": SIGNATURE_TEXT.decode(),
    }
    return replies.get(rest if first.isdecimal() else first, "NA:CMD ERR")


def _heater(readings: dict[str, float], output: str) -> str:
    """Give a loop's output as a heater's, which is never negative.

    In a chamber with tanks the loop's output is a tank's set point, given here as a share of its range.
    """
    if output in readings:
        return f"{max(readings[output], 0.0):.1f}"
    if (setpoint := TANK_SETPOINTS[output]) not in readings:
        return ""
    low, high = LIMITS[setpoint]
    return f"{100 * (readings[setpoint] - low) / (high - low):.1f}"


class Responder(asyncio.Protocol):
    """Takes requests that end in CR or LF, and ends each reply with both."""

    def __init__(self, server: Server, protocol: str) -> None:
        self._server, self._answer = server, answer_as_weiss if protocol == WEISS else answer_as_espec
        self._unfinished = ""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        *requests, rest = re.split(r"[\r\n]", self._unfinished + data.decode("latin-1"))
        self._unfinished = rest[:LONGEST_LINE]
        for request in filter(None, requests):
            if reply := self._answer(self._server.live, self._server.unit, request[:LONGEST_LINE]):
                self._transport.write(f"{reply}\r\n".encode("latin-1"))


async def on_tcp(server: Server, protocol: str, port: int) -> int:
    loop = asyncio.get_running_loop()
    with server.opening(port):
        listener = await loop.create_server(lambda: Responder(server, protocol), server.host, port)
    server.callback(listener.close)
    port = int(listener.sockets[0].getsockname()[1])
    server.interfaces.append(f"{protocol} on {server.host}:{port}")
    return port


def on_serial(server: Server, protocol: str, port: str, baud: int) -> None:
    loop = asyncio.get_running_loop()
    with server.opening(port):
        line = SerialTransport(loop, Responder(server, protocol), port, baud, 8, "N", 1, 0)
    line.setup()
    server.callback(line.close)
    server.interfaces.append(f"{protocol} on {port} at {baud} 8N1")
