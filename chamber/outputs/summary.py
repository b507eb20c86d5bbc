"""Writes the daily summary, which gives each chamber's figures for the last day, but no verdict."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta, tzinfo

import numpy as np

from chamber.channels import RH, TEMP
from chamber.config.root import Config
from chamber.conformity.events import minutes_under_calibration
from chamber.conformity.limits import Terms
from chamber.conformity.series import ChannelSeries
from chamber.outputs.notices import PRODUCT, Notice
from chamber.records import Alarm, Event, Status
from chamber.storage.runs import declared_events
from chamber.storage.store import DAEMON, Store
from chamber.terms import LimitsSpan, limits_over_time
from chamber.wording import Wording

DAY_S = 86_400


def last_due(at: time, zone: tzinfo | None, now: int) -> int:
    """Return the latest moment, up to `now`, at which the lab's clocks showed that time."""
    today = datetime.fromtimestamp(now, zone).date()
    moments = (datetime.combine(today - timedelta(days), at, zone).timestamp() for days in range(3))
    return int(next(moment for moment in moments if moment <= now))


def latest_seal(store: Store, now: int) -> Event | None:
    """Return the day's last seal. Only a copy kept elsewhere can show that the record was rewritten."""
    events = store.records(Event, DAEMON, now - DAY_S, now)
    return next((event for event in reversed(events) if event.kind == "seal"), None)


def summary_section(
    store: Store, config: Config, chamber: str, until: int, status: Status, terms: Terms | None
) -> str:
    """Return one chamber's part of the summary of the day that ends at `until`."""
    say, after = Wording.of(config, config.chamber(chamber)), until - DAY_S
    alarms = store.records(Alarm, chamber, after, until)
    raised = {(each.kind, each.subject, each.since) for each in alarms if each.state == "active"}
    first_minute, _ = store.span(chamber) or (after, until)
    began = max(after, first_minute - 60)  # no minute is owed from before the chamber's first
    sample = say("notice.sample", sample=terms.run.sample) if terms and terms.run else say("summary.no-test")
    lines = [f"[{chamber}]", sample] + ([say("summary.began", time=say.time(began))] if began > after else [])
    minutes, events = store.minutes(chamber, after, until), declared_events(store, chamber, after, until)
    spans = limits_over_time(store, config, chamber, after, until)
    climate = (RH, TEMP) if TEMP in minutes.channels else (RH,)
    for channel in dict.fromkeys((*climate, *(name for span in spans for name in span.limits))):
        series = ChannelSeries.of_minutes(minutes, channel).without(
            minutes_under_calibration(events, channel)
        )
        lines.append(_channel_line(say, channel, series, spans, minutes_owed=(until - began) // 60))
    lines.append(say("summary.alarms", raised=len(raised), standing=len(status.alarms)))
    return "\n".join(lines + [f"- {say.standing_alarm(alarm, status.time)}" for alarm in status.alarms])


def summary_notice(store: Store, say: Wording, until: int, now: int, sections: Iterable[str]) -> Notice:
    parts = [say("summary.span", start=say.time(until - DAY_S), end=say.time(until)), *sections]
    if seal := latest_seal(store, now):
        parts.append(f"{seal.message} ({say.time(seal.time)})")
    return Notice(f"[{PRODUCT}] {say('notice-heading.summary')}", "\n\n".join(parts))


def _channel_line(
    say: Wording, channel: str, raw: ChannelSeries, spans: Iterable[LimitsSpan], minutes_owed: int
) -> str:
    if not raw.times.size:
        return say("summary.unheard", channel=say.term("channel", channel))
    corrections, outside, bands = np.zeros(raw.times.size), 0, []
    for span in spans:
        rows = raw.between(span.after + 1, span.until + 1)
        if raw.times[rows].size and (limit := span.limits.get(channel)):
            corrections[rows] = limit.correction
            outside += int(
                np.count_nonzero(limit.beyond(raw.low[rows], -1) | limit.beyond(raw.high[rows], 1))
            )
            bands.append(say.band(channel, limit.band))
    corrected = raw.plus(corrections)
    text = say(
        "summary.channel",
        channel=say.term("channel", channel),
        mean=say.quantity(channel, float(corrected.mean.mean())),
        low=say.number(channel, float(corrected.low.min())),
        high=say.number(channel, float(corrected.high.max())),
        missing=minutes_owed - raw.times.size,
    )
    band = " / ".join(dict.fromkeys(bands))
    return text + say("summary.outside", minutes=outside, band=band) if bands else text
