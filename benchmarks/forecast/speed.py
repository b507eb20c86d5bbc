"""CPU time of tuning beside a plain swarm, and of forecasting, backtesting and training."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import numpy as np

from benchmarks.forecast.cache import remembered
from benchmarks.forecast.logs import FIRST_SEED, HORIZON, simulate
from benchmarks.forecast.paper_case import PaperCase
from chamber.config.chamber import ForecastConfig
from chamber.forecast.backtest import backtest
from chamber.forecast.forecaster import Forecaster
from chamber.forecast.rows import split_log
from chamber.forecast.training import Candidate
from chamber.minutes import downsample, each_minute
from chamber.physics.observer import Observer
from chamber.physics.priors import ChamberSize
from chamber.series import Floats, Series
from forecasting.optimisers.ipso import Ipso
from forecasting.optimisers.search import search
from forecasting.tuning import PAPER_LOWER, PAPER_UPPER
from simulators.plant import CHANNELS

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def _race(log: Series) -> Floats:
    """Seconds and test error for the plain swarm, then for ours; and the points that ours measured."""
    case, fresh = PaperCase(log), PaperCase(log)
    error = case.trainer.error.__wrapped__  # type: ignore[attr-defined]  # the plain swarm remembers nothing
    plain_seconds, plain = timed(
        lambda: search(Ipso, lambda points: [error(*point) for point in points], PAPER_LOWER, PAPER_UPPER)
    )
    seconds, tuning = timed(lambda: fresh.trainer.tune(Ipso, seed=0))
    errors = case.test_ratio(*plain.best), case.test_ratio(tuning.c, tuning.gamma)
    return np.array([plain_seconds, errors[0], seconds, errors[1], tuning.measured])


def print_tuning(logs: Iterable[tuple[str, Series]]) -> None:
    print("\n| Log | Plain swarm | Ours | Points fitted | Faster by | Test RMSE, ours ÷ plain |")
    print("|---" * 6 + "|")
    ratios = []
    for name, log in logs:
        plain_seconds, plain_error, seconds, error, measured = remembered("race", log, partial(_race, log))
        ratios.append((plain_seconds / seconds, error / plain_error))
        times = f"{plain_seconds:.0f} s | {seconds:.1f} s | {measured:.0f}"
        print(f"| {name} | {times} | {ratios[-1][0]:.0f}× | {ratios[-1][1]:.3f} |", flush=True)
    faster, error = np.exp(np.log(ratios).mean(axis=0))
    print(f"| **Geometric mean** | | | | {faster:.0f}× | {error:.3f} |")


def print_costs() -> None:
    config, log = ForecastConfig(), simulate("mixed", FIRST_SEED, 4, CHANNELS)
    minutes, observer = downsample(log), Observer.of(log.channels, ChamberSize())
    three_days = minutes.rows(slice(4320))
    training, model = timed(lambda: Candidate(three_days, observer, config, seed=0).fit())
    forecaster = Forecaster(log.channels, config, three_days.means())
    forecaster.adopt(model, 1)
    day = each_minute(minutes.rows(slice(4320, None)))
    step = timed(lambda: [(observer.update(minute), forecaster.step(minute, observer)) for minute in day])[0]
    rows = split_log(three_days.means(), HORIZON)
    costs = {
        "A minute's observing, forecasting and learning": f"{1000 * step / len(day):.1f} ms",
        "Tuning, trial and fit on three days": f"{training:.1f} s",
        "Backtest of three days": f"{timed(lambda: backtest(rows))[0]:.1f} s",
    }
    print("\n| Work, with 12 channels | CPU time |\n|---|---|")
    for work, cost in costs.items():
        print(f"| {work} | {cost} |")
