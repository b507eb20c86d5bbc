from dataclasses import replace

import numpy as np
import pytest

from chamber.config.forecast import ForecastConfig
from chamber.model.examples import eventful, example_times
from chamber.model.history import changes_after, rows_of
from chamber.model.training import MIN_TRAINING_MINUTES, hold_out, train, try_on
from simulators.scenarios import make_plant
from tests.chamber.model.logs import LEARNT, recorded, series, stepped_day, stepped_model, without

CONFIG = ForecastConfig()


@pytest.mark.parametrize("minutes", [0, 1, 60])
def test_too_little_data_gives_a_message_and_no_model(minutes):
    outcome = train(rows_of(stepped_day(), slice(minutes)), CONFIG)
    assert outcome.model is None and "180 minutes" in outcome.message


def test_a_history_without_humidity_gives_no_model():
    assert train(without(stepped_day(), slice(None), "chamber_rh"), CONFIG).model is None


def test_a_chamber_that_never_moves_gets_a_model_from_the_least_history():
    outcome = train(series(chamber_rh=np.full(MIN_TRAINING_MINUTES, 45)), CONFIG)
    assert outcome.model is not None and outcome.rmse < 1e-6


def test_the_trial_is_on_minutes_that_neither_model_has_seen():
    seen_until = stepped_day().times[1300]
    earlier, times = hold_out(stepped_day(), 20, unseen_after=seen_until)
    assert seen_until < earlier.times[-1] <= times[0]


def test_a_model_that_wins_on_unseen_data_replaces_the_incumbent():
    # This one learnt a chamber in which RH does not follow the tanks at all.
    noise = np.random.default_rng(0).normal(45, 0.2, 300)
    outcome = train(rows_of(stepped_day(), slice(500)), CONFIG, train(series(chamber_rh=noise), CONFIG).model)
    assert outcome.rmse < outcome.incumbent_rmse
    assert outcome.model.provenance.trained_until == stepped_day().times[499]


def test_a_model_that_loses_does_not():
    # The incumbent knows the tanks; the candidate's history lost them until its trial.
    history = without(stepped_day(), slice(1170), *stepped_day().channels[1:])
    outcome = train(history, CONFIG, stepped_model())
    assert outcome.model is None and outcome.rmse > outcome.incumbent_rmse
    assert "rejected" in outcome.message


def test_nothing_new_means_no_new_model():
    outcome = train(rows_of(stepped_day(), slice(LEARNT + 10)), CONFIG, stepped_model())
    assert outcome.model is None and "since the model in use" in outcome.message


def test_a_model_of_another_horizon_is_no_rival():
    other = replace(stepped_model(), provenance=replace(stepped_model().provenance, horizon=30))
    outcome = train(rows_of(stepped_day(), slice(400)), CONFIG, other)
    assert outcome.incumbent_rmse is None and outcome.model.provenance.horizon == 20


def test_a_long_history_is_sampled_most_where_something_happened():
    rh = np.full(20_000, 45.0)
    rh[5000:5100] += np.arange(100)
    log = series(chamber_rh=rh)
    chosen = eventful(log, example_times(log, 20), 20, limit=200)
    assert len(chosen) <= 200
    assert 50 < np.isin(chosen, log.times[5000:5120]).sum() < 150


def test_a_first_move_is_left_to_the_balance_after_a_history_at_rest():
    log = recorded(make_plant("steps", seed=6, onset_minutes=420), 640)
    model = train(rows_of(log, slice(400)), CONFIG).model
    times = log.times[400:-20]
    changes = changes_after(log, times, 20, ("chamber_rh",))
    assert np.std(changes) > 0.5
    assert try_on(model.start(), log, times, 20).rmse < 0.3 * np.sqrt(np.mean(changes**2))
