import json
import re
import socket
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
import typer.main

from forecasting.decompose import MOST_ITERATIONS
from forecasting.futures.api import forecast
from forecasting.futures.cli import main
from forecasting.futures.options import DEFAULT_MODEL
from forecasting.futures.prices import simulate
from tests.forecasting.futures.small import bars, shrink_searches

FRAME = simulate(160, lead=0.95)
PRICES, BARE, FLAT = (each.to_csv() for each in (FRAME, FRAME[["close"]], FRAME[["close"]].assign(close=5.5)))
SAVED = Path(__file__).with_name("saved-v1.json")
BUILT_ONCE = cache(typer.main.get_command)


@pytest.fixture
def futures(monkeypatch, tmp_path, capsys):
    """Runs a command line in a folder that holds prices.csv, and gives what it printed."""
    shrink_searches(monkeypatch, epochs=40)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.main, "get_command", BUILT_ONCE)
    Path("prices.csv").write_text(PRICES)

    def run(line, status=0):
        alone = (
            []
            if any(word in line for word in ("--jobs", "--cluster", "example", "--version"))
            else ["--jobs", "1"]
        )
        monkeypatch.setattr(sys, "argv", ["futures", *line.split(), *alone])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return run


def test_backtest_scores_the_span_asked_for_beside_no_change(futures):
    printed = futures(
        "backtest prices.csv --from 2021-01-11 --test-from 2021-07-03 --to 2021-08-06 --predictions p.csv"
    )

    rows = pd.read_csv("p.csv")
    assert list(rows) == ["date", "predicted", "lower", "upper", "actual"]
    assert rows["date"].tolist() == pd.bdate_range("2021-07-05", "2021-08-06").strftime("%Y-%m-%d").tolist()
    assert rows["actual"].tolist() == FRAME.loc[rows["date"], "close"].tolist()
    assert ((rows["lower"] < rows["predicted"]) & (rows["predicted"] < rows["upper"])).all()
    for expected in ("Learnt from 2021-01-11", "no-change", "Diebold-Mariano", "%  freight\n  2."):
        assert expected in printed.out
    assert "Searching: 8 of 8" in printed.err


def test_the_example_needs_no_download_and_overwrites_nothing(futures):
    futures("example demo.csv")

    assert "90% interval" in futures("next demo.csv --model no-change").out
    assert "exists" in futures("example prices.csv", status=2).err


def test_no_change_needs_only_three_weeks_of_prices(futures):
    futures("backtest prices.csv --to 2021-01-22 --model no-change --predictions p.csv")

    rows = pd.read_csv("p.csv")
    assert rows["predicted"].tolist() == FRAME["close"][11:14].tolist()
    assert (rows["lower"] < rows["upper"]).all()


def test_the_papers_protocol_says_that_it_looks_ahead(futures):
    text = futures("backtest prices.csv --protocol paper --modes 2 --report r.html --predictions p.csv")
    data = json.loads(futures("backtest prices.csv --protocol paper --model lstm --json").out)
    table = futures("compare prices.csv --protocol paper --model rnn")

    assert all("looks ahead" in each for each in (text.out, text.err, table.out, data["warning"]))
    assert "<title>prices.csv: close, paper protocol (looks ahead)" in Path("r.html").read_text()
    assert data["looks_ahead"] and "next" not in data


def test_compare_gives_each_model_the_result_of_its_own_backtest(futures):
    table = json.loads(futures("compare prices.csv --model default --model gru --json --report r.html").out)

    assert [row["model"] for row in table] == ["no-change", "gru", DEFAULT_MODEL]
    assert table[1]["test"]["unshrunk_rmse_ratio"] != table[1]["test"]["rmse_ratio"]
    assert table[2] == json.loads(futures("backtest prices.csv --json").out)


