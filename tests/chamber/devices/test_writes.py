import pytest

from chamber.devices import modbus
from chamber.devices.device import DeviceError
from tests.chamber.devices.bench import AUTO, asynchronous, bench
from tests.modbus_peer import Peer
from tests.servers import wait_for

SETPOINT = "dew_tank_setpoint"
CHANNELS = {
    "chamber_rh": {"address": 0, "scale": 0.01},
    SETPOINT: {"address": 1, "scale": 0.1},
    "beat": {"address": 3, "type": "uint16"},
}


@pytest.fixture
def peer():
    with Peer({1: {0: 4500, 1: 104, 2: 0, 3: 0, 8: 0, 9: 0}}) as running:
        yield running


@pytest.mark.parametrize("function", [6, 16])
@asynchronous
async def test_the_write_function_is_selectable_and_the_devices_own_value_comes_back(peer, function):
    peer.script = lambda asked: None if asked.function in (3, function) else 1
    async with bench({"plc": {"url": peer.url, "write_function": function}}, CHANNELS, AUTO) as rig:
        assert await rig.fleet.write("a", SETPOINT, 12.34) == 12.3
    assert peer.units[1][1] == 123
    async with bench({"plc": {"url": peer.url, "write_function": 22 - function}}, CHANNELS, AUTO) as rig:
        with pytest.raises(DeviceError, match="does not support this function"):
            await rig.fleet.write("a", SETPOINT, 15)
    assert [each.function for each in peer.writes()] == [function, 22 - function]


@asynchronous
async def test_a_float_goes_to_its_write_address_in_the_devices_word_order_and_unit(peer):
    setpoint = {
        "address": 1,
        "type": "float32",
        "write_address": 8,
        "fahrenheit": {"address": 3, "equals": 0},
    }
    devices = {"plc": {"url": peer.url, "word_order": "little"}}
    memory = peer.units[1]
    peer.script = lambda _: memory.update({1: memory[8], 2: memory[9]})  # the PLC puts it in force
    async with bench(devices, CHANNELS | {SETPOINT: setpoint}, AUTO) as rig:
        assert await rig.fleet.write("a", SETPOINT, 10) == 10
    assert [each.address for each in peer.writes()] == [8]
    assert [memory[8], memory[9]] == [0, 0x4248]  # 50.0


@asynchronous
async def test_an_unanswered_write_is_never_repeated(peer):
    peer.script = lambda asked: "mute" if asked.function == 6 else None
    async with bench({"plc": {"url": peer.url, "timeout": 0.3}}, CHANNELS, AUTO) as rig:
        await rig.until(lambda readings: readings)
        with pytest.raises(DeviceError, match="no answer"):
            await rig.fleet.write("a", SETPOINT, 12)
        await rig.until(lambda readings: readings.get(SETPOINT) == 12)
    assert len(peer.writes()) == 1


@asynchronous
async def test_a_write_that_is_acknowledged_but_ignored_reads_back_as_the_old_value(peer):
    peer.script = lambda asked: "deny"
    async with bench({"plc": {"url": peer.url}}, CHANNELS, AUTO) as rig:
        assert await rig.fleet.write("a", SETPOINT, 12) == 10.4
    assert len(peer.writes()) == 1


@asynchronous
async def test_a_reading_from_before_a_write_is_not_given_after_it(peer):
    async with bench({"plc": {"url": peer.url}}, CHANNELS, AUTO) as rig:
        rig.fleet.poll()
        await rig.fleet.settled(60)
        await rig.fleet.write("a", SETPOINT, 12)
        assert rig.fleet.take()["a"] == {"chamber_rh": 45.0, "beat": 0.0}


@asynchronous
async def test_a_write_waits_until_an_rtu_unit_is_back_in_step():
    with Peer({1: {0: 4500, 1: 104, 3: 0}}, "modbus-rtu-tcp") as peer:
        peer.script = lambda _: "late" if len(peer.requests) == 1 else peer.release()
        async with bench(
            {"plc": {"url": peer.url, "timeout": 0.2, "late_reply": 0.04}}, CHANNELS, AUTO
        ) as rig:
            assert await rig.round() == {}
            assert await rig.fleet.write("a", SETPOINT, 12) == 12


@asynchronous
async def test_the_heartbeat_toggles(peer):
    async with bench({"plc": {"url": peer.url}}, CHANNELS, AUTO | {"heartbeat": "beat"}) as rig:
        for beat in (1, 0):
            assert await rig.fleet.write("a", "beat", beat) == peer.units[1][3] == beat


@pytest.mark.parametrize(
    ("control", "channel", "value"),
    [
        (None, SETPOINT, 12),
        (AUTO | {"mode": "advise"}, SETPOINT, 12),
        (AUTO | {"mode": "advise", "heartbeat": "beat"}, "beat", 1),
        (AUTO, "chamber_rh", 12),
        (AUTO, "beat", 1),
        (AUTO, SETPOINT, float("nan")),
        (AUTO, SETPOINT, 1e6),
    ],
)
@asynchronous
async def test_nothing_else_reaches_the_wire(peer, control, channel, value):
    async with bench({"plc": {"url": peer.url}}, CHANNELS, control) as rig:
        with pytest.raises(DeviceError):
            await rig.fleet.write("a", channel, value)
    assert peer.requests == []


@pytest.mark.parametrize(("link", "keys"), [("modbus-tcp", {}), ("modbus-rtu-tcp", {"late_reply": 0})])
@asynchronous
async def test_an_unanswered_write_resets_the_connection_and_an_answered_one_does_not(link, keys):
    with Peer({1: {0: 4500, 1: 104, 3: 0}}, link) as peer:
        async with bench({"plc": {"url": peer.url}}, CHANNELS, AUTO) as rig:
            await rig.fleet.write("a", SETPOINT, 12)
        wait_for(lambda: not peer.clients, "the ordinary close")
        assert peer.resets == 0
        peer.script = lambda asked: "ignore" if asked.function == 6 else None
        async with bench({"plc": {"url": peer.url, "timeout": 0.3, **keys}}, CHANNELS, AUTO) as rig:
            with pytest.raises(DeviceError) as raised:
                await rig.fleet.write("a", SETPOINT, 13)
            wait_for(lambda: peer.resets == 1, "the reset", timeout=10)
    assert raised.value.problem.kind == "timeout"


@pytest.mark.parametrize(("counted", "shown"), [(0x1583, 60), (0x1571, 60), (None, 45)])
@asynchronous
async def test_a_binder_mb1_is_written_in_any_mode_and_the_set_point_in_force_comes_back(
    counted, shown, monkeypatch
):
    """None is a running program, which heeds neither pair."""
    monkeypatch.setattr(modbus, "_IN_FORCE_DELAYS_S", (0, 0))
    memory = {first + step: 0x4234 * step for first in (0x11CD, 0x1079, 0x1583, 0x1571) for step in (0, 1)}

    def follow_the_mode(_request):
        if counted:
            memory[0x107A] = memory[counted + 1]

    channels = {"chamber_rh": {"point": "rh"}, "rh_setpoint": {"point": "rh_setpoint"}}
    control = AUTO | {"channel": "rh_setpoint", "max": 70}
    with Peer({1: memory}, "modbus-rtu-tcp") as peer:
        peer.script = follow_the_mode
        async with bench({"oven": {"url": peer.url, "preset": "binder-mb1"}}, channels, control) as rig:
            assert await rig.fleet.write("a", "rh_setpoint", 60) == shown
