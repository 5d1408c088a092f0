"""The name of a run's log, and the record that it starts with. ``run`` and ``check`` share them."""

import os
import re
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from runner import __version__
from runner.errors import InputError
from runner.execution import resume
from runner.execution.job_record import job_hash
from runner.execution.process import variant_environment
from runner.logs import provenance
from runner.model.job import Job, Variant
from runner.model.plan import DevicePlan, Plan
from runner.model.rows import Row


def log_path(job: Job, output: Path, shard: tuple[int, int] | None = None) -> Path:
    """Return the log that ``-o`` names, or a new unique name in the folder that it names."""
    if output.suffix.lower() == ".jsonl":
        return output
    if output.suffix.lower() in (".csv", ".json") and not output.is_dir():
        raise InputError(
            f"-o {output}: give a folder, or a log's name ending in .jsonl. "
            "For other formats on standard output, use --format."
        )
    part = "-{}of{}".format(*shard) if shard else ""
    name = f"{job.name[:60]}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{provenance.host_name()}{part}"
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).lstrip(".-")
    return output / f"{plain}-{os.urandom(3).hex()}.jsonl"


def start_record(
    plan: Plan, job_record: Row, environment: dict[str, str], shard: tuple[int, int] | None = None
) -> Row:
    """Return the body of the ``run_start`` record of a first attempt at this plan."""
    number, shards = shard or (None, None)
    cases = {index: resume.in_order(plans) for index, plans in plan.by_device.items()}
    # A variant that cannot run has no versions to give.
    firsts = [min(plans, key=lambda each: bool(each.problem)) for plans in plan.by_device.values()]
    return {
        "attempt": 1,
        "version": __version__,
        "cases": sum(len(each.cases) for each in plan.devices),
        "planned": {
            str(index): resume.ranges_of(case.index for case in own) for index, own in cases.items()
        },
        "plan_hashes": {str(index): resume.plan_hash(own) for index, own in cases.items()},
        "devices": [
            asdict(each.device) | {"cache_bytes": each.cache_bytes, "peak_gbps": each.peak_gbps}
            for each in firsts
        ],
        "libraries": _libraries(firsts),
        "scheduler": provenance.scheduler_ids(),
        "environment": provenance.logged_environment(environment),
        "tags": plan.job.tags,
        "submission_id": provenance.submission_id(),
        "shard": number,
        "shards": shards,
        "changes": [],
        "variants": {each.name: _variant(plan, each, environment) for each in plan.job.variants}
        or None,
        "job_file": str(plan.job.path.absolute()) if plan.job.path else None,
        "job_hash": job_hash(job_record),
        "job": job_record,
    }


def _libraries(plans: Iterable[DevicePlan]) -> dict[str, str]:
    return {name: version for each in plans for name, version in each.device.libraries.items()}


def _variant(plan: Plan, variant: Variant, environment: dict[str, str]) -> Row:
    """Return a variant's entry in ``run_start``. It has the variables that the variants set too."""
    plans = [each for each in plan.devices if each.variant == variant.name]
    seen = variant_environment(environment, variant)
    # Only the job's values: under such a name, the shell may hold a secret.
    own = plan.job.env | variant.env
    set_by_any = (name for each in plan.job.variants for name in each.env if name in own)
    return {
        "environment": {name: own[name] for name in set_by_any}
        | provenance.logged_environment(seen),
        "libraries": _libraries(plans),
        "tuning": [str(path.absolute()) for path in plan.job.under(variant.name).tuning],
        "without_kernels": sorted({name for each in plans for name in each.device.without_kernels}),
    }
