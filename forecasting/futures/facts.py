"""A result as plain data, and as the sentences and tables that the terminal and the report both show."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from forecasting import metrics
from forecasting.futures.models import LOOK_AHEAD_WARNING, NO_CHANGE
from forecasting.futures.study import Result

SCORE_HEADERS = ("Model", "MAPE %", "MAE", "RMSE", "Ratio", "Unshrunk", "DM p", "Coverage %", "Verdict")
SCORE_KEY = (
    "Ratio: RMSE over that of no change. Unshrunk: the same, had the model been trusted in full.",
    "DM p: the Diebold-Mariano test against no change. Coverage: of the 90% intervals.",
)
_OUTCOMES = {"better": "better", "worse": "worse", "no-skill": "no skill", "too-few": "too few"}


def as_data(result: Result) -> dict[str, Any]:
    """For JSON: what is undefined is None."""
    market, model, scores, days = result.market, result.model, _scores(result), result.days
    data: dict[str, Any] = {
        "file": str(market.source),
        "target": market.close.name,
        "model": model.name,
        "protocol": model.protocol,
        "looks_ahead": model.looks_ahead,
        "warning": LOOK_AHEAD_WARNING if model.looks_ahead else None,
        "test": {"first_day": days[0] if days else None, "last_day": days[-1] if days else None, **scores},
        "verdict": asdict(result.verdict),
        "trust": float(result.forecasts.trust[-1]),
        **asdict(model.inputs),
        "training": asdict(model.training),
        "notes": market.notes,
    }
    if not model.looks_ahead:
        data["next"] = {"after": market.day(-1), "no_change": market.prices[-1], **result.next._asdict()}
    return {name: _defined(value) for name, value in data.items()}


def _defined(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _defined(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_defined(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _scores(result: Result) -> dict[str, float]:
    scored, scores = result.scored, result.scored.summary()
    unshrunk = result.forecasts.unshrunk[scored.rows - result.forecasts.first]
    baseline = scores["no_change_rmse"] or math.nan
    return {
        **scores,
        "rmse_ratio": scores["rmse"] / baseline,
        "unshrunk_rmse_ratio": metrics.rmse(scored.actual, unshrunk) / baseline,
        "unshrunk_mape": metrics.mape(scored.actual, unshrunk),
    }


def _figure(value: float, places: int) -> str:
    return f"{value:.{places}f}" if math.isfinite(value) else "-"


def _probability(value: float) -> str:
    return "<0.001" if value < 0.001 else _figure(value, 3)


def _places(result: Result) -> int:
    """Decimals enough to show a usual move of this price to three figures."""
    move = float(np.abs(np.diff(result.market.prices[-100:])).mean())
    return min(max(2 - math.floor(math.log10(move)), 0), 10) if move else 2


def score_rows(results: Sequence[Result]) -> list[list[str]]:
    """One row under SCORE_HEADERS for each result, after one for no change if that is not among them."""
    places = _places(results[0])

    def errors(scores: dict[str, float], prefix: str = "") -> list[str]:
        return [
            _figure(scores[prefix + name], 2 if name == "mape" else places)
            for name in ("mape", "mae", "rmse")
        ]

    rows = []
    if all(result.model.name != NO_CHANGE for result in results):
        rows.append([NO_CHANGE, *errors(_scores(results[0]), "no_change_"), "1.000", "", "", "", ""])
    for result in results:
        scores, verdict = _scores(result), result.verdict
        outcome = _OUTCOMES[verdict.outcome]
        if result.model.name == NO_CHANGE:
            outcome = "baseline"
        elif result.model.looks_ahead:
            outcome = "looks ahead"
        ratios = (_figure(scores[name], 3) for name in ("rmse_ratio", "unshrunk_rmse_ratio"))
        checks = _probability(verdict.p_value), _figure(100 * scores["coverage"], 0)
        rows.append([result.model.name, *errors(scores), *ratios, *checks, outcome])
    return rows


def heading(result: Result) -> str:
    return f"{result.market.source.name}: {result.market.close.name}, {result.model.protocol} protocol"


def spans(result: Result) -> str:
    training, days = result.model.training, result.days
    learnt = (
        f"Learnt from {training.first_day} to {training.last_day}, validating from {training.validated_from}."
    )
    if not days:
        return f"{learnt} There is no later price to test on."
    return f"{learnt} Tested one step ahead on {len(days)} prices, {days[0]} to {days[-1]}."


def verdict(result: Result) -> str:
    test = result.verdict
    if math.isnan(test.p_value):
        return test.text
    return f"{test.text} (Diebold-Mariano statistic {test.statistic:.2f}, p {_probability(test.p_value)})"


def next_forecast(result: Result) -> str:
    last, estimate = result.market.prices[-1], result.next
    predicted, lower, upper, no_change = (_figure(value, _places(result)) for value in (*estimate, last))
    return (
        f"Next price after {result.market.day(-1)}: {predicted}, with a 90% interval of {lower} to {upper}. "
        f"No change would be {no_change}."
    )


def workings(result: Result) -> list[str]:
    """What the model chose, one sentence each."""
    model, training = result.model, result.model.training
    if not model.learner:
        return []
    search, inputs, lines = training.search, model.inputs, []
    if not model.looks_ahead:
        lines.append(
            f"Trust is now {result.forecasts.trust[-1]:.2f}: the share of the predicted change that the "
            "model's record on unseen prices warrants."
        )
    if inputs.decomposition:
        lines.append(f"{inputs.decomposition.upper()} into {inputs.modes} modes, of which S1 is the slowest.")
    chosen = ", ".join(f"{name} {value:.3g}" for name, value in search.chosen.items())
    how = f"the best of {search.candidates} candidates" if search.candidates else "not tuned"
    lines.append(f"Settings: {chosen} ({how}; seed {training.seed}).")
    if inputs.factors:
        used = (
            f"{f.name} ({f.form}" + (f", leading by {f.shift + 1})" if f.shift else ")")
            for f in inputs.factors
        )
        lines.append(f"Factors: {', '.join(used)}.")
    if left_out := training.left_out:
        shown = ", ".join(left_out[:8]) + (f" and {len(left_out) - 8} more" if left_out[8:] else "")
        lines.append(f"Showed no further lead, so left out (--factor takes one regardless): {shown}.")
    return lines


def ranking_caption(result: Result) -> str:
    unproven = not result.model.looks_ahead and result.verdict.outcome != "better"
    return "Inputs by attention" + (
        " (no skill is shown, so this is no evidence of influence)" if unproven else ""
    )
