"""An extended Kalman filter on the moisture balance: its hidden state, a disturbance, and its constants.

The disturbance is a random walk, which is what makes control offset-free. The constants start at the prior
and are learnt whenever the tank moves. Pressures are in Pa; spreads are written in %RH and scaled on use.
"""

import copy
import math
from dataclasses import replace
from typing import Self

import numpy as np

from chamber.model.balance import MOISTURE_PRIOR, Balance
from chamber.model.control.estimate import (
    AIR,
    AIR_MINUTES,
    CONSTANTS,
    DEAD,
    DISTURBANCE,
    GAIN,
    HISTORY,
    RATIO,
    ROOM_VAPOUR,
    SHAPE,
    STATES,
    STORAGE,
    Estimate,
)
from chamber.records import State
from chamber.series import Floats

# Of the constants' logarithms.
_SPREADS = np.array([0.45, 0.9, 0.7, 0.7, 0.7, 0.05])
_SHARED = np.array([0.35, 0.0, 0.35, 0.45, 0.45, 0.0])  # a chamber that is slow in one way tends to be in all
_DOUBT = np.pad(np.diag(_SPREADS**2 - _SHARED**2) + np.outer(_SHARED, _SHARED), (STATES, 0))
_RANGE = 2.5 * _SPREADS
_FORGETTING_MINUTES = 4000
_RELEARN = 0.03  # the share of the first doubt that each minute of being wrong brings back

# Of the states.
_FIRST_SPREADS = np.array([1.0, 2.5, 2.0, 3.0])
_SETTLED_SPREADS = np.array([1.0, 1.0, 0.7, 1.0])
_AFTER_JUMP = np.array([0.0, 4.0, 0.0, 1.5])
_DRIFT = np.array([0.012, 0.03, 0.03, 0.04])  # a minute
_MISFIT = 0.15  # the share of each minute's flow that may be wrong
_UNSURE_MINUTES = 10  # after a start in mid-move, until the duct holds only air that was seen to enter

_CALIBRATION = 6.0  # the most by which a settled chamber differs from what its tank promises
_STIRRED = 2.5  # more than a relay's ripple
_JUMP = 0.3  # the smallest surprise that can be a door and not noise
_LEAST_NOISE = 0.04
_WANDER = 3.0  # eddies outlast a minute, so a reading tells less than its minute-to-minute scatter suggests


def _logs(balance: Balance) -> Floats:
    return np.log([max(getattr(balance, name), 0.05) for name in CONSTANTS])


# A lag that is longer than thought overshoots, while a shorter one costs only minutes.
_PRIOR = _logs(replace(MOISTURE_PRIOR, source_minutes=8.0, dead_minutes=5.0))


