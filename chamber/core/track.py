"""One source of forecasts for one channel: those that are pending, and the calibration of their intervals."""

from typing import NamedTuple

from chamber.records import Prediction, State
from chamber.series import Floats
from forecasting.intervals import AdaptiveConformal

_MEMORY = 400  # errors
# An open door spoils a whole horizon of forecasts at once, and says little about the next ones. So a miss
# counts as at most a little outside its interval, and no interval is much wider than the worst recent error.
_MARGIN = 1.2
_RESOLUTION = 0.02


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
        self._worst = 0.0
        if state:
            self._worst = state["worst"]
            self._conformal.restore(state["conformal"])
            self._pending = {target: Pending(*rest) for target, *rest in state["pending"]}

    def calibrate(self, errors: Floats, doubts: Floats | float = 1.0) -> None:
        """Start from the errors of a trial, unless there are live ones to go by."""
        if self._conformal.half_width() is None:
            self._conformal.remember(errors / doubts)
            self._worst = float(abs(errors).max(initial=0))

    def issue(self, target: int, present: float, changes: Floats, doubt: float = 1.0) -> Prediction:
        path = tuple((present + changes).clip(*self._bounds(present)).tolist())
        if (half_width := self._conformal.half_width(doubt)) is not None:
            half_width = min(half_width, _MARGIN * self._worst)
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
        error = abs(actual - due.predicted)
        self._worst = max(error, self._worst * (1 - 1 / _MEMORY))
        if due.half_width is not None:
            error = min(error, _MARGIN * due.half_width + _RESOLUTION)
        self._conformal.update(error, due.half_width, due.doubt)
        return due

    def _bounds(self, present: float) -> tuple[float, float]:
        # A wet sensor may read over 100 %RH, and then so may its forecast.
        return min(self._limits[0], present), max(self._limits[1], present)

    def state(self) -> State:
        pending = [[target, *rest] for target, rest in self._pending.items()]
        return {"conformal": self._conformal.state(), "worst": self._worst, "pending": pending}
