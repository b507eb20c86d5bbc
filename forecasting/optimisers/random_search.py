"""Uniform random points: the control that any cleverer search should beat."""

import numpy as np

from forecasting.arrays import Floats


class RandomSearch:
    def __init__(self, dimensions: int, population: int, rng: np.random.Generator) -> None:
        self._shape = (population, dimensions)
        self._rng = rng

    def ask(self, spent: float) -> Floats:
        return self._rng.random(self._shape)

    def tell(self, fitness: Floats) -> None:
        """It learns nothing."""
