"""Models a small cabinet under its own two loops. It shows only its readings, set points and loop outputs.

Its compressor and its humidifier are switched fully on and off, so the air cycles and jumps, and its sensors
are coarse. Rates are in a minute. Every constant is invented, to resemble measured logs of such cabinets.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from simulators import events
from simulators.controller import check_setpoint, clamp
from simulators.design import MINUTE, STEP, ChamberDesign, seeded_random
from simulators.moist_air import dew_point, saturation
from simulators.plant import RUN_IN, Chamber, Truth
from simulators.room import ROOM_STEP, Room
from simulators.sensors import Sensors

OUTPUTS = ("rh_output", "temp_output")
CHANNELS = ("chamber_rh", "chamber_temp", "rh_setpoint", "temp_setpoint", *OUTPUTS, "door")
_DT = STEP / MINUTE
_COIL_TEMP = -5.0  # °C


@dataclass(slots=True)
class DutyCycleLoop:
    """A PI loop sets the share of each cycle for which an actuator is on."""

    gain: float  # percent for each unit of error
    reset_minutes: float
    cycle_s: int
    integral: float = 0.0
    output: float = 0.0  # negative for cooling or drying
    power: float = 0.0  # from -1 to 1, as it reaches the air

    def step(self, now: int, error: float | None) -> None:
        if error is not None:
            push = self.gain * error
            if abs(push + self.integral) < 100 or push * self.integral < 0:
                self.integral += push * _DT / self.reset_minutes
            self.output = clamp(push + self.integral, -100, 100)
        is_on = now % self.cycle_s < abs(self.output) / 100 * self.cycle_s
        direction = 1 if self.output > 0 else -1
        self.power += ((direction if is_on else 0) - self.power) * 2 * _DT


class Cabinet(Chamber):
    """A cabinet plays set points, doors, and faults of its parts and sensors."""

    channels = CHANNELS

    def __init__(
        self, seed: int, rh: float = 45.0, temp: float = 23.0, script: Iterable[events.PlantEvent] = ()
    ) -> None:
        super().__init__(-RUN_IN)
        random = seeded_random(seed, "cabinet")
        between = random.uniform
        self.setpoints = {"rh_setpoint": rh, "temp_setpoint": temp}
        for channel, value in self.setpoints.items():
            check_setpoint(channel, value)
        self.room = Room(ChamberDesign(seed).room, seed, -RUN_IN)
        self.temp, self.vapour = temp, rh / 100 * saturation(temp)
        self._rh_loop = DutyCycleLoop(between(3, 6), between(6, 15), random.choice((60, 90, 120)))
        self._temp_loop = DutyCycleLoop(between(15, 30), between(8, 20), random.choice((240, 360, 480)))
        self._exchange, self._door_exchange = between(0.01, 0.03), between(0.5, 1.5)
        self._wall_loss, self._own_heat = between(0.004, 0.01), between(0.08, 0.16)  # lamps and fans, in K
        self._cooling = self._own_heat / between(0.25, 0.5)
        self._coil, self._humidifier = between(0.04, 0.08), between(45, 80)  # the latter in Pa
        self._rh_step = random.choice((0.1, 0.1, 0.5, 1.0))
        self.sensors = Sensors(seed, self._sensed())
        self.advance(0)
        self.schedule(*script)

    def read(self) -> dict[str, float]:
        sensed, steps = self.sensors.read(self.seconds), {"chamber_rh": self._rh_step, "chamber_temp": 0.1}
        readings = {
            name: round(round(sensed[name] / step) * step, 1)
            for name, step in steps.items()
            if name in sensed
        }
        outputs = round(self._rh_loop.output, 1), round(self._temp_loop.output, 1)
        readings |= self.setpoints | dict(zip(OUTPUTS, outputs, strict=True))
        return readings | {"door": 1.0 if self.door_open else 0.0}

    def write(self, channel: str, value: float) -> None:
        check_setpoint(channel, value)
        if channel not in self.setpoints:
            raise ValueError(f"a cabinet has no {channel}; its set points are {', '.join(self.setpoints)}")
        self.setpoints[channel] = round(value, 1)

    def truth(self) -> Truth:
        air = dew_point(self.vapour)
        return Truth(100 * self.vapour / saturation(self.temp), self.temp, air, air, self.temp, 0.0)

    def _sensed(self) -> tuple[float, ...]:
        """Return the true value at each sensor, in the order of NAMES. The water side's are never read."""
        rh = 100 * self.vapour / saturation(self.temp)
        return rh * self.room.mixing, self.temp, 0.0, 0.0, 0.0, self.room.temp, self.room.rh

    def _step(self, now: int) -> None:
        room = self.room
        self._apply_due_events()
        if now % ROOM_STEP == 0:
            room.step(now)
        for loop, name in (self._rh_loop, "rh"), (self._temp_loop, "temp"):
            reading = self.sensors.feedback(f"chamber_{name}")
            loop.step(now, None if reading is None else self.setpoints[f"{name}_setpoint"] - reading)

        wetting, heating = self._rh_loop.power, self._temp_loop.power
        heating *= self._capacity("heater" if heating > 0 else "chiller")
        wetting *= self._capacity("generator" if wetting > 0 else "chiller")
        door = self._door_exchange if self.door_open else 0.0
        # Water freezes out on the coil while it cools, and while the RH loop asks for drying.
        drying = self._coil * max(-heating, -wetting, 0) * (self.vapour - saturation(_COIL_TEMP))
        water = (
            self._humidifier * max(wetting, 0)
            - drying
            + (self._exchange + door) * (room.vapour - self.vapour)
        )
        self.temp += _DT * (
            self._own_heat + self._cooling * heating + (self._wall_loss + door / 4) * (room.temp - self.temp)
        )
        self.vapour = min(self.vapour + _DT * water, saturation(self.temp))
        self.sensors.step(self._sensed())

    def _capacity(self, part: str) -> float:
        return self._ramps[part].at(self._last_step) if part in self._ramps else 1.0
