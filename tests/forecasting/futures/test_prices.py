import pytest

from forecasting.errors import InputError
from forecasting.futures.prices import read_prices
from tests.forecasting.futures.small import market_of
from tests.forecasting.tables.saving import save


def closes(prices):
    return {f"{date:%F}": close for date, close in prices.close.items()}


def test_a_download_with_quoted_thousands_newest_first(tmp_path):
    text = (
        '\ufeff"Date","Price","Vol.","Change %"\n'
        '"03/14/2023","6,120.0","2.5K","-0.33%"\n'
        '"03/10/2023","6,140.0","","1.10%"'
    )
    prices = read_prices(save(tmp_path, text))
    assert closes(prices) == {"2023-03-10": 6140, "2023-03-14": 6120}
    assert prices.others.iloc[1].to_dict() == {"Vol.": 2500, "Change %": -0.33}


def test_a_zero_or_absent_close_is_flagged_and_a_negative_one_kept(tmp_path):
    text = "日期,收盘(元/吨),成交量\n2020年4月17日,0,1\n2020年4月20日,-30.5,2\n2020年4月21日,,7\n"
    prices = read_prices(save(tmp_path, text, encoding="gbk"))
    assert closes(prices) == {"2020-04-20": -30.5}
    assert "1 row with no '收盘(元/吨)' (first: 2020-04-21)" in prices.notes[0]
    assert "1 row with a zero '收盘(元/吨)' (first: 2020-04-17)" in prices.notes[1]


@pytest.mark.parametrize(
    "date", ["2024-01-31 00:00:00+08:00", "2024-01-31 23:00:00-05:00", "20240131", "45322"]
)
def test_a_date_stays_as_written(tmp_path, date):
    assert closes(read_prices(save(tmp_path, f"date,close\n{date},5.5\n"))) == {"2024-01-31": 5.5}


@pytest.mark.parametrize(
    ("headers", "target"),
    [
        ("Adj Close,Close", "Close"),
        ("open,settle", "settle"),
        ("pulp_open,pulp_close", "pulp_close"),
        ("pulp", "pulp"),
    ],
)
def test_the_close_is_found_by_name(tmp_path, headers, target):
    cells = ",5.5" * len(headers.split(","))
    assert read_prices(save(tmp_path, f"date,{headers}\n2024-01-31{cells}\n")).close.name == target


@pytest.mark.parametrize("headers", [("a_close", "b_close"), ("生猪", "价格指数"), ("Close", "Close #2")])
def test_otherwise_the_candidates_are_named(tmp_path, headers):
    path = save(tmp_path, f"date,{','.join(headers).replace(' #2', '')}\n2024-01-31,1.5,2.5\n")
    for target in (None, "corn"):
        with pytest.raises(InputError, match=f"(?=.*--target).*'{headers[0]}', '{headers[1]}'"):
            read_prices(path, target)
    assert read_prices(path, headers[1]).close.tolist() == [2.5]


def test_row_numbers_are_no_factor_but_a_steady_rise_is_a_price(tmp_path):
    rows = "".join(f"{i},2024-01-{i + 10},{i + 1},{i % 3}.5\n" for i in range(6))
    prices = read_prices(save(tmp_path, ",date,close,sentiment\n" + rows))
    assert (prices.close.tolist(), list(prices.others)) == ([1, 2, 3, 4, 5, 6], ["sentiment"])


def test_a_factor_dated_on_a_day_without_a_price_is_known_at_the_next_price(tmp_path):
    text = "date,close,hogs\n2024-01-21,,14.5\n2024-01-26,5.5,\n2024-01-28,,15.5\n2024-01-29,6.5,\n"
    market = market_of(save(tmp_path, text), factor=["hogs"])
    assert market.factors["hogs"].tolist() == [14.5, 15.5]


def test_rows_of_tickers_under_the_header(tmp_path):
    text = "Price,Close,High\nTicker,CL=F,CL=F\nDate,,\n2024-01-30,75.5,76.5\n2024-01-31,74.5,77.5\n"
    assert read_prices(save(tmp_path, text)).close.tolist() == [75.5, 74.5]


def test_bars_within_a_day_give_its_last_close(tmp_path):
    prices = read_prices(save(tmp_path, "time,close\n2024-01-31 15:00,5.5\n2024-01-31 09:00,4.5\n"))
    assert prices.close.tolist() == [5.5]
    assert "leaving out 1 earlier row" in prices.notes[0]


def test_two_prices_for_one_date_are_refused(tmp_path):
    with pytest.raises(InputError, match="disagree on 1 date, first 2024-01-31"):
        read_prices(save(tmp_path, "date,contract,close\n2024-01-31,May,5.5\n2024-01-31,Sep,6.5\n"))


@pytest.mark.parametrize(
    ("name", "target", "rows", "first"),
    [
        ("pulp-shfe.csv", None, 1455, "2020-01-02"),
        ("pulp-investing.csv", None, 1143, "2020-01-02"),
        ("cbot-corn-investing.csv", None, 2283, "2017-01-03"),
        ("usdcny-investing.csv", None, 2958, "2014-01-09"),
        ("wti-investing.csv", None, 2353, "2017-01-02"),
        ("wti-investing-zh.csv", None, 2454, "2015-01-01"),
        ("wti-investing-zh-resaved.csv", None, 5138, "2000-01-04"),
        ("corn-zh-dirty.csv", None, 5141, "2005-01-04"),
        ("corn-panel.csv", "dce_corn_close", 2426, "2016-06-29"),
        ("hog-weekly.xlsx", "生猪", 438, "2016-01-03"),
        ("tongdaxin-gbk.txt", None, 3849, "2000-01-04"),
    ],
)
def test_real_price_files(real_data, name, target, rows, first):
    prices = read_prices(real_data / "futures" / name, target)
    assert (len(prices.close), next(iter(closes(prices)))) == (rows, first)
