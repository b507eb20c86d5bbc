"""Chooses the factors that lead the price, and builds what a model sees at each row."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, get_args

import numpy as np
import pandas as pd

from forecasting import decompose
from forecasting.arrays import Floats, Integers
from forecasting.backtest import answers
from forecasting.futures.market import Market
from forecasting.futures.moves import MAX_Z, MIN_VALUES, volatility
from forecasting.neural.design import LARGEST, SPREAD

ScalingForm = Literal["change", "level"]

LONGEST_LEAD = 10
MAX_FACTORS = 6
FALSE_DISCOVERY_RISK = 0.01  # the chance that a file of useless columns gets one in

STEPS = LARGEST.steps
MODE_WINDOW = 128  # how many of the latest prices each past-only decomposition sees
PRICE = "own price"
_LEVEL_MEMORY = 250
_MODE_GAIN = 2.0  # a mode holds only a part of each move, and weight decay would silence it


def standardise(values: Floats, form: ScalingForm) -> Floats:
    """Scale a series' change, or its distance from its recent mean, by its spread. What is unknown is 0."""
    if form == "change":
        scaled = np.diff(values, prepend=np.nan) / volatility(values)
    else:
        recent = pd.Series(values).rolling(_LEVEL_MEMORY, min_periods=MIN_VALUES)
        scaled = ((values - recent.mean()) / recent.std().where(lambda spread: spread > 0)).to_numpy()
    return np.asarray(np.nan_to_num(scaled).clip(-MAX_Z, MAX_Z))


def trailing(values: Floats, length: int) -> Floats:
    """Give each row the last `length` rows, oldest first, along a new last axis. The first row pads."""
    padded = np.concatenate([np.repeat(values[:1], length - 1, axis=0), values])
    return np.lib.stride_tricks.sliding_window_view(padded, length, axis=0)


@dataclass(frozen=True)
class Factor:
    name: str
    form: ScalingForm = "change"
    shift: int = 0  # periods, so that the newest value in a window is the one that tells of the next price

    def series(self, factors: pd.DataFrame) -> Floats:
        return trailing(standardise(factors[self.name].to_numpy(), self.form), self.shift + 1)[:, 0]


def choose_factors(
    prices: Floats, baseline: Floats, factors: pd.DataFrame, named: Collection[str], rows: Integers
) -> list[Factor]:
    """Choose every named factor, and the others that significantly predict the baseline's error.

    This is forward selection by a Granger test: a column must add to the price's own past and to the columns
    already taken. So open, high and low, which repeat the close, stay out. It looks one step ahead whatever
    the horizon: steps do not overlap, and what leads a longer move leads its steps.
    """
    options = [(str(name), form) for name in factors for form in get_args(ScalingForm)]
    if not options:
        return []
    # (option, row, shift)
    candidates = np.array([_lagged(standardise(factors[n].to_numpy(), f))[rows] for n, f in options])
    moves = standardise(prices, "change")
    errors = ((prices[rows + 1] - baseline[rows]) / volatility(prices)[rows + 1]).clip(-MAX_Z, MAX_Z)
    known = np.column_stack([np.ones(len(rows)), _lagged(moves)[rows]])
    threshold = -NormalDist().inv_cdf(FALSE_DISCOVERY_RISK / 2 / (len(options) * LONGEST_LEAD))

    found: dict[str, Factor] = {}
    while len(found) < MAX_FACTORS:
        evidence = _t_statistics(candidates, errors, known)
        evidence[[name in found for name, _ in options]] = 0
        if evidence.max() < threshold:
            break
        best = int(evidence.max(axis=1).argmax())
        name, form = options[best]
        found[name] = Factor(name, form, shift=int((evidence[best] >= threshold).argmax()))
        known = np.column_stack([known, candidates[best][:, evidence[best] >= threshold]])
    return [found.get(name, Factor(name)) for name in map(str, factors) if name in found or name in named]


def _lagged(series: Floats) -> Floats:
    """Give each row its own value and the earlier ones, newest first."""
    return trailing(series, LONGEST_LEAD)[:, ::-1]


