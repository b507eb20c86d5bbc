"""CPU time beside the peers: a vmdpy loop, and torch.nn.LSTM on one candidate at a time."""

import time
from pathlib import Path

import numpy as np
from pandas import Timestamp
from vmdpy import VMD

from benchmarks.futures.runs import print_table, remembered
from forecasting.decompose import ALPHA, TOLERANCE, vmd
from forecasting.futures.inputs import MODE_WINDOW, STEPS, Inputs, trailing
from forecasting.futures.learners import BUDGETS, design_for
from forecasting.futures.market import load_market
from forecasting.futures.options import BudgetName, Options
from forecasting.neural.sizing import find_size
from forecasting.optimisers.jade import Jade
from forecasting.windows import Fold
from tests.forecasting.neural.plain_torch import train_plainly

_PULP_MODES, _PULP_VALIDATED = 7, 35


def decomposition(data: Path) -> None:
    def row(file: str, modes: int) -> list[object]:
        windows = trailing(load_market(data / file, None, Options()).prices, MODE_WINDOW)[-380:]
        windows = (windows - windows.mean(axis=1, keepdims=True)) / windows.std(axis=1, keepdims=True)
        started = time.process_time()
        ours = vmd(windows, modes)
        between = time.process_time()
        theirs = []
        for window in windows:
            parts, _, centres = VMD(window, ALPHA, 0, modes, True, 1, TOLERANCE)
            theirs.append(parts[np.argsort(centres[-1])])
        own, peer = between - started, time.process_time() - between
        gaps = 100 * np.abs(ours - theirs).max(axis=(1, 2))
        times = f"{own:.2f}", f"{peer:.1f}", f"{peer / own:.0f}×"
        return [file, modes, *times, f"{np.median(gaps):.2f}", f"{gaps.max():.2f}"]

    headers = "Prices", "K", "Batched, s", "vmdpy, s", "Ratio", "Median gap %", "Worst gap %"
    title = f"VMD of 380 windows of {MODE_WINDOW}; a gap is a window's largest difference over its deviation"
    print_table(title, headers, (row(*case) for case in (("pulp-shfe.csv", 7), ("wti-investing.csv", 5))))


def search(data: Path) -> None:
    row = remembered(["search", data, "quick"], lambda: _search(data, "quick"))
    headers = (
        *("Budget", "Candidates", "Distinct", "Runs", "Search, s", "torch.nn, s", "Ratio"),
        *("Ratio without repeats", "Best validation error", "With torch.nn"),
    )
    print_table("The JADE search on the pulp case, and its candidates one at a time", headers, [row])


def _search(data: Path, effort: BudgetName) -> list[object]:
    market = load_market(
        data / "pulp-shfe.csv", None, Options(start=Timestamp("2020-09-01"), end=Timestamp("2022-02-28"))
    )
    samples = Inputs("vmd", _PULP_MODES, []).causal_samples(market, STEPS)
    windows, targets = samples.windows[:-1], samples.targets[:-1]
    fold = Fold(slice(0, len(targets) - _PULP_VALIDATED), slice(-_PULP_VALIDATED, None))
    design = design_for(Options(), windows[fold.train], targets[fold.train])

    started = time.process_time()
    found = find_size(design, windows, targets, fold, Jade, BUDGETS[effort], seed=0)
    own = time.process_time() - started

    # A repeat would take as long again, so each distinct candidate is timed once.
    seconds, errors = {}, []
    for size in set(found.asked):
        started = time.process_time()
        network = train_plainly(design, windows, targets, size, np.arange(fold.train.stop), seed=0)
        errors.append(np.mean((network.predict(windows[fold.validate]) - targets[fold.validate]) ** 2))
        seconds[size] = time.process_time() - started
    peer = sum(seconds[size] for size in found.asked)
    counts = len(found.asked), len(seconds), found.trained
    times = f"{own:.0f}", f"{peer:.0f}", f"{peer / own:.1f}×", f"{sum(seconds.values()) / own:.1f}×"
    return [effort, *counts, *times, f"{found.curve[-1]:.5f}", f"{min(errors):.5f}"]
