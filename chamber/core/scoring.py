"""Keeping the score of forecasts as they fall due."""

import math
from dataclasses import dataclass

from chamber.records import Score, Skill


@dataclass
class Tally:
    """Sums in which each score fades, by a factor of e over the next `memory` scores."""

    memory: int
    count: int = 0
    weight: float = 0.0
    squared: float = 0.0
    no_change_squared: float = 0.0
    intervals: float = 0.0
    held: float = 0.0

    def add(self, score: Score) -> None:
        kept = 1 - 1 / self.memory
        self.count += 1
        self.weight = kept * self.weight + 1
        self.squared = kept * self.squared + (score.predicted - score.actual) ** 2
        self.no_change_squared = kept * self.no_change_squared + (score.no_change - score.actual) ** 2
        if score.lower is not None and score.upper is not None:
            self.intervals = kept * self.intervals + 1
            self.held = kept * self.held + (score.lower <= score.actual <= score.upper)

    def skill(self) -> Skill | None:
        if not self.count:
            return None
        return Skill(
            self.count,
            math.sqrt(self.squared / self.weight),
            math.sqrt(self.no_change_squared / self.weight),
            self.held / self.intervals if self.intervals else None,
        )
