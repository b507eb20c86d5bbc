"""Writes a report as a page, as JSON and as a few lines for the terminal."""

import csv
import io
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from markupsafe import Markup, escape

from chamber.conformity.incidents import Incident
from chamber.conformity.limits import longest_spacing_s
from chamber.conformity.series import ChannelSeries
from chamber.conformity.verdict import ChannelResult, SamplingResult
from chamber.times import iso
from chamber.views.chart import SvgChart, SvgLayer
from chamber.views.export import escaped
from chamber.views.rendering import fields_of, to_html, to_plain
from chamber.views.report import Report
from chamber.views.report_findings import Findings
from chamber.views.report_probes import correction_text
from chamber.wording import Wording

JSON_FORMAT = 1
_VERSION = version("chamber-companion")
_DOUBT_KEYS = "channel reason start end error confirmed_by outcome"


def report_html(report: Report, language: str) -> str:
    say, bands = report.wording(language), report.criteria.bands
    measured = [name for name, track in report.recording.tracks.items() if track.times.size]
    return to_html(
        "report.html",
        say,
        report=report,
        words=Findings(report, say),
        charts={name: _chart(report, name) for name in measured if name in bands or "_reference" not in name},
        curve=emission_curve(report),
        cells=_cell_writer(say),
        correction_text=correction_text,
        version=_VERSION,
    )


def report_json(report: Report) -> Any:
    assessment, recording, run = report.assessment, report.recording, report.run
    say, spacing_s = report.wording("en"), longest_spacing_s(recording.period_s)
    words = Findings(report, say)
    unjudged = [name for name, result in assessment.channels.items() if result.verdict == "not assessed"]
    content = {
        "format": JSON_FORMAT,
        "verdict": assessment.verdict,
        "qualifiers": words.qualifiers(),
        "findings": words.all(),
        "reasons": assessment.obstacles,
        "subject": report.subject,
        "standard": words.profile(),
        "start": recording.start,
        "end": recording.end,
        "duration_s": recording.end - recording.start,
        "partial": report.partial,
        "as_started": report.as_started,
        "period_s": recording.period_s,
        "policy": fields_of(report.criteria.policy) | {"longest_spacing_s": spacing_s},
        "in_tolerance": assessment.in_tolerance,
        "channels": {
            name: _channel(each) | {"unit": say.unit(name)} for name, each in assessment.channels.items()
        },
        "not_assessed": [*unjudged, *report.unassessed],
        "excursions": assessment.excursions,
        "gaps": assessment.gaps,
        "doubts": [_fields(each, _DOUBT_KEYS) for each in assessment.doubts],
        "confirmations": [{"time": each.time, "by": each.author} for each in report.checks if each.agrees],
        "probes": {
            channel: {"reference": each.has_reference, "supply": each.supply or None, "checks": each.checks}
            for channel, each in recording.opinions.items()
        },
        "events": report.events,
        "sampling": [_sampling(each) for each in report.sampling_results],
        "emission": fields_of(report.emission) | {"within_limit": report.emission.is_within_limit},
        "incidents": [_incident(report, each) for each in report.incidents],
        "amendments": [fields_of(each) | {"text": words.amendment(each)} for each in report.amendments],
        "calibrations": [
            fields_of(each) | {"overdue": report.is_overdue(each)} for each in report.calibrations
        ],
        "run": run and _fields(run, "id started stopped sample operator"),
        "specimen": run and fields_of(run.plan.specimen) | {"loading": run.plan.specimen.loading},
        "notes": [_fields(note, "time text") for note in report.notes],
        "alarms": [alarm for alarm, _ in report.raised],
        "writes": [fields_of(each.command) | _fields(each, "read_back error") for each in report.writes],
        **_fields(report, "files columns heading simulated"),
        "remarks": [*map(str, [*report.remarks, *report.objections]), *words.steady_remarks()],
        "seal": report.seal and report.seal.text,
        "verified": report.seal and not report.seal.problems,
        "made": report.made,
        "version": _VERSION,
        "disclaimer": say("report.disclaimer"),
    }
    return to_plain(content, report.zone)


