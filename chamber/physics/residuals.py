"""Computes residuals: what each part of the chamber does beyond what the part before it explains.

Only measurements explain anything: with no tank and no dew point to read, there are no residuals.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from chamber import channels as ch
from chamber.physics.observer import Observer, first_of
from chamber.physics.psychrometrics import GROWTH_PER_KELVIN, saturation_pressure

GENERATOR, MOISTURE, HEAT = "generator", "moisture", "heat"

_QUICK_MINUTES = 6  # about the time by which the dew point trails its tank
_COASTING_MINUTES = 25  # for which a move of a tank shows in what follows it
_STORAGE_MINUTES = 90  # for which walls and boards answer a change in the air
_LAG_ERROR = 0.5  # the share of the supply's latest change by which its delay may mislead
_GAIN_ERROR = 0.1  # the share of a lasting move by which it may stay wrong
_DEADBAND = 0.35  # K from its set point, within which a thermostat cycles, or may rest for a day
_SWING = 1.0  # K by which its cycle may have moved a tank in a gap
_SIGMAS = 6.0  # of a reading's noise, which two readings in a row seldom differ by
_MOVE = 2.0  # %RH by which the air has followed its supply, when the chamber counts as moving


class Residual(NamedTuple):
    value: float
    slack: float = 0.0  # by which the model may be wrong just now
    spread: float = 0.0  # by which it may be wrong for good, this far from where the chamber was first run
    rate: float = 0.0  # for water: its change in a minute
    noise: float = 0.0  # the most that a sensor's noise, or one step of it, adds to a single minute's value
    harmless: float = -math.inf  # no value as near to zero as this is a fault, nor a change toward zero


def ewma(mean: float, value: float, minutes: float, time_constant: float) -> float:
    """Return an exponentially weighted mean, `minutes` after it was `mean`."""
    return mean - (value - mean) * math.expm1(-minutes / time_constant)


def clip(value: float, size: float) -> float:
    return min(max(value, -size), size)


@dataclass
class Residuals:
    means: dict[str, float] = field(default_factory=dict)  # that trail a quantity, by name
    firsts: dict[str, float] = field(default_factory=dict)  # where each part was first run
    is_moving: bool = False  # the air is following its supply to another climate
    minutes: int = 1  # since the readings before
    before: dict[str, float] = field(default_factory=dict)  # the means as they were then

    def update(
        self, observer: Observer, readings: Mapping[str, float], channels: Collection[str], minutes: int
    ) -> dict[str, Residual]:
        """Return the residuals that these readings show, `minutes` after the last ones."""
        # For some minutes after a gap, the dew point still follows what its tank did unseen.
        unseen = _SWING if minutes > 2 * self.minutes else self.means.get("unseen", _SWING)
        self.before, self.minutes, self.is_moving = self.means, minutes, False
        self.means = {"unseen": ewma(unseen, 0, 1, _QUICK_MINUTES)}
        found = {}
        for part, tank in (ch.DEW_TANK, observer.dew_tank), (ch.TEMP_TANK, observer.temp_tank):
            if part in readings and tank.residual is not None:
                # The tank's residual leaves out the way that the water has yet to go to a new set point.
                found[part] = self._water_residual(
                    part, tank.residual, readings[part] - tank.residual, 0, _DEADBAND
                )
        if ch.DEW_TANK in readings and ch.DEW_POINT in readings:
            error = readings[ch.DEW_POINT] - self._trail(GENERATOR, readings[ch.DEW_TANK], _QUICK_MINUTES)
            found[GENERATOR] = self._water_residual(
                GENERATOR, error, readings[ch.DEW_TANK], unseen, -math.inf
            )
        if ch.TEMP in readings and ch.TEMP_TANK in readings:
            heat = observer.heat.constants
            jacket = self._trail("jacket", readings[ch.TEMP_TANK], heat.source_minutes)
            found[HEAT] = Residual(
                self._unexplained_supply(HEAT, readings[ch.TEMP], jacket, heat.air_minutes)
            )
        source, thermometer = first_of(channels, ch.DEW_POINT, ch.DEW_TANK), observer.sources["temp"]
        if source and {ch.RH, source, thermometer or ch.RH} <= readings.keys():
            constants = observer.moisture.constants
            lag = constants.dead_minutes + (constants.source_minutes if source == ch.DEW_TANK else 0)
            supply = self._trail("supply", float(saturation_pressure(readings[source])), lag)
            found[MOISTURE] = self._moisture(readings[ch.RH], supply, constants.air_minutes, observer)
        return found

    def _water_residual(
        self, part: str, error: float, cause: float, slack: float, harmless: float
    ) -> Residual:
        """Return the residual of water that follows `cause`. After a move it coasts on, and then settles."""
        coasting = max(abs(self._deviation(part, cause, _COASTING_MINUTES)) - _DEADBAND, 0)
        slack += coasting + _GAIN_ERROR * abs(self._deviation(part, cause, _STORAGE_MINUTES))
        rate = self._deviation(part, error, _QUICK_MINUTES) / _QUICK_MINUTES
        return Residual(error, slack, self._gain_allowance(part, cause), rate, harmless=harmless)

    def _gain_allowance(self, part: str, point: float) -> float:
        return _GAIN_ERROR * abs(point - self.firsts.setdefault(part, point))

    def _moisture(self, rh: float, supply: float, air_minutes: float, observer: Observer) -> Residual:
        """Return the moisture residual in %RH. The balance is one of vapour pressures."""
        per_rh = float(saturation_pressure(observer.temp)) / 100
        balance = self._unexplained_supply(MOISTURE, rh * per_rh, supply, air_minutes)
        moved = self._deviation("air", rh * per_rh, _STORAGE_MINUTES) / per_rh
        supplied = self._deviation("supply", supply, _STORAGE_MINUTES) / per_rh
        # If the supply moves alone, a loop may be following a drifting probe. That excuses nothing.
        followed = min(abs(moved), abs(supplied)) if moved * supplied > 0 else 0.0
        followed += GROWTH_PER_KELVIN * rh * abs(self._deviation("temp", observer.temp, _STORAGE_MINUTES))
        self.is_moving = followed > _MOVE
        slack = followed + _LAG_ERROR * abs(self._deviation("supply", supply, _QUICK_MINUTES)) / per_rh
        spread, step = self._gain_allowance(MOISTURE, rh), observer.resolution
        noise = max(step, _SIGMAS * observer.moisture.noise**0.5) * air_minutes
        return Residual(balance / per_rh, slack + step / 2, spread, noise=noise)

    def _unexplained_supply(self, part: str, air: float, supply: float, air_minutes: float) -> float:
        """Return what must be added to the supply to account for the air's change."""
        self.means[part], last = air, self.before.get(part, air)
        return (air - last) * air_minutes / self.minutes + (air + last) / 2 - supply

    def _trail(self, name: str, value: float, time_constant: float) -> float:
        self.means[name] = ewma(self.before.get(name, value), value, self.minutes, time_constant)
        return self.means[name]

    def _deviation(self, name: str, value: float, time_constant: float) -> float:
        """Return how far a quantity is from its own recent mean."""
        return value - self._trail(f"{name} {time_constant}", value, time_constant)
