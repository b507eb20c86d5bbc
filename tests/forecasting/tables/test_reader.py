import csv
import io
import random
import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecasting.errors import InputError
from forecasting.tables.options import TableOptions
from forecasting.tables.reader import join_frames, read_table
from forecasting.tables.source import MAX_BYTES
from tests.forecasting.tables.saving import clock_times, notes, save

TIMES = ["2024-01-31 14:05:00", "2024-01-31 14:06:00", "2024-01-31 14:07:00"]
ROWS = f"{TIMES[0]},45.5,23.1\n{TIMES[1]},46.0,23.2\n{TIMES[2]},46.5,23.3\n"
HEADER = "Time,RH,Temp\n"
CLEAN = HEADER + ROWS


def assert_clean(table, headers=("RH", "Temp")):
    assert clock_times(table) == TIMES
    assert table.frame[list(headers)].to_numpy().tolist() == [[45.5, 23.1], [46.0, 23.2], [46.5, 23.3]]


def minutes(count):
    start = datetime(2024, 1, 31, tzinfo=UTC)
    return [f"{start + timedelta(minutes=i):%F %T},{45 + i % 7 / 2},23.{i % 10}\n" for i in range(count)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.rstrip(),
        "sep=,\n" + CLEAN,
        "Chamber 3, hall A\n\n" + CLEAN + "\nTotal,138,69.6\nSource: panel\n",
        "Started,2024-01-31 14:00\nSamples,3,Interval,60\nTime zone,local\n" + CLEAN,
        "2024-01-31,Chamber 3\nMax,46.5,23.3\n" + CLEAN + "Min,1,2\nMax,3,4\nMean,2,3\nSum,5,6\n",
        ",Air,\n" + CLEAN,
        CLEAN.replace("\n", ",\n") + ",,,\n",
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   ").replace("Time", "Date Time"),
        CLEAN.replace(",46.0", ",46.0\0\0") + "\x1a",
        CLEAN.replace("23.2", "23.2,door opened"),
        CLEAN + CLEAN,
        "Time\tRH\tTemp\n" + ROWS,
        CLEAN.replace(",", "   ").replace("Time", "Date/Time"),
        HEADER + ROWS.replace(" ", ","),
        "Timestamp RH Temp\n" + ROWS.replace(" 14:", " 2:").replace(":00,", ":00 PM,").replace(",", " "),
        "RH,Temp\n" + ROWS,
        "Time,RH,Temp,\n" + "".join(f"{i},{row}" for i, row in enumerate(ROWS.splitlines(True))),
        "Time,RH,Temp,\n1,45322.586806,45.5,23.1\n2,45322.5875,46,23.2\n3,45322.588194,46.5,23.3\n",
        HEADER + "".join(f'"{i}",{row}' for i, row in enumerate(ROWS.splitlines(True))),
    ],
)
def test_layouts(tmp_path, text):
    assert_clean(read_table(save(tmp_path, text)))


@pytest.mark.parametrize(
    ("above", "headers"),
    [
        ("Time,RH,Temp\n,%,°F\n", ("RH (%)", "Temp (°F)")),
        ("Time,Humidity,\n,PV,SV\n", ("Humidity (PV)", "Humidity (SV)")),
        ("Time,Float,Float\n", ("Float", "Float #2")),
        ("", ("column 2", "column 3")),
    ],
)
def test_headers_are_completed_and_made_distinct(tmp_path, above, headers):
    assert_clean(read_table(save(tmp_path, above + ROWS)), headers)


@pytest.mark.parametrize(
    ("header", "encodings"),
    [
        ("时间,湿度,温度(℃)", ["gbk", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]),
        ("時間,濕度,溫度", ["gbk"]),
        ("Time,RH,Temp °F", ["latin-1", "utf-8"]),
        ("time,rh,N° de sonde", ["latin-1", "utf-8"]),
        ("Date,Humidité,Température (°C)", ["cp1252"]),
    ],
)
@pytest.mark.parametrize("rows", [3, 3000])
def test_encodings(tmp_path, header, encodings, rows):
    for encoding in encodings:
        table = read_table(save(tmp_path, f"{header}\r\n" + "".join(minutes(rows)), encoding=encoding))
        assert list(table.frame) == header.split(",")[1:], encoding
        assert len(table.frame) == rows


def test_aligned_headers_may_have_spaces_in_them(tmp_path):
    text = "Date and time   Rel hum (%)   Air temp\n" + ROWS.replace(",", "   ")
    assert_clean(read_table(save(tmp_path, text)), ("Rel hum (%)", "Air temp"))


def test_decimal_commas_among_commas_are_joined_only_where_that_is_certain(tmp_path):
    options = TableOptions(decimal="comma")
    assert_clean(read_table(save(tmp_path, CLEAN.replace(".", ",")), options))
    table = read_table(save(tmp_path, CLEAN.replace(".", ",") + "2024-01-31 14:08:00,47,23,4\n"), options)
    assert_clean(table)
    assert "1 row with more fields than headers" in notes(table)[0]


