"""One source of forecasts for one channel: those that are pending, and the calibration of their intervals."""

from typing import NamedTuple

from chamber.records import Prediction, State
from chamber.series import Floats
from forecasting.intervals import AdaptiveConformal

_MEMORY = 400  # errors


class Pending(NamedTuple):
    predicted: float
    half_width: float | None
    doubt: float
    no_change: float


class Track:
    def __init__(self, limits: tuple[float, float], state: State | None = None) -> None:
        self._limits = limits
        self._conformal = AdaptiveConformal(memory=_MEMORY)
        self._pending: dict[int, Pending] = {}
        if state:
            self._conformal.restore(state["conformal"])
            self._pending = {target: Pending(*rest) for target, *rest in state["pending"]}

    def calibrate(self, errors: Floats) -> None:
        """Start from the errors of a trial, unless there are live ones to go by."""
        if self._conformal.half_width() is None:
            self._conformal.remember(errors)

    def issue(self, target: int, present: float, changes: Floats, doubt: float = 1.0) -> Prediction:
        path = tuple((present + changes).clip(*self._bounds(present)).tolist())
        half_width = self._conformal.half_width(doubt)
        self._pending[target] = Pending(path[-1], half_width, doubt, present)
        return Prediction(path[-1], *self.interval(self._pending[target]), present, path)

    def interval(self, pending: Pending) -> tuple[float | None, float | None]:
        predicted, half_width, _, present = pending
        if half_width is None:
            return None, None
        lowest, highest = self._bounds(present)
        return max(predicted - half_width, lowest), min(predicted + half_width, highest)

    def settle(self, time: int, actual: float | None) -> Pending | None:
        """The forecast for this minute, if there is one and it can be scored. Older ones are dropped."""
        due = self._pending.get(time)
        self._pending = {target: pending for target, pending in self._pending.items() if target > time}
        if due is None or actual is None:
            return None
        self._conformal.update(actual - due.predicted, due.half_width, due.doubt)
        return due

    def _bounds(self, present: float) -> tuple[float, float]:
        # A wet sensor may read over 100 %RH, and then so may its forecast.
        return min(self._limits[0], present), max(self._limits[1], present)

    def state(self) -> State:
        pending = [[target, *rest] for target, rest in self._pending.items()]
        return {"conformal": self._conformal.state(), "pending": pending}
