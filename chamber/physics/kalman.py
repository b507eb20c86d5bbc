"""Estimates a balance's states and its constants together, with an extended Kalman filter.

The disturbance is a random walk, which makes control free of offset. The constants start at their priors.
They are updated only while the input excites the balance, and are otherwise "considered" as in Schmidt's
filter. Standard deviations are written in %RH, and `unit` is what 1 %RH is worth in the balance's quantity.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from chamber.physics.balance import (
    AIR,
    DEAD_TIME,
    DISTURBANCE,
    GAIN,
    HISTORY,
    SOURCE,
    SOURCE_LAG,
    STATES,
    STORAGE,
    STORAGE_LAG,
    Balance,
    Constants,
)
from chamber.physics.priors import ChamberSize
from forecasting.arrays import Floats

# The constants.
_COMMON_FACTOR = np.array(Constants(0.6, 0.0, 0.6, 0.65, 0.65, 0.0))  # a slow chamber is slow in every lag
_FURTHEST_FROM_PRIOR = 2.5  # standard deviations
_FORGETTING_MINUTES = 4000
_EXCITATION = 2.5  # the least movement of the supply that teaches anything; a relay's ripple is smaller

# Standard deviations of the air, the storage, the source and the disturbance.
_MOVING_START = np.array([1.0, 2.5, 2.0, 3.0])
_SETTLED_START = np.array([1.0, 1.0, 0.7, 1.0])
_AFTER_JUMP = np.array([10.0, 2.0, 0.0, 3.0])
_PROCESS_NOISE = np.array([0.012, 0.03, 0.03, 0.04])  # in a minute

# Process noise that grows with what is happening.
_FLOW_ERROR = 0.15  # the share of a minute's flow that the model may get wrong
_UNKNOWN_FLOW_ERROR, _UNKNOWN_FLOW_MINUTES = 2.0, 5  # the same after a start, while the duct's air is unknown
_LOAD_CHANGE = 0.04  # the share of a new disturbance, such as damp boards, by which it may change in a minute

# The start.
_LARGEST_CALIBRATION = 6.0  # the most by which a settled chamber differs from what its tank promises
_CALIBRATION_SHARE = 0.85  # of that difference, which is taken to last
_UNKNOWN_SOURCE_SHARE = 0.2  # of the air's difference from the supply, by which the source may be off
_LASTING_MINUTES, _LASTING_PRIOR_MINUTES = 90, 10  # of the lasting disturbance's mean, and of its first value

# The readings.
_FIRST_NOISE, _LEAST_NOISE = 0.06, 0.04
_NOISE_MINUTES, _NOISE_PRIOR_MINUTES = 100, 8  # of the noise's mean, and of its first value
_NOISE_OUTLIER = 2.0  # times the assumed variance, at which one minute's scatter is clipped
_NOISE_INFLATION = 3.0  # eddies outlast a minute, so a reading tells less than its scatter suggests
_JUMP_DEVIATIONS, _LEAST_JUMP = 6.0, 0.3  # an innovation beyond both is a jump, as from an open door
_MIXING_MINUTES = 3  # after a jump, in which the air mixes and the sensor catches up
_BIAS_MINUTES = 5  # of the innovations' fading mean
_RELEARNING = 0.03  # the share of the prior's covariance that each minute of bias brings back
_LARGEST_VARIANCE = 1e14  # only absurd readings lead beyond this

_CONSTANTS = len(Constants._fields)
_STATES_NOISE = np.diag(np.pad(_PROCESS_NOISE**2, (0, _CONSTANTS)))
_FORGETTING = np.diag([1.0] * STATES + [1 - 1 / _FORGETTING_MINUTES] * _CONSTANTS)
_STATES_DIAGONAL = np.arange(STATES), np.arange(STATES)


@dataclass
class Filter(Balance):
    prior: Floats  # the logarithms of the constants
    spreads: Floats  # and their standard deviations
    noise: float = _FIRST_NOISE**2  # the variance of a minute's mean
    innovation: float = 0.0
    bias: float = 0.0  # the fading mean of the innovations, in their own standard deviations
    lasting_disturbance: float = 0.0  # over the last hours, free of what a door or a move did to the estimate
    minutes: int = 0
    unknown_flow_minutes: int = 0
    mixing_minutes: int = 0

    @classmethod
    def of(cls, quantity: str, size: ChamberSize) -> Self:
        priors = [size.prior(f"{quantity}.{name}") for name in Constants._fields]
        logs, spreads = np.log([each.value for each in priors]), np.array([each.spread for each in priors])
        room = size.prior(f"{quantity}.room").value
        return cls(room, np.pad(logs, (STATES, 0)), _prior_covariance(spreads), np.empty(0), logs, spreads)

    def start(self, air: float, tank: float, unit: float, at_rest: bool) -> None:
        """Begin from one reading, keeping the constants. `at_rest` says that the tank is at its set point."""
        supply, disturbance = self.supply(tank), self.lasting_disturbance
        unexplained = air - supply - disturbance
        if at_rest and abs(unexplained) < _LARGEST_CALIBRATION * unit:
            # Most likely the chamber has settled, and the difference is its calibration.
            disturbance, deviations = disturbance + _CALIBRATION_SHARE * unexplained, _SETTLED_START
            self.lasting_disturbance = self.lasting_disturbance if self.minutes else disturbance
        else:
            deviations = _MOVING_START.copy()
            deviations[SOURCE] += _UNKNOWN_SOURCE_SHARE * abs(supply - air) / unit
            self.unknown_flow_minutes = _UNKNOWN_FLOW_MINUTES
        self.mean[:STATES] = air, air, supply, disturbance
        self.covariance = np.pad(self.covariance[STATES:, STATES:], (STATES, 0))
        self.covariance[_STATES_DIAGONAL] = (deviations * unit) ** 2
        self.history = np.full(HISTORY, tank)

    def stop(self) -> None:
        """Forget the states. The next reading starts them again."""
        self.history = np.empty(0)

    def predict(self, tank: float, unit: float, warming: float = 1.0) -> None:
        """Move on one minute. `warming` is the factor by which the air's saturation pressure grew."""
        mean, constants = self.mean, self.constants
        self.history[:-1], self.history[-1] = self.history[1:], tank
        delayed, slope = self._delayed_tank(constants.delay)
        supply = self.supply(delayed)

        air, storage, source, disturbance = mean[:STATES].tolist()
        storage *= warming  # walls and boards hold on to a relative humidity, so they dry as they warm
        air_share, storage_share, source_share = constants.shares()
        exchange = constants.storage_ratio * storage_share
        fed = source_share * (supply - source)
        flow, released = air_share * (source + fed / 2 + disturbance - air), exchange * (storage - air)
        absorbed = storage_share * (air - storage)
        mean += (self._prior_mean - mean) / _FORGETTING_MINUTES
        mean[:STATES] = air + flow + released, storage + absorbed, source + fed, disturbance

        jacobian = _FORGETTING.copy()
        by_states = 1 - air_share - exchange, exchange, air_share * (1 - source_share / 2), air_share
        jacobian[AIR, :SOURCE_LAG] = *by_states, -flow, released, -released
        jacobian[STORAGE, AIR], jacobian[STORAGE, STORAGE] = storage_share, 1 - storage_share
        jacobian[STORAGE, STORAGE_LAG] = -absorbed
        jacobian[SOURCE, SOURCE], jacobian[SOURCE, SOURCE_LAG] = 1 - source_share, -fed
        jacobian[SOURCE, DEAD_TIME] = -source_share * slope * constants.dead_minutes * constants.gain
        jacobian[SOURCE, GAIN] = source_share * (supply - self.room)

        covariance = jacobian.dot(self.covariance).dot(jacobian.T)
        covariance += self._constants_noise
        covariance += _STATES_NOISE * unit**2
        flow_error = _UNKNOWN_FLOW_ERROR if self.unknown_flow_minutes else _FLOW_ERROR
        covariance[AIR, AIR] += (flow_error * flow) ** 2
        covariance[DISTURBANCE, DISTURBANCE] += (_LOAD_CHANGE * (disturbance - self.lasting_disturbance)) ** 2
        self.covariance, self.unknown_flow_minutes = covariance, max(self.unknown_flow_minutes - 1, 0)

    def correct(self, air: float, unit: float, resolution: float, may_learn: bool) -> None:
        """Take in a reading. `resolution` is the step of a coarse sensor, in %RH."""
        innovation, covariance = (air - self.air) / unit, self.covariance
        noise = _NOISE_INFLATION * max(self.noise, _LEAST_NOISE**2) + resolution**2 / 6
        deviation = math.sqrt(abs(covariance.item(AIR, AIR)) / unit**2 + noise)
        # Differences of innovations hold the noise, and little of any error in the model.
        scatter = min((innovation - self.innovation) ** 2 / 2, _NOISE_OUTLIER * noise)
        self.noise += (scatter - self.noise) / min(self.minutes + _NOISE_PRIOR_MINUTES, _NOISE_MINUTES)
        jumped = abs(innovation) > max(_JUMP_DEVIATIONS * deviation, _LEAST_JUMP + resolution)
        self.mixing_minutes = _MIXING_MINUTES if jumped or not may_learn else max(self.mixing_minutes - 1, 0)
        if self.mixing_minutes:
            self.innovation = self.bias = 0.0
            self._widen_after_jump(innovation, unit)
        else:
            self.innovation = innovation
            self.bias += (innovation / deviation - self.bias) / _BIAS_MINUTES
            self._widen_if_biased(unit)

        variance = covariance.item(AIR, AIR) + noise * unit**2
        self._update(innovation * unit, variance, not self.mixing_minutes and self._is_excited(unit))
        self.minutes += 1
        if may_learn:
            span = min(self.minutes + _LASTING_PRIOR_MINUTES, _LASTING_MINUTES)
            self.lasting_disturbance += (self.disturbance - self.lasting_disturbance) / span
        if not 0 < variance < _LARGEST_VARIANCE:
            self.mean, self.covariance = self._prior_mean.copy(), _prior_covariance(self.spreads)
            self.lasting_disturbance = 0.0
            self.stop()

    def _update(self, innovation: float, variance: float, with_constants: bool) -> None:
        gain = self.covariance[AIR] / variance
        explained = gain[:, None] * self.covariance[AIR]
        if with_constants:
            lowest, highest = self._range
            self.mean = np.minimum(np.maximum(self.mean + gain * innovation, lowest), highest)
        else:
            gain[STATES:] = explained[STATES:, STATES:] = 0
            self.mean += gain * innovation
        self.covariance -= explained

    def _delayed_tank(self, delay: float) -> tuple[float, float]:
        """Return the tank as it was `delay` minutes ago, and its change in a minute at that time."""
        past, whole, part = self.history.tolist(), int(delay), delay % 1
        # The slope spans several minutes, so that the sensor's noise is not mistaken for it.
        earlier, later = -3 - whole, min(1 - whole, -1)
        slope = (past[later] - past[earlier]) / (later - earlier)
        return (1 - part) * past[-1 - whole] + part * past[-2 - whole], slope

    def _widen_after_jump(self, jump: float, unit: float) -> None:
        """Follow the reading, and allow that whatever went in through the door holds water of its own."""
        wanted = (_AFTER_JUMP * unit) ** 2
        wanted[AIR] *= 1 + jump**2
        # Each minute adds less, so that a door that stands open for hours adds only so much.
        self.covariance[_STATES_DIAGONAL] += np.maximum(wanted - self.covariance[_STATES_DIAGONAL] / 4, 0)

    def _widen_if_biased(self, unit: float) -> None:
        """Trust the disturbance and the constants less while the innovations keep one sign."""
        if (excess := abs(self.bias) - 1) > 0:
            self.covariance += min(excess, 1) * _RELEARNING * _prior_covariance(self.spreads)
            self.covariance[DISTURBANCE, DISTURBANCE] += (excess * unit) ** 2

    def _is_excited(self, unit: float) -> bool:
        """Say whether the input moves enough. At rest, noise in it would bias the constants for good."""
        past = self.history.tolist()
        imbalance = abs(self.supply(past[-1]) + self.disturbance - self.air)
        return bool(max(imbalance, (max(past) - min(past)) / 2) > _EXCITATION * unit)

    @cached_property
    def _prior_mean(self) -> Floats:
        return np.pad(self.prior, (STATES, 0))

    @cached_property
    def _constants_noise(self) -> Floats:
        """Return the process noise under which unobserved constants return to their prior's covariance."""
        return 2 / _FORGETTING_MINUTES * _prior_covariance(self.spreads)

    @cached_property
    def _range(self) -> tuple[Floats, Floats]:
        reach = np.pad(_FURTHEST_FROM_PRIOR * self.spreads, (STATES, 0), constant_values=np.inf)
        return self._prior_mean - reach, self._prior_mean + reach


def _prior_covariance(spreads: Floats) -> Floats:
    shared = _COMMON_FACTOR * spreads
    return np.pad(np.diag(spreads**2 - shared**2) + np.outer(shared, shared), (STATES, 0))
