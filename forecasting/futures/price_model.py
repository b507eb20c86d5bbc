"""Fits a price model to the rows before a test span, and forecasts from each later row."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from forecasting.arrays import Floats, Integers
from forecasting.decompose import choose_mode_count, emd_mode_count, residual_ratios
from forecasting.errors import InputError
from forecasting.futures.inputs import MODE_WINDOW, STEPS, Factor, Inputs, choose_factors
from forecasting.futures.learners import PUBLISHED_MODES, Learner, SearchRecord, Svrs, choose_settings, learn
from forecasting.futures.market import Market
from forecasting.futures.options import MODELS, Options, Protocol
from forecasting.futures.skill import choose_baseline, trust
from forecasting.neural.design import require_futures_extra
from forecasting.optimisers.search import Progress
from forecasting.tables.wording import counted
from forecasting.windows import Fold

MOST_PRICES = 1500  # six years of trading days: older markets say little, and cost time
FOLDS = 5
_FEWEST_ROWS = 9  # to train or to validate on
_VALIDATION_SHARE = {"causal": 0.2, "paper": 0.1}


@dataclass(frozen=True)
class Training:
    """Records how a model was fitted, for the reader of its results."""

    first_day: str
    validated_from: str
    last_day: str
    seed: int
    budget: str
    search: SearchRecord
    ranking: dict[str, float]  # each input's share of the attention, largest first
    left_out: list[str]  # the file's columns that showed no lead


@dataclass(frozen=True)
class Forecasts:
    """Holds forecasts by the row from which each is issued."""

    model: "PriceModel"
    first: int  # the first real forecast's row
    # For every row. Before `first` they only calibrate the intervals: held-out outputs, or NaN.
    predicted: Floats
    # These three start at `first`.
    trust: Floats
    unshrunk: Floats  # the forecasts that full trust would have given
    modes: Floats


@dataclass(frozen=True)
class PriceModel:
    """Holds a fitted model, which is all that a saved file needs in order to forecast."""

    name: str
    protocol: Protocol
    inputs: Inputs
    learner: "Learner | None"
    # The record that trust and intervals start from: outputs for the latest rows, each held out of
    # training, and the truth.
    outputs: Floats
    outcomes: Floats
    training: Training

    @property
    def looks_ahead(self) -> bool:
        return self.protocol == "paper"

    def rows_seen(self, market: Market) -> int:
        return int(market.dates.searchsorted(np.datetime64(self.training.last_day), "right"))

    def first_row(self, market: Market) -> int:
        """Return the first row from which the model may forecast."""
        return max(self.rows_seen(market), MODELS[self.name].fewest_prices()) - 1

    def forecast(self, market: Market) -> Forecasts:
        """Forecast from each row after the last one learnt from, and update the trust along the way."""
        first = self.first_row(market)
        if not self.learner:
            base, count = market.latest(self.inputs.anchor), len(market.close) - first
            return Forecasts(self, first, base, np.zeros(count), base[first:], np.empty((count, 0)))
        if self.looks_ahead:
            samples = self.inputs.look_ahead_samples(
                market, first, market.rows_before(self.training.first_day)
            )
        else:
            samples = self.inputs.causal_samples(market, first)
        base, unit = samples.base, samples.unit
        outputs = self.learner.predict(samples.windows).mean(axis=0)
        weights = self._trust_by_row(outputs, samples.targets)

        # With no trust the model is the baseline on every row, and has exactly its intervals.
        shrunk = np.full(len(base), np.nan if weights[0] else 0.0)
        end = max(self.rows_seen(market) - self.inputs.horizon, 0)
        record = self.outputs[max(len(self.outputs) - end, 0) :]
        shrunk[end - len(record) : end] = weights[0] * record
        shrunk[first:] = weights * outputs
        unshrunk = base[first:] + unit[first:] * outputs
        return Forecasts(self, first, base + unit * shrunk, weights, unshrunk, samples.modes)

    def _trust_by_row(self, outputs: Floats, outcomes: Floats) -> Floats:
        if self.looks_ahead:
            return np.ones(len(outputs))
        horizon = self.inputs.horizon
        record, truths = np.append(self.outputs, outputs), np.append(self.outcomes, outcomes)
        answered = len(self.outputs) + np.maximum(np.arange(len(outputs)) - horizon + 1, 0)
        return np.array([trust(record[:known], truths[:known], horizon) for known in answered])


def fit(
    market: Market,
    rows: int,
    options: Options,
    progress: Progress | None = None,
    tested: Training | None = None,
) -> PriceModel:
    """Learn from the first `rows` prices. Only the paper's protocol lets any later one in.

    A model that is fitted again keeps the settings with which it was `tested`.
    """
    model, past, horizon = options.spec, market.head(rows), options.periods_ahead
    check_can_fit(past, options)
    start, anchor = max(rows - MOST_PRICES, 0), choose_baseline(past)
    if model.learner == "none":
        days = past.day(start), tested.validated_from if tested else past.day(-1), past.day(-1)
        training = Training(*days, options.seed, options.budget, SearchRecord(), {}, [])
        inputs, nothing = Inputs(None, 0, [], horizon, anchor), np.empty(0)
        return PriceModel(options.model_name, options.protocol, inputs, None, nothing, nothing, training)

    # Sample i is issued at row first + i, once there is a full window, and is answered a horizon later.
    first = start + STEPS
    count = rows - first - horizon
    split = _first_validated(past, first, count, options)
    factors = _factors(past, anchor, np.arange(first, rows - 1), options)
    modes = _mode_count((market if options.looks_ahead else past).prices[start:], options)
    inputs = Inputs(model.decomposition, modes, factors, horizon, anchor)
    if options.looks_ahead:
        samples = inputs.look_ahead_samples(market, first, start)
    else:
        samples = inputs.causal_samples(past, first)
    windows, targets = samples.windows[:count], samples.targets[:count]

    fold = Fold(slice(0, split - horizon + 1), slice(split, count))
    search = tested.search if tested else choose_settings(options, windows, targets, fold, progress)
    members, held_out = _member_rows(count, split, options)
    learner = learn(options, search, windows, targets, fold, members)
    by_member = learner.predict(windows)
    outputs = np.concatenate([own[unseen] for own, unseen in zip(by_member, held_out, strict=True)])
    outcomes = targets[np.concatenate(held_out)]
    shares = learner.attention(windows).tolist() if model.attention and not isinstance(learner, Svrs) else []
    # The names are matched from the last, since the paper's modes take the place of the price.
    ranking = Counter(dict(zip(reversed(inputs.names), reversed(shares), strict=False))).most_common()
    used = {factor.name for factor in factors}
    left_out = [str(name) for name in past.factors if name not in used and options.other_columns]
    validated_from = tested.validated_from if tested else past.day(first + split + horizon)
    days = past.day(start), validated_from, past.day(-1)
    training = Training(*days, options.seed, options.budget, search, dict(ranking), left_out)
    return PriceModel(options.model_name, options.protocol, inputs, learner, outputs, outcomes, training)


def check_can_fit(past: Market, options: Options) -> None:
    model = options.spec
    if model.neural:
        require_futures_extra(options.model_name)
    if len(past.close) < (fewest := model.fewest_prices(options.periods_ahead)):
        shorter = ", or a shorter --horizon" if options.periods_ahead > 1 else ""
        raise InputError(
            f"{past.source}: only {counted(len(past.close), 'price')} to learn from, and the model needs "
            f"{fewest}. Give a longer history, an earlier --from or a later --test-from{shorter}."
        )
    if model.learner != "none" and not np.ptp(past.prices[-MOST_PRICES:]):
        raise InputError(
            f"{past.source}: {past.close.name!r} never changes up to {past.day(-1)}, so there is nothing to "
            "learn. Name the price's column with --target."
        )


def _first_validated(past: Market, first: int, count: int, options: Options) -> int:
    horizon, date = options.periods_ahead, options.validate_from
    if date is None:
        return count - max(round(_VALIDATION_SHARE[options.protocol] * count), _FEWEST_ROWS)
    split = past.rows_before(date) - first - horizon
    if not _FEWEST_ROWS + horizon - 1 <= split <= count - _FEWEST_ROWS:
        earliest, latest = past.day(first + _FEWEST_ROWS + 2 * horizon - 1), past.day(-_FEWEST_ROWS)
        raise InputError(
            f"{past.source}: --validate-from {date:%Y-%m-%d} leaves too few prices before or after it. "
            f"Choose a date from {earliest} to {latest}."
        )
    return split


def _factors(past: Market, anchor: str | None, rows: Integers, options: Options) -> list[Factor]:
    for name in past.named:
        if past.factors[name].nunique() < 2:
            raise InputError(
                f"--factor {name}: it has fewer than two different values from {past.day(0)} to "
                f"{past.day(-1)}, the dates to learn from. Give one that covers them, or leave it out."
            )
    offered = past.factors if options.other_columns else past.factors[past.named]
    factors = choose_factors(past.prices, past.latest(anchor), offered, past.named, rows)
    if options.looks_ahead:  # it feeds each factor's level as it stands
        return [Factor(factor.name, "level") for factor in factors]
    # The newer values of a factor that leads by several steps tell of the horizon's later steps.
    return [replace(factor, shift=max(factor.shift - options.periods_ahead + 1, 0)) for factor in factors]


def _mode_count(prices: Floats, options: Options) -> int:
    decomposition = options.spec.decomposition
    if decomposition is None:
        return 0
    if options.modes:
        return options.modes
    if decomposition == "emd":
        return emd_mode_count(prices if options.looks_ahead else prices[-MODE_WINDOW:])
    return PUBLISHED_MODES[options.sizes] if options.sizes else choose_mode_count(residual_ratios(prices))


def _member_rows(count: int, split: int, options: Options) -> tuple[list[Integers], list[Integers]]:
    """For each member of the model, choose the rows that it trains on and those held out from it.

    A validation span is too short to tell skill from luck, and the search has already fitted it. So the
    causal protocol holds out each fifth of the past in turn, and forecasts with the mean of the five. No
    member trains on a row whose horizon overlaps that of one held out from it.
    """
    rows = np.arange(count)
    held_out = [rows[split:]] if options.looks_ahead else np.array_split(rows, FOLDS)
    apart = options.periods_ahead
    return [rows[(rows <= unseen[0] - apart) | (rows >= unseen[-1] + apart)] for unseen in held_out], held_out
