"""Pausing and resuming control. The daemon enters each in the trail, under the asker's name, as it obeys."""

from math import inf

from chamber.actions.context import ActionContext
from chamber.records import Request
from chamber.storage.folder import daemon_is_running
from chamber.storage.trail import last_entry

LONGEST_PAUSE_MINUTES = 100_000
STOPPED = ("yielded", "fault")  # the modes that only a person ends


def awaits_resume(mode: str) -> bool:
    return mode in (*STOPPED, "paused")


def pause_control(context: ActionContext, minutes: int | None = None) -> str:
    """Ask for a pause, and say what will happen. Another person's pause can only be made longer."""
    if minutes is not None:
        context.check_range("pause", minutes, 1, LONGEST_PAUSE_MINUTES)
    with context.store.writing():  # so that, of two people at once, the second finds what the first has asked
        if (mode := _control_mode(context)) in STOPPED:
            return _answer(context, "nothing-to-pause", mode=context.say.term("mode-name", mode))
        until = None if minutes is None else context.now + 60 * minutes
        other = _standing_pause(context)
        if other and other.by != context.by and (until or inf) <= (other.until or inf):
            end = context.say.pause_end(other.until)
            if until is not None:
                raise context.refusal("longer-pause", by=other.by, end=end)
            return _answer(context, "paused-already", by=other.by, end=end)
        context.store.request(context.chamber.name, Request("pause", by=context.by, until=until))
    return _answer(context, "pause")


def resume_control(context: ActionContext) -> str:
    """Ask for control to resume, and say what will happen."""
    mode = _control_mode(context)
    if not (awaits_resume(mode) or _standing_pause(context)):
        return _answer(context, "nothing-to-resume", mode=context.say.term("mode-name", mode))
    context.store.request(context.chamber.name, Request("resume", by=context.by))
    return _answer(context, "resume")


def _standing_pause(context: ActionContext) -> Request | None:
    """Return the pause that will be in force once the daemon has taken in every request."""
    store, name = context.store, context.chamber.name
    for request in reversed(store.pending_requests(name)):
        if request.action in ("pause", "resume"):
            return request if request.action == "pause" else None
    status, entry = store.status(name), last_entry(store, name, "control")
    if status is None or status.control_mode != "paused":
        return None
    return Request("pause", by=context.say.person(entry.by if entry else ""), until=status.paused_until)


def _control_mode(context: ActionContext) -> str:
    if not context.chamber.is_controlled:
        raise context.refusal("only-advises")
    status = context.store.status(context.chamber.name)
    return status.control_mode if status else "auto"


def _answer(context: ActionContext, key: str, **values: str) -> str:
    when = context.say(f"control-asked.{'soon' if daemon_is_running(context.store.data_dir) else 'later'}")
    return context.say(f"control-asked.{key}", chamber=context.chamber.name, when=when, **values)
