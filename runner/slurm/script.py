"""Writes the batch scripts. Only ``setup`` and ``after`` run as shell; all else is quoted."""

import re
import sys
import textwrap
from collections.abc import Mapping
from shlex import quote

from runner.logs.layout import AFTER_OUTPUT, FROZEN_JOB, OUTPUT_FOLDER, TASK_SCRIPT
from runner.slurm.options import after_options, task_options
from runner.slurm.request import Request

_USES_MODULES = re.compile(r"(^|[\s;&|(])(module|ml)\s", re.MULTILINE)


def task_script(request: Request) -> str:
    """Return the script that every task of the submission runs."""
    slurm = request.job.slurm
    options = task_options(slurm)
    if slurm.shards:
        options["--array"] = f"1-{slurm.shards}"
        name = "shard-%a"
    elif slurm.nodes:
        name = "%N"
    else:
        name = request.tasks[0].name
    blocks = [
        _header(request, request.task_job_name, options, f"{OUTPUT_FOLDER}/{name}.out"),
        [
            "# A warning that comes during the set-up must not kill the shell.",
            "trap '' USR1",
            *_variables(request),
            "gemm_scontrol=$(command -v scontrol)",
            *_task_name(request),
        ],
        _guarded_setup(request),
        _run(request),
    ]
    return _text(blocks)


def after_script(request: Request) -> str | None:
    """Return the follow-up's script, or None if the job has no follow-up."""
    slurm = request.job.slurm
    if not slurm.after:
        return None
    blocks = [
        _header(request, request.after_job_name, after_options(slurm), AFTER_OUTPUT),
        [
            "# The follow-up. It is queued to run after all tasks, whatever their outcome.",
            *_variables(request),
            f'gemm-runner() {{ {quote(sys.executable)} -P -m runner "$@"; }}',
        ],
        list(slurm.setup),
        [slurm.after],
    ]
    return _text(blocks)


def output_pattern(request: Request, name: str) -> str:
    """Return a file's path for ``--output``, with any ``%`` in the folder's name escaped."""
    return f"{str(request.folder).replace('%', '%%')}/{name}"


def _header(
    request: Request, job_name: str, options: Mapping[str, str | None], output: str
) -> list[str]:
    ours = {"--output": output_pattern(request, output), "--open-mode": "append"}
    lines = ["#!/bin/bash"]
    for name, value in {"--job-name": job_name, **options, **ours}.items():
        if value is None:
            lines.append(f"#SBATCH {name}")
        elif name.startswith("--"):
            lines.append(f"#SBATCH {name}={_quoted(value)}")
        else:
            lines.append(f"#SBATCH {name} {_quoted(value)}")
    return lines


def _quoted(value: str) -> str:
    """Return a value quoted for an ``#SBATCH`` line, which follows other rules than a shell."""
    if re.fullmatch(r"[\w%+,./:=@-]+", value):
        return value
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'


def _variables(request: Request) -> list[str]:
    lines = [
        f"export GEMM_RUNNER_SUBMISSION_ID={request.submission_id}",
        f"export GEMM_RUNNER_SUBMISSION_DIR={quote(str(request.folder))}",
    ]
    if any(map(_USES_MODULES.search, request.job.slurm.setup)):
        # Cron's environment lacks the shell function that a login shell would have passed on.
        lines.insert(0, "type module >/dev/null 2>&1 || source /etc/profile")
    return lines


def _task_name(request: Request) -> list[str]:
    """Return the lines that set ``gemm_task``, which names the task's log."""
    slurm = request.job.slurm
    if slurm.shards:
        return ["gemm_task=shard-$SLURM_ARRAY_TASK_ID"]
    if not slurm.nodes:
        return [f"gemm_task={request.tasks[0].name}"]
    comment = (
        f"Queued once for each node, as `sbatch --nodelist=NODE {TASK_SCRIPT} NODE`: "
        + " ".join(task.name for task in request.tasks)
    )
    lines = textwrap.wrap(comment, 98, break_long_words=False, break_on_hyphens=False)
    return [*(f"# {line}" for line in lines), "gemm_task=${1:-$SLURMD_NODENAME}"]


def _guarded_setup(request: Request) -> list[str]:
    if not request.job.slurm.setup:
        return []
    return [
        "# A failed set-up line ends the task, or the wrong library might be measured.",
        "trap 'echo \"error: the set-up failed at: $BASH_COMMAND\" >&2; exit 3' ERR",
        *request.job.slurm.setup,
        "",
        "trap - ERR",
    ]


def _run(request: Request) -> list[str]:
    slurm = request.job.slurm
    flags = ["--resume"]
    if slurm.shards:
        flags.append(f'--shard "$SLURM_ARRAY_TASK_ID/{slurm.shards}"')
    if request.strict:
        flags.append("--strict")
    return [
        "# runner.slurm.task checks the frozen job and starts the run, adding any --baseline.",
        "# On SIGUSR1, near the time limit, it lets the run close its log and requeues the task.",
        f"gemm_python={quote(sys.executable)}",
        f'exec "$gemm_python" -P -m runner.slurm.task --requeues {slurm.requeues} \\',
        '    --scontrol "$gemm_scontrol" --folder "$GEMM_RUNNER_SUBMISSION_DIR" -- \\',
        f'    "$gemm_python" -P -m runner run "$GEMM_RUNNER_SUBMISSION_DIR/{FROZEN_JOB}" \\',
        f'    -o "$GEMM_RUNNER_SUBMISSION_DIR/$gemm_task.jsonl" {" ".join(flags)}',
    ]


def _text(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
