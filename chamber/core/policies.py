"""What a set point should be now: one policy for the dew-point tank, and one for a chamber's own RH loop."""

import math
from dataclasses import dataclass, replace

import numpy as np

from chamber.channels import DEW_TANK
from chamber.config.control import ControlConfig
from chamber.config.target import Target
from chamber.core.advice import LoopOffset, TankAdviser
from chamber.core.tracker import Tracker
from chamber.model.control import mpc
from chamber.model.control.mpc import Dial
from chamber.model.control.prospect import Limits, Prospect
from chamber.model.psychrometrics import dew_point, relative_humidity, saturation_pressure, vapour_pressure
from chamber.records import State
from chamber.series import Floats

BLIND_REACH = 2.5  # K from the holding value, for a tank whose speed cannot be learnt for want of a sensor
UNPROVEN_REACH = 0.6  # the share of the way to a limit that a sensor may ask for before it has shown life


@dataclass(frozen=True)
class Decision:
    value: float
    reason: str
    rh: Floats  # to be expected of it
    setpoints: Floats | None = None  # where a course is planned


def _limits(config: ControlConfig, usual: tuple[float, float], ceiling: Floats, steady: float) -> Limits:
    low = min(usual[0], config.max or math.inf) if config.min is None else config.min
    highest = max(usual[1], low) if config.max is None else config.max
    return Limits(low, np.minimum(np.maximum(np.floor(ceiling * 10) / 10, low), highest), highest, steady)


def _direction(value: float, current: float) -> str:
    return "keep" if abs(value - current) < 0.05 else "raise" if value > current else "lower"


def _unless_limited(reason: str, value: float, limits: Limits) -> str:
    if limits.steady > limits.high[0] + 0.3 and value > limits.high[0] - 0.6:
        return "condensation" if limits.high[0] < limits.highest else "unreachable"
    return "unreachable" if limits.steady < limits.low - 0.3 and value < limits.low + 0.6 else reason


class TankPolicy:
    def __init__(self, config: ControlConfig, tracker: Tracker, state: State | None) -> None:
        self._config, self._tracker, self._adviser = config, tracker, TankAdviser(state)

    def state(self) -> State:
        return self._adviser.state()

    def as_tank(self, setpoint: float) -> float:
        return setpoint

    def limits(self, target: Target, temps: Floats) -> Limits:
        steady = self._tracker.steady_setpoint(target.rh, temps[-1])
        ceiling = self._tracker.dry_ceiling(temps, steady, self._config.condensation_margin)
        return _limits(self._config, (2.0, 60.0), ceiling, steady)  # by default, clear of freezing

    def advise(self, view: Prospect, target: Target, current: float | None, limits: Limits) -> Decision:
        if current is not None and (view.tank.stalled or view.tank.frozen):
            return Decision(current, "stalled", view.free / view.per_rh)
        current = view.tank.water if current is None else current
        value, reason, rh = self._adviser.advise(
            view, target, current, limits, self._tracker.sensor.disturbed
        )
        return Decision(value, _unless_limited(reason, value, limits), rh)

    def control(self, view: Prospect, target: Target, dial: Dial, limits: Limits) -> Decision:
        holding, current = limits.holding, dial.value
        # Never further than one write from the holding value, so that a stop can always return to it.
        reach = (self._config.max_step or math.inf) - dial.step / 2
        reach = reach if self._tracker.tank_channel == DEW_TANK else min(reach, BLIND_REACH)
        below, above = holding - limits.low, limits.high - holding
        if not self._tracker.sensor.proven:
            kept = 0.0 if self._tracker.sensor.frozen else current - holding
            below = min(below, max(UNPROVEN_REACH * below, -kept))
            above = np.minimum(above, np.maximum(UNPROVEN_REACH * above, kept))
        low = round(holding - min(below, max(reach, 0)), 6)
        high = np.maximum(holding + np.minimum(above, max(reach, 0)), low).round(6)
        plan = mpc.plan(view, target.rh, dial, replace(limits, low=low, high=high))

        value = float(plan.setpoints[0])
        if view.tank.stalled:
            return Decision(value, "stalled", view.free / view.per_rh)
        reason = _direction(value, current)
        if abs(value - holding) > 1:
            reason = "boost" if value > holding else "dry"
            reason = reason if (value > holding) == (target.rh > view.rh) else "brake"
        return Decision(value, _unless_limited(reason, value, limits), plan.rh, plan.setpoints)


class RhSetpointPolicy:
    """The chamber's own loop makes the moves, so it is only told the target, less that loop's offset."""

    def __init__(self, config: ControlConfig, tracker: Tracker, state: State | None) -> None:
        self._config, self._tracker, self._loop = config, tracker, LoopOffset(state)

    def state(self) -> State:
        return self._loop.state()

    def as_tank(self, setpoint: float) -> float:
        """The loop is modelled as a tank at the dew point that its set point stands for."""
        return float(dew_point(vapour_pressure(setpoint, self._tracker.temp)))

    def limits(self, target: Target, temps: Floats) -> Limits:
        temp = self._tracker.temp
        dry = relative_humidity(saturation_pressure(temp - self._config.condensation_margin), temp)
        return _limits(self._config, (5.0, 100.0), np.floor([dry]), target.rh - self._loop.offset)

    def advise(self, view: Prospect, target: Target, current: float | None, limits: Limits) -> Decision:
        if current is not None:
            return self._decide(view, target, current, limits, 0.5, target.rh_tolerance / 3)
        # With no set point to read, all that is known is where humidity is heading.
        rh = view.at(view.tank.temp)
        astray = min(abs(rh[60] - target.rh), abs(view.rh - target.rh)) > target.rh_tolerance
        return Decision(limits.holding, _direction(target.rh, rh[60]) if astray else "keep", rh)

    def control(self, view: Prospect, target: Target, dial: Dial, limits: Limits) -> Decision:
        return self._decide(view, target, dial.value, limits, dial.step, 0.15)

    def _decide(
        self, view: Prospect, target: Target, current: float, limits: Limits, step: float, slack: float
    ) -> Decision:
        self._loop.observe(view.rh if self._tracker.sensor.proven else None, current, slack)
        value = min(max(round(limits.steady / step) * step, limits.low), limits.high[0])
        if abs(limits.holding - current) <= slack and limits.low <= current <= limits.high[0]:
            value = current
        reason = _unless_limited(_direction(value, current), value, limits)
        return Decision(value, reason, view.at(self.as_tank(value)))
