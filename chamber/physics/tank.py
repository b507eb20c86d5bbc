"""Models how a thermostat moves a water tank, and learns the tank's rates from its moves.

    rate = (set point + offset - temperature) / lag, but no faster than the heater or the chiller allows

A relay thermostat is the case of a short lag. A proportional one is the case of limits that are never met.
The water follows that rate `coast` minutes late, so `temp`, where it would come to rest, leads the sensor.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from chamber.physics.priors import ChamberSize
from chamber.physics.tank_fit import FAR, MOVING, WINDOW, Dynamics, fit_dynamics
from forecasting.arrays import Floats

# The rates. Braking is planned on them, so they err low until they are well seen.
_UNSEEN_SHARE, _BARELY_SEEN_SHARE = 0.6, 0.8  # of the likely rate, that is counted on
_OTHER_RATE_POWER = 0.7  # a tank that is quick one way is small, and so probably quick the other way too
_LEAST_EVIDENCE, _FULL_EVIDENCE = 0.7, 5.0  # minutes at full speed
_EVIDENCE_TO_OVERRULE = 0.9  # of the evidence so far, so that a short run does not overrule a long one
_REFIT_MINUTES = 5  # between fits, once the rate in this direction is well known
_SHORTEST_FIT = 3  # minutes
_SPEED_NOISE, _STANDSTILL = 0.02, 0.002  # K a minute that noise explains, and K in those minutes that is none
_MOST_OVER_PRIOR = 4.0  # times its prior, up to which a rate is believed from a glimpse
_LONG_COAST = 2.0  # minutes, from which the water's speed is taken over two minutes

# The tank at rest.
_REST_MINUTES = 20  # in which a tank at rest goes nowhere
_REST_RANGE = 1.5  # K within which the gap to its set point then stays
_DROOP_RANGE, _LARGEST_DROOP = 0.25, 3.0  # K: water that moves so little, so near its set point, has settled
_OFFSET_MINUTES, _OFFSET_PRIOR_MINUTES = 220, 6  # of the offset's mean, and of its first value
_LARGEST_OFFSET = 2.0  # K
_RIPPLE_FALL_MINUTES, _RIPPLE_RISE_MINUTES = 30, 600  # so that a move is not taken for ripple
_RIPPLE_GROWTH = 0.1  # K beyond twice the ripple, at which a wider range is clipped

# The slowest healthy tank closes a gap at _SLOWEST_RATE, and then with a lag and a last creep.
_SLOWEST_RATE, _SLOWEST_LAG, _SLOWEST_CREEP = 0.02, 250.0, 0.003
_FOLLOWING = 0.2  # K beyond its ripple, within which a tank counts as following its set point

# A tank that follows no set point.
_TREND_MINUTES = 7
_RAMP_MINUTES = 15.0  # for which a move is expected to go on, if nothing says where it will stop
_RAMP_ONSET, _RAMP_WIDTH = 0.125, 0.25  # shares of the ripple, over which a new extreme comes to mean a ramp
_RETURN_MINUTES = 3.0  # in which ripple returns to its middle
_FURTHEST_DRIFT = 30.0  # K


def approach(gap: float, rate: float, lag: float, minutes: Floats) -> Floats:
    """Return how much of `gap` is covered after `minutes` by a ramp at `rate` with an exponential tail."""
    tail = min(abs(gap), rate * lag)
    ramped = np.minimum(minutes, (abs(gap) - tail) / rate)
    return math.copysign(rate, gap) * ramped - math.copysign(tail, gap) * np.expm1((ramped - minutes) / lag)


@dataclass
class Rate:
    """A rate is the estimate of the heater's or the chiller's full speed, in K a minute."""

    prior: float
    fitted: float
    evidence: float = 0.0  # minutes seen at full speed
    fastest: float = 0.0  # that was ever glimpsed, as in a relay's cycle


@dataclass
class Tank:
    cooling: Rate
    warming: Rate
    lag: float
    coast: float
    water: float | None = None  # as the sensor has it; None until something shows the tank
    temp: float = 0.0
    setpoint: float | None = None
    offset: float = 0.0
    rest_minutes: int = 0
    moving_minutes: int = 0
    ripple: float = 0.5  # K from trough to crest, at rest
    reach: tuple[float, float] | None = None  # where the slowest healthy tank could still be
    readings: list[float] = field(default_factory=list)
    gaps: list[float] = field(default_factory=list)  # to the set point, between those readings

    @classmethod
    def of(cls, size: ChamberSize) -> Self:
        names = ("cooling_rate", "warming_rate", "lag_minutes", "coast_minutes")
        cooling, warming, lag, coast = (size.prior(f"tank.{name}").value for name in names)
        return cls(Rate(cooling, cooling), Rate(warming, warming), lag, coast)

    def rate(self, warming: bool) -> float:
        """Return the full speed that can be counted on, in K a minute."""
        this, other = (self.warming, self.cooling) if warming else (self.cooling, self.warming)
        if not self.readings:
            return this.fitted
        if this.evidence:
            return this.fitted * (
                _BARELY_SEEN_SHARE + (1 - _BARELY_SEEN_SHARE) * this.evidence / _FULL_EVIDENCE
            )
        quickness = other.fitted / other.prior
        guess: float = _UNSEEN_SHARE * this.prior * min(quickness, quickness**_OTHER_RATE_POWER)
        return max(guess, min(this.fastest, _MOST_OVER_PRIOR * this.prior))

    def has_unseen_rate(self, warming: bool) -> bool:
        """Say whether a move at full speed in this direction would teach its rate."""
        return bool(self.readings) and not (self.warming if warming else self.cooling).evidence

    @property
    def residual(self) -> float | None:
        """Return the water less its set point, leaving out what a recent change of that set point excuses."""
        if not (self.reach and self.readings):
            return None
        water, (low, high) = self.readings[-1], self.reach
        return water - min(max(water - self.offset, low), high)

    def path(self, setpoint: float, minutes: Floats) -> Floats:
        gap = setpoint + self.offset - self.temp
        return self.temp + approach(gap, self.rate(warming=gap > 0), self.lag, minutes)

    def expected(self, minutes: Floats) -> Floats:
        """Predict the tank's course if nobody steps in. It goes to its set point, or else drifts on."""
        residual = self.residual
        is_following = residual is None or abs(residual - self.offset) < self.ripple + _FOLLOWING
        if self.setpoint is not None and is_following:
            return self.path(self.setpoint, minutes)
        recent = self.readings
        if len(recent) <= _TREND_MINUTES:
            return np.full(len(minutes), self.temp)
        moved = recent[-1] - recent[-1 - _TREND_MINUTES]
        long, short = moved / _TREND_MINUTES, (recent[-1] - recent[-3]) / 2
        slope = math.copysign(min(abs(short), 2 * abs(long)), long) if short * long > 0 else 0.0
        if self.setpoint is not None:
            return np.asarray(self.temp + (slope * minutes).clip(-_FURTHEST_DRIFT, _FURTHEST_DRIFT))
        # A ramp takes the water where it has not lately been, and dies away. Ripple returns to its middle.
        before = recent[:-_TREND_MINUTES]
        beyond = max(recent[-1] - max(before), min(before) - recent[-1], abs(moved) - self.ripple)
        ramping = min(max((beyond / self.ripple - _RAMP_ONSET) / _RAMP_WIDTH, 0), 1)
        to_middle = 0.0
        if max(recent) - min(recent) < 2 * self.ripple:
            to_middle = min(max(sum(recent) / len(recent) - self.temp, -self.ripple), self.ripple)
        ramp = ramping * slope * _RAMP_MINUTES * np.expm1(minutes / -_RAMP_MINUTES)
        return self.temp - ramp - (1 - ramping) * to_middle * np.expm1(minutes / -_RETURN_MINUTES)

    def place(self, temp: float | None) -> None:
        """Put the tank at rest at `temp`. How it moves is remembered."""
        self.water, self.temp = temp, 0.0 if temp is None else temp
        self.readings, self.gaps, self.reach = [], [], None

    def advance(self, reading: float | None, setpoint: float | None, faulty: bool = False) -> None:
        """Take in a minute's mean, and the set point that was in force. A faulty tank teaches nothing."""
        self.setpoint = setpoint
        if reading is None:
            if setpoint is not None:
                known = self.water is not None
                self.place(self.path(setpoint, np.ones(1)).item() if known else setpoint + self.offset)
            return
        readings = self.readings
        if readings:
            self.gaps.append(0.0 if setpoint is None else round(setpoint + self.offset - readings[-1], 2))
        readings.append(round(reading, 3))
        del readings[: -WINDOW - 1], self.gaps[:-WINDOW]
        self.reach = None if setpoint is None else self._narrowed_reach(reading - self.offset, setpoint)
        if len(readings) > WINDOW:
            spread = min(max(readings) - min(readings), 2 * self.ripple + _RIPPLE_GROWTH)
            span = _RIPPLE_FALL_MINUTES if spread < self.ripple else _RIPPLE_RISE_MINUTES
            self.ripple += (spread - self.ripple) / span
        if setpoint is not None and self.gaps and not faulty:
            self._learn(setpoint)
        if len(readings) > 2:
            speed = (reading - readings[-3]) / 2
            rate = self.warming if speed > 0 else self.cooling
            rate.fastest = max(rate.fastest, abs(speed) - _SPEED_NOISE)
        back = min(len(readings) - 1, 1 if self.coast < _LONG_COAST else 2)
        self.water = reading
        self.temp = reading + self.coast * (reading - readings[-1 - back]) / max(back, 1)

    def _narrowed_reach(self, water: float, setpoint: float) -> tuple[float, float]:
        """Return the range in which a healthy tank's water may now be.

        A tank may take its time over a new set point, but it may neither stand still nor turn back.
        """
        low, high = self.reach or (water, water)
        coasting = self.ripple / 2 + (0.0 if self.water is None else 2 * abs(self.temp - self.water))
        below = min(_after_slowest_minute(setpoint - low), setpoint - water + coasting)
        above = min(_after_slowest_minute(high - setpoint), water - setpoint + coasting)
        return setpoint - max(below, 0), setpoint + max(above, 0)

    def _learn(self, setpoint: float) -> None:
        """Learn the rates from a move, and the offset at rest."""
        recent, gaps = self.readings[-_REST_MINUTES:], self.gaps[-_REST_MINUTES:]
        gap, has_waited = gaps[-1], len(recent) == _REST_MINUTES
        is_moving = abs(gap) > MOVING and max(map(abs, gaps)) > FAR
        if is_moving and has_waited and abs(gap) < _LARGEST_DROOP:
            is_moving = max(recent) - min(recent) >= _DROOP_RANGE
        if is_moving:
            self.moving_minutes += 1
            rate = self.warming if gap > 0 else self.cooling
            is_due = rate.evidence < _FULL_EVIDENCE or self.moving_minutes % _REFIT_MINUTES == 0
            if (
                is_due
                and len(gaps) >= _SHORTEST_FIT
                and abs(recent[-1] - recent[-1 - _SHORTEST_FIT]) > _STANDSTILL
            ):
                self._fit()
        elif has_waited and max(gaps) - min(gaps) < _REST_RANGE and abs(recent[-1] - recent[0]) < MOVING:
            # The offset is the mean of a relay's cycle, or a proportional thermostat's droop.
            self.rest_minutes = min(self.rest_minutes + 1, _OFFSET_MINUTES)
            offset = self.offset + (recent[-1] - setpoint - self.offset) / (
                self.rest_minutes + _OFFSET_PRIOR_MINUTES
            )
            self.offset = min(max(offset, -_LARGEST_OFFSET), _LARGEST_OFFSET)

    def _fit(self) -> None:
        rates = self.cooling, self.warming
        known = Dynamics(
            np.array([rate.fitted if rate.evidence else self.rate(rate is self.warming) for rate in rates]),
            np.array([rate.evidence for rate in rates]),
            self.lag,
            self.coast,
        )
        fit = fit_dynamics(np.array(self.readings), np.array(self.gaps), known)
        self.lag, self.coast = fit.lag, fit.coast
        evidences = np.minimum(fit.evidence, _FULL_EVIDENCE).tolist()
        for rate, fitted, evidence in zip(rates, fit.rates.tolist(), evidences, strict=True):
            if evidence >= max(_EVIDENCE_TO_OVERRULE * rate.evidence, _LEAST_EVIDENCE):
                rate.fitted, rate.evidence = fitted, max(evidence, rate.evidence)


def _after_slowest_minute(gap: float) -> float:
    return gap - min(_SLOWEST_RATE, _SLOWEST_CREEP + gap / _SLOWEST_LAG)
