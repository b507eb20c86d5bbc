import json
import subprocess
import time
import tomllib
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from chamber.devices import mqtt
from chamber.devices.device import DeviceError
from chamber.devices.fleet import Fleet
from forecasting.errors import InputError
from tests.chamber.devices.bench import AUTO, asynchronous, bench, configured
from tests.mqtt_peer import MqttPeer, Relay, restricted_broker
from tests.servers import mosquitto_server, require, wait_for

RH = {"chamber_rh": {"topic": "rh"}}
STAMPED = {"chamber_rh": {"topic": "rh", "json_path": "value", "time_path": "time"}}
WRITABLE = RH | {"dew_tank_setpoint": {"topic": "sp", "write_topic": "sp/set", "scale": 0.1}}
CASES = Path(__file__).with_name("cases")
PASSWORD = "correct-horse"


@pytest.fixture
def peer(mosquitto):
    with MqttPeer(mosquitto) as running:
        yield running


async def hear(rig, peer, payload="45", topic="rh"):
    """Publishes until it is read, as the subscription may not be in place yet."""
    return await rig.until(lambda readings: readings, lambda: peer.publish(topic, payload))


async def complaint(rig, words, between=lambda: None):
    await rig.until(lambda _: words in rig.errors.get("hub", ""), between)


@asynchronous
async def test_one_json_message_feeds_several_channels_once(peer):
    channels = {
        "chamber_rh": {"topic": "state", "json_path": "air.rh", "scale": 0.01},
        "chamber_temp": {"topic": "state", "json_path": "air.temp", "fahrenheit": True},
        "dew_tank": {"topic": "state", "json_path": "tank", "fault_codes": [-999]},
        "temp_tank": {"topic": "state", "json_path": "absent"},
    }
    async with bench({"hub": {"url": peer.url}}, channels) as rig:
        payload = '{"air": {"rh": 4512, "temp": 73.4}, "tank": -999, "absent": null}'
        assert await hear(rig, peer, payload, "state") == {"chamber_rh": 45.12, "chamber_temp": 23.0}
        assert rig.errors == {}
        await rig.until(lambda readings: not readings)


@asynchronous
async def test_keys_with_dots_and_separated_fields_are_read(peer):
    channels = tomllib.loads((CASES / "mqtt-dotted-key.toml").read_text())["chamber"][0]["channels"]
    async with bench({"broker": {"url": peer.url}}, channels) as rig:
        found = await hear(rig, peer, '{"box.air":{"rh":48.2,"temp":23.1}}', "box/state")
        assert found == {"chamber_rh": 48.2, "chamber_temp": 23.1}
    channels = {"chamber_temp": {"topic": "box", "field": 3}, "chamber_rh": {"topic": "box", "field": 6}}
    async with bench({"hub": {"url": peer.url}}, channels) as rig:
        found = await hear(rig, peer, (CASES / "mqtt-delimited-payload.txt").read_bytes(), "box")
        assert found == {"chamber_rh": 48.7, "chamber_temp": 23.1}


@asynchronous
async def test_a_retained_message_without_a_time_is_not_a_reading(peer):
    peer.publish("rh", "11", retain=True)
    async with bench({"hub": {"url": peer.url}}, RH) as rig:
        await complaint(rig, "retained")
        peer.publish("rh", "45", retain=True)
        await rig.until(lambda readings: readings)
        assert rig.errors == {}
    assert rig.values("chamber_rh") == {45}


@asynchronous
async def test_a_message_with_its_own_time_counts_only_if_that_is_fresh_and_new(peer):
    def send(value, stamp, retain=False):
        peer.publish("rh", json.dumps({"value": value, "time": stamp}), retain)

    send(45, stamp := time.time(), retain=True)
    async with bench({"hub": {"url": peer.url, "max_age": 600}}, STAMPED) as rig:
        await rig.until(lambda readings: readings)
        for bad_stamp, words in [(stamp, "repeats"), (stamp - 3600, "s old"), (stamp + 3600, "future")]:
            send(11, bad_stamp)
            await complaint(rig, words)
    assert rig.values("chamber_rh") == {45}


