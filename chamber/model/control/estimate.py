"""What is believed of a chamber's moisture balance now, and what follows from that. Pressures are in Pa."""

import math

import numpy as np

from chamber.model.balance import Balance
from chamber.series import Floats

AIR, STORAGE, SOURCE, DISTURBANCE = range(4)
STATES = 4
# After the states come the logarithms of these. The first four shape the transition.
CONSTANTS = ("air_minutes", "storage_ratio", "storage_minutes", "source_minutes", "dead_minutes", "gain")
SHAPE = slice(STATES, STATES + 4)
AIR_MINUTES, RATIO, DEAD, GAIN = 4, 5, 8, 9
HISTORY = 40  # minutes of the tank, for the dead time
ROOM_VAPOUR = 1200.0  # what the generator is taken to leave of the room's air; the disturbance mends it


def _matrix(logs: Floats) -> Floats:
    """One minute of [air, storage, source], from [air, storage, source, disturbance, supply].

    The disturbance is in Pa of supply air, so that its meaning does not change as the air change is learnt.
    """
    balance = Balance(**dict(zip(CONSTANTS[:4], np.exp(logs).tolist(), strict=True)), gain=1.0)
    transition, inputs = balance.transition()
    return np.column_stack([transition, inputs[:, 1] / balance.air_minutes, inputs[:, 0]])


def _air_rows(step: Floats, minutes: int) -> Floats:
    """The first row of each power of `step`, which may be a stack of matrices."""
    rows = step[..., :1, :]
    while rows.shape[-2] < minutes:
        rows, step = np.concatenate([rows, rows @ step], axis=-2), step @ step
    return rows[..., :minutes, :]


class Estimate:
    def __init__(self, mean: Floats, covariance: Floats, history: Floats) -> None:
        """`history` is the saturation pressure of the tank's water, newest last."""
        self._mean, self._covariance, self._history = mean, covariance, history
        self._linearise()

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
    def balance(self) -> Balance:
        return Balance(**dict(zip(CONSTANTS, np.exp(self._mean[STATES:]).tolist(), strict=True)))

    def responses(self, tank: float, coast: float, warming: Floats) -> tuple[Floats, Floats]:
        """The air in each coming minute if the tank stays at `tank`, and its response to one minute of +1 Pa.

        The water follows `tank` with a lag of `coast` minutes. `warming` is the air's saturation pressure in
        those minutes, over the present one.
        """
        minutes = len(warming)
        step = np.eye(5)
        step[:3] = self._matrix + np.tensordot(self._mean[SHAPE] - self._linearised_at, self._slopes, 1)
        rows = _air_rows(step, minutes)
        free = rows @ np.append(self._mean[:STATES], self._supply(tank))
        pulse = np.diff(rows[:, -1], prepend=0) * math.exp(self._mean[GAIN])

        delay, elapsed = self._delay(), np.arange(1.0, minutes + 1)
        kept = (coast / (1 + coast)) ** elapsed[:HISTORY]
        course = np.append(self._history, tank + (self._history[-1] - tank) * kept)
        in_duct = np.interp(elapsed[:HISTORY] - delay, np.arange(1 - HISTORY, HISTORY + 1), course)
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
        steps[:, :3] = self._matrix + np.tensordot(means[:, SHAPE] - self._linearised_at, self._slopes, 1)
        rows = _air_rows(steps, len(tank))
        course, known = np.append(self._history, tank), np.arange(1 - HISTORY, len(tank) + 1)
        delayed = np.interp(known[HISTORY:] - np.exp(means[:, DEAD, None]) - 0.5, known, course)
        supply = ROOM_VAPOUR + np.exp(means[:, GAIN, None]) * (delayed - ROOM_VAPOUR)
        air = (rows[:, -1, :STATES] * means[:, :STATES]).sum(axis=1)
        air += (np.diff(rows[:, :, -1], prepend=0) * supply[:, ::-1]).sum(axis=1)
        return float(np.linalg.norm(air[1:] - air[0]) / 0.1)

    def _supply(self, tank: float) -> float:
        return ROOM_VAPOUR + math.exp(self._mean[GAIN]) * (tank - ROOM_VAPOUR)

    def _delay(self) -> float:
        # From one minute's mean to the next, the tank's mean is half a minute old.
        return min(math.exp(self._mean[DEAD]) + 0.5, HISTORY - 4)

    def _keep_linearised(self) -> None:
        if np.abs(self._mean[SHAPE] - self._linearised_at).max() > 0.03:
            self._linearise()

    def _linearise(self) -> None:
        self._linearised_at = at = self._mean[SHAPE].copy()
        self._matrix = _matrix(at)
        self._slopes = np.array([(_matrix(at + 0.01 * nudge) - self._matrix) / 0.01 for nudge in np.eye(4)])
