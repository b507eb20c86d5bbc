"""Backtests: one model, or the paper's whole table, over a test span."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from joblib import Parallel, delayed, parallel_config

from forecasting.backtest import Backtest, Estimate
from forecasting.errors import InputError
from forecasting.futures.fitting import fit
from forecasting.futures.learners import Settings
from forecasting.futures.market import Market
from forecasting.futures.price_model import Forecasts, PriceModel
from forecasting.futures.verdict import Verdict, judge
from forecasting.optimisers.search import Progress

TEST_SHARE = 0.2
LONGEST_DEFAULT_TEST = 250


@dataclass(frozen=True)
class Result:
    market: Market
    model: PriceModel
    forecasts: Forecasts
    scored: Backtest  # the test span
    verdict: Verdict

    @property
    def days(self) -> list[str]:
        """The date of the price that each scored forecast was for."""
        return [self.market.day(row + 1) for row in self.scored.rows]

    @property
    def next(self) -> Estimate:
        walk = self.forecasts.walk
        return Estimate(float(walk.predicted[-1]), float(walk.lower[-1]), float(walk.upper[-1]))


def first_tested(market: Market, test_from: datetime | None) -> int:
    rows = len(market.close)
    if test_from is None:
        return rows - min(round(TEST_SHARE * rows), LONGEST_DEFAULT_TEST)
    if (first := market.rows_before(test_from)) == rows:
        raise InputError(
            f"{market.source}: --test-from {test_from:%Y-%m-%d} is after the last price ({market.day(-1)}). "
            "Choose an earlier date."
        )
    return first


def evaluate(model: PriceModel, market: Market, first: int = 0) -> Result:
    """Score the forecasts of prices from row `first` on, leaving out any that the model learnt from."""
    forecasts = model.forecast(market)
    tested = forecasts.walk.rows >= first - 1
    scored = Backtest(**{name: column[tested] for name, column in vars(forecasts.walk).items()}).answered()
    return Result(market, model, forecasts, scored, judge(scored, looks_ahead=model.looks_ahead))


def backtest(
    market: Market,
    settings: Settings,
    test_from: datetime | None = None,
    validate_from: datetime | None = None,
    progress: Progress | None = None,
) -> Result:
    return evaluate(fit(market, first_tested(market, test_from), settings, validate_from, progress), market)


def compare(
    market: Market,
    settings: Settings,
    models: Sequence[str],
    test_from: datetime | None = None,
    validate_from: datetime | None = None,
) -> Iterator[Result]:
    """Each model's result as it is ready. Workers take whole models, last first: the searches come last."""
    jobs = (
        delayed(_alone)(market, replace(settings, model=name), test_from, validate_from)
        for name in reversed(models)
    )
    yield from Parallel(batch_size=1, return_as="generator_unordered")(jobs)


def _alone(
    market: Market, settings: Settings, test_from: datetime | None, validate_from: datetime | None
) -> Result:
    with parallel_config(backend="sequential"):
        return backtest(market, settings, test_from, validate_from)
