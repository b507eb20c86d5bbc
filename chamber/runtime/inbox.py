"""What other processes leave in the store for the daemon: requests, test runs and new models."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field

from chamber.config.target import Target
from chamber.model.forecaster import Model
from chamber.records import Request
from chamber.storage.model_files import load_model
from chamber.storage.models import current_versions, models_dir, set_aside_damaged
from chamber.storage.runs import open_targets
from chamber.storage.store import DAEMON, Store
from forecasting.errors import InputError


@dataclass
class News:
    run_targets: dict[str, Target]
    requests: list[tuple[int, str, Request]]
    models: list[tuple[str, int, Model]] = field(default_factory=list)
    damaged_models: list[tuple[str, str]] = field(default_factory=list)


class Inbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._last_request = store.state(int, DAEMON, "last_request") or 0
        self._loaded: dict[str, int] = {}
        self._data_version = None

    def collect(self) -> News | None:
        """None if no other connection has written since the last call."""
        (data_version,) = self._store.db.execute("PRAGMA data_version").fetchone()
        if data_version == self._data_version:
            return None
        self._data_version = data_version
        news = News(open_targets(self._store), self._store.requests(self._last_request))
        if news.requests:
            self._last_request = news.requests[-1][0]
        self._load_changed_models(news)
        return news

    def _load_changed_models(self, news: News) -> None:
        for chamber, current in current_versions(self._store).items():
            if self._loaded.get(chamber) == current.version:
                continue
            self._loaded[chamber] = current.version
            try:
                model = load_model(models_dir(self._store.data_dir) / current.file)
            except (InputError, OSError) as error:
                news.damaged_models.append((chamber, f"Model {current.version} is set aside. {error}"))
                with suppress(sqlite3.OperationalError):
                    set_aside_damaged(self._store, chamber)
                self._load_changed_models(news)
            else:
                news.models.append((chamber, current.version, model))
