"""Decides which queued tasks will never start, and which earlier ones tonight's must wait for."""

from collections.abc import Mapping, Sequence

from runner.analysis.clocks import NIGHT_S
from runner.slurm.client import Node, Queued, whole_job_id
from runner.slurm.request import Request, Task

#: Slurm's reasons for waiting that only a person can remove.
_DEAD_ENDS = {
    *("DependencyNeverSatisfied", "BadConstraints", "JobHoldMaxRequeue"),
    *("PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig"),
}
#: Two more such reasons. Slurm also gives them for a time, while its accounting database is down.
ACCOUNTING_REASONS = ("InvalidAccount", "InvalidQOS")
# How each of Slurm's reasons ends for a job that it has held after failing to launch it.
_HELD = "requeued held"


def why_stranded(queued: Queued, nodes: Mapping[str, Node]) -> str | None:
    """Return why a job cannot go on without a person's help, or None if it runs or may yet run."""
    if queued.state not in ("PENDING", "COMPLETING"):
        return None
    troubles = [nodes[name].trouble if name in nodes else None for name in queued.nodes]
    if troubles and all(troubles):
        return f"{queued.nodes[0]} is {troubles[0]}"
    if queued.state != "PENDING":
        return None
    if queued.reason in (*_DEAD_ENDS, *ACCOUNTING_REASONS) or queued.reason.endswith(_HELD):
        return f"Slurm will not start it ({queued.reason})"
    eligible = [node for node in nodes.values() if node.partitions & {*queued.partitions}]
    if eligible and all(node.trouble for node in eligible):
        return f"every node of {','.join(queued.partitions)} is down or drained"
    return None


def shares_output(queued: Queued, request: Request) -> bool:
    """Return whether a job was submitted with the same ``-o``.

    Unrelated jobs may share a name, so only such a job is ours to cancel.
    """
    return queued.script.parent.parent == request.folder.parent


def why_superseded(queued: Queued, nodes: Mapping[str, Node], now: float) -> str | None:
    """Return why an earlier task should be cancelled for tonight's, or None if it should not.

    Without this, the nights would pile up in the queue.
    """
    if queued.state != "PENDING":
        return None
    if reason := why_stranded(queued, nodes):
        return reason
    waited_s = now - queued.submitted
    if waited_s > NIGHT_S:
        return f"it has waited for {waited_s // 3600:.0f} hours"
    return None


def blockers(task: Task, partition: str | None, earlier: Sequence[Queued]) -> list[str]:
    """Return the ids of earlier jobs that ``task`` could meet on a node. An array counts as one."""
    ids = []
    for queued in earlier:
        if task.node and queued.nodes:
            meets = task.node in queued.nodes
        else:
            meets = not partition or bool({*partition.split(",")} & {*queued.partitions})
        if meets:
            ids.append(whole_job_id(queued.job_id))
    return list(dict.fromkeys(ids))
