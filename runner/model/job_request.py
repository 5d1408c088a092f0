"""A job as a user asks for it, before anything is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from runner.model.job import Job


@dataclass(frozen=True, slots=True)
class JobRequest:
    """Where a job comes from, and the flags that change it. Nothing here has been checked."""

    #: A path, a bundled job's name, shapes as text, a job file's keys and values, or a loaded job.
    source: str | Mapping[str, Any] | Job
    #: These two replace the job's own. An entry may hold several names, with commas.
    precisions: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    #: These two are added to the job's own.
    env: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, Any] = field(default_factory=dict)
    #: Conditions that a case must meet to be kept.
    where: tuple[str, ...] = ()
    #: As ``--devices``, or the job file's ``devices``. None keeps the job's own.
    devices: Any = None
