"""Small searches and in-memory markets, so that whole pipelines run in a moment."""

import pickle
from copy import copy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from forecasting import decompose
from forecasting.futures import learners, market, prices, result, trading_days
from forecasting.futures.market import load_market
from forecasting.futures.options import Options
from forecasting.futures.prices import read_frame
from forecasting.neural.design import Budget, Size


def remembering(function):
    """Many tests work on the same prices. The key is all of the input, so no look-ahead can hide here."""
    known = {}

    def remembered(*arguments, **options):
        files = [each.read_bytes() for each in arguments if isinstance(each, Path) and each.is_file()]
        key = pickle.dumps((arguments, options, files, decompose.MOST_ITERATIONS))
        if key not in known:
            known[key] = function(*arguments, **options)
        return copy(known[key])

    return remembered


_REMEMBERED = [
    (module, name, remembering(getattr(module, name)))
    for module, name in [
        (decompose, "vmd"),
        (decompose, "_intrinsic_modes"),
        (prices, "read_table"),
        (market, "measure_steps"),
        (result, "move_scale"),
        (decompose, "whole_series_vmd"),
        (trading_days, "_yearly_holidays"),
    ]
]


def share_results(monkeypatch):
    for module, name, remembered in _REMEMBERED:
        monkeypatch.setattr(module, name, remembered)


def shrink_searches(monkeypatch, epochs, steps=3, batch=48, choice=False, vmd_iterations=30):
    """Without a `choice` of sizes, a search trains one network for all its candidates."""
    share_results(monkeypatch)
    monkeypatch.setattr(decompose, "MOST_ITERATIONS", vmd_iterations)
    largest = Size(steps, batch, epochs, 4)
    budget = Budget(4, 1, largest._replace(steps=2) if choice else largest, largest)
    monkeypatch.setattr(learners, "BUDGETS", dict.fromkeys(learners.BUDGETS, budget))
    monkeypatch.setattr(learners, "UNTUNED", largest)


def market_of(given, target=None, **options):
    source = given if isinstance(given, Path) else partial(read_frame, given, "prices")
    return load_market(source, target, Options(**options))


def bars(rows=600, seed=0, spread=10.0, dates=None):
    """A random walk of 30 ticks a day, as bars. `spread` is a day's standard deviation, or each day's."""
    ticks = np.random.default_rng(seed).normal(size=(rows, 30)) * np.reshape(spread, (-1, 1)) / 30**0.5
    path = 3000 + ticks.cumsum().reshape(rows, 30)
    columns = {"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}
    dates = pd.bdate_range("2021-01-04", periods=rows) if dates is None else dates
    return pd.DataFrame({**columns, "settle": path.mean(1)}, dates.rename("date")).round(2)
