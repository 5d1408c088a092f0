"""Which GPUs a node shows, which it should show, and which of them to check."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from runner.devices.discovery import cards_on_bus, visibility_variables
from runner.errors import CannotRunError, InputError
from runner.execution.launcher import WorkerLauncher
from runner.execution.messages import Discover, HasRuntime
from runner.execution.process import WorkerLostError
from runner.health.options import JOBS_OWN
from runner.health.verdict import Observation
from runner.model.device import GPU_KINDS, DeviceInfo
from runner.words import abbreviated, counted, quoted

# Linux gives the machine's own namespace of process ids this number.
_HOST_PID_NAMESPACE = 0xEFFFFFFC
#: A card that one of these drivers holds has been set aside for a virtual machine.
_PASS_THROUGH = ("vfio-pci", "pci-stub")


def is_prolog_or_epilog() -> bool:
    return os.environ.get("SLURM_SCRIPT_CONTEXT") in ("prolog_slurmd", "epilog_slurmd")


def show_whole_node(environment: dict[str, str]) -> None:
    """Change the workers' variables so that indices are those of Slurm and the vendors' tools.

    In a prolog or an epilog the visibility variables describe the job, and are no limit on us.
    """
    if is_prolog_or_epilog():
        environment.pop("GPU_DEVICE_ORDINAL", None)
        for kind in GPU_KINDS:
            for name in visibility_variables(kind):
                environment.pop(name, None)
    if "CUDA_VISIBLE_DEVICES" not in environment:
        environment.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")


def find_gpus(
    launcher: WorkerLauncher, kinds: Sequence[str]
) -> tuple[list[DeviceInfo], list[Observation]]:
    """Return the GPUs that the runtimes show, and the drivers that fail.

    Raises CannotRunError where it is the software that is lacking. That is so on every node at
    once, as when an epilog does not set the library path, and must not drain them all.
    """
    gpus: list[DeviceInfo] = []
    faults, lacking, has_any_runtime = [], {}, False
    for kind in kinds:
        try:
            search = launcher.scout().ask(Discover(kind))
            has_runtime = launcher.scout().ask(HasRuntime(kind))
        except WorkerLostError as error:
            faults.append(_lost_in_search(kind, error))
            continue
        if gpus and search.devices:
            raise CannotRunError(
                "this node has both AMD and NVIDIA GPUs. "
                "Check it twice, with --devices amd and --devices nvidia."
            )
        gpus += search.devices
        has_any_runtime = has_any_runtime or has_runtime
        may_be_hidden = any(name in launcher.environment for name in visibility_variables(kind))
        if not has_runtime:
            lacking[kind] = search
        elif search.broken and not may_be_hidden:
            faults.append(_driver_trouble(kind, str(search.problem)))
    unreachable = [search for search in lacking.values() if search.broken]
    if not gpus and not faults and (unreachable or not has_any_runtime):
        raise CannotRunError(" ".join(str(s.problem) for s in unreachable or lacking.values()))
    if gpus:  # The other vendor's card may be one that only drives a screen.
        faults = [Observation("note", each.brief, each.detail) for each in faults]
    return gpus, faults


def _lost_in_search(kind: str, error: WorkerLostError) -> Observation:
    if error.status == "failed":  # An exception in Python. A driver's errors come as an answer.
        return Observation("cannot_run", f"cannot look for {kind} GPUs", str(error))
    what = "does not answer" if error.status == "timed_out" else "fails"
    return Observation("driver", f"the {kind} GPU driver {what}", str(error))


def _driver_trouble(kind: str, problem: str) -> Observation:
    if os.geteuid():
        return Observation("unseen", f"this user cannot access any {kind} GPU", problem)
    return Observation("driver", f"the {kind} GPU driver fails", problem)


def missing_gpus(
    gpus: Sequence[DeviceInfo],
    kinds: Sequence[str],
    environment: dict[str, str],
    expected: int | None,
    logged: Sequence[str],
) -> list[Observation]:
    """Return what the count of GPUs says. ``logged`` are this host's addresses in the baseline."""
    kinds = [gpus[0].kind] if gpus else kinds
    cards = [
        address
        for kind in kinds
        for address, driver in cards_on_bus(kind).items()
        if driver not in _PASS_THROUGH
    ]
    if expected is not None:
        due, source = expected, f"--gpus is {expected}"
    elif len(logged) >= len(cards):
        due, source = len(logged), f"this host has {len(logged)} in the baseline"
    else:
        due, source = len(cards), f"the PCI bus has {len(cards)}"
    if not due and not gpus:
        return [Observation("unseen", "no GPU found", "say with --gpus how many there should be")]
    if not due:
        return [Observation("not_judged", "GPU count not checked", "give --gpus")]
    if len(gpus) >= due:
        if expected is not None and len(gpus) > expected:
            return [Observation("not_judged", f"{len(gpus)} GPUs found, but {source}")]
        return []

    detail = f"the runtime shows {counted(len(gpus), 'GPU')}, and {source}"
    hiding = _hiding_variable(environment, kinds, due)
    if expected is None and (hiding or _may_be_confined()):
        detail += ". A job or a container may hide the rest, so give --gpus"
        if gpus:
            return [Observation("not_judged", "GPU count not checked", detail)]
        return [Observation("unseen", "no GPU found", detail)]
    if hiding:
        return [Observation("unseen", f"{hiding} hides GPUs", f"{detail}. Unset the variable")]
    brief = f"{due - len(gpus)} of {counted(due, 'GPU')} missing"
    shown = {_slot(gpu.bus_id or "") for gpu in gpus}
    absent = sorted({each for each in (*logged, *cards) if each and _slot(each) not in shown})
    if absent:
        brief += f" ({abbreviated(absent, 3)})"
    if gpus:
        detail += f". Those found are at {', '.join(str(gpu.bus_id) for gpu in gpus)}"
    return [Observation("missing", brief, detail)]


