"""Gathers the present condition of every chamber and test, for the page, the API and `chamber status`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from chamber import channels as names
from chamber.board import Board
from chamber.channels import RH, TEMP
from chamber.config.alarms import WARNINGS
from chamber.config.root import Config
from chamber.conformity.emission import Emission, NextSampling, Sampling
from chamber.conformity.events import PlannedEvent
from chamber.conformity.limits import Band, Idle, Terms, limits_of
from chamber.conformity.probes import ProbeCheck
from chamber.conformity.supply import SUPPLIES
from chamber.conformity.verdict import AllowanceUsed, SamplingResult, Verdict
from chamber.records import Alarm, Forecast, Health, Prediction, Status
from chamber.storage.folder import daemon_is_running, held_a_store
from chamber.storage.runs import START, STOP, TestRun, find_run
from chamber.storage.store import FILE_NAME, Store
from chamber.storage.trail import Entry, entries, last_entry, record_time
from chamber.terms import terms_in_force
from chamber.views.chart import SvgChart
from chamber.views.rendering import fields_of
from chamber.views.report_findings import Findings
from chamber.views.report_formats import emission_curve
from chamber.views.report_store import judge_run

ACKNOWLEDGE = "acknowledge"  # the action in the trail
EXCURSION = "out_of_tolerance"  # the kind of alarm
_RECORDS_SEARCHED = 100
STALE_AFTER_S = 15  # of real time
_SUPPLY_CHANNELS = (*SUPPLIES[RH], *SUPPLIES[TEMP])


@dataclass(frozen=True)
class RunSummary:
    """Says how a test stands. Unlike a report, it is small enough to keep."""

    run: TestRun
    time: int  # at which it was judged
    verdict: Verdict  # while the test runs, "pass" says that nothing has spoilt it yet
    findings: list[str]
    elapsed_s: int
    in_tolerance: float
    allowance: AllowanceUsed | None  # of the channel that has used most, if any has used some
    events: list[PlannedEvent]
    last_check: ProbeCheck | None
    samplings: list[SamplingResult]
    next_sampling: NextSampling | None
    emission: Emission
    emission_text: list[str]
    curve: SvgChart | None

    def under_way(self, now: int) -> Sampling | None:
        """Return the sampling that is being drawn. The daemon's `now` may be a second behind the store."""
        drawn = (each.sampling for each in self.samplings if each.sampling.is_under_way(max(now, self.time)))
        return next(drawn, None) if self.run.stopped is None else None


def summarise(store: Store, config: Config, run: TestRun, language: str | None = None) -> RunSummary:
    """Judge the test as the record stands now. The record is not verified for this."""
    report = judge_run(store, config, run)
    assessment, say = report.assessment, report.wording(language or config.language)
    findings, results = Findings(report, say), assessment.channels.values()
    used = [each.allowance for each in results if each.allowance and each.allowance.excursions_s]
    checks = [each for each in report.checks if each.time >= run.started]
    return RunSummary(
        run=run,
        time=record_time(store),
        verdict=assessment.verdict_so_far if run.stopped is None else assessment.verdict,
        findings=[each for each in findings.all() if each != say("finding.still-running")],
        elapsed_s=assessment.end - assessment.start,
        in_tolerance=assessment.in_tolerance,
        allowance=max(used, key=lambda each: each.excursions_s, default=None),
        events=[each for each in report.events if each.kind != "sampling"],
        last_check=max(checks, key=lambda each: each.time, default=None),
        samplings=report.sampling_results,
        next_sampling=report.next_sampling,
        emission=report.emission,
        emission_text=findings.emission(),
        curve=emission_curve(report),
    )


@dataclass(frozen=True)
class OpenItems:
    """An open item is something in the store that stays in sight until a person has dealt with it."""

    test: RunSummary | None = None
    last_control_change: Entry | None = None
    unacknowledged_excursions: Sequence[Alarm] = ()


