"""A lab as release 0.2.0 left it, after lockstep with control on in two chambers.

In hall-a the chiller is failing: its fault is acknowledged, and a test is open. In hall-b control is paused,
and a report has been issued on a finished test.
"""

import json
import shutil
from pathlib import Path

import pytest

from chamber import lockstep
from chamber.config.load import load_config
from chamber.minutes import downsample
from chamber.records import Alarm, Second
from chamber.runtime.resuming import CACHE, ENGINE, resume, return_to_true_time, saved_parts, stored_state
from chamber.series import Series
from chamber.storage.imports import add_history
from chamber.storage.integrity import verify
from chamber.storage.recorder import record_now
from chamber.storage.runs import running
from chamber.storage.store import Store
from chamber.storage.trail import entries, last_entry

RELEASED = Path(__file__).parents[1] / "storage" / "released" / "0.2.0-lab.zip"
END, FAULT_SINCE, PAUSED_UNTIL = 1_767_245_670, 1_767_243_660, 1_767_281_520


class Replayed:
    """Gives the chamber's last minute of readings over and over, and takes any write."""

    def __init__(self, store, name):
        seconds = store.seconds(name, END - 60)
        self.rows = [dict(zip(seconds.channels, row, strict=True)) for row in seconds.values.tolist()]
        self.written = {"dew_tank_setpoint": stored_state(store, name).control.interlock.setpoint}

    def advance(self, _):
        self.rows.append(self.rows.pop(0))

    def read(self):
        return self.rows[-1] | self.written

    def write(self, channel, value):
        self.written[channel] = value


@pytest.fixture
def lab(tmp_path):
    shutil.unpack_archive(RELEASED, tmp_path)
    with Store.create(tmp_path / "data") as store:
        yield store


def config_of(store):
    return store.data_dir.with_name("chamber.toml")


def assert_it_goes_on_as_it_was(store):
    lockstep.run(config_of(store), {name: Replayed(store, name) for name in ("hall-a", "hall-b")}, 12)
    failing, paused = store.status("hall-a"), store.status("hall-b")
    (fault,) = (each for each in failing.alarms if each.kind == "fault")
    assert (fault.subject, fault.state, fault.by, fault.since) == (
        "dew_tank",
        "acknowledged",
        "Li",
        FAULT_SINCE,
    )
    assert [each for each in store.records(Alarm, "hall-a", END) if each.kind == "fault"] == []
    assert (failing.control_mode, paused.control_mode, paused.paused_until) == (
        "auto",
        "paused",
        PAUSED_UNTIL,
    )
    assert running(store, "hall-a").sample == "板 7"
    assert verify(store, last_entry(store, "hall-b", "report").data["seal"]).ok


def changed_keys(store):
    found = entries(store, actions=["configuration"], after=END - 1)
    return [change["key"] for entry in found for change in entry.data["changes"]]


def test_it_resumes_with_its_test_fault_acknowledgement_control_and_seal(lab):
    assert_it_goes_on_as_it_was(lab)
    assert changed_keys(lab) == []  # the keys that a release adds must not amend the open test


def test_a_changed_volume_ends_no_fault(lab):
    config = config_of(lab)
    config.write_text(config.read_text().replace('name = "hall-a"', 'name = "hall-a"\nvolume_m3 = 12'))
    assert_it_goes_on_as_it_was(lab)
    assert changed_keys(lab) == ["volume_m3"]


def test_the_durable_part_alone_is_enough_and_is_small(lab):
    for name in ("hall-a", "hall-b"):
        durable, _ = saved_parts(stored_state(lab, name))
        assert len(durable.body) < 3000
        record_now(lab, name, [durable])
    assert stored_state(lab, "hall-a").observer is None
    assert_it_goes_on_as_it_was(lab)


def leaves(tree, path=()):
    if isinstance(tree, dict | list):
        for key, each in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(each, (*path, key))
    else:
        yield path, tree


