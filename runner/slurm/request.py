"""What one ``submit`` asks for: its folder and its tasks. Nothing here needs Slurm or writes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from runner.errors import InputError
from runner.logs.layout import OUTPUT_FOLDER
from runner.model.job import Job
from runner.model.job_name import is_from_command_line
from runner.model.settings import short_hash
from runner.slurm.hostlist import expand_nodes

#: Matches every ``submission_id``.
ID_GLOB = "????????T??????Z-??????"


@dataclass(frozen=True, slots=True)
class Task:
    """One run of the job, with a log of its own."""

    #: A node's name, ``shard-2``, or ``run`` for the only task.
    name: str
    node: str | None = None
    shard: int | None = None

    @property
    def log(self) -> str:
        """Its log's path within the submission's folder."""
        return f"{self.name}.jsonl"

    @property
    def output(self) -> str:
        """The path, within the submission's folder, of what it prints."""
        return f"{OUTPUT_FOLDER}/{self.name}.out"


@dataclass(frozen=True, slots=True)
class Request:
    """One submission of a job."""

    job: Job
    submission_id: str
    #: The job's name, made safe for a file name and for Slurm.
    slug: str
    #: Absolute, and free of links.
    folder: Path
    tasks: tuple[Task, ...]
    strict: bool = False

    @property
    def task_job_name(self) -> str:
        """Slurm's name for the tasks. It is the same every night, so one night finds the last."""
        return f"gemm-runner.{self.slug}"

    @property
    def after_job_name(self) -> str:
        return f"gemm-runner-after.{self.slug}"


def make_request(
    job: Job, output: Path, *, strict: bool = False, nodes: Sequence[str] | None = None
) -> Request:
    """Return a new submission of ``job``, with a folder of its own inside ``output``.

    ``nodes`` are those that the job's ``nodes: all`` stands for.
    """
    submission_id = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(3).hex()}"
    slug = _slug(job.name)
    folder = _checked(output) / f"{slug}-{submission_id}"
    return Request(job, submission_id, slug, folder, _tasks(job, nodes), strict)


def _slug(name: str) -> str:
    """Return a job's name, made safe. Names from the command line may differ only in a sign."""
    slug = re.sub(r"[^\w.-]+", "_", name)[:48].strip("._-") or "job"
    return f"{slug}_{short_hash(ascii(name))[:6]}" if is_from_command_line(name) else slug


def _checked(output: Path) -> Path:
    """Return the real path of ``-o``. Raises InputError if Slurm could not write into it."""
    if output.suffix == ".jsonl":
        raise InputError(f"-o {output}: submit writes one log for each task. Give a folder.")
    path = Path(os.path.realpath(output))
    if path.exists() and not path.is_dir():
        raise InputError(f"-o {output}: this is a file. Give a folder.")
    if "\\" in str(path) or not str(path).isprintable():
        raise InputError(
            f"-o {str(path)!r}: Slurm cannot write to a path with a backslash or an unprintable "
            "character. Choose another folder."
        )
    return path


def _tasks(job: Job, resolved: Sequence[str] | None) -> tuple[Task, ...]:
    nodes, shards = resolved or job.slurm.nodes, job.slurm.shards
    if nodes and shards:
        raise InputError(
            "nodes and shards exclude each other: each named node runs the whole job, while "
            "shards divide it among any nodes. Keep one of them."
        )
    if shards:
        return tuple(Task(f"shard-{shard}", shard=shard) for shard in range(1, shards + 1))
    if names := expand_nodes(nodes):
        return tuple(Task(name, node=name) for name in names)
    return (Task("run"),)
