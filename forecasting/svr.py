"""Holds a fitted RBF support vector regression as plain arrays, and predicts with numpy alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecasting.arrays import Floats


@dataclass(frozen=True)
class Svr:
    vectors: Floats
    weights: Floats
    intercept: float
    gamma: float

    @cached_property
    def _squared_norms(self) -> Floats:
        return np.asarray((self.vectors**2).sum(axis=1))

    def predict(self, inputs: Floats) -> Floats:
        distances = (inputs**2).sum(axis=1)[:, None] - 2 * inputs @ self.vectors.T + self._squared_norms
        return np.asarray(np.exp(-self.gamma * distances) @ self.weights + self.intercept)


def fit_svr(inputs: Floats, targets: Floats, c: float, gamma: float, epsilon: float) -> Svr:
    # Imported here, so that a process that only predicts never loads scikit-learn.
    from sklearn.svm import SVR

    fitted = SVR(C=c, gamma=gamma, epsilon=epsilon).fit(inputs, targets)
    return Svr(fitted.support_vectors_, fitted.dual_coef_[0], float(fitted.intercept_[0]), gamma)
