"""Models the chamber's own controller, which decides the set points of the two tanks."""

from typing import Literal

from simulators.design import ChamberDesign
from simulators.moist_air import dew_point, saturation

ControllerMode = Literal["tanks", "climate"]
CONTROL_STEP = 30  # seconds between updates of the PI loops
LIMITS = {
    "rh_setpoint": (10.0, 95.0),
    "temp_setpoint": (5.0, 45.0),
    "dew_tank_setpoint": (1.0, 40.0),
    "temp_tank_setpoint": (2.0, 50.0),
}
MAX_TRIM = 4.0  # K that a loop may add to the chart's value


def holding_temperatures(design: ChamberDesign, rh: float, temp: float) -> tuple[float, float]:
    """Return the dew-point and jacket water temperatures that hold a climate in the average room.

    An operator would read them from a chart.
    """
    room_temp, room_vapour = design.room.temp, saturation(design.room.dew_point)
    vapour = rh / 100 * saturation(temp)
    supply = vapour + design.leakage / design.air_change * (vapour - room_vapour)
    saturated = room_vapour + (supply - room_vapour) / design.efficiency
    generator = dew_point(max(saturated, saturation(0.0)))
    wall = temp - design.fan_heat / design.wall_heat_transfer
    return (
        (generator - design.generator_leak * room_temp) / (1 - design.generator_leak),
        wall + design.wall_leak * (wall - room_temp),
    )


def clamp(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))


class TrimLoop:
    """A PI loop trims the tank temperature that an operator would read from a chart."""

    def __init__(self, gain: float, reset_time: float) -> None:
        self._gain, self._reset_time = gain, reset_time
        self._integral = self.trim = 0.0

    def step(self, error: float) -> None:
        push = self._gain * error
        # Integrating only near the set point keeps a long approach from winding the loop up.
        if abs(push) < 1:
            self._integral = clamp(
                self._integral + push * CONTROL_STEP / self._reset_time, -MAX_TRIM, MAX_TRIM
            )
        self.trim = clamp(push + self._integral, -MAX_TRIM, MAX_TRIM)


class BuiltInController:
    """In "tanks" mode, a new RH or temperature set point sets the tanks once, from the chart.

    In "climate" mode, two loops keep trimming the tanks' set points, and overwrite any that is written.
    """

    def __init__(
        self, design: ChamberDesign, mode: ControllerMode, lag_scale: float, rh: float, temp: float
    ) -> None:
        self._design, self.mode = design, mode
        self._rh_loop = TrimLoop(design.rh_gain, design.reset_time * lag_scale)
        self._temp_loop = TrimLoop(design.temp_gain, design.reset_time * lag_scale)
        self.setpoints = dict.fromkeys(LIMITS, 0.0) | {"temp_setpoint": temp}
        self.write("rh_setpoint", rh)
        self.write("temp_setpoint", temp)

    def write(self, channel: str, value: float) -> None:
        check_setpoint(channel, value)
        self.setpoints[channel] = round(value, 2)
        if channel in ("rh_setpoint", "temp_setpoint"):
            self._chart = holding_temperatures(
                self._design, self.setpoints["rh_setpoint"], self.setpoints["temp_setpoint"]
            )
            self._set_tanks(jacket=channel == "temp_setpoint")

    def step(self, rh: float | None, temp: float | None) -> None:
        """Trim the tanks from the chamber's own sensors. A loop whose sensor has failed holds its trim."""
        if rh is not None:
            self._rh_loop.step(self.setpoints["rh_setpoint"] - rh)
        if temp is not None:
            self._temp_loop.step(self.setpoints["temp_setpoint"] - temp)
        self._set_tanks(jacket=True)

    def _set_tanks(self, jacket: bool) -> None:
        dew_water, jacket_water = self._chart
        self._set_within_limits("dew_tank_setpoint", dew_water + self._rh_loop.trim)
        if jacket:
            self._set_within_limits("temp_tank_setpoint", jacket_water + self._temp_loop.trim)

    def _set_within_limits(self, channel: str, value: float) -> None:
        self.setpoints[channel] = round(clamp(value, *LIMITS[channel]), 2)


def check_setpoint(channel: str, value: float) -> None:
    if channel not in LIMITS:
        raise ValueError(f"{channel} cannot be written; the set points are {', '.join(LIMITS)}")
    low, high = LIMITS[channel]
    if not low <= value <= high:
        raise ValueError(f"{channel} must be from {low:g} to {high:g}, not {value:g}")
