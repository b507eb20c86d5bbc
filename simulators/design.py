"""Draws the constants of one chamber from a seed, so that seeds give a population of different chambers.

Only the volume and the air change come from a real chamber. Every other range is invented.
"""

from copy import deepcopy
from dataclasses import dataclass
from random import Random

MINUTE = 60
HOUR = 3600
DAY = 86_400
STEP = 5  # seconds between updates of the physics; the shortest lag is several times longer


def seeded_random(seed: int, purpose: str) -> Random:
    """Return a random generator for one purpose, so that drawing more for one never changes another."""
    return Random(f"{purpose} {seed}")


class TankDesign:
    def __init__(self, random: Random, band: tuple[float, float], extra_cooling: float = 0.0) -> None:
        between = random.uniform
        self.heating = between(0.12, 0.30) / MINUTE  # K/s with the heater on
        self.cooling = (between(0.10, 0.20) + extra_cooling) / MINUTE  # K/s with the chiller on
        self.pump_heat = between(0.010, 0.020) / MINUTE  # K/s
        self.band = between(*band)  # K either side of the set point at which the relay switches
        self.element_lag = between(25, 45)  # s from the relay to the water
        self.room_lag = between(7, 12) * HOUR  # of the drift toward the room's temperature


@dataclass(frozen=True, slots=True)
class RoomDesign:
    temp: float  # °C, the long-run mean
    dew_point: float  # °C, the long-run mean
    daily_swing: float  # K either side of the mean
    warmest_at: float  # s into each day of the run


class ChamberDesign:
    """A design has lags in seconds. Keep the order of the draws, or each seed will give another chamber."""

    def __init__(self, seed: int) -> None:
        random = seeded_random(seed, "design")
        between = random.uniform
        room_temp = between(18, 26)
        self.room = RoomDesign(room_temp, room_temp - between(8, 16), between(0.8, 2.5), between(0, DAY))
        # A chiller is sized for its room, which it must cool and dry all the supply air from.
        self.dew_tank = TankDesign(random, band=(0.15, 0.45), extra_cooling=0.01 * max(0.0, room_temp - 19))
        self.temp_tank = TankDesign(random, band=(0.08, 0.20))
        self.volume = 30.0  # m³
        self.air_change = between(0.95, 1.05) / HOUR
        self.leakage = between(0.005, 0.025) / HOUR  # the exchange with the room while the door is shut
        self.door_exchange = between(8, 20) / HOUR  # while it is open
        self.generator_lag = between(4, 14) * MINUTE
        self.generator_leak = between(0.005, 0.025)  # its water sits this share of the way from tank to room
        self.efficiency = between(0.93, 0.99)  # the generator takes air this share of the way to saturation
        self.dead_time = between(2, 8) * MINUTE  # in the duct
        self.wall_lag = between(20, 50) * MINUTE  # of the jacket behind its tank
        self.wall_leak = between(0.010, 0.025)  # the jacket's conductance to the room, over that to its tank
        self.wall_heat_transfer = between(350, 550)  # W/K
        self.air_heat_capacity = between(90e3, 180e3)  # J/K, with the racks and fans
        self.fan_heat = between(40, 120)  # W
        self.bridge = between(0.2, 0.45)  # the door's frame sits this share of the way from air to room
        self.bridge_lag = between(15, 40) * MINUTE
        # Water stores: a capacity is in kg per 100 %RH, and a transfer is the m³/s of air it equilibrates.
        self.bridge_transfer = between(10, 25) / HOUR
        self.wall_capacity = between(0.05, 0.25)
        self.wall_transfer = between(4, 15) / HOUR
        self.surface_capacity = between(0.5, 1.5)
        self.surface_transfer = between(20, 50) / HOUR
        self.core_capacity = between(15, 30)
        self.core_transfer = between(6, 12) / HOUR
        self.specimen_heat_capacity = between(150e3, 300e3)  # J/K
        self.specimen_heat_transfer = between(70, 130)  # W/K
        # The chamber's own PI loops, for RH and temperature set points.
        self.rh_gain = between(0.15, 0.5)  # K of dew-point water per %RH
        self.temp_gain = between(0.5, 1.5)  # K of jacket water per K
        self.reset_time = between(90, 180) * MINUTE

    def resized(self, volume: float) -> "ChamberDesign":
        """Return the same make at another volume. Boards scale with the volume, and walls with the area."""
        new, size = deepcopy(self), volume / self.volume
        new.volume, area, pace = volume, size ** (2 / 3), size**0.2
        for tank in new.dew_tank, new.temp_tank:
            tank.heating, tank.cooling = tank.heating / pace, tank.cooling / pace
        scales = (
            (size, "surface_capacity surface_transfer core_capacity core_transfer"),
            (size, "specimen_heat_capacity specimen_heat_transfer"),
            (area, "wall_heat_transfer fan_heat bridge_transfer wall_capacity wall_transfer"),
            (area * pace, "air_heat_capacity"),
            (pace, "generator_lag dead_time wall_lag"),
            (area / size, "door_exchange leakage"),
        )
        vars(new).update({name: getattr(self, name) * by for by, names in scales for name in names.split()})
        return new
