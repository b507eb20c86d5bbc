"""Model-predictive control: the course of the tank that brings humidity to its target soonest.

The unknowns are the tank's saturation pressure at a few knots, with straight lines between them. In that
variable the moisture balance is linear and so are the tank's limits, which leaves a small quadratic program.
"""

import math
from dataclasses import dataclass

import daqp
import numpy as np

from chamber.model.control.prospect import HORIZON, MINUTES, Limits, Prospect
from chamber.model.psychrometrics import dew_point, saturation_pressure
from chamber.series import Floats

OVERSHOOT = 0.25  # %RH that a plan may use, to arrive sooner
CAUTION = 0.4  # less this many standard deviations of the predicted peak
NEAR = 0.6  # %RH; within this, one set point does as well as a plan
DEADBAND = 0.13  # %RH of expected error that is not worth a write
RESTLESS, REST_MINUTES = 0.3, 15  # more deadband just after a write, and the time in which that fades

_KNOTS = np.array([0, 1, 2, 4, 7, 10, 14, 19, 25, 32, 40, 50, 62, 76, 95, 120, 150, 190, 250, 360.0])
_SPANS = np.diff(_KNOTS)
_PLANNED = int(_KNOTS[-1])
_BASIS = np.array([np.interp(MINUTES, _KNOTS, column) for column in np.eye(len(_KNOTS))[1:]]).T
_CHECKS = np.r_[3:60:3, 60:120:6, 120:240:12, 240 : _PLANNED + 1 : 24]  # minutes at which RH is judged
_WEIGHTS = np.gradient(_CHECKS)
_AGES = np.maximum(_CHECKS[:, None] - np.arange(_PLANNED), 0)  # 1 + how long before each check a minute is
_BEFORE = np.eye(len(_SPANS), k=-1)
_AFTER = np.eye(len(_SPANS))
_SMOOTHNESS = 0.15  # cost of the tank's speed, in %RH of supply a minute, against that of error
_OVERSHOOT_COST = 1e5
_TRIM_GAIN = 0.6  # a trim stays for longer than it is planned over, so it does only part of the work
_EAGERNESS = 1.0  # %RH beyond the target to aim at from afar, so that only the overshoot limit brakes


@dataclass(frozen=True)
class Dial:
    """The set point as it stands."""

    value: float
    step: float  # the smallest change that the controller can store
    minutes_left_alone: float


@dataclass(frozen=True)
class Plan:
    setpoints: Floats  # for each coming minute
    rh: Floats


def plan(view: Prospect, target: float, dial: Dial, limits: Limits) -> Plan:
    current, low, high = dial.value, limits.low, limits.high
    if abs(view.rh - target) < NEAR and (steady := _trim(view, target, dial, low, high[0])):
        return steady
    course = _fastest_course(view, target, low, high)
    if course is None:
        return Plan(np.full(HORIZON, limits.holding), view.at(limits.holding))
    now = saturation_pressure(view.tank.temp)
    pressures = now + _BASIS @ (course - now)
    temps = dew_point(pressures)
    setpoints = _setpoints_for(view, temps, low, high)
    # A set point that moves the tank the same way for the next minutes need not be rewritten.
    soon = MINUTES[: max(3, int(0.7 / min(view.tank.rate(True), view.tank.rate(False))))]
    alike = np.abs(view.tank.path(current, soon) - view.tank.path(setpoints[0], soon)).max() < 0.15
    if alike and low <= current <= high[0]:
        setpoints[0] = current
    return Plan(setpoints, view.following(pressures))


