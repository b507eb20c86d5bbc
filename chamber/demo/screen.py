"""The demo's terminal view: forecasts beside what then happened."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from rich.text import Text

from chamber.channels import RH, TEMP
from chamber.records import Alarm, Prediction, Score, Status
from forecasting.metrics import coverage, rmse

_ROW = "{:>6}{:>10}{:>16}{:>8}{:>8}{:>17}{:>12}"
HEADINGS = _ROW.format("Due at", "Forecast", "90% interval", "Truth", "Error", "No-change error", "From")


def new_lines(scores: Sequence[Score], alarms: Sequence[Alarm]) -> list[str]:
    """Return a line for each, in the order of time. These are for a file or a pipe."""
    lines = [(each.target, _score_line(each)) for each in scores]
    lines += [(each.time, _alarm_line(each)) for each in alarms]
    return [line for _, line in sorted(lines)]


def whole_screen(status: Status, scores: Sequence[Score], alarms: Sequence[Alarm]) -> Text:
    """Return the view that a terminal redraws in place."""
    now = f"{status.readings.get(RH, np.nan):.2f} %RH   {status.readings.get(TEMP, np.nan):.2f} °C"
    lines = [(f"\n{_clock(status.time)}   {now}   (held to 45 ±3 %RH, 23 ±0.5 °C)\n\n{HEADINGS}", "bold")]
    if due := status.forecast:
        lines.append((_ROW.format(*_forecast_cells(due.target, due.rh), "…", "", "", due.basis), "cyan"))
    lines += [(_score_line(each), "") for each in reversed(scores[-10:])]
    lines.append((f"\n{summary(scores)}\n", ""))
    lines += [(_alarm_line(each), "green" if each.state == "cleared" else "bold red") for each in alarms[-5:]]
    return Text("\n").join(Text(line, style) for line, style in lines)


def summary(scores: Sequence[Score]) -> str:
    if not scores:
        return "No forecast has fallen due yet."
    columns = [(each.actual, each.predicted, each.no_change, each.lower, each.upper) for each in scores]
    actual, predicted, no_change, lower, upper = np.array(columns, dtype=float).T
    return (
        f"{len(scores)} forecasts on simulated data: RMSE {rmse(actual, predicted):.3f} %RH, "
        f"no change {rmse(actual, no_change):.3f} %RH, {coverage(actual, lower, upper):.0%} in the interval."
    )


def _score_line(score: Score) -> str:
    errors = (f"{each - score.actual:+.2f}" for each in (score.predicted, score.no_change))
    return _ROW.format(*_forecast_cells(score.target, score), f"{score.actual:.2f}", *errors, score.basis)


def _forecast_cells(target: int, forecast: Score | Prediction) -> tuple[str, str, str]:
    interval = "" if forecast.lower is None else f"{forecast.lower:.2f} to {forecast.upper:.2f}"
    return _clock(target), f"{forecast.predicted:.2f}", interval


def _alarm_line(alarm: Alarm) -> str:
    return f"{_clock(alarm.time)}  {'Cleared' if alarm.state == 'cleared' else 'ALARM'}: {alarm.message}"


def _clock(time: int) -> str:
    return datetime.fromtimestamp(time).astimezone().strftime("%H:%M")
