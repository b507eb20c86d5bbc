"""Finding times like this one. Randomised trees, grown once, sort cases into leaves; what happened next in
each leaf goes on being learnt. This is what picks up a daily programme, or a cycle's phase and level.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from forecasting.arrays import Floats, Integers

_TREES = 30
_DEPTH = 16
_LEAF_ROWS = 5
_MEMORY_ROWS = 3000


@dataclass(frozen=True)
class Forest:
    """Every tree's nodes, end to end. A leaf is its own child."""

    roots: Integers
    columns: Integers
    thresholds: Floats
    children: Integers  # [node, side]

    def leaves(self, features: Floats) -> Integers:
        nodes = np.tile(self.roots, (len(features), 1))
        rows = np.arange(len(features))[:, None]
        for _ in range(_DEPTH):
            above = features[rows, self.columns[nodes]] > self.thresholds[nodes]
            nodes = self.children[nodes, above.view(np.int8)]
        return nodes


def grow_forest(features: Floats, scales: Floats, targets: Floats, seed: int) -> Forest:
    # Imported here, so that the daemon never loads scikit-learn.
    from sklearn.ensemble import ExtraTreesRegressor

    grown = ExtraTreesRegressor(
        _TREES, max_depth=_DEPTH, min_samples_leaf=_LEAF_ROWS, max_features=0.3, random_state=seed
    ).fit(features, targets, 1 / scales)
    trees = [estimator.tree_ for estimator in grown.estimators_]
    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
    return Forest(
        roots,
        np.concatenate([tree.feature for tree in trees]).clip(min=0),
        np.concatenate([tree.threshold for tree in trees]),
        np.where(children < 0, np.arange(len(children))[:, None], children + roots.repeat(sizes)[:, None]),
    )


@dataclass(frozen=True)
class LeafMeans:
    sums: Floats  # [node, target]; the last column is the weight

    @classmethod
    def blank(cls, forest: Forest, targets: int) -> Self:
        return cls(np.zeros((len(forest.columns), targets + 1)))

    def predict(self, leaves: Integers) -> Floats:
        sums = self.sums[leaves]
        return np.asarray((sums[..., :-1] / (sums[..., -1:] + 1e-30)).mean(axis=1))

    def learn(self, leaves: Integers, scales: Floats, targets: Floats) -> Self:
        sums = self.sums * np.exp(-len(targets) / _MEMORY_ROWS)
        weighted = np.column_stack([targets, np.ones(len(targets))]) / scales[:, None]
        np.add.at(sums, leaves, weighted[:, None])
        return type(self)(sums)
