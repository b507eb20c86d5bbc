"""Starting, ending and withdrawing a sampling, and entering its result."""

from dataclasses import replace

from chamber.actions.context import ActionContext
from chamber.conformity.emission import Sampling, Withdrawal
from chamber.conformity.events import LONGEST_EVENT_S, PlannedEvent
from chamber.storage.runs import (
    END,
    RESULT,
    WITHDRAWAL,
    TestRun,
    add_event,
    find_run,
    list_runs,
    samplings_in,
    samplings_of,
)
from chamber.storage.trail import Entry, add_entry
from chamber.wording import Wording

MOST_MG_M3 = 20  # a larger figure was meant in µg/m³


def start_sampling(context: ActionContext, minutes: int | None = None, at: int | None = None) -> Sampling:
    """Begin a sampling now, or at `at`. Without `minutes`, it lasts until it is ended."""
    store, name = context.store, context.chamber.name
    if minutes is not None:
        context.check_range("minutes", minutes, 1, LONGEST_EVENT_S // 60)
    with store.writing():
        start, run = context.check_past(at), context.open_test()
        if (other := under_way(context, start)) and other.is_open:
            raise context.refusal("already-sampling", number=other.number)
        run_id = run.id if run and run.started <= start else None
        event = add_event(store, name, at, "sampling", minutes and 60 * minutes, 0, context.by, run_id=run_id)
        own = samplings_of(store, run) if run and run_id else samplings_in(store, name, event.start)
        return own[-1]


def end_sampling(context: ActionContext, at: int | None = None) -> Sampling:
    with context.store.writing():
        end = context.check_past(at)
        if (sampling := under_way(context, end)) is None:
            raise context.refusal("not-sampling")
        entry = _enter(context, END, context.open_test(), sampling, at)
    return replace(sampling, event=replace(sampling.event, end=entry.effective), is_open=False)


def withdraw_sampling(
    context: ActionContext, reason: str, number: int | None = None, run_id: int | None = None
) -> Sampling:
    """Withdraw the latest sampling, or that of this number. It stays in the report, and no longer counts."""
    context.check_text("reason", reason)
    with context.store.writing():
        run = find_test(context, run_id)
        sampling = _chosen(context, run, number)
        entry = _enter(context, WITHDRAWAL, run, sampling, reason=reason)
    return replace(sampling, withdrawal=Withdrawal(entry.time, context.by, reason))


def record_result(
    context: ActionContext, value: float, number: int | None = None, run_id: int | None = None
) -> Sampling:
    """Enter the result, in mg/m³, of the latest sampling or of that of this number. The test may be over."""
    context.check_range("result", value, 0, MOST_MG_M3)
    with context.store.writing():
        run = find_test(context, run_id)
        sampling = _chosen(context, run, number)
        if number is None:
            _check_is_meant(context, run, sampling)
        _enter(context, RESULT, run, sampling, value=value)
    return replace(sampling, value=value)


def under_way(context: ActionContext, time: int) -> Sampling | None:
    """Return the sampling that is being drawn at this time, if there is one."""
    store, name = context.store, context.chamber.name
    run = context.open_test()
    samplings = samplings_of(store, run) if run else samplings_in(store, name, time - LONGEST_EVENT_S)
    return next((each for each in reversed(samplings) if each.is_under_way(time)), None)


def sampling_text(say: Wording, sampling: Sampling) -> str:
    event = sampling.event
    if sampling.is_open:
        return say("done.sampling-started", number=sampling.number, time=say.time(event.start))
    return say("done.sampling", number=sampling.number, span=say.span(event.start, event.end))


def sampling_warnings(context: ActionContext, event: PlannedEvent) -> list[str]:
    """Say why a sampling that has just begun may be of no use."""
    say, store = context.say, context.store
    if (run := context.open_test()) is None:
        return [say("done.sampling-without-test")]
    plan, status, warnings = run.profile.sampling, store.status(run.chamber), []
    if status and status.stable_since is None and event.end > status.time:
        warnings.append(say("done.unsettled-sampling"))
    others = [each.event for each in samplings_of(store, run) if not each.withdrawal and each.event != event]
    if plan and any(abs(event.start - each.start) < plan.apart_s for each in others):
        warnings.append(say("done.sampling-too-soon", duration=say.duration(plan.apart_s)))
    return warnings


def find_test(context: ActionContext, run_id: int | None) -> TestRun:
    """Return the test of that number, or else the chamber's latest."""
    if run_id is not None:
        return find_run(context.store, run_id)
    if runs := list_runs(context.store, context.chamber.name):
        return runs[-1]
    raise context.refusal("not-running")


def _chosen(context: ActionContext, run: TestRun, number: int | None) -> Sampling:
    samplings = samplings_of(context.store, run)
    if not samplings:
        raise context.refusal("no-samplings", run=run.id)
    if number is not None and not 1 <= number <= len(samplings):
        raise context.refusal("no-such-sampling", run=run.id, number=number, count=len(samplings))
    sampling = samplings[(number or len(samplings)) - 1]
    if sampling.withdrawal:
        raise context.refusal("withdrawn", number=sampling.number)
    return sampling


def _check_is_meant(context: ActionContext, run: TestRun, latest: Sampling) -> None:
    """Refuse to guess, when a result with no number may well be that of an earlier sampling."""
    earlier = samplings_of(context.store, run)[:-1]
    waiting = [each.number for each in earlier if each.value is None and not each.withdrawal]
    if waiting and (latest.value is not None or latest.is_under_way(context.now)):
        raise context.refusal("which-sampling", latest=latest.number, waiting=waiting[0])


def _enter(
    context: ActionContext,
    action: str,
    run: TestRun | None,
    sampling: Sampling,
    at: int | None = None,
    **more: object,
) -> Entry:
    data = {"event": sampling.event.id, "sampling": sampling.number, **more}
    if run:
        data["run"] = run.id
    chamber = run.chamber if run else context.chamber.name
    return add_entry(context.store, chamber, action, context.by, data, at)
