"""Declares `[chamber.devices]` and `[chamber.channels]`, whose keys depend on the protocol."""

import re
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, ValidationInfo, model_validator

from chamber.channels import plausible_range
from chamber.config.links import MQTT_PORTS, PORTS, BrokerLogin, Endpoint, one_topic, parse_url
from chamber.config.table import ConfigTable

Order = Literal["big", "little"]
Word = Annotated[int, Field(ge=0, le=0xFFFF, strict=True)]
OneOrMoreWords = Annotated[
    tuple[Word, ...], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
]

MODBUS_AREAS = {
    "coil": "coil",
    "discrete": "discrete input",
    "holding": "holding register",
    "input": "input register",
}
SIMULATOR_TOPICS = "chamber-sim/"
_NUMBER_KEYS = {"type", "word_order", "decimals_address", "fault_codes", "usual_fault_codes", "frost_point"}
_S7_ADDRESS = re.compile(r"%?(?:DB(\d{1,5})\.DB|([VMIEQA]))([XBWD]?)(\d{1,5})(?:\.([0-7]))?", re.ASCII)
# The S7-200 SMART shows its V memory as DB1. E and A are the German letters.
_S7_AREAS = {"V": "DB1", "M": "MK", "I": "PE", "E": "PE", "Q": "PA", "A": "PA"}
_S7_SIZES = {"W": 2, "D": 4}
# The types go by their size in bytes, and the default comes first.
S7_TYPES = {1: ("uint8", "int8"), 2: ("int16", "uint16"), 4: ("float32", "int32", "uint32")}


class DeviceSettings(ConfigTable):
    """Every controller, probe or broker has these keys."""

    url: str
    """Where it is. The part before :// chooses the protocol."""
    timeout: float = Field(default=0.8, gt=0, le=10)
    """Seconds to wait for a connection or an answer."""
    period: float = Field(default=1.0, ge=1, le=3600)
    """Readings are expected this many seconds apart. Coverage is judged by it, so raise it on a slow link."""

    @property
    def endpoint(self) -> Endpoint:
        return _endpoint(self.url)

    def identity(self, host: str) -> str:
        """Return a key that is equal for two tables that mean one device, given the same `host`."""
        return host if self.endpoint.is_serial else f"{host}:{self.endpoint.port}"


class PolledSettings(DeviceSettings):
    """A device that answers requests has these keys."""

    preset: str | None = None
    """A known model, which brings its usual settings and channels."""
    close_after_poll: bool = False
    """Release the connection between polls, for a device that takes one client."""


class StreamSettings(PolledSettings):
    """A device that takes one request at a time has these keys."""

    pause: float = Field(default=0.0, ge=0, le=5)
    """Seconds of silence that the device needs between requests."""
    late_reply: float = Field(default=1.0, ge=0, le=60)
    """Seconds to leave the device alone after a timeout, where a reply does not name its request."""


class LineSettings(StreamSettings):
    """A device that may be on a serial port has these keys."""

    baud: int = Field(default=9600, ge=300, le=4_000_000)
    """Serial ports only: the speed, the same for every device on the port."""
    parity: Literal["N", "E", "O"] = "N"
    """Serial ports only: none, even or odd."""
    stop_bits: Literal[1, 2] = 1
    """Serial ports only: the number of stop bits."""

    @model_validator(mode="after")
    def _serial_keys_need_a_serial_port(self) -> Self:
        if not self.endpoint.is_serial:
            self.refuse_keys({"baud", "parity", "stop_bits"}, f"for {self.endpoint.scheme}://")
        return self


class ChannelSettings(ConfigTable):
    """Says where a reading comes from, and how to turn it into °C or %RH."""

    device: str
    """The name of its table under [chamber.devices]."""
    scale: float = 1.0
    """value = raw × scale + offset"""
    offset: float = 0.0
    """Added after scaling."""
    fahrenheit: bool = False
    """The scaled value is in °F, and is converted."""
    invert: bool = False
    """Read 0 as 1 and anything else as 0, for a contact that is normally closed."""
    fault_codes: tuple[float, ...] = ()
    """Raw values that mean "no reading"."""
    valid_range: tuple[float, float] | None = None
    """[lowest, highest]: anything outside is a sensor fault, so keep it far wider than the tolerance."""
    unit: str | None = None
    """The unit to show beside the value, such as "1/h"."""
    limits: tuple[float, float] | None = None
    """[low, high]: a reading outside them raises an alarm."""

    def plausible(self, name: str) -> tuple[float, float]:
        """Return the closed bounds outside which a reading is a fault."""
        return self.valid_range or plausible_range(name)

    @model_validator(mode="after")
    def _numbers_make_sense(self) -> Self:
        (lowest, highest), (low, high) = self.valid_range or (0, 1), self.limits or (0, 1)
        if self.scale == 0:
            raise ValueError("scale must not be 0")
        if lowest >= highest:
            raise ValueError("write valid_range as [lowest, highest]")
        if low > high:
            raise ValueError("write limits as [low, high]")
        return self


