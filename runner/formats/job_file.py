"""Exports a logged case as a job."""

from dataclasses import replace
from typing import Any

from runner.formats.base import Exported
from runner.jobs.write import job_text
from runner.model.rows import Row, case_from_row

#: What the job's opening comment says of the logged result, for whoever gets the bug report.
_COMMENTED_KEYS = ("host", "arch", "device_name", "backend", "library", "algorithm", "reason")


def write_case(row: Row) -> Exported:
    """Return a job that holds the logged case alone, with the same ``case_id`` and seed."""
    comments = [f"Case {row['case_id']} of run {row['run_id']}, which was {row['status']}."]
    comments += [f"{key}: {row[key]}" for key in _COMMENTED_KEYS if row.get(key) is not None]
    notes = []
    if row.get("tuning") not in (None, "default", "job"):
        notes.append(f"its kernel came from a tuning table ({row['tuning']}); run with --tuning")
    top: dict[str, Any] = {}
    if row.get("arch") == "cpu":
        top["devices"] = "cpu"
    if row.get("seed"):
        top["seed"] = row["seed"]
    case = case_from_row(row)
    if row.get("backend") not in (None, case.backend):
        # Only auto runs another backend than the one in the case's id, and auto will do so again.
        case = replace(case, backend="auto")
    return Exported(job_text([case], comments, top), notes=notes)