@pytest.mark.parametrize("model", ["default", "bpnn", "svr", "no-change"])
def test_a_saved_model_forecasts_newer_prices_as_a_backtest_would(futures, model):
    fitting = f"--model {model} --test-from 2021-06-01 --budget quick --json"
    saved = futures(f"next prices.csv --to 2021-06-30 --save m.json {fitting}")

    reused = json.loads(futures("backtest prices.csv --load m.json --json").out)

    fresh = json.loads(futures(f"backtest prices.csv {fitting}").out)
    assert reused.pop("next")["after"] == fresh.pop("next")["after"]
    assert reused == fresh
    again = futures("next prices.csv --to 2021-06-30 --load m.json --json")
    assert json.loads(again.out) == json.loads(saved.out)


def test_next_refits_on_every_price_and_a_shorter_file_does_not_get_that_fit(futures):
    data = json.loads(futures("next prices.csv --model rnn --test-from 2021-06-01 --save m.json --json").out)
    sooner = json.loads(futures("next prices.csv --load m.json --to 2021-08-12 --json").out)

    assert (data["verdict"]["outcome"], data["test"]["learnt_to"]) == ("better", "2021-05-31")
    assert data["training"]["last_day"] == data["next"]["learnt_to"] == "2021-08-13"
    assert data["next"]["predicted"] != data["next"]["no_change"]
    assert sooner["next"]["learnt_to"] == "2021-05-31"


def test_a_model_that_showed_no_skill_does_not_get_the_headline(futures):
    unproven = "next prices.csv --model rnn --test-from 2021-08-11"
    data, text = json.loads(futures(f"{unproven} --json").out), futures(unproven).out

    assert data["trust"] > 0.5 and data["verdict"]["outcome"] == "too-few"
    assert data["next"] == json.loads(futures("next prices.csv --model no-change --json").out)["next"]
    assert text.count("Too few forecasts") == 1 and "is the baseline's, not rnn's" in text


def test_horizon_and_level_reach_the_predictions_and_the_quantiles(futures):
    asked = "prices.csv --model no-change --horizon 5 --level 75 --test-from 2021-07-05"
    futures(f"backtest {asked} --predictions p.csv")
    ahead = json.loads(futures(f"next {asked} --closed 2021-08-16..2021-08-17 --json").out)["next"]

    rows = pd.read_csv("p.csv", index_col="date", parse_dates=True)
    assert rows["actual"].tolist() == FRAME.loc["2021-07-05":, "close"].tolist()
    assert rows["predicted"].tolist() == FRAME["close"].shift(5)["2021-07-05":].tolist()
    quantiles = ahead["quantiles"]
    assert [quantiles[p] for p in ("0.125", "0.5", "0.875")] == [
        ahead[n] for n in ("lower", "predicted", "upper")
    ]
    assert list(quantiles.values()) == sorted(set(quantiles.values())) and len(quantiles) == 13
    assert ahead["date"] == "2021-08-24"


def test_several_contracts_share_one_table_and_each_has_its_own_result(futures):
    bars(100).to_csv("=[b]pulp.csv")
    both = "prices.csv =[b]pulp.csv --model no-change"

    table = futures(f"next {both} --report r.html").out
    data = json.loads(futures(f"backtest {both} --json --predictions p.csv").out)

    assert " =[b]pulp.csv " in table and table.count("Forecast") == 1
    assert data[1] == json.loads(futures("backtest =[b]pulp.csv --model no-change --json").out)
    assert pd.read_csv("p.csv")["contract"].value_counts().to_dict() == {
        "prices.csv": 32,
        "'=[b]pulp.csv": 20,
    }
    assert Path("r.html").read_text(encoding="utf-8").count("Next price after") == 2
    assert (
        "prices.csv: freight"
        in futures("next prices.csv --model no-change --target close --target freight").out
    )


