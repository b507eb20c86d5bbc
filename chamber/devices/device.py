"""Defines the interface that every protocol has, and the ways in which a device can fail."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from chamber.records import Problem, ProblemKind

# A reading that has waited this long for its tick belongs to no second that is still open.
STALE_AFTER_S = 3.0

Change = dict[str, str | float]  # new values for some of a channel's keys


class DeviceError(Exception):
    """A read or write did not succeed. To the daemon that is data, never a reason to stop."""

    def __init__(self, kind: ProblemKind, detail: str) -> None:
        super().__init__(detail)
        self.problem = Problem(kind, detail)


class UnreachableError(DeviceError):
    """The link itself could not be opened."""


class MalformedReplyError(DeviceError):
    """The answer has the wrong length or shape, and may have been meant for another request."""


class RefusalError(DeviceError):
    """The device answered, with an error."""

    def __init__(self, detail: str, *, of_address: bool = False) -> None:
        super().__init__("rejected", detail)
        self.of_address = of_address  # if so, a part of the same request may yet succeed


class BadReadingError(DeviceError):
    """The device answered, but not with a measurement."""

    def __init__(self, detail: str, kind: ProblemKind = "bad_value") -> None:
        super().__init__(kind, detail)


class FaultCodeError(BadReadingError):
    """The device gave the number by which it says that it has no measurement."""


def combined(problems: Iterable[Problem]) -> Problem | None:
    """Combine several problems into one, of the first one's kind."""
    distinct = list(dict.fromkeys(problems))
    return Problem(distinct[0].kind, "; ".join(each.detail for each in distinct)) if distinct else None


@dataclass
class ChannelInspection:
    """Holds what one reading of a channel showed, for `chamber check`."""

    channel: str
    source: str
    raw: str = ""
    value: float | None = None
    problem: str = ""  # why the daemon would record nothing
    hint: str = ""
    decode_with: Callable[[Change], float] | None = None  # decodes the same bytes with other keys


class Device(ABC):
    """A device is a controller, probe or broker. A driver that sends requests extends `PolledDevice`."""

    @abstractmethod
    def problem(self) -> Problem | None:
        """Return why the device is failing now, wholly or in part. A sensor's fault code does not count."""

    @abstractmethod
    def take(self) -> dict[str, float]:
        """Return the fresh readings that have not been taken before, by channel."""

    @abstractmethod
    async def inspect(self) -> list[ChannelInspection]:
        """Read each channel once, and write nothing."""

    @abstractmethod
    async def is_simulator(self) -> bool:
        """Return whether the device identifies itself as the simulator. Raises DeviceError on silence."""

    async def write(self, channel: str, value: float) -> float:
        """Write once, and return what the device then shows. Raises DeviceError."""
        raise DeviceError("denied", f"{channel} is on a device that is read-only")
