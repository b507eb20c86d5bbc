"""Fits a tank's two rates by least squares on its recent moves, at each coast and lag of a grid."""

import math
from typing import NamedTuple

import numpy as np

from chamber.physics.priors import PRIORS
from forecasting.arrays import Floats

MOVING = 0.8  # K from the set point; nearer than this, a relay's ripple hides the rate
FAR = 1.5  # K from the set point; a shorter move is over before the tank is up to speed
WINDOW = 40  # minutes that each fit looks back
_TRUST = 2.0  # in the rate so far, for each minute of evidence
_COAST_TRUST, _LAG_TRUST = 5.0, 0.5
_FADING = 0.93  # of a minute's weight, for each minute of its age
_SPAN = 3  # minutes over which changes are compared, since one minute's is mostly noise
_NOISE, _MISFIT = 0.05, 0.12  # of such a change: in K, and as a share of it
_RECENT_CHANGES = 10  # whose largest sets the misfit that is expected
_UNEXPLAINED_MINUTES = 5  # at a full window's start, which still coast on what came before it
_SLOWEST, _FASTEST = 0.01, 5.0  # K a minute
_LARGEST_FALL = 0.7  # the share of a rate that one fit must leave, since a brief move looks like a slow one
_COASTS = np.array([0.5, 1.0, 1.5, 2.2, 3.2, 4.6])
_LAGS = np.geomspace(1, 60, 15)


class Dynamics(NamedTuple):
    rates: Floats  # K a minute, of cooling and of warming
    evidence: Floats  # for each, the minutes seen at full speed
    lag: float
    coast: float


def _smoothing(coast: float) -> Floats:
    """Return the matrix from the rate asked for in each minute to the change over the last _SPAN minutes."""
    age, keep = np.subtract.outer(np.arange(WINDOW), np.arange(WINDOW)), coast / (1 + coast)
    return np.asarray(keep ** np.maximum(age + 1 - _SPAN, 0) - keep ** np.maximum(age + 1, 0)).T


_SMOOTHINGS = np.array([_smoothing(coast) for coast in _COASTS])


def fit_dynamics(readings: Floats, gaps: Floats, known: Dynamics) -> Dynamics:
    """Fit the moves, leaving what they do not reveal as it is `known`. `gaps` lie between the readings."""
    smoothings = _SMOOTHINGS[:, : len(gaps), _SPAN - 1 : len(gaps)]
    changes = readings[_SPAN:] - readings[:-_SPAN]
    relevance = np.where(np.abs(gaps[_SPAN - 1 :]) > MOVING, _FADING ** np.arange(len(changes))[::-1], 0)
    if len(gaps) == WINDOW:
        relevance[:_UNEXPLAINED_MINUTES] = 0
    weights = relevance / (_NOISE**2 + (_MISFIT * np.abs(changes[-_RECENT_CHANGES:]).max()) ** 2) / _SPAN
    # Near the set point a relay does as it pleases, so there the water's own change stands in.
    free = np.where(np.abs(gaps) > MOVING, gaps * -np.expm1(-1 / _LAGS[:, None]), np.diff(readings))
    before, trust = known.rates, 1 + _TRUST * known.evidence
    rates = np.broadcast_to(before, (len(_COASTS), len(_LAGS), 2))
    for _ in range(2):  # which minutes were at a limit depends on the rates
        cooling, warming = free < -rates[..., :1], free > rates[..., 1:]
        terms = np.stack([np.where(cooling, -1, 0) @ smoothings, np.where(warming, 1, 0) @ smoothings], -2)
        left = changes - np.where(cooling | warming, 0, free) @ smoothings
        normal = terms * weights @ terms.swapaxes(-1, -2) + np.diag(trust / before**2)
        rates = np.linalg.solve(normal, (terms * weights) @ left[..., None] + (trust / before)[:, None])
        rates = np.clip(rates[..., 0], np.maximum(_LARGEST_FALL * before, _SLOWEST), _FASTEST)
    asked = np.minimum(np.maximum(free, -rates[..., :1]), rates[..., 1:])
    loss = (changes - asked @ smoothings) ** 2 @ weights + np.log(rates / before) ** 2 @ trust / 2
    likely_coast = math.sqrt(known.coast * PRIORS["tank.coast_minutes"].value)
    loss += _COAST_TRUST * np.log(_COASTS[:, None] / likely_coast) ** 2
    loss += _LAG_TRUST * np.log(_LAGS / known.lag) ** 2
    coast, lag = np.unravel_index(np.argmin(loss), loss.shape)
    pushed = np.array([gaps < -FAR, gaps > FAR]) @ smoothings[coast] / _SPAN
    return Dynamics(rates[coast, lag], pushed**2 @ relevance, float(_LAGS[lag]), float(_COASTS[coast]))
