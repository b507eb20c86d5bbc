"""Estimates a probe's error by comparing it with the supply. docs/methods.md explains the method.

A chamber's air settles where its supply puts it, so these differences stay small and steady:

    RH:           chamber_rh - 100 * e_sat(dew_point) / e_sat(chamber_temp)
    temperature:  chamber_temp - temp_tank

A probe's error adds to them, even while a control loop keeps the reading itself at its set point. A load of
moisture adds to them too, but a load fades.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from chamber import channels as ch
from chamber.conformity.events import RECOVERY_MINUTES, PlannedEvent, interruptions_among
from chamber.conformity.probes import SETTLING_S, Doubt, ProbeCheck
from chamber.conformity.series import ChannelSeries
from chamber.physics.psychrometrics import relative_humidity, saturation_pressure
from chamber.series import Floats, Integers

# For each probe, the channels that can stand for its supply, with the best first.
SUPPLIES = {
    ch.RH: (ch.DEW_POINT, ch.DEW_TANK, ch.DEW_TANK_SETPOINT),
    ch.TEMP: (ch.TEMP_TANK, ch.TEMP_TANK_SETPOINT),
}
# A sound chamber's difference stays within this. For the other supplies, only its changes say anything.
LARGEST_OFFSET = {ch.DEW_POINT: 2.0, ch.TEMP_TANK: 0.5}
PRESENT_S = 3600  # the difference at a time is its median over this long before it
_LEVEL_S = 3 * 3600  # its earlier levels are medians over this long
_LOADING_S = 60 * RECOVERY_MINUTES["loading"]
_FADING, _GROWING = 0.93, 1.03  # the difference, as a share of what it was half an hour before
_LARGEST_SWING = 10.0  # in %RH or K
_FEWEST_S = 600  # of readings, for a median


@dataclass(frozen=True)
class Difference:
    """A difference is a probe's readings, less what its supply or its reference probe implies."""

    source: str  # that other channel
    times: Integers
    values: Floats
    readings: Floats  # the probe's own

    @classmethod
    def between(cls, probe: ChannelSeries, source: str, implied: Floats) -> "Difference":
        known = np.isfinite(implied)
        return cls(source, probe.times[known], (probe.mean - implied)[known], probe.mean[known])

    @classmethod
    def of(cls, supply: str, series: Mapping[str, ChannelSeries]) -> "Difference":
        """Take the difference whenever the probe, the supply and the temperature all have a reading."""
        rh, temp = series[ch.RH], series[ch.TEMP]
        if supply in SUPPLIES[ch.TEMP]:
            return cls.between(temp, supply, series[supply].at(temp.times))
        temp = temp if temp.times.size else series.get(ch.TEMP_TANK, temp)
        pressure = saturation_pressure(series[supply].at(rh.times))
        return cls.between(rh, supply, relative_humidity(pressure, temp.at(rh.times)))

    def while_door_shut(self, events: Sequence[PlannedEvent]) -> "Difference":
        return self.without([(each.start, each.end + SETTLING_S) for each in interruptions_among(events)])

    def without(self, spans: Sequence[tuple[int, int]]) -> "Difference":
        kept = np.ones(self.times.size, np.bool_)
        for span in spans:
            kept[slice(*self.times.searchsorted(span))] = False
        return Difference(self.source, self.times[kept], self.values[kept], self.readings[kept])

    def median(self, start: int, end: int) -> float | None:
        rows = slice(*self.times.searchsorted((start, end)))
        times = self.times[rows]
        return float(np.median(self.values[rows])) if times.size and np.ptp(times) >= _FEWEST_S else None


@dataclass(frozen=True)
class _LatestDifference:
    """The latest difference is that at the time being judged. A fading load may explain some of it."""

    difference: float
    time: int
    loaded: int  # when the boards went in
    has_load: bool  # their moisture lasts for days, but their heat does not

    def share_of_age(self, earlier: int) -> float:
        return max(earlier - self.loaded, 0) / max(self.time - self.loaded, 1)

    def nearest_from(self, earlier: int, level: float) -> float:
        """Return the value nearest to the present one that an earlier level could have faded to.

        A load fades towards zero, but never faster than in inverse proportion to its age.
        """
        faded = level * self.share_of_age(earlier) if self.has_load else level
        return min(max(self.difference, min(level, faded)), max(level, faded))

    def remaining_load(self, levels: Iterable[float]) -> float:
        """Estimate the load that is left as what has faded so far, capped at a sound chamber's offset."""
        most, sign = LARGEST_OFFSET[ch.DEW_POINT] if self.has_load else 0.0, float(np.sign(self.difference))
        faded = max((sign * (level - self.difference) for level in levels), default=most)
        return min(max(faded, 0.0), most)


