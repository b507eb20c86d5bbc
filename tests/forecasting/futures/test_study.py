"""Whole pipelines: they never look ahead, find what is planted, and find nothing in a random walk."""

from unittest.mock import Mock

import numpy as np
import pytest

from forecasting.futures import inputs, price_model, study
from forecasting.futures.options import DEFAULT_MODEL, MODELS, Options
from forecasting.futures.price_model import fit
from forecasting.futures.prices import simulate
from forecasting.futures.result import Result
from forecasting.neural import sizing, training
from tests.forecasting.futures.small import bars, market_of, remembering, shrink_searches


@pytest.fixture(autouse=True)
def small_searches(monkeypatch):
    shrink_searches(monkeypatch, epochs=60)


@pytest.fixture
def trained_once(monkeypatch):
    """Two runs share a network only if all that it is trained on is the same, so a leak still shows."""
    fit_networks = remembering(training.fit_networks)
    for module in (sizing, training):
        monkeypatch.setattr(module, "fit_networks", fit_networks)


def rmse_ratio(result):
    scores = result.scored.summary()
    return scores["rmse"] / scores["no_change_rmse"]


def scored_on(market, options, test_from):
    """The result on the test span. The refit, which comes after it, is left out to save time."""
    return Result(fit(market, test_from - options.periods_ahead + 1, options), market, options.level)


def issued(frame, settings, test_from, count, **options):
    """The first forecasts of the test span."""
    scored = scored_on(market_of(frame, **options), settings, test_from).scored
    return np.array([scored.predicted, scored.lower, scored.upper])[:, :count]


def altered_from(frame, row):
    altered = frame.copy()
    altered.iloc[row:] = 3 * simulate(len(frame), cycles=80, seed=9).iloc[row:]
    return altered


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.usefixtures("trained_once")
def test_altering_later_prices_and_factors_changes_no_earlier_forecast(model, monkeypatch):
    shrink_searches(monkeypatch, epochs=40, batch=64, choice=True)
    monkeypatch.setattr(inputs, "MODE_WINDOW", 16)
    frame, settings = simulate(91, lead=0.98), Options(model=model, budget="quick")

    original = issued(frame, settings, 85, count=5)
    altered = issued(altered_from(frame, 88), settings, 85, count=5)

    # The first four are issued from rows 84 to 87. They must not be mere copies of the last price.
    assert np.array_equal(original[:, :4], altered[:, :4])
    assert (original[:, 4] != altered[:, 4]).all()
    assert model == "no-change" or (original[0, :4] != frame["close"].to_numpy()[84:88]).all()


@pytest.mark.parametrize("model", ["no-change", "jade-attention-lstm"])
@pytest.mark.usefixtures("trained_once")
def test_several_periods_ahead_no_later_bar_or_roll_changes_an_earlier_forecast(model):
    frame = bars(200).assign(hold=9000 - 200 * (np.arange(200) % 30))
    frame[["open", "high", "low", "close"]] += 150 * np.sin(np.arange(200) / 2)[:, None]
    altered, settings = frame.drop(columns="settle"), Options(model=model, horizon=3)
    altered.iloc[183:] *= 3

    original, altered = (issued(each, settings, 180, 7) for each in (frame.drop(columns="settle"), altered))

    # The first six are issued from rows 177 to 182.
    assert np.array_equal(original[:, :6], altered[:, :6])
    assert (original[:, 6] != altered[:, 6]).all()
    assert model == "no-change" or (original[0, :6] != frame["close"].to_numpy()[177:183]).all()


@pytest.mark.usefixtures("trained_once")
def test_nothing_that_a_lag_hides_gets_in_by_another_column():
    frame = simulate(110, lead=0.98).rename(columns={"freight": "cbot_close"})
    frame = frame.assign(cbot_high=frame["cbot_close"] + 1, spread=frame["cbot_close"] - 5)
    altered = frame.copy()
    altered.iloc[102:, 1:] *= 3

    def forecasts(**options):
        return (issued(each, Options(model="rnn"), 100, 4, **options) for each in (frame, altered))

    # The fourth is issued from row 102, whose factors are known only on the next day.
    assert np.array_equal(*forecasts(factor=["cbot_close@1"]))
    assert not np.array_equal(*forecasts())


