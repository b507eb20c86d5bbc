"""The balance of water, or of heat, in the chamber's air.

    set point -> tank (rate-limited) -> source (lag) -> dead time -> air <-> storage, plus a disturbance

For water the quantity is vapour pressure, the tank is the dew-point tank and the source is the generator. For
heat it is temperature, the other tank and the jacket. With time in minutes:

    source'  = (gain * tank - source) / source_minutes
    air'     = (source(t - dead_minutes) - air) / air_minutes
               + storage_ratio * (storage - air) / storage_minutes + disturbance
    storage' = (air - storage) / storage_minutes
"""

from dataclasses import dataclass

import numpy as np

from chamber.series import Floats

_SUBSTEPS = 64


@dataclass(frozen=True)
class Balance:
    """The defaults are the prior for water: an empty 30 m³ chamber at one air change an hour."""

    air_minutes: float = 60.0
    storage_ratio: float = 0.4  # what walls and specimen hold, over what the air holds
    storage_minutes: float = 60.0
    source_minutes: float = 6.0
    dead_minutes: float = 4.0
    gain: float = 0.95
    warming_rate: float = 0.2  # K a minute, of the tank
    cooling_rate: float = 0.15
    disturbance_minutes: float = 40.0  # how far back the disturbance is averaged
    sorption: float = 0.7  # 1 if the storage holds its RH as it warms, and so gives up water; 0 if not

    def transition(self) -> tuple[Floats, Floats]:
        """(A, B) over one minute, without the dead time, for the state [air, storage, source].

        B's columns are the tank (for water, its saturation pressure) and the disturbance.
        """
        air, storage, source = 1 / self.air_minutes, 1 / self.storage_minutes, 1 / self.source_minutes
        exchange = self.storage_ratio * storage
        rates = np.zeros((5, 5))
        rates[:3] = [
            [-air - exchange, exchange, air, 0, 1],
            [storage, -storage, 0, 0, 0],
            [0, 0, -source, self.gain * source, 0],
        ]
        step = np.linalg.matrix_power(np.eye(5) + rates / _SUBSTEPS, _SUBSTEPS)
        return step[:3, :3], step[:3, 3:]

    def step_responses(self, minutes: int) -> tuple[Floats, Floats]:
        """The air 1, 2, ... minutes after a unit step in the tank (with dead time) and in the disturbance."""
        transition, inputs = self.transition()
        powers = np.array([[1.0, 0.0, 0.0]])
        while len(powers) < minutes:
            powers = np.vstack([powers, powers @ transition])
            transition = transition @ transition
        to_tank, to_disturbance = (powers[:minutes] @ inputs).cumsum(axis=0).T
        elapsed = np.arange(minutes + 1)
        return np.interp(elapsed[1:] - self.dead_minutes, elapsed, np.r_[0, to_tank]), to_disturbance

    def tank_path(self, start: Floats, set_points: Floats) -> Floats:
        """The tank's temperature each minute as it chases `set_points`, which has a last axis of minutes."""
        path = np.empty_like(set_points)
        tank = start
        for minute in range(set_points.shape[-1]):
            tank = np.minimum(
                np.maximum(set_points[..., minute], tank - self.cooling_rate), tank + self.warming_rate
            )
            path[..., minute] = tank
        return path


MOISTURE_PRIOR = Balance()
HEAT_PRIOR = Balance(air_minutes=12.0, storage_ratio=0.3, source_minutes=20.0, dead_minutes=1.0)
