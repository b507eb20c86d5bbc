import math

import numpy as np
import pytest
from sklearn import metrics as reference

from forecasting import metrics
from forecasting.backtest import Backtest, answers
from forecasting.windows import thin, time_ordered_folds
from tests.forecasting.calibrated import half_widths


def test_only_the_forecasts_that_have_an_answer_are_scored():
    values, rows = np.arange(10.0) * 2, np.arange(5, 10)
    predicted = values[rows] + 1
    result = Backtest(rows, predicted, predicted, predicted, values[rows], answers(values, 3)[rows])
    assert result.answered().actual.tolist() == [16, 18]
    assert (result.summary()["rmse"], result.summary()["no_change_rmse"]) == (5, 6)


def test_an_answer_is_never_taken_from_across_a_gap():
    found = answers(np.array([1.0, 2, 3, 4]), 10, times=np.array([0, 10, 25, 35]))
    np.testing.assert_equal(found, [2, np.nan, 4, np.nan])


def test_intervals_wait_for_their_errors_to_fall_due():
    values = np.random.default_rng(0).normal(size=200)
    altered = np.r_[values[:150], values[150:] + 50]
    one, other = (half_widths(each, 5) for each in (values, altered))
    assert np.isnan(one[:13]).all() and not np.isnan(one[13:]).any()
    np.testing.assert_equal(one[:150], other[:150])
    assert other[-1] > 10 * one[-1]


def test_metrics_agree_with_scikit_learn():
    actual, predicted = np.random.default_rng(0).normal(5, 1, (2, 50))
    assert metrics.mae(actual, predicted) == pytest.approx(reference.mean_absolute_error(actual, predicted))
    assert metrics.rmse(actual, predicted) == pytest.approx(
        reference.root_mean_squared_error(actual, predicted)
    )
    assert metrics.r_squared(actual, predicted) == pytest.approx(reference.r2_score(actual, predicted))
    assert metrics.mape(actual, predicted) == pytest.approx(
        100 * reference.mean_absolute_percentage_error(actual, predicted)
    )


def test_undefined_metrics_are_nan():
    assert math.isnan(metrics.rmse(np.empty(0), np.empty(0)))
    assert math.isnan(metrics.r_squared(np.full(3, 0.1), np.zeros(3)))


def test_no_training_answer_is_later_than_the_first_validation_row():
    times = np.r_[0:300:2, 500:900]
    folds = time_ordered_folds(times, horizon=20)
    assert [fold.validate.stop for fold in folds] == [330, 440, 550]
    for train, validate in folds:
        assert times[train][-1] + 20 == times[validate][0]


def test_thinning_keeps_the_ends():
    assert thin(101, 3).tolist() == [0, 50, 100]
    assert thin(2, 10).tolist() == [0, 1]
