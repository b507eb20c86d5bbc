"""Loads the catalogue, and writes times, durations and quantities in its words."""

import math
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Self
from unicodedata import category

from chamber.channels import unit
from chamber.config.standards import CHANGED
from chamber.conformity.limits import Band
from chamber.times import iso
from forecasting.tables.wording import Note

if TYPE_CHECKING:
    from chamber.config.chamber import ChamberConfig
    from chamber.config.root import Config
    from chamber.conformity.excursions import Excursion

LANGUAGES = {"en": "English", "zh": "中文"}
NOTHING = "—"


@cache
def catalogue(language: str) -> dict[str, str]:
    """Read all of the language's files, and return their texts by "table.key"."""
    texts: dict[str, str] = {}
    for file in files(__package__).joinpath("languages", language).iterdir():
        texts |= _flattened("", tomllib.loads(file.read_text(encoding="utf-8")))
    return texts


def printable(text: str) -> str:
    """Escape control characters, so that nobody's words can move the cursor or pass for a new line."""
    return "".join(
        each if each.isprintable() or category(each) == "Zs" else ascii(each)[1:-1] for each in text
    )


def _flattened(prefix: str, table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(f"{prefix}{key}.", value)
        else:
            yield prefix + key, value


@dataclass(frozen=True)
class Formatter:
    """A formatter is called with a catalogue key to get a sentence. Its methods write numbers and times."""

    language: str
    zone: tzinfo | None
    units: Mapping[str, str] = field(default_factory=dict)  # of the lab's own channels

    @classmethod
    def of(
        cls, config: "Config", chamber: "ChamberConfig | None" = None, language: str | None = None
    ) -> Self:
        """Use the lab's language unless another is asked for, and the units of that chamber's channels."""
        return cls(language or config.language, config.timezone, chamber.units() if chamber else {})

    def unit(self, channel: str) -> str:
        return self.units.get(channel) or unit(channel)

    def __call__(self, key: str, /, **values: object) -> str:
        return catalogue(self.language)[key].format(**values)

    def term(self, table: str, name: str) -> str:
        """Translate a name that the catalogue knows. A user's own name stays as it is."""
        return catalogue(self.language).get(f"{table}.{name}", name)

    def listed(self, items: Iterable[object]) -> str:
        return self("common.comma").join(map(str, items))

    def channel_names(self, channels: Iterable[str]) -> str:
        return self.listed(self.term("channel", each) for each in channels)

    def person(self, name: str) -> str:
        """Return the name or, if none was recorded, the words for an operator."""
        return name or self("alarm-part.operator")

    def time(self, time: int) -> str:
        return iso(time, self.zone)

    def clock(self, time: int) -> str:
        """Write a time without its year and offset, for use beside a time that has them."""
        return f"{datetime.fromtimestamp(time, self.zone):%m-%d %H:%M}"

    def duration(self, seconds: float) -> str:
        minutes, seconds = divmod(round(seconds), 60)
        hours, minutes = divmod(minutes, 60)
        days, hours = divmod(hours, 24)
        parts = [("days", days), ("hours", hours), ("minutes", minutes), ("seconds", seconds)]
        return " ".join(self(f"time.{name}", n=n) for name, n in parts if n) or self("time.seconds", n=0)

    def minutes(self, seconds: int) -> str:
        """Write a duration that is only known to the minute."""
        return self.duration(max(round(seconds / 60), 1) * 60)

    def share(self, share: float) -> str:
        """Write a percentage, rounded down so that 100% means all of it."""
        return f"{math.floor(share * 10_000 + 1e-6) / 100:g}%"

    def number(self, channel: str, value: float | None) -> str:
        if value is None:
            return NOTHING
        if unit(channel):
            return f"{value:.2f}"
        if not self.unit(channel):
            return f"{value:.6g}"
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:#.4g}".rstrip(".")

    def quantity(self, channel: str, value: float | None) -> str:
        return NOTHING if value is None else f"{self.number(channel, value)} {self.unit(channel)}".rstrip()

    def signed(self, channel: str, value: float) -> str:
        return ("+" if value > 0 else "") + self.quantity(channel, value)

    def exact(self, channel: str, value: float, signed: bool = False) -> str:
        """Write a figure that a person entered, such as a certificate's, with all of its digits."""
        return f"{value:{'+' if signed and value else ''}.12g} {self.unit(channel)}".rstrip()

    def band(self, channel: str, band: Band | None) -> str:
        if band is None:
            return self("common.no-limits")
        low, high = band
        if low == high:
            return self.exact(channel, low)
        return self("common.range", low=f"{low:g}", high=f"{high:g}", unit=self.unit(channel)).rstrip()

    def extreme(self, excursion: "Excursion") -> str:
        """Write an excursion's extreme with enough digits to show that it is beyond the limit."""
        channel = excursion.channel
        if self.number(channel, excursion.extreme) == self.number(channel, excursion.limit):
            return f"{f'{excursion.extreme:.5f}'.rstrip('0')} {self.unit(channel)}".rstrip()
        return self.quantity(channel, excursion.extreme)

    def heading(self, channel: str) -> str:
        name, unit = self.term("channel", channel), self.unit(channel)
        return f"{name} ({unit})" if unit else name

    def span(self, start: int, end: int | None) -> str:
        return self(
            "report.span", start=self.time(start), end=self("report.open") if end is None else self.time(end)
        )

    def profile(self, title: str) -> str:
        return title.replace(CHANGED, self("report.changed-limits")) or self("report.own-limits")

    def remark(self, remark: Note) -> str:
        """Word a note of the log reader, which has the English texts itself."""
        if f"reading.{remark.kind}" not in catalogue(self.language):
            return str(remark)
        figures = dict(remark.figures)
        if isinstance(inner := figures.get("note"), Note):
            figures["note"] = self.remark(inner)
        if "channel" in figures:
            figures["channel"] = self.term("channel", str(figures["channel"]))
        return self(f"reading.{remark.kind}", **figures)
