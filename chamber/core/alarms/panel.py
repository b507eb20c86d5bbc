"""All the alarms of one chamber."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from chamber.channels import DEW_TANK_SETPOINT, RH, RH_SETPOINT, TEMP
from chamber.config.alarms import AlarmConfig, Rule
from chamber.config.target import Target
from chamber.core.alarms import climate, equipment
from chamber.core.alarms.climate import SETPOINT_OF, Reading
from chamber.core.alarms.early_warning import early_warning
from chamber.core.alarms.history import History
from chamber.core.alarms.latch import UNKNOWN, Finding, Latch
from chamber.core.conformity import Band
from chamber.records import Alarm, Event, Forecast, Health, Minute, Request, State

KINDS = tuple(AlarmConfig.model_fields)
WARNINGS = ("forecast_excursion", "sensor_steady", "setpoint_differs", "influx_backlog")
DAEMON_KINDS = ("influx_backlog", "disk_low", "store_failed")
LONGEST_RELAPSE_S = 3600

Readings = Mapping[str, Reading | None]
Findings = Iterator[tuple[str, str, Finding]]  # with the kind and the subject of each


@dataclass(slots=True)
class Saved:
    latches: list[Latch] = field(default_factory=list)
    histories: dict[str, History] = field(default_factory=dict)
    last_values: dict[str, float] = field(default_factory=dict)
    recovered: dict[str, int] = field(default_factory=dict)  # when each channel's last excursion was over


SAVED = TypeAdapter(Saved)


class Alarms:
    def __init__(
        self,
        channels: Sequence[str],
        config: AlarmConfig,
        state: State | None,
        devices: Mapping[str, str] | None = None,
        steered: Collection[str] = (),
    ) -> None:
        """`devices` names each channel's device. `steered` are the set points that the daemon moves."""
        self._config = config
        self._device_of = devices or {}
        self._channels_of: dict[str, list[str]] = {}
        for channel, device in self._device_of.items():
            self._channels_of.setdefault(device, []).append(channel)
        self._climate = [channel for channel in (RH, TEMP) if channel in channels]
        self._left_to_people = set(channels) - set(steered)
        if DEW_TANK_SETPOINT in steered:  # then the controller's own RH set point drives nothing
            self._left_to_people.discard(RH_SETPOINT)
        saved = SAVED.validate_python(state or {})
        self._latches = {(latch.kind, latch.subject): latch for latch in saved.latches}
        self._histories, self._last_values = saved.histories, saved.last_values
        self._recovered = saved.recovered
        self.active = self._raised()

    @property
    def stable_since(self) -> int | None:
        """Since when every minute has had readings, all of them in tolerance."""
        times = [each.inside_since for each in self._histories.values() if each.inside_since is not None]
        return max(times) if times and len(times) == len(self._histories) else None

    def step(
        self,
        minute: Minute,
        forecast: Forecast | None,
        target: Target | None,
        link_errors: Mapping[str, str],
        health: Health | None,
        control_mode: str = "advise",
    ) -> list[Alarm]:
        columns = (minute.count.tolist(), minute.mean.tolist(), minute.low.tolist(), minute.high.tolist())
        readings = {
            channel: Reading(mean, low, high) if count else None
            for channel, count, mean, low, high in zip(minute.channels, *columns, strict=True)
        }
        bands = target.bands() if target else {}
        self._remember(minute.time, readings, bands)
        daemon = equipment.daemon(health, self._config.influx_backlog, self._config.disk_low)
        findings = (
            *self._check_bands(readings, forecast),
            *self._check_setpoints(readings, bands),
            *self._check_surfaces(readings),
            *self._check_sources(readings, link_errors),
            *self._check_steadiness(readings),
            ("control_stopped", "", equipment.control(control_mode)),
            *((kind, "", finding) for kind, finding in daemon.items()),
        )
        records = self._apply(minute.time, {(kind, subject): found for kind, subject, found in findings})
        self.active = self._raised()
        return records

    def acknowledge(self, time: int, request: Request) -> list[Alarm | Event]:
        records: list[Alarm | Event] = []
        for (kind, subject), latch in self._latches.items():
            if request.kind in ("", kind) and request.subject in ("", subject):
                for alarm in latch.acknowledge(time):
                    message = f"{request.by or 'An operator'} acknowledged: {alarm.message}"
                    records += [alarm, Event(time, "acknowledged", message)]
        self.active = self._raised()
        return records

    def state(self) -> State:
        saved = Saved(list(self._latches.values()), self._histories, self._last_values, self._recovered)
        state: State = SAVED.dump_python(saved)
        return state

    def _remember(self, time: int, readings: Readings, bands: Mapping[str, Band]) -> None:
        """What a channel did under another target says nothing of this one."""
        earlier, self._histories = self._histories, {}
        for channel in self._climate:
            if band := bands.get(channel):
                kept = earlier.get(channel)
                self._histories[channel] = kept if kept and kept.band == band else History(band)
                self._histories[channel].add(time, readings[channel])

    def _check_bands(self, readings: Readings, forecast: Forecast | None) -> Findings:
        limits, warning = self._config.out_of_tolerance, self._config.forecast_excursion
        predictions = {RH: forecast.rh, TEMP: forecast.temp} if forecast and forecast.basis == "model" else {}
        for channel, history in self._histories.items():
            now = ahead = UNKNOWN
            if reading := readings[channel]:
                now = climate.tolerance(channel, reading, history.band, history.inside_s, limits)
                ahead = early_warning(channel, history, predictions.get(channel), warning)
            yield "out_of_tolerance", channel, now
            yield "forecast_excursion", channel, ahead

    def _check_setpoints(self, readings: Readings, bands: Mapping[str, Band]) -> Findings:
        rule = self._config.setpoint_differs
        for channel, band in bands.items():
            if (name := SETPOINT_OF[channel]) in self._left_to_people:
                yield "setpoint_differs", name, climate.setpoint(channel, readings[name], band, rule)

    def _check_surfaces(self, readings: Readings) -> Findings:
        for surface, found in climate.condensation(readings, self._config.condensation).items():
            yield "condensation", surface, found

    def _check_sources(self, readings: Readings, link_errors: Mapping[str, str]) -> Findings:
        """A lost link speaks for all of its channels."""
        silent = {channel for channel, reading in readings.items() if reading is None}
        lost = [subject for kind, subject in self._latches if kind == "link_lost"]
        explained: set[str] = set()
        for device in dict.fromkeys((*self._channels_of, *link_errors, *lost)):
            channels = self._channels_of.get(device, [])
            found = equipment.link(device, link_errors.get(device), channels, silent)
            yield "link_lost", device, found
            if found.verdict == "bad" and self._config.link_lost.covers(device):
                explained.update(channels)
        for channel in readings:
            error = link_errors.get(self._device_of.get(channel, ""))
            found = UNKNOWN if channel in explained else equipment.sensor(channel, channel in silent, error)
            yield "sensor_lost", channel, found

    def _check_steadiness(self, readings: Readings) -> Findings:
        for channel in self._climate:
            found = UNKNOWN
            if reading := readings[channel]:
                before, self._last_values[channel] = self._last_values.get(channel), reading.high
                found = equipment.steadiness(channel, reading.low, reading.high, before)
            yield "sensor_steady", channel, found

    def _apply(self, time: int, findings: Mapping[tuple[str, str], Finding]) -> list[Alarm]:
        for (kind, subject), finding in findings.items():
            if finding.verdict == "bad" and (kind, subject) not in self._latches:
                self._latches[kind, subject] = Latch(
                    kind, subject, time, patience_s=self._patience_s(kind, subject, time)
                )
        records = []
        # In the order of KINDS, so that a warning sees whether its excursion has just been raised.
        for key in sorted(self._latches, key=lambda key: KINDS.index(key[0])):
            latch = self._latches[key]
            rule: Rule = getattr(self._config, latch.kind)
            if key not in findings or not rule.covers(latch.subject):
                records += latch.end(time)  # no longer watched
            elif self._came_true(latch):
                records += [replace(a, details=a.details | {"came_true": 1.0}) for a in latch.end(time)]
            else:
                records += latch.step(time, findings[key], rule)
            if latch.phase == "cleared":
                del self._latches[key]
                if latch.kind == "out_of_tolerance" and latch.announced:
                    self._recovered[latch.subject] = latch.good_since or time
        return records

    def _patience_s(self, kind: str, subject: str, time: int) -> int:
        """After a relapse, twice the lull that misled: a cycle that crests the limit is then one alarm."""
        if kind != "out_of_tolerance" or subject not in self._recovered:
            return 0
        lull_s = time - self._recovered[subject]
        return 2 * lull_s if lull_s <= LONGEST_RELAPSE_S else 0

    def _came_true(self, latch: Latch) -> bool:
        excursion = self._latches.get(("out_of_tolerance", latch.subject))
        return latch.kind == "forecast_excursion" and excursion is not None and excursion.current is not None

    def _raised(self) -> tuple[Alarm, ...]:
        alarms = (latch.current for latch in self._latches.values() if latch.current)
        return tuple(sorted(alarms, key=lambda alarm: (alarm.kind in WARNINGS, alarm.since)))
