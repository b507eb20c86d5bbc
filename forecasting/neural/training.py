"""Trains networks of one size side by side, by Adam on the mean squared error, and forecasts with them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from forecasting.arrays import Floats, Integers
from forecasting.neural.design import Design, Size, Weights, initial_weights
from forecasting.neural.stack import Parameters, Stack

# An epoch is a pass over the training rows, or over this many of them, so that a long history costs no more.
EPOCH_ROWS = 400
# Attention learns faster than the layers behind it, or they would do its work and it would rank nothing.
ATTENTION_RATE = 10.0
# Forecasts are always made this many at a time, so that none depends on how many follow it.
_FORECAST_BATCH = 64


@dataclass(frozen=True)
class Networks:
    design: Design
    size: Size
    members: list[Weights]

    def predict(self, windows: Floats) -> Floats:
        """Return the outputs by member and sample."""
        outputs = [batch[:, 0] for batch, _ in self._run(windows)]
        return torch.cat(outputs, 1)[:, : len(windows)].double().numpy()

    def attention(self, windows: Floats) -> Floats:
        """Return each variable's share of the attention, over all members, samples and steps."""
        shares = [batch.mean(dim=(0, 2, 3)) for _, batch in self._run(windows)]
        return torch.cat(shares, 1)[:, : len(windows)].double().mean(1).numpy()

    def _run(self, windows: Floats) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        stack = Stack(self.design, self.members, windows, self.size.steps, _FORECAST_BATCH)
        for first in range(0, len(windows), _FORECAST_BATCH):
            samples = torch.arange(first, first + _FORECAST_BATCH).clamp(max=len(windows) - 1)
            yield stack.forward(samples.repeat(len(self.members), 1)), stack.attention


def count_updates(size: Size, rows: Integers) -> int:
    return math.ceil(size.epochs * min(len(rows), EPOCH_ROWS) / size.batch)


def draw_batches(rows: Integers, batch: int, updates: int, random: np.random.Generator) -> Integers:
    """Draw the rows of every update. A shorter run is the start of a longer one."""
    passes = random.permuted(np.tile(rows, (math.ceil(updates * batch / len(rows)), 1)), axis=1)
    return passes.ravel()[: updates * batch].reshape(updates, batch)


@contextmanager
def _single_threaded() -> Iterator[None]:
    """Use one thread, as the kernels are too small to share, and let decayed weights reach zero."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


@_single_threaded()
def fit_networks(
    design: Design,
    size: Size,
    windows: Floats,
    targets: Floats,
    rows: Sequence[Integers],
    seed: int,
    stops: Sequence[int] = (),
) -> Networks:
    """Train a network on each set of rows, just as it would be trained alone.

    The members are the networks after the last epoch or, if there are `stops`, after each of those in turn.
    """
    randoms = [np.random.default_rng(seed + network) for network in range(len(rows))]
    variables, updates = design.arrange(windows).shape[2], max(count_updates(size, own) for own in rows)
    first_weights = [initial_weights(design, variables, size.hidden, random) for random in randoms]
    drawn = [
        draw_batches(own, size.batch, updates, random) for own, random in zip(rows, randoms, strict=True)
    ]
    batches = torch.from_numpy(np.stack(drawn, axis=1))
    truths = torch.tensor(targets, dtype=torch.float32)[batches][:, :, None]
    # A network with fewer rows is done after fewer updates.
    wanted = [
        (count_updates(size._replace(epochs=epochs), own), network)
        for epochs in stops or [size.epochs]
        for network, own in enumerate(rows)
    ]
    due, kept = {update for update, _ in wanted}, {}

    stack = Stack(design, first_weights, windows, size.steps, size.batch)
    adam = _Adam(design, stack.weights, first_weights)
    for update, (batch, truth) in enumerate(zip(batches, truths, strict=True), 1):
        stack.backward(stack.forward(batch).sub_(truth).mul_(2 / size.batch))
        adam.step(stack.gradient.flat, update)
        if update in due:
            kept[update] = [stack.weights.network(network) for network in range(len(rows))]
    return Networks(design, size, [kept[update][network] for update, network in wanted])


class _Adam:
    """Does what torch.optim.Adam does by default, in a few kernels over the whole stack."""

    def __init__(self, design: Design, weights: Parameters, like: Sequence[Weights]) -> None:
        self._weights = weights.flat
        self._mean, self._square, self._root = torch.zeros(3, len(weights.flat))
        inverse_rate, decay = Parameters(like), Parameters(like)
        self._inverse_rate = inverse_rate.flat.fill_(1 / design.learning_rate)
        inverse_rate.attention.div_(ATTENTION_RATE)
        self._decay = decay.flat.fill_(design.weight_decay)
        decay.attention[:, :, -1] = 0  # each variable's standing share of the attention is free
        self._epsilon = 1e-8 * self._inverse_rate

    def step(self, gradient: torch.Tensor, number: int) -> None:
        slope = gradient.addcmul_(self._decay, self._weights)
        self._mean.lerp_(slope, 0.1)
        self._square.lerp_(slope.mul_(slope), 0.001)
        torch.sqrt(self._square, out=self._root)
        bias_correction = (1 - 0.999**number) ** -0.5
        torch.addcmul(self._epsilon, self._root, self._inverse_rate, value=bias_correction, out=self._root)
        self._weights.addcdiv_(self._mean, self._root, value=-1 / (1 - 0.9**number))
