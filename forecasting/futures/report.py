"""Writes one self-contained HTML page: the answer and its fan chart, the test, and the model."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import count, cycle
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from forecasting import charts
from forecasting.charts import GREY, INK, Json, Layer, Panel
from forecasting.futures import wording
from forecasting.futures.intervals import fan
from forecasting.futures.options import LOOK_AHEAD_WARNING, NO_CHANGE
from forecasting.futures.result import Result

_FAN_HISTORY = 40  # prices, or three horizons
_FAN_LEVELS = (50, 80)  # beside the one asked for
# The bands are opaque, from the widest inwards, so that each has just the colour of its swatch.
_FAN_COLOURS = ("#dce9f7", "#9fc3e9", "#5b97d6")


def write_report(path: Path, results: Sequence[Result]) -> None:
    """Report on several contracts, or on several models of one, of which the last is shown in detail."""
    main, looks_ahead = results[-1], results[-1].model.looks_ahead
    contracts = len(results) > 1 and results[0].model.name == main.model.name
    numbers = count()
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        heading=f"{len(results)} contracts" if contracts else wording.heading(main),
        warning=LOOK_AHEAD_WARNING if looks_ahead else None,
        overview=wording.contract_table(results, with_next=not looks_ahead) if contracts else None,
        parts=[_section([result]) for result in results] if contracts else [_section(results)],
        embed=lambda chart: charts.embed(chart, f"chart-{next(numbers)}"),
        plotly=charts.script(),
    )
    path.write_text(page, encoding="utf-8")


def _section(results: Sequence[Result]) -> dict[str, Any]:
    main = results[-1]
    looks_ahead = main.model.looks_ahead
    caveat = " (looks ahead)" if looks_ahead else ""
    return {
        "heading": wording.heading(main),
        "headline": None if looks_ahead else wording.headline(main),
        "answer": [wording.verdict(main)] if looks_ahead else wording.answer(main),
        "fan": None if looks_ahead else _fan_chart(main),
        "quantiles": None if looks_ahead else wording.quantile_table(main),
        "tested": [wording.spans(main), *wording.rolls(main)],
        "scores": wording.model_table(results),
        "test": _test_chart(results) if len(main.scored.rows) else None,
        "caveat": caveat,
        "model_summary": wording.model_summary(main.newest),
        "ranking": main.newest.model.training.ranking,
        "ranking_caption": wording.ranking_caption(main) + caveat,
        "details": list(_model_charts(main, caveat)),
        "notes": main.market.notes,
    }


def _fan_chart(result: Result) -> Json:
    market, ahead = result.market, result.next
    widths = fan(market, result.naive, result.horizon, result.level)
    centre, dates = result.naive[-1], widths.index.to_numpy()
    levels = sorted({*_FAN_LEVELS, result.level}, reverse=True)
    layers = []
    for level, colour in zip(levels, _FAN_COLOURS, strict=False):
        lower, upper = centre - widths[level], centre + widths[level]
        layers.append(charts.interval(f"{level:g}%", dates, lower, upper, colour, opacity=1))
    past = market.close.iloc[-max(_FAN_HISTORY, 3 * result.horizon) :]
    layers.append(charts.line(result.baseline_name, dates, [centre] * len(dates), INK, dash="dot"))
    layers.append(charts.line("actual", past.index, past, INK))
    if ahead.model != NO_CHANGE:  # it speaks of the horizon alone, so the fan stays the baseline's
        prices, texts = [ahead.lower, ahead.predicted, ahead.upper], ["lower", "forecast", "upper"]
        layers.append(charts.line(ahead.model, dates[[-1] * 3], prices, charts.AMBER, width=3))
        layers.append(charts.points(ahead.model, dates[[-1] * 3], texts, prices))
    return charts.figure([Panel(str(market.close.name), layers)])


def _test_chart(results: Sequence[Result]) -> Json:
    *rivals, main = results
    market, scored, dates = main.market, main.scored, main.dates
    layers: list[Layer] = [charts.interval(f"{main.level:g}% interval", dates, scored.lower, scored.upper)]
    for rival, colour in zip(rivals, cycle(charts.PALETTE[1:])):
        if rival.model.name != NO_CHANGE:
            layers.append(charts.line(rival.model.name, dates, rival.scored.predicted, colour, width=1))
    if main.model.name != NO_CHANGE:
        layers.append(charts.line(main.baseline_name, dates, main.naive[scored.rows], GREY, 1, "dot"))
    layers += [
        charts.line(main.model.name, dates, scored.predicted, width=2),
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
    if ratios := training.residual_ratios:
        yield "Choice of the number of modes", _curve_chart(ratios, 1, "Modes", "Residual ratio, %")
    if training.search.curve:
        yield "Search", _curve_chart(training.search.curve, 0, "Generation", "Best validation error")


def _curve_chart(values: list[float], first: int, across: str, up: str) -> Json:
    line = charts.line(up, first + np.arange(len(values)), values)
    return charts.figure([Panel(up, [line], 200)], across, legend=False)
