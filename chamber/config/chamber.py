"""Declares one `[[chamber]]` table."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from chamber.channels import RH
from chamber.config.alarms import AlarmConfig
from chamber.config.control import ControlConfig
from chamber.config.devices import ChannelConfig, DeviceConfig
from chamber.config.forecast import ForecastConfig
from chamber.config.presets import expand_presets
from chamber.config.spelling import likely_channel
from chamber.config.standards import Standard, standard_of
from chamber.config.table import ConfigTable
from chamber.config.target import Target


def _printable(name: str) -> str:
    if not name or not name.isprintable() or name != name.strip():
        raise ValueError("a name must be printable text with no space at either end")
    return name


Name = Annotated[str, AfterValidator(_printable)]


class ChamberConfig(ConfigTable):
    name: Name
    """Its record is kept under this name."""
    standard: str | None = None
    """The profile of limits, such as "en717-1". Give this or `target`."""
    target: Target | None = None
    """The lab's own limits. With neither, the chamber is only recorded."""
    volume_m3: float | None = Field(default=None, ge=0.01, le=1000)
    """Scales what is assumed of the chamber until it has been watched. Without it, 30."""
    air_change_per_hour: float | None = Field(default=None, ge=0.05, le=30)
    """Likewise. Without it, 1, and less firmly."""
    devices: dict[Name, DeviceConfig] = Field(default_factory=dict)
    """Controllers, probes and brokers, by a name of your choice."""
    channels: dict[Name, ChannelConfig]
    """What is read from them. Only chamber_rh is required, and a near miss of a known name is refused."""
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
