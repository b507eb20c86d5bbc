"""Decides whether recorded conditions stayed within their limits. docs/reports.md states the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from chamber.conformity.emission import Sampling
from chamber.conformity.events import samplings_among
from chamber.conformity.excursions import (
    Excursion,
    allow_excursions,
    find_excursions,
    is_unrecovered,
    total_s,
)
from chamber.conformity.frozen import notable_spell_s
from chamber.conformity.gaps import Gap, calibration_spans, coverage_and_gaps
from chamber.conformity.limits import Band, Limit, Policy, narrowed
from chamber.conformity.probes import Doubt
from chamber.conformity.recording import Recording, Track
from chamber.conformity.second_opinion import weigh_doubts
from chamber.conformity.series import ChannelSeries

Verdict = Literal["pass", "fail", "inconclusive"]

FEWEST_READINGS = 10  # with fewer, a gap cannot be told from the logging period
_SPOIL_A_SAMPLING = {"excursions", "gaps", "low-coverage"}
_MENDED_BY_TIME = {"too-few-readings", "not-recovered"}


@dataclass(frozen=True)
class Statistics:
    readings: int
    mean: float
    min: float
    max: float
    std: float


@dataclass(frozen=True)
class AllowanceUsed:
    """Says how many seconds of the lab's allowance a channel has used."""

    cap_s: int = 0
    excursions_s: int = 0
    gaps_s: int = 0


@dataclass(frozen=True)
class ChannelResult:
    verdict: Verdict | Literal["not assessed"]
    reasons: list[str]
    limits: Band | None
    statistics: Statistics | None
    coverage: float
    excursions: Sequence[Excursion] = ()
    gaps: Sequence[Gap] = ()
    in_tolerance: float | None = None  # the share of the span with neither
    allowance: AllowanceUsed | None = None
    doubts: Sequence[Doubt] = ()
    guard: float = 0.0  # the most that was taken off each side of the limits
    steady_s: int = 0  # for which a sensor that never flickered read exactly alike, if that was long
    under_calibration: Sequence[Gap] = ()  # spans that are left out, and do no harm

    @property
    def guarded_limits(self) -> Band | None:
        return self.limits and narrowed(self.limits, self.guard)


@dataclass(frozen=True)
class Assessment:
    start: int
    end: int
    channels: dict[str, ChannelResult]
    obstacles: tuple[str, ...] = ()  # to a pass, other than any channel's

    @property
    def verdict(self) -> Verdict:
        verdicts = {result.verdict for result in self.channels.values() if result.limits}
        if "fail" in verdicts:
            return "fail"
        return "pass" if verdicts == {"pass"} and not self.obstacles else "inconclusive"

    @property
    def verdict_so_far(self) -> Verdict:
        """Return the verdict of a running test. What only needs more time does not count against it."""
        judged = [result for result in self.channels.values() if result.limits and self.end > self.start]
        reasons = {reason for result in judged for reason in result.reasons} - _MENDED_BY_TIME
        reasons |= {"spoilt-sampling"}.intersection(self.obstacles)
        return "fail" if "excursions" in reasons else "inconclusive" if reasons else "pass"

    @cached_property
    def excursions(self) -> list[Excursion]:
        return sorted((e for c in self.channels.values() for e in c.excursions), key=lambda e: e.start)

    @cached_property
    def gaps(self) -> list[Gap]:
        return sorted((g for c in self.channels.values() for g in c.gaps), key=lambda g: g.start)

    @property
    def doubts(self) -> list[Doubt]:
        return sorted((d for c in self.channels.values() for d in c.doubts), key=lambda d: d.start)

    @property
    def in_tolerance(self) -> float:
        """Return the share of the span in which every channel with limits was seen to be within them."""
        return _share_without([*self.excursions, *self.gaps], self.end - self.start)


@dataclass(frozen=True)
class SamplingResult:
    """A result pairs a sampling with the assessment of the climate while it was drawn."""

    sampling: Sampling
    assessment: Assessment

    @property
    def is_spoilt(self) -> bool:
        """Return whether a measured channel was out of tolerance in it, or lacks readings."""
        reasons = {reason for result in self.assessment.channels.values() for reason in result.reasons}
        return self.assessment.end > self.assessment.start and bool(reasons & _SPOIL_A_SAMPLING)

    @property
    def verdict(self) -> Verdict:
        return self.assessment.verdict


def assess(
    recording: Recording, bands: Mapping[str, Band], policy: Policy, obstacles: Sequence[str] = ()
) -> Assessment:
    """Judge a recording. `obstacles` are other reasons why it cannot pass, such as "still-running"."""
    cap_s = policy.cap_s(recording.end - recording.start, "still-running" in obstacles)
    channels = _judge_all(recording, bands, policy, cap_s, FEWEST_READINGS)
    return Assessment(recording.start, recording.end, channels, tuple(obstacles))


