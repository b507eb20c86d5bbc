"""The IPSO search for the SVR's default settings, over many logs at once.

It starts from the settings in force, and prints those that it finds for `chamber/forecast/svr_trainer.py`.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from benchmarks.forecast.logs import Log, Replayed
from chamber.forecast.svr_trainer import DEFAULT_SETTINGS, SvrSettings, SvrTrainer, search_settings
from forecasting.optimisers.ipso import Ipso

# The search that found the present defaults started from these, which were picked in trials on the same logs.
STARTING_SETTINGS: SvrSettings = {
    "rh": -0.98,
    "drivers": -0.41,
    "others": -0.75,
    "physics": -0.44,
    "tank's move": -0.79,
    "move": -0.3,
    "analogues": -0.7,
    "daily": -1.0,
    "set point": -0.7,
    "memory": 4.69,
}
_ROWS_AFTER = 3000  # of a long log, after its first 60%
_UNSCORED_SHARE = 0.15  # at the start, while the model knows little
_UPDATE_S = 3600  # the daemon learns more often, which would only slow the search
_PARTICLES, _ITERATIONS = 14, 26
_PULL = 0.001  # holds a setting that makes no difference where it was


def _log_rmse(trainer: SvrTrainer, rows: int, settings: SvrSettings) -> float:
    errors = trainer.errors(settings, np.arange(rows), _UPDATE_S)
    return float(np.log(np.nanmean(errors[int(_UNSCORED_SHARE * rows) :] ** 2)) / 2)


def print_defaults(measured: Sequence[Log], simulated: Sequence[Log]) -> None:
    """The two groups of logs count equally, and so do the sources within each."""
    cases, weights = [], []
    for group in measured, simulated:
        sources = Counter(log.source for log in group)
        replays = (Replayed.of(log.series, _ROWS_AFTER) for log in group)
        cases += [(SvrTrainer(*each), len(each.physics.times)) for each in replays]
        weights += [1 / (len(sources) * sources[log.source]) for log in group]

    def log_rmse(settings: SvrSettings) -> float:
        return float(np.average([_log_rmse(*case, settings) for case in cases], weights=weights))

    found, _ = search_settings(Ipso, log_rmse, list(DEFAULT_SETTINGS), _PULL, _PARTICLES, _ITERATIONS, seed=0)
    ratio = np.exp(log_rmse(found) - log_rmse(DEFAULT_SETTINGS))
    print(f"\nRMSE over that of the settings in force: {ratio:.4f}")
    for name, value in found.items():
        print(f'    "{name}": {value:.2f},')
