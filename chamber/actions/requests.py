"""Asks the daemon to acknowledge alarms, and to pause or resume control.

The daemon enters each in the trail, under the asker's name, as it obeys.
"""

from dataclasses import replace
from math import inf

from chamber.actions.context import ActionContext
from chamber.config.alarms import KINDS
from chamber.records import Alarm, Request
from chamber.storage.folder import daemon_is_running
from chamber.storage.trail import add_entry, last_entry
from chamber.views.overview import ACKNOWLEDGE, EXCURSION, unacknowledged_excursions

LONGEST_PAUSE_MINUTES = 100_000
STOPPED = ("yielded", "fault")  # the modes that only a person ends


def acknowledge(
    context: ActionContext, kind: str = "all", subject: str = "", comment: str = ""
) -> list[Alarm]:
    """Ask the daemon to acknowledge alarms, and return them as they will be once it has done so."""
    if kind not in ("all", *KINDS):
        raise context.refusal("alarm-kind", kind=kind, kinds=", ".join(KINDS))
    context.check_text("comment", comment, is_needed=False)
    store, name = context.store, context.chamber.name
    with store.writing():  # so that, of two people at once, the second finds what the first has asked
        standing = standing_alarms(context, kind, subject)
        waiting = [alarm for alarm in standing if alarm.state == "active"]
        for alarm in waiting:
            store.request(name, Request("acknowledge", alarm.kind, alarm.subject, context.by, comment))
        still_out = {alarm.subject for alarm in standing if alarm.kind == EXCURSION}
        for alarm in unacknowledged_excursions(store, name):
            if _matches(alarm, kind, subject) and alarm.subject not in still_out:
                data = {"alarm": alarm.kind, "subject": alarm.subject, "comment": comment}
                add_entry(store, name, ACKNOWLEDGE, context.by, data)
                waiting.append(alarm)
    return [replace(alarm, state="acknowledged", by=context.by, comment=comment) for alarm in waiting]


def standing_alarms(context: ActionContext, kind: str = "all", subject: str = "") -> list[Alarm]:
    """Return the alarms that have not cleared. An acknowledgement counts as soon as it has been sent."""
    status = context.store.status(context.chamber.name)
    alarms = {(each.kind, each.subject): each for each in (status.alarms if status else ())}
    for request in context.store.pending_requests(context.chamber.name):
        key = request.kind, request.subject
        if request.action == "acknowledge" and key in alarms and alarms[key].state == "active":
            alarms[key] = replace(alarms[key], state="acknowledged", by=request.by, comment=request.comment)
    return [alarm for alarm in alarms.values() if _matches(alarm, kind, subject)]


def _matches(alarm: Alarm, kind: str, subject: str) -> bool:
    return kind in ("all", alarm.kind) and subject in ("", alarm.subject)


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
