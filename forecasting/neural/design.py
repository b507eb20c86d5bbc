"""Describes a network's parts, size, weights and weight decay. It needs no torch."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Floats
from forecasting.errors import InputError

# "dense" is the back-propagation network: one tanh layer over the whole window at once.
CellName = Literal["lstm", "gru", "rnn", "dense"]

GATES: dict[CellName, int] = {"lstm": 4, "gru": 4, "rnn": 1, "dense": 1}

# The standard deviation to give inputs and targets, much as the paper's [0.1, 0.9] does. A network then
# starts out nearly linear, and bends only where the data asks it to.
SPREAD = 0.25
_PRIOR_PRECISION = 14.0
_LEAST_NOISE = 0.02  # of the targets' mean square


@dataclass(frozen=True)
class Design:
    """A design describes any network in the paper's tables. The defaults give the one that it proposes."""

    cell: CellName = "lstm"
    bidirectional: bool = True
    attention: bool = True
    learning_rate: float = 0.003
    weight_decay: float = 0.0

    @property
    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    def arrange(self, windows: Floats) -> Floats:
        """Reshape windows of (sample, step, variable) as this design reads them."""
        return windows.reshape(len(windows), 1, -1) if self.cell == "dense" else windows


class Size(NamedTuple):
    """A network's size is the four numbers that the search picks."""

    steps: int
    batch: int
    epochs: int
    hidden: int


SMALLEST = Size(steps=2, batch=16, epochs=100, hidden=2)
LARGEST = Size(steps=10, batch=64, epochs=500, hidden=32)


class Weights(NamedTuple):
    """Holds one network. `cell` and `head` multiply a state of the variables, a 1 and the hidden units."""

    attention: NDArray[np.float32]  # (variable, variable and constant)
    cell: NDArray[np.float32]  # (direction, gate, hidden unit, state)
    head: NDArray[np.float32]  # (direction, state)


def initial_weights(design: Design, variables: int, hidden: int, random: np.random.Generator) -> Weights:
    """Draw weights uniformly in ±1/√fan-in, as torch.nn does. Every variable gets the same attention."""
    state = variables + 1 + hidden
    cell = random.uniform(-1, 1, (design.directions, GATES[design.cell], hidden, state)) / hidden**0.5
    head = random.uniform(-1, 1, (design.directions, state)) / (design.directions * hidden) ** 0.5
    head[:, : variables + 1] = 0
    return Weights(
        np.zeros((variables, variables + 1), np.float32), cell.astype(np.float32), head.astype(np.float32)
    )


@dataclass(frozen=True)
class Budget:
    """Says how long a search is, and where it looks."""

    population: int
    generations: int
    smallest: Size = SMALLEST
    largest: Size = LARGEST


def weight_decay_for(windows: Floats, targets: Floats) -> float:
    """Return the decay that a Gaussian prior implies, in proportion to the noise over the number of rows.

    The noise is what a ridge regression leaves, by leave-one-out.
    """
    directions, strengths, _ = np.linalg.svd(windows.reshape(len(windows), -1) / SPREAD, full_matrices=False)
    noise = whole = float(np.mean(targets**2))
    for penalty in (1, 10, 100, 1000):
        kept = strengths**2 / (strengths**2 + penalty)
        residuals = targets - directions @ (kept * (targets @ directions))
        noise = min(noise, float(np.mean((residuals / (1 - directions**2 @ kept)) ** 2)))
    # Rounded, so that the last bits of a factorisation never give a search a different history.
    return float(f"{_PRIOR_PRECISION * max(noise, _LEAST_NOISE * whole) / len(targets):.2g}")


def require_futures_extra(model: str) -> None:
    if missing := [module for module in ("torch", "vmdpy", "PyEMD") if find_spec(module) is None]:
        raise InputError(
            f"the model {model} needs the futures extra ({', '.join(missing)} not found). "
            "Install it with: pip install 'chamber-companion[futures]', or use --model no-change."
        )
