"""Makes the sentences and tables that the terminal and the report both show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from rich import box
from rich.console import Group
from rich.table import Column, Table

from forecasting.futures.options import LOOK_AHEAD_WARNING, NO_CHANGE
from forecasting.futures.price_model import Forecasts
from forecasting.futures.result import Result, contract_names
from forecasting.tables.wording import counted


@dataclass(frozen=True)
class TextTable:
    rows: list[dict[str, str]]  # each has the same headers
    legend: list[str]  # the sentences that explain those headers

    def __rich__(self) -> Group:
        first, *middle, last = self.rows[0]
        figures = [Column(header, justify="right") for header in middle]
        table = Table(first, *figures, last, box=box.SIMPLE_HEAD, pad_edge=False)
        for row in self.rows:
            table.add_row(*row.values())
        return Group(table, *self.legend)


def summary(results: Sequence[Result], *, for_next: bool) -> Iterator[str | TextTable]:
    """Describe one backtest in full, or several contracts or models in one table."""
    main = results[-1]
    if main.model.looks_ahead:
        yield f"WARNING: {LOOK_AHEAD_WARNING}"
    if are_contracts(results):
        yield contract_table(results, with_next=for_next)
        return
    if for_next:
        yield from (headline(main), *forecast_notes(main), "")
    yield from (heading(main), period_summary(main), model_table(results), "")
    if len(results) > 1:
        yield "Among many models, one may beat the baseline by luck."
        return
    if not for_next:
        yield verdict(main)
    forecasts = main.newest if for_next else main.tested
    yield from (*roll_notes(main), *model_summary(forecasts))
    if ranking := forecasts.model.training.ranking:
        yield f"\n{ranking_caption(main)}:"
        yield from (f"{place:3}. {ranking[name]:6.1%}  {name}" for place, name in enumerate(ranking, 1))


def are_contracts(results: Sequence[Result]) -> bool:
    """Say whether these are several contracts, and not several models of one."""
    return len(results) > 1 and results[0].model.name == results[-1].model.name


def _figure(value: float, places: int) -> str:
    return f"{value:.{places}f}" if math.isfinite(value) else "-"


def _probability(value: float) -> str:
    return "<0.001" if value < 0.001 else _figure(value, 3)


def _price(result: Result, value: float) -> str:
    """Write a price with enough decimals to show its usual move to three figures."""
    move = float(np.abs(np.diff(result.market.prices[-100:])).mean())
    return _figure(value, min(max(2 - math.floor(math.log10(move)), 0), 10) if move else 2)


def _errors(result: Result, prefix: str = "") -> dict[str, str]:
    """Write the model's errors, or those of the naive forecast whose scores have that prefix."""
    mape, mae, rmse = (result.scores[prefix + name] for name in ("mape", "mae", "rmse"))
    return {
        "MAPE %": _figure(mape, 2),
        "MAE": _price(result, mae),
        "RMSE": _price(result, rmse),
        "Ratio": _figure(rmse / (result.scores["baseline_rmse"] or math.nan), 3),
    }


def _score_cells(result: Result) -> dict[str, str]:
    outcome = "looks ahead" if result.model.looks_ahead else result.verdict.outcome.replace("-", " ")
    return {
        **_errors(result),
        "Unshrunk": _figure(result.scores["unshrunk_rmse_ratio"], 3),
        "DM p": _probability(result.verdict.p_value),
        "Coverage %": _figure(100 * result.scores["coverage"], 0),
        "Winkler": _price(result, result.scores["winkler"]),
        "Verdict": "baseline" if result.model.name == NO_CHANGE else outcome,
    }


def model_table(results: Sequence[Result]) -> TextTable:
    """Tabulate the models of one contract, after the naive forecasts that are not among them."""
    first, rows = results[0], [{"Model": result.model.name, **_score_cells(result)} for result in results]
    blank = dict.fromkeys(rows[0], "")
    if first.model.name != NO_CHANGE:
        rows.insert(0, blank | {"Model": NO_CHANGE, **_errors(first, "baseline_"), "Verdict": "baseline"})
    if first.baseline:
        rows.insert(0, blank | {"Model": f"last {first.market.close.name}", **_errors(first, "no_change_")})
    legend = [
        f"Ratio: RMSE over that of the baseline, {first.baseline_name}. "
        "Unshrunk: the same, had the model been trusted in full.",
        f"DM p: the Diebold-Mariano test against the baseline. Coverage: of the {first.level:g}% intervals. "
        "Winkler: their width plus a charge for misses.",
    ]
    return TextTable(rows, legend)


def contract_table(results: Sequence[Result], *, with_next: bool) -> TextTable:
    rows = []
    for name, result in zip(contract_names(results), results, strict=True):
        row, cells = {"Contract": name}, _score_cells(result)
        if with_next:
            ahead, last = result.next, result.market.prices[-1]
            prices = {"Last": last, "Forecast": ahead.predicted, "Lower": ahead.lower, "Upper": ahead.upper}
            row |= {"Date": ahead.date} | {header: _price(result, price) for header, price in prices.items()}
        row["Tested"] = str(result.scores["count"])
        shown = "MAPE %", "Ratio", "DM p", "Coverage %", "Verdict"
        rows.append(row | {header: cells[header] for header in shown})
    first, horizons = results[0], " or ".join(dict.fromkeys(map(_ahead, results)))
    legend = [
        f"{first.model.name}, {horizons}, with {first.level:g}% intervals. Ratio: RMSE over that of "
        "each contract's baseline. DM p: the Diebold-Mariano test against it."
    ]
    if first.model.name != NO_CHANGE:
        legend.append("Among many contracts, one may beat its baseline by luck.")
    return TextTable(rows, legend)


