"""Steps the heat and the water in the chamber, by Euler's method.

Room air is bubbled through the generator, whose water comes from the dew-point tank, and reaches the
chamber through a duct. The other tank feeds a jacket in the walls. Each flow of water leaves one store and
enters another, so that none is made or lost.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from simulators.design import STEP, ChamberDesign, TankDesign
from simulators.moist_air import (
    AIR_DENSITY,
    AIR_HEAT,
    PRESSURE,
    WATER_TO_AIR,
    humidity_ratio,
    saturation,
    vapour_pressure,
)
from simulators.room import Room

WATER_PER_PASCAL = AIR_DENSITY * WATER_TO_AIR / PRESSURE  # kg in a m³ of air
TANK_HEAT_CAPACITY = 400e3  # J/K: about 100 litres
LATENT_HEAT = 2.45e6  # J/kg
# An air-cooled chiller loses this share of its power for each kelvin that the room is above its rating.
CHILLER_RATED_TO = 28.0
CHILLER_DERATING = 0.06
# How far past its band the water must go before the thermostat changes between heating and cooling.
CHANGEOVER = 0.15


class PartHealth(NamedTuple):
    """Holds the health of each part, from 0 to 1, and the leak of a failed seal in 1/s."""

    dew_tank: float = 1.0  # of its chiller
    temp_tank: float = 1.0
    heater: float = 1.0
    generator: float = 1.0
    leak: float = 0.0


@dataclass(slots=True)
class Boards:
    """Boards have a thin surface that follows the air in hours, over a core that takes days."""

    temp: float
    surface: float  # kg of water
    core: float


class WaterTank:
    """The tank's thermostat switches a heater or a chiller fully on and off."""

    def __init__(self, design: TankDesign, temp: float, dt: float) -> None:
        self._design, self._dt = design, dt
        self.temp = temp
        self._cooling = True
        self._on = False
        self._power = 0.0  # K/s

    def step(self, setpoint: float, room_temp: float, load: float, chiller: float, heater: float) -> None:
        """Advance the tank by one step.

        `load` is in K/s. `chiller` and `heater` are the shares of their rated power that they have.
        """
        design, dt = self._design, self._dt
        excess = self.temp - setpoint
        if abs(excess) > design.band:
            if abs(excess) > design.band + CHANGEOVER:
                self._cooling = excess > 0
            self._on = self._cooling == (excess > 0)
        demand = 0.0
        if self._on:
            demand = -design.cooling * chiller if self._cooling else design.heating * heater
        self._power += dt * (demand - self._power) / design.element_lag
        self.temp += dt * (self._power + design.pump_heat + load + (room_temp - self.temp) / design.room_lag)