def test_the_fan_runs_from_the_last_price_to_the_interval_that_is_printed(futures):
    asked = "next prices.csv --model no-change --horizon 4 --level 97.5 --report r.html --json"
    ahead = json.loads(futures(asked).out)["next"]

    chart = re.search(r'newPlot\("chart-0", (.*)\)</script>', Path("r.html").read_text(encoding="utf-8"))
    widest = json.loads(chart[1])["data"][1]
    last, width = FRAME["close"].iloc[-1], ahead["upper"] - ahead["predicted"]
    assert (widest["name"], widest["x"][-1][:10]) == ("97.5%", ahead["date"])
    assert widest["y"][:2] == pytest.approx([last, last + width / 2])
    assert (widest["customdata"][-1], widest["y"][-1]) == pytest.approx((ahead["lower"], ahead["upper"]))


def test_the_published_sizes_need_no_search(futures):
    printed = futures("backtest prices.csv --to 2021-02-26 --sizes corn --json")

    data = json.loads(printed.out)
    assert data["training"]["search"]["chosen"] == {"steps": 3, "batch": 43, "epochs": 312, "hidden": 19}
    assert (data["modes"], data["training"]["search"]["candidates"], printed.err) == (7, 0, "")


def test_a_model_is_refused_on_another_commodity_and_both_are_named(futures):
    futures("backtest prices.csv --model no-change --save m.json")
    own, other = FRAME["close"].diff().fillna(0), simulate(160, seed=1)["close"].diff().fillna(0)
    FRAME.assign(close=2000 + (0.9 * own + 0.44 * other).cumsum()).to_csv("wheat.csv")
    FRAME.rename(columns={"close": "Price"}).to_csv("oil.csv")
    FRAME.assign(close=FRAME["close"] * 0.9 - 100)[60:].to_csv("adjusted.csv")

    for file in ("wheat.csv", "oil.csv", "wheat.csv --to 2021-04-01"):
        message = futures(f"next {file} --load m.json", status=2).err
        assert "'close' of prices.csv" in message and file.split()[0] in message
    assert "wheat.csv is another series" in futures(f"next wheat.csv --load {SAVED}", status=2).err
    for model in ("m.json", SAVED):
        assert "90% interval" in futures(f"next adjusted.csv --load {model}").out


@pytest.mark.parametrize(("every", "words"), [("row", "2 trading days"), ("week", "2 weeks")])
def test_the_horizon_is_given_in_the_prices_own_steps(futures, every, words):
    printed = futures(f"next prices.csv --model no-change --horizon 2 --every {every}").out

    assert f"Price {words} after" in printed and f"Tested {words} ahead" in printed


def test_a_row_for_each_contract_is_refused(futures):
    pd.concat([FRAME.assign(market="A"), (FRAME + 5).assign(market="B")]).to_csv("both.csv")

    assert "Keep one contract in the file" in futures("next both.csv", status=2).err


def test_the_version_is_shown(futures):
    assert futures("--version").out == f"futures {version('chamber-companion')}\n"


def test_a_saved_model_takes_newer_downloads_of_its_factors(futures):
    FRAME[["close"]].to_csv("own.csv")
    FRAME[["freight"]].to_csv("june.csv")
    first = json.loads(futures("next own.csv --factor june.csv --save m.json --json").out)
    Path("june.csv").rename("july.csv")

    later = json.loads(futures("next own.csv --load m.json --factor july.csv --json").out)

    assert later["next"] == first["next"]
    assert first["trust"] > 0.5


def test_an_svr_with_no_support_vectors_is_reused(futures):
    FRAME.assign(close=[5.5] * 120 + [6.5] * 40).to_csv("still.csv")

    fitted = futures("next still.csv --model svr --budget quick --save m.json")

    assert '"vectors": []' in Path("m.json").read_text()
    assert futures("next still.csv --load m.json").out == fitted.out


def test_a_model_file_of_version_1_still_opens_and_forecasts(futures, monkeypatch):
    shrink_searches(monkeypatch, epochs=40, vmd_iterations=MOST_ITERATIONS)
    data = json.loads(futures(f"next prices.csv --load {SAVED} --json").out)

    assert data["next"]["predicted"] == pytest.approx(2853.567, abs=0.01)
    assert data["verdict"]["outcome"] == "better"