@asynchronous
async def test_readings_return_after_a_late_start_and_a_restart_of_the_broker(tmp_path):
    broker = mosquitto_server(tmp_path)
    async with bench({"hub": {"url": f"mqtt://127.0.0.1:{broker.port}"}}, RH) as rig:
        for value in (45, 46):
            await complaint(rig, "the broker at 127.0.0.1")
            with broker, MqttPeer(broker) as peer:
                assert await hear(rig, peer, str(value)) == {"chamber_rh": value}
                assert rig.errors == {}


@asynchronous
async def test_rubbish_and_oversized_payloads_do_no_lasting_harm(peer, monkeypatch):
    monkeypatch.setattr(mqtt, "_MUTE_S", 0.15)
    async with bench({"hub": {"url": peer.url}}, RH) as rig:
        await complaint(rig, "not a number", lambda: peer.publish("rh", b"\xff\x00"))
        peer.publish("rh", "11".ljust(mqtt.MAX_PAYLOAD_BYTES + 1))
        await complaint(rig, "more than 64 KiB")
        await hear(rig, peer, "45".ljust(mqtt.MAX_PAYLOAD_BYTES))
        assert rig.errors == {}
    assert rig.values("chamber_rh") == {45}


@asynchronous
async def test_a_flooding_topic_is_dropped_while_the_others_go_on(peer):
    def flood():
        for _ in range(mqtt.MAX_MESSAGES_PER_SECOND):
            peer.client.publish("flood", "1")

    async with bench({"hub": {"url": peer.url}}, RH | {"noise": {"topic": "flood"}}) as rig:
        await complaint(rig, "more than 500 messages a second", flood)
        await rig.until(lambda readings: readings == {"chamber_rh": 45}, lambda: peer.publish("rh", "45"))


@asynchronous
async def test_a_write_is_published_once_unretained_and_read_back(peer, mosquitto):
    peer.react = lambda message: message.topic == "sp/set" and peer.client.publish("sp", message.payload)
    async with bench({"hub": {"url": peer.url}}, WRITABLE, AUTO) as rig:
        assert await rig.fleet.write("a", "dew_tank_setpoint", 12.3) == 12.3
    assert [(each.payload, each.qos) for each in peer.heard("sp/set")] == [(b"123", 1)]
    with MqttPeer(mosquitto) as latecomer:
        latecomer.publish("end", "")
        wait_for(lambda: latecomer.heard("end"), "its own message")
    assert latecomer.heard("sp/set") == []


@asynchronous
async def test_a_write_that_nothing_confirms_fails(peer):
    peer.publish("sp", "120", retain=True)
    async with bench({"hub": {"url": peer.url, "max_age": 0.3}}, WRITABLE, AUTO) as rig:
        with pytest.raises(DeviceError, match="showed no value"):
            await rig.fleet.write("a", "dew_tank_setpoint", 12)


@asynchronous
async def test_a_write_made_while_the_broker_is_away_is_not_delivered_later(tmp_path):
    broker = mosquitto_server(tmp_path)
    async with bench({"hub": {"url": f"mqtt://127.0.0.1:{broker.port}"}}, WRITABLE, AUTO) as rig:
        with pytest.raises(DeviceError, match="connection refused"):
            await rig.fleet.write("a", "dew_tank_setpoint", 12)
        with broker, MqttPeer(broker) as peer:
            await hear(rig, peer)
    assert peer.heard("sp/set") == []


KEYS = {
    "chamber_rh": {"topic": "air", "json_path": "h"},
    "chamber_temp": {"topic": "air", "json_path": "c"},
    "marker": {"topic": "marker"},
}


async def one_second_of(rig, peer, *payloads):
    """What a tick takes after all of these have come on one topic."""
    await hear(rig, peer, "0", "marker")
    for payload in payloads:
        peer.publish("air", payload)
    peer.publish("marker", "1")
    readers = rig.fleet.devices["a"]["hub"]._readers
    wait_for(lambda: readers["marker"].latest.value == 1, "the messages")
    return {name: value for name, value in (await rig.tick()).items() if name != "marker"}


