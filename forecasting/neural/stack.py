"""Runs several networks of one size at once: attention, a recurrent cell and a linear head."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from forecasting.arrays import Floats
from forecasting.neural.cells import CELLS
from forecasting.neural.design import Design, Weights


class Parameters:
    """Holds a copy of several networks' weights in one buffer, so that one kernel can update them all."""

    def __init__(self, networks: Sequence[Weights]) -> None:
        parts = [np.stack(part) for part in zip(*networks, strict=True)]
        self.flat = torch.from_numpy(np.concatenate([part.ravel() for part in parts]))
        pieces = zip(torch.split(self.flat, [part.size for part in parts]), parts, strict=True)
        self.attention, self.cell, self.head = (piece.view(part.shape) for piece, part in pieces)

    def network(self, index: int) -> Weights:
        return Weights(*(part[index].numpy().copy() for part in (self.attention, self.cell, self.head)))


class Stack:
    """Runs each network on `width` of the windows at a time, of which it reads the last `steps` steps."""

    def __init__(
        self, design: Design, networks: Sequence[Weights], windows: Floats, steps: int, width: int
    ) -> None:
        windows = design.arrange(windows)[:, -steps:]
        (_, steps, variables), count = windows.shape, len(networks)
        # The table is (sample, variable and a constant 1, step, direction).
        onward = np.pad(windows, ((0, 0), (0, 0), (0, 1)), constant_values=1).transpose(0, 2, 1)
        readings = [onward, onward[:, :, ::-1]][: design.directions]
        self._table = torch.tensor(np.stack(readings, axis=-1), dtype=torch.float32).contiguous()
        self._attends = design.attention
        self.weights, self.gradient = Parameters(networks), Parameters(networks)
        self.gradient.flat.zero_()
        self._cell = CELLS[design.cell](self.weights.cell.flatten(0, 1), steps, width)
        self._d_cell = self.gradient.cell.flatten(0, 1).flatten(1, 2)
        self._head, self._d_head = (each.head.view(count, 1, -1) for each in (self.weights, self.gradient))

        # Each of these is (network, variable, step, direction, sample). Products use their flat views.
        states, d_states = (
            torch.unflatten(each, 1, (count, design.directions)).permute(1, 3, 0, 2, 4)
            for each in (self._cell.states, self._cell.d_states)
        )
        states[:, variables, :-1] = 1
        states[:, variables, -1, 0] = 1  # for the head's bias
        self._fed, self._d_fed = states[:, :variables, :-1], d_states[:, :variables, :-1]
        self._inputs = torch.zeros(count, variables + 1, steps, design.directions, width)
        self._variables, self._flat_inputs = self._inputs[:, :variables], self._inputs.flatten(2)
        self.attention, self._scores = torch.zeros(2, *self._fed.shape)
        self._flat_attention, self._flat_scores = self.attention.flatten(2), self._scores.flatten(2)
        self._inputs_by_sample = self._inputs.movedim(-1, 1)
        self._last = self._cell.states[-1].view(count, -1, width)
        self._d_last = self._cell.d_states[-1].view(count, -1, width)
        self._zero = torch.tensor(0.0)

    def forward(self, samples: Tensor) -> Tensor:
        """Turn row numbers (network, sample) into forecasts (network, 1, sample)."""
        picked = self._table.index_select(0, samples.view(-1))
        self._inputs_by_sample.copy_(picked.view_as(self._inputs_by_sample))
        if self._attends:
            torch.bmm(self.weights.attention, self._flat_inputs, out=self._flat_scores)
            torch.softmax(self._flat_scores, 1, out=self._flat_attention)
            # Scaled so that equal attention leaves the variables as they are.
            scale = self._fed.shape[1]
            torch.addcmul(self._zero, self.attention, self._variables, value=scale, out=self._fed)
        else:
            self._fed.copy_(self._variables)
        self._cell.forward()
        return torch.bmm(self._head, self._last)

    def backward(self, d_forecasts: Tensor) -> None:
        """Fill `gradient`, given the loss's slope in each of the last forecasts."""
        torch.bmm(d_forecasts, self._last.mT, out=self._d_head)
        torch.mul(self._head.mT, d_forecasts, out=self._d_last)
        self._cell.backward(self._d_cell)
        if self._attends:
            torch.mul(self._d_fed, self._fed, out=self._scores)
            d_scores = self._flat_scores
            d_scores.addcmul_(self._flat_attention, d_scores.sum(1, keepdim=True), value=-1)
            torch.bmm(d_scores, self._flat_inputs.mT, out=self.gradient.attention)
