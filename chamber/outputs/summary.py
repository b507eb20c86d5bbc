"""The daily summary: what each chamber did in the last day, in figures. It leaves verdicts to reports."""

from collections.abc import Iterator, Mapping, Sequence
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


class Summaries:
    """Each chamber's part is worked out once a day, however many people get it."""

    def __init__(self, store: Store, config: Config, says: Mapping[str, Wording]) -> None:
        self._store, self._config, self._says = store, config, says
        self._until = 0
        self._sections: dict[str, str] = {}  # by chamber, for the day that ends then

    def is_ready(self, until: int, now: int) -> bool:
        """Return whether the day's summary can be made.

        The day's last minutes reach the store a little late, and never while it cannot be written.
        """
        return (self._store.last_second() or 0) >= until or now >= until + _STORE_LAG_S

    def notice(self, until: int, statuses: Mapping[str, Status], terms: Mapping[str, Terms]) -> Notice:
        say = self._says[DAEMON]
        if until != self._until:
            self._until, self._sections = until, {}
        for name in statuses.keys() - self._sections.keys():
            self._sections[name] = self._section(name, until, terms.get(name, Terms()), statuses[name])
        seal = latest_seal(self._store, max(status.time for status in statuses.values()))
        parts = [
            say("summary.span", start=say.time(until - DAY_S), end=say.time(until)),
            *(self._sections[name] for name in statuses),
            *([f"{seal.message} ({say.time(seal.time)})"] if seal else []),
        ]
        return Notice(f"[{PRODUCT}] {say('notice-heading.summary')}", "\n\n".join(parts))

    def _section(self, chamber: str, until: int, terms: Terms, status: Status) -> str:
        say, store, after = self._says[chamber], self._store, until - DAY_S
        raised = {
            (alarm.kind, alarm.subject, alarm.since)
            for alarm in store.records(Alarm, chamber, after, until)
            if alarm.state == "active"
        }
        stretches = limits_over_time(store, self._config, chamber, after, until)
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
