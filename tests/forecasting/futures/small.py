"""Small searches and in-memory markets, so that whole pipelines run in a moment."""

from pathlib import Path

from forecasting.futures import learners
from forecasting.futures.market import Market
from forecasting.futures.models import Effort
from forecasting.neural.design import Budget, Size


def shrink_searches(monkeypatch, epochs, batch=48):
    budget = Budget(4, 1, smallest=Size(3, batch, epochs, 4), largest=Size(4, batch, epochs, 8))
    monkeypatch.setattr(learners, "BUDGETS", dict.fromkeys(Effort, budget))
    monkeypatch.setattr(learners, "UNTUNED", budget.largest)


def market_of(frame, named=()):
    return Market(Path("prices.csv"), frame["close"], frame.drop(columns="close"), list(named), [])
