"""A connection to an MQTT broker that keeps coming back, and can say why it is down."""

import ssl
import sys
import uuid
from collections.abc import Callable

from paho.mqtt.client import Client, ConnectFlags, DisconnectFlags
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from chamber.config.links import BrokerLogin
from chamber.devices.errors import plain_reason
from forecasting.errors import InputError

CONNECT_WAIT_S = 5.0
_KEEPALIVE_S = 15


class Broker:
    """`on_connect` runs in paho's thread after every connection, as the broker remembers nothing."""

    def __init__(self, login: BrokerLogin, on_connect: Callable[[], None]) -> None:
        self.connected = False
        self.error = ""  # empty while connected, and until the first attempt has failed
        scheme, self._host, self._port = login.endpoint
        self._name = f"the broker at {self._host}:{self._port}"
        self._on_connect = on_connect
        self.client = Client(CallbackAPIVersion.VERSION2, client_id=f"chamber{uuid.uuid4().hex[:16]}")
        self.client.reconnect_delay_set(1, 4)
        self.client.on_connect = self._answered
        self.client.on_connect_fail = self._not_reached
        self.client.on_disconnect = self._disconnected
        if login.username is not None:
            self.client.username_pw_set(login.username, login.password.reveal() if login.password else None)
        if scheme == "mqtts":
            self.client.tls_set_context(tls_context(login))

    def start(self) -> None:
        self.client.connect_async(self._host, self._port, _KEEPALIVE_S)
        self.client.loop_start()

    def stop(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()

    def _answered(
        self, _client: Client, _: object, _flags: ConnectFlags, code: ReasonCode, __: object
    ) -> None:
        if code.is_failure:
            self.error = f"{self._name} refused the login ({str(code).lower()}); check username and password"
            return
        self._on_connect()
        self.connected, self.error = True, ""

    def _not_reached(self, _client: Client, _: object) -> None:
        # paho passes no reason, but calls this while it handles the exception.
        self.error = f"cannot connect to {self._name}: {plain_reason(sys.exception())}"

    def _disconnected(
        self, _client: Client, _: object, _flags: DisconnectFlags, _code: ReasonCode, __: object
    ) -> None:
        if self.connected:
            self.error = f"lost the connection to {self._name}"
        elif "refused the login" not in self.error:
            self.error = f"{self._name} hung up; check whether it wants mqtts:// or a client certificate"
        self.connected = False


def tls_context(login: BrokerLogin) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=login.ca_file)
        if login.cert_file is not None:
            # With no password given, OpenSSL would prompt for one on the terminal.
            context.load_cert_chain(login.cert_file, login.key_file, password="")
    except OSError as error:
        files = ", ".join(str(path) for path in (login.ca_file, login.cert_file, login.key_file) if path)
        raise InputError(
            f"Cannot load {files}: {plain_reason(error)}. Give PEM files, and a key with no passphrase."
        ) from None
    return context