def test_a_named_encoding(tmp_path):
    path = save(tmp_path, "時間,濕度,溫度\n" + ROWS, encoding="big5")
    assert_clean(read_table(path, TableOptions(encoding="big5")), ("濕度", "溫度"))
    with pytest.raises(InputError, match="--encoding big6"):
        read_table(path, TableOptions(encoding="big6"))


def test_each_dropped_row_is_counted_with_its_reason(tmp_path):
    rows = minutes(400)
    rows[350:350] = [
        "\n",
        rows[349],
        "power failure\n",
        rows[0].strip() + ",7\n",
        rows[0].strip() + ",1,2,3\n",
    ]
    table = read_table(save(tmp_path, HEADER + "".join(rows) + "2024-01-31 07:00:00,4"))
    assert len(table.frame) == 400
    assert notes(table) == [
        "Dropped the last row, which is cut off.",
        "Dropped 2 rows with more fields than headers (first: line 355).",
        "Dropped 1 blank row.",
        "Dropped 1 row with no readable time in 'Time' (first: line 354).",
        "Dropped 1 row repeating an earlier one.",
    ]


def test_a_last_row_cut_within_its_last_number_is_dropped(tmp_path):
    assert len(read_table(save(tmp_path, HEADER + "".join(minutes(30))[:-4])).frame) == 29


def test_a_short_row_is_dropped_only_if_its_last_number_is_cut(tmp_path):
    rows = minutes(100)
    rows[40], rows[50] = rows[40][:21] + "\n", rows[50][:20] + "80.0\n"
    table = read_table(save(tmp_path, HEADER + "".join(rows)))
    assert (len(table.frame), table.frame["RH"].min(), table.frame["RH"].max()) == (99, 45, 80)
    assert "1 row cut off within a number (first: line 42)" in notes(table)[0]


def test_rows_that_disagree_at_one_time_are_both_kept(tmp_path):
    table = read_table(save(tmp_path, CLEAN + f"{TIMES[1]},80,23.2\n"))
    assert table.frame["RH"].tolist() == [45.5, 46, 80, 46.5]


def test_rows_above_a_repeated_header_are_kept(tmp_path):
    rows = minutes(30)
    without_temp = [row[:25] + "\n" for row in rows[:5]]
    frame = read_table(save(tmp_path, "".join([HEADER, *without_temp, HEADER, *rows[5:]]))).frame
    assert frame.count().tolist() == [30, 25]


def test_a_long_start_without_readings_is_kept(tmp_path):
    rows = minutes(500)
    empty = [row[:19] + ",,\n" for row in rows[:400]]
    frame = read_table(save(tmp_path, HEADER + "".join(empty + rows[400:]))).frame
    assert (len(frame), frame["RH"].count()) == (500, 100)


def test_text_far_down_a_long_file_spoils_only_its_cell(tmp_path):
    rows = minutes(1440) * 200
    rows[-1] = "2024-02-01 00:00:00,ERR,20\n"
    frame = read_table(save(tmp_path, HEADER + "".join(rows))).frame
    assert (len(frame), frame["RH"].count(), frame["RH"].max()) == (1441, 1440, 48)


def test_overlapping_files_join_by_header(tmp_path):
    later = save(tmp_path, f"Temp;RH;Time\n23,2;46;{TIMES[1]}\n23,3;46,5;{TIMES[2]}\n", "b.csv")
    tables = [
        read_table(path) for path in (later, save(tmp_path, "".join(CLEAN.splitlines(True)[:3]), "a.csv"))
    ]
    said = []
    assert_clean(replace(tables[0], frame=join_frames([table.frame for table in tables], said)))
    assert list(map(str, said)) == ["Dropped 1 row repeating another file."]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Chamber 3"])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "log.xlsx")
    return folder / "log.xlsx"


def test_workbooks(tmp_path):
    cells = [(datetime.fromisoformat(t), float(rh), float(c)) for t, rh, c in csv.reader(io.StringIO(ROWS))]
    joined = [["Title"], [], ["Time", "RH", "Temp"], *cells]
    apart = [["Date", "Time", "RH", "Temp"], *([t.date(), t.time(), str(rh), c] for t, rh, c in cells)]
    assert_clean(read_table(workbook(tmp_path, data=joined)))
    path = workbook(tmp_path, one=joined, two=apart)
    assert_clean(read_table(path, TableOptions(sheet="two")))
    for sheet in (None, "three"):
        with pytest.raises(InputError, match=r"(?=.*'one', 'two').*--sheet"):
            read_table(path, TableOptions(sheet=sheet))


