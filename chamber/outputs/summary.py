"""The daily summary: what each chamber did in the last day, in figures. It leaves verdicts to reports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta, tzinfo

import numpy as np

from chamber.channels import RH, TEMP
from chamber.config.root import Config
from chamber.conformity.events import PlannedEvent, minutes_under_calibration
from chamber.conformity.limits import Terms
from chamber.outputs.notices import PRODUCT, Notice
from chamber.records import Alarm, Event, Status
from chamber.series import Minutes
from chamber.storage.runs import declared_events
from chamber.storage.store import DAEMON, Store
from chamber.terms import LimitsSpan, limits_over_time
from chamber.wording import Wording

DAY_S = 86_400
_STORE_LAG_S = 900


def last_due(at: time, zone: tzinfo | None, now: int) -> int:
    """Return the latest moment, up to `now`, at which the lab's clocks showed that time."""
    today = datetime.fromtimestamp(now, zone).date()
    moments = (datetime.combine(today - timedelta(days), at, zone).timestamp() for days in range(3))
    return int(next(moment for moment in moments if moment <= now))


def latest_seal(store: Store, now: int) -> Event | None:
    """Return the day's last seal. Only a copy kept elsewhere can show that the record was rewritten."""
    events = store.records(Event, DAEMON, now - DAY_S, now)
    return next((event for event in reversed(events) if event.kind == "seal"), None)


@dataclass
class Summary:
    """The day that ends at `until`. Each chamber's part is worked out once, however many people get it."""

    store: Store
    config: Config
    says: Mapping[str, Wording]
    until: int
    statuses: Mapping[str, Status]
    terms: Mapping[str, Terms]
    _sections: dict[str, str] = field(default_factory=dict)

    def is_ready(self, now: int) -> bool:
        # The day's last minutes reach the store a little late, and never while it cannot be written.
        return (self.store.last_second() or 0) >= self.until or now >= self.until + _STORE_LAG_S

    def notice(self, chambers: Sequence[str]) -> Notice:
        say = self.says[DAEMON]
        self._sections |= {name: self._section(name) for name in chambers if name not in self._sections}
        parts = [say("summary.span", start=say.time(self.until - DAY_S), end=say.time(self.until))]
        parts += [self._sections[name] for name in chambers]
        if seal := latest_seal(self.store, max(status.time for status in self.statuses.values())):
            parts.append(f"{seal.message} ({say.time(seal.time)})")
        return Notice(f"[{PRODUCT}] {say('notice-heading.summary')}", "\n\n".join(parts))

    def _section(self, chamber: str) -> str:
        say, store, after, until = self.says[chamber], self.store, self.until - DAY_S, self.until
        status, terms = self.statuses[chamber], self.terms.get(chamber, Terms())
        raised = {
            (alarm.kind, alarm.subject, alarm.since)
            for alarm in store.records(Alarm, chamber, after, until)
            if alarm.state == "active"
        }
        stretches = limits_over_time(store, self.config, chamber, after, until)
        # No minute is owed from before the chamber's first.
        first_minute, _ = store.span(chamber) or (after, until)
        began = max(after, first_minute - 60)
        minutes, events = store.minutes(chamber, after, until), declared_events(store, chamber, after, until)
        lines = [
            f"[{chamber}]",
            say("notice.sample", sample=terms.run.sample) if terms.run else say("summary.no-test"),
            *([say("summary.began", time=say.time(began))] if began > after else []),
            *_channel_lines(say, minutes, (until - began) // 60, stretches, events),
            say("summary.alarms", raised=len(raised), standing=len(status.alarms)),
            *(f"- {say.standing_alarm(alarm, status.time)}" for alarm in status.alarms),
        ]
        return "\n".join(lines)


def _channel_lines(
    say: Wording, minutes: Minutes, owed: int, stretches: Sequence[LimitsSpan], events: Sequence[PlannedEvent]
) -> Iterator[str]:
    limited = (channel for stretch in stretches for channel in stretch.limits)
    climate = (RH, TEMP) if TEMP in minutes.channels else (RH,)
    for channel in dict.fromkeys((*climate, *limited)):
        name = say.term("channel", channel)
        column = minutes.channels.index(channel) if channel in minutes.channels else None
        in_chamber = ~np.isin(minutes.times, minutes_under_calibration(events, channel))
        if column is None or not (heard := in_chamber & (minutes.count[:, column] > 0)).any():
            yield say("summary.unheard", channel=name)
            continue
        times = minutes.times[heard]
        mean, low, high = (part[heard, column] for part in (minutes.mean, minutes.low, minutes.high))
        correction, outside, bands = np.zeros(len(times)), 0, []
        for stretch in stretches:
            within = (times > stretch.after) & (times <= stretch.until)
            if within.any() and (limit := stretch.limits.get(channel)):
                correction[within] = limit.correction
                outside += int(np.sum(within & (limit.beyond(low, -1) | limit.beyond(high, 1))))
                bands.append(say.band(channel, limit.band))
        text = say(
            "summary.channel",
            channel=name,
            mean=say.quantity(channel, float(np.mean(mean + correction))),
            low=say.number(channel, float(np.min(low + correction))),
            high=say.number(channel, float(np.max(high + correction))),
            missing=owed - len(times),
        )
        yield text + (
            say("summary.outside", minutes=outside, band=" / ".join(dict.fromkeys(bands))) if bands else ""
        )
