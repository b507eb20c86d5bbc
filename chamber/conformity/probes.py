"""Applies a probe's certificates and checks, and compares the probe with its reference probe."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from chamber.channels import REFERENCE_OF, RH, TEMP
from chamber.series import Floats, Integers

REFERENCE_MINUTES = 15  # for which two probes must disagree
SETTLING_S = 600  # after a door has shut, two sensors may differ for this long
# Two ordinary instruments in the same air may differ by this much.
USUAL_AGREEMENT = {RH: 2.0, TEMP: 0.3}


@dataclass(frozen=True)
class Calibration:
    """A calibration holds the content of a certificate, as it was entered."""

    channel: str
    time: int  # when it was entered
    author: str
    serial: str
    certificate: str
    date: str  # as 2026-03-01
    due: str
    overdue_from: int
    correction: float  # to be added to the readings; with `points`, the one at the chamber's target
    uncertainty: float
    valid_from: int = 0  # the start of the day of its date
    points: tuple[tuple[float, float], ...] = ()  # each a true value and its correction, in rising order
    is_spare: bool = False  # its probe was not the one in the chamber when it was entered

    @property
    def end_of_day(self) -> int:
        """Return the latest time at which the probe may have been calibrated."""
        return self.valid_from + 86400

    def correction_at(self, true_value: float) -> float:
        """Interpolate between the points. Beyond them, the nearest one holds."""
        values, corrections = np.transpose(self.points or [(0.0, self.correction)])
        return float(np.interp(true_value, values, corrections))

    def correction_for(self, readings: Floats | float) -> Floats:
        """Interpolate as `correction_at` does, but by what the probe reads."""
        values, corrections = np.transpose(self.points or [(0.0, self.correction)])
        return np.asarray(np.interp(readings, values - corrections, corrections))


@dataclass(frozen=True)
class ProbeCheck:
    """A check compares one probe with a reference instrument, in the same air or the same salt cell."""

    channel: str
    time: int
    error: float  # how much too high the probe read, after its certificate's correction
    agrees: bool
    reference: float | None = None  # None where a certificate stands for a check
    author: str = ""
    comment: str = ""  # such as which instrument was used
    number: int = 0  # of its entry in the trail


@dataclass
class ProbeHistory:
    """A history lists what the record holds about one channel's probes, in the order of entry."""

    channel: str
    calibrations: Sequence[Calibration] = ()  # those of other channels are dropped
    checks: Sequence[ProbeCheck] = ()  # likewise
    rewirings: Sequence[tuple[int, float]] = ()  # when its wiring changed, and how far its readings moved
    periods: Sequence[tuple[int, float]] = ((0, 1.0),)  # since when it was read every so many seconds
    lost_at: int = 0  # when entries were found to be lost, of which one may have been a certificate

    def __post_init__(self) -> None:
        self.calibrations = [each for each in self.calibrations if each.channel == self.channel]
        self.checks = [each for each in self.checks if each.channel == self.channel]

    def in_force(self, time: int) -> Calibration | None:
        return in_force(self.calibrations, time).get(self.channel)

    @cached_property
    def applied(self) -> list[tuple[int, Calibration]]:
        """Return each certificate that came into force, with the time at which it did."""
        changes, last = [], None
        for count, entered in enumerate(self.calibrations, start=1):
            chosen = in_force(self.calibrations[:count], entered.time).get(self.channel)
            if chosen and chosen is not last:
                changes.append((entered.time, last := chosen))
        return changes

    def corrections(self, times: Integers, readings: Floats) -> Floats:
        """Return the correction to add to each raw reading. Each time is the end of the reading's minute."""
        added = np.zeros(times.size)
        for time, calibration in self.applied:
            later = slice(times.searchsorted(time, "right"), None)
            added[later] = calibration.correction_for(readings[later])
        return added

    def superseded_at(self, check: ProbeCheck, band: tuple[float, float] | None) -> int | None:
        """Return when a certificate took the place of this check, if one has.

        One that is older than the check, and is for the same probe, must correct the error that was found.
        """
        used = self.in_force(check.time)

        def supersedes(new: Calibration) -> bool:
            if check.agrees or (used and new.serial != used.serial) or new.end_of_day > check.time:
                return True
            left = check.error + new.correction - (used.correction if used else 0.0)
            return abs(left) <= allowed_error(self.channel, band)

        return next((time for time, each in self.applied if time > check.time and supersedes(each)), None)

    def exchanges(self) -> list[int]:
        """Return the times after which the channel may have been another probe, or read in another way."""
        times, serial = [time for time, _ in self.rewirings], None
        for time, calibration in self.applied:
            checks = [each for each in self.checks if each.time < time]
            # A probe that was found wrong stays so, until a second serial number shows that it has gone.
            is_known_wrong = serial is None and bool(checks) and not checks[-1].agrees
            if calibration.serial != serial and not is_known_wrong:
                times.append(time)
            serial = calibration.serial
        return sorted(times)