def test_a_model_file_of_version_2_forecasts_as_it_did_when_it_was_saved(futures):
    ahead = json.loads(futures(f"next prices.csv --load {SAVED.with_name('saved-v2.json')} --json").out)[
        "next"
    ]

    assert [ahead[name] for name in ("predicted", "lower")] == pytest.approx([2851.597, 2846.441], abs=0.01)
    assert (ahead["model"], ahead["learnt_to"]) == ("rnn", "2021-08-13")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("next prices.csv --protocol paper", "looks ahead"),
        ("backtest prices.csv --protocol paper --save m.json", "never saved"),
        ("backtest missing.csv", "missing.csv"),
        ("backtest prices.csv --model arima", "Choose from"),
        ("backtest prices.csv --from 2030-01-01", "run from 2021-01-04 to 2021-08-13"),
        ("backtest prices.csv --test-from 2030-01-01", "after the last price"),
        ("backtest prices.csv --test-from 2021-01-20", "only 12 prices"),
        ("backtest prices.csv --validate-from 2021-01-05", "Choose a date from 2021-02-01"),
        ("backtest prices.csv --predictions prices.csv", "already reads"),
        ("backtest prices.csv --factor flat.csv --report flat.csv", "already reads"),
        ("backtest prices.csv --report nowhere/r.html", "cannot be written"),
        ("backtest prices.csv --factor flat.csv", "fewer than two different values"),
        ("backtest prices.csv --factor old.csv", "values from 2021-01-04 to 2021-06-30"),
        ("compare prices.csv flat.csv", "one contract"),
        ("backtest flat.csv", "never changes"),
        ("compare prices.csv --test-from 2021-01-20", "only 12 prices"),
        ("next prices.csv --load prices.csv", "not a chamber-companion futures model"),
        ("next prices.csv --load newer.json", "format 3"),
        ("next prices.csv --load unfit.json", "damaged"),
        ("next bare.csv --load m.json", "needs the column 'freight'"),
        ("next prices.csv --load m.json --from 2021-06-29", "too few of the dates"),
        ("next prices.csv --load m.json --horizon 5", "forecasts 1 ahead"),
        ("next prices.csv --horizon 0", "from 1 to 250"),
        ("next prices.csv --horizon 30", "a shorter --horizon"),
        ("next prices.csv --level 0.9", "a percentage"),
        ("next prices.csv --level nan", "a percentage"),
        ("next prices.csv --closed 2021-08-20..2021-08-16", "write a date"),
        ("next prices.csv --model svr --sizes pulp", "is for networks"),
        ("next prices.csv bare.csv --save m2.json", "one contract"),
        ("next prices.csv flat.csv", "flat.csv: 'close' never changes"),
        ("next prices.csv --load m.json --to 2021-04-01", "the last that it learnt from"),
        ("next prices.csv --load m.json --test-from 2021-04-01", "Choose a later date"),
        ("next prices.csv --load m.json --every week", "forecasts every row"),
        ("next prices.csv --load m.json --model svr", "fits nothing"),
    ],
)
def test_bad_input_exits_2_with_its_cause(futures, line, message):
    Path("flat.csv").write_text(FLAT)
    Path("bare.csv").write_text(BARE)
    Path("old.csv").write_text(BARE.replace("2021-", "2019-"))
    Path("m.json").write_text(saved := SAVED.read_text())
    Path("newer.json").write_text(saved.replace('"version": 1', '"version": 3'))
    Path("unfit.json").write_text(saved.replace('"modes": 2', '"modes": 3'))

    assert message in futures(line, status=2).err


def test_without_the_extra_the_network_says_how_to_install_it(futures, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)

    assert "pip install 'chamber-companion[futures]'" in futures("next prices.csv", status=2).err


