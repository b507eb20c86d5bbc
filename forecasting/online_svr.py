"""A least-squares SVR (Suykens and Vandewalle 1999) that goes on learning while it forecasts.

Its kernel is linear in each column j of the inputs, and fades with the time between two rows:

    k(x, x') = sum of a_j² x_j x'_j, times exp(-|t - t'| / m)

The solution is then a Kalman filter on the weights. So each update costs the same, and nothing grows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from forecasting.arrays import Floats, Integers, Symmetric

# A squared error beyond this many times the usual one makes its row count for less, as in Huber's loss.
_OUTLIER = 2.2**2
_VARIANCE_ROWS = 60  # independent rows, over which the usual squared error fades
_LEAST_VARIANCE = 1e-4
_CORRELATION = 0.3  # of the horizon; rows within this time have similar errors, and together count as one


class Examples(NamedTuple):
    """Holds what the SVR is told about each of some times. Inputs and outputs are of about unit size."""

    times: Integers
    inputs: Floats
    offsets: Floats  # [row, output]: a first forecast, which the SVR corrects
    noises: Floats  # each row's squared error is expected to be in proportion to this

    def take(self, rows: slice | Integers) -> "Examples":
        return Examples._make(column[rows] for column in self)


class Walk(NamedTuple):
    predicted: Floats  # [row, output], with the offsets
    noise: Floats  # the squared error to expect of the first output
    uncertainty: Floats  # the variance that the weights add, which is large for a row unlike those learnt


@dataclass
class OnlineSvr:
    """Further outputs share the first one's kernel and noise, and their answers may be NaN."""

    amplitudes: Floats  # a, for each column
    memory: float  # m, in the unit of the rows' times
    horizon: int  # how long after its time a row's answer arrives
    weights: Floats  # [column, output]
    covariance: Symmetric
    pending: Examples  # forecast, and not yet learnt
    time: int = 0  # until which it has forgotten
    variance: float = 1.0  # the usual squared error, over the row's noise
    rows: float = 0.5  # how many independent rows the variance rests on

    @classmethod
    def blank(cls, amplitudes: Floats, memory: float, horizon: int, outputs: int) -> Self:
        size = len(amplitudes)
        pending = Examples(np.empty(0, np.int64), np.empty((0, size)), np.empty((0, outputs)), np.empty(0))
        return cls(amplitudes, memory, horizon, np.zeros((size, outputs)), np.diag(amplitudes**2), pending)

    def walk(self, examples: Examples, answers: Callable[[Integers], Floats], interval: int) -> Walk:
        """Forecast the examples in time order. Once in each `interval`, learn the answers that have arrived.

        A row whose first answer is NaN is not learnt.
        """
        old = int(self.pending.times.searchsorted(examples.times[0]))  # all, unless the clock was set back
        rows = Examples._make(
            np.concatenate([a[:old], b]) for a, b in zip(self.pending, examples, strict=True)
        )
        periods = rows.times // interval
        updates = [row for row in ((periods[1:] != periods[:-1]).nonzero()[0] + 1).tolist() if row >= old]
        if updates:
            targets = answers(rows.times) - rows.offsets
            spacings = np.diff(rows.times, append=rows.times[-1] + self.horizon)
            shares = np.minimum(spacings / (_CORRELATION * self.horizon), 1)
        learnt, walk = 0, Walk(examples.offsets.copy(), examples.noises.copy(), np.empty(len(examples.times)))
        for number, (start, stop) in enumerate(pairwise([old, *updates, len(rows.times)])):
            if number > 0:
                self._forget_until(int(rows.times[start]))
                arrived = int(rows.times.searchsorted(rows.times[start] - self.horizon, "right"))
                due, learnt = learnt + np.isfinite(targets[learnt:arrived, 0]).nonzero()[0], arrived
                if len(due):
                    self._learn(rows.inputs[due], targets[due], rows.noises[due], shares[due])
            inputs, block = rows.inputs[start:stop], slice(start - old, stop - old)
            walk.predicted[block] += inputs @ self.weights
            walk.noise[block] *= self.variance
            walk.uncertainty[block] = np.vecdot(inputs @ self.covariance, inputs)
        self.pending = Examples._make(column[learnt:].copy() for column in rows) if learnt else rows
        return walk

    def _forget_until(self, time: int) -> None:
        kept, self.time = np.exp(min(self.time - time, 0) / self.memory), time
        self.weights *= kept
        self.covariance *= kept**2
        self.covariance.flat[:: len(self.covariance) + 1] += (1 - kept**2) * self.amplitudes**2

    def _learn(self, inputs: Floats, targets: Floats, noises: Floats, shares: Floats) -> None:
        """Make one Kalman update from several rows, each of which counts as a share of an independent one."""
        misses = targets - inputs @ self.weights
        squared, usual, rows = misses[:, 0] ** 2 / noises, self.variance, float(shares.sum())
        variances = usual * noises / shares * np.sqrt(np.maximum(squared / (_OUTLIER * usual), 1))
        recent = float(np.minimum(squared, _OUTLIER * usual) @ shares) / rows + _LEAST_VARIANCE
        self.rows += rows
        self.variance += (recent - usual) * min(rows / min(self.rows, _VARIANCE_ROWS), 1)

        projected = inputs @ self.covariance
        whitener = np.linalg.inv(np.linalg.cholesky(projected @ inputs.T + np.diag(variances)))
        gain = whitener @ projected
        self.weights += gain.T @ (whitener @ np.where(np.isnan(misses), 0, misses))
        self.covariance -= gain.T @ gain
