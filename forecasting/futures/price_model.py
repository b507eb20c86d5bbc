"""A fitted price model, and its forecasts for each period after those it learnt from."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

from forecasting.arrays import Floats
from forecasting.backtest import Backtest, Calibrated, walk_forward
from forecasting.futures.inputs import Inputs, Samples
from forecasting.futures.learners import SearchRecord, Svrs
from forecasting.futures.market import Market
from forecasting.futures.models import MODELS, Protocol
from forecasting.futures.trust import trust
from forecasting.intervals import AdaptiveConformal

if TYPE_CHECKING:
    from forecasting.neural.ensemble import Networks


@dataclass(frozen=True)
class Training:
    """How a model came about, for the reader of its results."""

    first_day: str
    validated_from: str
    last_day: str
    seed: int
    budget: str
    search: SearchRecord
    residual_ratios: list[float]  # in percent, for K = 1, 2, ...; empty if K was not chosen by them
    ranking: dict[str, float]  # each input's share of the attention, largest first
    left_out: list[str]  # the file's columns that showed no lead


@dataclass(frozen=True)
class Forecasts:
    """`walk` has a forecast from every row from `first` on, the last one still unanswered."""

    first: int
    walk: Backtest
    trust: Floats
    unshrunk: Floats  # the forecasts that full trust would have given
    modes: Floats


@dataclass(frozen=True)
class PriceModel:
    name: str
    protocol: Protocol
    inputs: Inputs
    learner: "Networks | Svrs | None"
    # The record that trust and intervals start from: outputs for rows held out of training, and the truth.
    outputs: Floats
    outcomes: Floats
    training: Training

    @property
    def looks_ahead(self) -> bool:
        return self.protocol is Protocol.PAPER

    def rows_learnt(self, market: Market) -> int:
        """How many of the market's first prices cannot be used to test this model."""
        seen = market.rows_before(datetime.fromisoformat(self.training.last_day) + timedelta(days=1))
        return max(seen, MODELS[self.name].fewest_prices)

    def forecast(self, market: Market) -> Forecasts:
        """Walk forward from the last price that the model learnt from. Trust and intervals keep learning."""
        first = self.rows_learnt(market) - 1
        samples = self._samples(market, first)
        outputs = np.zeros(len(samples.base))
        if self.learner:
            outputs = self.learner.predict(samples.windows).mean(axis=0)
        weights = self._weights(outputs, samples.targets)
        predicted = samples.base + samples.unit * weights * outputs

        conformal = AdaptiveConformal()
        conformal.remember(self.outcomes - weights[0] * self.outputs)
        forecaster = Calibrated(
            lambda row: predicted[row - first], 1, lambda row: samples.unit[row - first], conformal
        )
        walk = walk_forward(forecaster, market.prices, 1, first)
        return Forecasts(first, walk, weights, samples.base + samples.unit * outputs, samples.modes)

    def _samples(self, market: Market, first: int) -> Samples:
        if self.looks_ahead and self.learner:
            start = market.rows_before(datetime.fromisoformat(self.training.first_day))
            return self.inputs.whole_series(market, start).between(first - start, None)
        return self.inputs.past_only(market, first)

    def _weights(self, outputs: Floats, outcomes: Floats) -> Floats:
        if self.looks_ahead:
            return np.ones(len(outputs))
        said, happened = np.append(self.outputs, outputs), np.append(self.outcomes, outcomes)
        return np.array(
            [trust(said[:known], happened[:known]) for known in range(len(self.outputs), len(said))]
        )
