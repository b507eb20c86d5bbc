"""The faces, seen by programs that share no code with them: mbpoll, socat and mosquitto."""

import asyncio
import json
import re
import subprocess
import time
from contextlib import contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from paho.mqtt.publish import single
from pymodbus import FramerType
from pymodbus.client import AsyncModbusTcpClient
from typer.testing import CliRunner

from simulators import modbus, text
from simulators.cli import app
from simulators.plant import CHANNELS
from simulators.scenarios import make_plant
from simulators.serving import Server
from tests.servers import free_port, mosquitto_server, require, wait_for
from tests.simulator_process import simulator

FROZEN = 1e-6  # a speed at which no simulated second passes during a test


def mbpoll(*words):
    command = [require("mbpoll", "mbpoll"), "-0", "-1", "-o", "10", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def polled(*words):
    result = mbpoll(*words)
    assert result.returncode == 0, result.stderr
    return [float(value) for value in re.findall(r"^\[\d+\]:\s+(\S+)", result.stdout, re.MULTILINE)]


def expected_readings(**options):
    plant = make_plant(**options)
    plant.advance(90 * 60)
    return plant.read()


def test_mbpoll_reads_and_writes_over_tcp(tmp_path):
    expected = list(expected_readings(scenario="start-up", seed=5).values())
    with simulator(tmp_path, scenario="start-up", seed=5, skip=90, speed=FROZEN) as sim:
        link = ("-m", "tcp", "-p", sim.port, "127.0.0.1")
        for table in (3, 4):
            assert polled("-t", table, "-r", 0, "-c", 12, *link) == [round(100 * x) for x in expected]
        assert polled("-t", "4:float", "-B", "-r", 100, "-c", 12, *link) == pytest.approx(expected)
        signature = polled("-r", 900, "-c", 5, *link)
        assert b"".join(int(word).to_bytes(2) for word in signature) == b"CHAMBERSIM"

        polled("-r", 9, *link, 1250)  # function 6
        assert sim.read()["dew_tank_setpoint"] == 12.5
        polled("-r", 7, *link, 5000, 2500)  # function 16
        polled("-t", "4:float", "-B", "-r", 120, *link, 24.75)
        polled("-r", 12, *link, 7)
        now = sim.read()
        assert (now["rh_setpoint"], now["temp_setpoint"], now["temp_tank_setpoint"]) == (50, 25, 24.75)

        assert "Illegal data value" in mbpoll("-r", 9, *link, 9000).stderr
        assert "Illegal data address" in mbpoll("-r", 0, *link, 5000).stderr
        assert "Illegal data address" in mbpoll("-r", 10, "-c", 4, *link).stderr
        assert (sim.writes(), sim.heartbeat()) == (4, 7)

        assert polled("-t", 1, "-r", 0, "-c", 2, *link) == [0, 0]
        assert "Illegal data address" in mbpoll("-t", 0, "-r", 16, *link).stderr
        sim.fail("chamber_rh", "fault-code")
        assert polled("-t", 0, "-r", 0, "-c", 2, *link) == [0, 1]
        assert polled("-r", 0, *link) == [0x8000]
        assert sim.stop() == 0
    assert sim.log.read_text() == f"Modbus TCP on 127.0.0.1:{sim.port}, unit 1\n"


def test_mbpoll_reads_and_writes_over_a_serial_line(tmp_path, serial_pair):
    near, far = serial_pair
    with simulator(tmp_path, serial=far, baud=19200, unit=7, skip=90, speed=FROZEN):
        link = ("-m", "rtu", "-b", 19200, "-P", "none", near)
        expected = [round(100 * value) for value in expected_readings().values()]
        assert polled("-a", 7, "-r", 0, "-c", 12, *link) == expected
        polled("-a", 7, "-r", 9, *link, 1500)
        assert polled("-a", 7, "-r", 9, *link) == [1500]
        assert "timed out" in mbpoll("-a", 8, "-o", 0.3, "-r", 0, *link).stderr


def test_accelerated_time_keeps_to_its_speed(tmp_path):
    with simulator(tmp_path, speed=600) as sim:
        before, first, after = time.monotonic(), sim.seconds(), time.monotonic()
        wait_for(lambda: sim.seconds() > first + 300, "five simulated minutes")
        earliest, last, latest = time.monotonic(), sim.seconds(), time.monotonic()
    assert 600 * (earliest - after) - 1 <= last - first <= 600 * (latest - before) + 1


def test_a_given_plant_is_served_onward_on_tcp_and_rtu_over_tcp():
    plant = make_plant("steps", 3)
    plant.advance(70_000)

    async def talk():
        async with Server(plant, FROZEN) as server:
            for framer in (FramerType.SOCKET, FramerType.RTU):
                port = await modbus.on_tcp(server, 0, rtu=framer == FramerType.RTU)
                async with AsyncModbusTcpClient("127.0.0.1", port=port, framer=framer, timeout=30) as client:
                    reply = await client.read_holding_registers(300, count=2)
                    assert reply.registers == list(divmod(70_000, 65_536))
                    await client.write_register(9, 1000 + port % 100)
                    assert plant.read()["dew_tank_setpoint"] == (1000 + port % 100) / 100

    asyncio.run(talk())


@pytest.mark.parametrize(
    ("face", "asked", "expected"),
    [
        (text.WEISS, "11002¶1¶1\r11002¶1¶2\r\n", r"1¶23\.0000\r\n1¶45\.0000\r\n"),
        (text.WEISS, "11004¶1¶1\r11004¶1¶2\r10012¶1\r", r"1¶2\d\.\d{4}\r\n-8\r\n1¶11\r\n"),
        (text.WEISS, "11001¶1¶1¶30\r11004¶1¶9\r11004¶2¶1\r", r"-5\r\n-6\r\n-6\r\n"),
        (text.ESPEC, "MON?\r\n1,HUMI?\r\n", r"2\d\.\d,,CONSTANT,1\r\n,45,100,0\r\n"),
        (text.ESPEC, "2,MON?\r\nTEMP,S30\r\n", r"NA:CMD ERR\r\n"),
    ],
)
def test_the_text_faces_of_a_chamber_whose_humidity_sensor_is_dead(face, asked, expected):
    plant = make_plant("sensor-silent", 0, onset_minutes=0)
    plant.advance(120)

    async def talk():
        async with Server(plant, FROZEN) as server:
            port = await text.on_tcp(server, face, 0)
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            for letter in asked:
                writer.write(letter.encode("latin-1"))
                await asyncio.sleep(0)
            writer.write_eof()
            reply = await reader.read()
            writer.close()
            return reply.decode("latin-1")

    assert re.fullmatch(expected, asyncio.run(talk()))


@contextmanager
def latest_messages(port):
    latest = {}
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda client, *_: client.subscribe("lab/one/#")
    client.on_message = lambda _client, _data, message: latest.update({message.topic[8:]: message.payload})
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        yield latest
    finally:
        client.disconnect()
        client.loop_stop()


def test_mqtt_publishes_readings_and_takes_set_points_across_a_broker_restart(tmp_path, mosquitto):
    def command(channel, payload, **options):
        single(f"lab/one/{channel}/set", payload, qos=1, hostname="127.0.0.1", port=mosquitto.port, **options)

    command("temp_tank_setpoint", 30, retain=True)
    options = {"mqtt": f"127.0.0.1:{mosquitto.port}", "mqtt_prefix": "lab/one", "speed": 10}
    with simulator(tmp_path, scenario="sensor-silent", onset=0, **options) as sim:
        with latest_messages(mosquitto.port) as latest:
            wait_for(lambda: {"state", "chamber_temp"} <= set(latest), "readings")
            assert set(json.loads(latest["state"])) == {"seconds", *CHANNELS} - {"chamber_rh"}
            assert float(latest["chamber_temp"]) == pytest.approx(23, abs=0.5)
            command("dew_tank_setpoint", "warm")
            command("dew_tank_setpoint", 99)
            command("dew_tank_setpoint", 13.5)
            wait_for(lambda: latest.get("dew_tank_setpoint") == b"13.5", "the new set point")
            assert "chamber_rh" not in latest
        assert sim.writes() == 1
        assert sim.log.read_text().count("ignored a message") == 2

        mosquitto.stop()
        mosquitto.start()
        wait_for(lambda: command("rh_setpoint", 50) or sim.read()["rh_setpoint"] == 50, "a new subscription")
        assert sim.stop() == 0


def refusal(*words):
    result = CliRunner().invoke(app, ["serve", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 2
    return result.stderr


def test_a_face_that_cannot_open_is_named(tmp_path, mosquitto):
    assert f"cannot listen on 127.0.0.1:{mosquitto.port}" in refusal("--port", mosquitto.port)
    assert "cannot open the serial port" in refusal("--port", 0, "--serial", tmp_path / "absent")
    assert "cannot listen on" in refusal("--port", 0, "--s7-port", mosquitto.port)
    assert "cannot reach the MQTT broker" in refusal("--port", 0, "--mqtt", f"127.0.0.1:{free_port()}")


def test_a_broker_that_wants_a_password_gets_it_from_the_environment(tmp_path, monkeypatch):
    passwords = tmp_path / "passwords"
    subprocess.run(
        [require("mosquitto_passwd", "mosquitto"), "-c", "-b", passwords, "lab", "secret"], check=True
    )
    with mosquitto_server(tmp_path, f"password_file {passwords}") as broker:
        address = f"127.0.0.1:{broker.port}"
        assert "check the user and password" in refusal("--port", 0, "--mqtt", address, "--mqtt-user", "lab")
        monkeypatch.setenv("CHAMBER_SIM_MQTT_PASSWORD", "secret")
        with simulator(tmp_path, mqtt=address, mqtt_user="lab") as sim:
            wait_for(lambda: "MQTT through" in sim.log.read_text(), "the broker to let it in")
