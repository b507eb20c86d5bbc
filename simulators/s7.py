"""Serves the chamber as a Siemens S7, on snap7's server. What a client writes has no effect."""

import asyncio
import logging
import struct

import snap7

from simulators.plant import CHANNELS
from simulators.registers import FLOATS, INTEGERS, SIGNATURE, SIGNATURE_TEXT, Registers
from simulators.serving import Server

CONTACTS = 200


def on_tcp(server: Server, port: int) -> None:
    """Serve DB1: an INT for each channel from byte 0, a REAL for each from byte 100, and bits in byte 200."""
    logging.getLogger("snap7").setLevel(logging.CRITICAL)
    registers, block, plc = Registers(server.live), bytearray(CONTACTS + 1), snap7.Server(log=False)

    def scan() -> None:
        # The PLC's threads may not touch the plant, so they read this copy.
        for first, count in ((INTEGERS, len(CHANNELS)), (FLOATS, 2 * len(CHANNELS))):
            struct.pack_into(f">{count}H", block, first, *registers.read(first, count))
        block[CONTACTS] = registers.contacts()

    scan()
    server.repeat(scan)
    plc.register_area(snap7.SrvArea.DB, 1, block)
    plc.register_area(snap7.SrvArea.DB, SIGNATURE, bytearray(SIGNATURE_TEXT))
    plc.host = server.host
    with server.opening(port):
        plc.start(port)
    server.push_async_callback(asyncio.to_thread, plc.stop)
    assert plc.server_socket is not None
    server.interfaces.append(f"S7 on {server.host}:{plc.server_socket.getsockname()[1]}")
