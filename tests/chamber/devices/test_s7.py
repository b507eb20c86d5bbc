"""The S7 driver, against snap7's server."""

import struct
import time

import pytest
from snap7 import Server, SrvArea

from chamber.devices.survey import readings
from tests.chamber.devices.bench import asynchronous, bench, surveyed
from tests.modbus_peer import Peer
from tests.servers import free_port

RH = {"chamber_rh": {"address": "DB1.DBD0"}}


class Plc(Server):
    """`meddle(request, reply)` gives what is sent for a read, or None."""

    def __init__(self):
        super().__init__(log=False)
        self.port, self.functions = free_port(), []
        self.url = f"s7://127.0.0.1:{self.port}"
        self.meddle = lambda request, reply: reply
        block = struct.pack(">fhHiBB", 45.12, -105, 27648, 2301, 0b100, 200) + struct.pack(">hf", 32767, 3e37)
        self.register_area(SrvArea.DB, 1, bytearray(block))
        self.register_area(SrvArea.DB, 7, bytearray(struct.pack(">f", 23.5)))
        for area, byte in ((SrvArea.MK, 1), (SrvArea.PE, 2), (SrvArea.PA, 4)):
            self.register_area(area, 0, bytearray([byte]))

    def __enter__(self):
        self.start_to("127.0.0.1", self.port)
        return self

    def _process_request(self, request, address):
        self.functions.append(function := request[10])
        reply = super()._process_request(request, address)
        return self.meddle(request, reply) if function == 4 else reply


@pytest.fixture
def plc():
    with Plc() as running:
        yield running


@pytest.mark.parametrize("preset", ["s7-200-smart", "s7-1200", "s7-1500"])
@asynchronous
async def test_every_area_and_type_is_read_and_nothing_is_written(plc, preset):
    wiring = {
        "chamber_rh": ({"address": "VD0"}, 45.12),
        "chamber_temp": ({"address": "%DB7.DBD0"}, 23.5),
        "dew_tank": ({"address": "db1.dbw4", "scale": 0.1}, -10.5),
        "flow": ({"address": "VW6", "type": "uint16", "scale": 0.001}, 27.648),
        "temp_tank": ({"address": "DB1.DBD8", "type": "int32", "scale": 0.01}, 23.01),
        "door": ({"address": "DB1.DBX12.2"}, 1),
        "shut": ({"address": "V12.2", "invert": True}, 0),
        "step": ({"address": "VB13"}, 200),
        "flag": ({"address": "M0.0"}, 1),
        "contact": ({"address": "I0.1"}, 1),
        "relay": ({"address": "Q0.1"}, 0),
    }
    broken = {"broken_wire": {"address": "VW14"}, "broken_probe": {"address": "VD16"}}
    channels = {name: keys for name, (keys, _) in wiring.items()} | broken
    async with bench({"plc": {"url": plc.url, "preset": preset}}, channels) as rig:
        assert await rig.round() == {name: value for name, (_, value) in wiring.items()}
        assert rig.errors == {}
    assert plc.functions == [0xF0] + [4] * 5  # the handshake, and one read for each area


def as_the_c_server(_request, reply):
    """It gives a refused item the length 4, and no data."""
    return reply if reply[14] == 0xFF else reply[:15] + b"\x00\x00\x04"


@pytest.mark.parametrize("meddle", [lambda _, reply: reply, as_the_c_server])
@asynchronous
async def test_a_wrong_address_costs_only_its_own_channel_and_a_wrong_type_is_named(plc, meddle):
    plc.meddle = meddle
    channels = RH | {
        "chamber_temp": {"address": "VD8"},
        "dew_tank": {"address": "VW30"},
        "temp_tank": {"address": "DB9.DBW0"},
    }
    findings = await surveyed({"plc": {"url": plc.url}}, channels)
    assert readings(findings) == {"chamber_rh": 45.12}
    _, integer, past_the_end, no_block = findings
    assert integer.hint == 'With type = "int32" and scale = 0.01 it would read 23.01 °C.'
    assert "Invalid address" in past_the_end.problem
    assert "does not exist" in no_block.problem
    assert "optimized access" in no_block.hint


@pytest.mark.parametrize(
    ("meddle", "kind"),
    [
        (lambda request, reply: None, "timeout"),
        (lambda request, reply: time.sleep(0.2) or reply.replace(b"\x42\x34", b"\x41\x34"), "timeout"),
        (lambda request, reply: b"\x32\x02" + request[2:6] + bytes(4) + b"\x81\x04", "denied"),
        (lambda request, reply: reply[:-2], "garbled"),
    ],
    ids=["silent", "late", "no PUT/GET", "cut short"],
)
@asynchronous
async def test_a_failing_plc_gives_no_value_and_is_read_again_once_it_is_well(plc, meddle, kind, caplog):
    plc.meddle = meddle
    async with bench({"plc": {"url": plc.url, "timeout": 0.1}}, RH) as rig:
        await rig.until(lambda _: rig.kinds == {"plc": kind})
        assert rig.values("chamber_rh") == set()
        plc.meddle = lambda request, reply: reply
        assert await rig.until(lambda readings: readings) == {"chamber_rh": 45.12}
    assert caplog.text == ""


@asynchronous
async def test_a_plc_that_is_absent_at_first_is_found_later():
    plc = Plc()
    async with bench({"plc": {"url": plc.url}}, RH) as rig:
        await rig.until(lambda _: rig.kinds == {"plc": "refused"})
        with plc:
            assert await rig.until(lambda readings: readings) == {"chamber_rh": 45.12}
            await rig.fleet.stop()


@asynchronous
async def test_a_cpu_that_turns_the_connection_down_is_explained():
    with Peer({}, "s7", one_client=True) as peer:
        async with bench(
            {"plc": {"url": peer.url.replace("s7", "modbus-rtu-tcp")}}, {"chamber_rh": {"address": 0}}
        ) as first:
            await first.until(lambda _: peer.requests)
            async with bench({"plc": {"url": peer.url}}, RH) as rig:
                await rig.until(lambda _: "check rack, slot" in rig.errors.get("plc", ""))
