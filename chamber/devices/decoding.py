"""Converts between a device's raw numbers and °C or %RH.

The arithmetic is exact until the one final division, so 4512 x 0.01 gives the float nearest 45.12 and a
reading that lies on a limit is never pushed over it.
"""

import math
import struct
from decimal import Decimal
from fractions import Fraction

import numpy as np

from chamber.config.devices import ChannelSettings, ModbusChannel, Order, S7Channel
from chamber.devices.device import BadReadingError, FaultCodeError

# Each type has a letter for `struct`. Devices send the ends of its range to say that they have no value.
_TYPES = {
    "int8": ("b", ()),
    "uint8": ("B", ()),
    "int16": ("h", (-0x8000, -0x7FFF, 0x7FFF)),
    "uint16": ("H", (0x7FFF, 0x8000, 0xFFFF)),
    "int32": ("i", (-0x8000_0000, 0x7FFF_FFFF)),
    "uint32": ("I", (0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF)),
    "float32": ("f", ()),
}
# JUMO controllers report faults as floats from 1e37 up.
_LARGEST_FLOAT = 1e30
# Swapped words turn a round number into a tiny one, which would otherwise pass for 0 °C.
_SMALLEST_FLOAT = 1e-9
_FAULT = "the device reports a fault instead of a value"


class Scaling:
    """Computes raw x scale / 10**decimals + offset, and then converts from °F if need be."""

    def __init__(self, channel: ChannelSettings, decimals: int = 0, fahrenheit: bool = False) -> None:
        self._invert, self._fault_codes = channel.invert, channel.fault_codes
        slope, intercept = _exact(channel.scale) / 10**decimals, _exact(channel.offset)
        if fahrenheit or channel.fahrenheit is True:
            slope, intercept = slope * 5 / 9, (intercept - 32) * 5 / 9
        # Whole numbers over one denominator are as exact as fractions, and many times quicker.
        self._denominator: int = slope.denominator * intercept.denominator
        self._gain, self._shift = int(slope * self._denominator), int(intercept * self._denominator)

    def value(self, raw: float) -> float:
        if self._invert:
            raw = 0 if raw else 1
        if isinstance(raw, int):
            return (raw * self._gain + self._shift) / self._denominator
        top, bottom = Decimal(repr(raw)).as_integer_ratio()
        return (top * self._gain + bottom * self._shift) / (bottom * self._denominator)

    def checked_value(self, raw: float) -> float:
        """Scale a number that came as text, unless it is a fault code, NaN or absurdly large."""
        if raw in self._fault_codes or not abs(raw) < _LARGEST_FLOAT:
            raise BadReadingError(_FAULT)
        return self.value(raw)

    def raw(self, value: float) -> float:
        return float((_exact(value) * self._denominator - self._shift) / self._gain)


def _exact(number: float) -> Fraction:
    """Return the decimal that the number was written as."""
    return Fraction(repr(float(number)))


def frost_to_dew_point(dew_or_frost_point: float) -> float:
    """Convert a frost point, below 0 °C, to the dew point, by the Magnus formula (WMO-No. 8)."""
    if not -200 < dew_or_frost_point < 0:
        return dew_or_frost_point
    exponent = 22.46 * dew_or_frost_point / (272.62 + dew_or_frost_point)
    return round(243.12 * exponent / (17.62 - exponent), 3)


class Codec:
    """Converts between bytes, as on the wire, and one channel's raw number."""

    def __init__(
        self,
        channel: ModbusChannel | S7Channel,
        type: str,
        word_order: Order = "big",
        byte_order: Order = "big",
    ) -> None:
        self._type = type
        letter, usual_codes = _TYPES[type]
        self._number = struct.Struct((">" if byte_order == "big" else "<") + letter)
        self._swaps_words = word_order != byte_order and self._number.size == 4
        self._smallest = _SMALLEST_FLOAT if channel.usual_fault_codes else 0.0
        self._fault_codes = set(map(self._as_decoded, channel.fault_codes))
        if channel.usual_fault_codes:
            self._fault_codes.update(usual_codes)

    def measurement(self, data: bytes) -> float:
        """Return the number, unless it is the device's way of saying that it has none."""
        raw: float = self._number.unpack(data[2:] + data[:2] if self._swaps_words else data)[0]
        if raw in self._fault_codes:
            raise FaultCodeError(_FAULT)
        if isinstance(raw, int):
            return raw
        if 0 < abs(raw) < self._smallest:
            raise BadReadingError("the number is too small to be a measurement")
        if not abs(raw) < _LARGEST_FLOAT:
            raise BadReadingError(_FAULT)
        return float(str(np.float32(raw)))  # the shortest decimal: 30.56, not 30.559999465942383

    def encode(self, raw: float) -> bytes:
        try:
            data = self._number.pack(raw if self._type == "float32" else round(raw))
        except (struct.error, OverflowError):
            raise BadReadingError(f"the raw value {raw:g} does not fit the type {self._type}") from None
        return data[2:] + data[:2] if self._swaps_words else data

    def _as_decoded(self, code: float) -> float:
        """Return a fault code as the type decodes it, so that 0xFFFE and -2 both work for an int16."""
        if self._type == "float32":
            return float(np.float32(code)) if abs(code) < _LARGEST_FLOAT else math.inf
        span: int = 256**self._number.size
        lowest = 0 if self._type.startswith("u") else -span // 2
        return (code - lowest) % span + lowest if -span // 2 <= code < span else code
