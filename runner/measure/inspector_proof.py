"""The proof, made by each worker, that the check kernels give the host's answers."""

from dataclasses import replace
from typing import Any

import numpy as np

from runner.devices.base import Array
from runner.devices.elements import packed, rounded
from runner.devices.gpu import Gpu
from runner.measure.device_inspector import KERNEL_TYPES, DeviceInspector
from runner.measure.host_inspector import HostInspector
from runner.measure.matrix import NO_SLACK, Comparison, Inspector, Matrix, Scales, Slack
from runner.measure.wrong_result import WrongResultError
from runner.model.precision import TYPES

#: The types that are proved with scales, and the type of those.
_SCALE_TYPES = {"fp4": "e8m0", "fp8_ocp": "fp32"}
_SCALES_OFFSET = 2**15


def proven_inspector(device: Gpu) -> DeviceInspector:
    """Return the device's inspector, once it has given the host's answers for every type.

    Raises WrongResultError if it has not, and CannotRunError if the kernels do not compile.
    """
    kernels, host = DeviceInspector(device), HostInspector(device)
    random = np.random.default_rng(0)
    address = device.allocate(2**16)
    try:
        for name in KERNEL_TYPES:
            if TYPES[name].only_for_scales:
                continue
            matrix = Matrix(address, name, 35, 37, 2, 1, 36, 36 * 38, offset=3)
            size = matrix.offset + matrix.span  # An even number, as the 4-bit type needs.
            noise = random.integers(0, 256, TYPES[name].nbytes(size), np.uint8)
            numbers = packed(rounded(random.integers(-8, 9, size) / 2, name), name)
            if name in _SCALE_TYPES:
                matrix = replace(matrix, scales=_scales(device, address, _SCALE_TYPES[name]))
            ours, theirs = (
                _answers(device, each, matrix, noise, numbers) for each in (kernels, host)
            )
            for operation, answer in ours.items():
                if not np.array_equal(answer, theirs[operation], equal_nan=True):
                    raise WrongResultError(f"their {operation} of {name} differs from the host's")
    finally:
        device.release(address)
    return kernels


def _scales(device: Gpu, address: int, type_name: str) -> Scales:
    """Write powers of two behind the matrix, and return them as scales for blocks of 2 by 8."""
    powers = np.exp2(np.random.default_rng(1).integers(-1, 4, 256))
    device.write(address + _SCALES_OFFSET, rounded(powers, type_name))
    return Scales(address + _SCALES_OFFSET, type_name, 1, 3, 5, 1, batch_stride=91, offset=2)


def _answers(
    device: Gpu, inspector: Inspector, matrix: Matrix, noise: Array, numbers: Array
) -> dict[str, Any]:
    """Return each operation's answer, on random bits or on halves, whose sums are exact."""
    picks, turned = np.arange(35), matrix.transposed()
    device.write(matrix.address, noise)
    answers: dict[str, Any] = {
        "scan": np.array(inspector.scan(turned.triangle("lower")), np.uint64),
        "gather": inspector.gather(matrix, picks, picks),
    }
    if TYPES[matrix.type].bits == 16:
        answers["multiply of random bits"] = _aligned_products(inspector, matrix)
    device.write(matrix.address, numbers)
    if TYPES[matrix.type].bits == 16:
        answers["multiply of aligned rows"] = _aligned_products(inspector, matrix)
    answers["products"] = inspector.products(matrix, turned.member(1), picks[:9], picks[5:9])
    answers["multiply"] = inspector.multiply(matrix, np.arange(74).reshape(2, -1) * 2**33)
    answers["multiply along rows"] = inspector.multiply(turned.triangle("upper"), picks[None])
    device.set(matrix.address, 0, numbers.nbytes)
    inspector.scatter(matrix, 5, 7, (1, -1))
    answers["scatter"] = device.read(matrix.address, numbers.nbytes)
    if TYPES[matrix.type].bits >= 8:  # No output is narrower.
        answers["comparison"] = _differences(device, inspector, matrix, noise, numbers)
    return answers


def _aligned_products(inspector: Inspector, matrix: Matrix) -> Array:
    """Return M x for aligned matrices in the same memory, which a kernel of their own multiplies.

    The first lies down its columns, the second along its rows, and the third has long rows.
    """
    batches = replace(matrix, rows=16, cols=35, col_stride=24, batch_stride=848, offset=8)
    long = replace(batches, rows=520, cols=2, col_stride=528, batch=1).transposed()
    products = [
        inspector.multiply(each, np.arange(1, each.batch * each.cols + 1).reshape(each.batch, -1))
        for each in (batches, batches.transposed(), long)
    ]
    return np.concatenate(products, axis=None)


def _differences(
    device: Gpu, inspector: Inspector, matrix: Matrix, noise: Array, numbers: Array
) -> list[tuple[int, int, int]]:
    """Return what comparisons find in five outputs, of which three are spoilt in different ways."""
    stride, entries = 48 * numbers.itemsize, 45
    memory = np.tile(numbers[:96].view(np.uint8), 4).reshape(8, stride)
    expected, outputs = memory[:2], memory[2:]
    outputs[0, -1] ^= 1  # Past the last entry, so it does not count.
    outputs[2, (entries - 1) * numbers.itemsize] ^= 1
    outputs[3, stride // 3 :] = noise[: stride - stride // 3]
    outputs[4] = expected[1]
    device.write(matrix.address, memory)
    places = (matrix.address + 2 * stride, 5, matrix.address, 2, stride)
    return [
        (output, wrong, -1 if first_wrong is None else first_wrong)
        for slack in (NO_SLACK, Slack(1.0, 0.25))
        for output, wrong, first_wrong in inspector.start_comparison(
            Comparison(*places, matrix.type, entries, slack)
        )()
    ]
