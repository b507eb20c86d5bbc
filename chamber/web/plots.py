"""Draws the page's charts, as figures of `forecasting.charts`."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chamber import channels as names
from chamber.channels import REFERENCE_OF, RH, TEMP
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.conformity.events import minutes_under_calibration
from chamber.conformity.limits import JITTER, ROUNDING, longest_minute_spacing_s
from chamber.records import Score, Status
from chamber.series import Floats, Integers
from chamber.storage.store import Store
from chamber.views.chart import round_times
from chamber.web.history import History, Span
from chamber.web.marks import events_in, read_marks
from chamber.web.words import PageWording
from forecasting import charts
from forecasting.charts import Json, Layer, Panel

ROWS = 750
GROUPS = ("climate", "others", "scores")

# Each is legible on both the light and the dark page.
BLUE, VIOLET, TEAL, ORANGE = "#2b7de0", "#9557d6", "#12a0a8", "#dd7420"
GREEN, RED, GREY = "#2da562", "#e5372e", "#8a94a0"
# A set point is dashed, in the colour of what it sets.
_TANKS = {
    names.TEMP_TANK_SETPOINT: (ORANGE, "dash"),
    names.TEMP_TANK: (ORANGE, "solid"),
    names.DEW_TANK_SETPOINT: (VIOLET, "dash"),
    names.DEW_TANK: (VIOLET, "solid"),
    names.DEW_POINT: (TEAL, "solid"),
}
_OUTPUTS = {names.RH_OUTPUT: (TEAL, "solid"), names.TEMP_OUTPUT: (ORANGE, "solid")}
_SETPOINTS = {RH: names.RH_SETPOINT, TEMP: names.TEMP_SETPOINT}
_CLIMATE = (RH, TEMP, *_TANKS, *_OUTPUTS, *_SETPOINTS.values(), *REFERENCE_OF.values())
# Colour, symbol, and height in the strip.
_MARKS = {
    "alarms": (RED, "triangle-up", 0.85),
    "events": (VIOLET, "diamond", 0.6),
    "notes": (ORANGE, "square", 0.35),
    "writes": (TEAL, "circle", 0.12),
}
# Numbers, which need no translating. Ticks' spacings are in milliseconds.
_TIME_FORMATS = [
    {"dtickrange": [None, 86_399_999], "value": "%H:%M\n%Y-%m-%d"},
    {"dtickrange": [86_400_000, None], "value": "%m-%d\n%Y"},
]
_AS_READOUT = {
    "mode": "lines",
    "line": {"width": 0},
    "showlegend": False,
    "hovertemplate": "%{text}<extra></extra>",
}
_ReadoutLines = defaultdict[int, list[str]]  # what a panel says under the pointer, by time
_NO_TOOLS = {"displayModeBar": False, "doubleClick": False, "showTips": False}


def is_climate(channel: str, has_limits: bool) -> bool:
    return has_limits or channel in _CLIMATE


class Plotter:
    """Draws one group of a chamber's panels, which is one of GROUPS, over a span."""

    def __init__(
        self,
        store: Store,
        config: Config,
        chamber: ChamberConfig,
        span: Span,
        group: str,
        status: Status | None,
        say: PageWording,
    ) -> None:
        span = span.last_day() if group == "scores" else span
        self._store, self._chamber, self._group, self._span, self._say = store, chamber, group, span, say
        self._history = history = History.read(store, config, chamber.name, span, ROWS)
        self._events = events_in(store, chamber.name, history)
        self._channels = list(dict.fromkeys([*chamber.channels, *history.minutes.channels]))
        self._limited = {name for each in history.limit_spans for name in each.limits}
        forecast = status.forecast if status and span.is_live and group not in ("others", "scores") else None
        self._forecast = forecast if forecast and forecast.target > span.until else None
        self._end = self._forecast.target if self._forecast else span.until

    def figure(self) -> Json:
        groups = {"others": self._other_panels, "scores": self._score_panels}
        panels, strip = groups.get(self._group, self._climate_panels)(), []
        marks = read_marks(self._store, self._chamber.name, self._history, self._events, self._say)
        for kind, (colour, symbol, level) in _MARKS.items():
            if found := marks[kind]:
                x, texts = self._on_axis([each.time for each in found]), [each.text for each in found]
                strip.append(
                    charts.points(self._say(f"mark.{kind}"), x, texts, None, colour, symbol, 10, level)
                )
        figure = charts.figure([Panel(None, strip, 44), *panels] if strip else panels)
        for trace in figure["data"]:
            if not any(trace.get("text", ())):  # only marks and readouts answer the pointer
                trace |= {"hoverinfo": "skip", "hovertemplate": "", "customdata": []}
            if not trace["name"]:
                trace |= _AS_READOUT
        layout, span = figure["layout"], self._span
        layout["xaxis"] |= self._time_axis()
        for name in layout:
            if name.startswith("yaxis"):
                # Values follow the span, so no zoom can crop a spike.
                layout[name] |= {"fixedrange": True, "ticklabelstandoff": 4}
        layout["margin"]["t"] = 6
        layout["meta"] = {"offset": self._offset(span.until), "rows": span.seconds / self._history.step_s}
        return figure | {"config": figure["config"] | _NO_TOOLS}

    def _climate_panels(self) -> list[Panel]:
        limited = [name for name in self._channels if name in self._limited]
        has_temp = {TEMP, _SETPOINTS[TEMP], REFERENCE_OF[TEMP]} & set(self._channels)
        shown = dict.fromkeys([RH, TEMP, *limited] if has_temp else [RH, *limited])
        panels = [self._panel(name, 220 if name == RH else 130) for name in shown]
        for title, styles in ("page.tanks", _TANKS), ("page.outputs", _OUTPUTS):
            if present := [name for name in styles if name in self._channels]:
                texts: _ReadoutLines = defaultdict(list)
                lines = [self._line(name, self._label(name), *styles[name], texts) for name in present]
                panels.append(Panel(self._say(title), [*lines, self._readout(texts)], 130))
        return panels

    def _other_panels(self) -> list[Panel]:
        shown = [name for name in self._channels if not is_climate(name, name in self._limited)]
        return [self._panel(name, 160) for name in shown or [RH]]

    def _score_panels(self) -> list[Panel]:
        scores = self._store.records(Score, self._chamber.name, self._span.after, self._span.until)
        say, times = self._say, np.array([each.target for each in scores], np.int64)
        rows = [(each.predicted, each.lower, each.upper, each.no_change, each.actual) for each in scores]
        texts: _ReadoutLines = defaultdict(list)
        x, values = self._with_gaps(times, np.array(rows, float).reshape(-1, 5).T, 90, texts)
        predicted, lower, upper, no_change, actual = values
        labels = [say(f"chart.{name}") for name in ("measured", "forecast", "no-change")]
        measured, forecast, unchanged = (say.reading_writer(label, RH) for label in labels)
        for each in scores:
            interval = forecast(each.predicted, each.lower, each.upper)
            texts[each.target] = [measured(each.actual), interval, unchanged(each.no_change)]
        layers = [
            charts.interval(say("web.interval"), x, lower, upper, VIOLET),
            charts.line(say("chart.no-change"), x, no_change, GREY, 1, "dot"),
            charts.line(say("chart.forecast"), x, predicted, VIOLET),
            charts.line(say("chart.measured"), x, actual, BLUE),
        ]
        return [Panel(say.heading(RH), [*layers, self._readout(texts, is_thinned=False)], 320)]

    def _label(self, channel: str) -> str:
        return self._say("web.setpoint") if channel in names.SETPOINTS else self._say.term("channel", channel)

    def _time_axis(self) -> Json:
        """Lay out the time axis. Each readout states its own time, so the axis adds none to it."""
        start, end = self._span.after, self._end
        ends = self._on_axis([start, end]).astype(str).tolist()
        axis = {"type": "date", "range": ends, "tickformatstops": _TIME_FORMATS, "tickangle": 0}
        axis |= {"unifiedhovertitle": {"text": " "}, "uirevision": str(ends)}
        axis |= {"spikethickness": 1, "spikecolor": GREY, "spikedash": "solid"}
        if self._offset(start) != self._offset(end):  # the clocks were changed, which Plotly cannot know
            ticks = round_times(start, end, self._say.zone, most=5)
            axis["tickvals"] = self._on_axis([each.timestamp() for each in ticks]).astype(str).tolist()
            axis["ticktext"] = [f"{each:%H:%M<br>%m-%d}" for each in ticks]
        return axis

    def _panel(self, channel: str, height: int) -> Panel:
        say, layers = self._say, [*self._limits_layer(channel)]
        texts: _ReadoutLines = defaultdict(list)
        measured = self._line(channel, say("chart.measured"), BLUE, "solid", texts)
        outside = [*self._outside_layer(channel, texts)]
        if self._events:
            starts, ends = self._on_axis([(each.start, each.end) for each in self._events]).T
            layers.append(charts.shade(say("mark.events"), starts, ends, VIOLET))
        if (setpoint := _SETPOINTS.get(channel)) in self._channels:
            layers.append(self._line(setpoint, say("web.setpoint"), GREY, "dash", texts))
        if (reference := REFERENCE_OF.get(channel)) in self._channels:
            layers.append(self._line(reference, say("web.reference"), TEAL, "solid", texts))
        layers += [measured, *outside, *self._forecast_layer(channel, texts), self._readout(texts)]
        return Panel(say.heading(channel), layers, height)

    def _line(self, channel: str, name: str, colour: str, dash: str, texts: _ReadoutLines) -> Layer:
        """Draw a channel's readings, and add them to the panel's `texts`."""
        series, minutes = self._history.series(channel), self._history.minutes
        period_s = self._chamber.period_s(channel) if channel in self._chamber.channels else 1
        spacing_s = max(longest_minute_spacing_s(period_s), 2 * self._history.step_s - 60)
        imported = minutes.times[minutes.imported]  # these come at their logger's own pace
        logged_s = JITTER * np.median(np.diff(imported)) if len(imported) > 1 else 0
        longest_s = np.where(np.isin(series.times[1:], imported), max(spacing_s, logged_s), spacing_s)
        values = np.array([series.mean.round(4), series.low.round(10), series.high.round(10)])
        write = self._say.reading_writer(name, channel)
        for time, row in zip(series.times.tolist(), values.T.tolist(), strict=True):
            texts[time].append(write(*row))
        x, (mean, low, high) = self._with_gaps(series.times, values, longest_s, texts)
        return charts.spread(name, x, mean, low, high, colour, dash)

    def _limits_layer(self, channel: str) -> Iterator[Layer]:
        """Draw the band, with a step wherever the limits changed."""
        ends = np.array([each.until for each in self._history.limit_spans[:-1]], np.int64)
        times = np.unique([self._span.after, *ends, *(ends + 1), self._end])
        low, high = self._history.limits(channel, times)
        if np.isfinite(low).any():
            yield charts.interval(self._say("web.limits"), self._on_axis(times), low, high, GREEN, 0.09, 1)

    def _outside_layer(self, channel: str, texts: _ReadoutLines) -> Iterator[Layer]:
        """Draw a dot at each reading beyond a limit, and add the limits of each time to `texts`."""
        say, series = self._say, self._history.series(channel)
        low, high = self._history.limits(channel, series.times)
        # A row of several minutes may hold a true excursion too, so only single minutes are left out.
        left_out = minutes_under_calibration(self._events, channel) if self._history.step_s == 60 else []
        low[np.isin(series.times, left_out)] = high[np.isin(series.times, left_out)] = np.nan
        below, above = series.low < low - ROUNDING, series.high > high + ROUNDING
        band_text = cache(lambda *band: say.labelled(say("web.limits"), say.band(channel, band)))
        for time, least, most in zip(series.times.tolist(), low.tolist(), high.tolist(), strict=True):
            if isfinite(least):
                texts[time].append(band_text(least, most))
        for time in series.times[below | above].tolist():
            texts[time].append(say("condition.outside"))
        if len(times := np.r_[series.times[below], series.times[above]]):
            values = np.r_[series.low[below], series.high[above]]
            yield charts.points(
                say("condition.outside"), self._on_axis(times), [""] * len(times), values, RED, "circle", 4
            )

    def _forecast_layer(self, channel: str, texts: _ReadoutLines) -> Iterator[Layer]:
        """Draw the forecast. Only its end has a calibrated interval, so the area tapers back from there."""
        forecast, name = self._forecast, self._say("chart.forecast")
        if not forecast or not (prediction := {RH: forecast.rh, TEMP: forecast.temp}.get(channel)):
            return
        share = np.linspace(0, 1, len(prediction.path) + 1)
        times = np.rint(forecast.issued + share * (forecast.target - forecast.issued)).astype(np.int64)
        raw = np.array([prediction.no_change, *prediction.path])
        path = raw + self._history.corrections(channel, times, raw)
        low, high = (
            (path if end is None else path + share * (end - prediction.predicted)).round(2)
            for end in (prediction.lower, prediction.upper)
        )
        write = self._say.reading_writer(name, channel)
        for time, *row in zip(*(each[1:].tolist() for each in (times, path, low, high)), strict=True):
            texts[time].append(write(*row))
        yield charts.spread(name, self._on_axis(times), path.round(2), low, high, VIOLET, "dot")

    def _readout(self, texts: _ReadoutLines, is_thinned: bool = True) -> Layer:
        """Make an unseen line that holds, for each time, all that its panel says under the pointer.

        Left to itself, Plotly shows the nearest point of every line, and those may be of different minutes.
        """
        step_s, times, shown = self._history.step_s, sorted(texts), []
        for time in times:
            heading = self._say.time(time)
            if is_thinned and step_s > 60 and time <= self._span.until:
                heading = f"{self._say.time((time - 1) // step_s * step_s)} – {heading[11:]}"
            shown.append("\n".join([heading, *(texts[time] or [self._say("condition.no-reading")])]))
        return charts.points("", self._on_axis(times), shown)

    def _with_gaps(
        self, times: Integers, values: Floats, longest_s: ArrayLike, texts: _ReadoutLines
    ) -> tuple[NDArray[np.datetime64], Floats]:
        """Put NaN between points that are too far apart, and give `texts` the rows that the line misses."""
        span, step_s = self._span, self._history.step_s
        is_joined = np.less_equal(np.diff(times), longest_s)
        rows = np.arange(span.after // step_s + 1, span.until // step_s + 1) * step_s
        rows = rows[~np.isin(rows // step_s, -(-times // step_s), kind="table")]
        is_passed = np.r_[False, is_joined, False][np.searchsorted(times, rows)]
        for time in rows[~is_passed].tolist():
            texts.setdefault(time, [])
        gaps = np.flatnonzero(~is_joined) + 1
        middles = (times[gaps - 1] + times[gaps]) // 2
        return self._on_axis(np.insert(times, gaps, middles)), np.insert(values, gaps, np.nan, axis=1)

    def _on_axis(self, times: ArrayLike) -> NDArray[np.datetime64]:
        """Shift all times by one offset from UTC, so that an hour which the clocks repeat is drawn twice."""
        return (np.asarray(times, np.int64) + self._offset(self._span.until)).astype("datetime64[s]")

    def _offset(self, time: int) -> int:
        offset = datetime.fromtimestamp(time, self._say.zone).astimezone(self._say.zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0
