"""Detects a change in any residual, with an EWMA multi-chart.

Each chart is an exponentially weighted mean of the residual's distance from a baseline (Roberts 1959). Short
spans find a sudden change, and long ones see through noise and cycles (Han, Tsung, Hu and Wang 2007). Each
limit is a margin over the highest peak that its chart has come back from. So noise and cycles are learnt.

The baseline follows day and night, but only near where it first stood. So a slow fault is never learnt.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from chamber.physics.residuals import Residual, clip, ewma

_SPANS = (1, 4, 16, 64)  # minutes
_MARGIN = 0.25  # of the highest peak
_LOAD_GROWTH = 1.5  # times its size, to which a load may yet grow
_LEARNING_MINUTES, _MOST_OWED_MINUTES = 60, 480
_SMALL_SAMPLE_MINUTES = 120  # a detector of this age doubles its margins
_LEVEL_MINUTES, _MEMORY_MINUTES = 10, 4320


class ResidualScale(NamedTuple):
    """This says which sizes of one residual matter, in its own unit."""

    shift: float  # the smallest that is worth an alarm
    minutes: float  # a shift that has lasted only this long must be twice as large
    wander: float  # how far the baseline may go from where it first stood
    furthest: float  # from zero, while all is well
    evidence: Literal["residual", "output", "setpoint"] = "residual"  # that a fault then rests on
    baseline_minutes: float = 120  # by which the baseline trails the residual
    must_start_well: bool = False  # a first level beyond `furthest` is a fault, and is not waited out
    may_start_loaded: bool = False  # most of the first level may be a load that will fade
    may_switch: bool = False  # as lamps do, so a change that has come back is learnt whole
    is_thermostat: bool = False  # its cycle keeps its size but not its period, so no mean of it is judged


@dataclass(slots=True)
class Chart:
    span: int
    mean: float = 0.0
    slack: float = 0.0  # the same mean of what the model may have got wrong
    highest: float = 0.0  # size beyond the slack, since the mean last changed its sign
    peak: float = 0.0  # the largest `highest` that has come back

    @property
    def side(self) -> int:
        return 1 if self.mean > 0 else -1

    def add(self, distance: float, slack: float, minutes: int) -> None:
        side, self.mean = self.side, ewma(self.mean, distance, minutes, self.span)
        self.slack = ewma(self.slack, slack, minutes, self.span)
        self.peak = ewma(self.peak, 0.0, minutes, _MEMORY_MINUTES)
        if side != self.side:
            self.peak, self.highest = max(self.peak, self.highest), 0.0


@dataclass(slots=True)
class ChangeDetector:
    minutes: int = 0  # that the baseline rests on, less those in which the residual made no sense
    level: float = 0.0  # the residual of the last few minutes
    baseline: float = 0.0  # the residual of the last few hours, kept near the anchor
    anchor: float = 0.0  # where the residual first stood
    load: float = 0.0  # how far from the anchor a load may put the residual
    charts: list[Chart] = field(default_factory=lambda: [Chart(span) for span in _SPANS])

    @classmethod
    def at(cls, usual: float) -> Self:
        return cls(_MEMORY_MINUTES, usual, usual, usual)

    @property
    def is_ready(self) -> bool:
        return self.minutes >= _LEARNING_MINUTES

    def unexplained(self, value: float) -> float:
        """Return how far `value` is from the anchor, leaving out what a load may account for."""
        away = value - self.anchor
        return away - min(max(away, min(self.load, 0)), max(self.load, 0))

    def follow(self, value: float, minutes: int) -> None:
        """Keep the level up to date, without judging it."""
        self.level = ewma(self.level, value, minutes, _LEVEL_MINUTES)

    def update(self, residual: Residual, minutes: int, scale: ResidualScale) -> Chart | None:
        """Take in the residual of the last `minutes`. Return the quickest chart that is over its limit."""
        self.follow(residual.value, minutes)
        caution, alarm = 1 + _SMALL_SAMPLE_MINUTES / max(self.minutes, _LEARNING_MINUTES), None
        unloaded = self.anchor + self.unexplained(self.baseline)
        for chart in self.charts[:1] if scale.is_thermostat else self.charts:
            chart.add(residual.value - self.baseline, residual.slack, minutes)
            side, brevity = chart.side, 1 + scale.minutes / chart.span
            # A return to the anchor is no fault, and a load may grow.
            by_load = side * (self.anchor - self.baseline) + max(side * self.load, 0)
            size = abs(chart.mean) - chart.slack - max(by_load, 0)
            margin, noise = 1 + _MARGIN * caution, residual.noise / chart.span
            ceiling = brevity * (scale.furthest + scale.shift - side * unloaded) + noise
            limit = min(math.hypot(margin * max(chart.peak, noise), caution * brevity * scale.shift), ceiling)
            if size > limit and side * residual.value > residual.harmless and self.is_ready:
                # The chart is held near its limit, so that it falls back soon after the fault ends.
                chart.mean -= side * max(size - (1 + _MARGIN) * max(limit, scale.shift), 0)
                alarm = alarm or chart
                size = abs(self.level - self.baseline) if scale.may_switch else limit
            chart.highest = max(chart.highest, size)
        if not self.is_ready:
            self._learn_first_level(residual, minutes, scale)
        elif not alarm:
            self._move_baseline(residual, minutes, scale)
        return alarm

    def accept(self, most: float = math.inf) -> None:
        """Go on from the present level, which a load of up to `most` explains.

        That does not add to the last load, or a door now and then would hide a drift.
        """
        self.load = clip(_LOAD_GROWTH * (self.level - self.anchor), max(abs(self.load), most))
        self.baseline, self.minutes = self.level, min(self.minutes, _SMALL_SAMPLE_MINUTES)
        self.charts = [Chart(each.span, peak=each.peak) for each in self.charts]

    def _move_baseline(self, residual: Residual, minutes: int, scale: ResidualScale) -> None:
        self.minutes += minutes
        self.baseline = ewma(self.baseline, residual.value, minutes, scale.baseline_minutes)
        beyond = self.unexplained(self.baseline)
        self.baseline -= beyond - clip(beyond, scale.wander + residual.spread)
        if self.load * (self.baseline - self.anchor - self.load) < 0:
            self.load = ewma(self.load, self.baseline - self.anchor, minutes, _MEMORY_MINUTES)

    def _learn_first_level(self, residual: Residual, minutes: int, scale: ResidualScale) -> None:
        if residual.slack > scale.wander:  # a chamber on the move shows nothing of where it will rest
            self.minutes = min(self.minutes, 0)
        is_plausible = scale.must_start_well or abs(self.level) < scale.furthest
        self.minutes = max(self.minutes + (minutes if is_plausible else -minutes), -_MOST_OWED_MINUTES)
        self.baseline += (residual.value - self.baseline) * minutes / max(self.minutes, minutes)
        self.anchor = clip(self.baseline, scale.wander / 2 if scale.may_start_loaded else scale.furthest)
        self.load = self.baseline - self.anchor if scale.may_start_loaded else 0.0
        if self.minutes <= _LEVEL_MINUTES:
            self.charts = [Chart(span) for span in _SPANS]
