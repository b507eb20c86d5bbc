"""An extended Kalman filter on the moisture balance: its hidden state, a disturbance, and its constants.

The disturbance is a random walk, which is what makes control offset-free. The constants start at the prior
and are learnt whenever the tank moves. Pressures are in Pa; spreads are written in %RH and scaled on use.
"""

import copy
import math
from typing import Self

import numpy as np

from chamber.model.balance import MOISTURE_PRIOR, Balance
from chamber.records import State
from chamber.series import Floats

AIR, STORAGE, SOURCE, DISTURBANCE = range(4)
_STATES = 4
# Then come the logarithms of these, and of the gain. The first four shape the transition.
_CONSTANTS = ("air_minutes", "storage_ratio", "storage_minutes", "source_minutes", "dead_minutes", "gain")
_SPREADS = np.array([0.45, 0.9, 0.7, 0.7, 0.7, 0.05])
_SHAPE = slice(_STATES, _STATES + 4)
_RATIO, _DEAD, _GAIN = 5, 8, 9
_SHARED = np.array([0.35, 0.0, 0.35, 0.45, 0.45, 0.0])  # a chamber that is slow in one way tends to be in all
_DOUBT = np.pad(np.diag(_SPREADS**2 - _SHARED**2) + np.outer(_SHARED, _SHARED), (_STATES, 0))
_FORGETTING_MINUTES = 4000
_HISTORY = 40  # minutes of the tank, for the dead time
_ROOM_VAPOUR = 1200.0  # what the generator is taken to leave of the room's air; the disturbance mends it

_FIRST_SPREADS = np.array([1.0, 2.5, 2.0, 3.0])
_SETTLED_SPREADS = np.array([1.0, 1.0, 0.7, 1.0])
_CALIBRATION = 6.0
_DRIFT = np.array([0.012, 0.03, 0.03, 0.04])  # a minute
_MISFIT = 0.15
_UNSURE_MINUTES = 10
_RELEARN = 0.03
_ALARM = 1.0
_BOUND = 2.5
_LEAST_NOISE = 0.04
_WANDER = 3.0  # eddies outlast a minute, so a reading tells less than its minute-to-minute scatter suggests
_JUMP = 0.3  # the smallest surprise that can be a door and not noise
_AFTER_JUMP = np.array([0.0, 4.0, 0.0, 1.5])


def _logs(balance: Balance) -> Floats:
    return np.log([max(getattr(balance, name), 0.05) for name in _CONSTANTS])


def _matrix(logs: Floats) -> Floats:
    """One minute of [air, storage, source], from [air, storage, source, disturbance, supply].

    The disturbance is in Pa of supply air, so that its meaning does not change as the air change is learnt.
    """
    balance = Balance(**dict(zip(_CONSTANTS[:4], np.exp(logs).tolist(), strict=True)), gain=1.0)
    transition, inputs = balance.transition()
    return np.column_stack([transition, inputs[:, 1] / balance.air_minutes, inputs[:, 0]])


def _air_rows(step: Floats, minutes: int) -> Floats:
    """The first row of each power of `step`, which may be a stack of matrices."""
    rows = step[..., :1, :]
    while rows.shape[-2] < minutes:
        rows, step = np.concatenate([rows, rows @ step], axis=-2), step @ step
    return rows[..., :minutes, :]


_PRIOR = _logs(MOISTURE_PRIOR)


