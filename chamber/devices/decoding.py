"""Between a device's raw numbers and °C or %RH.

The arithmetic is exact until the one final division, so 4512 x 0.01 gives the float nearest 45.12 and a
reading that lies on a limit is never pushed over it.
"""

import struct
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache

import numpy as np

from chamber.config.devices import ChannelConfig, NumberType, Order
from chamber.devices.errors import BadReadingError, DeviceError

_FORMATS = {"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "float32": "f"}

# The ends of each type's range, which devices use for "no sensor", "too high" and "too low".
_USUAL_FAULT_CODES = {
    "int16": {-0x8000, -0x7FFF, 0x7FFF},
    "uint16": {0x7FFF, 0x8000, 0xFFFF},
    "int32": {-0x8000_0000, 0x7FFF_FFFF},
    "uint32": {0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF},
}
# JUMO controllers report faults as floats from 1e37 up.
_LARGEST_FLOAT = 1e30
# What swapped words make of a round number; it would otherwise pass for 0 °C.
_SMALLEST_FLOAT = 1e-9


class Scaling:
    """value = raw x scale / 10**decimals + offset, then from °F if need be."""

    def __init__(self, scale: float, offset: float, decimals: int, fahrenheit: bool) -> None:
        self._slope, self._intercept = _exact(scale) / int(10**decimals), _exact(offset)
        if fahrenheit:
            self._slope, self._intercept = self._slope * 5 / 9, (self._intercept - 32) * 5 / 9
        # Whole numbers over one denominator are as exact as fractions, and many times quicker.
        self._gain = self._slope.numerator * self._intercept.denominator
        self._shift = self._intercept.numerator * self._slope.denominator
        self._denominator = self._slope.denominator * self._intercept.denominator

    def value(self, raw: float) -> float:
        top, bottom = (raw, 1) if isinstance(raw, int) else Decimal(repr(raw)).as_integer_ratio()
        return (top * self._gain + bottom * self._shift) / (bottom * self._denominator)

    def raw(self, value: float) -> float:
        return float((_exact(value) - self._intercept) / self._slope)


scaling = cache(Scaling)


def _exact(number: float) -> Fraction:
    """The decimal that the number was written as."""
    return Fraction(repr(float(number)))


def reject_faults(raw: float, fault_codes: frozenset[float]) -> float:
    """`raw`, unless it is a fault code, NaN or absurdly large."""
    if raw in fault_codes or not abs(raw) < _LARGEST_FLOAT:
        raise BadReadingError("the device reports a fault instead of a value")
    return raw


class RegisterCodec:
    """Between 16-bit words, as on the wire, and one channel's raw number."""

    def __init__(self, channel: ChannelConfig, device_word_order: Order) -> None:
        self._type = channel.type
        self._word_step = 1 if (channel.word_order or device_word_order) == "big" else -1
        self._words = struct.Struct((">" if channel.byte_order == "big" else "<") + "H" * channel.width)
        self._number = struct.Struct(">" + _FORMATS[channel.type])
        self._smallest = _SMALLEST_FLOAT if channel.usual_fault_codes else 0.0
        usual = _USUAL_FAULT_CODES.get(channel.type, ()) if channel.usual_fault_codes else ()
        self._fault_codes = frozenset(
            [*usual, *(_as_type(code, channel.type) for code in channel.fault_codes)]
        )

    def number(self, words: Sequence[int]) -> float:
        raw: float = self._number.unpack(self._words.pack(*words[:: self._word_step]))[0]
        return _shortest_decimal(raw) if self._type == "float32" else raw

    def measurement(self, words: Sequence[int]) -> float:
        """The number, unless it is the device's way of saying that it has none."""
        raw = self.number(words)
        if 0 < abs(raw) < self._smallest:
            raise BadReadingError("the number is too small to be a measurement")
        return reject_faults(raw, self._fault_codes)

    def words(self, raw: float) -> list[int]:
        try:
            packed = self._number.pack(raw if self._type == "float32" else round(raw))
        except (struct.error, OverflowError):
            raise DeviceError(f"the raw value {raw:g} does not fit the type {self._type}") from None
        return list(self._words.unpack(packed)[:: self._word_step])


def _shortest_decimal(number: float) -> float:
    """30.56, where the float32's own value is 30.559999465942383."""
    return float(str(np.float32(number)))


def _as_type(code: float, number_type: NumberType) -> float:
    """A fault code as the type decodes it, so that 0xFFFE and -2 both work for an int16."""
    if number_type == "float32":
        return _shortest_decimal(code) if abs(code) < _LARGEST_FLOAT else code
    span = 2 ** int(number_type[-2:])
    lowest = 0 if number_type.startswith("u") else -span // 2
    return (code - lowest) % span + lowest if -span // 2 <= code < span else code
