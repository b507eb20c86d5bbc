"""Training a model, trying it on data that it has not seen, and deciding whether it replaces the old."""

from dataclasses import dataclass, field, replace

import numpy as np

from chamber.channels import RH, TEMP
from chamber.config.chamber import ForecastConfig
from chamber.forecast.history import changes_after, example_times, rows_of
from chamber.forecast.model import Model, Paths, Provenance
from chamber.forecast.paper import PaperModel, PaperTrainer
from chamber.forecast.physics import replay
from chamber.forecast.svr import SvrModel
from chamber.forecast.svr_trainer import DEFAULT_SETTINGS, SvrTrainer
from chamber.physics.observer import Observer
from chamber.records import Figure
from chamber.series import Floats, Integers, Minutes, Series
from forecasting.intervals import MIN_ERRORS
from forecasting.metrics import rmse
from forecasting.optimisers import ALGORITHMS
from forecasting.optimisers.search import Algorithm, SearchResult
from forecasting.saving import dump, load

KINDS: dict[str, type[SvrModel] | type[PaperModel]] = {"default": SvrModel, "paper": PaperModel}
MIN_TRAINING_MINUTES = 180
MIN_SEARCH_MINUTES = 3 * 1440  # on a shorter history, a search fits noise
MAX_TRAINING_ROWS = {"default": 4 * 1440, "paper": 28 * 1440}
_MIN_ROWS = 8  # to learn from, and again to be tried on
_TRIAL_SHARE = 0.25
_MAX_TRIAL_ROWS = 240
_ISSUE_EVERY_S = 180
# A first model has only no change to beat, and on a settled chamber the two tie. It may trail by this much.
_FIRST_MODEL_ALLOWANCE = 1.05


class TooLittleData(Exception):
    pass


@dataclass(frozen=True)
class TrainingOutcome:
    model: Model | None
    reason: str
    figures: dict[str, Figure] = field(default_factory=dict)


def history_needed(horizon: int) -> dict[str, Figure]:
    """Return the least history in minutes and in rows, since a slow log runs short of rows first."""
    return {
        "minutes": max(MIN_TRAINING_MINUTES, 7 * horizon),
        "rows": round(_MIN_ROWS / _TRIAL_SHARE) + _MIN_ROWS,
    }