class Physics:
    def __init__(self, design: ChamberDesign, lag_scale: float, temp: float, rh: float) -> None:
        """Start with everything at one temperature and humidity, as in a chamber that has been off."""
        self.design = design
        # Stretching the chamber's time stretches every lag, and slows every rate, alike.
        self._dt = STEP / lag_scale
        self._dry_air = design.volume * AIR_DENSITY
        self.dew_tank = WaterTank(design.dew_tank, temp, self._dt)
        self.temp_tank = WaterTank(design.temp_tank, temp, self._dt)
        self.temp = self.wall_temp = self.bridge_temp = self.generator_temp = temp
        self.vapour = self.supply_vapour = rh / 100 * saturation(temp)
        self.rh = rh
        ratio = humidity_ratio(self.vapour)
        self._duct = deque([ratio] * max(1, round(design.dead_time / self._dt)))
        # Water, in kg.
        self.airborne = ratio * self._dry_air
        self.in_walls = design.wall_capacity * rh / 100
        self.condensed = 0.0
        self.specimen: Boards | None = None

    @property
    def coldest_surface(self) -> float:
        return min(self.wall_temp, self.bridge_temp)

    def load(self, temp: float, surface_rh: float, core_rh: float) -> None:
        design = self.design
        self.specimen = Boards(
            temp, design.surface_capacity * surface_rh / 100, design.core_capacity * core_rh / 100
        )

    def step(self, room: Room, health: PartHealth, setpoints: dict[str, float], *, door_open: bool) -> None:
        """Advance by one STEP."""
        design, dt = self.design, self._dt
        room_ratio = humidity_ratio(room.vapour)
        supply = design.air_change * room.flow * self._dry_air  # kg/s of dry air
        exchange = design.door_exchange if door_open else design.leakage + health.leak
        outside = exchange * self._dry_air
        rating = 1.0
        if room.temp > CHILLER_RATED_TO:
            rating = max(0.0, 1 - CHILLER_DERATING * (room.temp - CHILLER_RATED_TO))

        supply_ratio, load = self._step_generator(room, supply, design.efficiency * health.generator)
        self.dew_tank.step(setpoints["dew_tank_setpoint"], room.temp, load, rating * health.dew_tank, 1.0)
        ratio = self.airborne / self._dry_air
        water = supply * (supply_ratio - ratio) + outside * (room_ratio - ratio)  # kg/s into the air
        # The supply air is warmed in the jacket on its way, so only the room's air brings heat of its own.
        heat = design.fan_heat + outside * AIR_HEAT * (room.temp - self.temp)  # W into the air
        heat += design.wall_heat_transfer * (self.wall_temp - self.temp)

        wall_vapour = self.in_walls / design.wall_capacity * saturation(self.wall_temp)
        from_walls = design.wall_transfer * WATER_PER_PASCAL * (wall_vapour - self.vapour)
        self.in_walls -= dt * from_walls
        water += from_walls
        if specimen := self.specimen:
            water += self._step_boards(specimen)
            from_specimen = design.specimen_heat_transfer * (specimen.temp - self.temp)
            specimen.temp -= dt * from_specimen / design.specimen_heat_capacity
            heat += from_specimen

        chiller = rating * health.temp_tank
        self.temp_tank.step(setpoints["temp_tank_setpoint"], room.temp, 0.0, chiller, health.heater)
        jacket = self.temp_tank.temp - self.wall_temp + design.wall_leak * (room.temp - self.wall_temp)
        self.wall_temp += dt * jacket / design.wall_lag
        bridge = self.temp + design.bridge * (room.temp - self.temp)
        self.bridge_temp += dt * (bridge - self.bridge_temp) / design.bridge_lag
        self.temp += dt * heat / design.air_heat_capacity
        self.airborne += dt * water
        self._condense()

    def _step_generator(self, room: Room, flow: float, efficiency: float) -> tuple[float, float]:
        """Return the humidity ratio at the far end of the duct, and the load on the dew-point tank in K/s."""
        design, tank, room_ratio = self.design, self.dew_tank, humidity_ratio(room.vapour)
        water_temp = tank.temp + design.generator_leak * (room.temp - tank.temp)
        self.generator_temp += self._dt * (water_temp - self.generator_temp) / design.generator_lag
        saturated = saturation(self.generator_temp)
        self.supply_vapour = room.vapour + efficiency * (saturated - room.vapour)
        ratio = humidity_ratio(self.supply_vapour)
        load = flow * (AIR_HEAT * (room.temp - self.generator_temp) + LATENT_HEAT * (room_ratio - ratio))
        self._duct.append(ratio)
        return self._duct.popleft(), load / TANK_HEAT_CAPACITY

    def _step_boards(self, specimen: Boards) -> float:
        """Move water from core to surface and from surface to air; return the second flow, in kg/s."""
        design = self.design
        saturated = saturation(specimen.temp)
        surface = specimen.surface / design.surface_capacity * saturated
        core = specimen.core / design.core_capacity * saturated
        to_surface = design.core_transfer * WATER_PER_PASCAL * (core - surface)
        to_air = design.surface_transfer * WATER_PER_PASCAL * (surface - self.vapour)
        specimen.core -= self._dt * to_surface
        specimen.surface += self._dt * (to_surface - to_air)
        return to_air

    def _condense(self) -> None:
        """Wet or dry the coldest surface, drop any fog, and bring `vapour` and `rh` up to date."""
        saturated = saturation(self.temp)
        excess = self.vapour - saturation(self.coldest_surface)
        if excess > 0 or self.condensed > 0:
            dew = self._dt * self.design.bridge_transfer * WATER_PER_PASCAL * excess
            fog = self.airborne - humidity_ratio(saturated) * self._dry_air
            settled = max(dew, fog, -self.condensed)
            self.condensed += settled
            self.airborne -= settled
        self.vapour = vapour_pressure(self.airborne / self._dry_air)
        self.rh = 100 * self.vapour / saturated

    def settle(self, setpoints: dict[str, float]) -> None:
        """Put the water side where it would be after long running at these set points."""
        design, dew_tank = self.design, setpoints["dew_tank_setpoint"]
        self.dew_tank.temp, self.temp_tank.temp = dew_tank, setpoints["temp_tank_setpoint"]
        self.generator_temp = dew_tank + design.generator_leak * (design.room.temp - dew_tank)
        self.bridge_temp = self.temp + design.bridge * (design.room.temp - self.temp)
        self.wall_temp = self.temp - design.fan_heat / design.wall_heat_transfer
