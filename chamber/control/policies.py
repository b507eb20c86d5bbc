"""Decides on a set point. One policy is for the dew-point tank, and one for a chamber's own RH loop."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from chamber import channels as ch
from chamber.config.chamber import ControlConfig
from chamber.config.standards import Target
from chamber.control import planner
from chamber.control.advice import LoopOffset, TankAdviser, direction
from chamber.control.planner import Bounds, Setpoint
from chamber.physics.observer import Observer
from chamber.physics.psychrometrics import dew_point, relative_humidity, saturation_pressure
from chamber.physics.response import Response
from chamber.series import Floats
from chamber.times import Time

BLIND_REACH = 2.5  # K from the steady value, for a tank whose speed cannot be learnt for want of a sensor
UNPROVEN_REACH = 0.6  # the share of the way to a bound that a sensor may ask for before it has shown life
UNWITNESSED_SHARE = 0.75  # of the tolerance, up to which one probe is believed over the loop's own
LARGEST_OFFSET = 5.0  # %RH; more is no calibration error, but a chamber that cannot follow
_AT_REST_RH, _AT_REST_TEMP, _AT_REST_S = 1.0, 0.5, 5400  # a chamber so steady for so long is at rest
_REACH_AT_REST, _REACH_PER_RH = 0.35, 0.6  # K
_SURFACE_LAG = 20.0  # minutes by which a wall may trail warming air, or lead cooling air
_COLD_BRIDGE = 0.5  # the share of the way from the air to the room at which a door frame may sit
_GUESS_LEEWAY = 1.0  # K above the steady value that a guessed surface always leaves free
_USUAL_TANK_RANGE, _USUAL_RH_RANGE = (2.0, 60.0), (5.0, 100.0)  # the first is clear of freezing
_OUT_OF_REACH, _AT_BOUND = 0.3, 0.6  # a steady value so far beyond a bound, and a set point so near to it
_BOOSTED = 1.0  # K from the steady value, beyond which a set point is called a boost
_ADVISED_STEP = 0.5  # %RH, to which a person is asked to set a loop
_LOOP_SLACK = 0.15  # %RH of a loop's offset that control leaves alone
_HEADING_MINUTES = 60  # ahead, at which it is judged where humidity is heading


class Situation(NamedTuple):
    config: ControlConfig
    observer: Observer
    target: Target
    proven: bool  # the RH sensor has just shown that it is alive
    vouched_for: bool  # by a reference probe or a person
    stalled: bool  # the tank does not follow its set point
    elapsed: int  # minutes since the last decision


@dataclass(frozen=True)
class Decision:
    value: float
    reason: str
    rh: Floats  # to be expected of it
    tank: Floats | None = None  # where a course is planned


def _bounds(config: ControlConfig, usual: tuple[float, float], ceiling: Floats, steady: float) -> Bounds:
    usual_low, usual_high = usual
    low = config.min
    if low is None:
        low = usual_low if config.max is None else min(usual_low, config.max)
    highest = max(usual_high, low) if config.max is None else config.max
    return Bounds(low, np.minimum(np.maximum(np.floor(ceiling * 10) / 10, low), highest), highest, steady)


def _unless_limited(reason: str, value: float, bounds: Bounds) -> str:
    if bounds.steady > bounds.high[0] + _OUT_OF_REACH and value > bounds.high[0] - _AT_BOUND:
        return "condensation" if bounds.high[0] < bounds.highest else "unreachable"
    is_too_dry = bounds.steady < bounds.low - _OUT_OF_REACH and value < bounds.low + _AT_BOUND
    return "unreachable" if is_too_dry else reason


@dataclass
class TankPolicy(TankAdviser):
    unsettled_at: Time = 0  # when the chamber was last off its target, or about to be

    def as_tank(self, now: Situation, setpoint: float) -> float:
        return setpoint

    def steady_value(self, now: Situation, temp: float, disturbance: float) -> float:
        return now.observer.steady_setpoint(now.target.rh, temp, disturbance)

    def bounds(self, now: Situation, temps: Floats, steady: float) -> Bounds:
        """Keep the supply's dew point under every surface, including those that have no sensor."""
        observer, margin, air = now.observer, now.config.condensation_margin, now.observer.temp
        measured = min(air, observer.readings.get(ch.TEMP_TANK, air))
        bridge = _COLD_BRIDGE * max(air - observer.readings.get(ch.AMBIENT_TEMP, air), 0)
        trailing = _SURFACE_LAG * observer.trend()
        # A surface that trails warming air is no colder than that air has been.
        guessed = air - bridge - max(min(trailing, air - min(observer.temps, default=air)), -trailing)
        # Those surfaces meet only the chamber's own air, so the drier that is, the wetter the supply may be.
        wettest = max(float(dew_point(max(observer.moisture.air, 1.0))), steady)
        guessed += max(guessed - margin - wettest, 0)
        # A guess may curb a boost, but it may not put a settled chamber's target out of reach.
        guessed = max(guessed, steady + margin + _GUESS_LEEWAY - max(temps[-1] - air, 0))
        ceiling = min(measured, guessed) - margin - max(observer.dew_tank.offset, 0)
        return _bounds(now.config, _USUAL_TANK_RANGE, ceiling + temps - temps[0], steady)

    def recommend(
        self, now: Situation, response: Response, current: float | None, bounds: Bounds
    ) -> Decision:
        if current is not None and now.stalled:
            return Decision(current, "stalled", response.unaided())
        current = (response.tank.water or 0.0) if current is None else current
        disturbed = now.observer.moisture.mixing_minutes > 0
        value, reason, rh = self.advise(response, now.target, current, bounds, disturbed, now.elapsed)
        return Decision(value, _unless_limited(reason, value, bounds), rh)

    def control(
        self, now: Situation, response: Response, setpoint: Setpoint, bounds: Bounds, holding: float
    ) -> Decision:
        # It never goes further than one write from the holding value, so that a stop can always return to it.
        reach = max((now.config.max_step or math.inf) - setpoint.step / 2, 0)
        reach = reach if now.observer.sources["tank"] == ch.DEW_TANK else min(reach, BLIND_REACH)
        below, above = holding - bounds.low, bounds.high - holding
        if not now.proven:
            below = min(below, max(UNPROVEN_REACH * below, holding - setpoint.value))
            above = np.minimum(above, np.maximum(UNPROVEN_REACH * above, setpoint.value - holding))
        low = round(holding - min(below, reach), 6)
        high = np.maximum(holding + np.minimum(above, reach), low).round(6)
        middle, at_rest = min(max(bounds.steady, low), high[0]), self._reach_at_rest(now, response)
        low = round(max(low, middle - at_rest), 6)
        high = np.maximum(np.minimum(high, middle + at_rest), low).round(6)
        reachable = replace(bounds, low=low, high=high)
        if now.observer.moisture.mixing_minutes:
            # Until the air has mixed after a door, it does not show whether what went in is damp or dry.
            # A boost is not left on meanwhile, since a reading that keeps jumping would prolong it.
            is_boosted = abs(setpoint.value - middle) > _BOOSTED
            plan = planner.left_at(response, reachable.clip(middle if is_boosted else setpoint.value))
        else:
            plan = planner.plan(response, now.target.rh, setpoint, reachable)
        if now.stalled:
            return Decision(plan.setpoint, "stalled", response.unaided())
        value, error, steady = plan.setpoint, response.rh - now.target.rh, bounds.clip(bounds.steady)
        reason = direction(value, setpoint.value, error)
        if abs(value - steady) > _BOOSTED:
            reason = "brake" if (value - steady) * error > 0 else "boost" if value > steady else "dry"
        return Decision(value, _unless_limited(reason, value, bounds), plan.rh, plan.tank)

    def _reach_at_rest(self, now: Situation, response: Response) -> float:
        """Return the furthest that a set point may be from the steady value, in K.

        At rest small moves are enough, and a probe that sticks near the target must not cause large ones.
        """
        observer, error = now.observer, abs(response.rh - now.target.rh)
        is_at_rest = observer.time - max(self.unsettled_at, observer.disturbed_at) > _AT_REST_S
        # A stuck probe misleads the estimate of the walls, so that can prolong a move but not begin one.
        in_walls = 0 if is_at_rest else observer.wall_imbalance
        if max(error, in_walls) > _AT_REST_RH or np.ptp(response.temps) > _AT_REST_TEMP:
            self.unsettled_at, is_at_rest = observer.time, False
        return _REACH_AT_REST + _REACH_PER_RH * error if is_at_rest else math.inf


