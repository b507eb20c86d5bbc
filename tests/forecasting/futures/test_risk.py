"""The intervals: their level and horizon, and what ranges, closures and rolls do to them."""

import numpy as np
import pandas as pd
import pytest

from forecasting.futures.api import backtest, forecast
from forecasting.futures.trading_days import closed_days, upcoming
from forecasting.metrics import winkler
from tests.forecasting.futures.small import bars, market_of, share_results

PRICES = ["open", "high", "low", "close"]


@pytest.fixture(autouse=True)
def shared_results(monkeypatch):
    share_results(monkeypatch)


def ranges(frame, first=100, **options):
    found = backtest(frame, model="no-change", test_from=frame.index[first], **options)
    return found.assign(
        width=found["upper"] - found["lower"], held=found["actual"].between(found["lower"], found["upper"])
    )


def test_the_winkler_score_is_the_width_and_a_charge_for_each_miss():
    assert winkler(np.array([5.0, 12.0, -1.0]), np.zeros(3), np.full(3, 10.0), 80) == 10 + 10 * (2 + 1) / 3


@pytest.mark.parametrize(("horizon", "level"), [(1, 90), (1, 50), (1, 99), (20, 90), (5, 80)])
def test_intervals_hold_their_level_at_the_width_that_theory_gives(horizon, level):
    found = ranges(bars(4000), horizon=horizon, level=level)

    normal = {50: 0.674, 80: 1.282, 90: 1.645, 99: 2.576}[level]
    assert 100 * found["held"].mean() == pytest.approx(level, abs=1 if level == 99 else 3)
    assert found["width"].mean() == pytest.approx(2 * normal * 10 * horizon**0.5, rel=0.15)


def test_far_ahead_intervals_hold_prices_whose_moves_persist():
    smooth = bars(3000)["close"].rolling(15).mean().dropna()

    assert ranges(smooth, first=500, horizon=20)["held"].mean() > 0.83


def test_ranges_follow_changing_risk_better_than_closes_do():
    frame = bars(2000, spread=10 * np.exp(np.sin(np.arange(2000) / 8)))

    scores = [ranges(frame[columns]).attrs["test"]["winkler"] for columns in (PRICES, PRICES[1:], ["close"])]

    assert max(scores[:2]) < 0.98 * scores[2]


def test_a_wild_day_that_closes_where_it_opened_widens_the_next_interval():
    calm = bars(200)
    wild = calm.copy()
    wild.iloc[-1, 1:3] += [40, -40]

    usual, widened = (np.diff(forecast(each, model="no-change")[["lower", "upper"]]) for each in (calm, wild))

    assert widened > 1.5 * usual


def test_broken_bars_give_the_intervals_of_the_closes():
    frame = bars(200)[PRICES]

    of_closes = ranges(frame[["close"]])["width"]
    for broken in (frame.assign(low=0.0), frame * [100, 100, 100, 1], frame.assign(high=np.nan)):
        assert ranges(broken)["width"].equals(of_closes)


def test_back_adjusting_through_zero_hardly_changes_the_intervals():
    frame = bars(1500)[PRICES]

    through_zero = ranges(frame - frame["close"].iloc[300] - 0.001, horizon=20)

    assert (through_zero["width"] / ranges(frame, horizon=20)["width"]).between(0.6, 1.6).all()


def test_a_week_takes_the_risk_of_all_its_days():
    found = ranges(bars(2000), first=500, every="week")

    assert found["width"].mean() == pytest.approx(2 * 1.645 * 10 * 5**0.5, rel=0.1)


def test_intervals_allow_for_the_time_that_the_market_was_shut():
    rows = np.arange(3000)
    after = (rows % 30 == 0) & (rows > 0)
    dates = pd.bdate_range("2010-01-05", periods=4000)[rows + 5 * after.cumsum()]

    found = ranges(bars(3000, spread=np.where(after, 19, 10), dates=dates))

    assert 0.83 < found["held"][after[100:]].mean() < 0.97
    assert found["width"][~after[100:]].mean() == pytest.approx(2 * 1.645 * 10, rel=0.1)


def test_next_allows_for_a_holiday_of_earlier_years_or_one_that_is_named():
    dates = pd.bdate_range("2019-01-04", "2024-09-30")
    shut = (dates.month == 10) & (dates.day <= 7)
    frame = bars(len(dates), dates=dates)

    usual, learnt, named = (
        forecast(prices, model="no-change", closed=closed).iloc[0]
        for prices, closed in ((frame, None), (frame[~shut], None), (frame, "2024-10-01..2024-10-07"))
    )

    assert [f"{each['date']:%m-%d}" for each in (usual, learnt, named)] == ["10-01", "10-08", "10-08"]
    for holiday in (learnt, named):
        assert holiday["upper"] - holiday["lower"] > 1.7 * (usual["upper"] - usual["lower"])


