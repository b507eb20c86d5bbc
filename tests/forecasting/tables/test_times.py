from datetime import UTC
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecasting.errors import InputError
from forecasting.tables.dates import find_zone
from forecasting.tables.options import TableOptions
from forecasting.tables.reader import as_table, read_files, read_table
from tests.forecasting.tables.saving import clock_times, notes, save

BERLIN = ZoneInfo("Europe/Berlin")


def read(folder, times, zone=UTC, header="time", **options):
    rows = "".join(f'"{time}",{row}.5\n' for row, time in enumerate(times))
    return read_table(save(folder, f'"{header}",value\n{rows}'), TableOptions(**options), zone)


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31T14:05:00",
        "2024-01-31T22:05:00+08:00",
        "2024-01-31 10:35:00.000-0330",
        "2024-01-31T14:05:00Z",
        "2024-01-31 15:05:00 GMT+1",
        "2024/1/31 14:05",
        "31.01.2024 14:05:00,000",
        "31-01-2024, 14:05",
        "1/31/2024 2:05:00 PM",
        "1/31/2024 2:05 p.m.",
        "31.1.2024 02:05:00 odp.",
        "31 Jan 2024 14:05",
        "31-JAN-24 14:05",
        "Wednesday, January 31, 2024 2:05 PM",
        "2024年1月31日 下午2:05:00",
        "2024年01月31日 14时05分00秒",
        "2024/1/31 星期三 14:05",
        "14:05:00 31/01/2024",
        "14:05 31/Jan/2024",
        "2:05 PM Jan 31, 2024",
        "14:05:00,2024-01-31",
        "14:05 - 31.01.2024",
        "14:05-31.01.2024",
        "15:05 +01:00 2024-01-31",
        "下午2:05 2024年1月31日",
        "Wed Jan 31 14:05:00 UTC 2024",
        "[31/Jan/2024:14:05:00 +0000]",
        "31/01/2024 2:05:00 p. m.",
        "31/01/2024 2:05:00\u202fp.\u00a0m.",
        "31,01,2024 02:05:00 p, m,",
        "miércoles, 31 de enero de 2024 14:05",
        "14:05 31/ene./2024",
        "mer. 31 janv. 2024 à 14h05",
        "Mi, 31. Januar 2024 um 14:05 Uhr",
        "2024. 1. 31. 오후 2:05:00",
        "31-01-2024/14:05:00",
        "#2024/01/31 14:05:00#",
        "<2024_01_31> *14:05*",
        "31 01 2024 14:05",
        "2024 Jan 31 14:05",
        "31Jan2024 14:05",
        "mar., the 31st of January 2024, 14:05",
        "20240131T140500",
        "2024-01-31_14-05-00",
        "20240131140500",
        "202401311405",
        "45322.586806",
        "1706709900",
        "1706709900000",
        "1706709900000000000",
    ],
)
def test_ways_of_writing_one_time(tmp_path, written):
    assert clock_times(read(tmp_path, [written, written])) == ["2024-01-31 14:05:00"] * 2


