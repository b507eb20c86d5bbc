"""Errors beside no change: on the paper's cases, on other contracts, and on simulated series."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from benchmarks.futures.runs import CACHE, backtest, print_table
from forecasting.futures.options import MODELS, Protocol
from forecasting.futures.prices import simulate

SEEDS = (0, 1, 2)
Row = list[object]
Results = Sequence[dict[str, Any]]

_CONTRACTS = {
    "WTI crude": ["wti-investing.csv"],
    "WTI crude in 2020, with its negative close": [
        *("wti-investing-zh.csv", "--test-from", "2020-01-01", "--to", "2020-12-31"),
    ],
    "CBOT corn": ["cbot-corn-investing.csv"],
    "CBOT wheat": ["corn-panel.csv", "--target", "cbot_wheat_close"],
    "DCE corn starch": ["corn-panel.csv", "--target", "dce_corn_starch_close"],
    "DCE corn, daily": ["corn-zh-dirty.csv"],
    "SHFE pulp from April 2022": ["pulp-shfe.csv", "--from", "2022-04-01"],
    "A thinly traded pulp month": ["pulp-investing.csv"],
    "SHFE pulp, settlement": ["pulp-shfe.csv", "--target", "settle"],
    "DCE corn starch, settlement": ["corn-panel.csv", "--target", "dce_corn_starch_settle"],
    "USD/CNY": ["usdcny-investing.csv"],
    "Hog prices, weekly means": ["hog-weekly.xlsx", "--target", "生猪"],
}


def paper_cases(data: Path) -> dict[str, list[object]]:
    # American markets close after Dalian, so their prices are known there a day later.
    factors = [f"{data / name}-investing.csv@1" for name in ("cbot-corn", "wti", "usdcny")]
    factors += [f"{data / 'hog-weekly.xlsx'}:生猪", "dce_corn_starch_close", "domestic_corn_spot_price_cny_t"]

    def spans(start: str, validate: str, test: str) -> list[str]:
        days = "--from", start, "--validate-from", validate, "--test-from", test, "--to", "2022-03-25"
        return [*days, "--no-other-columns"]

    return {
        "pulp": [data / "pulp-shfe.csv", *spans("2020-09-01", "2022-01-01", "2022-03-01")],
        "corn": [
            *(data / "corn-panel.csv", "--target", "dce_corn_close", "--every", "week"),
            *spans("2019-01-07", "2021-11-01", "2022-01-01"),
            *(f"--factor={factor}" for factor in factors),
        ],
    }


def _spread(results: Results, score: str, places: int) -> str:
    values = [result["test"][score] for result in results]
    low, median, high, mean = (
        f"{value:.{places}f}" for value in (*np.quantile(values, [0, 0.5, 1]), np.mean(values))
    )
    return mean if low == high else f"{mean} ({median}; {low} to {high})"


def _coverage(results: Results) -> str:
    return f"{100 * np.mean([result['test']['coverage'] for result in results]):.1f}"


def _wins(results: Results) -> str:
    return f"{sum(result['verdict']['outcome'] == 'better' for result in results)} of {len(results)}"


def _cpu(results: Results) -> str:
    return f"{np.mean([result['cpu'] for result in results]):.0f}"


def cases(data: Path) -> None:
    def rows() -> Iterator[Row]:
        for name, case in paper_cases(data).items():
            for protocol in get_args(Protocol):
                runs = [backtest(*case, "--protocol", protocol, "--seed", seed) for seed in SEEDS]
                if protocol == "causal":
                    errors = (f"{runs[0]['test'][f'no_change_{score}']:.{n}f}" for score, n in scores)
                    yield [name, "no change", "", *errors, "", "", ""]
                errors = (_spread(runs, score, places) for score, places in scores)
                yield [name, protocol, runs[0]["modes"], *errors, _coverage(runs), _wins(runs), _cpu(runs)]

    scores = ("mape", 2), ("mae", 1), ("rmse", 1)
    headers = "Case", "Protocol", "K", "MAPE %", "MAE", "RMSE", "Coverage %", "Beats no change", "CPU s"
    print_table(
        "The paper's cases: measured prices, default budget, mean (median; range) of 3 seeds", headers, rows()
    )


def rivals(data: Path) -> None:
    columns = [(name, protocol) for name in paper_cases(data) for protocol in get_args(Protocol)]

    def mape(model: str, name: str, protocol: Protocol) -> str:
        case = paper_cases(data)[name]
        scores = backtest(*case, "--protocol", protocol, "--model", model, "--budget", "quick")["test"]
        shrunk, unshrunk = f"{scores['mape']:.2f}", f"{scores['unshrunk_mape']:.2f}"
        return shrunk if shrunk == unshrunk else f"{shrunk} ({unshrunk})"

    rows = ([model, *(mape(model, *column) for column in columns)] for model in MODELS)
    headers = ["Model", *(f"{name}, {protocol}" for name, protocol in columns)]
    print_table("The paper's table: MAPE % (unshrunk), measured prices, quick budget, seed 0", headers, rows)


def contracts(data: Path) -> None:
    def rows() -> Iterator[Row]:
        for name, (file, *options) in _CONTRACTS.items():
            run = backtest(data / file, *options, "--budget", "quick")
            scores = run["test"]["count"], _spread([run], "rmse_ratio", 3), _coverage([run])
            yield [name, *scores, run["verdict"]["outcome"], len(run["factors"]), _cpu([run])]

    headers = "Series", "Forecasts", "RMSE / baseline", "Coverage %", "Verdict", "Factors admitted", "CPU s"
    print_table(
        "Series unused in choosing the networks: measured prices, quick budget, seed 0", headers, rows()
    )


def planted(data: Path) -> None:
    def row(
        name: str, series: int, protocol: Protocol, cycles: float = 0, lead: float = 0, horizon: int = 1
    ) -> Row:
        runs = []
        for seed in range(100, 100 + series):
            file = CACHE / f"simulated-{cycles}-{lead}-{seed}.csv"
            CACHE.mkdir(parents=True, exist_ok=True)
            simulate(cycles=cycles, lead=lead, seed=seed).to_csv(file)
            runs.append(backtest(file, "--protocol", protocol, "--budget", "quick", "--horizon", horizon))
        first = sum(next(iter(run["training"]["ranking"])) == "freight" for run in runs)
        ranked = f"{first} of {series}" if lead else ""
        return [name, protocol, _spread(runs, "rmse_ratio", 3), _coverage(runs), _wins(runs), ranked]

    def rows() -> Iterator[Row]:
        yield row("Cycles on a random walk", 3, "causal", cycles=40)
        yield row("A leading factor, correlation 0.8", 3, "causal", lead=0.8)
        yield row("Random walk", 8, "causal")
        yield row("Cycles, 5 ahead", 3, "causal", cycles=40, horizon=5)
        yield row("Random walk, 10 ahead", 3, "causal", horizon=10)
        yield row("Random walk", 3, "paper")

    headers = "Series", "Protocol", "RMSE / no change", "Coverage %", "Beats no change", "Factor ranked first"
    print_table(
        "Simulated series of 500 prices: quick budget, mean (median; range) over series", headers, rows()
    )