# "drift": the supply does not explain the readings. "reference": a reference probe disagrees.
# "setting": a conversion or a correction was changed. "certificate", "check": one found an error later.
# "lost": a certificate may be missing from the record.
Reason = Literal["drift", "reference", "setting", "certificate", "check", "lost"]
# "witnessed": another sensor bears the probe out. "confirmed": a check has settled the doubt.
# "measured": the error is known, and the readings are judged with it.
Outcome = Literal["harmless", "witnessed", "confirmed", "measured", "may-hide"]


@dataclass(frozen=True)
class Doubt:
    """A doubt is a span in which a probe's readings may be wrong."""

    channel: str
    reason: Reason
    start: int
    end: int
    error: float  # how much too high they may be
    outcome: Outcome = "may-hide"
    confirmed_by: str = ""
    source: str = ""  # the channel or the certificate that raised it
    can_be_checked: bool = False  # a check of the probe that is in the chamber now would settle it
    is_fading: bool = False  # it is shrinking as a load does, so it may soon be gone


@dataclass(frozen=True)
class SecondOpinion:
    """A second opinion is the evidence about one probe that does not come from its own readings."""

    has_reference: bool = False
    supply: str = ""  # the channel that the probe was compared with, if any
    checks: Sequence[ProbeCheck] = ()  # those that speak for the span
    doubts: Sequence[Doubt] = ()


def in_force(calibrations: Iterable[Calibration], time: int) -> dict[str, Calibration]:
    """Return, by channel, the certificate with the latest date for the probe that was in the chamber."""
    newest: dict[tuple[str, str], Calibration] = {}
    serials: dict[str, str] = {}
    for each in calibrations:
        if each.time <= time:
            if each.date >= newest.get((each.channel, each.serial), each).date:
                newest[each.channel, each.serial] = each
            if not each.is_spare:
                serials[each.channel] = each.serial
    return {channel: newest[channel, serial] for channel, serial in serials.items()}


def agreement(channel: str, uncertainties: Mapping[str, float]) -> float:
    """Return how far a probe may read from its reference probe."""
    together = uncertainties.get(channel, 0) + uncertainties.get(REFERENCE_OF[channel], 0)
    return together or USUAL_AGREEMENT[channel]


def reference_error(
    channel: str,
    means: Mapping[str, float],
    corrections: Mapping[str, float],
    uncertainties: Mapping[str, float],
) -> float | None:
    """Return how far a probe reads above its reference probe, with both corrected by their certificates.

    `means` are raw readings. The result is 0 if the two agree, and None if either has no reading.
    """
    reference = REFERENCE_OF[channel]
    if channel not in means or reference not in means:
        return None
    error = means[channel] + corrections.get(channel, 0) - means[reference] - corrections.get(reference, 0)
    return error if abs(error) > agreement(channel, uncertainties) else 0.0


def allowed_error(channel: str, band: tuple[float, float] | None) -> float:
    """Return the largest error with which a check or a certificate still agrees with the probe."""
    probe = next((name for name, reference in REFERENCE_OF.items() if reference == channel), channel)
    usual = [USUAL_AGREEMENT[probe]] if probe in USUAL_AGREEMENT else []
    within_band = [float(np.ptp(band)) / 3] if band else []  # two thirds of the tolerance
    return min([*usual, *within_band], default=0.0)
