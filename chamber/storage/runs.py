"""Test runs, as the trail has them: which sample was where, when, under what terms, and what people noted."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from chamber.config.standards import Standard
from chamber.config.target import Target
from chamber.conformity.limits import Band
from chamber.conformity.policy import Policy
from chamber.storage.store import Store
from chamber.storage.trail import Entry, add_entry, entries, last_entry
from forecasting.errors import InputError

START, STOP, NOTE = "run-start", "run-stop", "note"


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
    """What a run was started with, besides its target. Nothing edited later changes it.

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

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> "Plan":
        return replace(
            cls(**data),
            limits={name: (low, high) for name, (low, high) in data.get("limits", {}).items()},
            unassessed=tuple(data.get("unassessed", ())),
            specimen=Specimen(**data.get("specimen", {})),
        )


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
    """Return them in the order in which they were started."""
    return _runs_of(store, entries(store, chamber, (START, STOP, NOTE)))


def find_run(store: Store, run_id: int) -> TestRun:
    if chamber := _chambers_by_run(store).get(run_id):
        for run in list_runs(store, chamber):
            if run.id == run_id:
                return run
    raise InputError(f"There is no test run {run_id}. `chamber test list` shows them.")


def running(store: Store, chamber: str, *, with_notes: bool = True) -> TestRun | None:
    start, stop = (last_entry(store, chamber, action) for action in (START, STOP))
    if start is None or (stop and stop.number > start.number):
        return None
    notes = entries(store, chamber, (NOTE,)) if with_notes else []
    return next(iter(_runs_of(store, [start, *notes])), None)


def _chambers_by_run(store: Store) -> dict[int, str]:
    starts = entries(store, actions=(START,))
    return dict(store.decoded(lambda entry: (int(entry.data["run"]), entry.chamber), starts, "test runs"))


def _open_run(store: Store, chamber: str) -> TestRun:
    if run := running(store, chamber):
        return run
    raise InputError(f"{chamber} has no test running. Begin one with `chamber test start`.")


def _runs_of(store: Store, trail: Iterable[Entry]) -> list[TestRun]:
    runs: dict[int, TestRun] = {}

    def after(entry: Entry) -> TestRun | None:
        data, time, run = entry.data, entry.effective, runs.get(entry.data["run"])
        if entry.action == START:
            texts = {key: data[key] for key in ("sample", "operator", "standard")}
            target, plan = Target(**data["target"]), Plan.of(data["plan"])
            return TestRun(data["run"], entry.chamber, time, None, **texts, target=target, plan=plan)
        if entry.action == STOP:
            stated_by = entry.by if data.get("steady_state") else ""
            return run and replace(run, stopped=max(time, run.started), steady_state_by=stated_by)
        notes = [*(run.notes if run else ()), RunNote(time, data["text"], entry.by)]
        return run and replace(run, notes=tuple(sorted(notes, key=lambda note: note.time)))

    latest: dict[str, int] = {}
    for run in filter(None, store.decoded(after, trail, "test runs")):
        if run.id not in runs:
            # A run that was stopped while the clock was ahead was over when the next one began.
            last = runs.get(latest.get(run.chamber, 0))
            if last and last.stopped and last.started <= run.started < last.stopped:
                runs[last.id] = replace(last, stopped=run.started)
            latest[run.chamber] = run.id
        runs[run.id] = run
    return list(runs.values())
