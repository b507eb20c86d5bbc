"""Writes a sentence for each ground of a verdict, and for each remark that must stand beside it."""

import json
from collections.abc import Iterable, Iterator, Sequence

from chamber.conformity.excursions import Excursion, total_s
from chamber.conformity.gaps import SHORTEST_GAP_S, Gap
from chamber.conformity.incidents import Incident
from chamber.conformity.limits import MIN_COVERAGE, Limit, Policy, longest_spacing_s
from chamber.conformity.verdict import FEWEST_READINGS, AllowanceUsed, ChannelResult
from chamber.storage.runs import TestRun
from chamber.views.report import Amendment, Report
from chamber.views.report_probes import correction_text, doubt_reason, doubt_text, probe_evidence
from chamber.wording import Wording

_MOST_LISTED = 5  # of one kind beside the verdict; the tables have them all


class Findings:
    """Words one report's findings in one language."""

    def __init__(self, report: Report, say: Wording) -> None:
        self._report, self._say = report, say
        self._policy, self._assessment = report.criteria.policy, report.assessment

    def headline(self) -> str:
        """Say what was judged, by what, and for how long."""
        say, start, end = self._say, self._assessment.start, self._assessment.end
        span = {"duration": say.duration(end - start), "span": say.span(start, end)}
        return say("report.headline", profile=self.profile(), **span)

    def profile(self) -> str:
        return self._say.profile(self._report.criteria.standard.title)

    def qualifiers(self) -> list[str]:
        """Return the words that go wherever the verdict does."""
        report, assessment = self._report, self._assessment
        found = {
            "simulated": report.simulated,
            "part": report.partial,
            "other-terms": report.as_started not in (None, assessment.verdict),
            "allowances": any(
                _using_allowance(each, self._policy)
                or any(g.allowed for g in each.gaps)
                or _passes_on_low_coverage(each)
                for each in assessment.channels.values()
            ),
            "imported": report.imported_minutes and self._policy.accept_imports,
            "amended": report.amendments,
        }
        return [name for name, is_so in found.items() if is_so]

    def all(self) -> list[str]:
        return [*self._grounds(), *self._of_the_sensors(), *self._of_the_span(), *self._of_the_record()]

    def _grounds(self) -> Iterator[str]:
        report, say, assessment, policy = self._report, self._say, self._assessment, self._policy
        if assessment.end <= assessment.start:
            yield say("finding.no-minute")
        else:
            for channel, result in assessment.channels.items():
                if result.limits or not channel.endswith("_reference"):
                    yield from self._of_channel(channel, result)
        doubts = sorted(assessment.doubts, key=lambda each: each.outcome != "may-hide")
        yield from self._shortened([doubt_text(report, say, each) for each in doubts])
        yield from self._shortened([say.remark(each) for each in report.objections])
        for channel in report.narrow_ranges:
            yield self._about(channel, "finding.valid-range")
        for obstacle in assessment.obstacles:
            if obstacle in ("still-running", "too-short", "unverified", "spoilt-sampling", "no-sampling"):
                numbers = say.listed(each.number for each in report.spoilt_samplings)
                yield say(f"finding.{obstacle}", planned=say.duration(policy.planned_s or 0), numbers=numbers)

    def emission(self) -> list[str]:
        """Say what the samplings' results come to. The list is empty if the test has nothing of the kind."""
        report, say = self._report, self._say
        emission, standard = report.emission, report.criteria.standard
        rule, plan = standard.steady_state, standard.sampling
        value, sentences = f"{emission.value or 0:.4g}", []
        if emission.stated_by:
            sentences.append(say("emission.stated", by=emission.stated_by))
        if rule and emission.steady:
            sentences.append(say("emission.steady", value=value, count=rule.results))
        elif rule and emission.results:
            margins = (rule.within_percent, "%"), (rule.within_mg_m3, " mg/m³")
            margin = say("emission.or").join(f"{size:g}{unit}" for size, unit in margins if size) or "0"
            text = say("emission.rule", count=rule.results, margin=margin)
            if plan and plan.apart_s:
                text += say("emission.apart", duration=say.duration(plan.apart_s))
            sentences.append(say("emission.not-steady", rule=text))
        if emission.value is not None and not (rule and emission.steady):
            sentences.append(say("emission.final" if emission.is_final else "emission.latest", value=value))
        if report.samplings and not emission.results:
            sentences.append(say("emission.none"))
        if emission.limit and emission.results:
            key = {True: "within-limit", False: "over-limit", None: "limit"}[emission.is_within_limit]
            sentences.append(say(f"emission.{key}", limit=emission.limit))
        if soon := report.next_sampling:
            sentences.append(say("emission.next", earliest=say.time(soon.earliest), due=say.time(soon.due)))
        return sentences

    def steady_remarks(self) -> list[str]:
        say, channels = self._say, self._assessment.channels
        return [
            self._about(name, "finding.steady", duration=say.minutes(result.steady_s))
            for name, result in channels.items()
            if result.steady_s
        ]

    def overdue_certificates(self) -> Iterator[str]:
        for each in filter(self._report.is_overdue, self._report.calibrations):
            yield self._about(each.channel, "finding.overdue", certificate=each.certificate, due=each.due)

    def author(self, amendment: Amendment) -> str:
        if amendment.kind == "configuration":  # nobody knows who edited the file
            return self._say("author.file")
        return amendment.by or self._say("author.nobody")

    def amendment(self, amendment: Amendment) -> str:
        say, kind, span = self._say, amendment.kind, self._say.span(amendment.start or 0, amendment.end)
        tables = {"event": "event-kind", "calibration": "channel", "probe-check": "channel"}
        subject, effective = say.term(tables.get(kind, ""), amendment.subject), say.time(amendment.effective)
        old, new = _setting_text(say, amendment.old), _setting_text(say, amendment.new)
        text = say(f"amendment.{kind}", subject=subject, effective=effective, span=span, old=old, new=new)
        if amendment.excursions:
            key = {"calibration": "under-the-old", "event": "excuses"}.get(kind, "cut-off")
            text += say(f"amendment.{key}", span=span, excursions=self.excursions(amendment.excursions))
        return text

    def excursions(self, excursions: Sequence[Excursion]) -> str:
        """Sum up the excursions of each channel."""
        say, parts = self._say, []
        for channel in dict.fromkeys(each.channel for each in excursions):
            own = [each for each in excursions if each.channel == channel]
            parts.append(self._about(channel, "incident.excursions", **self._totals(own)))
        return say("common.semicolon").join(parts)

    def what_happened(self, incident: Incident) -> list[str]:
        say, lines = self._say, [self.excursions(incident.excursions)] if incident.excursions else []
        for channel in dict.fromkeys(each.channel for each in incident.gaps):
            gaps = [each for each in incident.gaps if each.channel == channel]
            lines.append(self._about(channel, "incident.gaps", duration=_total_duration(say, gaps)))
        doubts = [self._about(e.channel, "incident.doubt", why=doubt_reason(say, e)) for e in incident.doubts]
        return lines + doubts

    def rules(self) -> list[str]:
        report, say, policy, recording = self._report, self._say, self._policy, self._report.recording
        spacing_s = longest_spacing_s(recording.period_s) if report.files else SHORTEST_GAP_S
        rules = [
            say("rule.log" if report.files else "rule.minutes", period=say.duration(recording.period_s)),
            say("rule.excursion"),
            say("rule.gap", spacing=say.duration(spacing_s), share=say.share(policy.min_coverage)),
            *self._periods(longer_than_s=1),
        ]
        if policy.settle_by:
            rules.append(say("rule.settling", time=say.time(policy.settle_by)))
        switches = {
            "sampling": any(not each.event.old_rules for each in report.samplings),
            "calibration": any(each.channel for each in recording.events),
            "guard-band": policy.guard_band,
            "allowed-events": policy.allow_events,
        }
        lengths = {
            "planned": policy.planned_s,
            "allowed-excursions": policy.allowed_excursion_s,
            "allowed-gaps": policy.allowed_gap_s,
        }
        rules += [say(f"rule.{key}") for key, applies in switches.items() if applies]
        rules += [say(f"rule.{key}", duration=say.duration(each)) for key, each in lengths.items() if each]
        if not (policy.allow_events or policy.allowed_excursion_s or policy.allowed_gap_s):
            return [*rules, say("rule.no-allowance")]
        cap_s = max((e.allowance.cap_s for e in self._assessment.channels.values() if e.allowance), default=0)
        return [*rules, say("rule.cap", share=say.share(policy.cap), duration=say.duration(cap_s))]

    def _of_channel(self, channel: str, result: ChannelResult) -> Iterator[str]:
        say, policy, used = self._say, self._policy, result.allowance or AllowanceUsed()
        figures: dict[str, object] = {
            "channel": say.term("channel", channel),
            "limits": say.band(channel, result.guarded_limits),
            "coverage": say.share(result.coverage),
            "fewest": FEWEST_READINGS,
            "cap": say.duration(used.cap_s),
            "share": say.share(policy.cap),
        }
        if not (result.reasons or result.excursions):
            yield say("finding.within", **figures)
        by_reason: dict[str, dict[str, object]] = {
            "excursions": self._totals([each for each in result.excursions if not each.allowed]),
            "excursions-over-cap": {"duration": say.duration(used.excursions_s)},
            "gaps": {"count": len(result.gaps), "duration": _total_duration(say, result.gaps)},
            "gaps-over-cap": {"duration": say.duration(used.gaps_s)},
        }
        for reason in result.reasons:
            if reason != "in-doubt":  # each doubt has a sentence of its own
                yield say(f"finding.{reason}", **figures, **by_reason.get(reason, {}))
        if frozen := [each for each in result.gaps if each.cause == "frozen"]:
            time = say.time(frozen[0].start)
            yield say("finding.frozen", **figures, time=time, duration=_total_duration(say, frozen))
        for span in result.under_calibration:
            yield say("finding.under-calibration", **figures, span=say.span(span.start, span.end))
        for span in (each for each in result.gaps if each.cause == "calibration"):
            yield say("finding.void-calibration", **figures, span=say.span(span.start, span.end))
        if settling := [each for each in result.excursions if policy.is_settling(each.end)]:
            last = say.time(max(each.end for each in settling))
            yield say("finding.settled", **figures, **self._totals(settling), time=last)
        # An allowance that was used belongs beside the verdict.
        if allowed := _using_allowance(result, policy):
            kind = "events" if policy.allow_events and all(each.event for each in allowed) else "excursions"
            yield say(f"finding.allowed-{kind}", **figures, **self._totals(allowed))
        if count := len([each for each in result.gaps if each.allowed]):
            yield say("finding.allowed-gaps", **figures, count=count, duration=say.duration(used.gaps_s))
        if _passes_on_low_coverage(result):
            yield say("finding.allowed-coverage", **figures)

    def _about(self, channel: str, key: str, **values: object) -> str:
        """Say a sentence that names a channel."""
        return self._say(key, channel=self._say.term("channel", channel), **values)

    def _periods(self, longer_than_s: int) -> Iterator[str]:
        say = self._say
        for channel, period in self._report.periods.items():
            if period > longer_than_s:
                yield self._about(channel, "rule.period", period=say.duration(period))

    def _totals(self, excursions: Sequence[Excursion]) -> dict[str, object]:
        worst = max(excursions, key=lambda each: abs(each.extreme - each.limit), default=None)
        duration = self._say.duration(total_s(excursions))
        return {"count": len(excursions), "duration": duration, "worst": worst and self._say.extreme(worst)}

    def _of_the_sensors(self) -> Iterator[str]:
        report, say = self._report, self._say
        yield from probe_evidence(report, say)
        yield from self.steady_remarks()
        yield from self.overdue_certificates()
        for each in report.calibrations:
            if (each.correction or each.points) and each.channel in report.criteria.bands:
                figures = {"certificate": each.certificate, "correction": correction_text(say, each)}
                yield self._about(each.channel, "finding.corrected", **figures)
        for channel, offset in report.offsets.items():
            yield self._about(channel, "finding.offset", offset=say.signed(channel, offset))
        yield from self._periods(longer_than_s=60)
        for channel, result in report.assessment.channels.items():
            if self._policy.guard_band and result.limits and result.statistics:
                key, limits = "guarded" if result.guard else "unguarded", say.band(channel, result.limits)
                guard = say.quantity(channel, result.guard)
                yield self._about(channel, f"finding.{key}", limits=limits, guard=guard)

    def _of_the_span(self) -> Iterator[str]:
        report, say = self._report, self._say
        if report.run:
            yield from loading_remarks(say, report.run)
        if unsound := len([e for e in report.sampling_results if e.is_spoilt and e.sampling.event.old_rules]):
            yield say("finding.sampling", count=unsound, total=len(report.samplings))
        if report.partial:
            yield say("finding.partial")
        if report.excursions_left_out:
            yield say("finding.left-out", count=report.excursions_left_out)
        if report.as_started not in (None, report.assessment.verdict):
            yield say("finding.as-started", verdict=say(f"verdict.{report.as_started}"))
        if runs := report.other_runs:
            yield say("finding.same-sample" if report.run else "finding.no-run", runs=say.listed(runs))
        if report.options:
            yield say("finding.options", options=report.options)

    def _of_the_record(self) -> Iterator[str]:
        report, say = self._report, self._say
        if report.imported_minutes:
            outcome = "accepted" if self._policy.accept_imports else "refused"
            yield say(f"finding.imports-{outcome}", duration=say.duration(60 * report.imported_minutes))
        # Those that keep an excursion out of the verdict come first.
        amendments = sorted(report.amendments, key=lambda each: not each.excursions)
        yield from self._shortened(
            say("finding.amended", by=self.author(each), time=say.time(each.time), what=self.amendment(each))
            for each in amendments
        )
        for verdict, entry in {e.data["verdict"]: e for e in reversed(report.earlier_verdicts)}.items():
            if verdict != report.assessment.verdict and not report.partial:
                number, time = entry.data.get("number"), say.time(entry.time)
                key = "finding.when-stopped" if number is None else "finding.earlier-report"
                yield say(key, number=number, time=time, verdict=say(f"verdict.{verdict}"))
        if report.simulated:
            yield say("finding.simulated")

    def _shortened(self, every: Iterable[str]) -> list[str]:
        sentences = list(every)
        more = len(sentences) - _MOST_LISTED
        return sentences if more <= 1 else [*sentences[:_MOST_LISTED], self._say("finding.more", count=more)]


def loading_remarks(say: Wording, run: TestRun) -> list[str]:
    """Say so if the specimen's area does not give the loading factor that the profile asks for."""
    loading, band = run.plan.specimen.loading, run.profile.loading
    if loading is None or band is None or Limit(*band).holds(loading, loading):
        return []
    return [say("finding.loading-outside", loading=loading, low=min(band), high=max(band))]


def _total_duration(say: Wording, gaps: Sequence[Gap]) -> str:
    return say.duration(sum(each.duration_s for each in gaps))


def _passes_on_low_coverage(result: ChannelResult) -> bool:
    return result.verdict == "pass" and result.coverage < MIN_COVERAGE


def _using_allowance(result: ChannelResult, policy: Policy) -> list[Excursion]:
    return [each for each in result.excursions if each.allowed and not policy.is_settling(each.end)]


def _setting_text(say: Wording, setting: object) -> str:
    """Write a setting as JSON. Of a whole table, write only the keys that are set."""
    if isinstance(setting, dict):
        setting = {key: value for key, value in setting.items() if value or key == "address"}
    return say("amendment.unset") if setting is None else json.dumps(setting, ensure_ascii=False)
