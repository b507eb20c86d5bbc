"""A whole chamber: physics, controller, sensors and a script of events, on one clock."""

from abc import ABC, abstractmethod
from bisect import insort_left
from collections.abc import Iterable
from typing import NamedTuple

from simulators import events
from simulators.controller import CONTROL_STEP, LIMITS, BuiltInController, ControllerMode
from simulators.design import HOUR, STEP, ChamberDesign
from simulators.moist_air import dew_point
from simulators.physics import PartHealth, Physics
from simulators.room import ROOM_STEP, Ramp, Room
from simulators.sensors import NAMES, Sensors

CHANNELS = (*NAMES, *LIMITS, "door")
# A settled chamber has been running this long, so that its relays and lags are in mid-stride.
RUN_IN = 3 * HOUR


class Truth(NamedTuple):
    """This holds the true values, which no sensor shows exactly."""

    rh: float
    temp: float
    dew_point: float  # of the chamber's air
    supply_dew_point: float
    coldest_surface: float
    condensed: float  # kg of liquid water now in the chamber


class Chamber(ABC):
    """This is the clock and the script that a `Plant` and a cabinet share. Either fits lockstep's API."""

    channels: tuple[str, ...]
    sensors: Sensors

    def __init__(self, first_step: int) -> None:
        self.seconds = 0
        self._microseconds = 0  # whole ones add up exactly, however `advance` is chunked
        self._stepped = first_step  # the time that the physics has reached
        self._door_shuts = float(first_step)
        self._script: list[events.PlantEvent] = []  # latest first
        self._ramps: dict[str, Ramp] = {}  # of the parts that wear, by name

    @abstractmethod
    def read(self) -> dict[str, float]: ...

    @abstractmethod
    def write(self, channel: str, value: float) -> None:
        """Change a set point. Raises ValueError for any other channel, or beyond the controller's limits."""

    @abstractmethod
    def truth(self) -> Truth: ...

    @abstractmethod
    def _step(self, now: int) -> None: ...

    def advance(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError(f"a plant cannot go back in time ({seconds} s)")
        self._microseconds += round(seconds * 1_000_000)
        self.seconds = self._microseconds // 1_000_000
        while self._stepped + STEP <= self.seconds:
            self._stepped += STEP
            self._step(self._stepped)

    def schedule(self, *script: events.PlantEvent) -> None:
        """Add events. Each happens at the first step on or after its time."""
        for event in script:
            insort_left(self._script, event, key=lambda event: -event.at)

    def _happen(self, event: events.PlantEvent) -> None:
        match event:
            case events.SetPoint():
                self.write(event.channel, event.value)
            case events.Door():
                self._door_shuts = max(self._door_shuts, self._stepped + event.duration)
            case events.SensorFault():
                self.sensors.fail(event.channel, event.kind, event.drift_per_hour)
            case events.SensorJump():
                self.sensors.shift(event.channel, event.by)
            case events.Wear():
                self._move(type(event).__name__.lower(), event.health, event.over)
            case _:
                raise ValueError(f"a {type(self).__name__.lower()} cannot play {type(event).__name__}")

    def _move(self, part: str, level: float, over: float, usual: float = 1.0) -> None:
        self._ramps[part] = self._ramps.get(part, Ramp(usual, usual)).toward(level, self._stepped, over)


class Plant(Chamber):
    """This is a dew-point chamber. `simulators.scenarios.make_plant` is the usual way to get one."""

    channels = CHANNELS

    def __init__(
        self,
        design: ChamberDesign,
        seed: int,
        *,
        rh: float,
        temp: float,
        mode: ControllerMode,
        lag_scale: float,
        loaded: bool,
        off_at: tuple[float, float] | None,
        script: Iterable[events.PlantEvent],
    ) -> None:
        """Start settled at `rh` and `temp`, or just switched on from the (RH, temperature) in `off_at`."""
        super().__init__(0 if off_at else -RUN_IN)
        self.design = design
        self.controller = BuiltInController(design, mode, lag_scale, rh, temp)
        first_rh, first_temp = off_at or (rh, temp)
        self.physics = Physics(design, lag_scale, first_temp, first_rh)
        if loaded:
            self.physics.load(first_temp, first_rh, first_rh)
        if not off_at:
            setpoints = self.controller.setpoints
            self.physics.settle(setpoints["dew_tank_setpoint"], setpoints["temp_tank_setpoint"])
        self.room = Room(design.room, seed, self._stepped)
        self.sensors = Sensors(seed, self._sensed())
        self._condition = PartHealth()
        self._pass_setpoints()
        self.advance(0)
        self.schedule(*script)

    def read(self) -> dict[str, float]:
        readings = self.sensors.read(self.seconds)
        readings.update(self.controller.setpoints)
        readings["door"] = 1.0 if self.physics.door_open else 0.0
        return readings

    def write(self, channel: str, value: float) -> None:
        self.controller.write(channel, value)
        self._pass_setpoints()

    def truth(self) -> Truth:
        physics = self.physics
        air, supply = dew_point(physics.vapour), dew_point(physics.supply_vapour)
        return Truth(physics.rh, physics.temp, air, supply, physics.coldest_surface, physics.condensed)

    def schedule(self, *script: events.PlantEvent) -> None:
        """Add events. One that is due happens at once; any other, at the first step on or after its time."""
        for event in sorted(script, key=lambda event: event.at):
            if event.at <= self.seconds:
                self._happen(event)
            else:
                super().schedule(event)

    def _step(self, now: int) -> None:
        if now % ROOM_STEP == 0:
            self.room.step(now)
        if self._ramps:
            self._condition = PartHealth(**{part: ramp.at(now) for part, ramp in self._ramps.items()})
        self.physics.step(self.room, self._condition)
        self.sensors.step(self._sensed())
        if now % CONTROL_STEP == 0 and self.controller.mode == "climate":
            self.controller.step(self.sensors.believed("chamber_rh"), self.sensors.believed("chamber_temp"))
            self._pass_setpoints()
        self.physics.door_open = now < self._door_shuts
        while self._script and self._script[-1].at <= now:
            self._happen(self._script.pop())

    def _sensed(self) -> tuple[float, ...]:
        """Return the true value at each sensor, in the order of NAMES."""
        physics, room = self.physics, self.room
        return (
            physics.rh * room.eddy,
            physics.temp,
            physics.temp_tank.temp,
            physics.dew_tank.temp,
            dew_point(physics.supply_vapour),
            room.temp,
            room.rh,
        )

    def _pass_setpoints(self) -> None:
        self.physics.dew_tank.setpoint = self.controller.setpoints["dew_tank_setpoint"]
        self.physics.temp_tank.setpoint = self.controller.setpoints["temp_tank_setpoint"]

    def _happen(self, event: events.PlantEvent) -> None:
        now, room = self._stepped, self.room
        match event:
            case events.Load():
                temp = room.temp if event.temp is None else event.temp
                self.physics.load(temp, event.rh, event.rh if event.core_rh is None else event.core_rh)
            case events.Unload():
                self.physics.specimen = None
            case events.Weather():
                room.extra_temp = room.extra_temp.toward(event.warmer, now, event.over)
                room.extra_dew_point = room.extra_dew_point.toward(event.damper, now, event.over)
            case events.SaltCell():
                self.sensors.salt_cell_rh = event.rh
            case events.Chiller():
                for tank in event.tanks:
                    self._move(tank, event.health, event.over)
            case events.Leak():
                self._move("leak", event.per_hour / HOUR, event.over, usual=0.0)
            case _:
                super()._happen(event)
        self.physics.door_open = now < self._door_shuts
