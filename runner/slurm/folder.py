"""Writes a submission's folder."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner import __version__
from runner.files import publish
from runner.jobs.freeze import freeze_job
from runner.logs import layout
from runner.logs.read import SUBMISSION_FILE
from runner.slurm.client import whole_job_id
from runner.slurm.request import Request
from runner.slurm.script import after_script, task_script


@dataclass(frozen=True, slots=True)
class Receipt:
    """Which of a submission's jobs Slurm queued, and why it did not queue the others."""

    #: Slurm's id for each task that was queued, by the task's name.
    job_ids: Mapping[str, str] = field(default_factory=dict)
    #: Why each of the others was not.
    not_queued: Mapping[str, str] = field(default_factory=dict)
    #: The follow-up's id, or else why it was not queued.
    after_job_id: str | None = None
    after_not_queued: str | None = None
    #: The tasks among ``not_queued`` whose nodes are drained or draining.
    drained: frozenset[str] = frozenset()

    @property
    def whole(self) -> bool:
        """Whether everything was queued."""
        return not self.not_queued and not self.after_not_queued

    @property
    def whole_but_for_drained(self) -> bool:
        """Whether something was queued, and all that was not is on drained nodes."""
        lacking = self.not_queued.keys() - self.drained
        return bool(self.job_ids) and not lacking and not self.after_not_queued

    @property
    def whole_job_ids(self) -> list[str]:
        """The ids of the queued tasks, with one id for all the tasks of an array."""
        return list(dict.fromkeys(map(whole_job_id, self.job_ids.values())))


def write_folder(request: Request, baseline: Sequence[Path]) -> None:
    """Write all that the tasks need, before any is queued. On failure nothing is left."""
    folder = request.folder
    try:
        publish(folder / layout.TASK_SCRIPT, task_script(request))
        if script := after_script(request):
            publish(folder / layout.AFTER_SCRIPT, script)
        # Slurm accepts a job whose output folder is missing, then fails it without a word.
        (folder / layout.OUTPUT_FOLDER).mkdir()
        freeze_job(request.job, folder / layout.FROZEN_FOLDER)
        inputs = {"checksums": layout.frozen_checksums(folder), "baseline": [*map(str, baseline)]}
        publish(folder / layout.INPUTS_FILE, json.dumps(inputs, indent=2) + "\n")
        write_task_list(request, Receipt())
    except BaseException:
        remove_folder(request)
        raise


def write_task_list(request: Request, receipt: Receipt) -> None:
    """Write submission.json, from which readers know of the tasks that never reported."""
    tasks = [
        {
            "name": task.name,
            "log": task.log,
            "output": task.output,
            "job_id": receipt.job_ids.get(task.name),
            "not_queued": receipt.not_queued.get(task.name),
            "drained": task.name in receipt.drained,
        }
        for task in request.tasks
    ]
    content = {
        "format": 1,
        "submission_id": request.submission_id,
        "version": __version__,
        "job": request.job.name,
        "tasks": tasks,
        "after_job_id": receipt.after_job_id,
    }
    publish(request.folder / SUBMISSION_FILE, json.dumps(content, indent=2) + "\n")


def remove_folder(request: Request) -> None:
    shutil.rmtree(request.folder, ignore_errors=True)
