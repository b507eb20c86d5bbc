"""Passes each of the page's forms to its action, which the command line calls too."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count, takewhile

from pydantic import ValidationError

from chamber.actions import events, probes, reports, requests, runs, samplings
from chamber.actions.context import ActionContext, Question, Reply
from chamber.channels import TEMP, plausible_range
from chamber.config.standards import Standard, Target
from chamber.conformity.limits import Band
from chamber.views.report import Heading
from chamber.views.report_store import report_on_test
from chamber.web.forms import Form
from forecasting.errors import InputError

CERTIFICATE_POINTS = 6  # rows of the form
# These judge whole tests, so an acknowledgement must not have to wait for them.
SLOW = ("stop", "report", "calibrate", "check")


def _acknowledge(context: ActionContext, form: Form) -> Reply:
    say, kind, subject = form.say, form.text("kind"), form.text("subject")
    if requests.acknowledge(context, kind, subject, form.text("comment")):
        return Reply(say("web.acknowledged"))
    taken = [say.acknowledged_already(each) for each in requests.standing_alarms(context, kind, subject)]
    raise InputError(" ".join(taken) or say("web-refusal.not-waiting"))


def _start(context: ActionContext, form: Form) -> Reply:
    days = form.number("days")
    request = runs.StartRequest(
        form.text("sample"),
        form.text("standard") or None,
        _own_target(context, form),
        _own_limits(context, form),
        customer=form.text("customer"),
        planned_s=None if days is None else round(86400 * days),
        loading=form.is_given("loading"),
        lot=form.text("lot"),
        area_m2=form.number("area"),
        edges=form.text("edges"),
    )
    return runs.start_test(context, request, form.time("at"))


def _check(context: ActionContext, form: Form) -> Reply:
    typed = form.text("channel"), form.required_number("reference"), form.text("comment")
    replaces, confirmed = form.is_given("replaces"), form.is_given("confirmed")
    return probes.check_probe(context, *typed, replaces_last=replaces, is_confirmed=confirmed)


def _stop(context: ActionContext, form: Form) -> Reply:
    say, run = form.say, context.open_test()
    # The question may have stood open while someone else began the next test.
    if run is None or run.id != form.integer("run"):
        raise InputError(say("web-refusal.not-running"))
    if not (form.is_given("confirmed") or form.time("at")) and (question := runs.stop_question(context)):
        raise Question(question)
    verdict = runs.stop_test(context, form.time("at"), form.is_given("steady_state")).assessment.verdict
    return Reply(say("web.stopped", run=run.id, verdict=say(f"verdict.{verdict}")), tone=verdict)


def _report(context: ActionContext, form: Form) -> Reply:
    store, say = context.store, form.say
    customer, number, authoriser = map(form.text, ("customer", "number", "authoriser"))
    typed = Heading(customer=customer, number=number, authoriser=authoriser)
    report = report_on_test(store, context.config, form.integer("run") or 0)
    draft = reports.with_heading(report, context.config, context.by, typed, say.language)
    issued, _ = reports.issue_report(store, context.by, draft, say.language)
    if issued.heading.is_preview:
        raise InputError(say("web-refusal.not-issued"))
    return Reply(say("issue.done", number=issued.heading.number))


def _approve(context: ActionContext, form: Form) -> Reply:
    decisions = [form.text(name) for name in takewhile(form.is_given, (f"decision.{n}" for n in count()))]
    issued = reports.approve_report(context, form.text("number"), decisions)
    return Reply(form.say("web.approved", number=issued.number))


def _calibrate(context: ActionContext, form: Form) -> Reply:
    channel, serial, number, date, due = map(form.text, ("channel", "serial", "certificate", "date", "due"))
    correction, points = form.number("correction"), _certificate_points(form)
    if bool(points) == (correction is not None):
        raise InputError(form.say("web-refusal.correction-or-points"))
    uncertainty = form.required_number("uncertainty")
    certificate = probes.Certificate(
        channel, serial, number, date, due, correction, uncertainty, points, form.is_given("spare")
    )
    return probes.record_calibration(context, certificate)


# By the name in the form's address, /do/NAME.
OPERATIONS: dict[str, Callable[[ActionContext, Form], Reply]] = {
    "acknowledge": _acknowledge,
    "start": _start,
    "start-sampling": lambda context, form: samplings.start_sampling(
        context, form.integer("minutes"), form.time("at")
    ),
    "end-sampling": lambda context, form: samplings.end_sampling(context, form.time("at")),
    "result": lambda context, form: samplings.record_result(
        context, form.required_number("value"), form.integer("sampling"), form.integer("run")
    ),
    "withdraw": lambda context, form: samplings.withdraw_sampling(
        context, form.text("reason"), form.integer("sampling"), form.integer("run")
    ),
    "check": _check,
    "take-out": lambda context, form: events.declare_event(
        context, "calibration", form.integer("minutes") or 0, channel=form.text("channel") or None
    ),
    "stop": _stop,
    "report": _report,
    "approve": _approve,
    "note": lambda context, form: runs.add_note(
        context, form.text("note"), form.time("at"), form.integer("run"), form.is_given("confirmed")
    ),
    "event": lambda context, form: events.declare_event(
        context, form.text("event"), form.integer("minutes") or 0, form.time("at")
    ),
    "idle": lambda context, form: events.start_idle(
        context, round(3600 * form.required_number("hours")), form.text("reason")
    ),
    "end-idle": lambda context, _: events.end_idle(context),
    "pause": lambda context, form: Reply(requests.pause_control(context, form.integer("pause"))),
    "resume": lambda context, _: Reply(requests.resume_control(context)),
    "calibrate": _calibrate,
}


def _certificate_points(form: Form) -> tuple[tuple[float, float], ...]:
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
    base, (coldest, hottest) = runs.chosen_profile(context, form.text("standard")), plausible_range(TEMP)
    if coldest <= given.get("temp", 0) <= hottest:
        with suppress(ValidationError):
            return base.with_limits(given) if base else Standard.model_validate(given)
    raise InputError(form.say("web-refusal.limits"))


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
