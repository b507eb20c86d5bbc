"""Declares `[chamber.control]`: which set point to steer, and the limits that every write obeys."""

from typing import Literal, Self

from pydantic import Field, model_validator

from chamber.channels import HUMIDITIES, TEMPERATURES, plausible_range
from chamber.config.table import ConfigTable

REQUIRED_FOR_AUTO = ("channel", "min", "max", "max_step")


class ControlConfig(ConfigTable):
    mode: Literal["advise", "auto"] = "advise"
    """`auto` writes to the chamber. `advise` never does."""
    channel: Literal["dew_tank_setpoint", "rh_setpoint"] = "dew_tank_setpoint"
    """The set point to steer. Without it, advice is about the dew-point tank."""
    min: float | None = None
    """The lowest value to write or advise."""
    max: float | None = None
    """The highest value to write or advise."""
    max_step: float | None = Field(default=None, gt=0)
    """The largest change in a minute, and the furthest from the holding value. A small one slows control."""
    condensation_margin: float = Field(default=1.0, ge=0)
    """K by which the supply's dew point stays under the coldest surface."""
    heartbeat: str | None = None
    """A channel to toggle between 0 and 1 while in charge, for the PLC's own watchdog."""
    heartbeat_seconds: int = Field(default=5, ge=1)
    """Seconds between those toggles."""

    @model_validator(mode="after")
    def _limits_make_sense(self) -> Self:
        missing = [key for key in REQUIRED_FOR_AUTO if key not in self.model_fields_set]
        if self.mode == "auto" and missing:
            raise ValueError(f'mode = "auto" writes to the chamber, so it needs {", ".join(missing)}')
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("min must be below max")
        lowest, highest = plausible_range(self.channel)
        if any(limit is not None and not lowest <= limit <= highest for limit in (self.min, self.max)):
            raise ValueError(f"min and max must lie between {lowest:g} and {highest:g} for {self.channel}")
        if self.heartbeat in (*HUMIDITIES, *TEMPERATURES):
            raise ValueError(f"heartbeat would overwrite {self.heartbeat}: give it a channel of its own")
        return self
