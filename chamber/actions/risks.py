"""Watches the record, and tells people when a probe needs a check or a verdict has changed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

import numpy as np

from chamber import channels as ch
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.conformity.probes import Doubt
from chamber.conformity.second_opinion import CHECK_WITHIN_S
from chamber.conformity.supply import PRESENT_S, SUPPLIES
from chamber.conformity.verdict import Verdict
from chamber.records import Request
from chamber.storage.blocks import DAY_S
from chamber.storage.runs import TestRun, list_runs, running
from chamber.storage.settings import CHECK_REQUEST, CONFIGURATION, request_checks, requested_checks
from chamber.storage.store import Store
from chamber.storage.trail import BY_DAEMON, Entry, add_entry, entries
from chamber.views.report import Criteria, Report
from chamber.views.report_issued import APPROVAL
from chamber.views.report_store import REPORT, VERDICT, judge_run, judge_span, report_on_test

_REVIEW_EVERY_S = 1200
_JUST_STOPPED_S = 2 * 3600  # a frozen sensor may show only some time after a test's end
_CONTROLLED_SPAN_S = 2 * DAY_S  # is judged while control is on and no test is open
# A test is judged again once the hourly median of any of these channels has moved by this much.
_LEAST_CHANGE = (
    dict.fromkeys((ch.RH, ch.RH_REFERENCE), 0.5)
    | dict.fromkeys(SUPPLIES[ch.RH], 0.25)
    | dict.fromkeys((ch.TEMP, ch.TEMP_REFERENCE, *SUPPLIES[ch.TEMP]), 0.15)
)
# These actions in the trail change no verdict.
_IRRELEVANT_ACTIONS = (VERDICT, REPORT, APPROVAL, CHECK_REQUEST, "acknowledge", "note", "bundle")


def review_verdicts(store: Store, config: Config, runs: Iterable[TestRun], *, verify: bool = False) -> None:
    """Judge stopped tests again. Each change of verdict is entered in the trail, and raised as an alarm.

    With `verify`, the record is verified even for a test whose readings still give the same verdict.
    """
    for run in runs:
        was = last_verdict(store, run)
        if was is None or (not verify and judge_run(store, config, run).assessment.verdict == was):
            continue
        verdict = report_on_test(store, config, run.id).assessment.verdict
        with store.writing():
            if verdict != was == last_verdict(store, run):  # another process may have been quicker
                data = {"run": run.id, "verdict": verdict, "was": was}
                add_entry(store, run.chamber, VERDICT, BY_DAEMON, data)
                store.request(run.chamber, risk_announcement(run, f"now-{verdict}"))


@dataclass
class RiskWatch:
    """A risk watch judges one chamber's tests as a slow job. That is costly, so it waits for a change."""

    config: Config
    chamber: ChamberConfig
    last_entry: int = 0  # the number of the newest entry of the trail that it has seen
    reviewed_at: int = 0
    judged_at: int = 0
    medians: dict[str, float] = field(default_factory=dict)  # of the hour before it last judged
    is_doubt_fading: bool = False

    def step(self, store: Store, now: int) -> None:
        since = self.reviewed_at - 1 if 0 < self.reviewed_at <= now else now - CHECK_WITHIN_S
        new = [e for e in entries(store, self.chamber.name, after=since) if e.number > self.last_entry]
        self.last_entry = max([self.last_entry, *(each.number for each in new)])
        by_people = [each for each in new if each.by != BY_DAEMON or each.action == CONFIGURATION]
        relevant = [each for each in by_people if each.action not in _IRRELEVANT_ACTIONS]
        if relevant or abs(now - self.reviewed_at) >= _REVIEW_EVERY_S:
            self._review_stopped_tests(store, now, relevant)
            self._watch_probes(store, now, has_new_entries=bool(relevant))
            self.reviewed_at = now

    def _review_stopped_tests(self, store: Store, now: int, relevant: list[Entry]) -> None:
        is_new_day = self.reviewed_at > 0 and now // DAY_S != self.reviewed_at // DAY_S
        recent_s = CHECK_WITHIN_S if is_new_day else _JUST_STOPPED_S
        due = [
            run
            for run in list_runs(store, self.chamber.name)
            if run.stopped and (now - run.stopped < recent_s or any(may_affect(e, run) for e in relevant))
        ]
        review_verdicts(store, self.config, due, verify=is_new_day)

    def _watch_probes(self, store: Store, now: int, has_new_entries: bool) -> None:
        name = self.chamber.name
        run, standing = running(store, name, with_notes=False), requested_checks(store, name)
        wanted: dict[str, float] = {}
        if run or self.chamber.is_controlled:
            medians = _hourly_medians(store, name, now)
            is_due = has_new_entries or self.is_doubt_fading or abs(now - self.judged_at) >= DAY_S
            has_moved = any(abs(medians[c] - self.medians.get(c, inf)) > _LEAST_CHANGE[c] for c in medians)
            if not (medians and (is_due or has_moved)):
                return
            self.judged_at, self.medians = now, medians
            report = judge_run(store, self.config, run) if run else self._judge_control(store, now)
            doubts = report.assessment.doubts if report else []
            wanted = _probes_to_check(doubts, standing)
            self.is_doubt_fading = any(each.is_fading and each.outcome == "may-hide" for each in doubts)
            if run and report:
                _announce_if_spoilt(store, run, report)
        if wanted.keys() != standing.keys():
            request_checks(store, name, wanted)

    def _judge_control(self, store: Store, now: int) -> Report | None:
        standard, stored = self.chamber.profile(self.config.standards), store.span(self.chamber.name)
        if standard is None or stored is None:
            return None
        first, last = stored
        criteria = Criteria(standard, start=max(first - 60, last - _CONTROLLED_SPAN_S), end=last)
        return judge_span(store, self.config, self.chamber.name, None, criteria)


