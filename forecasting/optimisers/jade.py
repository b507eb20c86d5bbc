"""JADE: adaptive differential evolution with an external archive (Zhang and Sanderson 2009)."""

import numpy as np

from forecasting.arrays import Floats
from forecasting.optimisers.de import DifferentialEvolution

GREED = 0.05  # p: the share of the population that mutants are drawn toward
FEWEST_LEADERS = 2  # or a small population would follow one member only
ADAPTATION = 0.1  # c


class Jade(DifferentialEvolution):
    def __init__(self, dimensions: int, population: int, rng: np.random.Generator) -> None:
        super().__init__(dimensions, population, rng)
        self.archive = np.empty((0, dimensions))  # parents that lost to their trials
        self.mean_scale = self.mean_crossover = 0.5  # μF, μCR
        self._scales = self._crossovers = np.empty(0)

    def tell(self, fitness: Floats) -> None:
        won = fitness < self._fitness
        if len(self._scales) and won.any():
            beaten = np.vstack([self.archive, self._members[won]])
            self.archive = self._rng.permutation(beaten)[: len(self._members)]
            # μCR moves toward the winners' arithmetic mean, μF toward their Lehmer mean ΣF² / ΣF.
            scales = self._scales[won]
            self.mean_crossover += ADAPTATION * (self._crossovers[won].mean() - self.mean_crossover)
            self.mean_scale += ADAPTATION * ((scales**2).sum() / scales.sum() - self.mean_scale)
        super().tell(fitness)

    def _mutate(self) -> tuple[Floats, Floats]:
        members, count = self._members, len(self._members)
        # CR ~ Normal(μCR, 0.1), cut to [0, 1].  F ~ Cauchy(μF, 0.1), cut at 1 and drawn again until positive.
        self._crossovers = self._rng.normal(self.mean_crossover, 0.1, count).clip(0, 1)
        self._scales = np.zeros(count)
        while (again := self._scales <= 0).any():
            self._scales[again] = np.minimum(
                self.mean_scale + 0.1 * self._rng.standard_cauchy(again.sum()), 1
            )

        leaders = np.argsort(self._fitness, kind="stable")[: max(round(GREED * count), FEWEST_LEADERS)]
        pool = np.vstack([members, self.archive])
        r1, r2 = pool[self._others(count, len(pool))]
        # Current-to-pbest: v = x + F (x_pbest - x) + F (x_r1 - x_r2), where r2 may be in the archive.
        steps = members[self._rng.choice(leaders, count)] - members + r1 - r2
        return members + self._scales[:, None] * steps, self._crossovers
