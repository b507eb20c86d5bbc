"""Writes a replay's summary, and a page with its alarms on a chart."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from chamber import channels as ch
from chamber.config.alarms import WARNINGS
from chamber.conformity.limits import Band, longest_spacing_s
from chamber.conformity.recording import usual_spacing
from chamber.minutes import downsample
from chamber.records import Alarm
from chamber.series import Series
from chamber.views.rendering import axis_times, to_html
from chamber.wording import Wording
from forecasting import charts

_PANELS = (
    (ch.RH, ch.RH_REFERENCE, ch.RH_SETPOINT),
    (ch.TEMP, ch.TEMP_REFERENCE, ch.TEMP_SETPOINT, ch.TEMP_TANK, ch.TEMP_TANK_SETPOINT),
    (ch.DEW_TANK, ch.DEW_POINT, ch.DEW_TANK_SETPOINT),
    ch.OUTPUTS,
)


def replay_summary(say: Wording, log: Series, changes: Sequence[Alarm]) -> str:
    counts = Counter(alarm.kind for alarm in changes if alarm.state == "active")
    kinds = say.listed(f"{kind} {count}" for kind, count in counts.most_common())
    span = say.minutes(int(log.times[-1] - log.times[0]))
    return say("replay.raised" if counts else "replay.quiet", span=span, count=counts.total(), kinds=kinds)


def replay_page(
    say: Wording, name: str, log: Series, bands: Mapping[str, Band], changes: Sequence[Alarm]
) -> str:
    raised, minutes = [alarm for alarm in changes if alarm.state == "active"], downsample(log).means()
    first = int(minutes.times[0])
    gaps = np.flatnonzero(np.diff(minutes.times) > longest_spacing_s(usual_spacing(log.times)) + 60) + 1
    times, zone_name = axis_times(np.insert(minutes.times, gaps, minutes.times[gaps] - 60), first, say.zone)
    marks = []
    for key, colour in ("replay.warnings", charts.AMBER), ("replay.alarms", charts.RED):
        own = [alarm for alarm in raised if (alarm.kind in WARNINGS) == (colour == charts.AMBER)]
        x, _ = axis_times([each.time for each in own], first, say.zone)
        texts = [say.alarm(each).replace(". ", ".\n") for each in own]
        marks.append(charts.points(say(key), x, texts, None, colour, level=0.5))
    panels = [charts.Panel(None, marks, 30)]
    for group in _PANELS:
        layers: list[charts.Layer] = []
        if band := bands.get(group[0]):
            low, high = np.transpose([band, band])
            layers.append(charts.interval(say("replay.limits"), times[[0, -1]], low, high, charts.GREY))
        shown = [channel for channel in group if channel in minutes.channels]
        for channel, colour in zip(shown, charts.PALETTE, strict=False):
            values = np.insert(minutes.column(channel), gaps, np.nan)
            layers.append(charts.line(say.term("channel", channel), times, values, colour, 1.2))
        panels += [charts.Panel(say.unit(shown[0]), layers, 220)] if shown else []
    chart = charts.embed(charts.figure(panels, zone_name), "chart")
    summary, script = replay_summary(say, log, changes), charts.script()
    return to_html("replay.html", say, name=name, summary=summary, script=script, chart=chart, raised=raised)
