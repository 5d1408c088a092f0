"""Measures what padding an unaligned problem would win, alone and with every copy counted."""

import contextlib
import random
from dataclasses import replace

from runner.backends.base import Addresses, Call
from runner.backends.padded import PaddedCall
from runner.devices.gpu import Gpu
from runner.errors import UnsupportedError
from runner.measure.context import WorkerContext
from runner.measure.prepared_case import PreparedCase, prepare_case
from runner.measure.race import race
from runner.measure.rotation import Rotation, needs_of
from runner.measure.sampler import Sampler, single_call_us
from runner.measure.verify import check_kernel, check_replay
from runner.model.case import Case
from runner.model.footprint import copy_bytes
from runner.model.problem import Problem
from runner.model.tuning import Advice


def measure_padding(context: WorkerContext, case: Case, padded: Problem) -> Advice:
    """Return the times of the case as it is, padded, and padded with its copies.

    Each of the three runs the library's default, and is checked like any case.
    """
    device, aligned = context.device, replace(case, problem=padded)
    if not isinstance(device, Gpu):
        raise UnsupportedError("padding is measured on GPUs only")
    own, other = Rotation.full(case, context), Rotation.full(aligned, context)
    scratch = copy_bytes(padded)
    needs = needs_of([(case, own), (aligned, other)])
    context.arena.reserve(
        needs | {f"padded_{name}": scratch[name] for name in scratch}, case.memory
    )

    def with_copies(operands: Addresses) -> Call:
        addresses = {name: context.arena.address(f"padded_{name}") for name in scratch}
        return PaddedCall(device, context.backend(case.backend), case, padded, operands, addresses)

    with contextlib.ExitStack() as owned:
        ways = [
            prepare_case(context, case, own, case.backend),
            prepare_case(context, aligned, other, case.backend),
            PreparedCase(context, case, own, with_copies),
        ]
        for prepared in ways:
            owned.callback(prepared.call.close)
            check_kernel(prepared, prepared.call.default())
        samplers = []
        for prepared in ways:
            prepared.load_job_data()
            algorithm = prepared.call.default()
            call_us = single_call_us(prepared, algorithm)
            samplers.append(
                Sampler(prepared, algorithm, call_us, context.settings.timing.sample_time_s)
            )
            owned.callback(samplers[-1].close)
            check_replay(samplers[-1])
        times = race({way: each.sample_us for way, each in enumerate(samplers)}, random.Random(0))
    return Advice(padded.m, padded.n, padded.k, *(float(f"{t:.6g}") for t in times.values()))
