"""Takes one alarm through its delay, its acknowledgement and its clearing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from chamber.config.alarms import Rule
from chamber.records import Alarm, AlarmState
from chamber.times import Time

Phase = Literal["pending"] | AlarmState
LatchTrigger = Literal["lasted", "worsened", "acknowledged", "ended"]

TRANSITIONS: dict[tuple[Phase, LatchTrigger], AlarmState] = {
    ("pending", "lasted"): "active",
    ("pending", "ended"): "cleared",
    ("active", "worsened"): "active",
    ("active", "acknowledged"): "acknowledged",
    ("active", "ended"): "cleared",
    ("acknowledged", "worsened"): "active",
    ("acknowledged", "ended"): "cleared",
}
# How these go on in their first minutes is part of the same news.
_UNFOLDING, _UNFOLDING_S = ("out_of_tolerance", "sensor_lost", "link_lost"), 300


class Finding(NamedTuple):
    """A finding says what one minute shows about one alarm condition.

    "marginal" is the hysteresis: it neither raises nor clears.
    """

    verdict: Literal["bad", "marginal", "good", "unknown"]
    reason: str = ""
    details: Mapping[str, float] = {}
    expected: int | None = None
    # An alarm is announced again, acknowledged or not, when it gains an aspect that people were not told of.
    aspects: tuple[str, ...] = ()
    remark: str = ""
    cause: str = ""
    consequences: tuple[str, ...] = ()
    since: int | None = None  # where it began before it was found
    urgent: bool = False  # it spoils a test, so it waits only for a delay that the lab has set itself


GOOD, MARGINAL, UNKNOWN = Finding("good"), Finding("marginal"), Finding("unknown")


def degrees(size: float, first: float) -> tuple[str, ...]:
    """Grade the severity, with one aspect such as "over 4" for each doubling of `first` up to `size`."""
    return tuple(f"over {2**power}" for power in range(8) if size >= first * 2**power > 0)


@dataclass(slots=True)
class Latch:
    kind: str
    subject: str
    since: Time
    phase: Phase = "pending"
    bad_since: Time | None = None
    good_since: Time | None = None
    patience_s: int = 0  # the least time for which all must be well, whatever the rule says
    told: list[str] = field(default_factory=list)
    showing: tuple[str, ...] = ()  # the aspects of its last bad minute
    announced: Alarm | None = None
    current: Alarm | None = None  # with the newest figures
    is_news: bool = False  # the next bad minute is, whatever was told before

    def step(self, time: int, finding: Finding, rule: Rule) -> list[Alarm]:
        if finding.verdict == "unknown":
            return []
        if finding.verdict != "bad":
            # What was acknowledged is over, so a relapse is another thing.
            self.is_news |= self.phase == "acknowledged" and (finding.verdict == "good" or not finding.reason)
        if self.current and (finding.verdict == "bad" or finding.reason):
            self.current = self._describe(time, finding, self.current)
        if finding.verdict == "good":
            return self._recover(time, finding, rule)
        if finding.verdict == "marginal":
            self.good_since = None
            return []
        if self.bad_since is None:
            self.bad_since = time
        # A relapse must outlast the delay too, or a sensor that speaks every few minutes would never clear.
        at_once = finding.urgent and "delay_minutes" not in rule.model_fields_set
        if time - self.bad_since < 60 * rule.delay_minutes and not at_once:
            return []
        self.good_since = None
        return self._announce(time, finding)

    def acknowledge(self, time: int, by: str, comment: str) -> list[Alarm]:
        if not self._shift("acknowledged") or not self.current:
            return []
        self.current = replace(self.current, state="acknowledged", by=by, comment=comment)
        self.is_news = self.bad_since is None
        # What it did earlier is not what is acknowledged, so that is news again if it returns.
        self.told = [each for each in self.told if each in self.showing or each.startswith("over ")]
        return [replace(self.current, time=time)]

    def end(self, time: int, present: Mapping[str, float]) -> list[Alarm]:
        if not self._shift("ended") or not self.current:
            return []
        # The last bad figures must not pass for the present ones.
        details = {
            name: value for name, value in self.current.details.items() if name not in ("value", "mean")
        }
        return [
            replace(self.current, time=time, state="cleared", expected=None, details=details | dict(present))
        ]

    def _announce(self, time: int, finding: Finding) -> list[Alarm]:
        self.showing = finding.aspects
        news = [aspect for aspect in finding.aspects if aspect not in self.told]
        self.told = list(finding.aspects) if self.is_news else self.told + news
        unfolding = self.phase == "active" and self.announced and time - self.announced.time <= _UNFOLDING_S
        is_worse = self.is_news or (news and not (unfolding and self.kind in _UNFOLDING))
        if not self._shift("worsened" if is_worse and self.current else "lasted"):
            return []
        self.is_news = False
        self.announced = self.current = self._describe(time, finding, None)
        return [self.announced]

    def _recover(self, time: int, finding: Finding, rule: Rule) -> list[Alarm]:
        self.bad_since = None
        if self.good_since is None:
            self.good_since = time - 60
        needed_s = max(60 * rule.clear_minutes, self.patience_s)
        recovered = self.phase == "pending" or time - self.good_since >= needed_s
        return self.end(time, finding.details) if recovered else []

    def _shift(self, trigger: LatchTrigger) -> bool:
        phase = TRANSITIONS.get((self.phase, trigger))
        self.phase = phase or self.phase
        return phase is not None

    def _describe(self, time: int, finding: Finding, standing: Alarm | None) -> Alarm:
        # An excursion keeps its cause after the door has shut. A link's cause is only ever the present one.
        earlier = self.current.cause if self.current and self.kind == "out_of_tolerance" else ""
        return replace(
            standing or Alarm(time, self.kind, self.subject, "active", self.since),
            time=time,
            message="",
            reason=finding.reason or "general",
            details=dict(finding.details),
            expected=finding.expected,
            remark=finding.remark,
            cause=finding.cause or earlier,
            consequences=finding.consequences,
        )
