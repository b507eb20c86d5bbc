"""Builds the one interactive chart, of lines, bands and marks over a shared axis, as Plotly's figure JSON.

Figures are plain dicts, because plotly.graph_objects takes longer to load and validate than a page may take.
"""

import html
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Json = dict[str, Any]

BLUE, INK, GREY, AMBER, RED = "#1f66b3", "#1c2530", "#8a94a0", "#b36b00", "#b3261e"
PALETTE = (BLUE, AMBER, "#2e8540", "#7b4fa3", "#00838f", RED, "#795548", "#c2458f")

# The buttons are listed, not taken from Plotly's defaults, among which one uploads the chart to a cloud.
CONFIG: Json = {
    "modeBarButtons": [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
    "showSendToCloud": False,
    "plotlyServerURL": "",
    "displaylogo": False,
    "typesetMath": False,
    "responsive": True,
}
_AXIS: Json = {"gridcolor": "rgba(138, 148, 160, 0.2)", "zeroline": False, "automargin": True}
_PANEL_GAP = 24  # pixels


@dataclass(frozen=True)
class Layer:
    """Holds what one legend entry draws.

    Its x values are numbers or datetime64, which is shown as it stands whatever the browser's zone. A NaN
    among its y values breaks it.
    """

    name: str
    traces: list[Json]
    has_values: bool = True  # or else its y values are shares of the panel's height


def line(
    name: str, x: ArrayLike, y: ArrayLike, colour: str = BLUE, width: float = 1.5, dash: str = "solid"
) -> Layer:
    style = {"color": colour, "width": width, "dash": dash}
    return Layer(name, [{"x": _to_list(x), "y": _to_list(y), "mode": "lines", "line": style}])


def interval(
    name: str,
    x: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    colour: str = BLUE,
    opacity: float = 0.15,
    edge: float = 0,
) -> Layer:
    """Draw a band, with an outline of width `edge`. The pointer shows both of its ends."""
    (unseen,) = line(name, x, upper, colour, width=0).traces
    unseen |= {"customdata": _to_list(lower), "hovertemplate": "%{customdata:.6~r} – %{y:.6~r}"}
    area = _area(unseen["x"], unseen["customdata"], unseen["y"], colour, opacity, edge)
    return Layer(name, [area, unseen | {"showlegend": False}])


def spread(
    name: str, x: ArrayLike, mean: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, dash: str
) -> Layer:
    """Draw means as a line over the area between their extremes."""
    (means,) = line(name, x, mean, colour, dash=dash).traces
    known = np.pad(np.isfinite(mean), 1)
    if (is_alone := known[1:-1] & ~known[:-2] & ~known[2:]).any():  # a line would not show these
        marker = {"size": np.where(is_alone, 4, 0).tolist(), "opacity": 1, "line": {"width": 0}}
        means |= {"mode": "lines+markers", "marker": marker}
    if not np.greater(high, low).any():
        return Layer(name, [means])
    # The edge keeps a spike in sight when it is narrower than a pixel.
    area = _area(means["x"], _to_list(low), _to_list(high), colour, 0.2, 0.6)
    return Layer(name, [area | {"showlegend": False}, means])


def shade(name: str, starts: ArrayLike, ends: ArrayLike, colour: str) -> Layer:
    """Tint intervals of the axis, from the top of the panel to its bottom."""
    spans = list(zip(_to_list(starts), _to_list(ends), strict=True))
    x = [each for span in spans for each in (*span, None)]
    area = _area(x, [0, 0, None] * len(spans), [2, 2, None] * len(spans), colour, 0.14, 0)
    return Layer(name, [area], has_values=False)


def points(
    name: str,
    x: ArrayLike,
    texts: Sequence[str],
    y: ArrayLike | None = None,
    colour: str = AMBER,
    symbol: str = "diamond",
    size: int = 8,
    level: float = 1,
) -> Layer:
    """Draw points that show their text under the pointer. Without `y`, they stand at `level` of the panel."""
    places = {"x": _to_list(x), "y": [level] * len(texts) if y is None else _to_list(y), "cliponaxis": False}
    style = {"mode": "markers", "marker": {"color": colour, "symbol": symbol, "size": size}}
    hover = {"text": [_escape(text) for text in texts], "hovertemplate": "%{text}"}
    return Layer(name, [{**places, **style, **hover}], has_values=y is not None)


@dataclass(frozen=True)
class Panel:
    title: str | None  # of its vertical axis; None for a strip of marks, which needs none
    layers: Sequence[Layer]  # the last is drawn on top; those of one name share a legend entry
    height: int = 300  # pixels


def figure(panels: Sequence[Panel], x_title: str = "", *, legend: bool = True) -> Json:
    """Stack the panels, which zoom together. `Plotly.react` keeps the zoom across such figures."""
    total = sum(panel.height for panel in panels) + _PANEL_GAP * (len(panels) - 1)
    layout: Json = {
        "height": total + 90,
        "margin": {"l": 50, "r": 10, "t": 30, "b": 40},
        "font": {"family": "system-ui, sans-serif", "color": INK},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "hovermode": "x unified",
        "hoverlabel": {"bgcolor": "white", "namelength": -1},
        "showlegend": legend,
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        "uirevision": "kept",
        "xaxis": {**_AXIS, "anchor": "free", "position": 0, "title": {"text": _escape(x_title)}},
    }
    data: list[Json] = []
    top = total
    for index, panel in enumerate(panels):
        # Each panel has an axis for values, and an unseen one over it for the marks along its top.
        values, marks = (str(2 * index + 1) if index else ""), str(2 * index + 2)
        domain = [(top - panel.height) / total, top / total]
        top -= panel.height + _PANEL_GAP
        unseen = {"range": [0, 1.04], "fixedrange": True, "visible": False}
        if panel.title is None:
            layout[f"yaxis{values}"], marks = {**unseen, "domain": domain}, values
        else:
            title = {"text": _escape(panel.title)}
            layout[f"yaxis{values}"] = {**_AXIS, "domain": domain, "title": title, "exponentformat": "none"}
            layout[f"yaxis{marks}"] = {**unseen, "overlaying": f"y{values}"}
        for layer in panel.layers:
            name, axis = _escape(layer.name), values if layer.has_values else marks
            first = all(trace["name"] != name for trace in data)
            shared = {"type": "scatter", "name": name, "legendgroup": name, "showlegend": first}
            data += [{**shared, "yaxis": f"y{axis}", **trace} for trace in layer.traces]
    return {"data": data, "layout": layout, "config": CONFIG}


def script_file() -> Path:
    """Find plotly.js in the installed package, since labs are offline."""
    return Path(str(files("plotly")), "package_data", "plotly.min.js")


def script() -> str:
    return script_file().read_text(encoding="utf-8")


def embed(chart: Json, element: str) -> str:
    """Return HTML that draws a figure in a page that has the script. `element` is the id to give it."""
    # No text in the figure may end the script element, or open a comment in it.
    safe = json.dumps(chart, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    return f'<div id="{element}"></div><script>Plotly.newPlot("{element}", {safe})</script>'


def _area(x: list[Any], lower: list[Any], upper: list[Any], colour: str, opacity: float, edge: float) -> Json:
    known = [low is not None and high is not None for low, high in zip(lower, upper, strict=True)]
    # One outline for each unbroken stretch: Plotly's fill between two lines bridges their gaps.
    around: list[Any] = []
    outline: list[Any] = []
    for start, stop in np.flatnonzero(np.diff([False, *known, False])).reshape(-1, 2):
        around += [*x[start:stop], *x[start:stop][::-1], None]
        outline += [*upper[start:stop], *lower[start:stop][::-1], None]
    fill = {"fill": "toself", "fillcolor": _rgba(colour, opacity), "hoverinfo": "skip"}
    style = {"width": edge, "color": _rgba(colour, 0.6)}
    return {"x": around, "y": outline, "mode": "lines", "line": style, **fill}


def _rgba(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red}, {green}, {blue}, {opacity})"


def _escape(text: str) -> str:
    """Escape a label, since Plotly reads tags and links in it."""
    return html.escape(text, quote=False).replace("\n", "<br>")


def _to_list(values: ArrayLike) -> list[Any]:
    array = np.asarray(values)
    # As text, because Plotly would move a number of milliseconds into the browser's zone.
    plain = np.datetime_as_string(array, "s") if array.dtype.kind == "M" else array
    listed = plain.astype(object)
    listed[~np.isfinite(array)] = None
    return list(listed)
