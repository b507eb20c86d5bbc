"""Runs the backtests that a command asks for, on this machine's cores or on a Dask cluster."""

import asyncio
import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd
from joblib import Parallel, cpu_count, delayed, parallel_config

from forecasting.errors import InputError
from forecasting.futures.market import Market, PriceSource, load_market, parse_factor
from forecasting.futures.options import LOOK_AHEAD_WARNING, MODELS, NO_CHANGE, Options
from forecasting.futures.price_model import check_can_fit, fit
from forecasting.futures.result import Result, contract_names
from forecasting.futures.saving import load_model, save_model
from forecasting.optimisers.search import Progress

TEST_SHARE = 0.2
LONGEST_DEFAULT_TEST = 250
_MOST_WORKERS = 8  # by default: each loads torch, and a generation has few more candidates than this
_CONNECT_SECONDS = 20


def run(
    sources: Sequence[PriceSource],
    options: Options,
    models: Sequence[str] = (),
    *,
    for_next: bool = False,
    verbose: bool = False,
) -> list[Result]:
    """Backtest the options' model on each contract, or `models` on one, and write the files asked for."""
    _check_outputs(sources, options)
    if options.looks_ahead and (for_next or options.save or options.load):
        raise InputError(
            "--protocol paper looks ahead: its modes need prices that have not happened yet. So it cannot "
            "forecast the next period, and its models are never saved or loaded. Leave the option out."
        )
    if (models or options.save or options.load) and len(sources) * len(options.target or [None]) > 1:
        raise InputError("compare, --save and --load are for one contract. Give one FILE and one --target.")
    if options.load:
        results = [_test_saved_model(options.load, sources, options, verbose)]
    elif options.sizes and not options.spec.neural:
        raise InputError(f"--sizes is for networks, and {options.model_name} is none. Leave one out.")
    else:
        asked = {Options(model=name).model_name for name in models} or {options.model_name}
        settings = [replace(options, model=name) for name in MODELS if name in asked]
        cases = [(market, each) for market in _load_markets(sources, options, verbose) for each in settings]
        results = _backtest_all(cases, options, for_next, verbose)
    if options.save:
        save_model(options.save, results[0], options, with_refit=for_next)
    if options.predictions:
        _write_predictions(options.predictions, results)
    if options.report:
        from forecasting.futures.report import write_report

        write_report(options.report, results)
    return results


def backtest(
    market: Market, options: Options, for_next: bool = False, progress: Progress | None = None
) -> Result:
    """Test a model. If it wins, or is wanted for the next forecast, fit it again on every price."""
    model = fit(market, _rows_to_learn(market, options), options, progress)
    result = Result(model, market, options.level)
    if not model.looks_ahead and (for_next or result.verdict.outcome == "better"):
        # The verdict is on these settings, so they are not searched for again.
        settled = replace(options, modes=model.inputs.modes or None, validate_from=None)
        result.newest = fit(market, len(market.close), settled, tested=model.training).forecast(market)
    return result


def _first_tested_row(market: Market, test_from: datetime | None) -> int:
    rows = len(market.close)
    if test_from is None:
        return rows - min(round(TEST_SHARE * rows), LONGEST_DEFAULT_TEST)
    if (first := market.rows_before(test_from)) == rows:
        raise InputError(
            f"{market.source}: --test-from {test_from:%Y-%m-%d} is after the last price ({market.day(-1)}). "
            "Choose an earlier date."
        )
    return first


def _rows_to_learn(market: Market, options: Options) -> int:
    """Count the rows up to the one from which the first price of the test span is forecast."""
    return max(_first_tested_row(market, options.test_from) - options.periods_ahead + 1, 0)


def _check_outputs(sources: Sequence[PriceSource], options: Options) -> None:
    """Check the output paths before the search, so that no work is lost and no input is overwritten."""
    factor_files = [file for file, _, _ in map(parse_factor, options.factor or ())]
    taken = {path.resolve() for path in (*sources, options.load, *factor_files) if isinstance(path, Path)}
    for path in filter(None, (options.predictions, options.save, options.report)):
        if path.resolve() in taken:
            raise InputError(f"{path}: this command already reads or writes that file. Choose another name.")
        if path.is_dir() or not os.access(path if path.exists() else f"{path.parent}/", os.W_OK):
            raise InputError(f"{path}: cannot be written. Name a file in a folder that you may write to.")
        taken.add(path.resolve())


