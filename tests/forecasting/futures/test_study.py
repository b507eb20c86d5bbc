"""Whole pipelines: they never look ahead, find what is planted, and find nothing in a random walk."""

import numpy as np
import pytest

from forecasting.futures import study
from forecasting.futures.example import simulate
from forecasting.futures.learners import Settings
from forecasting.futures.models import MODELS, Effort, Protocol
from tests.forecasting.futures.small import market_of, shrink_searches


@pytest.fixture(autouse=True)
def small_searches(monkeypatch):
    shrink_searches(monkeypatch, epochs=60)


def rmse_ratio(result):
    scores = result.scored.summary()
    return scores["rmse"] / scores["no_change_rmse"]


def issued(frame, settings, test_from, count):
    walk = study.backtest(market_of(frame), settings, frame.index[test_from]).forecasts.walk
    return np.array([walk.predicted, walk.lower, walk.upper])[:, :count]


def altered_from(frame, row):
    altered = frame.copy()
    altered.iloc[row:] = 3 * simulate(len(frame), cycles=80, seed=9).iloc[row:]
    return altered


@pytest.mark.parametrize("model", MODELS)
def test_altering_later_prices_and_factors_changes_no_earlier_forecast(model, monkeypatch):
    shrink_searches(monkeypatch, epochs=40)
    frame, settings = simulate(110, lead=0.98), Settings(model, effort=Effort.QUICK)

    original = issued(frame, settings, 100, count=5)
    altered = issued(altered_from(frame, 103), settings, 100, count=5)

    # The first four are issued from rows 99 to 102. They must not be mere copies of the last price.
    assert np.array_equal(original[:, :4], altered[:, :4])
    assert (original[:, 4] != altered[:, 4]).all()
    assert model == "no-change" or (original[0, :4] != frame["close"].to_numpy()[99:103]).all()


def test_forecasts_are_the_same_if_the_file_ends_sooner():
    frame = simulate(130, cycles=60, lead=0.9)

    assert np.array_equal(issued(frame, Settings(), 100, 2), issued(frame[:101], Settings(), 100, 2))


def test_the_papers_protocol_fails_that_test():
    frame, settings = simulate(110), Settings(protocol=Protocol.PAPER, modes=4)

    assert (issued(frame, settings, 100, 4) != issued(altered_from(frame, 103), settings, 100, 4)).all()


def test_the_papers_protocol_beats_a_random_walk_and_says_why(monkeypatch):
    shrink_searches(monkeypatch, epochs=400, batch=16)
    walk = simulate(250, seed=5)[["close"]]
    # The paper's network maps levels to a level, so it fails outside the range that it learnt.
    assert walk["close"][200:].between(*walk["close"][:180].agg(["min", "max"])).all()

    result = study.backtest(market_of(walk), Settings(protocol=Protocol.PAPER, modes=7))

    assert rmse_ratio(result) < 0.85
    assert "look-ahead" in result.verdict.text


def test_a_leading_factor_wins_and_is_ranked_first():
    result = study.backtest(market_of(simulate(300, lead=0.85)), Settings())

    assert rmse_ratio(result) < 0.7
    assert result.verdict.outcome == "better"
    assert next(iter(result.model.training.ranking)) == "freight"
    assert result.model.training.left_out == ["volume"]


def test_planted_cycles_win():
    result = study.backtest(market_of(simulate(300, cycles=100)), Settings())

    assert rmse_ratio(result) < 0.7
    assert result.verdict.outcome == "better"


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_gets_no_claim_of_skill_and_honest_intervals(seed):
    frame = simulate(400, seed=seed)

    result = study.backtest(market_of(frame), Settings(), test_from=frame.index[200])

    assert result.verdict.outcome == "no-skill"
    assert rmse_ratio(result) == pytest.approx(1, abs=0.02)
    assert 0.85 <= result.scored.summary()["coverage"] <= 0.95


def test_a_crash_below_zero_breaks_nothing_and_the_intervals_recover():
    frame = simulate(200, lead=0.9)
    frame.iloc[[80, 165], 0] = -2000

    scored = study.backtest(market_of(frame), Settings()).scored

    assert np.isfinite([scored.predicted, scored.lower, scored.upper]).all()
    assert (scored.upper - scored.lower)[-1] < 150


def test_a_seed_repeats_and_another_differs():
    market = market_of(simulate(110, lead=0.98))

    first, again, other = (study.backtest(market, Settings(seed=seed)).next for seed in (1, 1, 2))

    assert first == again != other
