"""Where a device or broker is, and how to log in to a broker."""

from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from pydantic import model_validator

from chamber.config.table import LocalPath, Secret, Table

SERIAL = "modbus-rtu"
MQTT_PORTS = {"mqtt": 1883, "mqtts": 8883}
MODBUS_PORTS = {"modbus-tcp": 502, "modbus-rtu-tcp": 502, SERIAL: 0}


class Endpoint(NamedTuple):
    scheme: str
    host: str  # for a serial line, its device file
    port: int


def parse_url(url: str, default_ports: dict[str, int], *, allow_path: bool = False) -> Endpoint:
    """Split a URL. No message quotes it, because people paste passwords into URLs."""
    scheme, separator, rest = url.partition("://")
    if not separator or scheme not in default_ports:
        raise ValueError(f"the URL must begin with {' or '.join(f'{name}://' for name in default_ports)}")
    if "@" in rest:
        raise ValueError("keep credentials out of the URL: they have keys of their own")
    if "?" in rest or "#" in rest:
        raise ValueError("the URL takes no options: they have keys of their own")
    if scheme == SERIAL:
        if not rest.startswith("/"):
            raise ValueError(f"name the serial port in full, as in {SERIAL}:///dev/ttyUSB0")
        return Endpoint(scheme, unquote(rest), 0)
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host, port = "", None
    if not host or port == 0 or (parts.path.strip("/") and not allow_path):
        raise ValueError(f"write the URL as {scheme}://HOST:PORT, with a port from 1 to 65535")
    return Endpoint(scheme, host, port or default_ports[scheme])


def one_topic(topic: str) -> str:
    if not topic or set(topic) & set("+#\0"):
        raise ValueError("name one topic, without the wildcards + and #")
    return topic


class BrokerLogin(Table):
    """The keys that an MQTT device and the MQTT output share."""

    url: str
    username: str | None = None
    password: Secret | None = None
    ca_file: LocalPath | None = None
    cert_file: LocalPath | None = None
    key_file: LocalPath | None = None

    @property
    def endpoint(self) -> Endpoint:
        return parse_url(self.url, MQTT_PORTS)

    @model_validator(mode="after")
    def _login_is_complete(self) -> Self:
        encrypted = self.endpoint.scheme == "mqtts"
        if (self.ca_file or self.cert_file or self.key_file) and not encrypted:
            raise ValueError("certificates are used only with an mqtts:// URL")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.password and self.username is None:
            raise ValueError("password needs username")
        return self
