"""The page's charts, as figures of `forecasting.charts`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chamber import channels as names
from chamber.channels import REFERENCE_OF, RH, TEMP
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.conformity.events import PlannedEvent, minutes_under_calibration
from chamber.conformity.limits import JITTER, ROUNDING, longest_minute_spacing_s
from chamber.records import Forecast, Score, Status
from chamber.series import Floats, Integers
from chamber.storage.store import Store
from chamber.views.chart import round_times
from chamber.web.history import History, Span
from chamber.web.marks import Mark, events_in, read_marks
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
_NO_TOOLS = {"displayModeBar": False, "doubleClick": False, "showTips": False}


def is_climate(channel: str, has_limits: bool) -> bool:
    return has_limits or channel in _CLIMATE


def figure(
    store: Store,
    config: Config,
    chamber: ChamberConfig,
    span: Span,
    group: str,
    status: Status | None,
    say: PageWording,
) -> Json:
    """Draw the panels of `group`, which is one of GROUPS."""
    if group == "scores":
        span = span.last_day()
    history = History.read(store, config, chamber.name, span, ROWS)
    events = events_in(store, chamber.name, history)
    forecast = status.forecast if status and span.is_live and group not in GROUPS[1:] else None
    if forecast and forecast.target <= span.until:
        forecast = None
    plotter = _Plotter(chamber, history, say, events, forecast)
    if group == "scores":
        panels = [plotter.scores(store.records(Score, chamber.name, span.after, span.until))]
    else:
        panels = plotter.others() if group == "others" else plotter.climate()
    return plotter.figure(panels, read_marks(store, chamber.name, history, events, say))


_Texts = defaultdict[int, list[str]]  # the lines of a readout, by time


@dataclass(frozen=True)
class _Plotter:
    chamber: ChamberConfig
    history: History
    say: PageWording
    events: Sequence[PlannedEvent]
    forecast: Forecast | None  # only beside a span that ends now

    def climate(self) -> list[Panel]:
        limited = [name for name in self._channels if name in self._limited]
        has_temp = {TEMP, _SETPOINTS[TEMP], REFERENCE_OF[TEMP]} & set(self._channels)
        shown = dict.fromkeys([RH, TEMP, *limited] if has_temp else [RH, *limited])
        panels = [self._panel(name, 220 if name == RH else 130) for name in shown]
        for title, styles in ("page.tanks", _TANKS), ("page.outputs", _OUTPUTS):
            if present := [name for name in styles if name in self._channels]:
                texts: _Texts = defaultdict(list)
                lines = [self._line(name, self._label(name), *styles[name], texts) for name in present]
                panels.append(Panel(self.say(title), [*lines, self._readout(texts)], 130))
        return panels

    def others(self) -> list[Panel]:
        shown = [name for name in self._channels if not is_climate(name, name in self._limited)]
        return [self._panel(name, 160) for name in shown or [RH]]

    def scores(self, scores: Sequence[Score]) -> Panel:
        say, times = self.say, np.array([each.target for each in scores], np.int64)
        rows = [(each.predicted, each.lower, each.upper, each.no_change, each.actual) for each in scores]
        texts: _Texts = defaultdict(list)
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
        return Panel(say.heading(RH), [*layers, self._readout(texts, is_thinned=False)], 320)

    @property
    def _channels(self) -> list[str]:
        return list(dict.fromkeys([*self.chamber.channels, *self.history.minutes.channels]))

    @property
    def _limited(self) -> set[str]:
        return {name for each in self.history.stretches for name in each.limits}

    @property
    def _end(self) -> int:
        return self.forecast.target if self.forecast else self.history.span.until

    def _label(self, channel: str) -> str:
        return self.say("web.setpoint") if channel in names.SETPOINTS else self.say.term("channel", channel)

    def figure(self, panels: list[Panel], marks: dict[str, list[Mark]]) -> Json:
        strip = []
        for kind, (colour, symbol, level) in _MARKS.items():
            if found := marks[kind]:
                x, texts = self._x([each.time for each in found]), [each.text for each in found]
                strip.append(
                    charts.points(self.say(f"mark.{kind}"), x, texts, None, colour, symbol, 10, level)
                )
        figure = charts.figure([Panel(None, strip, 44), *panels] if strip else panels)
        for trace in figure["data"]:
            if not any(trace.get("text", ())):  # only marks and readouts answer the pointer
                trace |= {"hoverinfo": "skip", "hovertemplate": "", "customdata": []}
            if not trace["name"]:
                trace |= _AS_READOUT
        layout, span = figure["layout"], self.history.span
        layout["xaxis"] |= self._time_axis()
        for name in layout:
            if name.startswith("yaxis"):
                # Values follow the span, so no zoom can crop a spike.
                layout[name] |= {"fixedrange": True, "ticklabelstandoff": 4}
        layout["margin"]["t"] = 6
        layout["meta"] = {"offset": self._offset(span.until), "rows": span.seconds / self.history.step_s}
        return figure | {"config": figure["config"] | _NO_TOOLS}

    def _time_axis(self) -> Json:
        """Each readout states its own time, so the axis adds none to it."""
        start, end = self.history.span.after, self._end
        ends = np.datetime_as_string(self._x([start, end])).tolist()
        axis = {"type": "date", "range": ends, "tickformatstops": _TIME_FORMATS, "tickangle": 0}
        axis |= {"unifiedhovertitle": {"text": " "}, "uirevision": str(ends)}
        axis |= {"spikethickness": 1, "spikecolor": GREY, "spikedash": "solid"}
        if self._offset(start) != self._offset(end):  # the clocks were changed, which Plotly cannot know
            ticks = round_times(start, end, self.say.zone, most=5)
            axis["tickvals"] = np.datetime_as_string(self._x([each.timestamp() for each in ticks])).tolist()
            axis["ticktext"] = [f"{each:%H:%M<br>%m-%d}" for each in ticks]
        return axis

    def _panel(self, channel: str, height: int) -> Panel:
        say, layers = self.say, [*self._limits(channel)]
        texts: _Texts = defaultdict(list)
        measured = self._line(channel, say("chart.measured"), BLUE, "solid", texts)
        verdicts = [*self._outside(channel, texts)]
        if self.events:
            starts, ends = zip(*((each.start, each.end) for each in self.events), strict=True)
            layers.append(charts.shade(say("mark.events"), self._x(starts), self._x(ends), VIOLET))
        if (setpoint := _SETPOINTS.get(channel)) in self._channels:
            layers.append(self._line(setpoint, say("web.setpoint"), GREY, "dash", texts))
        if (reference := REFERENCE_OF.get(channel)) in self._channels:
            layers.append(self._line(reference, say("web.reference"), TEAL, "solid", texts))
        layers += [measured, *verdicts, *self._forecast(channel, texts), self._readout(texts)]
        return Panel(say.heading(channel), layers, height)

    def _line(self, channel: str, name: str, colour: str, dash: str, texts: _Texts) -> Layer:
        """Draw a channel's readings, and add them to the panel's `texts`."""
        series, minutes = self.history.series(channel), self.history.minutes
        period_s = self.chamber.period_s(channel) if channel in self.chamber.channels else 1
        spacing_s = max(longest_minute_spacing_s(period_s), 2 * self.history.step_s - 60)
        imported = minutes.times[minutes.imported]  # these come at their logger's own pace
        logged_s = JITTER * np.median(np.diff(imported)) if len(imported) > 1 else 0
        longest_s = np.where(np.isin(series.times[1:], imported), max(spacing_s, logged_s), spacing_s)
        values = np.array([series.mean.round(4), series.low.round(10), series.high.round(10)])
        write = self.say.reading_writer(name, channel)
        for time, row in zip(series.times.tolist(), values.T.tolist(), strict=True):
            texts[time].append(write(*row))
        x, (mean, low, high) = self._with_gaps(series.times, values, longest_s, texts)
        return charts.spread(name, x, mean, low, high, colour, dash)

    def _limits(self, channel: str) -> Iterator[Layer]:
        """Draw the band, with a step wherever the limits changed."""
        ends = np.array([each.until for each in self.history.stretches[:-1]], np.int64)
        times = np.unique([self.history.span.after, *ends, *(ends + 1), self._end])
        low, high = self.history.limits(channel, times)
        if np.isfinite(low).any():
            yield charts.interval(self.say("web.limits"), self._x(times), low, high, GREEN, 0.09, 1)

    def _outside(self, channel: str, texts: _Texts) -> Iterator[Layer]:
        """Draw a dot at each reading beyond a limit, and add the limits of each time to `texts`."""
        say, series = self.say, self.history.series(channel)
        low, high = self.history.limits(channel, series.times)
        # A row of several minutes may hold a true excursion too, so only single minutes are left out.
        left_out = minutes_under_calibration(self.events, channel) if self.history.step_s == 60 else []
        low[np.isin(series.times, left_out)] = high[np.isin(series.times, left_out)] = np.nan
        below, above = series.low < low - ROUNDING, series.high > high + ROUNDING
        band_text = cache(lambda *band: say.labelled(say("web.limits"), say.band(channel, band)))
        for time, *band in zip(series.times.tolist(), low.tolist(), high.tolist(), strict=True):
            if isfinite(band[0]):
                texts[time].append(band_text(*band))
        for time in series.times[below | above].tolist():
            texts[time].append(say("condition.outside"))
        if len(times := np.r_[series.times[below], series.times[above]]):
            values = np.r_[series.low[below], series.high[above]]
            yield charts.points(
                say("condition.outside"), self._x(times), [""] * len(times), values, RED, "circle", 4
            )

    def _forecast(self, channel: str, texts: _Texts) -> Iterator[Layer]:
        """Only the end of the path has a calibrated interval, so the area tapers back from there."""
        forecast, name = self.forecast, self.say("chart.forecast")
        if not forecast or not (prediction := {RH: forecast.rh, TEMP: forecast.temp}.get(channel)):
            return
        share = np.linspace(0, 1, len(prediction.path) + 1)
        times = np.rint(forecast.issued + share * (forecast.target - forecast.issued)).astype(np.int64)
        raw = np.array([prediction.no_change, *prediction.path])
        path = raw + self.history.corrections(channel, times, raw)
        low, high = (
            (path if end is None else path + share * (end - prediction.predicted)).round(2)
            for end in (prediction.lower, prediction.upper)
        )
        write = self.say.reading_writer(name, channel)
        for time, *row in zip(*(each[1:].tolist() for each in (times, path, low, high)), strict=True):
            texts[time].append(write(*row))
        yield charts.spread(name, self._x(times), path.round(2), low, high, VIOLET, "dot")

    def _readout(self, texts: _Texts, is_thinned: bool = True) -> Layer:
        """Make an unseen line that holds, for each time, all that its panel says under the pointer.

        Left to itself, Plotly shows the nearest point of every line, and those may be of different minutes.
        """
        step_s, times, shown = self.history.step_s, sorted(texts), []
        for time in times:
            heading = self.say.time(time)
            if is_thinned and step_s > 60 and time <= self.history.span.until:
                heading = f"{self.say.time((time - 1) // step_s * step_s)} – {heading[11:]}"
            shown.append("\n".join([heading, *(texts[time] or [self.say("condition.no-reading")])]))
        return charts.points("", self._x(times), shown)

    def _with_gaps(
        self, times: Integers, values: Floats, longest_s: ArrayLike, texts: _Texts
    ) -> tuple[NDArray[np.datetime64], Floats]:
        """Put NaN between points that are too far apart, and give `texts` the rows that the line misses."""
        span, step_s = self.history.span, self.history.step_s
        is_joined = np.less_equal(np.diff(times), longest_s)
        rows = np.arange(span.after // step_s + 1, span.until // step_s + 1) * step_s
        rows = rows[~np.isin(rows // step_s, -(-times // step_s), kind="table")]
        is_passed = np.r_[False, is_joined, False][np.searchsorted(times, rows)]
        for time in rows[~is_passed].tolist():
            texts.setdefault(time, [])
        gaps = np.flatnonzero(~is_joined) + 1
        middles = (times[gaps - 1] + times[gaps]) // 2
        return self._x(np.insert(times, gaps, middles)), np.insert(values, gaps, np.nan, axis=1)

    def _x(self, times: ArrayLike) -> NDArray[np.datetime64]:
        """Shift all times by one offset from UTC, so that an hour which the clocks repeat is drawn twice."""
        return (np.asarray(times, np.int64) + self._offset(self.history.span.until)).astype("datetime64[s]")

    def _offset(self, time: int) -> int:
        offset = datetime.fromtimestamp(time, self.say.zone).astimezone(self.say.zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0
