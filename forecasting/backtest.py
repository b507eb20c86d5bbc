"""Holds a backtest's forecasts beside the actual values, and scores them."""

from dataclasses import dataclass

import numpy as np

from forecasting import metrics
from forecasting.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Backtest:
    """Holds one entry for each forecast. `actual` is NaN where the data has no answer."""

    rows: Integers  # from which each was issued
    predicted: Floats
    lower: Floats
    upper: Floats
    no_change: Floats
    actual: Floats

    def answered(self) -> "Backtest":
        known = ~np.isnan(self.actual)
        return Backtest(**{name: column[known] for name, column in vars(self).items()})

    def largest_moves(self) -> Flags:
        """Mark the tenth of the answered forecasts after which the value moved most."""
        moves = np.abs(self.actual - self.no_change)
        return np.asarray(moves >= np.nanquantile(moves, 0.9))

    def summary(self) -> dict[str, float]:
        """Return MAE, RMSE, R², MAPE and interval coverage, and the same errors for no change."""
        scored = self.answered()
        measures = {"mae": metrics.mae, "rmse": metrics.rmse, "r2": metrics.r_squared, "mape": metrics.mape}
        return {
            "count": len(scored.rows),
            **{name: measure(scored.actual, scored.predicted) for name, measure in measures.items()},
            **{
                f"no_change_{name}": measure(scored.actual, scored.no_change)
                for name, measure in measures.items()
            },
            "coverage": metrics.coverage(scored.actual, scored.lower, scored.upper),
        }


def answers(values: Floats, horizon: int, times: Integers | None = None) -> Floats:
    """Return each row's value one horizon later, or NaN where there is no such row.

    `horizon` counts rows, or the units of `times` where the rows are not evenly spaced.
    """
    times = np.arange(len(values)) if times is None else times
    later = np.minimum(np.searchsorted(times, times + horizon), len(times) - 1)
    return np.where(times[later] == times + horizon, values[later], np.nan)
