"""Each minute: score the forecast that has fallen due, and issue the next. Backtests run this code too.

No change and the model are both tracked all the time, whichever is being issued, so that either has a
calibrated interval and a known score when it is needed.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from chamber.channels import DEW_TANK, DOOR, RH, TEMP
from chamber.config.chamber import ForecastConfig
from chamber.forecast.analogues import DAYS
from chamber.forecast.history import LONG_GAP_MINUTES, with_minute
from chamber.forecast.model import Model, Paths, PhysicsModel, Provenance
from chamber.forecast.physics import predict
from chamber.forecast.scores import FadingScores, ForecastTracker
from chamber.forecast.trends import minutes_read
from chamber.physics.observer import Observer
from chamber.records import Event, Figure, Forecast, ForecastBasis, Minute, Score, Skill
from chamber.series import Floats, Series
from forecasting.intervals import AdaptiveConformal

_SKILL_MEMORY = 720
_WATCH_MEMORY = 240
_WATCH_AT_LEAST = 90  # scores; neighbouring errors are so alike that fewer prove nothing
_FALL_BACK_ABOVE = 1.1  # of no change's RMSE; the model returns once it has caught up
_MOVE_SHARE = 0.2  # of the move that it expects is allowed besides, since no change is no refuge in a move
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
        self._length = history_minutes(channels, config)
        self._recent = history.select(tuple(dict.fromkeys((*channels, DOOR))))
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
            ledger.modelled[RH].conformal = AdaptiveConformal()
            ledger.version = None
        self.model = model
        ledger.modelled[RH].calibrate(trial.rh_errors, trial.scales)
        ledger.modelled[TEMP].calibrate(trial.temp_errors)
        if version != ledger.version:
            ledger.version, ledger.watch = version, FadingScores(_WATCH_MEMORY)

    def step(
        self, minute: Minute, observer: Observer, plan: Floats | None = None, disturbed: bool = False
    ) -> list[Score | Forecast | Event]:
        """Score and forecast a minute that the observer has seen. `plan` is control's for the tank."""
        self._recent = with_minute(self._recent, minute, disturbed, self._length)
        present = {name: minute.readings[name].mean for name in (RH, TEMP) if name in minute.readings}
        records: list[Score | Forecast | Event] = [*self._settle(minute.time, present)]
        if RH not in present:
            return records
        ledger, target, paths = self.ledger, minute.time + 60 * self._horizon, None
        if self.model:
            paths = self.model.forecast(self._recent, predict(observer, minute, self._horizon, plan))
        if (basis := self._choose_basis(paths)) != ledger.basis:
            ledger.basis = basis
            records.append(self._announcement(minute.time, basis))

        flat = np.zeros(self._horizon)
        issued = {name: ledger.still[name].issue(target, basis, now, flat) for name, now in present.items()}
        if paths:
            tracks, scale = ledger.modelled, float(paths.scale[0])
            modelled = {RH: tracks[RH].issue(target, basis, present[RH], paths.rh[0], scale)}
            if paths.temp is not None and TEMP in present:
                modelled[TEMP] = tracks[TEMP].issue(target, basis, present[TEMP], paths.temp[0])
            issued |= modelled if basis in _MODELLED else {}
        version = ledger.version if basis == "model" else None
        return [*records, Forecast(minute.time, target, basis, version, issued[RH], issued.get(TEMP))]

    def skill(self) -> Skill | None:
        return self.ledger.issued.skill()

    def _settle(self, time: int, present: dict[str, float]) -> list[Score]:
        ledger = self.ledger
        for tracks in ledger.still, ledger.modelled:
            tracks[TEMP].settle(time, self._horizon, present.get(TEMP))
        issued = ledger.still[RH].settle(time, self._horizon, present.get(RH))
        if modelled := ledger.modelled[RH].settle(time, self._horizon, present.get(RH)):
            ledger.watch.add(modelled)
            issued = modelled if modelled.basis in _MODELLED else issued
        if issued is None:
            return []
        ledger.issued.add(issued)
        return [issued]

    def _choose_basis(self, paths: Paths | None) -> ForecastBasis:
        if self.model is None or paths is None:
            return "fallback" if self._kind == "no-change" else "warming-up"
        if isinstance(self.model, PhysicsModel):
            return "physics"
        live = self.ledger.watch.skill()
        if not self._may_fall_back or live is None or live.count < _WATCH_AT_LEAST:
            return "model"
        ratio = 1.0 if self.ledger.basis == "fallback" else _FALL_BACK_ABOVE
        allowed = ratio * live.no_change_rmse + _MOVE_SHARE * abs(paths.rh[0, -1])
        negligible = _NEGLIGIBLE + _NEGLIGIBLE_SHARE * self.model.provenance.rmse
        return "fallback" if live.rmse > allowed + negligible else "model"

    def _announcement(self, time: int, basis: ForecastBasis) -> Event:
        figures: dict[str, Figure] = {"version": self.ledger.version or 0}
        if live := self.ledger.watch.skill():
            figures |= {"rmse": live.rmse, "no_change": live.no_change_rmse}
        return Event(
            time, "forecast", reason="no-change" if self._kind == "no-change" else basis, figures=figures
        )
