"""Set-point advice that a person can follow: a few rounded moves, each with its reason."""

import math
from collections import deque

import numpy as np

from chamber.channels import DEW_TANK_SETPOINT, unit
from chamber.config.target import Target
from chamber.model.control.prospect import HORIZON, Limits, Prospect
from chamber.records import State
from chamber.series import Floats

BOOST = 4.0  # K beyond the steady value: most of the gain, and little harm if it is left on too long
WORTH_MINUTES = 20  # a boost must save this much, since it takes a second visit
REST_MINUTES = 45  # between the end of one boost and the start of another
AT_REST_MINUTES = 90  # for which a chamber's own loop must have stood still before its offset is believed

REASONS = {
    "keep": "",
    "raise": "humidity would otherwise stay too low",
    "lower": "humidity would otherwise stay too high",
    "boost": "humidity is too low, and going beyond the steady value for a while brings it up sooner",
    "dry": "humidity is too high, and going below the steady value for a while brings it down sooner",
    "brake": "humidity is coming in fast, and would otherwise overshoot",
    "settle": "the boost has done its work, and more would overshoot",
    "condensation": "any higher and water could condense on the coldest surface",
    "stalled": "the tank is not following its set point, so check its chiller and heater",
    "unreachable": "this is the limit, and the target is beyond it",
}


def describe(
    channel: str, value: float, current: float | None, reason: str, waits: tuple[int | None, int | None]
) -> str:
    """The advice in English. `waits` are the minutes until tolerance, with the change and without."""
    name = "the dew-point tank" if channel == DEW_TANK_SETPOINT else "the RH set point"
    stays = reason == "keep" or (current is not None and abs(value - current) < 0.05)
    action = f"Keep {name} at" if stays else f"Set {name} to"
    why = f": {REASONS[reason]}" if REASONS[reason] else ""
    outcome = _wait(waits[0]).capitalize()
    if not stays and waits[0] != waits[1]:
        outcome += f"; without the change, {_wait(waits[1])}"
    return f"{action} {value:g} {unit(channel)}{why}. {outcome}."


def _wait(minutes: int | None) -> str:
    if minutes is None:
        return f"not in tolerance for good within {HORIZON // 60} h"
    if minutes == 0:
        return "in tolerance now"
    return (
        f"in tolerance in about {minutes} min"
        if minutes < 100
        else f"in tolerance in about {minutes / 60:.1f} h"
    )


class TankAdviser:
    """Advises the steady value, after one boost where that saves time. It keeps to what it has said."""

    def __init__(self, state: State | None = None) -> None:
        state = state or {}
        self._steady: float | None = state.get("steady")
        self._boost: float | None = state.get("boost")
        self._rest: int = state.get("rest", 0)
        self._target: float | None = state.get("target")

    def state(self) -> State:
        return {"steady": self._steady, "boost": self._boost, "rest": self._rest, "target": self._target}

    def advise(
        self, view: Prospect, target: Target, current: float, limits: Limits, disturbed: bool
    ) -> tuple[float, str, Floats]:
        """The set point, the reason, and the humidity to expect if the advice is followed."""
        if target.rh != self._target:
            self._steady, self._boost, self._rest, self._target = None, None, 0, target.rh
        self._rest = max(self._rest - 1, 0)
        low, high, steady = limits.low, float(limits.high[0]), limits.holding
        # Half the tolerance, at the 6.5% that vapour pressure grows for each kelvin.
        slack = max(target.rh_tolerance / 2 / (0.065 * target.rh), 0.1)
        if self._steady is None or abs(self._steady - steady) > slack or not low <= self._steady <= high:
            self._steady = _rounded(steady, 0.5 if slack >= 0.3 else 0.1, low, high)
        value = current if abs(current - steady) <= slack and low <= current <= high else self._steady
        rh = view.at(value)
        wait = view.minutes_until_within(rh, target.rh, target.rh_tolerance)

        if self._boost is not None:
            side = math.copysign(1, self._boost - self._steady)
            if wait == 0 or _arrives(rh, target, side) or not low <= self._boost <= high:
                self._boost, self._rest = None, REST_MINUTES
        elif not self._rest and not disturbed and (wait is None or wait >= 2 * WORTH_MINUTES):
            self._boost = _worthwhile_boost(view, target, rh, self._steady, limits)
        if self._boost is not None:
            reason = "boost" if self._boost > self._steady else "dry"
            return self._boost, reason, _boosted(view, target, self._boost, self._steady)
        if value == current:
            return value, "keep", rh
        return value, "settle" if self._rest else "raise" if value > current else "lower", rh


def _worthwhile_boost(
    view: Prospect, target: Target, rh: Floats, steady: float, limits: Limits
) -> float | None:
    """`rh` is what the steady value alone would give."""
    side = math.copysign(1, target.rh - rh[30])
    boost = _rounded(steady + side * BOOST, 1.0, limits.low, float(limits.high[0]))
    if side * (boost - steady) < 1 or _arrives(rh, target, side):
        return None
    wait, sooner = (
        view.minutes_until_within(course, target.rh, target.rh_tolerance)
        for course in (rh, _boosted(view, target, boost, steady))
    )
    return boost if sooner is not None and (wait or HORIZON) - sooner >= WORTH_MINUTES else None


def _arrives(rh: Floats, target: Target, side: float) -> bool:
    """Whether this course comes well into tolerance within the hour, moving to `side`."""
    return bool((side * (rh[:60] - target.rh)).max() > -target.rh_tolerance / 3)


def _boosted(view: Prospect, target: Target, boost: float, steady: float) -> Floats:
    """RH if the boost is kept until it is no longer needed; after that it is taken to stay in tolerance."""
    rh = view.at(boost)
    reached = math.copysign(1, boost - steady) * (rh - target.rh) >= 0
    return np.where(np.logical_or.accumulate(reached), target.rh, rh)


def _rounded(value: float, step: float, low: float, high: float) -> float:
    rounded = round(value / step) * step
    if rounded > high:
        rounded = math.floor(high / step) * step
    return round(max(rounded, low), 2)


class LoopOffset:
    """How far a chamber's own humidity loop settles from its set point, by the sensor that is read here."""

    def __init__(self, state: State | None = None) -> None:
        self.offset: float = (state or {}).get("offset", 0.0)
        self._setpoint: float | None = None
        self._readings: deque[float] = deque(maxlen=AT_REST_MINUTES)

    def state(self) -> State:
        return {"offset": self.offset}

    def observe(self, rh: float | None, setpoint: float | None, least: float) -> None:
        """`least` is the smallest change of offset, in %RH, that is worth acting on."""
        readings = self._readings
        if rh is None or setpoint != self._setpoint:
            readings.clear()
        self._setpoint = setpoint
        if rh is None or setpoint is None:
            return
        readings.append(rh)
        if len(readings) == AT_REST_MINUTES:
            early, late = np.reshape(readings, (2, -1)).mean(axis=1).tolist()
            if abs(late - early) < 0.15 and abs(late - setpoint - self.offset) > least:
                # More than this is no calibration error, but a chamber that cannot follow.
                self.offset = min(max(late - setpoint, -5), 5)
