"""Predicts whether one channel is about to leave its band, and when.

A model learns from a healthy chamber and may expect a fault to go away, so the recent trend can warn
without it. Both sides of the band are judged by one piece of code: the lower is mirrored into an upper.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from statistics import median

from chamber.alarms.history import ChannelHistory
from chamber.alarms.latch import UNKNOWN, Finding
from chamber.config.alarms import ForecastRule
from chamber.records import Prediction

# Shares of the tolerance.
_MIDDLE = 2 / 3  # a value this near the target is never unusual
_WIDEST_INTERVAL = 0.5  # a model less sure than this, either way, raises nothing

_UNUSUAL = 0.4  # of the way from the chamber's usual crest to the limit
_ARRIVAL_S = 1800  # quiet after coming into the band, while the chamber is still on its way to the target
_HOLD_MINUTES = 30  # a warning stands while any of these was unusual, so a cycle's trough does not clear it
# Minutes in a segment of the trend: short ones see a quick fault, and long ones see through a cycle.
_SEGMENT_MINUTES, _SEGMENTS = (4, 10, 25, 60), 4
_FURTHEST = 0.5  # of the climb so far; a drift is not projected further than this
_LARGEST_SHARE = 0.55  # of the whole climb; more than this in one segment is a step


def early_warning(
    history: ChannelHistory, prediction: Prediction | None, correction: float, rule: ForecastRule
) -> Finding:
    """Judge the minute that was last added to `history`."""
    if history.left_band is not None and history.time - history.left_band < _ARRIVAL_S:
        return UNKNOWN
    (low, high), tolerance = history.band, history.tolerance
    figures = {"value": history.means[-1] + correction, "low": low + correction, "high": high + correction}
    near = None
    for sign, limit in (1, high), (-1, low):
        crest = max(sign * mean for mean in history.means[-_HOLD_MINUTES:])
        ceiling = sign * limit - median(history.ripples)
        wait = _by_model(prediction, sign, ceiling, tolerance)
        # Most minutes are far from both limits, and need no more than that.
        if (middle := sign * limit - (1 - _MIDDLE) * tolerance) - crest < rule.hysteresis * tolerance:
            usual = history.usual_crest(sign)
            unusual = max(usual + _UNUSUAL * (ceiling - usual), middle)
            wait = min(wait, _by_trend([sign * mean for mean in history.means], ceiling, unusual))
            near = limit if crest > unusual - rule.hysteresis * tolerance else near
        if wait <= rule.lead_minutes:
            minutes, way = max(1, round(wait)), "rising" if sign > 0 else "falling"
            figures |= {"limit": limit + correction, "minutes": minutes}
            return Finding("bad", way, figures, history.time + 60 * minutes, (way,))
    if near is not None:
        return Finding("marginal", "close", figures | {"limit": near + correction})
    return Finding("good", details=figures)


def _by_model(prediction: Prediction | None, sign: int, ceiling: float, tolerance: float) -> float:
    """Return the minutes until the forecast's path crosses the ceiling, or infinity."""
    if prediction is None or prediction.lower is None or prediction.upper is None:
        return inf
    if (prediction.upper - prediction.lower) / 2 > _WIDEST_INTERVAL * tolerance:
        return inf
    return next((minute for minute, value in enumerate(prediction.path, 1) if sign * value > ceiling), inf)


def _by_trend(values: Sequence[float], ceiling: float, unusual: float) -> float:
    """Return the minutes until a drift crosses the ceiling, or infinity.

    A drift is a climb of the crests of several segments in a row. A step, or a cycle, cannot make one.
    """
    if values[-1] <= unusual or values[-1] < max(values[-_SEGMENT_MINUTES[0] :]):
        return inf
    end, waits = len(values), []
    for size in _SEGMENT_MINUTES:
        if end < _SEGMENTS * size:
            break
        crests = [max(values[start : start + size]) for start in range(end - _SEGMENTS * size, end, size)]
        gains = [later - earlier for earlier, later in pairwise(crests)]
        climb, to_go = sum(gains), ceiling - crests[-1]
        # A gain may be nothing, because a coarse sensor climbs in stairs.
        if min(gains) >= 0 and max(gains) < _LARGEST_SHARE * climb and to_go <= _FURTHEST * climb:
            # A climb that is slowing down is timed by its last pace.
            pace = min(gains[-1], climb / len(gains)) / size
            waits.append(to_go / pace if pace else inf)
    return median(waits) if waits else inf