def heading(result: Result) -> str:
    return f"{result.market.source.name}: {result.market.close.name}, {result.model.protocol} protocol"


def _ahead(result: Result) -> str:
    return f"{counted(result.horizon, result.market.period)} ahead"


def period_summary(result: Result) -> str:
    training, days = result.model.training, list(result.dates.strftime("%Y-%m-%d"))
    validated = f", validating from {training.validated_from}" if training.search.candidates else ""
    learnt = f"Learnt from {training.first_day} to {training.last_day}{validated}."
    if not days:
        return f"{learnt} There is no later price to test on."
    return f"{learnt} Tested {_ahead(result)} on {counted(len(days), 'price')}, {days[0]} to {days[-1]}."


def verdict(result: Result) -> str:
    test = result.verdict
    if result.model.name == NO_CHANGE:
        return f"No model was tried: the forecasts are the baseline's, {result.baseline_name}."
    if math.isnan(test.p_value):
        return test.text
    return f"{test.text} (Diebold-Mariano statistic {test.statistic:.2f}, p {_probability(test.p_value)})"


def headline(result: Result) -> str:
    ahead, market, price = result.next, result.market, partial(_price, result)
    subject = "Next price" if result.horizon == 1 else f"Price {counted(result.horizon, market.period)}"
    naive = f"The last {market.close.name!r} was" if result.baseline else "No change would be"
    return (
        f"{subject} after {market.day(-1)}: {price(ahead.predicted)}, with a {result.level:g}% interval of "
        f"{price(ahead.lower)} to {price(ahead.upper)}. {naive} {price(market.prices[-1])}."
    )


def forecast_notes(result: Result) -> list[str]:
    """Write the lines under the headline: the verdict, whose forecast it is, and what it assumes."""
    ahead, lines = result.next, [verdict(result)]
    if ahead.model != NO_CHANGE:
        lines.append(f"So this is the forecast of {ahead.model}, fitted to prices up to {ahead.learnt_to}.")
    elif result.verdict.outcome == "better":
        lines = [
            f"Its skill has faded since it passed the test, so this forecast is not {result.model.name}'s."
        ]
    elif result.model.name != NO_CHANGE:
        lines.append(f"So this forecast is the baseline's, not {result.model.name}'s.")
    lines.append(f"Its date is taken to be {ahead.date}. If a holiday comes first, name it with --closed.")
    if ahead.across_roll and max(ahead.across_roll) > ahead.upper:
        lower, upper = (_price(result, value) for value in ahead.across_roll)
        lines.append(f"Should the series roll to another contract by then, allow {lower} to {upper}.")
    return lines


def roll_notes(result: Result) -> list[str]:
    market = result.market
    rows = np.flatnonzero(market.steps["rolls"])
    if not len(rows):
        return []
    shown = "The contract column shows" if market.steps["named"].iloc[-1] else "Trading activity suggests"
    return [f"{shown} {counted(len(rows), 'roll')}, the last on {market.day(rows[-1])}."]


def model_summary(forecasts: Forecasts) -> list[str]:
    """Say what the model chose, in one sentence for each choice."""
    model, training = forecasts.model, forecasts.model.training
    if not model.learner:
        return []
    search, inputs, lines = training.search, model.inputs, []
    if not model.looks_ahead:
        lines.append(
            f"Trust is now {forecasts.trust[-1]:.2f}: the share of the predicted change that the "
            "model's record on unseen prices warrants."
        )
    if inputs.decomposition:
        lines.append(f"{inputs.decomposition.upper()} into {inputs.modes} modes, of which S1 is the slowest.")
    chosen = ", ".join(f"{name} {value:.3g}" for name, value in search.chosen.items())
    how = f"the best of {search.candidates} candidates" if search.candidates else "no search"
    lines.append(f"Settings: {chosen} ({how}; seed {training.seed}).")
    if inputs.factors:
        # Further ahead, the shift is what remains of the lead beyond the horizon.
        used = (
            f"{f.name} ({f.form}" + (f", leading by {f.shift + inputs.horizon})" if f.shift else ")")
            for f in inputs.factors
        )
        lines.append(f"Factors: {', '.join(used)}.")
    if left_out := training.left_out:
        shown = ", ".join(left_out[:8]) + (f" and {len(left_out) - 8} more" if left_out[8:] else "")
        lines.append(f"Showed no further lead, so left out (--factor takes one regardless): {shown}.")
    return lines


def ranking_caption(result: Result) -> str:
    unproven = not result.model.looks_ahead and result.verdict.outcome != "better"
    caveat = " (no skill is shown, so this is no evidence of influence)" if unproven else ""
    return f"Inputs by attention{caveat}"


def quantile_table(result: Result) -> TextTable:
    cells = {f"{100 * float(p):g}%": _price(result, price) for p, price in result.next.quantiles.items()}
    return TextTable([{"Quantile": "Price", **cells}], [])
