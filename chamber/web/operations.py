"""From each of the page's forms to its action, which the command line calls too."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count, takewhile

from pydantic import ValidationError

from chamber.actions import alarms, control, events, probes, reports, runs, samplings
from chamber.actions.context import ActionContext, Question
from chamber.channels import TEMP, plausible_range
from chamber.config.standards import Standard
from chamber.config.target import Target
from chamber.conformity.events import PlannedEvent
from chamber.conformity.limits import Band
from chamber.views.report import Heading
from chamber.views.report_probes import check_text
from chamber.views.report_store import report_on_test
from chamber.web.forms import Form
from forecasting.errors import InputError

CERTIFICATE_POINTS = 6  # rows of the form
# These judge whole tests, so an acknowledgement must not have to wait for them.
SLOW = ("stop", "report", "calibrate", "check")


@dataclass(frozen=True)
class Reply:
    message: str
    warnings: list[str] = field(default_factory=list)
    tone: str = "ok"  # the CSS class of the message


def perform(name: str, context: ActionContext, form: Form) -> Reply:
    reply, say = OPERATIONS[name](context, form), form.say
    return Reply(say.for_the_page(reply.message), list(map(say.for_the_page, reply.warnings)), reply.tone)


def _acknowledge(context: ActionContext, form: Form) -> Reply:
    say, kind, subject = form.say, form.text("kind"), form.text("subject")
    if alarms.acknowledge(context, kind, subject, form.text("comment")):
        return Reply(say("web.acknowledged"))
    taken = [say.acknowledged_already(each) for each in alarms.standing_alarms(context, kind, subject)]
    raise InputError(" ".join(taken) or say("web-refusal.not-waiting"))


def _start(context: ActionContext, form: Form) -> Reply:
    days = form.number("days")
    order = runs.StartRequest(
        form.text("sample"),
        form.text("standard") or None,
        _own_target(context, form),
        _own_limits(context, form),
        customer=form.text("customer"),
        planned_s=None if days is None else round(86400 * days),
        loading=form.flag("loading"),
        lot=form.text("lot"),
        area_m2=form.number("area"),
        edges=form.text("edges"),
    )
    run = runs.start_test(context, order, form.time("at"))
    return Reply(runs.start_announcement(context, run), _warnings(context, runs.warnings_for(context, run)))


def _start_sampling(context: ActionContext, form: Form) -> Reply:
    sampling = samplings.start_sampling(context, form.whole("minutes"), form.time("at"))
    warnings = _warnings(context, samplings.sampling_warnings(context, sampling.event))
    return Reply(samplings.sampling_text(context.say, sampling), warnings)


def _end_sampling(context: ActionContext, form: Form) -> Reply:
    return Reply(samplings.sampling_text(context.say, samplings.end_sampling(context, form.time("at"))))


def _result(context: ActionContext, form: Form) -> Reply:
    sampling = samplings.record_result(
        context, form.needed_number("value"), form.whole("sampling"), form.whole("run")
    )
    return Reply(context.say("done.result", number=sampling.number, value=sampling.value))


def _withdraw(context: ActionContext, form: Form) -> Reply:
    sampling = samplings.withdraw_sampling(
        context, form.text("reason"), form.whole("sampling"), form.whole("run")
    )
    return Reply(context.say("done.withdrawn", number=sampling.number))


def _check(context: ActionContext, form: Form) -> Reply:
    check = probes.check_probe(
        context,
        form.text("channel"),
        form.needed_number("reference"),
        form.text("comment"),
        replaces_last=form.flag("replaces"),
        is_confirmed=form.flag("confirmed"),
    )
    text = check_text(context.say, check)
    return Reply(text) if check.agrees else Reply(text, [context.say("probe.next-step")], "warning")


def _take_out(context: ActionContext, form: Form) -> Reply:
    minutes, channel = form.whole("minutes") or 0, form.text("channel") or None
    return _declared(context, events.declare_event(context, "calibration", minutes, channel=channel))


def _stop(context: ActionContext, form: Form) -> Reply:
    say, run = form.say, context.open_test()
    # The question may have stood open while someone else began the next test.
    if run is None or run.id != form.whole("run"):
        raise InputError(say("web-refusal.not-running"))
    if not (form.flag("confirmed") or form.time("at")) and (question := runs.unrecovered_question(context)):
        raise Question(question)
    verdict = runs.stop_test(context, form.time("at"), form.flag("steady_state")).assessment.verdict
    return Reply(say("web.stopped", run=run.id, verdict=say(f"verdict.{verdict}")), tone=verdict)


def _report(context: ActionContext, form: Form) -> Reply:
    store, say = context.store, form.say
    heading = Heading(
        customer=form.text("customer"), number=form.text("number"), authoriser=form.text("authoriser")
    )
    report = report_on_test(store, context.config, form.whole("run") or 0)
    issued = reports.issue_report(store, context.config, context.by, report, heading, say.language)
    if not issued.is_entered:
        raise InputError(say("web-refusal.not-issued"))
    return Reply(say("issue.done", number=issued.report.heading.number))


def _approve(context: ActionContext, form: Form) -> Reply:
    decisions = [form.text(name) for name in takewhile(form.flag, (f"decision.{n}" for n in count()))]
    issued = reports.approve_report(context, form.text("number"), decisions)
    return Reply(form.say("web.approved", number=issued.number))


def _note(context: ActionContext, form: Form) -> Reply:
    run, note = runs.add_note(
        context, form.text("note"), form.time("at"), form.whole("run"), form.flag("confirmed")
    )
    return Reply(form.say("done.noted", run=run.id, time=form.say.time(note.time)))


def _event(context: ActionContext, form: Form) -> Reply:
    minutes = form.whole("minutes") or 0
    return _declared(context, events.declare_event(context, form.text("event"), minutes, form.time("at")))


def _idle(context: ActionContext, form: Form) -> Reply:
    idle = events.start_idle(context, round(3600 * form.needed_number("hours")), form.text("reason"))
    return Reply(context.say("done.idle", chamber=context.chamber.name, time=context.say.time(idle.until)))


def _end_idle(context: ActionContext, form: Form) -> Reply:
    events.end_idle(context)
    return Reply(context.say("done.idle-ended", chamber=context.chamber.name))


def _pause(context: ActionContext, form: Form) -> Reply:
    return Reply(control.pause_control(context, form.whole("pause")))


def _resume(context: ActionContext, form: Form) -> Reply:
    return Reply(control.resume_control(context))


def _calibrate(context: ActionContext, form: Form) -> Reply:
    channel, serial, number, date, due = map(form.text, ("channel", "serial", "certificate", "date", "due"))
    correction, points = form.number("correction"), _points(form)
    if bool(points) == (correction is not None):
        raise InputError(form.say("web-refusal.correction-or-points"))
    uncertainty = form.needed_number("uncertainty")
    certificate = probes.Certificate(
        channel, serial, number, date, due, correction, uncertainty, points, form.flag("spare")
    )
    message, *consequences = probes.recorded_text(context, probes.record_calibration(context, certificate))
    return Reply(message, consequences)


OPERATIONS: dict[str, Callable[[ActionContext, Form], Reply]] = {
    "acknowledge": _acknowledge,
    "start": _start,
    "start-sampling": _start_sampling,
    "end-sampling": _end_sampling,
    "result": _result,
    "withdraw": _withdraw,
    "check": _check,
    "take-out": _take_out,
    "stop": _stop,
    "report": _report,
    "approve": _approve,
    "note": _note,
    "event": _event,
    "idle": _idle,
    "end-idle": _end_idle,
    "pause": _pause,
    "resume": _resume,
    "calibrate": _calibrate,
}


def _declared(context: ActionContext, event: PlannedEvent) -> Reply:
    return Reply(
        events.announcement(context, event), _warnings(context, events.event_warnings(context, event))
    )


def _warnings(context: ActionContext, texts: Iterable[str]) -> list[str]:
    return [context.say("done.warning", text=each) for each in texts]


def _points(form: Form) -> tuple[tuple[float, float], ...]:
    points = []
    for row in range(CERTIFICATE_POINTS):
        value, correction = (
            form.number(f"{name}.{row}", form.say(f"label.{name}")) for name in ("point", "correction")
        )
        if value is not None and correction is not None:
            points.append((value, correction))
        elif (value, correction) != (None, None):
            raise InputError(form.say("web-refusal.correction-or-points"))
    return tuple(points)


def _own_target(context: ActionContext, form: Form) -> Standard | None:
    """Return the chosen profile with the limits that were typed, or None if none were typed."""
    given = {key: value for key in Target.model_fields if (value := form.number(key)) is not None}
    if not given:
        return None
    base = runs.chosen_profile(context, form.text("standard"))
    coldest, hottest = plausible_range(TEMP)
    refusal = InputError(form.say("web-refusal.limits"))
    if not coldest <= given.get("temp", 0) <= hottest:
        raise refusal
    try:
        return base.with_limits(given) if base else Standard.model_validate(given)
    except ValidationError:
        raise refusal from None


def _own_limits(context: ActionContext, form: Form) -> dict[str, Band]:
    limits = {}
    for channel in context.chamber.channels:
        label = form.say.term("channel", channel)
        low, high = (form.number(f"{side}.{channel}", label) for side in ("low", "high"))
        if low is not None and high is not None and low <= high:
            limits[channel] = low, high
        elif (low, high) != (None, None):
            raise InputError(form.say("web-refusal.band", channel=channel))
    return limits
