"""Whether a probe in doubt could be hiding an excursion."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from chamber.conformity.events import interruptions_among, samplings_among
from chamber.conformity.excursions import Excursion
from chamber.conformity.limits import Band, Limit, Policy
from chamber.conformity.probes import Doubt
from chamber.conformity.recording import Recording, Track
from forecasting.arrays import Flags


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
        _weighed(recording, each, band, policy.guard_band, recoveries)
        for each in (opinion.doubts if opinion else ())
        if each.start < recording.end and each.end > recording.start
    ]
    # A changed setting that hides nothing is only an amendment.
    return [each for each in weighed if each.reason != "setting" or each.outcome == "may-hide"]


def _weighed(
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
