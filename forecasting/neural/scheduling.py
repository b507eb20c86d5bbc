"""Packing runs into stacks, and spreading the stacks over joblib's workers."""

from collections.abc import Sequence

from joblib import Parallel, delayed

from forecasting.arrays import Floats
from forecasting.neural.design import Design, Weights
from forecasting.neural.stack import apply
from forecasting.neural.training import Run, train

# By this many the calls' overhead is spread thin, and a larger stack would only leave workers idle.
_LARGEST_STACK = 5


def pack(runs: Sequence[Run], variables: int) -> list[list[Run]]:
    """Stacks, dearest first. A run joins one where the calls that it saves outweigh the padding.

    The packing ignores how many workers there are, so that results do not depend on it.
    """
    stacks: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: -_cost([run], variables)):
        choices = [[], *(stack for stack in stacks if len(stack) < _LARGEST_STACK)]
        chosen = min(choices, key=lambda stack: _cost([*stack, run], variables) - _cost(stack, variables))
        if not chosen:
            stacks.append(chosen)
        chosen.append(run)
    return sorted(stacks, key=lambda stack: -_cost(stack, variables))


def _cost(stack: Sequence[Run], variables: int) -> float:
    """Roughly the microseconds that `train` takes: only the ratio of overhead to arithmetic matters."""
    going = sorted(stack, key=Run.updates, reverse=True)
    hidden = max((run.size.hidden for run in going), default=0)
    total, done = 0.0, 0
    while going:
        steps, batch = max(run.size.steps for run in going), max(run.size.batch for run in going)
        arithmetic = 0.0008 * steps * batch * (hidden + 6) * (hidden + variables + 1)
        total += (going[-1].updates() - done) * (40 + 11 * steps + len(going) * arithmetic)
        done = going.pop().updates()
    return total


def validation_errors(
    design: Design, windows: Floats, targets: Floats, runs: Sequence[Run], validate: slice
) -> list[tuple[Run, dict[int, float]]]:
    """Train each run, and give its mean squared error on the `validate` rows at each of its stops."""
    stacks = pack(runs, windows.shape[2])
    scored = Parallel(batch_size=1)(delayed(_score)(design, windows, targets, s, validate) for s in stacks)
    return [pair for stack in scored for pair in stack]


def _score(
    design: Design, windows: Floats, targets: Floats, stack: Sequence[Run], validate: slice
) -> list[tuple[Run, dict[int, float]]]:
    def errors(steps: int, by_epoch: dict[int, Weights]) -> dict[int, float]:
        forecasts, _ = apply(design, steps, list(by_epoch.values()), windows[validate])
        return dict(zip(by_epoch, ((forecasts - targets[validate]) ** 2).mean(axis=1).tolist(), strict=True))

    trained = train(design, windows, targets, stack)
    return [(run, errors(run.size.steps, weights)) for run, weights in zip(stack, trained, strict=True)]
