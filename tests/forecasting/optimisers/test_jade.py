"""Against table IV of Zhang and Sanderson (2009): 30 dimensions, 100 members, mean error of 50 runs."""

import numpy as np
import pytest

from forecasting.optimisers.jade import DifferentialEvolution, Jade
from forecasting.optimisers.search import search


def sphere(x):
    return (x**2).sum(axis=1)


def step(x):
    return (np.floor(x + 0.5) ** 2).sum(axis=1)


def rastrigin(x):
    return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=1)


def ackley(x):
    radius, ripple = np.sqrt((x**2).mean(axis=1)), np.cos(2 * np.pi * x).mean(axis=1)
    return 20 - 20 * np.exp(-0.2 * radius) + np.e - np.exp(ripple)


def error(algorithm, function, bound, generations, seed=0):
    box = np.full(30, -bound), np.full(30, bound)
    return search(algorithm, function, *box, population=100, generations=generations, seed=seed).fitness


@pytest.mark.parametrize(
    ("algorithm", "function", "bound", "generations", "published", "within"),
    [
        (Jade, step, 100, 100, 5.6, 2),
        (Jade, rastrigin, 5.12, 1000, 1.4e-4, 3),
        (Jade, ackley, 32, 500, 3.0e-9, 5),
        (DifferentialEvolution, sphere, 100, 1500, 9.8e-14, 10),
    ],
)
def test_errors_are_those_published(algorithm, function, bound, generations, published, within):
    mean = np.mean([error(algorithm, function, bound, generations, seed) for seed in range(3)])

    assert published / within < mean < published * within


def test_jade_solves_the_sphere_as_far_as_the_unit_box_resolves_it():
    # Published: 1.3e-54. Doubles near the middle of the unit box are 1e-16 apart, which is 5e-28 here.
    assert error(Jade, sphere, 100, 1500) < 1e-26


def test_the_archive_holds_beaten_parents_and_the_parameters_adapt():
    jade = Jade(10, 12, np.random.default_rng(0))
    tried = set()
    for generation in range(60):
        points = jade.ask(generation / 60)
        assert ((points >= 0) & (points <= 1)).all()
        tried.update(map(tuple, points))
        jade.tell(sphere(points))
        assert generation or not len(jade.archive)

    assert len(jade.archive) == 12
    assert set(map(tuple, jade.archive)) <= tried
    assert jade.mean_scale != 0.5 != jade.mean_crossover
