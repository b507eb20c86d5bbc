"""Keeps the summaries of tests, and the open items, since judging 28 days is too much for each refresh."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from math import inf
from time import monotonic
from typing import Any, TypeVar, cast

from chamber.board import Board
from chamber.config.root import Config
from chamber.conformity.limits import Terms
from chamber.storage.runs import TestRun, find_run
from chamber.storage.store import Store, try_store
from chamber.storage.trail import entries, latest_entries
from chamber.terms import terms_in_force
from chamber.views.overview import OpenItems, Overview, open_items, survey
from chamber.views.report_store import VERDICT
from chamber.views.run_summary import RunSummary, summarise

Value = TypeVar("Value")

_JUDGED_PER_MINUTE = 10
_ENTRIES_SEARCHED = 50


class SummaryCache:
    def __init__(self, config: Config, board: Board) -> None:
        self._config, self._board = config, board
        self._kept: dict[Hashable, tuple[object, Any]] = {}

    def overview(self, language: str, only: str | None = None, seconds: float = inf) -> Overview:
        """Survey all chambers, with the open items of all or `only` one.

        About so many `seconds` are spent on judging tests. Those that are left over wait for the next call.
        """
        board, deadline = self._board, monotonic() + seconds
        stored = try_store(
            self._config.data_dir, lambda store: self._read_items(store, language, only, deadline)
        )
        terms, items = stored or (board.terms, {})
        return survey(self._config, board.statuses, terms, items, board.health, board.now())

    def stopped_test(self, store: Store, run: TestRun, language: str) -> RunSummary:
        """Give the test its present verdict. Only the daemon verifies the record, so its objection stands."""
        latest = latest_entries(store, [run.chamber], _ENTRIES_SEARCHED)
        # An entry about another test cannot change this one's verdict.
        version = next((each for each in latest if each.data.get("run", run.id) == run.id), latest[:1])
        summary = self._summary(store, run.id, language, version)
        entered = {each.data["run"]: each.data["verdict"] for each in entries(store, run.chamber, (VERDICT,))}
        return replace(summary, verdict=entered.get(run.id, "pass")) if summary.verdict == "pass" else summary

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
            items[name] = self._cached(name, minute_version, open_items, store, name, None)
            if (run := terms[name].run) is None:
                continue
            _, last_minute = store.span(name) or (0, 0)
            turns = [(time + 60 * run.id) // turn_s for time in (last_minute, now)]
            version = latest_entries(store, [name], 1), turns
            if place == 0 or monotonic() < deadline:
                self._summary(store, run.id, language, version)
            kept_version, test = self._kept.get((run.id, language), (None, None))
            if kept_version == version or (test and now - test.time <= 2 * turn_s):
                items[name] = replace(items[name], test=test)
        return terms, items

    def _summary(self, store: Store, run: int, language: str, version: object) -> RunSummary:
        return self._cached(
            (run, language), version, lambda: summarise(store, self._config, find_run(store, run), language)
        )

    def _cached(self, key: Hashable, version: object, read: Callable[..., Value], *given: object) -> Value:
        kept_version, value = self._kept.get(key, (None, None))
        if kept_version != version:
            value = read(*given)
            self._kept[key] = version, value
        return cast("Value", value)
