"""Searches for a network's size, and trains no candidate twice."""

import math
from dataclasses import astuple, dataclass
from pathlib import Path

import joblib
import numpy as np

from forecasting.arrays import Floats
from forecasting.neural.design import Budget, Design, Size
from forecasting.neural.training import fit_networks
from forecasting.optimisers.search import Algorithm, Progress, search
from forecasting.saving import read_model_file, write_model_file
from forecasting.windows import Fold

# Sizes closer than this differ by less than two seeds do. On a lattice, candidates repeat and share runs.
LATTICE = Size(steps=1, batch=16, epochs=20, hidden=4)
_CHECKPOINT_KIND, _CHECKPOINT_VERSION = "checkpoint of a search", 2


@dataclass(frozen=True)
class SizeSearch:
    size: Size
    curve: Floats  # the best validation error after each generation
    asked: list[Size]
    trained: int


def nearest_size(point: Floats, budget: Budget) -> Size:
    nearest = (np.round(point / LATTICE) * LATTICE).clip(budget.smallest, budget.largest)
    return Size(*nearest.astype(int).tolist())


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
) -> SizeSearch:
    """Find the size with the least validation error. With `checkpoints`, an interrupted search resumes."""
    # The checkpoint is named for everything that the errors depend on.
    settings = _CHECKPOINT_VERSION, astuple(design), budget, fold.validate, seed, algorithm
    arrays = [array.tobytes() for array in (windows, targets, np.arange(len(windows))[fold.train])]
    checkpoint = checkpoints and checkpoints / f"search-{joblib.hash([repr(settings), *arrays])}.json"
    known: dict[Size, float] = {}
    if checkpoint and checkpoint.exists():
        stored = read_model_file(checkpoint, _CHECKPOINT_KIND, _CHECKPOINT_VERSION, "Delete it.")
        known = {Size(*size): error for size, error in stored["errors"]}
    asked: list[Size] = []
    trained: list[Size] = []

    def fitness(points: Floats) -> list[float]:
        sizes = [nearest_size(point, budget) for point in points]
        # Of sizes that differ only in epochs the longest is trained, and scored along the way.
        longest = {size._replace(epochs=0): size for size in sorted(set(sizes) - known.keys())}
        # The slowest go first, so that the workers finish together.
        runs = sorted(longest.values(), key=math.prod, reverse=True)
        score = joblib.delayed(validation_errors)
        jobs = (score(design, size, windows, targets, fold, seed, budget.smallest.epochs) for size in runs)
        for errors in joblib.Parallel(batch_size=1)(jobs):
            known.update(errors | known)
        if checkpoint:
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            write_model_file(checkpoint, _CHECKPOINT_KIND, _CHECKPOINT_VERSION, {"errors": [*known.items()]})
        asked.extend(sizes)
        trained.extend(runs)
        return [known[size] for size in sizes]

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
    return SizeSearch(nearest_size(result.best, budget), result.curve, asked, len(trained))


def validation_errors(
    design: Design, size: Size, windows: Floats, targets: Floats, fold: Fold, seed: int, fewest_epochs: int
) -> dict[Size, float]:
    """Train one network, and give its mean squared error at each number of epochs on the lattice."""
    stops = list({size.epochs, *(max(each, fewest_epochs) for each in range(0, size.epochs, LATTICE.epochs))})
    rows = np.arange(len(windows))[fold.train]
    networks = fit_networks(design, size, windows, targets, [rows], seed, stops)
    errors = ((networks.predict(windows[fold.validate]) - targets[fold.validate]) ** 2).mean(axis=1)
    return {size._replace(epochs=epochs): error for epochs, error in zip(stops, errors.tolist(), strict=True)}
