"""Defines the limits and the lab's policy. Alarms, the page and the verdict all judge by this file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil
from typing import overload

from chamber.config.standards import USUAL_CAP_PERCENT, LabConfig, Target
from chamber.conformity.events import PlannedEvent, probe_under_calibration
from chamber.conformity.probes import ProbeCheck
from forecasting.arrays import Flags, Floats

Band = tuple[float, float]

ROUNDING = 1e-5  # a reading on a limit may land this far beyond it by way of float32 or °F
JITTER = 1.75  # readings further apart than this many periods have one missing between them
MIN_COVERAGE = 0.95
USUAL_RUN_S = 7 * 86400  # stands for the length of a running test that states none


@dataclass(frozen=True)
class Policy:
    """A policy holds a lab's allowances. The defaults allow nothing, and serve when there is no config."""

    allowed_excursion_s: int = 0
    allowed_gap_s: int = 0
    min_coverage: float = MIN_COVERAGE
    cap: float = USUAL_CAP_PERCENT / 100  # the share of the span for allowed excursions, and again for gaps
    allow_events: bool = False
    accept_imports: bool = False
    guard_band: bool = False
    planned_s: int | None = None
    settle_by: int | None = None  # in a test that began with its loading

    @classmethod
    def of_lab(cls, lab: LabConfig) -> "Policy":
        return cls(
            allowed_excursion_s=60 * lab.allow_excursion_minutes,
            allowed_gap_s=60 * lab.allow_gap_minutes,
            cap=lab.allowance_cap / 100,
            allow_events=lab.allow_events,
        )

    def is_settling(self, time: int) -> bool:
        """Return whether a deviation that ends at this time is recorded, but not judged."""
        return self.settle_by is not None and time <= self.settle_by

    def cap_s(self, span_s: int, is_running: bool) -> int:
        """Return the cap in seconds. For a running test, it is worked out from the expected length."""
        return int(self.cap * (max(span_s, self.planned_s or USUAL_RUN_S) if is_running else span_s))


@dataclass(frozen=True)
class Limit:
    low: float  # with any guard band taken off
    high: float
    correction: float = 0.0  # of the sensor's calibration, to be added to its readings
    corrections_at_limits: Band | None = None  # for a certificate with several points

    @property
    def raw(self) -> Band:
        """Return the limits for readings as they are stored, before their correction."""
        at_low, at_high = self.corrections_at_limits or (self.correction, self.correction)
        return self.low - at_low, self.high - at_high

    @property
    def tolerance(self) -> float:
        return (self.high - self.low) / 2

    @overload
    def beyond(self, raw: float, side: int) -> bool: ...
    @overload
    def beyond(self, raw: Floats, side: int) -> Flags: ...
    def beyond(self, raw: float | Floats, side: int) -> object:
        """Return whether a reading is above the band, for side 1, or below it, for -1."""
        low, high = self.raw
        return (raw - high if side > 0 else low - raw) > ROUNDING

    @property
    def band(self) -> Band:
        return self.low, self.high

    def holds(self, low: float, high: float) -> bool:
        return not (self.beyond(low, -1) or self.beyond(high, 1))


@dataclass(frozen=True)
class OpenRun:
    id: int
    started: int
    policy: Policy = field(default_factory=Policy)
    sample: str = ""
    sampling_due: int | None = None


@dataclass(frozen=True)
class Idle:
    """An idle span is a time in which a chamber is out of service."""

    since: int
    until: int
    reason: str
    by: str


@dataclass(frozen=True)
class Terms:
    """A chamber's terms are the limits, the test and the certificates that apply to it at present."""

    target: Target | None = None
    limits: dict[str, Limit] = field(default_factory=dict)
    run: OpenRun | None = None
    events: tuple[PlannedEvent, ...] = ()  # declared, and not long over
    uncertainties: dict[str, float] = field(default_factory=dict)  # of calibrated sensors
    corrections: dict[str, float] = field(default_factory=dict)
    due: dict[str, int] = field(default_factory=dict)  # when each sensor's calibration falls due
    checks: dict[str, ProbeCheck] = field(default_factory=dict)  # each probe's latest check or certificate
    # The unexplained error of each probe that must be checked, since that error could hide an excursion.
    unchecked: dict[str, float] = field(default_factory=dict)
    idle: Idle | None = None  # the last time out of service, which may be over

    @property
    def run_id(self) -> int | None:
        return self.run.id if self.run else None

    def is_idle(self, time: int) -> bool:
        return self.run is None and self.idle is not None and self.idle.since <= time <= self.idle.until

    def calibrating(self, minute: int) -> str:
        """Return the channel whose readings in this minute are not the chamber's, or "" if there is none."""
        return probe_under_calibration(self.events, minute)


def bands_of(target: Target | None, own: Mapping[str, Band] | None = None) -> dict[str, Band]:
    """Combine the target with the channels' `own` limits. Where both have limits, the narrower hold."""
    bands = dict(target.bands() if target else {})
    for channel, (low, high) in (own or {}).items():
        outer_low, outer_high = bands.get(channel, (low, high))
        bands[channel] = max(low, outer_low), min(high, outer_high)
    return {channel: narrowed(band, 0.0) for channel, band in bands.items()}


def narrowed(band: Band, guard: float) -> Band:
    """Take a guard band off both sides."""
    low, high = band
    return round(low + guard, 9), round(high - guard, 9)


def limits_of(target: Target | None, own: Mapping[str, Band] | None = None) -> dict[str, Limit]:
    return {channel: Limit(*band) for channel, band in bands_of(target, own).items()}


def hides_excursions(valid_range: Band, band: Band) -> bool:
    """Return whether a reading just beyond a limit would be dropped as a sensor's fault."""
    (lowest, highest), (low, high) = valid_range, band
    return lowest > max(low - (high - low) / 2, 0.01) or highest < min(high + (high - low) / 2, 100)


def readings_owed(period_s: float) -> int:
    """Return how many readings a minute should have, from a sensor that gives one each `period_s`."""
    return max(int(60 // period_s), 1)


def covered_share(readings: int, period_s: float) -> float:
    """Return the share of a minute's readings that are there."""
    return min(readings / readings_owed(period_s), 1.0)


def is_gap(spacing_s: int, period_s: float) -> bool:
    """Return whether two stored minutes with readings, this far apart, have a gap between them."""
    return spacing_s > longest_minute_spacing_s(period_s)


def longest_minute_spacing_s(period_s: float) -> int:
    """Return the longest spacing of minutes that is no gap. A slow sensor must skip one now and then."""
    return max(longest_spacing_s(max(period_s, 60)), 60 * ceil(period_s / 60))


def longest_spacing_s(period_s: float) -> int:
    """Return the longest time between two readings that is no gap."""
    return max(60, int(JITTER * period_s))
