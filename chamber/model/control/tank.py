"""The dew-point tank as its thermostat moves it, learnt from the moves that it makes.

    rate = (set point + offset - temperature) / lag, but no faster than the heater or the chiller allows

A relay thermostat is the case of a short lag; a proportional one, of limits that are never met. The water
follows that rate `coast` minutes late, so `temp`, where it would come to rest, is ahead of the sensor.
"""

import math
from collections import deque

import numpy as np

from chamber.model.balance import MOISTURE_PRIOR
from chamber.records import State
from chamber.series import Floats

MOVING = 0.8  # K from the set point; nearer than this, a relay's ripple hides the rate
_UNSEEN_COOLING = 0.7  # the share of its likely rate to count on, in a chiller not yet seen at work
_FAR = 1.5  # K from the set point; a shorter move is over before the tank is up to speed
_SOME, _ENOUGH = 0.7, 5.0  # minutes at full speed, as evidence of a rate
_TRUST = 2.0  # in the rate so far, for each such minute
_FADING = 0.93  # of a minute's weight in the fit, for each minute of its age
_COAST_TRUST, _LAG_TRUST = 5.0, 0.5
_SHAKY = 0.8  # the share of a barely seen rate to count on
_FROZEN_MINUTES, _SAME = 12, 0.002
_AHEAD = 3.0  # K
_PRIOR_RATES = np.array([MOISTURE_PRIOR.cooling_rate, MOISTURE_PRIOR.warming_rate])
_WINDOW = 40  # minutes that each fit looks back
_QUIET = 20  # minutes in which a tank at rest goes nowhere
_SPAN = 3  # minutes over which changes are compared, since one minute's is mostly noise
_NOISE, _MISFIT = 0.05, 0.12  # of such a change: in K, and as a share of it
_USUAL_COAST = 1.5
_COASTS = np.array([0.5, 1.0, 1.5, 2.2, 3.2, 4.6])
_LAGS = np.geomspace(1, 60, 15)


def _smoothing(coast: float) -> Floats:
    """From the rate asked for in each minute, to the change over the last _SPAN minutes."""
    age, keep = np.subtract.outer(np.arange(_WINDOW), np.arange(_WINDOW)), coast / (1 + coast)
    return np.asarray(keep ** np.maximum(age + 1 - _SPAN, 0) - keep ** np.maximum(age + 1, 0)).T


_SMOOTHINGS = np.array([_smoothing(coast) for coast in _COASTS])


def approach(gap: float, rate: float, lag: float, minutes: Floats) -> Floats:
    """How much of `gap` is covered after `minutes`: a ramp at `rate`, then an exponential tail."""
    tail = min(abs(gap), rate * lag)
    ramp_minutes = (abs(gap) - tail) / rate
    covered = rate * np.minimum(minutes, ramp_minutes)
    covered -= tail * np.expm1(-np.maximum(minutes - ramp_minutes, 0) / lag)
    return np.asarray(math.copysign(1, gap) * covered)


