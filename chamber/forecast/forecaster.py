"""Each minute: score the forecast that has fallen due, and issue the next. Backtests run this code too.

No change and the model are both tracked all the time, whichever is being issued, so that either has a
calibrated interval and a known score when it is needed.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from chamber.channels import DEW_TANK, RH, TEMP
from chamber.config.forecast import ForecastConfig
from chamber.forecast.analogues import DAYS
from chamber.forecast.history import LONG_GAP_MINUTES, RecentMinutes
from chamber.forecast.model import Model, PhysicsModel, Provenance
from chamber.forecast.physics import predict
from chamber.forecast.scores import FadingScores, ForecastTracker, pop_due
from chamber.forecast.trends import minutes_read
from chamber.physics.observer import Observer
from chamber.records import Event, Figure, Forecast, ForecastBasis, Minute, Prediction, Score, Skill
from chamber.series import Floats, Series
from chamber.times import Time

_SKILL_MEMORY = 720
_WATCH_MEMORY = 240
_WATCH_AT_LEAST = 90  # scores; neighbouring errors are so alike that fewer prove nothing
_FALL_BACK_ABOVE = 1.1  # of no change's RMSE; the model returns once it has caught up
# A gap that is tiny beside the errors of the model's trial is a lull, in which there is nothing to win.
_NEGLIGIBLE, _NEGLIGIBLE_SHARE = 0.005, 0.1
_MODELLED = ("model", "physics")


def history_minutes(channels: Collection[str], config: ForecastConfig) -> int:
    """Return how many past minutes a forecaster reads. Only a chamber without a tank looks days back."""
    days = DAYS if config.model == "default" and DEW_TANK not in channels else 0
    return 1440 * days + minutes_read(config.horizon_minutes) + LONG_GAP_MINUTES + config.horizon_minutes


def _tracks() -> dict[str, ForecastTracker]:
    return {RH: ForecastTracker((0.0, 100.0)), TEMP: ForecastTracker((-273.0, 1000.0))}


@dataclass
class Ledger:
    """The forecaster's saved state: the forecasts that are not yet due, and the record of earlier errors."""

    horizon: int
    still: dict[str, ForecastTracker] = field(default_factory=_tracks)  # the no-change forecasts
    modelled: dict[str, ForecastTracker] = field(default_factory=_tracks)
    bases: dict[Time, ForecastBasis] = field(default_factory=dict)  # of pending forecasts, by target
    basis: ForecastBasis | None = None
    version: int | None = None
    issued: FadingScores = field(default_factory=lambda: FadingScores(_SKILL_MEMORY))
    watch: FadingScores = field(default_factory=lambda: FadingScores(_WATCH_MEMORY))  # the model's own


