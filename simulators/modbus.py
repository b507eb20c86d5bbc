"""Serves the registers on Modbus TCP, RTU over TCP, and RTU on a serial port."""

import asyncio
from typing import cast

from pymodbus import FramerType
from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from simulators.registers import BLOCKS, Registers
from simulators.serving import Server

BIT_READS = (1, 2)
READS = (3, 4)
WRITES = (6, 16)


def device(server: Server) -> SimDevice:
    registers = Registers(server.live)

    async def answer(
        function: int,
        first: int,
        address: int,
        count: int,
        memory: list[int],
        values: list[int] | list[bool] | None,
    ) -> ExcCodes | None:
        try:
            if function in BIT_READS:
                if address >= 16 or count > 1:  # in words
                    return ExcCodes.ILLEGAL_ADDRESS
                memory[0] = registers.contacts()
            elif function in READS:
                memory[address - first : address - first + count] = registers.read(address, count)
            elif function not in WRITES:
                return ExcCodes.ILLEGAL_FUNCTION
            elif values:  # function 6 comes back without values, for its echo
                registers.write(address, list(values))
        except LookupError:
            return ExcCodes.ILLEGAL_ADDRESS
        except ValueError:
            return ExcCodes.ILLEGAL_VALUE
        return None

    blocks = [SimData(start, count=length, datatype=DataType.REGISTERS) for start, length in BLOCKS.items()]
    return SimDevice(id=server.unit, simdata=blocks, action=answer, use_bit_addressing=True)


async def on_tcp(server: Server, port: int, rtu: bool = False) -> int:
    listener = ModbusTcpServer(
        device(server),
        address=(server.host, port),
        framer=FramerType.RTU if rtu else FramerType.SOCKET,
        # On a bus, a unit that is not there says nothing.
        ignore_missing_devices=rtu,
    )
    with server.opening(port):
        await listener.serve_forever(background=True)
    server.push_async_callback(listener.shutdown)
    port = int(cast(asyncio.Server, listener.transport).sockets[0].getsockname()[1])
    framing = "RTU over TCP" if rtu else "TCP"
    server.interfaces.append(f"Modbus {framing} on {server.host}:{port}, unit {server.unit}")
    return port


async def on_serial(server: Server, port: str, baud: int) -> None:
    listener = ModbusSerialServer(device(server), port=port, baudrate=baud, ignore_missing_devices=True)
    with server.opening(port):
        await listener.serve_forever(background=True)
    server.push_async_callback(listener.shutdown)
    server.interfaces.append(f"Modbus RTU on {port} at {baud} 8N1, unit {server.unit}")
