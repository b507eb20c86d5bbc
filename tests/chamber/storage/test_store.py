from math import nan

import numpy as np
import pytest

from chamber.records import Event, Forecast, Prediction, Second
from chamber.storage import recorder, schema
from chamber.storage.integrity import verify
from chamber.storage.recorder import Recorder, record_now
from chamber.storage.store import Store
from forecasting.errors import InputError
from tests.chamber.samples import steady_minutes

RH = ("chamber_rh",)


def seconds(times):
    return [Second(time, RH, [45.12]) for time in times]


def test_records_come_back_as_they_went_in(store):
    forecast = Forecast(60, 1260, "model", 3, Prediction(45.1, None, None, 45.0, (45.05, 45.1)))
    event = Event(60, "note", "'); DROP TABLE records; -- 湿度")
    record_now(store, "a", [forecast, event, *seconds([1, 2])])
    assert store.records(Forecast, "a") == [forecast]
    assert store.latest(Event, "a") == event
    assert store.seconds("a", after=1).values.tolist() == [[45.12]]
    assert store.records(Event, "b") == []
    assert store.db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_channels_may_change_from_one_start_to_the_next(store):
    record_now(store, "a", [Second(1, ("x", "y"), [1.0, 2.0]), Second(2, ("z", "x"), [3.0, 4.0])])
    stored = store.seconds("a")
    assert stored.channels == ("x", "y", "z")
    np.testing.assert_array_equal(stored.values, [[1, 2, nan], [4, nan, 3]])


def test_nothing_stored_is_overwritten(store):
    record_now(store, "a", [*seconds([1]), Second(1, RH, [99.0])])
    assert store.seconds("a").values.tolist() == [[45.12]]


def test_a_newer_or_damaged_store_is_refused_untouched(store, tmp_path):
    store.db.execute(f"PRAGMA user_version = {schema.VERSION + 1}")
    with pytest.raises(InputError, match="newer release"):
        Store.open(tmp_path)
    damaged = tmp_path / "damaged" / "chamber.db"
    damaged.parent.mkdir()
    damaged.write_text("not a database " * 100)
    with pytest.raises(InputError, match="restore a backup"):
        Store.open(damaged.parent)
    assert damaged.read_text() == "not a database " * 100


def test_a_full_store_holds_records_back_and_says_what_it_had_to_drop(store, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_HELD", 500)
    writer = Recorder(store)
    store.db.execute("PRAGMA max_page_count = 1")
    writer.add("a", [*seconds(range(1, 801)), *steady_minutes(13)], engine={"minute": 780})
    assert not writer.flush()
    assert (writer.unstored, writer.lost) == (513, 300)
    assert "full" in writer.error

    store.db.execute("PRAGMA max_page_count = 1000000")
    assert writer.flush()
    assert store.seconds("a").times.tolist() == list(range(301, 801))
    assert len(store.minutes("a").times) == 13
    assert store.state(dict, "a", "engine") == {"minute": 780}
    assert (writer.unstored, writer.lost) == (0, 300)
    assert verify(store).ok


def test_a_command_that_meets_a_full_store_gets_a_message(store, tmp_path):
    store.db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(InputError, match=r"chamber\.db: database or disk is full"), store:
        store.save_state("a", "large", "x" * 100_000)
