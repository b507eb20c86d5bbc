"""Checks a probe against a reference, and records its certificate."""

from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta

import numpy as np

from chamber import channels
from chamber.actions.context import ActionContext, Question, Reply
from chamber.actions.risks import review_verdicts
from chamber.conformity.limits import Limit
from chamber.conformity.probes import Calibration, ProbeCheck, allowed_error, in_force
from chamber.conformity.second_opinion import CHECK_WITHIN_S
from chamber.conformity.series import ChannelSeries
from chamber.storage.runs import TestRun, list_runs
from chamber.storage.settings import CALIBRATION, CHECK, Settings, calibrations, check_of, probe_checks
from chamber.storage.trail import Entry, add_entry, entries
from chamber.terms import terms_in_force
from chamber.views.report_probes import calibration_text, check_text
from chamber.views.report_store import VERDICT, judge_run

# By unit. A probe that is further out than this is broken, or its figure is mistyped.
_LARGEST_CORRECTION = {"%RH": 10.0, "°C": 5.0, "": 1e12}
_AVERAGE_S = 30  # a check compares the mean of the probe's last readings, over this long
_FRESH_S = 120  # and they may be this old, or two of the sensor's periods
_REPLACE_WITHIN_S = 3600


@dataclass(frozen=True)
class Certificate:
    """A certificate, as a person types it, has either one correction or several points."""

    channel: str
    serial: str
    certificate: str
    date: str  # as 2026-03-01
    due: str
    correction: float | None  # to be added to the readings
    uncertainty: float
    points: tuple[tuple[float, float], ...] = ()  # each a true value and its correction
    is_spare: bool = False  # its probe is not in the chamber now


def check_probe(
    context: ActionContext,
    channel: str,
    reference: float,
    comment: str = "",
    *,
    replaces_last: bool = False,
    is_confirmed: bool = False,
) -> Reply:
    """Compare what the probe reads now with what a reference reads, in the same air or salt cell.

    `replaces_last` corrects a mistyped check of the last hour. `is_confirmed` accepts a very large error.
    """
    store, name, say, now = context.store, context.chamber.name, context.say, context.now
    context.check_channel(channel)
    context.check_text("comment", comment, is_needed=False)
    context.check_range("reference", reference, *channels.plausible_range(channel))
    limit = _limit_in_force(context, channel)
    if not (limit or channel in channels.SENSORS):
        raise context.refusal("not-a-sensor", channel=channel)
    mistyped = _last_check(context, channel, now) if replaces_last else None
    reading = (
        (mistyped.reference or 0) + mistyped.error if mistyped else _present_reading(context, channel, now)
    )
    error = round(reading - reference, 6)
    if abs(error) > 2 * _LARGEST_CORRECTION[channels.unit(channel)] and not is_confirmed:
        figures = {"reading": say.quantity(channel, reading), "reference": say.exact(channel, reference)}
        raise Question(say("refusal.check-slip", channel=channel, **figures))
    data = {"channel": channel, "reference": reference, "error": error, "comment": comment}
    data |= {"agrees": _agrees(channel, reading, reference, limit), "replaces": mistyped and mistyped.number}
    entry = add_entry(store, name, CHECK, context.by, data, mistyped.time if mistyped else None)
    recent = [each for each in list_runs(store, name) if (each.stopped or 0) > now - CHECK_WITHIN_S]
    steps, tone = ([], "ok") if data["agrees"] else ([say("probe.next-step")], "warning")
    consequences = steps + _changed_verdicts(context, entry, recent)
    return Reply(check_text(say, check_of(entry)), consequences=consequences, tone=tone)


def record_calibration(context: ActionContext, certificate: Certificate) -> Reply:
    """Record a certificate, whose correction is added from now on. Earlier tests are judged again."""
    store, name, say, channel = context.store, context.chamber.name, context.say, certificate.channel
    context.check_channel(channel)
    context.check_text("serial", certificate.serial)
    context.check_text("certificate", certificate.certificate)
    most = _LARGEST_CORRECTION[channels.unit(channel)]
    context.check_range("uncertainty", certificate.uncertainty, 0, most)
    data = asdict(certificate) | _dates(context, certificate) | _corrections(context, certificate, most)
    # A serial number that differs only in case or spaces is the same probe's.
    for earlier in reversed(calibrations(store, name)):
        if "".join(earlier.serial.casefold().split()) == "".join(certificate.serial.casefold().split()):
            data["serial"] = earlier.serial
    entry = add_entry(store, name, CALIBRATION, context.by, data)
    calibration, runs = calibrations(store, name)[-1], list_runs(store, name)
    affected = [run for run in runs if _shows_error_in(context, calibration, run)]
    names = say.listed(f"{run.id}{say('common.brackets', text=run.sample)}" for run in affected)
    lines = [say("probe.affected", runs=names)] if affected else []
    lines += _changed_verdicts(context, entry, runs)
    return Reply(calibration_text(say, calibration, context.now), consequences=lines)


