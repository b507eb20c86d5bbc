"""Runs the daemon's own engine over a log, to show the alarms that it would have raised."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from chamber.alarms.latch import Finding
from chamber.channels import KNOWN, RH
from chamber.config.chamber import ChamberConfig, ForecastConfig
from chamber.config.devices import ChannelSettings, DeviceSettings
from chamber.config.standards import Target
from chamber.conformity.limits import Band, longest_spacing_s, readings_owed
from chamber.conformity.recording import usual_spacing
from chamber.engine import Engine, State
from chamber.minutes import each_minute, minute_label
from chamber.records import Alarm
from chamber.series import Series
from chamber.storage.imports import minutes_of_log

_DEVICE = "logger"  # stands for whatever wrote the log
_BATCH_MINUTES = 1440


def replay(
    log: Series,
    target: Target | None,
    limits: Mapping[str, Band],
    on_progress: Callable[[float], object] = lambda share: None,
) -> Iterator[Alarm]:
    """Yield each change of an alarm, in order. `limits` are those of channels that the target lacks.

    The log is taken at its own period. No model is trained and nothing is steered, so each early warning
    comes from the trend alone.
    """
    read_at = {
        name: log.times[np.isfinite(log.column(name))] for name in log.channels if name in (*KNOWN, *limits)
    }
    periods = {name: usual_spacing(times) for name, times in read_at.items()}
    period_s, minutes = periods[RH], minutes_of_log(log).select(tuple(periods))
    config = _chamber(periods, target, limits)
    engine = Engine(config, Series.empty(), State())
    # A logger's rows jitter, so only the rows themselves can show that some are missing.
    counts = np.where(minutes.count > 0, [readings_owed(each) for each in periods.values()], 0)
    minutes = replace(minutes, count=np.maximum(minutes.count, counts))
    before_gaps = np.flatnonzero(np.diff(log.times) > longest_spacing_s(period_s))
    gaps = {
        int(minute_label(log.times[row + 1])): (int(log.times[row]), int(log.times[row + 1]))
        for row in before_gaps
    }
    for first in range(0, len(minutes.times), _BATCH_MINUTES):
        for minute in each_minute(minutes.rows(slice(first, first + _BATCH_MINUTES))):
            if minute.time in gaps:
                start, end = gaps[minute.time]
                gap = Finding("bad", "log", {"seconds": end - start - period_s}, since=start)
                yield from engine.alarms.announce(minute.time, "downtime", "", gap, config.alarms)
            yield from (each for each in engine.act_on(minute, False, {}, None) if isinstance(each, Alarm))
        on_progress(min((first + _BATCH_MINUTES) / len(minutes.times), 1.0))


def _chamber(periods: Mapping[str, int], target: Target | None, limits: Mapping[str, Band]) -> ChamberConfig:
    """Return a chamber with a device for each period in the log. None of them is ever connected."""
    devices = {
        name: _DEVICE if period == periods[RH] else f"{_DEVICE} ({period} s)"
        for name, period in periods.items()
    }
    return ChamberConfig.model_construct(
        name=_DEVICE,
        target=target,
        devices={devices[name]: DeviceSettings(url="", period=period) for name, period in periods.items()},
        channels={name: ChannelSettings(device=devices[name], limits=limits.get(name)) for name in periods},
        forecast=ForecastConfig(model="no-change"),
    )
