"""After an upgrade only the durable state is left, and the rest is learnt again from the minutes."""

from copy import deepcopy

import numpy as np
import pytest

from chamber import lockstep
from chamber.config.load import load_config
from chamber.minutes import downsample, each_minute
from chamber.records import Alarm
from chamber.runtime.resuming import ENGINE, resume
from chamber.series import Series
from chamber.storage.recorder import record_now
from chamber.storage.runs import add_event
from chamber.storage.store import Store
from simulators.design import HOUR
from simulators.events import Generator, Load, SensorJump
from simulators.recording import record_seconds
from simulators.scenarios import make_plant
from tests.chamber.samples import write_config

NAME, START = "hall-a", 1_767_225_600
CHANNELS = ("chamber_rh", "chamber_temp", "temp_tank", "dew_tank", "dew_point")


def minutes_of(plant, hours):
    columns = record_seconds(plant, hours * HOUR)
    values = np.column_stack([columns[name] for name in CHANNELS])
    return each_minute(downsample(Series(START + columns["time"].astype(np.int64), CHANNELS, values)))


def resumed(folder, store, minutes, faults):
    record_now(store, NAME, minutes)
    store.save_state(NAME, ENGINE, {"minute": minutes[-1].time, "diagnosis": {"faults": faults}})
    return resume(store, load_config(write_config(folder, channels=CHANNELS)).chamber(NAME), 1)


def faults_during(engine, minutes):
    found = []
    for minute in minutes:
        engine.act_on(minute, False, {}, None)
        found.append(set(engine.diagnosis.faults))
    return found


@pytest.mark.parametrize("stood_hours", [3, 27])
def test_a_fault_of_release_0_2_0_stands_until_its_part_is_mended_and_then_ends(tmp_path, stood_hours):
    """That release did not note what was usual. This dew-point sensor has always read 1.5 K too high."""
    began, upgraded = 5 * HOUR, (5 + stood_hours) * HOUR
    story = [SensorJump(0, "dew_point", 1.5), Generator(began, 0.6, 600), Generator(upgraded + HOUR, 1, HOUR)]
    plant = make_plant("steady", 1, events=story)
    fault = {"evidence": "residual", "since": START + began + 300, "size": -1.0}
    with Store.create(tmp_path / "data") as store:
        engine = resumed(tmp_path, store, minutes_of(plant, 5 + stood_hours), {"generator": fault})
    assert engine.diagnosis.faults["generator"].since == fault["since"]
    assert all(each == {"generator"} for each in faults_during(engine, minutes_of(plant, 1)))
    assert faults_during(engine, minutes_of(plant, 4))[-1] == set()


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_loading_that_was_declared_before_the_upgrade_is_no_fault_after_it(tmp_path, is_declared):
    plant = make_plant("steady", 1, events=[Load(5 * HOUR, rh=45, core_rh=97, temp=23)])
    with Store.create(tmp_path / "data") as store:
        if is_declared:
            add_event(store, NAME, START + 5 * HOUR, "loading", 300, 7200, "Li")
        engine = resumed(tmp_path, store, minutes_of(plant, 8), {})
    assert any(faults_during(engine, minutes_of(plant, 2))) != is_declared


@pytest.mark.parametrize("seed", [2, 5])
def test_no_part_is_accused_after_twenty_minutes_without_the_daemon(tmp_path, seed):
    """The tank cycles, so where it stands after the gap does not show where it has just been."""
    minutes = minutes_of(make_plant("steady", seed), 9)
    with Store.create(tmp_path / "data") as store:
        engine = resumed(tmp_path, store, minutes[:470], {})
    for stop in range(470, 500, 3):
        assert not any(faults_during(deepcopy(engine), minutes[stop + 20 : stop + 40]))
        faults_during(engine, minutes[stop : stop + 3])


def test_the_broken_minutes_on_both_sides_of_a_downtime_are_not_blamed_on_the_link(tmp_path):
    config, plants = write_config(tmp_path), {NAME: make_plant("steady", 1)}
    lockstep.run(config, plants, 5.2, START)
    lockstep.run(config, plants, 5, START + 20 * 60 + 50)
    with Store.open(tmp_path / "data") as store:
        assert [each.kind for each in store.records(Alarm, NAME)] == ["downtime"]
