"""The forecast from physics alone: the heat balance, then the moisture balance, on the channels at hand."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chamber import channels
from chamber.model.balance import HEAT_PRIOR, MOISTURE_PRIOR, Balance
from chamber.model.history import Windows, windows
from chamber.model.projection import PAST_MINUTES, Projection
from chamber.model.psychrometrics import saturation_pressure
from chamber.series import Floats, Integers, Series

# By set point, its value for each issue time and coming minute; NaN where it is not known.
Plans = Mapping[str, Floats]

USUAL_TEMP = 23.0  # stands in for a missing thermometer; only changes matter
RAMP_MINUTES = 15.0  # how long a tank on the move is expected to go on, where its set point is unknown
_STEADY_MINUTES = 30
_RELAY_BAND = 1.0  # K; a tank further than this from its set point is still on its way there


class Drive(NamedTuple):
    """The channels through which a balance is driven."""

    tanks: tuple[str, ...]  # the first that works is used
    set_point: str


HEAT = Drive((channels.TEMP_TANK,), channels.TEMP_TANK_SETPOINT)
MOISTURE = Drive((channels.DEW_TANK, channels.DEW_POINT), channels.DEW_TANK_SETPOINT)


class Course(NamedTuple):
    rh: Floats  # the change by each coming minute
    temp: Floats
    surprises: Floats  # for each past minute, the change in RH that the balance did not expect


def or_else(values: Floats, substitute: Floats | float) -> Floats:
    return np.where(np.isnan(values), substitute, values)


def plans_followed(history: Series, times: Integers, horizon: int) -> Plans:
    """The set points that came after each time. For learning only: a forecast cannot know them."""
    names = [drive.set_point for drive in (HEAT, MOISTURE) if drive.set_point in history.channels]
    if not names:
        return {}
    later = windows(history, times + 60 * horizon, horizon, horizon)
    return {name: later.column(name) for name in names}


def past_tank(seen: Windows, drive: Drive, balance: Balance, length: int = PAST_MINUTES) -> Floats:
    """The tank as measured, or else as its set point implies; constant if nothing tells."""
    tank = seen.column(drive.tanks[0])[:, -length:]
    for substitute in drive.tanks[1:]:
        tank = or_else(tank, seen.column(substitute)[:, -length:])
    if drive.set_point in seen.channels and np.isnan(tank[:, -1]).any():
        set_points = seen.column(drive.set_point)[:, -length:]
        tank = or_else(tank, balance.tank_path(set_points[:, 0], set_points))
    return or_else(tank, 10.0)


def coming_tank(
    past: Floats, set_points: Floats, plan: Floats | None, balance: Balance, horizon: int
) -> Floats:
    # A relay's ripple changes direction within minutes; a ramp does not.
    short, long = (past[:, -1:] - past[:, -3:-2]) / 2, (past[:, -1:] - past[:, -11:-10]) / 10
    slope = np.where(short * long > 0, np.where(np.abs(short) < np.abs(long), short, long), 0.0)
    drifting = past[:, -1:] - slope * RAMP_MINUTES * np.expm1(-np.arange(1, horizon + 1) / RAMP_MINUTES)
    if np.isnan(set_points[:, -1]).all():
        return np.asarray(drifting)
    # The tank's sensor and its thermostat disagree a little, which shows whenever the tank is at rest.
    errors = past[:, -_STEADY_MINUTES:] - set_points[:, -_STEADY_MINUTES:]
    offset = np.where(np.abs(errors) < _RELAY_BAND, errors, 0.0).sum(axis=1, keepdims=True) / _STEADY_MINUTES
    held = set_points[:, -1:].repeat(horizon, axis=1)
    wanted = offset + (held if plan is None else or_else(plan, held))
    return or_else(balance.tank_path(past[:, -1], wanted), drifting)


def past_temp(seen: Windows) -> Floats:
    return or_else(seen.column(channels.TEMP)[:, -PAST_MINUTES:], USUAL_TEMP)


def humidity_course(projection: Projection, rh: Floats, temp: Floats, tank: Floats) -> tuple[Floats, Floats]:
    """The change in RH and its past surprises. `temp` and `tank` run on to the horizon."""
    per_percent = saturation_pressure(temp) / 100
    vapour = rh * per_percent[:, :PAST_MINUTES]
    warming = rh[:, -1:] * (per_percent - per_percent[:, :1])
    change, surprises = projection(vapour, saturation_pressure(tank), warming)
    ahead = (vapour[:, -1:] + change) / per_percent[:, PAST_MINUTES:]
    return ahead - rh[:, -1:], surprises / per_percent[:, :PAST_MINUTES]


@dataclass(frozen=True)
class Physics:
    horizon: int
    moisture: Balance = MOISTURE_PRIOR
    heat: Balance = HEAT_PRIOR

    @cached_property
    def _projections(self) -> tuple[Projection, Projection]:
        return Projection(self.heat, self.horizon), Projection(self.moisture, self.horizon)

    def course(self, seen: Windows, plans: Plans) -> Course:
        heat, moisture = self._projections
        temp = past_temp(seen)
        warming, _ = heat(temp, self._tank(seen, HEAT, self.heat, plans))
        warming[np.isnan(seen.column(channels.TEMP)[:, -1])] = 0.0
        rh, surprises = humidity_course(
            moisture,
            seen.column(channels.RH)[:, -PAST_MINUTES:],
            np.hstack([temp, temp[:, -1:] + warming]),
            self._tank(seen, MOISTURE, self.moisture, plans),
        )
        return Course(rh, warming, surprises)

    def _tank(self, seen: Windows, drive: Drive, balance: Balance, plans: Plans) -> Floats:
        past = past_tank(seen, drive, balance)
        coming = coming_tank(
            past, seen.column(drive.set_point), plans.get(drive.set_point), balance, self.horizon
        )
        return np.hstack([past, coming])
