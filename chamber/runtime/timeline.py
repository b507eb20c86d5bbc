"""Gives each tick its deadline and its time stamp. It reads no clock itself.

Deadlines are monotonic. Stamps follow the wall clock, but never repeat or go back by themselves.
"""

from math import floor

from chamber.records import Event

# Smaller differences from the wall clock are scheduling jitter.
CLOCK_STEP_S = 2
# Stamps that are ahead of the wall clock stand still for one tick in this many, until it catches up.
SLEW_TICKS = 10
# With the clock behind the record, nobody knows how long the daemon was off. This leaves a visible gap.
UNKNOWN_OUTAGE_S = 120
# An accelerated tick is shorter than one request to the page, so this many may be made up for afterwards.
MOST_MADE_UP = 60


class Timeline:
    def __init__(
        self, monotonic: float, wall: float, last_stored: int | None, speed: float = 1, may_slow: bool = False
    ) -> None:
        """Set up the ticks. With `may_slow`, accelerated time slows on a busy computer, and misses none."""
        self._speed, self._slows = speed, may_slow and speed != 1
        self._origin = monotonic - wall % 1 / speed
        self._ticks = 0
        self.ahead = 0  # of the wall clock, in seconds
        self.missed = 0
        self.now = floor(wall)
        if last_stored is not None and last_stored > self.now:
            is_behind = speed == 1 and last_stored - self.now > CLOCK_STEP_S
            self.now = last_stored + (UNKNOWN_OUTAGE_S if is_behind else 0)

    @property
    def deadline(self) -> float:
        """Return the monotonic time of the next tick."""
        return self._origin + (self._ticks + 1) / self._speed

    def skip_to(self, monotonic: float) -> None:
        """Pass over the time that start-up took, which is no missed tick."""
        elapsed = floor((monotonic - self._origin) * self._speed) - self._ticks
        self._ticks += elapsed
        # Accelerated time starts only now.
        self.now += elapsed if self._speed == 1 else 0

    def return_to(self, monotonic: float, wall: float) -> None:
        """Go back to the wall clock's time, once the stamps since it jumped ahead have been set aside."""
        self._origin, self._ticks, self.ahead, self.now = monotonic - wall % 1, 0, 0, floor(wall)

    def tick(self, monotonic: float, wall: float) -> list[Event]:
        """Move `now` on, unless this tick is given up so that the wall clock can catch up."""
        position = (monotonic - self._origin) * self._speed
        elapsed = max(1, floor(position - min(self._speed - 1, MOST_MADE_UP)) - self._ticks)
        self._ticks += elapsed
        elapsed = 1 if self._slows else elapsed
        self.missed += elapsed - 1
        self.now += elapsed
        if self._speed != 1:
            return []
        late = [Event(self.now, "gap", figures={"seconds": elapsed - 1})]
        return (late if elapsed > 1 else []) + self._follow(wall - (position - self._ticks))

    def _follow(self, wall: float) -> list[Event]:
        ahead = round(self.now - wall)
        step, self.ahead = self.ahead - ahead, max(ahead, 0)
        events = []
        if ahead <= -CLOCK_STEP_S:
            self.now -= ahead
        elif ahead >= CLOCK_STEP_S and self._ticks % SLEW_TICKS == 0:
            self.now -= 1
            self.ahead -= 1
        if step <= -CLOCK_STEP_S and ahead >= CLOCK_STEP_S:
            events.append(Event(self.now, "clock", reason="behind", figures={"seconds": ahead}))
        elif step >= CLOCK_STEP_S:
            events.append(Event(self.now, "clock", reason="forward", figures={"seconds": step}))
        return events