def _slot(address: str) -> str:
    """Return a PCI address without its function, which tells the parts of one card apart."""
    return address.lower().partition(".")[0]


def _hiding_variable(environment: dict[str, str], kinds: Sequence[str], due: int) -> str | None:
    """Return the name of a visibility variable that lists fewer GPUs than are due."""
    for name in (name for kind in kinds for name in visibility_variables(kind)):
        if name in environment and len(set(environment[name].split(",")) - {""}) < due:
            return name
    return None


def _may_be_confined() -> bool:
    """Return whether a job's cgroup or a container may keep GPUs from this process."""
    if os.geteuid() or ("SLURM_JOB_ID" in os.environ and not is_prolog_or_epilog()):
        return True
    with contextlib.suppress(OSError):
        return Path("/proc/self/ns/pid").stat().st_ino != _HOST_PID_NAMESPACE
    return True


def wanted_indexes(devices: str | tuple[int, ...]) -> tuple[int, ...] | None:
    """Return the indices of the GPUs to check, or None for all that are visible."""
    if not isinstance(devices, str):
        return devices
    if devices == "cpu":
        raise InputError("check is for GPUs, and devices is cpu. Give --devices gpu, or use run.")
    if devices != JOBS_OWN:
        return None
    if "SLURM_JOB_ID" not in os.environ:
        raise InputError(
            "--devices job needs a Slurm job, and SLURM_JOB_ID is not set. Give indices instead."
        )
    if not is_prolog_or_epilog():  # Slurm has already hidden the other GPUs.
        return None
    text = os.environ.get("SLURM_JOB_GPUS", "")
    if not re.fullmatch(r"([0-9]{1,4}(,[0-9]{1,4})*)?", text):
        raise InputError(f"SLURM_JOB_GPUS is {quoted(text)}, not indices. Give --devices 0,1.")
    return tuple(map(int, re.findall("[0-9]+", text)))
