import socket

import pytest
from typer.testing import CliRunner

from chamber.cli.main import app
from tests.http_peer import HttpPeer
from tests.modbus_peer import Peer
from tests.mqtt_peer import MqttPeer
from tests.servers import free_port


def check(folder, device, channels, *options, top=""):
    path = folder / "chamber.toml"
    lines = "".join(f'{name} = {{ device = "plc", {keys} }}\n' for name, keys in channels.items())
    chamber = f'[[chamber]]\nname = "a"\nstandard = "en717-1"\n[chamber.devices.plc]\n{device}\n'
    path.write_text(f"{top}\n{chamber}[chamber.channels]\n{lines}")
    result = CliRunner().invoke(app, ["check", str(path), *options], catch_exceptions=False)
    return result.exit_code, " ".join(result.stdout.split())


RH = {"chamber_rh": "address = 0, scale = 0.01"}


@pytest.mark.parametrize(
    ("words", "keys", "status", "expected"),
    [
        ([0x41BA, 0x51F0], 'type = "float32"', 0, "41BA 51F0 23.290009 °C"),
        ([0x51F0, 0x41BA], 'type = "float32"', 1, 'With word_order = "little" it would read 23.29 °C.'),
        ([0x7AE1, 0x41F4], 'type = "float32"', 1, 'With word_order = "little" it would read 30.56 °C.'),
        (
            [0x41BC, 0],
            'type = "float32", word_order = "little"',
            1,
            'With word_order = "big" it would read 23.5',
        ),
        ([0x3600, 0x41BC], 'type = "float32"', 0, 'With word_order = "little"'),  # passes for 0 °C
        ([2300, 0], 'type = "int32", scale = 0.01', 1, 'With word_order = "little" it would read 23 °C.'),
        ([0xFF9C], 'type = "uint16", scale = 0.1', 1, 'With type = "int16" it would read -10 °C.'),
        ([2300], "scale = 0.1", 1, "With scale = 0.01 it would read 23 °C."),
        ([0x4510, 0], 'type = "float32"', 1, "With scale = 0.01 it would read 23.04 °C."),
        ([0xF441, 0xE17A], 'type = "float32"', 1, 'With byte_order = "little" it would read 30.56 °C.'),
        ([0x41BC, 0], 'type = "int32"', 1, 'With type = "float32" and scale = 1 it would read 23.5 °C.'),
        ([734], "scale = 0.1", 0, "With fahrenheit = true it would read 23.00 °C."),
        ([0x8000], "scale = 0.1", 1, "8000 missing chamber_temp: the device reports a fault"),
        ([], "scale = 0.1", 1, "no such address"),
    ],
)
def test_raw_words_are_shown_and_mistakes_are_named(tmp_path, words, keys, status, expected):
    with Peer({1: dict(enumerate([4512, *words]))}) as peer:
        found, output = check(
            tmp_path, f'url = "{peer.url}"\ntimeout = 10', RH | {"chamber_temp": f"address = 1, {keys}"}
        )
    assert "chamber_rh plc holding register 0 11A0 45.12 %RH" in output
    assert expected in output
    assert found == status
    assert peer.writes() == []


def test_a_busy_device_is_explained(tmp_path):
    with Peer({1: {0: 4512}}, one_client=True) as peer, socket.create_connection(("127.0.0.1", peer.port)):
        status, output = check(tmp_path, f'url = "{peer.url}"', RH)
    assert status == 1
    assert "a device that takes only one client" in output


def test_silent_and_retained_topics_are_told_apart(tmp_path, mosquitto):
    with MqttPeer(mosquitto) as peer:
        peer.publish("rh", "[b]45", retain=True)
    channels = {"chamber_rh": 'topic = "rh"', "chamber_temp": 'topic = "temp"'}
    status, output = check(tmp_path, f'url = "{peer.url}"\nmax_age = 0.6', channels)
    assert status == 1
    assert "[b]45 missing" in output
    assert "chamber_rh: only a retained message" in output
    assert "chamber_temp: nothing was published within 0.6 s" in output


def test_outputs_are_tried_and_a_test_message_is_sent_only_on_request(tmp_path, mosquitto, influx):
    with Peer({1: {0: 4512}}) as peer, HttpPeer() as hook:
        device = f'url = "{peer.url}"\ntimeout = 10'
        top = (
            f'influxdb = {{ url = "{influx.plain_url}", bucket = "{influx.bucket}" }}\n'
            f'notify.urls = ["json://{hook.address}/s3cret"]\nmqtt.url = "mqtt://127.0.0.1:{{}}"'
        )
        status, output = check(tmp_path, device, RH, top=top.replace("{}", str(mosquitto.port)))
        assert (status, hook.posts) == (0, [])
        assert "accepts writes" in output
        status, output = check(tmp_path, device, RH, "--notify", top=top.replace("{}", str(free_port())))
    assert (status, len(hook.notices("/s3cret"))) == (1, 1)
    assert "MQTT output: FAILED: cannot connect" in output
    assert "s3cret" not in output
