"""How each channel has moved over the last hours, and where RH would return to."""

import numpy as np

from chamber import channels as ch
from chamber.forecast.history import LONG_GAP_MINUTES, door_opened, latest_readings, or_else
from chamber.series import Floats, Integers, Series

Groups = dict[str, Floats]  # features by kind, each as [time, feature]

# These move RH directly, so the model expects more of them than of other channels.
DRIVERS = (ch.TEMP, ch.DEW_TANK, ch.DEW_POINT, ch.TEMP_TANK, ch.RH_OUTPUT, ch.TEMP_OUTPUT)
_MOST_OTHERS = 12  # channels; with more, the model would outgrow its bounds
# Edges of the spans whose means are compared with the present, in minutes ago at a 20-minute horizon.
RH_EDGES = np.array([1, 2, 3, 5, 7, 10, 13, 17, 21, 26, 32, 40, 50, 60, 80, 120, 180, 300])
_CHANNEL_EDGES = np.array([1, 3, 6, 10, 16, 25, 45, 120])
_LAGS = np.arange(0, 91, 3)[:, None]  # minutes ago
_HOUR_LAGS, _SUDDEN_LAGS = 21, 3  # so many of those lags span an hour, and a sudden change


def model_channels(working: tuple[str, ...]) -> tuple[str, ...]:
    """Return RH, then its drivers, then a bounded number of other channels."""
    others = [name for name in working if name not in (ch.RH, *DRIVERS)]
    return ch.RH, *(name for name in working if name in DRIVERS), *others[:_MOST_OTHERS]


def minutes_read(horizon: int) -> int:
    """Return how far back the trends reach. A longer horizon stretches all spans alike."""
    return -(-horizon // 20) * int(RH_EDGES[-1])


class RecentReadings:
    """Holds each channel's readings, minute by minute, over the hours before each of some times."""

    def __init__(self, history: Series, times: Integers, channels: tuple[str, ...], horizon: int) -> None:
        self._history, length = history, minutes_read(horizon) + 1
        self.times, self._channels, self._stretch = times, channels, length // RH_EDGES[-1]
        # Each time adds the minutes since the one before, but no more than it needs: a gap may last years.
        added = np.minimum(times - np.concatenate([[0], times[:-1]]), 60 * length) // 60
        self._ends = added.cumsum() - 1
        minutes = (times - 60 * self._ends).repeat(added) + np.arange(0, 60 * self._ends[-1] + 1, 60)
        # A log's period may be as long as the horizon.
        self._readings = latest_readings(history, minutes, channels, max(LONG_GAP_MINUTES, horizon)).T
        self.levels = self._readings[:, self._ends]  # [channel, time]; NaN where the channel is lost
        if (missing := np.isnan(self._readings)).any():  # a long gap takes the first reading after it
            following = np.where(missing, len(minutes) - 1, np.arange(len(minutes)))
            following = np.minimum.accumulate(following[:, ::-1], axis=1)[:, ::-1]
            self._readings = or_else(np.take_along_axis(self._readings, following, 1), 0.0)
        self._lagged = self._ends - self._stretch * _LAGS
        self.last_hour = self._readings[0].take(self._lagged[:_HOUR_LAGS])  # RH, as [lag, time]

    def trends(self) -> Groups:
        """Return each present reading less its means over earlier spans, or 0 if the channel is lost."""
        sums, parts = self._readings.cumsum(axis=1), []
        for channels, edges in (slice(1), RH_EDGES), (slice(1, None), _CHANNEL_EDGES):
            ago = self._stretch * edges[:, None]
            totals = sums[channels].take(self._ends - ago, axis=1)
            trends = self.levels[channels, None] + (totals[:, 1:] - totals[:, :-1]) / (ago[1:] - ago[:-1])
            parts.append(or_else(trends, 0.0).reshape(-1, len(self._ends)).T)
        (rh, rest), split = parts, len(_CHANNEL_EDGES[1:]) * len(set(DRIVERS) & set(self._channels))
        return {"rh": rh, "drivers": rest[:, :split], "others": rest[:, split:]}

    def returns(self) -> tuple[Floats, Floats]:
        """Return two changes in RH, each of which would bring it back to where it belongs.

        The first leads to the median of the last 90 minutes, but only after a door or as far as RH has just
        jumped. The second leads to the set point, and is 0 if there is none.
        """
        differences = self._readings[0].take(self._lagged) - self.levels[0]
        sudden, to_setpoint = np.abs(differences[:_SUDDEN_LAGS]).max(axis=0), np.zeros(len(self._ends))
        if ch.RH_SETPOINT in self._channels:
            # The level to return to moves with the set point, unless that is 0 because the loop is off.
            setpoints = self._readings[self._channels.index(ch.RH_SETPOINT)].take(self._lagged)
            is_on = (setpoints > 0) & (setpoints <= 100)
            differences -= np.where(is_on & is_on[0], setpoints - setpoints[0], 0)
            to_setpoint = np.where(is_on[0], setpoints[0] - self.levels[0], 0)
        to_median = np.sort(differences, axis=0)[len(_LAGS) // 2]
        after_door = door_opened(self._history, self.times, _LAGS[_SUDDEN_LAGS - 1].item(), 0)
        return np.where(after_door, to_median, to_median.clip(-sudden, sudden)), to_setpoint
