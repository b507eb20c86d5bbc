"""Declares the top level of the configuration, and `[web]`."""

from collections import Counter
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, IPvAnyAddress, ValidationInfo, field_validator, model_validator

from chamber.config.chamber import ChamberConfig
from chamber.config.outputs import InfluxConfig, MqttOutputConfig, NotifyConfig
from chamber.config.standards import LabConfig, Standard, find_standard
from chamber.config.table import ConfigTable, LocalPath
from forecasting.errors import InputError

Chambers = tuple[ChamberConfig, ...]


class WebConfig(ConfigTable):
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. "0.0.0.0" lets other computers reach the page."""
    port: int = Field(default=8750, ge=0, le=65535)
    """The page listens on this port. With 0, the daemon picks a free port and logs it."""
    certificate: LocalPath | None = None
    """A PEM file, read at start-up. With `key`, the page is served over TLS."""
    key: LocalPath | None = None
    """The certificate's private key, as a PEM file with no passphrase."""
    proxy: IPvAnyAddress | None = None
    """The address of a reverse proxy, whose X-Forwarded-Proto and X-Forwarded-For are believed."""
    public_name: str | None = Field(default=None, pattern=r"^[A-Za-z0-9.-]+$")
    """The host name that browsers use for the proxy or the certificate, such as "lab.example"."""
    sign_in_to_read: bool = False
    """Reading the page and the API needs a sign-in too."""
    sign_in_minutes: float = Field(default=480, gt=0, le=527_040)
    """How long a sign-in lasts."""

    @model_validator(mode="after")
    def _has_both_halves(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give certificate and key together")
        return self


class Config(ConfigTable):
    data_dir: LocalPath = Field(default=Path("data"), validate_default=True)
    """Holds the record and the models. It must be on a local disk, and serves one daemon at a time."""
    timezone: ZoneInfo | None = None
    """Times are shown and read in this zone, such as `Asia/Shanghai`. The default is the computer's own."""
    language: Literal["en", "zh"] = "en"
    """Alarms, notifications, reports and the terminal use this language. The page follows the browser."""
    keep_seconds_days: float | None = Field(default=None, ge=1)
    """Seconds outside test runs are deleted after this many recorded days. By default all are kept."""
    speed: float = Field(default=1, ge=1, le=3600)
    """Set it to match `chamber-sim serve --speed`. Above 1, the record is marked as simulated."""
    lab: LabConfig = LabConfig()
    """Who issues the reports, and by what policy."""
    web: WebConfig = WebConfig()
    """Where the page listens, and who may use it."""
    influxdb: InfluxConfig | None = None
    """Keeps a copy of the record in InfluxDB, for Grafana."""
    mqtt: MqttOutputConfig | None = None
    """Publishes readings, forecasts and alarms to an MQTT broker."""
    notify: NotifyConfig | None = None
    """Tells people of alarms."""
    standards: dict[str, Standard] = Field(default_factory=dict)
    """The lab's own profiles of limits, by the name that `standard` gives."""
    chambers: Chambers = Field(alias="chamber", min_length=1)
    """One table for each chamber."""

    @field_validator("chambers")
    @classmethod
    def _fit_together(cls, chambers: Chambers, info: ValidationInfo) -> Chambers:
        names = [chamber.name for chamber in chambers]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} chambers are named {name!r}; give each its own name")
        if notify := info.data.get("notify"):
            notify.check_against(names)
        return tuple(_with_target(chamber, info.data.get("standards", {})) for chamber in chambers)

    def chamber(self, name: str | None) -> ChamberConfig:
        """Return the chamber that a command's --chamber option means."""
        matches = [chamber for chamber in self.chambers if name in (None, chamber.name)]
        if len(matches) == 1:
            return matches[0]
        problem = "There are several chambers" if name is None else f"There is no chamber {name!r}"
        names = ", ".join(chamber.name for chamber in self.chambers)
        raise InputError(f"{problem}. Give --chamber with one of: {names}.")


def _with_target(chamber: ChamberConfig, own_standards: dict[str, Standard]) -> ChamberConfig:
    if chamber.standard is None:
        return chamber
    if chamber.target is not None:
        raise ValueError(f"{chamber.name} has both target and standard; keep one")
    return chamber.model_copy(update={"target": find_standard(chamber.standard, own_standards)})