class MoistureFilter:
    def __init__(self, state: State | None = None) -> None:
        state = state or {}
        self._mean = np.array(state.get("mean", [0.0] * _STATES + _PRIOR.tolist()))
        self._covariance = np.array(state.get("covariance") or _DOUBT)
        self._history = np.array(state.get("history", []))  # the tank's saturation pressure, newest last
        self._noise: float = state.get("noise", 0.06**2)  # the variance of a minute's mean, in %RH²
        self._surprises: list[float] = state.get("surprises", [0.0, 0.0])  # the last, and their running mean
        # The disturbance over the last hours, free of what a door or a move did to the estimate.
        self.lasting_disturbance: float = state.get("lasting_disturbance", 0.0)
        self._minutes: int = state.get("minutes", 0)
        self._unsure_minutes: int = state.get("unsure_minutes", 0)
        self._linearise()

    def state(self) -> State:
        return {
            "mean": self._mean.tolist(),
            "covariance": self._covariance.tolist(),
            "history": self._history.round(1).tolist(),
            "noise": self._noise,
            "surprises": list(self._surprises),
            "lasting_disturbance": self.lasting_disturbance,
            "minutes": self._minutes,
            "unsure_minutes": self._unsure_minutes,
        }

    def fork(self) -> Self:
        return copy.copy(self)  # arrays are replaced, never changed in place

    @property
    def is_sound(self) -> bool:
        """False once absurd readings have carried the estimate beyond anything physical."""
        return bool(np.abs(self._mean).max() < 1e6 and np.abs(self._covariance).max() < 1e14)

    @property
    def has_read(self) -> bool:
        return self._minutes > 0

    @property
    def started(self) -> bool:
        return bool(len(self._history))

    @property
    def air(self) -> float:
        return float(self._mean[AIR])

    @property
    def disturbance(self) -> float:
        return float(self._mean[DISTURBANCE])

    @property
    def doubt(self) -> float:
        """The standard deviation of `air`."""
        return math.sqrt(abs(self._covariance[AIR, AIR]))

    @property
    def noise(self) -> float:
        return math.sqrt(self._noise)

    @property
    def balance(self) -> Balance:
        return Balance(**dict(zip(_CONSTANTS, np.exp(self._mean[_STATES:]).tolist(), strict=True)))

    def tank_pressure_for(self, air: float) -> float:
        """The saturation pressure at which the tank holds the air at `air` for good."""
        return _ROOM_VAPOUR + (air - self.lasting_disturbance - _ROOM_VAPOUR) / math.exp(self._mean[_GAIN])

    def start(self, air: float, tank: float, per_rh: float, at_rest: bool) -> None:
        """Begin from one reading, keeping the constants. `at_rest` says that the tank is at its set point."""
        supply = self._supply(tank)
        disturbance, spreads = self.lasting_disturbance, _FIRST_SPREADS
        if at_rest and abs(air - supply - disturbance) < _CALIBRATION * per_rh:
            # Most likely the chamber has settled, and the difference is its calibration.
            disturbance, spreads = disturbance + 0.85 * (air - supply - disturbance), _SETTLED_SPREADS
            self.lasting_disturbance = self.lasting_disturbance if self._minutes else disturbance
        else:
            # The generator and the duct may hold anything from the chamber's air to the tank's.
            spreads = spreads + np.array([0, 0, abs(supply - air) / 2 / per_rh, 0])
            self._unsure_minutes = _UNSURE_MINUTES
        self._mean = np.r_[air, air, supply, disturbance, self._mean[_STATES:]]
        covariance = np.pad(self._covariance[_STATES:, _STATES:], (_STATES, 0))
        covariance[range(_STATES), range(_STATES)] = (spreads * per_rh) ** 2
        self._covariance = covariance
        self._history = np.full(_HISTORY, tank)

    def pause(self) -> None:
        self._history = np.empty(0)

    def consider(self, fitted: Balance) -> None:
        """Weigh in the forecaster's constants, loosely: they were fitted to look 20 minutes ahead."""
        spread = self._covariance[:, _STATES:]
        gain = spread @ np.linalg.inv(spread[_STATES:] + np.diag((2 * _SPREADS) ** 2))
        believable = np.clip(_logs(fitted), _PRIOR - 2 * _SPREADS, _PRIOR + 2 * _SPREADS)
        # The covariance stays, since each new fit has seen much the same data as the last.
        self._mean = self._mean + gain @ (believable - self._mean[_STATES:])
        self._keep_linearised()

    def advance(self, tank: float, warming: float, per_rh: float) -> None:
        """One minute on. `warming` is the factor by which the air's saturation pressure grew."""
        self._history = history = np.append(self._history[1:], tank)
        mean = self._mean.copy()
        # Walls and boards hold on to a relative humidity, so they give up water as they warm.
        mean[STORAGE] *= warming
        whole, part = divmod(self._delay(), 1)
        newer, older = history[-1 - int(whole)], history[-2 - int(whole)]
        supply = self._supply(newer + part * (older - newer))
        now = np.append(mean[:_STATES], supply)
        slopes = self._slopes @ now
        mean[:3] = self._matrix @ now + (mean[_SHAPE] - self._linearised_at) @ slopes

        jacobian = np.eye(len(mean))
        jacobian[:3, :_STATES] = self._matrix[:, :_STATES]
        jacobian[:3, _SHAPE] = slopes.T
        # Taken over several minutes, so that the sensor's noise is not mistaken for the tank's slope.
        slope = (history[-3 - int(whole)] - history[min(-1, 1 - int(whole))]) / min(4, int(whole) + 2)
        jacobian[:3, _DEAD] = self._matrix[:, -1] * slope * math.exp(mean[_DEAD] + mean[_GAIN])
        jacobian[:3, _GAIN] = self._matrix[:, -1] * (supply - _ROOM_VAPOUR)
        constants = np.arange(_STATES, len(mean))
        jacobian[constants, constants] = 1 - 1 / _FORGETTING_MINUTES
        mean[_STATES:] += (_PRIOR - mean[_STATES:]) / _FORGETTING_MINUTES
        drift = 2 / _FORGETTING_MINUTES * _DOUBT
        drift[range(_STATES), range(_STATES)] = (_DRIFT * per_rh) ** 2
        # No chamber is exactly this model, and it errs most where the flows are largest.
        flow = (supply - mean[AIR]) / math.exp(mean[_STATES])
        drift[AIR, AIR] += ((2.0 if self._unsure_minutes else _MISFIT) * flow) ** 2
        self._unsure_minutes = max(self._unsure_minutes - 1, 0)
        self._mean, self._covariance = mean, jacobian @ self._covariance @ jacobian.T + drift

    def correct(self, air: float, per_rh: float, resolution: float) -> bool:
        """Take in a reading. True if it jumped, as when the door opens: that teaches the constants nothing."""
        covariance = self._covariance.copy()
        surprise = (air - self.air) / per_rh
        noise = _WANDER * max(self._noise, _LEAST_NOISE**2) + resolution**2 / 6
        spread = math.sqrt(covariance[AIR, AIR] / per_rh**2 + noise)
        jumped = abs(surprise) > max(4 * spread, _JUMP + resolution)
        last, run = self._surprises
        states = np.arange(_STATES)
        if jumped:
            covariance[AIR, AIR] += (10 * surprise * per_rh) ** 2
            # Whatever went in through the door may hold water of its own.
            lacking = np.maximum((_AFTER_JUMP * per_rh) ** 2 - covariance[states, states] / 4, 0)
            covariance[states, states] += lacking
            covariance[_RATIO, _RATIO] = max(covariance[_RATIO, _RATIO], _SPREADS[1] ** 2 / 2)
            self._surprises = [0.0, 0.0]
        else:
            # Differences of surprises hold the noise, and little of any error in the model.
            self._noise += (min((surprise - last) ** 2 / 2, 6 * noise / _WANDER) - self._noise) / min(
                self._minutes + 8, 100
            )
            run += (surprise / spread - run) / 5
            # Surprises that keep one sign mean that the disturbance or the constants are not as thought.
            wrong = max(abs(run) - _ALARM, 0)
            covariance += min(wrong, 1) * _RELEARN * _DOUBT
            covariance[DISTURBANCE, DISTURBANCE] += (wrong * per_rh) ** 2
            self._surprises = [surprise, run]

        gain = covariance[AIR] / (covariance[AIR, AIR] + noise * per_rh**2)
        mean = self._mean + gain * surprise * per_rh
        mean[_STATES:] = np.minimum(
            np.maximum(mean[_STATES:], _PRIOR - _BOUND * _SPREADS), _PRIOR + _BOUND * _SPREADS
        )
        covariance -= np.outer(gain, covariance[AIR])
        self._mean, self._covariance = mean, (covariance + covariance.T) / 2
        self._keep_linearised()
        self._minutes += 1
        self.lasting_disturbance += (self.disturbance - self.lasting_disturbance) / min(
            self._minutes + 10, 90
        )
        return jumped

    def responses(self, tank: float, coast: float, warming: Floats) -> tuple[Floats, Floats]:
        """The air in each coming minute if the tank stays at `tank`, and its response to one minute of +1 Pa.

        The water follows `tank` with a lag of `coast` minutes. `warming` is the air's saturation pressure in
        those minutes, over the present one.
        """
        minutes = len(warming)
        step = np.eye(5)
        step[:3] = self._matrix + np.tensordot(self._mean[_SHAPE] - self._linearised_at, self._slopes, 1)
        rows = _air_rows(step, minutes)
        free = rows @ np.append(self._mean[:_STATES], self._supply(tank))
        pulse = np.diff(rows[:, -1], prepend=0) * math.exp(self._mean[_GAIN])

        delay, elapsed = self._delay(), np.arange(1.0, minutes + 1)
        kept = (coast / (1 + coast)) ** elapsed[:_HISTORY]
        course = np.append(self._history, tank + (self._history[-1] - tank) * kept)
        in_duct = np.interp(elapsed[:_HISTORY] - delay, np.arange(1 - _HISTORY, _HISTORY + 1), course)
        free += np.convolve(in_duct - tank, pulse)[:minutes]
        if abs(warming[-1] - 1) > 0.01:
            free += np.convolve(np.diff(warming, prepend=1) * self._mean[STORAGE], rows[:, STORAGE])[:minutes]
        pulse = np.convolve(pulse, kept / kept.sum())[:minutes]
        return free, np.interp(elapsed - delay, np.arange(minutes + 1), np.append(0, pulse))

    def spread(self, tank: Floats) -> float:
        """The standard deviation of the air in the last of the minutes in which the tank is as given."""
        values, vectors = np.linalg.eigh(self._covariance)
        nudges = np.vstack([np.zeros(len(values)), (0.1 * vectors * np.sqrt(np.abs(values))).T])
        means = self._mean + nudges
        steps = np.tile(np.eye(5), (len(means), 1, 1))
        steps[:, :3] = self._matrix + np.tensordot(means[:, _SHAPE] - self._linearised_at, self._slopes, 1)
        rows = _air_rows(steps, len(tank))
        course, known = np.append(self._history, tank), np.arange(1 - _HISTORY, len(tank) + 1)
        delayed = np.interp(known[_HISTORY:] - np.exp(means[:, _DEAD, None]) - 0.5, known, course)
        supply = _ROOM_VAPOUR + np.exp(means[:, _GAIN, None]) * (delayed - _ROOM_VAPOUR)
        air = (rows[:, -1, :_STATES] * means[:, :_STATES]).sum(axis=1)
        air += (np.diff(rows[:, :, -1], prepend=0) * supply[:, ::-1]).sum(axis=1)
        return float(np.linalg.norm(air[1:] - air[0]) / 0.1)

    def _supply(self, tank: float) -> float:
        return _ROOM_VAPOUR + math.exp(self._mean[_GAIN]) * (tank - _ROOM_VAPOUR)

    def _delay(self) -> float:
        # From one minute's mean to the next, the tank's mean is half a minute old.
        return min(math.exp(self._mean[_DEAD]) + 0.5, _HISTORY - 4)

    def _keep_linearised(self) -> None:
        if np.abs(self._mean[_SHAPE] - self._linearised_at).max() > 0.03:
            self._linearise()

    def _linearise(self) -> None:
        self._linearised_at = at = self._mean[_SHAPE].copy()
        self._matrix = _matrix(at)
        self._slopes = np.array([(_matrix(at + 0.01 * nudge) - self._matrix) / 0.01 for nudge in np.eye(4)])
