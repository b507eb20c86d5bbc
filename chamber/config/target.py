"""Declares the conditions that a chamber should hold."""

from typing import Self

from pydantic import Field, model_validator

from chamber.channels import RH, TEMP
from chamber.config.table import ConfigTable


class Target(ConfigTable):
    rh: float = Field(gt=0, le=100)
    """Relative humidity, in %RH."""
    rh_tolerance: float = Field(gt=0)
    """Either side of it, in %RH."""
    temp: float | None = None
    """Temperature, in °C. Without it, only humidity is judged."""
    temp_tolerance: float | None = Field(default=None, gt=0)
    """Either side of it, in K."""

    @model_validator(mode="after")
    def _temperature_has_a_tolerance(self) -> Self:
        if (self.temp is None) != (self.temp_tolerance is None):
            raise ValueError("give temp and temp_tolerance together")
        return self

    def bands(self) -> dict[str, tuple[float, float]]:
        """Return the lowest and highest value in tolerance, by channel."""
        bands = {RH: _band(self.rh, self.rh_tolerance)}
        if self.temp is not None and self.temp_tolerance is not None:
            bands[TEMP] = _band(self.temp, self.temp_tolerance)
        return bands


def _band(centre: float, tolerance: float) -> tuple[float, float]:
    # Rounded, so that a reading exactly on a limit is not lost to binary arithmetic.
    return round(centre - tolerance, 9), round(centre + tolerance, 9)
