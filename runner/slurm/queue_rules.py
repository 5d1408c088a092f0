"""Decides which queued tasks will never start, and which earlier ones tonight's must wait for."""

from collections.abc import Mapping, Sequence

from runner.analysis.nights import NIGHT_S
from runner.slurm.client import Node, Queued
from runner.slurm.request import Request, Task

#: Slurm's reasons for waiting that only a person can remove.
_DEAD_ENDS = {
    *("DependencyNeverSatisfied", "BadConstraints", "JobHoldMaxRequeue"),
    *("PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig"),
}
#: Slurm also gives these two while its accounting database is away, and then they pass.
ACCOUNTING_REASONS = ("InvalidAccount", "InvalidQOS")
# How each of Slurm's reasons ends for a job that it has held after failing to launch it.
_HELD = "requeued held"


def why_stranded(queued: Queued, nodes: Mapping[str, Node]) -> str | None:
    """Why it will not move on without a person's help. None if it is running or may yet run."""
    if queued.state not in ("PENDING", "COMPLETING"):
        return None
    named = [nodes[name].trouble if name in nodes else None for name in queued.nodes]
    if named and all(named):
        return f"{queued.nodes[0]} is {named[0]}"
    if queued.state != "PENDING":
        return None
    if queued.reason in (*_DEAD_ENDS, *ACCOUNTING_REASONS) or queued.reason.endswith(_HELD):
        return f"Slurm will not start it ({queued.reason})"
    eligible = [node for node in nodes.values() if node.partitions & {*queued.partitions}]
    if eligible and all(node.trouble for node in eligible):
        return f"every node of {','.join(queued.partitions)} is down or drained"
    return None


def shares_output(queued: Queued, request: Request) -> bool:
    """Whether it was submitted with the same ``-o``. Unrelated jobs may share a name, and only
    this makes one ours to cancel."""
    return queued.script.parent.parent == request.folder.parent


def why_superseded(queued: Queued, nodes: Mapping[str, Node], now: float) -> str | None:
    """Why an earlier task should make way for tonight's, so that nights do not pile up."""
    if queued.state != "PENDING":
        return None
    waited_s = now - queued.submitted
    stale = f"it has waited for {waited_s // 3600:.0f} hours" if waited_s > NIGHT_S else None
    return why_stranded(queued, nodes) or stale


def blockers(task: Task, partition: str | None, earlier: Sequence[Queued]) -> list[str]:
    """The ids of the earlier jobs that ``task`` could meet on a node. An array counts as one."""
    ids = []
    for queued in earlier:
        if task.node and queued.nodes:
            meets = task.node in queued.nodes
        else:
            meets = not partition or bool({*partition.split(",")} & {*queued.partitions})
        if meets:
            ids.append(queued.job_id.partition("_")[0])
    return list(dict.fromkeys(ids))
