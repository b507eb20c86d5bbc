import os
import signal

import pytest

from chamber.config.load import load_config
from chamber.forecast.training import MIN_TRAINING_MINUTES
from chamber.runtime import jobs
from chamber.runtime.retraining import RETRY_S, note_attempt, retrain, training_is_due
from chamber.storage.models import SUFFIX, list_versions, promote
from chamber.storage.recorder import record_now
from chamber.storage.store import Store
from chamber.wording import Wording
from tests.chamber.samples import steady_minutes, write_config
from tests.servers import wait_for

NAME = "hall-a"
MINUTES = 2 * MIN_TRAINING_MINUTES
NOW = MINUTES * 60


@pytest.fixture
def config(tmp_path):
    return load_config(write_config(tmp_path))


@pytest.fixture
def store(config):
    with Store.create(config.data_dir) as store:
        record_now(store, NAME, steady_minutes(MINUTES))
        yield store


def train(config, store, monkeypatch, do_to_worker):
    def start_and_meddle(*arguments, start=jobs.start_worker):
        worker = start(*arguments)
        do_to_worker(worker)
        return worker

    events = []
    monkeypatch.setattr(jobs, "start_worker", start_and_meddle)
    jobs.Jobs(config, lambda: NOW, lambda _, event: events.append(event)).train_those_due(store)
    return events


def test_a_low_priority_worker_trains_even_on_a_flat_record(config, store, monkeypatch):
    priorities = []
    events = train(
        config, store, monkeypatch, lambda worker: priorities.append(os.getpriority(0, worker.pid))
    )
    assert (events, priorities) == ([], [19])
    assert [each.standing for each in list_versions(store, NAME)] == ["current"]


@pytest.mark.parametrize(
    ("blow", "cause"), [(signal.SIGKILL, "status -9"), (signal.SIGSTOP, "stopped after")]
)
def test_a_killed_or_hung_worker_is_reported_and_tried_again_later(config, store, monkeypatch, blow, cause):
    monkeypatch.setattr(jobs, "TRAINING_TIMEOUT_S", 1)
    (event,) = train(config, store, monkeypatch, lambda worker: worker.send_signal(blow))
    assert cause in Wording.of(config).event(event)
    assert list_versions(store, NAME) == []
    forecast = config.chamber(NAME).forecast
    assert not training_is_due(store, NAME, forecast, NOW + 60)
    assert training_is_due(store, NAME, forecast, NOW + RETRY_S)


def test_a_training_cut_short_by_a_stop_is_due_at_the_next_start(config, store, monkeypatch):
    workers, events = [], []

    def start_and_freeze(*arguments, start=jobs.start_worker):
        workers.append(start(*arguments))
        workers[0].send_signal(signal.SIGSTOP)
        return workers[0]

    monkeypatch.setattr(jobs, "start_worker", start_and_freeze)
    running = jobs.Jobs(config, lambda: NOW, lambda _, event: events.append(event))
    running.start(lambda defects, _: events.extend(defects))
    wait_for(lambda: workers, "training to begin")
    running.stop()
    assert events == []
    assert training_is_due(store, NAME, config.chamber(NAME).forecast, NOW + 1)


def test_a_young_model_is_retrained_when_its_history_has_doubled(config, store):
    forecast = config.chamber(NAME).forecast
    note_attempt(store, NAME, NOW)
    promote(store, NAME, NOW, f"model{SUFFIX}", "", (None, None))
    assert not training_is_due(store, NAME, forecast, round(NOW * 1.95))
    assert training_is_due(store, NAME, forecast, NOW * 2)


def test_a_training_dated_far_ahead_of_the_record_does_not_stop_retraining(config, store):
    note_attempt(store, NAME, NOW + 300 * 86_400)
    promote(store, NAME, NOW, f"model{SUFFIX}", "", (None, None))
    assert training_is_due(store, NAME, config.chamber(NAME).forecast, NOW)


def test_a_new_horizon_does_not_wait_for_the_next_routine_training(config, store):
    forecast = config.chamber(NAME).forecast
    note_attempt(store, NAME, NOW)
    assert "now current" in retrain(store, config.chamber(NAME), NOW, Wording.of(config)).message
    assert not training_is_due(store, NAME, forecast, NOW + RETRY_S)
    assert training_is_due(store, NAME, forecast.model_copy(update={"horizon_minutes": 30}), NOW + RETRY_S)
