"""Decides when a chamber is due for training, and trains its model, in a worker process for the daemon."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from chamber.channels import DOOR
from chamber.config.chamber import ChamberConfig, ForecastConfig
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
from chamber.storage import models
from chamber.storage.models import ModelVersion
from chamber.storage.recorder import record_now
from chamber.storage.runs import declared_events
from chamber.storage.store import Store
from chamber.storage.trail import BY_DAEMON
from chamber.wording import Wording
from forecasting.errors import InputError

RETRY_S = 1800
LEARNT_MODEL_KEY = "learnt"  # the state that holds the current model, with what it has learnt since training


def training_is_due(store: Store, chamber: str, config: ForecastConfig, now: int) -> bool:
    first, last = store.span(chamber) or (0, 0)
    if config.model not in KINDS or last - first < MIN_TRAINING_MINUTES * 60:
        return False
    if (attempted := store.state(int, chamber, "training_attempted")) is None:
        return True
    current = models.current_version(store, chamber)
    # `chamber train` notes the clock's time, which may lie months ahead of a lockstep run.
    since = abs(now - attempted)
    has_new_settings = store.state(ForecastConfig, chamber, "trained_with") not in (None, config)
    if has_new_settings or current is None or current.is_outdated:
        return since >= RETRY_S
    # A young model has most to gain, so it is retrained whenever the history has doubled.
    return since >= max(RETRY_S, min(config.retrain_hours * 3600, attempted - first))


def note_attempt(store: Store, chamber: str, now: int) -> None:
    """Note a training before it starts, so that one that crashes is not tried again at once."""
    store.save_state(chamber, "training_attempted", now)


def request_training(store: Store, chamber: str) -> None:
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
    current = models.current_version(store, chamber.name)
    if current and current.is_outdated and chamber.forecast.model in KINDS:
        event = say.worded(_refit(store, chamber, current, now))
    else:
        event = say.worded(_train_rival(store, chamber, now, by))
    record_now(store, chamber.name, [event])
    return event


def _train_rival(store: Store, chamber: ChamberConfig, now: int, by: str) -> Event:
    name, config, incumbent = chamber.name, chamber.forecast, None
    if current := models.current_version(store, name):
        with suppress(InputError):  # a damaged file is no rival, and the daemon reports it
            incumbent = models.load_model(models.models_dir(store.data_dir) / current.file)
    minutes = recent_minutes(store, chamber, MAX_TRAINING_ROWS.get(config.model, 1))
    outcome = train(minutes, new_observer(chamber), config, incumbent)
    event = Event(now, "training", reason=outcome.reason, figures=outcome.figures)
    if outcome.model is not None:
        scores = float(outcome.figures["rmse"]), float(outcome.figures["no_change"])
        file = _save(store, outcome.model)
        event.figures["version"] = models.promote(store, name, now, file, outcome.reason, scores, by)
    store.save_state(name, "trained_with", config)
    return event


def _refit(store: Store, chamber: ChamberConfig, current: ModelVersion, now: int) -> Event:
    """Fit an earlier release's model again on the minutes that it had learnt, under the same version."""
    learnt = store.state(dict[str, object], chamber.name, LEARNT_MODEL_KEY) or {}
    store.drop_state(chamber.name, LEARNT_MODEL_KEY)
    until = None if learnt.get("file") == current.file else current.trained
    minutes = recent_minutes(store, chamber, MAX_TRAINING_ROWS[chamber.forecast.model], until)
    try:
        model = Candidate(minutes, new_observer(chamber), chamber.forecast, 0).fit()
    except TooLittleData:
        models.set_aside_damaged(store, chamber.name)
        request_training(store, chamber.name)
        return Event(now, "training", reason="not-refitted", figures={"version": current.version})
    models.replace_file(store, current, _save(store, model))
    return Event(now, "training", reason="refitted", figures={"version": current.version})


def _save(store: Store, model: Model) -> str:
    path = models.models_dir(store.data_dir) / f"{uuid4().hex}{models.SUFFIX}"
    models.save_model(path, model)
    return path.name


def start_worker(data_dir: Path, chamber: ChamberConfig, now: int, language: str) -> subprocess.Popen[str]:
    """Train in a process of low priority, which can stall no poll. It prints the outcome in words."""
    # Training needs no device, so it is given none of their settings.
    settings = chamber.model_dump_json(include={"name", "forecast", "volume_m3", "air_change_per_hour"})
    arguments = [str(data_dir), settings, str(now), language, *chamber.channels]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # Only the daemon itself may speak to systemd.
    environment.pop("NOTIFY_SOCKET", None)
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        text=True,
    )
    os.setpriority(os.PRIO_PROCESS, worker.pid, 19)
    return worker


def _work(data_dir: str, settings: str, now: str, language: str, *channels: str) -> None:
    table = json.loads(settings)
    table |= {"forecast": ForecastConfig(**table["forecast"]), "channels": dict.fromkeys(channels)}
    chamber = ChamberConfig.model_construct(**table)
    with Store.open(Path(data_dir)) as store:
        print(retrain(store, chamber, int(now), Wording(language, None)).message)


if __name__ == "__main__":
    _work(*sys.argv[1:])