def _changed_verdicts(context: ActionContext, entry: Entry, runs: list[TestRun]) -> list[str]:
    """Judge `runs` again, and say which verdicts have changed since `entry`."""
    review_verdicts(context.store, context.config, runs)
    say, verdicts = context.say, entries(context.store, entry.chamber, (VERDICT,))
    changes = [each.data for each in verdicts if each.number > entry.number and "was" in each.data]
    return [
        say("probe.changed", run=each["run"], **{k: say(f"verdict.{each[k]}") for k in ("was", "verdict")})
        for each in changes
    ]


def _agrees(channel: str, reading: float, reference: float, limit: Limit | None) -> bool:
    """Return whether probe and reference agree. They never do if only the reference is beyond a limit."""
    if limit and limit.low <= reading <= limit.high and not limit.low <= reference <= limit.high:
        return False
    return abs(reading - reference) <= allowed_error(channel, limit.band if limit else None)


def _present_reading(context: ActionContext, channel: str, now: int) -> float:
    """Return what the probe reads now, with the correction of its certificate."""
    oldest = now - int(max(_FRESH_S, 2 * Settings.of(context.chamber).period_s(channel)))
    series = ChannelSeries.of_series(context.store.seconds(context.chamber.name, oldest, now), channel)
    if not series.times.size:
        raise context.refusal("no-reading", channel=channel)
    raw = float(series.mean[series.times > series.times[-1] - _AVERAGE_S].mean())
    calibration = in_force(calibrations(context.store, context.chamber.name), now).get(channel)
    return raw + (float(calibration.correction_for(raw)) if calibration else 0.0)


def _last_check(context: ActionContext, channel: str, now: int) -> ProbeCheck:
    for check in reversed(probe_checks(context.store, context.chamber.name)):
        if check.channel == channel and now - check.time <= _REPLACE_WITHIN_S:
            return check
    raise context.refusal("nothing-to-replace", channel=channel)


def _shows_error_in(context: ActionContext, calibration: Calibration, run: TestRun) -> bool:
    result = judge_run(context.store, context.config, run).assessment.channels.get(calibration.channel)
    return result is not None and any(
        (each.reason, each.source) == ("certificate", calibration.certificate)
        and abs(each.error) > allowed_error(each.channel, result.limits)
        for each in result.doubts
    )


def _corrections(context: ActionContext, certificate: Certificate, most: float) -> dict[str, object]:
    channel, points, correction = certificate.channel, sorted(certificate.points), certificate.correction
    if bool(points) == (correction is not None) or len(dict(points)) < len(points):
        raise context.refusal("correction-or-points")
    for value, size in points:
        context.check_range("point", value, *channels.plausible_range(channel))
        context.check_range("correction", size, -most, most)
    if correction is None:
        limit = _limit_in_force(context, channel)
        values, sizes = np.transpose(points)
        correction = round(float(np.interp(np.mean(limit.band if limit else values), values, sizes)), 6)
    context.check_range("correction", correction, -most, most)
    return {"correction": correction, "points": points}


def _dates(context: ActionContext, certificate: Certificate) -> dict[str, object]:
    zone = context.config.timezone
    issued, due = (_parse_date(context, what, getattr(certificate, what)) for what in ("date", "due"))
    if not issued <= datetime.fromtimestamp(context.now, zone).date() or due <= issued:
        raise context.refusal("dates")
    return {
        "date": str(issued),
        "due": str(due),
        "valid_from": int(datetime.combine(issued, time(), zone).timestamp()),
        "overdue_from": int(datetime.combine(due + timedelta(days=1), time(), zone).timestamp()),
    }


def _parse_date(context: ActionContext, what: str, text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = date.min
    if not 1971 <= day.year <= 2200:
        raise context.refusal("not-a-date", what=context.say(f"field.{what}"), text=text)
    return day


def _limit_in_force(context: ActionContext, channel: str) -> Limit | None:
    return terms_in_force(context.store, context.config.chambers)[context.chamber.name].limits.get(channel)
