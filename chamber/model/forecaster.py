"""What every kind of humidity model has in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from chamber.model.tanks import Plans
from chamber.series import Floats, Integers, Series


class Paths(NamedTuple):
    """Changes from the present, with a row per issue time and a column per coming minute."""

    rh: Floats
    temp: Floats | None
    doubt: Floats  # the error in RH at the horizon is expected to be in proportion to this


# Forecasts from each of the times, which ascend from call to call. Whatever more the history holds, a
# forecast uses nothing later than its own time.
Forecaster = Callable[[Series, Integers, Plans], Paths]


@dataclass(frozen=True)
class Provenance:
    horizon: int  # minutes
    trained_until: int  # the last minute that the model has seen
    # From its trial on unseen data: they calibrate intervals until live errors fall due.
    rh_errors: Floats = field(default_factory=lambda: np.empty(0))
    doubts: Floats = field(default_factory=lambda: np.empty(0))
    temp_errors: Floats = field(default_factory=lambda: np.empty(0))


class Model(Protocol):
    @property
    def provenance(self) -> Provenance: ...

    def start(self) -> Forecaster: ...


def straight_paths(changes: Floats, horizon: int) -> Paths:
    """For a model that forecasts only RH, and only at the horizon."""
    return Paths(changes[:, None] * np.arange(1, horizon + 1) / horizon, None, np.ones(len(changes)))
