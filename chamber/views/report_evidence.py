"""Gathers from the store all that the verdict on a span rests on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from chamber.channels import REFERENCE_OF
from chamber.config.root import Config
from chamber.conformity.limits import Band
from chamber.conformity.probes import Calibration, ProbeHistory
from chamber.conformity.recording import RecordedFacts, Recording, recording_of_minutes
from chamber.conformity.second_opinion import with_second_opinions
from chamber.series import Minutes
from chamber.storage.runs import TestRun, declared_events
from chamber.storage.settings import Settings, calibrations, probe_checks, settings_over_time
from chamber.storage.store import DAEMON, FOREVER, Store
from chamber.storage.trail import entries
from forecasting.arrays import Flags

# A freeze shows only against what the sensor did before it, which may be long before.
_LOOK_BACK_S, _LONG_LOOK_BACK_S = 86400, 60 * 86400
_LOOK_AHEAD_S = 2 * 3600  # and one that began just before the end shows only after it
_NOT_WIRING = {"limits", "unit", "valid_range"}  # the keys of a channel that change no reading


@dataclass(frozen=True)
class Evidence:
    store: Store
    config: Config
    chamber: str
    start: int
    end: int
    run: TestRun | None = None

    @property
    def whole_minutes(self) -> tuple[int, int]:
        """Return the span's start and end. A minute that is partly outside it may hold a door opening."""
        first = self.start + -self.start % 60
        return first, max(self.end // 60 * 60, first)

    @cached_property
    def settings(self) -> list[Settings]:
        return settings_over_time(self.store, self.config, self.chamber, self.start, self.end)

    @cached_property
    def calibrations(self) -> list[Calibration]:
        return calibrations(self.store, self.chamber)

    @cached_property
    def minutes(self) -> Minutes:
        """Return the span's minutes and those around it. If a probe was still all day, look further back."""
        first, last = self.whole_minutes
        minutes = self.store.minutes(self.chamber, first - _LOOK_BACK_S, last + _LOOK_AHEAD_S)
        before = minutes.select(tuple(REFERENCE_OF)).rows(slice(minutes.times.searchsorted(first) + 30))
        lowest = np.fmin.reduce(before.low, initial=np.inf)
        highest = np.fmax.reduce(before.high, initial=-np.inf)
        if (lowest == highest).any():
            return self.store.minutes(self.chamber, first - _LONG_LOOK_BACK_S, last + _LOOK_AHEAD_S)
        return minutes

    @property
    def imported(self) -> Flags:
        """Say of each of the span's own minutes whether it was imported."""
        first, last = self.whole_minutes
        return self.minutes.imported[(first < self.minutes.times) & (self.minutes.times <= last)]

    def recording(self, bands: Mapping[str, Band], accept_imports: bool) -> Recording:
        first, last = self.whole_minutes
        checks = probe_checks(self.store, self.chamber)
        probes = ProbeHistory(self.calibrations, checks, self._rewirings(bands), self._trail_lost_at())
        known = RecordedFacts(
            lambda channel: [(each.since, each.period_s(channel)) for each in self.settings],
            probes,
            declared_events(self.store, self.chamber, first - _LOOK_BACK_S, last),
            accept_imports,
        )
        recording = recording_of_minutes(self.minutes, bands, first, last, known)
        return with_second_opinions(recording, bands, probes).within(first, last)

    def _rewirings(self, bands: Mapping[str, Band]) -> dict[str, list[tuple[int, float]]]:
        """Return when each channel's wiring was changed, and by how much that moved its readings."""
        every = settings_over_time(self.store, self.config, self.chamber, -FOREVER, FOREVER)
        found: dict[str, list[tuple[int, float]]] = {channel: [] for channel in bands}
        for channel, band in bands.items():
            middle = sum(band) / 2
            for old, new in pairwise(each for each in every if each.channel(channel)):
                before, after = old.channel(channel), new.channel(channel)
                if any(before[key] != after[key] for key in before.keys() & after.keys() - _NOT_WIRING):
                    found[channel].append((new.since, new.reading_of(channel, middle, old) - middle))
        return found

    def _trail_lost_at(self) -> int | None:
        """Return when entries that were made before the span's end were last found to be damaged."""
        may_hold_entries = ("trail", self.chamber), ("file", DAEMON), ("heads", DAEMON)
        times = [
            entry.time
            for entry in entries(self.store, DAEMON, ("damage",))
            for lost in entry.data["problems"]
            if (lost["source"], lost["chamber"]) in may_hold_entries and (lost["first"] or 0) <= self.end
        ]
        return max(times, default=None)
