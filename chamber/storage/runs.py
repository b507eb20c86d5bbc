"""Enters test runs, planned events, samplings and times out of service in the trail, and reads them."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from chamber.channels import DOOR
from chamber.config.standards import Standard, Target
from chamber.conformity.emission import Sampling, Withdrawal
from chamber.conformity.events import (
    LONGEST_EVENT_S,
    LONGEST_RECOVERY_S,
    PlannedEvent,
    door_openings,
    without_repeats,
)
from chamber.conformity.limits import Band, Idle, Policy, longest_spacing_s
from chamber.conformity.series import ChannelSeries
from chamber.storage.store import FOREVER, Store
from chamber.storage.trail import Entry, add_entry, entries, last_entry
from forecasting.errors import InputError
from forecasting.saving import load

START, STOP, NOTE = "run-start", "run-stop", "note"
EVENT, END, RESULT, WITHDRAWAL = "event", "sampling-end", "sampling-result", "sampling-withdrawal"
EVENT_ACTIONS = EVENT, END, RESULT, WITHDRAWAL
IDLE, IDLE_END = "idle", "idle-end"


@dataclass(frozen=True)
class RunNote:
    time: int
    text: str
    author: str = ""


@dataclass(frozen=True)
class Specimen:
    lot: str = ""
    area_m2: float | None = None  # exposed to the air
    edges: str = ""  # how they are sealed
    volume_m3: float | None = None  # of the chamber

    @property
    def loading(self) -> float | None:
        """Return the loading factor, in m²/m³."""
        return self.area_m2 / self.volume_m3 if self.area_m2 and self.volume_m3 else None


@dataclass(frozen=True)
class Plan:
    """A plan holds what a run was started with, besides its target. Nothing edited later changes it.

    The defaults are the terms of the releases that did not yet store that field.
    """

    title: str | None = None  # of its profile; None for a run of the first release
    unassessed: tuple[str, ...] = ()
    customer: str = ""
    limits: dict[str, Band] = field(default_factory=dict)  # channels' own
    units: dict[str, str] = field(default_factory=dict)
    planned_s: int | None = None
    allow_events: bool = False
    cap: float = Policy.cap
    guard_band: bool = False
    allowed_gap_s: int | None = None  # None where the allowances were left to each report
    allowed_excursion_s: int = 0
    settling_s: int = 0  # in a run that began with its loading
    specimen: Specimen = Specimen()
    procedure: dict[str, Any] = field(default_factory=dict)  # the other keys of its profile


@dataclass(frozen=True)
class TestRun:
    id: int
    chamber: str
    started: int
    stopped: int | None
    sample: str
    operator: str
    standard: str | None
    target: Target
    notes: tuple[RunNote, ...] = ()
    plan: Plan = field(default_factory=Plan)
    steady_state_by: str = ""  # who stated, when stopping it, that the steady state had been reached

    @property
    def profile(self) -> Standard:
        plan = self.plan
        return Standard(
            **dict(self.target), **plan.procedure, title=plan.title or "", unassessed=plan.unassessed
        )

    @property
    def policy(self) -> Policy:
        plan = self.plan
        return Policy(
            allowed_excursion_s=plan.allowed_excursion_s,
            allowed_gap_s=plan.allowed_gap_s or 0,
            cap=plan.cap,
            allow_events=plan.allow_events,
            guard_band=plan.guard_band,
            planned_s=plan.planned_s,
            settle_by=self.started + plan.settling_s if plan.settling_s else None,
        )


def start_run(
    store: Store,
    chamber: str,
    time: int | None,
    sample: str,
    operator: str,
    standard: str | None,
    target: Target,
    plan: Plan | None = None,
    by: str = "",
) -> TestRun:
    """Enter the start of a run. In this file a `time` of None is now, and the actions check the input."""
    number = 1 + max(_chambers_by_run(store), default=0)
    data = {"run": number, "sample": sample, "operator": operator, "standard": standard}
    data |= {"target": target.model_dump(include=set(Target.model_fields)), "plan": asdict(plan or Plan())}
    add_entry(store, chamber, START, by or operator, data, time)
    return _open_run(store, chamber)


def add_note(store: Store, run_id: int, time: int | None, text: str, by: str = "") -> RunNote:
    entry = add_entry(store, find_run(store, run_id).chamber, NOTE, by, {"run": run_id, "text": text}, time)
    return RunNote(entry.effective, text, by)


def stop_run(
    store: Store, chamber: str, time: int | None, by: str = "", steady_state: bool = False
) -> TestRun:
    run = _open_run(store, chamber)
    add_entry(store, chamber, STOP, by, {"run": run.id, "steady_state": steady_state}, time)
    return find_run(store, run.id)


def list_runs(store: Store, chamber: str | None = None) -> list[TestRun]:
    """Return the runs in the order in which they were started."""
    return _runs_of(store, entries(store, chamber, (START, STOP, NOTE)))


def find_run(store: Store, run_id: int) -> TestRun:
    for run in list_runs(store, _chambers_by_run(store).get(run_id, "")):
        if run.id == run_id:
            return run
    raise InputError(f"There is no test run {run_id}. `chamber test list` shows them.")


def running(store: Store, chamber: str, *, with_notes: bool = True) -> TestRun | None:
    """Return the chamber's test that has been started and not stopped."""
    start, stop = (last_entry(store, chamber, action) for action in (START, STOP))
    if start is None or (stop and stop.number > start.number):
        return None
    notes = entries(store, chamber, (NOTE,)) if with_notes else []
    return next(iter(_runs_of(store, [start, *notes])), None)


