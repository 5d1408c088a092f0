"""A job, devices and tuning tables give a plan. Nothing here touches a device."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from runner.errors import CannotRunError, InputError
from runner.model import footprint
from runner.model.backends import BACKENDS, libraries_of, runs_on
from runner.model.bulk import collector_paused, replacer
from runner.model.case import Case, run_settings
from runner.model.device import DeviceInfo
from runner.model.job import Job
from runner.model.plan import Choice, DevicePlan, Plan, PlannedCase
from runner.model.problem import Problem
from runner.model.tuning import TuningTable
from runner.planning import peaks
from runner.planning.alignment import padding_text
from runner.planning.architectures import architecture_of
from runner.planning.cost import divide, shard_costs
from runner.planning.preference import Preference, preference
from runner.planning.resolve import resolve
from runner.planning.selector import Selector, forced_choice

_with_backend = replacer(Case, "backend")
_UNALIGNED = "unaligned, which can be several times slower: pad "
_MOST_SHAPES_NAMED = 8


@collector_paused()
def make_plan(
    job: Job,
    devices: Sequence[DeviceInfo],
    tables: Sequence[TuningTable] = (),
    shard: tuple[int, int] | None = None,
) -> Plan:
    """Each device's cases. ``shard`` is I and N of ``--shard I/N``, with I from 1.

    Raises CannotRunError if none of the job's backends runs on any of the devices.
    """
    _require_backend(job, devices)
    spread = job.distribute == "spread"
    costs = shard_costs(job, shard) if shard or spread else None
    like_counts = Counter(map(_model, devices))
    # For each model of device, which of those devices each problem falls to.
    owners = {model: divide(costs, n) for model, n in like_counts.items() if spread and costs}
    parts: dict[tuple[object, ...], dict[int, tuple[PlannedCase, ...]]] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    plans, warnings = [], []
    for device in devices:
        model, facts = _model(device), _planning_facts(device)
        if facts not in parts:
            selector = Selector(tables, device)
            parts[facts] = _planned_parts(job, device, selector, costs, owners.get(model))
            warnings += _device_warnings(job, device) + selector.warnings()
        cases = parts[facts].get(seen[model] if spread else 0, ())
        seen[model] += 1
        plans.append(DevicePlan(device, cases, peaks.cache_bytes(device), peaks.peak_gbps(device)))
    if spread and len(like_counts) > 1:
        warnings.append("the devices are not all alike, so each kind runs the whole job")
    return Plan(job, tuple(plans), tuple(dict.fromkeys(warnings + _unaligned_warnings(plans))))


def has_backend(job: Job, device: DeviceInfo) -> bool:
    """Whether any of the job's cases leaves a row on this device."""
    named = {case.backend for case in job.cases}
    return any(runs_on(name, device.kind) for name in named)


def _require_backend(job: Job, devices: Sequence[DeviceInfo]) -> None:
    if job.cases and not any(has_backend(job, device) for device in devices):
        named = ", ".join(sorted({case.backend for case in job.cases}))
        archs = ", ".join(sorted({device.arch for device in devices}))
        raise CannotRunError(
            f"none of the job's backends ({named}) runs on {archs}. "
            "Use --backends auto, or another --arch."
        )


