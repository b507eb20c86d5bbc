import json
import re
from pathlib import Path

import pandas as pd
import pytest

from forecasting.errors import InputError
from forecasting.futures.api import backtest, compare, forecast
from forecasting.futures.prices import read_prices, simulate
from forecasting.futures.saving import load_model
from tests.forecasting.futures.small import bars, shrink_searches

FRAME = bars(200)


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    shrink_searches(monkeypatch, epochs=20)
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("pulp.csv")


def test_the_manuals_example_runs(capsys):
    manual = (Path(__file__).parents[3] / "docs" / "futures.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)

    exec(example, {})

    assert len(example.strip().splitlines()) <= 5
    assert re.search(rf"predicted +{FRAME['close'].iloc[-1]}\n", capsys.readouterr().out)


@pytest.mark.parametrize(
    "prices",
    [
        "pulp.csv",
        FRAME[::-1],
        FRAME.reset_index().astype({"date": str}),
        FRAME.tz_localize("Asia/Shanghai"),
        FRAME.rename_axis(None),
        FRAME.set_axis(FRAME.index.strftime("%d/%m/%Y")),
        FRAME.map("{:,.2f}".format),
    ],
)
def test_a_path_and_a_frame_in_any_usual_shape_give_the_same(prices):
    found = backtest(prices, model="no-change", horizon=5, test_from=pd.Timestamp("2021-09-01", tz="CET"))

    pd.testing.assert_frame_equal(
        found, backtest(Path("pulp.csv"), model="no-change", horizon=5, test_from="2021-09-01")
    )
    assert found["actual"].tolist() == FRAME.loc["2021-09-01":, "close"].tolist()


def test_several_contracts_and_models_are_rows():
    contracts = {"pulp": "pulp.csv", "corn": simulate(100)["close"]}

    ahead = forecast(contracts, model="no-change", level=80)

    assert ahead["predicted"].to_dict() == {
        "pulp": FRAME["close"].iloc[-1],
        "corn": contracts["corn"].iloc[-1],
    }
    assert ahead["q0.9"].equals(ahead["upper"])
    assert (
        len(backtest(contracts, model="no-change").loc["corn"]) == ahead.attrs["corn"]["test"]["count"] == 20
    )
    assert compare(FRAME, ["bpnn"], jobs=1)["verdict"].to_dict() == {
        "no-change": "no-skill",
        "bpnn": "no-skill",
    }


def test_strings_do_what_paths_do():
    assert read_prices("pulp.csv").close.equals(read_prices(Path("pulp.csv")).close)
    options = {"model": "jade-bilstm", "test_from": "2021-09-01", "validate_from": "2021-07-01", "jobs": 1}
    plain = backtest("pulp.csv", protocol="causal", budget="quick", checkpoints="searches", **options)
    assert plain.attrs == backtest(Path("pulp.csv"), budget="quick", **options).attrs

    saved = forecast("pulp.csv", model="no-change", every="week", save="m.json", report="r.html")
    assert load_model(Path("m.json")).origin.every == "week"
    assert forecast(FRAME, load="m.json").iloc[0].equals(saved.iloc[0])


def test_no_change_saved_without_a_baseline_gets_the_present_one():
    fresh = backtest(FRAME, model="no-change", target="settle", save="m.json")
    saved = json.loads(Path("m.json").read_text())
    assert saved["model"]["inputs"].pop("anchor") == "close"
    Path("m.json").write_text(json.dumps(saved))

    pd.testing.assert_frame_equal(backtest(FRAME, load="m.json"), fresh)


def test_the_papers_protocol_warns():
    with pytest.warns(UserWarning, match="looks ahead"):
        assert backtest(FRAME, model="bpnn", protocol="paper", jobs=1).attrs["looks_ahead"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: forecast(FRAME, horizn=5), "no option 'horizn'"),
        (lambda: forecast(FRAME, budget="fast"), "budget='fast'.*'quick'"),
        (lambda: forecast(FRAME, level=100), "^--level 100.0: give a percentage"),
        (lambda: forecast(FRAME.reset_index(drop=True)), "prices: none of the columns .* holds dates"),
        (lambda: forecast(FRAME[:0]), "prices: there are no rows of readings"),
        (lambda: forecast([]), "no prices"),
        (lambda: forecast(FRAME, protocol="Paper "), "'causal' or 'paper'"),
        (lambda: forecast(FRAME, every="weekly"), "'row', 'week' or 'month'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
