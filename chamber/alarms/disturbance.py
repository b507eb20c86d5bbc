"""The one state that doors, loads and moves put the chamber in."""

from dataclasses import dataclass

from chamber.physics.observer import Observer
from chamber.times import Time

_RECOVERY = 2.0  # time constants of the chamber's air
_SHORTEST_S = 5400  # walls and boards are slow, however quick the air is
_MIXING = 0.25  # of the recovery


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
