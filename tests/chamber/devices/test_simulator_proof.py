import socket

import pytest

from chamber.devices import fleet
from chamber.devices.fleet import Fleet
from forecasting.errors import InputError
from tests.chamber.devices.bench import AUTO, asynchronous, bench, configured
from tests.modbus_peer import Peer
from tests.mqtt_peer import MqttPeer
from tests.servers import free_port
from tests.simulator_process import simulator

RH = {"chamber_rh": {"address": 0, "scale": 0.01}}


@pytest.mark.parametrize(
    ("url", "channel"),
    [
        ("modbus-tcp://192.0.2.1", {"address": 0}),
        ("modbus-rtu-tcp://localhost.invalid", {"address": 0}),
        ("modbus-rtu:///dev/ttyAbsent", {"address": 0}),
        ("mqtt://192.0.2.1", {"topic": "chamber-sim/chamber_rh"}),
        ("mqtt://127.0.0.1:1", {"topic": "lab/rh"}),
        ("mqtt://127.0.0.1:1", {"topic": "chamber-sim/chamber_rh", "write_topic": "lab/set"}),
    ],
)
@asynchronous
async def test_anything_that_could_be_real_is_refused_before_it_is_contacted(url, channel, monkeypatch):
    attempts = []

    def forbidden(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no connection may be tried")

    monkeypatch.setattr(socket.socket, "connect", forbidden)
    monkeypatch.setattr(socket, "getaddrinfo", forbidden)
    with pytest.raises(InputError, match=r"speed = 60 is only for the simulator.*plc of a (is not on|uses)"):
        await Fleet(configured({"plc": {"url": url}}, {"chamber_rh": channel}, speed=60)).start()
    assert attempts == []


@pytest.mark.parametrize("registers", [{0: 4500}, dict.fromkeys(range(1000), 0)])
@asynchronous
async def test_a_device_on_loopback_must_also_identify_itself(registers):
    with Peer({1: registers}) as peer, pytest.raises(InputError, match="does not identify itself"):
        await Fleet(configured({"plc": {"url": peer.url}}, RH, speed=60)).start()


@asynchronous
async def test_a_retained_message_from_an_earlier_simulator_proves_nothing(mosquitto, monkeypatch):
    monkeypatch.setattr(fleet, "_SIMULATOR_TIMEOUT_S", 0.3)
    with MqttPeer(mosquitto) as peer:
        peer.publish("chamber-sim/state", "{}", retain=True)
    config = configured(
        {"hub": {"url": peer.url}}, {"chamber_rh": {"topic": "chamber-sim/chamber_rh"}}, speed=60
    )
    with pytest.raises(InputError, match="shows no simulator"):
        await Fleet(config).start()


@asynchronous
async def test_the_simulator_is_accepted_read_and_written_on_every_link(tmp_path, mosquitto, serial_pair):
    broker = f"127.0.0.1:{mosquitto.port}"
    with simulator(tmp_path, speed=10, mqtt=broker, serial=serial_pair[1]) as sim:
        devices = {
            "plc": {"url": sim.url},
            "probe": {"url": f"modbus-rtu://{serial_pair[0]}"},
            "hub": {"url": f"mqtt://{broker}"},
        }
        topic = "chamber-sim/dew_tank_setpoint"
        channels = RH | {
            "chamber_temp": {"device": "probe", "address": 102, "type": "float32"},
            "dew_tank": {"device": "hub", "topic": "chamber-sim/state", "json_path": "dew_tank"},
            "dew_tank_setpoint": {"device": "hub", "topic": topic, "write_topic": f"{topic}/set"},
        }
        async with bench(devices, channels, AUTO, speed=10) as rig:
            await rig.until(lambda _: all(rig.values(name) for name in channels))
            assert await rig.fleet.write("a", "dew_tank_setpoint", 12.5) == 12.5
        assert sim.read()["dew_tank_setpoint"] == 12.5
    assert max(rig.values("chamber_rh")) == pytest.approx(45, abs=3)
    assert max(rig.values("chamber_temp")) == pytest.approx(23, abs=1)


@asynchronous
async def test_the_simulators_other_faces_prove_themselves_and_agree_with_its_registers(
    tmp_path, serial_pair
):
    ports = {f"{face}_port": free_port() for face in ("s7", "weiss", "espec")}
    # So slow that no simulated second passes.
    with simulator(tmp_path, speed=1e-6, skip=5, espec_serial=serial_pair[1], **ports) as sim:
        devices = {
            face: {"url": f"{face}://127.0.0.1:{ports[f'{face}_port']}"} for face in ("s7", "weiss", "espec")
        }
        devices["espec"]["pause"] = 0
        devices["bus"] = {"url": f"espec-serial://{serial_pair[0]}", "unit": 1, "pause": 0}
        channels = {
            "chamber_rh": {"address": "VW0", "scale": 0.01},
            "chamber_temp": {"address": "DB1.DBD104"},
            "door": {"address": "V200.0"},
            "dew_tank": {"device": "weiss", "read": "measured", "number": 2},
            "rh_setpoint": {"device": "espec", "read": "rh_setpoint"},
            "temp_setpoint": {"device": "bus", "read": "temp_setpoint"},
        }
        humidifier = {"rh_output": {"device": "espec", "read": "rh_output"}}
        async with bench(devices, channels | humidifier, speed=10) as rig:
            found, registers = await rig.round(), sim.read()
        assert found.pop("rh_output") == pytest.approx((registers["dew_tank_setpoint"] - 1) / 0.39, abs=0.1)
        assert found == pytest.approx({name: registers[name] for name in channels}, abs=0.006)
        assert sim.stop() == 0
