"""Keeps the summaries of tests, and the open items, since judging 28 days is too much for each refresh."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from math import inf
from time import monotonic
from typing import Any, TypeVar, cast

from chamber.actions.risks import last_verdict, may_affect
from chamber.board import Board
from chamber.config.root import Config
from chamber.conformity.limits import Terms
from chamber.storage.runs import TestRun, find_run
from chamber.storage.settings import CALIBRATION, CHECK
from chamber.storage.store import Store, try_store
from chamber.storage.trail import latest_entries
from chamber.terms import terms_in_force
from chamber.views.overview import OpenItems, Overview, RunSummary, open_items, overview_of, summarise

Value = TypeVar("Value")

_JUDGED_PER_MINUTE = 10
_MOST_NEW_ENTRIES = 50  # that are looked through; after more, a stopped test is simply judged again


class SummaryCache:
    def __init__(self, config: Config, board: Board) -> None:
        self._config, self._board = config, board
        self._kept: dict[Hashable, tuple[object, Any]] = {}
        self._stopped: dict[tuple[int, str], tuple[int, RunSummary]] = {}  # with the last entry that was seen

    def overview(self, language: str, only: str | None = None, seconds: float = inf) -> Overview:
        """Return the overview, with the open items of all chambers or of `only` one.

        About so many `seconds` are spent on judging tests. Those that are left over wait for the next call.
        """
        read = partial(self._read_items, language=language, only=only, deadline=monotonic() + seconds)
        terms, items = try_store(self._config.data_dir, read) or (self._board.terms, {})
        return overview_of(self._config, replace(self._board, terms=terms), items)

    def stopped_test(self, store: Store, run: TestRun, language: str) -> RunSummary:
        """Return the test's present verdict. It keeps any objection from the daemon's verification."""
        seen, summary = self._stopped.get((run.id, language), (0, None))
        new = [each for each in latest_entries(store, [run.chamber], _MOST_NEW_ENTRIES) if each.number > seen]
        is_affected = any(each.action in (CALIBRATION, CHECK) or may_affect(each, run) for each in new)
        if summary is None or is_affected or len(new) == _MOST_NEW_ENTRIES:
            summary = summarise(store, self._config, find_run(store, run.id), language)
            if summary.verdict == "pass":
                summary = replace(summary, verdict=last_verdict(store, run) or "pass")
        self._stopped[run.id, language] = new[0].number if new else seen, summary
        return summary

    def _read_items(
        self, store: Store, language: str, only: str | None, deadline: float
    ) -> tuple[dict[str, Terms], dict[str, OpenItems]]:
        now, items = self._board.now(), {}
        minute_version = store.trail_version(), now // 60
        # The board has the terms too, but it learns of an action a second later.
        terms = self._cached(Terms, minute_version, terms_in_force, store, self._config.chambers)
        # In a large lab the tests take turns, so that only about so many are judged again in each minute.
        running = [each for each in terms.values() if each.run]
        turn_s = 60 * (1 + len(running) // _JUDGED_PER_MINUTE)
        for place, name in enumerate([only] if only else terms):
            items[name] = self._cached(name, minute_version, open_items, store, name)
            if (run := terms[name].run) is None:
                continue
            _, last_minute = store.span(name) or (0, 0)
            turns = [(time + 60 * run.id) // turn_s for time in (last_minute, now)]
            version = latest_entries(store, [name], 1), turns
            judged, test = self._kept.get((run.id, language), (None, None))
            if judged != version and (place == 0 or monotonic() < deadline):
                judged, test = version, summarise(store, self._config, find_run(store, run.id), language)
                self._kept[run.id, language] = version, test
            if judged == version or (test and now - test.time <= 2 * turn_s):
                items[name] = replace(items[name], test=test)
        return terms, items

    def _cached(self, key: Hashable, version: object, read: Callable[..., Value], *given: object) -> Value:
        kept_version, value = self._kept.get(key, (None, None))
        if kept_version != version:
            value = read(*given)
            self._kept[key] = version, value
        return cast("Value", value)
