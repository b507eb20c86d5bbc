"""Prints results on stdout and progress on stderr, and writes the predictions file."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from forecasting.futures import wording
from forecasting.futures.options import LOOK_AHEAD_WARNING
from forecasting.futures.result import Result, contract_names
from forecasting.optimisers.search import Progress

_TABLE_WIDTH = 500


def print_note(message: str) -> None:
    print(f"Note: {message}", file=sys.stderr)


def print_results(results: Sequence[Result], *, as_json: bool, for_next: bool) -> None:
    """Print one contract in full, or several in one table."""
    if as_json:
        data = [result.as_data(for_next=for_next) for result in results]
        print(json.dumps(data if len(data) > 1 else data[0], indent=2, allow_nan=False))
    elif len(results) > 1:
        _warn_of_look_ahead(results[0])
        _print_table(wording.contract_table(results, with_next=for_next))
    else:
        _print_result(results[0], for_next=for_next)


def print_comparison(results: Sequence[Result], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps([result.as_data() for result in results], indent=2, allow_nan=False))
    else:
        _print_scores(results)
        print("Among many models, one may beat the baseline by luck.")


def _print_scores(results: Sequence[Result]) -> None:
    print(wording.heading(results[-1]))
    _warn_of_look_ahead(results[-1])
    print(wording.spans(results[-1]))
    _print_table(wording.model_table(results))
    print()


def _print_result(result: Result, *, for_next: bool) -> None:
    if for_next:
        print(wording.headline(result), *wording.answer(result), sep="\n", end="\n\n")
    _print_scores([result])
    forecasts = result.newest if for_next else result.tested
    verdict = [] if for_next else [wording.verdict(result)]
    for line in (*verdict, *wording.rolls(result), *wording.model_summary(forecasts)):
        print(line)
    if ranking := forecasts.model.training.ranking:
        print(f"\n{wording.ranking_caption(result)}:")
        for place, (name, share) in enumerate(ranking.items(), 1):
            print(f"{place:3}. {share:6.1%}  {name}")


def _warn_of_look_ahead(result: Result) -> None:
    if result.model.looks_ahead:
        print(f"WARNING: {LOOK_AHEAD_WARNING}")


def _print_table(content: wording.TextTable) -> None:
    table = Table(*content.rows[0], box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns[1:-1]:
        column.justify = "right"
    for row in content.rows:
        table.add_row(*map(Text, row.values()))  # or Rich would read [brackets] in a name as markup
    # A fixed width: on a narrow terminal a wrapped line is better than a figure cut short.
    Console(width=_TABLE_WIDTH).print(table)
    print(*content.key, sep="\n")


def write_predictions(path: Path, results: Sequence[Result]) -> None:
    frames = [result.predictions for result in results]
    if len(frames) > 1:
        # A spreadsheet would run a name that starts like a formula.
        names = [re.sub(r"^(?=[-=+@\t\r])", "'", name) for name in contract_names(results)]
        frames = [frame.assign(contract=name) for frame, name in zip(frames, names, strict=True)]
    with path.open("w", newline="", encoding="utf-8") as file:
        pd.concat(frames).to_csv(file, lineterminator="\n")
    if results[0].model.looks_ahead:
        print_note(f"The forecasts in {path} look ahead.")


def progress_lines(title: str) -> Progress:
    """Make a function that writes a line at each tenth of the work."""
    tenths_shown = {0}

    def advance(done: int, total: int, _best_error: float) -> None:
        if (tenth := 10 * done // total) not in tenths_shown:
            tenths_shown.add(tenth)
            print(f"{title}: {done} of {total}", file=sys.stderr)

    return advance
