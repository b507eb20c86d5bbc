"""Runs a whole chamber on one clock: its physics, controller, sensors and script of events."""

from abc import ABC, abstractmethod
from bisect import insort_left
from typing import NamedTuple

from simulators import events
from simulators.controller import CONTROL_STEP, LIMITS, BuiltInController
from simulators.design import HOUR, STEP
from simulators.moist_air import dew_point
from simulators.physics import PartHealth, Physics
from simulators.room import ROOM_STEP, Ramp, Room
from simulators.sensors import NAMES, Sensors

CHANNELS = (*NAMES, *LIMITS, "door")
# A settled chamber has been running this long, so that its relays are cycling and its lags have filled.
RUN_IN = 3 * HOUR


class Truth(NamedTuple):
    """Holds the true values, which no sensor shows exactly."""

    rh: float
    temp: float
    dew_point: float  # of the chamber's air
    supply_dew_point: float
    coldest_surface: float
    condensed: float  # kg of liquid water now in the chamber


class Chamber(ABC):
    """A chamber has a clock and a script of events. A `Plant` and a cabinet extend it, and fit lockstep."""

    channels: tuple[str, ...]
    sensors: Sensors

    def __init__(self, first_step: int) -> None:
        self.seconds = 0
        self._microseconds = 0  # whole ones add up exactly, however `advance` is chunked
        self._last_step = first_step  # the time that the physics has reached
        self._door_shuts_at = float(first_step)
        self._script: list[events.PlantEvent] = []  # latest first
        self._ramps: dict[str, Ramp] = {}  # of the parts that wear, by name

    @property
    def door_open(self) -> bool:
        return self._last_step < self._door_shuts_at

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
        while self._last_step + STEP <= self.seconds:
            self._last_step += STEP
            self._step(self._last_step)

    def schedule(self, *script: events.PlantEvent) -> None:
        """Add events. Each happens at the first step on or after its time."""
        for event in script:
            insort_left(self._script, event, key=lambda event: -event.at)

    def _apply_due_events(self) -> None:
        while self._script and self._script[-1].at <= self._last_step:
            self._apply(self._script.pop())

    def _apply(self, event: events.PlantEvent) -> None:
        match event:
            case events.SetPoint():
                self.write(event.channel, event.value)
            case events.Door():
                self._door_shuts_at = max(self._door_shuts_at, self._last_step + event.duration)
            case events.SensorFault():
                self.sensors.fail(event.channel, event.kind, event.drift_per_hour)
            case events.SensorJump():
                self.sensors.shift(event.channel, event.by)
            case events.Wear():
                self._start_ramp(type(event).__name__.lower(), event.health, event.over)
            case _:
                raise ValueError(f"a {type(self).__name__.lower()} cannot play {type(event).__name__}")

    def _start_ramp(self, part: str, level: float, over: float, usual: float = 1.0) -> None:
        self._ramps[part] = self._ramps.get(part, Ramp(usual, usual)).toward(level, self._last_step, over)


class Plant(Chamber):
    """A plant is a dew-point chamber. `simulators.scenarios.make_plant` is the usual way to get one."""

    channels = CHANNELS

    def __init__(self, seed: int, controller: BuiltInController, physics: Physics, *, settled: bool) -> None:
        """Start settled at the controller's set points, or else just switched on."""
        super().__init__(-RUN_IN if settled else 0)
        self.design, self.controller, self.physics = physics.design, controller, physics
        if settled:
            physics.settle(controller.setpoints)
        self.room = Room(self.design.room, seed, self._last_step)
        self._salt_cell_rh: float | None = None  # while the chamber's RH probe is in one
        self.sensors = Sensors(seed, self._sensed())
        self._health = PartHealth()
        self.advance(0)

    def read(self) -> dict[str, float]:
        door = {"door": 1.0 if self.door_open else 0.0}
        return self.sensors.read(self.seconds) | self.controller.setpoints | door

    def write(self, channel: str, value: float) -> None:
        self.controller.write(channel, value)

    def truth(self) -> Truth:
        physics = self.physics
        air, supply = dew_point(physics.vapour), dew_point(physics.supply_vapour)
        return Truth(physics.rh, physics.temp, air, supply, physics.coldest_surface, physics.condensed)

    def schedule(self, *script: events.PlantEvent) -> None:
        """Add events. One that is due happens at once; any other, at the first step on or after its time."""
        for event in sorted(script, key=lambda event: event.at):
            if event.at <= self.seconds:
                self._apply(event)
            else:
                super().schedule(event)

    def _step(self, now: int) -> None:
        if now % ROOM_STEP == 0:
            self.room.step(now)
        if self._ramps:
            self._health = PartHealth(**{part: ramp.at(now) for part, ramp in self._ramps.items()})
        was_open = now - STEP < self._door_shuts_at  # as this step began
        self.physics.step(self.room, self._health, self.controller.setpoints, door_open=was_open)
        self.sensors.step(self._sensed())
        if now % CONTROL_STEP == 0 and self.controller.mode == "climate":
            self.controller.step(self.sensors.feedback("chamber_rh"), self.sensors.feedback("chamber_temp"))
        self._apply_due_events()

    def _sensed(self) -> tuple[float, ...]:
        """Return the true value at each sensor, in the order of NAMES."""
        physics, room = self.physics, self.room
        return (
            physics.rh * room.mixing if self._salt_cell_rh is None else self._salt_cell_rh,
            physics.temp,
            physics.temp_tank.temp,
            physics.dew_tank.temp,
            dew_point(physics.supply_vapour),
            room.temp,
            room.rh,
        )

    def _apply(self, event: events.PlantEvent) -> None:
        now, room = self._last_step, self.room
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
                self._salt_cell_rh = event.rh
            case events.Chiller():
                for tank in event.tanks:
                    self._start_ramp(tank, event.health, event.over)
            case events.Leak():
                self._start_ramp("leak", event.per_hour / HOUR, event.over, usual=0.0)
            case _:
                super()._apply(event)
