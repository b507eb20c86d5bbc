"""Choosing what to learn from, so that a year of history costs no more than a week."""

import numpy as np

from chamber.channels import RH
from chamber.model.history import answered, changes_after, lookup
from chamber.series import Integers, Series


def example_times(history: Series, horizon: int) -> Integers:
    return answered(history, horizon, history.times[0], history.times[-1])


def eventful(history: Series, times: Integers, horizon: int, limit: int) -> Integers:
    """At most `limit` of the times: about half spread evenly, and half where RH had just been moving."""
    if len(times) <= limit:
        return times
    moved = np.abs(np.nan_to_num(changes_after(history, times - 60 * horizon, horizon, (RH,))[:, 0]))
    shares = np.cumsum(moved + moved.mean() + 1e-9)
    return times[np.unique(np.searchsorted(shares, np.linspace(0, shares[-1], limit)))]


def working_channels(history: Series, times: Integers) -> tuple[str, ...]:
    """RH, then the other channels that gave readings at a fair share of the times."""
    known = (~np.isnan(lookup(history, times))).mean(axis=0)
    return (
        RH,
        *(name for name, share in zip(history.channels, known, strict=True) if share > 0.02 and name != RH),
    )