@pytest.mark.parametrize(
    ("spacing", "last", "expected"),
    [
        ("B", "2024-05-31", ["06-03", "06-05"]),
        ("D", "2024-05-31", ["06-01", "06-02"]),
        ("W-FRI", "2024-05-29", ["06-07", "06-14"]),  # from an unfinished week
        ("BME", "2024-05-15", ["06-28", "07-31"]),
        ("MS", "2024-05-01", ["06-01", "07-01"]),
    ],
)
def test_coming_dates_keep_the_spacing_of_past_ones(spacing, last, expected):
    dates = pd.date_range(end=last, periods=30, freq=spacing).union(pd.DatetimeIndex([last]))

    assert list(upcoming(dates, 2, closed_days(["2024-06-04"])).strftime("%m-%d")) == expected


def test_years_of_missing_prices_are_no_holidays():
    dates = pd.bdate_range("2019-01-01", "2019-03-01").append(pd.bdate_range("2024-01-02", "2024-05-31"))

    assert upcoming(dates, 250).equals(pd.bdate_range("2024-06-03", periods=250))


def test_next_gives_the_interval_that_a_backtest_later_shows_for_that_date():
    frame = bars(900)

    ahead = forecast(frame[:-5], model="no-change", horizon=5).iloc[0]

    later = ranges(frame, horizon=5).loc[ahead["date"]]
    assert (ahead["lower"], ahead["upper"]) == pytest.approx((later["lower"], later["upper"]))


def spliced(rows=1200):
    """Every 40 rows the series goes on to a contract that is 60 dearer or cheaper."""
    age, contract = np.arange(rows) % 40, np.arange(rows) // 40
    frame = bars(rows)[PRICES].add(60 * (contract % 2), axis=0)
    signs = {
        "contract": [f"SP{2101 + number}" for number in contract],
        "hold": np.minimum(1000, 80 * (44 - age)),
        "volume": np.where(age < 38, 5000, 10),
    }
    return frame, signs, frame.index[(age == 0) & (contract > 0)]


@pytest.mark.parametrize("sign", ["contract", "hold", "volume"])
def test_a_roll_is_recognised_allowed_for_and_kept_out_of_the_days_after(sign):
    frame, signs, rolls = spliced()

    found = ranges(frame.assign(**{sign: signs[sign]}), first=400)

    assert found.attrs["rolls"] == list(rolls.strftime("%Y-%m-%d"))
    rolled = found.index.isin(rolls)
    assert ranges(frame, first=400)["held"][rolled].mean() == 0
    assert found["held"][rolled].mean() == found.attrs["test"]["roll_coverage"] > 0.4
    assert found.attrs["test"]["roll_interval_coverage"] > 0.85
    assert found["width"][np.roll(rolled, 1)].mean() < 1.15 * found["width"].median()
    lower, upper = forecast(frame.assign(**{sign: signs[sign]})[:-20], model="no-change").attrs["next"][
        "across_roll"
    ]
    assert upper - lower > 120


def test_a_files_contract_column_is_read_in_any_order_and_is_no_factor(tmp_path):
    frame, signs, rolls = spliced(200)
    codes = pd.Series(signs["contract"], frame.index)

    for header, names in (
        ("合约代码", codes.mask(codes.index.day == 9, codes.str.lower() + " ")),
        ("Delivery Month", codes.str[2:]),
        ("contract_id", codes),
        ("Expiry", codes.map({code: f"{2030 + n}-01-15" for n, code in enumerate(codes.unique())})),
        ("dominant_contract", codes.drop_duplicates()),
    ):
        frame.assign(**{header: names})[::-1].to_csv(tmp_path / "pulp.csv", date_format="%d/%m/%Y")
        market = market_of(tmp_path / "pulp.csv")

        assert market.dates[market.steps["rolls"] > 0].tolist() == rolls.tolist()
        assert (list(market.factors), market.notes) == (PRICES[:3], [])


def test_a_roll_gets_as_much_room_in_a_settlement_price_as_in_a_close():
    frame, signs, rolls = spliced()
    frame["settle"] = bars(1200)["settle"] - bars(1200)["close"] + frame["close"]

    close, settle = (
        ranges(frame.assign(contract=signs["contract"]), first=400, target=target)["width"]
        for target in ("close", "settle")
    )

    assert settle.median() < 0.7 * close.median()
    assert (settle / close)[rolls[-15:]].mean() == pytest.approx(1, abs=0.1)


def test_bars_are_known_in_french_and_spanish(tmp_path):
    frame = bars(60)[["open", "high", "low", "close"]]

    for headers in (["Ouv.", "Plus Haut", "Plus Bas", "Dernier"], ["Apertura", "Máximo", "Mínimo", "Último"]):
        frame.set_axis(headers, axis=1).to_csv(tmp_path / "pulp.csv")

        assert market_of(tmp_path / "pulp.csv").bar == dict(zip(frame, headers, strict=True))


def test_a_column_of_prices_that_is_named_like_a_contract_stays_a_price():
    market = market_of(bars(50)["close"].rename("主力合约"))

    assert (market.close.name, market.steps["rolls"].sum()) == ("主力合约", 0)


def test_noise_in_volume_and_open_interest_is_no_roll():
    noise = np.random.default_rng(0).normal(size=1000)
    frame = bars(1000).assign(symbol="SP0", volume=np.exp(10 + 0.3 * noise))

    for prices in (frame, frame.assign(hold=np.exp(10 + 0.03 * noise.cumsum()))):
        assert not market_of(prices).steps["rolls"].any()
