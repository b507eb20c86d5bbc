"""Wiring that would make control overwrite something. Nothing here is contacted."""

import asyncio
import socket

import pytest
from typer.testing import CliRunner

from chamber.cli.main import app
from chamber.config.load import load_config, parse_config
from chamber.devices.fleet import Fleet
from chamber.devices.wiring import check_wiring, write_identity
from forecasting.errors import InputError

SETPOINT = "dew_tank_setpoint"
PLC = 'url = "modbus-tcp://127.0.0.1"'
BROKER = 'url = "mqtt://127.0.0.1"'
REGISTERS = {"chamber_rh": "address = 0", SETPOINT: "address = 9", "beat": "address = 12"}
TOPICS = {
    "chamber_rh": 'topic = "state", json_path = "rh"',
    SETPOINT: 'topic = "state", json_path = "sp", write_topic = "sp/set"',
    "beat": 'topic = "beat", write_topic = "beat/set"',
}


def table(name="a", device=PLC, mode="auto", **changes):
    channels = (TOPICS if "mqtt" in device else REGISTERS) | changes
    lines = "".join(f'{each} = {{ device = "plc", {keys} }}\n' for each, keys in channels.items())
    return (
        f'[[chamber]]\nname = "{name}"\nstandard = "en717-1"\n[chamber.devices.plc]\n{device}\n'
        f'[chamber.channels]\n{lines}[chamber.control]\nmode = "{mode}"\nchannel = "{SETPOINT}"\n'
        'min = 4\nmax = 20\nmax_step = 16\nheartbeat = "beat"\n'
    )


@pytest.fixture
def load(tmp_path):
    def checked(*tables):
        config = parse_config("".join(tables), path)
        check_wiring(config, path)
        return config

    path = tmp_path / "lab.toml"
    return checked


@pytest.fixture(autouse=True)
def name_server(monkeypatch):
    """Knows one name, and lists what it was asked."""
    asked = []

    def look_up(host, *_, **__):
        asked.append(host)
        if host.rstrip(".") != "plc.invalid":
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in ("::ffff:127.0.0.7", "127.0.0.8")]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return asked


