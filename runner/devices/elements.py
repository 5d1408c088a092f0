"""The number types as NumPy holds them."""

from functools import cache
from typing import Any

import numpy as np

from runner.devices.base import Array
from runner.errors import UnsupportedError
from runner.model.precision import TYPES


@cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    """Return the type's NumPy dtype. ml_dtypes is imported only for those that NumPy lacks."""
    number = TYPES[type_name]
    if number.bits % 8:
        raise UnsupportedError(f"{type_name} has {number.bits} bits, and nothing packs such types")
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


def poison_byte(type_name: str) -> int:
    """Return a byte that, repeated, is a NaN, or for integers a value that no check expects."""
    number = TYPES[type_name]
    return 0x80 if number.family == "fnuz" or not number.digits else 0xFF
