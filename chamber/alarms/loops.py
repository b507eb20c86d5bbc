"""Computes the residuals of a chamber's own control loops.

A loop hides a failing humidifier or chiller until its output saturates, so the output is watched where there
is one. Some controllers show only their heaters, so the loop's error is watched beside it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from chamber import channels as ch
from chamber.alarms.ewma import ResidualScale
from chamber.conformity.limits import Limit
from chamber.physics.residuals import Residual, ewma


class Loop(NamedTuple):
    channel: str
    setpoint: str
    output: str
    same_climate: float  # set points nearer than this ask about the same of the loop

    def allowance(self, climate: Mapping[str, float], earlier: float) -> float:
        """Return by how much any loop's effort may differ from what it was at this `earlier` set point."""
        return _EFFORT_PER_MOVE * abs(climate[self.channel] - earlier) / self.same_climate


LOOPS = {
    "temp_loop": Loop(ch.TEMP, ch.TEMP_SETPOINT, ch.TEMP_OUTPUT, 1.0),
    "rh_loop": Loop(ch.RH, ch.RH_SETPOINT, ch.RH_OUTPUT, 3.0),
}
# A shift in effort is a share of the capacity that was left.
_EFFORT_SCALE = ResidualScale(
    shift=0.2, minutes=8, wander=0.9, furthest=1.7, evidence="output", baseline_minutes=720, may_switch=True
)
_BUSY, _SATURATED = 45.0, 90.0  # percent of output; less than the first is never a fault
_FULL_SCALE = 110.0  # a little over 100, so that a saturated output has a finite effort
_EFFORT_PER_MOVE = 0.15  # by which effort may change, for each `same_climate` that the climate moves
_OUTPUT_MINUTES, _READING_MINUTES = 10, 30  # over which each is averaged


def effort_of(output: float) -> float:
    """Return minus the logarithm of the capacity that is left, with the output's sign."""
    return math.copysign(math.log1p(-min(abs(output), 100.0) / _FULL_SCALE), output)


def output_of(effort: float) -> float:
    return math.copysign(min(-_FULL_SCALE * math.expm1(-abs(effort)), 100.0), effort)


@dataclass
class Loops:
    climate: dict[str, float] = field(default_factory=dict)  # where each channel was last sent
    firsts: dict[str, float] = field(default_factory=dict)  # and where it was first held
    means: dict[str, float] = field(default_factory=dict)  # of readings, outputs and set points
    is_arriving: bool = False  # an output has been saturated since the last move

    def follow(self, readings: Mapping[str, float], minutes: int) -> bool:
        """Take in the readings, and return whether the chamber has been sent to another climate."""
        has_moved = is_saturated = False
        for loop in (each for each in LOOPS.values() if each.channel in readings):
            name, output = loop.channel, readings.get(loop.output, 0.0)
            if loop.output in readings:
                self._average(loop.output, output, minutes, _OUTPUT_MINUTES)
            now = readings.get(loop.setpoint, self._average(name, readings[name], minutes, _READING_MINUTES))
            move = now - self.climate.setdefault(name, self.firsts.setdefault(name, now))
            is_saturated |= abs(output) > _SATURATED
            # A reading that runs away against a saturated output is no new climate.
            is_lost = loop.setpoint not in readings and abs(output) > _SATURATED and output * move < 0
            if abs(move) >= loop.same_climate and not is_lost:
                has_moved, self.climate[name] = True, now
            self._average(loop.setpoint, self.climate[name], minutes, _EFFORT_SCALE.baseline_minutes)
        self.is_arriving = has_moved or (self.is_arriving and is_saturated)
        return has_moved

    def residuals(
        self, loop: Loop, readings: Mapping[str, float], limit: Limit | None
    ) -> Iterator[tuple[Residual, ResidualScale]]:
        """Yield the loop's effort, and its error if a `limit` says how large an error matters."""
        if loop.channel not in readings:
            return
        if loop.output in readings and not self.is_arriving:
            known = [each for each in LOOPS.values() if each.channel in self.climate]
            slack = sum(each.allowance(self.climate, self.means[each.setpoint]) for each in known)
            spread = sum(each.allowance(self.climate, self.firsts[each.channel]) for each in known)
            effort = effort_of(self.means[loop.output])
            yield Residual(effort, slack, spread, harmless=effort_of(_BUSY)), _EFFORT_SCALE
        if (setpoint := readings.get(loop.setpoint)) is not None and limit:
            # A loop with no integral action may rest off its set point, anywhere within the limits.
            furthest, third = max(abs(each - setpoint) for each in limit.raw), limit.tolerance / 3
            scale = ResidualScale(third, _READING_MINUTES, third, furthest, "setpoint", must_start_well=True)
            # A slow chamber that is still closing in on its limits has not lost its set point.
            error = readings[loop.channel] - setpoint
            progress = max(abs(self.means[loop.channel] - setpoint) - abs(error), 0.0)
            yield Residual(error, slack=progress if abs(error) > furthest else 0.0, harmless=third), scale

    def _average(self, name: str, value: float, minutes: int, time_constant: float) -> float:
        self.means[name] = ewma(self.means.get(name, value), value, minutes, time_constant)
        return self.means[name]
