"""Plans a job under each of its variants, as one plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.model.device import DeviceInfo
from runner.model.job import Job
from runner.model.plan import DevicePlan, Plan
from runner.model.tuning import TuningTable
from runner.planning.planner import make_plan
from runner.planning.tuning_db import read_tuning_table


@dataclass(frozen=True, slots=True)
class FoundDevices:
    """A job's devices, as each of its variants sees them."""

    #: By the variant's name, or under None in a job without variants. Each has every device.
    by_variant: Mapping[str | None, Sequence[DeviceInfo]]
    #: By a variant's name and a device's index, why that variant cannot use the device.
    problems: Mapping[tuple[str | None, int], str] = field(default_factory=dict)
    #: Warnings about the machine.
    notices: Sequence[str] = ()

    @classmethod
    def alike(cls, job: Job, devices: Sequence[DeviceInfo]) -> "FoundDevices":
        """Return these same devices for every variant."""
        return cls(dict.fromkeys(job.variant_names, devices))


def read_tuning_tables(job: Job) -> dict[Path, TuningTable]:
    """Return the tables of the job and of its variants."""
    return {path: read_tuning_table(path) for path in job.all_tuning}


def plan_job(
    job: Job,
    found: FoundDevices,
    tables: Mapping[Path, TuningTable],
    shard: tuple[int, int] | None = None,
) -> Plan:
    """Return the job's plan. With variants, each device has a plan for each, in the job's order.

    Shards and spreading go by the problem alone, so a case's variants stay together.
    """
    plans = {}
    for name, devices in found.by_variant.items():
        own = job.under(name)
        plans[name] = make_plan(own, devices, [tables[path] for path in own.tuning], shard)
    if not job.variants:
        return plans[None]
    parts = [
        _as_variant(part, job, name, found.problems.get((name, part.device.index)))
        for same_device in zip(*(plan.devices for plan in plans.values()), strict=True)
        for name, part in zip(plans, same_device, strict=True)
    ]
    warnings = said_by({name: plan.warnings for name, plan in plans.items()})
    return Plan(job, tuple(parts), tuple(warnings))


def _as_variant(plan: DevicePlan, job: Job, name: str | None, problem: str | None) -> DevicePlan:
    """Return the plan as that variant's, with indexes that interleave with the others'."""
    count, place = len(job.variants), job.variant_names.index(name)
    cases = tuple(replace(each, index=each.index * count + place) for each in plan.cases)
    return replace(plan, cases=cases, variant=name, problem=problem)


def said_by(messages: Mapping[str | None, Sequence[str]]) -> list[str]:
    """Return the variants' messages. Each names its variant, unless all of them have it."""
    lines = []
    for name, own in messages.items():
        for text in own:
            is_shared = all(text in others for others in messages.values())
            lines.append(text if is_shared else f"variant {name}: {text}")
    return list(dict.fromkeys(lines))