class Forecaster:
    def __init__(
        self,
        channels: tuple[str, ...],
        config: ForecastConfig,
        history: Series,
        ledger: Ledger | None = None,
        *,
        may_fall_back: bool = True,
    ) -> None:
        self.model: Model | None = None
        self._horizon, self._kind = config.horizon_minutes, config.model
        self._may_fall_back = may_fall_back
        self._recent = RecentMinutes(channels, history, history_minutes(channels, config))
        self._negligible = _NEGLIGIBLE
        # Errors at one horizon say nothing of another.
        self.ledger = ledger if ledger and ledger.horizon == self._horizon else Ledger(self._horizon)
        if config.model == "physics":
            self.model = PhysicsModel(Provenance(self._horizon, 0))

    def adopt(self, model: Model | None, version: int) -> None:
        """Forecast with this model from now on. For None, which awaits refitting, the physics stands in."""
        ledger, awaits_refit = self.ledger, model is None
        model = model or PhysicsModel(Provenance(self._horizon, 0))
        trial = model.provenance
        if trial.horizon != self._horizon or self._kind in ("no-change", "physics"):
            return  # the configuration has moved on since it was made
        if awaits_refit or ledger.basis == "physics" or isinstance(self.model, PhysicsModel):
            # Errors are remembered in proportion to a scale, and each kind of model has its own.
            ledger.modelled[RH].forget_errors()
            ledger.version = None
        self.model = model
        ledger.modelled[RH].calibrate(trial.rh_errors, trial.scales)
        ledger.modelled[TEMP].calibrate(trial.temp_errors)
        trial_rmse = float(np.sqrt(trial.rh_errors @ trial.rh_errors / max(len(trial.rh_errors), 1)))
        self._negligible = _NEGLIGIBLE + _NEGLIGIBLE_SHARE * trial_rmse
        if version != ledger.version:
            ledger.version, ledger.watch = version, FadingScores(_WATCH_MEMORY)

    def step(
        self, minute: Minute, observer: Observer, plan: Floats | None = None, disturbed: bool = False
    ) -> list[Score | Forecast | Event]:
        """Score and forecast a minute that the observer has seen. `plan` is control's for the tank."""
        self._recent.append(minute, disturbed)
        present = {name: minute.readings[name].mean for name in (RH, TEMP) if name in minute.readings}
        records: list[Score | Forecast | Event] = [*self._settle(minute.time, present)]
        if RH not in present:
            return records
        if (basis := self._choose_basis()) != self.ledger.basis:
            self.ledger.basis = basis
            records.append(self._announcement(minute.time, basis))

        ledger, target = self.ledger, minute.time + 60 * self._horizon
        ledger.bases[target] = basis
        issued = {
            name: ledger.still[name].issue_no_change(target, value, self._horizon)
            for name, value in present.items()
        }
        modelled = self._predict(minute, present, observer, plan)
        issued |= modelled if basis in _MODELLED else {}
        version = ledger.version if basis == "model" else None
        return [*records, Forecast(minute.time, target, basis, version, issued[RH], issued.get(TEMP))]

    def skill(self) -> Skill | None:
        return self.ledger.issued.skill()

    def _settle(self, time: int, present: dict[str, float]) -> list[Score]:
        ledger = self.ledger
        basis = pop_due(ledger.bases, time)
        for tracks in ledger.still, ledger.modelled:
            tracks[TEMP].settle(time, present.get(TEMP))
        still = self._score(ledger.still[RH], time, basis, present.get(RH))
        if modelled := self._score(ledger.modelled[RH], time, basis, present.get(RH)):
            ledger.watch.add(modelled)
        issued = modelled if basis in _MODELLED else still
        if issued is None:
            return []
        ledger.issued.add(issued)
        return [issued]

    def _score(
        self, track: ForecastTracker, time: int, basis: ForecastBasis | None, actual: float | None
    ) -> Score | None:
        due = track.settle(time, actual)
        if due is None or basis is None or actual is None:
            return None
        issued = time - 60 * self._horizon
        return Score(issued, time, basis, due.predicted, *track.interval(due), due.no_change, actual)

    def _choose_basis(self) -> ForecastBasis:
        if self.model is None:
            return "fallback" if self._kind == "no-change" else "warming-up"
        if isinstance(self.model, PhysicsModel):
            return "physics"
        live = self.ledger.watch.skill()
        if not self._may_fall_back or live is None or live.count < _WATCH_AT_LEAST:
            return "model"
        allowed = 1.0 if self.ledger.basis == "fallback" else _FALL_BACK_ABOVE
        return "fallback" if live.rmse > allowed * live.no_change_rmse + self._negligible else "model"

    def _announcement(self, time: int, basis: ForecastBasis) -> Event:
        figures: dict[str, Figure] = {"version": self.ledger.version or 0}
        if live := self.ledger.watch.skill():
            figures |= {"rmse": live.rmse, "no_change": live.no_change_rmse}
        return Event(
            time, "forecast", reason="no-change" if self._kind == "no-change" else basis, figures=figures
        )

    def _predict(
        self, minute: Minute, present: dict[str, float], observer: Observer, plan: Floats | None
    ) -> dict[str, Prediction]:
        if self.model is None:
            return {}
        tracks, target = self.ledger.modelled, minute.time + 60 * self._horizon
        paths = self.model.forecast(self._recent.series(), predict(observer, minute, self._horizon, plan))
        predictions = {RH: tracks[RH].issue(target, present[RH], paths.rh[0], float(paths.scale[0]))}
        if paths.temp is not None and TEMP in present:
            predictions[TEMP] = tracks[TEMP].issue(target, present[TEMP], paths.temp[0])
        return predictions
