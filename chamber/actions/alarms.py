"""Acknowledging alarms, and the excursions that ended before anybody had acknowledged them."""

from dataclasses import replace

from chamber.actions.context import ActionContext
from chamber.config.alarms import KINDS
from chamber.records import Alarm, Request
from chamber.storage.trail import add_entry
from chamber.views.overview import ACKNOWLEDGE, EXCURSION, unacknowledged_excursions


def acknowledge(
    context: ActionContext, kind: str = "all", subject: str = "", comment: str = ""
) -> list[Alarm]:
    """Return the alarms that were waiting for this, as they will be once the daemon has taken it in."""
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
