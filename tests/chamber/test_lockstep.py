import shutil
from copy import deepcopy
from dataclasses import astuple

import numpy as np
import pytest

from chamber import lockstep
from chamber.config.load import load_config
from chamber.forecast.training import MIN_TRAINING_MINUTES
from chamber.records import Alarm, Event, Forecast, Request, Score, Second, WriteResult
from chamber.runtime.admission import check_may_record
from chamber.runtime.core import Runtime
from chamber.runtime.retraining import retrain
from chamber.storage.folder import daemon_lock
from chamber.storage.models import list_versions, models_dir
from chamber.storage.recorder import record_now
from chamber.storage.runs import start_run, stop_run
from chamber.storage.store import Store
from chamber.storage.trail import entries
from chamber.wording import Wording
from forecasting.errors import InputError
from simulators.scenarios import make_plant
from tests.chamber.samples import write_config
from tests.http_peer import HttpPeer

NAME = "hall-a"
TRAINED_BY = MIN_TRAINING_MINUTES + 30


class Ramp:
    """The least that a user's plant can be. Its RH tells the time."""

    seconds = 0
    dead = range(0)

    def advance(self, seconds):
        self.seconds += seconds

    def read(self):
        if self.seconds in self.dead:
            raise ConnectionError("unplugged")
        return {"chamber_rh": 44 + self.seconds / 10_000, "not_configured": 1.0}

    def write(self, channel, value):
        pytest.fail("nothing may be written without [chamber.control]")


def run(folder, plant, minutes, **table):
    lockstep.run(write_config(folder, **table), {NAME: plant}, minutes)
    return Store.open(folder / "data")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    plant = make_plant("steps", 1, onset_minutes=30)
    run(folder, plant, TRAINED_BY).db.close()
    return folder, plant


@pytest.fixture
def copy_of_trained(trained, tmp_path):
    def copy(name):
        return shutil.copytree(trained[0], tmp_path / name), deepcopy(trained[1])

    return copy


def test_before_there_is_a_model_the_forecast_is_no_change_and_says_so(tmp_path):
    with run(tmp_path, Ramp(), 30) as store:
        minutes = store.minutes(NAME)
        forecasts, scores = store.records(Forecast, NAME), store.records(Score, NAME)
        assert len(store.seconds(NAME).times) == 1800
    rh = minutes.means().column("chamber_rh")
    assert rh[0] == pytest.approx(44 + 30.5 / 10_000)
    assert [forecast.issued for forecast in forecasts] == minutes.times.tolist()
    assert {(each.basis, each.target - each.issued) for each in forecasts} == {("warming-up", 1200)}
    assert [each.rh.predicted for each in forecasts] == pytest.approx(rh)
    assert [(each.no_change, each.actual) for each in scores] == list(zip(rh, rh[20:], strict=False))


def test_a_dead_link_gives_no_values_and_no_forecasts_but_an_alarm(tmp_path):
    plant = Ramp()
    plant.dead = range(301, 1201)
    with run(tmp_path, plant, 30) as store:
        assert store.minutes(NAME).count[:, 0].tolist() == [60] * 5 + [0] * 15 + [60] * 10
        assert len(store.records(Forecast, NAME)) == 15
        link = [alarm.state for alarm in store.records(Alarm, NAME) if alarm.subject == "plc"]
    assert link == ["active", "cleared"]


def test_an_acknowledgement_left_while_stopped_is_applied_once(tmp_path):
    plant = Ramp()
    plant.dead = range(10**6)
    with run(tmp_path, plant, 10) as store:
        store.request(NAME, Request("acknowledge", by="Li"))
    for _ in range(2):
        run(tmp_path, plant, 1).db.close()
    with Store.open(tmp_path / "data") as store:
        link = [alarm.state for alarm in store.records(Alarm, NAME) if alarm.subject == "plc"]
    assert link == ["active", "acknowledged"]


def test_a_restart_in_mid_minute_changes_nothing(copy_of_trained):
    whole, halves = copy_of_trained("whole"), copy_of_trained("halves")
    run(*halves, 30.5).db.close()
    with run(*whole, 70) as expected, run(*halves, 39.5) as found:
        np.testing.assert_array_equal(found.minutes(NAME).mean, expected.minutes(NAME).mean)
        assert found.minutes(NAME).count.min() == 60
        assert found.latest(Forecast, NAME).model_version == 1
        assert found.records(Forecast, NAME)[-1].issued == expected.span(NAME)[1]
        # A model's covariance is saved in single precision.
        for one, other in zip(found.records(Score, NAME), expected.records(Score, NAME), strict=True):
            assert astuple(one) == pytest.approx(astuple(other), abs=1e-4)


