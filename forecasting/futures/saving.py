"""Saves and loads models as plain JSON with a format version, so that opening one runs no code.

A model is refused on another commodity. Names cannot tell, since most say only "close", so moves are
compared. Back-adjusting, another unit or another day to roll then does no harm.
"""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from forecasting.arrays import Floats
from forecasting.errors import InputError
from forecasting.futures.inputs import STEPS, Inputs
from forecasting.futures.learners import SVR_STEPS, Learner, Svrs
from forecasting.futures.market import Market
from forecasting.futures.moves import volatility
from forecasting.futures.options import MAX_HORIZON, MODELS, Options, Period
from forecasting.futures.price_model import PriceModel, Training
from forecasting.futures.result import Result
from forecasting.neural.design import Design, Size, Weights, require_futures_extra
from forecasting.saving import read_model_file, write_model_file
from forecasting.svr import Svr

KIND = "chamber-companion futures model"
VERSION = 2  # version 1 lacks the fields that have defaults here, and reads as it stands

_PRICES_KEPT = 320  # the default test span, and some weeks before it
_FEWEST_MOVES = 8
_V1_MOVES_COMPARED = 40
# Most moves must agree within a quarter of a large one. Markets that correlate at 0.95 do not.
_TOLERANCE, _MIN_AGREEMENT = 0.25, 0.75


@dataclass(frozen=True)
class ReadingSettings:
    """Records how the prices were read, so that newer ones are read alike."""

    target: str
    every: Period
    factors: list[str]  # as given to --factor
    named: list[str]  # the names that those got
    source: str = ""  # the file's name
    prices: dict[str, float] = field(default_factory=dict)  # the last that were learnt from, by date


@dataclass(frozen=True)
class SavedModel:
    model: PriceModel
    origin: ReadingSettings
    refit: PriceModel | None = None  # for the next forecast; `model` is kept to be tested

    def options_for(self, given: Options) -> Options:
        """Return the options that read newer prices as the model's were read."""
        origin, horizon, last_day = self.origin, self.model.inputs.horizon, self.model.training.last_day
        if given.every not in (None, origin.every):
            raise InputError(f"--every {given.every}: it forecasts every {origin.every}. Leave it out.")
        if given.horizon not in (None, horizon):
            raise InputError(f"--horizon {given.horizon}: it forecasts {horizon} ahead. Leave it out.")
        if given.test_from and f"{given.test_from:%Y-%m-%d}" <= last_day:
            raise InputError(f"--test-from: it learnt from prices up to {last_day}. Choose a later date.")
        target, factor = given.target or [origin.target], given.factor or origin.factors
        return replace(given, target=target, every=origin.every, factor=factor)

    def prepare(self, market: Market) -> Market:
        """Check that the model can use a newer market, and rename its factors as the model knows them."""
        self._check_commodity(market)
        if len(market.named) != len(self.origin.named):
            raise InputError(
                f"--factor: the model was saved with {', '.join(self.origin.factors) or 'none'}. "
                "Give as many, in that order, or leave the option out."
            )
        renamed = {old: market.factors[new] for old, new in zip(self.origin.named, market.named, strict=True)}
        market = replace(market, factors=market.factors.assign(**renamed), named=self.origin.named)
        for inputs in (model.inputs for model in (self.model, self.refit) if model):
            missing = [factor.name for factor in inputs.factors if factor.name not in market.factors]
            if inputs.anchor and inputs.anchor not in market.quotes:
                missing.append(inputs.anchor)
            if missing:
                raise InputError(
                    f"{market.source}: the saved model needs the column {missing[0]!r}. Add it, or fit anew."
                )
        return market

    def _check_commodity(self, market: Market) -> None:
        if self.origin.prices:
            prices = [pd.Series(self.origin.prices), market.close.rename(lambda date: f"{date:%Y-%m-%d}")]
            known, found = pd.concat(prices, axis=1, join="inner").diff().iloc[1:].to_numpy().T
        else:  # A file of version 1 keeps no prices, but it has each change over its volatility.
            learnt = market.prices[: self.model.rows_seen(market)]
            moves = (np.diff(learnt) / volatility(learnt)[:-1])[2:]
            count = min(len(moves), len(self.model.outcomes), _V1_MOVES_COMPARED)
            known, found = (each[len(each) - count :] for each in (self.model.outcomes, moves))
        last_day, fewest = self.model.training.last_day, MODELS[self.model.name].fewest_prices()
        if len(known) < _FEWEST_MOVES or market.day(-1) < last_day or len(market.close) < fewest:
            raise InputError(
                f"{market.source} has too few of the dates up to {last_day}, the last that it learnt from. "
                f"Give {fewest} prices or more, which start well before that date and reach it."
            )
        if not _moves_agree(known, found):
            raise InputError(
                f"{market.close.name!r} of {market.source} is another series: on the same dates it moved "
                "differently. Fit a model to it, without --load."
            )


