"""Reads a chamber's record over a span, thinned, with the limits that applied at each time."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, Self

import numpy as np

from chamber.config.root import Config
from chamber.conformity.probes import Calibration, ProbeHistory
from chamber.conformity.series import ChannelSeries
from chamber.records import Score
from chamber.series import Floats, Integers, Minutes
from chamber.storage.blocks import DAY_S
from chamber.storage.settings import calibrations
from chamber.storage.store import Store, step_for, thinned_minutes
from chamber.terms import LimitsSpan, limits_over_time
from chamber.times import iso
from chamber.views.rendering import to_plain
from chamber.web.forms import Form
from chamber.web.words import PageWording
from forecasting.errors import InputError

API_ROWS = 1440  # so that a day comes minute by minute
DEFAULT_HOURS, MOST_HOURS = 2, 366 * 24
SHORTEST_ZOOM_S = 300
_NO_BAND = np.nan, np.nan


@dataclass(frozen=True)
class Span:
    """A span is (after, until]. A live one ends now. With `hours`, its start follows the clock too."""

    after: int
    until: int
    hours: float | None = None
    is_live: bool = False

    @classmethod
    def from_query(cls, form: Form, now: int) -> Self:
        after, until, hours = form.time("from", min), form.time("to", max), form.number("hours")
        hours = DEFAULT_HOURS if hours is None else hours
        end = now if until is None else until
        start = end - round(3600 * hours) if after is None else after
        if not 0 < end - start <= 3600 * MOST_HOURS:
            raise InputError(form.say("web-refusal.span", hours=MOST_HOURS))
        return cls(start, end, hours if after is None and until is None else None, until is None)

    @property
    def seconds(self) -> int:
        return self.until - self.after

    def last_day(self) -> Self:
        """Return the span's last day. Scores are shown only for that, since they must not be averaged."""
        return replace(self, after=max(self.after, self.until - DAY_S))

    def moved(self, shift: float, scale: float, now: int, say: PageWording) -> dict[str, str | None]:
        """Return the query for a span that is `scale` times as long, and `shift` lengths later."""
        seconds = min(max(round(self.seconds * scale), SHORTEST_ZOOM_S), 3600 * MOST_HOURS)
        until = round(self.until + self.seconds * shift + (seconds - self.seconds) / 2)
        if until >= now or (self.is_live and not shift):
            return {"hours": f"{seconds / 3600:g}", "from": None, "to": None}
        return {"from": iso(until - seconds, say.zone), "to": iso(until, say.zone)}


def run_span(started: int, stopped: int | None, now: int, say: PageWording) -> dict[str, str | None]:
    """Return the query for a test's span, which is at least a few minutes and at most its last year."""
    until = now if stopped is None else stopped
    after = max(min(started, until - SHORTEST_ZOOM_S), until - 3600 * (MOST_HOURS - 24))
    return {"from": iso(after, say.zone), "to": None if stopped is None else iso(until, say.zone)}


@dataclass(frozen=True)
class History:
    """Holds a span's rows. Each row covers `step_s` seconds, and keeps its exact extremes."""

    span: Span
    step_s: int
    minutes: Minutes  # raw
    limit_spans: list[LimitsSpan]
    calibrations: list[Calibration]

    @classmethod
    def read(cls, store: Store, config: Config, chamber: str, span: Span, most_rows: int) -> Self:
        limit_spans = limits_over_time(store, config, chamber, span.after, span.until)
        calibrated = calibrations(store, chamber)
        # So that each row has one set of limits, and one correction.
        cuts = [*(each.until for each in limit_spans), *(each.time for each in calibrated)]
        step_s = step_for(span.seconds, most_rows)
        minutes = thinned_minutes(store, chamber, span.after, span.until, step_s, cuts)
        return cls(span, step_s, minutes, limit_spans, calibrated)

    def corrections(self, channel: str, times: Integers, raw: Floats) -> Floats:
        return ProbeHistory(channel, self.calibrations).corrections(times, raw)

    def series(self, channel: str) -> ChannelSeries:
        """Return the channel's readings with their corrections, as they are compared with the limits."""
        raw = ChannelSeries.of_minutes(self.minutes, channel)
        return raw.plus(self.corrections(channel, raw.times, raw.mean))

    def limits(self, channel: str, times: Integers) -> tuple[Floats, Floats]:
        """Return the limits at those times, or NaN for none. The last limits hold beyond the span's end."""
        bands = [
            each.limits[channel].band if channel in each.limits else _NO_BAND for each in self.limit_spans
        ]
        low, high = np.array(bands)[np.searchsorted([each.until for each in self.limit_spans[:-1]], times)].T
        return low, high

    def content(self, scores: list[Score], zone: tzinfo | None) -> dict[str, Any]:
        """Return the API's `history`. It still holds NaN, which the JSON encoder writes as null."""
        minutes = self.minutes
        channels = {
            channel: {
                "mean": minutes.mean[:, column].round(6).tolist(),
                "min": minutes.low[:, column].round(10).tolist(),
                "max": minutes.high[:, column].round(10).tolist(),
                "count": minutes.count[:, column].tolist(),
            }
            for column, channel in enumerate(minutes.channels)
        }
        limits = [
            {"start": each.after, "end": each.until, "test": each.run}
            | {"limits": {name: limit.band for name, limit in each.limits.items()}}
            for each in self.limit_spans
        ]
        return {
            "step_s": self.step_s,
            "minutes": {"time": to_plain(minutes.times.tolist(), zone, "time"), "channels": channels},
            **to_plain({"limits": limits, "scores": scores}, zone),
        }
