"""Another client of a test's broker, which hears everything."""

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.servers import wait_for


class MqttPeer:
    def __init__(self, broker, prepare=lambda client: None):
        self.url = f"mqtt://127.0.0.1:{broker.port}"
        self.messages = []
        self.react = lambda message: None
        self._port, self._subscribed = broker.port, False
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self.client.on_subscribe = lambda *_: setattr(self, "_subscribed", True)
        self.client.on_message = self._hear
        prepare(self.client)

    def __enter__(self):
        self.client.connect("127.0.0.1", self._port)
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
