"""Residuals of a chamber's own control loops.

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
_OUTPUT_MINUTES, _READING_MINUTES = 10, 30  # over which each is averaged


def effort_of(output: float) -> float:
    """Return minus the logarithm of the capacity that is left, with the output's sign."""
    return math.copysign(math.log1p(-min(abs(output), 100.0) / _FULL_SCALE), output)


def output_of(effort: float) -> float:
    return math.copysign(min(-_FULL_SCALE * math.expm1(-abs(effort)), 100.0), effort)


@dataclass
class Loops:
    climate: dict[str, float] = field(default_factory=dict)  # where each channel is held
    means: dict[str, float] = field(default_factory=dict)  # of the readings and the outputs

    def follow(self, readings: Mapping[str, float], minutes: int) -> bool:
        """Take in the readings, and return whether the chamber has been sent to another climate."""
        for name in readings.keys() & {ch.RH, ch.TEMP, ch.RH_OUTPUT, ch.TEMP_OUTPUT}:
            span = _READING_MINUTES if name in (ch.RH, ch.TEMP) else _OUTPUT_MINUTES
            self.means[name] = ewma(self.means.get(name, readings[name]), readings[name], minutes, span)
        shown, held = [loop for loop in LOOPS.values() if loop.channel in readings], self.climate
        now = {loop.channel: readings.get(loop.setpoint, self.means[loop.channel]) for loop in shown}
        moves = {loop: now[loop.channel] - held.setdefault(loop.channel, now[loop.channel]) for loop in shown}
        # A reading that runs away against a saturated output is no new climate.
        outputs = {loop: readings.get(loop.output, 0) for loop in shown if loop.setpoint not in readings}
        is_lost = any(abs(each) > _SATURATED and each * moves[loop] < 0 for loop, each in outputs.items())
        if has_moved := not is_lost and any(abs(move) >= loop.same_climate for loop, move in moves.items()):
            self.climate = now
        return has_moved

    def residuals(
        self, loop: Loop, readings: Mapping[str, float], limit: Limit | None
    ) -> Iterator[tuple[Residual, ResidualScale]]:
        """Yield the loop's effort, and its error if a `limit` says how large an error matters."""
        if loop.channel not in readings:
            return
        if loop.output in readings:
            yield Residual(effort_of(self.means[loop.output]), harmless=effort_of(_BUSY)), _EFFORT_SCALE
        if (setpoint := readings.get(loop.setpoint)) is not None and limit:
            # A loop with no integral action may rest off its set point, anywhere within the limits.
            furthest, third = max(abs(each - setpoint) for each in limit.raw), limit.tolerance / 3
            scale = ResidualScale(third, _READING_MINUTES, third, furthest, "setpoint", must_start_well=True)
            yield Residual(readings[loop.channel] - setpoint, harmless=third), scale
