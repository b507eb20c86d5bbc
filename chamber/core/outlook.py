"""Each minute: score the forecast that has fallen due, and issue the next. Backtests run this code too.

No change and the model are both tracked all the time, whichever is being issued, so that either has a
calibrated interval and a known score when it is needed.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from chamber.channels import RH, TEMP
from chamber.config.forecast import ForecastConfig
from chamber.core.scoring import Tally
from chamber.core.track import Track
from chamber.model.features import DAYS_BACK
from chamber.model.forecaster import Forecaster, Model
from chamber.model.history import Recent
from chamber.model.hybrid import CATCH_UP_MINUTES
from chamber.records import Event, Forecast, ForecastBasis, Minute, Prediction, Score, Skill, State
from chamber.series import Floats, Series

HISTORY_MINUTES = CATCH_UP_MINUTES + (DAYS_BACK + 1) * 1440
_LIMITS = {RH: (0.0, 100.0), TEMP: (-273.0, 1000.0)}
_SKILL_MEMORY = 720
_WATCH_MEMORY = 240
_WATCH_AT_LEAST = 90  # scores; neighbouring errors are so alike that fewer prove nothing
_FALL_BACK_ABOVE = 1.1  # of no change's RMSE; the model returns once it has caught up
# A gap that is tiny beside the errors of the model's trial is a lull, in which there is nothing to win.
_NEGLIGIBLE_SHARE = 0.1


class Outlook:
    def __init__(
        self,
        channels: tuple[str, ...],
        config: ForecastConfig,
        history: Series,
        state: State | None = None,
        *,
        may_fall_back: bool = True,
    ) -> None:
        self.model: Model | None = None
        self._horizon = config.horizon_minutes
        self._wants_model = config.model != "no-change"
        self._may_fall_back = may_fall_back
        self._recent = Recent(channels, history, HISTORY_MINUTES)
        self._forecaster: Forecaster | None = None
        self._negligible = 0.0
        # Errors at one horizon say nothing of another.
        saved = state if state and state["horizon"] == self._horizon else {}
        self._still = {name: Track(_LIMITS[name], saved.get("still", {}).get(name)) for name in _LIMITS}
        self._modelled = {name: Track(_LIMITS[name], saved.get("modelled", {}).get(name)) for name in _LIMITS}
        self._bases: dict[int, ForecastBasis] = dict(
            saved.get("bases", [])
        )  # of pending forecasts, by target
        self._basis: ForecastBasis | None = saved.get("basis")
        self._version: int | None = saved.get("version")
        self._issued = Tally(**saved.get("issued", {"memory": _SKILL_MEMORY}))
        self._watch = Tally(**saved.get("watch", {"memory": _WATCH_MEMORY}))

    def adopt(self, model: Model, version: int) -> None:
        """Forecast with this model from now on, unless the configuration has moved on since it was made."""
        if model.provenance.horizon != self._horizon or not self._wants_model:
            return
        self.model, self._forecaster = model, model.start()
        self._modelled[RH].calibrate(model.provenance.rh_errors, model.provenance.doubts)
        self._modelled[TEMP].calibrate(model.provenance.temp_errors)
        errors = model.provenance.rh_errors
        self._negligible = 0.005 + _NEGLIGIBLE_SHARE * float(np.sqrt(errors @ errors / max(len(errors), 1)))
        if version != self._version:
            self._version, self._watch = version, Tally(_WATCH_MEMORY)

    def step(
        self, minute: Minute, plan: Mapping[str, Floats] | None = None
    ) -> list[Score | Forecast | Event]:
        """`plan` holds the values that set points are to have in the coming minutes."""
        self._recent.append(minute.time, minute.mean)
        present = {name: minute.value(name) for name in _LIMITS}
        records: list[Score | Forecast | Event] = [*self._settle(minute.time, present)]
        if present[RH] is None:
            return records
        basis = self._choose_basis()
        if basis != self._basis:
            self._basis = basis
            records.append(Event(minute.time, "forecast", self._announcement(basis)))
        known = {name: value for name, value in present.items() if value is not None}
        return [*records, self._issue(minute.time, basis, known, plan or {})]

    def skill(self) -> Skill | None:
        return self._issued.skill()

    def state(self) -> State:
        return {
            "horizon": self._horizon,
            "still": {name: track.state() for name, track in self._still.items()},
            "modelled": {name: track.state() for name, track in self._modelled.items()},
            "bases": list(self._bases.items()),
            "basis": self._basis,
            "version": self._version,
            "issued": dict(vars(self._issued)),
            "watch": dict(vars(self._watch)),
        }

    def _settle(self, time: int, present: dict[str, float | None]) -> list[Score]:
        basis = self._bases.get(time)
        self._bases = {target: its_basis for target, its_basis in self._bases.items() if target > time}
        self._still[TEMP].settle(time, present[TEMP])
        self._modelled[TEMP].settle(time, present[TEMP])
        still, modelled = (
            self._score(tracks[RH], time, present[RH]) for tracks in (self._still, self._modelled)
        )
        if modelled:
            self._watch.add(modelled)
        issued = modelled if basis == "model" else still
        if basis is None or issued is None:
            return []
        self._issued.add(issued)
        return [replace(issued, basis=basis)]

    def _score(self, track: Track, time: int, actual: float | None) -> Score | None:
        due = track.settle(time, actual)
        if due is None or actual is None:
            return None
        return Score(
            time - 60 * self._horizon,
            time,
            "model",
            due.predicted,
            *track.interval(due),
            due.no_change,
            actual,
        )

    def _choose_basis(self) -> ForecastBasis:
        if self.model is None:
            return "warming-up" if self._wants_model else "fallback"
        live = self._watch.skill()
        if not self._may_fall_back or live is None or live.count < _WATCH_AT_LEAST:
            return "model"
        allowed = 1.0 if self._basis == "fallback" else _FALL_BACK_ABOVE
        return "fallback" if live.rmse > allowed * live.no_change_rmse + self._negligible else "model"

    def _announcement(self, basis: ForecastBasis) -> str:
        if basis == "model":
            return f"Forecasting with model {self._version}."
        if self.model and (live := self._watch.skill()):
            return (
                f"Falling back to no change: model {self._version} has lately erred by {live.rmse:.3f} %RH, "
                f"and no change by {live.no_change_rmse:.3f}. It returns when it has caught up."
            )
        if self._wants_model:
            return "Warming up: the forecast is no change until a model has been trained."
        return "The forecast is no change, as configured."

    def _issue(
        self, time: int, basis: ForecastBasis, present: dict[str, float], plan: Mapping[str, Floats]
    ) -> Forecast:
        target = time + 60 * self._horizon
        self._bases[target] = basis
        flat = np.zeros(self._horizon)
        issued = {name: self._still[name].issue(target, value, flat) for name, value in present.items()}
        modelled = self._predict(time, target, present, plan)
        if basis == "model":
            issued |= modelled
        return Forecast(
            time, target, basis, self._version if basis == "model" else None, issued[RH], issued.get(TEMP)
        )

    def _predict(
        self, time: int, target: int, present: dict[str, float], plan: Mapping[str, Floats]
    ) -> dict[str, Prediction]:
        if self._forecaster is None:
            return {}
        plans = {name: self._over_horizon(values) for name, values in plan.items() if len(values)}
        paths = self._forecaster(self._recent.series(), np.array([time]), plans)
        predictions = {RH: self._modelled[RH].issue(target, present[RH], paths.rh[0], float(paths.doubt[0]))}
        if paths.temp is not None and TEMP in present:
            predictions[TEMP] = self._modelled[TEMP].issue(target, present[TEMP], paths.temp[0])
        return predictions

    def _over_horizon(self, values: Floats) -> Floats:
        """One row, in which a short plan's last value is held."""
        return np.array(values[: self._horizon], dtype=float).take(np.arange(self._horizon), mode="clip")[
            None
        ]
