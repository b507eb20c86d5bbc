"""Puts alarms, advice, events and a chamber's present state into words.

A record with no reason or figures keeps the message that it came with.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from chamber.channels import RH, TEMP
from chamber.records import Advice, Alarm, Event, Forecast, Health, Prediction, Skill, Status, WriteResult
from chamber.wording.figures import Formatter

if TYPE_CHECKING:
    from chamber.conformity.limits import Idle
    from chamber.conformity.verdict import AllowanceUsed
    from chamber.physics.observer import Observer
    from chamber.storage.trail import Entry

FRESH_FIGURES_S = 120  # an alarm's are renewed each minute
Worded = TypeVar("Worded")


class Wording(Formatter):
    def worded(self, record: Worded) -> Worded:
        """Return the record with its `message` filled in, if it has such a field."""
        if isinstance(record, Alarm):
            return replace(record, message=self.alarm(record))
        if isinstance(record, Advice):
            return replace(record, message=self.advice(record))
        if isinstance(record, Event):
            return replace(record, message=self.event(record))
        if isinstance(record, Status):
            alarms = tuple(map(self.worded, record.alarms))
            return replace(record, alarms=alarms, advice=self.worded(record.advice))
        return record

    def title(self, kind: str, subject: str) -> str:
        return self(f"alarm-title.{kind}", subject=self.term("channel", subject))

    def alarm(self, alarm: Alarm) -> str:
        """Say what is wrong and what to do, or how things stand once the alarm has cleared."""
        if alarm.came_true:
            return self("alarm-part.came-true")
        if not alarm.reason:
            return alarm.message
        details, unit = alarm.details, self.unit(alarm.subject)
        if alarm.state == "cleared":
            if alarm.reason == "back" and alarm.kind == "link_lost":
                return self("alarm-part.link-back", subject=alarm.subject)
            text = self("alarm-part.cleared", title=self.title(alarm.kind, alarm.subject))
            return text + self("alarm-part.present", **details, unit=unit) if "value" in details else text
        parts = [self._statement(alarm)]
        if alarm.kind == "fault" and "minutes" in details:
            channel = self.term("channel", TEMP if details["by_temp"] else RH)
            parts.append(self("alarm-part.leaving", channel=channel, minutes=details["minutes"]))
        if "extreme" in details and details["extreme"] != details.get("value"):
            parts.append(self("alarm-part.extreme", extreme=details["extreme"], unit=unit))
        if alarm.kind in ("link_lost", "sensor_lost") and alarm.cause:
            parts.append(self("common.space") + self(f"problem.{alarm.cause}"))
        else:
            parts.append(self.cause(alarm))
        if alarm.consequences:
            parts.append(self("alarm-part.consequences", names=self.channel_names(alarm.consequences)))
        if alarm.kind in ("link_lost", "sensor_lost", "output_failed"):
            parts.append(self.technical_detail(alarm.remark))
        elif alarm.remark and alarm.kind != "control_stopped":
            parts.append(self("alarm-part.remark", remark=alarm.remark.rstrip(".")))
        return "".join(parts).replace(" .", ".").replace(" ,", ",")

    def cause(self, alarm: Alarm) -> str:
        return self("alarm-part.cause", cause=self.term("cause", alarm.cause)) if alarm.cause else ""

    def technical_detail(self, detail: str) -> str:
        """Quote a driver's or a server's own words, which are English, to English readers only."""
        is_quoted = detail and self.language == "en"
        return self("alarm-part.remark", remark=detail.rstrip(".")) if is_quoted else ""

    def acknowledgement(self, alarm: Alarm) -> str:
        by = self.person(alarm.by)
        return self("alarm-part.acknowledged", by=by, alarm=self.alarm(alarm)) + self.comment(alarm.comment)

    def why_stopped(self, reason: str, channel: str) -> str:
        return self(f"stopped.{reason}", subject=channel) if reason else ""

    def event(self, event: Event) -> str:
        if event.message and not (event.reason or event.figures):
            return event.message
        figures, subject = dict(event.figures), str(event.figures.get("subject", ""))
        figures["why"] = self.why_stopped(str(figures.get("why", "")), subject)
        figures["by"] = self.person(str(figures.get("by") or ""))
        figures["comment"] = self.comment(str(figures.get("comment", "")))
        if "alarm" in figures:
            figures["title"] = self.title(str(figures["alarm"]), subject)
        return self(".".join(filter(None, ("event", event.kind, event.reason))), **figures)

    def advice(self, advice: Advice, with_outlook: bool = True) -> str:
        is_there = advice.current is not None and abs(advice.value - advice.current) < 0.05
        stays = advice.reason == "keep" or is_there
        name, unit = self(f"advice.{advice.channel}"), self.unit(advice.channel)
        text = self("advice.stay" if stays else "advice.set", name=name, value=advice.value, unit=unit)
        text += self(f"advice-reason.{advice.reason}")
        if not with_outlook:
            return text
        outlook = self._ready(advice.time, advice.ready_with)
        without = self._ready(advice.time, advice.ready_without)
        key = "advice.outlook" if stays or outlook == without else "advice.both"
        return text + self(key, outlook=outlook[0].upper() + outlook[1:], without=without)

    def write(self, result: WriteResult) -> str:
        """Say what was written to a device, why, and what was read back."""
        command = result.command
        before = "" if command.previous is None else self("control-status.from", value=command.previous)
        outcome = self("control-status.failed", error=result.error)
        if result.read_back is not None:
            outcome = self("control-status.read-back", value=result.read_back)
        reason = self.term("write-reason", command.reason)
        values = {"channel": command.channel, "value": command.value, "reason": reason}
        return self("control-status.written", before=before, outcome=outcome, **values)

    def staleness(self, age_s: int | None) -> str:
        if age_s is None:
            return self("page.never")
        return self("page.stale", duration=self.duration(age_s) if age_s < 3600 else self.minutes(age_s))

    def health(self, health: Health) -> str:
        uptime, backlog = self.minutes(health.time - health.started), health.influx_backlog_s
        text = self(
            "page.health", duration=uptime, missed=health.missed_ticks, disk=health.disk_free_mb / 1000
        )
        return text if backlog is None else text + self("page.backlog", duration=self.duration(backlog))

    def store_trouble(self, health: Health) -> str:
        counts = {"unstored": health.unstored_records, "lost": health.lost_records}
        return self("page.store-trouble", error=health.store_error, **counts)

    def constants(self, observer: "Observer") -> str:
        """Say what the observer has learnt of the chamber."""
        learnt, tank = observer.moisture.constants, observer.dew_tank
        lag = learnt.source_minutes + learnt.dead_minutes
        rates = {"up": tank.rate(True), "down": tank.rate(False)}
        return self(
            "terminal.constants", air=learnt.air_minutes, lag=lag, storage=learnt.storage_ratio, **rates
        )

    def horizon(self, forecast: Forecast) -> str:
        return self("forecast.horizon", duration=self.duration(forecast.target - forecast.issued))

    def interval(self, channel: str, prediction: Prediction) -> str:
        if prediction.lower is None:
            return self("forecast.no-interval")
        lower, upper = self.number(channel, prediction.lower), self.number(channel, prediction.upper)
        return self("forecast.interval", lower=lower, upper=upper)

    def skill(self, skill: Skill | None) -> str:
        if skill is None:
            return self("forecast.no-score")
        text = self("forecast.score", rmse=skill.rmse, no_change=skill.no_change_rmse, count=skill.count)
        return text if skill.coverage is None else text + self("forecast.coverage", share=skill.coverage)

    def stability(self, status: Status) -> tuple[str, str]:
        """Return a headline, and a line with the time behind it."""
        if (since := status.stable_since) is not None:
            headline = self("stability.for", duration=self.minutes(status.time - since))
            return headline, self("stability.since", time=self.time(since))
        if (ready := status.ready_at) is not None:
            headline = self("stability.ready-in", duration=self.minutes(ready - status.time))
            return headline, self("stability.ready-at", time=self.time(ready))
        return self("stability.unstable"), self("stability.no-estimate")

    def standing_alarm(self, alarm: Alarm, now: int) -> str:
        """Say how old the figures are, since they stop at the last minute that showed the trouble."""
        if alarm.details and now - alarm.time > FRESH_FIGURES_S:
            return self("alarm-state.ago", duration=self.minutes(now - alarm.time), alarm=self.alarm(alarm))
        return self.alarm(alarm)

    def idle(self, idle: "Idle") -> str:
        return self("open-item.idle", by=idle.by, time=self.time(idle.until), reason=idle.reason)

    def allowance(self, allowance: "AllowanceUsed") -> str:
        return self(
            "terminal.of", part=self.duration(allowance.excursions_s), whole=self.minutes(allowance.cap_s)
        )

    def pause_end(self, until: int | None) -> str:
        return (
            self("control-asked.until", time=self.time(until)) if until else self("control-asked.open-ended")
        )

    def pause(self, entry: "Entry | None", until: int | None) -> str:
        """Say who paused control, when, and for how long. `entry` is the trail's last change of control."""
        if entry is None or entry.data.get("reason") != "pause":  # the store is a moment behind
            return self("mode.paused")
        return self("open-item.paused", by=entry.by, time=self.time(entry.time), end=self.pause_end(until))

    def acknowledged_already(self, alarm: Alarm) -> str:
        title = self.title(alarm.kind, alarm.subject)
        return self("terminal.acknowledged-already", by=self.person(alarm.by), title=title)

    def missed_excursion(self, alarm: Alarm) -> str:
        title = self.title(alarm.kind, alarm.subject)
        return self("open-item.excursion", title=title, time=self.time(alarm.since))

    def alarm_listing(self, chamber: str, alarm: Alarm, is_change: bool) -> str:
        """Write a list's entry. A change is dated by its own time, and a standing alarm by its start."""
        when = self.time(alarm.time) if is_change else self("terminal.since", time=self.time(alarm.since))
        heading = f"{when}  {chamber}  {self(f'state.{alarm.state}'):12}  {alarm.kind} {alarm.subject}"
        if alarm.state == "acknowledged":
            return f"{heading.rstrip()}\n    {self.acknowledgement(alarm)}"
        return f"{heading.rstrip()}\n    {self.alarm(alarm)}{self.expected(alarm)}"

    def expected(self, alarm: Alarm) -> str:
        """Say when what a warning foretells is expected, to follow another phrase."""
        return self("alarm-state.expected", time=self.time(alarm.expected)) if alarm.expected else ""

    def _statement(self, alarm: Alarm) -> str:
        details = alarm.details
        words = {"subject": self.term("channel", alarm.subject), "unit": self.unit(alarm.subject)}
        if alarm.kind == "control_stopped":
            return self("alarm.control_stopped.general", why=self.why_stopped(alarm.reason, alarm.remark))
        if "growing" in details:
            way = self("alarm-part.rising" if details["rate"] > 0 else "alarm-part.falling")
            words["growing"] = way if details["growing"] else ""
        if "seconds" in details:
            words["duration"] = self.duration(abs(details["seconds"]))
        return self(f"alarm.{alarm.kind}.{alarm.reason}", **{**details, **words})

    def comment(self, comment: str) -> str:
        return self("alarm-part.comment", comment=comment) if comment else ""

    def _ready(self, now: int, ready: int | None) -> str:
        if ready is None:
            return self("advice.never-ready")
        if ready <= now:
            return self("advice.ready-now")
        return self("advice.ready-in", duration=self.minutes(ready - now))
