import time

import pytest

from chamber.storage.integrity import verify
from chamber.storage.trail import Entry, add_entry, entries


def test_entries_are_numbered_and_selected(store):
    first = add_entry(store, "a", "note", "李", {"text": "门", "at": (1, 2)}, effective=50, time=100)
    second = add_entry(store, "b", "import", "Li", {}, time=200)
    assert first == Entry(1, 100, "a", "note", "李", 50, {"text": "门", "at": [1, 2]})
    assert (second.number, second.effective) == (2, 200)
    assert entries(store) == [first, second]
    assert entries(store, "a") == entries(store, actions=["note"]) == [first]
    assert entries(store, after=100) == [second]
    assert verify(store).ok


def test_an_entry_stands_or_falls_with_its_callers_transaction(store):
    with pytest.raises(KeyError), store.writing():
        add_entry(store, "a", "note", "Li", {})
        raise KeyError
    with store.writing():
        add_entry(store, "a", "kept", "Li", {})
    assert [(each.number, each.action) for each in entries(store)] == [(1, "kept")]
    assert verify(store).ok


YEAR = 365 * 86400


def test_what_was_entered_under_a_clock_far_ahead_counts_from_when_that_was_put_right(store):
    now = int(time.time())
    add_entry(store, "a", "before", "Li", {}, time=now - 900)
    add_entry(store, "a", "stray", "Li", {}, time=now + YEAR)
    add_entry(store, "a", "dated by hand", "Li", {}, now - 800, time=now + YEAR)
    assert all(now <= each.time <= time.time() for each in entries(store)[1:])
    add_entry(store, "b", "after", "Li", {}, time=now - 600)
    add_entry(store, "a", "a little behind", "Li", {}, time=now - 660)
    times = [(each.time - now, each.effective - now) for each in entries(store, "a")]
    assert times == [(-900, -900), (-600, -600), (-600, -800), (-660, -660)]
    assert entries(store, after=now) == []
