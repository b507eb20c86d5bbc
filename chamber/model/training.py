"""Training a model, trying it on data that it has not seen, and deciding whether it replaces the old."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chamber.channels import RH, TEMP
from chamber.config.forecast import ForecastConfig
from chamber.model.examples import example_times
from chamber.model.experts.committee import Committee
from chamber.model.forecaster import Forecaster, Model, Provenance
from chamber.model.history import changes_after, rows_of
from chamber.model.hybrid import HybridForecaster, HybridModel
from chamber.model.hybrid_recipe import HybridRecipe
from chamber.model.kinds import KINDS
from chamber.model.paper import PaperModel, PaperRecipe
from chamber.series import Floats, Integers, Series
from forecasting.intervals import MIN_ERRORS
from forecasting.metrics import rmse
from forecasting.optimisers import ALGORITHMS
from forecasting.tuning import Tuning

MIN_TRAINING_MINUTES = 180
MAX_TRAINING_MINUTES = 28 * 1440
_MIN_ROWS = 8  # to learn from, and again to be tried on
_TRIAL_SHARE = 0.25
_MAX_TRIAL_ROWS = 720
# A first model has only no change to beat, and on a settled chamber the two tie. It may trail by this much.
_FIRST_MODEL_ALLOWANCE = 1.05


class TooLittleData(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    """The errors are those of the trial; NaN if there was none."""

    model: Model | None
    message: str
    rmse: float = np.nan
    no_change_rmse: float = np.nan
    incumbent_rmse: float | None = None


class Trial(NamedTuple):
    rmse: float
    provenance: Provenance  # for a model trained on the whole history


def history_needed(horizon: int) -> str:
    """In words. A slow log runs short of rows before it does of minutes."""
    minutes = max(MIN_TRAINING_MINUTES, 7 * horizon)
    return f"about {minutes} minutes with RH, in {round(_MIN_ROWS / _TRIAL_SHARE) + _MIN_ROWS} rows or more"


def try_on(forecaster: Forecaster, history: Series, times: Integers, horizon: int) -> Trial:
    paths = forecaster(history, times, {})
    rh, temp = changes_after(history, times, horizon, (RH, TEMP)).T
    temp_errors: Floats = np.empty(0) if paths.temp is None else temp - paths.temp[:, -1]
    errors = rh - paths.rh[:, -1], paths.doubt, temp_errors[~np.isnan(temp_errors)]
    return Trial(rmse(rh, paths.rh[:, -1]), Provenance(horizon, int(history.times[-1]), *errors))


def hold_out(history: Series, horizon: int, unseen_after: int = 0) -> tuple[Series, Integers]:
    """The history to learn from, and the later issue times to be tried on."""
    times = example_times(history, horizon) if len(history.times) else history.times
    # At most half of what is new, so that the candidate has learnt something that the incumbent has not.
    count = min(int(_TRIAL_SHARE * len(times)), _MAX_TRIAL_ROWS, int((times > unseen_after).sum()) // 2)
    if count >= _MIN_ROWS:
        count = max(count, MIN_ERRORS)  # or the first forecasts would have no interval
        earlier = rows_of(history, slice(int(np.searchsorted(history.times, times[-count], side="right"))))
        examples = example_times(earlier, horizon)
        if len(examples) >= _MIN_ROWS and examples[-1] - examples[0] >= 3 * 60 * horizon:
            return earlier, times[-count:]
    raise TooLittleData


def _weighing_as(model: HybridModel | PaperModel, experienced: object) -> HybridModel | PaperModel:
    """Weights are earned only on unseen data, so a new fit takes over those of its predecessor."""
    if isinstance(model, HybridModel) and isinstance(experienced, HybridModel | HybridForecaster):
        return replace(
            model, committees=tuple(map(Committee.weighing_as, model.committees, experienced.committees))
        )
    return model


class Candidate:
    """A model fitted on the earlier part of a history and tried on the rest. `tuning` saves the search."""

    def __init__(
        self,
        history: Series,
        config: ForecastConfig,
        seed: int,
        incumbent: Model | None = None,
        tuning: Tuning | None = None,
    ) -> None:
        self.history = rows_of(history, slice(-MAX_TRAINING_MINUTES, None))
        horizon = config.horizon_minutes
        earlier, self.times = hold_out(
            self.history, horizon, incumbent.provenance.trained_until if incumbent else 0
        )
        self._recipe: Callable[[Series], HybridRecipe | PaperRecipe] = (
            partial(PaperRecipe, horizon=horizon)
            if config.model == "paper"
            else partial(HybridRecipe, horizon=horizon, seed=seed)
        )
        recipe = self._recipe(earlier)
        self.tuning = tuning or recipe.tune(ALGORITHMS[config.search], seed)
        self._forecaster = _weighing_as(recipe.fit(self.tuning.c, self.tuning.gamma), incumbent).start()
        self.trial = try_on(self._forecaster, self.history, self.times, horizon)

    def finish(self) -> Model:
        """Fit again on the whole history, keeping what the trial showed."""
        model = self._recipe(self.history).fit(self.tuning.c, self.tuning.gamma)
        return replace(_weighing_as(model, self._forecaster), provenance=self.trial.provenance)


def train(history: Series, config: ForecastConfig, incumbent: Model | None = None, seed: int = 0) -> Outcome:
    """`history` is minute means. The outcome has a model only if that should replace the incumbent."""
    horizon = config.horizon_minutes
    if config.model == "no-change":
        return Outcome(None, 'Nothing to train: the configured model is "no-change".')
    if incumbent and (
        incumbent.provenance.horizon != horizon or not isinstance(incumbent, KINDS[config.model])
    ):
        incumbent = None
    try:
        candidate = Candidate(history, config, seed, incumbent)
    except TooLittleData:
        if incumbent:
            return Outcome(
                None, "Too little has been recorded since the model in use was trained to judge another."
            )
        return Outcome(None, f"Too little data to train on: it takes {history_needed(horizon)}.")

    own = candidate.trial.rmse
    changes = changes_after(candidate.history, candidate.times, horizon, (RH,))[:, 0]
    no_change = rmse(changes, np.zeros_like(changes))
    scores = f"RMSE {own:.3f} %RH on {len(changes)} unseen forecasts, against {no_change:.3f} for no change"
    if incumbent:
        rival = try_on(incumbent.start(), candidate.history, candidate.times, horizon).rmse
        scores += f" and {rival:.3f} for the model in use"
        wins = own < rival
    else:
        rival, wins = None, own <= _FIRST_MODEL_ALLOWANCE * no_change + 1e-6
    verdict = "New model accepted" if wins else "New model rejected"
    return Outcome(candidate.finish() if wins else None, f"{verdict}: {scores}.", own, no_change, rival)