class ModbusSettings(LineSettings):
    unit: int = Field(default=1, ge=0, le=255)
    """The unit id."""
    word_order: Order = "big"
    """The order of the words in a 32-bit value: "big" is ABCD and "little" is CDAB."""
    write_function: Literal[6, 16] | None = None
    """By default 6 for one register and 16 for two."""
    max_gap: int = Field(default=0, ge=0, le=120)
    """How many unlisted registers one request may read across."""
    share_connection: bool = False
    """Modbus TCP only: one connection for all the units that set it, for a gateway that takes few."""
    ignore_transaction_id: bool = False
    """Modbus TCP only: for a gateway that answers with another id. late_reply then applies."""
    ignore_unit_id: bool = False
    """For a device that answers under another unit id than it was asked by."""

    @property
    def is_tcp(self) -> bool:
        return self.endpoint.scheme == "modbus-tcp"

    def identity(self, host: str) -> str:
        # A device that is on the network itself usually answers to all three.
        unit = 1 if self.is_tcp and self.unit in (0, 255) else self.unit
        return f"{super().identity(host)} unit {unit}"

    @model_validator(mode="after")
    def _keys_suit_the_link(self) -> Self:
        scheme = self.endpoint.scheme
        if not self.is_tcp:
            self.refuse_keys({"share_connection", "ignore_transaction_id"}, f"for {scheme}://")
            if self.unit == 0:
                raise ValueError("unit 0 would address every device on the bus: give the device's own unit")
        elif not self.ignore_transaction_id:
            self.refuse_keys({"late_reply"}, f"for {scheme}://")
        return self


class Flag(ConfigTable):
    """A flag is true while a register or coil, of the same kind as the channel's, holds a given value."""

    address: Word
    """As on the wire, from 0."""
    equals: Word | tuple[Word, ...]
    """The value, or a list of values."""

    def matches(self, word: int) -> bool:
        return word in self.equals if isinstance(self.equals, tuple) else word == self.equals


class ModbusChannel(ChannelSettings):
    address: Word
    """As on the wire, from 0: a manual's 40001 is holding register 0."""
    registers: Literal["holding", "input", "coil", "discrete"] = "holding"
    """Which table it is in: functions 3, 4, 1 and 2. A coil or a discrete input reads as 0 or 1."""
    bit: int | None = Field(default=None, ge=0, le=15, strict=True)
    """Read only this bit of the register, as 0 or 1. Bit 0 is the lowest."""
    type: Literal["int16", "uint16", "int32", "uint32", "float32"] = "int16"
    """The 32-bit types take two registers."""
    word_order: Order | None = None
    """The default is the device's `word_order`."""
    byte_order: Order = "big"
    """With "little", the two bytes of each register are swapped."""
    usual_fault_codes: bool = True
    """Take the ends of the type's range, and floats that are all but zero, for faults."""
    decimals_address: Word | None = None
    """A register that holds the number of decimal places."""
    fahrenheit: bool | Flag = False  # type: ignore[assignment]
    """The scaled value is in °F: always, or while a register says so, as in { address = 901, equals = 0 }."""
    frost_point: bool = False
    """Below 0 °C the device gives the frost point, which is converted to the dew point."""
    valid_when: Flag | None = None
    """The reading is missing unless a register has a given value, as in { address = 513, equals = 1 }."""
    add_address: Word | None = None
    """A second value that is added, as a cooling output is to a heating output."""
    alternate_address: Word | None = None
    """Where the value is while `alternate_when` holds, such as a running profile's set point."""
    alternate_when: Flag | None = None
    """This says when to read `alternate_address`, as in { address = 200, equals = [2, 3] }."""
    write_address: OneOrMoreWords = ()
    """The holding register that takes writes, if another; a list if the device's mode picks among them."""

    @property
    def is_bit(self) -> bool:
        return self.bit is not None or self.registers in ("coil", "discrete")

    @property
    def width(self) -> int:
        """Return the number of addresses that the value takes."""
        return 1 if self.type.endswith("16") else 2

    def value_addresses(self) -> dict[str, int]:
        """Return where the value is, by key."""
        keys = ("address", "add_address", "alternate_address")
        return {key: address for key in keys if (address := getattr(self, key)) is not None}

    def setting_addresses(self) -> dict[str, int]:
        """Return the registers in which the device says how to read the value, by key."""
        addresses = {key: flag.address for key, flag in self if isinstance(flag, Flag)}
        if self.decimals_address is not None:
            addresses["decimals_address"] = self.decimals_address
        return addresses

    @model_validator(mode="after")
    def _keys_suit_the_value(self) -> Self:
        if self.registers in ("coil", "discrete"):
            self.refuse_keys(_NUMBER_KEYS | {"bit", "byte_order"}, f'beside registers = "{self.registers}"')
        elif self.bit is not None:
            self.refuse_keys(_NUMBER_KEYS - ({"type"} if self.width == 1 else set()), "beside bit")
        if (self.alternate_address is None) != (self.alternate_when is None):
            raise ValueError("give alternate_address and alternate_when together")
        if max([*self.value_addresses().values(), *self.write_address]) + self.width > 0x10000:
            raise ValueError(f"a {self.type} takes two registers, and 65535 is the last")
        return self


