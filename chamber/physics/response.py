"""Predicts the climate over the coming minutes, for any course that the dew-point tank might take."""

from dataclasses import dataclass

import numpy as np

from chamber.physics.balance import convolve
from chamber.physics.psychrometrics import saturation_pressure
from chamber.physics.tank import Tank
from forecasting.arrays import Floats

HORIZON = 720
MINUTES = np.arange(1.0, HORIZON + 1)


@dataclass(frozen=True)
class Response:
    """A response predicts the climate. Each of its arrays has a value for each coming minute."""

    rh: float  # now
    tank: Tank
    temps: Floats
    per_rh: Floats  # Pa in 1 %RH
    free: Floats  # vapour pressure, if the tank stays as it is
    pulse: Floats  # its response to one minute of 1 Pa more in the tank
    disturbance: float  # in Pa; `free` supposes that it stays as it is

    def following(self, tank_temps: Floats) -> Floats:
        """Return RH as the tank takes these temperatures, which may be given for fewer minutes."""
        minutes = len(tank_temps)
        change = saturation_pressure(tank_temps) - saturation_pressure(self.tank.temp)
        vapour = self.free[:minutes] + convolve(self.pulse[:minutes], change)
        return vapour / self.per_rh[:minutes]

    def at(self, setpoint: float, minutes: int | None = None) -> Floats:
        """Return RH if the tank is set to this and left."""
        return self.following(self.tank.path(setpoint, MINUTES[: minutes or len(self.free)]))

    def unaided(self) -> Floats:
        """Return RH if nobody steps in."""
        return self.following(self.tank.expected(MINUTES[: len(self.free)]))


def minutes_until_within(now: float, path: Floats, target: float, tolerance: float) -> int | None:
    """Return when `path` is in tolerance for good, or None if it is not by its end."""
    outside = np.flatnonzero(np.abs(path - target) > tolerance)
    if len(outside) == 0:
        return 0 if abs(now - target) <= tolerance else 1
    return None if outside[-1] == len(path) - 1 else int(outside[-1]) + 2
