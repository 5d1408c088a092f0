"""Makes a plan from a job, devices and tuning tables. Nothing here touches a device."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

from runner.errors import CannotRunError, InputError
from runner.jobs.kernel_files import KernelFiles
from runner.model import footprint
from runner.model.backends import BACKEND_WORDS, BACKENDS, FUNCTION_FORMS, is_function, runs_on
from runner.model.bulk import collector_paused
from runner.model.case import Case
from runner.model.device import DeviceInfo
from runner.model.job import Job
from runner.model.plan import Choice, DevicePlan, Plan, PlannedCase
from runner.model.problem import Problem
from runner.model.tuning import TuningTable
from runner.planning import peaks
from runner.planning.alignment import padding_text
from runner.planning.cost import divide, shard_costs
from runner.planning.floors import floor_warnings, no_floor_note
from runner.planning.growing_sums import why_sums_outgrow
from runner.planning.plan_warnings import device_warnings, unaligned_warnings
from runner.planning.preference import preference
from runner.planning.resolve import Resolved, resolve, without_swept_backends
from runner.planning.selector import Selector, forced_choice
from runner.words import closest, quoted


@collector_paused()
def make_plan(
    job: Job,
    devices: Sequence[DeviceInfo],
    tables: Sequence[TuningTable] = (),
    shard: tuple[int, int] | None = None,
) -> Plan:
    """Return each device's cases. ``shard`` is I and N of ``--shard I/N``, with I from 1.

    Raises CannotRunError if none of the job's backends runs on any of the devices.
    """
    _require_backend(job, devices)
    spread = job.is_spread
    costs = shard_costs(job, shard) if shard or spread else None
    like_counts = Counter(device.model for device in devices)
    # For each model of device, which of those devices each problem falls to.
    owners = {model: divide(costs, n) for model, n in like_counts.items() if spread and costs}
    parts: dict[DeviceInfo, dict[int, tuple[PlannedCase, ...]]] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    plans, warnings = [], []
    for device in devices:
        # Devices that differ only in which card they are have one plan, which is made once.
        model, anonymous = device.model, replace(device, index=0, uuid=None, bus_id=None)
        if anonymous not in parts:
            planner = _DevicePlanner(device, tables)
            parts[anonymous] = planner.parts(job, costs, owners.get(model))
            warnings += device_warnings(job, device) + planner.selector.warnings()
            warnings += floor_warnings(job, device, chain(*parts[anonymous].values()))
        cases = parts[anonymous].get(seen[model] if spread else 0, ())
        seen[model] += 1
        plans.append(DevicePlan(device, cases, peaks.cache_bytes(device), peaks.peak_gbps(device)))
    if spread and len(like_counts) > 1:
        warnings.append("the devices are of different models, so each model runs the whole job")
    return Plan(job, tuple(plans), tuple(dict.fromkeys(warnings + unaligned_warnings(plans))))


def with_backends(job: Job, names: Sequence[str]) -> Job:
    """Return the job with these backends in place of its own. An unknown name is an InputError."""
    files = KernelFiles(Path.cwd(), "the working folder")
    wanted = list(dict.fromkeys(_backend_of_flag(name.strip(), files) for name in names))
    if not wanted:
        return job
    kept = without_swept_backends(job.cases)
    cases = (replace(case, backend=name) for case in kept for name in wanted)
    return replace(job, cases=tuple(cases), kernel_files=files.by_name)


def _backend_of_flag(written: str, files: KernelFiles) -> str:
    """Return the backend that one name in ``--backends`` means."""
    if is_function(written):
        try:
            return files.backend(written)
        except ValueError as error:
            raise InputError(f"--backends: {error}") from None
    name, known = written.lower(), [*BACKEND_WORDS, *BACKENDS]
    if name not in known:
        guess = closest(name, known)
        choices = f"Choose from {', '.join(known)}. A function of yours is {FUNCTION_FORMS}."
        advice = f"Did you mean {guess}?" if guess else choices
        raise InputError(f"--backends: there is no backend {quoted(written)}. {advice}")
    return name


def _require_backend(job: Job, devices: Sequence[DeviceInfo]) -> None:
    wanted = sorted({case.backend for case in job.cases})
    if wanted and not any(runs_on(name, device.kind) for name in wanted for device in devices):
        archs = ", ".join(sorted({device.arch for device in devices}))
        raise CannotRunError(
            f"none of the job's backends ({', '.join(wanted)}) runs on {archs}. "
            "Use --backends auto, or another --arch."
        )


class _DevicePlanner:
    """Plans cases for one device, and remembers the answers that many cases share."""

    def __init__(self, device: DeviceInfo, tables: Sequence[TuningTable]) -> None:
        self._device, self._cache_bytes = device, peaks.cache_bytes(device)
        self._peak_tflops = cache(partial(peaks.peak_tflops, device))
        self._preference = cache(partial(preference, device))
        self.selector = Selector(tables, device)

    def parts(
        self, job: Job, shard: Container[Problem] | None, owners: Mapping[Problem, int] | None
    ) -> dict[int, tuple[PlannedCase, ...]]:
        """Return the shard's cases, by which of the like devices runs them, or all under 0."""
        parts: dict[int, list[PlannedCase]] = defaultdict(list)
        for index, resolved in enumerate(resolve(job.cases, self._device)):
            part = 0
            if shard is not None:
                problem = resolved.given.portable()
                if problem not in shard:
                    continue
                part = owners[problem] if owners else 0
            parts[part].append(self._planned(index, resolved))
        return {part: tuple(cases) for part, cases in parts.items()}

    def _planned(self, index: int, resolved: Resolved) -> PlannedCase:
        case, problem = resolved.case, resolved.case.problem
        memory_bytes, too_large = self._memory(case)
        order = self._preference(resolved.support, resolved.others)
        if reason := order.reason or _why_not_split(case) or too_large or why_sums_outgrow(case):
            choice, uses = forced_choice(case), resolved.uses
            return PlannedCase(index, case, choice, reason, memory_bytes=memory_bytes, uses=uses)
        first, *others = order.backends
        preferred = case if first == case.backend else replace(case, backend=first)
        choice, tuning_notes = self._choice(preferred, tuple(others))
        notes, unaligned = resolved.paddings + order.notes[choice.backend] + tuning_notes, None
        if self._device.kind != "cpu" and (advice := padding_text(problem)):
            unaligned = f"unaligned, which can be several times slower: pad {advice}"
            notes += (unaligned,)
        if resolved.has_floors and case.min_tflops is None:
            notes += (no_floor_note(self._device),)
        # With alpha 0 a library skips the product, so no speed is impossible.
        multiplies = problem.alpha or problem.alpha_imag
        return PlannedCase(
            index,
            case,
            choice,
            notes=notes,
            fallbacks=order.fallbacks,
            memory_bytes=memory_bytes,
            peak_tflops=self._peak_tflops(problem.precision) if multiplies else None,
            default_backend=first,
            is_second_choice=order.is_second_choice,
            few_kernels=order.few_kernels,
            unaligned=unaligned,
            uses=resolved.uses,
        )

    def _choice(self, case: Case, others: tuple[str, ...]) -> tuple[Choice, tuple[str, ...]]:
        if BACKENDS[case.backend].is_external:
            return forced_choice(case), ()
        return self.selector.choose(case, others)

    def _memory(self, case: Case) -> tuple[int, str | None]:
        """Return the bytes needed with as many copies as fit, and a reason if not even one does."""
        least, available = footprint.memory_bytes(case, 1), self._device.memory_bytes
        if least > available > 0:
            return least, (
                f"needs {_memory_text(least)} of memory, and the device has "
                f"{_memory_text(available)}; use a smaller shape, batch or workspace"
            )
        copy_bytes = least - case.workspace_bytes
        more = footprint.rotating_copies(case, self._cache_bytes) - 1
        if available:
            more = min(more, (available - least) // copy_bytes)
        return least + more * copy_bytes, None


def _why_not_split(case: Case) -> str | None:
    if case.is_split and BACKENDS[case.backend].is_external:
        return f"{case.backend} cannot split a case into batches; leave n_batch out"
    return None


def _memory_text(nbytes: int) -> str:
    """Return a size with enough digits to show that it is over another that is close to it."""
    return f"{nbytes / 2**30:,.2f} GiB" if nbytes >= 2**30 else f"{nbytes / 2**20:.1f} MiB"
