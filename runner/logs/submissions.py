"""Reads ``submission.json``: the tasks that ``submit`` asked for."""

import json
from dataclasses import dataclass
from pathlib import Path

from runner.model.rows import Row


@dataclass(frozen=True, slots=True)
class Submission:
    """What ``submit`` asked for."""

    submission_id: str
    path: Path
    #: Each task's name and log.
    tasks: dict[str, Path]
    job: str | None
    #: The tasks that were not queued because an admin had drained their node.
    drained: frozenset[str]


def read_submission(path: Path) -> Submission:
    """Return the submission. A damaged file raises whatever reading its JSON raises."""
    data = json.loads(path.read_bytes())
    tasks = {str(task["name"]): path.parent / task["log"] for task in data["tasks"]}
    drained = frozenset(str(task["name"]) for task in data["tasks"] if _is_drained(task))
    job = data.get("job")
    return Submission(
        str(data["submission_id"]), path, tasks, job if isinstance(job, str) else None, drained
    )


def _is_drained(task: Row) -> bool:
    if "drained" in task:
        return task["drained"] is True
    # Older releases gave the reason in words alone.
    return str(task.get("not_queued")).startswith("the node is drain")
