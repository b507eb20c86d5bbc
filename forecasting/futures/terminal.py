"""Results on stdout, progress on stderr, and the predictions file."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box, progress
from rich.console import Console
from rich.table import Table

from forecasting.futures import facts
from forecasting.futures.models import LOOK_AHEAD_WARNING
from forecasting.futures.study import Result
from forecasting.optimisers.search import Progress

_TABLE_WIDTH = 200


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def print_scores(results: Sequence[Result]) -> None:
    print(facts.heading(results[-1]))
    if results[-1].model.looks_ahead:
        print(f"WARNING: {LOOK_AHEAD_WARNING}")
    print(facts.spans(results[-1]))
    table = Table(*facts.SCORE_HEADERS, box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns[1:-1]:
        column.justify = "right"
    for row in facts.score_rows(results):
        table.add_row(*row)
    # A fixed width: on a narrow terminal a wrapped line is better than a figure cut short.
    Console(width=_TABLE_WIDTH).print(table)
    print(*facts.SCORE_KEY, sep="\n", end="\n\n")


def print_result(result: Result) -> None:
    print_scores([result])
    print(facts.verdict(result), *facts.workings(result), sep="\n")
    if ranking := result.model.training.ranking:
        print(f"\n{facts.ranking_caption(result)}:")
        for place, (name, share) in enumerate(ranking.items(), 1):
            print(f"{place:3}. {share:6.1%}  {name}")


def write_predictions(path: Path, result: Result) -> None:
    scored = result.scored
    columns = scored.predicted, scored.lower, scored.upper, scored.actual
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["date", "predicted", "lower", "upper", "actual"])
        writer.writerows(zip(result.days, *(column.tolist() for column in columns), strict=True))


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar on a terminal. In a log, a line at each tenth."""
    console = Console(stderr=True)
    columns = (
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    logged = 0
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)

        def advance(done: int, total: int, best: float) -> None:
            nonlocal logged
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and 10 * done // total > logged:
                logged = 10 * done // total
                console.out(f"{title}: {done} of {total}")

        yield advance
