"""Decides which readings are real, and which are recent enough to act on."""

from collections import deque
from collections.abc import Mapping
from itertools import islice
from math import isnan, nan

from chamber.records import Second
from chamber.series import Series

ALWAYS_FRESH_S = 5
SLOWEST_SENSOR_S = 90
MEMORY_S = 2 * SLOWEST_SENSOR_S


class Readings:
    def __init__(self, plausible: Mapping[str, tuple[float, float]]) -> None:
        self.channels = tuple(plausible)
        self._limits = [(channel, low, high) for channel, (low, high) in plausible.items()]
        self._recent: deque[Second] = deque(maxlen=MEMORY_S)  # the newest first
        self._now = 0

    def screen(self, time: int, raw: Mapping[str, float | None]) -> Second:
        """Replace each absent or implausible reading by NaN. One that is merely out of tolerance stays."""
        values = []
        for channel, low, high in self._limits:
            value = raw.get(channel)
            values.append(value if value is not None and low <= value <= high else nan)
        second = Second(time, self.channels, values)
        self._now = time
        if raw:  # so that `fresh` has nothing to search through while a device is silent
            self._recent.appendleft(second)
        return second

    def replay(self, seconds: Series) -> list[Second]:
        rows = zip(seconds.times.tolist(), seconds.values.tolist(), strict=True)
        return [self.screen(time, dict(zip(seconds.channels, row, strict=True))) for time, row in rows]

    def fresh(self) -> dict[str, float]:
        """Return each channel's last reading, unless the next is overdue by that sensor's own pace."""
        if not self._recent:
            return {}
        latest = self._recent[0]
        if latest.time == self._now and not isnan(sum(latest.values)):
            return dict(zip(self.channels, map(float, latest.values), strict=True))
        found = {}
        for index, channel in enumerate(self.channels):
            seen = islice((each for each in self._recent if not isnan(each.values[index])), 2)
            if last_two := [each for each in seen if self._now - each.time < MEMORY_S]:
                last, pace = last_two[0], last_two[0].time - last_two[-1].time
                if self._now - last.time <= min(ALWAYS_FRESH_S + pace, SLOWEST_SENSOR_S):
                    found[channel] = float(last.values[index])
        return found
