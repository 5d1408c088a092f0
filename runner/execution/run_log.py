"""The name of a run's log, and the record that it starts with. ``run`` and ``check`` share them."""

import os
import re
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from runner import __version__
from runner.errors import InputError
from runner.execution import resume
from runner.execution.job_record import job_hash
from runner.logs import provenance
from runner.model.job import Job
from runner.model.plan import Plan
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
    return {
        "attempt": 1,
        "version": __version__,
        "cases": sum(len(each.cases) for each in plan.devices),
        "planned": {
            str(each.device.index): resume.ranges_of(case.index for case in each.cases)
            for each in plan.devices
        },
        "plan_hashes": {
            str(each.device.index): resume.plan_hash(each.cases) for each in plan.devices
        },
        "devices": [
            asdict(each.device) | {"cache_bytes": each.cache_bytes, "peak_gbps": each.peak_gbps}
            for each in plan.devices
        ],
        "libraries": {k: v for each in plan.devices for k, v in each.device.libraries.items()},
        "scheduler": provenance.scheduler_ids(),
        "environment": provenance.logged_environment(environment),
        "tags": plan.job.tags,
        "submission_id": provenance.submission_id(),
        "shard": number,
        "shards": shards,
        "changes": [],
        "job_file": str(plan.job.path.absolute()) if plan.job.path else None,
        "job_hash": job_hash(job_record),
        "job": job_record,
    }
