"""Keeping the score of forecasts as they fall due, and calibrating their intervals by it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from chamber.records import ForecastBasis, Prediction, Score, Skill
from chamber.series import Floats
from chamber.times import Time
from forecasting.intervals import AdaptiveConformal

# Neighbouring errors are much alike, so the first few understate those to come.
_SMALL_SAMPLE_MARGIN = 8
# An open door spoils a whole horizon of forecasts at once, and says little about the next ones. So a miss
# counts as at most a little outside its interval.
_MARGIN = 1.2
_RESOLUTION = 0.02


@dataclass
class FadingScores:
    """Holds sums in which each score fades, by a factor of e over the next `memory` scores."""

    memory: int
    count: int = 0
    weight: float = 0.0
    squared: float = 0.0
    no_change_squared: float = 0.0
    intervals: float = 0.0
    held: float = 0.0

    def add(self, score: Score) -> None:
        kept = 1 - 1 / self.memory
        self.count += 1
        self.weight = kept * self.weight + 1
        self.squared = kept * self.squared + (score.predicted - score.actual) ** 2
        self.no_change_squared = kept * self.no_change_squared + (score.no_change - score.actual) ** 2
        if score.lower is not None and score.upper is not None:
            self.intervals = kept * self.intervals + 1
            self.held *= kept
            if score.lower <= score.actual <= score.upper:
                self.held += 1

    def skill(self) -> Skill | None:
        if not self.count:
            return None
        return Skill(
            self.count,
            math.sqrt(self.squared / self.weight),
            math.sqrt(self.no_change_squared / self.weight),
            self.held / self.intervals if self.intervals else None,
        )


class PendingForecast(NamedTuple):
    basis: ForecastBasis  # of the forecast that was issued in that minute
    predicted: float
    half_width: float | None
    scale: float
    no_change: float


@dataclass
class ForecastTracker:
    """Follows the forecasts of one channel from one source, and gives each its interval."""

    bounds: tuple[float, float]
    conformal: AdaptiveConformal = field(default_factory=AdaptiveConformal)
    pending: dict[Time, PendingForecast] = field(default_factory=dict)  # by target, oldest first

    def calibrate(self, errors: Floats, scales: Floats | float = 1.0) -> None:
        """Start from the errors of a trial, unless there are live ones to go by."""
        if self.conformal.half_width() is None:
            self.conformal.remember(errors / scales)

    def issue(
        self, target: int, basis: ForecastBasis, present: float, changes: Floats, scale: float = 1.0
    ) -> Prediction:
        lowest, highest = self._bounds(present)
        path = np.minimum(np.maximum(present + changes, lowest), highest)
        if (half_width := self.conformal.half_width(scale)) is not None:
            half_width *= 1 + _SMALL_SAMPLE_MARGIN / len(self.conformal.errors)
        # Digits beyond these mean nothing, and would be a third of the record.
        predicted, earlier = round(float(path[-1]), 6), path[:-1].round(2).tolist()
        pending = self.pending[target] = PendingForecast(basis, predicted, half_width, scale, present)
        return Prediction(predicted, *self._interval(pending), present, (*earlier, predicted))

    def settle(self, time: int, horizon: int, actual: float | None) -> Score | None:
        """Score the forecast for this minute, if there is one and a reading, and drop older ones."""
        due = self.pending.pop(time, None)
        while self.pending and (oldest := next(iter(self.pending))) < time:
            del self.pending[oldest]
        if due is None or actual is None:
            return None
        error, issued = abs(actual - due.predicted), time - 60 * horizon
        if due.half_width is not None:
            error = min(error, _MARGIN * due.half_width + _RESOLUTION)
        self.conformal.update(error, due.half_width, due.scale)
        return Score(issued, time, due.basis, due.predicted, *self._interval(due), due.no_change, actual)

    def _interval(self, pending: PendingForecast) -> tuple[float | None, float | None]:
        predicted, half_width = pending.predicted, pending.half_width
        if half_width is None:
            return None, None
        lowest, highest = self._bounds(pending.no_change)
        return round(max(predicted - half_width, lowest), 6), round(min(predicted + half_width, highest), 6)

    def _bounds(self, present: float) -> tuple[float, float]:
        # A wet sensor may read over 100 %RH, and then so may its forecast.
        lowest, highest = self.bounds
        return min(lowest, present), max(highest, present)
