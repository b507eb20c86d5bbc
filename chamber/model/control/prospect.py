"""Humidity over the coming hours, for any course that the tank might take."""

from dataclasses import dataclass

import numpy as np

from chamber.model.control.estimate import Estimate
from chamber.model.control.tank import Tank
from chamber.model.psychrometrics import saturation_pressure
from chamber.series import Floats

HORIZON = 720
MINUTES = np.arange(1.0, HORIZON + 1)


@dataclass(frozen=True)
class Limits:
    """Where a set point may go."""

    low: float
    high: Floats  # in each coming minute
    highest: float  # as configured, before condensation is considered
    steady: float  # what would hold the target, were there no limits

    @property
    def holding(self) -> float:
        return float(min(max(self.steady, self.low), self.high[0]))


@dataclass(frozen=True)
class Prospect:
    """Each array has a value for each of MINUTES."""

    rh: float  # now
    tank: Tank
    moisture: Estimate

    per_rh: Floats  # Pa in 1 %RH
    free: Floats  # vapour pressure, if the tank stays as it is
    pulse: Floats  # its response to one minute of 1 Pa more in the tank

    def following(self, tank_pressures: Floats) -> Floats:
        """RH as the tank's saturation pressure takes these values; it may be given for fewer minutes."""
        minutes = len(tank_pressures)
        change = tank_pressures - saturation_pressure(self.tank.temp)
        return (self.free[:minutes] + np.convolve(change, self.pulse[:minutes])[:minutes]) / self.per_rh[
            :minutes
        ]

    def at(self, setpoint: float, minutes: int = HORIZON) -> Floats:
        """RH if the tank is set to this and left."""
        return self.following(saturation_pressure(self.tank.path(setpoint, MINUTES[:minutes])))

    def minutes_until_within(self, rh: Floats, target: float, tolerance: float) -> int | None:
        """When `rh` is in tolerance for good, or None if it is not by the horizon."""
        outside = np.flatnonzero(np.abs(rh - target) > tolerance)
        if len(outside) == 0:
            return 0 if abs(self.rh - target) <= tolerance else 1
        return None if outside[-1] == len(rh) - 1 else int(outside[-1]) + 2