def test_a_corrupt_model_is_set_aside_and_replaced(copy_of_trained):
    folder, plant = copy_of_trained("corrupt")
    (model,) = models_dir(folder / "data").iterdir()
    model.write_bytes(model.read_bytes()[:200])
    with run(folder, plant, 45) as store:
        assert "model-damaged" in [event.kind for event in store.records(Event, NAME)]
        assert [each.standing for each in list_versions(store, NAME)] == ["damaged", "current"]
        assert len(store.records(Forecast, NAME)) == TRAINED_BY + 45


def test_a_model_trained_for_a_new_horizon_before_the_restart_is_used_after_it(copy_of_trained):
    folder, plant = copy_of_trained("horizon")
    old = load_config(folder / "chamber.toml")
    new = load_config(write_config(folder, extra="[chamber.forecast]\nhorizon_minutes = 10"))
    with Store.create(old.data_dir) as store, Store.open(old.data_dir) as other:
        runtime = Runtime(old, old.chambers, store, store.last_second(), "lockstep")
        assert retrain(other, new.chamber(NAME), runtime.now, Wording.of(new)).figures["version"] == 2
        runtime.apply(runtime.sync())
        runtime.stop()
        runtime.finish()
    lockstep.run(folder / "chamber.toml", {NAME: plant}, 2)
    with Store.open(new.data_dir) as store:
        assert store.latest(Forecast, NAME).model_version == 2


def test_a_read_back_of_nan_leaves_the_write_unconfirmed(tmp_path):
    class Forgetful(Ramp):
        setpoint = np.float32(10)

        def read(self):
            return {"chamber_rh": np.float32(35), "chamber_temp": 23, "dew_tank_setpoint": self.setpoint}

        def write(self, channel, value):
            self.setpoint = np.nan

    control = '[chamber.control]\nmode="auto"\nchannel="dew_tank_setpoint"\nmin=4\nmax=20\nmax_step=16'
    with run(tmp_path, Forgetful(), 15, extra=control) as store:
        first = store.records(WriteResult, NAME)[0]
    assert (first.read_back, first.error) == (None, "the set point could not be read back")


def test_a_tick_is_committed_whole_or_not_at_all(tmp_path):
    config = load_config(write_config(tmp_path))
    with Store.create(config.data_dir) as store:
        runtime = Runtime(config, config.chambers, store, 0, "lockstep")
        for runtime.now in (1, 2):
            runtime.step(NAME, {"chamber_rh": 45.0}, {})
            runtime.sync()
            assert (store.last_second() or 0) == runtime.now - 1
            runtime.queue_records()
        runtime.sync()
        assert store.last_second() == 2


def test_a_plant_must_be_named_after_a_chamber(tmp_path):
    with pytest.raises(InputError, match="no chamber 'hall-b'"):
        lockstep.run(write_config(tmp_path), {"hall-b": Ramp()}, 1)


def test_a_running_daemons_record_is_left_alone(tmp_path):
    with daemon_lock(tmp_path / "data"), pytest.raises(InputError, match="Another daemon"):
        run(tmp_path, Ramp(), 1)


def test_simulated_and_measured_readings_never_share_a_store(tmp_path):
    with Store.create(tmp_path / "live" / "data") as store:
        record_now(store, NAME, [Second(1, ("chamber_rh",), [45.0])])
        with pytest.raises(InputError, match="holds measured readings"):
            run(tmp_path / "live", Ramp(), 1)
        assert (store.last_second(), store.is_simulated, entries(store)) == (1, False, [])
    with run(tmp_path, Ramp(), 1) as store, pytest.raises(InputError, match="holds a simulated record"):
        check_may_record(store, load_config(tmp_path / "chamber.toml"), "live")


@pytest.mark.parametrize("outputs", [False, True])
def test_people_hear_of_its_alarms_only_if_that_is_asked_for(tmp_path, outputs):
    plant = Ramp()
    plant.dead = range(60, 600)
    with HttpPeer() as peer:
        config = write_config(tmp_path, f'notify.urls = ["json://{peer.address}"]')
        lockstep.run(config, {NAME: plant}, 8, outputs=outputs)
        assert bool(peer.notices()) == outputs
    with Store.open(tmp_path / "data") as store:
        assert store.records(Alarm, NAME)


def test_a_chamber_cannot_be_renamed_while_its_test_runs(tmp_path):
    with run(tmp_path, Ramp(), 1) as store:
        start_run(
            store, NAME, None, "MDF", "Li", None, load_config(tmp_path / "chamber.toml").chambers[0].target
        )
        renamed = write_config(tmp_path, name="hall-b")
        with pytest.raises(InputError, match="Test 1 is running in 'hall-a'"):
            lockstep.run(renamed, {"hall-b": Ramp()}, 1)
        stop_run(store, NAME, None)
        lockstep.run(renamed, {"hall-b": Ramp()}, 1)
        assert store.span("hall-b")
