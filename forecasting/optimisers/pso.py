"""Particle swarm optimisation with constant inertia, and the learning factors of Ding et al."""

import numpy as np

from forecasting.arrays import Floats

PAPER_INERTIA = 1.4  # unstable: only the speed limit holds the swarm together
STABLE_INERTIA = 0.729
OWN_PULL = 0.8  # c1
SWARM_PULL = 0.7  # c2
SPEED_LIMIT = 0.2  # of the box per move; the paper has a limit but does not give it


class Pso:
    """Holds particles, each of which remembers the best place that it has been."""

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
                + OWN_PULL * own * (self._own_best - self.positions)
                + SWARM_PULL * swarm * (self._best() - self.positions)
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
