"""Checks that the readings are those of a chamber that is wired as the configuration says."""

from collections.abc import Mapping
from typing import NamedTuple

from chamber import channels as ch
from chamber.config.chamber import ControlConfig
from chamber.config.standards import Target
from chamber.physics.priors import USUAL_TEMP
from chamber.physics.psychrometrics import dew_point, vapour_pressure

_FAR_WARMER = 10.0  # K above both its target and its jacket, where no working chamber is
_LIKE_TEMP, _UNLIKE_TEMP = 1.5, 4.0  # a reading so near to the expected temperature, or so far from it
_ROUNDING = 0.06  # by which a set point at min or max may be read beyond it
_MAX_FOLLOWING_ERROR = {"tank": 3.0, "air": 6.0, "rh": 15.0}  # how near its set point each stays, in K or %RH


class Miswiring(NamedTuple):
    reason: str
    channel: str  # whose address or scale is suspect
    value: float
    expected: float


def miswiring(
    config: ControlConfig, target: Target | None, readings: Mapping[str, float]
) -> Miswiring | None:
    return _swapped(target, readings) or _strange_setpoint(config, readings)


def _swapped(target: Target | None, readings: Mapping[str, float]) -> Miswiring | None:
    rh, temp = readings.get(ch.RH), readings.get(ch.TEMP)
    known = [readings.get(ch.TEMP_TANK), readings.get(ch.TEMP_SETPOINT), target.temp if target else None]
    stated = [each for each in known if each is not None]
    expected = stated or [USUAL_TEMP]
    if rh is None or temp is None:
        return None
    rh_miss, temp_miss = (min(abs(value - each) for each in expected) for value in (rh, temp))
    too_warm = temp > max(expected) + _FAR_WARMER and (rh < temp or bool(stated))
    if too_warm or (rh_miss < _LIKE_TEMP and temp_miss > _UNLIKE_TEMP):
        return Miswiring("swapped", ch.TEMP, temp, expected[0])
    return None


def _strange_setpoint(config: ControlConfig, readings: Mapping[str, float]) -> Miswiring | None:
    """Suspect a set point that is outside min and max, unless the chamber is following it."""
    value, rh = readings.get(config.channel), readings.get(ch.RH)
    if (
        value is None
        or config.min is None
        or config.max is None
        or config.min - _ROUNDING <= value <= config.max + _ROUNDING
    ):
        return None
    follower, kind = rh, "rh"
    if config.channel == ch.DEW_TANK_SETPOINT:
        follower, kind = readings.get(ch.DEW_TANK, readings.get(ch.DEW_POINT)), "tank"
        if follower is None and rh is not None:
            follower, kind = float(dew_point(vapour_pressure(rh, readings.get(ch.TEMP, USUAL_TEMP)))), "air"
    if follower is not None and abs(value - follower) <= _MAX_FOLLOWING_ERROR[kind]:
        return None
    return Miswiring("strange-setpoint", config.channel, value, value if follower is None else follower)
