"""Polling over real sockets and serial lines, with the faults that field reports describe."""

import asyncio
import itertools
import socket
import struct
import threading

import pytest

from chamber.devices import polled
from forecasting.errors import InputError
from tests.chamber.devices.bench import asynchronous, bench, configured
from tests.modbus_peer import Peer, with_crc
from tests.servers import linked_terminals

RH = {"chamber_rh": {"address": 0, "scale": 0.01}}
APART = {"chamber_rh": {"address": 100, "scale": 0.01}, "chamber_temp": {"address": 200, "scale": 0.01}}
HASTY = {"timeout": 0.06}
HASTY_RTU = HASTY | {"late_reply": 0.04}


def peer_on(link, request, units):
    if link == "serial":
        return Peer(units, terminals=request.getfixturevalue("serial_pair"))
    return Peer(units, link)


def test_the_peer_frames_as_a_jumo_controller_does():
    assert with_crc(bytes.fromhex("01 03 70 00 00 02")) == bytes.fromhex("01 03 70 00 00 02 DE CB")


@pytest.mark.parametrize("link", ["modbus-tcp", "modbus-rtu-tcp", "serial"])
@asynchronous
async def test_neighbours_are_one_request_and_unlisted_registers_are_never_read(link, request):
    channels = RH | {
        "chamber_temp": {"address": 1, "type": "float32"},
        "dew_tank": {"address": 4, "scale": 0.1},
        "ambient_temp": {"address": 5, "registers": "input", "scale": 0.1},
    }
    with peer_on(link, request, {7: {0: 4512, 1: 0x41BC, 2: 0, 4: 104, 5: 0xFF9C}}) as peer:
        async with bench({"plc": {"url": peer.url, "unit": 7}}, channels) as rig:
            assert await rig.round() == {
                "chamber_rh": 45.12,
                "chamber_temp": 23.5,
                "dew_tank": 10.4,
                "ambient_temp": -10.0,
            }
            assert rig.errors == {}
    assert [each[1:4] for each in peer.requests] == [(3, 0, 3), (3, 4, 1), (4, 5, 1)]


@asynchronous
async def test_a_fault_code_is_missing_but_a_wild_or_unchanging_reading_is_kept():
    channels = RH | {"chamber_temp": {"address": 1, "scale": 0.01}}
    with Peer({1: {0: 6000, 1: 0x8000}}) as peer:
        async with bench({"plc": {"url": peer.url}}, channels) as rig:
            for _ in range(3600):
                assert await rig.round() == {"chamber_rh": 60.0}
            assert rig.errors == {}


@asynchronous
async def test_a_reading_is_given_once_and_not_when_it_has_gone_stale(monkeypatch):
    with Peer({1: {0: 4500}}) as peer:
        async with bench({"plc": {"url": peer.url}}, RH) as rig:
            assert await rig.round() == {"chamber_rh": 45.0}
            assert rig.fleet.take() == {"a": {}}
            monkeypatch.setattr(polled, "STALE_AFTER_S", 0)
            assert await rig.round() == {}


@asynchronous
async def test_one_wrong_address_does_not_cost_its_neighbours():
    with Peer({1: {0: 4500}}) as peer:
        async with bench({"plc": {"url": peer.url}}, RH | {"chamber_temp": {"address": 1}}) as rig:
            assert await rig.round() == await rig.round() == {"chamber_rh": 45.0}
            assert "holding register 1: the device has no such address" in rig.errors["plc"]


