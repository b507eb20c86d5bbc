"""Finds reasons in the record to doubt each probe, and decides whether they could hide an excursion.

Only readings, certificates, checks and events enter this. The daemon calls it too, while a test goes on.
docs/probes.md states the rules.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, dropwhile, pairwise
from math import inf
from operator import attrgetter

import numpy as np

from chamber.channels import REFERENCE_OF
from chamber.conformity.events import interruptions_among, samplings_among
from chamber.conformity.excursions import Excursion
from chamber.conformity.limits import Band, Limit, Policy
from chamber.conformity.probes import (
    REFERENCE_MINUTES,
    Calibration,
    Doubt,
    ProbeCheck,
    ProbeHistory,
    SecondOpinion,
    allowed_error,
)
from chamber.conformity.recording import Recording, Track
from chamber.conformity.supply import PRESENT_S, SUPPLIES, Difference, SupplyOpinion
from chamber.series import Floats, Integers
from forecasting.arrays import Flags

CHECK_WITHIN_S = 30 * 86400  # after a test, a check of its probe still says something of it
AT_THE_END_S = 3600  # a check this soon after a test shows the error that the probe had in it
_NOISE_SHARE = 0.75  # of the allowed error; a smaller change against the supply is ordinary wander


def with_second_opinions(
    recording: Recording, bands: Mapping[str, Band], history_of: Callable[[str], ProbeHistory] = ProbeHistory
) -> Recording:
    """Return the recording with an opinion on each channel that has limits.

    The tracks may begin before the recording's span; the earlier readings serve for comparison.
    """
    probes = {name: _ProbeReview(recording, band, history_of(name)) for name, band in bands.items()}
    return replace(
        recording,
        tracks=recording.tracks | {name: probe.with_found_errors() for name, probe in probes.items()},
        opinions={name: probe.opinion() for name, probe in probes.items()},
    )


@dataclass(frozen=True)
class _ServicePeriod:
    """A service period is the part of the span in which one probe was in the chamber."""

    start: int
    end: int
    is_current: bool  # that probe is still there
    checks: Sequence[ProbeCheck]  # all of that probe's, with the certificates that stand for one, by time

    def checks_before(self, time: int) -> list[ProbeCheck]:
        return [each for each in self.checks if each.time < time]

    def next_check(self, time: int) -> ProbeCheck | None:
        return next((each for each in self.checks if time <= each.time <= time + CHECK_WITHIN_S), None)


class _ProbeReview:
    """A review collects the doubts about one channel's probe, within the span of a recording."""

    def __init__(self, recording: Recording, band: Band, history: ProbeHistory) -> None:
        self.recording, self.start, self.end = recording, recording.start, recording.end
        self.channel, self.band, self.history = history.channel, band, history
        self.allowed = allowed_error(self.channel, band)
        self.recalibrations = [time for time, _ in history.applied]
        self.late_certificates = list(self._late_certificates())
        in_place = pairwise([-inf, *history.exchanges(), inf])
        self.services = [
            self._service_period(put, out) for put, out in in_place if put < self.end and out > self.start
        ]
        counted = {name: track.counted for name, track in {**recording.supplies, **recording.tracks}.items()}
        supplies = [
            SupplyOpinion(Difference.of(name, counted), recording.events, self.start)
            for name in SUPPLIES.get(self.channel, ())
            if name in counted and counted[name].times.size
        ]
        self.supplies = list(dropwhile(lambda each: not each.is_usable(self.start, self.end), supplies))

    def opinion(self) -> SecondOpinion:
        drifts = [doubt for service in self.services for doubt in self._from_the_supply(service)]
        doubts = [
            *self._from_the_reference(),
            *drifts,
            *self._from_changed_settings(),
            *self._from_later_certificates(),
            *self._from_lost_entries(),
            *self._from_later_checks(is_supply_in_doubt=bool(drifts)),
        ]
        checks: list[ProbeCheck] = []
        for service in self.services:
            checks += service.checks_before(self.start)[-1:]
            checks += [each for each in service.checks if self.start <= each.time < self.end]
            checks += filter(None, [service.next_check(self.end)])
        reference, supply = self.recording.reference(self.channel), self._supply_at(self.end)
        is_compared = reference.times[reference.between(self.start, self.end)].size > 0
        return SecondOpinion(
            has_reference=is_compared and not self.recording.is_its_own_reference(self.channel),
            supply=supply.supply if supply else "",
            checks=checks,
            doubts=sorted(doubts, key=attrgetter("start")),
        )

    def with_found_errors(self) -> Track:
        """Widen each reading's range to hold it both with and without an error that was measured later.

        Nobody knows when that error began, so both must be within the limits.
        """
        track = self.recording.tracks[self.channel]
        low, high = track.low.copy(), track.high.copy()
        for start, end, error in self._found_errors():
            rows = track.between(start, end)
            low[rows] = np.minimum(low[rows], track.low[rows] - error)
            high[rows] = np.maximum(high[rows], track.high[rows] - error)
        return replace(track, low=low, high=high)

    def _found_errors(self) -> Iterator[tuple[int, int, float]]:
        """Yield the start, the end and the size of each error that a check or a certificate has measured."""
        for service in self.services:
            checked = [each.time for each in service.checks]
            for check in service.checks:
                if not check.agrees and check.time <= self.end + AT_THE_END_S:
                    earlier = [time for time in checked + self.recalibrations if time < check.time]
                    later = [time for time in checked if time > check.time]
                    superseded = self.history.superseded_at(check, self.band) or self.end
                    yield max([service.start, *earlier]), min(service.end, superseded, *later), check.error
        for certificate, first, last, error in self.late_certificates:
            if certificate.valid_from < last:
                yield max(first, certificate.valid_from), last, error

    def _service_period(self, put_in: float, taken_out: float) -> _ServicePeriod:
        start, end = int(max(put_in, self.start)), int(min(taken_out, self.end))
        checks = [each for each in self.history.checks if put_in <= each.time < taken_out]
        # A later certificate stands for a check, if its probe is known to be the one that was in service.
        known = self.history.in_force(end - 1)
        for each in self.history.calibrations:
            error = self._correction(known) - self._correction(each)
            # Only its day is known. A probe is not calibrated while it serves in a test.
            time = min(each.end_of_day, each.time)
            is_later = each.time >= end and time >= end - 1
            if known and each.serial == known.serial and is_later and abs(error) <= self.allowed:
                checks.append(
                    ProbeCheck(self.channel, time, error, True, None, each.author, each.certificate)
                )
        return _ServicePeriod(start, end, taken_out == inf, sorted(checks, key=attrgetter("time")))

    def _correction(self, calibration: Calibration | None) -> float:
        return calibration.correction_at(sum(self.band) / 2) if calibration else 0.0

    def _settled(self, doubt: Doubt, service: _ServicePeriod, by_check_after: int) -> Doubt:
        """Let a check settle the doubt. Even a check that disagrees does so, as it measures the error."""
        check = service.next_check(by_check_after)
        if check and (check.agrees or check.time <= self.end + AT_THE_END_S):
            return replace(doubt, outcome="confirmed", confirmed_by=check.author)
        return replace(doubt, can_be_checked=service.is_current and check is None)

    def _from_the_reference(self) -> Iterator[Doubt]:
        recording, reference = self.recording, self.recording.reference(self.channel)
        if not reference.times.size:
            return
        probe, allowed = recording.tracks[self.channel].counted, recording.agreement(self.channel)
        apart = Difference.between(probe, REFERENCE_OF[self.channel], reference.at(probe.times))
        apart = apart.while_door_shut(recording.events)
        for service in self.services:
            checks = [each.time for each in service.checks_before(service.end)]
            for checked, until in zip([None, *checks], [*checks, service.end], strict=True):
                rows = slice(*apart.times.searchsorted((max(service.start, checked or 0), until)))
                # Whatever the two differed by at a check is the reference probe's own error, or is known.
                known = (checked and apart.median(checked - 60 * REFERENCE_MINUTES, checked)) or 0.0
                errors = apart.values[rows] - np.clip(apart.values[rows], min(known, 0.0), max(known, 0.0))
                for first, last, error in _sustained_errors(apart.times[rows], errors, allowed):
                    doubt = Doubt(self.channel, "reference", first, last, error, source=apart.source)
                    yield self._settled(doubt, service, min(last, until))

    def _supply_at(self, time: int) -> SupplyOpinion | None:
        return next((each for each in self.supplies if each.present(time) is not None), None)

    def _from_the_supply(self, service: _ServicePeriod) -> Iterator[Doubt]:
        """Compare the probe with the supply as its service ends or is interrupted, when a load is least."""
        start = reached = service.start
        taken_out = [each.start for each in self.recording.events if each.kind == "calibration"]
        interruptions = {time for time in self.recalibrations + taken_out if start < time < service.end}
        for end in sorted({service.end, *interruptions}) if self.supplies else ():
            # If every supply has fallen silent, the one that was heard last is asked.
            until = next((time for time in range(end, start, -PRESENT_S) if self._supply_at(time)), end)
            supply, check = self._supply_at(until), next(reversed(service.checks_before(end)), None)
            found = supply and supply.unexplained(start, until, check, _NOISE_SHARE * self.allowed)
            if found and start < end:
                since, reached = min(max(found.start, reached), until - 60), end
                doubt = replace(found, start=since, end=end, is_fading=found.is_fading and until == self.end)
                yield self._settled(doubt, service, until)

    def _from_changed_settings(self) -> Iterator[Doubt]:
        """Doubt the readings on both sides of a changed scale, offset or correction, as one is wrong."""
        shifts, known = list(self.history.rewirings), dict[str, float]()
        for time, calibration in self.history.applied:
            # A probe that takes another's place brings its own correction, which changes no reading.
            correction = self._correction(calibration)
            shifts.append((time, correction - known.get(calibration.serial, correction if known else 0.0)))
            known[calibration.serial] = correction
        shifts = sorted(
            (time, size) for time, size in shifts if self.start < time < self.end and abs(size) > 1e-9
        )
        # Each is set against all the others, or many small changes would do what a large one may not.
        biases = list(accumulate((size for _, size in shifts), initial=0.0))
        starts = [self.start, *(time for time, _ in shifts)]
        ends = [*(time - 59 for time, _ in shifts), self.end]  # the minute of a change has both kinds
        for bias, since, until in zip(biases, starts, ends, strict=True):
            for error in bias - min(biases), bias - max(biases):
                if abs(error) > 1e-9 and since < until:
                    yield Doubt(self.channel, "setting", since, until, error)

    def _late_certificates(self) -> Iterator[tuple[Calibration, int, int, float]]:
        """Yield each certificate that was entered after readings which it bears on, with their error.

        With no serial number on record for those readings, the first probe that is named is taken for theirs.
        """
        own = self.history.calibrations
        changes = [time for time in self.recalibrations if self.start < time < self.end]
        for first, last in pairwise([self.start, *changes, self.end]):
            used = self.history.in_force(first)
            serial = used.serial if used else next((each.serial for each in own if not each.is_spare), None)
            later = [each for each in own if each.serial == serial and each.time > first]
            later = [each for each in later if used is None or each.date >= used.date]
            # The last one dated before the readings speaks for them. The next shows what came of the probe.
            before = sorted((each for each in later if each.valid_from <= first), key=attrgetter("date"))[-1:]
            after = [each for each in later if each.valid_from > first]
            next_date = min((each.date for each in after), default=None)
            for each in before + [each for each in after if each.date == next_date][-1:]:
                if abs(error := self._correction(used) - self._correction(each)) > 1e-9:
                    yield each, first, last, error

    def _from_later_certificates(self) -> Iterator[Doubt]:
        agreed = [each.time for each in self.history.checks if each.agrees]
        for certificate, first, last, error in self.late_certificates:
            doubt = Doubt(self.channel, "certificate", first, last, error, source=certificate.certificate)
            dated = min(max(certificate.valid_from, first), last)
            if dated < last:
                yield replace(doubt, start=dated, outcome="measured")
            # Before its date, the error may have begun at any time since the last check that agreed.
            since = max([first, *(time for time in agreed if time < certificate.valid_from)])
            if since < dated and abs(error) > self.allowed:
                yield replace(doubt, start=since, end=dated)

    def _from_later_checks(self, is_supply_in_doubt: bool) -> Iterator[Doubt]:
        """Doubt a probe that was found wrong long after the test, unless a sound supply bears it out."""
        for service in self.services:
            check = service.next_check(service.end)
            if check and not check.agrees and check.time > self.end + AT_THE_END_S:
                since = max([service.start, *(each.time for each in service.checks_before(service.end))])
                doubt = Doubt(self.channel, "check", since, service.end, check.error)
                is_borne_out = self._supply_at(service.end) and not is_supply_in_doubt
                yield replace(doubt, outcome="witnessed") if is_borne_out else doubt

    def _from_lost_entries(self) -> Iterator[Doubt]:
        known = [each.time for each in self.history.calibrations]
        checked = [each.time for service in self.services for each in service.checks]
        known += [time for time in checked if time <= self.end + CHECK_WITHIN_S]
        if self.channel in REFERENCE_OF and max(known, default=0) < self.history.lost_at:
            yield Doubt(self.channel, "lost", self.start, self.end, 0.0, can_be_checked=True)


