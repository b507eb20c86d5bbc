"""Small searches and in-memory markets, so that whole pipelines run in a moment."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from forecasting.decompose import emd, vmd
from forecasting.futures import learners
from forecasting.futures.market import load_market
from forecasting.futures.options import Options
from forecasting.futures.prices import prices_in
from forecasting.neural.design import Budget, Size


def remembering(decompose):
    """Many tests decompose the same prices. The key is all of the input, so no look-ahead can hide here."""
    known = {}

    def remembered(signals, modes):
        key = signals.tobytes(), signals.shape, modes
        if key not in known:
            known[key] = decompose(signals, modes)
        return known[key].copy()

    return remembered


VMD, SIFT = remembering(vmd.vmd), remembering(emd._oscillations)


def shrink_searches(monkeypatch, epochs, batch=48):
    monkeypatch.setattr(vmd, "vmd", VMD)
    monkeypatch.setattr(emd, "_oscillations", SIFT)
    budget = Budget(4, 1, smallest=Size(3, batch, epochs, 4), largest=Size(4, batch, epochs, 8))
    monkeypatch.setattr(learners, "BUDGETS", dict.fromkeys(learners.BUDGETS, budget))
    monkeypatch.setattr(learners, "UNTUNED", budget.largest)


def market_of(prices, target=None, **options):
    source = prices if isinstance(prices, Path) else partial(prices_in, prices, "prices")
    return load_market(source, target, Options(**options))


def bars(rows=600, seed=0, spread=10.0, dates=None):
    """A random walk of 30 ticks a day, as bars. `spread` is a day's standard deviation, or each day's."""
    ticks = np.random.default_rng(seed).normal(size=(rows, 30)) * np.reshape(spread, (-1, 1)) / 30**0.5
    path = 3000 + ticks.cumsum().reshape(rows, 30)
    columns = {"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}
    dates = pd.bdate_range("2021-01-04", periods=rows) if dates is None else dates
    return pd.DataFrame({**columns, "settle": path.mean(1)}, dates.rename("date")).round(2)
