"""The futures paper's attention BiLSTM as a humidity model, sized by the same JADE search."""

from collections.abc import Callable

import numpy as np

from forecasting.arrays import Floats, Integers
from forecasting.errors import InputError
from forecasting.neural.design import LARGEST, Budget, Design
from forecasting.neural.installed import require_futures_extra
from forecasting.neural.regularising import SPREAD, weight_decay_for
from forecasting.optimisers.jade import Jade
from forecasting.windows import time_ordered_folds

BUDGET = Budget(population=6, generations=3, largest=LARGEST._replace(epochs=300, hidden=24))
_MEMBERS = 3


def fit_network(
    windows: Floats, changes: Floats, times: Integers, horizon: int, seed: int
) -> Callable[[Floats], Floats]:
    """From windows (row, step, input) in time order to the change over `horizon`, all standardised."""
    require_futures_extra("bilstm")
    from forecasting.neural.ensemble import fit_networks
    from forecasting.neural.sizing import find_size

    folds = time_ordered_folds(times, horizon, count=1, first_share=0.7)
    if not folds:
        raise InputError("the log is too short to validate the model bilstm on. Give a longer one.")
    windows, changes = SPREAD * windows, SPREAD * changes
    design = Design(weight_decay=weight_decay_for(windows, changes))
    size = find_size(design, windows, changes, folds[0], Jade, BUDGET, seed).size
    networks = fit_networks(design, size, windows, changes, [np.arange(len(windows))] * _MEMBERS, seed)
    return lambda later: networks.predict(SPREAD * later).mean(axis=0) / SPREAD
