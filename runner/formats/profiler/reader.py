"""PyTorch's profiler traces, as a job or as a log of the times seen in the application."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from runner import stats
from runner.errors import InputError
from runner.formats.base import Document, DocumentFormat, Entry, LineError
from runner.formats.limits import checked_time_us
from runner.formats.profiler.devices import devices_of, rank_of
from runner.formats.profiler.events import events, is_trace
from runner.formats.profiler.kernels import short_name
from runner.model.case import Case
from runner.model.problem import Problem
from runner.model.rows import Row
from runner.words import abbreviated, counted

if TYPE_CHECKING:
    from runner.formats.profiler.tally import Seen, Tally

_MOST_LABELS = 4


def _entries(document: Document) -> Iterator[tuple[int, Entry]]:
    # These load NumPy, which a command that only needs the registry should not wait for.
    from runner.formats.profiler.calls import find_calls
    from runner.formats.profiler.remarks import remark_on, why_empty
    from runner.formats.profiler.tally import Tally
    from runner.formats.profiler.timeline import Timeline

    path = document.path
    if document.target == "table":
        raise InputError(
            f"{path} is a profiler trace, which holds no kernel choices. "
            "To make a job of it: -o NAME.yaml. For a log of its times: -o NAME.jsonl"
        )
    timeline = Timeline(path, events(path))
    tally = Tally(timeline, find_calls(path, timeline))
    if not tally.seen:
        raise InputError(f"{path}: found no GEMM to import. {why_empty(tally, timeline)}")
    remark_on(tally, document.remarks)
    # ijson does not count lines, so every remark is on the whole file.
    for entry in _results(document, tally) if document.target == "log" else _cases(document, tally):
        yield 1, entry


def _cases(document: Document, tally: "Tally") -> Iterator[Entry]:
    devices = {device for device, _ in tally.seen}
    if len(devices) > 1:
        document.remarks.facts.append(f"the calls of its {len(devices)} devices add up in the job")
    if (rank := rank_of(document.path)) is not None:
        document.remarks.facts.append(
            f"this is rank {rank}; the calls of all the ranks that are imported add up in the job"
        )
    for (_, problem), seen in tally.seen.items():
        yield Entry(_case(problem, seen))


def _case(problem: Problem, seen: "Seen") -> Case:
    label = abbreviated(sorted(seen.labels), _MOST_LABELS)
    return Case(problem, label=label, calls=len(seen.times_us))


def _results(document: Document, tally: "Tally") -> Iterator[Entry]:
    """Yield a result for each problem and device. A rank's only device gets the rank's number."""
    if not tally.has_kernels:
        raise InputError(
            f"{document.path}: the trace has no GEMM kernels, so it has no times for a log. Record "
            "it on a GPU with ProfilerActivity.CUDA, or make a job of it: -o NAME.yaml"
        )
    devices = devices_of(document.path, {device for device, _ in tally.seen})
    stated, rank = document.stated, rank_of(document.path) if len(devices) == 1 else None
    if rank is not None:
        document.remarks.facts.append(f"this is rank {rank}, so it is device {rank} in the log")
    untimed = 0
    for (device, problem), seen in tally.seen.items():
        try:
            measured = _times(seen)
        except LineError:
            untimed += 1
            continue
        measured |= {"backend": "auto", "library": stated.library, **devices[device]}
        measured["device"] = device if rank is None else rank
        measured["arch"] = measured.get("arch") or stated.arch
        yield Entry(_case(problem, seen), measured=measured, is_window=True)
    if untimed == len(tally.seen):
        raise InputError(f"{document.path}: no kernel has a plausible time. Record it again.")
    if untimed:
        document.remarks.warnings.append(
            f"skipped {counted(untimed, 'shape')} whose kernels have no plausible time"
        )


def _times(seen: "Seen") -> Row:
    """Return a result's time, spread and kernel. The time is the mean, so that totals hold."""
    times_us = seen.times_us.tolist()
    time_us = checked_time_us(round(sum(times_us) / len(times_us), 6))
    spread = round(stats.robust_deviation(times_us) / time_us, 6) if len(times_us) > 1 else None
    ((kernel, _),) = seen.kernels.most_common(1)
    return {"time_us": time_us, "spread": spread, "kernel": short_name(kernel)}


FORMAT = DocumentFormat(
    "a PyTorch profiler trace",
    recognises=lambda document: is_trace(document.path),
    read=_entries,
    sought=dict.fromkeys(("job", "log"), "a PyTorch profiler trace"),
)
