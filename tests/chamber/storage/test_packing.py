"""Packing changes nothing that can be read."""

import numpy as np
import pytest

from chamber.config.root import Config
from chamber.config.standards import find_standard
from chamber.minutes import downsample
from chamber.records import Alarm, Health, Score, Second
from chamber.storage import blocks, feed, packing
from chamber.storage.imports import add_history, withdraw
from chamber.storage.integrity import verify
from chamber.storage.packing import trim_seconds
from chamber.storage.recorder import Recorder, record_now
from chamber.storage.runs import start_run, stop_run
from chamber.storage.store import Store
from tests.chamber.storage.made import CHANNELS, START, comparable, readings, record

DAY = 86400
KEEP_A_DAY = Config.model_construct(keep_seconds_days=1)


def everything(store):
    spans = (None, None), (START - 1000, START + 61), (START + 1799, START + 1801)
    return [
        *(vars(read("hall-b", *span)) for read in (store.seconds, store.minutes) for span in spans),
        *(store.records(kind, "hall-a", *span) for kind in (Score, Alarm) for span in spans),
        vars(store.latest_minutes("hall-a", 70, START + 2000)),
        [store.span("hall-a"), store.last_second(), store.latest(Score, "hall-b"), store.channels("hall-a")],
        store.latest(Health, ""),
    ]


def fed(store, table, cursor=0):
    rows = []
    while len(more := feed.read_after(store, table, rows[-1][0] if rows else cursor, 97)) == 97:
        rows += more
    return rows + more


def test_a_packed_store_reads_and_feeds_as_a_loose_one(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "WINDOW_IDS", 1000)
    with Store.create(tmp_path / "packed") as packed, Store.create(tmp_path / "loose") as loose:
        record(packed, START - 3900, 130)  # over midnight
        record(loose, START - 3900, 130, packs=False)
        counts = [each.db.execute("SELECT count(*) FROM minutes").fetchone()[0] for each in (packed, loose)]
        assert counts == [20, 260]
        np.testing.assert_equal(everything(packed), everything(loose))
        assert fed(packed, "seconds") == fed(loose, "seconds")
        # A block of seconds takes an id of its own, so those of minutes and records differ.
        for table in ("minutes", "records"):
            one, other = ([row for _, *row in comparable(fed(each, table))] for each in (packed, loose))
            assert one == other


def test_a_cursor_keeps_its_place_while_its_rows_are_packed(store):
    record(store, START, 10)
    before = {table: fed(store, table) for table in feed.TABLES}
    record(store, START + 600, 60)
    with Store.open(store.data_dir) as later:
        for table, rows in before.items():
            assert comparable(fed(later, table, rows[4][0])[: len(rows) - 5]) == comparable(rows[5:])


def test_more_chambers_than_fit_a_row_keep_their_own_readings(store):
    names, recorder = [f"c{number}" for number in range(blocks.TICK_CHAMBERS + 3)], Recorder(store)
    for time in (1, 2):
        for number, name in enumerate(names):
            recorder.add(name, [Second(time, CHANNELS[: 1 + number % 2], [number, time][: 1 + number % 2])])
        recorder.flush()
    for _ in range(2):
        assert store.seconds("c49").values.tolist() == [[49, 1], [49, 2]]
        assert [(row[0], row[1]) for row in fed(store, "seconds")] == list(enumerate(names * 2, 1))
        packing.pack_seconds(store)


def test_runs_of_seconds_in_one_commit_keep_their_times_gaps_and_channels(store):
    times = {"a": [*range(1, 2001), 2005], "b": [*range(1, 2001), 2005], "c": [3, 4, 9]}
    recorder = Recorder(store)
    for name, own in times.items():
        recorder.add(
            name, [Second(time, CHANNELS[: 1 + (time > 3)], [time, 23][: 1 + (time > 3)]) for time in own]
        )
    recorder.flush()
    for _ in range(2):
        rows = fed(store, "seconds")
        assert [row[0] for row in rows] == list(range(1, 4006))
        for name, own in times.items():
            assert [row[2].time for row in rows if row[1] == name] == own
            assert store.seconds(name).column("chamber_rh").tolist() == own
        assert store.seconds("b", 900, 905).times.tolist() == [901, 902, 903, 904, 905]
        assert verify(store).ok
        packing.pack_seconds(store)


def test_a_measured_minute_stands_before_one_that_was_imported_first(store):
    add_history(store, "hall-a", downsample(readings(START - 120, START + 60, seed=9)), "typed.csv", START)
    record(store, START, 2)
    minutes = store.minutes("hall-a")
    assert minutes.imported.tolist() == [True, True, False, False]
    np.testing.assert_array_equal(minutes.mean[2:], downsample(store.seconds("hall-a")).mean)
    assert minutes.select(["chamber_rh"]).rows(slice(1, 3)).imported.tolist() == [True, False]


def test_a_withdrawn_import_is_read_by_nothing_and_another_can_take_its_place(store):
    old = downsample(readings(START - 600, START))
    withdraw(store, add_history(store, "hall-a", old, "wrong.csv", START).number, "Li")
    assert (store.span("hall-a"), store.channels("hall-a"), fed(store, "minutes")) == (None, (), [])
    assert len(store.latest_minutes("hall-a", 5).times) == 0
    assert add_history(store, "hall-a", old, "right.csv", START).data["minutes"] == 10
    assert verify(store).ok


def three_quarters_of_an_hour(store, start):
    record(store, start, 45, ["hall-a"])
    packing.pack_seconds(store)


def test_no_second_is_trimmed_by_default_nor_inside_a_run_nor_before_influxdb_has_it(store):
    three_quarters_of_an_hour(store, START)
    start_run(store, "hall-a", START + 1000, "MDF", "Li", None, find_standard("en717-1"))
    stop_run(store, "hall-a", START + 1100)
    later = START + 400 * DAY
    assert trim_seconds(store, Config.model_construct(), later) == 0
    forwarding = KEEP_A_DAY.model_copy(update={"influxdb": object()})
    feed.move_cursor(store, "influxdb.seconds", 1000)
    assert trim_seconds(store, forwarding, later) == 900
    assert trim_seconds(store, KEEP_A_DAY, later) == 900
    assert store.seconds("hall-a").times.tolist() == list(range(START + 901, START + 1801))
    assert (len(store.minutes("hall-a").times), store.last_second()) == (45, START + 2700)
    assert store.unreadable == set()
    assert verify(store).ok
    record_now(store, "hall-a", [second := Second(later, CHANNELS, [45.0, 23.0])])
    assert fed(store, "seconds", 1800) == [(2701, "hall-a", second)]


@pytest.mark.parametrize(("kept_s", "trimmed"), [(DAY, 0), (3600, 1800)])
def test_the_daemon_counts_the_time_recorded_since_so_a_jump_of_the_clock_ages_nothing(
    store, kept_s, trimmed
):
    three_quarters_of_an_hour(store, START)
    three_quarters_of_an_hour(store, START + 365 * DAY)
    assert trim_seconds(store, Config.model_construct(keep_seconds_days=kept_s / DAY)) == trimmed
