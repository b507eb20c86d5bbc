import copy
import subprocess
import sys

import numpy as np
import pytest

from chamber.config.chamber import ForecastConfig
from chamber.forecast.forecaster import Forecaster, Ledger
from chamber.forecast.history import rows_of
from chamber.forecast.model import Provenance, straight_paths
from chamber.forecast.svr import SvrModel
from chamber.minutes import downsample, each_minute
from chamber.records import Event, Forecast, Score
from chamber.storage.models import save_model
from forecasting.saving import dump, load
from simulators.events import SetPoint
from simulators.plant import CHANNELS
from simulators.scenarios import make_plant
from tests.chamber.forecast import logs
from tests.chamber.forecast.logs import (
    LEARNT,
    observing,
    recorded,
    series,
    stepped_day,
    stepped_model,
    stepped_observer,
    without,
)

CONFIG = ForecastConfig()


def blank(log, config=CONFIG, ledger=None, rows=0):
    forecaster = Forecaster(log.channels, config, rows_of(log, slice(rows)), ledger)
    earlier = rows_of(log, slice(rows))
    is_stepped = rows >= LEARNT and np.array_equal(earlier.values, stepped_day().values[:rows])
    forecaster.observer = stepped_observer(rows) if is_stepped else observing(earlier)
    return forecaster


def trained(log, rows=LEARNT):
    forecaster = blank(log, rows=rows)
    forecaster.adopt(stepped_model(), 1)
    return forecaster


def play(forecaster, log, kind=object):
    return logs.play(forecaster, forecaster.observer, log, kind)


class Steady:
    """A model that always forecasts the same change."""

    def __init__(self, change):
        self.change, self.provenance = change, Provenance(20, 0)

    def forecast(self, history, physics):
        return straight_paths(np.array([self.change]), 20)


def test_without_a_model_it_says_so_and_issues_no_change():
    log = series(chamber_rh=40 + np.arange(60) / 10)
    event, *records = play(blank(log), log)
    assert event.reason == "warming-up"
    forecasts, scores = ([each for each in records if isinstance(each, kind)] for kind in (Forecast, Score))
    assert {each.basis for each in records} == {"warming-up"}
    assert [each.rh.predicted for each in forecasts] == log.values[:, 0].tolist()
    assert [(each.issued, each.target) for each in scores] == [
        (f.issued, f.issued + 1200) for f in forecasts[:40]
    ]
    assert scores[0].actual == 42 and forecasts[-1].rh.upper > forecasts[-1].rh.predicted


def test_a_minute_without_humidity_gives_no_forecast_and_no_score():
    log = without(series(chamber_rh=np.full(60, 45)), 30, "chamber_rh")
    assert log.times[30] not in [each.issued for each in play(blank(log), log, Forecast)]
    assert len(play(blank(log), log, Score)) == 38


def test_the_model_gives_paths_for_humidity_and_temperature_that_beat_no_change():
    # The model has never seen the temperature move.
    log = recorded(make_plant("steps", seed=3, events=[SetPoint(60 * 1200, "temp_setpoint", 27)]), 1440)
    forecaster = trained(log)
    forecasts = play(forecaster, rows_of(log, slice(LEARNT, None)), Forecast)[:-20]
    assert {(each.basis, each.model_version) for each in forecasts} == {("model", 1)}
    assert forecaster.skill().rmse < 0.2 * forecaster.skill().no_change_rmse
    for name, channel, ratio in (("rh", "chamber_rh", 0.2), ("temp", "chamber_temp", 0.3)):
        paths = np.array([getattr(each, name).path for each in forecasts])
        truth = log.column(channel)[LEARNT:]
        for ahead in (10, 20):
            later = truth[ahead:][: len(paths)]
            assert np.std(paths[:, ahead - 1] - later) < ratio * np.std(truth[: len(paths)] - later)


@pytest.mark.parametrize(
    ("lost", "ratio"), [(["dew_tank"], 0.3), (["chamber_temp"], 0.3), (CHANNELS[1:], 1.05)]
)
def test_losing_sensors_degrades_the_forecast_without_stopping_it(lost, ratio):
    log = without(stepped_day(), slice(LEARNT + 20, None), *lost)
    forecaster = trained(log)
    forecasts = play(forecaster, rows_of(log, slice(LEARNT, LEARNT + 200)), Forecast)
    assert len(forecasts) == 200 and (forecasts[-1].temp is None) == ("chamber_temp" in lost)
    assert forecaster.skill().rmse < ratio * forecaster.skill().no_change_rmse


