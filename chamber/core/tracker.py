"""Follows the chamber minute by minute, with whichever channels it has, so that it can be projected ahead."""

import math
from collections.abc import Sequence

import numpy as np

from chamber.channels import AMBIENT_TEMP, DEW_POINT, DEW_TANK, RH, TEMP, TEMP_TANK
from chamber.config.target import Target
from chamber.core.stuck import ON_TARGET, SensorWatch
from chamber.model.control.moisture_filter import MoistureFilter
from chamber.model.control.prospect import MINUTES, Prospect
from chamber.model.control.tank import MOVING, Tank
from chamber.model.control.warmth import Warmth
from chamber.model.psychrometrics import dew_point, saturation_pressure, vapour_pressure
from chamber.records import Minute, State
from chamber.series import Floats

USUAL_TEMP = 23.0
LONGEST_BRIDGED_GAP = 10  # minutes
# Readings beyond these are no state of a working chamber, and would wreck the estimates.
WORKING_TEMPS = (-40.0, 95.0)
WORKING_RH = (0.5, 105.0)


def first_of(channels: Sequence[str], *wanted: str) -> str | None:
    return next((channel for channel in wanted if channel in channels), None)


def usable(minute: Minute, channel: str | None) -> float | None:
    """The minute's mean without its two extremes, if it is one that a working chamber can give."""
    if channel is None or (value := minute.value(channel)) is None:
        return None
    index = minute.channels.index(channel)
    if (count := int(minute.count[index])) >= 5:
        value += float(2 * value - minute.low[index] - minute.high[index]) / (count - 2)
    low, high = WORKING_RH if channel == RH else WORKING_TEMPS
    return value if low <= value <= high else None


class Tracker:
    def __init__(self, channels: Sequence[str], uses_tank: bool, state: State | None) -> None:
        self.temp_channel = first_of(channels, TEMP, TEMP_TANK)
        self.tank_channel = first_of(channels, DEW_TANK, DEW_POINT) if uses_tank else None
        self._sources = [self.temp_channel, self.tank_channel, uses_tank]
        # What was learnt through other sensors does not carry over.
        state = state if state and state["sources"] == self._sources else {}
        self.moisture = MoistureFilter(state.get("moisture"))
        self.tank = Tank(self.tank_channel is not None, state.get("tank"))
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
        return self.warmth.recent[-1] if self.warmth.recent else USUAL_TEMP

    def advance(self, minute: Minute, setpoint: float | None, target: Target | None) -> None:
        """`setpoint` is the tank's through this minute, where that is known."""
        self._bridge(0 if self._time is None else max((minute.time - self._time) // 60 - 1, 0), setpoint)
        self._time = minute.time
        rh, temp = usable(minute, RH), usable(minute, self.temp_channel)
        self._jacket, self._room = usable(minute, TEMP_TANK), usable(minute, AMBIENT_TEMP)
        if self.temp_channel is None:
            temp = USUAL_TEMP if target is None or target.temp is None else target.temp
        self.tank.advance(usable(minute, self.tank_channel), setpoint)
        self._predict(self.temp if temp is None else temp)
        if temp is not None:
            self.warmth.recent.append(temp)

        self._blind_minutes = self._blind_minutes + 1 if rh is None or temp is None else 0
        if rh is not None and temp is not None:
            if not self.moisture.started:
                self._start(rh, setpoint)
            if self.moisture.started:
                self._correct(minute, rh, target)

    def project(self, temps: Floats) -> Prospect:
        """`temps` is the chamber's temperature in each coming minute."""
        now, saturation = saturation_pressure(self.temp), saturation_pressure(temps)
        tank, moisture = self.tank, self.moisture
        free, pulse = moisture.responses(saturation_pressure(tank.temp), tank.coast, saturation / now)
        return Prospect(100 * moisture.air / now, tank, moisture, saturation / 100, free, pulse)

    def temps_ahead(self, target: Target) -> Floats:
        return np.clip(self.warmth.path(target.temp, MINUTES), *WORKING_TEMPS)

    def steady_setpoint(self, rh: float, temp: float) -> float:
        """The tank's set point that holds this climate for good."""
        pressure = self.moisture.tank_pressure_for(vapour_pressure(rh, temp))
        return float(dew_point(min(max(pressure, 1.0), 1e5))) - self.tank.offset

    def dry_ceiling(self, temps: Floats, steady: float, margin: float) -> Floats:
        """The highest set point in each coming minute that keeps every surface dry."""
        measured = self.temp if self._jacket is None else min(self.temp, self._jacket)
        guessed = self.warmth.coldest_unmeasured(self._room)
        # A guess may curb a boost, but it may not put a settled chamber's target out of reach.
        guessed = max(guessed, steady + margin + 1 - max(temps[-1] - self.temp, 0))
        ceiling = min(measured, guessed) - margin - max(self.tank.offset, 0)
        return np.asarray(ceiling + temps - temps[0])

    def _bridge(self, missed: int, setpoint: float | None) -> None:
        """Run the model over a short gap. After a long one, only the constants are worth keeping."""
        if missed + self._blind_minutes > LONGEST_BRIDGED_GAP:
            self.moisture.pause()
        if missed > LONGEST_BRIDGED_GAP:
            self.warmth.recent.clear()
            self.tank.place(math.nan)
            return
        for _ in range(missed):
            self.tank.advance(None, setpoint)
            self._predict(self.temp)

    def _start(self, rh: float, setpoint: float | None) -> None:
        air, tank = vapour_pressure(rh, self.temp), self.tank
        if self.tank_channel is None and math.isnan(tank.temp):
            tank.place(float(dew_point(air)))  # nothing shows the supply, so the disturbance stands for it
        if not math.isnan(tank.temp):
            gap = math.inf if setpoint is None else setpoint + tank.offset - tank.water
            at_rest = abs(gap) < MOVING
            # At rest, the gap is as likely to be a relay's ripple as a lasting offset.
            water = tank.water + gap / 2 if at_rest else tank.water
            self.moisture.start(air, saturation_pressure(water), air / rh, at_rest)
            self._unaided = self.moisture.fork()

    def _predict(self, temp: float) -> None:
        if self.moisture.started:
            saturation = saturation_pressure(temp)
            tank, warming = saturation_pressure(self.tank.water), saturation / saturation_pressure(self.temp)
            self.moisture.advance(tank, warming, saturation / 100)
            self._unaided.advance(tank, warming, saturation / 100)

    def _correct(self, minute: Minute, rh: float, target: Target | None) -> None:
        sensor, index = self.sensor, minute.channels.index(RH)
        per_rh = saturation_pressure(self.temp) / 100
        moved = sensor.moved(rh, float(minute.low[index]), float(minute.high[index]), self.moisture.noise)
        harmless = target is not None and abs(rh - target.rh) < ON_TARGET
        if not moved and not harmless:
            sensor.compare(self._unaided.air / per_rh, self._unaided.doubt / per_rh)
        if sensor.stuck:
            self.moisture = self._unaided.fork()  # unlearn what the false readings taught
            return
        if self.moisture.correct(rh * per_rh, per_rh, sensor.resolution):
            sensor.jumped()
        if not self.moisture.is_sound:
            self.moisture = MoistureFilter()
        if moved or harmless:
            self._unaided = self.moisture.fork()
