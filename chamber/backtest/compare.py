"""The paper's table: its SVR tuned by each of its searches, beside the default model."""

from collections.abc import Iterator
from dataclasses import replace

from chamber.backtest.replay import Result, backtest
from chamber.backtest.rows import Rows
from chamber.model.paper import PaperRecipe
from forecasting.optimisers import ALGORITHMS

PAPER_SEARCHES = ("ipso", "pso", "ga")


def compare(rows: Rows, search: str, seed: int) -> Iterator[Result]:
    """The default model, which `search` tunes, comes first."""
    yield backtest(rows, "default", search, seed)
    recipe = PaperRecipe(rows.learnt, rows.horizon)
    for name in PAPER_SEARCHES:
        result = backtest(rows, "paper", name, seed, recipe.tune(ALGORITHMS[name], seed))
        yield replace(result, name=f"paper ({name.upper()}-SVR)")
