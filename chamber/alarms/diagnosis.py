"""Decides which part misbehaves, and which readings are in doubt. Alarms and control both read this.

A part is accused when its residual changes. A sensor is accused only by its own past, by a reference probe,
or by a measured supply that has been seen to explain the air. A fault ends only on evidence about that part.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from chamber import channels as ch
from chamber.alarms.disturbances import BY_DOOR, LEAST_JUMPS, Disturbance, DoorState, StepFinder
from chamber.alarms.ewma import ChangeDetector, ResidualScale
from chamber.alarms.loops import LOOPS, Loops
from chamber.conformity.events import LONGEST_OPENING_S
from chamber.conformity.frozen import Stillness, can_stick
from chamber.conformity.limits import Limit, Terms
from chamber.conformity.probes import REFERENCE_MINUTES, reference_error
from chamber.physics.observer import LONGEST_BRIDGED_GAP, Observer
from chamber.physics.residuals import GENERATOR, HEAT, MOISTURE, Residual, Residuals, clip
from chamber.records import DoubtedSensor, Minute
from chamber.times import Time

# Moisture is in %RH, and the others are in K.
_TANK = ResidualScale(
    shift=0.09, minutes=1, wander=0.15, furthest=2.0, must_start_well=True, is_thermostat=True
)
SCALES = {
    ch.DEW_TANK: _TANK,
    ch.TEMP_TANK: _TANK,
    GENERATOR: _TANK._replace(shift=0.12, wander=0.5, furthest=3.0, baseline_minutes=60, is_thermostat=False),
    MOISTURE: ResidualScale(shift=0.65, minutes=8, wander=1.4, furthest=6.0, may_start_loaded=True),
    HEAT: _TANK._replace(wander=1.0, must_start_well=False),
}
WITNESSES = {ch.TEMP: HEAT, ch.RH: MOISTURE}  # the residual that speaks for each probe
_NEEDS = {  # the channels that can end a fault, by its subject and evidence, if not just the subject
    **{(name, "residual"): {name, ch.SETPOINT_OF[name]} for name in (ch.DEW_TANK, ch.TEMP_TANK)},
    (GENERATOR, "residual"): {ch.DEW_TANK, ch.DEW_POINT},
    (MOISTURE, "residual"): {ch.RH},  # it doubts the probe, so it stands until a check
    **{(name, "output"): {loop.output} for name, loop in LOOPS.items()},
    **{(name, "setpoint"): {loop.setpoint} for name, loop in LOOPS.items()},
}
_CONFIRMING_S = 1200  # for which a part must behave before its fault ends, or a loop stray before it has one
_UNSEEN_DOOR_S = 240  # in which an opening that no contact shows has become a step
_LOADING_SHARE = 0.25  # of a minute; nothing is loaded through a door that is open for less

FaultEvidence = Literal["residual", "output", "setpoint", "stuck", "jumped", "reference", "open"]


@dataclass
class Fault:
    evidence: FaultEvidence
    since: Time
    size: float = 0.0  # by how much the residual, or the reading, is too high
    usual: float = 0.0  # where the residual stood before
    rate: float = 0.0  # its change in a minute
    calm_minutes: int = 0


@dataclass
class Diagnosis:
    faults: dict[str, Fault] = field(default_factory=dict)  # by subject; all else can be learnt again
    time: Time = 0
    spacing: int = 1  # minutes since the row before
    stillness: dict[str, Stillness] = field(default_factory=dict)
    residuals: Residuals = field(default_factory=Residuals)
    detectors: dict[str, ChangeDetector] = field(default_factory=dict)  # by subject and evidence
    step_finders: dict[str, StepFinder] = field(default_factory=dict)
    loops: Loops = field(default_factory=Loops)
    disturbance: Disturbance = field(default_factory=Disturbance)
    suspected_since: dict[str, Time] = field(default_factory=dict)
    vouched_for: set[str] = field(default_factory=set)  # the probes that agree with their reference
    unseen_door_at: Time = 0  # when RH and temperature last stepped together, with no contact to explain it

    @property
    def is_undecided(self) -> bool:
        """Return whether a step may yet prove to be the sensor's."""
        return any(each.step and each.step.may_be_jump for each in self.step_finders.values())

    def evidence(self, subject: str) -> FaultEvidence | None:
        return self.faults[subject].evidence if subject in self.faults else None

    def unreliable_channels(self) -> set[str]:
        """Return the channels that nothing should be learnt from."""
        stuck = {channel for channel, stillness in self.stillness.items() if stillness.is_suspect}
        return stuck | {name for name, fault in self.faults.items() if fault.evidence in ("stuck", "jumped")}

    def doubts(self) -> tuple[DoubtedSensor, ...]:
        """Return the sensors whose readings a standing fault puts in doubt."""
        doubts = []
        for subject, fault in self.faults.items():
            if fault.evidence in ("stuck", "jumped", "reference"):
                doubts.append(DoubtedSensor(subject, fault.since, fault.evidence, fault.size))
            elif subject == MOISTURE and ch.RH not in self.vouched_for:
                doubts.append(DoubtedSensor(ch.RH, fault.since, "drift", fault.size))
        return tuple(doubts)

    def unexplained_rh(self) -> float:
        """Return how far RH now is from where its supply, and any load, have usually put it."""
        detector = self._detector(MOISTURE)
        return detector.unexplained(detector.level) if detector.is_ready else 0.0

    def could_be_loaded(self) -> bool:
        """Return whether a door or a loading could account for RH that the supply does not."""
        detector, is_loading = self._detector(MOISTURE), self.disturbance.may_be_loading
        return is_loading or not detector.is_ready or abs(detector.load) > SCALES[MOISTURE].shift

    def drop_removed(self, channels: Collection[str]) -> None:
        """Forget the faults of parts that the chamber no longer shows, since nothing could end them."""
        for subject, fault in list(self.faults.items()):
            if not _NEEDS.get((subject, fault.evidence), {subject}) <= set(channels):
                del self.faults[subject]
        self.stillness = {name: each for name, each in self.stillness.items() if name in channels}

    def screen(self, minute: Minute, terms: Terms) -> None:
        """Look for stuck sensors. This comes before the observer takes the minute in."""
        for channel, reading in minute.readings.items():
            was_stuck, limit = self.evidence(channel) == "stuck", terms.limits.get(channel)
            if was_stuck or can_stick(channel, limit.tolerance if limit else 0):
                stillness = self.stillness.get(channel) or self.stillness.setdefault(channel, Stillness())
                stillness.add(minute.time, reading.low, reading.high)
                if stillness.is_stuck:
                    self.faults.setdefault(channel, Fault("stuck", stillness.since - 60))
                elif was_stuck and stillness.rows == 1 and stillness.rows_seen:  # it has moved
                    del self.faults[channel]

    def update(self, minute: Minute, observer: Observer, terms: Terms, is_declared: bool = False) -> None:
        """Update the faults from one minute. `is_declared` is true in a declared door or loading."""
        self._apply_checks(terms)
        if not minute.readings:  # a slow logger has nothing to say in most minutes
            return
        self.time, self.spacing = minute.time, max((minute.time - self.time) // 60, 1)
        if self.spacing > LONGEST_BRIDGED_GAP:
            self.residuals.means, self.step_finders, self.spacing = {}, {}, 1
        door = self._watch_door(minute, is_declared)
        stuck = {name for name, stillness in self.stillness.items() if stillness.is_stuck}
        readings = {name: value for name, value in observer.readings.items() if name not in stuck}
        residuals = self.residuals.update(observer, readings, minute.channels, self.spacing)
        if is_new_climate := self.loops.follow(readings, self.spacing):
            self.detectors |= {key: ChangeDetector() for key in self.detectors if key.endswith("setpoint")}
        self._find_steps(observer, residuals, door)
        has_tanks = not {ch.DEW_TANK, ch.TEMP_TANK}.isdisjoint(minute.channels)
        # A load needs a move, or a door that stood open for a while.
        may_load = is_declared or self.residuals.is_moving or (is_new_climate and not has_tanks)
        may_load |= door == "open" and (minute.value(ch.DOOR) or 0) > _LOADING_SHARE
        if may_load or door == "open":
            self.disturbance.note(observer, may_load)

        is_stepping = any(each.step and each.step.is_brief for each in self.step_finders.values())
        for part, residual in residuals.items():
            if part not in WITNESSES.values():
                self._watch(part, residual, SCALES[part])
            elif not is_stepping or self.disturbance.is_due(self.time):
                self._watch_air(part, residual, door)
        self.disturbance.advance(self.time)
        if not is_stepping:
            self._compare_probes(readings, terms)
        is_mixing = self.disturbance.is_mixing(self.time)
        is_endless = self._has_lasted("mixing", is_mixing, self.disturbance.recovery_s)
        if is_endless or not (is_stepping or is_mixing):
            self._watch_loops(readings, {} if has_tanks else terms.limits)

    def _watch_door(self, minute: Minute, is_declared: bool) -> DoorState:
        """Return the door's state. A contact that reads open for too long is a fault, and is ignored."""
        contact = minute.readings.get(ch.DOOR)
        is_open = contact is not None and bool(contact.low or contact.high)
        if contact is not None:
            if self._has_lasted(ch.DOOR, is_open, LONGEST_OPENING_S) and not is_declared:
                self.faults.setdefault(ch.DOOR, Fault("open", self.suspected_since[ch.DOOR]))
            self._end_if_calm(ch.DOOR, not is_open)
        if not self._has_lasted("declared", is_declared, LONGEST_OPENING_S) and is_declared:
            return "open"
        return "unknown" if contact is None or ch.DOOR in self.faults else "open" if is_open else "shut"

    def _find_steps(self, observer: Observer, residuals: Mapping[str, Residual], door: DoorState) -> None:
        """Raise a fault for any probe that has jumped, and note any step that a door explains."""
        for name, part in WITNESSES.items():
            detector, residual = self._detector(part), residuals.get(part)
            witness = residual.value - detector.level if residual and detector.is_ready else None
            finder = self.step_finders.get(name) or self.step_finders.setdefault(name, StepFinder(name))
            step = finder.add(observer, self.spacing, door, witness)
            if step and step.is_jump:
                fault = self.faults.setdefault(name, Fault("jumped", step.began, usual=detector.level))
                fault.size, detector.level = fault.size + step.size, detector.level + step.size
                if fault.evidence == "jumped" and abs(fault.size) < max(step.least_jump, abs(step.size) / 4):
                    detector.level = self.faults.pop(name).usual  # it has jumped back
            elif step and step.door != "shut" and step.is_brief:
                is_large = abs(step.size) > step.least_jump  # with no contact, only that shows a loading
                self.disturbance.note(observer, is_large and step.door == "unknown")
        if door == "unknown" and all(finder.step for finder in self.step_finders.values()):
            self.unseen_door_at = self.time

    def _watch_air(self, part: str, residual: Residual, door: DoorState) -> None:
        """Judge a residual of the air in each calm minute, and at each review of a disturbance."""
        detector, scale, probe = self._detector(part), SCALES[part], ch.RH if part == MOISTURE else ch.TEMP
        if self.evidence(probe) == "jumped":
            fault = self.faults[probe]
            detector.follow(residual.value, self.spacing)
            self._end_if_calm(probe, abs(detector.level - fault.usual) < abs(fault.size) / 4)
        elif part == HEAT:  # it only bears witness to jumps, since cold boards and the weather move it too
            detector.update(residual, self.spacing, scale)
        elif not (self.disturbance.may_be_loading or self.disturbance.is_mixing(self.time)):
            self._watch(part, residual, scale, _UNSEEN_DOOR_S if door == "unknown" else 0)
        elif not self.disturbance.is_due(self.time) or not detector.is_ready or part in self.faults:
            detector.follow(residual.value, self.spacing)
        else:
            change, reach = detector.level - detector.baseline, scale.wander + scale.shift + residual.spread
            detector.accept(2 * abs(change) if self.disturbance.may_be_loading else 0)
            if abs(size := detector.unexplained(detector.level)) > reach:
                since = self.time - self.disturbance.recovery_s
                self._accuse(part, Fault("residual", since, size, detector.anchor))

    def _watch_loops(self, readings: Mapping[str, float], limits: Mapping[str, Limit]) -> None:
        recovering_s = _CONFIRMING_S if self.disturbance.review_at else 0  # it works hard after a door
        for name, loop in LOOPS.items():
            # A faulty loop is watched even if its limits have gone with the test, so that its fault can end.
            fallback = Limit(-loop.same_climate, loop.same_climate) if name in self.faults else None
            for residual, scale in self.loops.residuals(loop, readings, limits.get(loop.channel, fallback)):
                ringing_s = _CONFIRMING_S if scale.evidence == "setpoint" else 0
                self._watch(name, residual, scale, ringing_s + recovering_s)

    def _watch(self, part: str, residual: Residual, scale: ResidualScale, patience_s: int = 0) -> None:
        """Raise, follow or end the fault that one residual shows."""
        evidence = scale.evidence
        detector, key = self._detector(part, evidence), f"{part} {evidence}"
        chart = detector.update(residual, self.spacing, scale)
        if self._has_lasted(key, chart is not None, patience_s) and chart:
            # An output's baseline may have crept with the fault, so only what a move explains is usual.
            crept = detector.baseline - detector.anchor
            usual = detector.anchor + (clip(crept, residual.spread) if evidence == "output" else crept)
            if chart.span == 1 and part not in self.faults:
                detector.level = residual.value  # it had yet to catch up with so sudden a change
            self._accuse(part, Fault(evidence, self.suspected_since[key], usual=usual))
        if self.evidence(part) == evidence and detector.is_ready:
            fault = self.faults[part]
            if chart:
                fault.size = chart.side * max(chart.side * (detector.level - fault.usual), scale.shift)
                fault.calm_minutes = 0
            fault.rate = residual.rate
            # Slack may quieten the charts, but only a level that has come back is evidence.
            is_away = math.copysign(1, fault.size) * (detector.level - detector.baseline) > scale.shift
            self._end_if_calm(part, chart is None and (scale.is_thermostat or not is_away))

    def _accuse(self, part: str, fault: Fault) -> None:
        still = self.stillness.get(ch.RH)
        if part == MOISTURE and self.faults.keys() & WITNESSES:  # a wrong probe accounts for any moisture
            return
        if part == MOISTURE and still and still.since <= fault.since - _CONFIRMING_S:
            self.faults[ch.RH] = Fault("stuck", still.since - 60)
        else:
            self.faults.setdefault(part, fault)

    def _compare_probes(self, readings: Mapping[str, float], terms: Terms) -> None:
        self.vouched_for = set()
        for name in WITNESSES:
            if (error := reference_error(name, readings, terms.corrections, terms.uncertainties)) is None:
                continue
            if self._has_lasted(name, bool(error), 60 * REFERENCE_MINUTES):
                self.faults.setdefault(name, Fault("reference", self.suspected_since[name]))
            if self.evidence(name) == "reference":
                self.faults[name].size = error or self.faults[name].size
                self._end_if_calm(name, not error)
            elif not error:
                self.vouched_for.add(name)

    def _apply_checks(self, terms: Terms) -> None:
        """End the doubt about each probe that has a new certificate, or a check that agrees."""
        for name in terms.checks.keys() & WITNESSES:
            for subject in self.faults.keys() & {name, WITNESSES[name]}:
                check, fault = terms.checks[name], self.faults[subject]
                # A probe that is still in its salt cell agrees with it, and says nothing of the air.
                is_away = fault.evidence == "jumped" and abs(fault.size) > BY_DOOR * LEAST_JUMPS[name]
                if check.agrees and check.time > fault.since and fault.evidence != "stuck" and not is_away:
                    self._detector(WITNESSES[name]).accept()
                    self.suspected_since.pop(name, None)
                    del self.faults[subject]

    def _detector(self, part: str, evidence: FaultEvidence = "residual") -> ChangeDetector:
        """Return a residual's detector. If that was lost, a standing fault still knows what was usual."""
        if (key := f"{part} {evidence}") not in self.detectors:
            usual = self.faults[part].usual if self.evidence(part) == evidence else None
            self.detectors[key] = ChangeDetector() if usual is None else ChangeDetector.at(usual)
        return self.detectors[key]

    def _has_lasted(self, subject: str, is_suspect: bool, seconds: int) -> bool:
        if not is_suspect:
            self.suspected_since.pop(subject, None)
        return is_suspect and self.time - self.suspected_since.setdefault(subject, self.time - 60) >= seconds

    def _end_if_calm(self, subject: str, is_calm: bool) -> None:
        """End a fault once its calm minutes outnumber the others by enough. Noise may spoil a few."""
        if fault := self.faults.get(subject):
            fault.calm_minutes = max(fault.calm_minutes + (self.spacing if is_calm else -self.spacing), 0)
            if 60 * fault.calm_minutes >= _CONFIRMING_S:
                del self.faults[subject]
