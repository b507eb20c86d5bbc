"""What the engine produces and the store keeps. Times are UTC epoch seconds."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from chamber.series import Floats, Integers


class Second(NamedTuple):
    """The readings of (time - 1 s, time], in the order of `channels`; NaN where missing."""

    time: int
    channels: tuple[str, ...]
    values: list[float]


@dataclass(frozen=True, slots=True)
class Minute:
    """Statistics of (time - 60 s, time], in the order of `channels`; NaN where the count is zero."""

    time: int
    channels: tuple[str, ...]
    mean: Floats
    low: Floats
    high: Floats
    count: Integers

    def value(self, channel: str) -> float | None:
        """The channel's mean, or None if it is not configured or gave no reading."""
        if channel not in self.channels:
            return None
        index = self.channels.index(channel)
        return float(self.mean[index]) if self.count[index] else None


@dataclass(frozen=True, slots=True)
class Prediction:
    """One channel's forecast for the target minute, with its 90% interval once one is calibrated."""

    predicted: float
    lower: float | None
    upper: float | None
    no_change: float
    path: tuple[float, ...]  # one value per minute after issue; the last is `predicted`


ForecastBasis = Literal["model", "warming-up", "fallback"]


@dataclass(frozen=True, slots=True)
class Forecast:
    issued: int
    target: int
    basis: ForecastBasis  # anything but "model" is the no-change forecast
    model_version: int | None
    rh: Prediction
    temp: Prediction | None = None


@dataclass(frozen=True, slots=True)
class Score:
    """A humidity forecast that has fallen due, beside what happened."""

    issued: int
    target: int
    basis: ForecastBasis
    predicted: float
    lower: float | None
    upper: float | None
    no_change: float
    actual: float


@dataclass(frozen=True, slots=True)
class Skill:
    """The recent scores in sum."""

    count: int
    rmse: float
    no_change_rmse: float
    coverage: float | None  # share of the intervals that held the truth


@dataclass(frozen=True, slots=True)
class Event:
    """Something worth a line in the log: a start, a gap, a new model, a change of control mode."""

    time: int
    kind: str
    message: str


AlarmState = Literal["active", "acknowledged", "cleared"]


@dataclass(frozen=True, slots=True)
class Alarm:
    """An alarm entering `state`. Kind and subject together identify it within a chamber."""

    time: int
    kind: str
    subject: str  # the channel or device concerned; may be empty
    state: AlarmState
    since: int
    message: str
    expected: int | None = None  # when a forecast excursion should begin
    details: dict[str, float] = field(default_factory=dict)  # the message's figures, for other languages

    @property
    def came_true(self) -> bool:
        """A warning cleared to make way for the alarm that it foretold. That is no good news."""
        return self.state == "cleared" and bool(self.details.get("came_true"))


@dataclass(frozen=True, slots=True)
class Advice:
    """What a set point should be, and when humidity will be in tolerance with and without that."""

    time: int
    channel: str
    value: float
    current: float | None
    reason: str  # a short code, for other languages
    message: str
    ready_with: int | None  # None: not within the planning horizon
    ready_without: int | None


@dataclass(frozen=True, slots=True)
class Command:
    """A write that the interlock has allowed. It is stored before it is sent."""

    time: int
    channel: str
    value: float
    previous: float | None
    reason: str


@dataclass(frozen=True, slots=True)
class WriteResult:
    """What the device did with a command."""

    time: int
    command: Command
    read_back: float | None  # None: the write or its read-back failed
    error: str = ""


Record = Second | Minute | Forecast | Score | Event | Alarm | Advice | Command | WriteResult

# What a part of the engine needs in order to resume after a restart. It must survive JSON.
State = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Status:
    """A chamber as the engine last saw it."""

    time: int
    readings: dict[str, float]  # fresh ones only
    forecast: Forecast | None
    skill: Skill | None
    alarms: tuple[Alarm, ...]  # those not cleared
    stable_since: int | None  # in tolerance since then
    ready_at: int | None  # if not in tolerance: when it should be, where that can be estimated
    advice: Advice | None
    control_mode: str  # "advise" unless closed-loop control is configured


@dataclass(frozen=True, slots=True)
class Health:
    """The daemon's own condition."""

    time: int
    started: int
    missed_ticks: int
    disk_free_mb: float
    influx_backlog_s: int | None  # age of the oldest row not yet forwarded; None without InfluxDB
    unstored_records: int  # waiting in memory because the store cannot be written
    lost_records: int
    store_error: str = ""


@dataclass(frozen=True, slots=True)
class Request:
    """Something an operator asks of the daemon."""

    action: Literal["acknowledge", "resume"]
    kind: str = ""  # of the alarms to acknowledge; empty for all
    subject: str = ""
    by: str = ""
