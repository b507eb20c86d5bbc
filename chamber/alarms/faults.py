"""Turns each diagnosed fault into a finding, with the time that is left until a limit is crossed."""

from collections.abc import Iterator, Mapping

import numpy as np

from chamber import channels as ch
from chamber.alarms.diagnosis import Diagnosis
from chamber.alarms.latch import UNKNOWN, Finding, degrees
from chamber.alarms.loops import LOOPS, output_of
from chamber.conformity.limits import Limit
from chamber.physics.observer import WORKING_TEMPS, Observer
from chamber.physics.psychrometrics import saturation_pressure
from chamber.physics.residuals import GENERATOR, MOISTURE
from chamber.physics.response import MINUTES

PARTS = (ch.DEW_TANK, ch.TEMP_TANK, GENERATOR, MOISTURE, *LOOPS)  # upstream first
# A fault is listed under an earlier one that would cause it. The two tanks often share a chiller.
_CAUSED_BY = {
    ch.DEW_TANK: (ch.TEMP_TANK,),
    ch.TEMP_TANK: (ch.DEW_TANK,),
    "temp_loop": (ch.TEMP_TANK,),
    "rh_loop": (ch.DEW_TANK, GENERATOR, MOISTURE),
}
_LOOK_AHEAD = 360  # minutes
_GROWING = 0.002  # K in a minute


def likely_cause(diagnosis: Diagnosis) -> str:
    """Return the faulty part that lies furthest upstream, or "" if there is none."""
    return next((part for part in PARTS if diagnosis.evidence(part) not in (None, "stuck")), "")


def fault_findings(
    diagnosis: Diagnosis, observer: Observer, limits: Mapping[str, Limit], raised: set[str]
) -> Iterator[tuple[str, Finding]]:
    """Yield a finding for each fault, with its consequences. Those already `raised` keep their own alarms."""
    leads: dict[str, list[str]] = {}
    for subject, fault in diagnosis.faults.items():
        is_own = subject in raised or fault.evidence == "stuck"
        causes = [each for each in _CAUSED_BY.get(subject, ()) if each in leads and not is_own]
        leads.setdefault(causes[0] if causes else subject, []).extend([subject] if causes else [])
    for subject, consequences in leads.items():
        fault = diagnosis.faults[subject]
        is_ending = fault.calm_minutes and subject not in raised
        finding = UNKNOWN if is_ending else _describe(subject, diagnosis, observer, limits)
        yield subject, finding._replace(since=fault.since, consequences=tuple(consequences))


def _describe(subject: str, diagnosis: Diagnosis, observer: Observer, limits: Mapping[str, Limit]) -> Finding:
    fault = diagnosis.faults[subject]
    readings, error = observer.readings, fault.size
    if fault.evidence == "output":
        side, way = (1, "raising") if error > 0 else (-1, "lowering")
        output, usual = (max(side * output_of(each), 0) for each in (fault.usual + error, fault.usual))
        return Finding("bad", f"{subject}-{way}", {"output": output, "usual": usual})
    if fault.evidence == "setpoint":
        if not {(loop := LOOPS[subject]).channel, loop.setpoint} <= readings.keys():
            return UNKNOWN
        details = {"reading": readings[loop.channel], "setpoint": readings[loop.setpoint]}
        return Finding("bad", f"{subject}-{'above' if error > 0 else 'below'}", details)
    if fault.evidence != "residual":
        if (still := diagnosis.stillness.get(subject)) is None and fault.evidence == "stuck":
            return UNKNOWN
        details = {"size": abs(error), "error": error} | ({"value": still.high} if still else {})
        return Finding("bad", fault.evidence, details, aspects=(fault.evidence,))
    if subject in ch.SETPOINT_OF:
        error = readings.get(subject, np.nan) - readings.get(ch.SETPOINT_OF[subject], np.nan)
        if not error * fault.size > 0:  # it is not known, or the water has just come back
            return UNKNOWN
    rate, expected = fault.rate if fault.rate * np.sign(error) > _GROWING else 0.0, None
    details = {"size": abs(error), "error": error, "rate": 60 * rate, "growing": 1 if rate else 0}
    minutes, channel = min(_crossings(subject, rate, observer, limits), default=(0, ""))
    if minutes:
        details |= {"minutes": minutes, "by_temp": 1 if channel == ch.TEMP else 0}
        expected = observer.time + 60 * minutes
    # Only a probe in doubt gets worse in silence. Any other fault shows in the climate's own alarms.
    aspects = degrees(abs(error), limits[ch.RH].tolerance) if subject == MOISTURE and ch.RH in limits else ()
    return Finding("bad", f"{subject}-{'high' if error > 0 else 'low'}", details, expected, aspects)


def _crossings(
    part: str, rate: float, observer: Observer, limits: Mapping[str, Limit]
) -> Iterator[tuple[int, str]]:
    """Yield in how many minutes each channel is outside its band, if the fault goes on at this rate."""
    if not observer.moisture.started:
        return
    drift, response = rate * MINUTES[:_LOOK_AHEAD], observer.response(_LOOK_AHEAD)
    if part == ch.TEMP_TANK:
        temps = observer.temps_following(observer.temp_tank.temp + drift)
        rh = response.unaided() * saturation_pressure(response.temps) / saturation_pressure(temps)
    else:
        temps = response.temps
        rh = response.following(np.clip(observer.dew_tank.temp + drift, *WORKING_TEMPS))
    for name in limits.keys() & observer.readings.keys() & {ch.RH, ch.TEMP}:
        path = np.append(observer.readings[name], rh if name == ch.RH else temps)
        if (is_outside := limits[name].beyond(path, 1) | limits[name].beyond(path, -1)).any():
            yield int(is_outside.argmax()), name
