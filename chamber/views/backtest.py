"""Writes a backtest's results as JSON, as text, as CSV, and as a page that needs no network."""

import csv
import math
from datetime import tzinfo
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from rich.cells import cell_len

from chamber.forecast.backtest import ModelBacktest
from chamber.forecast.rows import SplitLog
from chamber.times import iso
from chamber.views.rendering import axis_times, to_html
from chamber.wording import Wording
from forecasting import charts
from forecasting.charts import Panel
from forecasting.metrics import rmse

_MEASURES = ("mae", "rmse", "r2")
_FORMATS = {
    **dict.fromkeys(_MEASURES, ".3f"),
    "rmse_ratio": ".2f",
    "large_rmse_ratio": ".2f",
    "coverage": ".1%",
}
_TIE = 0.02  # a smaller difference between two errors may well be chance


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _scores(result: ModelBacktest) -> dict[str, Any]:
    summary, scored = result.backtest.summary(), result.backtest.answered()
    scores: dict[str, Any] = {"model": result.name}
    scores |= {name: _number(summary[name]) for name in (*_MEASURES, "coverage")}
    for name, rows in ("rmse_ratio", slice(None)), ("large_rmse_ratio", scored.largest_moves()):
        baseline = rmse(scored.actual[rows], scored.no_change[rows])
        scores[name] = rmse(scored.actual[rows], scored.predicted[rows]) / baseline if baseline else None
    # The paper's two settings stand beside its scores.
    return scores | (result.settings if "gamma" in result.settings else {"settings": result.settings})


def as_json(rows: SplitLog, results: list[ModelBacktest], zone: tzinfo | None) -> dict[str, Any]:
    summary = results[0].backtest.summary()
    return {
        "horizon_minutes": rows.horizon,
        "learnt_rows": rows.first,
        "first_issued": iso(rows.issued[rows.first], zone),
        "forecasts": len(results[0].backtest.rows),
        "scored": summary["count"],
        "models": [_scores(result) for result in results],
        "no_change": {name: _number(summary[f"no_change_{name}"]) for name in _MEASURES},
    }


def as_text(report: dict[str, Any], say: Wording) -> str:
    """Put the JSON form into words, so that the two cannot disagree."""
    table = _table(report, say)
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for cells in table:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        scores = (gap + cell for gap, cell in zip(gaps[1:], cells[1:], strict=True))
        lines.append("  ".join([cells[0] + gaps[0], *scores]))
    return "\n".join([*_introduction(report, say), "", *lines, "", _verdict(report, say)])


def _introduction(report: dict[str, Any], say: Wording) -> list[str]:
    learnt, first = report["learnt_rows"], report["first_issued"]
    return [
        say("backtest.method", learnt=learnt, horizon=report["horizon_minutes"], first=first),
        say("backtest.scored", scored=report["scored"], forecasts=report["forecasts"]),
    ]


def _verdict(report: dict[str, Any], say: Wording) -> str:
    main = report["models"][0]
    if main["model"] == "no-change":
        return say("backtest.baseline")
    if (ratio := main["rmse_ratio"]) is None:
        return say("backtest.flat")
    if abs(ratio - 1) < _TIE:
        return say("backtest.same")
    return say("backtest.better" if ratio < 1 else "backtest.worse", percent=100 * abs(ratio - 1))


def _table(report: dict[str, Any], say: Wording) -> list[list[str]]:
    """Return the headings, a row for each model, and one for no change."""
    rows, models = [[say(f"backtest-column.{name}") for name in ("model", *_FORMATS)]], report["models"]
    baseline = {"model": say("backtest.no-change"), "rmse_ratio": 1.0, "large_rmse_ratio": 1.0}
    for each in models if models[0]["model"] == "no-change" else [*models, baseline | report["no_change"]]:
        scores = ("-" if each.get(key) is None else format(each[key], how) for key, how in _FORMATS.items())
        rows.append([each["model"], *scores])
    return rows


def write_predictions(path: Path, rows: SplitLog, result: ModelBacktest, zone: tzinfo | None) -> None:
    scored = result.backtest
    columns = scored.predicted, scored.lower, scored.upper, scored.actual
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["issued", "target", "predicted", "lower", "upper", "actual"])
        for issued, *values in zip(rows.issued[scored.rows].tolist(), *columns, strict=True):
            numbers = ("" if math.isnan(value) else round(float(value), 6) for value in values)
            writer.writerow([iso(issued, zone), iso(issued + 60 * rows.horizon, zone), *numbers])


def as_page(log_name: str, rows: SplitLog, results: list[ModelBacktest], say: Wording) -> str:
    report = as_json(rows, results, say.zone)
    figures, (headings, *table) = _figures(rows, results, say), _table(report, say)
    return to_html(
        "backtest.html",
        say,
        title=say("backtest.title", log=log_name),
        verdict=_verdict(report, say),
        introduction=_introduction(report, say),
        headings=headings,
        table=table,
        horizon=rows.horizon,
        script=charts.script(),
        charts=[charts.embed(each, f"chart-{number}") for number, each in enumerate(figures)],
    )


def _figures(rows: SplitLog, results: list[ModelBacktest], say: Wording) -> list[charts.Json]:
    """Draw the forecasts, and the fitness curve of each search."""
    main = results[0].backtest
    targets = rows.issued[main.rows] + 60 * rows.horizon
    times, zone_name = axis_times(targets, int(targets[0]), say.zone)
    layers = [
        charts.interval(say("backtest.interval"), times, main.lower, main.upper),
        charts.line(say("backtest.no-change"), times, main.no_change, charts.GREY, 1, "dot"),
        charts.line(say("backtest.truth"), times, main.actual, charts.INK),
    ]
    # The default's fitness is a logarithm, so it cannot share an axis with the paper's.
    curves: dict[str, list[charts.Layer]] = {}
    for result, colour in zip(results, cycle(charts.PALETTE)):
        layers.append(charts.line(result.name, times, result.backtest.predicted, colour, 1.2))
        if found := result.search:
            fitness = say(f"backtest.{'paper' if 'gamma' in result.settings else 'default'}-fitness")
            spent = np.linspace(0, found.evaluations, len(found.curve) + 1)[1:]
            curves.setdefault(fitness, []).append(charts.line(result.name, spent, found.curve, colour))
    others = [charts.figure([Panel(name, curves[name], 260)], say("backtest.evaluations")) for name in curves]
    return [charts.figure([Panel("%RH", layers, 450)], say("backtest.time", zone=zone_name)), *others]
