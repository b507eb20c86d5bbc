import pytest

from chamber.config.chamber import ChamberConfig
from chamber.config.links import PORTS, SERIAL
from chamber.config.load import load_config
from chamber.config.presets import presets
from forecasting.errors import InputError

TCP = 'url = "modbus-tcp://127.0.0.1"'
S7 = 'url = "s7://127.0.0.1"'
WEISS = 'url = "weiss://127.0.0.1"'
MQTT = 'url = "mqtt://127.0.0.1"'


def complaint(folder, device=TCP, channel="address = 0", top=""):
    path = folder / "chamber.toml"
    path.write_text(
        f'{top}\n[[chamber]]\nname = "a"\n[chamber.devices.plc]\n{device}\n'
        f'[chamber.channels]\nchamber_rh = {{ device = "plc", {channel} }}'
    )
    with pytest.raises(InputError) as raised:
        load_config(path)
    return str(raised.value).removeprefix(str(path))


@pytest.mark.parametrize(
    ("device", "channel", "words"),
    [
        ('url = "127.0.0.1:502"', "address = 0", "must begin with modbus-tcp://"),
        ('url = "modbus-tcp://plc:70000"', "address = 0", "a port from 1 to 65535"),
        ('url = "modbus-tcp://a..b"', "address = 0", "modbus-tcp://HOST:PORT"),
        ('url = "modbus-rtu://dev/ttyUSB0"', "address = 0", "modbus-rtu:///dev/ttyUSB0"),
        ('url = "modbus-rtu:///dev/ttyUSB0"\nunit = 0', "address = 0", "every device on the bus"),
        (f"{TCP}\nbaud = 9600", "address = 0", "baud has no meaning"),
        (f'{MQTT}\nca_file = "ca.pem"', 'topic = "rh"', "only with an mqtts:// URL"),
        (TCP, 'topic = "rh"', "chamber_rh.address: missing"),
        (MQTT, "address = 0", "chamber_rh.topic: missing"),
        (MQTT, 'topic = "lab/+/rh"', "without the wildcards"),
        (MQTT, 'topic = "rh", write_topic = "rh"', "would confirm itself"),
        (TCP, 'address = 0, json_path = "rh"', "chamber_rh.json_path: unknown key"),
        (TCP, 'address = 0, word_order = "LITTLE"', "'big' or 'little'"),
        (TCP, 'address = 65535, type = "float32"', "takes two registers"),
        (TCP, "address = 0, scale = 0", "scale must not be 0"),
        (TCP, "address = 0, limits = [2, 1]", "write limits as [low, high]"),
        (MQTT, 'topic = "rh", limits = [0, inf]', "limits[2]: Input should be a finite number"),
        (TCP, 'point = "rh"', "needs a preset"),
        ("unit = 1", "address = 0", "devices.plc.url: missing"),
        ("url = 1", "address = 0", "devices.plc.url: Input should be a valid string"),
        ('url = "modbus-tcp://127.000.000.010"', "address = 0", "without leading zeros"),
        (f"{TCP}\nlate_reply = 2", "address = 0", "late_reply has no meaning"),
        (TCP, "address = 0, bit = 16", "chamber_rh.bit"),
        (TCP, 'address = 0, bit = 1, type = "float32"', "type has no meaning beside bit"),
        (TCP, 'address = 0, registers = "coil", bit = 1', "bit has no meaning"),
        (TCP, 'address = 0, write_address = "8"', "write_address"),
        (MQTT, 'topic = "$share/rh"', "$share/GROUP/TOPIC"),
        (MQTT, 'topic = "$share/+/rh"', "without the wildcards"),
        (MQTT, 'topic = "$share/lab/rh", write_topic = "rh"', "would confirm itself"),
        (MQTT, 'topic = "rh", write_topic = "$share/lab/set"', "for reading only"),
        *((S7, f'address = "{bad}"', '"DB1.DBD4"') for bad in ("40001", "DB0.DBW0", "VW1.2", "M3", "I0.8")),
        (S7, 'address = "VW0", type = "float32"', "one of int16, uint16"),
        (f'{S7}\npreset = "s7-1200"', 'point = "rh"', "no fixed map"),
        (WEISS, 'read = "actual"', "needs a number"),
        (WEISS, 'read = "11001", number = 1', "chamber_rh.read"),
        ('url = "espec://127.0.0.1"\nbaud = 9600', 'read = "rh"', "baud has no meaning"),
        (f'{TCP}\npreset = "ee212"', 'point = "rh"', "give the unit id"),
        (TCP, "address = 0, alternate_address = 1", "alternate_address and alternate_when together"),
        ('url = "mqtt://127.0.0.1"', 'topic = "a", field = 1, json_path = "a"', "no meaning beside field"),
        (f'{TCP}\npreset = "f4"', "address = 0", "choose from watlow-f4"),
        (f'{TCP}\npreset = "ee160"', 'point = "humidity"', "has the points temp, rh"),
        (f'{TCP}\npreset = "binder-mb2"', 'point = "rh"', "reached by modbus-rtu-tcp://"),
    ],
)
def test_mistakes_are_named_with_their_remedy(tmp_path, device, channel, words):
    assert words in complaint(tmp_path, device, channel)


