"""Turns a job's ``slurm:`` block into sbatch options."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping

from runner.errors import InputError
from runner.model.job import Slurm

#: An option's name with its dashes, and its value if it has one.
Option = tuple[str, str | None]

#: A task for a named node that cannot start within this time is dropped.
START_WITHIN_MINUTES = 8 * 60
#: The least and the most seconds by which Slurm's warning comes before the time limit. A run closes
#: its log within 5 s of it, and the rest is for a slow controller.
_WARNING_S = (15, 60)

_LONG_NAMES = {
    **{"-A": "--account", "-a": "--array", "-b": "--begin", "-c": "--cpus-per-task"},
    **{"-D": "--chdir", "-d": "--dependency", "-e": "--error", "-G": "--gpus", "-H": "--hold"},
    **{"-J": "--job-name", "-M": "--clusters", "-N": "--nodes", "-n": "--ntasks"},
    **{"-o": "--output", "-p": "--partition", "-Q": "--quiet", "-q": "--qos", "-t": "--time"},
    **{"-W": "--wait", "-w": "--nodelist", "-x": "--exclude"},
}
#: Options that would break the submission, each with what to do instead.
_RESERVED = {
    "--array": "use shards",
    "--job-name": "use the job's name, which submit needs to find earlier submissions",
    "--wait": "use submit --wait",
    "--signal": "submit sets it, to close the log before the time limit",
    "--wrap": "use setup or after",
    "--test-only": "use submit --dry-run",
    "--quiet": "submit needs the job id that sbatch prints",
    **dict.fromkeys(("--clusters", "--cluster"), "set SLURM_CLUSTERS for submit"),
    **dict.fromkeys(("--requeue", "--no-requeue"), "use requeues"),
    **dict.fromkeys(("--output", "--error", "--open-mode"), "choose the folder with submit -o"),
}
_GPU_OPTIONS = {"--gres", "--gpus", "--gpus-per-node", "--gpus-per-task", "--gpus-per-socket"}
_CPU_OPTIONS = {"--cpus-per-task", "--cpus-per-gpu", "--exclusive", "--ntasks", "--ntasks-per-node"}
#: With these the user has chosen when a task starts, which may be days away.
_LATER_START = {"--begin", "--hold", "--dependency"}
#: Options that the follow-up does not get: it needs no GPU, and no particular node or hour.
_TASKS_ONLY = {
    *_GPU_OPTIONS,
    *_CPU_OPTIONS,
    *("--mem-per-gpu", "--ntasks-per-gpu", "--gpu-bind", "--gpu-freq", "--gres-flags"),
    *("--nodes", "--nodelist", "--begin", "--deadline", "--dependency", "--hold"),
}


def parse_options(texts: Iterable[str]) -> list[Option]:
    """Return the options in texts such as ``--qos=high``, ``--qos high`` or ``-qhigh``.

    A text may hold several. Raises InputError for an option that would break the submission.
    """
    options: list[Option] = []
    for word in (word for text in texts for word in _words(text)):
        if match := re.fullmatch(r"(--[A-Za-z][\w-]*)(?:=(.*))?|(-[A-Za-z])(.+)?", word):
            name = match[1] or _LONG_NAMES.get(match[3], match[3])
            options.append((name, match[2] if match[1] else match[4]))
        elif options:
            name, value = options[-1]
            options[-1] = (name, word if value is None else f"{value} {word}")
        else:
            raise InputError(
                f"slurm options: {word!r} is not an sbatch option. Write it with its dashes, "
                "such as --exclusive or --qos=high."
            )
    for name, _ in options:
        if name in _RESERVED:
            raise InputError(f"slurm options: {name} cannot be given here; {_RESERVED[name]}.")
    return options


def _words(text: str) -> list[str]:
    text = text.removeprefix("#SBATCH")
    try:
        return shlex.split(text)
    except ValueError:  # A lone apostrophe is text.
        return text.split()


def task_options(slurm: Slurm) -> dict[str, str | None]:
    """Return the sbatch options of each task. The block's ``options`` replace the defaults."""
    given = _given(slurm)
    if slurm.nodes and "--nodelist" in given:
        raise InputError(
            "slurm options: --nodelist cannot be combined with nodes. Keep one of them."
        )
    options: dict[str, str | None] = {"--nodes": "1", "--ntasks": "1"}
    gpus = int(str(slurm.gpus or 0).rpartition(":")[2])
    if gpus:
        options["--gres"] = ",".join(filter(None, (f"gpu:{slurm.gpus}", given.pop("--gres", ""))))
    if gpus > 1 and not given.keys() & _CPU_OPTIONS:
        # Each GPU has a worker, and Slurm's default of one CPU would make them take turns.
        options["--cpus-per-task"] = str(gpus)
    limit_s = seconds_in(given.get("--time"))
    if slurm.nodes and limit_s and not given.keys() & _LATER_START:
        # Without a deadline, a task waits for ever for a node that is down, and so does the
        # follow-up. Slurm drops a task once its time limit no longer fits before the deadline.
        minutes = math.ceil(limit_s / 60)
        last_start = max(START_WITHIN_MINUTES, minutes * (slurm.requeues + 1))
        options["--deadline"] = f"now+{last_start + minutes}minutes"
    requeue = "--requeue" if slurm.requeues else "--no-requeue"
    return options | given | {"--signal": f"B:USR1@{warning_seconds(limit_s)}", requeue: None}


def warning_seconds(limit_s: int | None) -> int:
    """Return how long before this time limit Slurm warns a task, which then stops measuring."""
    least_s, most_s = _WARNING_S
    return min(most_s, max(least_s, limit_s // 4)) if limit_s else most_s


def after_options(slurm: Slurm) -> dict[str, str | None]:
    """Return the sbatch options of the follow-up."""
    kept = {name: value for name, value in _given(slurm).items() if name not in _TASKS_ONLY}
    return {"--nodes": "1", "--ntasks": "1", **kept}


def gpu_options(slurm: Slurm) -> dict[str, str | None]:
    """Return the options by which a task gets GPUs."""
    wanted = {*_GPU_OPTIONS, "--exclusive"}
    return {name: value for name, value in task_options(slurm).items() if name in wanted}


def partitions_asked(options: Mapping[str, str | None]) -> list[str]:
    """Return the partitions that sbatch will try with these options, or none for the default."""
    text = options.get("--partition") or os.environ.get("SBATCH_PARTITION")
    return text.split(",") if text else []


def _given(slurm: Slurm) -> dict[str, str | None]:
    """Return the options that the job itself sets. A key such as ``time`` wins over ``options``."""
    keys = {"--partition": slurm.partition, "--account": slurm.account, "--time": slurm.time}
    named = {name: str(value) for name, value in keys.items() if value is not None}
    return dict(parse_options(slurm.options)) | named


def seconds_in(time: str | None) -> int | None:
    """Return the seconds in a time as sbatch takes it, or None if it sets no limit."""
    match = re.fullmatch(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", time or "")
    if not match:
        return None
    fields = [int(field) for field in match[2].split(":")]
    # After days come hours[:minutes[:seconds]]. Without days, fewer than three start with minutes.
    units = (3600, 60, 1) if match[1] or len(fields) == 3 else (60, 1)
    seconds = sum(field * unit for field, unit in zip(fields, units, strict=False))
    return (int(match[1] or 0) * 86400 + seconds) or None
