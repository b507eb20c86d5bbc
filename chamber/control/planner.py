"""Finds, by model-predictive control, the tank's course that brings humidity to its target soonest.

The unknowns are the tank's saturation pressure at a few knots, with straight lines between them. In that
variable the moisture balance is linear and so are the tank's limits, which leaves a small quadratic program.
Near the target, one least-squares step of the set point takes its place, so that writes are few.
"""

import math
from dataclasses import dataclass

import daqp
import numpy as np

from chamber.physics.balance import convolve
from chamber.physics.psychrometrics import GROWTH_PER_KELVIN, dew_point, saturation_pressure
from chamber.physics.response import MINUTES, Response
from chamber.physics.tank import Tank
from chamber.physics.tank_fit import MOVING
from chamber.series import Floats

# The quadratic program. Errors are in %RH.
_ARRIVED = 1.0  # within this error the plan stops hurrying, and aims to stay
_AIM_BEYOND = 1.0  # the target, while hurrying, so that only the limit on overshoot brakes
_OVERSHOOT, _OVERSHOOT_ONCE_ARRIVED = 0.38, 0.8  # that a plan may use
_BACK_OFF = 0.2  # the share of the braking distance by which its prediction may be wrong
_MOVE_COST, _MOVE_COST_ONCE_ARRIVED = 0.15, 1.0  # of the tank's speed, in %RH of supply a minute
_OVERSHOOT_COST = 1e5
_LEAST_LOAD, _LOAD_MINUTES = 3.0, 60  # a larger disturbance is a load, which may fade this quickly
_BRAKING_MINUTES = 180  # within which RH is expected to turn
_SOLVER_MARGIN = 1e-3  # Pa

_KNOTS = np.array([0, 1, 2, 4, 7, 10, 14, 19, 25, 32, 40, 50, 62, 76, 95, 120, 150, 190, 250, 360])
_SPANS = np.diff(_KNOTS)
PLANNED_MINUTES = int(_KNOTS[-1])
_BASIS = np.array([np.interp(MINUTES, _KNOTS, column) for column in np.eye(len(_KNOTS))[1:]]).T
_CHECKS = np.r_[3:60:3, 60:120:6, 120:240:12, 240 : PLANNED_MINUTES + 1 : 24]  # minutes at which RH is judged
_FADING = np.expm1(-MINUTES[:PLANNED_MINUTES] / _LOAD_MINUTES)
_WEIGHTS = np.gradient(_CHECKS)
# Each age is 1 more than the minutes by which a minute comes before a check, or 0 if it comes after.
_AGES = np.maximum(_CHECKS[:, None] - np.arange(PLANNED_MINUTES), 0)
_SPAN_START, _SPAN_END = np.eye(len(_SPANS), k=-1), np.eye(len(_SPANS))  # pick each span's two knots
_SQUARED_SPEED = (_SPAN_END - _SPAN_START).T / _SPANS @ (_SPAN_END - _SPAN_START)

# From a course to a set point. Temperatures are in K.
_FULL_SPEED = 0.85  # of the tank's rate, from which a course counts as being at that rate
_LONG_RUN, _SHORT_RUN = 10, 2  # minutes at full speed
_RELAY_LAG, _RELAY_LEAD = 5.0, 3  # minutes: a thermostat this quick needs a set point from so far ahead
_RELAY_MARGIN = 0.5  # beyond the end of a run, so that the relay does not switch early
_NEAR_BOUND, _NEAR_BOUND_SHARE = 0.4, 1 / 8  # a set point this near a bound goes to it; or this share of all
_SAME_COURSE, _COMPARED_TRAVEL = 0.15, 0.7  # two set points are alike if the tank differs so little so far
_SAME_PUSH = 1.0  # by which a set point may fall short of a bound that is wanted

# Trimming near the target. Errors are in %RH.
_NEAR = 0.6  # within this error, one set point does as well as a plan
_DEADBAND = 0.13  # of expected error that is not worth a write
_DEADBAND_AFTER_WRITE, _DEADBAND_MINUTES = 0.3, 15  # more just after a write, and the time in which it fades
_TRIM_WORK, _TRIM_MINUTES = 0.4, (30, 180)  # a trim looks as far ahead as this share of its effect takes
_TRIM_GAIN = 0.6  # a trim stays for longer than it is planned over, so it does only part of the work
_TRIM_PROBE = 0.2  # K either way, by which the set point's effect is found
_TRIM_SLACK = 0.1  # by which the error may grow under a trim
_ROUNDING_SHARE = 0.35  # of the effect of the set point's smallest step, which no plan can remove


