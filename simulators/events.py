"""Defines what can happen to a chamber. Times are in seconds, and `at` counts from the start of the run."""

from dataclasses import dataclass

from simulators.controller import check_setpoint
from simulators.sensors import FAULT_KINDS, NAMES, SensorState


@dataclass(frozen=True)
class SetPoint:
    at: float
    channel: str
    value: float

    def __post_init__(self) -> None:
        check_setpoint(self.channel, self.value)


@dataclass(frozen=True)
class Door:
    at: float
    duration: float


@dataclass(frozen=True)
class Load:
    """Boards go in, in place of any that were there. The door is an event of its own."""

    at: float
    rh: float  # the humidity that their surface is in equilibrium with
    core_rh: float | None = None  # the same as `rh` if not given
    temp: float | None = None  # the room's if not given


@dataclass(frozen=True)
class Unload:
    at: float


@dataclass(frozen=True)
class Wear:
    """A part's power moves to a share of its rating, over some time. A health of 1 repairs it."""

    at: float
    health: float
    over: float = 0.0


@dataclass(frozen=True)
class Chiller(Wear):
    tanks: tuple[str, ...] = ("dew_tank", "temp_tank")  # those that it cools


class Heater(Wear):
    """The jacket's heater loses power, or is repaired."""


class Generator(Wear):
    """Only a share of the air still meets the water, as with low water or a blocked spray."""


# In a cabinet, the humidifier takes the generator's place: it keeps this share of its capacity.
Humidifier = Generator


@dataclass(frozen=True)
class Leak:
    """A failed seal lets in this many chamber volumes of room air an hour."""

    at: float
    per_hour: float
    over: float = 0.0


@dataclass(frozen=True)
class Weather:
    """The room moves to this many kelvin above its usual temperature and dew point."""

    at: float
    warmer: float
    damper: float = 0.0
    over: float = 0.0


@dataclass(frozen=True)
class SensorFault:
    at: float
    channel: str
    kind: SensorState
    drift_per_hour: float = 1.0

    def __post_init__(self) -> None:
        if self.channel not in NAMES:
            raise ValueError(f"{self.channel} has no sensor; the sensors are {', '.join(NAMES)}")
        if self.kind not in FAULT_KINDS:
            raise ValueError(f"there is no fault {self.kind!r}; choose from {', '.join(FAULT_KINDS)}")


@dataclass(frozen=True)
class SensorJump:
    """From now on the sensor reads this much too high."""

    at: float
    channel: str
    by: float


@dataclass(frozen=True)
class SaltCell:
    """The RH probe is put in a cell of this humidity or, with None, back in the chamber."""

    at: float
    rh: float | None


PlantEvent = SetPoint | Door | Load | Unload | Wear | Leak | Weather | SensorFault | SensorJump | SaltCell
