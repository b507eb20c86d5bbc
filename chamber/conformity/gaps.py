"""Finds the times in which a channel has no readings that count."""

from dataclasses import dataclass

import numpy as np

from chamber.conformity.events import minutes_under_calibration
from chamber.conformity.limits import JITTER
from chamber.conformity.recording import Recording
from chamber.series import Floats, Integers

SHORTEST_GAP_S = 60


@dataclass(frozen=True, slots=True)
class Gap:
    channel: str
    start: int
    end: int
    duration_s: int
    allowed: bool = False
    cause: str = ""  # "not-measured", "calibration", or why the readings in it were set aside


def coverage_and_gaps(recording: Recording, channel: str) -> tuple[float, list[Gap]]:
    """Return the share of the expected readings that are present, and the holes long enough to be gaps.

    A probe owes no readings while it is under calibration.
    """
    start, end = recording.start, recording.end
    track, excused = recording.tracks[channel].counted, _minutes_in_calibration(recording, channel)
    if end <= start + 60 * excused.size:
        return 0.0, []
    if not track.period.size:
        return 0.0, [Gap(channel, start, end, end - start, cause=_cause(recording, channel, start, end))]
    # Add a whole point just before the start, and one for each minute under calibration.
    added = np.r_[start - recording.period_s, excused]
    places = track.times.searchsorted(added)
    nearest = np.maximum(places - 1, 0)
    times: Integers = np.r_[np.insert(track.times, places, added), end]
    periods = np.insert(track.period, places, track.period[nearest])
    longest = np.insert(track.longest_spacing, places, track.longest_spacing[nearest])
    missing_within = np.insert((1 - track.share) * track.period, places, 0)
    spacings = np.diff(times)
    holes = np.flatnonzero(spacings > np.maximum(JITTER * periods, np.where(periods >= 60, longest, 0)))
    blank_rows = recording.rows.searchsorted(times[holes + 1]) - recording.rows.searchsorted(times[holes] + 1)
    # Times are whole seconds, so a logger that takes 1.1 s a row skips one now and then with nothing lost.
    holes = holes[(spacings[holes] > periods[holes] + 1) | (blank_rows > 0)]
    missing_s = (spacings - periods)[holes].sum() + missing_within.sum()
    early_s, late_s = _gap_extensions_s(missing_within)
    before = np.flatnonzero((spacings > longest) | (early_s + late_s >= SHORTEST_GAP_S))
    firsts, lasts = (times[:-1] + periods - early_s)[before], (times[1:] + late_s)[before]
    gaps = [
        Gap(channel, first, last, last - first, cause=_cause(recording, channel, first, last))
        for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)
    ]
    return max(1 - float(missing_s) / (end - start - 60 * excused.size), 0.0), gaps


def calibration_spans(recording: Recording, channel: str) -> list[Gap]:
    """Return each unbroken span in which the probe was under calibration."""
    points = _minutes_in_calibration(recording, channel)
    spells = np.split(points, np.flatnonzero(np.diff(points) > 60) + 1) if points.size else []
    return [
        Gap(channel, int(each[0]), int(each[-1]) + 60, 60 * each.size, cause="calibration") for each in spells
    ]


def _gap_extensions_s(missing_within: Floats) -> tuple[Integers, Integers]:
    """Return the seconds by which the hole after each point extends into the points before and after it.

    A stored minute says how many readings it lacks, but not which. Those that it lacks beyond what its
    other neighbour lacks are taken to adjoin the hole, so a sensor that is patchy throughout makes no gap.
    """
    steps = np.diff(missing_within, prepend=0, append=(0, 0)).round().astype(np.int64)
    return np.maximum(steps[:-2], 0), np.maximum(-steps[2:], 0)


def _minutes_in_calibration(recording: Recording, channel: str) -> Integers:
    points = np.array(minutes_under_calibration(recording.events, channel), np.int64) - 60
    return points[(points >= recording.start) & (points < recording.end)]


def _cause(recording: Recording, channel: str, start: int, end: int) -> str:
    track = recording.tracks[channel]
    if not track.period.size:
        return "not-measured"
    rows = track.between(start, end)
    return next((cause for cause, flags in track.set_aside.items() if flags[rows].any()), "")
