"""Works out which minutes a planned event covers, and which excursions it accounts for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Literal

import numpy as np

from chamber.conformity.series import ChannelSeries
from chamber.times import Time

EventKind = Literal["loading", "door", "sampling", "calibration"]

# After a calibration it is the probe that recovers, and not the climate.
RECOVERY_MINUTES: dict[EventKind, int] = {"loading": 240, "door": 120, "sampling": 0, "calibration": 5}
LONGEST_EVENT_S, LONGEST_RECOVERY_S = 12 * 3600, 24 * 3600
LONGEST_CALIBRATION_S = 3600
LONGEST_OPENING_S = 1800  # after this a door is not being used, but has been left open
SENSOR_LAG_S = 120  # by which an excursion may trail its event
_SAME_OPENING_S = 1500  # too short a pause for two probes to settle and then be compared
RELAPSE_S = 900  # on its way back, a reading crosses a limit several times


@dataclass(frozen=True)
class PlannedEvent:
    kind: EventKind
    start: Time
    end: Time
    recovery_s: int
    author: str = ""  # empty for an opening that the door's own contact declared
    id: int | None = None
    channel: str = ""  # the probe that a calibration takes out of the chamber's air
    # Release 0.2.0 treated every kind like a door opening, and what it stored is still judged in that way.
    old_rules: bool = False

    @property
    def recovered_by(self) -> int:
        return self.end + self.recovery_s

    @property
    def is_disturbance(self) -> bool:
        """Return whether the event moves the climate, and so can account for an excursion."""
        return self.kind in ("loading", "door") or self.old_rules

    def covers(self, minute: int, after_s: int = 0) -> bool:
        """Return whether the event, or the `after_s` that follow it, overlaps the minute ending then."""
        return self.start < minute < self.end + after_s + 60

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


def samplings_among(events: Iterable[PlannedEvent]) -> list[PlannedEvent]:
    """Return the samplings, during which no excursion or gap is allowed."""
    return [each for each in events if each.kind == "sampling" and not each.old_rules]


def interruptions_among(events: Iterable[PlannedEvent]) -> list[PlannedEvent]:
    """Return the events in which a probe cannot be compared with its reference or its supply.

    A door counts as shut after the longest opening, or declaring a long one would silence both. Openings that
    follow each other closely count as one.
    """
    found, first, last = [], 0, -inf
    for each in sorted(events, key=lambda each: each.start):
        if each.kind == "calibration":
            found.append(each)
        elif each.kind != "sampling":
            first = first if each.start - last <= _SAME_OPENING_S else each.start
            last = max(last, each.end)
            if each.start < first + LONGEST_OPENING_S:
                found.append(replace(each, end=min(each.end, first + LONGEST_OPENING_S)))
    return found


def probe_under_calibration(events: Sequence[PlannedEvent], minute: int) -> str:
    """Return the channel whose readings in this minute are not the chamber's, or "" if there is none.

    A probe must be in the chamber during a sampling, so a sampling cuts a calibration short.
    """
    for event in reversed(events):
        if event.channel and event.covers(minute, event.recovery_s):
            cut_short = any(each.overlaps(event.start, minute) for each in samplings_among(events))
            return "" if cut_short else event.channel
    return ""


def minutes_under_calibration(events: Sequence[PlannedEvent], channel: str) -> list[int]:
    """Return the end of each minute in which this probe was under calibration, in the order of time."""
    declared = [each for each in events if each.author]
    candidates = {
        minute
        for each in declared
        if each.channel == channel
        for minute in range(each.start // 60 * 60, each.recovered_by + 60, 60)
    }
    return sorted(minute for minute in candidates if probe_under_calibration(declared, minute) == channel)


def door_open_in(minute: int, earlier: PlannedEvent | None) -> PlannedEvent:
    """Return the opening that a minute with the door open belongs to, given that of the minute before."""
    if earlier is None:
        return PlannedEvent("door", minute - 60, minute, 60 * RECOVERY_MINUTES["door"])
    return replace(earlier, end=min(minute, earlier.start + LONGEST_OPENING_S))


def door_openings(door: ChannelSeries, period_s: int, longest_spacing_s: int) -> list[PlannedEvent]:
    """Find the openings in a whole series, in which a point at t stands for [t, t + period)."""
    times = door.times[(door.low != 0) | (door.high != 0)]
    spells = np.split(times, np.flatnonzero(np.diff(times) > longest_spacing_s) + 1) if times.size else []
    return [door_open_in(int(each[-1]) + period_s, door_open_in(int(each[0]) + 60, None)) for each in spells]


def without_repeats(events: Sequence[PlannedEvent]) -> list[PlannedEvent]:
    """Leave out of a list each opening that a person declared and the door's contact then showed again."""
    declared = [each for each in events if each.author and each.kind in ("loading", "door")]
    return [
        each
        for each in events
        if each.author or not any(other.overlaps(each.start, each.end) for other in declared)
    ]


@dataclass
class Attribution:
    """Follows a chamber's excursions in the order of time, and says which event accounts for each.

    The live alarms feed it minute by minute, and a report feeds it whole excursions.
    """

    event: PlannedEvent | None = None  # the last one that accounted for an excursion
    until: Time = 0  # when that excursion ended

    @classmethod
    def starting_at(cls, start: int, events: Iterable[PlannedEvent]) -> "Attribution":
        """Allow for a climate that is still recovering from an earlier event when judging starts."""
        begun = [each for each in events if each.is_disturbance and each.start <= start < each.recovered_by]
        return cls(max(begun, key=lambda each: each.recovered_by, default=None), start)

    def event_behind(self, start: int, events: Iterable[PlannedEvent]) -> PlannedEvent | None:
        """Return the event that causes an excursion which begins at `start` or in the next minute."""
        found = [each for each in events if _may_cause(each, start)]
        if self.event and start - self.until <= RELAPSE_S and start < self.event.recovered_by:
            found.append(self.event)
        return max(found, key=lambda each: each.recovered_by, default=None)

    def accounts_for(self, event: PlannedEvent | None, end: int) -> bool:
        """Return whether an excursion that the event caused ends in time. If so, a relapse may follow it."""
        if event is None or end > event.recovered_by:
            return False
        self.event, self.until = event, max(end, self.until)
        return True


def _may_cause(event: PlannedEvent, start: int) -> bool:
    # Boards give off or take up water long after the door has shut.
    is_lasting = event.kind == "loading" and not event.old_rules
    last = event.recovered_by if is_lasting else event.end + SENSOR_LAG_S
    return event.is_disturbance and event.start - 60 < start <= last