@pytest.mark.parametrize(
    ("payloads", "expected"),
    [
        (['{"h": 44.4}', '{"c": 22.9}'], {"chamber_rh": 44.4, "chamber_temp": 22.9}),
        (['{"h": 1}', '{"h": 44.4}', '{"battery": 90}', "online"], {"chamber_rh": 44.4}),
        (['{"h": 44.4, "c": null}', '{"h": null, "c": 22.9}'], {"chamber_rh": 44.4, "chamber_temp": 22.9}),
        (['{"c":nan,"h":44.4}'], {"chamber_rh": 44.4}),
    ],
)
@asynchronous
async def test_no_key_is_lost_to_another_keys_message_or_failure(peer, payloads, expected):
    async with bench({"hub": {"url": peer.url, "max_age": 600}}, KEYS) as rig:
        assert await one_second_of(rig, peer, *payloads) == expected
        assert rig.errors == {}


@asynchronous
async def test_a_silent_sender_and_a_key_that_never_comes_are_named(peer):
    async with bench({"hub": {"url": peer.url, "max_age": 0.2}}, KEYS) as rig:
        await complaint(rig, "nothing is being published")
        assert rig.kinds == {"hub": "no_data"}
        await complaint(
            rig, "chamber_temp: the payload has nothing at c", lambda: peer.publish("air", '{"h": 1}')
        )


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "America/St_Johns"])
@asynchronous
async def test_a_time_without_an_offset_is_in_the_configurations_zone(peer, zone):
    local = datetime.now(ZoneInfo(zone)).strftime("%Y-%m-%dT%H:%M:%S")
    async with bench({"hub": {"url": peer.url, "max_age": 300}}, STAMPED, timezone=zone) as rig:
        assert await hear(rig, peer, json.dumps({"value": 45, "time": local})) == {"chamber_rh": 45}


@asynchronous
async def test_a_shared_subscription_is_read(peer):
    async with bench({"hub": {"url": peer.url}}, {"chamber_rh": {"topic": "$share/lab/hall/rh"}}) as rig:
        assert await hear(rig, peer, topic="hall/rh") == {"chamber_rh": 45}


@asynchronous
async def test_a_denied_write_fails_at_once_and_stands_as_the_devices_problem(tmp_path):
    with restricted_broker(tmp_path, "topic read #") as broker:
        hub = {"url": f"mqtt://127.0.0.1:{broker.port}", "max_age": 600}
        async with bench({"hub": hub}, WRITABLE, AUTO) as rig:
            with pytest.raises(DeviceError, match="does not let this user publish to sp/set"):
                await rig.fleet.write("a", "dew_tank_setpoint", 12)
            assert rig.kinds == {"hub": "denied"}


@asynchronous
async def test_a_write_has_an_expiry_lest_the_broker_keep_it_for_a_device_that_is_away(mosquitto):
    with MqttPeer(mosquitto, protocol=5) as peer:
        peer.react = lambda message: message.topic == "sp/set" and peer.client.publish("sp", message.payload)
        async with bench({"hub": {"url": peer.url}}, WRITABLE, AUTO) as rig:
            await rig.fleet.write("a", "dew_tank_setpoint", 12)
    assert peer.heard("sp/set")[0].properties.MessageExpiryInterval <= 2


@asynchronous
async def test_a_write_that_the_broker_never_got_is_withdrawn_and_not_sent_again(peer, mosquitto):
    with Relay(mosquitto) as relay:
        async with bench({"hub": {"url": relay.url, "timeout": 0.2}}, WRITABLE, AUTO) as rig:
            await hear(rig, peer)
            relay.swallows = b"sp/set"
            with pytest.raises(DeviceError, match="does not answer"):
                await rig.fleet.write("a", "dew_tank_setpoint", 12)
            relay.swallows = None
            wait_for(lambda: relay.resets, "the reset")
            await rig.until(lambda readings: readings == {"chamber_rh": 46}, lambda: peer.publish("rh", "46"))
    assert peer.heard("sp/set") == []


@asynchronous
async def test_a_broker_that_denies_a_write_by_hanging_up_fails_it(mosquitto, monkeypatch):
    monkeypatch.setattr("chamber.devices.broker._FIRST_RETRY_S", 60)
    with Relay(mosquitto) as relay:
        relay.swallows, relay.instead = b"sp/set", b"\xe0\x02\x87\x00"
        async with bench({"hub": {"url": relay.url}}, WRITABLE, AUTO) as rig:
            with pytest.raises(DeviceError, match="lost the connection") as raised:
                await rig.fleet.write("a", "dew_tank_setpoint", 12)
    assert raised.value.problem.kind == "disconnected"


