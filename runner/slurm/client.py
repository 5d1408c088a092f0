"""Calls Slurm's commands, each with a deadline and without the settings that would distort it."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.errors import CannotRunError
from runner.slurm.hostlist import expand_nodes

COMMAND_TIMEOUT_S = 60.0

#: The variables by which sites set defaults, with their options. Any other SBATCH_ variable is
#: dropped, since it would override the script.
_SITE_DEFAULTS = {
    f"SBATCH_{name.upper()}": f"--{name}"
    for name in ("account", "partition", "qos", "reservation", "wckey")
}
#: Of the SLURM_ variables, these say how to reach Slurm. The rest describe the job that we may be
#: inside, as under scrontab, and would pass its restart count or array index on to the tasks.
_CONNECTION = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"}
_ENDED = {
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "DEADLINE", "NODE_FAIL", "BOOT_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "SPECIAL_EXIT"),
}
_UNUSABLE = ("down", "drain", "fail", "future", "inval")


class RefusedError(CannotRunError):
    """A Slurm command failed. The message is its own."""


class NoAnswerError(CannotRunError):
    """A Slurm command passed its deadline. It may still have had its effect."""


@dataclass(frozen=True, slots=True)
class Queued:
    """A Slurm job, or one task of an array."""

    #: ``123`` or ``123_4``.
    job_id: str
    state: str
    #: The nodes that it asked for by name.
    nodes: tuple[str, ...]
    partitions: tuple[str, ...]
    #: When it was submitted or last requeued, in seconds since 1970.
    submitted: float
    reason: str
    script: Path

    @property
    def ended(self) -> bool:
        """Whether Slurm is done with it, for whatever reason."""
        return self.state in _ENDED


@dataclass(frozen=True, slots=True)
class Node:
    """A node as sinfo lists it."""

    partitions: frozenset[str]
    #: Why it takes no work, such as ``drained (bad fan)``. None if it needs nobody's help.
    trouble: str | None
    #: Whether that is because it was drained, and not because it is down.
    drained: bool = False


@dataclass(frozen=True, slots=True)
class Member:
    """A node in one of its partitions."""

    node: str
    partition: str
    #: Whether that is the default partition.
    is_default: bool
    #: Its generic resources, such as ``gpu:mi300x:8(S:0-1)``.
    resources: str


def whole_job_id(job_id: str) -> str:
    """Return the array's id for one of its tasks (``123`` for ``123_4``), or any other id as is."""
    return job_id.partition("_")[0]


def require_slurm() -> None:
    """Raise CannotRunError unless Slurm's commands are on PATH."""
    for program in ("sbatch", "squeue"):
        if not shutil.which(program):
            raise CannotRunError(
                f"{program} is not on PATH, so nothing was submitted. Use a login node of a Slurm "
                "cluster, see the script with --dry-run, or run the job here with gemm-runner run."
            )


def sbatch(arguments: Sequence[str], script_options: Collection[str]) -> str:
    """Queue a script and return its job id. ``script_options`` names the options that it sets."""
    defaults = {
        name: os.environ[name]
        for name, option in _SITE_DEFAULTS.items()
        if name in os.environ and option not in script_options
    }
    answer = _call(["sbatch", "--parsable", *arguments], defaults)
    # A site's wrapper may print more, and a cluster's name may follow the id.
    ids: list[str] = re.findall(r"^([0-9]+)(?:;\S+)?$", answer, re.MULTILINE)
    if not ids:
        raise NoAnswerError(f"sbatch gave no job id: {answer.strip()[:200]!r}")
    return ids[-1]


def queue(job_names: Sequence[str]) -> list[Queued]:
    """Return this user's jobs of these names, with those that ended in the last few minutes."""
    selection = [f"--user={os.getuid()}", f"--name={','.join(job_names)}", "--states=all"]
    layout = ["--all", "--array", "--noheader", "--format=%i|%T|%n|%P|%V|%r|%o"]
    answer = _call(["squeue", *selection, *layout], {"SLURM_TIME_FORMAT": "%s"})
    return [
        Queued(
            job_id=job_id,
            state=state,
            nodes=tuple(expand_nodes([nodes] if nodes != "(null)" else [])),
            partitions=tuple(partitions.split(",")),
            submitted=float(submitted) if submitted.isdigit() else float("inf"),
            reason=reason,
            script=Path(script),
        )
        for job_id, state, nodes, partitions, submitted, reason, script in _rows(answer, 7)
    ]


def nodes() -> dict[str, Node]:
    """Return each node by name, or nothing where the site does not allow sinfo."""
    try:
        answer = _call(["sinfo", "--all", "--Node", "--noheader", "--format=%N|%R|%T|%E"])
    except CannotRunError:
        return {}
    found: dict[str, Node] = {}
    for name, partition, state, reason in _rows(answer, 4):
        # A node that is marked for a reboot, or is in one, comes back by itself.
        unusable = state.startswith(_UNUSABLE) and not state.endswith(("@", "^"))
        word = state.rstrip("*~#!%$-")
        trouble = word if reason in ("", "none") else f"{word} ({reason})"
        others = found[name].partitions if name in found else frozenset()
        drained = unusable and word.startswith("drain")
        found[name] = Node(others | {partition}, trouble if unusable else None, drained)
    return found


def partition_members() -> list[Member]:
    """Return each node of each partition. Raises CannotRunError if sinfo fails."""
    answer = _call(["sinfo", "--all", "--Node", "--noheader", "--format=%N|%P|%G"])
    return [
        Member(name, partition.removesuffix("*"), partition.endswith("*"), resources)
        for name, partition, resources in _rows(answer, 3)
    ]


def cancel_pending(job_ids: Sequence[str]) -> None:
    """Cancel those of these jobs that are still pending. One that has started is left alone."""
    if job_ids:
        _call(["scancel", "--quiet", "--state=PENDING", *job_ids])


def _rows(answer: str, fields: int) -> list[list[str]]:
    """Return the lines that have this many fields between bars. Others are a site's banners."""
    rows = (line.split("|", fields - 1) for line in answer.splitlines())
    return [row for row in rows if len(row) == fields]


def _call(command: Sequence[str], variables: Mapping[str, str] | None = None) -> str:
    """Run a command and return its output. Raises RefusedError or NoAnswerError."""
    try:
        done = subprocess.run(
            command,
            env={**_environment(), **(variables or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=COMMAND_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise NoAnswerError(f"{command[0]} gave no answer in {COMMAND_TIMEOUT_S:g} s") from None
    except OSError as error:
        raise RefusedError(f"cannot start {command[0]}: {error.strerror}") from error
    if done.returncode:
        lines = [line.strip() for line in done.stderr.splitlines() if line.strip()]
        raise RefusedError("; ".join(lines) or f"{command[0]} exited with {done.returncode}")
    return done.stdout


def _environment() -> dict[str, str]:
    """Return our environment without the variables that would change what a command does."""
    dropped = ["SBATCH_", "SQUEUE_", "SINFO_", "SCANCEL_"]
    if "SLURM_JOB_ID" in os.environ:
        dropped += ["SLURM_", "SLURMD_"]
    return {
        name: value
        for name, value in os.environ.items()
        if name in _CONNECTION or not name.startswith(tuple(dropped))
    }
