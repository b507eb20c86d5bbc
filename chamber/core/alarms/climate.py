"""Findings about the air in the chamber that need no model."""

from collections.abc import Mapping
from typing import NamedTuple

from chamber.channels import DEW_POINT, DEW_TANK, RH, RH_SETPOINT, TEMP, TEMP_SETPOINT, TEMP_TANK, unit
from chamber.config.alarms import BandRule, CondensationRule, SetpointRule
from chamber.core.alarms.latch import GOOD, MARGINAL, UNKNOWN, Finding
from chamber.core.conformity import ROUNDING, Band
from chamber.model.psychrometrics import dew_point, vapour_pressure

NAMES = {RH: "Humidity", TEMP: "Temperature"}
SETPOINT_OF = {RH: RH_SETPOINT, TEMP: TEMP_SETPOINT}
# Hysteresis stops chatter. It must not keep a chamber that runs near a limit in alarm for ever.
LONGEST_HYSTERESIS_S = 3600
USUAL_TEMP = 23.0  # a dew point's distance from the air's temperature hardly depends on that temperature


class Reading(NamedTuple):
    """One channel's minute."""

    mean: float
    low: float
    high: float

    def within(self, band: Band, inset: float = 0.0) -> bool:
        """As a report judges it: by every single reading."""
        return band[0] + inset - ROUNDING <= self.low and self.high <= band[1] - inset + ROUNDING


def tolerance(channel: str, reading: Reading | None, band: Band, inside_s: int, rule: BandRule) -> Finding:
    if reading is None:
        return UNKNOWN
    low, high = band
    if reading.within(band):
        clear = reading.within(band, rule.hysteresis * (high - low) / 2) or inside_s > LONGEST_HYSTERESIS_S
        return GOOD if clear else MARGINAL
    spike = low - ROUNDING <= reading.mean <= high + ROUNDING
    above = reading.high - high > low - reading.low if spike else reading.mean > high
    side, value, limit = ("above", reading.high, high) if above else ("below", reading.low, low)
    name, figures = NAMES[channel], f"{value:.2f} {unit(channel)}, band {low:g} to {high:g}"
    details = {"value": value, "mean": reading.mean, "low": low, "high": high, "limit": limit}
    if spike:
        message = f"{name} went {side} tolerance for part of a minute: {figures}."
        message += " A report counts this as an excursion."
        return Finding("bad", message, details | {"spike": 1.0}, aspects=(side,))
    message = f"{name} is {side} tolerance: {figures}."
    return Finding("bad", message, details | {"spike": 0.0}, aspects=(side, f"stays {side}"))


def setpoint(channel: str, reading: Reading | None, band: Band, rule: SetpointRule) -> Finding:
    if reading is None:
        return UNKNOWN
    target, allowed = round(sum(band) / 2, 9), rule.allowed * (band[1] - band[0]) / 2
    difference = abs(reading.mean - target)
    if difference <= allowed + ROUNDING:
        return GOOD if difference <= allowed * (1 - rule.hysteresis) else MARGINAL
    message = (
        f"The controller's {NAMES[channel].lower()} set point is {reading.mean:.4g} {unit(channel)}, "
        f"but the target is {target:g} {unit(channel)}."
    )
    return Finding("bad", message, {"value": reading.mean, "target": target})


def condensation(readings: Mapping[str, Reading | None], rule: CondensationRule) -> dict[str, Finding]:
    """By surface: the wettest air, in the chamber or on its way there, against each known temperature."""
    rh = readings.get(RH)
    dew_points: list[float | None] = []
    if TEMP in readings:
        air = readings[TEMP]
        dew_points.append(_dew_point(rh.mean, air.mean) if air and rh else None)
    if source := next((name for name in (DEW_POINT, DEW_TANK) if name in readings), None):
        supply = readings[source]
        dew_points.append(supply.mean if supply else None)
    surfaces = [name for name in (TEMP_TANK, TEMP) if name in readings and dew_points]
    findings = {name: _surface(name, readings[name], dew_points, rule) for name in surfaces}
    if TEMP not in readings:
        findings[RH] = _saturation(rh, rule)
    return findings


def _surface(
    name: str, surface: Reading | None, dew_points: list[float | None], rule: CondensationRule
) -> Finding:
    known = [each for each in dew_points if each is not None]
    if surface is None or not known:
        return UNKNOWN
    wettest = max(known)
    margin = surface.mean - wettest
    if margin >= rule.margin:
        if len(known) < len(dew_points):
            return UNKNOWN
        return GOOD if margin >= rule.margin + rule.hysteresis else MARGINAL
    distance = f"only {margin:.1f} °C below" if margin > 0 else "at or above"
    message = (
        f"Condensation risk: the dew point, {wettest:.1f} °C, is {distance} {name}, {surface.mean:.1f} °C."
    )
    return Finding("bad", message, {"dew_point": wettest, "surface": surface.mean, "margin": margin})


def _saturation(rh: Reading | None, rule: CondensationRule) -> Finding:
    if rh is None:
        return UNKNOWN
    margin = USUAL_TEMP - _dew_point(rh.mean, USUAL_TEMP)
    if margin >= rule.margin:
        return GOOD if margin >= rule.margin + rule.hysteresis else MARGINAL
    message = f"Condensation risk: the air is nearly saturated, at {rh.mean:.1f} %RH."
    return Finding("bad", message, {"value": rh.mean, "margin": margin})


def _dew_point(rh: float, temp: float) -> float:
    return float(dew_point(vapour_pressure(min(max(rh, 0.01), 100.0), temp)))
