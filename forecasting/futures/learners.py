"""Tunes and fits the part of a model that turns windows into outputs: networks or SVRs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from forecasting.arrays import Floats, Integers
from forecasting.futures.options import Options
from forecasting.neural.design import Budget, Design, Size, weight_decay_for
from forecasting.optimisers.jade import DifferentialEvolution, Jade
from forecasting.optimisers.search import Algorithm, Progress
from forecasting.svr import Svr, fit_svr
from forecasting.tuning import FINE, QUICK, tune, validation_error
from forecasting.windows import Fold

if TYPE_CHECKING:
    from forecasting.neural.training import Networks

Learner: TypeAlias = "Networks | Svrs"

BUDGETS = {"quick": Budget(8, 4), "default": Budget(16, 12), "long": Budget(30, 40)}
UNTUNED = Size(steps=6, batch=40, epochs=300, hidden=16)  # the middle of the search's ranges
PUBLISHED = {"pulp": Size(4, 51, 432, 15), "corn": Size(3, 43, 312, 19)}
PUBLISHED_MODES = {"pulp": 5, "corn": 7}
_OPTIMISERS: dict[str, Algorithm] = {"jade": Jade, "de": DifferentialEvolution}
SVR_STEPS = 4
_SVR_TUNING_ROWS = 400


@dataclass(frozen=True)
class SearchRecord:
    """Records the settings that were chosen, and what the search took to find them."""

    chosen: dict[str, float] = field(default_factory=dict)
    curve: list[float] = field(default_factory=list)  # the best validation error after each generation
    candidates: int = 0
    trained: int = 0


@dataclass(frozen=True)
class Svrs:
    members: list[Svr]

    def predict(self, windows: Floats) -> Floats:
        """Return the outputs by member and sample."""
        return np.array([member.predict(_svr_inputs(windows)) for member in self.members])


def _svr_inputs(windows: Floats) -> Floats:
    """Flatten the windows, scaled so that the range for gamma does not grow with the number of inputs."""
    inputs = windows[:, -SVR_STEPS:].reshape(len(windows), -1)
    return np.asarray(inputs / inputs.shape[1] ** 0.5)


def _epsilon(targets: Floats) -> float:
    return 0.05 * float(targets.std())


def choose_settings(
    options: Options, windows: Floats, targets: Floats, fold: Fold, progress: Progress | None
) -> SearchRecord:
    """Choose an SVR's C and gamma, or a network's size."""
    if not options.spec.neural:
        recent = Fold(slice(max(fold.train.stop - _SVR_TUNING_ROWS, 0), fold.train.stop), fold.validate)
        error = partial(validation_error, _svr_inputs(windows), targets, [recent], _epsilon(targets))
        levels = QUICK if options.budget == "quick" else FINE
        best = tune(error, levels=levels, seed=options.seed, progress=progress)
        chosen = {"c": best.c, "gamma": best.gamma}
        return SearchRecord(chosen, best.search.curve.tolist(), best.search.evaluations, best.measured)
    if options.sizes or not options.spec.optimiser:
        return SearchRecord((PUBLISHED[options.sizes] if options.sizes else UNTUNED)._asdict())
    from forecasting.neural.sizing import find_size

    design = design_for(options, windows[fold.train], targets[fold.train])
    search = fold, _OPTIMISERS[options.spec.optimiser], BUDGETS[options.budget], options.seed
    found = find_size(design, windows, targets, *search, checkpoints=options.checkpoints, progress=progress)
    return SearchRecord(found.size._asdict(), found.curve.tolist(), len(found.asked), found.trained)


def learn(
    options: Options,
    search: SearchRecord,
    windows: Floats,
    targets: Floats,
    fold: Fold,
    members: Sequence[Integers],
) -> Learner:
    """Fit a member with the chosen settings to each set of rows."""
    if not options.spec.neural:
        inputs, settings = _svr_inputs(windows), {**search.chosen, "epsilon": _epsilon(targets)}
        return Svrs([fit_svr(inputs[rows], targets[rows], **settings) for rows in members])
    from forecasting.neural.training import fit_networks

    design = design_for(options, windows[fold.train], targets[fold.train])
    size = Size(*(int(search.chosen[name]) for name in Size._fields))
    # The paper keeps the search's winner. Fresh seeds keep that winner's luck out of the causal record.
    seed = options.seed if options.looks_ahead else options.seed + 1
    return fit_networks(design, size, windows, targets, members, seed)


def design_for(options: Options, windows: Floats, targets: Floats) -> Design:
    model = options.spec
    assert model.learner != "none" and model.learner != "svr"
    decay = 0.0 if options.looks_ahead else weight_decay_for(windows, targets)
    return Design(model.learner, model.bidirectional, model.attention, weight_decay=decay)
