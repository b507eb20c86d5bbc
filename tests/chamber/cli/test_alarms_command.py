"""`chamber alarms`, on a store that the daemon's own code has filled."""

import json

import pytest

from chamber.lockstep import run
from chamber.records import Event
from chamber.storage.store import Store
from tests.chamber.samples import write_config
from tests.hil.rig import chamber

NAME = "hall-a"


class TooWetAndWarm:
    def advance(self, seconds):
        pass

    def read(self):
        return {"chamber_rh": 60.0, "chamber_temp": 25.0}


@pytest.fixture
def config(tmp_path):
    config = write_config(tmp_path, 'timezone = "Asia/Shanghai"', channels=("chamber_rh", "chamber_temp"))
    run(config, {NAME: TooWetAndWarm()}, minutes=2)
    return config


def listed(config, *options):
    alarms = json.loads(chamber("alarms", config, "--json", *options).stdout)
    return [(alarm["subject"], alarm["state"]) for alarm in alarms]


def test_it_lists_alarms_and_says_when_nothing_is_watching(config):
    done = chamber("alarms", config)
    assert "since 2026-01-01T08:01:00+08:00" in done.stdout
    assert "Humidity is above tolerance: 60.00 %RH" in done.stdout
    assert "not running" in done.stderr


def test_an_acknowledgement_reaches_the_daemon_and_the_history(config):
    chamber("alarms", config, "--acknowledge", "all", "--subject", "chamber_temp", "--by", "李")
    run(config, {NAME: TooWetAndWarm()}, minutes=2)
    assert listed(config) == [("chamber_rh", "active"), ("chamber_temp", "acknowledged")]
    history = listed(config, "--history")
    assert history == [("chamber_rh", "active"), ("chamber_temp", "active"), ("chamber_temp", "acknowledged")]
    with Store.open(config.parent / "data") as store:
        assert any(event.message.startswith("李 acknowledged") for event in store.records(Event, NAME))


def test_a_misspelt_kind_is_refused(config):
    assert "out_of_tolerance" in chamber("alarms", config, "--acknowledge", "tolerance", status=2).stderr
