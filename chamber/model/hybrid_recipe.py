"""Fitting the default model to a history."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chamber.channels import RH, TEMP
from chamber.model.examples import eventful, example_times, working_channels
from chamber.model.experts.committee import Cases, Committee
from chamber.model.experts.forest import Forest, grow_forest
from chamber.model.experts.ridge import Ridge
from chamber.model.features import Description, Features
from chamber.model.forecaster import Provenance
from chamber.model.history import changes_after, or_else, windows
from chamber.model.hybrid import GIVEN_ON_BALANCE, HybridModel, Scaling
from chamber.model.identification import fit_physics
from chamber.model.physics import Course
from chamber.model.projection import PAST_MINUTES
from chamber.model.tanks import plans_followed
from chamber.series import Floats, Integers, Series
from forecasting.optimisers.search import Algorithm
from forecasting.svr import fit_svr
from forecasting.tuning import QUICK, Tuning, tune, validation_error
from forecasting.windows import thin, time_ordered_folds

_RECENT_ROWS = 2500
_OLDER_ROWS = 2000
_BALANCE_ROWS = 300
_TUNING_ROWS = 360
_SVR_ROWS = 1200
_CHUNK_ROWS = 250
_EPSILON = 0.1
_TARGET_LIMIT = 3.0  # scales

_MOVES = ("own", "balance", "others", "days")
_EVERYTHING = (*_MOVES, "levels", "clock")


class _RidgePlan(NamedTuple):
    kinds: tuple[str, ...]  # of feature
    penalty: float
    memory: float
    on_balance: float = 1.0


_RH_RIDGES = (
    _RidgePlan(_MOVES, penalty=30, memory=5000),
    _RidgePlan(("own", "balance"), penalty=20, memory=500),
    _RidgePlan(_EVERYTHING, penalty=40, memory=400),
    _RidgePlan(("own",), penalty=5, memory=1500, on_balance=0.0),  # this one outlives every other sensor
)
_TEMP_RIDGES = (_RidgePlan(_MOVES, penalty=20, memory=2000),)


class HybridRecipe:
    def __init__(self, history: Series, horizon: int, seed: int) -> None:
        every = example_times(history, horizon)
        older = eventful(history, every[:-_RECENT_ROWS], horizon, _OLDER_ROWS)
        self._times = times = np.concatenate([older, every[-_RECENT_ROWS:]])
        self._provenance = Provenance(horizon, int(history.times[-1]))
        self._seed = seed
        channels = working_channels(history, times)
        moments = eventful(history, every, horizon, _BALANCE_ROWS)
        seen = windows(history, moments, PAST_MINUTES, horizon).select(channels)
        later = windows(history, moments + 60 * horizon, horizon, horizon).select(channels)
        self._features = Features(channels, fit_physics(seen, later, horizon))

        self._description = description = _describe(self._features, history, times)
        self._changes = changes_after(history, times, horizon, (RH, TEMP)).T
        self._scaling = scaling = _scaling(description)
        self._inputs = scaling.features(description)
        self._scales = scaling.scales(description)[:, 0]
        self._kernel_inputs = scaling.kernel_inputs(self._inputs, self._scales)
        self._residuals = self._changes[0] - description.course.rh[:, -1]
        missed = self._residuals / scaling.kernel_scales(self._scales)
        self._missed = missed.clip(-_TARGET_LIMIT, _TARGET_LIMIT)
        self._size = float(np.quantile(np.abs(missed), 0.8)) + 1e-6

    def tune(self, algorithm: Algorithm, seed: int) -> Tuning:
        rows = thin(len(self._times), _TUNING_ROWS)
        folds = time_ordered_folds(self._times[rows], 60 * self._provenance.horizon, count=2, first_share=0.5)
        error = partial(
            validation_error, self._kernel_inputs[rows], self._missed[rows] / self._size, folds, _EPSILON
        )
        return tune(error, algorithm, levels=QUICK, seed=seed)

    def fit(self, c: float, gamma: float) -> HybridModel:
        rows = thin(len(self._times), _SVR_ROWS)
        # Scaling C and epsilon with the targets gives the same fit as on targets of unit size.
        svr = fit_svr(
            self._kernel_inputs[rows], self._missed[rows], c * self._size, gamma, _EPSILON * self._size
        )
        limit = 1.5 * np.quantile(np.abs(self._residuals), 0.98)
        forest = grow_forest(self._inputs, self._scales, self._residuals.clip(-limit, limit), self._seed)
        model = HybridModel(self._provenance, self._features, self._scaling, svr, forest, ())
        committees = (
            self._committee(forest, ridges, cases, changes)
            for ridges, cases, changes in zip(
                (_RH_RIDGES, _TEMP_RIDGES), model.cases(self._description), self._changes, strict=True
            )
        )
        return replace(model, committees=tuple(committees))

    def _committee(
        self,
        forest: Forest,
        ridges: tuple[_RidgePlan, ...],
        cases: Cases,
        changes: Floats,
    ) -> Committee:
        kinds = _kinds(self._description)
        blanks = (Ridge.blank(np.flatnonzero(np.isin(kinds, used)), *settings) for used, *settings in ridges)
        committee = Committee.blank(tuple(blanks), forest, GIVEN_ON_BALANCE[: cases.given.shape[1]])
        known = ~np.isnan(changes)
        cases, changes = cases.take(known), changes[known]
        for start in range(0, len(changes), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            committee = committee.learn(cases.take(rows), changes[rows])
        return committee


def _describe(features: Features, history: Series, times: Integers) -> Description:
    """In chunks, as the windows are a hundred times the size of what is made of them."""
    parts = [
        features.describe(history, chunk, plans_followed(history, chunk, features.physics.horizon))
        for chunk in np.split(times, range(_CHUNK_ROWS, len(times), _CHUNK_ROWS))
    ]
    return Description(
        {kind: np.vstack([part.groups[kind] for part in parts]) for kind in parts[0].groups},
        Course(*map(np.vstack, zip(*(part.course for part in parts), strict=True))),
        np.vstack([part.unrest for part in parts]),
        np.concatenate([part.to_level for part in parts]),
    )


def _kinds(description: Description) -> list[str]:
    return [kind for kind, group in description.groups.items() for _ in range(group.shape[1])]


def _scaling(description: Description) -> Scaling:
    raw = np.hstack(list(description.groups.values()))
    kinds = _kinds(description)
    moves = np.isin(kinds, _MOVES)
    known = np.maximum((~np.isnan(raw)).sum(axis=0), 1)
    centres = np.where(moves, 0.0, np.nansum(raw, axis=0) / known)
    sizes = np.abs(or_else(raw - centres, 0.0))
    # One wild reading must not flatten a feature for all the other rows.
    spreads = np.sqrt((np.minimum(sizes, np.quantile(sizes, 0.995, axis=0)) ** 2).sum(axis=0) / known)
    return Scaling(
        centres,
        np.where(spreads > 1e-6, spreads, 1.0),
        calm=0.3 * np.median(description.unrest, axis=0) + [0.02, 0.005],
        kernel_weights=np.where(moves, 1.0, 0.7) / np.sqrt([kinds.count(kind) for kind in kinds]),
        kernel_powers=moves.astype(float),
    )