def _chambers_by_run(store: Store) -> dict[int, str]:
    starts = entries(store, actions=(START,))
    return dict(store.decode_each(lambda entry: (int(entry.data["run"]), entry.chamber), starts, "test runs"))


def _open_run(store: Store, chamber: str) -> TestRun:
    if run := running(store, chamber):
        return run
    raise InputError(f"{chamber} has no test running. Begin one with `chamber test start`.")


def _runs_of(store: Store, trail: Iterable[Entry]) -> list[TestRun]:
    runs: dict[int, TestRun] = {}

    def run_after(entry: Entry) -> TestRun | None:
        data, time, run = entry.data, entry.effective, runs.get(entry.data["run"])
        if entry.action == START:
            texts = {key: data[key] for key in ("sample", "operator", "standard")}
            target, plan = Target(**data["target"]), load(Plan, json.dumps(data["plan"]))
            return TestRun(data["run"], entry.chamber, time, None, **texts, target=target, plan=plan)
        if entry.action == STOP:
            stated_by = entry.by if data.get("steady_state") else ""
            return run and replace(run, stopped=max(time, run.started), steady_state_by=stated_by)
        notes = [*(run.notes if run else ()), RunNote(time, data["text"], entry.by)]
        return run and replace(run, notes=tuple(sorted(notes, key=lambda note: note.time)))

    latest: dict[str, int] = {}
    for run in filter(None, store.decode_each(run_after, trail, "test runs")):
        if run.id not in runs:
            # A run that was stopped while the clock was ahead was over when the next one began.
            last = runs.get(latest.get(run.chamber, 0))
            if last and last.stopped and last.started <= run.started < last.stopped:
                runs[last.id] = replace(last, stopped=run.started)
            latest[run.chamber] = run.id
        runs[run.id] = run
    return list(runs.values())


def add_event(
    store: Store,
    chamber: str,
    time: int | None,
    kind: str,
    seconds: int | None,
    recovery_s: int,
    by: str,
    channel: str = "",
    run_id: int | None = None,
) -> PlannedEvent:
    """Declare an event.

    An event with no `seconds` is open: it lasts until it is ended, or as long as an event may.
    """
    data = {"kind": kind, "seconds": seconds or LONGEST_EVENT_S, "recovery_s": recovery_s}
    data |= {"channel": channel, "is_open": seconds is None} | ({"run": run_id} if run_id else {})
    return _event_of(add_entry(store, chamber, EVENT, by, data, time))


