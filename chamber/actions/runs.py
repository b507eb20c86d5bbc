"""Starts a test, adds a note to it, and stops it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from chamber.actions.context import ActionContext, Question, Reply
from chamber.actions.events import end_idle, is_idle
from chamber.actions.risks import risk_announcement
from chamber.actions.samplings import end_sampling, sampling_under_way
from chamber.channels import RH, TEMP
from chamber.config.standards import Standard, Target, find_standard
from chamber.conformity.emission import emission_of
from chamber.conformity.limits import Band, bands_of, hides_excursions, narrowed
from chamber.conformity.probes import in_force
from chamber.storage import runs
from chamber.storage.folder import daemon_is_running
from chamber.storage.runs import Plan, Specimen, TestRun, add_event, samplings_of
from chamber.storage.settings import calibrations
from chamber.storage.store import FOREVER, Store
from chamber.storage.trail import add_entry
from chamber.views.report import Report
from chamber.views.report_findings import loading_remarks
from chamber.views.report_store import VERDICT, judge_run, report_on_test

LONGEST_PLAN_S = 5 * 366 * 86400
MOST_AREA_M2 = 10_000
_LOADING_S = 900  # for which the door is taken to be open, when a test begins with its loading
_LAST_MINUTE_WAIT_S = 5


@dataclass(frozen=True)
class StartRequest:
    """A request describes the test that a person wants. The configuration fills in what is left out."""

    sample: str
    standard: str | None = None
    target: Standard | None = None  # in place of that profile's limits
    limits: Mapping[str, Band] = field(default_factory=dict)
    operator: str = ""
    customer: str = ""
    planned_s: int | None = None
    allow_events: bool = False
    guard_band: bool | None = None
    loading: bool = False  # the door is being opened now
    lot: str = ""
    area_m2: float | None = None
    edges: str = ""


def start_test(context: ActionContext, request: StartRequest, at: int | None = None) -> Reply:
    store, name, say = context.store, context.chamber.name, context.say
    profile, operator = request.standard or context.chamber.standard, request.operator or context.by
    context.check_text("sample", request.sample)
    context.check_text("operator", operator)
    for what in "customer", "lot", "edges":
        context.check_text(what, getattr(request, what), is_needed=False)
    standard = request.target or chosen_profile(context, request.standard)
    if standard is None:
        raise context.refusal("no-limits")
    plan = _plan(context, request, standard)
    with store.writing():
        _check_no_overlap(context, context.check_past(at))
        if is_idle(context):
            end_idle(context)
        run = runs.start_run(store, name, at, request.sample, operator, profile, standard, plan, context.by)
        if request.loading:
            add_event(store, name, at, "loading", _LOADING_S, plan.settling_s - _LOADING_S, context.by)
    bands = bands_of(standard, plan.limits)
    limits = say.listed(f"{say.term('channel', each)} {say.band(each, bands[each])}" for each in bands)
    settle_by = run.policy.settle_by
    settling = say("common.space") + say("done.settle-by", time=say.time(settle_by)) if settle_by else ""
    figures = {"run": run.id, "time": say.time(run.started), "limits": limits, "settling": settling}
    return context.reply("started", _warnings(context, run, bands), **figures)


def _warnings(context: ActionContext, run: TestRun, bands: Mapping[str, Band]) -> list[str]:
    """Say what will keep a test that has just started from passing, or mark its report."""
    say, channels = context.say, context.chamber.channels
    calibrated = in_force(calibrations(context.store, run.chamber), FOREVER)
    found = [say("done.no-channel", channel=name) for name in bands if name not in channels]
    for name in bands.keys() & channels.keys() & {RH, TEMP}:
        if hides_excursions(channels[name].plausible(name), bands[name]):
            found.append(say("finding.valid-range", channel=say.term("channel", name)))
    for name, each in calibrated.items():
        if name in channels and each.overdue_from < run.started + (run.plan.planned_s or 0):
            found.append(say("done.falls-due", channel=say.term("channel", name), due=each.due))
    if run.plan.specimen.area_m2 and not run.plan.specimen.volume_m3:
        found.append(say("done.no-volume"))
    found += loading_remarks(say, run)
    if run.plan.allow_events and run.plan.planned_s is None:
        found.append(say("done.unplanned", share=say.share(run.plan.cap)))
    if not daemon_is_running(context.store.data_dir):
        found.append(say("done.not-recording"))
    return found


def add_note(
    context: ActionContext,
    text: str,
    at: int | None = None,
    run_id: int | None = None,
    is_confirmed: bool = False,
) -> Reply:
    """Add a note. On a stopped test it amends the report, so a Question is raised unless `is_confirmed`."""
    context.check_text("note", text)
    say = context.say
    with context.store.writing():
        run = _running_test(context) if run_id is None else runs.find_run(context.store, run_id)
        _check_not_before_start(context, run, at)
        if run.stopped is not None and at is not None and at > run.stopped:
            raise context.refusal("after-stop", time=say.time(at), stopped=say.time(run.stopped))
        if run.stopped is not None and not is_confirmed:
            raise Question(say("refusal.note-after-stop", run=run.id, time=say.time(run.stopped)))
        note = runs.add_note(context.store, run.id, at, text, context.by)
    return context.reply("noted", run=run.id, time=say.time(note.time))


def stop_question(context: ActionContext, if_early: bool = False, if_unrecovered: bool = True) -> str | None:
    """Return a question to ask if only more time would let the running test pass. A stop cannot be undone."""
    run, say = _running_test(context), context.say
    report = judge_run(context.store, context.config, run)
    if if_early and not (report.has_lasted(run.plan.planned_s) or report.emission.steady):
        return say("done.stop-early", run=run.id, planned=say.duration(run.plan.planned_s or 0))
    is_recovering = any("not-recovered" in each.reasons for each in report.assessment.channels.values())
    if if_unrecovered and is_recovering and report.assessment.verdict_so_far == "pass":
        return say("done.stop-unrecovered", run=run.id)
    return None


def stop_test(context: ActionContext, at: int | None = None, steady_state: bool = False) -> Report:
    """Stop the test, and return its report. A verdict other than a pass is raised as an alarm too.

    `steady_state` is the person's statement that the test may end before its planned length.
    """
    store, name = context.store, context.chamber.name
    with store.writing():
        run = _running_test(context)
        _check_not_before_start(context, run, at)
        has_rule = run.profile.steady_state is not None
        if steady_state and has_rule and not emission_of(samplings_of(store, run), run.profile).steady:
            raise context.refusal("not-steady", run=run.id)
        while sampling_under_way(context, context.check_past(at)):
            end_sampling(context, at)
        run = runs.stop_run(store, name, at, context.by, steady_state=steady_state and not has_rule)
    _await_last_minute(store, run)
    report = report_on_test(store, context.config, run.id)
    verdict = report.assessment.verdict
    add_entry(store, name, VERDICT, context.by, {"run": run.id, "verdict": verdict})
    if verdict != "pass":
        store.request(name, risk_announcement(run, verdict, context.by))
    return report


def _running_test(context: ActionContext) -> TestRun:
    if run := context.open_test():
        return run
    raise context.refusal("not-running")


def _check_no_overlap(context: ActionContext, start: int) -> None:
    now = context.now
    for other in runs.list_runs(context.store, context.chamber.name):
        if other.stopped is None:
            raise context.refusal("already-running", run=other.id)
        # A time in the future was entered while the clock was ahead.
        until = max((time for time in (other.started, other.stopped) if time <= now), default=start)
        if start < until:
            raise context.refusal("overlap", run=other.id, time=context.say.time(until))


def _check_not_before_start(context: ActionContext, run: TestRun, at: int | None) -> None:
    if at is not None and context.check_past(at) < run.started:
        say = context.say
        raise context.refusal("before-start", time=say.time(at), started=say.time(run.started))


def chosen_profile(context: ActionContext, name: str | None) -> Standard | None:
    """Return the profile of that name, or else the chamber's own if it has one."""
    own = context.config.standards
    return find_standard(name, own) if name else context.chamber.profile(own)


