"""A case: a problem, and how the job asks for it to be run."""

import re
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from runner.model.fills import FILLS
from runner.model.floors import DeviceFloors
from runner.model.problem import PROBLEM_SETTINGS, Problem, make_problem
from runner.model.settings import IdRule, check_choices, off_default, setting, settings_of

DEFAULT_WORKSPACE_BYTES = 128 * 2**20
#: For each ``cache`` setting, whether the operands are in the cache when a timed call starts.
_STARTS_IN_CACHE = {"cold": False, "hot": True}

#: Names one algorithm within one library build: a signed solution index (AMD), nine numbers
#: joined by colons (cuBLASLt), or the share of the work that a block or a thread takes (skinny).
Token = int | str
#: skinny's name for a thread's share, such as ``2:8``.
ROWS_AND_COLUMNS = re.compile(r"([1-9][0-9]?):([1-9][0-9]?)")


def _all_labels(labels: list[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, labels)))


def _sole_workload(workloads: list[str]) -> str:
    return workloads[0] if len(set(workloads)) == 1 else ""


def _highest_floor(floors: list[float | None]) -> float | None:
    return max((floor for floor in floors if floor is not None), default=None)


@dataclass(frozen=True, slots=True)
class Case:
    """A problem with its backend, workspace, data and other settings for running it."""

    problem: Problem
    #: In a job, also ``auto`` or ``all``. The planner resolves those.
    backend: str = setting("auto", job_key="backends", planned=True)
    workspace_bytes: int = setting(DEFAULT_WORKSPACE_BYTES, job_key="workspace", limits_search=True)
    algorithm: Token | None = setting(None, planned=True)
    n_batch: int | None = setting(None, planned=True)
    memory: str = setting("device", choices=("device", "managed"))
    fill: str = setting("normal", choices=FILLS, method=True)
    cache: str = setting("cold", choices=_STARTS_IN_CACHE, method=True)
    atomics: bool = setting(False, limits_search=True, is_permission=True)
    narrow_reduction: bool = setting(False, limits_search=True, is_permission=True)
    label: str = setting("", joined_by=_all_labels)
    calls: int = setting(1, joined_by=sum)
    min_tflops: float | None = setting(None, joined_by=_highest_floor)
    #: The workload whose totals it counts in. A plan's ``uses`` has all that share the case.
    workload: str = setting("", joined_by=_sole_workload)
    #: Whether the planner may round its sizes up. The padded problem is then the one in its id.
    pad_sizes: bool = setting(False, joined_by=any)

    def __post_init__(self) -> None:
        check_choices(self, _WITH_CHOICES)

    @property
    def id(self) -> str:
        """The ``case_id`` of logs."""
        return CASE_ID.id_of(self)

    @property
    def is_hot(self) -> bool:
        return _STARTS_IN_CACHE[self.cache]

    @property
    def is_split(self) -> bool:
        """Whether the job asks for n to be run as several batches."""
        return self.n_batch is not None and self.n_batch < self.problem.n

    @property
    def is_forced(self) -> bool:
        """Whether the job sets the algorithm or the split, which leaves nothing to tune."""
        return self.algorithm is not None or self.n_batch is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseWithFloors(Case):
    """A job's case whose ``min_tflops`` depends on the device. No plan holds one."""

    floors: DeviceFloors

    def with_floor(self, min_tflops: float | None) -> Case:
        """Return the case as it is for one device, which has this floor."""
        settings = {each.name: getattr(self, each.name) for each in CASE_SETTINGS}
        settings["min_tflops"] = min_tflops
        return Case(self.problem, **settings)


CASE_SETTINGS = tuple(each for each in settings_of(Case) if each.name != "problem")
CASE_ID = IdRule(
    CASE_SETTINGS,
    format_1="problem.id backend workspace_bytes algorithm n_batch memory fill cache atomics "
    "narrow_reduction",
)
_WITH_CHOICES = [each for each in CASE_SETTINGS if each.choices]
#: The settings that limit which algorithms a search may take. A tuning row has them too.
SEARCH_LIMITS = tuple(each for each in CASE_SETTINGS if each.limits_search)
_run_settings = attrgetter(
    *(each.name for each in CASE_SETTINGS if each.identity and each.name != "backend")
)


def run_settings(case: Case) -> tuple[object, ...]:
    """Return the settings that tell apart two cases of one problem and one backend."""
    return tuple(_run_settings(case))


def search_limits(case_or_row: object) -> dict[str, Any]:
    """Return the settings that limit a search, from a case or from a tuning row."""
    return {each.name: getattr(case_or_row, each.name) for each in SEARCH_LIMITS}


def outline(problem: Problem) -> dict[str, Any]:
    """Return the settings that, with the precision, decide the defaults of all the others."""
    settings = {key: getattr(problem, key) for key in ("op", "m", "n", "k", "batch", "trans")}
    if problem.group_sizes:
        settings |= {"group_sizes": list(problem.group_sizes), "ragged": problem.ragged}
    return settings


def changed_settings(case: Case) -> dict[str, Any]:
    """Return the case's settings that are not at their default, beyond its outline and types.

    They come by the names of their fields, the problem's first. Storage counts as changed where it
    is not packed. ``run_start`` hashes this, so the order must stay.
    """
    problem = case.problem
    plain = make_problem(precision=problem.precision, **outline(problem))
    changed = {}
    if problem != plain:
        for each in PROBLEM_SETTINGS:
            if getattr(problem, each.name) != getattr(plain, each.name):
                changed[each.name] = getattr(problem, each.name)
    changed |= off_default(case, CASE_SETTINGS)
    if isinstance(case, CaseWithFloors):
        changed["min_tflops"] = dict(case.floors)
    return changed