def declared_events(store: Store, chamber: str, after: int, until: int) -> list[PlannedEvent]:
    """Return the events that touch the span, their recovery included."""
    events = events_of(store, entries(store, chamber, EVENT_ACTIONS))
    return [each for each in events if each.start <= until and each.recovered_by > after]


def planned_events(store: Store, chamber: str, after: int, until: int) -> list[PlannedEvent]:
    """Return the declared events and the door's other openings, in the order of time."""
    minutes = store.minutes(chamber, after - LONGEST_EVENT_S - LONGEST_RECOVERY_S, until)
    openings = door_openings(ChannelSeries.of_minutes(minutes, DOOR).shifted(-60), 60, longest_spacing_s(60))
    events = declared_events(store, chamber, after, until) + [e for e in openings if e.recovered_by > after]
    return sorted(without_repeats(events), key=lambda each: each.start)


def events_of(store: Store, trail: list[Entry]) -> list[PlannedEvent]:
    """Return the events in one chamber's entries. A withdrawn sampling is no longer one of them."""
    declared = (each for each in trail if each.action == EVENT and each.data.get("kind") != "sampling")
    samplings = (each.event for each in _samplings(store, trail) if not each.withdrawal)
    events = [*store.decode_each(_event_of, declared, "planned events"), *samplings]
    return sorted(events, key=lambda each: each.start)


def samplings_in(
    store: Store, chamber: str, start: int = 0, end: int = FOREVER, run_id: int | None = None
) -> list[Sampling]:
    """Return the samplings that begin in [start, end). With `run_id`, other runs' are left out."""

    def belongs(entry: Entry) -> bool:
        if run_id and "run" in entry.data:  # one run may end and the next begin within the same second
            return entry.data["run"] == run_id and entry.effective <= end
        return start <= entry.effective < end

    trail = entries(store, chamber, EVENT_ACTIONS)
    return _samplings(store, [each for each in trail if each.action != EVENT or belongs(each)])


def samplings_of(store: Store, run: TestRun) -> list[Sampling]:
    return samplings_in(store, run.chamber, run.started, run.stopped or FOREVER, run.id)


def last_idle_spans(store: Store) -> dict[str, Idle]:
    """Return each chamber's last time out of service, unless a person has ended it."""

    def idle_of(entry: Entry) -> tuple[str, Idle]:
        return entry.chamber, Idle(entry.effective, int(entry.data["until"]), entry.data["reason"], entry.by)

    last = {entry.chamber: entry for entry in entries(store, actions=(IDLE, IDLE_END))}
    return dict(
        store.decode_each(idle_of, (each for each in last.values() if each.action == IDLE), "idle spans")
    )


def _event_of(entry: Entry) -> PlannedEvent:
    data, start = entry.data, entry.effective
    return PlannedEvent(
        data["kind"],
        start,
        start + data["seconds"],
        data["recovery_s"],
        entry.by,
        entry.number,
        data.get("channel", ""),
        old_rules="channel" not in data,
    )


def _samplings(store: Store, trail: Iterable[Entry]) -> list[Sampling]:
    found: dict[int | None, Sampling] = {}  # by the number of the entry that began each

    def sampling_after(entry: Entry) -> Sampling | None:
        data = entry.data
        if entry.action == EVENT:
            return Sampling(len(found) + 1, _event_of(entry), data.get("is_open", False))
        if (sampling := found.get(data["event"])) is None:
            return None
        if entry.action == END:
            return replace(sampling, event=replace(sampling.event, end=entry.effective), is_open=False)
        if entry.action == RESULT:
            return replace(sampling, value=float(data["value"]))
        return replace(sampling, withdrawal=Withdrawal(entry.time, entry.by, data["reason"]))

    own = (each for each in trail if each.action != EVENT or each.data.get("kind") == "sampling")
    for sampling in filter(None, store.decode_each(sampling_after, own, "samplings")):
        found[sampling.event.id] = sampling
    return list(found.values())
