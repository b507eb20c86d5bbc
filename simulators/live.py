"""A plant that keeps pace with a clock."""

import time
from collections.abc import Callable

from simulators.plant import Plant

MAX_SPEED = 10_000


class LivePlant:
    """Runs a plant on from where it is, at `speed` simulated seconds to each second of `clock`."""

    def __init__(self, plant: Plant, speed: float, clock: Callable[[], float] = time.monotonic) -> None:
        if not 0 < speed <= MAX_SPEED:
            raise ValueError(f"the speed must be above 0 and at most {MAX_SPEED}, not {speed:g}")
        self.speed = speed
        self.writes = 0
        self._plant, self._clock = plant, clock
        self._first_second, self._started = plant.seconds, clock()

    def now(self) -> Plant:
        """The plant, brought up to this moment."""
        due = self._first_second + int((self._clock() - self._started) * self.speed)
        self._plant.advance(max(0, due - self._plant.seconds))
        return self._plant

    def write(self, channel: str, value: float) -> None:
        self.now().write(channel, value)
        self.writes += 1
