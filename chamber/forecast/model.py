"""What every kind of humidity model has in common."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from chamber.forecast.physics import PhysicsForecast
from chamber.series import Floats, Series


class Paths(NamedTuple):
    """Holds changes from the present, with a row per issue time and a column per coming minute."""

    rh: Floats
    temp: Floats | None
    scale: Floats  # the error in RH at the horizon is expected to be in proportion to this


@dataclass(frozen=True)
class Provenance:
    horizon: int  # minutes
    trained_until: int  # the last minute that the model has seen
    # From its trial on unseen data: they calibrate intervals until live errors fall due.
    rh_errors: Floats = field(default_factory=lambda: np.empty(0))
    scales: Floats = field(default_factory=lambda: np.empty(0))
    temp_errors: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.rh_errors @ self.rh_errors / max(len(self.rh_errors), 1)))


class Model(Protocol):
    provenance: Provenance

    def forecast(self, history: Series, physics: PhysicsForecast) -> Paths:
        """Forecast from the physics' times, which ascend from call to call. It may learn as it goes.

        Whatever more the history holds, a forecast uses nothing later than its own time.
        """


@dataclass
class PhysicsModel:
    """Forecasts with the observer alone."""

    provenance: Provenance

    def forecast(self, history: Series, physics: PhysicsForecast) -> Paths:
        return Paths(physics.rh + physics.planned, physics.temp, np.cbrt(0.1 + np.abs(physics.rh[:, -1])))


def straight_paths(changes: Floats, horizon: int) -> Paths:
    """Draw straight paths for a model that forecasts only RH, and only at the horizon."""
    return Paths(changes[:, None] * np.arange(1, horizon + 1) / horizon, None, np.ones(len(changes)))
