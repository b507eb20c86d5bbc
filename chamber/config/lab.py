"""Declares `[lab]`: who issues the reports, and by what policy."""

from pydantic import Field

from chamber.config.table import ConfigTable

USUAL_CAP_PERCENT, MOST_CAP_PERCENT = 2.0, 25.0


class LabConfig(ConfigTable):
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
