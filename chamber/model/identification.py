"""Fitting the balances to a chamber's history: robust least squares, held near the prior by a penalty."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from chamber import channels
from chamber.model.balance import HEAT_PRIOR, MOISTURE_PRIOR, Balance
from chamber.model.history import Windows, or_else
from chamber.model.physics import Physics, humidity_course, past_temp
from chamber.model.projection import PAST_MINUTES, Projection
from chamber.model.tanks import HEAT, MOISTURE, Drive, past_tank, without_glitches
from chamber.series import Floats

# How far each constant's logarithm is expected to lie from the prior's.
_AIR_SPREADS = {"air_minutes": 0.7, "storage_ratio": 1.0, "storage_minutes": 1.0, "disturbance_minutes": 1.0}
_TANK_SPREADS = {"source_minutes": 0.8, "dead_minutes": 0.8, "gain": 0.15}
_MAX_SPREADS = 3.0
_RAMP_MINUTES = 5
# Errors this small come from relays and sensors, and say nothing of how the chamber takes a large move.
_RIPPLE_K = 0.05
_RIPPLE_RH = 0.15
_CLEAR_MOVE = 4  # ripples
_ROW_WEIGHT = 0.7  # each row gives two errors, which are far from independent


def fit_physics(seen: Windows, later: Windows, horizon: int) -> Physics:
    """`later` holds the `horizon` minutes that followed each of the windows `seen`."""
    temp = past_temp(seen)
    coming_temp = or_else(later.column(channels.TEMP), temp[:, -1:])
    coming_temp = np.where(np.isnan(seen.column(channels.TEMP)[:, -1:]), temp[:, -1:], coming_temp)
    all_temp = without_glitches(np.hstack([temp, coming_temp]))
    rh = seen.column(channels.RH)[:, -PAST_MINUTES:]

    heat, jacket = _tank(seen, later, HEAT, HEAT_PRIOR)
    if np.ptp(all_temp) > 0:
        heat = _fit(
            heat,
            _AIR_SPREADS | (_TANK_SPREADS if np.ptp(jacket) else {}),
            _RIPPLE_K,
            all_temp,
            lambda balance: Projection(balance, horizon)(temp, jacket)[0] + temp[:, -1:] - coming_temp,
        )
    moisture, tank = _tank(seen, later, MOISTURE, MOISTURE_PRIOR)
    change = later.column(channels.RH) - rh[:, -1:]
    moisture = _fit(
        moisture,
        _AIR_SPREADS | (_TANK_SPREADS if np.ptp(tank) else {}) | {"sorption": 0.7},
        _RIPPLE_RH,
        np.hstack([rh, or_else(later.column(channels.RH), rh[:, -1:])]),
        lambda balance: humidity_course(Projection(balance, horizon), rh, all_temp, tank)[0] - change,
    )
    return Physics(horizon, moisture, heat)


def _tank(seen: Windows, later: Windows, drive: Drive, prior: Balance) -> tuple[Balance, Floats]:
    """The prior with this tank's ramp rates, and the tank's true course, past and future."""
    tank, set_points = seen.column(drive.tanks[0]), seen.column(drive.set_point)
    slopes = (tank[:, -1] - tank[:, -1 - _RAMP_MINUTES]) / _RAMP_MINUTES
    to_go = (set_points - tank)[:, -2 * _RAMP_MINUTES :]
    for name, sign in (("warming_rate", 1), ("cooling_rate", -1)):
        if (flat_out := (sign * to_go > 0.6).all(axis=1)).sum() >= 3:
            prior = replace(prior, **{name: max(float(np.median(sign * slopes[flat_out])), 0.02)})
    length = PAST_MINUTES + later.values.shape[2]
    whole = Windows(
        seen.times, seen.channels, np.concatenate([seen.values, later.values], axis=2), seen.fresh
    )
    whole.values[np.isnan(whole.values).any(axis=2)] = np.nan
    return prior, past_tank(whole, drive, prior, length)


def _fit(
    prior: Balance, spreads: dict[str, float], ripple: float, air: Floats, errors: Callable[[Balance], Floats]
) -> Balance:
    # A chamber at rest says nothing of its lags: left to, the fit would bend them to smooth the noise.
    means = air[:, -80:].reshape(len(air), 4, -1).mean(axis=2)
    evidence = np.minimum(np.ptp(means, axis=1, keepdims=True) / (_CLEAR_MOVE * ripple), 1) ** 2

    def balance_at(offsets: Floats) -> Balance:
        factors = np.exp(offsets * list(spreads.values())).tolist()
        return replace(
            prior, **{name: getattr(prior, name) * k for name, k in zip(spreads, factors, strict=True)}
        )

    def residuals(offsets: Floats, scale: float) -> Floats:
        misses = errors(balance_at(offsets))
        misses = np.nan_to_num(misses[:, [misses.shape[1] // 3, -1]]) / scale
        # Squared, this is the Cauchy loss: a door that opens later is no evidence about the balance.
        softened = np.sign(misses) * np.sqrt(np.log1p(misses**2))
        return np.concatenate([(_ROW_WEIGHT * evidence * softened).ravel(), offsets])

    offsets = np.zeros(len(spreads))
    for _ in range(2):  # the second pass knows the size of the errors that remain
        scale = float(np.nanquantile(np.abs(errors(balance_at(offsets))[:, -1]), 0.8)) + ripple
        bounds = (-_MAX_SPREADS, _MAX_SPREADS)
        offsets = least_squares(residuals, offsets, bounds=bounds, args=(scale,), max_nfev=7, ftol=3e-3).x
    return balance_at(offsets)
