"""The improved swarm of Ding, Liu, Zheng and Zhou: a chaotic start, falling inertia and frog-leap jumps.

The paper's text has lost its equations. The forms of the inertia and the jump factor are reconstructed.
"""

import numpy as np

from forecasting.arrays import Floats
from forecasting.optimisers.pso import Pso

TENT_PEAK = 0.7  # at 0.5 binary floats collapse to zero within 60 steps
JUMP_BALANCE = 0.02  # alpha


def tent_map(count: int, start: float) -> Floats:
    """Iterate z' = z / a below a, and z' = (1 - z) / (1 - a) above it."""
    values = np.empty(count)
    z = start
    for index in range(count):
        values[index] = z = z / TENT_PEAK if z < TENT_PEAK else (1 - z) / (1 - TENT_PEAK)
    return values


def inertia(spent: float) -> float:
    """Return the inertia, which falls from 0.9 to 0.5, slowly at first."""
    return 0.9 - 0.4 * spent**2


def jump_factor(spread: float, iteration: int) -> float:
    """Return Lm = d / (d + alpha k), the chance that a particle does not try a jump."""
    return spread / (spread + JUMP_BALANCE * iteration)


class Ipso(Pso):
    def __init__(self, dimensions: int, population: int, rng: np.random.Generator) -> None:
        super().__init__(dimensions, population, rng)
        self._iteration = 0
        self._jumpers = np.empty(0, dtype=np.intp)
        self._landings = np.empty((0, dimensions))

    def ask(self, spent: float) -> Floats:
        """Return every particle's ordinary move, and then the jumps on trial."""
        if spent:
            self._iteration, self._inertia = self._iteration + 1, inertia(spent)
            self._propose_jumps()
        return np.vstack([super().ask(spent), self._landings])

    def tell(self, fitness: Floats) -> None:
        moved, jumped = np.split(fitness.copy(), [len(self.positions)])
        fitter = jumped < moved[self._jumpers]
        self.positions[self._jumpers[fitter]] = self._landings[fitter]
        moved[self._jumpers[fitter]] = jumped[fitter]
        super().tell(moved)

    def _start(self, population: int, dimensions: int) -> Floats:
        starts = self._rng.uniform(0.01, 0.99, dimensions)
        return np.column_stack([tent_map(population, start) for start in starts])

    def _propose_jumps(self) -> None:
        positions, random = self.positions, self._rng.random
        spread = float(np.sqrt(((positions - self._best()) ** 2).mean(axis=1)).mean())
        self._jumpers = np.flatnonzero(jump_factor(spread, self._iteration) < random(len(positions)))
        starts = positions[self._jumpers]
        # x' = x + r (x_random - x)
        self._landings = starts + random((len(starts), 1)) * (random(starts.shape) - starts)
