"""The configurations of the ROCm Validation Suite (RVS): each GEMM action with its target."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from runner.errors import InputError
from runner.formats.base import LINE_ERRORS, Document, DocumentFormat, Entry, LineError
from runner.formats.fields import Fields, whole_number
from runner.formats.listings import nothing_to_import, refuse_other_targets
from runner.formats.rvs.actions import action_case
from runner.formats.rvs.modules import Module, action_fields, module_of, unsigned
from runner.formats.yaml_values import Table, head_lines, load_value
from runner.jobs.mistakes import Mistakes
from runner.jobs.spelling import duration_text
from runner.model.case import Case
from runner.text import read_text
from runner.words import abbreviated

MAX_CONFIGURATION_BYTES = 2**20

_NAME = "an RVS configuration"
_START = re.compile(r"""\s*(?:---|%YAML|\{|["']?[\w-]+["']?\s*:)""")
_ACTIONS = re.compile(r"""\s*(?:\{\s*)?["']?actions["']?\s*:\s*(?:$|[#\[&])""")
_MODULE = re.compile(r"""\bmodule["']?\s*:""")
# A job's own limits.
_LONGEST_HOLD_MS = 7 * 24 * 3600 * 1000
_HIGHEST_DEVICE_INDEX = 1023


@dataclass(frozen=True, slots=True)
class _Action:
    """An action's case, and what it asks of the whole job."""

    line: int
    case: Case
    notes: tuple[str, ...]
    #: For all its repeats together. 0 is a brief timing.
    duration_ms: int
    is_parallel: bool
    #: Empty for all GPUs.
    device_indices: tuple[int, ...]


def _recognises(document: Document) -> bool:
    head = head_lines(document.path)
    if not head or not _START.match(head[0]):
        return False
    return any(map(_ACTIONS.match, head)) and any(map(_MODULE.search, head))


def _read(document: Document) -> Iterator[tuple[int, Entry]]:
    refuse_other_targets(document, _NAME)
    actions = []
    for written in _written_actions(document):
        try:
            actions.append(_action(written))
        except LINE_ERRORS as error:
            document.remarks.skip(written.line, str(error))
    if not actions:
        raise nothing_to_import(document, "Its list of actions is empty.")
    document.job_settings["devices"] = _devices(actions, document.remarks.warnings)
    if timing := _timing(actions, document.remarks.warnings):
        document.job_settings["timing"] = timing
    if any(action.case.min_tflops for action in actions):
        document.remarks.facts.append(
            "each min_tflops is the lowest speed that RVS passes, and applies to whatever GPU "
            "runs the job. RVS judges its fastest interval, and the job the median, which is "
            "stricter"
        )
    yield from _entries(actions)


def _written_actions(document: Document) -> list[Table]:
    """Return the entries of ``actions``. Raises InputError unless each is a mapping."""
    path = document.path
    top = load_value(read_text(path, MAX_CONFIGURATION_BYTES), path, Mistakes())
    listed = top.get("actions") if isinstance(top, Table) else None
    if isinstance(top, Table) and "actions" in dict(top.replaced):
        raise InputError(f"{path}: actions is given twice; put all the actions in one list")
    if not isinstance(listed, list) or not all(isinstance(each, Table) for each in listed):
        raise InputError(
            f"{path}: actions is not a list of mappings; start each action with - name: NAME"
        )
    return [each for each in listed if isinstance(each, Table)]


def _action(written: Table) -> _Action:
    module = module_of(written)
    fields = action_fields(written, module)
    case = action_case(fields, module)
    asked = _duration_ms(fields, module), fields.switch("parallel"), _device_indices(fields)
    return _Action(written.line, case, tuple(fields.notes), *asked)


def _duration_ms(fields: Fields, module: Module) -> int:
    if fields.word("module") == "perf":
        return 0  # It times one round of calls, whatever its duration.
    count = unsigned(fields, "count", 1)
    if count == 0:
        fields.notes.append("count: 0 repeats the action for ever; the job runs it once")
    duration_ms = unsigned(fields, "duration", module.duration_ms) * max(count, 1)
    if duration_ms > _LONGEST_HOLD_MS:
        fields.notes.append("the duration was cut to 7 days, which is the limit")
    return min(duration_ms, _LONGEST_HOLD_MS)


def _device_indices(fields: Fields) -> tuple[int, ...]:
    """Return the GPUs that an action names by index, or none if it is to run on all."""
    if fields.word("deviceid", "0") != "0":
        fields.notes.append("deviceid was dropped, so the case runs on every model of GPU")
    if fields.word("device", "all") != "all":
        fields.notes.append("device was dropped, since a job names GPUs by index and not by id")
        return ()
    words = fields.word("device_index", "all").split()
    if words == ["all"]:
        return ()
    indices = sorted({whole_number("device_index", word) for word in words})
    if not all(0 <= index <= _HIGHEST_DEVICE_INDEX for index in indices):
        raise LineError("device_index is out of range")
    return tuple(indices)


def _devices(actions: Sequence[_Action], warnings: list[str]) -> str | list[int]:
    """Return the job's ``devices``: every GPU that some action runs on."""
    asked = {action.device_indices for action in actions}
    if len(asked) > 1:
        warnings.append("the actions name different GPUs; the job runs every case on all of those")
    if () in asked:
        return "amd"
    warnings.append(
        "device_index became devices, whose order may not be RVS's; check it with "
        "gemm-runner devices"
    )
    return sorted(set[int]().union(*asked))


def _timing(actions: Sequence[_Action], warnings: list[str]) -> dict[str, Any]:
    """Return the job's ``timing``. Where the actions differ, it is the harder test."""
    timing: dict[str, Any] = {}
    durations_ms = sorted({action.duration_ms for action in actions})
    if longest := durations_ms[-1]:
        timing["duration"] = f"{longest}ms" if longest % 1000 else f"{longest // 1000}s"
    if len(durations_ms) > 1:
        listed = abbreviated([duration_text(each / 1000) for each in durations_ms])
        warnings.append(
            f"the actions last {listed}, and a job has one duration; every case got the longest. "
            "Edit timing, or run with --duration"
        )
    parallel = {action.is_parallel for action in actions}
    if parallel == {False}:
        timing["concurrent"] = False
    elif len(parallel) > 1:
        warnings.append("only some actions are parallel; the job runs all on the GPUs at once")
    return timing


def _entries(actions: Sequence[_Action]) -> Iterator[tuple[int, Entry]]:
    """Yield each action's entry. Actions with the same case all get their highest floor."""
    floors: dict[str, list[float]] = {}
    for action in actions:
        floors.setdefault(action.case.id, []).append(action.case.min_tflops or 0)
    highest = {case_id: max(each) or None for case_id, each in floors.items()}
    for action in actions:
        case, notes = replace(action.case, min_tflops=highest[action.case.id]), action.notes
        if case != action.case:
            notes += (
                "another action has the same GEMM and a higher target; it runs once, with that "
                "target",
            )
        yield action.line, Entry(case, notes)


FORMAT = DocumentFormat(_NAME, _recognises, _read)