def report_summary(report: Report, language: str) -> str:
    say = report.wording(language)
    words, verdict = Findings(report, say), say(f"verdict.{report.assessment.verdict}").upper()
    if qualifiers := [say(f"qualifier.{name}") for name in words.qualifiers()]:
        verdict += say("common.brackets", text=say.listed(qualifiers))
    emission = [say("emission.title") + say("common.colon") + each for each in words.emission()]
    return "\n  ".join(
        [f"{verdict}  {report.subject}{say('common.colon')}{words.headline()}", *words.all(), *emission]
    )


def samplings_csv(report: Report) -> str:
    """Write a row for each sampling, with its result and the mean of each channel that has limits."""
    channels, out = list(report.criteria.bands), io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    names = map(escaped, channels)
    writer.writerow(["sampling", "start", "end", "mg_per_m3", *names, "climate", "withdrawn"])
    for result in report.sampling_results:
        sampling, event = result.sampling, result.sampling.event
        statistics = (result.assessment.channels[name].statistics for name in channels)
        means = [each and round(each.mean, 4) for each in statistics]
        start, end = iso(event.start, report.zone), "" if sampling.is_open else iso(event.end, report.zone)
        reason = sampling.withdrawal and escaped(sampling.withdrawal.reason)
        writer.writerow([sampling.number, start, end, sampling.value, *means, result.verdict, reason])
    return out.getvalue()


def emission_curve(report: Report) -> SvgChart | None:
    """Draw the results that count, under the limit value if the profile has one."""
    counted = (each for each in report.sound_samplings if not each.withdrawal)
    points = sorted((each.event.start, each.value) for each in counted if each.value is not None)
    if not points:
        return None
    series, recording = ChannelSeries.of(*zip(*points, strict=True)), report.recording
    limit = report.emission.limit
    layers = [
        SvgLayer("result", series, longest_spacing_s=recording.end - recording.start),
        SvgLayer("result dots", series, longest_spacing_s=0),
    ]
    return SvgChart(layers, recording.start, recording.end, report.zone, (0, limit) if limit else None)


def _cell_writer(say: Wording) -> Callable[..., Markup]:
    """Return a writer of plain table cells. The template's macro is too slow for thousands of rows."""
    label = cache(lambda name: escape(say(f"column.{name}")))

    def cells(**values: object) -> Markup:
        each = (f'<td data-label="{label(n)}"><div>{escape(value)}</div></td>' for n, value in values.items())
        return Markup("".join(each))

    return cells


def _fields(record: object, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}


def _channel(result: ChannelResult) -> dict[str, Any]:
    counts = {"excursions": len(result.excursions), "gaps": len(result.gaps)}
    return {key: value for key, value in fields_of(result).items() if key != "doubts"} | counts


def _sampling(result: SamplingResult) -> dict[str, Any]:
    sampling, assessment = result.sampling, result.assessment
    return {
        "number": sampling.number,
        "start": assessment.start,
        "end": assessment.end,
        "verdict": result.verdict,
        "value": sampling.value,
        "withdrawn": sampling.withdrawal,
        "channels": {name: _channel(each) for name, each in assessment.channels.items()},
    }


def _incident(report: Report, incident: Incident) -> dict[str, Any]:
    return {
        **_fields(incident, "start end verdict cause event"),
        "excursions": len(incident.excursions),
        "gaps": len(incident.gaps),
        "alarms": [_fields(each, "time kind subject") for each in incident.alarms],
        "acknowledgements": [_fields(each, "time by comment") for each in incident.acknowledgements],
        "notes": [report.notes[place].text for place in incident.notes],
    }


def _chart(report: Report, channel: str) -> SvgChart:
    recording, result = report.recording, report.assessment.channels[channel]
    track = recording.tracks[channel]
    spacing_s = int(track.longest_spacing.max())
    layers = [
        SvgLayer("setpoint dashed", recording.reference(channel), longest_spacing_s=spacing_s),
        SvgLayer("measured", track, longest_spacing_s=spacing_s),
    ]
    chart = SvgChart(layers, recording.start, recording.end, report.zone, result.guarded_limits)
    chart.shade("gap", [(gap.start, gap.end) for gap in result.gaps])
    chart.shade("event", [(event.start, event.end) for event in report.events if event.end > recording.start])
    chart.flag_notes([note.time for note in report.notes])
    return chart
