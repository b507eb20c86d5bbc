"""Declares targets, profiles and `[lab]`. A profile is a test procedure, from standards.toml or the lab."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from chamber.channels import RH, TEMP
from chamber.config.table import ConfigTable
from forecasting.errors import InputError

Band = tuple[float, float]

CHANGED = " (limits changed)"
DURATION, LOADING = "test duration", "loading factor"
AIR_CHANGE, AIR_SPEED = "air change rate", "air velocity"
# The channels that measure a profile's other conditions, whatever else their names say.
_MEASURED_BY = {
    AIR_CHANGE: r"air_?(ex)?change|^ach$",
    AIR_SPEED: r"air_?(speed|velocity)",
    "air flow per area": r"flow_per_area",
}

USUAL_CAP_PERCENT, MOST_CAP_PERCENT = 2.0, 25.0


def _in_order(band: Band) -> Band:
    low, high = band
    if not 0 <= low <= high:
        raise ValueError("give the lowest value first, and neither below 0")
    return band


Limits = Annotated[Band, AfterValidator(_in_order)]


class Target(ConfigTable):
    rh: float = Field(gt=0, le=100)
    """Relative humidity, in %RH."""
    rh_tolerance: float = Field(gt=0)
    """The humidity may differ from `rh` by this many %RH, either way."""
    temp: float | None = None
    """Temperature, in °C. Without it, only humidity is judged."""
    temp_tolerance: float | None = Field(default=None, gt=0)
    """The temperature may differ from `temp` by this many K, either way."""

    @model_validator(mode="after")
    def _temperature_has_a_tolerance(self) -> Self:
        if (self.temp is None) != (self.temp_tolerance is None):
            raise ValueError("give temp and temp_tolerance together")
        return self

    def bands(self) -> dict[str, Band]:
        """Return the lowest and highest value in tolerance, by channel."""
        bands = {RH: _band(self.rh, self.rh_tolerance)}
        if self.temp is not None and self.temp_tolerance is not None:
            bands[TEMP] = _band(self.temp, self.temp_tolerance)
        return bands


def _band(centre: float, tolerance: float) -> Band:
    # Rounded, so that a reading exactly on a limit is not lost to binary arithmetic.
    return round(centre - tolerance, 9), round(centre + tolerance, 9)


class SamplingPlan(ConfigTable):
    per_day: int = Field(ge=1, le=24)
    """The fewest samplings in a day."""
    apart_hours: float = Field(default=0, ge=0, le=24)
    """The least time from the start of one to the start of the next."""
    from_day: int = Field(default=1, ge=1, le=2000)
    """The day of the test on which they begin."""

    @property
    def apart_s(self) -> int:
        return round(3600 * self.apart_hours)


class SteadyRule(ConfigTable):
    results: int = Field(ge=2, le=100)
    """How many of the last results must agree. Their mean is the test's result."""
    within_percent: float = Field(default=0, ge=0, le=100)
    """How far the largest and the smallest may be from that mean."""
    within_mg_m3: float = Field(default=0, ge=0)
    """The same in mg/m³. The wider of the two applies."""


class Standard(Target):
    title: str = ""
    """Reports show this name. Include the edition."""
    source: str = ""
    """Where its figures come from. Reports print it."""
    air_change: Limits | None = None
    """Lowest and highest, in changes an hour. Judged if a channel such as `air_change` measures it."""
    air_speed: Limits | None = None
    """Lowest and highest, in m/s. Judged if a channel such as `air_speed` measures it."""
    loading: Limits | None = None
    """Lowest and highest area of specimen for the chamber's volume, in m²/m³."""
    longest_days: float | None = Field(default=None, ge=0.001, le=1830)
    """A test's planned length, unless it is given another."""
    sampling: SamplingPlan | None = None
    """When samplings are due."""
    steady_state: SteadyRule | None = None
    """When the results allow a test to stop."""
    emission_limit: float | None = Field(default=None, gt=0)
    """The limit value, in mg/m³."""
    unassessed: tuple[str, ...] = ()
    """Its other conditions, which reports list as not assessed."""

    @property
    def longest_s(self) -> int | None:
        return round(86400 * self.longest_days) if self.longest_days else None

    def limits_for(self, channels: Collection[str], own: Mapping[str, Band]) -> dict[str, Band]:
        """Return the channels' `own` limits, narrowed by the profile's on air change and air speed."""
        limits = dict(own)
        # A log may have columns of statistics beside a channel's own. They are not channels.
        statistics = {f"{channel}_{name}" for channel in channels for name in ("min", "max", "count")}
        for condition, band in (AIR_CHANGE, self.air_change), (AIR_SPEED, self.air_speed):
            for channel in channels:
                if band and channel not in statistics and _measures(channel, condition):
                    lows, highs = zip(limits.get(channel, band), band, strict=True)
                    limits[channel] = max(lows), min(highs)
        return limits

    def left_unassessed(self, judged: Collection[str], recorded: Collection[str]) -> list[str]:
        """Return the profile's conditions that no `judged` channel measures, and that were not `recorded`."""
        stated = {
            AIR_CHANGE: self.air_change,
            AIR_SPEED: self.air_speed,
            LOADING: self.loading,
            DURATION: self.longest_days,
        }
        conditions = dict.fromkeys([*(name for name, band in stated.items() if band), *self.unassessed])
        return [
            condition
            for condition in conditions
            if condition not in recorded and not any(_measures(channel, condition) for channel in judged)
        ]

    def with_limits(self, limits: Mapping[str, object]) -> "Standard":
        """Return the profile with other limits. Its title says so, or a report would mislead."""
        changed = Standard.model_validate(self.model_dump() | dict(limits))
        if self.title and changed.bands() != self.bands() and not self.title.endswith(CHANGED):
            return changed.model_copy(update={"title": self.title + CHANGED})
        return changed


