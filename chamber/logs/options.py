"""Declares what a user can say about a log, beyond what applies to any table."""

import math
from dataclasses import dataclass
from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated

from forecasting.tables.options import TableOptions, in_panel, rare_option

if TYPE_CHECKING:
    from forecasting.arrays import Flags, Integers

_option = in_panel(None)
_COLUMN = "The column that holds a channel, or the time, where its header does not say. Repeatable."
_ZONE = "The zone of times without an offset, such as Asia/Shanghai or UTC+8."
_UNIT = "The unit of temperatures that state none."
_SCALE = "Multiply one channel, or every humidity and temperature: 0.1 if 452 means 45.2."
_ONLY = "Read the rows of one instrument, where a column tells several apart. Repeat to merge some."


@dataclass(frozen=True)
class LogOptions(TableOptions):
    columns: Annotated[list[str] | None, _option(_COLUMN, "CHANNEL=HEADER", "--column")] = None
    timezone: Annotated[str | None, _option(_ZONE, "ZONE", show_default="local")] = None
    fahrenheit: Annotated[bool | None, rare_option(_UNIT, None, "--fahrenheit/--celsius")] = None
    scales: Annotated[list[str] | None, rare_option(_SCALE, "[CHANNEL=]FACTOR", "--scale")] = None
    only: Annotated[list[str] | None, rare_option(_ONLY, "HEADER=VALUE")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for repeatable in ("columns", "scales", "only"):
            if isinstance(given := getattr(self, repeatable), str):
                object.__setattr__(self, repeatable, [given])

    def zone(self) -> tzinfo:
        from forecasting.tables.dates import find_zone  # Loads numpy, which --help must not.

        return find_zone(self.timezone)


@dataclass(frozen=True)
class TimeRange:
    """A range has its ends in UTC seconds, and includes both."""

    start: float = -math.inf
    end: float = math.inf

    def covers(self, times: "Integers") -> "Flags":
        return (times >= self.start) & (times <= self.end)
