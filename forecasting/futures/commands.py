"""What the subcommands do, from options to output."""

import math
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forecasting.errors import InputError
from forecasting.futures import facts, study, terminal
from forecasting.futures.learners import Settings
from forecasting.futures.market import FactorSource, Market, load_market
from forecasting.futures.models import (
    DEFAULT_MODEL,
    LOOK_AHEAD_WARNING,
    MODELS,
    NO_CHANGE,
    Period,
    Protocol,
    model_name,
)
from forecasting.futures.options import Options
from forecasting.futures.saving import Origin, SavedModel, load_model, save_model
from forecasting.futures.study import Result
from forecasting.futures.workers import workers


def backtest(
    file: Path,
    options: Options,
    model: str | None,
    predictions: Path | None,
    save: Path | None,
    load: Path | None,
) -> None:
    _check_outputs([predictions, save, options.report], file, options, load)
    result = _result(file, options, model, save, load)
    if predictions:
        terminal.write_predictions(predictions, result)
        if result.model.looks_ahead:
            _warn(f"The forecasts in {predictions} look ahead.")
    _write_report(options, [result])
    if options.json:
        terminal.print_json(facts.as_data(result))
    else:
        terminal.print_result(result)


def next_period(
    file: Path, options: Options, model: str | None, save: Path | None, load: Path | None
) -> None:
    _check_outputs([save, options.report], file, options, load)
    result = _result(file, options, model, save, load)
    _write_report(options, [result])
    if options.json:
        terminal.print_json(facts.as_data(result))
    else:
        print(facts.next_forecast(result), end="\n\n")
        terminal.print_result(result)


def compare(file: Path, options: Options, models: Sequence[str]) -> None:
    _check_outputs([options.report], file, options)
    asked = {NO_CHANGE, *map(model_name, models)}
    names = [name for name in MODELS if name in asked]
    market = _market(file, options)
    finished: dict[str, Result] = {}
    with workers(options.jobs, options.cluster), terminal.progress_bar("Models") as progress:
        for result in study.compare(
            market, _settings(options), names, options.test_from, options.validate_from
        ):
            finished[result.model.name] = result
            progress(len(finished), len(names), math.nan)
    results = [finished[name] for name in names]
    _write_report(options, results)
    if options.json:
        terminal.print_json([facts.as_data(result) for result in results])
    else:
        terminal.print_scores(results)
        print("Among many models, one may beat no change by luck.")


def _result(file: Path, options: Options, model: str | None, save: Path | None, load: Path | None) -> Result:
    if options.protocol is Protocol.PAPER and (save or load):
        raise InputError(
            "--protocol paper looks ahead, so its models are never saved or loaded. Leave one out."
        )
    if load:
        if model or options.modes or options.validate_from or save:
            raise InputError("--load fits nothing. Leave out --model, --modes, --validate-from and --save.")
        return _reuse(load_model(load), file, options)

    settings = _settings(options, model_name(model or DEFAULT_MODEL))
    market = _market(file, options)
    with workers(options.jobs, options.cluster), terminal.progress_bar("Searching") as progress:
        result = study.backtest(market, settings, options.test_from, options.validate_from, progress)
    if save:
        origin = Origin(
            str(market.close.name), options.every or Period.ROW, options.factor or [], market.named
        )
        save_model(save, SavedModel(result.model, origin))
    return result


def _reuse(saved: SavedModel, file: Path, options: Options) -> Result:
    origin, last_day = saved.origin, saved.model.training.last_day
    if options.every not in (None, origin.every):
        raise InputError(
            f"--every {options.every}: the saved model forecasts every {origin.every}. Leave it out."
        )
    if options.test_from and f"{options.test_from:%Y-%m-%d}" <= last_day:
        raise InputError(
            f"--test-from: the saved model learnt from prices up to {last_day}. Choose a later date."
        )
    options = replace(
        options,
        target=options.target or origin.target,
        every=origin.every,
        factor=options.factor or origin.factors,
    )
    market = saved.adopt(_market(file, options))
    first = study.first_tested(market, options.test_from) if options.test_from else 0
    return study.evaluate(saved.model, market, first)


def _settings(options: Options, model: str = DEFAULT_MODEL) -> Settings:
    method = options.protocol, options.budget, options.seed, options.modes, options.other_columns
    return Settings(model, *method, options.checkpoints)


def _market(file: Path, options: Options) -> Market:
    market = load_market(
        file,
        target=options.target,
        factors=options.factor or (),
        start=options.start,
        end=options.end,
        every=options.every or Period.ROW,
        reading=options,
    )
    for note in market.notes:
        _warn(note)
    if options.protocol is Protocol.PAPER:
        _warn(LOOK_AHEAD_WARNING)
    return market


def _check_outputs(
    outputs: Sequence[Path | None], file: Path, options: Options, load: Path | None = None
) -> None:
    """Before the search, so that minutes of work are not lost to a slip, nor an input overwritten."""
    factor_files = [FactorSource.parse(spec).file for spec in options.factor or ()]
    taken = {path.resolve() for path in (file, load, *factor_files) if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path}: this command already reads or writes that file. Choose another name.")
        if (
            path.is_dir()
            or not path.parent.is_dir()
            or not os.access(path if path.exists() else path.parent, os.W_OK)
        ):
            raise InputError(
                f"{path}: cannot be written. Name a file in a folder that exists and is writable."
            )
        taken.add(path.resolve())


def _write_report(options: Options, results: Sequence[Result]) -> None:
    if options.report:
        from forecasting.futures.report import write_report

        write_report(options.report, results)


def _warn(message: str) -> None:
    print(f"Note: {message}", file=sys.stderr)
