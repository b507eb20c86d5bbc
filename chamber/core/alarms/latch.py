"""The life of one alarm: its delay, its acknowledgement and its clearing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from chamber.config.alarms import Rule
from chamber.records import Alarm, AlarmState

Phase = Literal["pending"] | AlarmState
Trigger = Literal["lasted", "worsened", "acknowledged", "ended"]

TRANSITIONS: dict[tuple[Phase, Trigger], AlarmState] = {
    ("pending", "lasted"): "active",
    ("pending", "ended"): "cleared",
    ("active", "worsened"): "active",
    ("active", "acknowledged"): "acknowledged",
    ("active", "ended"): "cleared",
    ("acknowledged", "worsened"): "active",
    ("acknowledged", "ended"): "cleared",
}


class Finding(NamedTuple):
    """What one minute shows of one condition. "marginal" is the hysteresis: it neither raises nor clears."""

    verdict: Literal["bad", "marginal", "good", "unknown"]
    message: str = ""
    details: Mapping[str, float] = {}
    expected: int | None = None
    # An alarm is announced again, acknowledged or not, when it gains an aspect that people were not told of.
    aspects: tuple[str, ...] = ()


GOOD, MARGINAL, UNKNOWN = Finding("good"), Finding("marginal"), Finding("unknown")


@dataclass(slots=True)
class Latch:
    kind: str
    subject: str
    since: int
    phase: Phase = "pending"
    bad_since: int | None = None
    good_since: int | None = None
    patience_s: int = 0  # the least time for which all must be well, whatever the rule says
    told: list[str] = field(default_factory=list)
    announced: Alarm | None = None
    current: Alarm | None = None  # with the newest figures

    def step(self, time: int, finding: Finding, rule: Rule) -> list[Alarm]:
        if finding.verdict == "unknown":
            return []
        if finding.verdict == "good":
            return self._recover(time, rule)
        if self.current and finding.message:
            self.current = self._describe(time, finding, self.current.state)
        if finding.verdict == "marginal":
            self.good_since = None
            return []
        if self.bad_since is None:
            self.bad_since = time
        # A relapse must outlast the delay too, or a sensor that speaks every few minutes would never clear.
        if time - self.bad_since < 60 * rule.delay_minutes:
            return []
        self.good_since = None
        news = [aspect for aspect in finding.aspects if aspect not in self.told]
        if not self._shift("worsened" if news and self.current else "lasted"):
            return []
        self.told += news
        self.announced = self.current = self._describe(time, finding, "active")
        return [self.announced]

    def acknowledge(self, time: int) -> list[Alarm]:
        if not self._shift("acknowledged") or not self.current:
            return []
        self.current = replace(self.current, state="acknowledged")
        return [replace(self.current, time=time)]

    def end(self, time: int) -> list[Alarm]:
        """The record repeats what was last announced, so that people can match the two."""
        if not self._shift("ended") or not self.announced:
            return []
        return [replace(self.announced, time=time, state="cleared")]

    def _recover(self, time: int, rule: Rule) -> list[Alarm]:
        self.bad_since = None
        if self.good_since is None:
            self.good_since = time - 60
        needed_s = max(60 * rule.clear_minutes, self.patience_s)
        recovered = self.phase == "pending" or time - self.good_since >= needed_s
        return self.end(time) if recovered else []

    def _shift(self, trigger: Trigger) -> bool:
        phase = TRANSITIONS.get((self.phase, trigger))
        self.phase = phase or self.phase
        return phase is not None

    def _describe(self, time: int, finding: Finding, state: AlarmState) -> Alarm:
        details = dict(finding.details)
        return Alarm(
            time, self.kind, self.subject, state, self.since, finding.message, finding.expected, details
        )
