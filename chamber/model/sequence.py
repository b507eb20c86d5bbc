"""The futures paper's network as a humidity model. It is for backtests only: the daemon never loads torch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chamber.channels import RH
from chamber.model.examples import example_times, working_channels
from chamber.model.forecaster import Forecaster, Paths, Provenance, straight_paths
from chamber.model.history import changes_after, or_else, windows
from chamber.model.network import fit_network
from chamber.model.tanks import Plans
from chamber.model.training import hold_out, try_on
from chamber.series import Floats, Integers, Series
from forecasting.windows import thin

_STEPS = 10
_MAX_ROWS = 3000


def _sequences(history: Series, times: Integers, channels: tuple[str, ...], horizon: int) -> Floats:
    """[issue time, step, channel]: each channel's change over each of ten steps that span two horizons."""
    stride = max(2 * horizon // _STEPS, 1)
    seen = windows(history, times, _STEPS * stride + 1, horizon).select(channels)
    return or_else(np.diff(seen.values[:, :, ::stride]), 0.0).transpose(0, 2, 1)


@dataclass(frozen=True)
class SequenceModel:
    provenance: Provenance
    channels: tuple[str, ...]
    spreads: Floats
    change_spread: float
    network: Callable[[Floats], Floats]

    def start(self) -> Forecaster:
        return self._forecast

    def _forecast(self, history: Series, times: Integers, plans: Plans) -> Paths:
        horizon = self.provenance.horizon
        inputs = _sequences(history, times, self.channels, horizon) / self.spreads
        return straight_paths(self.change_spread * self.network(inputs), horizon)


def train_sequence_model(history: Series, horizon: int, seed: int) -> SequenceModel:
    earlier, trial_times = hold_out(history, horizon)
    times = example_times(earlier, horizon)
    times = times[thin(len(times), _MAX_ROWS)]
    channels = working_channels(earlier, times)
    sequences = _sequences(earlier, times, channels, horizon)
    changes = changes_after(earlier, times, horizon, (RH,))[:, 0]
    spreads = np.where(sequences.std(axis=(0, 1)) > 0, sequences.std(axis=(0, 1)), 1.0)
    change_spread = float(changes.std()) or 1.0
    network = fit_network(sequences / spreads, changes / change_spread, times, 60 * horizon, seed)
    model = SequenceModel(
        Provenance(horizon, int(earlier.times[-1])), channels, spreads, change_spread, network
    )
    return replace(model, provenance=try_on(model.start(), history, trial_times, horizon).provenance)
