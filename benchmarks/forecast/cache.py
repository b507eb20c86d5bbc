"""Slow results that depend only on a log are kept in benchmarks/.cache. Delete it to redo them."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from chamber.series import Floats, Series

_FOLDER = Path(__file__).parents[1] / ".cache"


def remembered(name: str, log: Series, compute: Callable[[], Floats]) -> Floats:
    digest = hashlib.sha256(log.times.tobytes() + np.nan_to_num(log.values).tobytes()).hexdigest()[:16]
    path = _FOLDER / f"{name}-{digest}.npy"
    if not path.exists():
        result = compute()
        _FOLDER.mkdir(exist_ok=True)
        np.save(path, result)
    return np.asarray(np.load(path))
