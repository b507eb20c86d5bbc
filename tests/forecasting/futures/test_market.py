from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from forecasting.errors import InputError
from forecasting.futures.prices import bar_headers
from forecasting.futures.skill import choose_baseline
from tests.forecasting.futures.small import bars, market_of


def write(path, dates, **columns):
    pd.DataFrame(columns, index=pd.DatetimeIndex(dates, name="date")).to_csv(path)
    return path


@pytest.fixture
def prices(tmp_path):
    """Three weeks from Monday 1 January 2024. Both columns hold the day of the month."""
    days = pd.bdate_range("2024-01-01", "2024-01-19")
    return write(tmp_path / "corn.csv", days, close=days.day + 0.5, cbot=days.day + 0.5)


def test_a_week_is_its_last_bar_under_that_bars_date(prices):
    market = market_of(prices, every="week", end=datetime.fromisoformat("2024-01-17"))

    assert [market.day(row) for row in range(3)] == ["2024-01-05", "2024-01-12", "2024-01-17"]
    assert market.prices.tolist() == [5.5, 12.5, 17.5]
    assert "2024-01-17" in market.notes[0]
    assert market_of(prices, every="week").notes == []


def test_a_figure_dated_sunday_is_not_known_on_the_friday_before(prices, tmp_path):
    hogs = write(
        tmp_path / "hogs.csv", ["2024-01-07", "2024-01-14", "2024-01-21"], 生猪=[7.5, 14.5, 21.5], 玉米=1.5
    )

    market = market_of(prices, every="week", factor=[f"{hogs}:生猪"])

    assert market.named == ["hogs:生猪"]
    assert np.array_equal(market.factors["hogs:生猪"], [np.nan, 7.5, 14.5], equal_nan=True)


def test_each_factor_has_its_own_lag_in_days(prices):
    factors = market_of(prices, factor=["cbot@1", f"{prices}@7"]).factors

    assert factors.loc["2024-01-12"].to_dict() == {"cbot": 11.5, "corn:close": 5.5}
    assert factors.loc["2024-01-15", "cbot"] == 12.5  # on Monday, Friday's


def test_a_lag_holds_for_every_column_that_could_give_it_away(tmp_path):
    days = pd.bdate_range("2024-01-01", "2024-01-19")
    own, late = (
        ["corn_close", "corn_settle", "corn_high", "corn_hold"],
        ["cbot_close", "cbot_high", "cbot_ret"],
    )
    file = write(
        tmp_path / "panel.csv", days, **dict.fromkeys([*own, *late, "ratio", "rain"], days.day + 0.5)
    )
    oil = write(tmp_path / "oil.csv", days, close=days.day + 0.5, high=days.day + 0.5)

    def lagged(*factors):
        market = market_of(file, target="corn_close", factor=factors)
        names = {name for name, value in market.factors.loc["2024-01-12"].items() if value < 12}
        assert not names & {*market.quotes, *market.bar.values()}
        return names

    others = {*late, "ratio", "rain"}
    assert lagged("cbot_close") == set()
    assert lagged("cbot_close@1") == others
    assert lagged("cbot_close@1", "cbot_ret", "cbot_high", "rain") == others - {"rain"}
    assert lagged("cbot_close@1", "cbot_high@0") == others - {"cbot_high"}
    assert lagged(f"{file}:cbot_close@1", "cbot_high") == others | {"panel:cbot_close"}
    assert lagged(f"{oil}@1", f"{oil}:high") == others | {"oil:close", "oil:high"}
    assert lagged("corn_hold@1") == others | {"corn_hold"}
    assert lagged("corn_settle@1") == others | set(own[1:])


@pytest.mark.parametrize(
    ("target", "headers", "parts"),
    [
        ("Price", "Open,High,Low,Vol.,Change %", "open high low volume"),
        (
            "收盘(元/吨)",
            "开盘(元/吨),最高(元/吨),最低(元/吨),成交量(手),持仓量,昨结算",
            "open high low volume interest",
        ),
        ("corn_settle", "corn_close,corn_open_interest,corn_starch_high,high", "close interest"),
        ("Close (WTI)", "High (WTI),High (Brent),Low (Brent)", "high"),
        ("Close_CL", "High_CL,High_NG", "high"),
        ("pulp", "pulp_high,high,cash_flow", "high"),
    ],
)
def test_a_bar_is_the_columns_of_the_targets_own_market(target, headers, parts):
    found = {
        part: header for part, header in bar_headers(target, headers.split(",")).items() if header != target
    }

    assert found == dict(zip(parts.split(), headers.split(","), strict=False))


def test_the_baseline_is_the_latest_price_that_has_done_best():
    frame = bars(300)

    def baseline(frame, target):
        return choose_baseline(market_of(frame, target))

    assert baseline(frame, "close") is None
    assert baseline(frame, "settle") == baseline(frame[:12], "settle") == "close"
    assert baseline(frame.rename(columns={"settle": "index", "close": "fix"}), "index") == "fix"
    assert baseline(frame[["close", "settle"]] * [100, 1], "settle") is None  # in another unit


def test_a_missing_or_zero_close_is_not_made_up_from_an_older_one():
    frame = bars(50)
    frame.iloc[-2:, frame.columns.get_loc("close")] = [0, np.nan]

    assert market_of(frame, "settle").latest("close")[-2:].tolist() == frame["settle"][-2:].tolist()


def test_a_factor_file_keeps_its_zeros_unless_they_are_closes(tmp_path):
    for name, header in (("corn", "close"), ("rain", "mm"), ("oil", "Price")):
        second = 6.5 if name == "corn" else 0
        (tmp_path / f"{name}.csv").write_text(f"date,{header}\n2024-01-30,5.5\n2024-01-31,{second}\n")
    market = market_of(tmp_path / "corn.csv", factor=[f"{tmp_path}/rain.csv", f"{tmp_path}/oil.csv"])
    assert market.factors.iloc[-1].to_dict() == {"rain:mm": 0, "oil:Price": 5.5}


def test_a_factor_that_has_stopped_is_flagged(prices, tmp_path):
    oil = write(tmp_path / "oil.csv", pd.date_range("2023-12-20", "2024-01-03"), close=70.5)

    assert "ends on 2024-01-03" in market_of(prices, factor=[str(oil)]).notes[0]


def test_factors_that_cannot_be_used_are_named(prices, tmp_path):
    old = write(tmp_path / "old.csv", pd.date_range("2020-01-01", periods=5), close=70.5)

    for factors, message in [
        (["wheat"], "neither a file nor.*cbot"),
        (["cbot", "cbot@2"], "given twice"),
        ([f"{old}:settle"], "settle.*--factor"),
    ]:
        with pytest.raises(InputError, match=message):
            market_of(prices, factor=factors)
