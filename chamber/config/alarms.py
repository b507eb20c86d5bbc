"""Declares `[chamber.alarms]`, which has a table for each kind of alarm."""

from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from chamber.config.table import ConfigTable


class Rule(ConfigTable):
    enabled: bool = True
    """Set it to false to turn this alarm off."""
    delay_minutes: NonNegativeInt = 0
    """The alarm waits this long after the first bad minute ends. A report still counts those minutes."""
    clear_minutes: PositiveInt = 5
    """The alarm clears when all has been well for this long."""
    ignore: tuple[str, ...] = ()
    """The alarm is not raised for these channels, devices or parts."""

    def covers(self, subject: str) -> bool:
        return self.enabled and subject not in self.ignore


class BandRule(Rule):
    hysteresis: float = Field(default=0.1, ge=0, lt=1)
    """To clear, the value must be inside its limit by this share of the allowed deviation."""


class ForecastRule(BandRule):
    lead_minutes: int = Field(default=30, ge=1, le=240)
    """The warning looks this far ahead."""


class CondensationRule(Rule):
    margin: NonNegativeFloat = 0.5
    """The dew point must stay this many K below the coldest surface."""
    hysteresis: NonNegativeFloat = 0.3
    """To clear, the margin must be wider by this many K."""


class LostRule(Rule):
    # Left unset, it is 0 where a channel has limits, since one empty minute spoils a test.
    delay_minutes: NonNegativeInt = 1
    clear_minutes: PositiveInt = 2


class SetpointRule(BandRule):
    allowed: PositiveFloat = 0.25
    """The set point may differ from the target by this share of the tolerance."""


class BacklogRule(Rule):
    limit_minutes: PositiveFloat = 15
    """InfluxDB may lag by this much."""
    hysteresis: float = Field(default=0.5, ge=0, lt=1)
    """To clear, the lag must be under the limit by this share of it."""


class DiskRule(Rule):
    free_mb: PositiveFloat = 500
    """At least this much space must be free."""
    hysteresis: NonNegativeFloat = 0.2
    """To clear, the space must exceed `free_mb` by this share of it."""


class AlarmConfig(ConfigTable):
    fault: Rule = Rule()
    out_of_tolerance: BandRule = BandRule()
    forecast_excursion: ForecastRule = ForecastRule(clear_minutes=15)
    condensation: CondensationRule = CondensationRule(delay_minutes=2)
    sensor_lost: LostRule = LostRule()
    sensor_steady: Rule = Rule(delay_minutes=180, clear_minutes=1)
    link_lost: LostRule = LostRule()
    downtime: Rule = Rule(clear_minutes=60)
    test_at_risk: Rule = Rule(clear_minutes=60)
    calibration_due: Rule = Rule()
    sampling_due: Rule = Rule(delay_minutes=60, clear_minutes=1)
    setpoint_differs: SetpointRule = SetpointRule(delay_minutes=10)
    control_stopped: Rule = Rule(delay_minutes=2)
    influx_backlog: BacklogRule = BacklogRule()
    disk_low: DiskRule = DiskRule()
    store_failed: Rule = Rule()
    clock_wrong: Rule = Rule(clear_minutes=60)
    output_failed: Rule = Rule()

    @field_validator("*", mode="before")
    @classmethod
    def _keep_other_defaults(cls, table: object, info: Any) -> object:
        default = cls.model_fields[info.field_name].default
        return default.model_dump(exclude_unset=True) | table if isinstance(table, dict) else table


KINDS = tuple(AlarmConfig.model_fields)
WARNINGS = (
    "forecast_excursion",
    "sensor_steady",
    "setpoint_differs",
    "calibration_due",
    "sampling_due",
    "influx_backlog",
)
DAEMON_KINDS = ("influx_backlog", "disk_low", "store_failed", "clock_wrong", "output_failed")
