"""A second kind of chamber, built unlike the simulator, so that nothing is fitted to one model's habits.

Its tanks have proportional thermostats with droop, or relays with a long-lagging element; its generator is
two lags and a multiplying efficiency; the air change varies threefold; and it reads and stores tenths only.
It takes the simulator's events. All its constants are invented, and in minutes.
"""

import math
from collections import deque
from random import Random

from simulators import events
from simulators.moist_air import dew_point, saturation
from simulators.plant import Truth
from simulators.room import Ramp

STEP = 5  # seconds
SENSORS = ("chamber_rh", "chamber_temp", "temp_tank", "dew_tank", "dew_point", "ambient_temp", "ambient_rh")


class Bath:
    def __init__(self, between, relay, pace, band, temp):
        self.relay, self.band, self.temp, self.setpoint = relay, band, temp, temp
        self.heating, self.cooling = between(0.15, 0.6) / pace, between(0.08, 0.35) / pace
        self.lag, self.element_lag = between(4, 20) * pace, between(0.5, 2.5)
        self.loss = between(0.001, 0.002)  # to the room, a minute
        self.power = self.demand = 0.0

    def step(self, dt, room, chiller, heater):
        gap = self.setpoint - self.temp
        if not self.relay:
            self.demand = gap / self.lag
        elif abs(gap) > self.band:
            self.demand = math.copysign(math.inf, gap)
        elif gap * self.demand < 0:
            self.demand = 0.0
        power = min(max(self.demand, -self.cooling * chiller), self.heating * heater)
        self.power += dt * (power - self.power) / self.element_lag
        self.temp += dt * (self.power + self.loss * (room - self.temp))

    def droop(self, temp, room):
        """How far the set point must be from `temp` to hold the water there."""
        return 0.0 if self.relay else self.loss * self.lag * (temp - room)