class MqttSettings(BrokerLogin, DeviceSettings):
    timeout: float = Field(default=3.0, gt=0, le=10)
    """Seconds to wait for the broker to accept a write."""
    period: float = Field(default=60.0, ge=1, le=3600)
    """Readings are expected this many seconds apart. Coverage and gaps are judged by it."""
    max_age: float = Field(default=10.0, gt=0)
    """Seconds by which a message's own time may differ from now; also how long check and a read-back wait."""

    def identity(self, host: str) -> str:
        # One broker often listens on both of the usual ports.
        is_usual = self.endpoint.port in MQTT_PORTS.values()
        return f"{host}:{MQTT_PORTS['mqtt']}" if is_usual else super().identity(host)


def published_topic(subscription: str) -> str:
    """Return the topic that messages carry. For a shared subscription, it lacks the share's name."""
    return re.sub(r"^\$share/[^/]+/", "", subscription)


def _one_subscription(subscription: str) -> str:
    one_topic(published_topic(subscription))
    one_topic(subscription.removeprefix("$"))
    return subscription


class MqttChannel(ChannelSettings):
    topic: Annotated[str, AfterValidator(_one_subscription)]
    """One topic with no wildcard, or $share/GROUP/TOPIC. It carries a bare number, JSON or fields."""
    json_path: str | None = Field(default=None, min_length=1)
    """Where the value is in the payload, such as sensors.0.rh, $.sensors[0].rh or $['box.air'].rh."""
    field: int | None = Field(default=None, ge=1, strict=True)
    """For a payload of separated fields, such as BOX1,23.1,48.7: which one, counted from 1."""
    separator: str | None = Field(default=None, min_length=1)
    """What stands between those fields, if not a comma."""
    time_path: str | None = Field(default=None, min_length=1)
    """Where its own time is: epoch seconds or milliseconds, or ISO 8601, by default in `timezone`."""
    write_topic: Annotated[str, AfterValidator(one_topic)] | None = None
    """Where a set point is published, as a bare number."""

    @model_validator(mode="after")
    def _topics_make_sense(self) -> Self:
        if self.field is None:
            self.refuse_keys({"separator"}, "without field")
        else:
            self.refuse_keys({"json_path"}, "beside field")
        if self.time_path and not self.json_path:
            raise ValueError("time_path needs json_path")
        if self.write_topic == published_topic(self.topic):
            raise ValueError("write_topic must differ from topic, or a write would confirm itself")
        return self


class S7Settings(PolledSettings):
    timeout: float = Field(default=2.0, gt=0, le=10)
    """Seconds to wait for a connection or an answer."""
    rack: int = Field(default=0, ge=0, le=7)
    """The CPU's rack."""
    slot: int = Field(default=1, ge=0, le=31)
    """The CPU's slot: 1 on the 200 SMART, 1200 and 1500."""
    connection_type: Literal["basic", "op", "pg"] = "basic"
    """Which of the CPU's connections to take. The default leaves the programmer's and the panel's free."""


class S7Operand(NamedTuple):
    area: str
    byte: int
    size: int
    bit: int | None


