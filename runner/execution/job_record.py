"""The job as ``run_start`` holds it, and the difference between two such records."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from runner.model.case import Case, changed_settings, outline
from runner.model.job import Job
from runner.model.rows import Row
from runner.model.settings import short_hash

#: They bear on whether a run ends, not on what it measures, so a resume may change them.
_FREE = ("timeout_s", "devices")


def job_record(job: Job) -> Row:
    record = {
        "name": job.name,
        "devices": job.devices,
        "distribute": job.distribute,
        "seed": job.seed,
        "timing": asdict(job.timing),
        "verify": job.verify,
        "timeout_s": job.timeout_s,
        "tuning": [
            {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
            for path in job.tuning
        ],
        "env": job.env,
        "tags": job.tags,
    }
    # Through JSON, so that it equals what a log gives back.
    return dict(json.loads(json.dumps(record)), cases=list(map(_case_record, job.cases)))


def job_hash(record: Row) -> str:
    return short_hash(json.dumps({key: record[key] for key in record if key not in _FREE}))


def _case_record(case: Case) -> Row:
    """Return the case's sizes and types, and whatever else is not at its default."""
    return outline(case.problem) | asdict(case.problem.precision) | changed_settings(case)


def difference(then: Row, now: Row) -> str | None:
    """The first thing that changed, in words. Keys that only one release knows are passed over."""
    for key in now:
        if (
            key in then
            and key not in (*_FREE, "cases")
            and (text := _changed(key, then[key], now[key]))
        ):
            return text
    before, after = then.get("cases") or [], now["cases"]
    counts = f"it had {len(before)} cases and now has {len(after)}" * (len(before) != len(after))
    for number, (old, new) in enumerate(zip(before, after, strict=False), 1):
        for key in old | new:
            if text := _changed(key, old.get(key, "default"), new.get(key, "default")):
                return f"in case {number}, {text}" + (f"; {counts}" if counts else "")
    return counts or None


def _changed(key: str, old: Any, new: Any) -> str | None:
    if key == "timing" and isinstance(old, dict):
        texts = (_changed(f"timing {name}", old[name], new[name]) for name in new if name in old)
        return next(filter(None, texts), None)
    return None if old == new else f"{key} was {old} and is now {new}"