class MoistureFilter(Estimate):
    def __init__(self, state: State | None = None) -> None:
        state = state or {}
        super().__init__(
            np.array(state.get("mean", np.pad(_PRIOR, (STATES, 0)))),
            np.array(state.get("covariance", _DOUBT)),
            np.array(state.get("history", [])),
        )
        self._noise: float = state.get("noise", 0.06**2)  # the variance of a minute's mean, in %RH²
        self._surprises: list[float] = state.get("surprises", [0.0, 0.0])  # the last, and their running mean
        # The disturbance over the last hours, free of what a door or a move did to the estimate.
        self.lasting_disturbance: float = state.get("lasting_disturbance", 0.0)
        self._minutes: int = state.get("minutes", 0)
        self._considered: bool = state.get("considered", False)
        self._unsure_minutes: int = state.get("unsure_minutes", 0)

    def state(self) -> State:
        return {
            "mean": self._mean.tolist(),
            "covariance": self._covariance.tolist(),
            "history": self._history.round(1).tolist(),
            "noise": self._noise,
            "surprises": list(self._surprises),
            "lasting_disturbance": self.lasting_disturbance,
            "minutes": self._minutes,
            "considered": self._considered,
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
    def noise(self) -> float:
        return math.sqrt(self._noise)

    def tank_pressure_for(self, air: float) -> float:
        """The saturation pressure at which the tank holds the air at `air` for good."""
        return ROOM_VAPOUR + (air - self.lasting_disturbance - ROOM_VAPOUR) / math.exp(self._mean[GAIN])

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
        self._mean = np.r_[air, air, supply, disturbance, self._mean[STATES:]]
        covariance = np.pad(self._covariance[STATES:, STATES:], (STATES, 0))
        covariance[range(STATES), range(STATES)] = (spreads * per_rh) ** 2
        self._covariance = covariance
        self._history = np.full(HISTORY, tank)

    def pause(self) -> None:
        self._history = np.empty(0)

    def consider(self, fitted: Balance) -> None:
        """Weigh in the forecaster's constants, once, if they come from history that this filter never saw."""
        if self._considered or self._minutes > HISTORY:
            return
        self._considered = True
        spread = self._covariance[:, STATES:]
        gain = spread @ np.linalg.inv(spread[STATES:] + np.diag(_SPREADS**2))
        believable = np.clip(_logs(fitted), _PRIOR - 2 * _SPREADS, _PRIOR + 2 * _SPREADS)
        # The doubt stays, since they were fitted to look only 20 minutes ahead.
        self._mean = self._mean + gain @ (believable - self._mean[STATES:])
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
        now = np.append(mean[:STATES], supply)
        slopes = self._slopes @ now
        mean[:3] = self._matrix @ now + (mean[SHAPE] - self._linearised_at) @ slopes

        jacobian = np.eye(len(mean))
        jacobian[:3, :STATES] = self._matrix[:, :STATES]
        jacobian[:3, SHAPE] = slopes.T
        # Taken over several minutes, so that the sensor's noise is not mistaken for the tank's slope.
        slope = (history[-3 - int(whole)] - history[min(-1, 1 - int(whole))]) / min(4, int(whole) + 2)
        jacobian[:3, DEAD] = self._matrix[:, -1] * slope * math.exp(mean[DEAD] + mean[GAIN])
        jacobian[:3, GAIN] = self._matrix[:, -1] * (supply - ROOM_VAPOUR)
        constants = np.arange(STATES, len(mean))
        jacobian[constants, constants] = 1 - 1 / _FORGETTING_MINUTES
        mean[STATES:] += (_PRIOR - mean[STATES:]) / _FORGETTING_MINUTES
        drift = 2 / _FORGETTING_MINUTES * _DOUBT
        drift[range(STATES), range(STATES)] = (_DRIFT * per_rh) ** 2
        # No chamber is exactly this model, and it errs most where the flows are largest.
        flow = (supply - mean[AIR]) / math.exp(mean[AIR_MINUTES])
        drift[AIR, AIR] += ((2.0 if self._unsure_minutes else _MISFIT) * flow) ** 2
        self._unsure_minutes = max(self._unsure_minutes - 1, 0)
        self._mean, self._covariance = mean, jacobian @ self._covariance @ jacobian.T + drift

    def correct(self, air: float, per_rh: float, resolution: float) -> bool:
        """Take in a reading. True if it jumped, as it does when the door opens."""
        surprise = (air - self.air) / per_rh
        noise = _WANDER * max(self._noise, _LEAST_NOISE**2) + resolution**2 / 6
        spread = math.sqrt((self.doubt / per_rh) ** 2 + noise)
        jumped = abs(surprise) > max(4 * spread, _JUMP + resolution)
        if jumped:
            covariance = self._doubt_after_jump(surprise, per_rh)
        else:
            # Differences of surprises hold the noise, and little of any error in the model.
            scatter = min((surprise - self._surprises[0]) ** 2 / 2, 6 * noise / _WANDER)
            self._noise += (scatter - self._noise) / min(self._minutes + 8, 100)
            covariance = self._doubt_after_run(surprise, spread, per_rh)

        variance = covariance[AIR, AIR] + noise * per_rh**2
        gain = covariance[AIR] / variance
        if not self._is_stirred(per_rh):
            gain[STATES:] = 0  # at rest, noise in the tank's reading would bias the constants for good
        mean = self._mean + gain * surprise * per_rh
        mean[STATES:] = np.minimum(np.maximum(mean[STATES:], _PRIOR - _RANGE), _PRIOR + _RANGE)
        # Joseph's form, which holds for any gain.
        shrink = np.outer(gain, covariance[AIR] - variance / 2 * gain)
        covariance -= shrink + shrink.T
        self._mean, self._covariance = mean, (covariance + covariance.T) / 2
        self._keep_linearised()
        self._minutes += 1
        memory = min(self._minutes + 10, 90)
        self.lasting_disturbance += (self.disturbance - self.lasting_disturbance) / memory
        return jumped

    def _doubt_after_jump(self, surprise: float, per_rh: float) -> Floats:
        """Whatever went in through the door may hold water of its own."""
        self._surprises = [0.0, 0.0]
        covariance, states = self._covariance.copy(), np.arange(STATES)
        covariance[AIR, AIR] += (10 * surprise * per_rh) ** 2
        covariance[states, states] += np.maximum(
            (_AFTER_JUMP * per_rh) ** 2 - covariance[states, states] / 4, 0
        )
        covariance[RATIO, RATIO] = max(covariance[RATIO, RATIO], _DOUBT[RATIO, RATIO] / 2)
        return covariance

    def _doubt_after_run(self, surprise: float, spread: float, per_rh: float) -> Floats:
        """Surprises that keep one sign mean that the disturbance or the constants are not as thought."""
        run = 0.8 * self._surprises[1] + 0.2 * surprise / spread
        self._surprises = [surprise, run]
        wrong = max(abs(run) - 1, 0)
        covariance: Floats = self._covariance + min(wrong, 1) * _RELEARN * _DOUBT
        covariance[DISTURBANCE, DISTURBANCE] += (wrong * per_rh) ** 2
        return covariance

    def _is_stirred(self, per_rh: float) -> bool:
        imbalance = abs(self._supply(self._history[-1]) + self.disturbance - self.air)
        return bool(max(imbalance, np.ptp(self._history) / 2) > _STIRRED * per_rh)