def _sustained_errors(times: Integers, errors: Floats, allowed: float) -> Iterator[tuple[int, int, float]]:
    """Yield the start, the end and the worst error of each long stretch with errors above `allowed`."""
    edges = np.flatnonzero(np.diff(np.abs(errors) > allowed, prepend=False, append=False)).reshape(-1, 2)
    edges = edges[times[edges[:, 1] - 1] - times[edges[:, 0]] >= 60 * REFERENCE_MINUTES]
    for first, after in edges.tolist():
        worst = errors[first + np.abs(errors[first:after]).argmax()]
        yield int(times[first]), int(times[after - 1]) + 1, float(worst)


def weigh_doubts(
    recording: Recording, channel: str, band: Band, policy: Policy, excursions: Iterable[Excursion]
) -> list[Doubt]:
    """Return the channel's doubts, each with its outcome. `excursions` are the channel's own."""
    excusing = {each.event for each in excursions if each.allowed and each.event}
    loadings = (each for each in recording.events if each.kind == "loading")
    excusing |= {each for each in loadings if policy.allow_events or policy.is_settling(each.start)}
    recoveries = [(each.start - 60, each.recovered_by) for each in interruptions_among(excusing)]
    opinion = recording.opinions.get(channel)
    weighed = [
        _with_outcome(recording, each, band, policy.guard_band, recoveries)
        for each in (opinion.doubts if opinion else ())
        if each.start < recording.end and each.end > recording.start
    ]
    # A changed setting that hides nothing is only an amendment.
    return [each for each in weighed if each.reason != "setting" or each.outcome == "may-hide"]


