"""Finds the readings beyond a limit, the planned events behind them, and which of them the lab allows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from chamber.conformity.events import LONGEST_OPENING_S, RELAPSE_S, SENSOR_LAG_S, Attribution, PlannedEvent
from chamber.conformity.gaps import Gap
from chamber.conformity.limits import Band, Policy
from chamber.conformity.recording import Recording


@dataclass(frozen=True, slots=True)
class Excursion:
    channel: str
    side: str  # "high" or "low"
    start: int
    end: int
    duration_s: int
    limit: float
    extreme: float
    allowed: bool = False
    ongoing: bool = False  # at the channel's last reading
    event: PlannedEvent | None = None  # in which it began, and within whose recovery time it ended


def find_excursions(recording: Recording, bands: Mapping[str, Band], guard: bool = False) -> list[Excursion]:
    """Find the excursions of all channels, in the order of time. `guard` applies the guard band."""
    found = [
        excursion
        for channel, band in bands.items()
        for side in (-1, 1)
        for excursion in _beyond_one_limit(recording, channel, band, side, guard)
    ]
    found.sort(key=lambda each: each.start)
    events = [each for each in recording.events if each.is_disturbance]
    attribution = Attribution.starting_at(recording.start, events)
    starts, ends = np.array([(each.start, each.recovered_by) for each in events]).reshape(-1, 2).T
    for index, excursion in enumerate(found if events else ()):
        # Only those that are near are asked, since a busy door has thousands of openings.
        near = np.flatnonzero((starts < excursion.start + 60) & (ends + SENSOR_LAG_S >= excursion.start))
        event = attribution.event_behind(excursion.start, (events[each] for each in near.tolist()))
        if attribution.accounts_for(event, excursion.end):
            found[index] = replace(excursion, event=event)
    return found


def allow_excursions(found: list[Excursion], policy: Policy, cap_s: int) -> tuple[list[Excursion], int]:
    """Mark the excursions that the lab allows, and return their total seconds. Over the cap, none is."""
    settling = {each for each in found if policy.is_settling(each.end)}
    excusable = {
        each
        for each in set(found) - settling
        if (policy.allow_events and each.event) or each.duration_s <= policy.allowed_excursion_s
    }
    allowed = settling | excusable if total_s(excusable) <= cap_s else settling
    return [replace(each, allowed=True) if each in allowed else each for each in found], total_s(excusable)


def is_unrecovered(excursion: Excursion, policy: Policy, end: int) -> bool:
    """Return whether a span that ends at `end` is over too soon to tell that the climate came back."""
    if policy.is_settling(excursion.end):
        return excursion.end + RELAPSE_S > end
    if excursion.event is None or excursion.duration_s <= policy.allowed_excursion_s:
        return False
    # A short excursion that ends within its event is the unloading.
    is_in_event = excursion.end <= excursion.event.end + SENSOR_LAG_S
    return excursion.ongoing and not (is_in_event and excursion.duration_s <= LONGEST_OPENING_S)


def total_s(spans: Iterable[Excursion | Gap]) -> int:
    """Return the time that lies in at least one of the spans."""
    total = reached = 0
    for start, end in sorted((each.start, each.end) for each in spans):
        total, reached = total + max(end - max(start, reached), 0), max(reached, end)
    return total


def _beyond_one_limit(
    recording: Recording, channel: str, band: Band, side: int, guarded: bool
) -> list[Excursion]:
    track = recording.tracks[channel]
    rows = np.flatnonzero(track.beyond(band, side, guarded))
    if not rows.size:
        return []
    low, high = band
    name, edge, values = ("high", high, track.high[rows]) if side > 0 else ("low", low, track.low[rows])
    times = track.times[rows]
    firsts = np.r_[0, np.flatnonzero(np.diff(times) > track.longest_spacing[rows[:-1]]) + 1]
    lasts = rows[np.r_[firsts[1:] - 1, -1]]
    guards = track.uncertainty[rows[firsts]] if guarded else np.zeros(firsts.size)
    columns = (
        times[firsts],
        np.minimum(track.times[lasts] + track.period[lasts], recording.end),
        (edge - side * guards).round(9),
        side * np.maximum.reduceat(side * values, firsts),
        lasts == track.period.size - 1,
    )
    return [
        Excursion(channel, name, start, end, end - start, limit, extreme, ongoing=ongoing)
        for start, end, limit, extreme, ongoing in zip(*(each.tolist() for each in columns), strict=True)
    ]
