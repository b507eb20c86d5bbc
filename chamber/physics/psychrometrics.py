"""Gives the properties of moist air over liquid water, by the Magnus formula with Sonntag's constants.

Temperatures are in °C, pressures in Pa and relative humidity in %. Each function takes floats or arrays.
"""

import math
from typing import TypeVar

import numpy as np

from chamber.series import Floats

Values = TypeVar("Values", float, Floats)

GROWTH_PER_KELVIN = 0.065  # the share by which saturation pressure grows, near room temperature

_AT_ZERO = 611.2
_SLOPE = 17.62
_OFFSET = 243.12


def saturation_pressure(temp: Values) -> Values:
    exponent = _SLOPE * temp / (_OFFSET + temp)
    return _AT_ZERO * (math.exp(exponent) if isinstance(exponent, float) else np.exp(exponent))


def vapour_pressure(rh: Values, temp: Values) -> Values:
    return rh / 100 * saturation_pressure(temp)


def relative_humidity(vapour: Values, temp: Values) -> Values:
    return 100 * vapour / saturation_pressure(temp)


def dew_point(vapour: Values) -> Values:
    exponent: Values = np.log(vapour / _AT_ZERO)
    return _OFFSET * exponent / (_SLOPE - exponent)