def _load_markets(sources: Sequence[PriceSource], options: Options, verbose: bool) -> list[Market]:
    if not sources:
        raise InputError("There are no prices. Give a DataFrame or a path, or a list or dict of them.")
    targets: Sequence[str | None] = options.target or (None,)
    markets = [load_market(source, target, options) for source in sources for target in targets]
    if verbose:
        notes = dict.fromkeys(note for market in markets for note in market.notes)
        for note in [*notes, LOOK_AHEAD_WARNING] if options.looks_ahead else notes:
            print(f"Note: {note}", file=sys.stderr)
    return markets


def _test_saved_model(file: Path, sources: Sequence[PriceSource], options: Options, verbose: bool) -> Result:
    if options.model or options.modes or options.validate_from or options.sizes or options.save:
        raise InputError(
            "--load fits nothing. Leave out --model, --modes, --sizes, --validate-from and --save."
        )
    saved = load_model(file)
    try:
        (market,) = map(saved.prepare, _load_markets(sources, saved.options_for(options), verbose))
    except InputError as error:
        source = saved.origin.source or "a file whose name it did not keep"
        raise InputError(f"{file} was fitted to {saved.origin.target!r} of {source}. {error}") from None
    first = _first_tested_row(market, options.test_from) if options.test_from else 0
    result = Result(saved.model, market, options.level, first)
    # A file that ends sooner must not get a forecast from a fit that saw what came after.
    if saved.refit and saved.refit.training.last_day <= market.day(-1):
        result.newest = saved.refit.forecast(market)
    return result


def _write_predictions(path: Path, results: Sequence[Result]) -> None:
    frames = [result.predictions for result in results]
    if len(frames) > 1:
        # A spreadsheet would run a name that starts like a formula.
        names = [re.sub(r"^(?=[-=+@\t\r])", "'", name) for name in contract_names(results)]
        frames = [frame.assign(contract=name) for frame, name in zip(frames, names, strict=True)]
    path.write_bytes(pd.concat(frames).to_csv(lineterminator="\n").encode())


def _backtest_all(
    cases: Sequence[tuple[Market, Options]], options: Options, for_next: bool, verbose: bool
) -> list[Result]:
    """Spread a single case's search over the workers, or share several cases among them."""
    for market, each in cases:  # now, so that one short file does not waste the others' searches
        check_can_fit(market.head(_rows_to_learn(market, each)), each)
    # Starting a process takes longer than many baselines do.
    only_baselines = all(each.model_name == NO_CHANGE for _, each in cases) and not options.cluster
    tenths_shown = {0}

    def progress(done: int, total: int, _best_error: float = math.nan) -> None:
        if verbose and (tenth := 10 * done // total) not in tenths_shown:
            tenths_shown.add(tenth)
            print(f"{'Backtests' if len(cases) > 1 else 'Searching'}: {done} of {total}", file=sys.stderr)

    with _workers(options.jobs or (1 if only_baselines else None), options.cluster):
        if len(cases) == 1:
            return [backtest(*cases[0], for_next, progress)]
        # The last models are the slowest, so they start first.
        jobs = [delayed(backtest)(*case, for_next) for case in reversed(cases)]
        results: list[Result] = []
        for result in Parallel(batch_size=1, return_as="generator")(jobs):
            results.insert(0, result)
            progress(len(results), len(cases))
        return results


@contextmanager
def _workers(jobs: int | None, cluster: str | None) -> Iterator[None]:
    if cluster is None:
        with parallel_config("loky", n_jobs=jobs or min(cpu_count(), _MOST_WORKERS), inner_max_num_threads=1):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--cluster needs Dask. Install it with: pip install 'chamber-companion[cluster]'"
        ) from None
    try:
        # Client's own timeout does not cover a port that accepts the connection and then says nothing.
        has_workers = asyncio.run(asyncio.wait_for(_has_workers(cluster), _CONNECT_SECONDS))
    except (OSError, ValueError):
        raise InputError(
            f"--cluster {cluster}: no Dask scheduler answers there. Give its address as tcp://HOST:PORT."
        ) from None
    if not has_workers:
        raise InputError(f"--cluster {cluster}: the scheduler has no workers. Start some with `dask worker`.")
    with Client(cluster), parallel_config("dask", n_jobs=jobs or -1):
        yield


async def _has_workers(address: str) -> bool:
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client")) as scheduler:
        return bool((await scheduler.identity())["workers"])
