"""All the alarms of one chamber."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from chamber.channels import RH, TEMP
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

Readings = Mapping[str, Reading | None]
Findings = Iterator[tuple[str, str, Finding]]  # with the kind and the subject of each

LATCHES = TypeAdapter(list[Latch])
HISTORIES = TypeAdapter(dict[str, History])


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
        state = state or {}
        self._config = config
        self._device_of = devices or {}
        self._channels_of: dict[str, list[str]] = {}
        for channel, device in self._device_of.items():
            self._channels_of.setdefault(device, []).append(channel)
        self._setpoints = {
            of: name for of, name in SETPOINT_OF.items() if name in set(channels) - set(steered)
        }
        histories = HISTORIES.validate_python(state.get("histories", {}))
        self._histories = {name: histories.get(name, History()) for name in (RH, TEMP) if name in channels}
        latches = LATCHES.validate_python(state.get("latches", []))
        self._latches = {(latch.kind, latch.subject): latch for latch in latches}
        self._time: int | None = state.get("time")
        self._bands: dict[str, Band] = {
            name: (low, high) for name, (low, high) in state.get("bands", {}).items()
        }
        self._inside_since: dict[str, int] = dict(state.get("inside_since", {}))
        self._last_value: dict[str, float] = dict(state.get("last_value", {}))
        self.active = self._raised()

    @property
    def stable_since(self) -> int | None:
        """Since when every minute has had readings, all of them in tolerance."""
        judged = [self._inside_since.get(channel) for channel in self._bands if channel in self._histories]
        return None if None in judged else max((time for time in judged if time is not None), default=None)

    def step(
        self,
        minute: Minute,
        forecast: Forecast | None,
        target: Target | None,
        link_errors: Mapping[str, str],
        health: Health | None,
    ) -> list[Alarm]:
        time = minute.time
        columns = (minute.count.tolist(), minute.mean.tolist(), minute.low.tolist(), minute.high.tolist())
        readings = {
            channel: Reading(mean, low, high) if count else None
            for channel, count, mean, low, high in zip(minute.channels, *columns, strict=True)
        }
        self._follow_bands(time, readings, target.bands() if target else {})
        daemon = equipment.daemon(health, self._config.influx_backlog, self._config.disk_low)
        findings = (
            *self._check_climate(time, readings, forecast),
            *self._check_sources(readings, link_errors),
            *self._check_steadiness(readings),
            *((kind, "", finding) for kind, finding in daemon.items()),
        )
        records = self._apply(time, {(kind, subject): finding for kind, subject, finding in findings})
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
        return {
            "time": self._time,
            "bands": dict(self._bands),
            "inside_since": dict(self._inside_since),
            "last_value": dict(self._last_value),
            "histories": HISTORIES.dump_python(self._histories),
            "latches": LATCHES.dump_python(list(self._latches.values())),
        }

    def _follow_bands(self, time: int, readings: Readings, bands: dict[str, Band]) -> None:
        unbroken = self._inside_since if self._time == time - 60 else {}
        self._inside_since = {
            channel: unbroken.get(channel, time - 60) if band == self._bands.get(channel) else time - 60
            for channel, band in bands.items()
            if (reading := readings.get(channel)) and reading.within(band)
        }
        self._time, self._bands = time, bands

    def _check_climate(self, time: int, readings: Readings, forecast: Forecast | None) -> Findings:
        config = self._config
        predictions = {RH: forecast.rh, TEMP: forecast.temp} if forecast and forecast.basis == "model" else {}
        for channel, band in self._bands.items():
            if history := self._histories.get(channel):
                reading, inside_s = readings[channel], time - self._inside_since.get(channel, time)
                found = climate.tolerance(channel, reading, band, inside_s, config.out_of_tolerance)
                yield "out_of_tolerance", channel, found
                if reading:
                    history.add(time, reading, band)
                prediction, rule = predictions.get(channel), config.forecast_excursion
                found = early_warning(channel, history, reading, prediction, band, rule)
                yield "forecast_excursion", channel, found
            if name := self._setpoints.get(channel):
                yield (
                    "setpoint_differs",
                    name,
                    climate.setpoint(channel, readings[name], band, config.setpoint_differs),
                )
        for surface, found in climate.condensation(readings, config.condensation).items():
            yield "condensation", surface, found

    def _check_sources(self, readings: Readings, link_errors: Mapping[str, str]) -> Findings:
        silent = {channel for channel, reading in readings.items() if reading is None}
        lost = [subject for kind, subject in self._latches if kind == "link_lost"]
        explained: set[str] = set()
        for device in dict.fromkeys((*self._channels_of, *link_errors, *lost)):
            channels = self._channels_of.get(device, [])
            found = equipment.link(device, link_errors.get(device), channels, silent)
            yield "link_lost", device, found
            if (
                found.verdict == "bad"
                and silent.issuperset(channels)
                and self._config.link_lost.covers(device)
            ):
                explained.update(channels)
        for channel in readings:
            yield (
                "sensor_lost",
                channel,
                UNKNOWN if channel in explained else equipment.sensor(channel, channel in silent),
            )

    def _check_steadiness(self, readings: Readings) -> Findings:
        for channel in self._histories:
            found = UNKNOWN
            if reading := readings[channel]:
                found = equipment.steadiness(
                    channel, reading.low, reading.high, self._last_value.get(channel)
                )
                self._last_value[channel] = reading.high
            yield "sensor_steady", channel, found

    def _apply(self, time: int, findings: Mapping[tuple[str, str], Finding]) -> list[Alarm]:
        for (kind, subject), finding in findings.items():
            if finding.verdict == "bad" and (kind, subject) not in self._latches:
                self._latches[kind, subject] = Latch(kind, subject, time)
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
        return records

    def _came_true(self, latch: Latch) -> bool:
        excursion = self._latches.get(("out_of_tolerance", latch.subject))
        return latch.kind == "forecast_excursion" and excursion is not None and excursion.current is not None

    def _raised(self) -> tuple[Alarm, ...]:
        alarms = (latch.current for latch in self._latches.values() if latch.current)
        return tuple(sorted(alarms, key=lambda alarm: (alarm.kind in WARNINGS, alarm.since)))
