"""Implements DE/rand/1/bin (Storn and Price 1997), and its adaptive form JADE (Zhang and Sanderson 2009)."""

import numpy as np

from forecasting.arrays import Floats, Integers

SCALE = 0.5  # F, in classic differential evolution
CROSSOVER = 0.9  # CR, likewise
LEADER_SHARE = 0.05  # p: the share of the population that mutants are drawn toward
FEWEST_LEADERS = 2  # or a small population would follow one member only
ADAPTATION = 0.1  # c


class DifferentialEvolution:
    def __init__(self, dimensions: int, population: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._members = rng.random((population, dimensions))
        self._fitness = np.full(population, np.inf)
        self._trials = self._members.copy()

    def ask(self, spent: float) -> Floats:
        if spent:
            mutants, crossover = self._mutate()
            # A coordinate that leaves the box goes halfway from its parent to the wall.
            walls = mutants.clip(0, 1)
            mutants = np.where(mutants == walls, mutants, (self._members + walls) / 2)
            # Binomial crossover, with at least one coordinate from the mutant.
            count, dimensions = mutants.shape
            taken = self._rng.random(mutants.shape) < crossover[:, None]
            taken[np.arange(count), self._rng.integers(dimensions, size=count)] = True
            self._trials = np.where(taken, mutants, self._members)
        return self._trials

    def tell(self, fitness: Floats) -> None:
        fitter = fitness < self._fitness
        self._members[fitter] = self._trials[fitter]
        self._fitness[fitter] = fitness[fitter]

    def _mutate(self) -> tuple[Floats, Floats]:
        """Return a mutant for each member, and the rate at which it is crossed with that member."""
        count = len(self._members)
        r0, r1, r2 = self._members[self._draw_partners(count, count, count)]
        # v = x_r0 + F (x_r1 - x_r2)
        return r0 + SCALE * (r1 - r2), np.full(count, CROSSOVER)

    def _draw_partners(self, *pools: int) -> Integers:
        """Draw for each member an index below each pool's size, all different and none its own."""
        drawn = np.arange(len(self._members))[None]
        for pool in pools:
            index = self._rng.integers(pool - len(drawn), size=len(self._members))
            for used in np.sort(drawn, axis=0):
                index += np.where(index >= used, 1, 0)
            drawn = np.vstack([drawn, index])
        return drawn[1:]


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

        leaders = np.argsort(self._fitness, kind="stable")[: max(round(LEADER_SHARE * count), FEWEST_LEADERS)]
        pool = np.vstack([members, self.archive])
        r1, r2 = pool[self._draw_partners(count, len(pool))]
        # Current-to-pbest: v = x + F (x_pbest - x) + F (x_r1 - x_r2), where r2 may be in the archive.
        steps = members[self._rng.choice(leaders, count)] - members + r1 - r2
        return members + self._scales[:, None] * steps, self._crossovers
