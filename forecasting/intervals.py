"""Calibrates adaptive conformal intervals on the errors of forecasts that have fallen due.

The half-width is the conformal quantile of recent errors, times a factor that grows with each miss and
shrinks with each hit. The factor stays bounded only if the share of misses tends to the one asked for,
whatever the errors do: the idea of Gibbs and Candès's adaptive conformal inference, applied to the width.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from forecasting.arrays import Floats

_COVERAGE = 0.9
_MEMORY = 400  # errors
_RATE = 0.02  # a miss is known only a horizon late, so a quicker correction would overshoot
MIN_ERRORS = 9  # the fewest that define a 90% conformal quantile
# Without a limit a flat spell, in which nothing can miss, would wind the factor down for ever.
_LOG_FACTOR_LIMIT = 2.5


@dataclass
class AdaptiveConformal:
    errors: Floats = field(default_factory=lambda: np.empty(0))
    log_factor: float = 0.0

    def half_width(self, scale: float = 1.0) -> float | None:
        """Return the half-width for an error expected in proportion to `scale`, or None until calibrated."""
        count = len(self.errors)
        if count < MIN_ERRORS:
            return None
        rank = min(math.ceil((count + 1) * _COVERAGE), count) - 1
        return float(np.partition(self.errors, rank)[rank]) * math.exp(self.log_factor) * scale

    def remember(self, errors: Floats) -> None:
        """Add errors, already divided by their scales, of forecasts that had no interval."""
        # They are saved every minute, so they are kept small.
        self.errors = np.concatenate([self.errors, np.abs(errors)], dtype="<f4")[-_MEMORY:]

    def update(self, error: float, half_width: float | None, scale: float = 1.0) -> None:
        """Learn from a forecast's error, given the half-width and scale that it was issued with."""
        self.remember(np.array([error / scale]))
        if half_width is not None:
            misses = 1 if abs(error) > half_width else 0
            step = _RATE * (misses - (1 - _COVERAGE))
            self.log_factor = min(max(self.log_factor + step, -_LOG_FACTOR_LIMIT), _LOG_FACTOR_LIMIT)