def _t_statistics(candidates: Floats, outcomes: Floats, known: Floats) -> Floats:
    """Return each candidate's |t| once `known` is regressed out. It is robust to uneven volatility."""
    fit = np.linalg.pinv(known)
    unexplained = candidates - known @ (fit @ candidates)
    products = unexplained * (outcomes - known @ (fit @ outcomes))[:, None]
    # The constant keeps rounding error, all that is left of a copy of the price, from counting.
    return np.asarray(np.abs(products.sum(axis=1)) / np.sqrt((products**2).sum(axis=1) + 1e-6))


@dataclass(frozen=True)
class Samples:
    """Holds what a model sees and should answer. Its output `y` stands for the price `base + unit * y`."""

    # These two have every row of the market, and the rest begin at the first row that was asked for.
    base: Floats
    unit: Floats
    windows: Floats  # (row, step, variable), oldest step first
    targets: Floats  # the output that would have been right; NaN for the last horizon's rows
    modes: Floats  # (row, mode): each mode's value at that row, in the price's units


@dataclass(frozen=True)
class Inputs:
    """Says what a model is given at each row, and builds its samples."""

    decomposition: str | None
    modes: int
    factors: list[Factor]
    horizon: int = 1
    anchor: str | None = None  # the column that the change is predicted from; None for the price

    @property
    def names(self) -> list[str]:
        return [PRICE, *(f"mode S{k + 1}" for k in range(self.modes)), *(each.name for each in self.factors)]

    def causal_samples(self, market: Market, first: int) -> Samples:
        """Build samples from row `first` on, as changes over recent volatility. Each sees only its past."""
        prices = market.prices
        usual_move = volatility(prices)[first:]
        modes = self._decompose(trailing(prices, MODE_WINDOW)[first:])
        recent = trailing(prices, STEPS + 1)[first:, None]
        # The trend enters as its distance from the price, which says where a stray price may return to.
        trend = modes[:, :1, -STEPS:] - recent[:, :, 1:]
        mode_changes = _MODE_GAIN * np.diff(modes[:, 1:, -STEPS - 1 :])
        own = np.concatenate([np.diff(recent), trend, mode_changes], axis=1) / usual_move[:, None, None]
        outside = [trailing(factor.series(market.factors), STEPS)[first:, None] for factor in self.factors]
        windows = SPREAD * np.concatenate([own.clip(-MAX_Z, MAX_Z), *outside], axis=1).transpose(0, 2, 1)
        base, unit = market.latest(self.anchor), volatility(prices) * self.horizon**0.5 / SPREAD
        return Samples(base, unit, windows.copy(), self._targets(prices, base, unit)[first:], modes[:, :, -1])

    def look_ahead_samples(self, market: Market, first: int, start: int) -> Samples:
        """Build samples as the paper does, which looks ahead: it decomposes and scales all from `start`."""
        prices = market.prices[start:]
        if self.decomposition == "vmd":
            modes = decompose.whole_series_vmd(prices, self.modes).T
        else:
            modes = self._decompose(prices[None])[0].T
        outside = market.factors[[factor.name for factor in self.factors]].bfill().to_numpy()[start:]
        levels = np.column_stack([modes if self.decomposition else prices, outside])
        extent = np.ptp(levels, axis=0)
        scaled = 0.1 + 0.8 * (levels - levels.min(axis=0)) / np.where(extent > 0, extent, 1)
        windows = trailing(scaled, STEPS).transpose(0, 2, 1)[first - start :]
        unit = np.full(len(market.close), np.ptp(prices) / 0.8)
        base = prices.min() - 0.1 * unit
        targets = self._targets(market.prices, base, unit)[first:]
        return Samples(base, unit, windows.copy(), targets, modes[first - start :])

    def _decompose(self, signals: Floats) -> Floats:
        if self.decomposition:
            return (decompose.vmd if self.decomposition == "vmd" else decompose.emd)(signals, self.modes)
        return np.empty((len(signals), 0, signals.shape[1]))

    def _targets(self, prices: Floats, base: Floats, unit: Floats) -> Floats:
        return ((answers(prices, self.horizon) - base) / unit).clip(-MAX_Z * SPREAD, MAX_Z * SPREAD)
