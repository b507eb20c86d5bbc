"""Ridge regression with a fading memory, which holds its tongue on inputs unlike any it has met."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from forecasting.arrays import Floats, Integers

_HUBER = 1.5  # an error of more scales than this counts linearly
_CAUTION = 2.0


@dataclass(frozen=True)
class Ridge:
    columns: Integers  # the features it uses
    penalty: float  # in rows: the prior, that every coefficient is zero, counts as much as this many
    memory: float  # rows
    on_balance: float  # 1 if it learns what the balance misses, 0 if it learns the whole change
    gram: Floats
    moment: Floats
    rows: float = 0.0
    weight: float = 0.0
    squared_scales: float = 0.0

    @classmethod
    def blank(cls, columns: Integers, penalty: float, memory: float, on_balance: float) -> Self:
        return cls(
            columns,
            penalty,
            memory,
            on_balance,
            np.zeros((len(columns), len(columns))),
            np.zeros(len(columns)),
        )

    @cached_property
    def _inverse(self) -> Floats:
        energy = (self.gram.diagonal() + 1e-4 * self.weight + 1e-9) / max(self.rows, 1)
        return np.asarray(np.linalg.inv(self.gram + np.diag(self.penalty * energy)), dtype=float)

    def predict(self, features: Floats, scales: Floats, balance: Floats) -> Floats:
        inputs = features[:, self.columns]
        whitened = inputs @ self._inverse
        # What holds for ripple need not hold for a move of the same shape that is many times larger.
        familiar = 4 * self.squared_scales / max(self.rows, 1) + 1e-12
        leverage = (whitened * inputs).sum(axis=1) / np.minimum(scales**2, familiar)
        return np.asarray(
            self.on_balance * balance + whitened @ self.moment / (1 + (_CAUTION * leverage) ** 2)
        )

    def learn(self, features: Floats, scales: Floats, balance: Floats, changes: Floats) -> Self:
        """`scales` are the errors to be expected, so that a violent hour does not drown the quiet days."""
        inputs = features[:, self.columns]
        targets = changes - self.on_balance * balance
        errors = np.abs(targets - inputs @ (self._inverse @ self.moment))
        weights = 1 / (scales * np.maximum(scales, errors / _HUBER))
        weighted = inputs.T * weights
        kept = float(np.exp(-len(targets) / self.memory))
        return replace(
            self,
            gram=kept * self.gram + weighted @ inputs,
            moment=kept * self.moment + weighted @ targets,
            squared_scales=kept * self.squared_scales + float(scales @ scales),
            rows=kept * self.rows + len(targets),
            weight=kept * self.weight + float(weights.sum()),
        )