@dataclass(frozen=True)
class Bounds:
    """The bounds say how low and how high a set point may go."""

    low: float
    high: Floats  # in each coming minute
    highest: float  # as configured, before condensation is considered
    steady: float  # what would hold the target, were there no bounds

    def clip(self, value: float) -> float:
        return float(min(max(value, self.low), self.high[0]))


@dataclass(frozen=True)
class Setpoint:
    """Describes the set point that is now in force."""

    value: float
    step: float  # the smallest change that the controller can store
    minutes_since_write: float


@dataclass(frozen=True)
class ControlPlan:
    setpoint: float
    tank: Floats  # its temperature in each coming minute
    rh: Floats


def plan(response: Response, target: float, setpoint: Setpoint, bounds: Bounds) -> ControlPlan:
    if abs(response.rh - target) < _NEAR and (trimmed := _trim(response, target, setpoint, bounds)):
        return trimmed
    temps = _fastest_course(response, target, bounds)
    if temps is None:
        return left_at(response, bounds.clip(bounds.steady))
    wanted = _setpoint_for(response.tank, temps, bounds)
    is_needed = _is_worth_writing(response.tank, wanted, setpoint.value, bounds)
    return ControlPlan(wanted if is_needed else setpoint.value, temps, response.following(temps))


def left_at(response: Response, setpoint: float) -> ControlPlan:
    temps = response.tank.path(setpoint, MINUTES[: len(response.free)])
    return ControlPlan(setpoint, temps, response.following(temps))


