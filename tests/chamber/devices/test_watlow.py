"""The Watlow presets, against registers written out from the controllers' maps."""

import struct

import pytest

from chamber.devices import modbus
from tests.chamber.devices.bench import AUTO, asynchronous, bench
from tests.modbus_peer import Peer

CONTROL = AUTO | {"channel": "rh_setpoint", "max": 70}
CLIMATE = {"chamber_rh": 45.12, "chamber_temp": 23.0, "rh_setpoint": 45.0, "temp_setpoint": 23.0}
OUTPUTS = {"temp_output": -12.5, "rh_output": 40.25}


@pytest.fixture(autouse=True)
def prompt_read_back(monkeypatch):
    monkeypatch.setattr(modbus, "_IN_FORCE_DELAYS_S", (0, 0))


def f4():
    inputs = {100: 734, 104: 4512, 606: 1, 616: 2, 901: 0}
    setpoints = {200: 0, 300: 734, 319: 4500, 4122: 860, 4123: 6000}
    return inputs | setpoints | {103: 0, 107: -1250 & 0xFFFF, 111: 4025, 115: 0}


def floats(values):
    """Low word first, as the F4T has them."""
    words = {at: struct.unpack(">2H", struct.pack(">f", value)) for at, value in values.items()}
    return {at + step: pair[1 - step] for at, pair in words.items() for step in (0, 1)}


@asynchronous
async def test_an_f4_is_asked_for_its_decimals_and_its_unit_and_its_two_outputs_are_added():
    with Peer({1: (registers := f4())}, "modbus-rtu-tcp") as peer:
        async with bench({"f4": {"url": peer.url, "preset": "watlow-f4"}}, {}) as rig:
            assert await rig.round() == CLIMATE | OUTPUTS
            registers |= {901: 1, 606: 2, 100: 2300, 300: 2300, 111: 500, 115: -2000 & 0xFFFF}
            assert await rig.round() == CLIMATE | OUTPUTS | {"rh_output": -15}


@pytest.mark.parametrize(("mode", "has_profile"), [(0, False), (1, False), (2, True), (3, True)])
@asynchronous
async def test_an_f4_gives_a_profiles_set_points_while_it_runs_or_holds(mode, has_profile):
    with Peer({1: f4() | {200: mode}}) as peer:
        async with bench({"f4": {"url": peer.url, "preset": "watlow-f4"}}, {}, CONTROL) as rig:
            found = await rig.round()
            assert (found["temp_setpoint"], found["rh_setpoint"]) == ((30, 60) if has_profile else (23, 45))
            assert await rig.fleet.write("a", "rh_setpoint", 50) == (60 if has_profile else 50)
    assert [each.address for each in peer.writes()] == [319]


@pytest.mark.parametrize("has_profile", [False, True])
@asynchronous
async def test_an_f4t_is_written_at_its_static_set_point_and_read_at_the_one_in_force(has_profile):
    values = {2820: 23, 2980: 45.12, 2782: 11, 2942: 11, 2810: 23, 2970: 45, 2808: -12.5, 2968: 40.25}
    registers = floats(values) | {6730: 15}

    def put_in_force(_request):
        if peer.writes() and not has_profile:
            registers.update({2970: registers[2942], 2971: registers[2943]})

    with Peer({1: registers}) as peer:
        peer.script = put_in_force
        async with bench({"f4t": {"url": peer.url, "preset": "watlow-f4t"}}, {}, CONTROL) as rig:
            assert await rig.round() == CLIMATE | OUTPUTS
            assert await rig.fleet.write("a", "rh_setpoint", 50) == (45 if has_profile else 50)
    assert [each.address for each in peer.writes()] == [2942]
