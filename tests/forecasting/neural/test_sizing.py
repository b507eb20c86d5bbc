from types import SimpleNamespace

import numpy as np
import pytest

from forecasting.neural.design import LARGEST, SMALLEST, Budget, Design, Size
from forecasting.neural.sizing import LATTICE, find_size, nearest_size
from forecasting.neural.training import fit_networks
from forecasting.optimisers.jade import Jade
from forecasting.windows import Fold

WINDOWS = np.random.default_rng(0).normal(size=(48, 4, 2))
TARGETS = WINDOWS[:, -3, 0]
MARGIN = np.array(LATTICE) / 2
FOLD = Fold(slice(0, 32), slice(32, 48))
BUDGET = Budget(4, 3, smallest=Size(2, 16, 10, 2), largest=Size(4, 32, 40, 8))


def find(targets=TARGETS, **options):
    return find_size(Design(), WINDOWS, targets, FOLD, Jade, BUDGET, 0, **options)


def test_sizes_that_differ_only_in_epochs_share_one_run_and_none_is_trained_twice():
    points = np.array([[3, 16, 40, 4], [3.2, 18, 21, 5], [3, 16, 0, 4], [3, 16, 20, 4]])
    lower, upper = (np.array(BUDGET.smallest) - MARGIN), (np.array(BUDGET.largest) + MARGIN)
    told = []
    optimiser = SimpleNamespace(ask=lambda _: (points - lower) / (upper - lower), tell=told.append)

    found = find_size(Design(), WINDOWS, TARGETS, FOLD, lambda *_: optimiser, BUDGET, 0)

    assert (len(found.asked), found.trained) == (16, 1)
    errors = told[-1][:3]
    for error, epochs in zip(errors, (40, 20, 10), strict=True):
        alone = fit_networks(Design(), Size(3, 16, epochs, 4), WINDOWS, TARGETS, [np.arange(32)], 0)
        assert error == pytest.approx(np.mean((alone.predict(WINDOWS[32:]) - TARGETS[32:]) ** 2), rel=1e-4)


def test_the_lattice_reaches_both_ends_of_the_papers_ranges():
    assert nearest_size(np.array([1.5, 8, 90, 0]), Budget(4, 1)) == SMALLEST == (2, 16, 100, 2)
    assert nearest_size(np.array([10.5, 72, 510, 34]), Budget(4, 1)) == LARGEST == (10, 64, 500, 32)


def test_an_interrupted_search_resumes_to_the_same_end(tmp_path):
    def interrupt(done, budget, best):
        if done == 8:
            raise KeyboardInterrupt

    whole = find()
    with pytest.raises(KeyboardInterrupt):
        find(checkpoints=tmp_path, progress=interrupt)
    resumed = find(checkpoints=tmp_path)

    assert whole.size.steps >= 3  # a shorter window cannot see the answer
    assert (resumed.size, resumed.asked) == (whole.size, whole.asked)
    assert np.array_equal(resumed.curve, whole.curve)
    assert 0 < resumed.trained < whole.trained


def test_a_checkpoint_is_not_used_for_other_data(tmp_path):
    find(checkpoints=tmp_path)

    assert find(checkpoints=tmp_path).trained == 0
    assert find(-TARGETS, checkpoints=tmp_path).trained > 0


def test_a_damaged_checkpoint_is_named(tmp_path):
    find(checkpoints=tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_text("[[[2, 16")

    with pytest.raises(ValueError, match=f"{file.name}.*Delete"):
        find(checkpoints=tmp_path)
