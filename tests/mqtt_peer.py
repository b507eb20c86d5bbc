"""Company for a test's broker: a client that hears everything, and a relay that misbehaves."""

import select
import socket
import threading

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.servers import mosquitto_server, wait_for


class MqttPeer:
    def __init__(self, broker, prepare=lambda client: None, protocol=4):
        self.url = f"mqtt://127.0.0.1:{broker.port}"
        self.messages = []
        self.react = lambda message: None
        self._port, self._subscribed = broker.port, False
        self.client = Client(CallbackAPIVersion.VERSION2, protocol=protocol)
        self.client.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self.client.on_subscribe = lambda *_: setattr(self, "_subscribed", True)
        self.client.on_message = self._hear
        self.client.reconnect_delay_set(0.05, 0.05)  # its thread cannot be stopped during this wait
        prepare(self.client)

    def __enter__(self):
        self.client.connect("127.0.0.1", self._port)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.loop_start()
        wait_for(lambda: self._subscribed, "the subscription")
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(60)

    def heard(self, topic):
        return [message for message in self.messages if message.topic == topic]

    def _hear(self, _client, _userdata, message):
        self.messages.append(message)
        self.react(message)


def restricted_broker(folder, rules):
    (folder / "rules").write_text(f"{rules}\n")
    return mosquitto_server(folder, f"allow_anonymous true\nacl_file {folder / 'rules'}")


class Relay:
    """Passes one connection at a time on to a broker, but answers `instead` to data that holds `swallows`."""

    def __init__(self, broker, answer_to_mqtt_5=None):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        self.swallows, self.instead, self.resets = None, b"", 0
        self._port, self._answer_to_mqtt_5, self._stopping = broker.port, answer_to_mqtt_5, False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._thread.join()
        self._listener.close()

    def _serve(self):
        while not self._stopping:
            if select.select([self._listener], [], [], 0.005)[0]:
                with (
                    self._listener.accept()[0] as near,
                    socket.create_connection(("127.0.0.1", self._port)) as far,
                ):
                    try:
                        self._pass_on(near, far)
                    except ConnectionError:
                        self.resets += 1

    def _pass_on(self, near, far):
        while not self._stopping:
            for source in select.select([near, far], [], [], 0.005)[0]:
                if not (data := source.recv(65536)):
                    return
                if self._answer_to_mqtt_5 is not None and b"MQTT\x05" in data:
                    near.sendall(self._answer_to_mqtt_5)
                    return
                if self.swallows and self.swallows in data:
                    near.sendall(self.instead)
                else:
                    (far if source is near else near).sendall(data)