def with_backends(job: Job, names: Sequence[str]) -> Job:
    """The job with these backends in place of its own. Raises InputError for an unknown name."""
    known = ["auto", "all", *BACKENDS]
    wanted = list(dict.fromkeys(name.strip().lower() for name in names))
    for name in wanted:
        if name not in known:
            close = difflib.get_close_matches(name[:40], known, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
            raise InputError(f"--backends: there is no backend {name[:40]!r}. {advice}")
    if not wanted:
        return job
    # The job's own sweep over backends must not count as repeats, whose calls would add up.
    first_backend: dict[tuple[object, ...], str] = {}
    cases = []
    for case in job.cases:
        key = (case.problem, run_settings(case), case.label, case.calls, case.min_tflops)
        if first_backend.setdefault(key, case.backend) == case.backend:
            cases += [replace(case, backend=name) for name in wanted]
    return replace(job, cases=tuple(cases))


def _model(device: DeviceInfo) -> tuple[object, ...]:
    """Devices that agree in this are alike."""
    return device.kind, device.arch, device.name, device.units


def _planning_facts(device: DeviceInfo) -> tuple[object, ...]:
    """Devices that agree in this have one plan, which is made once."""
    return (
        *(_model(device), device.memory_bytes, device.clock_mhz, device.l2_bytes),
        *(device.memory_clock_mhz, device.memory_bus_bits),
        *(frozenset(device.libraries.items()), frozenset(device.missing.items())),
        frozenset(device.without_kernels.items()),
    )


def _planned_parts(
    job: Job,
    device: DeviceInfo,
    selector: Selector,
    shard: Container[Problem] | None,
    owners: Mapping[Problem, int] | None,
) -> dict[int, tuple[PlannedCase, ...]]:
    """The shard's cases, by which of the like devices runs them. All under 0 without owners."""
    cache_bytes = peaks.cache_bytes(device)
    peak_tflops = cache(partial(peaks.peak_tflops, device))
    preference_for = cache(partial(preference, device))
    parts: dict[int, list[PlannedCase]] = defaultdict(list)
    for index, resolved in enumerate(resolve(job.cases, device)):
        part = 0
        if shard is not None:
            problem = resolved.given.portable()
            if problem not in shard:
                continue
            part = owners[problem] if owners else 0
        case = resolved.case
        memory_bytes, too_large = _memory(case, device, cache_bytes)
        order = preference_for(resolved.support, resolved.others)
        no_kernels = None if order.backends else device.without_kernels[case.backend]
        if reason := resolved.support.reason or no_kernels or too_large:
            planned = PlannedCase(index, case, forced_choice(case), reason, (), (), memory_bytes)
        else:
            choice, notes = _how(case, order, device, selector)
            # With alpha 0 a library skips the product, so no speed is impossible.
            multiplies = case.problem.alpha or case.problem.alpha_imag
            peak = peak_tflops(case.problem.precision) if multiplies else None
            planned = PlannedCase(
                index,
                case,
                choice,
                notes=notes,
                fallbacks=order.fallbacks,
                memory_bytes=memory_bytes,
                peak_tflops=peak,
                default_backend=order.backends[0],
                is_second_choice=order.is_second_choice,
                few_kernels=order.few_kernels,
            )
        parts[part].append(planned)
    return {part: tuple(cases) for part, cases in parts.items()}


def _how(
    case: Case, order: Preference, device: DeviceInfo, selector: Selector
) -> tuple[Choice, tuple[str, ...]]:
    """A supported case's choice and notes."""
    if order.backends[0] != case.backend:
        case = _with_backend(case, order.backends[0])
    choice, notes = selector.choose(case, order.backends[1:])
    notes = order.notes[choice.backend] + notes
    if device.kind != "cpu" and (advice := padding_text(case.problem)):
        notes += (_UNALIGNED + advice,)
    return choice, notes


def _memory(case: Case, device: DeviceInfo, cache_bytes: int) -> tuple[int, str | None]:
    """The need, with as many rotating copies as fit, and a reason if not even one does."""
    least = footprint.memory_bytes(case, 1)
    if least > device.memory_bytes > 0:
        return least, (
            f"needs {_size_text(least)} of memory, and the device has "
            f"{_size_text(device.memory_bytes)}; use a smaller shape, batch or workspace"
        )
    copy_bytes = least - case.workspace_bytes
    more = footprint.rotating_copies(case, cache_bytes) - 1
    if device.memory_bytes:
        more = min(more, (device.memory_bytes - least) // copy_bytes)
    return least + more * copy_bytes, None


def _size_text(nbytes: int) -> str:
    return f"{nbytes / 2**30:,.2f} GiB" if nbytes >= 2**30 else f"{nbytes / 2**20:.1f} MiB"


def _device_warnings(job: Job, device: DeviceInfo) -> list[str]:
    row, warnings = architecture_of(device), []
    if not row.known:
        warnings.append(f"{row.name} is not in the architecture table, so the libraries decide")
    if any(case.backend not in BACKENDS for case in job.cases):
        warnings += [
            f"{name} is passed over: {device.missing[name]}"
            for name in libraries_of(device.kind)
            if name in device.missing
        ]
    warnings += device.without_kernels.values()
    if not has_backend(job, device):
        warnings.append(f"the job names no backend for {row.name}, which gets no cases")
    return warnings


def _unaligned_warnings(plans: Sequence[DevicePlan]) -> list[str]:
    shapes: dict[tuple[int, int, int, str], Problem] = {}
    # Like devices that each run the whole job share one tuple of cases.
    for cases in {id(plan.cases): plan.cases for plan in plans}.values():
        for planned in cases:
            for note in planned.notes:
                if note.startswith(_UNALIGNED):
                    problem = planned.case.problem
                    shapes.setdefault((problem.m, problem.n, problem.k, note), problem)
    named = list(shapes.items())[:_MOST_SHAPES_NAMED]
    warnings = [f"{problem} is {note}" for (*_, note), problem in named]
    if len(shapes) > len(named):
        warnings.append(f"{len(shapes) - len(named)} more shapes are unaligned; plan lists each")
    return warnings
