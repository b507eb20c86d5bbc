"""The paper's SVR, LightGBM and Chronos-2. Each gives RH one horizon after each of the `times`.

Ours learns each minute, so the first two are fitted again every hour of a log on all that is known by then.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from chamber.channels import RH
from chamber.forecast.analogues import daily_changes, daily_forecasts
from chamber.forecast.history import (
    changes_after,
    example_times,
    latest_readings,
    lookup,
    rows_of,
    working_channels,
)
from chamber.forecast.paper import PaperTrainer
from chamber.forecast.physics import PhysicsForecast
from chamber.forecast.rows import SplitLog
from chamber.series import Floats, Integers, Series
from forecasting.optimisers.ipso import Ipso

_LAGS = np.array([1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 120, 300])
_CONTEXT_ROWS = 512
_REFIT_ROWS, _MOST_REFITS = 60, 100


def _refitted(rows: SplitLog, times: Integers, change: Callable[[Series, Integers], Floats]) -> Floats:
    """`change` is given what was known at the first of some times, and forecasts from each of them."""
    series = rows.minutes.means()
    spans = np.array_split(times, min(-(-len(times) // _REFIT_ROWS), _MOST_REFITS))
    changes = [
        change(rows_of(series, slice(series.times.searchsorted(span[0], "right"))), span) for span in spans
    ]
    return np.asarray(lookup(series.select([RH]), times)[:, 0] + np.concatenate(changes))


def paper_change(model: Any, series: Series, times: Integers) -> Floats:
    return model.forecast(series, PhysicsForecast(times, *[np.empty(0)] * 5)).rh[:, -1]


def paper(rows: SplitLog, times: Integers) -> Floats:
    series, tuning = rows.minutes.means(), PaperTrainer(rows.learnt, rows.horizon).tune(Ipso, 0)

    def change(known: Series, span: Integers) -> Floats:
        return paper_change(PaperTrainer(known, rows.horizon).fit(tuning.c, tuning.gamma), series, span)

    return _refitted(rows, times, change)


def lightgbm(rows: SplitLog, times: Integers) -> Floats:
    """The change in RH from the clock, earlier days, and every channel's level and changes over five hours.

    The number of trees is chosen once, by early stopping on the last fifth of the rows that ours is tuned on.
    """
    import lightgbm

    series, horizon = rows.minutes.means(), rows.horizon
    every = example_times(series, horizon)
    levels = latest_readings(series, every, series.channels)
    lagged = levels[:, None] - latest_readings(series, every[:, None] - 60 * _LAGS, series.channels)
    daily = daily_forecasts(daily_changes(series, every, horizon))
    inputs = np.column_stack([levels, lagged.reshape(len(every), -1), every % 86400, daily])
    changes = changes_after(series, every, horizon, (RH,))[:, 0]
    settings = {"learning_rate": 0.06, "num_leaves": 15, "feature_fraction": 0.5, "max_bin": 127}
    settings |= {"verbose": -1, "num_threads": 1}
    taught = len(example_times(rows.learnt, horizon))
    split = int(0.8 * taught)
    trial = lightgbm.train(
        settings,
        lightgbm.Dataset(inputs[: split - horizon], changes[: split - horizon]),
        num_boost_round=400,
        valid_sets=[lightgbm.Dataset(inputs[split:taught], changes[split:taught])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )

    def change(known: Series, span: Integers) -> Floats:
        count = len(example_times(known, horizon))
        # Some trees at least, or a validation span unlike what follows would leave it nothing to learn with.
        fitted = lightgbm.train(
            settings, lightgbm.Dataset(inputs[:count], changes[:count]), max(trial.best_iteration, 30)
        )
        return fitted.predict(inputs[every.searchsorted(span)])

    return _refitted(rows, times, change)


@cache
def _pipeline() -> Any:
    import torch
    from chronos import Chronos2Pipeline  # type: ignore[import-untyped]

    torch.set_num_threads(1)
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2")


def chronos(rows: SplitLog, times: Integers) -> Floats:
    """The 5%, 50% and 95% quantiles, from 512 rows at the log's own period, with other channels as
    covariates.
    """
    series = rows.minutes.means().select(working_channels(rows.learnt, rows.learnt.times))
    period = int(np.median(np.diff(series.times)))
    contexts = lookup(series, times[:, None] + period * np.arange(1 - _CONTEXT_ROWS, 1))
    inputs = [
        {"target": context[0], "past_covariates": dict(zip(series.channels[1:], context[1:], strict=True))}
        for context in contexts.astype(np.float32).transpose(0, 2, 1)
    ]
    steps = 60 * rows.horizon // period
    quantiles, _ = _pipeline().predict_quantiles(
        inputs, prediction_length=steps, quantile_levels=[0.05, 0.5, 0.95], batch_size=64
    )
    return np.array([each[0, -1].tolist() for each in quantiles])
