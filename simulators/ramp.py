"""A quantity that moves in a straight line to a new level: how slow faults come on."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Ramp:
    before: float
    after: float
    start: float = 0.0
    duration: float = 0.0

    def at(self, time: float) -> float:
        if time >= self.start + self.duration:
            return self.after
        if time <= self.start:
            return self.before
        return self.before + (self.after - self.before) * (time - self.start) / self.duration

    def toward(self, level: float, start: float, duration: float) -> "Ramp":
        return Ramp(self.at(start), level, start, duration)
