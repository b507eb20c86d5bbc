"""Writes one self-contained HTML page: the answer and its fan chart, the test, and the model."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import count
from pathlib import Path

import jinja2
import numpy as np

from forecasting import charts
from forecasting.charts import GREY, INK, Json, Layer, Panel
from forecasting.futures import wording
from forecasting.futures.options import LOOK_AHEAD_WARNING, NO_CHANGE
from forecasting.futures.result import Result

_FAN_HISTORY = 40  # prices, or three horizons
_FAN_LEVELS = (50, 80)  # beside the one asked for
# The bands are opaque, from the widest inwards, so that each has just the colour of its swatch.
_FAN_COLOURS = ("#dce9f7", "#9fc3e9", "#5b97d6")


def write_report(path: Path, results: Sequence[Result]) -> None:
    """Report on several contracts, or on several models of one, of which the last is shown in detail."""
    numbers = count()
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        results=results,
        warning=LOOK_AHEAD_WARNING if results[-1].model.looks_ahead else None,
        wording=wording,
        fan_chart=_fan_chart,
        test_chart=_test_chart,
        model_charts=_model_charts,
        embed=lambda chart: charts.embed(chart, f"chart-{next(numbers)}"),
        plotly=charts.script(),
    )
    path.write_text(page, encoding="utf-8")


def _fan_chart(result: Result) -> Json:
    """Draw bands that widen with the square root of time, from the last price to the forecast's quantiles."""
    market, ahead, start = result.market, result.next, result.naive[-1]
    dates = market.dates[-1:].append(market.upcoming(result.horizon))
    elapsed = np.linspace(0, 1, len(dates))
    centre = start + elapsed * (ahead.predicted - start)
    layers = []
    for level, colour in zip(sorted({*_FAN_LEVELS, result.level}, reverse=True), _FAN_COLOURS, strict=False):
        width = np.sqrt(elapsed) * (ahead.quantiles[f"{0.5 + level / 200:g}"] - ahead.predicted)
        layers.append(charts.interval(f"{level:g}%", dates, centre - width, centre + width, colour, 1))
    past = market.close.iloc[-max(_FAN_HISTORY, 3 * result.horizon) :]
    layers.append(charts.line(ahead.model, dates, centre, INK, dash="dot"))
    layers.append(charts.line("actual", past.index, past, INK))
    return charts.figure([Panel(str(market.close.name), layers)])


def _test_chart(result: Result) -> Json:
    market, scored, dates = result.market, result.scored, result.dates
    layers: list[Layer] = [charts.interval(f"{result.level:g}% interval", dates, scored.lower, scored.upper)]
    if result.model.name != NO_CHANGE:
        layers.append(charts.line(result.baseline_name, dates, result.naive[scored.rows], GREY, 1, "dot"))
    layers += [
        charts.line(result.model.name, dates, scored.predicted, width=2),
        charts.line("actual", dates, scored.actual, INK),
    ]
    if len(rolls := dates[market.steps["rolls"][dates] > 0]):
        layers.append(charts.points("roll", rolls, ["another contract from here"] * len(rolls)))
    return charts.figure([Panel(str(market.close.name), layers, 360)])


def _model_charts(result: Result, caveat: str) -> Iterator[tuple[str, Json]]:
    """Yield each chart of how the model was made, with its title."""
    training, forecasts = result.newest.model.training, result.tested
    if result.model.inputs.modes:
        dates = result.market.dates[forecasts.first :]
        lines = [charts.line(f"S{k}", dates, mode) for k, mode in enumerate(forecasts.modes.T, 1)]
        panels = [Panel(line.name, [line], 60) for line in lines]
        yield "Modes" + (caveat or ", each as it stood on its date"), charts.figure(panels, legend=False)
    if curve := training.search.curve:
        line = charts.line("Best validation error", np.arange(len(curve)), curve)
        yield "Search", charts.figure([Panel(line.name, [line], 200)], "Generation", legend=False)
