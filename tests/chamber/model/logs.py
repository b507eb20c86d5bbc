"""Simulated histories, and a way to play them to an Outlook."""

from functools import cache

import numpy as np

from chamber.config.forecast import ForecastConfig
from chamber.core.minutes import downsample, each_minute
from chamber.model.history import rows_of
from chamber.model.training import train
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


@cache
def stepped_model():
    return train(rows_of(stepped_day(), slice(LEARNT)), ForecastConfig()).model


def play(outlook, log, kind=object):
    records = [record for minute in each_minute(downsample(log)) for record in outlook.step(minute)]
    return [record for record in records if isinstance(record, kind)]


def without(log, rows, *channels):
    values = log.values.copy()
    for channel in channels:
        values[rows, log.channels.index(channel)] = np.nan
    return Series(log.times, log.channels, values)