def test_no_network_trains_on_a_horizon_that_overlaps_one_it_is_judged_on(monkeypatch):
    learn = Mock(wraps=price_model.learn)
    monkeypatch.setattr(price_model, "learn", learn)

    fit(market_of(simulate(120)), 120, Options(model="bpnn", horizon=10))

    learn.assert_called_once()
    *_, targets, fold, members = learn.call_args.args
    assert not np.isnan(targets).any()
    assert fold.validate.start - (fold.train.stop - 1) == 10
    for trained, unseen in zip(members, np.array_split(np.arange(100), 5), strict=True):
        assert np.abs(trained[:, None] - unseen).min() == 10


@pytest.mark.usefixtures("trained_once")
def test_forecasts_are_the_same_if_the_file_ends_sooner():
    frame = simulate(130, cycles=60, lead=0.9)

    assert np.array_equal(issued(frame, Options(), 100, 2), issued(frame[:102], Options(), 100, 2))


def test_the_papers_protocol_fails_that_test():
    frame, settings = simulate(110), Options(protocol="paper", modes=4)

    assert (issued(frame, settings, 100, 4) != issued(altered_from(frame, 103), settings, 100, 4)).all()


def test_the_papers_protocol_beats_a_random_walk_and_says_why(monkeypatch):
    shrink_searches(monkeypatch, epochs=200, steps=4, batch=16)
    walk = simulate(250, seed=5)[["close"]]
    # The paper's network maps levels to a level, so it fails outside the range that it learnt.
    assert walk["close"][200:].between(*walk["close"][:180].agg(["min", "max"])).all()

    result = study.backtest(market_of(walk), Options(protocol="paper", modes=7))

    assert rmse_ratio(result) < 0.85
    assert "look-ahead" in result.verdict.text


def test_a_leading_factor_wins_and_is_ranked_first():
    result = scored_on(market_of(simulate(300, lead=0.85)), Options(), 240)

    assert rmse_ratio(result) < 0.7
    assert result.verdict.outcome == "better"
    assert next(iter(result.model.training.ranking)) == "freight"
    assert result.model.training.left_out == ["volume"]


@pytest.mark.parametrize("horizon", [1, 4])
def test_planted_cycles_win_and_narrow_the_interval(horizon):
    market = market_of(simulate(300, cycles=100))

    result, naive = (
        scored_on(market, Options(model=name, horizon=horizon), 240) for name in (DEFAULT_MODEL, "no-change")
    )

    assert rmse_ratio(result) < 0.7
    assert result.verdict.outcome == "better"
    assert result.scores["winkler"] < 0.85 * naive.scores["winkler"]
    assert result.scored.summary()["coverage"] > 0.8


def test_a_settlement_is_held_against_the_close_and_gets_no_claim_of_skill():
    frame = bars(400)

    result = study.backtest(market_of(frame, "settle"), Options(model="rnn"))

    scores = result.scores
    assert (result.baseline, result.verdict.outcome) == ("close", "no-skill")
    assert scores["baseline_rmse"] < 0.8 * scores["no_change_rmse"]
    assert scores["rmse_ratio"] == pytest.approx(1, abs=0.02)
    assert result.next.predicted == frame["close"].iloc[-1]


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_gets_no_claim_of_skill_and_honest_intervals(seed):
    frame = simulate(400, seed=seed)

    result = study.backtest(market_of(frame), Options(test_from=frame.index[200]))

    assert result.verdict.outcome == "no-skill"
    assert rmse_ratio(result) == pytest.approx(1, abs=0.02)
    assert 0.85 <= result.scored.summary()["coverage"] <= 0.95
    naive = study.backtest(market_of(frame), Options(model="no-change", test_from=frame.index[200]))
    widths = [each.scored.upper - each.scored.lower for each in (result, naive)]
    assert widths[0] == pytest.approx(widths[1], rel=0.1)


def test_a_crash_below_zero_breaks_nothing_and_the_intervals_recover():
    frame = simulate(200, lead=0.9)
    frame.iloc[[80, 165], 0] = -2000

    scored = scored_on(market_of(frame), Options(), 160).scored

    assert np.isfinite([scored.predicted, scored.lower, scored.upper]).all()
    assert (scored.upper - scored.lower)[-1] < 150


def test_a_seed_repeats_and_another_differs():
    frame = simulate(80, lead=0.98)

    first, again, other = (issued(frame, Options(seed=seed), 70, 3).tolist() for seed in (1, 1, 2))

    assert first == again != other
