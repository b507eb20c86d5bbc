"""A second kind of chamber, built unlike the simulator, so that control is not fitted to one model's habits.

Its tanks have proportional thermostats with droop, or relays with a long-lagging element; its generator is
two lags and a multiplying efficiency; the air change varies threefold; and it reads and stores tenths only.
"""

import math
from collections import deque
from random import Random

from simulators.moist_air import dew_point, saturation
from simulators.plant import Truth

STEP = 5  # seconds


class OtherChamber:
    def __init__(self, seed, lag_scale=1.0, rh=45.0, cold=False):
        self._random = random = Random(f"other {seed}")
        between = random.uniform
        self._dt = STEP / 60 / lag_scale  # all constants are in minutes
        self._relay = seed % 2 == 1
        self._heating, self._cooling = between(0.15, 0.6), between(0.08, 0.35)
        self._tank_lag, self._element_lag = between(4, 20), between(0.5, 2.5)
        self._generator_lag, self._efficiency = between(1, 5), between(0.92, 1.0)
        self._air_minutes, self._temp_lag = between(35, 100), between(30, 70)
        self._wall_ratio, self._wall_minutes = 0.2 * 15 ** between(0, 1), between(40, 300)
        self.noise = between(0.05, 0.25)
        self._owed = self._minutes = self._power = self._wander = 0.0
        self._board = None

        self.temp = between(12, 18) if cold else 23.0
        self._wall = between(35, 70) if cold else rh
        self._vapour = self._wall / 100 * saturation(self.temp)
        self.setpoint = round(self.holding(rh), 1)
        self._tank = self.temp if cold else self._resting(self.holding(rh))
        self._generator = [self._tank, self._tank]
        supply = self._efficiency * saturation(self._tank)
        self._duct = deque([supply] * round(between(1, 8) / self._dt))

    def holding(self, rh):
        """The set point that holds `rh` at 23 °C."""
        tank = dew_point(rh / 100 * saturation(23.0) / self._efficiency)
        return tank if self._relay else (tank - 0.03 * 21) / 0.97

    def load(self, rh):
        """Put in boards that were stored at `rh`."""
        self._board = rh

    def advance(self, seconds):
        self._owed += seconds
        while self._owed >= STEP:
            self._owed -= STEP
            self._step()

    def read(self):
        gauss = self._random.gauss
        return {
            "chamber_rh": round(self.truth().rh + gauss(0, self.noise), 1),
            "chamber_temp": round(self.temp + gauss(0, 0.04), 1),
            "dew_tank": round(self._tank + gauss(0, 0.04), 1),
            "dew_tank_setpoint": self.setpoint,
        }

    def write(self, channel, value):
        assert channel == "dew_tank_setpoint"
        self.setpoint = round(value, 1)

    def truth(self):
        rh = 100 * self._vapour / saturation(self.temp)
        wet = float(self._vapour > saturation(self.temp - 0.5))
        return Truth(rh, self.temp, dew_point(self._vapour), dew_point(self._duct[0]), self.temp - 0.5, wet)

    def _resting(self, setpoint):
        return setpoint if self._relay else 0.97 * setpoint + 0.03 * 21

    def _step(self):
        dt, gap = self._dt, self._resting(self.setpoint) - self._tank
        demand = gap * (2.5 if self._relay else 1 / self._tank_lag)
        if self._relay:
            demand = math.copysign(math.inf, gap) if abs(gap) > 0.15 else 0.0
        self._power += (
            dt * (min(max(demand, -self._cooling), self._heating) - self._power) / self._element_lag
        )
        self._tank += dt * self._power
        self._generator[0] += dt * (self._tank - self._generator[0]) / self._generator_lag
        self._generator[1] += dt * (self._generator[0] - self._generator[1]) / self._generator_lag
        self._duct.append(self._efficiency * saturation(self._generator[1]))

        self._minutes += dt
        self.temp += dt * (23 + 0.15 * math.sin(self._minutes / 3) - self.temp) / self._temp_lag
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
        self._vapour += dt * (supplied + released * per_rh)
