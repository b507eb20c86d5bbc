"""The paper's claim that IPSO tunes its SVR better than PSO and GA, with random search as a control."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy.interpolate import RectBivariateSpline

from benchmarks.forecast.cache import remembered
from benchmarks.forecast.paper_case import PaperCase
from chamber.series import Floats, Series
from forecasting.optimisers import ALGORITHMS
from forecasting.optimisers.ipso import Pso
from forecasting.optimisers.search import Algorithm, Evaluate, search
from forecasting.tuning import PAPER_LOWER, PAPER_UPPER

SEEDS = range(10)
SEARCHES: dict[str, Algorithm] = {
    "IPSO": ALGORITHMS["ipso"],
    "PSO, inertia 1.4": ALGORITHMS["pso"],
    "PSO, inertia 0.729": partial(Pso, inertia=0.729),
    "GA": ALGORITHMS["ga"],
    "Random": ALGORITHMS["random"],
}
_NODES = 16
_EARLY = 10  # generations
_TIE = 1.001


def _surface(log: Series, case: PaperCase) -> Evaluate:
    """Validation error, measured once on a logarithmic grid and interpolated, for all searches alike."""
    cs, gammas = np.geomspace(PAPER_LOWER, PAPER_UPPER, _NODES).T
    grid = remembered(
        "surface", log, lambda: np.array([[case.trainer.error(c, g) for g in gammas] for c in cs])
    )
    spline = RectBivariateSpline(np.log(cs), np.log(gammas), np.log(grid))
    return lambda points: np.exp(spline.ev(*np.log(points).T))


def print_searches(logs: Iterable[tuple[str, Series]]) -> None:
    print("\n| Log | Search | MSE after 220 | MSE after 4,020 | IPSO wins, ties, loses | Test ÷ no change |")
    print("|---" * 6 + "|")
    for name, log in logs:
        case = PaperCase(log)
        surface = _surface(log, case)
        runs = {
            title: [search(algorithm, surface, PAPER_LOWER, PAPER_UPPER, seed=seed) for seed in SEEDS]
            for title, algorithm in SEARCHES.items()
        }
        curves: dict[str, Floats] = {title: np.array([run.curve for run in runs[title]]) for title in runs}
        best = min(curve.min() for curve in curves.values())
        for title, curve in curves.items():
            against = curve[:, -1] / curves["IPSO"][:, -1]
            wins, losses = int((against > _TIE).sum()), int((against < 1 / _TIE).sum())
            record = "" if title == "IPSO" else f"{wins}, {len(SEEDS) - wins - losses}, {losses}"
            test = np.mean([case.test_ratio(*run.best) for run in runs[title]])
            errors = f"{curve[:, _EARLY].mean() / best:.3f} | {curve[:, -1].mean() / best:.3f}"
            print(f"| {name} | {title} | {errors} | {record} | {test:.3f} |", flush=True)