@pytest.mark.parametrize(
    "pasted",
    [
        {"device": 'url = "mqtt://lab:hunter2@127.0.0.1"'},
        {"device": 'url = "mqtt://lab:hunter2/#?@127.0.0.1"'},
        {"device": 'url = "mqtt://lab:hunter2"'},
        {"device": 'url = "lab:hunter2@127.0.0.1"'},
        {"device": f'{MQTT}\nusername = "lab"\npassword = "hunter2"'},
        {"top": 'mqtt.url = "mqtts://lab:hunter2@127.0.0.1"'},
        {"top": 'influxdb.url = "http://lab:hunter2@127.0.0.1"'},
        {"top": 'influxdb.url = "http://127.0.0.1/?u=lab&p=hunter2"'},
        {"top": 'influxdb = { url = "http://127.0.0.1", token = "hunter2" }'},
        {"top": 'notify.urls = "json://lab:hunter2@127.0.0.1"'},
    ],
)
def test_a_pasted_secret_is_refused_and_not_repeated(tmp_path, pasted):
    assert "hunter2" not in complaint(tmp_path, **pasted)


def chamber(devices, channels):
    devices = {
        name: {"url": f"{presets()[preset]['links'][-1]}://", "preset": preset}
        | ({"unit": 239} if preset == "ee212" else {})
        for name, preset in devices.items()
    }
    for device in devices.values():
        device["url"] += "/dev/ttyUSB0" if PORTS[device["url"][:-3]] == SERIAL else "127.0.0.1"
    return ChamberConfig.model_validate({"name": "a", "devices": devices, "channels": channels})


@pytest.mark.parametrize("name", presets())
def test_every_point_of_every_preset_is_a_valid_channel(name):
    preset = presets()[name]
    points = {point: {"device": "it", "point": point} for point in preset["points"]}
    rh = points.get("rh", {"device": "it", "address": "VW0"})
    assert len(chamber({"it": name}, points | {"chamber_rh": rh}).channels) == len(points) + 1
    assert set(preset["channels"].values()) <= set(points)
    assert preset["note"]


@pytest.mark.parametrize("name", ["ee160", "ee212", "ee072"])
def test_e_plus_e_sensors_have_even_parity(name):
    assert chamber({"it": name}, {}).devices["it"].parity == "E"


def test_a_dump_has_each_drivers_own_keys():
    dump = chamber({"it": "weiss"}, {}).model_dump(mode="json")
    assert (dump["devices"]["it"]["unit"], dump["channels"]["chamber_rh"]["number"]) == (1, 2)
    assert dump["channels"]["controller_alarm"]["limits"] == [0, 0]


def test_presets_bring_their_usual_channels_and_settings():
    both = chamber({"oven": "watlow-f4t", "room": "xy-md02"}, {})
    assert (both.channels["chamber_rh"].address, both.channels["ambient_rh"].registers) == (2980, "input")
    assert both.channels["chamber_temp"].fahrenheit.address == 14080  # the unit on the serial link
    assert (both.devices["oven"].word_order, both.devices["room"].pause) == ("little", 0.05)


def test_picking_a_point_settles_which_device_gives_a_channel():
    devices = {"oven": "watlow-f4t", "probe": "vaisala-hmp4"}
    with pytest.raises(ValueError, match="both oven and probe offer chamber_rh"):
        chamber(devices, {})
    channels = chamber(devices, {"chamber_rh": {"device": "probe", "point": "rh", "offset": -0.4}}).channels
    assert (channels["chamber_rh"].device, channels["chamber_rh"].offset) == ("probe", -0.4)
    assert channels["chamber_temp"].device == "oven"