def test_no_field_of_the_durable_part_that_release_0_3_0_saved_is_lost(lab):
    """If this fails, a durable field was renamed or removed, and the store needs a migration."""
    for name, saved in json.loads(RELEASED.with_name("0.3.0-engine.json").read_text()).items():
        lab.save_state(name, ENGINE, saved)
        durable, _ = saved_parts(stored_state(lab, name))
        assert set(leaves(saved)) <= set(leaves(json.loads(durable.body)))


def test_an_import_ends_no_fault(lab):
    state = stored_state(lab, "hall-a")
    state.diagnosis.faults["moisture"] = state.diagnosis.faults["dew_tank"]
    record_now(lab, "hall-a", saved_parts(state))
    healthy = lab.seconds("hall-b", END - 7200)
    add_history(
        lab, "hall-a", downsample(Series(healthy.times + 7200, healthy.channels, healthy.values)), "", END
    )
    engine = resume(lab, load_config(config_of(lab)).chamber("hall-a"), 1)
    assert engine.observer.time > END + 7000
    assert {"moisture", "dew_tank"} <= engine.diagnosis.faults.keys()


def test_each_part_of_the_cache_that_does_not_parse_starts_afresh_alone(lab):
    record_now(
        lab, "hall-a", saved_parts(resume(lab, load_config(config_of(lab)).chamber("hall-a"), 1).state())
    )
    durable, cache = (lab.state(dict, "hall-a", name) for name in (ENGINE, CACHE))
    expected = stored_state(lab, "hall-a")
    cache["observer"]["from_another_release"] = 1
    cache["alarms"] |= {"recovered": {"fault door": 5}, "histories": "garbled", "dropped": []}
    durable["diagnosis"]["faults"]["dew_tank"]["dropped"] = 1
    durable["alarms"]["latches"].append({"kind": "lacks its other fields"})
    for name, tree in ((ENGINE, durable), (CACHE, cache)):
        lab.save_state("hall-a", name, tree)
    found = stored_state(lab, "hall-a")
    assert (found.observer, found.alarms.recovered) == (None, {"fault door": 5})
    assert found.forecast is not None
    assert json.loads(saved_parts(found)[0].body) == json.loads(saved_parts(expected)[0].body)


def test_a_return_to_true_time_moves_the_times_of_the_durable_part_and_no_other_number(lab):
    """The whole stored state is taken to have come from a clock that was far ahead."""
    true_time = lockstep.FIRST_START - 365 * 86400
    state = stored_state(lab, "hall-a")
    state.alarms.run = END  # no time, however much it looks like one
    record_now(lab, "hall-a", [Second(true_time - 30_000, ("chamber_rh",), [45.0]), *saved_parts(state)])
    record_now(lab, "hall-a", [Second(END + 1, ("chamber_rh",), [45.0])])
    assert return_to_true_time(lab, true_time)
    for name in ("hall-a", "hall-b"):
        durable, _ = saved_parts(stored_state(lab, name))
        assert durable.body.count("17672") == (name == "hall-a"), durable.body
    assert stored_state(lab, "hall-a").alarms.run == END
    assert 0 <= true_time - stored_state(lab, "hall-a").minute < 120


def test_what_a_wrong_clock_stamped_does_not_pass_for_the_latest_record(tmp_path):
    """Otherwise an excursion from that time would keep its chamber amber for a year."""

    def record_at(time, state):
        alarm = Alarm(time, "out_of_tolerance", "chamber_rh", state, time)
        record_now(store, "a", [Second(time, ("chamber_rh",), [45.0]), alarm])

    with Store.create(tmp_path) as store:
        record_at(END, "cleared")
        record_at(END + 365 * 86400, "active")
        assert return_to_true_time(store, END + 60)
        record_at(END + 120, "acknowledged")
        assert [each.state for each in store.last_records(Alarm, "a", 5)] == ["cleared", "acknowledged"]