def test_nothing_posix_only_is_imported_and_the_range_alone_loads_no_heavy_library(futures):
    program = f"""
import gc, importlib, os, pkgutil, sys
gc.disable()
sys.modules.update(dict.fromkeys("fcntl grp pty pwd readline resource syslog termios tty".split()))
from forecasting.futures.cli import app
app(["next", "prices.csv", "--model", "no-change", "--horizon", "20"], standalone_mode=False)
print("Heavy:", [name for name in ("torch", "vmdpy", "PyEMD", "sklearn", "plotly") if name in sys.modules])
import forecasting.futures
for module in pkgutil.iter_modules(forecasting.futures.__path__, "forecasting.futures."):
    importlib.import_module(module.name)
app(["next", "prices.csv", "--load", {str(SAVED)!r}, "--report", "r.html"], standalone_mode=False)
sys.stdout.flush()
os._exit(0)  # Unloading torch takes half a second.
"""
    range_alone, saved_model = subprocess.check_output([sys.executable, "-c", program], text=True).split(
        "Heavy:"
    )

    assert "Price 20 trading days after" in range_alone
    assert saved_model.startswith(" []\n")
    assert "90% interval" in saved_model


def test_worker_processes_give_the_same_result(futures, monkeypatch):
    shrink_searches(monkeypatch, epochs=40, choice=True)
    assert futures("backtest prices.csv --json --jobs 2").out == futures("backtest prices.csv --json").out


def test_a_search_a_comparison_and_several_contracts_spread_over_a_dask_cluster(futures, monkeypatch):
    shrink_searches(monkeypatch, epochs=20, choice=True)
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        several = "next prices.csv --target close --target freight --model no-change"
        for line in ("backtest prices.csv --json", "compare prices.csv --model jade-bilstm --json", several):
            before = sum(worker.state.executed_count for worker in cluster.workers.values())

            assert futures(f"{line} --cluster {cluster.scheduler_address}").out == futures(line).out
            assert sum(worker.state.executed_count for worker in cluster.workers.values()) > before


def test_a_cluster_that_does_not_answer_is_named(futures, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("forecasting.futures.study._CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"

        assert f"--cluster {address}" in futures(f"backtest prices.csv --cluster {address}", status=2).err


def test_the_report_opens_with_the_answer_draws_offline_and_keeps_headers_as_text(futures, page):
    target, factor = "<i>close</i>", "</script><b>freight</b>"
    FRAME.rename(columns={"close": target, "freight": factor}).to_csv("marked.csv")
    futures(f"backtest marked.csv --target {target} --report r.html")

    long_name = "Corn Futures Historical Data - main contract, back-adjusted, 2021 to 2026 (1).csv"
    FRAME.to_csv(long_name)
    forecast(["prices.csv", long_name], model="no-change", report="several.html")

    page.goto(Path("r.html").resolve().as_uri(), timeout=120_000)
    page.wait_for_selector("#chart-3 .trace", state="attached", timeout=120_000)

    assert target in page.inner_text("h1")
    assert factor in page.locator(".ranking td").all_text_contents()
    assert page.inner_text("h1 + p").startswith("Next price after 2021-08-13")
    assert "Better than no change" in page.inner_text("h1 + p")
    assert page.locator("#chart-0 .legendtext").all_text_contents()[:3] == ["90%", "80%", "50%"]
    assert page.locator("#chart-0 .ytitle").text_content() == target
    assert page.locator(".modebar-btn").count() == 4 * 6
    assert page.locator("section .plot-container").count() == 4
    swatches = page.locator("#chart-0 .legendfill path").evaluate_all("all => all.map(e => e.style.fill)")
    assert len(set(swatches)) == 3
    assert len(page.requested) == 1

    page.set_viewport_size({"width": 1280, "height": 720})
    page.set_content(re.sub(r"(?s)<script>.*?</script>", "", Path("several.html").read_text("utf-8")))
    assert page.locator(".scores").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")


def test_the_papers_pulp_case_has_its_spans_and_its_no_change_error(futures, real_data):
    spans = "--from 2020-09-01 --test-from 2022-03-01 --to 2022-03-25 --model no-change --json"

    scores = json.loads(futures(f"backtest {real_data}/futures/pulp-shfe.csv {spans}").out)["test"]

    assert (scores["count"], round(scores["mape"], 2)) == (19, 2.05)
