"""Finds sudden steps in the air's readings, and tracks the disturbance after a door, a load or a move.

A step is the air's own until a witness says otherwise. After a door, the air goes back to what its supply
gives. After a jump of the probe, the reading stays where it went, so the supply's residual equals the step.
"""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from chamber import channels as ch
from chamber.physics.observer import Observer
from chamber.physics.residuals import ewma
from chamber.times import Time

DoorState = Literal["open", "shut", "unknown"]

LEAST_JUMPS = {ch.TEMP: 0.5, ch.RH: 1.8}
_LEAST_PACE = 0.15  # in a minute; an opening that no contact shows can be as slow as this
_SIGMAS, _MEMORY_MINUTES = 5.0, 200  # of the reading's usual change in a minute
_ENDED = 1 / 3  # a step is over when its pace falls to this share of its fastest
_JUMP_MINUTES = 3  # over which a sensor's own lag spreads a jump
_LONGEST_MINUTES = {"shut": _JUMP_MINUTES, "unknown": 10}  # of a jump or a door
_WATCHED_MINUTES = 15  # after a step, in which the residual's noise averages out
_JUMP_SHARES = 0.7, 1.6  # of the step, between which the residual stays after a jump
BY_DOOR = 6  # least jumps; no load keeps so large a change just where a door left it

_RECOVERY = 2.0  # time constants of the chamber's air
_SHORTEST_S = 5400  # walls and boards are slow, however quick the air is
_MIXING = 0.25  # of the recovery


@dataclass
class Step:
    began: Time
    door: DoorState  # as it was when the step began
    least_jump: float
    size: float = 0.0
    fastest: float = 0.0
    minutes: int = 0
    is_over: bool = False
    after: list[float] = field(default_factory=list)  # what was unexplained in each minute since it ended

    @property
    def is_brief(self) -> bool:
        """Return whether it is short enough for a door or a jump, unlike a leak, a load or a move."""
        return self.door == "open" or self.minutes <= _LONGEST_MINUTES[self.door]

    @property
    def may_be_jump(self) -> bool:
        if self.door == "open":
            return abs(self.size) > BY_DOOR * self.least_jump
        return self.minutes <= _JUMP_MINUTES and (abs(self.size) > self.least_jump or not self.is_over)

    @property
    def is_jump(self) -> bool:
        low, high = _JUMP_SHARES  # the sensor's own lag still shows in the first minute
        return len(self.after) >= _JUMP_MINUTES and low < fmean(self.after[1:]) / self.size < high

    def extend(self, change: float, minutes: int, door: DoorState) -> None:
        onward = abs(change) if change * self.size >= 0 or abs(change) > self.fastest else 0.0
        self.is_over = onward < _ENDED * self.fastest and door != "open"
        self.size, self.fastest = self.size + change, max(self.fastest, abs(change))
        self.minutes += 0 if self.is_over else minutes


@dataclass
class StepFinder:
    """This follows one reading, and holds any step in it until that is explained."""

    channel: str
    last: float | None = None
    variance: float = 0.0  # of a minute's change
    minutes: int = 0
    step: Step | None = None

    def add(self, observer: Observer, spacing: int, door: DoorState, witness: float | None) -> Step | None:
        """Take in a minute, and what the supply leaves unexplained. Return any step that is now explained."""
        last, self.last, step = self.last, observer.readings.get(self.channel), self.step
        if self.last is None or last is None:
            self.step = None
            return None
        coarseness = 1.5 * observer.resolution if self.channel == ch.RH else 0  # one digit is no step
        # With the door known to be shut, only a jump needs telling from a leak, and a jump is quick.
        least = coarseness + (LEAST_JUMPS[self.channel] / 2 if door == "shut" else _LEAST_PACE)
        is_sudden = self._is_sudden(self.last - last, spacing, least)
        is_opening = step is not None and step.door == "open" and not step.is_over
        if (door == "open" and not is_opening) or (is_sudden and step is None):
            step = Step(observer.time - 60 * spacing, door, LEAST_JUMPS[self.channel] + coarseness)
        if step and not step.is_over:
            step.extend(self.last - last, spacing, door)
        elif step and witness is not None:
            step.after.append(witness)
        self.step = step
        if step and step.is_over:
            is_plain = step.door == "shut" and step.is_jump  # little else could have made it
            if is_plain or witness is None or not step.may_be_jump or len(step.after) >= _WATCHED_MINUTES:
                self.step = None
        return None if self.step else step

    def _is_sudden(self, change: float, minutes: int, least: float) -> bool:
        most = max(least * minutes, _SIGMAS * self.variance**0.5)
        self.minutes = min(self.minutes + minutes, _MEMORY_MINUTES)
        self.variance = ewma(self.variance, min(abs(change), most) ** 2, minutes, self.minutes)
        return self.minutes > _WATCHED_MINUTES and abs(change) > most


@dataclass
class Disturbance:
    """A disturbance lasts for one recovery time after its last cause.

    What it has left behind is judged once in each recovery time, however long the causes go on.
    """

    last_cause: Time = 0
    may_be_loading: bool = False
    review_at: Time | None = None
    recovery_s: int = 0

    def note(self, observer: Observer, may_leave_load: bool) -> None:
        """Note a door, a load or a move in this minute."""
        self.recovery_s = max(round(60 * _RECOVERY * observer.moisture.constants.air_minutes), _SHORTEST_S)
        self.last_cause, self.may_be_loading = observer.time, may_leave_load or self.may_be_loading
        self.review_at = self.review_at or observer.time + self.recovery_s

    def is_mixing(self, time: int) -> bool:
        """Return whether the last cause is so recent that the air has not yet mixed, nor a loop caught up."""
        return time - self.last_cause < _MIXING * self.recovery_s

    def is_due(self, time: int) -> bool:
        return self.review_at is not None and time >= self.review_at

    def advance(self, time: int) -> None:
        """Once a review has been made, plan the next one or end the disturbance."""
        if self.is_due(time):
            end = self.last_cause + self.recovery_s
            self.review_at, self.may_be_loading = (end, self.may_be_loading) if end > time else (None, False)