class S7Channel(ChannelSettings):
    address: str
    """As in the PLC's program: "DB1.DBD4", "VW100", "MD20", or a bit such as "I0.3", read as 0 or 1."""
    type: Literal["int8", "uint8", "int16", "uint16", "int32", "uint32", "float32"] | None = None
    """By default uint8 for a byte, int16 (INT) for a word and float32 (REAL) for a double word."""
    usual_fault_codes: bool = True
    """Take the ends of the type's range, and floats that are all but zero, for faults."""

    @property
    def operand(self) -> S7Operand:
        if found := _S7_ADDRESS.fullmatch(self.address.upper().replace(" ", "")):
            block, letter, width, byte, bit = found.groups()
            is_bit = width in ("", "X")
            if is_bit == (bit is not None) and 1 <= int(block or 1) <= 0xFFFF and int(byte) <= 0xFFFF:
                area = f"DB{int(block)}" if block else _S7_AREAS[letter]
                return S7Operand(area, int(byte), _S7_SIZES.get(width, 1), int(bit) if is_bit else None)
        raise ValueError('write the address as in "DB1.DBD4", "DB1.DBX8.0", "VW100", "MD20" or "I0.3"')

    @model_validator(mode="after")
    def _type_fits_the_address(self) -> Self:
        types = S7_TYPES[self.operand.size]
        if self.operand.bit is not None:
            self.refuse_keys({"type", "fault_codes", "usual_fault_codes"}, "for a bit")
        elif self.type not in (None, *types):
            raise ValueError(f"the type of {self.address} is one of {', '.join(types)}")
        return self


class WeissSettings(StreamSettings):
    unit: int = Field(default=1, ge=1, le=99)
    """The chamber's id: 1, unless the address is that of a server with several chambers."""


class WeissChannel(ChannelSettings):
    read: Literal["actual", "setpoint", "measured", "digital_in", "digital_out", "status"]
    """A control variable's value or set point, another measured value, a digital channel, or the status."""
    number: int | None = Field(default=None, ge=1, le=999, strict=True)
    """Which one, from 1. Control variable 1 is usually temperature, and 2 humidity."""
    bit: int | None = Field(default=None, ge=0, le=15, strict=True)
    """Read only this bit, as 0 or 1. In the status, 1 is a running test, 2 a warning and 3 an alarm."""

    @model_validator(mode="after")
    def _has_its_number(self) -> Self:
        if self.read == "status":
            self.refuse_keys({"number"}, "for the status")
        elif self.number is None:
            raise ValueError(f'read = "{self.read}" needs a number')
        return self


class EspecSettings(LineSettings):
    unit: int | None = Field(default=None, ge=1, le=32)
    """The chamber's address on an RS-485 bus. Leave it out on RS-232 and Ethernet."""
    period: float = Field(default=2.0, ge=1, le=3600)
    """Readings are expected this many seconds apart. Commands are paced, so a poll can outlast a second."""
    pause: float = Field(default=0.2, ge=0, le=5)
    """Seconds of silence that the controller needs between commands."""


class EspecChannel(ChannelSettings):
    read: Literal["temp", "rh", "temp_setpoint", "rh_setpoint", "temp_output", "rh_output", "alarms"]
    """Which value. The outputs are the heater's and the humidifier's. "alarms" counts standing alarms."""


# Each protocol has a table for devices and one for channels. Its driver is named in chamber.devices.fleet.
PROTOCOLS: dict[str, tuple[type[DeviceSettings], type[ChannelSettings]]] = {
    "modbus": (ModbusSettings, ModbusChannel),
    "mqtt": (MqttSettings, MqttChannel),
    "s7": (S7Settings, S7Channel),
    "weiss": (WeissSettings, WeissChannel),
    "espec": (EspecSettings, EspecChannel),
}


@cache
def _endpoint(url: str) -> Endpoint:
    return parse_url(url, PORTS)


def _as_device(table: Any, info: ValidationInfo) -> Any:
    if not isinstance(table, dict):
        return table
    if not isinstance(table.get("url"), str):
        return {key: table[key] for key in table.keys() & {"url"}}  # so that only that mistake is named
    settings, _ = PROTOCOLS[_endpoint(table["url"]).protocol]
    return settings.model_validate(table, context=info.context)


def _as_channel(table: Any, info: ValidationInfo) -> Any:
    if not isinstance(table, dict):
        return table
    devices, name = info.data.get("devices"), table.get("device")
    if devices is None or not isinstance(name, str):
        # The other keys cannot be judged until the device's own mistake is mended.
        return {key: table[key] for key in table.keys() & {"device"}}
    if name not in devices:
        raise ValueError(f"there is no device {name!r}; the devices are: {', '.join(devices) or 'none'}")
    _, channel = PROTOCOLS[devices[name].endpoint.protocol]
    return channel.model_validate(table, context=info.context)


DeviceConfig = Annotated[SerializeAsAny[DeviceSettings], BeforeValidator(_as_device)]
# A table that has channels must declare its `devices` before them.
ChannelConfig = Annotated[SerializeAsAny[ChannelSettings], BeforeValidator(_as_channel)]