class Tank:
    def __init__(self, measured: bool, state: State | None = None) -> None:
        state = state or {}
        self._measured = measured
        self.water: float = state.get("water", math.nan)  # as the sensor has it
        self.temp: float = state.get("temp", math.nan)
        self.offset: float = state.get("offset", 0.0)
        self.lag: float = state.get("lag", 1.8)
        self.coast: float = state.get("coast", _USUAL_COAST)
        self._rates = np.array(state.get("rates", _PRIOR_RATES))
        self._evidence = np.array(state.get("evidence", [0.0, 0.0]))  # of cooling, and of warming
        self._seen_at = np.array(state.get("seen_at", [0.0, 0.0]))  # the water's temperature then
        self._leak: float = state.get("leak", 0.0)  # K a minute, for each kelvin
        self._run_start: list[float] | None = state.get("run_start")  # temperature and rate
        self._fastest: list[float] = state.get("fastest", [0.0, 0.0])  # as a relay's cycle shows, say
        self._frozen_at: float | None = state.get("frozen_at")
        self._quiet_minutes: int = state.get("quiet_minutes", 0)
        self._readings: deque[float] = deque(state.get("readings", ()), maxlen=_WINDOW + 1)
        self._gaps: deque[float] = deque(state.get("gaps", ()), maxlen=_WINDOW)  # between those readings

    def state(self) -> State:
        return {
            "water": self.water,
            "temp": self.temp,
            "offset": self.offset,
            "lag": self.lag,
            "coast": self.coast,
            "rates": self._rates.tolist(),
            "evidence": self._evidence.tolist(),
            "seen_at": self._seen_at.tolist(),
            "leak": self._leak,
            "frozen_at": self._frozen_at,
            "run_start": self._run_start,
            "fastest": list(self._fastest),
            "quiet_minutes": self._quiet_minutes,
            "readings": list(self._readings),
            "gaps": list(self._gaps),
        }

    def rate(self, warming: bool) -> float:
        """K a minute, over the next few kelvin. Braking is planned on it, so it errs low until well seen."""
        if not self._measured:
            return MOISTURE_PRIOR.warming_rate
        this, other, sign = int(warming), int(not warming), 1 if warming else -1
        if self._evidence[this]:
            ahead = 0.0 if math.isnan(self.temp) else self.temp + sign * _AHEAD - self._seen_at[this]
            shift = min(max(-sign * self._leak * ahead / self._rates[this], -0.4), 1.0)
            shift = min(shift, shift / 2)  # a gain is less safe to count on than a loss
            sureness = _SHAKY + (1 - _SHAKY) * self._evidence[this] / _ENOUGH
            return float(self._rates[this] * (1 + shift) * sureness)
        # A tank that is slow one way is large, and so slow the other way too. A strong heater proves less.
        size = self._rates[other] / _PRIOR_RATES[other]
        share, power = (1.0, 0.8) if warming else (_UNSEEN_COOLING, 0.3)
        guess = share * _PRIOR_RATES[this] * min(size, size**power)
        return float(max(guess, min(self._fastest[this], 4 * _PRIOR_RATES[this])))

    @property
    def frozen(self) -> bool:
        """Whether the sensor gives one and the same reading although the tank has been sent elsewhere."""
        return self._frozen_at is not None

    @property
    def stalled(self) -> bool:
        """Whether the water has stayed far from its set point, and is getting no nearer."""
        gaps = np.array(self._gaps)[-_QUIET:]
        if len(gaps) < _QUIET or (gaps * np.sign(gaps[-1])).min() < MOVING:
            return False
        nearer = math.copysign(1, gaps[-1]) * (self._readings[-1] - self._readings[-_QUIET])
        return bool(nearer < 0.15 and abs(gaps[-1] - self.offset) > 1.8)

    def path(self, setpoint: float, minutes: Floats) -> Floats:
        gap = setpoint + self.offset - self.temp
        return self.temp + approach(gap, self.rate(gap > 0), self.lag, minutes)

    def place(self, temp: float) -> None:
        """Put the tank at rest at `temp`, or nowhere with NaN. How it moves is remembered."""
        self.water = self.temp = temp
        self._readings.clear()
        self._gaps.clear()

    def advance(self, reading: float | None, setpoint: float | None) -> None:
        """Take in a minute: the sensor's mean, and the set point that was in force."""
        if reading is not None:
            self._watch(reading)
        if reading is None or self.frozen:
            if setpoint is not None:
                known = not math.isnan(self.temp)
                self.place(float(self.path(setpoint, np.ones(1))[0]) if known else setpoint + self.offset)
            return
        readings = self._readings
        if readings:
            self._gaps.append(0.0 if setpoint is None else round(setpoint + self.offset - readings[-1], 2))
        readings.append(round(reading, 3))
        if setpoint is not None and self._gaps:
            self._learn(list(readings)[-_QUIET:], setpoint)
        if len(readings) > 2:
            speed = (reading - readings[-3]) / 2
            self._fastest = [max(self._fastest[0], -speed - 0.02), max(self._fastest[1], speed - 0.02)]
        back = min(len(readings) - 1, 1 if self.coast < 2 else 2)
        self.water = reading
        self.temp = reading + self.coast * (reading - readings[-1 - back]) / max(back, 1)

    def _watch(self, reading: float) -> None:
        recent = list(self._readings)[-_FROZEN_MINUTES:]
        if self._frozen_at is not None:
            if abs(reading - self._frozen_at) > _SAME:
                self._frozen_at = None
                self.place(reading)
        elif len(recent) == _FROZEN_MINUTES and max(abs(reading - each) for each in recent) < _SAME:
            sent_away = min(map(abs, list(self._gaps)[-_FROZEN_MINUTES:])) > _FAR + abs(self.offset)
            self._frozen_at = reading if sent_away else None

    def _learn(self, recent: list[float], setpoint: float) -> None:
        gaps = list(self._gaps)[-_QUIET:]
        waited = len(recent) == _QUIET
        drooping = waited and abs(gaps[-1]) < 3 and max(recent) - min(recent) < 0.25
        if abs(gaps[-1]) > MOVING and max(map(abs, gaps)) > _FAR and not drooping:
            if len(gaps) >= _SPAN and abs(recent[-1] - recent[-1 - _SPAN]) > _SAME:
                self._fit()
        elif waited and max(gaps) - min(gaps) < 1.5 and abs(recent[-1] - recent[0]) < MOVING:
            # The mean of a relay's cycle, or a proportional thermostat's droop.
            self._quiet_minutes = min(self._quiet_minutes + 1, 90)
            excess = recent[-1] - setpoint - self.offset
            self.offset = min(max(self.offset + excess / (self._quiet_minutes + 20), -2), 2)

    def _fit(self) -> None:
        """Least squares for the two rates, at each coast and lag of a grid.

        What the recent moves do not reveal stays as it was.
        """
        gaps, readings = np.array(self._gaps), np.array(self._readings)
        smoothings = _SMOOTHINGS[:, : len(gaps), _SPAN - 1 : len(gaps)]
        changes = readings[_SPAN:] - readings[:-_SPAN]
        relevance = _FADING ** np.arange(len(changes))[::-1] * (np.abs(gaps[_SPAN - 1 :]) > MOVING)
        if len(gaps) == _WINDOW:
            relevance[:5] = 0  # these still coast on what came before the window
        weights = relevance / (_NOISE**2 + (_MISFIT * np.abs(changes[-10:]).max()) ** 2) / _SPAN
        # Near the set point a relay does as it pleases, so there the water's own change stands in.
        free = np.where(np.abs(gaps) > MOVING, gaps * -np.expm1(-1 / _LAGS[:, None]), np.diff(readings))
        before = np.where(self._evidence > 0, self._rates, [self.rate(False), self.rate(True)])
        trust = 1 + _TRUST * self._evidence
        rates = np.broadcast_to(before, (len(_COASTS), len(_LAGS), 2))
        for _ in range(2):  # which minutes were at a limit depends on the rates
            cooling, warming = free < -rates[..., :1], free > rates[..., 1:]
            terms = np.stack([-1.0 * cooling @ smoothings, 1.0 * warming @ smoothings], axis=-2)
            left = changes - (free * ~(cooling | warming)) @ smoothings
            normal = terms * weights @ terms.swapaxes(-1, -2) + np.diag(trust / before**2)
            rates = np.linalg.solve(normal, (terms * weights) @ left[..., None] + (trust / before)[:, None])
            rates = np.clip(rates[..., 0], 0.01, 5)
        asked = np.minimum(np.maximum(free, -rates[..., :1]), rates[..., 1:])
        loss = (changes - asked @ smoothings) ** 2 @ weights + np.log(rates / before) ** 2 @ trust / 2
        loss += (
            _COAST_TRUST * np.log(_COASTS[:, None] / math.sqrt(self.coast * _USUAL_COAST)) ** 2
            + _LAG_TRUST * np.log(_LAGS / self.lag) ** 2
        )
        coast, lag = np.unravel_index(np.argmin(loss), loss.shape)
        self.coast, self.lag = float(_COASTS[coast]), float(_LAGS[lag])

        # A long run at a limit is not overruled by a short one.
        pushed = np.array([gaps < -_FAR, gaps > _FAR]) @ smoothings[coast] / _SPAN
        evidence = np.minimum(pushed**2 @ relevance, _ENOUGH)
        better = evidence >= np.maximum(0.9 * self._evidence, _SOME)
        self._rates = np.where(better, rates[coast, lag], self._rates)
        self._evidence = np.where(better, np.maximum(evidence, self._evidence), self._evidence)
        self._seen_at = np.where(
            better, readings[_SPAN:] @ relevance / max(relevance.sum(), 1e-9), self._seen_at
        )
        self._learn_leak(bool(gaps[-1] > 0), evidence)

    def _learn_leak(self, warming: bool, evidence: Floats) -> None:
        """The room pulls the water toward itself, which shows as a rate that fades along one long run."""
        if evidence[int(warming)] < _ENOUGH or evidence[int(not warming)] > _SOME:
            self._run_start = None
            return
        temp, rate = float(self._seen_at[int(warming)]), float(self._rates[int(warming)])
        self._run_start = first_temp, first_rate = self._run_start or [temp, rate]
        if abs(temp - first_temp) > 2.5:
            fading = (first_rate - rate) / abs(temp - first_temp)
            self._leak = min(max(fading, 0.0), 0.05 * rate)
