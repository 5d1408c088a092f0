"""The number types as NumPy holds them."""

from functools import cache
from typing import Any

import numpy as np

from runner.devices.base import Array
from runner.model.precision import TYPES

_NUMPY = {"fp64": "float64", "fp32": "float32", "fp16": "float16"}
_ML_DTYPES = {
    "bf16": "bfloat16",
    "fp8_ocp": "float8_e4m3fn",
    "fp8_fnuz": "float8_e4m3fnuz",
    "bf8_ocp": "float8_e5m2",
    "bf8_fnuz": "float8_e5m2fnuz",
}


@cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    if type_name in _ML_DTYPES:
        import ml_dtypes

        narrow: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _ML_DTYPES[type_name]))
        return narrow
    return np.dtype(_NUMPY.get(type_name, type_name))


def saturated(values: Array, type_name: str) -> Array:
    """Clipped as the GPU libraries clip FP8 and integer results. Other types overflow."""
    largest = TYPES[type_name].largest
    if not TYPES[type_name].digits:
        return np.clip(np.rint(values), -largest - 1, largest)
    return np.clip(values, -largest, largest) if TYPES[type_name].is_fp8 else values


def rounded(values: Array, type_name: str) -> Array:
    with np.errstate(over="ignore"):
        return saturated(values, type_name).astype(dtype_of(type_name))


def poison_byte(type_name: str) -> int:
    """Repeated, this byte is a NaN; for integers, a value that no check expects."""
    return 0x80 if type_name.endswith("fnuz") or not TYPES[type_name].digits else 0xFF
