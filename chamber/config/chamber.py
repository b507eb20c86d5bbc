"""Declares one `[[chamber]]` table, with its `[chamber.forecast]` and `[chamber.control]`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from chamber.channels import HUMIDITIES, RH, TEMPERATURES, plausible_range
from chamber.config.alarms import AlarmConfig
from chamber.config.devices import ChannelConfig, DeviceConfig
from chamber.config.presets import expand_presets
from chamber.config.spelling import likely_channel
from chamber.config.standards import Standard, Target, standard_of
from chamber.config.table import ConfigTable

ModelName = Literal["default", "paper", "physics", "no-change"]
SearchName = Literal["ipso", "pso", "ga", "random", "none"]
REQUIRED_FOR_AUTO = ("channel", "min", "max", "max_step")


def _printable(name: str) -> str:
    if not name or not name.isprintable() or name != name.strip():
        raise ValueError("a name must be printable text with no space at either end")
    return name


Name = Annotated[str, AfterValidator(_printable)]


class ForecastConfig(ConfigTable):
    horizon_minutes: int = Field(default=20, ge=1, le=240)
    """The forecast looks this many minutes ahead."""
    model: ModelName = "default"
    """This chooses the model. `physics` uses the observer alone."""
    search: SearchName = "ipso"
    """This search tunes the SVR."""
    retrain_hours: float = Field(default=24.0, ge=0.5)
    """The model is retrained this often. A young model is retrained sooner."""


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
    """The supply's dew point stays this many K below the coldest surface."""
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


class ChamberConfig(ConfigTable):
    name: Name
    """Its record is kept under this name."""
    standard: str | None = None
    """The profile of limits, such as "en717-1". Give this or `target`."""
    target: Target | None = None
    """The lab's own limits. With neither, the chamber is only recorded."""
    volume_m3: float | None = Field(default=None, ge=0.01, le=1000)
    """The volume gives the model its first guess of the chamber. Without it, 30 m³ is assumed."""
    air_change_per_hour: float | None = Field(default=None, ge=0.05, le=30)
    """The air change also gives a first guess. Without it, 1 is assumed, with less certainty."""
    devices: dict[Name, DeviceConfig] = Field(default_factory=dict)
    """Controllers, probes and brokers, by a name of your choice."""
    channels: dict[Name, ChannelConfig]
    """The readings, by name. Only chamber_rh is required. A name that misspells a known one is refused."""
    forecast: ForecastConfig = ForecastConfig()
    """The model, and how it is trained."""
    alarms: AlarmConfig = AlarmConfig()
    """A table for each kind of alarm."""
    control: ControlConfig | None = None
    """Without it, nothing is ever written to a device."""

    @property
    def is_controlled(self) -> bool:
        return self.control is not None and self.control.mode == "auto"

    @property
    def written_channels(self) -> tuple[str, ...]:
        """Return every channel that the daemon may write."""
        if self.control is None or not self.is_controlled:
            return ()
        return tuple(filter(None, (self.control.channel, self.control.heartbeat)))

    def period_s(self, channel: str) -> float:
        """Return the seconds between two readings of a channel."""
        return self.devices[self.channels[channel].device].period

    def channel_limits(self) -> dict[str, tuple[float, float]]:
        return {name: channel.limits for name, channel in self.channels.items() if channel.limits}

    def profile(self, own: Mapping[str, Standard]) -> Standard | None:
        """Return the chamber's target, under the title of its standard."""
        return standard_of(self.target, self.standard, own) if self.target else None

    def units(self) -> dict[str, str]:
        return {name: channel.unit for name, channel in self.channels.items() if channel.unit}

    @model_validator(mode="before")
    @classmethod
    def _with_presets(cls, table: Any) -> Any:
        return expand_presets(table) if isinstance(table, dict) else table

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for name in self.channels:
            if likely := likely_channel(name, self.channels):
                raise ValueError(
                    f"rename the channel {name!r} to {likely}: only that name is watched and judged. "
                    "If it measures something else, give it a name less like that one"
                )
        if RH not in self.channels:
            raise ValueError(f"add {RH} to [chamber.channels]; it is the one required channel")
        if "time" in self.channels:
            raise ValueError("rename the channel 'time': exports use that name for the time")
        if unknown := [channel for channel in self.written_channels if channel not in self.channels]:
            raise ValueError(f"add {unknown[0]} to [chamber.channels]; [chamber.control] names it")
        if self.is_controlled and self.target is None and self.standard is None:
            raise ValueError("add target or standard; [chamber.control] needs one to aim at")
        return self
