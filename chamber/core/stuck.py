"""Tells a stuck humidity sensor from a steady chamber: only the first stands still when it should move."""

from chamber.records import State

STILL = 0.1  # %RH that a reading may wander without counting as having moved
ON_TARGET = 0.08  # nothing is done about an error this small, so a sensor stuck here does no harm
# How far the model must expect humidity to have gone, in %RH, before the sensor is disbelieved.
MISSED_BY_FROZEN = 0.8  # a sensor that used to flicker, and has stopped
MISSED_BY = 1.5  # any other
TURNING_MINUTES = 12  # for which humidity may stand still at a peak
LONGEST_LAG = 60  # minutes
MOST_PATIENCE = 3.0  # %RH more, in that time, for a chamber that may only be slower than the model thinks
FIRST_LIVELINESS = 0.82  # from which three lively minutes show that a sensor flickers
DOOR_MINUTES = 4  # after a jump, for the air to mix


class SensorWatch:
    def __init__(self, state: State | None = None) -> None:
        state = state or {}
        self.stuck: bool = state.get("stuck", False)
        self._step: float | None = state.get("step")  # the smallest change ever seen
        self._anchor: float | None = state.get("anchor")  # the reading around which it has stood still
        self._range: list[float] | None = state.get("range")  # of the last minute's readings
        self._flat_minutes: int = state.get("flat_minutes", 0)
        # The share of minutes in which it changes.
        self._liveliness: float = state.get("liveliness", FIRST_LIVELINESS)
        self._jumped: bool = state.get("jumped", False)  # and has not moved since
        self._still_minutes = 0
        self._since_jump = DOOR_MINUTES

    def state(self) -> State:
        return {
            "stuck": self.stuck,
            "step": self._step,
            "anchor": self._anchor,
            "range": self._range,
            "flat_minutes": self._flat_minutes,
            "liveliness": self._liveliness,
            "jumped": self._jumped,
        }

    @property
    def resolution(self) -> float:
        """The step of a sensor whose noise is too small to smooth its steps away; else 0."""
        return 0.0 if self._step is None or self._flickers else min(self._step, 1.0)

    @property
    def proven(self) -> bool:
        """Whether the sensor has shown just now that it is alive."""
        return not self._jumped and self._flat_minutes < (1 if self._flickers else 5)

    @property
    def frozen(self) -> bool:
        """Whether a sensor that used to flicker has stopped, which is a warning before it is proof."""
        return self._flickers and self._flat_minutes >= 2

    @property
    def disturbed(self) -> bool:
        """Whether the reading has just jumped, as when the door is open."""
        return self._since_jump < DOOR_MINUTES

    @property
    def _flickers(self) -> bool:
        return self._liveliness > 0.9

    def moved(self, mean: float, low: float, high: float, noise: float) -> bool:
        """Take in a minute. True if the reading has left the place where it stood."""
        last_low, last_high = self._range or (low, high)
        changes = [high - low, low - last_high, last_low - high]
        if seen := [change for change in changes if change > 1e-6]:
            self._step = min(*seen, self._step or 1.0)
            self._liveliness += (1 / (self._flat_minutes + 1) ** 2 - self._liveliness) / 5
            self._flat_minutes = 0
        else:
            self._flat_minutes += 5 if self._range is None else 1
        self._range = [low, high]
        self._still_minutes += 1
        self._since_jump += 1
        if self._anchor is not None and abs(mean - self._anchor) < max(
            STILL - 1e-6, 3 * noise * self._flickers
        ):
            return False
        self._anchor, self._still_minutes, self.stuck, self._jumped = mean, 0, False, False
        return True

    def jumped(self) -> None:
        self._jumped, self._since_jump = True, 0

    def compare(self, expected: float, doubt: float) -> None:
        """`expected` is where the model alone says that humidity has gone since the reading last moved."""
        if self._anchor is None:
            return
        if self._flat_minutes and self._flickers:
            enough = MISSED_BY_FROZEN
        elif self._still_minutes < TURNING_MINUTES:
            return
        else:
            patience = min(2 * doubt, MOST_PATIENCE) if self._still_minutes < LONGEST_LAG else 0
            enough = MISSED_BY + patience + self.resolution
        self.stuck |= bool(abs(expected - self._anchor) > enough)
