"""Declaring a planned event, and taking a chamber out of service."""

from chamber.actions.context import ActionContext
from chamber.actions.samplings import sampling_warnings, start_sampling, under_way
from chamber.channels import DOOR, RH, SETPOINTS
from chamber.conformity.events import LONGEST_CALIBRATION_S, LONGEST_EVENT_S, RECOVERY_MINUTES, PlannedEvent
from chamber.conformity.limits import Idle
from chamber.storage.runs import IDLE, IDLE_END, add_event, declared_events, last_idle_spans
from chamber.storage.trail import add_entry

LONGEST_IDLE_DAYS = 366
LOADING_MINUTES = 15  # for which the door is taken to be open, when a test begins with its loading


def declare_event(
    context: ActionContext, kind: str, minutes: int, at: int | None = None, channel: str | None = None
) -> PlannedEvent:
    """Declare an event that begins now, or at `at`. `channel` is the probe that a calibration is of."""
    recovery = next((each for name, each in RECOVERY_MINUTES.items() if name == kind), None)
    if recovery is None:
        raise context.refusal("event-kind", kind=kind, kinds=", ".join(RECOVERY_MINUTES))
    if channel and kind != "calibration":
        raise context.refusal("event-channel")
    if kind == "sampling":
        return start_sampling(context, minutes, at).event
    longest_s = LONGEST_CALIBRATION_S if kind == "calibration" else LONGEST_EVENT_S
    context.check_range("minutes", minutes, 1, longest_s // 60)
    context.check_past(at)
    if kind == "loading":
        recovery = context.config.lab.settling_minutes
    with context.store.writing():
        if kind == "calibration":
            channel = channel or RH
            _check_calibration(context, channel, 60 * minutes, at)
        name = context.chamber.name
        return add_event(
            context.store, name, at, kind, 60 * minutes, 60 * recovery, context.by, channel or ""
        )


def announcement(context: ActionContext, event: PlannedEvent) -> str:
    """Say what has been declared, and what follows from it."""
    say = context.say
    return say(
        "done.declared" if event.is_disturbance else f"done.declared-{event.kind}",
        kind=say(f"event-kind.{event.kind}"),
        channel=say.term("channel", event.channel),
        span=say.span(event.start, event.end),
        time=say.time(event.recovered_by),
    )


def event_warnings(context: ActionContext, event: PlannedEvent) -> list[str]:
    """Say what would make the event harm the running test."""
    run, status = context.open_test(), context.store.status(context.chamber.name)
    if event.kind == "sampling":
        return sampling_warnings(context, event)
    if run is None or run.policy.is_settling(event.end):
        return []
    if event.is_disturbance:
        return [] if run.plan.allow_events else [context.say("done.strict", run=run.id)]
    return [context.say("done.unsettled-calibration")] if status and status.stable_since is None else []


def start_idle(context: ActionContext, seconds: int, reason: str) -> Idle:
    """Take the chamber out of service from now on. This replaces any earlier such span."""
    context.check_text("reason", reason)
    if not 60 <= seconds <= LONGEST_IDLE_DAYS * 86400:
        raise context.refusal("idle-length", days=LONGEST_IDLE_DAYS)
    store, name = context.store, context.chamber.name
    with store.writing():
        if run := context.open_test():
            raise context.refusal("already-running", run=run.id)
        now = context.now
        add_entry(store, name, IDLE, context.by, {"until": now + seconds, "reason": reason}, now)
    return Idle(now, now + seconds, reason, context.by)


def end_idle(context: ActionContext) -> None:
    with context.store.writing():
        if not is_idle(context):
            raise context.refusal("not-idle")
        add_entry(context.store, context.chamber.name, IDLE_END, context.by, {})


def is_idle(context: ActionContext) -> bool:
    idle = last_idle_spans(context.store).get(context.chamber.name)
    return idle is not None and context.now < idle.until


def _check_calibration(context: ActionContext, channel: str, seconds: int, at: int | None) -> None:
    """Refuse a calibration that could hide what the climate did."""
    say, now = context.say, context.now
    probes = [name for name in context.chamber.channels if name not in (DOOR, *SETPOINTS)]
    if channel not in probes:
        raise context.refusal("no-channel", channel=channel, channels=", ".join(probes))
    if at is not None and at < now:
        raise context.refusal("late-calibration")
    if under_way(context, now):
        raise context.refusal("calibration-in-sampling")
    for other in declared_events(context.store, context.chamber.name, now - LONGEST_CALIBRATION_S, now):
        probe = say.term("channel", other.channel)
        if other.channel not in ("", channel) and other.recovered_by > now:
            raise context.refusal("one-probe", channel=probe, time=say.time(other.recovered_by))
        if other.channel == channel and now + seconds > other.start + LONGEST_CALIBRATION_S:
            raise context.refusal(
                "calibration-hour",
                channel=probe,
                until=say.time(other.start + LONGEST_CALIBRATION_S),
                again=say.time(other.recovered_by + LONGEST_CALIBRATION_S),
            )
