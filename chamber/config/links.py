"""Parses the URL of a device or a broker, and declares the keys for logging in to a broker."""

import re
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from pydantic import model_validator

from chamber.config.table import ConfigTable, LocalPath, Secret

SERIAL = 0  # in place of a port
MQTT_PORTS = {"mqtt": 1883, "mqtts": 8883}
# A device's URL has one of these schemes, with its default port. Each begins with its protocol's name.
PORTS = {
    "modbus-tcp": 502,
    "modbus-rtu-tcp": 502,
    "modbus-rtu": SERIAL,
    **MQTT_PORTS,
    "s7": 102,
    "weiss": 2049,
    "espec": 10001,
    "espec-serial": SERIAL,
}


class Endpoint(NamedTuple):
    scheme: str
    host: str  # for a serial line, its device file
    port: int

    @property
    def is_serial(self) -> bool:
        return self.port == SERIAL

    @property
    def protocol(self) -> str:
        return "mqtt" if self.scheme in MQTT_PORTS else self.scheme.partition("-")[0]


def parse_url(url: str, default_ports: dict[str, int], *, allow_path: bool = False) -> Endpoint:
    """Split a URL. No message quotes it, because people paste passwords into URLs."""
    scheme, separator, rest = url.partition("://")
    if not separator or scheme not in default_ports:
        raise ValueError(f"the URL must begin with {' or '.join(f'{name}://' for name in default_ports)}")
    if "@" in rest:
        raise ValueError("keep credentials out of the URL: they have keys of their own")
    if "?" in rest or "#" in rest:
        raise ValueError("the URL takes no options: they have keys of their own")
    if default_ports[scheme] == SERIAL:
        if not rest.startswith("/") or "\0" in unquote(rest):
            raise ValueError(f"name the serial port in full, as in {scheme}:///dev/ttyUSB0")
        return Endpoint(scheme, unquote(rest), SERIAL)
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host, port = "", None
    if not host or not host.isprintable() or port == 0 or (parts.path.strip("/") and not allow_path):
        raise ValueError(f"write the URL as {scheme}://HOST:PORT, with a port from 1 to 65535")
    # Panels show addresses in this way, and the system would take 020 for 16.
    if re.fullmatch(r"[\d.]+", host) and any(part[:1] == "0" and int(part) > 7 for part in host.split(".")):
        raise ValueError("write the address without leading zeros, which would make it another one")
    return Endpoint(scheme, host, port or default_ports[scheme])


def one_topic(topic: str) -> str:
    if not topic or set(topic) & set("+#\0"):
        raise ValueError("name one topic, without the wildcards + and #")
    if topic.split("/")[0] == "$share":
        raise ValueError("$share is for reading only, and is written $share/GROUP/TOPIC")
    return topic


class BrokerLogin(ConfigTable):
    """An MQTT device and the MQTT output share these keys."""

    url: str
    """The broker: mqtt://HOST:PORT, or mqtts:// for TLS."""
    username: str | None = None
    """The user to log in as."""
    password: Secret | None = None
    """Where that user's password is kept."""
    ca_file: LocalPath | None = None
    """The certificates to trust, in PEM; by default the system's. The host name is always checked."""
    cert_file: LocalPath | None = None
    """A client certificate, in PEM."""
    key_file: LocalPath | None = None
    """That certificate's key, with no passphrase, if it is not in the same file."""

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
