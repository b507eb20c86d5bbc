"""Prepares a log or stored minutes for judging. A point at t stands for [t, t + period)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from chamber.channels import DEW_TANK, DOOR, REFERENCE_OF, RH, TEMP
from chamber.conformity.events import PlannedEvent, door_openings, minutes_under_calibration
from chamber.conformity.frozen import can_stick, frozen_spans
from chamber.conformity.limits import Band, Limit, longest_minute_spacing_s, longest_spacing_s, readings_owed
from chamber.conformity.probes import ProbeHistory, SecondOpinion, agreement
from chamber.conformity.series import ChannelSeries
from chamber.conformity.supply import SUPPLIES
from chamber.series import Floats, Integers, Minutes, Series
from forecasting.arrays import Flags

LONGEST_PERIOD_S = 3600


@dataclass(frozen=True)
class Track(ChannelSeries):
    """A track is one channel, corrected by its calibration, with what the verdict must know of each point."""

    period: Integers
    longest_spacing: Integers  # if the next point is further off, there is a gap
    share: Floats  # of the readings that it should hold
    uncertainty: Floats
    imported: Flags  # and not accepted
    frozen: Flags

    @property
    def set_aside(self) -> dict[str, Flags]:
        """Flag the points that count as missing, by cause. One beyond a limit is still an excursion."""
        return {"frozen": self.frozen, "imported": self.imported, "incomplete": self.count == 0}

    @cached_property
    def counted(self) -> Self:
        """Return a track without the points that are set aside."""
        is_missing = np.any([*self.set_aside.values()], axis=0)
        return self.rows(~is_missing) if is_missing.any() else replace(self)

    def beyond(self, band: Band, side: int, guarded: bool, error: float = 0.0) -> Flags:
        """Flag the points that are above the band, for side 1, or below it, for -1, less `error`."""
        values = self.high if side > 0 else self.low
        return Limit(*band).beyond(values - error + (side * self.uncertainty if guarded else 0), side)

    def outside(self, band: Band, guarded: bool, error: float = 0.0) -> Flags:
        return self.beyond(band, 1, guarded, error) | self.beyond(band, -1, guarded, error)


@dataclass(frozen=True)
class Recording:
    """A recording holds the tracks and events of the span [start, end)."""

    start: int
    end: int
    period_s: int
    rows: Integers  # their times, blank ones included
    tracks: dict[str, Track]
    events: Sequence[PlannedEvent] = ()
    supplies: Mapping[str, Track] = field(default_factory=dict)  # they are not judged, but the probes are
    opinions: Mapping[str, SecondOpinion] = field(default_factory=dict)  # by channel

    def within(self, start: int, end: int) -> "Recording":
        tracks = {name: track.rows(track.between(start, end)) for name, track in self.tracks.items()}
        events = [each for each in self.events if each.start < end and each.recovered_by > start]
        return replace(self, start=start, end=end, tracks=tracks, events=events)

    def reference(self, channel: str) -> ChannelSeries:
        track = self.tracks.get(REFERENCE_OF.get(channel, ""))
        return track.counted if track else ChannelSeries.of([], [])

    def agreement(self, channel: str) -> float:
        """Return how far the probe may read from its reference probe."""
        largest = {name: float(track.uncertainty.max(initial=0)) for name, track in self.tracks.items()}
        return agreement(channel, largest)

    def is_its_own_reference(self, channel: str) -> bool:
        """Return whether one sensor is read under both names, so that their agreement shows nothing."""
        probe = self.tracks[channel]
        apart = probe.mean - self.reference(channel).at(probe.times)
        both = np.isfinite(apart)
        return bool(both.any() and np.ptp(apart[both]) < 1e-9 < np.ptp(probe.mean[both]))


def recording_of_log(
    log: Series, bands: Mapping[str, Band], start: int | None = None, end: int | None = None
) -> Recording:
    """Make a recording of the rows between `start` and `end`, of which there must be one."""
    after = log.times.size if end is None else log.times.searchsorted(end, "right")
    rows = log.times[0 if start is None else log.times.searchsorted(start) : after]
    period = usual_spacing(rows)

    def track_of(channel: str) -> Track:
        series = ChannelSeries.of_series(log, channel)
        alike = {"period": period, "longest_spacing": longest_spacing_s(period), "share": 1.0}
        alike |= {"uncertainty": 0.0, "imported": False, "frozen": False}
        columns = {name: np.broadcast_to(value, series.times.size) for name, value in alike.items()}
        return Track(**vars(series), **columns)

    tracks, supplies = _tracks_and_supplies(track_of, log.channels, bands)
    # Without a dew-point tank, a log's dew point may be a room's supply air, which does not set its humidity.
    supplies = supplies if DEW_TANK in log.channels else {}
    events = door_openings(ChannelSeries.of_series(log, DOOR), period, longest_spacing_s(period))
    first, last = int(rows[0]), int(rows[-1])
    cut = Recording(first, last, period, rows, tracks, events, supplies).within(first, last + 1)
    # A blank row less than a period from the first or last reading is a logger's event, not a missed reading.
    if (read := np.r_[cut.tracks[RH].times, cut.tracks[TEMP].times]).size:
        first = int(read.min()) if read.min() - first < period else first
        last = int(read.max()) if last - read.max() < period else last
    if start is None or first - start < period:
        start = first
    return replace(cut, start=start, end=max(last + period, end or last))


def recording_of_minutes(
    minutes: Minutes,
    bands: Mapping[str, Band],
    start: int,
    end: int,
    events: Sequence[PlannedEvent] = (),
    history_of: Callable[[str], ProbeHistory] = ProbeHistory,
    accept_imports: bool = False,
) -> Recording:
    """Make a recording of all of `minutes`, which may begin before `start`. Cut it with `within`."""

    def track_of(channel: str) -> Track:
        series = ChannelSeries.of_minutes(minutes, channel).without(
            minutes_under_calibration(events, channel)
        )
        history, rows = history_of(channel), minutes.times.searchsorted(series.times)
        imported, periods = minutes.imported[rows], _in_force(history.periods, series.times)
        # A long `period` excuses a slow sensor, but not a daemon that stopped reading a fast one.
        is_last = np.diff(minutes.times, append=end + 60)[rows] > 60
        periods[is_last & (np.maximum(series.count, np.roll(series.count, 1)) > 1) & (periods > 60)] = 60
        # A log's rows are owed at the log's own pace.
        periods[imported] = max(usual_spacing(series.times[imported]), 60)
        distinct, places = np.unique(periods, return_inverse=True)

        def by_period(rule: Callable[[float], int]) -> Integers:
            return np.array([rule(each) for each in distinct.tolist()], np.int64)[places]

        corrected = series.plus(history.corrections(series.times, series.mean))
        uncertainties = [(0, 0.0), *((time, each.uncertainty) for time, each in history.applied)]
        return Track(
            **vars(corrected.shifted(-60)),  # a minute is labelled by its end, and a point by its start
            period=by_period(lambda period: max(60, 60 * round(period / 60))),
            longest_spacing=by_period(longest_minute_spacing_s),
            share=np.minimum(series.count / by_period(readings_owed), 1.0),
            uncertainty=_in_force(uncertainties, series.times),
            imported=imported & (not accept_imports),
            frozen=np.zeros_like(imported),
        )

    tracks, supplies = _tracks_and_supplies(track_of, minutes.channels, bands)
    openings = door_openings(track_of(DOOR).counted, 60, longest_spacing_s(60))
    every = sorted([*events, *openings], key=lambda each: each.start)
    return Recording(start, end, 60, minutes.times - 60, tracks, every, supplies)


def usual_spacing(rows: Integers) -> int:
    # Rows with blank cells count here, or a sensor that answered once an hour would look like a slow logger.
    spacings = np.diff(rows)
    spacings = spacings[spacings > 0]
    return min(int(np.median(spacings)), LONGEST_PERIOD_S) if spacings.size else 60


def _tracks_and_supplies(
    track_of: Callable[[str], Track], present: Sequence[str], bands: Mapping[str, Band]
) -> tuple[dict[str, Track], dict[str, Track]]:
    """Make the tracks that are reported on and those of the supplies, with their frozen points flagged."""

    def flagged(channel: str) -> Track:
        track, (low, high) = track_of(channel), bands.get(channel, (0, 0))
        frozen = np.zeros(track.times.size, np.bool_)
        for first, last in frozen_spans(track) if can_stick(channel, high - low) else ():
            frozen[track.between(first, last + 1)] = True
        return replace(track, frozen=frozen)

    reported = dict.fromkeys([RH, TEMP, *bands, *(name for name in REFERENCE_OF.values() if name in present)])
    supplies = [name for names in SUPPLIES.values() for name in names if name in present]
    return {name: flagged(name) for name in reported}, {name: flagged(name) for name in supplies}


def _in_force(changes: Sequence[tuple[int, float]], times: Integers) -> Floats:
    """Return the value at each time. The first change holds for all earlier time too."""
    since, values = np.array(changes, np.float64).T
    return np.asarray(values[since[1:].searchsorted(times)])
