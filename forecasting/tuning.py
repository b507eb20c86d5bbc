"""Tunes an SVR's C and gamma by a population search, with far fewer fits than the search has evaluations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from forecasting.arrays import Floats
from forecasting.optimisers.ipso import Ipso
from forecasting.optimisers.search import Algorithm, Progress, SearchResult, search
from forecasting.svr import fit_svr
from forecasting.windows import Fold

PAPER_LOWER = (0.1, 0.01)  # C, gamma
PAPER_UPPER = (100.0, 10.0)
_LOWER, _UPPER = np.log10(PAPER_LOWER), np.log10(PAPER_UPPER)

Error = Callable[[float, float], float]  # of C and gamma

# Lattice spacings in decades, each with how close to the best error a cell must be to earn the next.
Levels = Sequence[tuple[float, float]]
FINE: Levels = ((0.6, 0.5), (0.2, 0.04), (0.2 / 3, 0.0))
QUICK: Levels = ((0.75, 0.02), (0.25, 0.0))


def validation_error(
    inputs: Floats, targets: Floats, folds: Sequence[Fold], epsilon: float, c: float, gamma: float
) -> float:
    """Return the mean squared error over the folds' validation rows."""
    errors = [
        fit_svr(inputs[train], targets[train], c, gamma, epsilon).predict(inputs[validate])
        - targets[validate]
        for train, validate in folds
    ]
    return float(np.mean(np.concatenate(errors) ** 2))


class Surface:
    """Measures validation error over (C, gamma), on a logarithmic lattice that is fine only near the best.

    All the time of a search goes into libsvm, and a swarm spends most of its evaluations either far from the
    optimum, where a rough figure ranks a point just as well, or crowded upon it, where they repeat.
    """

    def __init__(self, error: Error, levels: Levels) -> None:
        self._error, self._levels = error, levels
        self.measured: dict[tuple[float, float], float] = {}

    def __call__(self, logs: Floats) -> Floats:
        """Return the error at each row of log C and log gamma."""
        fitness, promising = np.empty(len(logs)), np.arange(len(logs))
        for spacing, margin in self._levels:
            nodes = np.minimum(_LOWER + np.round((logs[promising] - _LOWER) / spacing) * spacing, _UPPER)
            fitness[promising] = [self._at(c, gamma) for c, gamma in nodes.round(6).tolist()]
            promising = promising[fitness[promising] <= min(self.measured.values()) * (1 + margin)]
        return fitness

    def best(self) -> tuple[float, float]:
        log_c, log_gamma = min(self.measured, key=self.measured.__getitem__)
        return 10**log_c, 10**log_gamma

    def _at(self, log_c: float, log_gamma: float) -> float:
        if (log_c, log_gamma) not in self.measured:
            self.measured[log_c, log_gamma] = self._error(10**log_c, 10**log_gamma)
        return self.measured[log_c, log_gamma]


@dataclass(frozen=True)
class Tuning:
    c: float
    gamma: float
    search: SearchResult
    measured: int  # the points really fitted


def tune(
    error: Error,
    algorithm: Algorithm = Ipso,
    *,
    logarithmic: bool = True,
    levels: Levels = FINE,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tuning:
    """Minimise `error(c, gamma)` at the paper's budget of 20 particles and 200 iterations.

    The paper's particles move through C and gamma themselves; `logarithmic` moves them through the decades.
    """
    surface, run = Surface(error, levels), partial(search, algorithm, seed=seed, progress=progress)
    if logarithmic:
        result = run(surface, _LOWER, _UPPER)
    else:
        result = run(lambda points: surface(np.log10(points)), PAPER_LOWER, PAPER_UPPER)
    return Tuning(*surface.best(), result, len(surface.measured))
