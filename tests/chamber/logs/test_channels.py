import numpy as np
import pytest

from chamber.cli.files import load_log
from chamber.logs.options import LogOptions
from chamber.logs.reader import read_log
from forecasting.errors import InputError
from tests.chamber.logs.judging import outcome, report, rows, run, write

UTC = LogOptions(timezone="UTC")
ROW = "{time:%F %T},{temp},{rh},"


@pytest.mark.parametrize(
    "cells",
    ["0 1", "closed open", "False True", "fermée ouverte", "Cerrada Abierta", "zu offen", "关 开", "0 open"],
)
def test_a_door(tmp_path, cells):
    shut, ajar = cells.split()
    lines = rows(ROW + shut, 4, changes={1: ROW + ajar, 2: ROW + "ERR"})
    door = read_log(write(tmp_path, "time,temp,rh,Door", *lines), UTC).series.column("door")
    np.testing.assert_array_equal(door, [0, 1, np.nan, 0])


def test_a_reference_probe_is_converted_and_checked_like_the_main_one(tmp_path):
    header = "time,chamber_rh,chamber_rh_reference,chamber_temp_reference,door"
    path = write(tmp_path, header, "2026-03-16 09:00,450,452,734,1", "2026-03-16 09:01,450,0,9999,0")
    series = read_log(path, LogOptions(scales=["0.1"], fahrenheit=True)).series
    names = header.split(",")[1:]
    assert set(series.channels) == set(names)
    np.testing.assert_array_equal(series.select(names).values, [[45, 45.2, 23, 1], [45, np.nan, np.nan, 0]])


@pytest.mark.parametrize(
    ("header", "early", "late"),
    [("RH max", "60", "61"), ("temp (°C)", "", "25"), ("tick", "{i}", "-5"), ("flow", "1.5", "fault {i}")],
)
def test_late_rows_do_not_change_what_is_learnt_from_early_ones(tmp_path, header, early, late):
    def learnt(changes):
        path = write(tmp_path, f"time,temp,rh,{header}", *rows(ROW + early, 300, changes=changes))
        series = read_log(path, UTC).series
        columns = {name: series.column(name)[:120] for name in series.channels}
        return {name: list(values) for name, values in columns.items() if np.isfinite(values).any()}

    assert learnt({}) == learnt(dict.fromkeys(range(120, 300), ROW + late))


@pytest.mark.parametrize(
    "headers", ["RH,RH max", "HR moyenne,HR maxi", "Humedad,Humedad máxima", "Feuchte,Feuchte Max"]
)
def test_a_maximum_is_judged_unless_it_is_an_alarm_limit(tmp_path, headers):
    header = f"time,temp,{headers}"
    moving = write(tmp_path, header, *rows(ROW + "46", changes={19: ROW + "52"}))
    assert outcome(report(moving)) == ("fail", 20, 52)
    within = report(write(tmp_path, header, *rows(ROW + "48")))
    assert outcome(within) == ("pass", 20, 45.4)
    assert "taken for an alarm limit" in " ".join(within["remarks"])


def test_a_constant_maximum_beyond_the_limits_rules_out_a_pass_until_the_user_says_what_it_is(tmp_path):
    path = write(tmp_path, "time,temp,RH,RH max", *rows(ROW + "55.3"))
    result = report(path)
    assert result["verdict"] == "inconclusive"
    assert "'RH max' is 55.3 throughout" in " ".join(result["findings"])
    assert outcome(report(path, "--column", "chamber_rh_max=RH max")) == ("fail", 20, 55.3)
    assert outcome(report(path, "--column", "chamber_rh_max_alarm=RH max")) == ("pass", 20, 45.4)


@pytest.mark.parametrize("headers", ["air_speed,air_speed_max", "Air speed (m/s),Max air speed (m/s)"])
def test_the_extremes_of_any_channel_with_limits_are_judged(tmp_path, headers):
    path = write(tmp_path, f"time,temp,rh,{headers}", *rows(ROW + "0.2,0.22", changes={7: ROW + "0.21,0.9"}))
    result = report(path, "--limit", "air_speed=0.1:0.3")
    assert (result["verdict"], result["channels"]["air_speed"]["statistics"]["max"]) == ("fail", 0.9)


def test_our_own_name_for_a_maximum_is_always_judged(tmp_path):
    path = write(tmp_path, "time,chamber_temp,chamber_rh,chamber_rh_max", *rows(ROW + "52"))
    assert outcome(report(path)) == ("fail", 20, 52)


def test_a_backtest_can_leave_out_an_unset_clock(tmp_path):
    path = write(tmp_path, "time,temp,rh", "2000-01-01 00:00,22,61", *rows(count=110))
    assert run("backtest", path, "--model", "no-change", "--from", "2026-03-16T09:10")["learnt_rows"] == 60


def test_a_span_of_a_log_with_an_unset_clock(tmp_path):
    paths = [write(tmp_path, "time,temp,rh", "2000-01-01 00:00,22,61", *rows())]
    log = load_log(paths, UTC, "2026-03-16T09:01", "2026-03-16T09:02")
    assert (
        log.series.column("chamber_rh").tolist()
        == log.every_row.column("chamber_rh").tolist()
        == [45.3, 45.1]
    )
    with pytest.raises(InputError, match="no rows in that span"):
        load_log([write(tmp_path, "time,temp,rh", *rows())], UTC, "2026-03-17", None)
