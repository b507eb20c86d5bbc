"""When a chamber is due for training, and one training from the store to the model register."""

from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from chamber.channels import DOOR
from chamber.config.chamber import ChamberConfig
from chamber.config.forecast import ForecastConfig
from chamber.engine import new_observer
from chamber.forecast.model import Model
from chamber.forecast.training import (
    KINDS,
    MAX_TRAINING_ROWS,
    MIN_TRAINING_MINUTES,
    Candidate,
    TooLittleData,
    train,
)
from chamber.records import Event
from chamber.series import Minutes
from chamber.storage.model_files import SUFFIX, Outdated, load_model, save_model
from chamber.storage.models import (
    ModelVersion,
    current_version,
    models_dir,
    promote,
    replace_file,
    set_aside_damaged,
)
from chamber.storage.recorder import record_now
from chamber.storage.runs import declared_events
from chamber.storage.store import Store
from chamber.storage.trail import BY_DAEMON
from chamber.wording import Wording
from forecasting.errors import InputError

RETRY_S = 1800
TRAINED_OBSERVER_KEY = "trained_observer"  # the state in which a daemon with no observer of its own finds one
LEARNT_MODEL_KEY = (
    "learnt"  # the state that holds the current model with all that it has learnt since training
)


@dataclass
class _LearntModelHeader:
    """This is the part of the state under LEARNT_MODEL_KEY that every release writes alike."""

    file: str


def training_is_due(store: Store, chamber: str, config: ForecastConfig, now: int) -> bool:
    span = store.span(chamber) if config.model in KINDS else None
    if span is None or span[1] - span[0] < MIN_TRAINING_MINUTES * 60:
        return False
    attempted, current = store.state(int, chamber, "training_attempted"), current_version(store, chamber)
    is_outdated = current is not None and not current.file.endswith(SUFFIX)
    awaits_refit = is_outdated and current and store.state(int, chamber, "refit_attempted") != current.version
    if attempted is None or awaits_refit:
        return True
    # `chamber train` notes the clock's time, which may lie months ahead of a lockstep run.
    since = abs(now - attempted)
    has_new_settings = store.state(ForecastConfig, chamber, "trained_with") not in (None, config)
    if has_new_settings or current is None or is_outdated:
        return since >= RETRY_S
    # A young model has most to gain, so it is retrained whenever the history has doubled.
    return since >= max(RETRY_S, min(config.retrain_hours * 3600, attempted - span[0]))


def note_attempt(store: Store, chamber: str, now: int) -> None:
    """Note a training before it starts, so that one that crashes is not tried again at once."""
    store.save_state(chamber, "training_attempted", now)
    if (current := current_version(store, chamber)) and not current.file.endswith(SUFFIX):
        store.save_state(chamber, "refit_attempted", current.version)


def make_due(store: Store, chamber: str) -> None:
    store.drop_state(chamber, "training_attempted")


def recent_minutes(store: Store, chamber: ChamberConfig, count: int, until: int | None = None) -> Minutes:
    """Return the last minutes as the forecast learns them: in a planned event the door counts as open."""
    channels = tuple(dict.fromkeys((*chamber.channels, DOOR)))
    minutes = store.latest_minutes(chamber.name, count, until).select(channels)
    times, door = minutes.times, channels.index(DOOR)
    for event in declared_events(store, chamber.name, int(times[0]), int(times[-1])) if times.size else ():
        if event.is_disturbance:
            for statistic in minutes.mean, minutes.low, minutes.high, minutes.count:
                statistic[(event.start < times) & (times < event.end + 60), door] = 1
    return minutes


def retrain(store: Store, chamber: ChamberConfig, now: int, say: Wording, by: str = BY_DAEMON) -> Event:
    """Train on the latest minutes. The result becomes current only if it beats the current model."""
    name, config, incumbent = chamber.name, chamber.forecast, None
    if current := current_version(store, name):
        # A damaged file is no rival. The daemon reports it.
        with suppress(InputError):
            incumbent = load_model(models_dir(store.data_dir) / current.file)
        if isinstance(incumbent, Outdated):
            event = _refit(store, chamber, current, incumbent, now)
            store.drop_state(name, LEARNT_MODEL_KEY)
            return _record_event(store, name, event, say)
    assert not isinstance(incumbent, Outdated)
    observer = new_observer(chamber)
    minutes = recent_minutes(store, chamber, MAX_TRAINING_ROWS.get(config.model, 1))
    outcome = train(minutes, observer, config, incumbent)
    event = Event(now, "training", reason=outcome.reason, figures=outcome.figures)
    if outcome.model is not None:
        scores = float(outcome.figures["rmse"]), float(outcome.figures["no_change"])
        event.figures["version"] = promote(
            store, name, now, _save(store, outcome.model), outcome.reason, scores, by
        )
    if observer.time:
        store.save_state(name, TRAINED_OBSERVER_KEY, observer)
    store.save_state(name, "trained_with", config)
    return _record_event(store, name, event, say)


def _refit(store: Store, chamber: ChamberConfig, current: ModelVersion, old: Outdated, now: int) -> Event:
    """Fit an earlier release's model again on the minutes that it had learnt, under the same version."""
    learnt = store.state(_LearntModelHeader, chamber.name, LEARNT_MODEL_KEY)
    until = None if learnt and learnt.file == current.file else old.trained_until
    config = chamber.forecast.model_copy(update={"model": old.kind, "horizon_minutes": old.horizon})
    minutes = recent_minutes(store, chamber, MAX_TRAINING_ROWS[old.kind], until)
    try:
        model = Candidate(minutes, new_observer(chamber), config, 0).fit().finish()
    except TooLittleData:
        set_aside_damaged(store, chamber.name)
        make_due(store, chamber.name)
        return Event(now, "training", reason="not-refitted", figures={"version": current.version})
    replace_file(store, current, _save(store, model))
    return Event(now, "training", reason="refitted", figures={"version": current.version})


def _save(store: Store, model: Model) -> str:
    path = models_dir(store.data_dir) / f"{uuid4().hex}{SUFFIX}"
    path.parent.mkdir(exist_ok=True)
    save_model(path, model)
    return path.name


def _record_event(store: Store, chamber: str, event: Event, say: Wording) -> Event:
    event = say.worded(event)
    record_now(store, chamber, [event])
    return event