def test_the_content_counts_not_the_extension(tmp_path):
    assert_clean(read_table(save(tmp_path, CLEAN.replace(",", "\t"), "text.xls")))
    with zipfile.ZipFile(tmp_path / "run.dat", "w") as archive:
        archive.writestr("data", "1,1706709900000,45.5\n2,1706709905000,46\n3,1706709910000,47\n")
    table = read_table(tmp_path / "run.dat")
    assert (clock_times(table)[0], table.frame["column 3"].tolist()) == (TIMES[0], [45.5, 46, 47])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (HEADER.encode(), "no rows of readings"),
        (random.Random(0).randbytes(5000), "not a text file"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500) + bytes(range(256)) * 9, "old .xls"),
        (b"PK\x03\x04 cut short", "damaged"),
        (CLEAN.replace(".", ",").encode(), "5 fields under 3 headers"),
        (f"when,RH\n{TIMES[0]},45,5\n".encode(), "3 fields under 2 headers"),
        (f"#,Time,RH\n1,{TIMES[0]},45,5\n".encode(), "4 fields under 3 headers"),
        ((CLEAN + "Time,Temp,RH\n" + ROWS).encode(), "columns change at line 5"),
        ((CLEAN + f'{TIMES[0]},"45\n' + ROWS).encode(), "quotation mark"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "log.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"log.csv: .*{cause}"):
        read_table(tmp_path / "log.csv")


def test_a_workbook_damaged_anywhere_is_read_whole_or_refused(tmp_path):
    path = workbook(tmp_path, data=[["Time", "RH", "Temp"], *csv.reader(io.StringIO(ROWS))])
    whole = path.read_bytes()
    for place in range(4, len(whole), 149):
        path.write_bytes(whole[:place] + b"\xff\x00\x7f" + whole[place + 3 :])
        try:
            assert_clean(read_table(path))
        except InputError as error:
            assert "log.xlsx" in str(error)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 1,000 MB"):
        read_table(tmp_path / "huge.csv")


@given(
    start=st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)),  # noqa: DTZ001
    step=st.sampled_from([1, 60, 3600, 86400]),
    hundredths=st.lists(st.none() | st.integers(-500_000, 500_000), min_size=3, max_size=30),
    form=st.sampled_from(
        ["%F %T", "%d/%m/%Y %T", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y~%T", "%Y年%m月%d日 %T", "%d %b %Y %T"]
    ),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gbk"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    habits=st.sets(
        st.sampled_from(["title", "footer", "quotes", "reversed", "repeats", "blanks", "grouped"])
    ),
)
def test_any_mix_of_habits_reads_as_the_clean_file_or_asks_for_the_date_order(
    tmp_path_factory, start, step, hundredths, form, marks, encoding, line_end, habits
):
    times = [start.replace(microsecond=0) + timedelta(seconds=step * i) for i in range(len(hundredths))]
    values = [None if each is None else each / 100 for each in hundredths]
    swap = str.maketrans(".,", ",." if marks[1] == "," else ".,")
    style = ",.2f" if "grouped" in habits else ".2f"
    rows = [
        [*time.strftime(form).split("~"), "" if value is None else format(value, style).translate(swap)]
        for time, value in zip(times, values, strict=True)
    ]
    rows = rows[::-1] if "reversed" in habits else rows
    rows[1:1] = rows[:1] * ("repeats" in habits) + [[]] * ("blanks" in habits)
    header = ["日期", "时间", "湿度"][-len(rows[0]) :]
    rows = (
        [["试验箱记录"], []] * ("title" in habits) + [header, *rows] + [["数据来源"]] * ("footer" in habits)
    )
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if "quotes" in habits else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=marks[0], lineterminator=line_end, quoting=quoting).writerows(rows)
    path = save(tmp_path_factory.mktemp("habits"), text.getvalue(), encoding=encoding)
    try:
        frame = read_table(path).frame
    except InputError as error:
        assert "--date-order" in str(error)
        assert max(time.day for time in times) <= 12
        frame = read_table(path, TableOptions(date_order="mdy" if form.startswith("%m") else "dmy")).frame
    assert list(frame.index) == times
    assert frame["湿度"].fillna(1e9).tolist() == pytest.approx([1e9 if v is None else v for v in values])


@given(
    edits=st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.text('\n\r\t ,;".:-/09aZ°日', max_size=3)), max_size=6
    )
)
def test_a_damaged_file_gives_a_sorted_table_or_a_message(tmp_path_factory, edits):
    text = CLEAN
    for place, insertion in edits:
        text = text[:place] + insertion + text[place + 2 :]
    try:
        table = read_table(save(tmp_path_factory.mktemp("damaged"), text), zone=UTC)
    except InputError as error:
        assert "log.csv" in str(error)
    else:
        assert table.frame.index.is_monotonic_increasing
