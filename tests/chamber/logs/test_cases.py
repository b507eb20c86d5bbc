"""Files in the shape of real exports, with made-up values, and others of their kinds."""

from pathlib import Path

import pytest

from chamber.logs.options import LogOptions
from chamber.logs.reader import read_log
from forecasting.errors import InputError
from tests.chamber.logs.judging import assert_clean, outcome, report, rows, run, write

CASES = Path(__file__).with_name("cases")
WIDE_LIMITS = "--rh", 50, "--rh-tolerance", 5, "--temp", 23, "--temp-tolerance", 2


@pytest.mark.parametrize(
    "command",
    [
        "time-before-date.csv",
        "spanish-clock.csv",
        "labelled-values.txt",
        "units-row.csv",
        "unit-columns.csv",
        "french-headers.csv",
        "two-instruments.csv --only probe=A",
        "clock-reset.csv --from 2026-03-16T09:00",
    ],
)
def test_cases_that_are_clean(command):
    name, *options = command.split()
    assert_clean(report(CASES / name, *options))


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("home-assistant-two-sensors.csv", "09:00"),
        ("influxdb-long.csv", "09:00"),
        ("data-and-events-sheets.xlsx", "14:00"),
        ("slash-between-date-and-time.xls --date-order dmy", "09:00"),
        ("hash-before-date.txt", "09:00"),
        ("aligned-columns.log", "09:00"),
    ],
)
def test_twelve_minutes_as_other_programs_export_them(command, start):
    name, *options = command.split()
    result = run("report", CASES / name, *options, *WIDE_LIMITS)
    rh, temp = (result["channels"][name]["statistics"] for name in ("chamber_rh", "chamber_temp"))
    assert (result["verdict"], result["start"][:16]) == ("pass", f"2025-03-18T{start}")
    assert (rh["readings"], rh["mean"], temp["readings"], temp["mean"]) == (12, 50.2, 12, 23)


