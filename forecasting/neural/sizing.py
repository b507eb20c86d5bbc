"""Searching for a network's size, training no candidate twice."""

import json
from dataclasses import astuple, dataclass
from pathlib import Path

import joblib
import numpy as np

from forecasting.arrays import Floats
from forecasting.errors import InputError
from forecasting.neural.design import Budget, Design, Size
from forecasting.neural.scheduling import validation_errors
from forecasting.neural.training import Run
from forecasting.optimisers.search import Algorithm, Progress, search
from forecasting.windows import Fold

# Sizes closer than this differ by less than two seeds do. On a lattice, candidates repeat and share runs.
LATTICE = Size(steps=1, batch=16, epochs=20, hidden=4)
_CHECKPOINT_VERSION = 1


class Fitness:
    """The validation error of each size, remembered, and perhaps kept in a file."""

    def __init__(
        self, design: Design, windows: Floats, targets: Floats, fold: Fold, seed: int, budget: Budget
    ) -> None:
        self._problem = design, windows, targets
        self._rows = np.arange(len(windows))[fold.train]
        self._validate = fold.validate
        self._seed = seed
        self._budget = budget
        self._file: Path | None = None
        self.known: dict[Size, float] = {}
        self.asked: list[Size] = []
        self.trained = 0

    def keep_in(self, checkpoints: Path, algorithm: Algorithm) -> None:
        """Each search has a file of its own, named for everything that its errors depend on."""
        design, windows, targets = self._problem
        settings = _CHECKPOINT_VERSION, astuple(design), self._budget, self._validate, self._seed, algorithm
        arrays = [array.tobytes() for array in (windows, targets, self._rows)]
        checkpoints.mkdir(parents=True, exist_ok=True)
        self._file = checkpoints / f"search-{joblib.hash([repr(settings), *arrays])}.json"
        if self._file.exists():
            try:
                self.known = {Size(*size): error for size, error in json.loads(self._file.read_bytes())}
            except (ValueError, TypeError):
                raise InputError(f"{self._file}: the checkpoint is damaged. Delete it.") from None

    def size_at(self, point: Floats) -> Size:
        nearest = (np.round(point / LATTICE) * LATTICE).clip(self._budget.smallest, self._budget.largest)
        return Size(*nearest.astype(int).tolist())

    def __call__(self, points: Floats) -> list[float]:
        sizes = [self.size_at(point) for point in points]
        self.asked += sizes
        # Of sizes that differ only in epochs the longest is trained, and scored along the way.
        longest = {size._replace(epochs=0): size for size in sorted(set(sizes) - self.known.keys())}
        if longest:
            self._measure(list(longest.values()))
        return [self.known[size] for size in sizes]

    def _measure(self, sizes: list[Size]) -> None:
        runs = [Run(size, self._rows, self._seed, self._earlier_stops(size)) for size in sizes]
        for run, errors in validation_errors(*self._problem, runs, self._validate):
            for epochs, error in errors.items():
                self.known.setdefault(run.size._replace(epochs=epochs), error)
        self.trained += len(runs)
        if self._file:
            unfinished = self._file.with_suffix(".part")
            unfinished.write_text(json.dumps(list(self.known.items())))
            unfinished.replace(self._file)

    def _earlier_stops(self, size: Size) -> tuple[int, ...]:
        fewest = self._budget.smallest.epochs
        return tuple({max(epochs, fewest) for epochs in range(0, size.epochs, LATTICE.epochs)})


@dataclass(frozen=True)
class Sizing:
    size: Size
    curve: Floats  # the best validation error after each generation
    asked: list[Size]
    trained: int


def find_size(
    design: Design,
    windows: Floats,
    targets: Floats,
    fold: Fold,
    algorithm: Algorithm,
    budget: Budget,
    seed: int,
    *,
    checkpoints: Path | None = None,
    progress: Progress | None = None,
) -> Sizing:
    """The size with the least validation error. With `checkpoints`, an interrupted search resumes."""
    fitness = Fitness(design, windows, targets, fold, seed, budget)
    if checkpoints:
        fitness.keep_in(checkpoints, algorithm)
    margin = np.array(LATTICE) / 2  # or the ends of each range would be drawn half as often
    result = search(
        algorithm,
        fitness,
        budget.smallest - margin,
        budget.largest + margin,
        population=budget.population,
        generations=budget.generations,
        seed=seed,
        progress=progress,
    )
    return Sizing(fitness.size_at(result.best), result.curve, fitness.asked, fitness.trained)
