"""The number types as NumPy holds them."""

from functools import cache
from typing import Any

import numpy as np

from runner.devices.base import Array
from runner.errors import UnsupportedError
from runner.model.precision import TYPES


@cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    """Return the type's NumPy dtype, in which a 4-bit value takes a whole byte.

    ml_dtypes is imported only for the types that NumPy lacks.
    """
    number = TYPES[type_name]
    if number.bits % 8 and number.bits != 4:
        raise UnsupportedError(
            f"{type_name} cannot be run: gemm-runner has no {number.bits}-bit types"
        )
    if hasattr(np, number.dtype):
        return np.dtype(number.dtype)
    import ml_dtypes

    narrow: np.dtype[Any] = np.dtype(getattr(ml_dtypes, number.dtype))
    return narrow


def saturated(values: Array, type_name: str) -> Array:
    """Return the values clipped as the GPU libraries clip results. Most float types overflow."""
    number = TYPES[type_name]
    if not number.saturates:
        return values
    if not number.digits:
        return np.clip(np.rint(values), -number.largest - 1, number.largest)
    return np.clip(values, -number.largest, number.largest)


def rounded(values: Array, type_name: str) -> Array:
    """Return the values in this type, as a library would store them."""
    with np.errstate(over="ignore"):
        return saturated(values, type_name).astype(dtype_of(type_name))


def packed(values: Array, type_name: str) -> Array:
    """Return the values as memory holds them. Of two 4-bit ones, the first has the low bits."""
    if TYPES[type_name].bits != 4:
        return values
    codes = values.view(np.uint8)
    pairs: Array = codes[0::2] | codes[1::2] << 4
    return pairs


def unpacked(memory: Array, type_name: str) -> Array:
    """Return the values in these bytes. For all but 4-bit types, that is a view of them."""
    if TYPES[type_name].bits == 4:
        memory = np.stack([memory & 0xF, memory >> 4], axis=1).ravel()
    return memory.view(dtype_of(type_name))


def poison_byte(type_name: str) -> int:
    """Return a byte that, repeated, is a NaN, or for integers a value that no check expects."""
    number = TYPES[type_name]
    return 0x80 if number.family == "fnuz" or not number.digits else 0xFF
