"""Puts records and figures into words, in each language under languages/."""

import math
import tomllib
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache
from importlib.resources import files

from chamber.channels import RH, unit
from chamber.core.conformity import Band, Excursion
from chamber.records import Advice, Alarm, Forecast, Health, Prediction, Skill, Status
from chamber.times import iso

LANGUAGES = {"en": "English", "zh": "中文"}
FRESH_FIGURES_S = 120  # an alarm's are renewed each minute
NOTHING = "—"


@cache
def catalogue(language: str) -> dict[str, str]:
    """Texts by "table.key"."""
    text = files(__package__).joinpath("languages", f"{language}.toml").read_text(encoding="utf-8")
    return {f"{name}.{key}": v for name, table in tomllib.loads(text).items() for key, v in table.items()}


@dataclass(frozen=True)
class Wording:
    language: str
    zone: tzinfo | None

    def __call__(self, key: str, **values: object) -> str:
        return catalogue(self.language)[key].format(**values)

    def term(self, table: str, name: str) -> str:
        """A name in this language if it is one of ours. A user's own stays as it is."""
        return catalogue(self.language).get(f"{table}.{name}", name)

    def time(self, time: int) -> str:
        return iso(time, self.zone)

    def duration(self, seconds: float) -> str:
        """In its two largest units."""
        minutes, seconds = divmod(round(seconds), 60)
        hours, minutes = divmod(minutes, 60)
        days, hours = divmod(hours, 24)
        parts = [("days", days), ("hours", hours), ("minutes", minutes), ("seconds", seconds)]
        while len(parts) > 1 and not parts[0][1]:
            del parts[0]
        return " ".join(self(f"time.{name}", n=n) for name, n in parts[:2] if n or len(parts) == 1)

    def minutes(self, seconds: int) -> str:
        """A duration that is only known to the minute."""
        return self.duration(max(round(seconds / 60), 1) * 60)

    def share(self, share: float) -> str:
        """Rounded down, so that 100% means all of it."""
        return f"{math.floor(share * 10_000 + 1e-6) / 100:g}%"

    def number(self, channel: str, value: float | None) -> str:
        if value is None:
            return NOTHING
        return f"{value:.2f}" if unit(channel) else f"{value:.6g}"

    def quantity(self, channel: str, value: float | None) -> str:
        return NOTHING if value is None else f"{self.number(channel, value)} {unit(channel)}".rstrip()

    def band(self, channel: str, band: Band | None) -> str:
        if band is None:
            return self("common.no-limits")
        return self("common.range", low=f"{band[0]:g}", high=f"{band[1]:g}", unit=unit(channel))

    def extreme(self, excursion: Excursion) -> str:
        """With digits enough to show that it is beyond the limit."""
        if round(excursion.extreme, 2) == round(excursion.limit, 2):
            return f"{excursion.extreme:.5f}".rstrip("0") + f" {unit(excursion.channel)}"
        return self.quantity(excursion.channel, excursion.extreme)

    def heading(self, channel: str) -> str:
        return f"{self.term('channel', channel)} ({unit(channel)})"

    def staleness(self, age_s: int | None) -> str:
        return self("page.never") if age_s is None else self("page.stale", duration=self.duration(age_s))

    def health(self, health: Health) -> str:
        uptime, backlog = self.duration(health.time - health.started), health.influx_backlog_s
        text = self(
            "page.health", duration=uptime, missed=health.missed_ticks, disk=health.disk_free_mb / 1000
        )
        return text if backlog is None else text + self("page.backlog", duration=self.duration(backlog))

    def store_trouble(self, health: Health) -> str:
        counts = {"unstored": health.unstored_records, "lost": health.lost_records}
        return self("page.store-trouble", error=health.store_error, **counts)

    def horizon(self, forecast: Forecast) -> str:
        return self("forecast.horizon", duration=self.duration(forecast.target - forecast.issued))

    def interval(self, channel: str, prediction: Prediction) -> str:
        if prediction.lower is None:
            return self("forecast.no-interval")
        lower, upper = self.number(channel, prediction.lower), self.number(channel, prediction.upper)
        return self("forecast.interval", lower=lower, upper=upper)

    def skill(self, skill: Skill | None) -> str:
        if skill is None:
            return self("forecast.no-score")
        text = self("forecast.score", rmse=skill.rmse, no_change=skill.no_change_rmse, count=skill.count)
        return text if skill.coverage is None else text + self("forecast.coverage", share=skill.coverage)

    def stability(self, status: Status) -> tuple[str, str]:
        """A headline, and the time behind it."""
        if (since := status.stable_since) is not None:
            return (
                self("stability.for", duration=self.minutes(status.time - since)),
                self("stability.since", time=self.time(since)),
            )
        if (ready := status.ready_at) is not None:
            return (
                self("stability.ready-in", duration=self.minutes(ready - status.time)),
                self("stability.ready-at", time=self.time(ready)),
            )
        return self("stability.unstable"), self("stability.no-estimate")

    def alarm(self, alarm: Alarm) -> str:
        try:
            return self(
                f"alarm.{alarm.kind}{_variant(alarm)}",
                subject=self.term("channel", alarm.subject),
                unit=unit(alarm.subject),
                **alarm.details,
            )
        except KeyError:
            # The record's own message is English, and serves wherever there is no translation.
            return alarm.message

    def standing_alarm(self, alarm: Alarm, now: int) -> str:
        """Its figures stop at the last minute that showed the trouble, which may be long ago."""
        if alarm.details and now - alarm.time > FRESH_FIGURES_S:
            return self("alarm-state.ago", duration=self.minutes(now - alarm.time), alarm=self.alarm(alarm))
        return self.alarm(alarm)

    def alarm_times(self, alarm: Alarm) -> str:
        text = self(f"alarm-state.{alarm.state}", time=self.time(alarm.since))
        if alarm.expected is None:
            return text
        return text + self("alarm-state.expected", time=self.time(alarm.expected))

    def advice(self, advice: Advice) -> str:
        if f"advice.{advice.reason}" not in catalogue(self.language):
            return advice.message
        setting = {"channel": self.term("channel", advice.channel), "unit": unit(advice.channel)}
        text = self(f"advice.{advice.reason}", value=advice.value, **setting)
        if advice.ready_with == advice.ready_without:
            return text + self._ready(advice.time, advice.ready_with, "advice.outlook")
        return (
            text
            + self._ready(advice.time, advice.ready_with, "advice.with")
            + self._ready(advice.time, advice.ready_without, "advice.without")
        )

    def _ready(self, now: int, ready: int | None, key: str) -> str:
        if ready is None:
            outlook = self("advice.never-ready")
        elif ready <= now:
            outlook = self("advice.ready-now")
        else:
            outlook = self("advice.ready-in", duration=self.minutes(ready - now))
        return self(key, outlook=outlook)


def _variant(alarm: Alarm) -> str:
    if alarm.kind == "forecast_excursion":
        if alarm.expected is None:
            return "-close"
        return "-rising" if alarm.details["limit"] == alarm.details["high"] else "-falling"
    if alarm.kind == "condensation" and alarm.subject == RH:
        return f"-{RH}"
    return "-spike" if alarm.details.get("spike") else ""