def test_a_decimal_comma_in_a_comma_separated_row():
    command = "report", CASES / "ibutton-decimal-comma.csv", "--date-order", "dmy", *WIDE_LIMITS
    with pytest.raises(InputError, match="--decimal comma"):
        run(*command)
    rh = run(*command, "--decimal", "comma")["channels"]["chamber_rh"]["statistics"]
    assert (rh["readings"], rh["mean"]) == (12, 50.212)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("side-notes.csv", ("fail", 60, 52)),
        ("flagged-cells.csv", ("fail", 20, 100)),
        ("empty-chamber-column.csv", ("inconclusive", None, None)),
    ],
)
def test_cases_that_must_not_pass(name, expected):
    assert outcome(report(CASES / name)) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two-instruments.csv", r"'probe' \('A', 'B'\).*--only probe=A"),
        ("clock-reset.csv", "leap from 2000-01-01 to 2026-03-16.*--from"),
        ("damaged.xlsx", "damaged"),
    ],
)
def test_cases_that_are_refused(name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        report(CASES / name)


def test_what_the_reports_on_the_cases_say():
    assert "'Chamber RH' is empty" in " ".join(report(CASES / "empty-chamber-column.csv")["remarks"])
    assert report(CASES / "french-headers.csv")["columns"]["chamber_rh"] == "Mesure HR"
    spanish = report(CASES / "spanish-clock.csv")
    assert (spanish["start"][11:16], spanish["end"][11:16]) == (
        "11:50",
        "12:10",
    )  # 12:09 stands for its minute


@pytest.mark.parametrize(
    "form",
    [
        "{time:%F %T} Temp={temp}*C Humidity={rh}%",
        "{time:%F %T} T= {temp} 'C RH= {rh} %RH Td= 10.52 'C P= 1003.8 hPa",
        "[{time:%d/%m/%Y %I:%M:%S %p}] INFO Temperature: {temp} C, Humidity: {rh} %",
        "{time:%FT%T}Z,T:{temp}C,H:{rh}%",
        "{i} | Date={time:%d.%m.%Y} | Time={time:%T} | Chamber Temp={temp} | Chamber RH={rh}",
        "{time:%Y年%m月%d日 %T} 温度：{temp}℃，湿度：{rh}%RH",
        "{time:%Y/%m/%d %T} 温度{temp}℃ 湿度{rh}%",
        "{time:%H:%M %d/%b/%Y}\tTempérature : {temp} °C\tHumidité : {rh} %",
        "{time:%d/%m/%Y;%T};Temperatura {temp} ºC;Humedad {rh} %HR",
        "{time:%F %T} CH1:{temp}°C CH2:{rh}%",
        "{time:%a %b %d %T %Y} Temperature(C):{temp} Humidity(%RH):{rh}",
        '{{"time": "{time:%FT%T}+00:00", "temp": {temp}, "rh": {rh}, "probe": "A"}}',
        "ts={time:%s} temp={temp} rh={rh}",
        "{time:%F %T},{temp} °C,{rh} %RH",
        "{time:%F %T} {temp}°C {rh}%",
        "{time:%F %T} {temp} C {rh} %",
        "{time:%F %T},{rh},%RH,{temp},°C",
        "{time:%F %T} Temp {temp} RH {rh}",
        "{time:%F %T},Temperature,{temp},Humidity,{rh}",
        "{time:%F %T} T:{temp} H:{rh}",
        "{time:%F %T} Humidity: {rh}%  Temperature: {temp}°C 73.4°F  Heat index: 22.5°C 72.5°F",
    ],
)
def test_values_that_carry_their_labels_or_units(tmp_path, form):
    assert_clean(report(write(tmp_path, *rows(form))))


def test_labelled_values_go_by_label_not_by_place(tmp_path):
    changes = {3: "{time:%d.%m.%Y %T}; Feuchte: {rh} %; Temperatur: {temp} °C"}
    lines = rows("{time:%d.%m.%Y %T}; Temperatur: {temp} °C; Feuchte: {rh} %", changes=changes)
    lines = [line[:20] + line[20:].replace(".", ",") for line in lines]
    lines[6] = f"\x1b[32m{lines[6]}\x1b[0m"
    above = "Logger gestartet, Intervall: 60", "Exportiert: 14.04.2020"
    assert_clean(report(write(tmp_path, *above, *lines, encoding="cp1252")))


@pytest.mark.parametrize(
    ("above", "form"),
    [
        (
            "Date/Time,Date/Time,No.1,No.2\nDate/Time,Date/Time,TR-7 Ch.1,TR-7 Ch.2\n,,C,%",
            "{time:%F %T},46097.{i:03},{temp},{rh}",
        ),
        ("No.,Date&Time,ms,CH1,CH2\nNO.,Time,ms,degC,%", "{i},{time:%Y/%m/%d %T},0,+{temp},+{rh}"),
        ("Zeit;Kanal 1;Kanal 2\n\n;[°C];[%rF]", "{time:%d.%m.%Y %T};{temp};{rh}"),
        ("Date;Voie 1;Voie 2\nUnité;°C;%HR", "{time:%d/%m/%Y %T};{temp};{rh}"),
        ("时间,通道1,通道2\n单位,℃,%", "{time:%F %T},{temp},{rh}"),
        ("time,1,2\n,°C,%RH", "{time:%F %T},{temp},{rh}"),
        (",°C,%\ntime,Ch1,Ch2", "{time:%F %T},{temp},{rh}"),
        (
            ",Time,1,2\nS/N,,000001,000001\nType,,Ultra,Ultra\nProperty,,Temperature,Humidity",
            "{i},{time:%F %T},{temp} °C,{rh} %RH",
        ),
        ("[#H]\nDate\tTime\tHumidity\tTemperature\n\t\t\t\n[#D]\t\t\t", "{time:%d/%m/%Y\t%T}\t{rh}\t{temp}"),
        (
            "Data Starts:,09:00 16/Mar/2026\n\nTime, Temperature (C),Humidity (RH(%)),",
            "{time:%T %d/%b/%Y},{temp},{rh},",
        ),
        (
            "Position\tDate\tTime\tCh1_Value\tCh1_unit\tCh2_Value\tCh2_unit",
            "{i}\t{time:%Y/%m/%d\t%T}\t{rh:08.1f}\t%RH   \t{temp:08.2f}\tDegree_C ",
        ),
        ("Zeit;Einheit;Wert;Einheit;Wert", "{time:%F %T};°C;{temp};%rF;{rh}"),
        ("时间,数值,单位,数值,单位,数值,单位", "{time:%F %T},{temp},℃,{rh},%,10.5,DP C"),
        ("time,temp,rh,unit", "{time:%F %T},{temp},{rh},C"),
        ("Time,Value1,Value2,Unit1,Unit2", "{time:%F %T},{rh},{temp},%RH,°C"),
        ("Date,Value,Unit,Value,Unit", "{time:%F %T},{rh},%RH,{temp},AMTemp C"),
        ("Time,CH1,CH2\nSerial,1234,1235\nUnits,°C,%RH", "{time:%F %T},{temp},{rh}"),
        ("TIMESTAMP,Ch1,Ch2\nTS,Deg C,%\n,Smp,Smp", "{time:%F %T},{temp},{rh}"),
        ("Time,Input 1,Input 2\n,Celsius,Percent", "{time:%F %T},{temp},{rh}"),
        ("Zeit;T_ist;RF_soll;RF_ist", "{time:%d.%m.%Y %H.%M};{temp};50;{rh}"),
        ("Zeit;Temp.-Istw.;Feuchte-Sollw.;Feuchte-Istw.", "{time:%H:%M on %d %b %Y};{temp};50;{rh}"),
        ("Date;Mes T°;Csg HR;Mes HR", "{time:%d/%m/%Y %Hh%Mmin%Ss};{temp};50;{rh}"),
        (
            "时间,温度过程值,湿度预设值,湿度过程值",
            "{time:%a %b %d %Y %T} GMT+0000 (Greenwich),{temp},50,{rh}",
        ),
    ],
)
def test_headers_and_units_as_loggers_lay_them_out(tmp_path, above, form):
    assert_clean(report(write(tmp_path, above, *rows(form))))


def test_paths_and_options_may_be_strings():
    path = str(CASES / "two-instruments.csv")
    log = read_log(path, LogOptions(only="probe=A", columns="chamber_rh=humidity", timezone="UTC"))
    assert len(log.series.times) == 20
    times = read_log([str(CASES / "units-row.csv")], LogOptions(timezone="UTC+8")).series.times
    assert times[0] % 86_400 == 3600
    with pytest.raises(InputError, match="one of point, comma"):
        LogOptions(decimal=",")


def test_fahrenheit_in_a_column_of_units(tmp_path):
    path = write(tmp_path, "time,Temp,RH,Temp Unit", *rows("{time:%F %T},73.4,{rh},F"))
    assert report(path)["channels"]["chamber_temp"]["statistics"]["mean"] == 23


@pytest.mark.parametrize("cells", [("{temp} °C", "73.4 °F"), ("{temp},DEGREE C", "73.4,DEGREE F")])
def test_a_unit_that_changes_is_refused(tmp_path, cells):
    usual, late = (f"{{time:%F %T}},{{rh}},{cell}" for cell in cells)
    with pytest.raises(InputError, match="changes between '°C', '°F'"):
        report(write(tmp_path, *rows(usual, changes={19: late})))


def test_two_columns_in_percent_are_not_guessed_between(tmp_path):
    with pytest.raises(InputError, match=r"any of 'Ch2 \(%\)', 'Ch3 \(%\)'"):
        report(write(tmp_path, "time,Ch1,Ch2,Ch3", ",°C,%,%", *rows("{time:%F %T},{temp},{rh},80")))
