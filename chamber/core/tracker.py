"""Follows the chamber minute by minute, with whichever channels it has, so that it can be projected ahead."""

import math
from collections.abc import Sequence

import numpy as np

from chamber.channels import AMBIENT_TEMP, DEW_POINT, DEW_TANK, RH, TEMP, TEMP_TANK
from chamber.config.target import Target
from chamber.core.stuck import SensorWatch
from chamber.model.control.moisture_filter import MoistureFilter
from chamber.model.control.prospect import MINUTES, Prospect
from chamber.model.control.tank import Tank
from chamber.model.control.warmth import Warmth
from chamber.model.psychrometrics import dew_point, saturation_pressure, vapour_pressure
from chamber.records import Minute, State
from chamber.series import Floats

USUAL_TEMP = 23.0
LONGEST_BRIDGED_GAP = 10  # minutes
# Readings beyond these are no state of a dew-point chamber, and would wreck the estimates.
WORKING_TEMPS = (-40.0, 95.0)


def first_of(channels: Sequence[str], *wanted: str) -> str | None:
    return next((channel for channel in wanted if channel in channels), None)


class Tracker:
    def __init__(self, channels: Sequence[str], uses_tank: bool, state: State | None) -> None:
        self.temp_channel = first_of(channels, TEMP, TEMP_TANK)
        self.tank_channel = first_of(channels, DEW_TANK, DEW_POINT) if uses_tank else None
        self._sources = [self.temp_channel, self.tank_channel, uses_tank]
        # What was learnt through other sensors does not carry over.
        state = state if state and state["sources"] == self._sources else {}
        self.moisture = MoistureFilter(state.get("moisture"))
        self.tank = Tank(state.get("tank"))
        self.warmth = Warmth(state.get("temps", ()))
        self.sensor = SensorWatch(state.get("sensor"))
        self._time: int | None = state.get("time")
        self._blind_minutes: int = state.get("blind_minutes", 0)
        # The filter as it would be without the readings since the sensor last moved.
        self._unaided = self.moisture.fork()
        self._jacket: float | None = None
        self._room: float | None = None

    def state(self) -> State:
        return {
            "sources": self._sources,
            "moisture": self.moisture.state(),
            "tank": self.tank.state(),
            "temps": [round(temp, 3) for temp in self.warmth.recent],
            "sensor": self.sensor.state(),
            "time": self._time,
            "blind_minutes": self._blind_minutes,
        }

    @property
    def temp(self) -> float:
        return self.warmth.recent[-1]

    @staticmethod
    def reading(minute: Minute, channel: str | None) -> float | None:
        """The minute's mean, if it is one that a working chamber can give."""
        value = None if channel is None else minute.value(channel)
        low, high = (0.5, 105.0) if channel == RH else WORKING_TEMPS
        return value if value is not None and low <= value <= high else None

    def advance(self, minute: Minute, setpoint: float | None, target: Target | None) -> None:
        """`setpoint` is the tank's through this minute, where that is known."""
        missed = 0 if self._time is None else max((minute.time - self._time) // 60 - 1, 0)
        self._time = minute.time
        rh, temp = self.reading(minute, RH), self.reading(minute, self.temp_channel)
        self._jacket, self._room = self.reading(minute, TEMP_TANK), self.reading(minute, AMBIENT_TEMP)
        if self.temp_channel is None:
            temp = USUAL_TEMP if target is None or target.temp is None else target.temp
        if missed + self._blind_minutes > LONGEST_BRIDGED_GAP:
            self.moisture.pause()
            self.warmth.recent.clear()
            if missed:
                self.tank.restart()
        elif self.moisture.started:
            for _ in range(missed):
                self.tank.advance(None, setpoint)
                self._predict(self.temp)
        self.tank.advance(self.reading(minute, self.tank_channel), setpoint)

        if self.moisture.started:
            self._predict(self.temp if temp is None else temp)
        if rh is None or temp is None:
            self._blind_minutes += 1
            return
        self._blind_minutes = 0
        if not self.moisture.started:
            self._start(rh, temp)
        if self.moisture.started:
            self._correct(minute, rh, target)

    def project(self, target: Target) -> Prospect:
        temps = self.warmth.path(target.temp, MINUTES)
        now, saturation = saturation_pressure(self.temp), saturation_pressure(temps)
        free, pulse = self.moisture.responses(saturation_pressure(self.tank.temp), saturation / now)
        return Prospect(100 * self.moisture.air / now, self.tank, temps, saturation / 100, free, pulse)

    def steady_setpoint(self, view: Prospect, rh: float) -> float:
        """The tank's set point that holds `rh` once the temperature has settled."""
        pressure = self.moisture.tank_pressure_for(rh * view.per_rh[-1], self.moisture.lasting_disturbance)
        return float(dew_point(max(pressure, 1.0))) - self.tank.offset

    def dry_ceiling(self, view: Prospect, steady: float, margin: float) -> Floats:
        """The highest set point in each coming minute that keeps every surface dry."""
        measured = self.temp if self._jacket is None else min(self.temp, self._jacket)
        # A guess may curb a boost, but only a measurement may put the target out of reach.
        guessed = max(self.warmth.coldest_unmeasured(self._room), steady + margin + 1)
        ceiling = min(measured, guessed) - margin - max(self.tank.offset, 0)
        return np.asarray(ceiling + view.temp - view.temp[0])

    def _start(self, rh: float, temp: float) -> None:
        air, doubt = vapour_pressure(rh, temp), 1.0
        if self.tank_channel is None and math.isnan(self.tank.temp):
            # Nothing shows what feeds the chamber, so the disturbance has to stand for all of it.
            self.tank.temp, doubt = float(dew_point(air)), 4.0
        if not math.isnan(self.tank.temp):
            self.warmth.recent.append(temp)
            self.moisture.start(air, saturation_pressure(self.tank.temp), air / rh, doubt)
            self._unaided = self.moisture.fork()

    def _predict(self, temp: float) -> None:
        saturation = saturation_pressure(temp)
        inputs = (
            saturation_pressure(self.tank.temp),
            saturation / saturation_pressure(self.temp),
            saturation / 100,
        )
        self.moisture.advance(*inputs)
        self._unaided.advance(*inputs)
        self.warmth.recent.append(temp)

    def _correct(self, minute: Minute, rh: float, target: Target | None) -> None:
        sensor, index = self.sensor, minute.channels.index(RH)
        per_rh = saturation_pressure(self.temp) / 100
        moved = sensor.moved(rh, float(minute.low[index]), float(minute.high[index]), self.moisture.noise)
        if not moved:
            sensor.compare(self._unaided.air / per_rh, target and target.rh)
        if sensor.stuck:
            self.moisture = self._unaided.fork()  # unlearn what the false readings taught
            return
        if self.moisture.correct(rh * per_rh, per_rh, sensor.resolution):
            sensor.jumped()
        if moved or (target and abs(rh - target.rh) < 0.08):
            self._unaided = self.moisture.fork()
