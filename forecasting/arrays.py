"""Defines the array types. In a saved data class, an array is written as its bytes in base64."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import CoreSchema, core_schema


def _pack(array: NDArray[Any]) -> tuple[str, tuple[int, ...], str]:
    return array.dtype.str, array.shape, b64encode(array.tobytes()).decode()


def _unpack(packed: tuple[str, tuple[int, ...], str]) -> NDArray[Any]:
    kind, shape, text = packed
    return np.frombuffer(bytearray(b64decode(text)), kind).reshape(shape)


def _pack_half(matrix: NDArray[Any]) -> tuple[str, tuple[int, ...], str]:
    return _pack(matrix[np.tri(len(matrix), dtype=bool)].astype("<f4"))


def _unpack_half(packed: tuple[str, tuple[int, ...], str]) -> NDArray[Any]:
    half = _unpack(packed)
    size = int((2 * len(half)) ** 0.5)
    matrix, lower = np.empty((size, size)), np.tri(size, dtype=bool)
    matrix[lower] = matrix.T[lower] = half
    return matrix


@dataclass(frozen=True)
class _Packed:
    pack: Callable[[Any], Any]
    unpack: Callable[[Any], Any]

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        packing = core_schema.plain_serializer_function_ser_schema(self.pack)
        return core_schema.no_info_plain_validator_function(self.unpack, serialization=packing)


Floats = Annotated[NDArray[np.float64], _Packed(_pack, _unpack)]
Integers = Annotated[NDArray[np.int64], _Packed(_pack, _unpack)]
Flags = NDArray[np.bool_]
# Saved as one triangle in single precision, which is a quarter of the size.
Symmetric = Annotated[NDArray[np.float64], _Packed(_pack_half, _unpack_half)]
