"""The default model: the observer's physics carries a move, and one SVR learns what it misses."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chamber.channels import DEW_TANK, TEMP
from chamber.forecast.analogues import UPDATE_S, Analogues, daily_changes, daily_forecasts
from chamber.forecast.history import targets
from chamber.forecast.model import Paths, Provenance
from chamber.forecast.physics import PhysicsForecast
from chamber.forecast.trends import Groups, RecentReadings
from chamber.series import Floats, Series
from forecasting.online_svr import Examples, OnlineSvr

_RIPPLE = 0.2  # %RH; a smaller expected change may be no more than the tanks' relays
_REST_WEIGHT = 3.0  # of what the physics expects at rest, so that the small end of a move can be learnt
# A door's work, or a small and quick chamber's, is a jump of more than so many %RH and usual errors.
_JUMP, _JUMP_ERRORS = 6.0, 5.0
# Until the model has learnt otherwise, it expects these shares of the analogues and of a jump's return.
_ANALOGUE_PRIOR, _RETURN_PRIOR = 0.7, 0.6
# A row's noise grows with the last hour's unrest, which is the mean size of a change in three minutes.
_CALM_NOISE, _NOISE_PER_UNREST = 0.7, 3.5
_LARGEST = 8.0  # usual sizes of a scaled feature, which bounds what one wild sensor can do
# In a situation unlike any it has learnt, the SVR is far less accurate than its own variance says.
_UNCERTAINTY_WEIGHT = 60.0


def moving_share(physics: PhysicsForecast, window: RecentReadings) -> Floats:
    """Return a share that runs from 0 at rest to 1 where the physics knows of a clear move."""
    # The last hour counts too, as a move is not over where it turns.
    size = np.maximum(np.abs(physics.rh[:, -1]), (window.last_hour.max(0) - window.last_hour.min(0)) / 3)
    return np.asarray(physics.knows_supply * np.minimum(np.maximum(size / _RIPPLE - 1, 0), 1))


def unscaled_features(physics: PhysicsForecast, window: RecentReadings) -> Groups:
    halfway = physics.rh[:, (physics.horizon - 1) // 2, None]
    view = np.concatenate([halfway, physics.rh[:, -1:], physics.temp[:, -1:], physics.innovations], axis=1)
    return window.trends() | {"physics": view}


class Description(NamedTuple):
    examples: Examples
    groups: list[str]  # of each of their inputs
    moving: Floats  # the share of the physics' forecast that each takes as it stands


@dataclass
class Features:
    """Turns a history and the physics' forecast into the SVR's inputs."""

    channels: tuple[str, ...]  # RH first
    horizon: int
    unit: float  # %RH that the SVR counts as one
    factors: Groups  # each brings a feature to its usual size of one, or is 0 if the feature never moved

    @cached_property
    def _analogues(self) -> Analogues:
        return Analogues(self.channels, self.horizon, self.unit, self._scaled)

    def describe(self, history: Series, physics: PhysicsForecast) -> Description:
        window = RecentReadings(history, physics.times, self.channels, self.horizon)
        features = unscaled_features(physics, window)
        moving, expected = moving_share(physics, window), physics.rh[:, -1]
        change = moving * expected
        # These are whole forecasts. None is bounded, so a large departure gets a forecast in proportion.
        if DEW_TANK in self.channels:  # the tank explains the moves, and habits would add nothing
            forecasts = {"tank's move": np.array([change, _REST_WEIGHT * (expected - change)]).T}
        else:
            analogues = self._analogues.forecast(history, window, features)
            by_day = daily_changes(history, physics.times, self.horizon)
            jump, to_setpoint = window.returns()
            # A daily step is no door: on no earlier day did RH go even halfway back at this time.
            furthest = np.fmax.reduce(np.sign(jump)[:, None] * by_day, axis=(0, 2))
            jump = np.sign(jump) * np.fmin(np.abs(jump), 2 * np.maximum(furthest, 0))
            forecasts = {
                "move": change[:, None],
                "analogues": analogues,
                "daily": daily_forecasts(by_day),
                "set point": to_setpoint[:, None],
            }
            change = change + (1 - moving) * _ANALOGUE_PRIOR * analogues.mean(axis=1)
            jump_share = 1 - 1 / (1 + (jump / max(_JUMP, _JUMP_ERRORS * self.unit)) ** 4)
            change += jump_share * (_RETURN_PRIOR * jump - change)
        inputs = self._scaled(features) | {name: each / self.unit for name, each in forecasts.items()}
        offsets = np.array([change, moving * physics.temp[:, -1]]).T / self.unit
        steps = np.abs(window.last_hour[1:] - window.last_hour[:-1])
        noises = _CALM_NOISE + _NOISE_PER_UNREST / (self.unit * len(steps)) * steps.sum(axis=0)
        examples = Examples(physics.times, np.concatenate(list(inputs.values()), axis=1), offsets, noises)
        return Description(examples, [name for name in inputs for _ in range(inputs[name].shape[1])], moving)

    def _scaled(self, features: Groups) -> Groups:
        """Bring each group to about unit length, however many features it has."""
        return {
            name: np.minimum(np.maximum(features[name] * factors, -_LARGEST), _LARGEST)
            / max(int(np.count_nonzero(factors)), 1) ** 0.5
            for name, factors in self.factors.items()
            if name in features
        }


@dataclass
class SvrModel:
    provenance: Provenance
    features: Features
    settings: dict[str, float]
    svr: OnlineSvr

    def forecast(self, history: Series, physics: PhysicsForecast) -> Paths:
        return self.walk(history, physics, self.features.describe(history, physics))

    def walk(self, history: Series, physics: PhysicsForecast, description: Description) -> Paths:
        """Forecast from each example in turn, and learn from those whose answers arrive on the way."""
        horizon, unit = physics.horizon, self.features.unit
        walk = self.svr.walk(
            description.examples, lambda times: targets(history, times, horizon) / unit, UPDATE_S
        )
        # The physics gives each path its shape, and the SVR its end.
        shapes = description.moving[:, None] * np.array([physics.rh, physics.temp])
        corrections = unit * walk.predicted.T[..., None] - shapes[..., -1:]
        rh, temp = shapes + corrections * (np.arange(1, horizon + 1) / horizon)
        rh += physics.planned
        scale = unit * np.sqrt(walk.noise + _UNCERTAINTY_WEIGHT * walk.uncertainty)
        return Paths(rh, temp if TEMP in self.features.channels else None, scale)
