"""Models the balance of water, or of heat, in the chamber's air.

    tank -> dead time -> source (lag) -> air <-> storage, plus a disturbance

For water the quantity is vapour pressure in Pa, and the source is the generator. For heat it is temperature,
and the source is the jacket. With time in minutes:

    source'  = (room + gain (tank(t - dead_minutes) - room) - source) / source_minutes
    air'     = (source + disturbance - air) / air_minutes + storage_ratio (storage - air) / storage_minutes
    storage' = (air - storage) / storage_minutes
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Floats

# A balance's vector holds four states, and then the logarithms of its six constants.
AIR, STORAGE, SOURCE, DISTURBANCE = range(4)
AIR_LAG, STORAGE_RATIO, STORAGE_LAG, SOURCE_LAG, DEAD_TIME, GAIN = range(4, 10)
STATES = 4
SUPPLY = 4  # the input's place in a transition matrix, after the states
HISTORY = 40  # minutes of the tank's past that are kept, for the dead time
_HISTORY_AGES = np.arange(1.0 - HISTORY, HISTORY + 1)  # of that past, and as many minutes to come
_COMING = np.arange(1.0, HISTORY + 1)


class Constants(NamedTuple):
    air_minutes: float
    storage_ratio: float  # what walls and specimen hold, over what the air holds
    storage_minutes: float
    source_minutes: float
    dead_minutes: float
    gain: float

    def shares(self) -> tuple[float, float, float]:
        """Return the share of its gap that the air, the storage and the source each close in a minute."""
        return (
            -math.expm1(-1 / self.air_minutes),
            -math.expm1(-1 / self.storage_minutes),
            -math.expm1(-1 / self.source_minutes),
        )

    def transition(self) -> list[list[float]]:
        """Return the matrix that moves [air, storage, source, disturbance, supply] on by one minute."""
        air, storage, source = self.shares()
        exchange = self.storage_ratio * storage
        return [
            [1 - air - exchange, exchange, air * (1 - source / 2), air, air * source / 2],
            [storage, 1 - storage, 0.0, 0.0, 0.0],
            [0.0, 0.0, 1 - source, 0.0, source],
            [0.0, 0.0, 0.0, 1.0, 0.0],
            [0.0, 0.0, 0.0, 0.0, 1.0],
        ]

    @property
    def delay(self) -> float:
        """Return the dead time between minutes' means. The tank's mean is already half a minute old."""
        return min(self.dead_minutes + 0.5, HISTORY - 4)


class _Kernels(NamedTuple):
    """The kernels give the air's response in each coming minute. They change only with the constants."""

    key: tuple[float, ...]
    to_states: Floats  # a column for each state, and one for a constant supply
    to_supply: Floats  # to one minute of +1 at the duct's end
    to_tank: Floats  # to one minute of +1 in the tank, before the gain
    coasting: Floats  # the share of its last movement that the water has yet to make


@dataclass
class Balance:
    """Holds what is believed of a balance now, and predicts the air from it."""

    room: float
    mean: Floats
    covariance: Floats
    history: Floats  # of the tank, newest last; empty until the first reading

    @property
    def started(self) -> bool:
        return len(self.history) > 0

    @property
    def air(self) -> float:
        return self.mean.item(AIR)

    @property
    def storage(self) -> float:
        return self.mean.item(STORAGE)

    @property
    def disturbance(self) -> float:
        return self.mean.item(DISTURBANCE)

    @property
    def gain(self) -> float:
        return math.exp(self.mean.item(GAIN))

    @property
    def constants(self) -> Constants:
        return Constants._make(np.exp(self.mean[STATES:]).tolist())

    def supply(self, tank: float) -> float:
        return self.room + self.gain * (tank - self.room)

    def tank_for(self, supply: float) -> float:
        return self.room + (supply - self.room) / self.gain

    def responses(
        self, tank: float, coast: float, minutes: int, warming: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return the air in each coming minute if the tank stays at `tank`, and its impulse response.

        The water follows `tank` with a lag of `coast` minutes. `warming` is the air's saturation pressure in
        those minutes, over the present one.
        """
        constants = self.constants
        kernels = self._kernels(coast, minutes)
        free = kernels.to_states @ (*self.mean[:STATES].tolist(), self.supply(tank))
        past = constants.gain * (self.history - tank)
        course = np.concatenate([past, past[-1] * kernels.coasting])
        in_duct = np.interp(_COMING[:minutes] - constants.delay, _HISTORY_AGES, course)
        free += convolve(kernels.to_supply, in_duct)
        if warming is not None:
            free += convolve(kernels.to_states[:, STORAGE], _differences(warming, 1) * self.mean[STORAGE])
        return free, constants.gain * kernels.to_tank

    @cached_property
    def _kernels_by_horizon(self) -> dict[int, _Kernels]:
        return {}

    def _kernels(self, coast: float, minutes: int) -> _Kernels:
        # The constants are rounded to 1%, so that a chamber at rest keeps its kernels for hours.
        logs = np.rint(100 * self.mean[STATES:]) / 100
        key, kernels = (*logs.tolist(), coast), self._kernels_by_horizon.get(minutes)
        if kernels is None or kernels.key != key:
            rounded = Constants._make(np.exp(logs).tolist())
            to_states = _air_rows(np.array(rounded.transition()), minutes)
            to_supply = _differences(to_states[:, SUPPLY], 0)
            coasting = (coast / (1 + coast)) ** _COMING
            undelayed, ages = convolve(to_supply, coasting / coast), np.arange(1.0, minutes + 1)
            to_tank = np.interp(
                ages - rounded.delay, np.arange(minutes + 1), np.concatenate([[0], undelayed])
            )
            kernels = self._kernels_by_horizon[minutes] = _Kernels(
                key, to_states, to_supply, to_tank, coasting
            )
        return kernels


def convolve(impulse_response: Floats, inputs: Floats) -> Floats:
    """Return the response to `inputs`, for as many minutes as the impulse response has."""
    return np.correlate(impulse_response, inputs[::-1], "full")[: len(impulse_response)]


def _air_rows(step: Floats, minutes: int) -> Floats:
    """Return the first row of each power of `step`, by repeated squaring."""
    rows = step[:1]
    while len(rows) < minutes:
        rows, step = np.concatenate([rows, rows.dot(step)]), step.dot(step)
    return rows[:minutes]


def _differences(values: Floats, before: float) -> Floats:
    """Do what np.diff does with a value in front, at a tenth of its cost."""
    steps = values.copy()
    steps[1:] -= values[:-1]
    steps[0] -= before
    return steps
