"""Flips one bit of the checking call's output at a time, and counts what the checksum finds."""

import functools
import random

import numpy as np

from runner.backends import open_backend
from runner.devices.discovery import discover, open_device
from runner.devices.elements import dtype_of
from runner.measure.checksum import launch_exact, verify_exact
from runner.measure.context import WorkerContext
from runner.measure.prepared_case import prepare_case
from runner.measure.rotation import reserve
from runner.measure.wrong_result import WrongResultError
from runner.model.backends import BACKENDS
from runner.model.case import Case
from runner.model.job import Measuring
from runner.model.precision import Precision
from runner.model.problem import make_problem


def flip_bits(kind, backend, size, flips, precision="bf16"):
    """How many flips changed a value, how many of those were found, and the false alarms."""
    device = open_device(discover(kind).devices[0])
    backends = functools.cache(lambda name: open_backend(BACKENDS[name], device))
    context = WorkerContext(device, backends, Measuring(), print)
    case = Case(make_problem(precision=Precision.of(precision), m=size, n=size, k=size, trans="TN"))
    prepared = prepare_case(context, case, reserve(context, [case])[0], backend)
    launch_exact(prepared, prepared.call.default())
    output = prepared.parts("d")[0][0]
    dtype, draw = dtype_of(output.type), random.Random(0)
    changed = found = false_alarms = 0
    for _ in range(flips):
        row, col = draw.randrange(size), draw.randrange(size)
        address = output.address + (col * size + row) * dtype.itemsize
        right = device.read(address, dtype.itemsize).view(f"u{dtype.itemsize}").copy()
        flipped = right ^ (1 << draw.randrange(8 * dtype.itemsize))
        device.write(address, flipped)
        try:
            verify_exact(prepared)
            named = None
        except WrongResultError as error:
            named = str(error).startswith(f"D[{row}, {col}]")
        with np.errstate(invalid="ignore"):
            differs = bool(flipped.view(dtype).astype(float) != right.view(dtype).astype(float))
        changed += differs
        found += differs and named is True
        false_alarms += not differs and named is not None
        device.write(address, right)
    return changed, found, false_alarms


if __name__ == "__main__":
    changed, found, false_alarms = flip_bits("nvidia", "cublaslt", 8192, 1000)
    print(
        f"1000 flips in an 8192 x 8192 bf16 result: {changed} changed a value, {found} of them "
        f"were found and named; {false_alarms} false alarms"
    )
