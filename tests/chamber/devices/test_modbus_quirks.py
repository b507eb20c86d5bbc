"""Adapters and gateways that bend the protocol."""

import itertools

import pytest

from chamber.devices.device import DeviceError
from tests.chamber.devices.bench import AUTO, asynchronous, bench, surveyed
from tests.chamber.devices.test_modbus import APART, HASTY, HASTY_RTU, peer_on
from tests.modbus_peer import Peer, with_crc

MEMORY = {100: 4500, 200: 2300, 300: 104}
READINGS = {"chamber_rh": 45.0, "chamber_temp": 23.0}
WRITABLE = APART | {"dew_tank_setpoint": {"address": 300, "scale": 0.1}}
NOISES = {
    "echo": lambda asked, reply: [asked, reply],
    "echo in one piece": lambda asked, reply: [asked + reply],
    "zero": lambda asked, reply: [b"\0", reply],
    "all, byte by byte": lambda asked, reply: [
        bytes([each]) for each in b"\0" + asked + b"\0" + reply + b"\0"
    ],
}


def other_transaction(_asked, reply):
    return [b"\0\0" + reply[2:]]


def unit_0(_asked, reply):
    return [reply[:6] + b"\0" + reply[7:]]


def unit_0_on_rtu(_asked, reply):
    return [with_crc(b"\0" + reply[1:-2])]


@pytest.mark.parametrize(
    ("link", "noise"),
    [
        *(("modbus-rtu-tcp", noise) for noise in NOISES),
        ("serial", "all, byte by byte"),
        ("modbus-tcp", "echo"),
    ],
)
@pytest.mark.parametrize("function", [6, 16])
@asynchronous
async def test_an_echo_or_a_stray_zero_needs_no_setting(link, noise, function, request):
    with peer_on(link, request, {1: dict(MEMORY)}) as peer:
        peer.distort = NOISES[noise]
        async with bench({"plc": {"url": peer.url, "write_function": function}}, WRITABLE, AUTO) as rig:
            assert await rig.fleet.write("a", "dew_tank_setpoint", 12) == 12
            assert await rig.round() == READINGS | {"dew_tank_setpoint": 12}
            # The echo of a write is no acknowledgement.
            peer.script = lambda asked: 3 if asked.function == function else None
            with pytest.raises(DeviceError, match="does not accept this value"):
                await rig.fleet.write("a", "dew_tank_setpoint", 13)


@pytest.mark.parametrize(("type", "size"), [("int16", 1), ("int32", 2)])
@asynchronous
async def test_an_echo_whose_crc_would_pass_for_a_replys_is_not_a_reading(type, size):
    """Less its last byte, or with a zero after it, such a request is a valid reply."""
    unit, low = next(
        (unit, low)
        for unit, low in itertools.product(range(1, 248), range(256))
        if with_crc(bytes([unit, 3, 2 * size, low, 0, size]))[-1] == 0
    )
    address = 0x200 * size + low
    channels = {"chamber_rh": {"address": address, "type": type}}
    with Peer({unit: {address: 0, address + size - 1: 45}}, "modbus-rtu-tcp") as peer:
        peer.distort = lambda asked, reply: [asked[:-1], asked[-1:], b"\0", reply]
        async with bench({"plc": {"url": peer.url, "unit": unit}}, channels) as rig:
            assert await rig.round() == {"chamber_rh": 45}


@pytest.mark.parametrize(
    ("link", "distort", "key"),
    [
        ("modbus-tcp", other_transaction, "ignore_transaction_id"),
        ("modbus-tcp", unit_0, "ignore_unit_id"),
        ("modbus-rtu-tcp", unit_0_on_rtu, "ignore_unit_id"),
    ],
)
@asynchronous
async def test_a_mismatch_is_named_and_its_setting_works_without_mixing_up_late_replies(link, distort, key):
    with Peer({1: MEMORY}, link) as peer:
        peer.distort = distort
        findings = await surveyed({"plc": {"url": peer.url, "timeout": 0.2}}, APART)
        assert f"set {key} = true" in findings[0].problem

        peer.requests.clear()
        peer.script = lambda _: "late" if len(peer.requests) == 2 else peer.release()
        keys = HASTY if (link, key) == ("modbus-tcp", "ignore_unit_id") else HASTY_RTU
        async with bench({"plc": {"url": peer.url, key: True, **keys}}, APART) as rig:
            await rig.until(lambda _: sum(map(bool, rig.history)) >= 3)
    assert not peer.held
    assert all(readings == READINGS for readings in rig.history if readings)


@asynchronous
async def test_a_unit_that_ignores_ids_never_takes_a_neighbours_late_reply():
    with Peer({1: {100: 1100}, 2: MEMORY}, "modbus-rtu-tcp") as peer:
        peer.script = lambda asked: peer.release() or ("late" if asked.unit == 1 else None)
        devices = {
            "slow": {"url": peer.url, **HASTY_RTU},
            "probe": {"url": peer.url, "unit": 2, "ignore_unit_id": True, **HASTY_RTU},
        }
        channels = {"dew_tank": APART["chamber_rh"], "chamber_rh": APART["chamber_rh"] | {"device": "probe"}}
        async with bench(devices, channels) as rig:
            await rig.until(lambda _: sum(map(bool, rig.history)) >= 3)
    assert (rig.values("chamber_rh"), rig.values("dew_tank")) == ({45.0}, set())


@asynchronous
async def test_a_device_that_is_merely_slow_is_not_said_to_mismatch():
    with Peer({1: MEMORY}) as peer:
        peer.script = lambda _: peer.release() or "late"
        async with bench({"plc": {"url": peer.url, **HASTY}}, APART) as rig:
            kinds = set()
            await rig.until(lambda _: kinds.update(rig.kinds.values()) or len(peer.requests) >= 3)
    assert kinds == {"timeout"}
