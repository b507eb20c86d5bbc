"""Fitting the default model, and tuning its kernel on walk-forward error."""

from collections.abc import Callable

import numpy as np

from chamber.channels import DEW_TANK, RH
from chamber.forecast.history import changes_after, targets, working_channels
from chamber.forecast.model import Paths, Provenance
from chamber.forecast.physics import PhysicsForecast
from chamber.forecast.svr import Features, SvrModel, moving_share, unscaled_features
from chamber.forecast.trends import RecentReadings, model_channels
from chamber.series import Floats, Integers, Series
from forecasting.online_svr import OnlineSvr
from forecasting.optimisers.search import Algorithm, SearchResult, search
from forecasting.windows import thin

SvrSettings = dict[str, float]

# Each is a power of ten. `python -m benchmarks.forecast --only defaults` found them with IPSO.
DEFAULT_SETTINGS: SvrSettings = {
    # The amplitude of each group of inputs.
    "rh": -0.86,
    "drivers": -0.55,
    "others": -0.73,
    "physics": -0.48,
    "tank's move": -0.93,
    "move": -0.18,
    "analogues": -1.09,
    "daily": -1.11,
    "set point": -0.52,
    "memory": 4.78,  # minutes
}
_SEARCH_RANGE = 0.7  # powers of ten, either way
_PARTICLES, _ITERATIONS = 10, 14
_TUNING_ROWS, _TUNING_UPDATES = 1000, 40
_PULL = 3.0  # toward the defaults, as if that many independent rows spoke for them
_STILL = 1e-6  # a feature no larger than this has not moved


class SvrTrainer:
    """Holds a history's examples. Scales come from those up to `until`, so the rest can be a fair trial."""

    def __init__(self, history: Series, physics: PhysicsForecast, until: int) -> None:
        self._history, self._physics = history, physics
        times, horizon = physics.times, physics.horizon
        self._targets = changes = targets(history, times, horizon)[:, :1]
        is_early = times + 60 * horizon <= until
        if np.isnan(changes[is_early]).all():  # a door that never shuts
            changes = changes_after(history, times, horizon, (RH,))
        self._early = early = np.flatnonzero(is_early & ~np.isnan(changes[:, 0]))
        channels = model_channels(working_channels(history, times[early]))
        window = RecentReadings(history, times, channels, horizon)
        unexplained = changes[:, 0] - moving_share(physics, window) * physics.rh[:, -1]
        unit = 1.3 * float(np.quantile(np.abs(unexplained[early]), 0.68)) + 0.01
        # Without a tank, the details of the observer's view are mostly noise.
        features = unscaled_features(physics, window) if DEW_TANK in channels else window.trends()
        factors = {name: _scale_factors(table[early]) for name, table in features.items()}
        self._features = Features(channels, horizon, unit, factors)
        self._description = self._features.describe(history, physics)

    def fit(self, settings: SvrSettings) -> tuple[SvrModel, Paths]:
        """Return the model after the whole history, and its forecasts on the way."""
        provenance = Provenance(self._physics.horizon, int(self._history.times[-1]))
        model = SvrModel(provenance, self._features, settings, self._new_svr(settings, outputs=2))
        return model, model.walk(self._history, self._physics, self._description)

    def tune(self, algorithm: Algorithm, seed: int) -> tuple[SvrSettings, SearchResult]:
        """Search around the default settings, on the examples up to `until`."""
        rows, times = self._early[thin(len(self._early), _TUNING_ROWS)], self._physics.times[self._early]
        # Early forecasts are made from little, so they count for little.
        weights = np.minimum(np.arange(len(rows)) / (0.3 * len(rows)), 1) ** 2
        seconds = len(times) * int(np.median(np.diff(times)))  # of examples, not counting gaps
        pull, interval = _PULL * 60 * self._physics.horizon / seconds, seconds // _TUNING_UPDATES + 1

        def log_rmse(settings: SvrSettings) -> float:
            squared = np.nan_to_num(self.errors(settings, rows, interval)) ** 2
            return float(np.log(np.average(squared, weights=weights) + 1e-12) / 2)

        names = [name for name in DEFAULT_SETTINGS if name in (*self._description.groups, "memory")]
        return search_settings(algorithm, log_rmse, names, pull, _PARTICLES, _ITERATIONS, seed)

    def errors(self, settings: SvrSettings, rows: Integers, interval: int) -> Floats:
        """Return the walk-forward errors on these examples, in %RH, learning every `interval` seconds."""
        examples, unit = self._description.examples.take(rows), self._features.unit
        answers, rh_alone = self._targets[rows] / unit, examples._replace(offsets=examples.offsets[:, :1])
        walk = self._new_svr(settings, outputs=1).walk(rh_alone, lambda _: answers, interval)
        return np.asarray(unit * (answers - walk.predicted)[:, 0])

    def _new_svr(self, settings: SvrSettings, outputs: int) -> OnlineSvr:
        amplitudes = 10 ** np.array([settings[name] for name in self._description.groups])
        # A slow log has fewer rows to learn from, so it remembers for longer.
        memory = 10 ** settings["memory"] * float(60 * np.median(np.diff(self._history.times))) ** 0.5
        return OnlineSvr.blank(amplitudes, memory, 60 * self._physics.horizon, outputs)


def _scale_factors(table: Floats) -> Floats:
    # One wild reading must not flatten a feature, yet an actuator that seldom switches must count.
    ceilings = np.quantile(sizes := np.abs(table), 0.98, axis=0)
    spreads = np.sqrt((np.minimum(sizes, np.where(ceilings > _STILL, ceilings, np.inf)) ** 2).mean(axis=0))
    return np.where(spreads > _STILL, 1 / np.maximum(spreads, _STILL), 0)


def search_settings(
    algorithm: Algorithm,
    error: Callable[[SvrSettings], float],
    names: list[str],
    pull: float,
    particles: int,
    iterations: int,
    seed: int,
) -> tuple[SvrSettings, SearchResult]:
    """Minimise the error plus `pull` times the squared distance from the defaults, which win any tie."""
    defaults, box = np.array([DEFAULT_SETTINGS[name] for name in names]), np.ones(len(names))

    def settings_at(point: Floats) -> SvrSettings:
        return DEFAULT_SETTINGS | dict(zip(names, (defaults + _SEARCH_RANGE * point).tolist(), strict=True))

    def fitness(points: Floats) -> list[float]:
        return [error(settings_at(point)) + pull * point @ point for point in points]

    found = search(algorithm, fitness, -box, box, population=particles, generations=iterations, seed=seed)
    return settings_at(found.best) if found.fitness < error(DEFAULT_SETTINGS) else DEFAULT_SETTINGS, found