def _with_outcome(
    recording: Recording, doubt: Doubt, band: Band, guarded: bool, recoveries: Iterable[tuple[int, int]]
) -> Doubt:
    if doubt.outcome != "may-hide" or doubt.reason == "lost":
        return doubt
    counted = recording.tracks[doubt.channel].counted
    track = counted.rows(counted.between(doubt.start, doubt.end))
    # On its way back from an event, a reading passes close to the limit, whatever its error.
    is_judged = np.ones(track.times.size, np.bool_)
    for recovery in recoveries:
        is_judged[track.between(*recovery)] = False
    for sampling in samplings_among(recording.events):
        is_judged[track.between(sampling.start - 59, sampling.end)] = True
    is_judged[-1:] |= doubt.end >= recording.end  # by the end the climate must be back
    hidden = track.outside(band, guarded, doubt.error) & ~track.outside(band, guarded) & is_judged
    if not hidden.any():
        return replace(doubt, outcome="harmless")
    if doubt.reason != "reference" and _is_witnessed(recording, doubt.channel, track, band)[hidden].all():
        return replace(doubt, outcome="witnessed")
    return doubt


def _is_witnessed(recording: Recording, channel: str, probe: Track, band: Band) -> Flags:
    """Flag the readings with which a reference probe agrees, while it is itself within the limits."""
    apart = probe.mean - recording.reference(channel).at(probe.times)
    both = np.isfinite(apart)
    if not both.any() or recording.is_its_own_reference(channel):
        return np.zeros(both.size, np.bool_)
    # A reference that is slower than the main probe speaks for the minutes between its readings too.
    near = np.convolve(both, np.ones(21))[10:-10] > 0
    apart = np.interp(probe.times, probe.times[both], apart[both])
    limit, reference = Limit(*band), probe.mean - apart
    is_inside = ~limit.beyond(reference, 1) & ~limit.beyond(reference, -1)
    return np.asarray(near & is_inside & (np.abs(apart) <= recording.agreement(channel)))
