"""Implements particle swarm optimisation, and the improved swarm of Ding, Liu, Zheng and Zhou.

The paper's text has lost its equations. The forms of the inertia and the jump factor are reconstructed.
"""

import numpy as np

from forecasting.arrays import Floats

PAPER_INERTIA = 1.4  # unstable: only the speed limit holds the swarm together
COGNITIVE_FACTOR = 0.8  # c1
SOCIAL_FACTOR = 0.7  # c2
SPEED_LIMIT = 0.2  # of the box per move; the paper has a limit but does not give it
TENT_PEAK = 0.7  # at 0.5 binary floats collapse to zero within 60 steps
JUMP_BALANCE = 0.02  # alpha


class Pso:
    """Implements the plain swarm, with constant inertia and the paper's learning factors."""

    def __init__(
        self, dimensions: int, population: int, rng: np.random.Generator, inertia: float = PAPER_INERTIA
    ) -> None:
        self._rng, self._inertia = rng, inertia
        self.positions = self._start(population, dimensions)
        self._velocities = rng.uniform(-SPEED_LIMIT, SPEED_LIMIT, self.positions.shape)
        self._own_best = self.positions.copy()
        self._own_fitness = np.full(population, np.inf)

    def ask(self, spent: float) -> Floats:
        if spent:
            # v = w v + c1 r1 (p - x) + c2 r2 (g - x);  x = x + v
            own, swarm = self._rng.random((2, *self.positions.shape))
            velocities = (
                self._inertia * self._velocities
                + COGNITIVE_FACTOR * own * (self._own_best - self.positions)
                + SOCIAL_FACTOR * swarm * (self._best() - self.positions)
            )
            self._velocities = velocities.clip(-SPEED_LIMIT, SPEED_LIMIT)
            self.positions = (self.positions + self._velocities).clip(0, 1)
        return self.positions

    def tell(self, fitness: Floats) -> None:
        fitter = fitness < self._own_fitness
        self._own_best[fitter] = self.positions[fitter]
        self._own_fitness[fitter] = fitness[fitter]

    def _start(self, population: int, dimensions: int) -> Floats:
        return self._rng.random((population, dimensions))

    def _best(self) -> Floats:
        return np.asarray(self._own_best[self._own_fitness.argmin()])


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
    """Adds a chaotic start, falling inertia and frog-leap jumps to the plain swarm."""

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
