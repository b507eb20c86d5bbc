"""Reads controllers that answer in lines of text: Weiss and Vötsch SimServ, and ESPEC's P300 and SCP-220.

The commands here only read, and no configuration can send any other.
"""

import re
from collections.abc import Mapping

from chamber.config.devices import EspecChannel, EspecSettings, WeissChannel, WeissSettings
from chamber.devices.device import BadReadingError, RefusalError
from chamber.devices.link import StreamLink, UnitSettings
from chamber.devices.polled import AddressRange, Decoder, PolledDevice, Replies

_NUMBER = re.compile(rb"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")

_WEISS_COMMANDS = {
    "actual": "11004",
    "setpoint": "11002",
    "measured": "12002",
    "digital_in": "15002",
    "digital_out": "14003",
    "status": "10012",
}
_WEISS_REPLY = re.compile(rb"(1|-\d{1,4})(?:\xb6([^\xb6]*)\xb6?)?")
_WEISS_ERRORS = {
    -5: "the controller does not know the command",
    -6: "the controller has no such number or unit",
    -8: "the controller could not read the value",
}

# Each command's reply has its own pattern. The groups are named as a channel's `read` names them.
_ESPEC_REPLIES = {
    # A chamber without humidity leaves that field empty, or leaves it out.
    "MON?": re.compile(rb"(?P<temp>[^,]*),(?:(?P<rh>[^,]*),)? *[A-Za-z][^,]*,(?P<alarms> *\d+)"),
    # These give the value, the set point, and two alarm limits.
    "TEMP?": re.compile(rb"[^,]*,(?P<temp_setpoint>[^,]*),[-+ .\d]*,[-+ .\d]*"),
    "HUMI?": re.compile(rb"[^,]*,(?P<rh_setpoint>[^,]*),[-+ .\d]*,[-+ .\d]*"),
    # This gives the number of heaters, then the output of each. A chamber without humidity has one.
    "%?": re.compile(rb" *\d,(?P<temp_output>[-+ .\d]*)(?:,(?P<rh_output>[-+ .\d]*))?"),
    "ROM?": re.compile(rb".*"),
}
_ESPEC_ERRORS = {
    "CMD ERR": "the controller does not know the command",
    "ADDR ERR": "the controller wants another unit",
    "CONT NOT READY-1": "the chamber has no humidity control",
    "INVALID REQ": "the chamber does not have this function",
}


class TextLink(StreamLink):
    """Takes one line for the reply. A reply names neither its request nor its unit."""

    timeouts_before_reconnect = 1

    def find_reply(self, unit: UnitSettings, request: bytes, received: bytes) -> bytes | None:
        *lines, _unfinished = re.split(rb"[\r\n]", received)
        # An adapter may echo the request, and ESPEC's echo mode sends it back after "OK:".
        replies = (line.strip(b"\0 ") for line in lines if not line.lstrip(b"\0 ").startswith(b"OK:"))
        return next((reply for reply in replies if reply and reply != request.strip()), None)

    def match(
        self, unit: UnitSettings, command: str, reply: bytes, shape: re.Pattern[bytes]
    ) -> re.Match[bytes]:
        if found := shape.fullmatch(reply):
            return found
        raise self.malformed(unit, f'{command} was answered "{_readable(reply[:40])}", which does not fit it')


class TextDecoder(Decoder):
    def show(self, replies: Replies) -> str:
        return _readable(replies[self.span])


def _readable(reply: bytes) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in reply.decode("latin-1"))


def _number(field: bytes) -> float:
    if not _NUMBER.fullmatch(field):
        raise BadReadingError("the controller gives no number for it")
    return float(field)


class WeissDecoder(TextDecoder):
    def __init__(self, channel: WeissChannel) -> None:
        super().__init__(channel)
        number = channel.number or 0
        # Command 14003 has the running flag as its first, so the digital outputs come one later.
        argument = number + 1 if channel.read == "digital_out" else number
        self.span = AddressRange(_WEISS_COMMANDS[channel.read], argument)
        bit = "" if channel.bit is None else f", bit {channel.bit}"
        self.where = f"{channel.read} {number or ''}".strip() + bit

    def value(self, replies: Replies) -> float:
        # A comma separates nothing in this protocol, so it can only be a decimal mark.
        raw, bit = _number(replies[self.span].replace(b",", b".")), self.channel.bit
        if bit is not None and not (raw.is_integer() and raw >= 0):
            raise BadReadingError(f"{raw:g} has no bits")
        return self.scaling.checked_value(raw if bit is None else int(raw) >> bit & 1)


class WeissDevice(PolledDevice):
    """Speaks SimServ. A reply is 1 and the value, or a negative error code.

    A request is a command number, the chamber's id and the arguments, with byte 0xB6 between them.
    """

    link: TextLink
    signature = AddressRange("99997", 1)  # the model's name

    def __init__(self, settings: WeissSettings, channels: Mapping[str, WeissChannel]) -> None:
        self.link, self.bus_key = TextLink(settings), settings.unit
        unit = UnitSettings(settings.unit, settings.timeout, settings.pause, settings.late_reply)
        super().__init__(settings, {name: WeissDecoder(each) for name, each in channels.items()}, unit)

    async def fetch(self, span: AddressRange) -> bytes:
        command = "\xb6".join(str(part) for part in (span.area, self.unit.id, span.address) if part)
        reply = await self.link.exchange(self.unit, f"{command}\r".encode("latin-1"))
        status, value = self.link.match(self.unit, command, reply, _WEISS_REPLY).groups(b"")
        if (code := int(status)) != 1:
            raise RefusalError(f"{command}: {_WEISS_ERRORS.get(code, 'refused')} (SimServ error {code})")
        return value


class EspecDecoder(TextDecoder):
    def __init__(self, channel: EspecChannel) -> None:
        super().__init__(channel)
        command = next(each for each, shape in _ESPEC_REPLIES.items() if channel.read in shape.groupindex)
        self.where, self.span = f"{command} {channel.read}", AddressRange(command)

    def value(self, replies: Replies) -> float:
        fields = _ESPEC_REPLIES[self.span.area].fullmatch(replies[self.span])
        assert fields is not None
        return self.scaling.checked_value(_number(fields[self.channel.read] or b""))


class EspecDevice(PolledDevice):
    link: TextLink
    signature = AddressRange("ROM?")

    def __init__(self, settings: EspecSettings, channels: Mapping[str, EspecChannel]) -> None:
        self.link = TextLink(settings)
        unit = UnitSettings(
            settings.unit, settings.timeout, settings.pause, settings.late_reply, is_anonymous=True
        )
        super().__init__(settings, {name: EspecDecoder(each) for name, each in channels.items()}, unit)

    async def fetch(self, span: AddressRange) -> bytes:
        command = span.area if self.unit.id is None else f"{self.unit.id},{span.area}"
        reply = await self.link.exchange(self.unit, f"{command}\r\n".encode())
        if error := re.match(rb"NA *:(.*)", reply):
            code = _readable(error[1][:40]).strip()
            raise RefusalError(f"{command}: {_ESPEC_ERRORS.get(code, 'refused')} (NA:{code})")
        return self.link.match(self.unit, command, reply, _ESPEC_REPLIES[span.area]).string