@pytest.mark.parametrize(
    ("changes", "keys"),
    [
        ({"beat": "address = 9"}, [f"{SETPOINT}.address", "beat.address", "holding register 9"]),
        ({"beat": "address = 0"}, ["beat.address", "chamber_rh.address"]),
        ({"flow": 'address = 8, type = "float32"'}, [f"{SETPOINT}.address", "flow.address"]),
        ({SETPOINT: 'address = 11, type = "float32"'}, ["beat.address", "holding register 12"]),
        ({SETPOINT: "address = 9, write_address = 0"}, [f"{SETPOINT}.write_address", "chamber_rh.address"]),
        ({SETPOINT: "address = 9, write_address = [20, 12]"}, [f"{SETPOINT}.write_address", "beat.address"]),
        ({SETPOINT: "address = 0, write_address = 9"}, [f"{SETPOINT}.address", "chamber_rh.address"]),
        ({"door": "address = 12, bit = 3"}, ["beat.address", "door.address"]),
        ({"chamber_rh": "address = 0, decimals_address = 12"}, ["chamber_rh.decimals_address"]),
        ({SETPOINT: "address = 9, valid_when = { address = 9, equals = 1 }"}, [f"{SETPOINT}.valid_when"]),
        (
            {SETPOINT: 'address = 9, type = "float32", write_address = 10'},
            [SETPOINT, "write_address overlaps"],
        ),
        ({SETPOINT: 'address = 9, registers = "input"'}, [SETPOINT, "holding register"]),
        ({"beat": "address = 12, bit = 0"}, ["channels.beat", "whole holding register"]),
        (
            {"device": f"{PLC}\nwrite_function = 6", SETPOINT: 'address = 9, type = "float32"'},
            ["Use function 16"],
        ),
        ({"device": BROKER, "beat": 'topic = "beat", write_topic = "sp/set"'}, ["beat.write_topic"]),
        ({"device": BROKER, "beat": 'topic = "beat", write_topic = "state"'}, ["beat.write_topic"]),
        ({"device": BROKER, "flow": 'topic = "$share/lab/sp/set"'}, ["flow.topic", "the topic sp/set"]),
        ({"device": BROKER, "dew_tank": 'topic = "state", json_path = "$.sp"'}, ["dew_tank.topic"]),
        ({"device": BROKER, "beat": 'topic = "beat"'}, ["channels.beat", "no write_topic"]),
        (
            {"device": 'url = "s7://127.0.0.1"', **dict.fromkeys(REGISTERS, 'address = "VW0"')},
            ["s7:// is read-only"],
        ),
    ],
)
def test_a_write_that_would_land_on_something_else_is_refused_by_key(load, changes, keys):
    with pytest.raises(InputError, match=r"lab\.toml") as raised:
        load(table(**changes))
    assert [key for key in keys if key not in str(raised.value)] == []
    assert load(table(mode="advise", **changes))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PLC, PLC),
        (PLC, 'url = "modbus-tcp://LocalHost.:502/"'),
        (PLC, 'url = "modbus-tcp://127.1"\nunit = 255'),
        (PLC, 'url = "modbus-rtu-tcp://[::ffff:127.0.0.1]"'),
        ('url = "modbus-tcp://PLC.invalid"', 'url = "modbus-tcp://plc.invalid."'),
        ('url = "modbus-rtu://{}/ttyX"', 'url = "modbus-rtu://{}/by-id"'),
        (BROKER, 'url = "mqtts://localhost"\nusername = "b"'),
    ],
)
def test_a_copied_block_is_refused_however_the_device_is_spelt(load, first, second, tmp_path, name_server):
    (tmp_path / "by-id").symlink_to("ttyX")
    tables = table("a", first.format(tmp_path)), table("b", second.format(tmp_path))
    assert parse_config("".join(tables), tmp_path) and name_server == [], "reading a file looks nothing up"
    with pytest.raises(
        InputError, match=f"{SETPOINT}.* of a and channels.{SETPOINT}.* of b .* writes to both"
    ):
        load(*tables)
    identities = {write_identity(load(each).chambers[0], SETPOINT) for each in tables}
    assert len(identities) == 1


@pytest.mark.parametrize(
    "tables",
    [
        [table(flow='address = 9, registers = "input"', door='address = 12, registers = "coil"')],
        [table(device=BROKER)],
        [table(), table("b", f"{PLC}\nunit = 2")],
        [table(), table("b", 'url = "modbus-tcp://127.0.0.1:503"')],
        [table(), table("b", 'url = "modbus-tcp://127.0.0.2"')],
        [table(), table("b", **{SETPOINT: "address = 19", "beat": "address = 22"})],
        [table(), table("b", mode="advise")],
    ],
)
def test_neighbours_and_onlookers_are_let_be(load, tables):
    assert len(load(*tables).chambers) == len(tables)


def test_a_write_must_not_land_on_another_chambers_reading(load):
    with pytest.raises(InputError, match=r"chamber_rh\.address of b"):
        load(table(), table("b", mode="advise", chamber_rh="address = 9"))


def test_a_name_and_its_address_are_found_to_be_one_device_at_start_up(tmp_path):
    tables = table("a", 'url = "modbus-tcp://plc.invalid"'), table("b", 'url = "modbus-tcp://127.0.0.7"')
    (path := tmp_path / "lab.toml").write_text("".join(tables))
    for command in (["run", path], ["check", path, "--chamber", "b"]):
        with pytest.raises(InputError, match=r"lab\.toml.*writes to both"):
            CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    config = load_config(path)
    with pytest.raises(InputError, match="writes to both"):
        asyncio.run(Fleet(config).start())  # as `chamber control hold` does
    identities = {write_identity(chamber, SETPOINT) for chamber in config.chambers}
    assert identities == {"127.0.0.7:502 unit 1, holding register 9"}
    assert write_identity(config.chambers[1], "beat") not in identities
