"""What a tank has done, from whichever sensor tells, and what it will do next."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chamber import channels
from chamber.model.balance import Balance
from chamber.model.history import Windows, or_else, windows
from chamber.series import Floats, Integers, Series
from forecasting.arrays import Flags

# By set point, its value for each issue time and coming minute; NaN where it is not known.
Plans = Mapping[str, Floats]

_FASTEST = 3.0  # K a minute; a reading that jumps by more is a glitch
_RAMP_MINUTES = 15.0  # how long a tank on the move is expected to go on, if nothing says where it will stop
_SLOPE_MINUTES = 10
_STEADY_MINUTES = 30
_AT_REST = 0.6  # K; a relay keeps a tank closer than this to its set point


class Drive(NamedTuple):
    """The channels through which a balance is driven."""

    tanks: tuple[str, ...]  # the first that works is used
    set_point: str

    def is_known(self, seen: Windows) -> Flags:
        columns = [
            seen.channels.index(name) for name in (*self.tanks, self.set_point) if name in seen.channels
        ]
        return np.asarray(~np.isnan(seen.values[:, columns, -1]).all(axis=1))


HEAT = Drive((channels.TEMP_TANK,), channels.TEMP_TANK_SETPOINT)
MOISTURE = Drive((channels.DEW_TANK, channels.DEW_POINT), channels.DEW_TANK_SETPOINT)


def plans_followed(history: Series, times: Integers, horizon: int) -> Plans:
    """The set points that came after each time. For learning only: a forecast cannot know them."""
    names = [drive.set_point for drive in (HEAT, MOISTURE) if drive.set_point in history.channels]
    if not names:
        return {}
    later = windows(history, times + 60 * horizon, horizon, horizon)
    return {name: later.column(name) for name in names}


def without_glitches(temps: Floats) -> Floats:
    steps = np.diff(temps, prepend=temps[:, :1])
    if np.abs(steps).max() <= _FASTEST:
        return temps
    excess = np.where(np.abs(steps) > _FASTEST, steps, 0.0).cumsum(axis=1)
    return np.asarray(temps - excess + np.median(excess, axis=1, keepdims=True))


def past_tank(seen: Windows, drive: Drive, balance: Balance, length: int) -> Floats:
    """The tank as measured, or else as its set point implies; constant if nothing tells."""
    tank = seen.column(drive.tanks[0])[:, -length:]
    fresh = seen.is_fresh(drive.tanks[0])
    for substitute in drive.tanks[1:]:
        other = seen.column(substitute)[:, -length:]
        tank = np.where((seen.is_fresh(substitute) & ~fresh)[:, None], other, or_else(tank, other))
    if drive.set_point in seen.channels and np.isnan(tank[:, -1]).any():
        set_points = seen.column(drive.set_point)[:, -length:]
        tank = or_else(tank, balance.tank_path(set_points[:, 0], set_points))
    return without_glitches(or_else(tank, 10.0))


def _drift(past: Floats, long: Floats, horizon: int) -> Floats:
    """With no set point to go by: a ramp dies away, and a relay's ripple returns to its middle."""
    now = past[:, -1:]
    spans = past.reshape(len(past), -1, _STEADY_MINUTES)
    chords = (spans[..., -1:] - spans[..., :1]) * np.arange(_STEADY_MINUTES) / (_STEADY_MINUTES - 1)
    ripple = np.ptp(spans - chords, axis=2).min(axis=1, keepdims=True) + 1e-3
    short = (now - past[:, -3, None]) / 2
    slope = np.where(short * long > 0, np.where(np.abs(short) < np.abs(long), short, long), 0.0)
    ramping = (2.5 * np.abs(long) * _SLOPE_MINUTES / ripple - 1.5).clip(0, 1)
    to_middle = (past[:, -2 * _SLOPE_MINUTES :].mean(axis=1, keepdims=True) - now).clip(
        -ripple / 2, ripple / 2
    )
    minutes = np.arange(1, horizon + 1)
    ramp = -slope * _RAMP_MINUTES * np.expm1(-minutes / _RAMP_MINUTES)
    return np.asarray(now + ramping * ramp - (1 - ramping) * to_middle * np.expm1(-minutes / 3))


def coming_tank(
    past: Floats, set_points: Floats, plan: Floats | None, balance: Balance, horizon: int
) -> Floats:
    now = past[:, -1:]
    long = (now - past[:, -1 - _SLOPE_MINUTES, None]) / _SLOPE_MINUTES
    drifting = _drift(past, long, horizon)
    if np.isnan(set_points[:, -1]).all():
        return drifting
    # The tank's sensor and its thermostat disagree a little, which shows whenever the tank is at rest.
    errors = past[:, -_STEADY_MINUTES:] - set_points[:, -_STEADY_MINUTES:]
    offset = np.where(np.abs(errors) < _AT_REST, errors, 0.0).sum(axis=1, keepdims=True) / _STEADY_MINUTES
    held = set_points[:, -1:].repeat(horizon, axis=1)
    wanted = offset + (held if plan is None else or_else(plan, held))
    obeying = balance.tank_path(past[:, -1], wanted)
    # A tank that has long been far from its set point, and is hardly closing in, has failed.
    side = np.sign(now - wanted[:, -1:])
    far = (side * errors[:, -_SLOPE_MINUTES:]).min(axis=1, keepdims=True) > _AT_REST
    stalled = far & (-side * long < 0.4 * np.where(side > 0, balance.cooling_rate, balance.warming_rate))
    return np.where(stalled, drifting, or_else(obeying, drifting))
