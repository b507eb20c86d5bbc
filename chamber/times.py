"""Formats and parses times."""

from datetime import datetime, tzinfo
from typing import Annotated

from forecasting.errors import InputError

# UTC epoch seconds. In saved state, the mark lets such a field follow the clock when that is corrected.
Time = Annotated[int, "epoch seconds"]


class AmbiguousTime(InputError):
    """The clocks repeat or skip this local time, and it was given with no offset."""

    def __init__(self, message: str, candidates: list[int]) -> None:
        super().__init__(message)
        self.candidates = candidates


def iso(time: float, zone: tzinfo | None = None) -> str:
    """Write a time in ISO 8601 with an offset, in `zone` or else the computer's own."""
    return datetime.fromtimestamp(time, zone).astimezone(zone).isoformat(timespec="seconds")


def parse_time(text: str, zone: tzinfo | None, option: str) -> int:
    """Read an option's ISO 8601 value as epoch seconds. With no offset it is in `zone`, or else local."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{option}: {text!r} is not a time. Write it like 2026-03-01T08:00.") from None
    if not 1971 <= moment.year <= 2200:
        raise InputError(f"{option}: {text!r} is not between the years 1971 and 2200. Check the year.")
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    candidates = sorted({int(moment.replace(fold=fold).timestamp()) for fold in (0, 1)})
    if len(candidates) > 1:
        choices = " or ".join(iso(each, zone) for each in candidates)
        raise AmbiguousTime(
            f"{option}: the clocks change at {text!r}. Give its offset: {choices}.", candidates
        )
    return candidates[0]
