"""Seeded operand data. Each pattern is drawn once, and repeated to fill any amount of memory."""

import zlib
from functools import lru_cache

import numpy as np

from runner.devices.base import Array
from runner.devices.elements import rounded
from runner.errors import UnknownNameError
from runner.model.precision import TYPES

#: A distribution's name, or the values to choose from.
Pattern = str | tuple[float, ...]

# Different primes, so that no leading dimension repeats a column and no two operands stay in step.
_PERIODS = {"a": 262_139, "b": 262_133, "c": 262_127}
_VECTOR_PERIOD = 65_521
#: int8 spreads the unit of ``normal`` and ``uniform`` data over this many steps.
_INT8_STEPS = {"normal": 32, "uniform": 127}
#: The exponents in the ``powers`` pattern, and the bytes of each: cuBLASLt wants scales aligned.
POWERS = range(-48, 16)
POWER_BYTES = 16


@lru_cache(maxsize=64)
def period(role: str, pattern: Pattern, type_name: str, seed: int) -> Array:
    """Return one period of the data. It is the same on every device, and for every case."""
    random = np.random.default_rng([seed % 2**64, zlib.crc32(role.encode())])
    count = _PERIODS.get(role, _VECTOR_PERIOD) * (2 if TYPES[type_name].part else 1)
    real_type = TYPES[type_name].part or type_name
    if isinstance(pattern, tuple):
        return rounded(np.array(pattern), real_type)[random.integers(0, len(pattern), count)]
    values = _draw(random, pattern, count)
    if not TYPES[real_type].digits:
        values = values * _INT8_STEPS.get(pattern, 1)
    values = rounded(values, real_type)
    if real_type == "fp16":
        # gfx90a's matrix instructions take subnormals for zero. The other 16-bit type, bf16, has
        # none in this range.
        values[np.abs(values) < TYPES["fp16"].smallest_normal] = 0
    return values


def _draw(random: np.random.Generator, name: str, count: int) -> Array:
    match name:
        case "normal":
            return random.standard_normal(count)
        case "uniform":
            return random.uniform(-1, 1, count)
        case "integers":
            return random.integers(-2, 3, count).astype(np.float64)
        case "zeros":
            return np.zeros(count)
        case "scales":
            return random.uniform(0.5, 1.5, count)
        case "probe":  # Every bit in use, and large enough for GELU to be the identity.
            return random.uniform(8, 16, count)
        case "powers":
            return np.repeat(np.exp2(np.array(POWERS)), POWER_BYTES // 4)
    raise UnknownNameError(f"there is no fill called {name!r}")
