"""Runs a search. An optimiser proposes points in the unit box; the loop owns bounds, budget and record."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from forecasting.arrays import Floats


class Optimiser(Protocol):
    def ask(self, spent: float) -> Floats:
        """Return the next points to try, one per row, in [0, 1]. `spent` is the share of the budget used."""

    def tell(self, fitness: Floats) -> None:
        """Take the fitness of the points last asked for. Lower is better."""


# Called with the number of dimensions, the population's size and a private generator.
Algorithm = Callable[[int, int, np.random.Generator], Optimiser]
# Scores a whole batch of points at once, so that it is free to share work or spread it over processes.
Evaluate = Callable[[Floats], ArrayLike]
# Called after each batch with the evaluations done, the budget and the best fitness so far.
Progress = Callable[[int, int, float], object]


class RandomSearch:
    """Tries uniform random points. It is the control that any cleverer search should beat."""

    def __init__(self, dimensions: int, population: int, rng: np.random.Generator) -> None:
        self._shape, self._rng = (population, dimensions), rng

    def ask(self, spent: float) -> Floats:
        return self._rng.random(self._shape)

    def tell(self, fitness: Floats) -> None:
        """Ignore the fitness, since random search learns nothing."""


@dataclass(frozen=True)
class SearchResult:
    best: Floats
    fitness: float
    curve: Floats  # the best fitness after each `population` evaluations
    evaluations: int


def search(
    algorithm: Algorithm,
    evaluate: Evaluate,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    population: int = 20,
    generations: int = 200,
    seed: int = 0,
    good_enough: float = -np.inf,
    progress: Progress | None = None,
) -> SearchResult:
    """Minimise `evaluate` in a box, in at most population × (generations + 1) evaluations.

    The budget counts evaluations, so that an algorithm that tries extra points gains nothing unfairly. The
    same seed and fitness give the same points: a search resumes by replaying remembered fitness.
    """
    origin = np.asarray(lower, dtype=float)
    extent = np.asarray(upper, dtype=float) - origin
    optimiser = algorithm(len(origin), population, np.random.default_rng(seed))
    budget = population * (generations + 1)
    tried: list[float] = []
    best, best_fitness = origin, np.inf
    while True:
        points = origin + extent * optimiser.ask(len(tried) / budget)[: budget - len(tried)]
        fitness = np.asarray(evaluate(points), dtype=float)
        fitness = np.where(np.isnan(fitness), np.inf, fitness)
        winner = int(fitness.argmin())
        if fitness[winner] < best_fitness or not tried:
            best, best_fitness = points[winner], float(fitness[winner])
        tried.extend(fitness)
        if progress:
            progress(len(tried), budget, best_fitness)
        if len(tried) == budget or best_fitness <= good_enough:
            break
        optimiser.tell(fitness)
    marks = [*range(population - 1, len(tried) - 1, population), len(tried) - 1]
    return SearchResult(best, best_fitness, np.minimum.accumulate(tried)[marks], len(tried))
