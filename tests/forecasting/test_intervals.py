import numpy as np
import pytest

from forecasting.intervals import AdaptiveConformal
from forecasting.saving import dump, load
from tests.forecasting.calibrated import half_widths

RNG = np.random.default_rng(0)
ERRORS = {
    "normal": RNG.normal(size=3000),
    "heavy tails": RNG.standard_cauchy(3000),
    "growing": RNG.normal(size=3000) * np.geomspace(1, 300, 3000),
    "shrinking": RNG.normal(size=3000) * np.geomspace(300, 1, 3000),
    "in runs": np.convolve(RNG.normal(size=3019), np.ones(20), "valid"),
}


@pytest.mark.parametrize("kind", ERRORS)
def test_nine_in_ten_are_covered_whatever_the_errors_do(kind):
    held = np.abs(ERRORS[kind][220:]) <= half_widths(ERRORS[kind], 20)[200:-20]
    assert held.mean() == pytest.approx(0.9, abs=0.025)


def test_the_width_is_the_conformal_quantile_times_the_scale():
    conformal = AdaptiveConformal()
    conformal.remember(-np.arange(1.0, 100))
    assert conformal.half_width(scale=2) == 180


def test_calibration_survives_json():
    conformal = AdaptiveConformal()
    for error in ERRORS["normal"][:50]:
        conformal.update(error, conformal.half_width())
    resumed = load(AdaptiveConformal, dump(conformal))
    assert resumed.half_width() == conformal.half_width() > 0
