"""Follows the chamber minute by minute, with whichever channels it has, and predicts its climate."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Self

import numpy as np

from chamber import channels as ch
from chamber.physics.balance import convolve
from chamber.physics.kalman import Filter
from chamber.physics.priors import USUAL_TEMP, ChamberSize
from chamber.physics.psychrometrics import dew_point, saturation_pressure, vapour_pressure
from chamber.physics.response import HORIZON, MINUTES, Response
from chamber.physics.tank import Tank
from chamber.physics.tank_fit import MOVING
from chamber.physics.warm_up import temps_toward
from chamber.records import Minute, Reading
from chamber.times import Time
from forecasting.arrays import Floats

LONGEST_BRIDGED_GAP = 30  # minutes
# Readings beyond these are no state of a working chamber, and would wreck the estimates.
WORKING_TEMPS = (-40.0, 95.0)
WORKING_RH = (0.5, 105.0)
_FASTEST_CHANGE = 5.0  # K in a minute; no water or air changes faster
# One of at least so many polls that moves their mean so far is left out.
_OUTLIER_POLLS, _OUTLIER_PULL = 5, 0.05
_HEAT_UNIT = 0.15  # K that the filter treats as it does 1 %RH
_RECENT_MINUTES = 40  # of the air's temperature that are kept
_SHORT_TREND_MINUTES, _LEAST_TREND = 6, 0.003  # the second is in K a minute
_MOST_ACCELERATION = 3.0  # times the long trend, up to which the short one is believed
_COLD, _ARRIVED = 2.0, 0.3  # K from its goal, at which a chamber has yet to warm up, and has done so
# A sensor that is flat in this share of so many minutes shows its steps.
_FLAT_SHARE, _FLAT_MINUTES = 0.25, 20
_NO_STEP = 1e-6
_PRESSURES = 1.0, 1e5  # Pa, between which a dew point can be computed


def usable(minute: Minute) -> dict[str, float]:
    """Return each mean that a working chamber can give, without any single outlying poll."""
    readings = {}
    for channel, (mean, low, high, count) in minute.readings.items():
        if channel in ch.HUMIDITIES or channel in ch.TEMPERATURES:
            trim = (2 * mean - low - high) / (count - 2) if count >= _OUTLIER_POLLS else 0
            mean += trim if abs(trim) > _OUTLIER_PULL else 0
            # This also leaves out the RH set point of 0 by which controllers say that their loop is off.
            lowest, highest = WORKING_RH if channel in ch.HUMIDITIES else WORKING_TEMPS
            if not lowest <= mean <= highest:
                continue
        readings[channel] = mean
    return readings


def first_of(channels: Collection[str], *wanted: str) -> str | None:
    return next((channel for channel in wanted if channel in channels), None)


@dataclass
class Observer:
    size: ChamberSize
    sources: dict[str, str | None]  # the channel that stands for each of its inputs
    moisture: Filter
    heat: Filter
    dew_tank: Tank
    temp_tank: Tank
    time: Time = 0
    readings: dict[str, float] = field(default_factory=dict)  # of that minute
    temps: list[float] = field(default_factory=list)  # the air's, lately
    glitches: set[str] = field(default_factory=set)  # the sources that had one in that minute
    rh_step: float = 1.0  # the smallest change that the sensor has shown
    rh_high: float = 0.0
    flat_share: float = 0.0  # of recent minutes, in which it showed none
    blind_minutes: int = 0
    disturbed_at: Time = 0  # by an open door or a declared event
    misled: bool = False  # by air readings that were in doubt

    @classmethod
    def of(cls, channels: Sequence[str], size: ChamberSize) -> Self:
        tank = first_of(channels, ch.DEW_TANK, ch.DEW_POINT)
        # A chamber's own RH loop is modelled as a tank at the dew point that its set point stands for.
        setpoint = first_of(channels, ch.DEW_TANK_SETPOINT, *([] if tank else [ch.RH_SETPOINT]))
        jacket = first_of(channels, ch.TEMP_TANK)
        sources = {
            "temp": first_of(channels, ch.TEMP, ch.TEMP_TANK),
            "tank": tank,
            "setpoint": setpoint,
            "jacket": jacket,
            "jacket setpoint": first_of(
                channels, ch.TEMP_TANK_SETPOINT, *([] if jacket else [ch.TEMP_SETPOINT])
            ),
        }
        return cls(
            size, sources, Filter.of("moisture", size), Filter.of("heat", size), Tank.of(size), Tank.of(size)
        )

    @property
    def temp(self) -> float:
        return self.temps[-1] if self.temps else USUAL_TEMP

    @property
    def resolution(self) -> float:
        """Return the step of an RH sensor whose noise is too small to smooth its steps away.

        For any other sensor it is near 0.
        """
        return self.rh_step * min(self.flat_share / _FLAT_SHARE, 1)

    @property
    def wall_imbalance(self) -> float:
        """Return how far the walls and boards are from equilibrium with the air, in %RH."""
        return 100 * abs(self.moisture.storage - self.moisture.air) / float(saturation_pressure(self.temp))

    @property
    def knows_supply(self) -> bool:
        return bool(self.dew_tank.readings) or self.dew_tank.setpoint is not None

    def is_like(self, other: "Observer") -> bool:
        return (self.sources, self.size) == (other.sources, other.size)

    def update(
        self,
        minute: Minute,
        doubted: Collection[str] = (),
        disturbed: bool = False,
        faulty: Collection[str] = (),
        may_have_jumped: bool = False,
    ) -> None:
        """Take in one minute of readings.

        A `doubted` reading is left out or, if it is of the air itself, followed but not learnt from. Nothing
        is learnt while the chamber is `disturbed`, its door is open, or a probe `may_have_jumped`. A tank
        whose channel is `faulty` does not learn its offset.
        """
        readings = {
            name: value
            for name, value in usable(minute).items()
            if name in (ch.RH, ch.TEMP) or name not in doubted
        }
        inputs = {source: readings[name] for source, name in self.sources.items() if name in readings}
        rh, setpoint = readings.get(ch.RH), inputs.get("setpoint")
        temp = self._unless_a_glitch("temp", inputs.get("temp"))
        tank = self._unless_a_glitch("tank", inputs.get("tank"))
        jacket = self._unless_a_glitch("jacket", inputs.get("jacket"))
        if setpoint is not None and self.sources["setpoint"] == ch.RH_SETPOINT:
            setpoint = float(dew_point(vapour_pressure(setpoint, self.temp if temp is None else temp)))
        self._bridge((minute.time - self.time) // 60 - 1)
        self.time, self.readings = minute.time, readings
        was_misled, self.misled = self.misled, ch.RH in doubted or ch.TEMP in doubted
        if was_misled and not self.misled:
            self.moisture.stop()  # or the walls would seem to give back water that they never took
        if disturbed or readings.get(ch.DOOR):
            self.disturbed_at = minute.time
        may_learn = self.disturbed_at != minute.time and not (self.misled or may_have_jumped)

        self.dew_tank.advance(tank, setpoint, self.sources["tank"] in faulty)
        self.temp_tank.advance(jacket, inputs.get("jacket setpoint"), self.sources["jacket"] in faulty)
        self._predict(temp)
        if temp is not None:
            self._start(self.heat, self.temp_tank, temp, _HEAT_UNIT)
            self.heat.correct(temp, _HEAT_UNIT, 0.0, may_learn)
        self.blind_minutes = self.blind_minutes + 1 if rh is None else 0
        if rh is not None:
            self._note_step(minute.readings[ch.RH])
            per_rh = float(saturation_pressure(self.temp)) / 100
            self._start(self.moisture, self.dew_tank, rh * per_rh, per_rh)
            self.moisture.correct(rh * per_rh, per_rh, self.resolution, may_learn)

    def response(self, minutes: int = HORIZON, temp_goal: float | None = None) -> Response:
        """Predict the climate. `temp_goal` is where the temperature is meant to go, if no channel says so."""
        temps = self.temps_ahead(minutes, temp_goal)
        now, saturation, tank = saturation_pressure(self.temp), saturation_pressure(temps), self.dew_tank
        free, pulse = self.moisture.responses(
            saturation_pressure(tank.temp), tank.coast, minutes, saturation / now
        )
        rh = 100 * self.moisture.air / now
        return Response(rh, tank, temps, saturation / 100, free, pulse, self.moisture.disturbance)

    def temps_ahead(self, minutes: int, goal: float | None = None) -> Floats:
        tank, ahead = self.temp_tank, MINUTES[:minutes]
        if goal is None or not self._is_heading_unseen_for(goal):
            return self.temps_following(tank.expected(ahead))
        if tank.readings:
            return self.temps_following(tank.path(self.heat.tank_for(goal - self.heat.disturbance), ahead))
        return temps_toward(goal, self.temps, minutes)

    def temps_following(self, tank_temps: Floats) -> Floats:
        """Return the air's temperature as the jacket's tank takes these temperatures."""
        tank, minutes = self.temp_tank, len(tank_temps)
        if not self.heat.started:
            return np.full(minutes, self.temp)
        free, pulse = self.heat.responses(tank.temp, tank.coast, minutes, None)
        temps = free + convolve(pulse, tank_temps - tank.temp)
        return np.minimum(np.maximum(temps, WORKING_TEMPS[0]), WORKING_TEMPS[1])

    def trend(self) -> float:
        """Return the temperature's trend in K a minute. Unlike ripple, it shows over two spans."""
        temps = self.temps
        if len(temps) < 3:
            return 0.0
        span = min(_SHORT_TREND_MINUTES, len(temps) - 1)
        short, long = (temps[-1] - temps[-1 - span]) / span, (temps[-1] - temps[0]) / (len(temps) - 1)
        if min(abs(short), abs(long)) <= _LEAST_TREND:
            return 0.0
        return median([0.0, short, _MOST_ACCELERATION * long])

    def steady_setpoint(self, rh: float, temp: float, disturbance: float) -> float:
        """Return the tank's set point that holds this climate for good."""
        pressure = self.moisture.tank_for(vapour_pressure(rh, temp) - disturbance)
        return float(dew_point(np.clip(pressure, *_PRESSURES))) - self.dew_tank.offset

    def _is_heading_unseen_for(self, goal: float) -> bool:
        """Say whether the temperature is on its way to `goal`, although no set point channel shows that."""
        if self.sources["jacket setpoint"] or not self.heat.started:
            return False
        gap, trend = goal - self.temp, self.trend()
        just_switched_on = abs(gap) > _COLD and len(self.temps) < _RECENT_MINUTES and gap * trend >= 0
        return just_switched_on or (abs(gap) > _ARRIVED and gap * trend > 0)

    def _unless_a_glitch(self, source: str, value: float | None) -> float | None:
        """Return the last value in place of a leap that no water or air can make, unless the leap lasts.

        If one lasts soon after the start, the states are forgotten, since they began from a wrong reading.
        """
        last, was_a_glitch = self.readings.get(self.sources[source] or ""), source in self.glitches
        self.glitches.discard(source)
        if value is None or last is None:
            return value
        is_leap = abs(value - last) > _FASTEST_CHANGE
        if is_leap and not was_a_glitch:
            self.glitches.add(source)
            return last
        if was_a_glitch and not is_leap and len(self.temps) < _RECENT_MINUTES:
            self._forget_states()
        return value

    def _forget_states(self) -> None:
        self.moisture.stop()
        self.heat.stop()
        self.temps = []
        self.dew_tank.place(None)
        self.temp_tank.place(None)

    def _bridge(self, missed: int) -> None:
        """Run the model over a short gap. After a long one, only the constants are worth keeping."""
        if missed + self.blind_minutes > LONGEST_BRIDGED_GAP:
            self.moisture.stop()
        if missed > LONGEST_BRIDGED_GAP:
            self._forget_states()
        elif missed > 0:
            for tank in self.dew_tank, self.temp_tank:
                tank.place(tank.water)
            for _ in range(missed):
                self.dew_tank.advance(None, self.dew_tank.setpoint)
                self.temp_tank.advance(None, self.temp_tank.setpoint)
                self._predict(None)

    def _predict(self, temp: float | None) -> None:
        before = saturation_pressure(self.temp)
        if self.heat.started:
            self.heat.predict(self.temp_tank.water or 0.0, _HEAT_UNIT)
        if temp is not None or self.temps:
            self.temps = [*self.temps[1 - _RECENT_MINUTES :], round(self.temp if temp is None else temp, 4)]
        if self.moisture.started:
            now = saturation_pressure(self.temp)
            self.moisture.predict(saturation_pressure(self.dew_tank.water or 0.0), now / 100, now / before)

    def _start(self, balance: Filter, tank: Tank, air: float, unit: float) -> None:
        if balance.started:
            return
        is_heat = balance is self.heat
        if tank.water is None:  # nothing shows the tank, so the disturbance stands for it
            tank.place(air if is_heat else float(dew_point(air)))
            balance.lasting_disturbance = 0.0
        water = tank.water or 0.0
        gap = 0.0 if tank.setpoint is None else tank.setpoint + tank.offset - water
        # At rest, the gap is as likely to be a relay's ripple as a lasting offset.
        water += gap / 2 if abs(gap) < MOVING else 0
        balance.start(air, water if is_heat else saturation_pressure(water), unit, abs(gap) < MOVING)

    def _note_step(self, rh: Reading) -> None:
        step, self.rh_high = rh.high - rh.low or abs(rh.high - self.rh_high), rh.high
        self.flat_share += ((1.0 if step < _NO_STEP else 0.0) - self.flat_share) / _FLAT_MINUTES
        if step >= _NO_STEP:
            self.rh_step = min(self.rh_step, step)
