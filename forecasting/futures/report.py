"""One self-contained HTML page: scores, forecast against truth, modes, search curve and input ranking."""

import html
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path

import jinja2
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs
from plotly.subplots import make_subplots

from forecasting.futures import facts
from forecasting.futures.models import LOOK_AHEAD_WARNING, NO_CHANGE
from forecasting.futures.study import Result

_BLUE, _INK, _GREY, _BAND = "#1f66b3", "#1c2530", "#8a94a0", "rgba(31, 102, 179, 0.14)"


def write_report(path: Path, results: Sequence[Result]) -> None:
    """The last result is shown in detail; any others are its rivals."""
    main = results[-1]
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        heading=facts.heading(main),
        model=main.model.name,
        warning=LOOK_AHEAD_WARNING if main.model.looks_ahead else None,
        next=None if main.model.looks_ahead else facts.next_forecast(main),
        verdict=facts.verdict(main),
        spans=facts.spans(main),
        headers=facts.SCORE_HEADERS,
        key=facts.SCORE_KEY,
        rows=facts.score_rows(results),
        notes=facts.workings(main) + main.market.notes,
        charts=[(title, _embed(figure, f"chart-{n}")) for n, (title, figure) in enumerate(_charts(results))],
        plotly=get_plotlyjs(),
    )
    path.write_text(page, encoding="utf-8")


def _charts(results: Sequence[Result]) -> Iterator[tuple[str, go.Figure]]:
    main = results[-1]
    training, leak = main.model.training, " (looks ahead)" if main.model.looks_ahead else ""
    yield f"Forecast against truth{leak}", _forecasts(results)
    if training.ranking:
        yield facts.ranking_caption(main) + leak, _ranking(training.ranking)
    if main.model.inputs.modes:
        yield "Modes" + (leak or ", each as it stood on its date"), _modes(main)
    if training.residual_ratios:
        yield (
            "Choice of the number of modes",
            _curve(training.residual_ratios, 1, "Modes", "Residual ratio, %"),
        )
    if training.search.curve:
        yield "Search", _curve(training.search.curve, 0, "Generation", "Best validation error (scaled MSE)")


def _forecasts(results: Sequence[Result]) -> go.Figure:
    *rivals, main = results
    scored, figure = main.scored, go.Figure(layout={"height": 440, "hovermode": "x unified"})

    def line(name: str, values: Sequence[float], **style: object) -> None:
        figure.add_scatter(x=main.days, y=values, name=name, mode="lines", **style)

    line("upper", scored.upper.tolist(), line_width=0, showlegend=False)
    line("90% interval", scored.lower.tolist(), line_width=0, fill="tonexty", fillcolor=_BAND)
    for rival in rivals:
        if rival.model.name != NO_CHANGE:
            line(rival.model.name, rival.scored.predicted.tolist(), line_width=1)
    line("no change", scored.no_change.tolist(), line={"color": _GREY, "dash": "dot", "width": 1})
    line(main.model.name, scored.predicted.tolist(), line={"color": _BLUE, "width": 2})
    line("actual", scored.actual.tolist(), line={"color": _INK, "width": 1.5})
    return figure.update_layout(legend={"orientation": "h", "y": -0.15})


def _ranking(ranking: dict[str, float]) -> go.Figure:
    # Plotly reads tags in labels, and these are the user's headers.
    names = [html.escape(name, quote=False) for name in ranking]
    return go.Figure(
        go.Bar(x=list(ranking.values()), y=names, orientation="h", marker_color=_BLUE),
        layout={
            "height": 70 + 26 * len(ranking),
            "xaxis": {"tickformat": ".0%"},
            "yaxis": {"autorange": "reversed", "type": "category", "ticksuffix": " "},
        },
    )


def _modes(result: Result) -> go.Figure:
    modes = result.forecasts.modes.T
    days = [result.market.day(row) for row in result.forecasts.walk.rows]
    figure = make_subplots(rows=len(modes), shared_xaxes=True)
    for row, mode in enumerate(modes, 1):
        figure.add_scatter(
            x=days, y=mode.tolist(), mode="lines", line_color=_BLUE, name=f"S{row}", row=row, col=1
        )
        figure.update_yaxes(title_text=f"S{row}", nticks=4, row=row, col=1)
    return figure.update_layout(height=60 + 80 * len(modes), showlegend=False)


def _curve(values: list[float], first: int, across: str, up: str) -> go.Figure:
    return go.Figure(
        go.Scatter(x0=first, y=values, mode="lines+markers", line_color=_BLUE),
        layout={
            "height": 300,
            "xaxis": {"title": across, "dtick": 1 if len(values) < 20 else None},
            "yaxis": {"title": up},
        },
    )


def _embed(figure: go.Figure, name: str) -> str:
    figure.update_layout(template="plotly_white", margin={"l": 60, "r": 10, "t": 10, "b": 40})
    config = {"displaylogo": False, "modeBarButtonsToRemove": ["sendChartToCloud"]}
    return str(figure.to_html(full_html=False, include_plotlyjs=False, div_id=name, config=config))
