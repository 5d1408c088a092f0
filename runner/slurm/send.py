"""Puts a submission in Slurm's queue, behind whatever is left of earlier nights."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from runner.errors import CannotRunError
from runner.logs.layout import AFTER_SCRIPT, TASK_SCRIPT
from runner.slurm import client
from runner.slurm.client import NoAnswerError, Node, Queued, RefusedError
from runner.slurm.folder import Receipt, remove_folder, write_folder, write_task_list
from runner.slurm.options import after_options, gpu_options, partitions_asked, task_options
from runner.slurm.queue_rules import blockers, shares_output, why_stranded, why_superseded
from runner.slurm.request import Request, Task
from runner.slurm.script import output_pattern

_LOCK_PATIENCE_S = 120.0


def send(request: Request, baseline: Sequence[Path], warn: Callable[[str], None]) -> Receipt:
    """Write the folder and queue the tasks and the follow-up.

    A node that is down or refused costs only its own task. If Slurm cannot be reached or refuses
    everything, this raises CannotRunError and leaves no folder.
    """
    client.require_slurm()
    write_folder(request, baseline)
    with _one_at_a_time(request.folder.parent):
        try:
            active = [each for each in client.queue([request.task_job_name]) if not each.ended]
        except CannotRunError as error:
            remove_folder(request)
            raise CannotRunError(f"cannot reach Slurm, so nothing was queued: {error}") from error
        nodes = client.nodes()
        earlier = _clear_the_way(request, active, nodes, warn)
        receipt = _send_tasks(request, earlier, nodes, warn)
    if request.job.slurm.after:
        receipt = _send_after(request, receipt)
    write_task_list(request, receipt)
    return receipt


@contextlib.contextmanager
def _one_at_a_time(output: Path) -> Iterator[None]:
    """Lock the output folder, so that of two simultaneous submissions the later sees the earlier.

    Where locks do not work, or this one is held for too long, the submission goes on without.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            descriptor = os.open(output, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            deadline = time.monotonic() + _LOCK_PATIENCE_S
            while time.monotonic() < deadline:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(0.1)
        yield


def _clear_the_way(
    request: Request,
    active: Sequence[Queued],
    nodes: Mapping[str, Node],
    warn: Callable[[str], None],
) -> list[Queued]:
    """Cancel the earlier tasks that are superseded, and return those that may be in the way."""
    now = time.time()
    superseded = {
        each.job_id: reason
        for each in active
        if shares_output(each, request) and (reason := why_superseded(each, nodes, now))
    }
    try:
        client.cancel_pending(list(superseded))
    except CannotRunError as error:
        warn(f"cannot cancel what is left of an earlier submission: {error}")
    else:
        for job_id, reason in superseded.items():
            warn(f"cancelled Slurm job {job_id} of an earlier submission: {reason}")
    # A stale task may have started just before it was cancelled, so ours still wait for it.
    return [each for each in active if not why_stranded(each, nodes)]


def _send_tasks(
    request: Request,
    earlier: Sequence[Queued],
    nodes: Mapping[str, Node],
    warn: Callable[[str], None],
) -> Receipt:
    """Queue each task behind the earlier jobs that it could meet. An array takes one call."""
    options = task_options(request.job.slurm)
    job_ids: dict[str, str] = {}
    refused: dict[str, str] = {}
    not_sent: dict[str, str] = {}
    awaited: dict[str, None] = {}
    no_answer = None
    batches = [request.tasks] if request.job.slurm.shards else [(each,) for each in request.tasks]
    for batch in batches:
        task, names = batch[0], [each.name for each in batch]
        trouble = nodes[task.node].trouble if task.node and task.node in nodes else None
        if trouble:
            not_sent |= dict.fromkeys(names, f"the node is {trouble}")
            continue
        if no_answer:  # Each further call would take as long.
            not_sent |= dict.fromkeys(names, str(no_answer))
            continue
        before = blockers(task, options.get("--partition"), earlier)
        arguments = _own_partitions(task, nodes, options) + _arguments(
            request, task, before, options
        )
        try:
            job_id = client.sbatch(arguments, options)
        except RefusedError as error:
            refused |= dict.fromkeys(names, str(error))
        except NoAnswerError as error:
            no_answer = error
            not_sent |= dict.fromkeys(names, f"{error}; it may be in the queue all the same")
        else:
            for each in batch:
                job_ids[each.name] = f"{job_id}_{each.shard}" if each.shard else job_id
            awaited |= dict.fromkeys(before)
    if refused and not job_ids and not no_answer:
        remove_folder(request)
        raise CannotRunError(f"Slurm refused the job: {next(iter(refused.values()))}")
    if awaited:
        warn(
            "an earlier submission is still queued or running; this one starts after "
            f"{', '.join(awaited)}"
        )
    drained = frozenset(name for name in not_sent if name in nodes and nodes[name].drained)
    return Receipt(job_ids, not_sent | refused, drained=drained)


def _own_partitions(
    task: Task, nodes: Mapping[str, Node], options: Mapping[str, str | None]
) -> list[str]:
    """Return an argument that keeps a node's task to those of its partitions that have the node.

    Slurm tries a task in each partition, and calls the node unavailable in those that lack it.
    """
    asked = partitions_asked(options)
    if not task.node or task.node not in nodes:
        return []
    own = [name for name in asked if name in nodes[task.node].partitions]
    return [f"--partition={','.join(own)}"] if own and own != asked else []


def _arguments(
    request: Request, task: Task, before: Sequence[str], options: Mapping[str, str | None]
) -> list[str]:
    """Return sbatch's arguments for a task that must wait for the jobs in ``before``."""
    arguments = []
    if before:
        conditions = filter(None, (options.get("--dependency"), f"afterany:{':'.join(before)}"))
        arguments.append(f"--dependency={','.join(conditions)}")
    script = str(request.folder / TASK_SCRIPT)
    if not task.node:
        return [*arguments, script]
    output = output_pattern(request, task.output)
    return [*arguments, f"--nodelist={task.node}", f"--output={output}", script, task.node]


def _send_after(request: Request, receipt: Receipt) -> Receipt:
    """Queue the follow-up behind all tasks, and return the receipt with the outcome."""
    slurm = request.job.slurm
    ids = receipt.whole_job_ids
    arguments = [f"--dependency=afterany:{':'.join(ids)}"] if ids else []
    arguments.append(str(request.folder / AFTER_SCRIPT))
    gpus = [f"{name}={value}" if value else name for name, value in gpu_options(slurm).items()]
    try:
        try:
            job_id = client.sbatch(arguments, after_options(slurm))
        except RefusedError:
            if not gpus:
                raise
            # Some partitions take no job that asks for no GPU.
            job_id = client.sbatch([*gpus, *arguments], after_options(slurm))
    except CannotRunError as error:
        return replace(receipt, after_not_queued=str(error))
    return replace(receipt, after_job_id=job_id)