@dataclass(frozen=True)
class ChamberView:
    name: str
    channels: tuple[str, ...]
    terms: Terms
    status: Status | None
    age_s: int | None
    stale: bool
    items: OpenItems
    now: int

    @cached_property
    def bands(self) -> dict[str, Band]:
        return {name: limit.band for name, limit in self.terms.limits.items()}

    @property
    def unmeasured(self) -> list[str]:
        """Return the quantities that have limits, but no channel that measures them."""
        return [name for name in self.terms.limits if name not in self.channels]

    @property
    def sensors(self) -> list[str]:
        """Return the channels that a person can check or calibrate, with RH first."""
        others = (*names.SETPOINTS, *names.OUTPUTS, names.DOOR)
        return sorted((name for name in self.channels if name not in others), key=lambda name: name != RH)

    @property
    def idle(self) -> Idle | None:
        """Return the span for which the chamber is now out of service. `now` may be a second behind."""
        idle = self.terms.idle
        return idle if idle and self.terms.is_idle(max(self.now, idle.since)) else None

    @property
    def calibrating(self) -> str:
        """Return the channel whose probe is under calibration, or "" if there is none."""
        return self.terms.calibrating(self.now // 60 * 60 + 60)

    @property
    def has_tanks(self) -> bool:
        return any(name in self.channels for name in _SUPPLY_CHANNELS)

    @property
    def silent_sensors(self) -> list[str]:
        """Return the sensors that the diagnosis relies on, and that give no reading."""
        needed = [name for name in self.channels if name in (RH, TEMP, *_SUPPLY_CHANNELS, *names.OUTPUTS)]
        return [name for name in needed if self.reading(name) is None]

    @property
    def alarms(self) -> Sequence[Alarm]:
        return self.status.alarms if self.status else ()

    def reading(self, channel: str) -> float | None:
        """Return the present reading, corrected by its calibration."""
        raw = self.status.readings.get(channel) if self.status else None
        return None if raw is None else raw + self.terms.corrections.get(channel, 0.0)

    def is_outside(self, channel: str) -> bool:
        raw = self.status.readings.get(channel) if self.status else None
        limit = self.terms.limits.get(channel)
        is_judged = not self.idle and channel != self.calibrating
        return is_judged and raw is not None and limit is not None and not limit.holds(raw, raw)

    @property
    def forecast(self) -> Forecast | None:
        """Return the latest forecast, for as long as it is about the future."""
        if self.status and self.status.forecast and self.status.forecast.target > self.status.time:
            return self.status.forecast
        return None

    @property
    def predicted_rh(self) -> Prediction | None:
        """Return the forecast of RH, corrected in the same way as the reading beside it."""
        if self.forecast is None:
            return None
        raw, by = self.forecast.rh, self.terms.corrections.get(RH, 0.0)
        lower, upper = (None if end is None else end + by for end in (raw.lower, raw.upper))
        path = tuple(each + by for each in raw.path)
        return Prediction(raw.predicted + by, lower, upper, raw.no_change + by, path)

    @property
    def is_missing_a_reading(self) -> bool:
        judged = {RH, *self.bands}.intersection(self.channels) - {self.calibrating}
        return not self.idle and any(self.reading(channel) is None for channel in judged)

    @property
    def is_in_tolerance(self) -> bool:
        return not (self.is_missing_a_reading or any(map(self.is_outside, self.bands)))

    @property
    def is_paused(self) -> bool:
        return self.status is not None and self.status.control_mode == "paused"

    @property
    def missed_excursions(self) -> list[Alarm]:
        """Return the excursions that ended before anybody had acknowledged them."""
        standing = {each.subject for each in self.alarms if each.kind == EXCURSION}
        return [each for each in self.items.unacknowledged_excursions if each.subject not in standing]

    def is_about_past_test(self, alarm: Alarm) -> bool:
        """Return whether the alarm is about a test that has ended, and so not about the chamber's state."""
        return alarm.details.get("run", self.terms.run_id) != self.terms.run_id

    @cached_property
    def conditions(self) -> dict[str, bool]:
        """Say which conditions apply, with the most urgent first. The chamber shows the first that does."""
        run, verdict = self.terms.run, self.items.test.verdict if self.items.test else None
        is_outside = any(map(self.is_outside, self.bands))
        present = [alarm for alarm in self.alarms if not self.is_about_past_test(alarm)]
        has_news = any(alarm.state == "active" for alarm in self.alarms)
        return {
            "stale": self.stale,
            "outside": is_outside and not (run and run.policy.is_settling(self.now)),
            "no-reading": self.is_missing_a_reading,
            "alarm": any(alarm.kind not in WARNINGS for alarm in present),
            "test-failed": verdict == "fail",
            "warning": bool(present),
            "test-at-risk": verdict == "inconclusive",
            "attention": has_news or bool(self.missed_excursions) or self.is_paused,
            "idle": self.idle is not None,
            "unjudged": run is not None and verdict is None,
            "settling": is_outside,
            "calibrating": bool(self.calibrating),
            "unmeasured": bool(self.unmeasured),
            "ok": bool(self.bands),
            "recording": True,
        }

    @property
    def condition(self) -> str:
        return next(name for name, applies in self.conditions.items() if applies)

    def content(self) -> dict[str, Any]:
        """Return the content for JSON. The keys are the same before the first reading as after it."""
        status = fields_of(self.status) if self.status else dict.fromkeys(Status.__dataclass_fields__)
        change = self.items.last_control_change
        return {
            "name": self.name,
            "condition": self.condition,
            "age_s": self.age_s,
            "limits": self.bands,
            "unmeasured": self.unmeasured,
            "corrections": self.terms.corrections,
            "test": self.terms.run,
            "verdict_so_far": self.items.test.verdict if self.items.test else None,
            "paused": {"by": change.by, "since": change.time} if change and self.is_paused else None,
            "idle": self.idle,
            "unacknowledged_excursions": self.missed_excursions,
            **status,
            "forecast": self.forecast,
        }


@dataclass(frozen=True)
class Overview:
    time: int
    running: bool
    health: Health | None
    chambers: dict[str, ChamberView]

    @property
    def problems(self) -> list[str]:
        """Say what is wrong with the daemon itself. A chamber's troubles are its alarms."""
        if not self.running:
            return ["not-running"]
        found = ["stalled"] if any(chamber.stale for chamber in self.chambers.values()) else []
        if self.health:
            found += ["store"] if self.health.store_error else []
            found += [each.kind for each in self.health.troubles]
        return list(dict.fromkeys(found))

    def by_condition(self) -> dict[str, list[ChamberView]]:
        """Group the chambers. Those out of tolerance come first, and those out of service last."""
        groups: dict[str, list[ChamberView]] = {}
        for chamber in sorted(self.chambers.values(), key=_urgency):
            groups.setdefault(chamber.condition, []).append(chamber)
        return groups

    def content(self) -> dict[str, Any]:
        chambers = [chamber.content() for chamber in self.chambers.values()]
        return fields_of(self) | {"problems": self.problems, "chambers": chambers}


def _urgency(chamber: ChamberView) -> tuple[bool, bool, int]:
    condition = chamber.condition
    return condition == "idle", condition != "outside", list(chamber.conditions).index(condition)


def overview_of(config: Config, board: Board, items: dict[str, OpenItems], running: bool = True) -> Overview:
    now, views = board.now(), {}
    for chamber in config.chambers:
        name, target, status = chamber.name, chamber.target, board.statuses.get(chamber.name)
        own = board.terms.get(name) or Terms(target, limits_of(target, chamber.channel_limits()))
        age_s = None if status is None else max(now - status.time, 0)
        stale = not running or age_s is None or age_s > STALE_AFTER_S * config.speed
        view = ChamberView(
            name, tuple(chamber.channels), own, status, age_s, stale, items.get(name, OpenItems()), now
        )
        if status and not view.is_in_tolerance:
            # The engine judges stability once a minute, and a live reading must not contradict it meanwhile.
            view = replace(view, status=replace(status, stable_since=None))
        views[name] = view
    return Overview(now, running, board.health, views)


def read_overview(config: Config, language: str | None = None) -> Overview:
    """Read the overview from outside the daemon, which may not be running."""
    is_running, items = daemon_is_running(config.data_dir), {}
    if not (config.data_dir / FILE_NAME).exists() and not held_a_store(config.data_dir):
        return overview_of(config, Board(lambda: int(time.time())), {}, is_running)
    with Store.open(config.data_dir) as store:
        board = Board(lambda: record_time(store), {}, store.health(), terms_in_force(store, config.chambers))
        for name, terms in board.terms.items():
            if status := store.status(name):
                board.statuses[name] = status
            test = summarise(store, config, find_run(store, terms.run.id), language) if terms.run else None
            items[name] = open_items(store, name, test)
        return overview_of(config, board, items, is_running)


def open_items(store: Store, chamber: str, test: RunSummary | None = None) -> OpenItems:
    return OpenItems(test, last_entry(store, chamber, "control"), unacknowledged_excursions(store, chamber))


def unacknowledged_excursions(store: Store, chamber: str) -> list[Alarm]:
    """Return each channel's last excursion, unless a person has acknowledged it, or begun or ended a test."""
    unseen: dict[str, Alarm] = {}
    last_steps = (last_entry(store, chamber, action) for action in (START, STOP))
    dealt_with = max((each.time for each in last_steps if each), default=0)
    for alarm in store.last_records(Alarm, chamber, _RECORDS_SEARCHED, EXCURSION):
        if alarm.state == "acknowledged":
            unseen.pop(alarm.subject, None)
        elif alarm.subject in unseen or (alarm.state == "active" and alarm.time > dealt_with):
            unseen[alarm.subject] = alarm
    for entry in entries(store, chamber, (ACKNOWLEDGE,), dealt_with - 1) if unseen else ():
        last = unseen.get(entry.data["subject"])
        if last and entry.data["alarm"] == EXCURSION and entry.time >= last.time:
            del unseen[last.subject]
    return list(unseen.values())
