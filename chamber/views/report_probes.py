"""Writes sentences on the evidence for each probe, and on the doubts about it."""

from collections.abc import Iterator

from chamber.channels import REFERENCE_OF
from chamber.conformity.probes import Calibration, Doubt, ProbeCheck
from chamber.conformity.second_opinion import AT_THE_END_S
from chamber.views.report import Report
from chamber.wording import Wording


def check_text(say: Wording, check: ProbeCheck) -> str:
    channel, way = check.channel, "high" if check.error > 0 else "low"
    named = {"channel": say.term("channel", channel), "time": say.time(check.time), "by": check.author}
    if check.reference is None:
        return say("probe.certified", **named, certificate=check.comment)
    text = say(
        "probe.agrees" if check.agrees else f"probe.too-{way}",
        **named,
        reading=say.quantity(channel, check.reference + check.error),
        reference=say.exact(channel, check.reference),
        error=say.quantity(channel, abs(check.error)),
    )
    return text + say.comment(check.comment)


def correction_text(say: Wording, calibration: Calibration) -> str:
    """Write the correction as it was entered, or each of its points."""
    channel = calibration.channel
    points = [
        say("probe.point", value=say.exact(channel, value), correction=say.exact(channel, size, signed=True))
        for value, size in calibration.points
    ]
    return say.listed(points) or say.exact(channel, calibration.correction, signed=True)


def calibration_text(say: Wording, calibration: Calibration, now: int) -> str:
    channel = calibration.channel
    figures = {
        "channel": say.term("channel", channel),
        "time": say.time(calibration.time),
        "correction": say.exact(channel, calibration.correction, signed=True),
        "uncertainty": say.exact(channel, calibration.uncertainty),
    }
    text = say("terminal.calibration", **vars(calibration) | figures)
    if now >= calibration.overdue_from:
        text += say("terminal.overdue")
    if calibration.points:
        text += say("probe.points", points=correction_text(say, calibration))
    return text + (say("probe.spare") if calibration.is_spare else "")


def doubt_text(report: Report, say: Wording, doubt: Doubt) -> str:
    channel, span = doubt.channel, say.span(doubt.start, min(doubt.end, report.recording.end))
    text = say("probe.doubt", channel=say.term("channel", channel), why=doubt_reason(say, doubt), span=span)
    if doubt.error:
        way = "high" if doubt.error > 0 else "low"
        text += say(f"probe.may-be-{way}", error=say.quantity(channel, abs(doubt.error)))
    text += say(f"probe-outcome.{doubt.outcome}", by=doubt.confirmed_by)
    if doubt.outcome == "may-hide" and doubt.can_be_checked and not report.files:
        text += say("probe.remedy-lost" if doubt.reason == "lost" else "probe.remedy", channel=channel)
    return text


def doubt_reason(say: Wording, doubt: Doubt) -> str:
    return say(f"probe-doubt.{doubt.reason}", source=say.term("channel", doubt.source))


def probe_evidence(report: Report, say: Wording) -> Iterator[str]:
    """Say for each probe what evidence confirms its readings, or that there is none."""
    for channel, opinion in report.recording.opinions.items():
        result, name = report.assessment.channels[channel], say.term("channel", channel)
        # A test may have a check every day, so of those that agree only the last is given.
        agreeing = [each for each in opinion.checks if each.agrees]
        for check in opinion.checks:
            if not check.agrees:
                is_judged = check.time <= report.recording.end + AT_THE_END_S
                yield check_text(say, check) + (say("probe-outcome.measured") if is_judged else "")
            elif check is agreeing[-1]:
                yield check_text(say, check)
        if channel not in REFERENCE_OF or not result.statistics:
            continue
        is_contradicted = len(agreeing) < len(opinion.checks) or any(
            each.outcome in ("may-hide", "measured") for each in result.doubts
        )
        against = {each.reason for each in result.doubts}
        witnesses = [REFERENCE_OF[channel]] if opinion.has_reference and "reference" not in against else []
        witnesses += [opinion.supply] if opinion.supply and "drift" not in against else []
        if witnesses and not is_contradicted:
            yield say("probe.witnesses", channel=name, witnesses=say.channel_names(witnesses))
        elif not (witnesses or against) and all(e.time < report.recording.start for e in opinion.checks):
            yield say("probe.nothing", channel=name)
