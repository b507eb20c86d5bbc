"""Scores a model on the test span, and gives the verdict and the forecast that follows from it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from forecasting import metrics
from forecasting.backtest import Backtest, answers
from forecasting.futures.intervals import interval_multiple, latest_multiples, move_scale
from forecasting.futures.market import Market
from forecasting.futures.moves import rolls_ahead
from forecasting.futures.options import LOOK_AHEAD_WARNING, NO_CHANGE
from forecasting.futures.price_model import PriceModel
from forecasting.futures.skill import choose_baseline, judge


@dataclass(frozen=True)
class NextForecast:
    """Holds the forecast of the price a horizon after the last."""

    date: str
    model: str  # whose forecast this is: the one asked for only if it beat the baseline
    learnt_to: str
    predicted: float
    lower: float
    upper: float
    quantiles: dict[str, float]  # by probability
    across_roll: tuple[float, float] | None  # the interval should the contract change; None if it never has


class Result:
    """Scores a model's forecasts of the prices from row `first` on, but none issued before it had learnt."""

    def __init__(self, model: PriceModel, market: Market, level: float, first: int = 0) -> None:
        # The baseline is the latest value of this column, or of the price if it is None. A model file of
        # version 1 names no column.
        self.baseline = model.inputs.anchor or choose_baseline(market.head(model.first_row(market) + 1))
        self.baseline_name = "no change" if self.baseline is None else f"the latest {self.baseline!r}"
        self.naive = market.latest(self.baseline)  # the baseline's forecast from every row
        if not model.learner:
            model = replace(model, inputs=replace(model.inputs, anchor=self.baseline))
        horizon = model.inputs.horizon
        self.model, self.market, self.level, self.horizon = model, market, level, horizon
        # If the model is fitted again with the test span, `newest` becomes the forecasts of that fit.
        self.tested = self.newest = model.forecast(market)
        self.scale = move_scale(market, horizon)
        predicted, actual = self.tested.predicted, answers(market.prices, horizon)
        width = self.scale.usual * interval_multiple(actual - predicted, self.scale.usual, horizon, level)
        rows = np.arange(max(self.tested.first, first - horizon), len(actual) - horizon)
        columns = predicted, predicted - width, predicted + width, market.prices, actual
        self.scored = Backtest(rows, *(column[rows] for column in columns))
        self.dates = market.dates[rows + horizon]  # of the prices that the scored forecasts were for
        self.verdict = judge(self.scored, self.naive[rows], self.baseline_name, horizon, model.looks_ahead)

    @property
    def predictions(self) -> pd.DataFrame:
        columns = {name: getattr(self.scored, name) for name in ("predicted", "lower", "upper", "actual")}
        return pd.DataFrame(columns, self.dates)

    @cached_property
    def scores(self) -> dict[str, float]:
        scored = self.scored
        summary, actual, naive = scored.summary(), scored.actual, self.naive[scored.rows]
        unshrunk = self.tested.unshrunk[scored.rows - self.tested.first]
        baseline_rmse = metrics.rmse(actual, naive)
        rolled = rolls_ahead(self.market.steps, self.horizon)[scored.rows] > 0
        widened = (scored.upper - scored.predicted) * (self.scale.across_roll / self.scale.usual)[scored.rows]
        return summary | {
            "baseline_mape": metrics.mape(actual, naive),
            "baseline_mae": metrics.mae(actual, naive),
            "baseline_rmse": baseline_rmse,
            "rmse_ratio": summary["rmse"] / (baseline_rmse or math.nan),
            "unshrunk_rmse_ratio": metrics.rmse(actual, unshrunk) / (baseline_rmse or math.nan),
            "unshrunk_mape": metrics.mape(actual, unshrunk),
            "winkler": metrics.winkler(actual, scored.lower, scored.upper, self.level),
            "roll_count": int(rolled.sum()),
            "roll_coverage": metrics.coverage(actual[rolled], scored.lower[rolled], scored.upper[rolled]),
            "roll_interval_coverage": metrics.coverage(
                (actual - scored.predicted)[rolled], -widened[rolled], widened[rolled]
            ),
        }

    @cached_property
    def next(self) -> NextForecast:
        """Forecast by the newest fit if the test found skill and it is trusted, or else by the baseline."""
        market, model = self.market, self.newest.model
        if self.verdict.outcome == "better" and self.newest.trust[-1]:
            predicted, name, learnt_to = self.newest.predicted, model.name, model.training.last_day
        else:
            predicted, name, learnt_to = self.naive, NO_CHANGE, market.day(-1)
        multiples = latest_multiples(market, predicted, self.scale.usual, self.horizon, self.level)
        centre, usual = float(predicted[-1]), float(self.scale.usual[-1])
        quantiles = {
            round(0.5 + side * level / 200, 6): centre + side * usual * multiple
            for level, multiple in {0: 0.0, **multiples}.items()
            for side in (-1, 1)
        }
        width = usual * multiples[self.level]
        wider = float(self.scale.across_roll[-1]) * multiples[self.level]
        return NextForecast(
            f"{market.upcoming(self.horizon)[-1]:%Y-%m-%d}",
            name,
            learnt_to,
            centre,
            centre - width,
            centre + width,
            {f"{probability:g}": quantiles[probability] for probability in sorted(quantiles)},
            (centre - wider, centre + wider) if market.steps["rolls"].any() else None,
        )

    def as_data(self, *, for_next: bool = False) -> dict[str, Any]:
        """Describe the model tested, or with `for_next` its refit, for JSON. What is undefined is None."""
        market, forecasts = self.market, self.newest if for_next else self.tested
        model, days = forecasts.model, list(self.dates.strftime("%Y-%m-%d"))
        span = {"first_day": min(days, default=None), "last_day": max(days, default=None)}
        data = {
            "file": str(market.source),
            "target": market.close.name,
            "model": model.name,
            "protocol": model.protocol,
            "level": self.level,
            "baseline": self.baseline or market.close.name,
            "looks_ahead": model.looks_ahead,
            "warning": LOOK_AHEAD_WARNING if model.looks_ahead else None,
            "test": {**span, "learnt_to": self.model.training.last_day, **self.scores},
            "verdict": self.verdict,
            "trust": forecasts.trust[-1],
            **asdict(model.inputs),
            "training": model.training,
            "rolls": list(market.dates[market.steps["rolls"] > 0].strftime("%Y-%m-%d")),
            "notes": market.notes,
        }
        if not model.looks_ahead:
            naive = {"no_change": market.prices[-1], "baseline": self.naive[-1]}
            data["next"] = {"after": market.day(-1), **naive, **asdict(self.next)}
        return dict(to_jsonable_python(data, inf_nan_mode="null"))


def contract_names(results: Sequence[Result]) -> list[str]:
    """Name the contracts as briefly as will tell them apart."""
    markets = [result.market for result in results]
    files = [market.source.name for market in markets]
    if len(set(files)) < len({market.source for market in markets}):
        files = [str(market.source) for market in markets]
    if len(set(files)) == len(files):
        return files
    return [f"{file}: {market.close.name}" for file, market in zip(files, markets, strict=True)]
