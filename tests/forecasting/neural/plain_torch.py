"""The same network in torch.nn, trained one at a time: the peer for speed, and the tests' oracle."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from forecasting.arrays import Floats, Integers
from forecasting.neural.design import Design, Size, Weights, initial_weights
from forecasting.neural.training import ATTENTION_RATE, count_updates, draw_batches

_LAYERS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN, "dense": nn.RNN}


class PlainNetwork(nn.Module):
    def __init__(self, design: Design, steps: int, weights: Weights) -> None:
        super().__init__()
        self.design, self.steps = design, steps
        variables, hidden = len(weights.attention), weights.cell.shape[2]
        self.attention = nn.Linear(variables, variables)
        self.cell = _LAYERS[design.cell](
            variables, hidden, batch_first=True, bidirectional=design.bidirectional
        )
        self.head = nn.Linear(design.directions * hidden, 1)

        state = {
            "attention.weight": weights.attention[:, :-1],
            "attention.bias": weights.attention[:, -1],
            "head.weight": weights.head[:, -hidden:].reshape(1, -1),
            "head.bias": weights.head[:1, variables],
        }
        for suffix, gates in zip(("l0", "l0_reverse"), weights.cell, strict=False):
            of_inputs, of_hidden = (gates[:3], gates[[0, 1, 3]]) if design.cell == "gru" else (gates, gates)
            state[f"cell.weight_ih_{suffix}"] = np.vstack(of_inputs[:, :, :variables])
            state[f"cell.bias_ih_{suffix}"] = of_inputs[:, :, variables].ravel()
            state[f"cell.weight_hh_{suffix}"] = np.vstack(of_hidden[:, :, -hidden:])
            # torch has two biases for each gate. Only that of a GRU's candidate is not redundant.
            second, free = np.zeros(of_hidden.shape[:2]), torch.zeros(of_hidden.shape[:2])
            bias = getattr(self.cell, f"bias_hh_{suffix}")
            if design.cell == "gru":
                second[2], free[2] = gates[3, :, variables], 1
                bias.register_hook(free.ravel().mul)
            else:
                bias.requires_grad_(False)
            state[f"cell.bias_hh_{suffix}"] = second.ravel()
        self.load_state_dict({name: torch.tensor(values) for name, values in state.items()})

    def forward(self, windows: Tensor) -> Tensor:
        inputs = windows[:, -self.steps :]
        if self.design.attention:
            inputs = inputs * self.attention(inputs).softmax(-1) * inputs.shape[-1]
        _, last = self.cell(inputs)
        hidden = last[0] if self.design.cell == "lstm" else last
        return self.head(hidden.transpose(0, 1).flatten(1))[:, 0]

    def predict(self, windows: Floats) -> Floats:
        with torch.no_grad():
            return self(torch.tensor(self.design.arrange(windows), dtype=torch.float32)).double().numpy()


def train_plainly(
    design: Design, windows: Floats, targets: Floats, size: Size, rows: Integers, seed: int
) -> PlainNetwork:
    """From the same first weights and batches as the stacked trainer, with torch's fastest Adam."""
    inputs, truth = (torch.tensor(array, dtype=torch.float32) for array in (design.arrange(windows), targets))
    random = np.random.default_rng(seed)
    network = PlainNetwork(design, size.steps, initial_weights(design, inputs.shape[2], size.hidden, random))
    batches = draw_batches(rows, size.batch, count_updates(size, rows), random)
    rate, decay = design.learning_rate, design.weight_decay
    groups = [([*network.cell.parameters(), *network.head.parameters()], rate, decay)]
    if design.attention:
        groups.append(([network.attention.weight], ATTENTION_RATE * rate, decay))
        groups.append(([network.attention.bias], ATTENTION_RATE * rate, 0.0))
    updates = [_adam(*group) for group in groups]
    for batch in torch.from_numpy(batches):
        network.zero_grad()
        nn.functional.mse_loss(network(inputs[batch]), truth[batch]).backward()
        for update in updates:
            update()
    return network


def _adam(parameters, rate, decay):
    """The function behind torch.optim.Adam, with its defaults. The class takes two seconds to load."""
    free = [each for each in parameters if each.requires_grad]
    means, squares = ([torch.zeros_like(each) for each in free] for _ in range(2))
    steps = [torch.tensor(0.0) for _ in free]
    settings = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}

    @torch.no_grad()
    def update():
        gradients = [each.grad for each in free]
        adam(free, gradients, means, squares, [], steps, lr=rate, weight_decay=decay, **settings)

    return update