def test_a_restart_changes_nothing():
    log = stepped_day()
    unbroken = trained(log)
    play(unbroken, rows_of(log, slice(LEARNT, 1007)))
    restarted = blank(log, ledger=load(Ledger, dump(unbroken.ledger)), rows=1007)
    restarted.adopt(load(SvrModel, dump(unbroken.model)), 1)
    expected, resumed = (play(each, rows_of(log, slice(1007, 1060))) for each in (unbroken, restarted))
    assert [type(each) for each in resumed] == [Score, Forecast] * 53
    for one, other in zip(expected[::2], resumed[::2], strict=True):
        assert (other.predicted, other.upper) == pytest.approx(
            (one.predicted, one.upper), abs=1e-3
        )  # a model is saved in single precision


def test_a_new_horizon_drops_what_was_pending_and_the_old_model():
    log = stepped_day()
    before = blank(log)
    play(before, rows_of(log, slice(30)))
    after = blank(log, ForecastConfig(horizon_minutes=10), before.ledger)
    after.adopt(stepped_model(), 1)
    assert after.model is None
    assert play(after, rows_of(log, slice(30, 41)), Score)[0].issued == log.times[30]


def test_planned_moves_are_taken_into_account():
    log = stepped_day()
    [minute] = each_minute(downsample(rows_of(log, slice(1150, 1151))))
    forecaster = trained(log, 1150)
    (observer := forecaster.observer).update(minute)
    plans = (observer.dew_tank.temp + pace * np.arange(1, 21) for pace in (-0.2, 0, 0.2))
    drier, held, damper = (
        copy.deepcopy(forecaster).step(minute, observer, plan)[-1].rh.predicted for plan in plans
    )
    assert drier + 0.1 < held < damper - 0.1


def test_it_falls_back_when_behind_no_change_and_returns_when_ahead():
    log = series(chamber_rh=np.r_[np.full(200, 30), 30 + np.arange(300) / 20])
    forecaster = blank(log)
    forecaster.adopt(Steady(1.0), 7)
    records = play(forecaster, log)
    events = [each for each in records if isinstance(each, Event)]
    assert [each.reason for each in events] == ["model", "fallback", "model"]
    for each in records:
        if isinstance(each, Forecast) and events[1].time <= each.issued < events[2].time:
            assert (each.basis, each.model_version, each.rh.predicted) == (
                "fallback",
                None,
                each.rh.no_change,
            )


def test_a_model_that_was_set_aside_returns_for_a_large_move():
    log = series(chamber_rh=np.full(201, 30))
    forecaster, model = blank(log), Steady(1.0)
    forecaster.adopt(model, 1)
    assert play(forecaster, rows_of(log, slice(200)), Forecast)[-1].basis == "fallback"
    model.change = 20.0
    assert play(forecaster, rows_of(log, slice(200, None)), Forecast)[-1].rh.predicted == 50


def test_a_model_that_is_early_for_a_move_is_kept_for_it():
    log = series(chamber_rh=np.r_[np.full(228, 30), 30 + np.arange(60) / 20])
    forecaster, model = blank(log), Steady(0.0)
    forecaster.adopt(model, 1)
    play(forecaster, rows_of(log, slice(205)))
    model.change = 1.0
    assert {each.basis for each in play(forecaster, rows_of(log, slice(205, None)), Forecast)} == {"model"}


def test_a_forecast_is_a_possible_humidity():
    log = series(chamber_rh=np.full(60, 99))
    forecaster = blank(log)
    forecaster.adopt(Steady(5.0), 1)
    assert play(forecaster, log, Forecast)[-1].rh.predicted == 100


def test_forecasting_needs_only_numpy(tmp_path):
    save_model(tmp_path / "model.json", stepped_model())
    script = """
import pathlib, sys, numpy
import chamber.engine
from chamber.forecast.physics import PhysicsForecast
from chamber.series import Series
from chamber.storage.models import load_model
history = Series(numpy.array([1800000000]), ("chamber_rh",), numpy.array([[45.0]]))
flat = numpy.zeros((1, 20))
physics = PhysicsForecast(history.times, flat, flat, numpy.zeros((1, 3)), numpy.ones(1), flat)
load_model(pathlib.Path("model.json")).forecast(history, physics)
print([name for name in ("scipy", "sklearn", "pandas", "torch") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[]\n"


def test_an_open_door_does_not_blow_the_intervals_up():
    rh = 45 + np.random.default_rng(0).normal(0, 0.05, 400)
    rh[100:] += 9
    log = series(chamber_rh=rh)
    assert 0.1 < max(each.rh.upper - each.rh.predicted for each in play(blank(log), log, Forecast)[50:]) < 1
