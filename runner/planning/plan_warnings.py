"""The warnings about a plan as a whole, as opposed to the notes on one case."""

from collections.abc import Sequence

from runner.model.backends import BACKEND_WORDS, BACKENDS, libraries_of, runs_on
from runner.model.device import DeviceInfo
from runner.model.job import Job
from runner.model.plan import DevicePlan
from runner.model.problem import Problem
from runner.planning.architectures import architecture_of

_MOST_SHAPES_NAMED = 8


def device_warnings(job: Job, device: DeviceInfo) -> list[str]:
    """Return what the user should know about this device's architecture and libraries."""
    row, warnings = architecture_of(device), []
    wanted = {case.backend for case in job.cases}
    if not row.known:
        warnings.append(f"{row.name} is not in the architecture table, so the libraries decide")
    if wanted.intersection(BACKEND_WORDS):
        warnings += [
            f"{name} is skipped: {device.missing[name]}"
            for name in libraries_of(device.kind)
            if name in device.missing
        ]
    warnings += [
        f"the cases of {name} do not run: {reason}"
        for name, reason in device.missing.items()
        if name in wanted and BACKENDS[name].is_external
    ]
    warnings += device.without_kernels.values()
    if not any(runs_on(name, device.kind) for name in wanted):
        warnings.append(f"the job names no backend for {row.name}, which gets no cases")
    return warnings


def unaligned_warnings(plans: Sequence[DevicePlan]) -> list[str]:
    """Return a line for each of the first few unaligned shapes, and a count of the rest."""
    shapes: dict[tuple[int, int, int, str], Problem] = {}
    # Like devices that each run the whole job share one tuple of cases.
    for cases in {id(plan.cases): plan.cases for plan in plans}.values():
        for planned in cases:
            if planned.unaligned:
                problem = planned.case.problem
                shapes.setdefault((problem.m, problem.n, problem.k, planned.unaligned), problem)
    named = list(shapes.items())[:_MOST_SHAPES_NAMED]
    warnings = [f"{problem} is {note}" for (*_, note), problem in named]
    if len(shapes) > len(named):
        warnings.append(f"{len(shapes) - len(named)} more shapes are unaligned; plan lists each")
    return warnings