@pytest.mark.parametrize("link", ["modbus-tcp", "modbus-rtu-tcp"])
@asynchronous
async def test_polling_resumes_after_an_absence_a_power_cycle_and_a_black_hole(link):
    peer = Peer({1: {0: 4500}}, link)
    keys = HASTY if link == "modbus-tcp" else HASTY_RTU
    async with bench({"plc": {"url": peer.url, **keys}}, RH) as rig:
        await rig.until(lambda _: "connection refused" in rig.errors.get("plc", ""))
        assert (rig.values("chamber_rh"), rig.kinds) == (set(), {"plc": "refused"})
        with peer:
            await rig.until(lambda readings: readings and not rig.errors)
        await rig.until(lambda _: rig.errors)
        assert [await rig.tick() for _ in range(5)] == [{}] * 5
        with peer:
            await rig.until(lambda readings: readings)
            # The old connection stays open and mute, as after a power cut; only a new one is answered.
            connections = peer.connections
            peer.script = lambda _: "ignore" if peer.connections == connections else None
            await rig.until(lambda _: "no answer" in rig.errors.get("plc", ""))
            assert rig.kinds == {"plc": "timeout"}
            await rig.until(lambda readings: readings and not rig.errors)
    assert rig.values("chamber_rh") == {45.0}


@asynchronous
async def test_a_serial_adapter_can_be_pulled_and_plugged_in_again(tmp_path):
    async with bench({"probe": {"url": f"modbus-rtu://{tmp_path}/ttyA", **HASTY_RTU}}, RH) as rig:
        for _ in range(2):
            await rig.until(lambda _: "cannot open" in rig.errors.get("probe", ""))
            with linked_terminals(tmp_path) as ends, Peer({1: {0: 4500}}, terminals=ends):
                assert await rig.until(lambda readings: readings) == {"chamber_rh": 45.0}


@pytest.mark.parametrize("link", ["modbus-tcp", "modbus-rtu-tcp", "serial"])
@pytest.mark.parametrize("late_address", [100, 200])
@asynchronous
async def test_a_late_reply_never_lands_in_another_channel(link, late_address, request):
    """The worst case: however long the client waits, the reply comes just as the next answer is due."""
    delayed = []

    def delay_one_reply(asked):
        if not delayed and asked.address == late_address:
            delayed.append(asked)
            return "late"
        peer.release()
        return None

    with peer_on(link, request, {1: {100: 4500, 200: 2300}}) as peer:
        peer.script = delay_one_reply
        keys = HASTY if link == "modbus-tcp" else HASTY_RTU
        async with bench({"plc": {"url": peer.url, **keys}}, APART) as rig:
            await rig.until(lambda _: sum(map(bool, rig.history)) >= 5)
    assert delayed
    assert not peer.held
    assert (rig.values("chamber_rh"), rig.values("chamber_temp")) == ({45.0}, {23.0})


@pytest.mark.parametrize("link", ["modbus-rtu-tcp", "serial"])
@asynchronous
async def test_a_late_reply_on_a_shared_bus_never_lands_in_another_device(link, request):
    def answer_during_the_neighbours_turn(asked):
        peer.release()
        return "late" if asked.unit == 1 else None

    with peer_on(link, request, {1: {0: 1100}, 2: {0: 4500}}) as peer:
        peer.script = answer_during_the_neighbours_turn
        devices = {"slow": {"url": peer.url, **HASTY_RTU}, "probe": {"url": peer.url, "unit": 2, **HASTY_RTU}}
        channels = {"dew_tank": RH["chamber_rh"], "chamber_rh": RH["chamber_rh"] | {"device": "probe"}}
        async with bench(devices, channels) as rig:
            await rig.until(lambda _: sum(each.unit == 1 for each in peer.requests) >= 2 and rig.history[-1])
    assert (rig.values("chamber_rh"), rig.values("dew_tank")) == ({45.0}, set())


@pytest.mark.parametrize(
    ("link", "keys", "fault"),
    [
        *(("modbus-rtu-tcp", HASTY_RTU, fault) for fault in ("short", "garbled", 6, 11)),
        ("modbus-tcp", HASTY, "overstated"),
    ],
)
@asynchronous
async def test_a_bad_reply_gives_no_value_and_does_no_lasting_harm(link, keys, fault, caplog):
    with Peer({1: {0: 0x4234, 1: 0}}, link) as peer:
        peer.script = lambda _: fault
        channels = {"chamber_rh": {"address": 0, "type": "float32"}}
        async with bench({"plc": {"url": peer.url, **keys}}, channels) as rig:
            await rig.until(lambda _: rig.errors and len(peer.requests) >= 2)
            assert rig.values("chamber_rh") == set()
            peer.script = lambda _: None
            assert await rig.until(lambda readings: readings) == {"chamber_rh": 45.0}
    assert "Traceback" not in caplog.text


