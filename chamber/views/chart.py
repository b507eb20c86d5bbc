"""Lays out a report's chart for templates/chart.html.

Charts are plain SVG paths, so that a report needs no script to show or print, and stays small enough to mail.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chamber.conformity.limits import Band, Limit
from chamber.conformity.series import ChannelSeries
from chamber.series import Floats, Integers

SIZE = 1000  # of the drawing, both ways; the browser stretches it to fit
COLUMNS = 500  # a trace is thinned to this many points
MOST_TICKS = 7
FLAG_PERCENT = 12  # of the width, which one label needs on a phone
TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 240, 360, 720, 1440)


@dataclass(frozen=True)
class SvgLayer:
    """A layer is a line through a trace's means, over an area between its extremes."""

    style: str  # a CSS class
    trace: ChannelSeries
    longest_spacing_s: int = 90  # points further apart are not joined


class AxisMark(NamedTuple):
    percent: float  # from the left, or from the top
    label: str
    date: str = ""  # under a time of day


class SvgPath(NamedTuple):
    style: str
    path: str


class SvgChart:
    def __init__(
        self, layers: Sequence[SvgLayer], start: int, end: int, zone: tzinfo | None, band: Band | None = None
    ) -> None:
        layers = [layer for layer in layers if layer.trace.times.size]
        self.start, self.end = start, max(end, start + 60)
        self.bottom, self.top = _value_range(layers, band)
        self.time_ticks = self._time_ticks(zone)
        self.value_ticks = self._value_ticks()
        self.flags: list[AxisMark] = []
        self.shapes: list[SvgPath] = []
        if band:
            low, high = self._y(band)
            self.shapes.append(SvgPath("band", f"M0 {high:.0f}H{SIZE}V{low:.0f}H0z"))
            self.shapes.append(SvgPath("limit", f"M0 {high:.0f}H{SIZE}M0 {low:.0f}H{SIZE}"))
        for layer in layers:
            self._draw(layer, band if layer.style == "measured" else None)

    def shade(self, style: str, spans: Iterable[tuple[int, int]]) -> None:
        """Tint stretches of time, each wide enough to see."""
        edges = sorted({tuple(np.rint(self._x(span).clip(0, SIZE))) for span in spans})
        path = "".join(
            f"M{left:.0f} 0h{max(right - left, 2):.0f}V{SIZE}H{left:.0f}z" for left, right in edges
        )
        self.shapes.insert(0, SvgPath(style, path))

    def flag_notes(self, times: Sequence[int]) -> None:
        """Flag these ascending times with numbers from 1. Those too close to read apart share one label."""
        groups: list[list[AxisMark]] = []
        for number, time in enumerate(times, start=1):
            if self.start - 60 <= time <= self.end + 60:
                tick = AxisMark(min(max(self._percent(time), 0), 100), str(number))
                if not groups or tick.percent - groups[-1][0].percent >= FLAG_PERCENT:
                    groups.append([])
                groups[-1].append(tick)
        for first, *others in groups:
            self.flags.append(first._replace(label=f"{first.label}–{others[-1].label}") if others else first)
            self.flags += [each._replace(label="") for each in others]

    def _x(self, times: ArrayLike) -> Floats:
        return (np.asarray(times, dtype=np.float64) - self.start) * (SIZE / (self.end - self.start))

    def _y(self, values: ArrayLike) -> Floats:
        return (self.top - np.asarray(values, dtype=np.float64)) * (SIZE / (self.top - self.bottom))

    def _percent(self, time: float) -> float:
        return round(100 * (time - self.start) / (self.end - self.start), 2)

    def _draw(self, layer: SvgLayer, band: Band | None) -> None:
        trace = layer.trace
        # The first point of each column of the drawing. Thinning keeps every column's extremes.
        firsts: Integers = np.flatnonzero(np.diff(self._x(trace.times) // (SIZE / COLUMNS), prepend=-np.inf))
        low, high = np.minimum.reduceat(trace.low, firsts), np.maximum.reduceat(trace.high, firsts)
        mean = np.add.reduceat(trace.mean, firsts) / np.diff(firsts, append=trace.times.size)
        x = self._x(trace.times[firsts])
        lows, means, highs = (_points(x, self._y(values)) for values in (low, mean, high))

        spacings = trace.times[firsts[1:]] - trace.times[firsts[1:] - 1]
        breaks = (np.flatnonzero(spacings > layer.longest_spacing_s) + 1).tolist()
        pieces = [slice(*ends) for ends in zip([0, *breaks], [*breaks, None], strict=True)]
        if (high > low).any():
            area = "".join(f"M{' '.join(highs[piece] + lows[piece][::-1])}z" for piece in pieces)
            self.shapes.append(SvgPath(f"area {layer.style}", area))
        # "h0" makes a lone point a dot.
        line = "".join(f"M{' '.join(means[piece])}h0" for piece in pieces)
        self.shapes.append(SvgPath(f"line {layer.style}", line))
        if band:
            beyond = [lows[i] for i in np.flatnonzero(Limit(*band).beyond(low, -1))]
            beyond += [highs[i] for i in np.flatnonzero(Limit(*band).beyond(high, 1))]
            self.shapes.append(SvgPath("outside", "".join(f"M{point}h0" for point in beyond)))

    def _value_ticks(self) -> list[AxisMark]:
        least = (self.top - self.bottom) / MOST_TICKS
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        values = np.arange(math.ceil(self.bottom / step), math.floor(self.top / step) + 1) * step
        return [AxisMark(round(100 * float(self._y(v)) / SIZE, 2), f"{v:.{decimals}f}") for v in values]

    def _time_ticks(self, zone: tzinfo | None) -> list[AxisMark]:
        """Give each time of day its date, since a narrow screen may show only some of the ticks."""
        moments = round_times(self.start, self.end, zone, MOST_TICKS)
        if len(moments) > 1 and not any(each.hour or each.minute for each in moments):
            return [AxisMark(self._percent(each.timestamp()), f"{each:%m-%d}") for each in moments]
        return [
            AxisMark(self._percent(each.timestamp()), f"{each:%H:%M}", f"{each:%m-%d}") for each in moments
        ]


def round_times(start: int, end: int, zone: tzinfo | None, most: int) -> list[datetime]:
    """Return about `most` evenly spaced times that are round on the lab's clock."""
    least = (end - start) / 60 / most
    minutes = next((each for each in TICK_MINUTES if each >= least), math.ceil(least / 1440) * 1440)
    moment, moments = datetime.fromtimestamp(start, zone).replace(hour=0, minute=0, second=0), []
    while (time := moment.timestamp()) <= end:
        if time >= start:
            moments.append(moment)
        if minutes <= 60:  # in real time, so that an hour which the clocks repeat has its ticks
            moment = datetime.fromtimestamp(time + 60 * minutes, zone)
        else:  # by the wall clock, which stays round across a change of offset
            moment += timedelta(minutes=minutes)
    return moments


def _value_range(layers: Sequence[SvgLayer], band: Band | None) -> Band:
    values = [*(band or ())]
    for layer in layers:
        values += [float(layer.trace.low.min()), float(layer.trace.high.max())]
    low, high = min(values, default=0.0), max(values, default=1.0)
    margin = max(0.12 * (high - low), 1e-3 * abs(high), min(0.05, 0.1 * abs(high)) or 0.05)
    return low - margin, high + margin


def _points(x: Floats, y: Floats) -> list[str]:
    return [f"{a:.1f},{b:.0f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]