class OtherChamber:
    def __init__(self, seed, lag_scale=1.0, rh=45.0, cold=False, volume=30.0, own_loop=False, script=()):
        self._random = random = Random(f"other {seed}")
        self._noise = Random(f"noise {seed}").gauss
        between, pace = random.uniform, (volume / 30) ** 0.15
        self._dt = STEP / 60 / lag_scale
        self._generator_lag, self._efficiency = between(1, 5), between(0.92, 1.0)
        self._air_minutes, self._temp_lag = between(35, 100), between(30, 70) * pace**2
        self._wall_ratio, self._wall_minutes = 0.2 * 15 ** between(0, 1) / pace, between(40, 300)
        self._room_mean, self._room_dew_point = between(14, 19), between(0, 5)
        self._jacket_loss, self._loop_gain = between(0.01, 0.04), between(0.2, 0.5) * own_loop
        self.noise = between(0.05, 0.25)
        self.seconds = self._owed = self._wander = self._trim = self._door_shuts = 0.0
        self._board, self._room = None, self._room_mean
        self._health = {}
        self._errors, self._stuck = {}, {}
        self._script = sorted(script, key=lambda event: -event.at)

        self.temp = self._jacket = between(12, 18) if cold else 23.0
        self._wall = between(35, 70) if cold else rh
        self._vapour = self._wall / 100 * saturation(self.temp)
        relay = seed % 2 == 1
        self._dew = Bath(between, relay, pace, between(0.1, 0.4), self.temp)
        self._warm = Bath(between, relay, pace, between(0.1, 0.3), self.temp)
        jacket_water = 23 + self._jacket_loss * (23 - self._room)
        self._warm.setpoint = round(jacket_water + self._warm.droop(jacket_water, self._room), 1)
        self._rh_setpoint, self._dew.setpoint = rh, round(self.holding(rh), 1)
        if not cold:
            self._warm.temp, self._dew.temp = jacket_water, self._water_for(rh)
        self._generator = [self._dew.temp] * 2
        supply = self._efficiency * saturation(self._dew.temp)
        self._duct = deque([supply] * max(round(between(1, 8) * pace / self._dt), 1))

    def holding(self, rh):
        """The set point that holds `rh` at 23 °C."""
        return self._water_for(rh) + self._dew.droop(self._water_for(rh), self._room_mean)

    def load(self, rh):
        """Put in boards that were stored at `rh`."""
        self._board = rh

    def schedule(self, *script):
        self._script = sorted([*self._script, *script], key=lambda event: -event.at)

    def advance(self, seconds):
        self._owed += seconds
        while self._owed >= STEP:
            self._owed -= STEP
            self.seconds += STEP
            while self._script and self._script[-1].at <= self.seconds:
                self._happen(self._script.pop())
            self._step()

    def levels(self):
        """What each of SENSORS would read with no noise, and the size of its noise."""
        room_rh = 100 * saturation(self._room_dew_point) / saturation(self._room)
        rh = 100 * self._vapour / saturation(self.temp)
        true = (
            rh,
            self.temp,
            self._warm.temp,
            self._dew.temp,
            dew_point(self._duct[-1]),
            self._room,
            room_rh,
        )
        noises = (self.noise, 0.04, 0.04, 0.04, 0.08, 0.05, 0.3)
        return [
            (self._stuck[name], 0.0) if name in self._stuck else (value + self._error(name), noise)
            for name, value, noise in zip(SENSORS, true, noises, strict=True)
        ]

    def settings(self):
        return {
            "dew_tank_setpoint": self._dew.setpoint,
            "temp_tank_setpoint": self._warm.setpoint,
            "door": float(self.seconds < self._door_shuts),
        }

    def read(self):
        readings = (round(level + self._noise(0, noise), 1) for level, noise in self.levels())
        return dict(zip(SENSORS, readings, strict=True)) | self.settings()

    def write(self, channel, value):
        if channel == "rh_setpoint":
            self._rh_setpoint, self._dew.setpoint = value, round(self.holding(value), 1)
        else:
            {"dew_tank_setpoint": self._dew, "temp_tank_setpoint": self._warm}[channel].setpoint = round(
                value, 1
            )

    def truth(self):
        rh = 100 * self._vapour / saturation(self.temp)
        wet = float(self._vapour > saturation(self.temp - 0.5))
        return Truth(rh, self.temp, dew_point(self._vapour), dew_point(self._duct[0]), self.temp - 0.5, wet)

    def _water_for(self, rh):
        return dew_point(rh / 100 * saturation(23.0) / self._efficiency)

    def _error(self, name):
        return self._errors[name].at(self.seconds) if name in self._errors else 0.0

    def _level(self, part, healthy=1.0):
        return self._health[part].at(self.seconds) if part in self._health else healthy

    def _happen(self, event):
        now, month = self.seconds, 30 * 86400
        match event:
            case events.SetPoint():
                self.write(event.channel, event.value)
            case events.Door():
                self._door_shuts = now + event.duration
            case events.Load():
                self.load(event.rh if event.core_rh is None else event.core_rh)
            case events.Chiller():
                self._health |= dict.fromkeys(event.tanks, Ramp(1.0, event.health, now, event.over))
            case events.Heater() | events.Generator():
                self._health[type(event).__name__] = Ramp(1.0, event.health, now, event.over)
            case events.Leak():
                self._health["Leak"] = Ramp(0.0, event.per_hour / 60, now, event.over)
            case events.SensorJump():
                self._errors[event.channel] = Ramp(event.by, event.by)
            case events.SensorFault(kind="drifting"):
                self._errors[event.channel] = Ramp(0.0, event.drift_per_hour * month / 3600, now, month)
            case events.SensorFault(kind="stuck"):
                self._stuck[event.channel] = self.levels()[SENSORS.index(event.channel)][0]
            case _:
                raise ValueError(f"this plant does not play {event}")

    def _step(self):
        dt, room = self._dt, self._room_mean + 2 * math.sin(self.seconds * math.tau / 86400)
        self._room, room_vapour = room, saturation(self._room_dew_point)
        self._dew.step(dt, room, self._level("dew_tank"), 1.0)
        self._warm.step(dt, room, self._level("temp_tank"), self._level("Heater"))
        self._generator[0] += dt * (self._dew.temp - self._generator[0]) / self._generator_lag
        self._generator[1] += dt * (self._generator[0] - self._generator[1]) / self._generator_lag
        wetted = self._efficiency * saturation(self._generator[1])
        self._duct.append(room_vapour + self._level("Generator") * (wetted - room_vapour))

        outside = 0.2 if self.seconds < self._door_shuts else self._level("Leak", 0.0)
        jacket = self._warm.temp - self._jacket + self._jacket_loss * (room - self._jacket)
        self._jacket += dt * jacket / self._temp_lag
        self.temp += dt * ((self._jacket - self.temp) / 3 + outside / 3 * (room - self.temp))
        self._wander += self._random.gauss(0, 1.2 * math.sqrt(dt)) - dt * self._wander / 300
        per_rh = saturation(self.temp) / 100
        rh = self._vapour / per_rh
        stored = (self._wall - rh) / self._wall_minutes
        self._wall -= dt * stored
        released = self._wall_ratio * stored
        if self._board is not None:
            released += (self._board - rh) / 120
            self._board -= dt * (self._board - rh) / 600
        supplied = (self._duct.popleft() + self._wander - self._vapour) / self._air_minutes
        self._vapour += dt * (supplied + released * per_rh + outside * (room_vapour - self._vapour))
        if self._loop_gain and self.seconds % 60 == 0:
            push = self._loop_gain * (self._rh_setpoint - self.levels()[0][0])
            self._trim += push / 100 * (abs(push) < 1)
            self._dew.setpoint = round(
                self.holding(self._rh_setpoint) + min(max(push + self._trim, -6), 6), 1
            )
