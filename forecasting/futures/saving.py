"""Model files: plain JSON with a format version, so that opening one runs nothing."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from forecasting.errors import InputError
from forecasting.futures.inputs import STEPS, Inputs
from forecasting.futures.learners import SVR_STEPS, Svrs
from forecasting.futures.market import Market
from forecasting.futures.models import MODELS, Period, Protocol
from forecasting.futures.price_model import PriceModel, Training
from forecasting.neural.design import Design, Size, Weights
from forecasting.neural.installed import require_futures_extra
from forecasting.svr import Svr

if TYPE_CHECKING:
    from forecasting.neural.ensemble import Networks

KIND = "chamber-companion futures model"
VERSION = 1


@dataclass(frozen=True)
class Origin:
    """How the prices were read, so that newer ones are read alike."""

    target: str
    every: Period
    factors: list[str]  # as given to --factor
    named: list[str]  # the names that those got


@dataclass(frozen=True)
class SavedModel:
    model: PriceModel
    origin: Origin

    def adopt(self, market: Market) -> Market:
        """The newer market with its factors under the names that the model knows, if the model can use it."""
        if len(market.named) != len(self.origin.named):
            raise InputError(
                f"--factor: the model was saved with {', '.join(self.origin.factors) or 'none'}. "
                "Give as many, in that order, or leave the option out."
            )
        renamed = {old: market.factors[new] for old, new in zip(self.origin.named, market.named, strict=True)}
        market = replace(market, factors=market.factors.assign(**renamed), named=self.origin.named)
        if missing := [
            factor.name for factor in self.model.inputs.factors if factor.name not in market.factors
        ]:
            raise InputError(
                f"{market.source}: the saved model needs the column {missing[0]!r}. Add it, or fit anew."
            )
        last_day, fewest = self.model.training.last_day, MODELS[self.model.name].fewest_prices
        if market.day(-1) < last_day or len(market.close) < fewest:
            raise InputError(
                f"{market.source}: the saved model needs {fewest} prices or more, reaching "
                f"{last_day}, the last that it learnt from. Give a longer or a newer file."
            )
        return market


def save_model(path: Path, saved: SavedModel) -> None:
    text = json.dumps({"kind": KIND, "version": VERSION, **asdict(saved)}, default=np.ndarray.tolist)
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_text(text + "\n", encoding="utf-8")
    unfinished.replace(path)


def load_model(path: Path) -> SavedModel:
    try:
        stored = json.loads(path.read_bytes())
        if stored["kind"] != KIND:
            raise ValueError(stored["kind"])
        if stored["version"] != VERSION:
            raise InputError(
                f"{path}: its format is version {stored['version']}, and this release reads {VERSION}. "
                "Upgrade, or fit and --save the model again."
            )
        return SavedModel(_model(stored["model"]), TypeAdapter(Origin).validate_python(stored["origin"]))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RuntimeError):
        raise InputError(f"{path}: not a futures model, or a damaged one. Write one with --save.") from None


def _model(stored: dict[str, Any]) -> PriceModel:
    inputs = TypeAdapter(Inputs).validate_python(stored["inputs"])
    training = TypeAdapter(Training).validate_python(stored["training"])
    outputs, outcomes = np.array([stored["outputs"], stored["outcomes"]], dtype=float)
    variables = 1 + inputs.modes + len(inputs.factors)
    learner = _learner(stored["name"], stored["learner"], variables)
    if learner:  # weights that do not fit the inputs must fail here, where the file can be named
        learner.predict(np.zeros((1, STEPS, variables)))
    return PriceModel(stored["name"], Protocol.CAUSAL, inputs, learner, outputs, outcomes, training)


def _learner(name: str, stored: dict[str, Any], variables: int) -> "Networks | Svrs | None":
    if MODELS[name].learner == "none":
        return None
    if not MODELS[name].neural:
        return Svrs([_svr(SVR_STEPS * variables, **member) for member in stored["members"]])
    require_futures_extra(name)
    from forecasting.neural.ensemble import Networks

    members = [Weights(*(np.array(part, np.float32) for part in member)) for member in stored["members"]]
    return Networks(Design(**stored["design"]), Size(*stored["size"]), members)


def _svr(width: int, vectors: list[list[float]], weights: list[float], intercept: float, gamma: float) -> Svr:
    return Svr(np.reshape(vectors, (len(weights), width)), np.array(weights), intercept, gamma)
