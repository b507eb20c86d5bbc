"""Splits series into modes, by variational (Dragomiretskiy and Zosso 2014) or empirical mode decomposition.

VMD mirrors a signal at both ends, so its spectrum is the signal's cosine transform. Without the
dual ascent (tau = 0) each update is a real filter, and the whole iteration runs on real arrays.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct, idct

from forecasting import metrics
from forecasting.arrays import Floats

ALPHA = 1000.0  # the penalty on a mode's bandwidth; the paper gives none
TOLERANCE = 1e-7
MOST_ITERATIONS = 498  # where vmdpy stops
_BLOCK = 256  # signals iterated together: their spectra stay in the processor's cache

FEWEST_MODES = 5  # with fewer, cycles share a mode with noise; attention discards any that are spare
MOST_MODES = 10
ACCEPTABLE_RATIO = 3.0  # percent
MARKED_FALL = 0.1  # of the ratio that one mode leaves


def vmd(signals: Floats, modes: int) -> Floats:
    """Split each row of `signals` into modes, slowest first: (signal, time) to (signal, mode, time).

    The first mode is held at zero frequency and carries the mean. A row's result depends neither
    on the other rows nor, but for their scale, on the units of the price.
    """
    if not np.isfinite(signals).all():
        raise ValueError("VMD needs finite values")
    mean, spread = signals.mean(axis=1, keepdims=True), signals.std(axis=1, keepdims=True)
    spectra = dct((signals - mean) / np.where(spread > 0, spread, 1.0)).astype(np.float32)
    blocks = [_converge(spectra[at : at + _BLOCK], modes) for at in range(0, len(spectra), _BLOCK)]
    parts: Floats = idct(np.concatenate(blocks).astype(np.float64)) * spread[:, None]
    parts[:, 0] += mean
    return parts


def _converge(spectra: NDArray[np.float32], modes: int) -> NDArray[np.float32]:
    count, length = spectra.shape
    # In these units a mode's Wiener filter is 1 / (1 + (frequency - centre)²).
    nyquist = 0.5 * ALPHA**0.5
    frequency = np.linspace(0, nyquist, length, endpoint=False, dtype=np.float32)
    centres = np.tile(np.linspace(0, nyquist, modes, endpoint=False, dtype=np.float32), (count, 1))
    parts = [np.zeros_like(spectra) for _ in range(modes)]
    residual, unsettled = spectra.copy(), np.arange(count)
    result = np.empty((count, modes, length), np.float32)
    trend_damping = 1 + frequency**2

    for iteration in range(1, MOST_ITERATIONS + 1):
        movement = np.zeros(len(unsettled), np.float32)
        for k, before in enumerate(parts):
            residual += before
            if k == 0:
                part = residual / trend_damping
            else:
                part = frequency - centres[:, k, None]
                part *= part
                part += 1
                np.divide(residual, part, out=part)
                power = part * part
                centres[:, k] = np.vecdot(power, frequency) / (np.vecdot(part, part) + 1e-30)
            residual -= part
            before -= part
            movement += np.vecdot(before, before)
            parts[k] = part

        settled = (movement <= TOLERANCE * 2 * length) | (iteration == MOST_ITERATIONS)
        if settled.any():
            order = np.argsort(centres[settled], axis=1, kind="stable")[:, :, None]
            found = np.stack([part[settled] for part in parts], axis=1)
            result[unsettled[settled]] = np.take_along_axis(found, order, axis=1)
            left = ~settled
            parts = [part[left] for part in parts]
            residual, centres, unsettled = residual[left], centres[left], unsettled[left]
            if not len(unsettled):
                break
    return result


def residual_ratios(prices: Floats) -> list[float]:
    """Return the mean of |f - Σu| / |f| in percent, for K = 1, 2, ..."""
    counts = range(1, MOST_MODES + 1)
    return [metrics.mape(prices, vmd(prices[None], count)[0].sum(axis=0)) for count in counts]


def choose_mode_count(ratios: list[float]) -> int:
    """Return the least K whose ratio is under 3% and after which no mode lowers it markedly."""
    falls = -np.diff(ratios)
    for count in range(FEWEST_MODES, len(ratios)):
        if ratios[count - 1] < ACCEPTABLE_RATIO and falls[count - 1 :].max() < MARKED_FALL * ratios[0]:
            return count
    return len(ratios)


def whole_series_vmd(prices: Floats, modes: int) -> Floats:
    """Decompose as the paper does, into (mode, time). Each mode's past then depends on later prices."""
    from vmdpy import VMD  # Only the futures extra has it.

    # vmdpy silently drops the newest price of an odd number, so the oldest is doubled.
    extra = len(prices) % 2
    even = np.pad(prices, (extra, 0), mode="edge")
    parts, _, centres = VMD(even, alpha=ALPHA, tau=0, K=modes, DC=False, init=1, tol=TOLERANCE)
    return np.asarray(parts[np.argsort(centres[-1]), extra:])


def emd(signals: Floats, modes: int) -> Floats:
    """Split (signal, time) into (signal, mode, time), slowest first. The first mode is the remainder.

    EMD finds as many modes as a signal has. Where that is too few, the slowest after the first are zero.
    """
    parts = np.zeros((len(signals), modes, signals.shape[1]))
    for signal, own in zip(signals, parts, strict=True):
        fastest_first = _intrinsic_modes(signal, modes - 1)
        own[modes - len(fastest_first) :] = fastest_first[::-1]
        own[0] = signal - own.sum(axis=0)
    return parts


def emd_mode_count(signal: Floats) -> int:
    """Count the modes that EMD finds in a signal, with the remainder."""
    return 1 + len(_intrinsic_modes(signal, len(signal)))


def _intrinsic_modes(signal: Floats, most: int) -> Floats:
    from PyEMD import EMD  # Only the futures extra has it.

    if not most or not signal.std():
        return np.empty((0, len(signal)))
    sifter = EMD()
    # Standardised, because the sifting's thresholds are absolute.
    with np.errstate(divide="ignore", invalid="ignore"):
        sifter.emd((signal - signal.mean()) / signal.std(), max_imf=most)
    return np.asarray(sifter.get_imfs_and_residue()[0] * signal.std())
