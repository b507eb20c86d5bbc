from functools import partial

import numpy as np
import pytest

from forecasting.optimisers import ALGORITHMS
from forecasting.optimisers.ipso import Ipso, Pso, inertia, jump_factor, tent_map
from forecasting.optimisers.search import search

STABLE_INERTIA = 0.729
every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)


def bowl(points):
    return ((points - [3, -1]) ** 2).sum(axis=1)


@every_algorithm
def test_each_spends_exactly_the_budget_inside_the_box(algorithm):
    tried = []
    result = search(algorithm, lambda points: tried.append(points) or bowl(points), [-5, -2], [5, 7])
    points = np.vstack(tried)
    assert len(points) == result.evaluations == 4020
    assert (points >= [-5, -2]).all() and (points <= [5, 7]).all()
    assert result.fitness == bowl(points).min() == result.curve[-1] < 0.05
    assert len(result.curve) == 201 and (np.diff(result.curve) <= 0).all()


@every_algorithm
def test_a_seed_fixes_the_search(algorithm):
    first, again, other = (
        search(algorithm, bowl, [-5, -5], [5, 5], generations=5, seed=s) for s in (1, 1, 2)
    )
    assert first.fitness == again.fitness != other.fitness


@pytest.mark.parametrize("algorithm", [Ipso, partial(Pso, inertia=STABLE_INERTIA), ALGORITHMS["ga"]])
def test_the_real_searches_beat_random_points_in_five_dimensions(algorithm):
    def best(algorithm):
        return search(algorithm, lambda points: ((points - 1) ** 2).sum(axis=1), [-5] * 5, [5] * 5).fitness

    assert best(algorithm) < best(ALGORITHMS["random"]) / 2


def test_it_stops_at_a_set_error_and_reports_progress():
    reports = []
    result = search(Ipso, bowl, [-5, -5], [5, 5], good_enough=0.01, progress=lambda *now: reports.append(now))
    assert result.fitness <= 0.01 < reports[-2][2]
    assert reports[-1] == (result.evaluations, 4020, result.fitness) and result.evaluations < 1000


def test_a_failed_evaluation_never_wins():
    result = search(Ipso, lambda points: np.where(points[:, 0] > 0, np.nan, bowl(points)), [-5, -5], [5, 5])
    assert result.best == pytest.approx([0, -1], abs=0.2)


def test_the_tent_map_fills_the_interval_and_does_not_collapse():
    counts, _ = np.histogram(tent_map(5000, 0.123)[-2000:], bins=5, range=(0, 1))
    assert counts.min() > 300


def test_inertia_falls_slowly_and_then_faster():
    assert (inertia(0), inertia(1)) == (0.9, 0.5)
    assert inertia(0) - inertia(0.5) < inertia(0.5) - inertia(1)


def test_jumps_grow_likelier_as_the_swarm_closes_and_time_passes():
    assert jump_factor(0.3, 1) > jump_factor(0.03, 1) > jump_factor(0.03, 100)


@pytest.mark.parametrize(("jump_fitness", "kept"), [(0.0, True), (2.0, False)])
def test_a_jump_is_kept_only_if_fitter(jump_fitness, kept):
    swarm = Ipso(2, 20, np.random.default_rng(0))
    points = swarm.ask(0)
    while len(points) == 20:
        swarm.tell(np.ones(20))
        points = swarm.ask(0.5)
    swarm.tell(np.r_[np.ones(20), np.full(len(points) - 20, jump_fitness)])
    assert (swarm.positions == points[-1]).all(axis=1).any() == kept
