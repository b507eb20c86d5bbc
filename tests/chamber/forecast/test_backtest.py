from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from chamber import lockstep
from chamber.forecast.backtest import backtest
from chamber.forecast.history import rows_of
from chamber.forecast.rows import split_log
from chamber.records import Forecast
from chamber.series import Series
from chamber.storage.store import Store
from simulators.scenarios import make_plant
from tests.chamber.forecast.logs import recorded, series, stepped_day, without

CONFIG = """
data_dir = "data"
[[chamber]]
name = "hall"
[chamber.devices.plc]
url = "modbus-tcp://127.0.0.1:5020"
[chamber.channels]
chamber_rh = { device = "plc", address = 0 }
chamber_temp = { device = "plc", address = 1 }
dew_tank = { device = "plc", address = 3 }
"""


def scored(log, horizon=20, **options):
    return backtest(split_log(log, horizon), **options).backtest


def ratio(result):
    return result.summary()["rmse"] / result.summary()["no_change_rmse"]


@pytest.mark.parametrize("model", ["default", "paper", "physics", "no-change"])
def test_altering_the_future_changes_no_earlier_forecast_or_interval(model):
    # Holes just before the change would show any interpolation toward a later reading.
    log = without(rows_of(stepped_day(), slice(100, 450)), slice(296, 300), "dew_tank", "chamber_temp")
    altered = Series(log.times, log.channels, np.vstack([log.values[:300], log.values[300:] * 1.3]))
    one, other = scored(log, model=model), scored(altered, model=model)
    earlier = one.rows < 300
    assert earlier.sum() == 90
    for column in ("predicted", "lower", "upper"):
        assert getattr(one, column)[earlier].tolist() == getattr(other, column)[earlier].tolist()
        assert (getattr(one, column)[~earlier] != getattr(other, column)[~earlier]).all()


def test_the_backtest_and_the_daemon_issue_the_same_numbers(tmp_path):
    (tmp_path / "chamber.toml").write_text(CONFIG)
    # The daemon first trains after 190 minutes, which is 60% of these.
    lockstep.run(tmp_path / "chamber.toml", {"hall": make_plant("steps", 3, onset_minutes=100)}, minutes=317)
    with Store.open(tmp_path / "data") as store:
        log = store.minutes("hall").means()
        live = [each for each in store.records(Forecast, "hall") if each.model_version == 1]
    replayed = scored(log)
    assert len(live) >= 90 and live[0].issued == log.times[replayed.rows[0]]
    for column in ("predicted", "lower", "upper"):
        expected = [getattr(each.rh, column) for each in live]
        assert getattr(replayed, column)[: len(live)] == pytest.approx(expected, abs=1e-9)


def test_humidity_alone_is_enough():
    assert ratio(scored(stepped_day().select(["chamber_rh"]))) < 0.6


@pytest.mark.parametrize(("period", "horizon"), [(5, 20), (20, 20), (10, 60)])
def test_any_period_that_divides_the_horizon_will_do(period, horizon):
    log = rows_of(stepped_day(), slice(None, None, period))
    result = scored(log, horizon)
    assert len(result.rows) == len(log.times) - int(0.6 * len(log.times))
    assert ratio(result) < 0.7 and not np.isnan(result.lower).any()


def test_the_shortest_log_that_gives_a_model_has_intervals_from_the_first_forecast():
    result = scored(rows_of(stepped_day(), slice(0, 300, 5)))
    assert len(result.rows) == 24 and not np.isnan(result.lower).any()


def test_a_first_move_is_left_to_the_physics_after_a_history_at_rest():
    assert ratio(scored(recorded(make_plant("steps", seed=6, onset_minutes=420), 660))) < 0.3


def test_the_svr_beats_the_physics_alone_on_a_chamber_at_rest():
    log = recorded(make_plant("steady", seed=4), 900)
    assert ratio(scored(log)) < 0.85 * min(ratio(scored(log, model="physics")), 1)


def test_a_door_opened_at_the_same_time_each_day_is_not_expected():
    log = small_chamber(3 * 1440 + 660, range(600, 3 * 1440, 1440), noise=0.03).select(["chamber_rh", "door"])
    result = backtest(replace(split_log(log, 20), first=3 * 1440 + 560), search="none").backtest
    around_ten = np.isin(result.rows % 1440, range(570, 620)) & (result.rows > 3 * 1440)
    assert np.ptp(log.column("chamber_rh")[590:620]) > 2 and around_ten.sum() == 50
    assert np.abs(result.predicted - result.no_change)[around_ten].max() < 0.3


def test_a_cycle_is_learnt():
    minutes = np.arange(900)
    rh = 50 + 2 * np.sin(minutes / 7) + np.random.default_rng(0).normal(0, 0.1, 900)
    assert ratio(scored(series(chamber_rh=rh))) < 0.15


def test_it_claims_no_skill_on_a_random_walk():
    rh = 50 + np.random.default_rng(0).normal(0, 0.1, 2000).cumsum()
    result = scored(series(chamber_rh=rh))
    assert 0.95 < ratio(result) < 1.05
    assert 0.85 <= result.summary()["coverage"] <= 0.95


