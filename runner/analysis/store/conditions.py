"""What decides a result's output bits and is logged only in ``run_start``."""

import re
from collections.abc import Iterator
from typing import Any

from runner.logs.cards import results_with_starts
from runner.logs.provenance import only_logs_calls
from runner.logs.read import Log
from runner.model.rows import Row
from runner.model.settings import short_hash

#: The key under which a result carries a hash of its conditions. No log holds it.
CONDITIONS_KEY = "_conditions"
#: Variables that can change a library's kernel or its precision.
_STEERING = re.compile(r"NVIDIA_TF32_OVERRIDE|(ROCBLAS|HIPBLASLT|TENSILE|CUBLAS|OPENBLAS)\w+")


def conditions_of(start: Row) -> dict[Any, str]:
    """Return a hash of each device's ``named_conditions``."""
    named = named_conditions(start)
    return {index: short_hash(ascii(sorted(own.items()))) for index, own in named.items()}


def named_conditions(start: Row) -> dict[Any, Row]:
    """Return the conditions by device index, and under None for an unlisted device.

    The release and the seed decide the data. The runtime compiles our own kernels, and a library
    shares out its sums by the number of units, which on a CPU are threads.
    """
    environment = start.get("environment")
    variables = environment.items() if isinstance(environment, dict) else ()
    shared = {
        "gemm-runner version": start.get("version"),
        "seed": (start.get("job") or {}).get("seed"),
        "runtime": (start.get("libraries") or {}).get("runtime"),
        **{name: str(value) for name, value in variables if _steers(name)},
    }
    conditions: dict[Any, Row] = {None: shared}
    for device in start.get("devices") or ():
        if isinstance(device, dict) and isinstance(device.get("index"), int):
            own = {key: device.get(key) for key in ("units", "arch_features")}
            conditions[device["index"]] = shared | own
    return conditions


def conditions_by_hash(start: Row) -> dict[str, Row]:
    """Return what each hash of ``conditions_of`` stands for."""
    named = named_conditions(start)
    return {hashed: named[index] for index, hashed in conditions_of(start).items()}


def results_with_conditions(log: Log) -> Iterator[tuple[Row, str]]:
    """Yield each result with the conditions of the attempt that measured it."""
    by_attempt = {start.get("seq"): conditions_of(start) for start in ({}, *log.starts)}
    for result, start in results_with_starts(log):
        conditions = by_attempt[start.get("seq")]
        yield result, conditions.get(result.get("device"), conditions[None])


def _steers(name: str) -> bool:
    return bool(_STEERING.fullmatch(name)) and not only_logs_calls(name)
