"""Models the room around the chamber, with its daily cycle, weather and draughts."""

from dataclasses import dataclass
from math import cos, exp, pi, sqrt, tanh
from random import Random

from simulators.design import DAY, HOUR, MINUTE, RoomDesign, seeded_random
from simulators.moist_air import saturation

ROOM_STEP = 30  # seconds between updates


@dataclass(frozen=True, slots=True)
class Ramp:
    """A ramp moves in a straight line to a new level, as weather and slow faults do."""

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


class BoundedNoise:
    """Makes noise with a memory (Ornstein-Uhlenbeck), squashed so that it never passes its limit."""

    def __init__(self, random: Random, limit: float, memory: float) -> None:
        self._random, self._limit = random, limit
        self._kept = exp(-ROOM_STEP / memory)
        self._fresh = 0.5 * sqrt(1 - self._kept**2)
        self._level = random.gauss(0, 0.5)

    def step(self) -> float:
        self._level = self._kept * self._level + self._random.gauss(0, self._fresh)
        return self._limit * tanh(self._level)


class Room:
    """A room models the air outside, and the other disturbances that no controller can foresee."""

    def __init__(self, design: RoomDesign, seed: int, time: int) -> None:
        self._design = design
        random = seeded_random(seed, "room")
        self._warmth = BoundedNoise(random, 1.5, 2 * DAY)
        self._dampness = BoundedNoise(random, 3.0, DAY)
        self._draught = BoundedNoise(random, 0.4, 15 * MINUTE)
        self._flow = BoundedNoise(random, 0.04, HOUR)
        self._mixing = BoundedNoise(random, 0.003, 2 * MINUTE)
        self.extra_temp = self.extra_dew_point = Ramp(0.0, 0.0)
        self.step(time)

    def step(self, time: int) -> None:
        design = self._design
        daily = design.daily_swing * cos(2 * pi * (time - design.warmest_at) / DAY)
        self.temp = (
            design.temp + daily + self._warmth.step() + self._draught.step() + self.extra_temp.at(time)
        )
        dew_point = design.dew_point + 0.3 * daily + self._dampness.step() + self.extra_dew_point.at(time)
        self.vapour = saturation(min(dew_point, self.temp))
        self.rh = 100 * self.vapour / saturation(self.temp)
        # Both are factors: on the supply fan's flow, and on the vapour that reaches the probe in
        # imperfectly mixed air.
        self.flow = 1 + self._flow.step()
        self.mixing = 1 + self._mixing.step()