def assess_sampling(
    sampling: Sampling, recording: Recording, bands: Mapping[str, Band], policy: Policy
) -> SamplingResult:
    """Judge every minute that the sampling touches. Nothing is allowed, since its result depends on them."""
    event = sampling.event
    # A calibration that follows at once may have taken the probe away within the last of those minutes.
    calibrations = (each.start for each in recording.events if each.channel and each.start >= event.end)
    start = max(event.start // 60 * 60, recording.start)
    end = max(min(event.end + 59, recording.end, *calibrations) // 60 * 60, start)
    strict = Policy(min_coverage=policy.min_coverage, guard_band=policy.guard_band)
    channels = _judge_all(recording.within(start, end), bands, strict, 0, 1)
    for name in bands:
        periods = recording.tracks[name].period
        if channels[name].verdict == "not assessed" and periods.size and end - start >= periods.max():
            # The channel is measured, but the whole sampling lies in one of its gaps.
            channels[name] = replace(channels[name], verdict="inconclusive", reasons=["gaps"])
    return SamplingResult(sampling, Assessment(start, end, channels))


def _judge_all(
    recording: Recording, bands: Mapping[str, Band], policy: Policy, cap_s: int, fewest: int
) -> dict[str, ChannelResult]:
    every, span_s = find_excursions(recording, bands, policy.guard_band), recording.end - recording.start

    def judge(name: str, track: Track, band: Band | None) -> ChannelResult:
        statistics, (coverage, gaps) = _statistics(track.counted), coverage_and_gaps(recording, name)
        if band is None or not track.times.size:
            reason = "no-limit" if track.times.size else "not-measured"
            result = ChannelResult("not assessed", [reason], band, statistics, coverage)
            return replace(result, gaps=gaps, in_tolerance=0.0) if band else result
        excursions, excursions_s = allow_excursions([e for e in every if e.channel == name], policy, cap_s)
        gaps, gaps_s, under_calibration = _allow_gaps(gaps, recording, name, band, policy, cap_s)
        doubts = weigh_doubts(recording, name, band, policy, excursions)
        allowed_share = total_s(each for each in gaps if each.allowed) / max(span_s, 1)
        is_recovering = any(
            each.allowed and is_unrecovered(each, policy, recording.end) for each in excursions
        )
        findings = {
            "excursions": not all(each.allowed for each in excursions),
            "excursions-over-cap": excursions_s > cap_s,
            "not-recovered": is_recovering or any(each.end >= recording.end for each in under_calibration),
            "gaps": not all(each.allowed for each in gaps),
            "gaps-over-cap": gaps_s > cap_s,
            "low-coverage": coverage + allowed_share < policy.min_coverage,
            "too-few-readings": np.count_nonzero(np.diff(track.counted.times)) + 1 < fewest,
            "in-doubt": any(each.outcome == "may-hide" for each in doubts),
        }
        reasons = [reason for reason, found in findings.items() if found]
        return ChannelResult(
            "fail" if findings["excursions"] else "inconclusive" if reasons else "pass",
            reasons,
            band,
            statistics,
            coverage,
            excursions,
            gaps,
            in_tolerance=_share_without([*excursions, *gaps], span_s),
            allowance=AllowanceUsed(cap_s, excursions_s, gaps_s),
            doubts=doubts,
            guard=float(track.uncertainty.max()) if policy.guard_band else 0.0,
            steady_s=notable_spell_s(track.counted, FEWEST_READINGS) if Limit(*band).tolerance else 0,
            under_calibration=under_calibration,
        )

    return {name: judge(name, track, bands.get(name)) for name, track in recording.tracks.items()}


def _allow_gaps(
    gaps: list[Gap], recording: Recording, channel: str, band: Band, policy: Policy, cap_s: int
) -> tuple[list[Gap], int, list[Gap]]:
    """Mark the gaps that the lab allows. If their total is over the cap, none is allowed.

    Return the gaps, that total in seconds, and the spans under calibration that do not count as gaps.
    """
    track, samplings = recording.tracks[channel].counted, samplings_among(recording.events)
    is_outside = np.r_[True, track.outside(band, policy.guard_band), True]  # no reading is not in tolerance

    def is_in_tolerance_around(gap: Gap) -> bool:
        # A gap may begin within the one point's minute, and end within the other's.
        before = track.times.searchsorted(gap.start, "right")
        sides = (before, gap.start), (before + 1, gap.end)
        return all(policy.is_settling(time) or not is_outside[row] for row, time in sides)

    short = [gap for gap in gaps if gap.duration_s <= policy.allowed_gap_s and is_in_tolerance_around(gap)]
    harmless = {gap for gap in short if not any(each.overlaps(gap.start, gap.end) for each in samplings)}
    used_s, spans = total_s(harmless), calibration_spans(recording, channel)
    sound = [each for each in spans if each.end >= recording.end or is_in_tolerance_around(each)]
    marked = [replace(gap, allowed=gap in harmless and used_s <= cap_s) for gap in gaps]
    return marked + [e for e in spans if e not in sound], used_s, [replace(e, allowed=True) for e in sound]


def _share_without(spans: Sequence[Excursion | Gap], span_s: int) -> float:
    return max(1 - total_s(spans) / span_s, 0.0) if span_s > 0 else 0.0


def _statistics(series: ChannelSeries) -> Statistics | None:
    if not series.times.size:
        return None
    mean = float(np.average(series.mean, weights=series.count))
    variance = float(np.average((series.mean - mean) ** 2, weights=series.count))
    return Statistics(
        int(series.count.sum()), mean, float(series.low.min()), float(series.high.max()), variance**0.5
    )
