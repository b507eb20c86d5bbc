"""Remembers one channel's recent readings while it is in tolerance."""

from dataclasses import dataclass, field
from statistics import median

from chamber.conformity.limits import Band, Limit
from chamber.records import Reading
from chamber.times import Time

MINUTES_KEPT = 240
_LONGEST_BRIDGED_GAP = 15  # minutes
_RIPPLES_KEPT, _HOURS_KEPT = 9, 72
_USUAL_RANK = 3  # a door may give the highest two hours, so the third is the channel's own habit
_DECIMALS = 4  # keeps the saved state small


@dataclass(slots=True)
class ChannelHistory:
    band: Band  # in terms of raw readings
    time: Time = 0  # of the last reading
    inside_since: Time | None = None  # with no minute missing
    left_band: Time | None = None  # the last minute outside
    means: list[float] = field(default_factory=list)  # a minute apart, the last at `time`
    ripples: list[float] = field(default_factory=list)  # how far single readings strayed from them
    # The extremes of each hour that had no excursion in it, or in the hour before or after it.
    highs: list[float] = field(default_factory=list)
    lows: list[float] = field(default_factory=list)

    @property
    def tolerance(self) -> float:
        low, high = self.band
        return (high - low) / 2

    @property
    def inside_s(self) -> int:
        return 0 if self.inside_since is None else self.time - self.inside_since

    def add(self, time: int, reading: Reading | None) -> None:
        self.inside_since, since = None, self.inside_since
        if reading is None:
            return
        # A minute comes twice if a clock that jumped ahead in it is corrected before it ends.
        minutes, self.time = max((time - self.time) // 60, 1), time
        if not Limit(*self.band).holds(reading.low, reading.high):
            self.means, self.left_band = [], time
            return
        self.inside_since = time - 60 if since is None or minutes > 1 else since
        if not self.means or minutes > _LONGEST_BRIDGED_GAP:
            self.means, minutes = [], 1
        last = self.means[-1] if self.means else reading.mean
        step = (reading.mean - last) / minutes
        self.means += [round(last + step * (n + 1), _DECIMALS) for n in range(minutes)]
        self.ripples.append(round((reading.high - reading.low) / 2, _DECIMALS))
        if time // 60 % 60 < minutes and len(self.means) >= 3 * 60:
            hour = self.means[-2 * 60 : -60]
            self.highs, self.lows = (
                [*self.highs, max(hour)][-_HOURS_KEPT:],
                [*self.lows, min(hour)][-_HOURS_KEPT:],
            )
        del self.means[:-MINUTES_KEPT], self.ripples[:-_RIPPLES_KEPT]

    def usual_crest(self, sign: int) -> float:
        """Return the channel's usual peak. For a sign of -1, return its usual trough, negated."""
        crests = sorted(sign * each for each in (self.highs if sign > 0 else self.lows))
        return max([sign * median(self.means), *crests[-_USUAL_RANK:][:1]])
