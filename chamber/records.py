"""Defines the records that the engine produces and the store keeps. Times are UTC epoch seconds.

The engine leaves each `message` empty: `chamber.wording` words it from the record's kind, reason and figures.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from chamber.series import Floats, Integers
from chamber.times import Time

Figure = int | float | str

ProblemKind = Literal[
    "refused",  # nothing listens on the port
    "unreachable",  # the network has no way to the host
    "unknown_host",
    "serial_port",  # it is absent, held by another program, or forbidden to this user
    "tls",  # the certificate or the handshake failed
    "timeout",  # no answer
    "disconnected",  # the other end hung up
    "garbled",  # bytes came, but no reply in this protocol
    "mismatch",  # a reply came under another transaction or unit id
    "rejected",  # the device answered with an error, such as "no such address"
    "denied",  # the login, or this user's right to read or write
    "no_data",  # the broker is there, but nothing fresh is published
    "bad_value",  # an answer that is no measurement, or a value that cannot be written
]


class Problem(NamedTuple):
    """A problem says why a device is failing. The catalogue words its kind; its details are in English."""

    kind: ProblemKind
    detail: str  # holds no secret


class Second(NamedTuple):
    """A second holds the readings of (time - 1 s, time], in the order of `channels`, with NaN for none."""

    time: int
    channels: tuple[str, ...]
    values: list[float]


class Reading(NamedTuple):
    """A reading holds one channel's statistics for one minute."""

    mean: float
    low: float
    high: float
    polls: int


@dataclass(frozen=True)
class Minute:
    """A minute holds the statistics of (time - 60 s, time], in the order of `channels`.

    They are NaN where the count is zero.
    """

    time: int
    channels: tuple[str, ...]
    mean: Floats
    low: Floats
    high: Floats
    count: Integers

    @cached_property
    def readings(self) -> dict[str, Reading]:
        """Return the reading of each channel that gave one."""
        rows = map(Reading, self.mean.tolist(), self.low.tolist(), self.high.tolist(), self.count.tolist())
        return {channel: row for channel, row in zip(self.channels, rows, strict=True) if row.polls}

    def without(self, channel: str) -> "Minute":
        """Return this minute as if that channel had given no reading."""
        kept = np.array([name != channel for name in self.channels])
        mean, low, high = (np.where(kept, each, np.nan) for each in (self.mean, self.low, self.high))
        return Minute(self.time, self.channels, mean, low, high, self.count * kept)

    def means(self) -> dict[str, float]:
        return {channel: reading.mean for channel, reading in self.readings.items()}

    def value(self, channel: str) -> float | None:
        """Return the channel's mean, or None if it is not configured or gave no reading."""
        return self.readings[channel].mean if channel in self.readings else None


@dataclass(frozen=True, slots=True)
class Prediction:
    """A prediction is one channel's forecast for the target minute, with a 90% interval once calibrated."""

    predicted: float
    lower: float | None
    upper: float | None
    no_change: float
    path: tuple[float, ...]  # one value per minute after issue; the last is `predicted`


ForecastBasis = Literal["model", "physics", "warming-up", "fallback"]


@dataclass(frozen=True, slots=True)
class Forecast:
    issued: int
    target: int
    basis: ForecastBasis  # the last two are the no-change forecast
    model_version: int | None
    rh: Prediction
    temp: Prediction | None = None


@dataclass(frozen=True, slots=True)
class Score:
    """A score compares a humidity forecast that has fallen due with what happened."""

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
    """The skill sums up the recent scores of the forecast."""

    count: int
    rmse: float
    no_change_rmse: float
    coverage: float | None  # share of the intervals that held the truth


@dataclass(frozen=True, slots=True)
class Event:
    """An event is worth a line in the log: a start, a gap, a new model or a change of control mode."""

    time: int
    kind: str
    message: str = ""
    reason: str = ""
    figures: dict[str, Figure] = field(default_factory=dict)


AlarmState = Literal["active", "acknowledged", "cleared"]


