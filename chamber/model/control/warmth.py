"""Where the chamber's temperature is heading over the next hours, and how cold its coldest surface may be."""

import math
from collections import deque
from collections.abc import Iterable
from statistics import median

import numpy as np

from chamber.model.control.tank import approach
from chamber.series import Floats

_LONG, _SHORT = 40, 6  # minutes; a trend must show over both, which a relay's cycle does not
_CREEP = 0.003  # K a minute that is no trend
_RIPPLE = 0.06  # K
_FASTEST = 0.5
_STARTING_RATE = 0.1  # K a minute, assumed of a chamber that is far from its target and was just switched on
_TAIL_MINUTES = 45.0
_SURFACE_LAG = 20.0  # minutes by which a wall may trail warming air, or lead cooling air
_COLD_BRIDGE = 0.5  # the share of the way from the air to the room at which a door frame may sit


class Warmth:
    def __init__(self, recent: Iterable[float] = ()) -> None:
        self.recent = deque(recent, maxlen=_LONG)

    def trend(self) -> float:
        """K a minute."""
        recent = self.recent
        if len(recent) < 3:
            return 0.0
        span = min(_SHORT, len(recent) - 1)
        short, long = (recent[-1] - recent[-1 - span]) / span, (recent[-1] - recent[0]) / (len(recent) - 1)
        if short * long <= 0 or min(abs(short), abs(long)) < _CREEP:
            return 0.0
        return math.copysign(min(abs(short), 3 * abs(long), _FASTEST), short)

    def path(self, goal: float | None, minutes: Floats) -> Floats:
        recent, trend = list(self.recent), self.trend()
        now = recent[-1]
        gap = 0.0 if goal is None else goal - now
        if abs(gap) > 2 and len(recent) < _LONG and gap * trend >= 0:
            return now + approach(gap, max(abs(trend), _STARTING_RATE), _TAIL_MINUTES, minutes)
        if abs(gap) > 0.5 and gap * trend > 0:
            return now + approach(gap, abs(trend), min(_TAIL_MINUTES, gap / trend), minutes)
        # Medians, so that neither an open door nor a relay's cycle looks like a lasting change.
        half = len(recent) // 2
        earlier, later = median(recent[: half + 1]), median(recent[half:])
        drift = math.copysign(max(abs(later - earlier) - _RIPPLE, 0), later - earlier)
        if drift * (now - later) > 0 and abs(drift) > _RIPPLE:
            return now - math.copysign(min(abs(trend), abs(drift) / half), drift) * 30 * np.expm1(
                -minutes / 30
            )
        return now - ((later + earlier) / 2 + drift - now) * np.expm1(-minutes / 10)

    def coldest_unmeasured(self, room: float | None) -> float:
        """A cautious guess at the surfaces that have no sensor."""
        air = self.recent[-1]
        bridge = 0.0 if room is None else _COLD_BRIDGE * max(air - room, 0)
        return air - bridge - _SURFACE_LAG * abs(self.trend())
