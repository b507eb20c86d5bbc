"""Brings a column to its channel's unit, and makes fault codes and impossible readings missing."""

import math
from collections.abc import Sequence

import numpy as np

from chamber import channels
from chamber.logs.naming import KNOWN, names_temperature, stated_unit
from chamber.series import Floats
from forecasting.errors import InputError
from forecasting.tables.wording import counted

_FAULT_CODES = (32767, -32767, -32768, 65535, -999, -999.9, -9999, -99999, -3276.8, -327.68)
# These would be fair readings of light or CO2, but not of a humidity or a temperature.
_CLIMATE_FAULT_CODES = (*_FAULT_CODES, 9999, 99999, 999.9, 3276.7, 327.67, 6553.5, 655.35)


def parse_scales(scales: Sequence[str]) -> dict[str, float]:
    """A factor by channel, from each --scale."""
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
            factors = dict.fromkeys(KNOWN, factor) | factors
    return factors


def clean(
    channel: str, header: str, raw: Floats, factor: float | None, fahrenheit: bool
) -> tuple[Floats, list[str]]:
    """The values in °C or %RH, and notes on what was changed."""
    notes = []
    faulty = np.isin(raw, _CLIMATE_FAULT_CODES if channels.unit(channel) else _FAULT_CODES)
    # Rounding undoes the binary error of scaling, which could put a reading on a limit beyond it.
    values = raw if factor is None else np.round(raw * factor, 9)
    unit = _temperature_unit(channel, header, fahrenheit)
    if unit in ("F", "K"):
        values = np.round((values - 32) / 1.8 if unit == "F" else values - 273.15, 9)
        notes.append(f"{header!r}: converted from {'°F' if unit == 'F' else 'K'} to °C.")
    low, high = channels.plausible_range(channel)
    faulty |= (values < low) | (values > high)
    if channel == channels.RH and factor is None:
        _refuse_wrong_scale(header, values[~np.isin(raw, _CLIMATE_FAULT_CODES)] if faulty.any() else values)
    if faulty.any():
        values = np.where(faulty, np.nan, values)
        notes.append(
            f"{header!r}: {counted(int(faulty.sum()), 'faulty or impossible reading')}, such as "
            f"{raw[faulty.argmax()]:g}, counted as missing."
        )
    if channel == channels.RH_SETPOINT:
        # Panels write 0 while humidity is not controlled.
        values = np.where(values == 0, np.nan, values)
    if channel == channels.TEMP and unit is None and np.sum(values > 55) > np.sum(values <= 55):
        notes.append(f"{header!r} gives no unit and was read as °C. If it is in °F, add --fahrenheit.")
    return values, notes


def _temperature_unit(channel: str, header: str, fahrenheit: bool) -> str | None:
    if channel in channels.HUMIDITIES:
        return None
    is_temperature = channel in channels.TEMPERATURES or names_temperature(header)
    return stated_unit(header) or ("F" if fahrenheit and is_temperature else None)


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
