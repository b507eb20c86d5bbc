"""Brings a column to its channel's unit, and makes fault codes and impossible readings missing."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from chamber import channels
from chamber.logs.naming import CLIMATE, is_temperature_header, stated_unit
from forecasting.arrays import Floats
from forecasting.errors import InputError
from forecasting.tables.reader import DAMAGED_CELL, Table
from forecasting.tables.wording import Note, note

_FAULT_CODES = (32767, -32767, -32768, 65535, -999, -999.9, -9999, -99999, -3276.8, -327.68)
# These would be fair readings of light or CO2, but not of a humidity or a temperature.
_CLIMATE_FAULT_CODES = (*_FAULT_CODES, 9999, 99999, 999.9, 3276.7, 327.67, 6553.5, 655.35)
# Loggers write these significant digits for a fault: 0, a power of ten, 8s or 9s, or the end of a type.
_FAULT_DIGITS = re.compile(r"1?|9|(?:88|99|327[67]|655[34]|214748|42949|340282)\d*|12[78]|255")
_ROUND_DIGITS = re.compile(r"\d5?")
_ROOM_IN_FAHRENHEIT = (64, 82)  # 18 to 28 °C


def parse_scales(scales: Sequence[str]) -> dict[str, float]:
    """Turn the --scale options into a factor for each channel."""
    factors: dict[str, float] = {}
    for scale in scales:
        channel, _, number = scale.rpartition("=")
        try:
            factor = float(number)
        except ValueError:
            factor = math.nan
        if not 0 < factor < math.inf:
            raise InputError(f"--scale {scale} has no positive factor. Write 0.1, or chamber_rh=0.1.")
        if channel:
            factors[channel.strip()] = factor
        else:
            factors = dict.fromkeys(CLIMATE, factor) | factors
    return factors


class Conversion:
    """Converts one column to the unit of the channel that it measures."""

    def __init__(self, channel: str, header: str, factor: float | None, assumed_unit: str | None) -> None:
        self.channel, self.header, self.factor = channel, header, factor
        is_temperature = channel in channels.TEMPERATURES or is_temperature_header(header)
        unit = stated_unit(header) or (assumed_unit if is_temperature else None)
        self.unit = None if channel in (*channels.HUMIDITIES, *channels.OUTPUTS) else unit

    def convert(self, raw: Floats) -> Floats:
        # Rounding undoes the binary error of scaling, which could put a reading on a limit beyond it.
        values = raw if self.factor is None else np.round(raw * self.factor, 9)
        if self.unit in ("F", "K"):
            return np.round((values - 32) / 1.8 if self.unit == "F" else values - 273.15, 9)
        return values

    def clean(self, table: Table, notes: list[Note]) -> Floats:
        """Return the column in °C or %RH. Its faults are missing, and join what the table has omitted."""
        raw, omitted = table.frame[self.header].to_numpy(), table.omitted[self.header]
        values = self.convert(raw)
        if self.unit in ("F", "K"):
            notes.append(note("converted", header=self.header, unit="°F" if self.unit == "F" else "K"))
        low, high = channels.plausible_range(self.channel)
        if DAMAGED_CELL in omitted:  # A bound such as "<0" is extreme, but no fault.
            values = np.where(
                np.isin(table.lines, omitted[DAMAGED_CELL].index), np.clip(values, low, high), values
            )
        codes = _CLIMATE_FAULT_CODES if self.channel in CLIMATE else _FAULT_CODES
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        # Most columns have nothing near a fault code or the end of the range, and need no search.
        suspect = values is not raw or lowest < max(low, -300) or highest > min(high, 300)
        if self.channel == channels.RH and self.factor is None and (suspect or highest <= high / 100):
            _refuse_wrong_scale(self.header, values[~np.isin(raw, codes)])
        if suspect and (faulty := np.isin(raw, codes) | (values < low) | (values > high)).any():
            values = np.where(faulty, np.nan, values)
            count, example = int(faulty.sum()), f"{raw[faulty.argmax()]:g}"
            notes.append(note("faulty", header=self.header, count=count, example=example))
            odd = table.lines[np.isin(raw, _unlike_fault_codes(raw[faulty]))]
            omitted["has an impossible number"] = pd.Series(math.inf, odd)
        if self.channel == channels.RH_SETPOINT and lowest <= 0:
            # Panels write 0 while humidity is not controlled.
            values = np.where(values == 0, np.nan, values)
        if self.channel == channels.TEMP and highest > 55 and self.unit is None:
            _check_for_fahrenheit(self.header, values, notes)
        return values


def _unlike_fault_codes(numbers: Floats) -> list[float]:
    """List the impossible numbers that may be damaged readings, such as 107 %RH or 53.1 without its point."""
    unlike = []
    for number, count in Counter(numbers.tolist()).items():
        digits = f"{abs(number):.5e}".partition("e")[0].replace(".", "").rstrip("0")
        # A round number is a code only if it recurs, since a single 550 may be 55.0.
        if not _FAULT_DIGITS.fullmatch(digits) and not (count > 1 and _ROUND_DIGITS.fullmatch(digits)):
            unlike.append(number)
    return unlike


def _check_for_fahrenheit(header: str, values: Floats, notes: list[Note]) -> None:
    if header.startswith(channels.TEMP) or np.sum(values > 55) <= np.sum(values <= 55):
        return
    typical = np.nanmedian(values)
    coolest, warmest = _ROOM_IN_FAHRENHEIT
    if coolest <= typical <= warmest:
        raise InputError(
            f"{header!r} gives no unit and is typically {typical:g}, as a room's temperature is in °F. "
            "Add --fahrenheit or --celsius."
        )
    notes.append(note("no-unit", header=header))


def _refuse_wrong_scale(header: str, values: Floats) -> None:
    values = values[values > 0]
    if not len(values):
        return
    _, high = channels.plausible_range(channels.RH)
    if values.max() <= high / 100:
        remedy = f"If it is a fraction, add --scale {channels.RH}=100; if a true percentage, {channels.RH}=1."
    elif np.mean(values > high) > 0.9:
        factor = 0.1 if np.median(values) <= 10 * high else 0.01
        remedy = f"If the panel writes raw integers, add --scale {factor}; otherwise pick another --column."
    else:
        return
    raise InputError(f"{header!r} is typically {np.median(values):g}, which is not like %RH. {remedy}")
