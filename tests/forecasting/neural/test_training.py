import numpy as np
import pytest

from forecasting.neural.design import Design, Size, initial_weights, weight_decay_for
from forecasting.neural.training import EPOCH_ROWS, Networks, count_updates, draw_batches, fit_networks
from tests.forecasting.neural.plain_torch import train_plainly

RANDOM = np.random.default_rng(0)
WINDOWS = RANDOM.normal(size=(100, 6, 3))
TARGETS = WINDOWS[:, -1, 1] - 0.5 * WINDOWS[:, -2, 1] + 0.1 * RANDOM.normal(size=100)
ROWS = np.arange(80)

DESIGNS = {
    "attention-bilstm": Design(weight_decay=0.01),
    "attention-lstm": Design(bidirectional=False),
    "bilstm": Design(attention=False),
    "gru": Design("gru", bidirectional=False, attention=False),
    "attention-bigru": Design("gru", weight_decay=0.01),
    "rnn": Design("rnn", bidirectional=False, attention=False),
    "bpnn": Design("dense", bidirectional=False, attention=False),
}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("size", [Size(2, 16, 3, 7), Size(6, 24, 4, 2)])
def test_a_stack_learns_what_torch_and_autograd_learn_one_at_a_time(design, size):
    rows = [ROWS, ROWS[15:]]

    networks = fit_networks(design, size, WINDOWS, TARGETS, rows, seed=0)

    for seed, outputs in enumerate(networks.predict(WINDOWS)):
        expected = train_plainly(design, WINDOWS, TARGETS, size, rows[seed], seed).predict(WINDOWS)
        variables = design.arrange(WINDOWS).shape[2]
        untrained = initial_weights(design, variables, size.hidden, np.random.default_rng(seed))
        assert outputs == pytest.approx(expected, abs=1e-4)
        assert Networks(design, size, [untrained]).predict(WINDOWS)[0] != pytest.approx(expected, abs=1e-2)


def test_weights_kept_along_a_run_are_those_of_a_shorter_run():
    early, late = fit_networks(Design(), Size(3, 24, 10, 4), WINDOWS, TARGETS, [ROWS], 1, (4, 10)).members
    (short,) = fit_networks(Design(), Size(3, 24, 4, 4), WINDOWS, TARGETS, [ROWS], 1).members

    assert np.array_equal(early.cell, short.cell)
    assert not np.array_equal(late.cell, short.cell)


def test_a_long_history_costs_no_more_updates_but_is_all_used():
    size, rows = Size(2, 16, 20, 2), np.arange(5000)
    updates = count_updates(size, rows)

    assert updates == count_updates(size, rows[:EPOCH_ROWS])
    assert len(np.unique(draw_batches(rows, size.batch, updates, np.random.default_rng(0)))) == 5000


def test_attention_goes_to_the_variable_that_matters():
    networks = fit_networks(Design(weight_decay=0.01), Size(3, 16, 80, 6), WINDOWS, TARGETS, [ROWS] * 2, 0)

    shares = networks.attention(WINDOWS)
    assert shares.sum() == pytest.approx(1)
    assert shares[1] > 0.6
    assert np.std(networks.predict(WINDOWS[80:]) - TARGETS[80:]) < 0.5 * np.std(TARGETS[80:])


def test_a_forecast_does_not_depend_on_how_many_are_asked_for():
    networks = fit_networks(Design(), Size(3, 16, 2, 6), WINDOWS, TARGETS, [ROWS], 0)

    assert np.array_equal(networks.predict(WINDOWS[:3]), networks.predict(WINDOWS)[:, :3])


def test_noise_is_held_down_harder_than_signal():
    noise = np.random.default_rng(1).normal(size=100)

    assert weight_decay_for(WINDOWS, noise) > 10 * weight_decay_for(WINDOWS, TARGETS) > 0