@pytest.mark.parametrize(
    "names",
    [
        "January February March April May June July August Sept October November December",
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "ene feb mar abr may jun jul ago sep oct nov dic",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "Jan Feb Mrz Apr Mai Jun Jul Aug Sep Okt Nov Dez",
        "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    ],
)
def test_month_names(tmp_path, names):
    table = read(tmp_path, [f"09:00 16 {name} 2026" for name in names.split()])
    assert list(table.frame.index.month) == list(range(1, 13))
    assert table.frame["value"].is_monotonic_increasing


def test_unix_times_of_midnight_in_china_keep_their_trading_day(tmp_path):
    for zone in ("Asia/Shanghai", "UTC", "America/Chicago"):
        days = pd.bdate_range("2024-01-01", periods=15)
        table = read(tmp_path, [int(day.timestamp()) for day in days.tz_localize(zone)], zone=None)
        assert list(table.frame.index.normalize()) == list(days)


def test_twelve_o_clock_and_the_end_of_the_day(tmp_path):
    table = read(tmp_path, ["2024-01-31 12:10 AM", "2024-01-31 12:10 PM", "2024-01-31 24:00"])
    assert clock_times(table) == ["2024-01-31 00:10:00", "2024-01-31 12:10:00", "2024-02-01 00:00:00"]


def test_impossible_times_are_dropped_and_counted(tmp_path):
    table = read(tmp_path, ["2024-02-28 10:00", "2024-02-30 10:00", "2024-02-28 25:00", "2024-02-29 10:00"])
    assert table.frame["value"].tolist() == [0.5, 3.5]
    assert "Dropped 2 rows with no readable time in 'time' (first: line 3)" in notes(table)[0]


@pytest.mark.parametrize(
    "rows",
    [
        "2024/01/31,14:05:00,1\n2024/01/31,14:06:00,2\n",
        "31.01.2024,2:05 PM,1\n31.01.2024,2:06 PM,2\n",
        "2024-01-31 00:00:00,14:05,1\n2024-01-31 00:00:00,14:06,2\n",
        "45322,14:05,1\n45322,14:06,2\n",
        "45322,0.586806,1\n45322,0.5875,2\n",
    ],
)
def test_date_and_time_in_separate_columns(tmp_path, rows):
    table = read_table(save(tmp_path, "Date,Time,value\n" + rows))
    assert clock_times(table) == ["2024-01-31 14:05:00", "2024-01-31 14:06:00"]
    assert list(table.frame) == ["value"]


@pytest.mark.parametrize("half", ["PM", "p. m.", "p, m,", "下午"])
def test_am_or_pm_in_a_column_of_its_own(tmp_path, half):
    table = read_table(save(tmp_path, f"Date;Time;;value\n2024-01-31;2:05;{half};1\n"))
    assert clock_times(table) == ["2024-01-31 14:05:00"]


def test_the_changing_time_is_taken_unless_another_is_named(tmp_path):
    path = save(
        tmp_path,
        "export time,taken,v\n2024-03-01 09:00,2024-01-31 14:05,1\n2024-03-01 09:00,2024-01-31 14:06,2\n",
    )
    assert clock_times(read_table(path))[0] == "2024-01-31 14:05:00"
    assert clock_times(read_table(path, TableOptions(time_column="Export Time")))[0] == "2024-03-01 09:00:00"


@pytest.mark.parametrize(
    ("times", "first"),
    [
        (["01/02/2024 10:00", "13/02/2024 10:00"], "2024-02-01"),
        (["01/02/2024 10:00", "01/13/2024 10:00"], "2024-01-02"),
        (["01/02/2024 23:59", "02/02/2024 00:00"], "2024-02-01"),
        (["04.08.21 23:00", "04.09.21 00:00"], "2021-04-08"),
        (["21.04.08 23:00", "21.04.09 00:00"], "2021-04-08"),
        (["03/03/2024 10:00", "03/03/2024 10:01"], "2024-03-03"),
        ([f"{day}/01/24" for day in range(10, 31)], "2024-01-10"),
    ],
)
def test_the_data_settle_the_date_order(tmp_path, times, first):
    assert clock_times(read(tmp_path, times))[0].startswith(first)


@pytest.mark.parametrize(
    "times",
    [
        ["01/02/2024 10:00", "01/02/2024 10:01"],
        ["01/02/2024 10:00", "01/03/2024 10:00"],
        [f"01/{month:02}/{year}" for year in (2024, 2025) for month in range(2, 13)],
    ],
)
def test_an_ambiguous_date_order_is_asked_for(tmp_path, times):
    with pytest.raises(InputError, match=r"log.csv.*01/02/2024.*--date-order dmy for 2024-02-01"):
        read(tmp_path, times)
    assert clock_times(read(tmp_path, times, date_order="mdy"))[0].startswith("2024-01-02")


def test_the_other_files_of_a_run_settle_the_date_order(tmp_path):
    paths = [save(tmp_path, f"time,v\n{day}/02/2024 10:00,1\n", f"{day}.csv") for day in (12, 13)]
    assert [clock_times(as_table(rows, rows.cells, None)) for rows in read_files(paths, TableOptions())] == [
        ["2024-02-12 10:00:00"],
        ["2024-02-13 10:00:00"],
    ]


def test_dates_that_contradict_each_other_or_the_option_are_refused(tmp_path):
    with pytest.raises(InputError, match="mixed"):
        read(tmp_path, ["13/01/2024", "14/01/2024", "01/15/2024"])
    with pytest.raises(InputError, match="13/01/2024 does not fit --date-order mdy"):
        read(tmp_path, ["12/01/2024", "13/01/2024"], date_order="mdy")


def test_a_twelve_hour_clock_without_am_or_pm_is_refused(tmp_path):
    with pytest.raises(InputError, match="24-hour clock"):
        read(tmp_path, [f"2024-01-31 {hour}:30" for hour in (10, 11, 12, 1, 2)])


@pytest.mark.parametrize("times", [["0", "60", "120"], ["10:00", "10:01"]])
def test_times_without_dates_are_refused(tmp_path, times):
    with pytest.raises(InputError, match="--time-column"):
        read(tmp_path, times)


def test_an_offset_in_the_header_or_above_it_beats_the_zone(tmp_path):
    table = read(tmp_path, ["2024-01-31 10:05"], BERLIN, header="Date Time, GMT-04:00")
    assert clock_times(table) == ["2024-01-31 14:05:00"]
    path = save(tmp_path, "Time zone: UTC+8\ntime,v\n2024-01-31 22:05,1\n")
    assert clock_times(read_table(path, zone=BERLIN)) == ["2024-01-31 14:05:00"]


def test_an_abbreviated_zone_is_used_only_if_it_means_one_offset(tmp_path):
    assert clock_times(read(tmp_path, ["2024-07-31 09:05"], header="Time (CDT)")) == ["2024-07-31 14:05:00"]
    for name in ("CST", "CDT/CST"):
        table = read(tmp_path, ["2024-07-31 14:05"], header=f"Time ({name})")
        assert clock_times(table) == ["2024-07-31 14:05:00"]
        assert f"zone {name}, which does not give one offset" in notes(table)[0]


@given(
    change=st.sampled_from(
        [
            ("Europe/Berlin", "2024-03-31 01:00"),
            ("Europe/Berlin", "2024-10-27 01:00"),
            ("America/New_York", "2024-11-03 06:00"),
            ("America/Santiago", "2024-04-07 03:00"),
            ("America/Santiago", "2024-09-08 04:00"),
            ("Australia/Lord_Howe", "2024-04-06 15:00"),
        ]
    ),
    step=st.sampled_from([1, 5, 15, 30]),
    lead=st.integers(30, 200),
    newest_first=st.booleans(),
)
def test_daylight_saving_loses_and_moves_no_row(tmp_path_factory, change, step, lead, newest_first):
    zone, moment = ZoneInfo(change[0]), pd.Timestamp(change[1], tz=UTC)
    truth = pd.date_range(
        moment - pd.Timedelta(minutes=lead), moment + pd.Timedelta(hours=3), freq=f"{step}min"
    )
    order = -1 if newest_first else 1
    table = read(tmp_path_factory.mktemp("dst"), truth.tz_convert(zone).strftime("%F %T")[::order], zone)
    assert list(table.frame.index) == list(truth)
    assert table.frame["value"][::order].is_monotonic_increasing


def test_hourly_rows_in_the_repeated_hour(tmp_path):
    table = read(tmp_path, [f"2024-10-27 0{hour}:00" for hour in (1, 2, 2, 3)], BERLIN)
    assert list(table.frame.index.hour) == [23, 0, 1, 2]


def test_a_file_that_starts_in_the_second_pass_of_the_repeated_hour(tmp_path):
    table = read(tmp_path, ["2024-10-27 02:58", "2024-10-27 02:59", "2024-10-27 03:00"], BERLIN)
    assert clock_times(table)[0] == "2024-10-27 01:58:00"


def test_a_clock_that_ignores_daylight_saving(tmp_path):
    spring = read(tmp_path, pd.date_range("2024-03-31 01:00", periods=18, freq="10min"), BERLIN)
    assert list(spring.frame.index) == list(pd.date_range("2024-03-31", periods=18, freq="10min", tz=UTC))
    assert "ignores daylight saving" in notes(spring)[-1]
    autumn = read(tmp_path, pd.date_range("2024-10-27 01:00", periods=18, freq="10min"), BERLIN)
    assert len(autumn.frame) == 18
    assert "leaves a gap" in notes(autumn)[-1]


def test_zones_by_name_or_offset():
    winter = pd.Timestamp("2024-01-01").to_pydatetime()
    for name, hours in {"Asia/Shanghai": 8, "UTC+8": 8, "-03:30": -3.5, "utc": 0}.items():
        assert find_zone(name).utcoffset(winter).total_seconds() == hours * 3600
    for name in ("Mars/Olympus", "Europe", "", "+99"):
        with pytest.raises(InputError, match="--timezone"):
            find_zone(name)
