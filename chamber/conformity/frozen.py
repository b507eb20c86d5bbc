"""Tells a stuck sensor from a steady chamber, for live alarms and for reports alike.

A spell is a stretch of rows, or minutes, that all read exactly alike. A spell means that the sensor is stuck
when it is far longer than the sensor's own past makes likely. Only moves of two steps or more count as
liveliness, because a calm chamber can hold a sound sensor on one step, or between two, for days.
A sensor that came to rest gradually, as after a warm-up, is not stuck.
"""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from chamber.channels import AMBIENT_RH, AMBIENT_TEMP, SENSORS
from chamber.conformity.series import ChannelSeries
from chamber.series import Integers
from chamber.times import Time

# Noise never stops, so a noisy sensor is soon found out. Any other movement may stop with a compressor.
SHORTEST_NOISY_S, SHORTEST_S = 15 * 60, 50 * 60
_NOISY_MARGIN = 5  # times the longest earlier spell
_NOISY_SHARE = 0.4  # of rows; pure noise turns back in two rows of three
_FLICKERING_SHARE = 0.9
_FEWEST_ROWS = 8
_FEWEST_SEEN, _FEWEST_NOISY = 30, 3  # rows of the sensor's past
# A spell may last (_MARGIN + _RARITY / the share of rows that move) times the longest earlier one.
_MARGIN, _RARITY = 1.5, 0.5
_SMALL_SAMPLE = 500  # rows; a past as short as this doubles that margin
_SATURATED_LOW, _SATURATED_HIGH = 99.0, 100.0  # %RH; a sound sensor in fog reads the top of its range
_NOTABLE_S = 3 * 3600  # a report remarks on a longer spell, even if the sensor is not taken to be stuck
_SETTLING_STEPS = 4  # one way; fewer may be the last flickers of a sensor that is sticking
_STEPS_KEPT = 3  # one odd move, such as a new correction, must not pass for the resolution


@dataclass(slots=True)
class Stillness:
    """This records how one sensor moved while it worked, and how long it has now stood still."""

    rows_seen: int = 0
    moving_rows: int = 0
    noisy_rows: int = 0
    flickering_rows: int = 0  # whose own readings differed
    longest_rows: int = 1
    smallest_moves: list[float] = field(default_factory=list)
    since: Time = 0  # the first row of the present spell
    rows: int = 0
    is_stuck: bool = False
    onward_steps: int = 0  # single steps in a row, all one way
    is_settling: bool = False  # such steps have come ever more slowly, and no larger move has followed
    low: float = 0.0
    high: float = 0.0
    change: float = 0.0  # that began the spell

    @property
    def is_noisy(self) -> bool:
        return self.noisy_rows >= max(_NOISY_SHARE * self.rows_seen, _FEWEST_NOISY)

    @property
    def always_flickers(self) -> bool:
        """Return whether the sensor's readings have differed within nearly every row."""
        return self.flickering_rows >= max(_FLICKERING_SHARE * self.rows_seen, _FEWEST_NOISY)

    @property
    def is_suspect(self) -> bool:
        """Return whether a noisy sensor has been still for so long that control should stop trusting it."""
        return self.is_stuck or (
            (self.is_noisy or self.always_flickers) and self.rows >= 2 * self.longest_rows
        )

    @property
    def has_just_moved(self) -> bool:
        """Return whether a noisy sensor moved in the last row, or a quiet one in the last few rows."""
        is_recent = self.rows == 1 if self.is_noisy else self.rows < _FEWEST_ROWS
        return self.low < self.high or (is_recent and self.rows_seen > 0 and not self.always_flickers)

    def add(self, time: int, low: float, high: float) -> None:
        """Take in one row, given by its lowest and its highest reading."""
        if self.rows and low == high == self.low == self.high:
            self.extend_spell(time, self.rows + 1)
        else:
            self.begin_spell(time, low, high)

    def begin_spell(self, time: int, low: float, high: float) -> None:
        if self.rows:
            self._end_spell(low, high)
        self.since, self.rows, self.is_stuck, self.low, self.high = time, 1, False, low, high

    def extend_spell(self, time: int, rows: int) -> None:
        """Note that the spell has lasted this many rows, and judge whether a sound sensor could have."""
        self.rows, seconds = rows, time - self.since
        if rows < _FEWEST_ROWS or _SATURATED_LOW <= self.high <= _SATURATED_HIGH:
            return
        if self.is_noisy and seconds >= SHORTEST_NOISY_S and rows >= _NOISY_MARGIN * self.longest_rows:
            self.is_stuck = True
        elif self.rows_seen >= _FEWEST_SEEN and self.moving_rows and seconds >= SHORTEST_S:
            margin = _MARGIN + _RARITY * self.rows_seen / self.moving_rows
            is_too_long = rows >= self.longest_rows * margin * (1 + _SMALL_SAMPLE / self.rows_seen)
            self.is_stuck = is_too_long and not self.is_settling

    def _end_spell(self, low: float, high: float) -> None:
        change, width, moves = (low + high - self.low - self.high) / 2, high - low, self.smallest_moves
        for move in width, abs(high - self.high), abs(low - self.low) if width else 0:
            if 1e-6 < move < (moves[-1] if len(moves) == _STEPS_KEPT else inf):
                moves[:] = sorted([*moves, move])[:_STEPS_KEPT]
        two_steps = 1.5 * moves[-1 if self.rows_seen >= _FEWEST_SEEN else 0] if moves else inf
        reversal = min(abs(change), abs(self.change)) if change * self.change < 0 else 0.0
        if is_lively := max(width, abs(change)) > two_steps:
            self.moving_rows += 1
        self.onward_steps = self.onward_steps + 1 if not is_lively and change * self.change > 0 else 0
        is_slowing = self.onward_steps >= _SETTLING_STEPS and self.rows > self.longest_rows
        self.is_settling = not is_lively and (self.is_settling or (is_slowing and not self.is_stuck))
        if max(width - abs(change), reversal) > two_steps:
            self.noisy_rows += 1
        self.change = change
        if not self.is_stuck:
            self.rows_seen += self.rows
            self.flickering_rows += self.rows if self.low < self.high else 0
            self.longest_rows = max(self.longest_rows, self.rows)