def issue_times(history: Series) -> Integers:
    """Return the minutes that training forecasts from: one in three, since neighbours tell much the same."""
    times = history.times[~np.isnan(history.select([RH]).values[:, 0])]
    return times[np.unique(times // _ISSUE_EVERY_S, return_index=True)[1]]


def hold_out(history: Series, horizon: int, unseen_after: int = 0) -> tuple[Series, Integers]:
    """Split off the history to learn from, and return it with the later issue times to be tried on."""
    if len(history.times) < _MIN_ROWS:
        raise TooLittleData
    times = np.intersect1d(issue_times(history), example_times(history, horizon))
    # At most half of what is new, so that the candidate has learnt something that the incumbent has not.
    count = min(int(_TRIAL_SHARE * len(times)), _MAX_TRIAL_ROWS, int((times > unseen_after).sum()) // 2)
    if count >= _MIN_ROWS:
        trial = times[-max(count, MIN_ERRORS) :]  # or the first forecasts would have no interval
        earlier = rows_of(history, slice(int(np.searchsorted(history.times, trial[0], side="right"))))
        examples = times[times + 60 * horizon <= trial[0]]
        if len(examples) >= _MIN_ROWS and examples[-1] - examples[0] >= 3 * 60 * horizon:
            return earlier, trial
    raise TooLittleData


class Candidate:
    """Tunes a model on the earlier part of a history and tries it on the rest. It advances the observer."""

    def __init__(
        self, minutes: Minutes, observer: Observer, config: ForecastConfig, seed: int, unseen_after: int = 0
    ) -> None:
        self.history, horizon = minutes.means(), config.horizon_minutes
        self.earlier, self.times = hold_out(self.history, horizon, unseen_after)
        # The paper's model has no use for the physics, and the observer needs no more than this to settle.
        recent = minutes.rows(slice(-MAX_TRAINING_ROWS["default"], None))
        self.physics = replay(observer, recent, issue_times(self.history), horizon)
        self.changes = changes_after(self.history, self.times, horizon, (RH, TEMP))
        self.search: SearchResult | None = None
        self.settings: dict[str, float] = {}
        self._config, self._seed = config, seed

    def fit(self) -> Model:
        """Return the model once it has learnt the whole history, with the errors of its trial."""
        algorithm = ALGORITHMS.get(self._config.search)
        model = self._fit_paper(algorithm) if self._config.model == "paper" else self._fit_svr(algorithm)
        return load(type(model), dump(model))  # just as the daemon will have it from its file

    def try_out(self, model: Model) -> Provenance:
        """Return a model's errors on trial. One that learns as it goes first catches up with the history."""
        times = self.physics.times
        times = times[times > min(model.provenance.trained_until, self.times[0] - 1)]
        return self._errors(model.forecast(self.history, self.physics.at(times)), times)

    def _errors(self, paths: Paths, times: Integers) -> Provenance:
        (rh, temp), rows = self.changes.T, times.searchsorted(self.times)
        temp_errors: Floats = np.empty(0) if paths.temp is None else temp - paths.temp[rows, -1]
        errors = rh - paths.rh[rows, -1], paths.scale[rows], temp_errors[~np.isnan(temp_errors)]
        return Provenance(self.physics.horizon, int(self.history.times[-1]), *errors)

    def _fit_svr(self, algorithm: Algorithm | None) -> Model:
        trainer = SvrTrainer(self.history, self.physics, int(self.earlier.times[-1]))
        self.settings = DEFAULT_SETTINGS
        if algorithm and self.history.times[-1] - self.history.times[0] >= 60 * MIN_SEARCH_MINUTES:
            self.settings, self.search = trainer.tune(algorithm, self._seed)
        model, paths = trainer.fit(self.settings)
        return replace(model, provenance=self._errors(paths, self.physics.times))

    def _fit_paper(self, algorithm: Algorithm | None) -> Model:
        trainer, self.settings = PaperTrainer(self.earlier, self.physics.horizon), {"c": 1.0, "gamma": 1.0}
        if algorithm:
            tuning = trainer.tune(algorithm, self._seed)
            self.search, self.settings = tuning.search, {"c": tuning.c, "gamma": tuning.gamma}
        model = PaperTrainer(self.history, self.physics.horizon).fit(**self.settings)
        return replace(model, provenance=self.try_out(trainer.fit(**self.settings)))


def train(
    minutes: Minutes, observer: Observer, config: ForecastConfig, incumbent: Model | None = None
) -> TrainingOutcome:
    """Train a model, which the outcome holds only if it should replace the incumbent."""
    horizon = config.horizon_minutes
    if config.model not in KINDS:
        return TrainingOutcome(None, "no-model", {"model": config.model})
    if incumbent and (
        incumbent.provenance.horizon != horizon or not isinstance(incumbent, KINDS[config.model])
    ):
        incumbent = None
    seen_until = incumbent.provenance.trained_until if incumbent else 0
    try:
        candidate = Candidate(minutes, observer, config, 0, seen_until)
    except TooLittleData:
        if incumbent:
            return TrainingOutcome(None, "too-soon")
        return TrainingOutcome(None, "too-little", history_needed(horizon))
    model, no_change = candidate.fit(), rmse(candidate.changes[:, 0], np.zeros(len(candidate.times)))
    own = model.provenance.rmse
    figures: dict[str, Figure] = {"rmse": own, "no_change": no_change, "count": len(candidate.times)}
    if incumbent is None:
        wins = own <= _FIRST_MODEL_ALLOWANCE * no_change + 1e-6
        return TrainingOutcome(model if wins else None, "accepted" if wins else "rejected", figures)
    figures["incumbent"] = rival = candidate.try_out(incumbent).rmse
    return TrainingOutcome(model if own < rival else None, "replaced" if own < rival else "kept", figures)