@asynchronous
async def test_a_hung_unit_delays_no_other_at_the_same_address():
    with Peer({2: {0: 4500}}) as peer:
        devices = {"hung": {"url": peer.url}, "probe": {"url": peer.url, "unit": 2}}
        channels = {"dew_tank": {"address": 0}, "chamber_rh": RH["chamber_rh"] | {"device": "probe"}}
        async with bench(devices, channels) as rig:
            await rig.until(lambda _: sum(map(bool, rig.history)) >= 10)
            assert rig.errors == {}  # the hung unit's first read has yet to time out
    assert sum(each.unit == 1 for each in peer.requests) == 1


@pytest.mark.parametrize(
    ("link", "keys"), [("serial", {"late_reply": 0}), ("modbus-tcp", {"share_connection": True})]
)
@asynchronous
async def test_dead_units_on_a_shared_link_are_retried_one_at_a_time_after_the_living(link, keys, request):
    with peer_on(link, request, {9: {0: 4500}}) as peer:
        devices = {
            f"dead{unit}": {"url": peer.url, "unit": unit, "timeout": 0.05, **keys} for unit in (1, 2, 3)
        }
        channels = {name: {"device": name, "address": 0} for name in devices}
        devices["probe"] = {"url": peer.url, "unit": 9, **keys}
        async with bench(devices, channels | {"chamber_rh": RH["chamber_rh"] | {"device": "probe"}}) as rig:
            await rig.until(lambda _: sum(each.unit != 9 for each in peer.requests) >= 6)
            assert set(rig.errors) == {"dead1", "dead2", "dead3"}
    units = [each.unit for each in peer.requests][4:]
    assert [unit for unit in units if unit != 9] == [1, 2, 3]
    assert all(9 in pair for pair in itertools.pairwise(units))