def _trim(view: Prospect, target: float, dial: Dial, low: float, high: float) -> Plan | None:
    """Near the target: one set point, changed seldom. None if that will not do."""
    # Look as far ahead as the tank needs to do 40% of its work.
    span = min(max(int(np.searchsorted(view.pulse.cumsum(), 0.4)), 30), 180)
    current, step = dial.value, dial.step
    errors = view.at(current, span) - target
    value = current
    deadband = DEADBAND + RESTLESS * math.exp(-dial.minutes_left_alone / REST_MINUTES)
    if abs(errors[span // 3 :].mean()) > deadband or not low <= current <= high:
        per_kelvin = (view.at(current + 0.2, span) - view.at(current - 0.2, span)) / 0.4
        value -= _TRIM_GAIN * float(per_kelvin @ errors) / max(float(per_kelvin @ per_kelvin), 1e-9)
        value = min(max(round(value / step) * step, low), high)
        errors = view.at(value, span) - target
    rounding = 0.065 * target * step / 2  # no plan can do better than the controller can store
    if np.abs(errors).max() > max(OVERSHOOT + 0.1, abs(view.rh - target) + 0.1, 0.7 * rounding):
        return None
    return Plan(np.full(HORIZON, value), errors + target)


def _fastest_course(view: Prospect, target: float, low: float, high: Floats) -> Floats | None:
    """The tank's saturation pressure at each knot after the first."""
    unit, now = view.per_rh[0], saturation_pressure(view.tank.temp)
    # x is the change of pressure since now, in %RH; the last unknown is the overshoot that cannot be helped.
    effect = np.append(0, view.pulse)[_AGES] @ _BASIS[:_PLANNED] * (unit / view.per_rh[_CHECKS - 1, None])
    errors = (view.free / view.per_rh)[_CHECKS - 1] - target
    speed = (_AFTER - _BEFORE) / np.sqrt(_SPANS)[:, None]
    count = len(_SPANS)
    hessian = np.zeros((count + 1, count + 1))
    hessian[:count, :count] = effect.T * _WEIGHTS @ effect + _SMOOTHNESS * speed.T @ speed
    hessian[count, count] = _OVERSHOOT_COST
    side = math.copysign(1, target - view.rh)
    beyond = side * _EAGERNESS * (abs(target - view.rh) > 1)
    gradient = np.append(effect.T @ (_WEIGHTS * (errors - beyond)), 0)

    limits, most = _tank_limits(view, low, high)
    allowed = OVERSHOOT - CAUTION * _doubt_of_peak(view, side, low if side > 0 else high[0])
    rows = np.block([[limits, np.zeros((len(limits), 1))], [side * effect, -np.ones((len(effect), 1))]])
    bounds = np.concatenate([most / unit, allowed - side * errors])
    solution, _, status, _ = daqp.solve(hessian, gradient, rows, bounds)
    return np.asarray(now + unit * solution[:count]) if status > 0 and np.isfinite(solution).all() else None


def _doubt_of_peak(view: Prospect, side: float, brake: float) -> float:
    """The standard deviation of where RH would turn, if the tank were sent the other way now."""
    pressures = saturation_pressure(view.tank.path(brake, MINUTES[:_PLANNED]))
    peak = int(np.argmax(side * view.following(pressures)))
    return float(view.moisture.spread(pressures[: peak + 1]) / view.per_rh[peak])


def _tank_limits(view: Prospect, low: float, high: Floats) -> tuple[Floats, Floats]:
    """`rows @ change <= most`: no faster than the heater and chiller, nor than the thermostat at a limit."""
    tank = view.tank
    now = saturation_pressure(tank.temp)
    growth = math.log(saturation_pressure(tank.temp + 0.5) / saturation_pressure(tank.temp - 0.5))
    rows, most = [], []
    for sign, limit in (1, high[_KNOTS[:-1].astype(int)]), (-1, np.full(len(_SPANS), low)):
        factor = np.exp(sign * growth * tank.rate(sign > 0) * _SPANS)
        rows.append(sign * (_AFTER - factor[:, None] * _BEFORE))
        most.append(sign * (factor - 1) * now)
        share = -np.expm1(-_SPANS / tank.lag)
        rows.append(sign * (_AFTER - (1 - share)[:, None] * _BEFORE))
        most.append(sign * share * (saturation_pressure(limit + tank.offset) - now))
    matrix = np.concatenate(rows)
    # A tank that starts outside its limits must be allowed the time that it takes to come in.
    inward = tank.path(min(max(tank.temp - tank.offset, low), high.min()), _KNOTS[1:])
    return matrix, np.maximum(np.concatenate(most), matrix @ (saturation_pressure(inward) - now) + 1e-3)


def _setpoints_for(view: Prospect, temps: Floats, low: float, high: Floats) -> Floats:
    """The set points that make the thermostat follow `temps`."""
    tank = view.tank
    rates = np.diff(temps, prepend=tank.temp)
    setpoints = temps + rates * (tank.lag - 0.5) - tank.offset
    warming = bool(rates[0] > 0)
    slower = rates * (1 if warming else -1) < 0.85 * tank.rate(warming)
    flat_out = int(np.argmax(slower))
    if flat_out >= 10:
        # Ask for all there is: the tank may be faster than is thought.
        setpoints[:flat_out] = high[0] if warming else low
    elif flat_out >= 2:
        setpoints[:flat_out] = setpoints[flat_out - 1] + (0.5 if warming else -0.5)
    elif tank.lag < 5:
        # A relay ignores a set point that is only a minute's travel away.
        setpoints[0] = setpoints[3]
    nearly = np.minimum((high - low) / 8, 0.4)  # so that a relay's ripple does not pull it off a limit
    return np.where(setpoints < low + nearly, low, np.where(setpoints > high - nearly, high, setpoints))