def _probes_to_check(doubts: Iterable[Doubt], standing: dict[str, float]) -> dict[str, float]:
    """Return the error of each probe that needs a check. A `standing` request lasts while any doubt does."""
    return {
        each.channel: round(each.error, 2)
        for each in doubts
        if each.can_be_checked
        and each.outcome != "witnessed"
        and (each.channel in standing or (each.outcome == "may-hide" and not each.is_fading))
    }


def _announce_if_spoilt(store: Store, run: TestRun, report: Report) -> None:
    """Announce, once for each test, what no check can mend: a changed setting, or a late certificate."""
    is_spoilt = any(
        not doubt.can_be_checked
        and (doubt.outcome == "may-hide" or (doubt.outcome == "measured" and result.verdict == "fail"))
        for result in report.assessment.channels.values()
        for doubt in result.doubts
    )
    request = risk_announcement(run, "amended")
    if (is_spoilt or report.narrow_ranges) and all(each != request for _, _, each in store.requests(0)):
        store.request(run.chamber, request)


def risk_announcement(run: TestRun, reason: str, by: str = BY_DAEMON) -> Request:
    return Request("announce", "test_at_risk", by=by, reason=reason, details={"run": run.id})


def _hourly_medians(store: Store, chamber: str, now: int) -> dict[str, float]:
    minutes = store.minutes(chamber, now - PRESENT_S, now)
    columns = zip(minutes.channels, minutes.mean.T, strict=True)
    known = {name: column[np.isfinite(column)] for name, column in columns if name in _LEAST_CHANGE}
    return {name: float(np.median(values)) for name, values in known.items() if values.size}


def may_affect(entry: Entry, run: TestRun) -> bool:
    """Return whether the entry may change the verdict. Certificates and checks start their own review."""
    if "run" in entry.data:
        return bool(entry.data["run"] == run.id)
    first = entry.data.get("first", entry.effective)  # of an import's readings
    return bool(first - DAY_S < (run.stopped or 0) <= entry.time)


def last_verdict(store: Store, run: TestRun) -> Verdict | None:
    given = (each.data for each in reversed(entries(store, run.chamber, (VERDICT,))))
    return next((data["verdict"] for data in given if data["run"] == run.id), None)