def save_model(path: Path, result: Result, options: Options, *, with_refit: bool) -> None:
    market, refit = result.market, result.newest.model if with_refit else None
    learnt = market.close.iloc[: (refit or result.model).rows_seen(market)].iloc[-_PRICES_KEPT:]
    prices = {f"{date:%Y-%m-%d}": price for date, price in learnt.items()}
    read = str(market.close.name), options.every or "row", options.factor or [], market.named
    saved = SavedModel(result.model, ReadingSettings(*read, market.source.name, prices), refit)
    write_model_file(path, KIND, VERSION, asdict(saved))


def load_model(path: Path) -> SavedModel:
    stored = read_model_file(path, KIND, VERSION, "Write one with --save.")
    try:
        origin = TypeAdapter(ReadingSettings).validate_python(stored["origin"])
        refit = _parse_model(stored["refit"]) if stored.get("refit") else None
        return SavedModel(_parse_model(stored["model"]), origin, refit)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RuntimeError):
        raise InputError(f"{path}: not a futures model, or a damaged one. Write one with --save.") from None


def _parse_model(stored: dict[str, Any]) -> PriceModel:
    inputs = TypeAdapter(Inputs).validate_python(stored["inputs"])
    training = TypeAdapter(Training).validate_python(stored["training"])
    outputs, outcomes = np.array([stored["outputs"], stored["outcomes"]], dtype=float)
    if not 1 <= inputs.horizon <= MAX_HORIZON:
        raise ValueError(inputs.horizon)
    variables = 1 + inputs.modes + len(inputs.factors)
    learner = _parse_learner(stored["name"], stored["learner"], variables)
    if learner:  # weights that do not fit the inputs must fail here, where the file can be named
        learner.predict(np.zeros((1, STEPS, variables)))
    return PriceModel(stored["name"], "causal", inputs, learner, outputs, outcomes, training)


def _parse_learner(name: str, stored: dict[str, Any], variables: int) -> "Learner | None":
    if MODELS[name].learner == "none":
        return None
    if not MODELS[name].neural:
        return Svrs([_svr(SVR_STEPS * variables, **member) for member in stored["members"]])
    require_futures_extra(name)
    from forecasting.neural.training import Networks

    members = [Weights(*(np.array(part, np.float32) for part in member)) for member in stored["members"]]
    return Networks(Design(**stored["design"]), Size(*stored["size"]), members)


def _svr(width: int, vectors: list[list[float]], weights: list[float], intercept: float, gamma: float) -> Svr:
    return Svr(np.reshape(vectors, (len(weights), width)), np.array(weights), intercept, gamma)


def _moves_agree(known: Floats, found: Floats) -> bool:
    moved = (known != 0) | (found != 0)
    if not moved.any():
        return True
    known, found = (moves[moved] / (np.quantile(np.abs(moves[moved]), 0.75) or 1) for moves in (known, found))
    return bool(np.mean(np.abs(known - found) < _TOLERANCE) >= _MIN_AGREEMENT)
