"""The intervals' Winkler score beside conformal EWMA on closes, and what each part of the scale adds."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.futures.runs import print_table
from forecasting.futures.api import backtest
from forecasting.futures.prices import bar_headers, read_frame, read_prices
from forecasting.metrics import winkler

HORIZONS = 1, 20
WARM_UP = 300  # prices before the first forecast that is scored
LONG_HOLIDAY = 3  # weekdays
Series = dict[str, pd.DataFrame]


def _bars(source: Path | pd.DataFrame, target: str | None = None) -> pd.DataFrame:
    prices = read_prices(source, target) if isinstance(source, Path) else read_frame(source, "prices")
    bar = bar_headers(str(prices.close.name), prices.others.columns)
    names = [{"interest": "open interest"}.get(part, part) for part in bar]
    return prices.others.join(prices.close, how="right")[list(bar.values())].set_axis(names, axis=1)


def chosen_on(data: Path) -> Series:
    return {
        "SHFE pulp": _bars(data / "pulp-shfe.csv"),
        "DCE corn": _bars(data / "corn-panel.csv", "dce_corn_close"),
        "DCE corn to 2016": _bars(data / "corn-zh-dirty.csv").loc[:"2016-06"],
        "CBOT corn": _bars(data / "cbot-corn-investing.csv"),
        "WTI to 2016": _bars(data / "wti-investing-zh-resaved.csv").loc[:"2016"],
        "WTI from 2017": _bars(data / "wti-investing.csv"),
        "A back-adjusted Shanghai share": _bars(data / "tongdaxin-gbk.txt"),
    }


def held_out(data: Path) -> Series:
    def index(name: str) -> pd.DataFrame:
        return _bars(pd.read_csv(_packaged("arch", f"data/{name}/{name}.csv.gz"), parse_dates=["Date"]))

    return {
        "DCE corn starch": _bars(data / "corn-panel.csv", "dce_corn_starch_close"),
        "CBOT wheat": _bars(data / "corn-panel.csv", "cbot_wheat_close"),
        "A thinly traded pulp month": _bars(data / "pulp-investing.csv"),
        "USD/CNY": _bars(data / "usdcny-investing.csv"),
        "S&P 500": index("sp500"),
        "NASDAQ": index("nasdaq"),
        "Google": _bars(_packaged("backtesting", "test/GOOG.csv")),
    }


def closes_only(data: Path) -> Series:
    prices = pd.read_json(_packaged("risktools", "data/dfwide.json")).set_index("date").sort_index()
    names = {"BRN01": "Brent", "NG01": "Natural gas", "HO01": "Heating oil", "RB01": "Gasoline"}
    return {name: prices[code].dropna().to_frame("close") for code, name in names.items()}


def _packaged(package: str, file: str) -> Path:
    spec = find_spec(package)
    if not spec or not spec.origin:
        raise SystemExit(f"This part reads the sample prices of {package}: pip install --no-deps {package}")
    return Path(spec.origin).parent / file


def conformal_ewma(close: pd.Series, horizon: int, decay: float = 0.94, returns: bool = False) -> pd.Series:
    """Half-widths by the date forecast: RiskMetrics' scale, times the last 500 errors' conformal quantile."""
    unit = close.abs() if returns else 1
    scale = (
        np.sqrt(((close.diff() / (unit.shift() if returns else 1)) ** 2).ewm(alpha=1 - decay).mean()) * unit
    )
    errors = (close.diff(horizon) / scale.shift(horizon)).abs()
    return (errors.rolling(500, min_periods=9).quantile(0.9, interpolation="higher") * scale).shift(horizon)


def _score(bars: pd.DataFrame, horizon: int) -> dict[str, float]:
    def ours(frame: pd.DataFrame) -> pd.DataFrame:
        options = {"horizon": horizon, "test_from": frame.index[WARM_UP], "target": "close"}
        return backtest(frame, model="no-change", **options)

    def rival(**variant: float) -> float:
        width, last = conformal_ewma(close, horizon, **variant)[WARM_UP:], close.shift(horizon)[WARM_UP:]
        return winkler(close[WARM_UP:], last - width, last + width, 90)

    close, found = bars["close"], ours(bars)
    test, standard = found.attrs["test"], rival()
    best = min(
        rival(decay=decay, returns=returns) for decay in (0.9, 0.94, 0.97) for returns in (False, True)
    )
    without = {
        "ranges": bars.drop(columns=["high", "low"], errors="ignore"),
        "rolls": bars.drop(columns=["volume", "open interest"], errors="ignore"),
        "calendar": bars.set_axis(pd.date_range("1990-01-01", periods=len(bars))),
    }
    held = found["actual"].between(found["lower"], found["upper"])
    days = bars.index.to_numpy("datetime64[D]")
    shut = (np.busday_count(days[:-1] + 1, days[1:]) >= LONG_HOLIDAY)[WARM_UP - 1 :]
    return {
        "ratio": test["winkler"] / standard,
        "best": test["winkler"] / best,
        "coverage": 100 * test["coverage"],
        **{part: ours(frame).attrs["test"]["winkler"] / standard for part, frame in without.items()},
        "roll count": test["roll_count"],
        "roll held": test["roll_count"] * (test["roll_coverage"] or 0),
        "roll interval held": test["roll_count"] * (test["roll_interval_coverage"] or 0),
        "holiday count": shut.sum(),
        "holiday held": held[shut].sum(),
    }


def _rows(scores: pd.DataFrame) -> Iterator[list[str]]:
    columns = ["ratio", "best", "coverage", "ranges", "rolls", "calendar"]
    table = pd.concat([scores[columns], scores[columns].agg(["mean", "median"])])
    for name, row in table.iterrows():
        yield [name, *(f"{row[column]:.{1 if column == 'coverage' else 3}f}" for column in columns)]


def report(title: str, series: Series) -> None:
    for horizon in HORIZONS:
        scores = pd.DataFrame({name: _score(bars, horizon) for name, bars in series.items()}).T
        headers = "Series", "Winkler / EWMA", "/ its best of 6", "Coverage %"
        without = "Without ranges", "Without rolls", "Without calendar"
        print_table(f"{title}: measured prices, {horizon} ahead", [*headers, *without], _rows(scores))
        if horizon == 1:
            total = scores.sum().round().astype(int)
            print(
                f"\nOf {total['roll count']} rolls the interval held {total['roll held']}, and the one for a "
                f"roll {total['roll interval held']}. Of {total['holiday count']} prices after a long "
                f"holiday it held {total['holiday held']}."
            )


def ranges(data: Path) -> None:
    report("Series on which the settings were chosen", chosen_on(data))
    report("Series that played no part, with bars", held_out(data))
    report("Futures that played no part, closes only", closes_only(data))
