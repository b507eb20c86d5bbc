"""Implements the paper's genetic algorithm: binary genes, tournaments, one-point crossover and elitism."""

import numpy as np

from forecasting.arrays import Floats

BITS = 20  # per dimension
CROSSOVER = 0.9
_PLACE_VALUES = 2.0 ** np.arange(BITS - 1, -1, -1) / (2**BITS - 1)


class BinaryGa:
    def __init__(self, dimensions: int, population: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._genes = rng.random((population, dimensions * BITS)) < 0.5

    def ask(self, spent: float) -> Floats:
        points: Floats = self._genes.reshape(len(self._genes), -1, BITS) @ _PLACE_VALUES
        return points.clip(0, 1)

    def tell(self, fitness: Floats) -> None:
        population, length = self._genes.shape
        first, second = self._rng.integers(population, size=(2, 2, population))
        mothers, fathers = self._genes[np.where(fitness[first] <= fitness[second], first, second)]
        cuts = np.where(
            self._rng.random(population) < CROSSOVER, self._rng.integers(1, length, population), length
        )
        children = np.where(np.arange(length) < cuts[:, None], mothers, fathers)
        children ^= self._rng.random(children.shape) < 1 / length
        children[0] = self._genes[fitness.argmin()]
        self._genes = children
