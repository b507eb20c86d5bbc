"""What one channel has lately been doing while in tolerance."""

from dataclasses import dataclass, field
from statistics import median

from chamber.core.alarms import trend
from chamber.core.alarms.climate import Reading
from chamber.core.conformity import Band

LONGEST_BRIDGED_GAP = 5  # minutes
RIPPLES_KEPT = 9
# The swing over two hours is noted every quarter of an hour, and kept for a day.
SWING_MINUTES, SWING_EVERY, SWINGS_KEPT = 120, 15, 96
DECIMALS = 4  # keeps the saved state small


@dataclass(slots=True)
class History:
    time: int = 0
    left_band: int | None = None  # the last minute outside
    means: list[float] = field(default_factory=list)  # a minute apart, the last at `time`
    ripples: list[float] = field(default_factory=list)  # how far single readings strayed from them
    swings: list[float] = field(default_factory=list)

    def add(self, time: int, reading: Reading, band: Band) -> None:
        minutes, self.time = (time - self.time) // 60, time
        if not reading.within(band):
            self.means, self.left_band = [], time
            return
        if not self.means or minutes > LONGEST_BRIDGED_GAP:
            self.means, minutes = [], 1
        last = self.means[-1] if self.means else reading.mean
        self.means += [
            round(last + (reading.mean - last) * (n + 1) / minutes, DECIMALS) for n in range(minutes)
        ]
        self.ripples.append(round((reading.high - reading.low) / 2, DECIMALS))
        if time // 60 % SWING_EVERY < minutes and len(self.means) >= SWING_MINUTES:
            self.swings.append(round(trend.swing(self.means[-SWING_MINUTES:]), DECIMALS))
        del self.means[: -trend.MEMORY], self.ripples[:-RIPPLES_KEPT], self.swings[:-SWINGS_KEPT]

    def usual_swing(self) -> float:
        return median(self.swings) if self.swings else trend.swing(self.means)
