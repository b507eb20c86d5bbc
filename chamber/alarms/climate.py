"""Checks the chamber's tolerance, set points and risk of condensation, none of which needs a model."""

from collections.abc import Collection, Mapping

from chamber.alarms.latch import UNKNOWN, Finding, degrees
from chamber.channels import DEW_POINT, DEW_TANK, RH, TEMP, TEMP_TANK
from chamber.config.alarms import BandRule, CondensationRule, SetpointRule
from chamber.conformity.limits import ROUNDING, Band, Limit
from chamber.physics.priors import USUAL_TEMP
from chamber.physics.psychrometrics import dew_point, vapour_pressure
from chamber.records import Reading

# Hysteresis stops chatter. It must not keep a chamber that runs near a limit in alarm for ever.
LONGEST_HYSTERESIS_S = 3600


def tolerance(
    reading: Reading, limit: Limit, inside_s: int, earlier: Mapping[str, float], rule: BandRule
) -> Finding:
    """Judge every single reading, as a report does. `earlier` holds the figures of the excursion so far."""
    mean, low, high = (value + limit.correction for value in (reading.mean, reading.low, reading.high))
    if limit.holds(reading.low, reading.high):
        inset = rule.hysteresis * limit.tolerance
        clear = limit.holds(reading.low - inset, reading.high + inset) or inside_s > LONGEST_HYSTERESIS_S
        return Finding("good" if clear else "marginal", details={"value": mean})
    spike = limit.holds(reading.mean, reading.mean)
    above = high - limit.high > limit.low - low if spike else mean > limit.high
    side, value, edge = ("above", high, limit.high) if above else ("below", low, limit.low)
    extreme = max(
        value, earlier.get("extreme", value), key=lambda each: max(each - limit.high, limit.low - each)
    )
    details = {"value": value, "mean": mean, "low": limit.low, "high": limit.high, "limit": edge}
    details |= {"extreme": extreme, "spike": float(spike and earlier.get("spike", 1.0))}
    aspects = (side, *([] if spike else [f"stays {side}"]), *degrees(abs(value - edge), limit.tolerance))
    return Finding("bad", f"spike-{side}" if details["spike"] else side, details, aspects=aspects)


def setpoint(reading: Reading | None, band: Band, rule: SetpointRule) -> Finding:
    if reading is None:
        return UNKNOWN
    low, high = band
    target, allowed = round(sum(band) / 2, 9), rule.allowed * (high - low) / 2
    difference, details = abs(reading.mean - target), {"value": reading.mean, "target": target}
    if difference > allowed + ROUNDING:
        return Finding("bad", details=details)
    return Finding("good" if difference <= allowed * (1 - rule.hysteresis) else "marginal", details=details)


def condensation(
    channels: Collection[str], means: Mapping[str, float], rule: CondensationRule
) -> dict[str, Finding]:
    """Return a finding for each surface.

    It compares the surface's temperature with the dew point of the wettest air, in the chamber or on its way
    there.
    """
    rh, air = means.get(RH), means.get(TEMP) if TEMP in channels else USUAL_TEMP
    own = None if rh is None or air is None else float(dew_point(vapour_pressure(min(rh, 100.0), air)))
    dew_points = [own] if TEMP in channels else []
    dew_points += [means.get(name) for name in (DEW_POINT, DEW_TANK) if name in channels][:1]
    surfaces = [name for name in (TEMP_TANK, TEMP) if name in channels and dew_points]
    findings = {name: _surface(means.get(name), dew_points, rule) for name in surfaces}
    if TEMP not in channels:
        # A dew point's distance from the air's temperature hardly depends on that temperature.
        found = _surface(air, [own], rule)
        findings[RH] = found._replace(
            reason="saturated" if found.verdict == "bad" else "", details={"value": rh or 0}
        )
    return findings


def _surface(surface: float | None, dew_points: list[float | None], rule: CondensationRule) -> Finding:
    known = [each for each in dew_points if each is not None]
    if surface is None or not known:
        return UNKNOWN
    margin = surface - max(known)
    details = {"dew_point": max(known), "surface": surface, "margin": margin}
    if margin < rule.margin:
        return Finding("bad", details=details)
    if len(known) < len(dew_points):
        return UNKNOWN
    return Finding("good" if margin >= rule.margin + rule.hysteresis else "marginal", details=details)
