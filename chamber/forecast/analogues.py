"""Forecasts by analogy: what followed similar moments, and what followed this minute on earlier days.

The first is a nearest-neighbour regression with inverse-distance weights. It finds the phase of a defrost or
a misting timer, without being told which to look for.
"""

from collections.abc import Callable

import numpy as np

from chamber.channels import RH
from chamber.forecast.history import AFTERMATH_MINUTES, door_opened, or_else, targets
from chamber.forecast.trends import RH_EDGES, Groups, RecentReadings
from chamber.series import Floats, Integers, Series

DAYS = 3
UPDATE_S = 600  # between additions to the library
_SPACING_S = 150  # between its moments; one each minute would cost much more and gain next to nothing
# The weight of a span in the shape of RH fades over 150 minutes.
_SPAN_WEIGHTS = np.diff(RH_EDGES) * np.exp(-RH_EDGES[:-1] / 150)
_SPAN_WEIGHTS /= _SPAN_WEIGHTS.sum()
_SHAPE_SIZE, _LEVEL_SIZE = 2.5, 10.0  # usual errors, which count as a distance of one
# One measure of distance is the shape alone. The other weighs the shape, the other channels and the clock.
_SHAPE_WEIGHT, _CHANNEL_WEIGHT, _CLOCK_WEIGHT = 0.15, 0.3, 0.9
_NEAR = 0.5  # the squared distance of the nearest moment at which its forecast is halved
_DOUBT_DAYS = 0.5  # days without a change that join the mean, so that a single day counts for less
_DAYS_AGO_S = 86400 * np.arange(DAYS + 1)
_LEVEL_OFFSETS_S = (0, -1800, -3600, -5400)  # the mean RH at these is a day's level at that time


class Analogues:
    """Keeps a library of the last days' moments. It is rebuilt from the history, and never saved."""

    def __init__(
        self, channels: tuple[str, ...], horizon: int, unit: float, scale: Callable[[Groups], Groups]
    ) -> None:
        self._channels, self._horizon, self._unit, self._scale = channels, horizon, unit, scale
        self._until = 0
        # The moments' times, the changes in RH that followed, and their points by each measure of distance.
        self._library: list[Floats] = []

    def forecast(self, history: Series, window: RecentReadings, trends: Groups) -> Floats:
        """Return the change in RH by each measure. It tends to 0 where no moment was like this one."""
        newest = window.times - window.times % UPDATE_S - 60 * self._horizon
        if newest[-1] > self._until:
            self._extend(history, int(newest[0]) - 86400 * DAYS, int(newest[-1]))
        queries = self._points(window, trends)
        forecasts = np.zeros((len(newest), len(queries)))
        if self._library:
            times, changes, *measures = self._library
            starts, stops = times.searchsorted([newest - 86400 * DAYS, newest], "right")
            for row in np.flatnonzero(starts < stops):
                known = slice(starts[row], stops[row])
                for column, (points, query) in enumerate(zip(measures, queries, strict=True)):
                    forecasts[row, column] = _weighted_change(points[known], changes[known], query[row])
        return forecasts

    def _points(self, window: RecentReadings, trends: Groups) -> list[Floats]:
        """Return each time's coordinates by each measure, followed by their squared length."""
        mean, scaled = (trends["rh"] @ _SPAN_WEIGHTS)[:, None], self._scale(trends)
        spans = (trends["rh"] - mean) * np.sqrt(_SPAN_WEIGHTS) / _SHAPE_SIZE
        shape = np.hstack([spans, (window.levels[:1].T - mean) / _LEVEL_SIZE]) / self._unit
        clock = np.sin(window.times[:, None] % 86400 * (2 * np.pi / 86400) + [0, np.pi / 2])
        channels = (_CHANNEL_WEIGHT * scaled[name] for name in ("drivers", "others"))
        context = np.hstack([_SHAPE_WEIGHT * shape, *channels, _CLOCK_WEIGHT * clock])
        return [np.hstack([each, np.vecdot(each, each)[:, None]]) for each in (shape, context)]

    def _extend(self, history: Series, oldest: int, newest: int) -> None:
        start, stop = history.times.searchsorted([max(oldest, self._until), newest], "right")
        self._until, times = newest, history.times[start:stop]
        times = times[np.diff((newest - times) // _SPACING_S, append=-1) != 0]
        changes = targets(history, times, self._horizon, AFTERMATH_MINUTES)[:, 0]
        if (known := ~np.isnan(changes)).any():
            window = RecentReadings(history, times[known], self._channels, self._horizon)
            new = [times[known], changes[known], *self._points(window, window.trends())]
            old = self._library or [column[:0] for column in new]
            first = old[0].searchsorted(oldest, "right")
            self._library = [np.concatenate([a[first:], b]) for a, b in zip(old, new, strict=True)]


def _weighted_change(points: Floats, changes: Floats, query: Floats) -> float:
    """Weigh each moment by its distance to the power of -6."""
    squared = np.maximum(points @ np.append(-2 * query[:-1], 1) + query[-1], 1e-4)
    nearest = squared.min()
    weights = (nearest / squared) ** 3
    return float(weights @ changes / weights.sum() / (1 + nearest / _NEAR))


def daily_changes(history: Series, times: Integers, horizon: int) -> Floats:
    """Return two changes in RH by each of the last days, as [kind, time, day]. An unknown one is NaN.

    The first leads to the RH that followed this time of day. The second leads to the same RH, shifted by how
    far today's level lies from that day's.
    """
    moments = times[:, None] - _DAYS_AGO_S
    wanted = moments[..., None] + [60 * horizon, *_LEVEL_OFFSETS_S]
    rows = history.times.searchsorted(wanted, "right") - 1
    # A row may be missing from a log whose period is a little over a minute.
    rh = np.where(np.abs(wanted - history.times[rows]) <= 60, history.column(RH)[rows], np.nan)
    change = rh[:, 1:, 0] - rh[:, :1, 1]
    change[door_opened(history, moments[:, 1:], AFTERMATH_MINUTES, horizon)] = np.nan
    return np.array([change, change + (rh[:, :1, 1:] - rh[:, 1:, 1:]).mean(axis=2)])


def daily_forecasts(by_day: Floats) -> Floats:
    """Return the mean of each kind of daily change, shrunk where the days disagree."""
    changes, known = or_else(by_day, 0.0), np.isfinite(by_day).sum(axis=2)
    total = changes.sum(axis=2)
    agreement = total**2 / (known * np.vecdot(changes, changes) + 1e-6)
    return np.asarray(agreement * total / (known + _DOUBT_DAYS)).T
