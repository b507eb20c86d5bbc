"""Splits rows in time order, so that no model is judged on rows that it has learnt from."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Integers


class Fold(NamedTuple):
    train: slice
    validate: slice


def time_ordered_folds(times: Integers, horizon: int, count: int = 3, first_share: float = 0.4) -> list[Fold]:
    """Return growing training spans, each followed by a span to validate on.

    `times` are the rows' ascending issue times, in the unit of `horizon`. A row trains only if its answer
    was known when the first row of the validation span was issued: a gap of one horizon.
    """
    edges = np.linspace(first_share * len(times), len(times), count + 1).astype(int).tolist()
    folds = []
    for start, stop in pairwise(edges):
        if start < stop and (known := int(np.searchsorted(times, times[start] - horizon, side="right"))):
            folds.append(Fold(slice(0, known), slice(start, stop)))
    return folds


def thin(count: int, limit: int) -> Integers:
    """Return the indices of at most `limit` of `count` rows, evenly spread."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.int64)
