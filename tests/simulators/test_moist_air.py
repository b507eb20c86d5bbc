import psychrolib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulators import moist_air

psychrolib.SetUnitSystem(psychrolib.SI)


@pytest.mark.parametrize(
    ("temp", "pascals"),
    [(0.01, 611.657), (10, 1228.2), (20, 2339.3), (25, 3169.9), (30, 4247.0), (40, 7384.9)],
)
def test_saturation_agrees_with_the_steam_tables(temp, pascals):
    assert moist_air.saturation(temp) == pytest.approx(pascals, rel=1e-3)


@given(st.floats(15, 45), st.floats(0.4, 1))
def test_moist_air_agrees_with_the_ashrae_formulas(temp, rh):
    vapour = rh * moist_air.saturation(temp)
    assert moist_air.dew_point(vapour) == pytest.approx(psychrolib.GetTDewPointFromRelHum(temp, rh), abs=0.02)
    expected = psychrolib.GetHumRatioFromRelHum(temp, rh, 101_325)
    assert moist_air.humidity_ratio(vapour) == pytest.approx(expected, rel=1e-3)


@given(st.floats(-20, 60))
def test_the_inverses_are_exact(temp):
    vapour = moist_air.saturation(temp)
    assert moist_air.dew_point(vapour) == pytest.approx(temp, abs=1e-9)
    assert moist_air.vapour_pressure(moist_air.humidity_ratio(vapour)) == pytest.approx(vapour)
