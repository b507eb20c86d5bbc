import numpy as np
import pytest
from sklearn.svm import SVR

from forecasting.svr import fit_svr
from forecasting.tuning import tune, validation_error
from forecasting.windows import time_ordered_folds

INPUTS = np.random.default_rng(0).uniform(-2, 2, (120, 2))
TARGETS = np.sin(2 * INPUTS[:, 0])


def test_the_arrays_predict_as_scikit_learn_does():
    expected = SVR(C=3, gamma=0.7, epsilon=0.05).fit(INPUTS, TARGETS).predict(INPUTS + 0.1)
    assert fit_svr(INPUTS, TARGETS, 3, 0.7, 0.05).predict(INPUTS + 0.1) == pytest.approx(expected)


def test_a_constant_needs_no_support_vectors():
    assert fit_svr(INPUTS, np.full(120, 4.0), 1, 1, 0.1).predict(INPUTS[:2]) == pytest.approx([4, 4])


@pytest.mark.parametrize("logarithmic", [True, False])
def test_tuning_finds_the_optimum_with_few_fits(logarithmic):
    fits = []

    def error(c, gamma):
        fits.append((c, gamma))
        return 1 + np.log10(c / 7) ** 2 + np.log10(gamma / 0.4) ** 2

    tuning = tune(error, logarithmic=logarithmic)
    assert (tuning.c, tuning.gamma) == pytest.approx((7, 0.4), rel=0.15)
    assert tuning.search.evaluations == 4020
    assert tuning.measured == len(fits) == len(set(fits)) < 200


def test_a_tuned_svr_beats_the_corners_of_the_box():
    def error(c, gamma):
        return validation_error(INPUTS, TARGETS, time_ordered_folds(np.arange(120), 1), 0.05, c, gamma)

    tuning = tune(error)
    assert error(tuning.c, tuning.gamma) < min(error(0.1, 0.01), error(100, 10)) / 5
