"""The dew-point tank as its thermostat moves it, learnt from the moves that it makes.

    rate = (set point + offset - temperature) / lag, but no faster than the heater or the chiller allows

A relay thermostat is the case of a short lag; a proportional one, of limits that are never met. The heater's
own warmth makes the water coast on, so `temp` is where it would come to rest, a little ahead of the sensor.
"""

import math
from collections import deque

import numpy as np

from chamber.model.balance import MOISTURE_PRIOR
from chamber.records import State
from chamber.series import Floats

MOVING = 0.8  # K from the set point; nearer than this, a relay's ripple hides the rate
UNSEEN_RATE = 0.75  # the share of the prior's rate to count on, in a direction not seen yet
_SAMPLES = 45
_QUIET_MINUTES = 20
_COASTS = np.array([0.5, 1.0, 1.6, 2.5, 4.0])[:, None, None, None]  # minutes
_LAGS = np.geomspace(1, 80, 12)[:, None, None]
_RATES = np.geomspace(0.015, 3, 34)[:, None]
_NOISE = 0.03  # K, in one minute's change


def approach(gap: float, rate: float, lag: float, minutes: Floats) -> Floats:
    """How much of `gap` is covered after `minutes`: a ramp at `rate`, then an exponential tail."""
    tail = min(abs(gap), rate * lag)
    ramp_minutes = (abs(gap) - tail) / rate
    covered = rate * np.minimum(minutes, ramp_minutes)
    covered -= tail * np.expm1(-np.maximum(minutes - ramp_minutes, 0) / lag)
    return np.asarray(math.copysign(1, gap) * covered)


class Tank:
    def __init__(self, state: State | None = None) -> None:
        state = state or {}
        self.temp: float = state.get("temp", math.nan)
        self.offset: float = state.get("offset", 0.0)
        self.lag: float = state.get("lag", 2.0)
        self._coast: float = state.get("coast", 1.0)
        self._rates: list[float] = state.get(
            "rates", [MOISTURE_PRIOR.cooling_rate, MOISTURE_PRIOR.warming_rate]
        )
        self._seen: list[int] = state.get("seen", [0, 0])  # minutes of cooling, and of warming
        self._quiet_minutes: int = state.get("quiet_minutes", 0)
        self._readings: deque[float] = deque(state.get("readings", ()), maxlen=_QUIET_MINUTES)
        # Each is (distance to go, the change in the minute before, the change), signed along the move.
        self._moves = [deque[tuple[float, float, float]](maxlen=_SAMPLES) for _ in range(2)]

    def state(self) -> State:
        return {
            "temp": self.temp,
            "offset": self.offset,
            "lag": self.lag,
            "coast": self._coast,
            "rates": list(self._rates),
            "seen": list(self._seen),
            "quiet_minutes": self._quiet_minutes,
            "readings": list(self._readings),
        }

    def rate(self, warming: bool) -> float:
        """K a minute. Braking is planned on a rate that has not been seen yet, so that one errs low."""
        if self._seen[warming] >= 3:
            return self._rates[warming]
        if self._seen[not warming] < 3:
            return UNSEEN_RATE * self._rates[warming]
        # A tank that is slow one way is large, and so slow the other way too.
        prior = MOISTURE_PRIOR.warming_rate / MOISTURE_PRIOR.cooling_rate
        return UNSEEN_RATE * self._rates[not warming] * (prior if warming else 1 / prior)

    def path(self, setpoint: float, minutes: Floats) -> Floats:
        gap = setpoint + self.offset - self.temp
        return self.temp + approach(gap, self.rate(bool(gap > 0)), self.lag, minutes)

    def restart(self) -> None:
        """Forget where the tank was, but not how it moves."""
        self.temp = math.nan
        self._readings.clear()

    def advance(self, reading: float | None, setpoint: float | None) -> None:
        """Take in a minute: the sensor's mean, and the set point that was in force."""
        readings = self._readings
        if reading is None:
            readings.clear()
            if setpoint is not None:
                known = not math.isnan(self.temp)
                self.temp = float(self.path(setpoint, np.ones(1))[0]) if known else setpoint + self.offset
            return
        if setpoint is not None and len(readings) >= 2:
            self._learn(reading, setpoint)
        self.temp = reading + self._coast * (reading - readings[-1] if readings else 0)
        readings.append(reading)

    def _learn(self, reading: float, setpoint: float) -> None:
        readings = self._readings
        gap = setpoint + self.offset - readings[-1]
        at_rest = len(readings) == _QUIET_MINUTES and abs(reading - readings[0]) < 0.15
        if abs(gap) > MOVING and not (at_rest and abs(gap) < 2):
            warming, sign = gap > 0, math.copysign(1, gap)
            before, change = readings[-1] - readings[-2], reading - readings[-1]
            self._moves[warming].append((abs(gap), sign * before, sign * change))
            self._seen[warming] += 1
            self._fit()
        elif len(readings) == _QUIET_MINUTES and max(readings) - min(readings) < 1.5:
            # The mean of a relay's cycle, or a proportional thermostat's droop.
            self._quiet_minutes = min(self._quiet_minutes + 1, 90)
            seen = reading - setpoint - self.offset
            self.offset = min(max(self.offset + seen / (self._quiet_minutes + 20), -3), 3)

    def _fit(self) -> None:
        """Least squares over a grid. What the recent moves do not reveal stays as it was."""
        keep = _COASTS / (1 + _COASTS)
        losses = []
        for moves, rate in zip(self._moves, self._rates, strict=True):
            gap, before, change = np.array(moves).reshape(-1, 3).T
            free = np.maximum(gap - _COASTS * before, 0) * -np.expm1(-1 / _LAGS)
            misses = (1 - keep) * np.minimum(free, _RATES) + (keep * before - change)
            weights = 0.95 ** np.arange(len(gap))[::-1] / _NOISE**2
            losses.append(misses**2 @ weights + np.log(_RATES[:, 0] / rate) ** 2)
        total = sum(loss.min(axis=2) for loss in losses)
        total = (
            total
            + np.log(_COASTS[..., 0, 0] / self._coast) ** 2
            + 0.3 * np.log(_LAGS[:, 0, 0] / self.lag) ** 2
        )
        coast, lag = np.unravel_index(np.argmin(total), total.shape)
        self._coast, self.lag = float(_COASTS.flat[coast]), float(_LAGS.flat[lag])
        for warming, loss in enumerate(losses):
            if self._moves[warming]:
                # The mean over the likelihood is finer than the grid.
                weights = np.exp((loss[coast, lag].min() - loss[coast, lag]) / 2)
                self._rates[warming] = float(np.exp(weights @ np.log(_RATES[:, 0]) / weights.sum()))
