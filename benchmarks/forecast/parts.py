"""RMSE of the default model with one part left out, over that of the whole model.

Both keep the default settings, and are scored at every third minute of each log's last 40%.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from math import inf
from unittest.mock import patch

import numpy as np

from benchmarks.forecast.defaults import STARTING_SETTINGS
from benchmarks.forecast.logs import HORIZON, Log, Replayed
from chamber.channels import DEW_POINT, DOOR, RH, RH_SETPOINT, TEMP, TEMP_SETPOINT
from chamber.forecast.history import changes_after
from chamber.forecast.svr_trainer import DEFAULT_SETTINGS, SvrTrainer
from chamber.series import Floats
from forecasting.metrics import rmse

_MODEL, _SVR = "chamber.forecast.svr", "forecasting.online_svr"
# Each part is left out by changing settings, which are powers of ten, or a module's constants.
PARTS: dict[str, dict[str, float]] = {
    "All that the SVR learns": dict.fromkeys(DEFAULT_SETTINGS.keys() - {"memory"}, -inf),
    "The observer": {"physics": -inf, "tank's move": -inf, "move": -inf, f"{_MODEL}._RIPPLE": inf},
    "Trends of RH": {"rh": -inf},
    "Trends of the drivers": {"drivers": -inf},
    "Trends of other channels": {"others": -inf},
    "Analogues": {"analogues": -inf, f"{_MODEL}._ANALOGUE_PRIOR": 0},
    "Earlier days": {"daily": -inf},
    "Return to the set point": {"set point": -inf},
    "Return after a jump": {f"{_MODEL}._JUMP": inf},
    "Fading with time": {"memory": inf},
    "Less weight for outliers": {f"{_SVR}._OUTLIER": inf},
    "Less weight for restless hours": {f"{_MODEL}._NOISE_PER_UNREST": 0},
    "IPSO's defaults": STARTING_SETTINGS,
}
# All other channels are loop outputs, the states of actuators, or further sensors.
_PLAIN_CHANNELS = (RH, TEMP, RH_SETPOINT, TEMP_SETPOINT, DEW_POINT, DOOR)


def _errors(log: Replayed, changes: Mapping[str, float]) -> Floats:
    """Gives the RMSE on all rows, and on the tenth in which RH moved most."""
    with ExitStack() as patches:
        for name in changes.keys() - DEFAULT_SETTINGS.keys():
            patches.enter_context(patch(name, changes[name]))
        _, paths = SvrTrainer(*log).fit({**DEFAULT_SETTINGS, **changes})
    moves = changes_after(log.history, log.physics.times, HORIZON, (RH,))[:, 0]
    scored = (log.physics.times >= log.first) & ~np.isnan(moves)
    large = scored & (np.abs(moves) >= np.quantile(np.abs(moves[scored]), 0.9))
    return np.array([rmse(moves[rows], paths.rh[rows, -1]) for rows in (scored, large)])


def _cells(ratios: Floats) -> str:
    """Gives a geometric mean over the logs, with the median in brackets, for all rows and for large moves."""
    return " | ".join(f"{np.exp(np.log(each).mean()):.3f} ({np.median(each):.2f})" for each in ratios.T)


def print_parts(groups: Mapping[str, Sequence[Log]]) -> None:
    replays = {title: [Replayed.of(log.series) for log in logs] for title, logs in groups.items() if logs}
    whole = {title: np.array([_errors(log, {}) for log in logs]) for title, logs in replays.items()}
    print(f"\n| Left out | {' | '.join(f'{title} | Large moves' for title in replays)} |")
    print("|---" + "|--:" * 2 * len(replays) + "|")
    for part, changes in PARTS.items():
        cells = [
            _cells(np.array([_errors(log, changes) for log in logs]) / whole[title])
            for title, logs in replays.items()
        ]
        print(f"| {part} | {' | '.join(cells)} |", flush=True)


def print_channels(groups: Mapping[str, Sequence[Log]]) -> None:
    """Hides all but the plain channels, in the logs that have more."""
    print("\n| Outputs, actuators and further sensors hidden | Logs | All rows | Large moves |")
    print("|---|--:|--:|--:|")
    for title, logs in groups.items():
        ratios = []
        for series in (log.series for log in logs):
            plain = series.select([name for name in series.channels if name in _PLAIN_CHANNELS])
            if plain.channels != series.channels:
                ratios.append(_errors(Replayed.of(plain), {}) / _errors(Replayed.of(series), {}))
        if ratios:
            print(f"| {title} | {len(ratios)} | {_cells(np.array(ratios))} |", flush=True)
