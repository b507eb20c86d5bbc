"""Simulated histories, and a way to play them to a forecaster."""

import copy
from functools import cache

import numpy as np

from chamber.config.chamber import ForecastConfig
from chamber.forecast.history import rows_of
from chamber.forecast.training import train
from chamber.minutes import downsample, each_minute
from chamber.physics.observer import Observer
from chamber.physics.priors import ChamberSize
from chamber.series import Series
from simulators.plant import CHANNELS
from simulators.recording import record_minutes
from simulators.scenarios import make_plant

START = 1_767_225_600
LEARNT = 860


def series(**columns):
    values = np.column_stack(list(columns.values())).astype(float)
    return Series(START + 60 * np.arange(1, len(values) + 1), tuple(columns), values)


def recorded(plant, minutes):
    record = record_minutes(plant, minutes)
    return Series(
        START + record["time"].astype(int), CHANNELS, np.column_stack([record[c] for c in CHANNELS])
    )


@cache
def stepped_day():
    return recorded(make_plant("steps", seed=3), 1440)


def train_on(log, incumbent=None, **settings):
    return train(
        downsample(log), Observer.of(log.channels, ChamberSize()), ForecastConfig(**settings), incumbent
    )


@cache
def _stepped_model():
    return train_on(rows_of(stepped_day(), slice(LEARNT))).model


def stepped_model():
    """A copy, since a model learns as it forecasts."""
    return copy.deepcopy(_stepped_model())


def observing(log, observer=None):
    observer = observer or Observer.of(log.channels, ChamberSize())
    for minute in each_minute(downsample(log)) if len(log.times) else ():
        observer.update(minute)
    return observer


@cache
def _stepped_observer():
    return observing(rows_of(stepped_day(), slice(LEARNT)))


def stepped_observer(rows):
    """An observer that has seen at least the rows that the stepped model has learnt."""
    return observing(rows_of(stepped_day(), slice(LEARNT, rows)), copy.deepcopy(_stepped_observer()))


def play(forecaster, observer, log, kind=object):
    records = []
    for minute in each_minute(downsample(log)):
        observer.update(minute)
        records += forecaster.step(minute, observer)
    return [record for record in records if isinstance(record, kind)]


def without(log, rows, *channels):
    values = log.values.copy()
    for channel in channels:
        values[rows, log.channels.index(channel)] = np.nan
    return Series(log.times, log.channels, values)