@cache
def built_in() -> dict[str, Standard]:
    tables = tomllib.loads(files(__package__).joinpath("standards.toml").read_text(encoding="utf-8"))
    return {name: Standard(**table) for name, table in tables.items()}


def find_standard(name: str, own: Mapping[str, Standard] | None = None) -> Standard:
    """Find a profile however its name is spelt, such as "GB/T 17657". A lab's own comes first."""
    standards = built_in() | dict(own or {})
    if alike := [known for known in standards if _folded(known) == _folded(name)]:
        # An exact name wins, or a lab's "dry-2.5" would find its "dry-25".
        found = max(alike, key=lambda known: (known in (own or {}), known == name))
        title = standards[found].title or found
        suffix = CHANGED if _is_looser_than_namesakes(title, standards[found]) else ""
        return standards[found].model_copy(update={"title": title + suffix})
    if _folded(name).startswith("gb18580"):
        raise InputError(f'"{name}" sets limit values, and takes its method from GB/T 17657. Use gbt17657.')
    raise InputError(
        f'There is no standard "{name}". Use one of {", ".join(standards)}, '
        "or define it in a [standards.NAME] table of the configuration."
    )


def standard_of(target: Target, name: str | None, own: Mapping[str, Standard]) -> Standard:
    """Return a chamber's or a run's limits, under the title of the profile that they came from."""
    limits = target.model_dump(include=set(Target.model_fields))
    try:
        return find_standard(name or "", own).with_limits(limits)
    except InputError:
        # It had no profile, or the lab has since removed it.
        return Standard(**limits, title=name or "")


def _measures(channel: str, condition: str) -> bool:
    pattern = _MEASURED_BY.get(condition, f"^{re.escape(condition.replace(' ', '_'))}$")
    return bool(re.search(pattern, channel, re.IGNORECASE)) and "setpoint" not in _folded(channel)


def _is_looser_than_namesakes(title: str, standard: Standard) -> bool:
    """Return whether a lab's profile has a built-in one's name, but looser limits than any of that name."""
    namesakes = [
        other.bands()
        for name, other in built_in().items()
        if any(_folded(each) in _folded(title) for each in (name, other.title.partition("(")[0]))
    ]
    return bool(namesakes) and not any(_is_within(standard.bands(), bands) for bands in namesakes)


def _is_within(bands: Mapping[str, Band], outer: Mapping[str, Band]) -> bool:
    """Return whether `bands` lie within the `outer` bands."""
    return all(
        name in bands and all(low <= end <= high for end in bands[name])
        for name, (low, high) in outer.items()
    )


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


class LabConfig(ConfigTable):
    """The `[lab]` table says who issues the reports, and by what policy."""

    name: str = ""
    """Heads each report."""
    address: str = ""
    """Printed under the name."""
    settling_minutes: int = Field(default=240, ge=15, le=1440)
    """How long the climate has to settle after a loading."""
    allow_gap_minutes: int = Field(default=10, ge=0, le=1440)
    """The longest gap that does no harm, between readings in tolerance and outside any sampling."""
    allow_excursion_minutes: int = Field(default=0, ge=0, le=1440)
    """The longest excursion that does not fail a test."""
    allow_events: bool = False
    """Whether a door opening that recovers in time is allowed in every test."""
    allowance_cap: float = Field(default=USUAL_CAP_PERCENT, ge=0, le=MOST_CAP_PERCENT)
    """Percent of the span that a channel's allowed excursions may add up to, and likewise its gaps."""
    guard_band: bool = False
    """Narrow each test's limits by the uncertainty of its sensors' calibrations."""
