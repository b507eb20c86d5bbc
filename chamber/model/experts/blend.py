"""The weighted mean of several forecasts that would lately have erred least."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from forecasting.arrays import Floats

_MEMORY_ROWS = 700
_DOUBT = 0.15  # added to the diagonal: errors that happened to cancel are not relied on to do so again


@dataclass(frozen=True)
class Blend:
    products: Floats  # fading sums of the products of the experts' errors

    @cached_property
    def weights(self) -> Floats:
        """None negative, and one in sum: an expert that would get a negative weight is left out."""
        products = self.products + np.diag(_DOUBT * self.products.diagonal() + 1e-12)
        kept = np.arange(len(products))
        while (shares := np.linalg.solve(products[np.ix_(kept, kept)], np.ones(len(kept)))).min() < 0:
            kept = np.delete(kept, shares.argmin())
        weights = np.zeros(len(products))
        weights[kept] = shares / shares.sum()
        return weights

    def learn(self, errors: Floats, scales: Floats, shares: Floats) -> Self:
        """Each row counts, and fades those before it, by its share."""
        # A shock that none of them saw coming, such as an open door, favours whoever leant its way by luck.
        shocks = np.abs(errors).min(axis=1) / (scales + errors.std(axis=1))
        weights = shares / (scales * np.maximum(shocks, 1) ** 2)
        return type(self)(
            self.products * np.exp(-shares.sum() / _MEMORY_ROWS) + (errors.T * weights) @ errors
        )