@pytest.mark.parametrize("refusal", [b"\x20\x02\x00\x01", b"\x20\x02\x00\x02", b""])
@asynchronous
async def test_a_broker_without_mqtt_5_is_read_and_written(peer, mosquitto, refusal):
    peer.react = lambda message: message.topic == "sp/set" and peer.client.publish("sp", message.payload)
    with Relay(mosquitto, answer_to_mqtt_5=refusal) as relay:
        async with bench({"hub": {"url": relay.url}}, WRITABLE, AUTO) as rig:
            assert await rig.fleet.write("a", "dew_tank_setpoint", 12.3) == 12.3
    # With no expiry to be had, only QoS 0 keeps the broker from storing it.
    assert [each.qos for each in peer.heard("sp/set")] == [0]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A broker that wants TLS, a client certificate and a password, and a device that has them."""
    folder = tmp_path_factory.mktemp("tls")
    for name in ("broker", "client"):
        command = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(
            [require("openssl", "openssl"), *command.split()], cwd=folder, check=True, capture_output=True
        )
    (folder / "secret").write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")
    (folder / "wrong").write_text(f"in{PASSWORD}")
    subprocess.run(
        [require("mosquitto_passwd", "mosquitto"), "-c", "-b", folder / "users", "lab", PASSWORD], check=True
    )
    files = {
        "cafile": "client.pem",
        "certfile": "broker.pem",
        "keyfile": "broker.key",
        "password_file": "users",
    }
    settings = "".join(f"{key} {folder / name}\n" for key, name in files.items())
    with mosquitto_server(folder, f"{settings}require_certificate true") as broker:
        keys = {
            "url": f"mqtts://127.0.0.1:{broker.port}",
            "username": "lab",
            "password": {"file": folder / "secret"},
            "ca_file": folder / "broker.pem",
            "cert_file": folder / "client.pem",
            "key_file": folder / "client.key",
        }
        yield broker, keys, folder


@asynchronous
async def test_tls_with_a_client_certificate_and_a_password(guarded, monkeypatch):
    broker, keys, _ = guarded

    def log_in(client):
        client.tls_set(keys["ca_file"], keys["cert_file"], keys["key_file"])
        client.username_pw_set("lab", PASSWORD)

    monkeypatch.setenv("HUB_PASSWORD", PASSWORD)
    with MqttPeer(broker, log_in) as peer:
        for password in (keys["password"], {"env": "HUB_PASSWORD"}):
            async with bench({"hub": keys | {"password": password}}, RH) as rig:
                assert await hear(rig, peer) == {"chamber_rh": 45}


@asynchronous
async def test_each_failure_to_log_in_is_explained_without_the_secret(guarded, caplog):
    broker, keys, folder = guarded
    caplog.set_level("DEBUG")
    failures = [
        (keys | {"password": {"file": folder / "wrong"}}, "refused the login", "denied"),
        (keys | {"ca_file": folder / "client.pem"}, "certificate is not trusted", "tls"),
        (keys | {"url": f"mqtts://localhost:{broker.port}"}, "Hostname mismatch", "tls"),
        ({"url": f"mqtt://127.0.0.1:{broker.port}"}, "whether it wants mqtts://", "disconnected"),
    ]
    for device, words, kind in failures:
        async with bench({"hub": device}, RH) as rig:
            await complaint(rig, words)
            assert rig.kinds == {"hub": kind}
            assert PASSWORD not in rig.errors["hub"] + caplog.text


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"username": "lab", "password": {"env": "NOT_SET_ANYWHERE"}}, "NOT_SET_ANYWHERE"),
        ({"ca_file": "absent.pem"}, "absent.pem: no such file"),
        ({"ca_file": __file__}, "Give PEM files"),
    ],
)
def test_a_missing_secret_or_certificate_stops_start_up(keys, words):
    with pytest.raises(InputError, match=words):
        Fleet(configured({"hub": {"url": "mqtts://127.0.0.1:1", **keys}}, RH))
