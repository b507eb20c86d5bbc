"""Gives the properties of moist air at sea level. Temperatures are in °C, and pressures in Pa."""

from math import exp, log, sqrt

PRESSURE = 101_325.0
WATER_TO_AIR = 0.621945  # ratio of the molar masses
AIR_DENSITY = 1.18  # kg of dry air in a m³, near 23 °C
AIR_HEAT = 1020.0  # J/K for a kg of dry air and its vapour


def saturation(temp: float) -> float:
    """Return the saturation vapour pressure over liquid water, by Buck's equation of 1996."""
    return 611.21 * exp((18.678 - temp / 234.5) * temp / (257.14 + temp))


def dew_point(vapour: float) -> float:
    """Invert `saturation` exactly, by solving a quadratic in the temperature."""
    power = log(vapour / 611.21)
    half = 117.25 * (18.678 - power)
    return half - sqrt(half * half - 234.5 * 257.14 * power)


def humidity_ratio(vapour: float) -> float:
    """Return the kilograms of water per kilogram of dry air."""
    return WATER_TO_AIR * vapour / (PRESSURE - vapour)


def vapour_pressure(ratio: float) -> float:
    return PRESSURE * ratio / (WATER_TO_AIR + ratio)