def test_rows_that_waver_around_the_full_minute_each_get_a_forecast():
    log = rows_of(stepped_day(), slice(300))
    times = log.times + np.random.default_rng(0).integers(-3, 4, 300)
    rows = split_log(Series(times, log.channels, log.values), 20)
    assert rows.issued.tolist() == times.tolist() and rows.minutes.times.tolist() == log.times.tolist()


def test_seconds_become_the_minutes_that_end_with_them():
    rows = split_log(Series(np.arange(1, 7201), ("chamber_rh",), np.arange(7200.0)[:, None]), 20)
    assert (rows.issued[0], rows.minutes.mean[0, 0], rows.first) == (60, 29.5, 72)


def small_chamber(minutes, doors=(), setpoint=lambda minute: 75, noise=0.3):
    """It follows its set point within minutes. Each door stands open for four, and lets in dry air."""
    errors, rh, readings = np.random.default_rng(0).normal(0, noise, minutes), setpoint(0), []
    for minute in range(minutes):
        is_open = any(0 <= minute - door < 4 for door in doors)
        rh += (30 - rh) / 2 if is_open else (setpoint(minute) - rh) / 5
        readings.append((rh + errors[minute], setpoint(minute), is_open))
    return series(**dict(zip(("chamber_rh", "rh_setpoint", "door"), np.transpose(readings), strict=True)))


@pytest.mark.parametrize("doors", [[500], [250, 500]], ids=["first", "second"])
@pytest.mark.parametrize("others", [[], ["rh_setpoint"], ["door"]], ids=str)
def test_the_return_after_a_door_is_forecast_in_proportion(doors, others):
    result = scored(small_chamber(560, doors).select(["chamber_rh", *others]))
    deepest = result.no_change.argmin()
    assert result.no_change[deepest] < 35 and result.actual[deepest] > 73
    assert 55 < result.predicted[deepest] < 85


def test_rh_is_still_expected_to_return_while_a_door_stands_open_for_long():
    result = scored(small_chamber(560, [500, 504, 508]).select(["chamber_rh", "door"]))
    last = result.rows == 511
    assert result.no_change[last] < 35 and result.predicted[last] > 55


def test_an_abrupt_daily_step_is_not_taken_for_a_door():
    minute = np.arange(2 * 1440 + 400)
    rh = np.where(minute % 1440 < 360, 60, 80) + np.random.default_rng(0).normal(0, 0.15, len(minute))
    rows = replace(split_log(series(chamber_rh=rh), 20), first=2 * 1440 + 300)
    result = backtest(rows, search="none").backtest.answered()
    assert np.abs(result.predicted - result.actual)[result.no_change > 70].max() < 5


@pytest.mark.parametrize("channel", ["dew_tank", "rh_setpoint"])
def test_a_channel_that_begins_later_changes_no_earlier_forecast(channel):
    rh = small_chamber(600, [500]).column("chamber_rh")
    late = scored(series(chamber_rh=rh, **{channel: np.where(np.arange(600) < 580, np.nan, 18)}))
    alone = scored(series(chamber_rh=rh))
    np.testing.assert_equal((late.predicted, late.lower), (alone.predicted, alone.lower))


def test_the_steps_of_a_daily_programme_are_forecast_in_full():
    log = small_chamber(800 + 3 * 1440, setpoint=lambda minute: 55 if 300 < minute % 1440 < 700 else 80)
    result = scored(rows_of(log, slice(None, None, 5)).select(["chamber_rh"]), search="none").answered()
    steps = np.abs(result.actual - result.no_change) > 20
    assert steps.sum() >= 4 and np.abs(result.predicted - result.actual)[steps].max() < 5


@cache
def misted_ratio(*channels):
    """RH follows an output after twelve minutes. The log shows that output under these names."""
    random = np.random.default_rng(0)
    output = 100.0 * np.repeat(random.random(60) < 0.3, 15)
    response = np.r_[np.zeros(12), np.exp(-np.arange(60) / 15)] / 100
    rh = 60 + np.convolve(output, response)[:900] + random.normal(0, 0.1, 900)
    return ratio(scored(series(chamber_rh=rh, **dict.fromkeys(channels, output))))


@pytest.mark.parametrize("channel", ["rh_output", "mist_pump"])
def test_an_output_that_moves_before_the_humidity_does_is_used(channel):
    assert misted_ratio(channel) < 0.75 * misted_ratio()


def test_a_wild_reading_of_another_channel_does_not_wreck_the_forecast():
    log = rows_of(stepped_day(), slice(400)).select(["chamber_rh", "ambient_rh"])
    usual = scored(log)
    log.values[300, 1] = 1e9
    assert np.abs(scored(log).predicted - usual.predicted).max() < 3


def test_a_new_model_has_honest_intervals_in_its_first_two_hours():
    held = []
    for seed in range(12):
        result = scored(recorded(make_plant(("steady", "steps", "door")[seed % 3], seed), 350))
        held.append(result.summary()["coverage"])
    assert 0.85 <= np.mean(held) <= 0.95