def can_stick(channel: str, tolerance: float) -> bool:
    """Return whether a channel is watched. Set points rightly stand still, and no test rests on room air."""
    return tolerance > 0 or (channel in SENSORS and channel not in (AMBIENT_RH, AMBIENT_TEMP))


def frozen_spans(series: ChannelSeries) -> list[tuple[int, int]]:
    """Return the first and the last time of each spell in which the sensor was stuck."""
    firsts, lengths, seconds = _spells(series)
    is_long = (lengths >= _FEWEST_ROWS) & (seconds >= SHORTEST_NOISY_S)
    if not is_long.any():
        return []
    times = series.times[firsts]
    columns = times, series.low[firsts], series.high[firsts], lengths, seconds

    def stuck_among(order: Integers) -> Integers:
        stillness, flags = Stillness(), []
        for time, low, high, rows, span in zip(*(each[order].tolist() for each in columns), strict=True):
            stillness.begin_spell(time, low, high)
            stillness.extend_spell(time + span, rows)
            flags.append(stillness.is_stuck)
        return order[np.flatnonzero(flags)]

    # A spell at the very start has no past, so it is judged by going through the readings backwards.
    spells, is_early = np.arange(len(firsts)), is_long & (firsts < _FEWEST_SEEN)
    early = np.intersect1d(stuck_among(spells[::-1]), spells[is_early]) if is_early.any() else spells[:0]
    stuck = np.union1d(early, stuck_among(np.setdiff1d(spells, early)))
    return [(int(times[spell]), int(times[spell] + seconds[spell])) for spell in stuck]


def notable_spell_s(series: ChannelSeries, fewest_rows: int) -> int:
    """Return the length of the longest spell if it is long, or is the whole series. Otherwise return 0."""
    _, lengths, seconds = _spells(series)
    is_whole = lengths.size == 1 and series.times.size >= fewest_rows
    return int(seconds.max()) if is_whole or seconds.max(initial=0) >= _NOTABLE_S else 0


def _spells(series: ChannelSeries) -> tuple[Integers, Integers, Integers]:
    """Return the first row of each spell, and its length in rows and in seconds."""
    is_flat = series.low == series.high
    repeats = is_flat[1:] & is_flat[:-1] & (series.high[1:] == series.high[:-1])
    firsts = np.flatnonzero(np.r_[True, ~repeats][: is_flat.size])
    lengths = np.diff(firsts, append=series.times.size)
    return firsts, lengths, series.times[firsts + lengths - 1] - series.times[firsts]
