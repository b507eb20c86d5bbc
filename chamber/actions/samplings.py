"""Starts, ends and withdraws a sampling, and enters its result."""

from chamber.actions.context import ActionContext, Reply
from chamber.conformity.emission import Sampling
from chamber.conformity.events import LONGEST_EVENT_S, PlannedEvent
from chamber.storage.runs import END, RESULT, WITHDRAWAL, TestRun, add_event, samplings_in, samplings_of
from chamber.storage.trail import add_entry

MOST_MG_M3 = 20  # a larger figure was meant in µg/m³


def start_sampling(context: ActionContext, minutes: int | None = None, at: int | None = None) -> Reply:
    """Begin a sampling now, or at `at`. Without `minutes`, it lasts until it is ended."""
    store, name, say = context.store, context.chamber.name, context.say
    if minutes is not None:
        context.check_range("minutes", minutes, 1, LONGEST_EVENT_S // 60)
    with store.writing():
        start, run = context.check_past(at), context.open_test()
        if (other := sampling_under_way(context, start)) and other.is_open:
            raise context.refusal("already-sampling", number=other.number)
        run_id = run.id if run and run.started <= start else None
        event = add_event(store, name, at, "sampling", minutes and 60 * minutes, 0, context.by, run_id=run_id)
        *_, sampling = samplings_of(store, run) if run and run_id else samplings_in(store, name, event.start)
    times = {"time": say.time(event.start), "span": say.span(event.start, event.end)}
    key = "sampling" if minutes else "sampling-started"
    return context.reply(key, _warnings(context, event), number=sampling.number, **times)


def end_sampling(context: ActionContext, at: int | None = None) -> Reply:
    with context.store.writing():
        if (sampling := sampling_under_way(context, context.check_past(at))) is None:
            raise context.refusal("not-sampling")
        data = _entry_data(sampling, context.open_test())
        end = add_entry(context.store, context.chamber.name, END, context.by, data, at).effective
    return context.reply("sampling", number=sampling.number, span=context.say.span(sampling.event.start, end))


def withdraw_sampling(
    context: ActionContext, reason: str, number: int | None = None, run_id: int | None = None
) -> Reply:
    """Withdraw the numbered sampling, or else the latest. It stays in the report, and no longer counts."""
    context.check_text("reason", reason)
    with context.store.writing():
        run = context.find_test(run_id)
        sampling = _find_sampling(context, run, number)
        data = _entry_data(sampling, run) | {"reason": reason}
        add_entry(context.store, run.chamber, WITHDRAWAL, context.by, data)
    return context.reply("withdrawn", number=sampling.number)


def record_result(
    context: ActionContext, value: float, number: int | None = None, run_id: int | None = None
) -> Reply:
    """Enter a result in mg/m³ for the numbered sampling, or else the latest. The test may be over."""
    context.check_range("result", value, 0, MOST_MG_M3)
    with context.store.writing():
        run = context.find_test(run_id)
        sampling, earlier = _find_sampling(context, run, number), samplings_of(context.store, run)[:-1]
        # Refuse to guess, when a result with no number may well be that of an earlier sampling.
        waiting = [each.number for each in earlier if each.value is None and not each.withdrawal]
        if number is None and waiting and (sampling.value is not None or sampling.is_under_way(context.now)):
            raise context.refusal("which-sampling", latest=sampling.number, waiting=waiting[0])
        data = _entry_data(sampling, run) | {"value": value}
        add_entry(context.store, run.chamber, RESULT, context.by, data)
    return context.reply("result", number=sampling.number, value=value)


def sampling_under_way(context: ActionContext, time: int) -> Sampling | None:
    """Return the sampling that is being drawn at this time, if there is one."""
    store, name, run = context.store, context.chamber.name, context.open_test()
    samplings = samplings_of(store, run) if run else samplings_in(store, name, time - LONGEST_EVENT_S)
    return next((each for each in reversed(samplings) if each.is_under_way(time)), None)


def _warnings(context: ActionContext, event: PlannedEvent) -> list[str]:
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


def _find_sampling(context: ActionContext, run: TestRun, number: int | None) -> Sampling:
    samplings = samplings_of(context.store, run)
    if not samplings:
        raise context.refusal("no-samplings", run=run.id)
    if number is not None and not 1 <= number <= len(samplings):
        raise context.refusal("no-such-sampling", run=run.id, number=number, count=len(samplings))
    sampling = samplings[(number or len(samplings)) - 1]
    if sampling.withdrawal:
        raise context.refusal("withdrawn", number=sampling.number)
    return sampling


def _entry_data(sampling: Sampling, run: TestRun | None) -> dict[str, object]:
    """Return the fields that identify a sampling in the trail."""
    return {"event": sampling.event.id, "sampling": sampling.number} | ({"run": run.id} if run else {})