@dataclass
class RhSetpointPolicy(LoopOffset):
    """Sets a chamber's own RH loop to the target, less that loop's offset. The loop makes the moves."""

    def as_tank(self, now: Situation, setpoint: float) -> float:
        observer = now.observer
        return observer.steady_setpoint(
            setpoint + self.offset, observer.temp, observer.moisture.lasting_disturbance
        )

    def steady_value(self, now: Situation, temp: float, disturbance: float) -> float:
        return now.target.rh - self.offset

    def bounds(self, now: Situation, temps: Floats, steady: float) -> Bounds:
        temp = now.observer.temp
        dry = relative_humidity(saturation_pressure(temp - now.config.condensation_margin), temp)
        return _bounds(now.config, _USUAL_RH_RANGE, np.floor([dry]), steady)

    def recommend(
        self, now: Situation, response: Response, current: float | None, bounds: Bounds
    ) -> Decision:
        target = now.target
        if current is not None:
            return self._decide(
                now, response, Setpoint(current, _ADVISED_STEP, math.inf), bounds, target.rh_tolerance / 3
            )
        # With no set point to read, all that is known is where humidity is heading.
        rh = response.unaided()
        is_off_target = (
            min(abs(rh[_HEADING_MINUTES] - target.rh), abs(response.rh - target.rh)) > target.rh_tolerance
        )
        return Decision(
            bounds.clip(bounds.steady), direction(target.rh, response.rh, 0) if is_off_target else "keep", rh
        )

    def control(
        self, now: Situation, response: Response, setpoint: Setpoint, bounds: Bounds, holding: float
    ) -> Decision:
        return self._decide(now, response, setpoint, bounds, _LOOP_SLACK)

    def _decide(
        self, now: Situation, response: Response, setpoint: Setpoint, bounds: Bounds, slack: float
    ) -> Decision:
        current, most = setpoint.value, LARGEST_OFFSET
        if now.config.mode == "auto" and not now.vouched_for:
            most = min(most, max(UNWITNESSED_SHARE * now.target.rh_tolerance, abs(self.offset)))
        self.observe(response.rh if now.proven else None, current, slack, most, now.elapsed)
        value = bounds.clip(round(bounds.steady / setpoint.step) * setpoint.step)
        if abs(bounds.clip(bounds.steady) - current) <= slack and bounds.clip(current) == current:
            value = current
        reason = _unless_limited(direction(value, current, response.rh - now.target.rh), value, bounds)
        return Decision(value, reason, response.at(self.as_tank(now, value)))
