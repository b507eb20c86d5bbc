"""Gives set-point advice that a person can follow: a few rounded moves, each with its reason."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from chamber.channels import RH
from chamber.config.standards import Target
from chamber.control.planner import Bounds
from chamber.physics.observer import Observer
from chamber.physics.psychrometrics import GROWTH_PER_KELVIN
from chamber.physics.response import HORIZON, Response, minutes_until_within
from chamber.records import Advice
from chamber.series import Floats

BOOST = 4.0  # K beyond the steady value: most of the gain, and little harm if it is left on too long
WORTH_MINUTES = 20  # a boost must save this much, since it takes a second visit
REST_MINUTES = 45  # between the end of one boost and the start of another
AT_REST_MINUTES = 90  # for which a chamber's own loop must have stood still before its offset is believed
_SETTLED_DRIFT = 0.15  # %RH between the two halves of that time, within which the loop has stood still
_SAME_VALUE, _VISIBLE_ERROR = 0.05, 0.5  # of a set point, and in %RH
_COARSE_STEP, _FINE_STEP, _ROOM_FOR_COARSE = 0.5, 0.1, 0.3  # K: advice is coarse where there is so much slack
_BOOST_STEP = 1.0  # K
_ARRIVAL_MINUTES = 60  # a boost ends when RH would come well into tolerance within this time without it
REVIEW_MINUTES = 10  # for which advice stands while nothing changes
_SAME_RH, _SAME_TEMP, _SAME_SETPOINT = 0.5, 0.2, 0.09  # smaller changes do not call for a review


@dataclass
class StandingAdvice:
    """Holds the last advice and what it rested on. Repeating it saves a long look ahead in every minute."""

    advice: Advice
    rh: float
    temp: float
    target: Target
    concerns: list[str]  # the channels that were out of tolerance, and the faulty parts

    def repeated(
        self, observer: Observer, setpoint: float | None, target: Target, concerns: list[str]
    ) -> Advice | None:
        """Return the same advice for this minute, or None if it is due for a review."""
        advice, time = self.advice, observer.time
        if not (
            0 < time - advice.time < 60 * REVIEW_MINUTES
            and abs(observer.readings[RH] - self.rh) < _SAME_RH
            and abs(observer.temp - self.temp) < _SAME_TEMP
            and abs((setpoint or 0) - (advice.current or 0)) < _SAME_SETPOINT
            and (target, concerns) == (self.target, self.concerns)
        ):
            return None
        return replace(
            advice,
            time=time,
            value=setpoint if setpoint is not None and advice.reason == "keep" else advice.value,
            current=setpoint,
            ready_with=advice.ready_with and max(advice.ready_with, time),
            ready_without=advice.ready_without and max(advice.ready_without, time),
        )


def direction(value: float, current: float, error: float) -> str:
    """Say why a set point should move, in terms of the `error` that a person sees in the reading."""
    if abs(value - current) < _SAME_VALUE:
        return "keep"
    if (value - current) * error > 0 and abs(error) > _VISIBLE_ERROR:
        return "brake"
    return "raise" if value > current else "lower"


@dataclass
class TankAdviser:
    """Advises the steady value, after one boost where that saves time. It keeps to what it has said."""

    steady: float | None = None
    boost: float | None = None
    rest_minutes: int = 0  # until another boost may be advised
    target: float | None = None

    def advise(
        self,
        response: Response,
        target: Target,
        current: float,
        bounds: Bounds,
        disturbed: bool,
        elapsed: int,
    ) -> tuple[float, str, Floats]:
        """Return the set point, the reason, and the humidity to expect if the advice is followed."""
        if target.rh != self.target:
            self.steady, self.boost, self.rest_minutes, self.target = None, None, 0, target.rh
        self.rest_minutes = max(self.rest_minutes - elapsed, 0)
        low, high, steady = bounds.low, float(bounds.high[0]), bounds.clip(bounds.steady)
        slack = max(target.rh_tolerance / 2 / (GROWTH_PER_KELVIN * target.rh), _FINE_STEP)  # K
        if self.steady is None or abs(self.steady - steady) > slack or not low <= self.steady <= high:
            self.steady = _rounded(
                steady, _COARSE_STEP if slack >= _ROOM_FOR_COARSE else _FINE_STEP, low, high
            )
        value = current if abs(current - steady) <= slack and low <= current <= high else self.steady
        rh = response.at(value)
        wait = minutes_until_within(response.rh, rh, target.rh, target.rh_tolerance)

        if self.boost is not None:
            side = math.copysign(1, self.boost - self.steady)
            if wait == 0 or _arrives(rh, target, side) or not low <= self.boost <= high:
                self.boost, self.rest_minutes = None, REST_MINUTES
        elif not self.rest_minutes and not disturbed and (wait is None or wait >= 2 * WORTH_MINUTES):
            self.boost = _worthwhile_boost(response, target, rh, self.steady, bounds)
        if self.boost is not None:
            reason = "boost" if self.boost > self.steady else "dry"
            return self.boost, reason, _boosted(response, target, self.boost, self.steady)
        if self.rest_minutes and value != current:
            return value, "settle", rh
        return value, direction(value, current, response.rh - target.rh), rh


def _worthwhile_boost(
    response: Response, target: Target, rh: Floats, steady: float, bounds: Bounds
) -> float | None:
    """Return a boost if it saves enough time. `rh` is what the steady value alone would give."""
    side = math.copysign(1, target.rh - response.rh)
    boost = _rounded(steady + side * BOOST, _BOOST_STEP, bounds.low, float(bounds.high[0]))
    if side * (boost - steady) < _BOOST_STEP or _arrives(rh, target, side):
        return None
    wait, sooner = (
        minutes_until_within(response.rh, course, target.rh, target.rh_tolerance)
        for course in (rh, _boosted(response, target, boost, steady))
    )
    return boost if sooner is not None and (wait or HORIZON) - sooner >= WORTH_MINUTES else None


def _arrives(rh: Floats, target: Target, side: float) -> bool:
    """Say whether this course soon comes well into tolerance, moving to `side`."""
    return bool((side * (rh[:_ARRIVAL_MINUTES] - target.rh)).max() > -target.rh_tolerance / 3)


def _boosted(response: Response, target: Target, boost: float, steady: float) -> Floats:
    """Return RH if the boost is kept until RH reaches the target, where it is taken to stay."""
    rh = response.at(boost)
    reached = math.copysign(1, boost - steady) * (rh - target.rh) >= 0
    return np.where(np.logical_or.accumulate(reached), target.rh, rh)


def _rounded(value: float, step: float, low: float, high: float) -> float:
    rounded = round(value / step) * step
    if rounded > high:
        rounded = math.floor(high / step) * step
    return round(max(rounded, low), 2)


@dataclass
class LoopOffset:
    """Learns how far a chamber's own humidity loop settles from its set point, by the daemon's sensor."""

    offset: float = 0.0
    setpoint: float | None = None
    readings: list[float] = field(default_factory=list)

    def observe(self, rh: float | None, setpoint: float, least: float, most: float, elapsed: int) -> None:
        """Learn the offset, in changes of at least `least` %RH and up to `most` %RH in all."""
        if rh is None or setpoint != self.setpoint:
            self.readings = []
        self.setpoint = setpoint
        if rh is not None:
            self.readings = (self.readings + [round(rh, 3)] * elapsed)[-AT_REST_MINUTES:]
        if len(self.readings) == AT_REST_MINUTES:
            early, late = np.reshape(self.readings, (2, -1)).mean(axis=1).tolist()
            if abs(late - early) < _SETTLED_DRIFT and abs(late - setpoint - self.offset) > least:
                self.offset = min(max(late - setpoint, -most), most)