@asynchronous
async def test_names_that_hang_in_the_resolver_delay_no_other_device(monkeypatch):
    answered, real_lookup = threading.Event(), socket.getaddrinfo

    def lookup(host, *arguments, **options):
        if host.endswith(".invalid"):
            answered.wait(120)
            raise socket.gaierror
        return real_lookup(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    devices = {f"lost{n}": {"url": f"modbus-tcp://lost{n}.invalid", **HASTY} for n in range(40)}
    channels = {name: {"device": name, "address": 0} for name in devices}
    with Peer({1: {0: 4500}}) as peer:
        devices["plc"] = {"url": f"modbus-tcp://localhost:{peer.port}"}
        async with bench(devices, channels | {"chamber_rh": RH["chamber_rh"] | {"device": "plc"}}) as rig:
            await rig.until(lambda readings: readings and len(rig.errors) == 40)
            answered.set()
            await rig.until(lambda _: "host name is unknown" in rig.errors["lost0"])
            assert rig.kinds["lost0"] == "unknown_host"


@asynchronous
async def test_a_device_that_ignores_hasty_requests_works_once_a_pause_is_set(serial_pair):
    with Peer({1: {100: 4500, 200: 2300}}, terminals=serial_pair) as peer:
        peer.script = lambda asked: (
            "ignore" if any(0 < asked.time - each.time < 0.1 for each in peer.requests) else None
        )
        async with bench({"probe": {"url": peer.url, **HASTY_RTU}}, APART) as rig:
            await rig.until(lambda _: rig.errors)
        await asyncio.sleep(0.1)
        peer.requests.clear()
        async with bench({"probe": {"url": peer.url, "pause": 0.1}}, APART) as rig:
            assert await rig.round() == await rig.round() == {"chamber_rh": 45.0, "chamber_temp": 23.0}


@asynchronous
async def test_close_after_poll_leaves_a_devices_only_connection_to_others():
    with Peer({1: {0: 4500}}, one_client=True) as peer:
        async with bench({"plc": {"url": peer.url, **HASTY}}, RH) as other:
            async with bench({"plc": {"url": peer.url}}, RH) as greedy:
                await greedy.round()
                await other.until(lambda _: "takes only one client" in other.errors.get("plc", ""))
            async with bench({"plc": {"url": peer.url, "close_after_poll": True}}, RH) as polite:
                await polite.until(lambda readings: readings)
                await polite.fleet.settled(60)
                assert await other.until(lambda readings: readings) == {"chamber_rh": 45.0}


@asynchronous
async def test_a_serial_port_held_by_another_program_is_named_as_such(serial_pair):
    with Peer({1: {0: 4500}}, terminals=serial_pair) as peer:
        async with (
            bench({"plc": {"url": peer.url}}, RH) as first,
            bench({"plc": {"url": peer.url}}, RH) as second,
        ):
            assert await first.round()
            assert await second.round() == {}
            assert "in use by another program" in second.errors["plc"]
            assert second.kinds == {"plc": "serial_port"}


def test_devices_on_one_serial_port_must_agree_on_its_settings():
    devices = {
        "one": {"url": "modbus-rtu:///dev/ttyX"},
        "two": {"url": "modbus-rtu:///dev/ttyX", "baud": 19200},
    }
    with pytest.raises(InputError, match="differ in baud"):
        configured(devices, RH | {"dew_tank": {"device": "two", "address": 0}})


@asynchronous
async def test_an_hmt330_counts_only_while_its_data_is_live():
    high, low = struct.unpack(">2H", struct.pack(">f", 30.56))
    registers = {0: low, 1: high, 2: low, 3: high, 513: 1}
    with Peer({1: registers}) as peer:
        async with bench({"probe": {"url": peer.url, "preset": "vaisala-hmt330"}}, {}) as rig:
            assert await rig.round() == {"chamber_rh": 30.56, "chamber_temp": 30.56}
            registers[513] = 0
            assert await rig.round() == {}


@pytest.mark.parametrize("link", ["modbus-tcp", "modbus-rtu-tcp"])
@asynchronous
async def test_coils_discrete_inputs_and_bits_read_as_0_or_1(link):
    coils = {f"relay{n}": {"address": 10 + n, "registers": "coil"} for n in range(11)}
    channels = coils | {
        "door": {"address": 30, "registers": "discrete", "invert": True},
        "fault": {"address": 1, "bit": 15},
        "running": {"address": 1, "bit": 0},
    }
    closed = (0, 3, 9)
    memory = {0: 4500, 1: 0x8000, 30: 0} | {10 + n: int(n in closed) for n in range(11)}
    with Peer({1: memory}, link) as peer:
        async with bench({"plc": {"url": peer.url}}, RH | channels) as rig:
            expected = {f"relay{n}": n in closed for n in range(11)}
            assert await rig.round() == expected | {"chamber_rh": 45, "door": 1, "fault": 1, "running": 0}
    assert sorted(each[1:4] for each in peer.requests) == [(1, 10, 11), (2, 30, 1), (3, 0, 2)]


@asynchronous
async def test_an_hmp110s_frost_point_is_given_as_a_dew_point():
    channels = {"chamber_rh": {"point": "rh"}, "dew_point": {"point": "dew_point"}}
    with Peer({240: {0: 0, 1: 0x4234, 8: 0, 9: 0xC120}}) as peer:  # 45 and -10
        async with bench({"probe": {"url": peer.url, "preset": "vaisala-hmp110"}}, channels) as rig:
            assert (await rig.round())["dew_point"] == pytest.approx(-11.23, abs=0.03)
