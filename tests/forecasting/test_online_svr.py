import numpy as np
import pytest

from forecasting.metrics import r_squared
from forecasting.online_svr import Examples, OnlineSvr
from forecasting.saving import dump, load

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 2))
Y = X[:, 0] - X[:, 1] / 2 + RANDOM.normal(0, 0.1, 400)
TIMES = np.arange(400)
EXAMPLES = Examples(TIMES, X, np.zeros((400, 1)), np.ones(400))


def blank(memory=np.inf):
    return OnlineSvr.blank(np.ones(2), memory, horizon=4, outputs=1)


def walked(svr, rows=slice(None), targets=Y, examples=EXAMPLES):
    return svr.walk(examples.take(rows), lambda times: targets[times, None], interval=4)


def late_score(walk, truth=Y):
    return r_squared(truth[-50:], walk.predicted[-50:, 0])


def test_it_learns_as_it_forecasts():
    assert late_score(walked(blank())) > 0.97


def test_a_short_memory_follows_a_change_that_a_long_one_averages():
    flipped = np.where(TIMES < 250, Y, -Y)
    short, long = (late_score(walked(blank(memory), targets=flipped), -Y) for memory in (300, np.inf))
    assert short > 0.9 and long < 0.5


def test_a_few_shocks_hardly_move_it():
    assert late_score(walked(blank(), targets=Y + 50 * (TIMES % 40 == 39))) > 0.9


def test_rows_that_are_known_to_be_noisy_count_for_little():
    is_noisy = TIMES % 3 > 0
    noisy, told = np.where(is_noisy, -Y, Y), EXAMPLES._replace(noises=np.where(is_noisy, 1e5, 1.0))
    assert late_score(walked(blank(), targets=noisy, examples=told)) > 0.97
    assert late_score(walked(blank(), targets=noisy)) < 0


@pytest.mark.parametrize("memory", [np.inf, 500])
def test_all_rows_at_once_give_the_forecasts_that_one_row_at_a_time_does(memory):
    at_once, svr = walked(blank(memory)), blank(memory)
    singly = [walked(svr, slice(row, row + 1)) for row in TIMES]
    for whole, *rows in zip(at_once, *singly, strict=True):
        assert whole == pytest.approx(np.concatenate(rows))


def test_it_is_less_certain_of_a_row_unlike_those_it_has_learnt():
    svr = blank()
    usual = walked(svr, slice(399)).uncertainty[-50:]
    far = walked(svr, slice(399, None), examples=EXAMPLES._replace(inputs=X + 30))
    assert far.uncertainty[0] > 10 * usual.max()


def test_no_forecast_uses_an_answer_that_has_not_arrived():
    one, other = (walked(blank(), targets=each).predicted for each in (Y, np.where(TIMES < 200, Y, 9)))
    assert (one[:204] == other[:204]).all() and one[204] != other[204]


def test_its_state_is_bounded_and_survives_being_saved():
    svr = blank(500)
    walked(svr, slice(100))
    early = dump(svr)
    resumed = load(OnlineSvr, early)
    assert walked(resumed, slice(100, None)).predicted == pytest.approx(
        walked(svr, slice(100, None)).predicted, abs=1e-3
    )
    assert len(dump(svr)) < len(early) + 30  # only the digits of its numbers may differ
