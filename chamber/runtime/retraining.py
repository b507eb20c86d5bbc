"""When a chamber is due for training, and one training from the store to the model register."""

from collections.abc import Sequence
from contextlib import suppress
from uuid import uuid4

from chamber.config.forecast import ForecastConfig
from chamber.model.training import MAX_TRAINING_MINUTES, MIN_TRAINING_MINUTES, train
from chamber.records import Event
from chamber.storage.model_files import load_model, save_model
from chamber.storage.models import current_versions, models_dir, promote
from chamber.storage.recorder import record_now
from chamber.storage.store import Store
from forecasting.errors import InputError

RETRY_S = 1800


def training_is_due(store: Store, chamber: str, config: ForecastConfig, now: int) -> bool:
    span = store.span(chamber)
    if span is None or span[1] - span[0] < MIN_TRAINING_MINUTES * 60:
        return False
    attempted = store.state(int, chamber, "training_attempted")
    if attempted is None:
        return True
    # `chamber train` notes the clock's time, which may lie months ahead of a lockstep run.
    since = abs(now - attempted)
    has_new_settings = store.state(ForecastConfig, chamber, "trained_with") not in (None, config)
    if has_new_settings or chamber not in current_versions(store):
        return since >= RETRY_S
    # A young model has most to gain, so it is retrained whenever the history has grown by half.
    return since >= max(RETRY_S, min(config.retrain_hours * 3600, (attempted - span[0]) / 2))


def note_attempt(store: Store, chamber: str, now: int) -> None:
    """Noted before training starts, so that one that crashes is not tried again at once."""
    store.save_state(chamber, "training_attempted", now)


def make_due(store: Store, chamber: str) -> None:
    store.drop_state(chamber, "training_attempted")


def retrain(store: Store, chamber: str, channels: Sequence[str], config: ForecastConfig, now: int) -> Event:
    """Trains on the latest minutes. The result becomes current only if it beats the current model."""
    incumbent = None
    if current := current_versions(store).get(chamber):
        # A damaged file is no rival. The daemon reports it.
        with suppress(InputError, OSError):
            incumbent = load_model(models_dir(store.data_dir) / current.file)
    history = store.latest_minutes(chamber, MAX_TRAINING_MINUTES).means().select(channels)
    outcome = train(history, config, incumbent, seed=0)
    message = outcome.message
    if outcome.model is not None:
        path = models_dir(store.data_dir) / f"{uuid4().hex}.npz"
        path.parent.mkdir(exist_ok=True)
        save_model(path, outcome.model)
        version = promote(store, chamber, now, path.name, message, (outcome.rmse, outcome.no_change_rmse))
        message = f"Model {version} is now current. {message}"
    store.save_state(chamber, "trained_with", config)
    event = Event(now, "training", message)
    record_now(store, chamber, [event])
    return event