class SupplyOpinion:
    """Estimates a probe's error from its difference with one supply."""

    def __init__(self, difference: Difference, events: Sequence[PlannedEvent], start: int) -> None:
        """Take the load to have gone in at the test's `start`, unless a loading event says otherwise."""
        self.supply, self._door_shut = difference.source, difference.while_door_shut(events)
        self.channel = ch.RH if self.supply in SUPPLIES[ch.RH] else ch.TEMP
        # A calibration may have upset the chamber's own loop, so it is given as long as a door.
        minutes = RECOVERY_MINUTES | {"calibration": RECOVERY_MINUTES["door"]}
        self._recoveries = [(e.start, e.end + 60 * minutes[e.kind]) for e in interruptions_among(events)]
        self._settled_median = cache(difference.without(self._recoveries).median)
        self._loadings = sorted([start, *(each.start for each in events if each.kind == "loading")])

    def present(self, time: int) -> float | None:
        """Return the difference over the last hour before `time` in which the door was shut."""
        earlier = self._door_shut.times[: self._door_shut.times.searchsorted(time)]
        last = earlier[-1] if earlier.size else 0
        return self._door_shut.median(last - PRESENT_S, last + 1) if time - last < _LEVEL_S else None

    def is_usable(self, start: int, end: int) -> bool:
        """Return False if the difference swings both ways. A room's supply can; a probe error cannot."""
        levels = [*self._levels(start + _LEVEL_S, end).values(), self.present(end) or 0.0]
        rise = np.max(levels - np.minimum.accumulate(levels))
        fall = np.max(np.maximum.accumulate(levels) - levels)
        return bool(min(rise, fall) < _LARGEST_SWING)

    def unexplained(self, start: int, end: int, check: ProbeCheck | None, noise: float) -> Doubt | None:
        """Return a doubt with the error that the probe seems to have at `end`, if that exceeds `noise`.

        The probe was in service from `start`. `check` is its last check before `end`.
        """
        now = self.present(end)
        if now is None or (check and self._is_recent(check, end)):
            return None
        loaded = max(time for time in self._loadings if time <= max(end, self._loadings[0]))
        after = max(start, check.time) if check else start
        levels = self._levels(after, end - PRESENT_S)
        present = _LatestDifference(now, end, loaded, has_load=self.channel == ch.RH)
        # In a test's first hours the air is still catching up with the supply.
        baselines = [
            present.nearest_from(time, level) for time, level in levels.items() if time > loaded + _LEVEL_S
        ]
        baselines.append(self._initial_baseline(present, levels, check))
        base = max(baselines, key=lambda each: abs(now - each))
        if abs(now - base) <= noise:
            return None
        times, is_near = (
            self._door_shut.times,
            np.sign(now - base) * (self._door_shut.values - base) < noise / 2,
        )
        since = times[is_near & (times < end - PRESENT_S)].max(initial=after)
        doubt = Doubt(self.channel, "drift", int(since), end, float(now - base), source=self.supply)
        return replace(doubt, is_fading=self._is_fading(present, base, noise))

    def _levels(self, start: int, end: int) -> dict[int, float]:
        """Return the settled medians of three hours each, by the time of their middle."""
        spans = [(first, min(first + _LEVEL_S, end)) for first in range(start, end, _LEVEL_S)]
        medians = {(first + last) // 2: self._settled_median(first, last) for first, last in spans}
        return {time: median for time, median in medians.items() if median is not None}

    def _is_fading(self, present: _LatestDifference, base: float, noise: float) -> bool:
        """Return whether the error is shrinking as a load does, or the air is still following its supply."""
        end, error, half = present.time, present.difference - base, PRESENT_S // 2
        if end < present.loaded + 2 * PRESENT_S:
            return True
        readings = replace(self._door_shut, values=self._door_shut.readings)
        older, newer = readings.median(end - PRESENT_S, end - half), readings.median(end - half, end)
        if older is not None and newer is not None and np.sign(error) * (older - newer) > noise / 4:
            return True
        # Just after a loading a load is expected, so only a difference that grows is not taken for one.
        share, before = _GROWING if end < present.loaded + _LOADING_S else _FADING, self.present(end - half)
        return before is not None and abs(error) < share * abs(before - base)

    def _is_recent(self, check: ProbeCheck, end: int) -> bool:
        """Return whether the check is of the last hour, or of a recovery that is not yet over."""
        in_recovery = any(first <= check.time and end <= last for first, last in self._recoveries)
        return in_recovery or end - check.time <= PRESENT_S

    def _initial_baseline(
        self, present: _LatestDifference, levels: Mapping[int, float], check: ProbeCheck | None
    ) -> float:
        """Return as much of the present difference as the last check explains, or a sound chamber would."""
        now, load = present.difference, present.remaining_load(levels.values())
        if check and (at_check := self._settled_median(check.time - PRESENT_S, check.time)) is not None:
            # The error of a check that disagreed is judged already, so it must not count twice.
            base = present.nearest_from(check.time, at_check - (check.error if check.agrees else 0.0))
            return base if check.time > present.loaded else min(max(now, base - load), base + load)
        if self.supply not in LARGEST_OFFSET:
            return present.nearest_from(min(levels), levels[min(levels)]) if levels else now
        known = check.error if check and not check.agrees else 0.0
        if abs(now - known) <= LARGEST_OFFSET[self.supply]:
            return now
        if check and (unsettled := self._door_shut.median(check.time - PRESENT_S, check.time)) is not None:
            # The check showed that this was a true load. Boards dry as the square root of time.
            load = max(
                load, np.sign(now - known) * (unsettled - known) * present.share_of_age(check.time) ** 0.5
            )
        return min(max(now, known - load), known + load)
