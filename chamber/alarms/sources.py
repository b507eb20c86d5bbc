"""Detects missing readings: a lost link, a silent sensor, or one that answers too seldom."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from chamber.alarms.latch import GOOD, UNKNOWN, Finding
from chamber.config.chamber import ChamberConfig
from chamber.conformity.limits import MIN_COVERAGE, Terms, covered_share, is_gap
from chamber.records import Minute, Problem
from chamber.times import Time

_BACK = Finding("good", "back")  # what a standing alarm says until it has been well for long enough to clear
_MOST_SHORTFALL = 1.5  # minutes; capped, so that a bad spell is soon forgotten
_FEWEST_MINUTES = 5  # of a run, before its own coverage means anything


@dataclass
class Coverage:
    last_heard: Time
    shortfall: float = 0.0  # minutes of readings, beyond what a report allows, since all was last well
    recent: float = 1.0
    lowest: float = 1.0  # that `recent` has been, since all was last well
    run: int | None = None
    run_minutes: int = 0
    run_covered: float = 0.0
    has_new_shortfall: bool = False  # that no alarm has told of yet

    def add(self, share: float, run: int | None) -> None:
        if run != self.run:
            self.run, self.run_minutes, self.run_covered = run, -1, -share  # a run begins within a minute
        self.run_minutes, self.run_covered = self.run_minutes + 1, self.run_covered + share
        if share:  # an empty minute is a gap, which is raised as such
            self.has_new_shortfall |= share < MIN_COVERAGE
            self.shortfall = min(max(self.shortfall + MIN_COVERAGE - share, 0), _MOST_SHORTFALL)
            self.recent += (share - self.recent) / 5
            self.lowest = min(self.lowest, self.recent) if self.shortfall else self.recent

    @property
    def is_patchy(self) -> bool:
        in_run = self.run is not None and self.run_minutes >= _FEWEST_MINUTES
        falling_short = self.shortfall > 1 or (in_run and self.run_covered < MIN_COVERAGE * self.run_minutes)
        return falling_short and self.recent < (1 + MIN_COVERAGE) / 2


@dataclass
class SourceMonitor:
    coverage: dict[str, Coverage] = field(default_factory=dict)

    def check(
        self, config: ChamberConfig, minute: Minute, terms: Terms, link_errors: Mapping[str, Problem]
    ) -> Iterator[tuple[str, str, Finding]]:
        """Yield the findings on links and sensors. A link's alarm covers all of its channels."""
        findings = {name: self._channel(config, name, minute, terms) for name in config.channels}
        for device in config.devices:
            own = [name for name, channel in config.channels.items() if channel.device == device]
            bad = [findings[name] for name in own if findings[name].verdict == "bad"]
            error = link_errors.get(device)
            told: dict[str, Any] = {"cause": error.kind, "remark": error.detail} if error else {}
            # An error may concern a single register, and a broker stays connected when its publisher dies.
            troubled = [
                name for name in own if findings[name].verdict == "bad" or self.coverage[name].is_patchy
            ]
            is_lost = bool(bad) and len(troubled) == len(own) and (bool(error) or len(own) > 1)
            worst = max(bad, key=lambda found: (found.urgent, not found.reason), default=GOOD)
            yield "link_lost", device, worst._replace(**told) if is_lost else _BACK
            explained = is_lost and config.alarms.link_lost.covers(device)
            for name in own:
                found = findings[name]._replace(**told) if findings[name].verdict == "bad" else findings[name]
                yield "sensor_lost", name, UNKNOWN if explained else found

    def _channel(self, config: ChamberConfig, name: str, minute: Minute, terms: Terms) -> Finding:
        coverage = self.coverage.get(name) or self.coverage.setdefault(name, Coverage(minute.time - 60))
        reading, period_s, is_judged = minute.readings.get(name), config.period_s(name), name in terms.limits
        if reading is None and not is_gap(minute.time + 60 - coverage.last_heard, period_s):
            return UNKNOWN
        coverage.add(covered_share(reading.polls if reading else 0, period_s), terms.run_id)
        if reading is None:
            return Finding("bad", aspects=("silent",), urgent=is_judged)
        coverage.last_heard = minute.time
        if is_judged and coverage.is_patchy and coverage.has_new_shortfall:
            coverage.has_new_shortfall = False
            return Finding("bad", "patchy", {"share": coverage.lowest}, urgent=True)
        return Finding("good", "back", {"value": reading.mean})