def _trim(response: Response, target: float, setpoint: Setpoint, bounds: Bounds) -> ControlPlan | None:
    """Return a plan of one set point that is seldom changed, or None if that will not hold the target."""
    shortest, longest = _TRIM_MINUTES
    span = min(max(int(np.searchsorted(response.pulse.cumsum(), _TRIM_WORK)), shortest), longest)
    value = setpoint.value
    errors = response.at(value, span) - target
    deadband = _DEADBAND + _DEADBAND_AFTER_WRITE * math.exp(-setpoint.minutes_since_write / _DEADBAND_MINUTES)
    if abs(errors[span // 3 :].mean()) > deadband or bounds.clip(value) != value:
        wetter, drier = response.at(value + _TRIM_PROBE, span), response.at(value - _TRIM_PROBE, span)
        per_kelvin = (wetter - drier) / (2 * _TRIM_PROBE)
        value -= _TRIM_GAIN * float(per_kelvin @ errors) / max(float(per_kelvin @ per_kelvin), 1e-9)
        value = bounds.clip(round(value / setpoint.step) * setpoint.step)
        errors = response.at(value, span) - target
    rounding = _ROUNDING_SHARE * GROWTH_PER_KELVIN * target * setpoint.step
    if np.abs(errors).max() > max(max(_OVERSHOOT, abs(response.rh - target)) + _TRIM_SLACK, rounding):
        return None
    return left_at(response, value)


def _fastest_course(response: Response, target: float, bounds: Bounds) -> Floats | None:
    """Return the tank's temperature in each coming minute, or None if the solver fails."""
    unit, pressure, count = response.per_rh[0], saturation_pressure(response.tank.temp), len(_SPANS)
    side = math.copysign(1, target - response.rh)
    if abs(target - response.rh) > _ARRIVED:
        aim, move_cost = side * _AIM_BEYOND, _MOVE_COST
        if_faded = np.maximum(side * _change_if_load_fades(response), 0)
        overshoot = _OVERSHOOT - _BACK_OFF * _braking_distance(response, side, bounds) - if_faded
    else:
        aim, move_cost = 0.0, _MOVE_COST_ONCE_ARRIVED
        overshoot = np.full(len(_CHECKS), _OVERSHOOT_ONCE_ARRIVED)

    # The unknowns are each knot's change of pressure, in %RH, and then the overshoot that cannot be helped.
    per_rh = response.per_rh[_CHECKS - 1]
    effect = np.append(0, response.pulse)[_AGES] @ _BASIS[:PLANNED_MINUTES] * (unit / per_rh[:, None])
    errors = response.free[_CHECKS - 1] / per_rh - target
    hessian = np.zeros((count + 1, count + 1))
    hessian[:count, :count] = effect.T * _WEIGHTS @ effect + move_cost * _SQUARED_SPEED
    hessian[count, count] = _OVERSHOOT_COST
    gradient = np.append(effect.T @ (_WEIGHTS * (errors - aim)), 0)

    limits, most = _tank_limits(response.tank, bounds)
    rows = np.zeros((len(limits) + len(effect), count + 1))
    rows[:, :count], rows[len(limits) :, count] = np.concatenate([limits, side * effect]), -1
    most = np.concatenate([most / unit, overshoot - side * errors])
    solution, _, status, _ = daqp.solve(hessian, gradient, rows, most)
    if status <= 0 or not np.isfinite(solution).all():
        return None
    pressures: Floats = pressure + _BASIS[: len(response.free)] @ (unit * solution[:count])
    return dew_point(pressures)


def _braking_distance(response: Response, side: float, bounds: Bounds) -> float:
    """Return how much further RH would go to `side` if the tank were sent the other way now."""
    rh = response.at(bounds.low if side > 0 else bounds.high[0], _BRAKING_MINUTES)
    return max(float((side * (rh - response.rh)).max()), 0.0)


def _change_if_load_fades(response: Response) -> Floats:
    """Return the change in RH at each check, if a disturbance too large for a calibration dies away."""
    lasting = _LEAST_LOAD * response.per_rh[0]
    load = response.disturbance - min(max(response.disturbance, -lasting), lasting)
    change = convolve(response.pulse[:PLANNED_MINUTES], load * _FADING)
    return np.asarray(change[_CHECKS - 1] / response.per_rh[_CHECKS - 1])


def _tank_limits(tank: Tank, bounds: Bounds) -> tuple[Floats, Floats]:
    """Return `rows` and `most`, such that the tank can make any change for which `rows @ change <= most`."""
    pressure = saturation_pressure(tank.temp)
    growth = math.log(saturation_pressure(tank.temp + 0.5) / saturation_pressure(tank.temp - 0.5))
    share = -np.expm1(-_SPANS / tank.lag)
    lagging = _SPAN_END - (1 - share)[:, None] * _SPAN_START
    rows, most = [], []
    for sign, bound in (1, bounds.high[_KNOTS[:-1]]), (-1, np.full(len(_SPANS), bounds.low)):
        # It is no faster than its heater or chiller, nor than its thermostat when that is set to the bound.
        factor = np.exp(sign * growth * tank.rate(warming=sign > 0) * _SPANS)
        rows += [sign * (_SPAN_END - factor[:, None] * _SPAN_START), sign * lagging]
        most += [
            sign * (factor - 1) * pressure,
            sign * share * (saturation_pressure(bound + tank.offset) - pressure),
        ]
    matrix = np.concatenate(rows)
    # A tank that starts outside its bounds must be allowed the time that it takes to come in.
    inward = tank.path(
        min(max(tank.temp - tank.offset, bounds.low), bounds.high.min()), MINUTES[_KNOTS[1:] - 1]
    )
    needed = matrix @ (saturation_pressure(inward) - pressure) + _SOLVER_MARGIN
    return matrix, np.maximum(np.concatenate(most), needed)


def _setpoint_for(tank: Tank, temps: Floats, bounds: Bounds) -> float:
    """Return the set point that makes the thermostat begin to follow `temps`."""
    low, high = bounds.low, float(bounds.high[0])
    travel = float(temps[_LONG_RUN]) - tank.temp
    if abs(travel) > MOVING and tank.has_unseen_rate(warming=travel > 0):
        return high if travel > 0 else low  # only at full speed does a tank show how hard it can brake
    rates = np.diff(temps, prepend=tank.temp)
    setpoints = temps + rates * (tank.lag - 0.5) - tank.offset
    warming = bool(rates[0] > 0)
    sign = 1 if warming else -1
    run = np.count_nonzero(np.logical_and.accumulate(sign * rates >= _FULL_SPEED * tank.rate(warming)))
    if run >= _LONG_RUN:
        return high if warming else low  # the tank may be faster than is thought
    if run >= _SHORT_RUN:
        value = float(setpoints[run - 1]) + sign * _RELAY_MARGIN
    else:
        value = float(setpoints[_RELAY_LEAD if tank.lag < _RELAY_LAG else 0])
    near = min(_NEAR_BOUND_SHARE * (high - low), _NEAR_BOUND)  # or ripple would pull it off a bound
    return low if value < low + near else high if value > high - near else value


def _is_worth_writing(tank: Tank, wanted: float, current: float, bounds: Bounds) -> bool:
    """Say whether the wanted set point would move the tank otherwise than the current one does."""
    # A proportional thermostat answers to the whole gap, so a bound is always worth reaching.
    wants_bound = wanted in (bounds.low, bounds.high[0]) and abs(wanted - current) > _SAME_PUSH
    if wants_bound or bounds.clip(current) != current:
        return True
    slowest = min(tank.rate(warming=True), tank.rate(warming=False))
    soon = MINUTES[: max(_RELAY_LEAD, int(_COMPARED_TRAVEL / slowest))]
    return bool(np.abs(tank.path(current, soon) - tank.path(wanted, soon)).max() >= _SAME_COURSE)