@dataclass(frozen=True, slots=True)
class Alarm:
    """An alarm is recorded as it enters each `state`. Kind and subject identify it within a chamber."""

    time: Time
    kind: str
    subject: str  # the channel or device concerned; may be empty
    state: AlarmState
    since: Time
    message: str = ""
    expected: Time | None = None  # when an excursion should begin
    details: dict[str, float] = field(default_factory=dict)
    reason: str = ""  # which of the kind's forms this is; for a fault, its evidence
    remark: str = ""  # what a device or the system said, or the channels concerned
    cause: str = ""  # what lies behind it: a fault's subject, a planned event's kind, or a device's problem
    consequences: tuple[str, ...] = ()  # subjects that it also stands for
    by: str = ""  # who acknowledged it
    comment: str = ""

    @property
    def came_true(self) -> bool:
        """Return whether this warning cleared only because the alarm that it foretold was raised."""
        return self.state == "cleared" and bool(self.details.get("came_true"))


@dataclass(frozen=True, slots=True)
class Advice:
    """Advice says what a set point should be, and when RH will be in tolerance with and without it."""

    time: int
    channel: str
    value: float
    current: float | None
    reason: str
    message: str
    ready_with: int | None  # None: not within the planning horizon
    ready_without: int | None


@dataclass(frozen=True, slots=True)
class Command:
    """A command is a write that the interlock has allowed. It is stored before it is sent."""

    time: int
    channel: str
    value: float
    previous: float | None
    reason: str


@dataclass(frozen=True, slots=True)
class WriteResult:
    """A write's result says what the device did with a command."""

    time: int
    command: Command
    read_back: float | None  # None: the write or its read-back failed
    error: str = ""
    sent: bool = True  # False: it never left the daemon


@dataclass(frozen=True, slots=True)
class DoubtedSensor:
    """A doubted sensor is a channel whose readings may be wrong."""

    channel: str
    since: int
    reason: str  # "stuck", "jumped", "reference" or "drift"
    error: float = 0.0  # how much too high they may be


# "change" is of an alarm's state. "standing" tells a new destination of an alarm that was raised before.
Purpose = Literal["change", "standing", "reminder", "escalation", "summary"]
# "rejected": its words were refused, and a short notice went instead. "dropped": it will never be sent.
DeliveryOutcome = Literal["waiting", "failing", "delivered", "rejected", "dropped"]


@dataclass(frozen=True, slots=True)
class Delivery:
    """A delivery records what has become of one message to one destination."""

    time: int
    number: int  # the message's
    made: int
    destination: str  # safe to show
    purpose: Purpose
    outcome: DeliveryOutcome
    kind: str  # these three are its alarm's
    subject: str
    since: int
    error: str = ""


Record = Second | Minute | Forecast | Score | Event | Alarm | Advice | Command | WriteResult | Delivery


@dataclass(frozen=True, slots=True)
class Status:
    """A status describes a chamber as the engine last saw it."""

    time: int
    readings: dict[str, float]  # fresh ones only
    forecast: Forecast | None
    skill: Skill | None
    alarms: tuple[Alarm, ...]  # those not cleared
    stable_since: int | None  # in tolerance since then
    ready_at: int | None  # if not in tolerance: when it should be, where that can be estimated
    advice: Advice | None
    control_mode: str  # "advise" unless closed-loop control is configured
    doubts: tuple[DoubtedSensor, ...] = ()
    control_reason: str = ""  # why it is not steering
    paused_until: int | None = None
    link_errors: dict[str, Problem] = field(default_factory=dict)  # by device, as of this second


@dataclass(frozen=True, slots=True)
class Trouble:
    """A trouble is a fault of the daemon itself. It is raised as an alarm of its kind while it lasts."""

    kind: Literal["store_failed", "clock_wrong", "output_failed"]
    reason: str
    subject: str = ""
    remark: str = ""
    details: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Health:
    """A health record describes the daemon's own condition."""

    time: int
    started: int
    missed_ticks: int
    disk_free_mb: float
    influx_backlog_s: int | None  # age of the oldest row not yet forwarded; None without InfluxDB
    unstored_records: int  # waiting in memory because the store cannot be written
    lost_records: int
    store_error: str = ""
    troubles: tuple[Trouble, ...] = ()


@dataclass(frozen=True, slots=True)
class Request:
    """A request is something that an operator asks of the daemon."""

    # "announce" raises an alarm for something found elsewhere. Only store format 2 holds a "confirm".
    action: Literal["acknowledge", "resume", "pause", "confirm", "announce"]
    kind: str = ""  # of the alarms to acknowledge; empty for all
    subject: str = ""
    by: str = ""
    comment: str = ""
    until: int | None = None  # of a pause
    reason: str = ""  # these two are an announced alarm's
    details: dict[str, float] = field(default_factory=dict)
