import numpy as np
import pytest
from vmdpy import VMD

from forecasting.decompose import (
    ALPHA,
    MOST_MODES,
    TOLERANCE,
    choose_mode_count,
    emd,
    emd_mode_count,
    residual_ratios,
    vmd,
    whole_series_vmd,
)

WALKS = np.random.default_rng(0).normal(size=(4, 128)).cumsum(axis=1)
TURNS = 2 * np.pi * np.arange(255)
SLOW, FAST = 3 * np.sin(TURNS / 12), np.sin(TURNS / 4)


@pytest.mark.parametrize("modes", [2, 5, 7])
def test_batched_vmd_agrees_with_vmdpy(modes):
    walks = (WALKS - WALKS.mean(axis=1, keepdims=True)) / WALKS.std(axis=1, keepdims=True)

    for walk, ours in zip(walks, vmd(walks, modes), strict=True):
        theirs, _, centres = VMD(walk, ALPHA, 0, modes, True, 1, TOLERANCE)
        assert ours == pytest.approx(theirs[np.argsort(centres[-1])], abs=0.01)


@pytest.mark.parametrize("decompose", [vmd, emd])
def test_a_window_is_split_alike_in_any_company_and_any_units(decompose):
    together = decompose(WALKS, 4)

    assert np.array_equal(decompose(WALKS[3:4], 4)[0], together[3])
    assert decompose(WALKS * 1e-6, 4) * 1e6 == pytest.approx(together, abs=1e-2)


@pytest.mark.parametrize("decompose", [vmd, emd])
def test_planted_cycles_come_out_slowest_first(decompose):
    trend, slow, fast = decompose((100 + SLOW + FAST)[None], 3)[0, :, 30:-30]

    assert trend == pytest.approx(100, abs=0.4)
    assert slow == pytest.approx(SLOW[30:-30], abs=0.4)
    assert fast == pytest.approx(FAST[30:-30], abs=0.4)


@pytest.mark.parametrize("decompose", [vmd, emd])
def test_a_flat_window_is_all_trend(decompose):
    assert decompose(np.full((1, 16), -7.0), 3)[0].tolist() == [[-7] * 16, [0] * 16, [0] * 16]


def test_vmd_refuses_nan():
    with pytest.raises(ValueError, match="finite"):
        vmd(np.array([[1.0, np.nan, 2.0, 3.0]]), 2)


def test_emd_loses_nothing_however_many_modes_are_asked_for():
    for modes in (1, 2, emd_mode_count(WALKS[0]), 12):
        assert emd(WALKS[:1], modes)[0].sum(axis=0) == pytest.approx(WALKS[0])


def test_the_newest_price_of_an_odd_length_series_is_not_dropped():
    prices = 100 + SLOW + FAST
    moved = np.append(prices[:-1], prices[-1] + 5)

    modes = whole_series_vmd(prices, 3)

    assert modes.shape == (3, 255)
    assert modes.sum(axis=0)[30:-30] == pytest.approx(prices[30:-30], abs=0.2)
    assert whole_series_vmd(moved, 3).sum(axis=0)[-1] > modes.sum(axis=0)[-1] + 0.5


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ([2, 1.5, 1.2, 1.1, 0.9, 0.85, 0.8, 0.75], 5),
        ([2, 1.5, 1.2, 1.1, 1.0, 0.95, 0.6, 0.55], 7),  # a pause is not the end of the fall
        ([9, 7, 5, 4, 3.4, 3.1, 2.9, 2.8], 7),
        ([30, 20, 15, 12, 11, 10, 9, 8], 8),
    ],
)
def test_k_is_where_the_ratio_is_small_and_has_stopped_falling(ratios, expected):
    assert choose_mode_count(ratios) == expected


def test_residual_ratios_fall_even_for_prices_through_zero():
    ratios = residual_ratios(np.append(50 + WALKS[0], [0.0, -5.0]))

    assert len(ratios) == MOST_MODES
    assert 0 < ratios[-1] < ratios[0]
