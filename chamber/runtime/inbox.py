"""Collects the requests, test runs and new models that other processes leave in the store."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from chamber.config.chamber import ChamberConfig
from chamber.conformity.limits import Terms
from chamber.forecast.model import Model
from chamber.forecast.svr import SvrModel
from chamber.records import Request
from chamber.runtime.retraining import LEARNT_MODEL_KEY, request_training
from chamber.storage.models import ModelVersion, current_versions, load_model, models_dir, set_aside_damaged
from chamber.storage.store import DAEMON, Store
from chamber.terms import terms_in_force
from forecasting.errors import InputError


@dataclass
class LearntModel:
    """A learnt model includes all that it has learnt since it was read from its file."""

    file: str
    model: SvrModel


@dataclass
class Updates:
    terms: dict[str, Terms]
    requests: list[tuple[int, str, Request]]
    models: list[tuple[ModelVersion, Model | None]] = field(default_factory=list)  # None: it awaits refitting
    damaged_models: list[tuple[ModelVersion, str]] = field(default_factory=list)  # with the error


class Inbox:
    def __init__(self, store: Store, chambers: Sequence[ChamberConfig]) -> None:
        self._store, self._chambers = store, chambers
        self._last_request = store.state(int, DAEMON, "last_request") or 0
        self._loaded: dict[str, str] = {}
        self._data_version: int | None = None

    def collect(self) -> Updates | None:
        """Return what others have left, or None if no other connection has written since the last call."""
        data_version = self._store.data_version()
        if data_version == self._data_version:
            return None
        requests = self._store.requests(self._last_request)
        updates = Updates(terms_in_force(self._store, self._chambers), requests)
        self._load_changed_models(updates)
        # These move on last, so that no request is missed if the store fails on the way.
        self._data_version = data_version
        self._last_request = max((number for number, _, _ in requests), default=self._last_request)
        return updates

    def _load_changed_models(self, updates: Updates) -> None:
        for chamber, current in current_versions(self._store).items():
            if chamber not in updates.terms or self._loaded.get(chamber) == current.file:
                continue
            self._loaded[chamber] = current.file
            try:
                updates.models.append((current, self._load(current)))
            except InputError as error:
                updates.damaged_models.append((current, str(error)))
                with suppress(sqlite3.OperationalError):
                    set_aside_damaged(self._store, chamber)
                self._load_changed_models(updates)

    def _load(self, current: ModelVersion) -> Model | None:
        """Return the model with all that it has learnt since its training, or None if it awaits refitting."""
        if current.is_outdated:
            with suppress(sqlite3.OperationalError):
                request_training(self._store, current.chamber)
            return None
        model = load_model(models_dir(self._store.data_dir) / current.file)
        learnt = self._store.state(LearntModel, current.chamber, LEARNT_MODEL_KEY)
        return learnt.model if learnt and learnt.file == current.file else model
