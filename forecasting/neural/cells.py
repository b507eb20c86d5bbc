"""Implements recurrent cells for a stack of networks, with their gradients written out.

At these sizes torch.nn spends its time on autograd's bookkeeping and on allocation, not on
arithmetic. So each cell cuts its buffers into views once, and a step is a few in-place kernels.
The tests check every gradient against torch.nn and autograd.

Tensors are (step, network and direction, row, sample). The rows of a state are the variables, a
constant 1 and the hidden units.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from forecasting.neural.design import CellName


class Cell(ABC):
    """Reads the variables in `states[:-1]`, and fills the hidden units of `states[1:]`."""

    def __init__(self, weights: Tensor, steps: int, width: int) -> None:
        count, gates, hidden, rows = weights.shape
        self.weights = weights
        self.states = torch.zeros(steps + 1, count, rows, width)
        self.d_states = torch.zeros_like(self.states)
        self._hidden = self.states[:, :, -hidden:]
        self._d_hidden = self.d_states[:, :, -hidden:]
        self._gates = torch.zeros(steps, count, gates, hidden, width)
        self._d_gates = torch.zeros_like(self._gates)
        self._matrix = weights.flatten(1, 2)
        self._transposed = self._matrix.mT
        self._d_weights = torch.zeros(steps, *self._matrix.shape)
        self._outer_product = (
            self._d_gates.flatten(2, 3).flatten(0, 1),
            self.states[:-1].flatten(0, 1).mT,
            self._d_weights.flatten(0, 1),
        )

    @abstractmethod
    def forward(self) -> None: ...

    @abstractmethod
    def _backward(self) -> None:
        """Carry `d_states[-1]` back into `_d_gates` and `d_states[:-1]`."""

    def backward(self, gradient: Tensor) -> None:
        """Given `d_states[-1]`, fill the rest of it and `gradient`: (network, gate and unit, state)."""
        self._backward()
        d_gates, states, d_weights = self._outer_product
        torch.bmm(d_gates, states, out=d_weights)
        torch.sum(self._d_weights, dim=0, out=gradient)


class Lstm(Cell):
    """Implements the cell of torch.nn.LSTM, with its gates i, f, g and o.

    torch's tanh is several times slower than its sigmoid, so tanh(x) is taken as 2 σ(2x) - 1: the
    weights of g are doubled on the way in, and the memory and g are kept at twice their value.
    """

    def __init__(self, weights: Tensor, steps: int, width: int) -> None:
        super().__init__(weights, steps, width)
        self._gain = torch.ones_like(weights)
        self._gain[:, 2] = 2
        self._doubled = torch.zeros_like(weights)
        self._doubled_matrix = self._doubled.flatten(1, 2)
        self._zero, self._minus_one, self._minus_two = torch.tensor([0.0, -1.0, -2.0])

        # What multiplies each gate's sigmoid, so that all four derivatives take one product.
        factors = torch.zeros(steps + 1, *self._gates.shape[1:])
        self._factors = factors[:-1]
        twice_g, _, self._eight_i, self._squashed = self._factors.unbind(2)
        memory = factors[:, :, 1]
        i, f, g, o = self._gates.unbind(2)
        self._i, self._o = i, o
        self._slope = torch.zeros(i.shape)
        self._d_memory = torch.zeros(i.shape[1:])
        self._d_memory_by_gate = self._d_memory[:, None]

        sums, d_sums = self._gates.flatten(2, 3), self._d_gates.flatten(2, 3)
        onward = self.states[:-1], sums, i, f, g, o, twice_g, memory[:-1], memory[1:], self._squashed
        self._onward = list(zip(*onward, self._hidden[1:], strict=True))
        back = self._d_hidden[1:], self._slope, f, self._d_gates[:, :, :3], self._d_gates[:, :, 3], d_sums
        self._back = list(zip(*back, self.d_states[:-1], strict=True))[::-1]

    def forward(self) -> None:
        torch.mul(self.weights, self._gain, out=self._doubled)
        for state, sums, i, f, g, o, twice_g, before, memory, squashed, hidden in self._onward:
            torch.bmm(self._doubled_matrix, state, out=sums).sigmoid_()
            torch.add(self._minus_two, g, alpha=4, out=twice_g)
            torch.mul(f, before, out=memory).addcmul_(i, twice_g)
            torch.sigmoid(memory, out=squashed)
            torch.add(self._minus_one, squashed, alpha=2, out=squashed)
            torch.mul(o, squashed, out=hidden)

    def _backward(self) -> None:
        torch.add(self._zero, self._i, alpha=8, out=self._eight_i)
        torch.addcmul(self._gates, self._gates, self._gates, value=-1, out=self._d_gates).mul_(self._factors)
        # o (1 - tanh²), which is twice the slope of the hidden units in the doubled memory.
        torch.addcmul(self._o, self._hidden[1:], self._squashed, value=-1, out=self._slope)
        d_memory = self._d_memory.zero_()
        for d_hidden, slope, f, d_ifg, d_o, d_sums, d_state in self._back:
            d_memory.addcmul_(d_hidden, slope, value=0.5)
            d_ifg.mul_(self._d_memory_by_gate)
            d_o.mul_(d_hidden)
            d_memory.mul_(f)
            torch.bmm(self._transposed, d_sums, out=d_state)


class Gru(Cell):
    """Implements torch.nn.GRU. Its candidate's two sums, of variables and hidden units, count as gates."""

    def forward(self) -> None:
        first_hidden = -self.weights.shape[2]
        self.weights[:, 2, :, first_hidden:] = 0
        self.weights[:, 3, :, : first_hidden - 1] = 0
        for step, gates in enumerate(self._gates):
            torch.bmm(self._matrix, self.states[step], out=gates.flatten(1, 2))
            gates[:, :2].sigmoid_()
            reset, update, candidate, recurrent = gates.unbind(1)
            candidate.addcmul_(reset, recurrent).tanh_()
            torch.lerp(candidate, self._hidden[step], update, out=self._hidden[step + 1])

    def _backward(self) -> None:
        for step in reversed(range(len(self._gates))):
            reset, update, candidate, recurrent = self._gates[step].unbind(1)
            d_hidden = self._d_hidden[step + 1]
            d_candidate = d_hidden * (1 - update) * (1 - candidate**2)
            d_reset = d_candidate * recurrent * reset * (1 - reset)
            d_update = d_hidden * (self._hidden[step] - candidate) * update * (1 - update)
            torch.stack([d_reset, d_update, d_candidate, d_candidate * reset], dim=1, out=self._d_gates[step])
            torch.bmm(self._transposed, self._d_gates[step].flatten(1, 2), out=self.d_states[step])
            self._d_hidden[step].addcmul_(d_hidden, update)


class Rnn(Cell):
    """Implements torch.nn.RNN with tanh."""

    def forward(self) -> None:
        for step in range(len(self._gates)):
            torch.tanh(torch.bmm(self._matrix, self.states[step]), out=self._hidden[step + 1])

    def _backward(self) -> None:
        for step in reversed(range(len(self._gates))):
            d_sums = self._d_gates[step, :, 0]
            torch.mul(self._d_hidden[step + 1], 1 - self._hidden[step + 1] ** 2, out=d_sums)
            torch.bmm(self._transposed, d_sums, out=self.d_states[step])


CELLS: dict[CellName, type[Cell]] = {"lstm": Lstm, "gru": Gru, "rnn": Rnn, "dense": Rnn}
