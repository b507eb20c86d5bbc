"""Offers the futures commands to Python, taking and returning DataFrames.

    from forecasting.futures.api import backtest, forecast

    print(forecast(prices, horizon=20, model="no-change"))

Prices are a DataFrame or Series with dates, a file's path, a list of paths, or a dict of those by name.
Options are the commands' own, with `_` for `-`, and `start` and `end` for --from and --to. Each result's
`attrs` holds what --json prints: for several contracts or models, under their names.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from forecasting.errors import InputError
from forecasting.futures import study
from forecasting.futures.market import PriceSource
from forecasting.futures.options import LOOK_AHEAD_WARNING, MODELS, NO_CHANGE, CommonOptions, Options
from forecasting.futures.prices import read_frame
from forecasting.futures.result import Result, contract_names

File: TypeAlias = str | PathLike[str]
Contract: TypeAlias = "pd.DataFrame | pd.Series[float] | File"
Contracts: TypeAlias = "Contract | Sequence[File] | Mapping[str, Contract]"


def forecast(prices: Contracts, **options: Any) -> pd.DataFrame:
    """Do what `futures next` does. Each contract has a row with its forecast, interval and verdict."""
    results = study.run(_sources(prices), _parse_options(Options, options), for_next=True)
    rows = [
        {
            "date": pd.Timestamp(result.next.date),
            **{name: getattr(result.next, name) for name in ("predicted", "lower", "upper")},
            "verdict": result.verdict.outcome,
            **{f"q{probability}": price for probability, price in result.next.quantiles.items()},
        }
        for result in results
    ]
    names = _names(prices, results)
    return _with_attrs(pd.DataFrame(rows, pd.Index(names, name="contract")), names, results, for_next=True)


def backtest(prices: Contracts, **options: Any) -> pd.DataFrame:
    """Do what `futures backtest` does. The rows are by date, or by contract and date."""
    results = study.run(_sources(prices), _parse_options(Options, options))
    names, frames = _names(prices, results), [result.predictions for result in results]
    frame = pd.concat(frames, keys=names, names=["contract"]) if len(frames) > 1 else frames[0]
    return _with_attrs(frame, names, results)


def compare(prices: Contract, models: Sequence[str] = tuple(MODELS), **options: Any) -> pd.DataFrame:
    """Do what `futures compare` does. Each model has a row of scores."""
    asked = [models] if isinstance(models, str) else models
    results = study.run(_sources(prices), _parse_options(CommonOptions, options), [NO_CHANGE, *asked])
    names = [result.model.name for result in results]
    rows = [{**result.scores, "verdict": result.verdict.outcome} for result in results]
    return _with_attrs(pd.DataFrame(rows, pd.Index(names, name="model")), names, results)


def _sources(prices: Contracts) -> list[PriceSource]:
    if isinstance(prices, Mapping):
        return [_source(each, str(name)) for name, each in prices.items()]
    if isinstance(prices, Sequence) and not isinstance(prices, str):
        return [_source(each, f"prices {place}") for place, each in enumerate(prices, 1)]
    return [_source(prices, "prices")]


def _source(prices: Contract, name: str) -> PriceSource:
    return partial(read_frame, prices, name) if isinstance(prices, pd.DataFrame | pd.Series) else Path(prices)


def _parse_options(kind: type[CommonOptions], given: dict[str, Any]) -> Options:
    known = [field.name for field in fields(kind) if field.name != "json"]
    if unknown := given.keys() - known:
        raise InputError(f"There is no option {unknown.pop()!r}. Choose from: {', '.join(known)}.")
    for name in given.keys() & {"target", "factor", "closed"}:
        if given[name] is not None:
            repeated = given[name] if isinstance(given[name], list | tuple) else [given[name]]
            given[name] = [fspath(each) if isinstance(each, PathLike) else str(each) for each in repeated]
    # Like the prices' dates, these stand as they are written.
    given |= {name: day.replace(tzinfo=None) for name, day in given.items() if isinstance(day, datetime)}
    try:
        return TypeAdapter(Options).validate_python(given)
    except ValidationError as error:
        problem = error.errors()[0]
        message = f"{problem['loc'][0]}={problem['input']!r}: {problem['msg']}." if problem["loc"] else ""
        raise InputError(message or str(problem["ctx"]["error"])) from None


def _names(prices: Contracts, results: Sequence[Result]) -> list[str]:
    if isinstance(prices, Mapping) and len(prices) == len(results):
        return list(prices)
    return contract_names(results)


def _with_attrs(
    frame: pd.DataFrame, names: Sequence[str], results: Sequence[Result], *, for_next: bool = False
) -> pd.DataFrame:
    if results[0].model.looks_ahead:
        warnings.warn(LOOK_AHEAD_WARNING, stacklevel=3)
    data = [result.as_data(for_next=for_next) for result in results]
    frame.attrs.update(dict(zip(names, data, strict=True)) if len(data) > 1 else data[0])
    return frame
