"""Defines the `futures` command. Heavy modules are imported late, so that --help is quick."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from forecasting.errors import InputError, run_reporting_input_errors
from forecasting.futures.options import MODELS, NO_CHANGE, CommonOptions, Options
from forecasting.tables.options import in_panel, with_options

PriceFiles = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Prices: CSV, text or Excel.")]
_ONLY_THESE = f"Only these; may be repeated. From {', '.join(MODELS)}."
ModelNames = Annotated[list[str] | None, in_panel("Method")(_ONLY_THESE, "NAME")]

app = typer.Typer(
    help="Forecast a futures price and how far it may move, and say whether to believe it.\n\n"
    "Example: futures example demo.csv && futures next demo.csv --budget quick",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    if version:
        from importlib import metadata

        print(f"futures {metadata.version('chamber-companion')}")
        raise typer.Exit


@app.command()
@with_options
def backtest(files: PriceFiles, *, options: Options) -> None:
    """Forecast each price of the test span from a horizon before, and score that beside the baseline.

    Example: futures backtest pulp.csv --test-from 2022-03-01 --budget quick --report pulp.html
    """
    _run(files, options)


@app.command("next")
@with_options
def next_period(files: PriceFiles, *, options: Options) -> None:
    """Forecast the price a horizon after the last, with its interval and the model's recent record.

    Example, the range alone: futures next pulp.csv --horizon 20 --model no-change

    Example: futures next corn.csv --every week --factor wti.csv@1 --save corn.json
    """
    _run(files, options, for_next=True)


@app.command()
@with_options
def compare(files: PriceFiles, model: ModelNames = None, *, options: CommonOptions) -> None:
    """Backtest the paper's model, its rivals and its ablations, and print them in one table.

    Example: futures compare pulp.csv --from 2020-09-01 --to 2022-03-25 --test-from 2022-03-01 --budget quick
    """
    _run(files, Options(**vars(options)), [NO_CHANGE, *(model or MODELS)])


def _run(files: list[Path], options: Options, models: Sequence[str] = (), *, for_next: bool = False) -> None:
    from rich.console import Console

    from forecasting.futures import study, wording

    results = study.run(files, options, models, for_next=for_next, verbose=True)
    if options.json:
        data = [result.as_data(for_next=for_next) for result in results]
        print(json.dumps(data if models or len(data) > 1 else data[0], indent=2, allow_nan=False))
    else:
        # A fixed width: on a narrow terminal a wrapped line is better than a figure cut short.
        console = Console(width=500, markup=False, emoji=False, highlight=False)
        console.print(*wording.summary(results, for_next=for_next), sep="\n")


@app.command()
def example(file: Annotated[Path, typer.Argument(metavar="FILE", help="The CSV file to create.")]) -> None:
    """Write simulated prices, with two cycles and a leading factor, to try the other commands on.

    Example: futures example demo.csv
    """
    from forecasting.futures.prices import simulate

    if file.exists():
        raise InputError(f"{file}: it exists already. Choose another name.")
    with file.open("x", newline="", encoding="utf-8") as opened:
        simulate(cycles=12, lead=0.7).to_csv(opened)
    print(f"Wrote simulated prices. Now try: futures next {file} --budget quick")


def main() -> None:
    run_reporting_input_errors(app)
