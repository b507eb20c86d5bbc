"""Compresses a table of 64-bit numbers without loss.

A sensor gives few distinct values, and each lies near the last. So a column is stored as its distinct values
in order, and the steps between its rows' places in that order. That suits any resolution, whether or not it
is decimal, and keeps every bit of every value, NaN included.
"""

import zlib

import numpy as np

from chamber.series import Integers

MOST_ROWS = 2**15  # a step must fit 16 bits
_WIDE, _NARROW = np.dtype("<i8"), np.dtype("<i2")
_BIAS = np.int16(128)  # leaves the high byte of a small step zero, whichever its sign


def compress(columns: Integers) -> bytes:
    """Compress a table that is indexed by column and then by row."""
    assert 0 < columns.shape[1] <= MOST_ROWS
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    is_new = np.ones(columns.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    places = np.empty(columns.shape, np.int16)
    np.put_along_axis(places, order, is_new.cumsum(axis=1) - 1, axis=1)
    sizes = is_new.sum(axis=1)
    steps = np.diff(places[sizes > 1], axis=1, prepend=np.int16(0)) + _BIAS
    values = np.diff(ordered[is_new], prepend=0)
    # Noise has no long repeats to look for, and short deflate blocks give each column a code of its own.
    deflater = zlib.compressobj(memLevel=5, strategy=zlib.Z_RLE)
    parts = sizes.astype(_WIDE).tobytes(), _planes(steps.astype(_NARROW)), _planes(values.astype(_WIDE))
    return deflater.compress(b"".join(parts)) + deflater.flush()


def expand(body: bytes, column_count: int, row_count: int) -> Integers:
    """Undo `compress`. Raise zlib.error, ValueError or IndexError if the body is not such a table."""
    data = np.frombuffer(zlib.decompress(body, bufsize=4 * column_count * row_count), np.uint8)
    sizes = data[: 8 * column_count].view(_WIDE)
    varies = sizes > 1
    steps_end = 8 * column_count + 2 * row_count * int(varies.sum())
    steps = _joined(data[8 * column_count : steps_end], _NARROW).reshape(-1, row_count) - _BIAS
    values = _joined(data[steps_end:], _WIDE).cumsum()
    places = iter(steps.cumsum(axis=1, dtype=np.int16))
    columns, start = np.empty((column_count, row_count), np.int64), 0
    for column, size in zip(columns, sizes.tolist(), strict=True):
        column[:] = values[start : start + size].take(next(places)) if size > 1 else values[start]
        start += size
    return columns


def _planes(numbers: np.ndarray) -> bytes:
    """Return the first byte of every number, then the second byte of every number, and so on."""
    return numbers.reshape(-1, 1).view(np.uint8).T.tobytes()


def _joined(planes: np.ndarray, kind: np.dtype) -> np.ndarray:
    return np.stack(planes.reshape(kind.itemsize, -1), axis=1).view(kind).ravel()  # type: ignore[call-overload, no-any-return]
