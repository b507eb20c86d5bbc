"""Declares a planned event, and takes a chamber out of service."""

from chamber.actions.context import ActionContext, Reply
from chamber.actions.samplings import sampling_under_way, start_sampling
from chamber.channels import DOOR, RH, SETPOINTS
from chamber.conformity.events import LONGEST_CALIBRATION_S, LONGEST_EVENT_S, RECOVERY_MINUTES, PlannedEvent
from chamber.storage.runs import IDLE, IDLE_END, add_event, declared_events, last_idle_spans
from chamber.storage.trail import add_entry

LONGEST_IDLE_DAYS = 366


def declare_event(
    context: ActionContext, kind: str, minutes: int, at: int | None = None, channel: str | None = None
) -> Reply:
    """Declare an event that begins now, or at `at`. `channel` is the probe that a calibration is of."""
    store, name, say = context.store, context.chamber.name, context.say
    recovery = {**RECOVERY_MINUTES, "loading": context.config.lab.settling_minutes}
    if kind not in recovery:
        raise context.refusal("event-kind", kind=kind, kinds=", ".join(recovery))
    if channel and kind != "calibration":
        raise context.refusal("event-channel")
    if kind == "sampling":
        return start_sampling(context, minutes, at)
    probe = (channel or RH) if kind == "calibration" else ""
    context.check_range("minutes", minutes, 1, (LONGEST_CALIBRATION_S if probe else LONGEST_EVENT_S) // 60)
    context.check_past(at)
    with store.writing():
        if probe:
            _check_calibration(context, probe, 60 * minutes, at)
        event = add_event(store, name, at, kind, 60 * minutes, 60 * recovery[kind], context.by, probe)
    return context.reply(
        "declared-calibration" if probe else "declared",
        _warnings(context, event),
        kind=say(f"event-kind.{kind}"),
        channel=say.term("channel", probe),
        span=say.span(event.start, event.end),
        time=say.time(event.recovered_by),
    )


def start_idle(context: ActionContext, seconds: int, reason: str) -> Reply:
    """Take the chamber out of service from now on. This replaces any earlier such span."""
    context.check_text("reason", reason)
    if not 60 <= seconds <= LONGEST_IDLE_DAYS * 86400:
        raise context.refusal("idle-length", days=LONGEST_IDLE_DAYS)
    store, name, now = context.store, context.chamber.name, context.now
    with store.writing():
        if run := context.open_test():
            raise context.refusal("already-running", run=run.id)
        add_entry(store, name, IDLE, context.by, {"until": now + seconds, "reason": reason}, now)
    return context.reply("idle", time=context.say.time(now + seconds))


def end_idle(context: ActionContext) -> Reply:
    with context.store.writing():
        if not is_idle(context):
            raise context.refusal("not-idle")
        add_entry(context.store, context.chamber.name, IDLE_END, context.by, {})
    return context.reply("idle-ended")


def is_idle(context: ActionContext) -> bool:
    idle = last_idle_spans(context.store).get(context.chamber.name)
    return idle is not None and context.now < idle.until


def _warnings(context: ActionContext, event: PlannedEvent) -> list[str]:
    """Say what would make the event harm the running test."""
    run, status = context.open_test(), context.store.status(context.chamber.name)
    if run is None or run.policy.is_settling(event.end):
        return []
    if event.is_disturbance:
        return [] if run.plan.allow_events else [context.say("done.strict", run=run.id)]
    return [context.say("done.unsettled-calibration")] if status and status.stable_since is None else []


def _check_calibration(context: ActionContext, channel: str, seconds: int, at: int | None) -> None:
    """Refuse a calibration that could hide what the climate did."""
    say, now = context.say, context.now
    probes = [name for name in context.chamber.channels if name not in (DOOR, *SETPOINTS)]
    if channel not in probes:
        raise context.refusal("no-channel", channel=channel, channels=", ".join(probes))
    if at is not None and at < now:
        raise context.refusal("late-calibration")
    if sampling_under_way(context, now):
        raise context.refusal("calibration-in-sampling")
    for other in declared_events(context.store, context.chamber.name, now - LONGEST_CALIBRATION_S, now):
        probe = say.term("channel", other.channel)
        if other.channel not in ("", channel) and other.recovered_by > now:
            raise context.refusal("one-probe", channel=probe, time=say.time(other.recovered_by))
        if other.channel == channel and now + seconds > other.start + LONGEST_CALIBRATION_S:
            until, again = (say.time(t + LONGEST_CALIBRATION_S) for t in (other.start, other.recovered_by))
            raise context.refusal("calibration-hour", channel=probe, until=until, again=again)