def _plan(context: ActionContext, request: StartRequest, standard: Standard) -> Plan:
    lab, chamber = context.config.lab, context.chamber
    guarded = lab.guard_band if request.guard_band is None else request.guard_band
    if request.area_m2 is not None:
        context.check_range("area", request.area_m2, 0.0001, MOST_AREA_M2)
    if request.planned_s is not None and not 60 <= request.planned_s <= LONGEST_PLAN_S:
        raise context.refusal("planned")
    for channel in request.limits:
        context.check_channel(channel)
    limits = standard.limits_for(chamber.channels, chamber.channel_limits() | dict(request.limits))
    calibrated = in_force(calibrations(context.store, chamber.name), FOREVER) if guarded else {}
    for name, band in bands_of(standard, limits).items():
        low, high = narrowed(band, calibrated[name].uncertainty if name in calibrated else 0.0)
        if low > high:
            raise context.refusal("no-room", channel=name)
    stored_apart = {*Target.model_fields, "title", "unassessed"}
    return Plan(
        title=standard.title,
        unassessed=standard.unassessed,
        customer=request.customer,
        limits=limits,
        units=chamber.units(),
        planned_s=request.planned_s or standard.longest_s,
        allow_events=request.allow_events or lab.allow_events,
        cap=lab.allowance_cap / 100,
        guard_band=guarded,
        allowed_gap_s=60 * lab.allow_gap_minutes,
        allowed_excursion_s=60 * lab.allow_excursion_minutes,
        settling_s=60 * lab.settling_minutes if request.loading else 0,
        specimen=Specimen(request.lot, request.area_m2, request.edges, chamber.volume_m3),
        procedure=standard.model_dump(mode="json", exclude=stored_apart, exclude_defaults=True),
    )


def _await_last_minute(store: Store, run: TestRun) -> None:
    """Wait for the daemon to store a minute that has only just ended, or it would count as a gap."""
    last, deadline = (run.stopped or 0) // 60 * 60, time.monotonic() + _LAST_MINUTE_WAIT_S
    while daemon_is_running(store.data_dir) and time.monotonic() < deadline:
        _, last_stored = store.span(run.chamber) or (0, 0)
        if last_stored >= last:
            return
        time.sleep(0.1)
